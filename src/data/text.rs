//! Rows of numbers under a header, as people and spreadsheets save them.

use super::header::{Header, Separator};
use super::lines::Lines;
use super::{quoted, unreadable};
use crate::diagnostic::Diagnostic;
use std::ops::Range;

/// The header and the first numbers must come within this many bytes.
const PREAMBLE_BYTES: usize = 1 << 20;
const GAPS: [&str; 7] = ["", "nan", "-nan", "na", "n/a", "#n/a", "null"];

pub struct Text<'a> {
    file: String,
    lines: Lines<'a>,
    header: Header,
    /// The column of each wanted name.
    columns: Vec<usize>,
    line: String,
    row: usize,
    /// Whether `line` is still to be handed out.
    is_pending: bool,
    cells: Vec<Range<usize>>,
    /// The decimal mark, once a number has shown it.
    mark: Option<char>,
}

fn is_comment(line: &str) -> bool {
    let line = line.trim_start();
    const SPREADSHEET_ERRORS: [&str; 7] = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"];
    let starts_with_any = |marks: &[&str]| marks.iter().any(|mark| line.starts_with(mark));
    starts_with_any(&["#", "%", "//", "```"]) && !starts_with_any(&SPREADSHEET_ERRORS)
}

fn looks_numeric(cell: &str) -> bool {
    cell.trim_start_matches(['+', '-', '−', '.', ',']).starts_with(|c: char| c.is_ascii_digit())
}

/// Whether a cell under the header is meant as a number, good or bad, and not as a unit or a remark.
fn is_reading(cell: &str) -> bool {
    looks_numeric(cell) || cell.parse::<f64>().is_ok() || cell.len() > 1 && cell.starts_with('#')
}

impl<'a> Text<'a> {
    /// Reads up to the first row of numbers. A title may hold every name too, so that row picks the header.
    pub fn open(file: &str, mut lines: Lines<'a>, names: &[String]) -> Result<Self, Diagnostic> {
        let (mut line, mut cells) = (String::new(), Vec::new());
        let mut candidates: Vec<Header> = Vec::new();
        let mut nearest: Option<Header> = None;
        let (mut is_pending, mut searched) = (false, 0);
        while !is_pending && lines.append_to(&mut line).map_err(|cause| unreadable(file, cause))? {
            searched += line.len() + 1;
            if searched > PREAMBLE_BYTES {
                candidates.clear();
                break;
            }
            let mut has_number = |header: &Header| {
                header.separator.split(&line, &mut cells);
                let mut wanted = header.matches.iter().filter_map(|columns| cells.get(columns[0]));
                wanted.any(|cell| is_reading(&line[cell.clone()]))
            };
            let reading = Header::read(&line, lines.number, names);
            if reading.found() == names.len() {
                candidates.retain(|earlier| {
                    earlier.titles.len() != reading.titles.len() || reading.is_comment && !earlier.is_comment
                });
                candidates.push(reading);
            } else if !is_comment(&line) && candidates.iter().any(&mut has_number) {
                is_pending = true;
                continue;
            } else if !line.trim().is_empty()
                && nearest.as_ref().is_none_or(|nearest| nearest.found() < reading.found())
            {
                nearest = Some(reading);
            }
            line.clear();
        }
        let merit = |header: &Header| {
            header.separator.split(&line, &mut cells);
            (cells.len() == header.titles.len(), !header.is_comment)
        };
        let header = candidates.into_iter().max_by_key(merit).ok_or_else(|| no_header(file, nearest, names))?;
        if let Some([one, other]) = header.confusable(names) {
            let message = format!(
                "{file}, row {}: the header's case is not the spec's, so `{one}` and `{other}` could be swapped",
                header.row
            );
            return Err(Diagnostic::new(message).hint("spell every title as the spec does"));
        }
        let matches = header.matches.clone();
        let row = lines.number;
        let mut text =
            Self { file: file.into(), lines, header, columns: Vec::new(), line, row, is_pending, cells, mark: None };
        names.iter().zip(matches).try_for_each(|(name, columns)| text.want(name, &columns))?;
        Ok(text)
    }

    fn want(&mut self, name: &str, columns: &[usize]) -> Result<(), Diagnostic> {
        if let [first, second, ..] = columns {
            let (file, row) = (&self.file, self.header.row);
            let message = format!("{file}, row {row}: columns {} and {} could both be `{name}`", first + 1, second + 1);
            return Err(Diagnostic::new(message).hint("rename or remove one"));
        }
        self.columns.extend(columns);
        Ok(())
    }

    /// Adds the column called `name`, or else the only one that is not wanted yet.
    pub fn want_values(&mut self, name: &str) -> Result<(), Diagnostic> {
        let is_spare = |column: &usize| !self.columns.contains(column) && !self.header.titles[*column].is_empty();
        let named: Vec<usize> = self.header.columns_named(name, &[]).into_iter().filter(is_spare).collect();
        let columns = if named.is_empty() { (0..self.header.titles.len()).filter(is_spare).collect() } else { named };
        if columns.is_empty() {
            return Err(Diagnostic::new(format!(
                "{}, row {}: there is no column of values",
                self.file, self.header.row
            )));
        }
        self.want(name, &columns)
            .map_err(|error| Diagnostic::new(error.message).hint(format!("title the one with the values `{name}`")))
    }

    /// Fills `values` from the next row that has any, with NaN for a gap. Returns whether there was one.
    pub fn next(&mut self, values: &mut Vec<f64>) -> Result<bool, Diagnostic> {
        while self.next_cells()? {
            values.clear();
            for wanted in 0..self.columns.len() {
                let cell = self.cells.get(self.columns[wanted]).map_or("", |cell| &self.line[cell.clone()]);
                let number = number(cell, self.header.separator, &mut self.mark);
                values.push(number.map_err(|reason| self.fault(wanted, &format!("{} {reason}", quoted(cell))))?);
            }
            if self.cells.iter().any(|cell| !cell.is_empty()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn next_cells(&mut self) -> Result<bool, Diagnostic> {
        while !std::mem::take(&mut self.is_pending) {
            self.line.clear();
            if !self.append_line()? {
                return Ok(false);
            }
            self.row = self.lines.number;
            self.is_pending = !is_comment(&self.line) && !self.line.trim().is_empty();
        }
        // A quoted remark may run over a few lines.
        const MOST_LINES: usize = 100;
        while !self.header.separator.split(&self.line, &mut self.cells) {
            self.line.push(' ');
            if self.lines.number - self.row > MOST_LINES || !self.append_line()? {
                return Err(self.row_fault("a quote is never closed"));
            }
        }
        let (count, titles) = (self.cells.len(), self.header.titles.len());
        let is_long = self.cells.iter().skip(titles).any(|cell| !cell.is_empty());
        if is_long || count < titles && self.header.separator == Separator::Spaces {
            let error = self.row_fault(&format!("it has {count} cells, but the header has {titles}"));
            return Err(match self.header.separator {
                Separator::Character(',') => error.hint("decimal commas need semicolons between the cells"),
                Separator::Spaces => error.hint("between spaces, write `nan` for an empty cell"),
                _ => error,
            });
        }
        Ok(true)
    }

    fn append_line(&mut self) -> Result<bool, Diagnostic> {
        self.lines.append_to(&mut self.line).map_err(|cause| unreadable(&self.file, cause))
    }

    pub fn row(&self) -> usize {
        self.row
    }

    fn row_fault(&self, message: &str) -> Diagnostic {
        Diagnostic::new(format!("{}, row {}: {message}", self.file, self.row))
    }

    pub fn fault(&self, wanted: usize, message: &str) -> Diagnostic {
        let column = self.columns[wanted];
        let title = quoted(&self.header.titles[column]);
        Diagnostic::new(format!("{}, row {}, column {} ({title}): {message}", self.file, self.row, column + 1))
    }
}

fn no_header(file: &str, nearest: Option<Header>, names: &[String]) -> Diagnostic {
    const LISTED: usize = 8;
    let list = |all: &[String]| {
        let shown: Vec<String> = all.iter().take(LISTED).map(|name| quoted(name)).collect();
        shown.join(", ") + if all.len() > LISTED { ", …" } else { "" }
    };
    let error = match nearest {
        None => Diagnostic::new(format!("{file} is empty")),
        Some(header) => match header.matches.iter().position(Vec::is_empty) {
            Some(missing) if header.found() > 0 => {
                let (row, titles) = (header.row, list(&header.titles));
                Diagnostic::new(format!(
                    "{file}, row {row}: no column is named `{}`; the header has {titles}",
                    names[missing]
                ))
            }
            _ => Diagnostic::new(format!("{file} has no header that names its columns")),
        },
    };
    error.hint(format!("a row above the numbers must name {}", list(names)))
}

/// A cell's value, or why it has none. `mark` keeps a file to one decimal mark, since the other would
/// then group thousands.
fn number(cell: &str, separator: Separator, mark: &mut Option<char>) -> Result<f64, &'static str> {
    if !looks_numeric(cell) && GAPS.iter().any(|gap| cell.eq_ignore_ascii_case(gap)) {
        return Ok(f64::NAN);
    }
    let respelt = || cell.replace('−', "-").replace(',', ".").replace(['d', 'D'], "e").parse();
    let value: f64 = cell.parse().or_else(|_| respelt()).map_err(|_| "is not a number")?;
    if !value.is_finite() {
        return Err("is not a finite number");
    }
    if let Some(own) = cell.chars().find(|c| matches!(c, '.' | ',')) {
        let could_be_grouped = cell.trim_start_matches(['+', '-', '−']).split_once(',').is_some_and(|(left, right)| {
            (1..=3).contains(&left.len())
                && !left.starts_with('0')
                && right.len() == 3
                && right.bytes().all(|b| b.is_ascii_digit())
        });
        if mark.is_none() && could_be_grouped && separator != Separator::Character(';') {
            return Err("is ambiguous: write a decimal point, and no separator of thousands");
        }
        if *mark.get_or_insert(own) != own {
            return Err("has another decimal mark than the numbers before it: use one, and no separator of thousands");
        }
    }
    Ok(value)
}
