//! A table's file as values on a full grid.

use super::Rows;
use super::npy::Array;
use super::rows::Opened;
use super::text::Text;
use crate::diagnostic::Diagnostic;
use crate::expr::format_number;

/// One argument of a table.
#[derive(Clone, Debug)]
pub struct Argument {
    pub name: String,
    /// The ends of the axis, if it is one.
    pub range: Option<(f64, f64)>,
    pub periodic: bool,
}

/// What a statement reads from its file, and a model keeps.
#[derive(Clone, Debug, PartialEq)]
pub struct Numbers {
    /// Ascending, for each argument of a table. Readings have none.
    pub nodes: Vec<Vec<f64>>,
    /// Row-major: a table's values on its grid, or the rows of readings, with NaN for a gap.
    pub values: Vec<f64>,
}

impl Numbers {
    /// Whether they could have come from a file with so many columns.
    pub fn fit(&self, columns: usize, is_table: bool) -> bool {
        let ascends = |nodes: &Vec<f64>| nodes.iter().all(|x| x.is_finite()) && nodes.is_sorted_by(|a, b| a < b);
        let count = self.nodes.iter().try_fold(1usize, |count, nodes| count.checked_mul(nodes.len()));
        let is_grid = self.nodes.len() + 1 == columns && count == Some(self.values.len());
        !self.values.is_empty()
            && if is_table {
                is_grid && self.nodes.iter().all(ascends)
            } else {
                self.values.len().is_multiple_of(columns)
            }
    }

    pub fn table(name: &str, arguments: &[Argument], file: &str, bytes: &[u8]) -> Result<Self, Diagnostic> {
        match Opened::new(file, bytes)? {
            Opened::Array(array) => Self::from_array(arguments, file, array),
            Opened::Text(lines) => {
                let names: Vec<String> = arguments.iter().map(|argument| argument.name.clone()).collect();
                let mut text = Text::open(file, lines, &names)?;
                text.want_values(name)?;
                Self::from_rows(arguments, file, text.into())
            }
        }
    }

    fn from_array(arguments: &[Argument], file: &str, array: Array) -> Result<Self, Diagnostic> {
        let shape = array.shape;
        if shape.len() != arguments.len() || shape.contains(&0) {
            let message =
                format!("{file} has the shape {shape:?}, but the table needs {} non-empty axes", arguments.len());
            return Err(Diagnostic::new(message).hint("a table in .npy holds only values, with no coordinates"));
        }
        let values = array.values.collect::<Result<Vec<f64>, _>>()?;
        if let Some(place) = values.iter().position(|value| !value.is_finite()) {
            return Err(Diagnostic::new(format!(
                "{file}: the value at index {:?} is not finite",
                unravel(place, &shape)
            )));
        }
        let nodes = arguments.iter().zip(shape).map(|(argument, count)| {
            let (low, high) = argument.range.ok_or_else(|| {
                let message = format!("{file} has no coordinates for `{}`, which is not an axis", argument.name);
                Diagnostic::new(message).hint("use a text file, with a column for each argument")
            })?;
            let steps = if argument.periodic { count } else { (count - 1).max(1) };
            let node = |place| if place == steps { high } else { low + (high - low) * place as f64 / steps as f64 };
            Ok((0..count).map(node).collect())
        });
        Ok(Self { nodes: nodes.collect::<Result<_, Diagnostic>>()?, values })
    }

    fn from_rows(arguments: &[Argument], file: &str, mut rows: Rows) -> Result<Self, Diagnostic> {
        let (mut cells, mut row_numbers) = (Vec::new(), Vec::new());
        while let Some(row) = rows.next_row()? {
            cells.extend(row);
            row_numbers.push(rows.row());
        }
        Self::on_grid(file, arguments, &cells, |index| row_numbers[index])
    }

    /// Sorts rows of coordinates and a value into a grid. `row_number` is for messages.
    pub(crate) fn on_grid(
        file: &str,
        arguments: &[Argument],
        cells: &[f64],
        row_number: impl Fn(usize) -> usize,
    ) -> Result<Self, Diagnostic> {
        let names: Vec<&str> = arguments.iter().map(|argument| argument.name.as_str()).collect();
        if cells.is_empty() {
            return Err(Diagnostic::new(format!("{file} has no rows of numbers")));
        }
        let samples: Vec<&[f64]> = cells.chunks(names.len() + 1).collect();
        let nodes: Vec<Vec<f64>> =
            (0..names.len()).map(|column| distinct(samples.iter().map(|row| row[column]).collect())).collect();
        let indices: Vec<usize> = samples
            .iter()
            .flat_map(|row| {
                nodes.iter().zip(*row).map(|(nodes, x)| nodes.partition_point(|node| node <= x).saturating_sub(1))
            })
            .collect();
        let index = |row: usize| &indices[row * names.len()..][..names.len()];
        let point = |index: &[usize]| {
            let coordinates = names.iter().zip(&nodes).zip(index);
            coordinates
                .map(|((name, nodes), &place)| format!("{name} = {}", format_number(nodes[place])))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let mut order: Vec<usize> = (0..samples.len()).collect();
        order.sort_by_key(|&row| index(row));
        let shape: Vec<usize> = nodes.iter().map(Vec::len).collect();
        let mut values = Vec::with_capacity(order.len());
        for same in order.chunk_by(|&a, &b| index(a) == index(b)) {
            let (value, expected) = (samples[same[0]][names.len()], unravel(values.len(), &shape));
            if index(same[0]) != expected {
                break;
            }
            if let Some(&other) = same.iter().find(|&&row| samples[row][names.len()] != value) {
                let (first, second) = (row_number(same[0]), row_number(other));
                return Err(Diagnostic::new(format!(
                    "{file}: rows {first} and {second} give different values at {}",
                    point(&expected)
                )));
            }
            values.push(value);
        }
        if shape.iter().try_fold(1usize, |count, &length| count.checked_mul(length)) != Some(values.len()) {
            let message = format!("{file} has no row for the grid point {}", point(&unravel(values.len(), &shape)));
            return Err(Diagnostic::new(message)
                .hint("a table needs every combination of its coordinates; for scattered readings, use `observe`"));
        }
        Ok(Self { nodes, values })
    }
}

/// Ascending, with coordinates that differ only by rounding taken as one.
fn distinct(mut coordinates: Vec<f64>) -> Vec<f64> {
    coordinates.dedup();
    coordinates.sort_unstable_by(f64::total_cmp);
    coordinates.dedup_by(|next, kept| *next - *kept <= 4.0 * f64::EPSILON * kept.abs());
    coordinates
}

fn unravel(mut place: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (own, length) in index.iter_mut().zip(shape).rev() {
        (*own, place) = (place % length, place / length);
    }
    index
}
