//! VTK's rectilinear grids, `.vtr`, and ParaView's collections of them, `.pvd`.

use super::little_endian;
use crate::expr::AxisId;
use crate::model::{Sites, replace_file};
use crate::output::stream::in_order;
use crate::output::{Grid, OutputError, Result};
use crate::query::{Quantity, Query};
use std::io::Write;
use std::path::Path;

/// One file, in which time is a coordinate like any other.
pub fn write_vtr(out: &mut impl Write, grid: &Grid, quantities: &[Quantity]) -> Result<()> {
    write_grid(out, &grid.sites, &directions(grid, None)?, quantities)
}

/// A `.vtr` for each time, beside the collection that lists them.
pub fn write_pvd(out: &mut impl Write, path: &Path, grid: &Grid, quantities: &[Quantity]) -> Result<()> {
    let no_time = || OutputError::Request("a .pvd is a series in time, and no time axis is free; write a .vtr".into());
    let time = grid.region.problem.time().filter(|time| grid.free.contains(time)).ok_or_else(no_time)?;
    let directions = directions(grid, Some(time))?;
    writeln!(out, "<?xml version=\"1.0\"?>\n<VTKFile type=\"Collection\" version=\"1.0\">\n<Collection>")?;
    for (index, step) in slabs(&grid.sites, Some(time), 1).enumerate() {
        let name = format!("{}_{index:04}.vtr", path.file_stem().unwrap_or_default().display());
        replace_file(&path.with_file_name(&name), |file| write_grid(file, &step, &directions, quantities))?;
        writeln!(out, "<DataSet timestep=\"{:?}\" file=\"{}\"/>", step.coordinates[time][0], escaped(&name))?;
    }
    Ok(writeln!(out, "</Collection>\n</VTKFile>")?)
}

/// The axes that are VTK's x, y and z, with their names.
fn directions<'a>(grid: &Grid<'a>, time: Option<AxisId>) -> Result<Vec<(AxisId, &'a str)>> {
    let axes: Vec<AxisId> = grid.free.iter().copied().filter(|&axis| Some(axis) != time).collect();
    if axes.len() > 3 {
        let names = grid.region.names(&axes);
        return Err(OutputError::Request(format!(
            "a .vtr takes three axes, not {names}; hold some with --at, or write a .pvd to step through time"
        )));
    }
    Ok(axes.into_iter().map(|axis| (axis, grid.region.name(axis))).collect())
}

/// The grid cut into runs of so many coordinates of an axis, or whole.
fn slabs(sites: &Sites, axis: Option<AxisId>, run: usize) -> impl Iterator<Item = Sites> {
    axis.map_or(&[0.0][..], |axis| &sites.coordinates[axis]).chunks(run).map(move |run| {
        let mut slab = sites.clone();
        axis.into_iter().for_each(|axis| slab.coordinates[axis] = run.to_vec());
        slab
    })
}

/// A query's values in VTK's order, in which the first axis runs fastest.
fn transposed(query: &Query, sites: &Sites, directions: &[(AxisId, &str)]) -> Result<Vec<u8>> {
    let [x, y, z] = [0, 1, 2].map(|i| directions.get(i).map_or(1, |&(axis, _)| sites.coordinates[axis].len()));
    let (values, mut turned) = (query.at(sites)?, vec![0.0; x * y * z]);
    for (index, line) in turned.chunks_mut(x).enumerate() {
        let along = values[index % y * z + index / y..].iter().step_by(y * z);
        line.iter_mut().zip(along).for_each(|(out, value)| *out = *value);
    }
    Ok(little_endian(turned))
}

fn write_grid(
    out: &mut impl Write,
    sites: &Sites,
    directions: &[(AxisId, &str)],
    quantities: &[Quantity],
) -> Result<()> {
    let lines = [0, 1, 2].map(|i| directions.get(i).map_or(&[0.0][..], |&(axis, _)| &sites.coordinates[axis]));
    let extent = lines.map(|line| format!("0 {}", line.len() - 1)).join(" ");
    let parts: Vec<(String, &Query)> = quantities.iter().flat_map(Quantity::parts).collect();
    let mut offset = 0;
    let mut array = |name: &str, length: usize| {
        let (name, start) = (escaped(name), offset);
        offset += 8 * (length + 1);
        format!("<DataArray type=\"Float64\" Name=\"{name}\" format=\"appended\" offset=\"{start}\"/>")
    };

    writeln!(out, "<?xml version=\"1.0\"?>")?;
    writeln!(out, r#"<VTKFile type="RectilinearGrid" version="1.0" byte_order="LittleEndian" header_type="UInt64">"#)?;
    writeln!(out, "<RectilinearGrid WholeExtent=\"{extent}\">\n<Piece Extent=\"{extent}\">\n<Coordinates>")?;
    for (index, line) in lines.iter().enumerate() {
        writeln!(out, "{}", array(directions.get(index).map_or("flat", |&(_, name)| name), line.len()))?;
    }
    writeln!(out, "</Coordinates>\n<PointData Scalars=\"{}\">", escaped(&parts[0].0))?;
    for (name, _) in &parts {
        writeln!(out, "{}", array(name, sites.count()))?;
    }
    write!(out, "</PointData>\n</Piece>\n</RectilinearGrid>\n<AppendedData encoding=\"raw\">\n_")?;
    for line in lines {
        out.write_all(&(8 * line.len() as u64).to_le_bytes())?;
        out.write_all(&little_endian(line.iter().copied()))?;
    }
    for (_, query) in &parts {
        out.write_all(&(8 * sites.count() as u64).to_le_bytes())?;
        let slowest = directions.last().map(|&(axis, _)| axis);
        let run = sites.part_size() / (sites.count() / slowest.map_or(1, |axis| sites.coordinates[axis].len()));
        let encoded = |slab: Sites| transposed(query, &slab, directions);
        in_order(slabs(sites, slowest, run.max(1)), encoded, |bytes| Ok(out.write_all(&bytes)?))?;
    }
    Ok(writeln!(out, "\n</AppendedData>\n</VTKFile>")?)
}

fn escaped(text: &str) -> String {
    let text = text.replace(char::is_control, " ").replace('&', "&amp;");
    text.replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
