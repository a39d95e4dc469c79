//! `lorfsc plot`.

use super::selection::Selection;
use super::streams::{check_output, writing};
use lorfsc::output::plot::{self, MOST_PANELS, Subject};
use lorfsc::{Error, Mode, Quantity, Solved};
use std::path::{Path, PathBuf};

const EXAMPLES: &str = "\
Examples:
  lorfsc plot heat.lorfs -o heat.png
  lorfsc plot heat.lorfs --at t=0.1 --expr u_x -o slope.svg
  lorfsc plot heat.lorfs -o heat.gif
  lorfsc plot heat.lorfs --residual -o residual.png";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("what").args(["expr", "residual", "error", "history"]))]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Draw the residual of each equation that holds inside the box
    #[arg(long)]
    residual: bool,
    /// Draw each field minus its `exact`
    #[arg(long)]
    error: bool,
    /// Draw the error estimate against the time spent
    #[arg(long, conflicts_with_all = ["at", "mode"])]
    history: bool,
    /// The extension picks the format: .png, .svg, or .gif for a film over time
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub fn run(arguments: &Arguments) -> Result<(), Error> {
    let (selection, path) = (&arguments.selection, &arguments.output);
    plot::check_format(path).map_err(writing(path))?;
    check_output(path, [&selection.model])?;
    let solved = selection.load()?;
    selection.mode(&solved)?;
    let some = |quantities: Vec<_>, lack: &str| match quantities.len() {
        0 => Err(Error::Usage(format!("there is nothing to draw: the spec has no {lack}"))),
        _ => Ok(quantities.into_iter().map(|each| Subject { logarithmic: true, ..Subject::from(each) }).collect()),
    };
    let subjects = if arguments.history {
        return plot::draw_history(path, &solved.model.history, solved.model.summary.tolerance).map_err(writing(path));
    } else if arguments.residual {
        some(selection.mode(&solved)?.residuals()?, "equation that holds inside the box")?
    } else if arguments.error {
        some(selection.mode(&solved)?.errors()?, "`exact`")?
    } else {
        subjects(selection, &solved)?
    };
    plot::draw(path, &selection.region(selection.mode(&solved)?)?, &subjects).map_err(writing(path))
}

/// The picture that `plot` draws with no options.
pub fn solution(solved: &Solved, path: &Path) -> Result<(), Error> {
    plot::draw(path, &solved.mode(1)?.region(), &subjects(&Selection::default(), solved)?).map_err(writing(path))
}

/// The chosen quantities. Unless a mode is chosen, each is shown in as many of the lowest modes as fit.
fn subjects<'a>(selection: &Selection, solved: &'a Solved) -> Result<Vec<Subject<'a>>, Error> {
    let quantities = selection.quantities(selection.mode(solved)?)?;
    if selection.mode.is_some() || solved.model.modes.len() == 1 {
        return Ok(quantities.into_iter().map(Subject::from).collect());
    }
    let panels: usize = quantities.iter().map(|quantity| 2 * quantity.parts().len() - 1).sum();
    let mut subjects: Vec<Subject> =
        quantities.into_iter().map(|q| Subject { name: q.name, layers: Vec::new(), logarithmic: false }).collect();
    for (number, mode) in (1..).zip(solved.modes()).take((MOST_PANELS / panels).max(1)) {
        let label = format!("mode {number}{}", eigenvalue(mode)?);
        for (subject, quantity) in subjects.iter_mut().zip(selection.quantities(mode)?) {
            subject.layers.push(Quantity { name: format!("{}, {label}", quantity.name), ..quantity });
        }
    }
    Ok(subjects)
}

fn eigenvalue(mode: Mode) -> Result<String, Error> {
    let Some(field) = mode.problem().eigenvalue().map(|field| &mode.problem().fields[field]) else {
        return Ok(String::new());
    };
    let value = mode.quantity(&field.name)?.real.number().unwrap_or(f64::NAN);
    Ok(format!(" ({} = {})", field.name, plot::short(value, 1e-4 * value.abs().max(1e-6))))
}
