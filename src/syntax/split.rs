//! Finds where statements end, and checks their brackets before the parser recurses into them.

use super::{MAX_NESTING, too_deep};
use crate::diagnostic::{Diagnostic, Span};

/// The text with comments and invisible characters turned to spaces. Every byte keeps its place.
pub fn blank_comments(text: &str) -> String {
    let (mut in_comment, mut in_path) = (false, false);
    let mut blanked = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\r' => (in_comment, in_path) = (false, false),
            '"' if !in_comment => in_path = !in_path,
            '#' if !in_path => in_comment = true,
            _ => {}
        }
        if in_comment || matches!(character, '\u{feff}' | '\u{200b}') {
            blanked.extend(std::iter::repeat_n(' ', character.len_utf8()));
        } else {
            blanked.push(character);
        }
    }
    blanked
}

/// Each statement's span, and whether its brackets match.
pub fn statements(text: &str) -> impl Iterator<Item = (Span, Result<(), Diagnostic>)> {
    let mut position = 0;
    std::iter::from_fn(move || {
        let start = position + text[position..].find(|c: char| !c.is_whitespace())?;
        let (end, brackets) = match statement_end(text, start) {
            Ok(end) => (end, Ok(())),
            Err(error) => {
                let fault = error.span.unwrap_or_default().end;
                (text[fault..].find(['\n', '\r']).map_or(text.len(), |length| fault + length), Err(error))
            }
        };
        position = end;
        Some((Span { start, end: start + text[start..end].trim_end().len() }, brackets))
    })
}

fn statement_end(text: &str, start: usize) -> Result<usize, Diagnostic> {
    let mut open: Vec<(Span, char)> = Vec::new();
    let mut in_path = false;
    let mut continued = false;
    for (offset, character) in text[start..].char_indices() {
        let span = Span { start: start + offset, end: start + offset + character.len_utf8() };
        match character {
            '\n' | '\r' if open.is_empty() && !continued => return Ok(span.start),
            '\n' | '\r' => in_path = false,
            '"' => in_path = !in_path,
            _ if in_path => {}
            '(' | '[' if open.len() == MAX_NESTING => return Err(too_deep(span)),
            '(' => open.push((span, ')')),
            '[' => open.push((span, ']')),
            ')' | ']' => match open.pop() {
                Some((_, closer)) if closer == character => {}
                Some((_, closer)) => {
                    return Err(Diagnostic::new(format!("expected `{closer}`, found `{character}`")).at(span));
                }
                None => return Err(Diagnostic::new(format!("this `{character}` closes no bracket")).at(span)),
            },
            _ => {}
        }
        if !character.is_whitespace() {
            let ends_in = |word| text[start..span.end].strip_suffix(word).is_some_and(|s| s.ends_with([' ', '\t']));
            continued = "+-−*×·⋅/^=<>≤≥≠,".contains(character) || ends_in("and") || ends_in("or");
        }
    }
    match open.first() {
        Some(&(span, closer)) => {
            Err(Diagnostic::new("this bracket is never closed").at(span).hint(format!("a `{closer}` is missing")))
        }
        None => Ok(text.len()),
    }
}
