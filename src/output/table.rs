//! Values as CSV, with numbers that read back exactly.

use super::stream::in_order;
use super::{Grid, OutputError, Region, Result};
use crate::data::{Account, Rows, onto_ends};
use crate::expr::AxisId;
use crate::model::{Layout, Sites};
use crate::query::Quantity;
use std::io::{self, Read, Write};

/// Cells are computed and spelt this many at a time, so that memory does not grow with a table.
const PART: usize = 1 << 18;
/// Points are read this many coordinates at a time.
const BATCH: usize = 1 << 14;
/// The longest text of a number, with the separator after it.
const CELL: usize = 25;

/// A column of a table.
enum Column<'a> {
    Numbers(&'a [f64]),
    /// An axis of a grid, whose few coordinates are spelt once. Each stands for `stride` rows, over and over.
    Repeating {
        cells: Vec<String>,
        stride: usize,
    },
}

pub fn write_grid(out: impl Write, grid: &Grid, quantities: &[Quantity]) -> Result<()> {
    let rows = PART / (grid.sites.coordinates.len() + quantities.len());
    write_sites(out, &grid.region, &grid.free, quantities, grid.sites.parts(rows).map(Ok))
}

/// Writes named columns of one length.
pub fn write_columns(out: impl Write, columns: Vec<(String, Vec<f64>)>) -> Result<()> {
    let (names, columns): (Vec<String>, Vec<Vec<f64>>) = columns.into_iter().unzip();
    let (count, step) = (columns.first().map_or(0, Vec::len), PART / columns.len().max(1));
    write_table(out, names, (0..count).step_by(step), |start| {
        let columns: Vec<Column> = columns.iter().map(|column| Column::Numbers(&column[start..])).collect();
        Ok(rows(&columns, step.min(count - start)))
    })
}

/// Streams a row for each point of a data file. The rows before a faulty one are still written.
/// Returns how the file was read.
pub fn write_points(
    out: impl Write,
    region: &Region,
    file: &str,
    points: impl Read,
    quantities: &[Quantity],
) -> Result<Account> {
    let (mut free, axes) = (region.free_axes(quantities), 0..region.held.len());
    if free.is_empty() {
        free = axes.clone().filter(|&axis| region.held[axis].is_none()).collect();
    }
    if free.is_empty() {
        return Err(OutputError::Request("--at holds every axis, so the points have none to give".into()));
    }
    let names: Vec<String> = free.iter().map(|&axis| region.name(axis).into()).collect();
    let mut rows = Rows::of_spec(file, points, &names, &region.problem.column_names())?;
    let mut point: Vec<f64> = axes.clone().map(|axis| region.fixed(axis)).collect();
    let mut next_point = |batch: &mut Sites| -> Result<bool> {
        let Some(row) = rows.next_row()? else { return Ok(false) };
        free.iter().zip(row).for_each(|(&axis, &x)| point[axis] = onto_ends(x, region.ranges[axis]));
        for (column, &axis) in free.iter().enumerate() {
            point[axis] = region.admit(axis, point[axis]).map_err(|why| rows.fault(column, &why))?;
        }
        batch.coordinates.iter_mut().zip(&point).for_each(|(column, &x)| column.push(x));
        Ok(true)
    };
    let mut more = Ok(true);
    let batches = std::iter::from_fn(|| {
        if !matches!(more, Ok(true)) {
            return std::mem::replace(&mut more, Ok(false)).err().map(Err);
        }
        let mut batch = Sites::points(vec![Vec::new(); axes.len()]);
        while matches!(more, Ok(true)) && batch.count() * axes.len() < BATCH {
            more = next_point(&mut batch);
        }
        Some(Ok(batch))
    });
    write_sites(out, region, &free, quantities, batches)?;
    Ok(rows.account().clone())
}

/// Writes a row for each site: its coordinates on `axes` and on the region's held axes, then each quantity.
fn write_sites(
    out: impl Write,
    region: &Region,
    axes: &[AxisId],
    quantities: &[Quantity],
    parts: impl Iterator<Item = Result<Sites>>,
) -> Result<()> {
    let (axes, (names, queries)): (_, (Vec<_>, Vec<_>)) =
        (region.with_held(axes), quantities.iter().flat_map(Quantity::parts).unzip());
    let names = axes.iter().map(|&axis| region.name(axis).to_owned()).chain(names).collect();
    write_table(out, names, parts, |sites| {
        let sites = sites?;
        let values = queries.iter().map(|query| Ok(query.at(&sites)?)).collect::<Result<Vec<_>>>()?;
        let coordinate = |&axis: &AxisId| match sites.layout {
            Layout::Points => Column::Numbers(&sites.coordinates[axis]),
            Layout::Grid => Column::Repeating {
                cells: sites.coordinates[axis].iter().map(|&x| ryu::Buffer::new().format(x).to_owned()).collect(),
                stride: sites.stride(axis),
            },
        };
        let columns = axes.iter().map(coordinate).chain(values.iter().map(|values| Column::Numbers(values)));
        Ok(rows(&columns.collect::<Vec<_>>(), sites.count()))
    })
}

/// The header is written with the first rows, so that a failure to evaluate them leaves no output.
fn write_table<Part: Send>(
    mut out: impl Write,
    names: Vec<String>,
    parts: impl Iterator<Item = Part>,
    rows_of: impl Fn(Part) -> Result<Vec<u8>> + Sync,
) -> Result<()> {
    let mut header = csv::Writer::from_writer(Vec::new());
    header.write_record(names.into_iter().map(as_text)).map_err(io::Error::other)?;
    let mut header = header.into_inner().map_err(|error| error.into_error())?;
    in_order(parts, rows_of, |rows| {
        Ok([std::mem::take(&mut header), rows].iter().try_for_each(|t| out.write_all(t))?)
    })?;
    out.write_all(&header)?;
    Ok(out.flush()?)
}

fn rows(columns: &[Column], count: usize) -> Vec<u8> {
    let (mut text, mut number) = (Vec::with_capacity(count * columns.len() * CELL), ryu::Buffer::new());
    for row in 0..count {
        for (index, column) in columns.iter().enumerate() {
            text.extend_from_slice(match column {
                Column::Numbers(values) => number.format(values[row]).as_bytes(),
                Column::Repeating { cells, stride } => cells[row / stride % cells.len()].as_bytes(),
            });
            text.push(if index + 1 == columns.len() { b'\n' } else { b',' });
        }
    }
    text
}

/// A spreadsheet would run a heading such as `-u_x` as a formula. In brackets it means the same, as text.
fn as_text(heading: String) -> String {
    if heading.starts_with(['=', '+', '-', '@']) { format!("({heading})") } else { heading }
}
