//! How a data file was read, for a user to confirm.

use super::quoted;
use super::title::name_in;
use crate::diagnostic::Diagnostic;
use serde::Serialize;
use std::fmt;

/// Its `Display` is one line.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Account {
    /// With the sheet, for a workbook.
    pub file: String,
    pub columns: Vec<Column>,
    /// For a table that is an array, where its values were taken to lie along each argument.
    pub grid: Vec<String>,
    pub rows: usize,
    /// Rows under the header that are not empty and gave no numbers: units, comments, rows without a reading.
    pub skipped: usize,
    pub first_skipped: Option<usize>,
}

/// The column that a name took.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Column {
    pub name: String,
    /// Counted from 1.
    pub number: usize,
    /// An array has none.
    pub title: Option<String>,
}

impl Account {
    pub(super) fn of(file: &str) -> Self {
        Self { file: file.into(), ..Self::default() }
    }

    pub(super) fn skip(&mut self, row: usize) {
        self.skipped += 1;
        self.first_skipped.get_or_insert(row);
    }

    /// A fault in a cell. `wanted` counts the names.
    pub(super) fn fault(&self, row: usize, wanted: usize, message: &str) -> Diagnostic {
        let Column { name, number, title } = &self.columns[wanted];
        let title = quoted(title.as_ref().unwrap_or(name));
        Diagnostic::new(format!("{}, row {row}, column {number} ({title}): {message}", self.file))
    }
}

impl Column {
    /// Whether its title, less a unit, is its name in the same case.
    pub fn is_named_exactly(&self) -> bool {
        self.title.as_ref().is_none_or(|title| name_in(title) == self.name)
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "column {}", self.number)?;
        self.title.as_ref().map_or(Ok(()), |title| write!(f, " ({})", quoted(title)))
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.grid.is_empty() {
            return write!(f, "{}: {}", self.file, self.grid.join(", "));
        }
        let columns: Vec<String> = self.columns.iter().map(|column| format!("{} is {column}", column.name)).collect();
        let rows = if self.rows == 1 { "row" } else { "rows" };
        write!(f, "{}: {}; {} {rows} read, {} skipped", self.file, columns.join(", "), self.rows, self.skipped)?;
        match (self.first_skipped, self.skipped) {
            (None, _) => Ok(()),
            (Some(row), 1) => write!(f, " (row {row})"),
            (Some(row), _) => write!(f, " (the first is row {row})"),
        }
    }
}
