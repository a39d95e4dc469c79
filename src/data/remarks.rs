//! Rows under a header that hold no data: comments, as against tags such as `#2`, and units.

use super::cells::Cells;
use super::number::{is_gap, parse};
use super::title::{is_unit, is_value};

pub fn is_comment(line: &str) -> bool {
    const SPREADSHEET_ERRORS: [&str; 7] = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"];
    let line = line.trim_start();
    let starts_with_any = |marks: &[&str]| marks.iter().any(|mark| line.starts_with(mark));
    starts_with_any(&["#", "%", "//", "```"]) && !starts_with_any(&SPREADSHEET_ERRORS)
}

/// What the first cell of a row is, where no name takes that column.
#[derive(Clone, Copy, PartialEq)]
pub enum Label {
    /// `2`, or a date.
    Number,
    /// `TC2`, or nothing.
    Name,
    /// `#2`.
    NumberTag,
    /// `#TC2`.
    NameTag,
}

/// The kind of tag that a line starts with, if it is not a comment.
pub fn tag_in(line: &str) -> Option<Label> {
    let first = line.trim_start().strip_prefix('#')?.chars().next().filter(|c| c.is_alphanumeric())?;
    Some(if first.is_ascii_digit() { Label::NumberTag } else { Label::NameTag })
}

/// The kinds of label in a file. A row that starts with `#` was commented out if the rest of its label is like the
/// labels of the other rows.
#[derive(Default)]
pub struct Labels {
    seen: [bool; 4],
    /// The first row of each kind that was read.
    read: [Option<usize>; 4],
}

impl Labels {
    pub fn of(line: &str, first_cell: &str) -> Label {
        let is_number = first_cell.trim_start_matches(['+', '-', '.']).starts_with(|c: char| c.is_ascii_digit());
        tag_in(line).filter(|_| is_comment(line)).unwrap_or(if is_number { Label::Number } else { Label::Name })
    }

    pub fn survey(&mut self, label: Label) {
        self.seen[label as usize] = true;
    }

    /// Whether a row is data, if the other labels tell.
    fn is_data(&self, label: Label) -> Option<bool> {
        let [numbers, names, number_tags, _] = self.seen;
        match label {
            Label::Number | Label::Name => Some(true),
            Label::NumberTag if numbers && names => None,
            Label::NumberTag => Some(!numbers),
            Label::NameTag => Some(!(numbers || names || number_tags)),
        }
    }

    /// Whether this row is data; or a row that may be a comment as well as data, which may be an earlier one.
    pub fn judge(&mut self, label: Label, row: usize) -> Result<bool, usize> {
        self.survey(label);
        for tag in [Label::NumberTag, Label::NameTag] {
            if let Some(earlier) = self.read[tag as usize].filter(|_| self.is_data(tag) != Some(true)) {
                return Err(earlier);
            }
        }
        let is_data = self.is_data(label).ok_or(row)?;
        if is_data {
            self.read[label as usize].get_or_insert(row);
        }
        Ok(is_data)
    }
}

/// Whether a row above the first numbers is a rule or gives units. No wanted cell may hold a value, and some cell
/// must plainly be a unit. `1` is a unit only beside one that has numbers below it.
pub fn is_units(cells: &Cells, wanted: &[usize], holds_numbers: impl Fn(usize) -> bool) -> bool {
    let wanted = || wanted.iter().map(|&column| cells.get(column));
    let is_rule = |cell: &str| cell.chars().all(|c| "-–—=:+_ ".contains(c));
    if wanted().all(is_rule) {
        return true;
    }
    let is_number = |cell: &str| !is_unit(cell) && (is_value(cell) || parse(cell).is_some() || cell.starts_with('#'));
    let has_unit =
        || cells.iter().enumerate().any(|(column, cell)| holds_numbers(column) && !is_gap(cell) && is_unit(cell));
    !wanted().any(|cell| cell != "1" && is_number(cell)) && has_unit()
}
