//! A solve in progress, and the model that its outcome makes.

use super::{Error, Faults, Solved};
use crate::diagnostic::Diagnostic;
use crate::model::{Checkpoint, Model, Summary};
use crate::problem::Spec;
use crate::solve::{Control, Obstacle, Optimizer, Options, Outcome, Progress};
use clap::ValueEnum;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

/// The steps of [`solve_with`](super::solve_with), for a caller that cannot always wait for a stop to be noticed:
/// while one thread is in [`Solving::run`], another may [`Solving::abandon`] it.
pub struct Solving {
    spec: Spec,
    options: Options,
    control: Control,
    start: Instant,
    history: Arc<Mutex<Vec<Checkpoint>>>,
}

impl Solving {
    pub fn new(spec: Spec, options: &Options, mut control: Control) -> Result<Self, Error> {
        if options.modes.is_some_and(|modes| modes > 1) && spec.problem.eigenvalue().is_none() {
            return Err(Error::Usage("several modes need a spec that declares an `eigenvalue`".into()));
        }
        let (start, observer, history) = (Instant::now(), control.observer.take(), Arc::new(Mutex::new(Vec::new())));
        let record = history.clone();
        control.observer = Some(Box::new(move |progress: &Progress| {
            if let Some(estimate) = progress.estimate {
                let step =
                    Checkpoint { seconds: start.elapsed().as_secs_f64(), stage: progress.stage.into(), estimate };
                record.lock().unwrap_or_else(PoisonError::into_inner).push(step);
            }
            observer.iter().for_each(|observer| observer(progress));
        }));
        Ok(Self { spec, options: options.clone(), control, start, history })
    }

    pub fn run(&self) -> Result<Outcome, Error> {
        // faer's own threads slow small problems and make the last bits depend on their number.
        faer::set_global_parallelism(faer::Par::Seq);
        let outcome = crate::solve::solve(&self.spec.problem, &self.options, &self.control);
        outcome.map_err(|fault| Faults::new(&self.spec.source, [fault]).into())
    }

    pub fn finish(self, outcome: Outcome) -> Solved {
        let (model, obstacle) = self.model(outcome);
        Solved { spec: self.spec, model, obstacle }
    }

    /// Takes the best model so far, as that of a stopped solve. It is empty if nothing has been solved.
    pub fn abandon(&self) -> Solved {
        let (model, obstacle) = self.model(self.control.take_best());
        Solved { spec: self.spec.clone(), model, obstacle }
    }

    fn model(&self, outcome: Outcome) -> (Model, Option<Diagnostic>) {
        let (problem, options) = (&self.spec.problem, &self.options);
        let form = crate::solve::form_of(problem, options, &outcome);
        let is_interrupted = self.control.interrupt.load(Ordering::Relaxed);
        let obstacle = outcome.obstacle.map(|obstacle| match obstacle {
            Obstacle::Cause(cause) => cause,
            Obstacle::Stopped if is_interrupted => Diagnostic::new("the solve was interrupted"),
            Obstacle::Stopped => Diagnostic::new("the time limit stopped the solve"),
        });
        let summary = Summary {
            obstacle: obstacle.as_ref().map(|cause| cause.message.clone()),
            tolerance: options.tolerance(problem),
            estimate: outcome.estimate,
            residual: outcome.residual,
            form: name_of(form),
            optimizer: outcome
                .stepper
                .map_or_else(|| name_of(options.optimizer.unwrap_or(Optimizer::Newton)), str::to_owned),
            evaluations: outcome.evaluations,
            seconds: self.start.elapsed().as_secs_f64(),
            misfit: outcome.misfit,
            standard_errors: outcome
                .standard_errors
                .iter()
                .map(|&(id, error)| (problem.field_name(id), error))
                .collect(),
            errors: outcome.errors,
        };
        let last = Checkpoint { seconds: summary.seconds, stage: "done".into(), estimate: summary.estimate };
        let model = Model {
            source: self.spec.source.clone(),
            options: serde_json::to_string(options).expect("the options are plain data"),
            modes: outcome.modes,
            summary,
            history: self
                .history
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .iter()
                .cloned()
                .chain([last])
                .collect(),
        };
        (model, obstacle)
    }
}

fn name_of(choice: impl ValueEnum) -> String {
    choice.to_possible_value().expect("no choice is hidden").get_name().into()
}
