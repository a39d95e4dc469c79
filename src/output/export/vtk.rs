//! VTK's rectilinear grids, `.vtr`, and ParaView's collections of them, `.pvd`.

use crate::expr::AxisId;
use crate::model::{Sites, replace_file};
use crate::output::{Grid, OutputError, Result};
use crate::query::{Quantity, Query};
use std::io::{self, Write};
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
    for (index, step) in steps(&grid.sites, Some(time)).enumerate() {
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

/// The grid at each coordinate of an axis, or whole.
fn steps(sites: &Sites, axis: Option<AxisId>) -> impl Iterator<Item = Sites> {
    (0..axis.map_or(1, |axis| sites.coordinates[axis].len())).map(move |index| {
        let mut step = sites.clone();
        axis.into_iter().for_each(|axis| step.coordinates[axis] = vec![sites.coordinates[axis][index]]);
        step
    })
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
        write_numbers(out, line.iter().copied())?;
    }
    for (_, query) in &parts {
        out.write_all(&(8 * sites.count() as u64).to_le_bytes())?;
        for plane in steps(sites, directions.get(2).map(|&(axis, _)| axis)) {
            // In VTK the first axis runs fastest.
            let (values, rows) = (query.at(&plane)?, lines[1].len());
            write_numbers(out, (0..rows).flat_map(|y| values[y..].iter().step_by(rows).copied()))?;
        }
    }
    Ok(writeln!(out, "\n</AppendedData>\n</VTKFile>")?)
}

fn write_numbers(out: &mut impl Write, mut numbers: impl Iterator<Item = f64>) -> io::Result<()> {
    numbers.try_for_each(|number| out.write_all(&number.to_le_bytes()))
}

fn escaped(text: &str) -> String {
    let text = text.replace(char::is_control, " ").replace('&', "&amp;");
    text.replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
