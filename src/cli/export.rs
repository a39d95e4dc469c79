//! `lorfsc export`.

use super::selection::{GridSizes, Selection};
use super::streams::{check_output, writing};
use lorfsc::Error;
use lorfsc::output::export;
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  lorfsc export heat.lorfs --grid 200 -o heat.npz
  lorfsc export heat.lorfs --grid 400 --at t=1 --expr u_x -o slope.csv
  lorfsc export flow.lorfs --grid 128x128x20 -o flow.pvd
  lorfsc export heat.lorfs --coefficients -o fourier.npz";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Equally spaced points along each axis that is not held, both ends included
    #[arg(long, value_name = "N[xN...]", default_value = "101")]
    grid: GridSizes,
    /// Write the plain Fourier coefficients, as .npz, in place of values
    #[arg(long, conflicts_with_all = ["at", "expr"])]
    coefficients: bool,
    /// The extension picks the format: .npy, .npz, .csv, .vtr, or .pvd for a .vtr at each time
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub fn run(arguments: &Arguments) -> Result<(), Error> {
    let (selection, path) = (&arguments.selection, &arguments.output);
    check_output(path, [&selection.model])?;
    let solved = selection.load()?;
    let mode = selection.mode(&solved)?;
    if arguments.coefficients {
        let tolerance = solved.model.summary.tolerance;
        return export::write_coefficients(path, mode.problem(), mode.solution, tolerance).map_err(writing(path));
    }
    let (region, quantities) = (selection.region(mode)?, selection.quantities(mode)?);
    let grid = region.grid(&region.free_axes(&quantities), &arguments.grid.0).map_err(writing(path))?;
    export::write_values(path, &grid, &quantities).map_err(writing(path))
}
