//! `lorfsc eval`.

use super::selection::{GridSizes, Selection};
use super::streams::{check_output, say, write_to};
use lorfsc::Error;
use lorfsc::output::{self, OutputError};
use lorfsc::problem::ReadError;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

const EXAMPLES: &str = "\
Examples:
  lorfsc eval heat.lorfs --at x=0.5,t=1
  lorfsc eval heat.lorfs --points sensors.csv -o predicted.csv
  lorfsc eval heat.lorfs --at t=1 --grid 11 --expr u --expr u_x
  lorfsc eval heat.lorfs --grid 11 --expr 'integral(u^2)'
  lorfsc eval heat.lorfs --expr 'maximum(abs(u_x))'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// A file of points, with a column for each axis that is not held; `-` is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "grid")]
    points: Option<PathBuf>,
    /// Equally spaced points along each axis that is not held, both ends included
    #[arg(long, value_name = "N[xN...]")]
    grid: Option<GridSizes>,
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<(), Error> {
    let selection = &arguments.selection;
    if let Some(path) = arguments.output.as_deref().filter(|&path| path != "-") {
        check_output(path, arguments.points.iter().chain([&selection.model]))?;
    }
    let solved = selection.load()?;
    let mode = selection.mode(&solved)?;
    let (region, quantities) = (selection.region(mode)?, selection.quantities(mode)?);
    let free = region.free_axes(&quantities);
    let points = arguments.points.as_deref().map(open).transpose()?;
    let write = |out: &mut dyn Write| match (points, &arguments.grid) {
        (Some((name, points)), _) => {
            let account = output::write_points(out, &region, &name, points, &quantities)?;
            if account.skipped > 0 || account.columns.iter().any(|column| !column.is_named_exactly()) {
                say(&format!("note: {account}"));
            }
            Ok(())
        }
        (None, Some(sizes)) => output::write_grid(out, &region.grid(&free, &sizes.0)?, &quantities),
        (None, None) if free.is_empty() => output::write_grid(out, &region.grid(&[], &[])?, &quantities),
        (None, None) => Err(OutputError::Request(format!(
            "no value is given for {}; use --at, --grid or --points",
            region.names(&free)
        ))),
    };
    write_to(arguments.output.as_deref(), write)
}

/// A file of points, with its name for messages.
fn open(path: &Path) -> Result<(String, Box<dyn Read>), ReadError> {
    if path == "-" {
        return Ok(("standard input".into(), Box::new(io::stdin().lock())));
    }
    let file = File::open(path).map_err(|cause| ReadError { path: path.into(), line: None, cause })?;
    Ok((path.display().to_string(), Box::new(file)))
}
