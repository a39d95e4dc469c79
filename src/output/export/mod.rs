//! Files for other tools: values on a grid, or the plain Fourier coefficients.

mod coefficients;
mod numpy;
mod vtk;

pub use coefficients::write_coefficients;

use super::{Grid, Result, format_of, write_grid};
use crate::model::replace_file;
use crate::query::Quantity;
use std::path::Path;

#[derive(Clone, Copy)]
enum Format {
    Csv,
    Npy,
    Npz,
    Vtr,
    Pvd,
}

const FORMATS: [(&str, Format); 5] =
    [("csv", Format::Csv), ("npy", Format::Npy), ("npz", Format::Npz), ("vtr", Format::Vtr), ("pvd", Format::Pvd)];

/// Writes the quantities' values on a grid, in the format that the path's extension names.
pub fn write_values(path: &Path, grid: &Grid, quantities: &[Quantity]) -> Result<()> {
    let format = format_of(path, &FORMATS)?;
    replace_file(path, |file| match format {
        Format::Csv => write_grid(file, grid, quantities),
        Format::Npy => numpy::write_npy(file, grid, quantities),
        Format::Npz => numpy::write_npz(file, grid, quantities),
        Format::Vtr => vtk::write_vtr(file, grid, quantities),
        Format::Pvd => vtk::write_pvd(file, path, grid, quantities),
    })
}

fn little_endian(numbers: impl IntoIterator<Item = f64>) -> Vec<u8> {
    numbers.into_iter().map(f64::to_le_bytes).collect::<Vec<_>>().into_flattened()
}
