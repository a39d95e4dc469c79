//! Named columns of numbers from a file of any kind, a row at a time.

use super::lines::Lines;
use super::npy::{self, Array};
use super::npz::Arrays;
use super::text::Text;
use super::{Account, Column, MOST_BYTES, Wanted, too_large, unreadable, workbook};
use crate::diagnostic::Diagnostic;
use std::io::{BufReader, Cursor, Read};

/// A data file, told apart by its first bytes and not by its name.
pub(super) enum Opened<'a> {
    Text(Box<Text<'a>>),
    Array(Array<'a>),
    Arrays(Arrays),
}

impl<'a> Opened<'a> {
    pub fn new(file: &str, mut bytes: impl Read + 'a, wanted: Wanted) -> Result<Self, Diagnostic> {
        let mut start = Vec::new();
        let mut read = |count: usize, start: &mut Vec<u8>| {
            bytes.by_ref().take(count as u64).read_to_end(start).map_err(|cause| unreadable(file, cause))
        };
        read(npy::MAGIC.len(), &mut start)?;
        let other_kind =
            |kind: &str| Diagnostic::new(format!("{file} is {kind}")).hint("save the data as CSV, .xlsx, .npy or .npz");
        if start.starts_with(b"\xd0\xcf\x11\xe0") {
            return Err(other_kind("an .xls workbook, or one with a password"));
        } else if start.starts_with(b"\x1f\x8b") {
            return Err(other_kind("compressed with gzip"));
        } else if start.starts_with(b"PK\x03\x04") {
            if read(MOST_BYTES, &mut start)? == MOST_BYTES {
                return Err(too_large(file));
            }
            let archive = Arrays::open(file, start)?;
            return match (archive.is_workbook(), archive.names.is_empty()) {
                (true, _) => Ok(Opened::Text(Box::new(workbook::open(file, archive.into_bytes(), wanted)?))),
                (false, true) => Err(other_kind("an archive, but no .xlsx workbook and no .npz file")),
                (false, false) => Ok(Opened::Arrays(archive)),
            };
        }
        let is_array = start == npy::MAGIC;
        let bytes = Box::new(BufReader::new(Cursor::new(start).chain(bytes)));
        Ok(match is_array {
            true => Opened::Array(Array::open(file, bytes)?),
            false => Opened::Text(Box::new(Text::open(file, Lines::new(bytes), wanted)?)),
        })
    }
}

/// Streams the wanted columns of a file. Only an archive, or an array saved in Fortran order, is held whole.
pub struct Rows<'a> {
    format: Format<'a>,
    values: Vec<f64>,
}

enum Format<'a> {
    Text(Box<Text<'a>>),
    Array { array: Array<'a>, account: Account },
}

impl<'a> Rows<'a> {
    /// Text names its columns in a header. An array has exactly the columns `names`, in that order.
    /// `file` is for messages.
    pub fn open(file: &str, bytes: impl Read + 'a, names: &[String]) -> Result<Self, Diagnostic> {
        Self::of_spec(file, bytes, names, &[])
    }

    /// As [`Rows::open`]. A title that spells one of the `declared` axes and fields stands for nothing else.
    pub fn of_spec(
        file: &str,
        bytes: impl Read + 'a,
        names: &[String],
        declared: &[String],
    ) -> Result<Self, Diagnostic> {
        let array = match Opened::new(file, bytes, Wanted { names, table: None, declared })? {
            Opened::Text(text) => return Ok(text.into()),
            Opened::Array(array) => array,
            Opened::Arrays(mut arrays) => arrays.columns(names)?,
        };
        if !matches!((&array.shape[..], names.len()), ([_], 1)) && array.shape.get(1..) != Some(&[names.len()]) {
            let message = format!("{file} has the shape {:?}, not [rows, {}]", array.shape, names.len());
            return Err(Diagnostic::new(message).hint(format!("its columns must be {}", names.join(", "))));
        }
        Ok(Self::of_array(file, array, names))
    }

    /// Rows that were read before, one after another.
    pub fn saved(file: &str, values: &'a [f64], names: &[String]) -> Self {
        Self::of_array(file, Array { shape: Vec::new(), values: Box::new(values.iter().copied().map(Ok)) }, names)
    }

    fn of_array(file: &str, array: Array<'a>, names: &[String]) -> Self {
        let columns = names.iter().zip(1..).map(|(name, number)| Column { name: name.clone(), number, title: None });
        let account = Account { columns: columns.collect(), ..Account::of(file) };
        Self { format: Format::Array { array, account }, values: Vec::new() }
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
            Format::Array { array, account } => {
                self.values.clear();
                for value in array.values.by_ref().take(account.columns.len()) {
                    self.values.push(value?);
                }
                account.rows += usize::from(!self.values.is_empty());
                !self.values.is_empty()
            }
        };
        match self.values.iter().position(|value| value.is_infinite()) {
            Some(column) => Err(self.fault(column, "the value is not finite")),
            None => Ok(found.then_some(&self.values)),
        }
    }

    /// Counts the last row as skipped, since the caller had no use for it.
    pub fn discard(&mut self) {
        let row = self.row();
        let account = match &mut self.format {
            Format::Text(text) => &mut text.account,
            Format::Array { account, .. } => account,
        };
        account.rows -= 1;
        account.skip(row);
    }

    /// How the rows so far were read.
    pub fn account(&self) -> &Account {
        match &self.format {
            Format::Text(text) => &text.account,
            Format::Array { account, .. } => account,
        }
    }

    /// The place in the file of the last row read, counted from 1 as an editor does.
    pub fn row(&self) -> usize {
        match &self.format {
            Format::Text(text) => text.row,
            Format::Array { account, .. } => account.rows + account.skipped,
        }
    }

    /// A fault in the last row read, naming the file, the row and the column. `column` counts the names.
    pub fn fault(&self, column: usize, message: &str) -> Diagnostic {
        self.account().fault(self.row(), column, message)
    }
}

impl<'a> From<Box<Text<'a>>> for Rows<'a> {
    fn from(text: Box<Text<'a>>) -> Self {
        Self { format: Format::Text(text), values: Vec::new() }
    }
}
