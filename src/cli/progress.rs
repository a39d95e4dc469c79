//! A solve's progress on a terminal.

use indicatif::{ProgressBar, ProgressStyle};
use lorfsc::problem::Problem;
use lorfsc::solve::Progress;
use std::io::IsTerminal;
use std::time::Duration;

/// The line that shows it, if standard error is a terminal. Dropping its last copy clears it.
pub fn line() -> Option<ProgressBar> {
    std::io::stderr().is_terminal().then(|| {
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3}  {wide_msg}").expect("the template is valid");
        let line = ProgressBar::new_spinner().with_style(style).with_message("starting");
        line.enable_steady_tick(Duration::from_millis(100));
        line
    })
}

pub fn observer(problem: &Problem, line: ProgressBar) -> Box<dyn Fn(&Progress) + Send + Sync> {
    let time = problem.time().map(|time| problem.axes[time].clone());
    Box::new(move |progress: &Progress| {
        let reached = time
            .as_ref()
            .zip(progress.time)
            .map(|(axis, t)| format!(", {} = {t:.4e} ({:.0}%)", axis.name, 100.0 * (t - axis.low) / axis.length()));
        let estimate = progress
            .estimate
            .filter(|estimate| estimate.is_finite())
            .map(|estimate| format!(", error estimate {estimate:.1e}"));
        line.set_message(format!("{}{}{}", progress.stage, reached.unwrap_or_default(), estimate.unwrap_or_default()));
    })
}
