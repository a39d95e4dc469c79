//! `.xlsx` workbooks. calamine reads each sheet, which is then taken as text, so that one reader finds every header.

use super::lines::Lines;
use super::remarks::is_comment;
use super::text::Text;
use super::title::name_in;
use super::{MOST_BYTES, Wanted, quoted, too_large, unreadable};
use crate::diagnostic::Diagnostic;
use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use std::io::Cursor;

type Workbook = Xlsx<Cursor<Vec<u8>>>;

/// The one visible sheet that has the wanted columns.
pub fn open(file: &str, bytes: Vec<u8>, wanted: Wanted) -> Result<Text<'static>, Diagnostic> {
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(|cause| unreadable(file, cause))?;
    let (mut found, mut fault) = (Vec::new(), None);
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.typ != SheetType::WorkSheet || sheet.visible != SheetVisible::Visible {
            continue;
        }
        let csv = as_csv(file, &mut workbook, &sheet.name)?;
        if csv.is_empty() {
            continue;
        }
        let place = format!("{file}, sheet {}", quoted(&sheet.name));
        match Text::open(&place, Lines::new(Box::new(Cursor::new(csv))), wanted) {
            Ok(text) => found.push((quoted(&sheet.name), text)),
            // A fault in a header says more than a cover sheet's lack of one.
            Err(error) if error.message.starts_with(&format!("{place}, row")) => fault = Some(error),
            Err(error) => fault = fault.or(Some(error)),
        }
    }
    let titles_its_values = |(_, text): &(String, Text)| {
        let values = text.account.columns.last();
        values.is_some_and(|column| column.title.as_deref().map(name_in) == wanted.table)
    };
    if found.iter().any(titles_its_values) {
        found.retain(titles_its_values);
    }
    if let [(first, _), (second, _), ..] = &found[..] {
        let message = format!("{file}: the sheets {first} and {second} both have the columns");
        return Err(Diagnostic::new(message).hint("hide or remove one"));
    }
    let (_, mut text) = found.pop().ok_or_else(|| fault.unwrap_or(Diagnostic::new(format!("{file} is empty"))))?;
    text.is_sheet = true;
    Ok(text)
}

/// A line for each row, so that messages count rows and columns as the sheet does.
fn as_csv(file: &str, workbook: &mut Workbook, sheet: &str) -> Result<String, Diagnostic> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(|cause| unreadable(file, cause))?;
    let (mut csv, mut last) = (String::new(), (0, 0));
    while let Some(cell) = cells.next_cell().map_err(|cause| unreadable(file, cause))? {
        let (row, column) = cell.get_position();
        let words = |text: &str| match text.replace(['\n', '\r'], " ") {
            text if column == 0 && is_comment(&text) => text.replace([',', '"'], " "),
            text => format!("\"{}\"", text.replace('"', "\"\"")),
        };
        let text = match cell.get_value() {
            DataRef::Empty => continue,
            DataRef::Int(number) => number.to_string(),
            DataRef::Float(number) if number.fract() == 0.0 => number.to_string(),
            // An exponent keeps `1.200` from looking like a thousand.
            DataRef::Float(number) => format!("{number:e}"),
            DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => words(text),
            DataRef::SharedString(text) => words(text),
            DataRef::Bool(truth) => truth.to_string(),
            // Its number counts days, which nobody means as a coordinate.
            DataRef::DateTime(time) => {
                let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
                format!("{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}")
            }
            DataRef::Error(error) => error.to_string(),
        };
        if !csv.is_empty() && (row, column) <= last {
            return Err(unreadable(file, "its cells are out of order"));
        }
        let [rows, columns] = [row - last.0, if row == last.0 { column - last.1 } else { column }].map(|n| n as usize);
        if csv.len() + rows + columns > MOST_BYTES {
            return Err(too_large(file));
        }
        csv.extend(std::iter::repeat_n('\n', rows).chain(std::iter::repeat_n(',', columns)));
        csv.push_str(&text);
        last = (row, column);
    }
    Ok(csv)
}
