//! Version 1 held its data files as they were saved. This reads them as its release did, mistakes included, since the
//! solution was computed from those numbers. It is frozen. That release accepted each file, so it checks nothing.

use crate::data::{Argument, Array, Numbers};
use crate::problem::{Source, Spec};

/// The source with numbers in place of its files.
pub fn migrate(source: Source) -> Option<Source> {
    if source.files.is_empty() {
        return Some(source);
    }
    Some(Source { files: Default::default(), ..Spec::parse_with(source, Some(read)).ok()?.source })
}

fn read(bytes: &[u8], names: &[String], table: Option<&[Argument]>) -> Option<Numbers> {
    if !bytes.starts_with(b"\x93NUMPY") {
        let values = text(bytes, names, table.is_some())?;
        return match table {
            Some(arguments) => Numbers::on_grid("", arguments, &values, |row| row).ok(),
            None => Some(Numbers { nodes: Vec::new(), values }),
        };
    }
    let array = Array::open("", Box::new(bytes)).ok()?;
    let values = array.values.collect::<Result<Vec<f64>, _>>().ok().filter(|values| !values.is_empty())?;
    let nodes = table.unwrap_or_default().iter().zip(array.shape).map(|(argument, count)| {
        let ((low, high), steps) = (argument.range?, if argument.periodic { count } else { (count - 1).max(1) });
        let node = |place| if place == steps { high } else { low + (high - low) * place as f64 / steps as f64 };
        Some((0..count).map(node).collect())
    });
    Some(Numbers { nodes: nodes.collect::<Option<_>>()?, values })
}

/// A row of numbers for each row of the file. The last name of a table is its own.
fn text(bytes: &[u8], names: &[String], is_table: bool) -> Option<Vec<f64>> {
    let text = encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n");
    let (mut lines, needed) = (text.split(['\n', '\r']), &names[..names.len() - usize::from(is_table)]);
    let mut headers: Vec<Header> = Vec::new();
    let first = lines.find(|line| {
        let header = Header::read(line, needed);
        if header.columns.len() < needed.len() {
            return !is_comment(line) && headers.iter().any(|header| header.finds_a_number(line));
        }
        headers.retain(|old| old.titles.len() != header.titles.len() || header.is_comment && !old.is_comment);
        headers.push(header);
        false
    })?;
    let merit = |header: &Header| (split(first, header.separator).0.len() == header.titles.len(), !header.is_comment);
    let Header { separator, titles, mut columns, .. } = headers.into_iter().max_by_key(merit)?;
    if is_table {
        let spare = |column: &usize| !columns.contains(column) && !titles[*column].is_empty();
        let named = columns_named(&titles, names.last()?, &[]);
        columns.push(named.into_iter().chain(0..titles.len()).find(spare)?);
    }
    let (mut lines, mut values) = (std::iter::once(first).chain(lines), Vec::new());
    while let Some(mut row) = lines.find(|line| !is_comment(line)).map(String::from) {
        while split(&row, separator).1 {
            row = row + " " + lines.next()?;
        }
        let cells = split(&row, separator).0;
        let number = |cell: &&str| cell.replace('−', "-").replace(',', ".").replace(['d', 'D'], "e").parse().ok();
        if cells.iter().any(|cell| !cell.is_empty()) {
            values.extend(columns.iter().map(|&column| cells.get(column).and_then(number).unwrap_or(f64::NAN)));
        }
    }
    Some(values)
}

fn is_comment(line: &str) -> bool {
    let starts = |marks: &[&str]| marks.iter().any(|mark| line.trim_start().starts_with(mark));
    starts(&["#", "%", "//", "```"]) && !starts(&["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"])
}

/// The cells, and whether a quote is still open. A space stands for any run of white space.
fn split(mut line: &str, separator: char) -> (Vec<&str>, bool) {
    let parts = |c: char| if separator == ' ' { c.is_whitespace() } else { c == separator };
    let mut cells = Vec::new();
    loop {
        line = line.trim_start_matches(|c: char| c.is_whitespace() && (separator == ' ' || !parts(c)));
        if line.is_empty() && separator == ' ' {
            return (cells, false);
        }
        let mut in_quotes = false;
        let end = line.char_indices().find(|&(_, c)| {
            in_quotes ^= c == '"' && line.starts_with('"');
            !in_quotes && parts(c)
        });
        let cell = line[..end.map_or(line.len(), |(place, _)| place)].trim_end();
        cells.push(cell.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).map_or(cell, str::trim));
        let Some((place, c)) = end else { return (cells, in_quotes) };
        line = &line[place + c.len_utf8()..];
    }
}

struct Header<'a> {
    separator: char,
    is_comment: bool,
    titles: Vec<&'a str>,
    /// Of the names that it has.
    columns: Vec<usize>,
}

impl<'a> Header<'a> {
    fn read(line: &'a str, names: &[String]) -> Self {
        let bare = line.trim_start().trim_start_matches(['#', '%']);
        let is_comment = bare.len() < line.trim_start().len();
        let text = if is_comment && !bare.starts_with([',', ';']) { bare.trim_start() } else { line };
        let readings = [' ', '|', ',', ';', '\t'].map(|separator| {
            let mut titles = split(text, separator).0;
            titles.retain(|title| separator != ' ' || title.is_empty() || !without_unit(title).is_empty());
            let columns = names.iter().filter_map(|name| columns_named(&titles, name, names).first().copied());
            Header { separator, is_comment, columns: columns.collect(), titles }
        });
        let merit = |header: &Header| (header.columns.len(), header.separator != ' ' && header.titles.len() > 1);
        readings.into_iter().max_by_key(merit).expect("there are separators")
    }

    fn finds_a_number(&self, line: &str) -> bool {
        let cells = split(line, self.separator).0;
        self.columns.iter().filter_map(|&column| cells.get(column)).any(|cell| {
            cell.trim_start_matches(['+', '-', '−', '.', ',']).starts_with(|c: char| c.is_ascii_digit())
                || cell.parse::<f64>().is_ok()
                || cell.len() > 1 && cell.starts_with('#')
        })
    }
}

fn columns_named(titles: &[&str], name: &str, names: &[String]) -> Vec<usize> {
    let alike = |text: &str| text.chars().flat_map(char::to_lowercase).eq(name.chars().flat_map(char::to_lowercase));
    let recased = |title: &str| alike(title) && names.iter().all(|own| own != title && (own == name || !alike(own)));
    let tests: [&dyn Fn(&str) -> bool; 3] =
        [&|title| title == name, &|title| without_unit(title) == name, &|title| recased(without_unit(title))];
    let columns = |test: &&dyn Fn(&str) -> bool| (0..titles.len()).filter(|&column| test(titles[column])).collect();
    tests.iter().map(columns).find(|columns: &Vec<usize>| !columns.is_empty()).unwrap_or_default()
}

fn without_unit(title: &str) -> &str {
    match title.strip_suffix([')', ']']).and_then(|open| open.rsplit_once(['(', '['])) {
        Some((name, unit)) if unit.parse::<i64>().is_err() => name.trim_end(),
        _ => title,
    }
}
