//! The front door: every stage in a few calls. The crate's root exports all of it.

mod error;
mod mode;
mod solved;
mod values;

pub use crate::solve::Program;
pub use error::{Error, Faults};
pub use mode::Mode;
pub use solved::Solved;
pub use values::{TrueError, Value};

use crate::diagnostic::Diagnostic;
use crate::model::{Checkpoint, Model, Summary};
use crate::problem::{Source, Spec};
use crate::solve::{Control, Obstacle, Optimizer, Options, Progress};
use clap::ValueEnum;
use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::time::Instant;

/// Reads and checks a spec and its data files. `settings` override its constants.
pub fn read(path: impl AsRef<Path>, settings: &[(String, f64)]) -> Result<Spec, Error> {
    checked(Source::read(path, settings.to_vec())?)
}

/// Checks the text of a spec that names no data files.
pub fn parse(text: &str) -> Result<Spec, Error> {
    checked(Source::from_text("spec", text))
}

fn checked(source: Source) -> Result<Spec, Error> {
    let text = Faults::new(&source, []);
    Spec::parse(source).map_err(|diagnostics| Faults { diagnostics, ..text }.into())
}

/// Compiles the loss and its gradient to machine code, for an optimiser of the caller's own.
pub fn compile(spec: &Spec, options: &Options) -> Result<Box<dyn Program>, Error> {
    crate::solve::compile(&spec.problem, options).map_err(|fault| Faults::new(&spec.source, [fault]).into())
}

/// Solves to the tolerance, or as far as it can: [`Solved::converged`] says which.
pub fn solve(spec: Spec, options: &Options) -> Result<Solved, Error> {
    solve_with(spec, options, Control::default())
}

/// As [`solve()`], with a deadline, an interrupt or an observer of its progress.
pub fn solve_with(spec: Spec, options: &Options, mut control: Control) -> Result<Solved, Error> {
    let has_eigenvalue = spec.problem.eigenvalue().is_some();
    if options.modes.is_some_and(|modes| modes > 1) && !has_eigenvalue {
        return Err(Error::Usage("several modes need a spec that declares an `eigenvalue`".into()));
    }
    // faer's own threads slow small problems and make the last bits depend on their number.
    faer::set_global_parallelism(faer::Par::Seq);
    let (start, observer) = (Instant::now(), control.observer.take());
    let (record, recorded) = mpsc::channel();
    control.observer = Some(Box::new(move |progress: &Progress| {
        if let Some(estimate) = progress.estimate {
            record
                .send(Checkpoint { seconds: start.elapsed().as_secs_f64(), stage: progress.stage.into(), estimate })
                .ok();
        }
        observer.iter().for_each(|observer| observer(progress));
    }));
    let problem = &spec.problem;
    let outcome =
        crate::solve::solve(problem, options, &control).map_err(|fault| Faults::new(&spec.source, [fault]))?;
    let form = crate::solve::form_of(problem, options, &outcome);
    let obstacle = outcome.obstacle.map(|obstacle| match obstacle {
        Obstacle::Cause(cause) => cause,
        Obstacle::Stopped if control.interrupt.load(Ordering::Relaxed) => Diagnostic::new("the solve was interrupted"),
        Obstacle::Stopped => Diagnostic::new("the time limit stopped the solve"),
    });
    let summary = Summary {
        obstacle: obstacle.as_ref().map(|cause| cause.message.clone()),
        tolerance: options.tolerance(problem),
        estimate: outcome.estimate,
        residual: outcome.residual,
        form: name_of(form),
        optimizer: name_of(options.optimizer.unwrap_or(Optimizer::Newton)),
        evaluations: outcome.evaluations,
        seconds: start.elapsed().as_secs_f64(),
        misfit: outcome.misfit,
        standard_errors: outcome.standard_errors.iter().map(|&(id, error)| (problem.field_name(id), error)).collect(),
        errors: outcome.errors,
    };
    let last = Checkpoint { seconds: summary.seconds, stage: "done".into(), estimate: summary.estimate };
    let model = Model {
        source: spec.source.clone(),
        options: serde_json::to_string(options).expect("the options are plain data"),
        modes: outcome.modes,
        summary,
        history: recorded.try_iter().chain([last]).collect(),
    };
    Ok(Solved { spec, model, obstacle })
}

fn name_of(choice: impl ValueEnum) -> String {
    choice.to_possible_value().expect("no choice is hidden").get_name().into()
}
