//! The name in a column's title, and the units beside or below it.

/// `T` of `T (K)`, `T [W/(m*K)]`, `T (K) @ t=0`, and of `T` above `K`. The brackets of `x[1]` are no unit.
pub fn name_in(title: &str) -> &str {
    let title = title.split_once('@').map_or(title, |(before, _)| before).trim_end();
    if let Some((name, below)) = title.split_once('\n')
        && is_unit(below.trim())
    {
        return name.trim_end();
    }
    let mut depth = 0;
    let opens = |&(_, c): &(usize, char)| {
        depth += nesting(c);
        depth >= 0
    };
    match title.char_indices().rev().find(opens).filter(|_| title.ends_with([')', ']'])) {
        Some((place, bracket)) => {
            let (name, inner) = (&title[..place], &title[place + 1..title.len() - 1]);
            let is_index = bracket == '[' && !name.ends_with(char::is_whitespace) && inner.parse::<i64>().is_ok();
            if is_index { title } else { name.trim_end() }
        }
        None => title,
    }
}

fn nesting(c: char) -> isize {
    isize::from(matches!(c, '(' | '[')) - isize::from(matches!(c, ')' | ']'))
}

/// Where spaces part the cells: the titles, each with its unit and with what COMSOL writes after an `@`.
pub fn from_words<'a>(words: impl Iterator<Item = &'a str>) -> Vec<String> {
    let (mut titles, mut depth, mut after_at): (Vec<String>, isize, bool) = (Vec::new(), 0, false);
    for word in words {
        match titles.last_mut() {
            Some(last) if depth > 0 || word.starts_with(['(', '[', '@']) || after_at && word.contains('=') => {
                last.extend([" ", word]);
            }
            _ => {
                titles.push(word.into());
                after_at = false;
            }
        }
        after_at |= word.contains('@');
        depth = (depth + word.chars().map(nesting).sum::<isize>()).max(0);
    }
    titles
}

/// Whether a cell is plainly a unit: in brackets, or a known symbol with no number but exponents.
pub fn is_unit(cell: &str) -> bool {
    // `L`, `T` and `H` are left out: alone, they more often stand for a length, a time and a height.
    const SYMBOLS: &str = "m s g K A V W J N Pa Hz mol M C F S Ω eV Wh bar rad metre meter second gram";
    const WORDS: &str = "min h hr d yr sec deg degc degf degk psi atm ft in lb lbf ppm rpm db ml mt ohm \
        minute hour day year degree kelvin celsius fahrenheit pascal newton joule watt volt ampere percent \
        inch inche feet count unit unitless dimensionless";
    const PREFIXES: [&str; 14] = ["", "p", "n", "u", "µ", "μ", "m", "c", "k", "M", "G", "milli", "centi", "kilo"];
    let is_known = |word: &str| {
        let lower = word.to_lowercase();
        let singular = lower.strip_suffix('s').filter(|stem| stem.len() > 1).unwrap_or(&lower);
        let mut bare = PREFIXES.iter().flat_map(|prefix| [word.strip_prefix(prefix), singular.strip_prefix(prefix)]);
        bare.any(|bare| SYMBOLS.split(' ').any(|symbol| bare == Some(symbol)) && (word.len() > 1 || bare == Some(word)))
            || WORDS.split_whitespace().any(|own| own == singular)
    };
    match cell.strip_prefix(['(', '[']).and_then(|rest| rest.strip_suffix([')', ']'])) {
        Some(inner) if is_value(inner) => inner == "1" || !has_pi(inner) && words(inner).any(is_known),
        Some(_) => true,
        None => !is_value(cell) && (cell.contains(['%', '°']) || words(cell).any(is_known)),
    }
}

/// Whether a cell holds a number in any spelling, such as `pi/2` or `~0.5`. Those of `m^2`, `s-1` and `1/s` are not.
pub fn is_value(cell: &str) -> bool {
    let cell = cell.strip_prefix("1/").filter(|rest| rest.starts_with(char::is_alphabetic)).unwrap_or(cell);
    let is_exponent = |before: &str| {
        let base = before.trim_end_matches(['-', '−', '+']);
        base.ends_with(char::is_alphabetic) || ["^", "^(", "^{", "**"].iter().any(|mark| base.ends_with(mark))
    };
    let mut digits = cell.match_indices(|c: char| c.is_ascii_digit());
    has_pi(cell) || digits.any(|(place, _)| !is_exponent(&cell[..place]))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty())
}

fn has_pi(text: &str) -> bool {
    words(text).any(|word| word.eq_ignore_ascii_case("pi") || word == "π")
}
