//! `lorfsc solve`.

use super::settings::{MethodArguments, SpecArguments, within};
use super::streams::{check_output, complain, print, writing};
use super::summary::{self, Summary};
use super::{FAULT, NOT_CONVERGED, plot, progress, signals, watchdog};
use indicatif::ProgressBar;
use lorfsc::{Control, Diagnostic, Error, Faults, Solved, Solving, Spec, TrueError, Value};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// More missing values than this are only counted.
const MOST_NAMED: usize = 10;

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

/// How far the command has got. Whoever saves or prints holds its lock, and moves it on or ends the process, so each
/// happens once.
enum Stage {
    Reading,
    Solving(Arc<Solving>, Option<ProgressBar>),
    /// The model is saved, and these reports are finished.
    Reporting(Arc<Solved>, Vec<(String, Value)>),
    /// The summary is printed.
    Drawing,
    Done(u8),
}

struct Job<'a> {
    arguments: &'a Arguments,
    output: PathBuf,
    start: Instant,
    /// `--max-time` and the first Ctrl-C.
    limit: Control,
    stage: Mutex<Stage>,
}

pub fn run(arguments: &Arguments, start: Instant) -> Result<ExitCode, Error> {
    let output = arguments.output.clone().unwrap_or_else(|| arguments.spec.path.with_extension("lorfs"));
    let deadline = arguments.max_time.map(|limit| start + Duration::from_secs_f64(limit));
    let limit = Control { deadline, ..Control::default() };
    signals::watch(Some(limit.interrupt.clone()));
    let job = Job { arguments, output, start, limit, stage: Mutex::new(Stage::Reading) };
    let give_up = || {
        let mut stage = job.stage();
        watchdog::exit(job.cut_short(&mut stage).inspect_err(complain).unwrap_or(FAULT));
    };
    watchdog::guard(&job.limit, || job.work(), give_up).map(ExitCode::from)
}

impl Job<'_> {
    fn stage(&self) -> MutexGuard<'_, Stage> {
        self.stage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self) -> Result<u8, Error> {
        let solved = self.solve(self.read()?)?;
        for report in solved.reports_until(&|| self.limit.stopped()) {
            if let Stage::Reporting(_, finished) = &mut *self.stage() {
                finished.push(report);
            }
        }
        let errors = solved.true_errors()?;

        let mut stage = self.stage();
        let Stage::Reporting(_, reports) = std::mem::replace(&mut *stage, Stage::Done(FAULT)) else {
            unreachable!("only this thread moves the stage on")
        };
        let mut status = self.conclude(&solved, reports, &errors, false)?;
        if let Some(picture) = self.arguments.plot.as_ref().filter(|_| !solved.model.modes.is_empty()) {
            *stage = Stage::Drawing;
            drop(stage);
            let drawn = plot::solution(&solved, picture);
            stage = self.stage();
            status = if drawn.inspect_err(complain).is_err() { status.max(FAULT) } else { status };
        }
        *stage = Stage::Done(status);
        Ok(status)
    }

    fn read(&self) -> Result<Spec, Error> {
        let (mut spec, path) = (self.arguments.spec.read()?, &self.arguments.spec.path);
        let inputs = || spec.source.files.keys().map(|file| path.with_file_name(file)).chain([path.clone()]);
        check_output(&self.output, inputs())?;
        if let Some(picture) = &self.arguments.plot {
            lorfsc::output::plot::check_format(picture).map_err(writing(picture))?;
            check_output(picture, inputs().chain([self.output.clone()]))?;
        }
        // Their numbers have been read, and a model saves only those.
        spec.source.files.clear();
        Ok(spec)
    }

    /// Solves, and saves the model.
    fn solve(&self, spec: Spec) -> Result<Arc<Solved>, Error> {
        let solving_time = |limit: f64| Duration::from_secs_f64(limit - (RESERVE.0 * limit).min(RESERVE.1));
        let line = progress::line();
        let control = Control {
            deadline: self.arguments.max_time.map(|limit| self.start + solving_time(limit)),
            interrupt: self.limit.interrupt.clone(),
            observer: line.clone().map(|line| progress::observer(&spec.problem, line)),
            ..Control::default()
        };
        let solving = Arc::new(Solving::new(spec, &self.arguments.method.options(), control)?);
        *self.stage() = Stage::Solving(solving.clone(), line);
        let outcome = solving.run();

        let mut stage = self.stage();
        *stage = Stage::Done(FAULT);
        let solved = Arc::new(Arc::into_inner(solving).expect("the stage had the only copy").finish(outcome?));
        solved.save(&self.output)?;
        *stage = Stage::Reporting(solved.clone(), Vec::new());
        Ok(solved)
    }

    /// Does what is left to do with what there is, while the work goes on in vain. It cannot wait for rayon's threads.
    fn cut_short(&self, stage: &mut Stage) -> Result<u8, Error> {
        let cause = if self.limit.interrupt.load(Ordering::Relaxed) { "an interrupt" } else { "the time limit" };
        match stage {
            Stage::Reading => {
                let why =
                    Diagnostic::new(format!("{cause} stopped the solve while it was reading the spec and its files"));
                if self.arguments.json {
                    print(&summary::unread(&why, self.start))?;
                }
                complain(&why.hint("no model was saved").into());
                Ok(NOT_CONVERGED)
            }
            Stage::Solving(solving, line) => {
                line.iter().for_each(ProgressBar::finish_and_clear);
                let solved = solving.abandon();
                solved.save(&self.output)?;
                self.conclude(&solved, Vec::new(), &[], true)
            }
            Stage::Reporting(solved, reports) => self.conclude(solved, std::mem::take(reports), &[], true),
            Stage::Drawing => {
                complain(
                    &Diagnostic::new(format!("{cause} stopped the plot")).hint("`plot` draws the saved model").into(),
                );
                Ok(NOT_CONVERGED)
            }
            Stage::Done(status) => Ok(*status),
        }
    }

    /// Prints the summary and its faults, and returns the exit status. `reports` are the first of the spec's.
    fn conclude(
        &self,
        solved: &Solved,
        reports: Vec<(String, Value)>,
        errors: &[TrueError],
        is_cut: bool,
    ) -> Result<u8, Error> {
        let (is_empty, model) = (solved.model.modes.is_empty(), self.output.display());
        let unfinished = solved.spec.problem.reports[reports.len()..].iter().filter(|_| !is_empty).map(|report| {
            let why = Diagnostic::new(format!("cannot compute `{}`: {}", report.name, Diagnostic::stopped()));
            (report.name.clone(), Value::Missing(why.at(report.span)))
        });
        let values: Vec<_> = solved.unknowns().into_iter().chain(reports).chain(unfinished).collect();
        let missing =
            values.iter().filter_map(|(_, value)| if let Value::Missing(why) = value { Some(why) } else { None });
        let count = missing.clone().count();
        let is_cut = is_cut || (count > 0 && self.limit.stopped());
        let obstacle =
            solved.obstacle.clone().or_else(|| is_cut.then(|| Diagnostic::new("the reports were cut short")));
        let summary = Summary {
            solved,
            obstacle: obstacle.as_ref(),
            values: &values,
            errors,
            model: &self.output,
            start: self.start,
        };
        print(&if self.arguments.json { summary.json() } else { summary.text() })?;

        let saved = match (is_empty, solved.converged()) {
            (true, _) => format!("nothing was solved, so the model `{model}` is empty"),
            (_, false) => format!("the tolerance was not reached; the best model is saved as `{model}`"),
            (_, true) => format!("the model is saved as `{model}`, and `eval --expr` computes a report from it"),
        };
        let status = if obstacle.is_some() {
            NOT_CONVERGED
        } else if count > 0 {
            FAULT
        } else {
            0
        };
        let more =
            (count > MOST_NAMED).then(|| Diagnostic::new(format!("{} more values are left out", count - MOST_NAMED)));
        if status != 0 {
            let faults =
                obstacle.map(|why| why.hint(saved)).into_iter().chain(missing.take(MOST_NAMED).cloned()).chain(more);
            complain(&Faults::new(&solved.spec.source, faults).into());
        }
        Ok(status)
    }
}
