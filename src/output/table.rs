//! Values as CSV, with numbers that read back exactly.

use super::{Grid, OutputError, PART, Region, Result};
use crate::data::Rows;
use crate::expr::AxisId;
use crate::model::Sites;
use crate::query::Quantity;
use std::io::{self, Read, Write};
use std::ops::Range;

/// Points are read this many coordinates at a time.
const BATCH: usize = 1 << 16;

pub fn write_grid(out: impl Write, grid: &Grid, quantities: &[Quantity]) -> Result<()> {
    let mut table = TableWriter::new(out, &grid.region, &grid.free, quantities)?;
    table.write(&grid.sites)?;
    table.finish()
}

/// Writes named columns of one length.
pub fn write_columns(mut out: impl Write, columns: Vec<(String, Vec<f64>)>) -> Result<()> {
    let (names, columns): (Vec<String>, Vec<Vec<f64>>) = columns.into_iter().unzip();
    out.write_all(&header(names.into_iter())?)?;
    let count = columns.first().map_or(0, Vec::len);
    for start in (0..count).step_by(PART) {
        let mut text = Vec::new();
        push_rows(&mut text, &columns, start..count.min(start + PART));
        out.write_all(&text)?;
    }
    Ok(out.flush()?)
}

/// Streams a row for each point of a data file. The rows before a faulty one are still written.
pub fn write_points(
    out: impl Write,
    region: &Region,
    file: &str,
    points: impl Read,
    quantities: &[Quantity],
) -> Result<()> {
    let (mut free, axes) = (region.free_axes(quantities), 0..region.held.len());
    if free.is_empty() {
        free = axes.clone().filter(|&axis| region.held[axis].is_none()).collect();
    }
    if free.is_empty() {
        return Err(OutputError::Request("--at holds every axis, so the points have none to give".into()));
    }
    let names: Vec<String> = free.iter().map(|&axis| region.name(axis).into()).collect();
    let mut rows = Rows::open(file, points, &names)?;
    let mut table = TableWriter::new(out, region, &free, quantities)?;
    let mut point: Vec<f64> = axes.clone().map(|axis| region.fixed(axis)).collect();
    let mut next_point = |batch: &mut Sites| -> Result<bool> {
        let Some(row) = rows.next_row()? else { return Ok(false) };
        free.iter().zip(row).for_each(|(&axis, &x)| point[axis] = x);
        for (column, &axis) in free.iter().enumerate() {
            point[axis] = region.admit(axis, point[axis]).map_err(|why| rows.fault(column, &why))?;
        }
        batch.coordinates.iter_mut().zip(&point).for_each(|(column, &x)| column.push(x));
        Ok(true)
    };
    loop {
        let (mut batch, mut more) = (Sites::points(vec![Vec::new(); axes.len()]), Ok(true));
        while matches!(more, Ok(true)) && batch.count() * axes.len() < BATCH {
            more = next_point(&mut batch);
        }
        table.write(&batch)?;
        if !more? {
            return table.finish();
        }
    }
}

/// Writes a row for each site: some of its coordinates, then each quantity.
struct TableWriter<'a, W: Write> {
    out: W,
    axes: Vec<AxisId>,
    quantities: &'a [Quantity<'a>],
    /// Written with the first rows, so that a failure to evaluate them leaves no output.
    header: Vec<u8>,
}

impl<'a, W: Write> TableWriter<'a, W> {
    /// The coordinates are those on `axes` and on the region's held axes.
    fn new(out: W, region: &Region, axes: &[AxisId], quantities: &'a [Quantity<'a>]) -> Result<Self> {
        let axes = region.with_held(axes);
        let names = axes.iter().map(|&axis| region.name(axis).to_owned());
        let names = names.chain(quantities.iter().flat_map(Quantity::parts).map(|(name, _)| name));
        Ok(Self { out, header: header(names)?, axes, quantities })
    }

    fn write(&mut self, sites: &Sites) -> Result<()> {
        for part in sites.parts(PART) {
            let mut columns: Vec<Vec<f64>> = self.axes.iter().map(|&axis| part.column(axis)).collect();
            for (_, query) in self.quantities.iter().flat_map(Quantity::parts) {
                columns.push(query.at(&part)?);
            }
            let mut text = std::mem::take(&mut self.header);
            push_rows(&mut text, &columns, 0..part.count());
            self.out.write_all(&text)?;
        }
        Ok(())
    }

    fn finish(mut self) -> Result<()> {
        self.out.write_all(&self.header)?;
        Ok(self.out.flush()?)
    }
}

fn header(names: impl Iterator<Item = String>) -> io::Result<Vec<u8>> {
    let mut header = csv::Writer::from_writer(Vec::new());
    header.write_record(names.map(as_text)).map_err(io::Error::other)?;
    header.into_inner().map_err(|error| error.into_error())
}

fn push_rows(text: &mut Vec<u8>, columns: &[Vec<f64>], rows: Range<usize>) {
    let mut number = ryu::Buffer::new();
    for row in rows {
        for (index, column) in columns.iter().enumerate() {
            text.extend_from_slice(number.format(column[row]).as_bytes());
            text.push(if index + 1 == columns.len() { b'\n' } else { b',' });
        }
    }
}

/// A spreadsheet would run a heading such as `-u_x` as a formula. In brackets it means the same, as text.
fn as_text(heading: String) -> String {
    if heading.starts_with(['=', '+', '-', '@']) { format!("({heading})") } else { heading }
}
