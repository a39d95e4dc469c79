//! The one loop of every solve: ask for a level, estimate its error, and ask for a finer one or give up.

use super::estimate::Estimate;
use super::judge::Judge;
use super::pace::Pace;
use super::{Cause, Control, Discretization, Level, Obstacle, Outcome, Progress, diagnose};
use crate::diagnostic::Diagnostic;
use crate::statement::Statement;

/// Refines until every field and number is within the tolerance, or as far as the form can.
pub fn refine(
    form: &mut dyn Discretization,
    statement: &Statement,
    tolerance: f64,
    control: &Control,
) -> Result<Outcome, Diagnostic> {
    let mut judge = Judge::new(statement, tolerance, control);
    let (mut pace, mut best) = (Pace::new(tolerance, statement.origin().is_some()), None::<(Level, Estimate)>);
    loop {
        let mut level = form.solve(pace.accuracy, pace.excess)?;
        if best.is_none() {
            control.keep(unfinished(form, &level, None));
        }
        let estimate = judge.estimate(form, &mut level, |estimate, level| pace.is_final(estimate, level))?;
        control.report(Progress { stage: "checking", time: None, estimate: Some(estimate.error) });
        let obstacle = match level.end.take_if(|end| *end != Obstacle::Stopped) {
            Some(end) if !matches!(estimate.cause(), Cause::Residual(_)) => Some(end),
            None if control.stopped() => Some(Obstacle::Stopped),
            end if end.is_some() || pace.is_final(&estimate, &level) => {
                Some(Obstacle::Cause(diagnose::shortfall(statement, &level, &estimate, tolerance)?))
            }
            _ => None,
        };
        pace.advance(&estimate, &level);
        let beats = |old: &Estimate| {
            is_better(&estimate, old) || (!control.stopped() && refutes(&level, &estimate, old, tolerance))
        };
        let is_best = !level.modes.is_empty() && best.as_ref().is_none_or(|(_, old)| beats(old));
        if is_best {
            control.keep(unfinished(form, &level, Some(&estimate)));
            best = Some((level, estimate));
        }
        if let Some(obstacle) = obstacle {
            return finished(form, statement, best, is_best, obstacle, tolerance);
        }
    }
}

fn is_better(new: &Estimate, old: &Estimate) -> bool {
    new.demand <= old.demand || new.error < old.error / 2.0
}

/// A residual that stays, or an amplification that has come to light, discredits the earlier levels. So does a finer
/// level that contradicts one within the tolerance: its small change was luck.
fn refutes(level: &Level, new: &Estimate, old: &Estimate, tolerance: f64) -> bool {
    matches!(new.cause(), Cause::Residual(_) | Cause::Rounding)
        || (old.error <= tolerance && level.is_checked() && new.contradicts(old))
}

/// The outcome of the best level, which may or may not be the last.
fn finished(
    form: &mut dyn Discretization,
    statement: &Statement,
    best: Option<(Level, Estimate)>,
    is_last: bool,
    obstacle: Obstacle,
    tolerance: f64,
) -> Result<Outcome, Diagnostic> {
    let Some((Level { modes, residual, .. }, estimate)) = best else {
        return Ok(Outcome { evaluations: form.evaluations(), ..Outcome::nothing(obstacle) });
    };
    let doubt =
        if obstacle == Obstacle::Stopped && estimate.error > tolerance { None } else { form.doubt(estimate.error)? };
    let is_astray =
        !statement.is_linear && estimate.error > tolerance && matches!(estimate.cause(), Cause::Residual(_));
    let (error, errors) = match &doubt {
        // A solution that is in doubt has no known distance from the true one.
        Some(_) if estimate.error <= tolerance || !is_last => (f64::INFINITY, Vec::new()),
        // Nor has a nonlinear fit whose residual stays, which may be near no solution at all.
        None if is_astray => (f64::INFINITY, Vec::new()),
        _ => (estimate.error, estimate.errors()),
    };
    let obstacle = (error > tolerance).then(|| doubt.map_or(obstacle, Obstacle::Cause));
    let rest = Outcome::nothing(Obstacle::Stopped);
    Ok(Outcome { modes, estimate: error, errors, residual, obstacle, evaluations: form.evaluations(), ..rest })
}

/// The outcome if the solve gets no further than this level.
fn unfinished(form: &dyn Discretization, level: &Level, estimate: Option<&Estimate>) -> Outcome {
    let (estimate, errors) = estimate.map_or((f64::INFINITY, Vec::new()), |it| (it.error, it.errors()));
    let residual = if level.modes.is_empty() { f64::INFINITY } else { level.residual };
    let (modes, evaluations) = (level.modes.clone(), form.evaluations());
    Outcome { modes, estimate, errors, residual, evaluations, ..Outcome::nothing(Obstacle::Stopped) }
}
