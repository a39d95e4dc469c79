//! Puts a failed parse in the user's terms, with our spelling for forms that other tools accept.

use super::Rule;
use crate::diagnostic::{Diagnostic, Span, closest};
use crate::expr::Function;
use pest::error::{Error, ErrorVariant, InputLocation};

const KEYWORDS: [&str; 17] = [
    "const",
    "axis",
    "time",
    "parameter",
    "field",
    "complex",
    "vector",
    "unknown",
    "eigenvalue",
    "let",
    "table",
    "observe",
    "guess",
    "exact",
    "report",
    "tolerance",
    "minimize",
];

pub fn explain(error: &Error<Rule>, text: &str, offset: usize) -> Diagnostic {
    let (InputLocation::Pos(position) | InputLocation::Span((position, _))) = error.location;
    let expected = match &error.variant {
        ErrorVariant::ParsingError { positives, .. } => &positives[..],
        ErrorVariant::CustomError { .. } => &[],
    };
    let (before, after) = text.split_at(position);
    let found = first_token(after);
    let span = Span { start: offset + position, end: offset + position + found.len() };
    let mut diagnostic = Diagnostic::new(match (expectation(expected), found) {
        (wanted, "") => format!("expected {wanted}, but the statement ends"),
        (wanted, found) => format!("expected {wanted}, found `{found}`"),
    });
    diagnostic.hints.extend(hint(text, before.trim_end(), after, expected));
    diagnostic.at(span)
}

fn is_letter(character: char) -> bool {
    character == '_' || character.is_alphabetic() || character.is_ascii_digit()
}

fn first_token(text: &str) -> &str {
    let word = text.find(|c| !is_letter(c)).unwrap_or(text.len());
    &text[..word.max(text.chars().next().map_or(0, char::len_utf8))]
}

fn last_word(text: &str) -> &str {
    &text[text.trim_end_matches(|c| is_letter(c) || c == '.').len()..]
}

fn expectation(expected: &[Rule]) -> String {
    const DESCRIPTIONS: [(Rule, &str); 16] = [
        (Rule::number, "a value"),
        (Rule::signed, "a value"),
        (Rule::raise, "an operator"),
        (Rule::name, "a name"),
        (Rule::equals, "`=`"),
        (Rule::dots, "`..`"),
        (Rule::comma, "`,`"),
        (Rule::close, "`)`"),
        (Rule::close_square, "`]`"),
        (Rule::in_word, "`in`"),
        (Rule::from_word, "`from`"),
        (Rule::field_word, "`field`"),
        (Rule::boundary_word, "`boundary`"),
        (Rule::path, "a file name in double quotes"),
        (Rule::periodic, "`periodic`"),
        (Rule::EOI, "the end of the statement"),
    ];
    let mut wanted: Vec<&str> =
        DESCRIPTIONS.iter().filter(|(rule, _)| expected.contains(rule)).map(|(_, text)| *text).collect();
    match (&wanted[..], expected) {
        (["a value", ..], _) => "a value".into(),
        ([], [Rule::open_square]) => "a range such as `[0, 1]`".into(),
        ([], [Rule::open]) => "`(`".into(),
        ([], _) => "a statement".into(),
        ([only], _) => (*only).into(),
        _ => {
            let last = wanted.pop().unwrap_or_default();
            format!("{} or {last}", wanted.join(", "))
        }
    }
}

fn hint(text: &str, before: &str, after: &str, expected: &[Rule]) -> Option<String> {
    let (previous, found) = (last_word(before), first_token(after));
    let term_start = before.trim_end_matches(|c| is_letter(c) || "^∂²/".contains(c)).len();
    if let Some(spelling) = leibniz_spelling(&text[term_start..]) {
        return Some(format!("write this derivative as `{spelling}`"));
    }
    if let Some(keyword) = keyword_for(text).filter(|_| before == previous) {
        return Some(format!("did you mean `{keyword}`?"));
    }
    let follows_value = expected.contains(&Rule::raise);
    let fixed = match found {
        "'" | "′" | "″" | "’" => {
            let order = after.chars().take_while(|c| "'′’″".contains(*c)).map(|c| if c == '″' { 2 } else { 1 }).sum();
            let [x, t] = ["x", "t"].map(|axis| axis.repeat(order));
            return Some(format!("a derivative names its axis, as in `{previous}_{x}` or `{previous}_{t}`"));
        }
        "=" if after.starts_with("==") => "an equation has a single `=`",
        "=" if before.ends_with("tolerance") || before.ends_with("weight") || before.ends_with("sigma") => {
            "the number follows with no `=`"
        }
        "=" if expected.contains(&Rule::relation) => "to compare two values, write `==`",
        "=" if follows_value => {
            "a statement holds one equation: write `a = b = 0` as `a = 0` and `b = 0`, on two lines"
        }
        "=" if text.starts_with("unknown") => "give a starting value on a line of its own: `guess a = 1`",
        "~" => "an equation is written with `=`",
        "<" | ">" | "≤" | "≥" => "a comparison can stand only in `if(...)` or after `where`",
        "&" => "join comparisons with `and`",
        "|" => "write `abs(e)` for an absolute value, and `or` between comparisons",
        "%" => "write `mod(a, b)` for a remainder; a comment starts with `#`",
        "/" if before.ends_with('/') || before.is_empty() => "a comment starts with `#`",
        ";" => "each statement has a line of its own, with no `;`",
        ":" => "write a range of indices as `1..d`, and an interval as `[0, 1]`",
        "{" => "group with round brackets, and write subscripts bare, as in `u_xx`",
        "∂" => "write a derivative as `u_x` or `diff(e, x)`",
        "∇" | "∆" => "write `grad(u)`, `div(v)` or `lap(u)`",
        "∫" => "write `integral(e)`",
        "√" => "write `sqrt(e)`",
        "²" | "³" => "write a power with `^`, as in `x^2`",
        "–" | "—" => "this is a dash; write `-`",
        "." if after.starts_with(".*") || after.starts_with(".^") || after.starts_with("./") => {
            "operators act point by point already: leave out the `.`"
        }
        "and" if follows_value => "after `at`, `,` joins the coordinates of one place and `or` joins places",
        "at" | "on" | "where" | "for" | "weight" | "if" | "when" => {
            "the clauses are `at` or `on`, then `where`, `for` and `weight`, in that order"
        }
        "," if expected.contains(&Rule::at_word) => "a condition gives its place with `at`, as in `u = 0  at x = 1`",
        _ if matches!(before, "at" | "on" | "where" | "for" | "weight") => "a clause stays on the line of its equation",
        _ if expected.contains(&Rule::boundary_word) => "name a single face with `at`, as in `at x = 0`",
        "" if expected.contains(&Rule::equals) && before.contains(" or ") => "name the axis again: `at x = 0 or x = 1`",
        "" if expected.contains(&Rule::equals) && text.starts_with(['+', '-', '−']) => {
            "to go on to the next line, end a line with its operator"
        }
        "" if expected.contains(&Rule::equals) && follows_value => "an equation has two sides, as in `u_xx + u = 0`",
        _ if follows_value && found.starts_with(is_letter) => return Some(juxtaposition(previous, found)),
        _ => return None,
    };
    Some(fixed.into())
}

fn juxtaposition(left: &str, right: &str) -> String {
    let is_function = Function::named(left).is_some() || ["sqrt", "abs", "lap", "grad", "div"].contains(&left);
    match (left, right) {
        _ if is_function => format!("a function takes brackets: `{left}({right})`"),
        ("", _) => format!("a product needs its `*`: `(...)*{right}`"),
        (_, "i" | "j") if left.parse::<f64>().is_ok() => {
            format!("write `{left}*{right}` for a product, or `{left}*im` for an imaginary number")
        }
        _ => format!("a product needs its `*`: `{left}*{right}`"),
    }
}

/// The keyword that a statement's first word seems to stand for, when a name follows it.
pub fn keyword_for(statement: &str) -> Option<&'static str> {
    let word = first_token(statement);
    if KEYWORDS.contains(&word) || !statement[word.len()..].trim_start().starts_with(char::is_alphabetic) {
        return None;
    }
    match word {
        "constant" | "constants" => Some("const"),
        "param" => Some("parameter"),
        "var" | "variable" | "function" => Some("field"),
        "def" | "define" => Some("let"),
        "domain" | "space" => Some("axis"),
        _ => closest(word, KEYWORDS).filter(|_| word.len() > 3),
    }
}

/// Our spelling of a derivative such as `du/dt`, `d2u/dx2` or `∂^2u/∂x∂y` at the start of `text`.
pub fn leibniz_spelling(text: &str) -> Option<String> {
    let is_order = |c: char| c.is_ascii_digit() || "^²³".contains(c);
    let (top, bottom) = text.trim_start().strip_prefix(['d', '∂'])?.split_once('/')?;
    let field = top.trim_start_matches(is_order).trim();
    let bottom = bottom.trim_start().strip_prefix(['d', '∂'])?;
    let bottom = bottom.split(|c| !(is_letter(c) || is_order(c) || c == '∂')).next()?;
    let mut subscript = String::new();
    for part in bottom.split(['d', '∂']) {
        let axis = part.trim_end_matches(is_order);
        let order: u8 = match part[axis.len()..].trim_start_matches('^') {
            "" => 1,
            "²" => 2,
            "³" => 3,
            digits => digits.parse().ok()?,
        };
        subscript += &axis.repeat(order.into());
    }
    (!field.is_empty() && field.chars().all(is_letter) && !subscript.is_empty()).then(|| format!("{field}_{subscript}"))
}
