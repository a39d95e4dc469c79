//! Finds the line that names the columns.

use super::cells::{Cells, SEPARATORS, SPACES};
use super::columns::Matcher;
use super::number::{is_gap, parse};
use super::remarks::{is_comment, tag_in};
use super::title;

/// One way to read a line as a header.
#[derive(Clone, Debug)]
pub struct Header {
    /// Its lines among the file's, counted from 0. A quoted title may run over several.
    pub lines: std::ops::Range<usize>,
    /// Between the cells of the rows below it.
    pub separator: char,
    /// NumPy and COMSOL write their headers as comments.
    is_comment: bool,
    pub titles: Vec<String>,
    /// Of the wanted names that it has.
    pub columns: Vec<usize>,
}

impl Header {
    /// The header among a file's first lines, or the line that names the most columns.
    /// A title may hold every name too, so the first row of numbers picks the header.
    pub fn find(head: &[String], matcher: &Matcher, cells: &mut Cells) -> Option<Header> {
        // Each is tried on every later line, so their number is bounded.
        const MOST_CANDIDATES: usize = 16;
        let (mut candidates, mut nearest): (Vec<Header>, Option<Header>) = (Vec::new(), None);
        let mut next = 0;
        while let Some(line) = head.get(next) {
            let mut readings = Header::read(head, next, matcher, cells);
            next += 1;
            if readings[0].columns.len() == matcher.wanted.names.len() {
                next = readings[0].lines.end;
                let new = &readings[0];
                candidates.retain(|old| old.titles.len() != new.titles.len() || new.is_comment && !old.is_comment);
                candidates.extend(readings.into_iter().rev());
                candidates.drain(..candidates.len().saturating_sub(MOST_CANDIDATES));
                continue;
            }
            let fitting = candidates.iter().filter_map(|header| header.above(line, cells));
            if let Some((header, _)) = fitting.max_by_key(|(header, is_full)| (*is_full, !header.is_comment)) {
                return Some(header);
            }
            if !line.trim().is_empty()
                && nearest.as_ref().is_none_or(|old| old.columns.len() < readings[0].columns.len())
            {
                nearest = Some(readings.swap_remove(0));
            }
        }
        candidates.into_iter().max_by_key(|header| !header.is_comment).or(nearest)
    }

    /// The reading of a line that finds the most names. A second follows if its `#` may title a column of numbers.
    fn read(head: &[String], start: usize, matcher: &Matcher, cells: &mut Cells) -> Vec<Header> {
        // Each title may have line breaks of its own, and each line is split again with the next.
        const MOST_LINES: usize = 32;
        let line = head[start].trim_start();
        let bare = line.strip_prefix("//").unwrap_or(line).trim_start_matches(['#', '%']);
        let is_comment = bare.len() < line.len();
        let mut reading = |text: &str, separator: char| {
            let (mut text, mut end) = (text.to_string(), start + 1);
            // A stray quote must not swallow rows of numbers.
            let has_no_number = |line: &String| line.split(separator).all(|cell| parse(cell.trim()).is_none());
            while !cells.split(&text, separator) && head.get(end).is_some_and(has_no_number) && end - start < MOST_LINES
            {
                text.extend(["\n", &head[end]]);
                end += 1;
            }
            let titles = match separator {
                SPACES => title::from_words(cells.iter()),
                _ => cells.iter().map(String::from).collect(),
            };
            Header { lines: start..end, separator, is_comment, columns: matcher.found(&titles), titles }
        };
        let text = if is_comment && !bare.starts_with([',', ';', '|']) { bare.trim_start() } else { &head[start] };
        let present =
            SEPARATORS.into_iter().rev().filter(|&own| own == SPACES || own == '\t' || text.contains([own, '"']));
        let merit = |header: &Header| (header.columns.len(), header.separator != SPACES && header.titles.len() > 1);
        let best = present.map(|separator| reading(text, separator)).max_by_key(merit).expect("spaces are tried");
        let numbered = (is_comment && bare.starts_with('\t') && best.separator == '\t').then(|| reading(line, '\t'));
        [best].into_iter().chain(numbered).collect()
    }

    /// This header with the separator under which `line` is one of its rows, and whether that has a cell for each title.
    /// `np.savetxt` writes a header as it was typed, so one of the two may have spaces where the other has commas.
    fn above(&self, line: &str, cells: &mut Cells) -> Option<(Header, bool)> {
        let is_swapped = |&other: &char| match self.separator {
            SPACES => other != SPACES,
            own => other == SPACES && !line.contains(own),
        };
        let mut fit = |separator: char| {
            let is_row = self.holds_numbers(line, separator, cells);
            let is_full = cells.count() == self.titles.len();
            (is_row && (is_full || separator == self.separator)).then_some((separator, is_full))
        };
        let fits = SEPARATORS.into_iter().rev().filter(is_swapped).chain([self.separator]).filter_map(&mut fit);
        let (separator, is_full) = fits.max_by_key(|&(_, is_full)| is_full)?;
        Some((Header { separator, ..self.clone() }, is_full))
    }

    /// Splits a line, and says whether the wanted cells are numbers and gaps. A comment is split only if it may be a row.
    pub fn holds_numbers(&self, line: &str, separator: char, cells: &mut Cells) -> bool {
        if is_comment(line) && (tag_in(line).is_none() || self.columns.contains(&0)) {
            return false;
        }
        cells.split(line, separator);
        let mut filled = self.columns.iter().map(|&column| cells.get(column)).filter(|cell| !is_gap(cell)).peekable();
        filled.peek().is_some() && filled.all(|cell| parse(cell).is_some())
    }
}
