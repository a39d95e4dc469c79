//! Named columns of numbers from a text or `.npy` file, a row at a time.

use super::lines::Lines;
use super::npy::{self, Array};
use super::text::Text;
use super::unreadable;
use crate::diagnostic::Diagnostic;
use std::io::{BufReader, Cursor, Read};

/// A data file, told apart by its first bytes and not by its name.
pub(super) enum Opened<'a> {
    Text(Lines<'a>),
    Array(Array<'a>),
}

impl<'a> Opened<'a> {
    pub fn new(file: &str, mut bytes: impl Read + 'a) -> Result<Self, Diagnostic> {
        let mut start = Vec::new();
        bytes
            .by_ref()
            .take(npy::MAGIC.len() as u64)
            .read_to_end(&mut start)
            .map_err(|cause| unreadable(file, cause))?;
        if start.starts_with(b"PK\x03\x04") {
            let message = format!("{file} is an archive, such as a workbook or an .npz file");
            return Err(Diagnostic::new(message).hint("save the data as CSV or as .npy"));
        }
        let is_array = start == npy::MAGIC;
        let bytes = Box::new(BufReader::new(Cursor::new(start).chain(bytes)));
        Ok(if is_array { Opened::Array(Array::open(file, bytes)?) } else { Opened::Text(Lines::new(bytes)) })
    }
}

/// Streams the wanted columns of a file. Only an array saved in Fortran order is held whole.
pub struct Rows<'a> {
    format: Format<'a>,
    values: Vec<f64>,
}

enum Format<'a> {
    Text(Box<Text<'a>>),
    Array { file: String, names: Vec<String>, array: Array<'a>, row: usize },
}

impl<'a> Rows<'a> {
    /// Text names its columns in a header. An array has exactly the columns `names`, in that order.
    /// `file` is for messages.
    pub fn open(file: &str, bytes: impl Read + 'a, names: &[String]) -> Result<Self, Diagnostic> {
        let array = match Opened::new(file, bytes)? {
            Opened::Text(lines) => return Ok(Text::open(file, lines, names)?.into()),
            Opened::Array(array) => array,
        };
        if !matches!((&array.shape[..], names.len()), ([_], 1)) && array.shape.get(1..) != Some(&[names.len()]) {
            let message = format!("{file} has the shape {:?}, not [rows, {}]", array.shape, names.len());
            return Err(Diagnostic::new(message).hint(format!("its columns must be {}", names.join(", "))));
        }
        Ok(Self {
            format: Format::Array { file: file.into(), names: names.to_vec(), array, row: 0 },
            values: Vec::new(),
        })
    }

    /// Rows that were read before, one after another.
    pub fn saved(file: &str, values: &'a [f64], names: &[String]) -> Self {
        let array = Array { shape: Vec::new(), values: Box::new(values.iter().copied().map(Ok)) };
        Self { format: Format::Array { file: file.into(), names: names.to_vec(), array, row: 0 }, values: Vec::new() }
    }

    /// The next row's finite values, in the order of the names.
    pub fn next_row(&mut self) -> Result<Option<&[f64]>, Diagnostic> {
        match self.next_row_with_gaps()?.map(|values| values.iter().position(|value| value.is_nan())) {
            Some(Some(gap)) => Err(self.fault(gap, "a number is missing")),
            Some(None) => Ok(Some(&self.values)),
            None => Ok(None),
        }
    }

    /// As [`Rows::next_row`], with NaN for an empty cell.
    pub fn next_row_with_gaps(&mut self) -> Result<Option<&[f64]>, Diagnostic> {
        let found = match &mut self.format {
            Format::Text(text) => text.next(&mut self.values)?,
            Format::Array { names, array, row, .. } => {
                self.values.clear();
                array
                    .values
                    .by_ref()
                    .take(names.len())
                    .try_for_each(|value| value.map(|value| self.values.push(value)))?;
                *row += 1;
                !self.values.is_empty()
            }
        };
        match self.values.iter().position(|value| value.is_infinite()) {
            Some(column) => Err(self.fault(column, "the value is not finite")),
            None => Ok(found.then_some(&self.values)),
        }
    }

    /// The place in the file of the last row read, counted from 1 as an editor does.
    pub fn row(&self) -> usize {
        match &self.format {
            Format::Text(text) => text.row(),
            Format::Array { row, .. } => *row,
        }
    }

    /// A fault in the last row read, naming the file, the row and the column. `column` counts the names.
    pub fn fault(&self, column: usize, message: &str) -> Diagnostic {
        match &self.format {
            Format::Text(text) => text.fault(column, message),
            Format::Array { file, names, row, .. } => {
                Diagnostic::new(format!("{file}, row {row}, column {} (`{}`): {message}", column + 1, names[column]))
            }
        }
    }
}

impl<'a> From<Text<'a>> for Rows<'a> {
    fn from(text: Text<'a>) -> Self {
        Self { format: Format::Text(Box::new(text)), values: Vec::new() }
    }
}
