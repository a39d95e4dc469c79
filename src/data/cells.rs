//! A line as cells. `csv`'s parser splits them; it is fed a cell at a time, so that padding may precede a quote.

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use std::borrow::Cow;
use std::ops::Range;

/// Stands for any run of white space.
pub const SPACES: char = ' ';
/// The rarer a character is inside a cell, the earlier it comes.
pub const SEPARATORS: [char; 5] = ['\t', ';', ',', '|', SPACES];

/// The cells of the last line that was split.
pub struct Cells {
    /// One for each of the separators.
    parsers: [Reader; SEPARATORS.len()],
    field: Vec<u8>,
    text: String,
    places: Vec<Range<usize>>,
}

impl Cells {
    pub fn new() -> Self {
        let parsers = SEPARATORS.map(|separator| ReaderBuilder::new().delimiter(separator as u8).build());
        Self { parsers, field: Vec::new(), text: String::new(), places: Vec::new() }
    }

    /// Finds each cell, less its padding and quotes. Returns false if a quote is still open at the end.
    pub fn split(&mut self, line: &str, separator: char) -> bool {
        let parser = &mut self.parsers[SEPARATORS.iter().take_while(|&&other| other != separator).count()];
        parser.reset();
        self.text.clear();
        self.places.clear();
        // Most rows are bare numbers. The parser would add a quarter to the time that `eval --points` takes for them.
        let is_bare = |bare: bool, byte: u8| bare & (byte == separator as u8 || (b'('..=b'z').contains(&byte));
        if separator != SPACES && line.bytes().fold(true, is_bare) {
            self.text.push_str(line);
            line.split(separator).fold(0, |start, cell| self.places.push_mut(start..start + cell.len()).end + 1);
            return true;
        }
        self.field.resize(self.field.len().max(line.len() + 1), 0);
        let is_odd_space = |c: char| c.is_whitespace() && c != ' ' && c != '\n';
        let line = match separator == SPACES && line.contains(is_odd_space) {
            true => Cow::Owned(line.replace(is_odd_space, " ")),
            false => Cow::Borrowed(line),
        };
        let mut rest = &*line;
        loop {
            rest = rest.trim_start_matches(|c: char| c.is_whitespace() && (separator == SPACES || c != separator));
            if rest.is_empty() {
                self.places.extend((separator != SPACES).then_some(0..0));
                return true;
            }
            let (result, read, written) = parser.read_field(rest.as_bytes(), &mut self.field);
            let cell = str::from_utf8(&self.field[..written]).expect("only ASCII was removed").trim();
            // Python prints strings in single quotes, and spreadsheets mark text with one.
            let cell = cell.strip_prefix('\'').map_or(cell, |inner| inner.trim_end_matches('\'').trim());
            self.places.push(self.text.len()..self.text.len() + cell.len());
            self.text.push_str(cell);
            match result {
                ReadFieldResult::Field { .. } => rest = &rest[read..],
                ReadFieldResult::End => return true,
                _ => return matches!(parser.read_field(b"\n", &mut self.field).0, ReadFieldResult::Field { .. }),
            }
        }
    }

    pub fn count(&self) -> usize {
        self.places.len()
    }

    /// Empty beyond the last.
    pub fn get(&self, column: usize) -> &str {
        self.places.get(column).map_or("", |place| &self.text[place.clone()])
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        self.places.iter().map(|place| &self.text[place.clone()])
    }
}
