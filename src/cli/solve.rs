//! `lorfsc solve`.

use super::settings::{MethodArguments, SpecArguments, within};
use super::streams::{check_output, complain, print, writing};
use super::summary::Summary;
use super::{FAULT, NOT_CONVERGED, plot, progress};
use lorfsc::{Control, Diagnostic, Error, Faults, Value};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

/// This share of `--max-time`, up to a limit in seconds, is kept for saving the model and for the reports.
const RESERVE: (f64, f64) = (0.05, 1.0);

const EXAMPLES: &str = "\
Examples:
  lorfsc solve heat.pde
  lorfsc solve heat.pde --tol 1e-12 --set nu=0.1 -o fine.lorfs
  lorfsc solve well.pde --modes 6 --plot modes.png
  lorfsc solve wave.pde --form sum --optimizer lbfgs --rank 30 --degree 30 --max-time 60";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(flatten)]
    spec: SpecArguments,
    /// Where to save the model [default: beside the spec, as NAME.lorfs]
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,
    /// Stop after this long, and save the best model so far
    #[arg(long, value_name = "SECONDS", value_parser = within(1e-9..=1e9, "of seconds, above 0 and at most 1e9"))]
    max_time: Option<f64>,
    /// Also draw the solution, as `plot` would
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    method: MethodArguments,
}

pub fn run(arguments: &Arguments, start: Instant) -> Result<ExitCode, Error> {
    let (spec, path) = (arguments.spec.read()?, &arguments.spec.path);
    let output = arguments.output.clone().unwrap_or_else(|| path.with_extension("lorfs"));
    let inputs = || spec.source.files.keys().map(|file| path.with_file_name(file)).chain([path.clone()]);
    check_output(&output, inputs())?;
    if let Some(picture) = &arguments.plot {
        lorfsc::output::plot::check_format(picture).map_err(writing(picture))?;
        check_output(picture, inputs().chain([output.clone()]))?;
    }
    let solving_time = |limit: f64| Duration::from_secs_f64(limit - (RESERVE.0 * limit).min(RESERVE.1));
    let control = progress::control(&spec.problem, arguments.max_time.map(|limit| start + solving_time(limit)));
    let deadline = arguments.max_time.map(|limit| start + Duration::from_secs_f64(limit));
    let limit = Control { deadline, interrupt: control.interrupt.clone(), observer: None };
    let mut solved = lorfsc::solve_with(spec, &arguments.method.options(), control)?;
    solved.save(&output)?;

    let (values, errors) = (solved.values_until(&|| limit.stopped()), solved.true_errors()?);
    if limit.stopped() && values.iter().any(|(_, value)| matches!(value, Value::Missing(_))) {
        solved.obstacle.get_or_insert(Diagnostic::new("the reports were cut short"));
    }
    let summary = Summary { solved: &solved, values: &values, errors: &errors, model: &output, start };
    print(&if arguments.json { summary.json() } else { summary.text() })?;
    let missing =
        values.into_iter().filter_map(|(_, value)| if let Value::Missing(why) = value { Some(why) } else { None });
    let saved = match solved.model.modes.is_empty() {
        true => format!("nothing was solved, so the model `{}` is empty", output.display()),
        false => format!("the tolerance was not reached; the best model is saved as `{}`", output.display()),
    };
    let faults =
        Faults::new(&solved.spec.source, solved.obstacle.clone().map(|why| why.hint(saved)).into_iter().chain(missing));
    let faulty = !faults.diagnostics.is_empty();
    if faulty {
        complain(&faults.into());
    }
    let plotted = arguments
        .plot
        .as_ref()
        .filter(|_| !solved.model.modes.is_empty())
        .map_or(Ok(()), |picture| plot::solution(&solved, picture));
    let faulty = plotted.inspect_err(complain).is_err() || faulty;
    Ok(ExitCode::from(if !solved.converged() {
        NOT_CONVERGED
    } else if faulty {
        FAULT
    } else {
        0
    }))
}
