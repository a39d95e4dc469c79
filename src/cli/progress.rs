//! A solve's progress on a terminal, and Ctrl-C.

use indicatif::{ProgressBar, ProgressStyle};
use lorfsc::problem::Problem;
use lorfsc::solve::{Control, Progress};
use std::io::IsTerminal;
use std::time::{Duration, Instant};

/// The first Ctrl-C stops the solve with its best model, and a second ends the process at once.
pub fn control(problem: &Problem, deadline: Option<Instant>) -> Control {
    let mut control = Control { deadline, ..Control::default() };
    super::signals::watch(Some(control.interrupt.clone()));
    if std::io::stderr().is_terminal() {
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3}  {wide_msg}").expect("the template is valid");
        // It clears its line when the control, and so the observer, is dropped.
        let line = ProgressBar::new_spinner().with_style(style).with_message("starting");
        line.enable_steady_tick(Duration::from_millis(100));
        let time = problem.time().map(|time| problem.axes[time].clone());
        control.observer = Some(Box::new(move |progress: &Progress| {
            let reached = time
                .as_ref()
                .zip(progress.time)
                .map(|(axis, t)| format!(", {} = {t:.4e} ({:.0}%)", axis.name, 100.0 * (t - axis.low) / axis.length()));
            let estimate = progress
                .estimate
                .filter(|estimate| estimate.is_finite())
                .map(|estimate| format!(", error estimate {estimate:.1e}"));
            line.set_message(format!(
                "{}{}{}",
                progress.stage,
                reached.unwrap_or_default(),
                estimate.unwrap_or_default()
            ));
        }));
    }
    control
}
