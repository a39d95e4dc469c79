//! Rows of numbers under a header, as people and spreadsheets save them.

use super::cells::{Cells, SPACES};
use super::columns::{Matcher, Wanted};
use super::header::Header;
use super::lines::Lines;
use super::number::{Notation, parse};
use super::remarks::{Labels, is_comment, is_units, tag_in};
use super::title::is_value;
use super::{Account, listed, quoted, unreadable};
use crate::diagnostic::Diagnostic;

pub struct Text<'a> {
    pub account: Account,
    /// Of the last row read, counted from 1.
    pub row: usize,
    /// On a sheet, what stands beside the table is no fault.
    pub is_sheet: bool,
    lines: Lines<'a>,
    header: Header,
    /// The column of each wanted name, counted from 0.
    columns: Vec<usize>,
    line: String,
    cells: Cells,
    notation: Notation,
    /// `None` if a name takes the first column.
    labels: Option<Labels>,
    /// Whether each column has numbers near the top of the file.
    numeric: Vec<bool>,
    /// The first row that was taken for units.
    units: Option<usize>,
}

impl<'a> Text<'a> {
    /// Finds the header, and surveys the rows that follow it for their decimal mark and their labels.
    pub fn open(file: &str, mut lines: Lines<'a>, wanted: Wanted) -> Result<Self, Diagnostic> {
        let (matcher, mut cells) = (Matcher::new(wanted), Cells::new());
        let head = lines.head().map_err(|cause| unreadable(file, cause))?;
        let header = match Header::find(head, &matcher, &mut cells) {
            Some(header) if !header.columns.is_empty() => header,
            nearest => {
                let lack = if nearest.is_some() { "has no header that names its columns" } else { "is empty" };
                let hint = format!("a row above the numbers must name {}", listed(wanted.names));
                return Err(Diagnostic::new(format!("{file} {lack}")).hint(hint));
            }
        };
        let (mut notation, mut labels) = (Notation::new(header.separator, header.titles.len()), Labels::default());
        let mut numeric = vec![false; header.titles.len()];
        for line in &head[header.lines.end..] {
            if header.holds_numbers(line, header.separator, &mut cells) {
                notation.survey(cells.iter());
                labels.survey(Labels::of(line, cells.get(0)));
                // A clock time or a date counts: it is no number, but it may be the column that was meant.
                let is_numeric =
                    |cell: &str| cell.trim_start_matches(['+', '-', '−', '.']).starts_with(char::is_numeric);
                numeric.iter_mut().zip(cells.iter()).for_each(|(numeric, cell)| *numeric |= is_numeric(cell));
            }
        }
        let place = format!("{file}, row {}", header.lines.start + 1);
        let account =
            Account { columns: matcher.assign(&place, &header.titles, |column| numeric[column])?, ..Account::of(file) };
        let columns: Vec<usize> = account.columns.iter().map(|column| column.number - 1).collect();
        let (labels, mut line) = ((!columns.contains(&0)).then_some(labels), String::new());
        for _ in 0..header.lines.end {
            lines.append_to(&mut line).map_err(|cause| unreadable(file, cause))?;
        }
        let row = lines.number;
        Ok(Self {
            account,
            row,
            is_sheet: false,
            lines,
            header,
            columns,
            line,
            cells,
            notation,
            labels,
            numeric,
            units: None,
        })
    }

    /// Fills `values` from the next row of data, with NaN for a gap. Returns whether there was one.
    pub fn next(&mut self, values: &mut Vec<f64>) -> Result<bool, Diagnostic> {
        loop {
            self.line.clear();
            if !self.append_line()? {
                return match self.units.filter(|_| self.account.rows == 0) {
                    Some(row) => Err(self.fault_in(row, "it was taken for units, and no row of numbers follows")),
                    None => Ok(false),
                };
            }
            self.row = self.lines.number;
            if self.is_data()? {
                break;
            }
        }
        values.clear();
        for (wanted, &column) in self.columns.iter().enumerate() {
            let cell = self.cells.get(column);
            values.push(self.notation.read(column, cell).map_err(|reason| {
                let fault = self.fault(wanted, &format!("{} {reason}", quoted(cell)));
                match parse(cell) {
                    None if is_value(cell) => {
                        fault.hint("write a plain number, with no formula, unit or separator of thousands")
                    }
                    None if self.account.rows == 0 => {
                        fault.hint("if this row holds units or remarks, start it with `#`")
                    }
                    _ => fault,
                }
            })?);
        }
        self.account.rows += 1;
        Ok(true)
    }

    /// Splits the line that was just read, or counts it as skipped.
    fn is_data(&mut self) -> Result<bool, Diagnostic> {
        let is_data = if is_comment(&self.line) && !self.may_be_tagged() {
            false
        } else {
            self.split()?;
            if self.cells.iter().all(str::is_empty) {
                return Ok(false);
            }
            !self.is_remark() && self.is_labelled_as_data()?
        };
        if is_data {
            self.check_length()?;
        } else {
            self.account.skip(self.row);
        }
        Ok(is_data)
    }

    fn may_be_tagged(&mut self) -> bool {
        if self.labels.is_none() || tag_in(&self.line).is_none() {
            return false;
        }
        self.cells.split(&self.line, self.header.separator);
        self.columns.iter().all(|&column| column < self.cells.count())
            && self.columns.iter().any(|&column| parse(self.cells.get(column)).is_some())
    }

    fn is_labelled_as_data(&mut self) -> Result<bool, Diagnostic> {
        let Some(labels) = &mut self.labels else { return Ok(true) };
        labels.judge(Labels::of(&self.line, self.cells.get(0)), self.row).map_err(|row| {
            self.fault_in(row, "its `#` may start a tag or a comment")
                .hint("put a tag in double quotes, or a space after the `#` of a comment")
        })
    }

    /// Units, the header again where files were joined, or a note beside a sheet's table.
    fn is_remark(&mut self) -> bool {
        let holds_numbers = |column: usize| self.numeric.get(column) == Some(&true) || self.columns.contains(&column);
        if self.account.rows == 0 && is_units(&self.cells, &self.columns, holds_numbers) {
            self.units.get_or_insert(self.row);
            return true;
        }
        self.cells.iter().eq(self.header.titles.iter().map(String::as_str))
            || self.is_sheet && self.columns.iter().all(|&column| self.cells.get(column).is_empty())
    }

    /// A quoted remark may run over a few lines, but a stray quote must not swallow rows.
    fn split(&mut self) -> Result<(), Diagnostic> {
        const MOST_LINES: usize = 100;
        while !self.cells.split(&self.line, self.header.separator) {
            self.line.push('\n');
            let start = self.line.len();
            if self.lines.number - self.row > MOST_LINES
                || !self.append_line()?
                || self.header.holds_numbers(&self.line[start..], self.header.separator, &mut self.cells)
                    && self.cells.count() == self.header.titles.len()
                    && parse(self.cells.get(0)).is_some() == self.numeric[0]
            {
                return Err(self.fault_in(self.row, "a quote is never closed"));
            }
        }
        Ok(())
    }

    fn check_length(&self) -> Result<(), Diagnostic> {
        let (count, titles) = (self.cells.count(), self.header.titles.len());
        let is_long = !self.is_sheet && self.cells.iter().skip(titles).any(|cell| !cell.is_empty());
        if is_long || count < titles && self.header.separator == SPACES {
            let error = self.fault_in(self.row, &format!("it has {count} cells, but the header has {titles}"));
            return Err(match self.header.separator {
                ',' => error.hint("decimal commas need semicolons between the cells"),
                SPACES => error.hint("between spaces, write `nan` for an empty cell"),
                _ => error,
            });
        }
        Ok(())
    }

    fn append_line(&mut self) -> Result<bool, Diagnostic> {
        self.lines.append_to(&mut self.line).map_err(|cause| unreadable(&self.account.file, cause))
    }

    fn fault_in(&self, row: usize, message: &str) -> Diagnostic {
        Diagnostic::new(format!("{}, row {row}: {message}", self.account.file))
    }

    fn fault(&self, wanted: usize, message: &str) -> Diagnostic {
        self.account.fault(self.row, wanted, message)
    }
}
