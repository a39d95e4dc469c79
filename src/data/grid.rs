//! A table's file as values on a full grid.

use super::ends::repeats_first;
use super::npy::Array;
use super::npz::Arrays;
use super::rows::Opened;
use super::{Account, Rows, Wanted};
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
        let count = self.nodes.iter().try_fold(1usize, |count, nodes| count.checked_mul(nodes.len()));
        let is_grid = self.nodes.len() + 1 == columns && count == Some(self.values.len());
        !self.values.is_empty()
            && if is_table {
                is_grid && self.nodes.iter().all(|nodes| ascends(nodes))
            } else {
                self.values.len().is_multiple_of(columns)
            }
    }

    /// Reads a table. A title that spells one of the `declared` axes and fields stands for nothing else.
    pub fn table(
        name: &str,
        arguments: &[Argument],
        declared: &[String],
        file: &str,
        bytes: &[u8],
    ) -> Result<(Self, Account), Diagnostic> {
        let names: Vec<String> = arguments.iter().map(|argument| argument.name.clone()).collect();
        let numbers = match Opened::new(file, bytes, Wanted { names: &names, table: Some(name), declared })? {
            Opened::Text(text) => return Self::from_rows(arguments, text.into()),
            Opened::Array(array) => Self::from_array(arguments, file, array)?,
            Opened::Arrays(arrays) => Self::from_arrays(name, &names, file, arrays)?,
        };
        let describe = |(name, nodes): (&String, &Vec<f64>)| {
            let [first, last] = [nodes[0], nodes[nodes.len() - 1]].map(format_number);
            format!("{} values of {name} from {first} to {last}", nodes.len())
        };
        let grid = names.iter().zip(&numbers.nodes).map(describe).collect();
        Ok((numbers, Account { grid, ..Account::of(file) }))
    }

    fn from_array(arguments: &[Argument], file: &str, array: Array) -> Result<Self, Diagnostic> {
        const WITH_COORDINATES: &str = "give the coordinates too: use an .npz with an array for each argument, or text";
        let mut shape = array.shape;
        if shape.len() != arguments.len() || shape.contains(&0) {
            let message =
                format!("{file} has the shape {shape:?}, but the table needs {} non-empty axes", arguments.len());
            return Err(Diagnostic::new(message).hint("a table in .npy holds only values, with no coordinates"));
        }
        let (mut values, mut nodes) = (array.values.collect::<Result<Vec<f64>, _>>()?, Vec::new());
        check_finite(file, &values, &shape)?;
        for (axis, Argument { name, range, periodic }) in arguments.iter().enumerate() {
            let fault = |message: String| Diagnostic::new(message).hint(WITH_COORDINATES);
            let (low, high) =
                range.ok_or_else(|| fault(format!("{file} has no coordinates for `{name}`, which is not an axis")))?;
            let doubt = || {
                fault(format!(
                    "{file}: its first and last values along `{name}` agree, so the last may lie at the upper end of \
                     that periodic axis or one step short of it"
                ))
            };
            if *periodic && repeats_first(&values, &shape, axis).ok_or_else(doubt)? {
                let stride: usize = shape[axis + 1..].iter().product();
                values =
                    values.chunks(shape[axis] * stride).flat_map(|all| &all[..all.len() - stride]).copied().collect();
                shape[axis] -= 1;
            }
            let steps = if *periodic { shape[axis] } else { (shape[axis] - 1).max(1) };
            let node = |place| if place == steps { high } else { low + (high - low) * place as f64 / steps as f64 };
            nodes.push((0..shape[axis]).map(node).collect());
        }
        Ok(Self { nodes, values })
    }

    fn from_arrays(name: &str, arguments: &[String], file: &str, mut arrays: Arrays) -> Result<Self, Diagnostic> {
        let nodes = arguments.iter().map(|argument| arrays.list(argument)).collect::<Result<Vec<_>, _>>()?;
        if let Some(faulty) = nodes.iter().position(|nodes| !ascends(nodes)) {
            return Err(Diagnostic::new(format!(
                "{file}: `{}` must hold finite, ascending numbers",
                arguments[faulty]
            )));
        }
        let spare: Vec<String> = arrays.names.iter().filter(|own| !arguments.contains(own)).cloned().collect();
        // An export holds a single number for each axis that was held.
        let mut is_held = |own: &String| arrays.get(own).is_ok_and(|(shape, _)| shape.is_empty());
        let spare: Vec<String> = spare.into_iter().filter(|own| !is_held(own)).collect();
        let name = if let [only] = &spare[..] { only } else { name };
        let ((shape, values), lengths) = (arrays.get(name)?, nodes.iter().map(Vec::len).collect::<Vec<_>>());
        if shape != lengths {
            let message =
                format!("{file}: `{name}` has the shape {shape:?}, but its arguments have {lengths:?} values");
            return Err(Diagnostic::new(message).hint(format!("index it by {}, in that order", arguments.join(", "))));
        }
        check_finite(file, &values, &shape)?;
        Ok(Self { nodes, values })
    }

    fn from_rows(arguments: &[Argument], mut rows: Rows) -> Result<(Self, Account), Diagnostic> {
        let (mut cells, mut row_numbers) = (Vec::new(), Vec::new());
        while let Some(row) = rows.next_row()? {
            cells.extend(row);
            row_numbers.push(rows.row());
        }
        let account = rows.account().clone();
        Ok((Self::on_grid(&account.file, arguments, &cells, |index| row_numbers[index])?, account))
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

fn ascends(nodes: &[f64]) -> bool {
    !nodes.is_empty() && nodes.iter().all(|x| x.is_finite()) && nodes.is_sorted_by(|a, b| a < b)
}

fn check_finite(file: &str, values: &[f64], shape: &[usize]) -> Result<(), Diagnostic> {
    let fault =
        |place| Diagnostic::new(format!("{file}: the value at index {:?} is not finite", unravel(place, shape)));
    values.iter().position(|value| !value.is_finite()).map_or(Ok(()), |place| Err(fault(place)))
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
