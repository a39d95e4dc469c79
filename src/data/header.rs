//! The cells of a line, and the line that names the columns.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Separator {
    Character(char),
    Spaces,
}

impl Separator {
    /// The rarer a character is inside a cell, the earlier it is tried.
    const ALL: [Separator; 5] = {
        use Separator::*;
        [Character('\t'), Character(';'), Character(','), Character('|'), Spaces]
    };

    fn is(self, character: char) -> bool {
        match self {
            Separator::Character(own) => character == own,
            Separator::Spaces => character.is_whitespace(),
        }
    }

    /// Finds each cell, less its padding and quotes. Returns false if a quote is still open at the end.
    pub fn split(self, line: &str, cells: &mut Vec<Range<usize>>) -> bool {
        cells.clear();
        // Most rows are bare numbers, whose bytes need no decoding.
        if let Separator::Character(own) = self
            && line.bytes().all(|byte| byte == own as u8 || (byte.is_ascii_graphic() && byte != b'"'))
        {
            let ends = line.bytes().enumerate().filter(|&(_, byte)| byte == own as u8).map(|(place, _)| place);
            ends.chain([line.len()]).fold(0, |start, end| cells.push_mut(start..end).end + 1);
            return true;
        }
        let is_padding = |c: char| c.is_whitespace() && (self == Separator::Spaces || !self.is(c));
        let mut position = 0;
        loop {
            let rest = line[position..].trim_start_matches(is_padding);
            if rest.is_empty() && self == Separator::Spaces {
                return true;
            }
            let start = line.len() - rest.len();
            let mut in_quotes = false;
            let end = rest.char_indices().find(|&(_, character)| {
                in_quotes ^= character == '"' && rest.starts_with('"');
                !in_quotes && self.is(character)
            });
            let cell = rest[..end.map_or(rest.len(), |(place, _)| place)].trim_end();
            cells.push(match cell.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')) {
                Some(inner) => {
                    let start = start + 1 + inner.len() - inner.trim_start().len();
                    start..start + inner.trim().len()
                }
                None => start..start + cell.len(),
            });
            match end {
                Some((place, separator)) => position = start + place + separator.len_utf8(),
                None => return !in_quotes,
            }
        }
    }
}

/// One way to read a line as a header.
#[derive(Clone, Debug)]
pub struct Header {
    pub row: usize,
    pub separator: Separator,
    /// NumPy and COMSOL write their headers as comments.
    pub is_comment: bool,
    pub titles: Vec<String>,
    /// For each wanted name, the columns that bear it.
    pub matches: Vec<Vec<usize>>,
}

impl Header {
    /// The reading of `line` that finds the most of `names`.
    pub fn read(line: &str, row: usize, names: &[String]) -> Header {
        let bare = line.trim_start().trim_start_matches(['#', '%']);
        let is_comment = bare.len() < line.trim_start().len();
        let reading = |separator: Separator| {
            // A lone `#` before a separator titles a column of row numbers.
            let text = if is_comment && !bare.starts_with([',', ';']) { bare.trim_start() } else { line };
            let mut cells = Vec::new();
            separator.split(text, &mut cells);
            let mut titles: Vec<String> = cells.into_iter().map(|cell| text[cell].to_string()).collect();
            if separator == Separator::Spaces {
                titles.retain(|title| title.is_empty() || !without_unit(title).is_empty());
            }
            let mut header = Header { row, separator, is_comment, titles, matches: Vec::new() };
            header.matches = names.iter().map(|name| header.columns_named(name, names)).collect();
            header
        };
        let readings = Separator::ALL.into_iter().rev().map(reading);
        let merit =
            |header: &Header| (header.found(), header.separator != Separator::Spaces && header.titles.len() > 1);
        readings.max_by_key(merit).expect("there are separators")
    }

    pub fn found(&self) -> usize {
        self.matches.iter().filter(|columns| !columns.is_empty()).count()
    }

    /// Two of `names` that differ only by case, if another title shows that the header's case is not the spec's.
    pub fn confusable<'a>(&self, names: &'a [String]) -> Option<[&'a str; 2]> {
        let is_recased =
            |(name, columns): (&String, &Vec<usize>)| without_unit(&self.titles[columns[0]]) != without_unit(name);
        let twin = |name: &'a String| names.iter().find(|&other| other != name && same_letters(other, name));
        names
            .iter()
            .zip(&self.matches)
            .any(is_recased)
            .then(|| names.iter().find_map(|name| Some([name.as_str(), twin(name)?])))?
    }

    /// Exact titles, or else those that differ by a unit or by case and are not another of `names`.
    pub fn columns_named(&self, name: &str, names: &[String]) -> Vec<usize> {
        let is_taken = |title: &str| names.iter().any(|other| other == title);
        let tests: [&dyn Fn(&str) -> bool; 3] =
            [&|title| title == name, &|title| without_unit(title) == name, &|title| {
                let title = without_unit(title);
                same_letters(title, name)
                    && !is_taken(title)
                    && names.iter().all(|other| other == name || !same_letters(other, name))
            }];
        let columns = |test: &&dyn Fn(&str) -> bool| {
            (0..self.titles.len()).filter(|&column| test(&self.titles[column])).collect()
        };
        tests.iter().map(columns).find(|columns: &Vec<usize>| !columns.is_empty()).unwrap_or_default()
    }
}

fn same_letters(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

/// `T` of `T (K)` or `T [K]`. The brackets of `x[1]` are no unit.
fn without_unit(title: &str) -> &str {
    match title.strip_suffix([')', ']']).and_then(|open| open.rsplit_once(['(', '['])) {
        Some((name, unit)) if unit.parse::<i64>().is_err() => name.trim_end(),
        _ => title,
    }
}
