//! The one loop of every solve: ask for a level, estimate its error, and ask for a finer one or give up.

use super::estimate::{Comparison, Estimate};
use super::uniqueness::{self, SETTLED, SUSPICIOUS};
use super::{Cause, Control, Discretization, Level, Obstacle, Outcome, Progress, Weakest, diagnose, oblique};
use crate::diagnostic::Diagnostic;
use crate::query::{self, Unseen};
use crate::statement::Statement;

/// The finest accuracy to ask for: a series' own error floor is a third of it.
pub const FINEST: f64 = 3e-15;
/// The share of the tolerance to aim at: first, and after a miss, when a second one would cost another level.
const AIMS: [f64; 2] = [0.5, 0.3];
/// The accuracy rises at least fourfold, so that the change between two levels shows the error of the first; and at
/// most as far as a spectrum can be extrapolated.
const STRIDES: (f64, f64) = (1e-4, 0.25);
/// Where the last stride did not help, a long one would only cost more.
const CAUTIOUS_STRIDE: f64 = 0.1;
/// How many levels in a row may fail to halve the estimate. Trains have recovered after two.
const PATIENCE: usize = 3;

/// The most coefficients that a narrow feature may ask for along a lone axis, and along one of several. They leave
/// every form room to refine.
const MOST_SPACED: [f64; 2] = [800.0, 250.0];
/// A change above this share is of the solution's own size.
const SHAPELESS: f64 = 0.03;
/// A march crawls near rounding error, so a look for a faint number ends at the first of these and asks for no more
/// than the second.
const CLOSEST_MARCH: [f64; 2] = [1e-10, 1e-11];

pub fn first_accuracy(tolerance: f64) -> f64 {
    (AIMS[0] * tolerance).max(FINEST)
}

/// Refines until every field and number is within the tolerance, or as far as the form can.
pub fn refine(
    form: &mut dyn Discretization,
    statement: &Statement,
    tolerance: f64,
    control: &Control,
) -> Result<Outcome, Diagnostic> {
    let mut judge = Judge { statement, tolerance, control, last: Comparison::default(), weakest: None };
    let (mut accuracy, mut best) = (first_accuracy(tolerance), None::<(Level, Estimate)>);
    let (mut pace, mut excess) = (Pace::START, f64::INFINITY);
    let (obstacle, is_last) = loop {
        let mut level = form.solve(accuracy, excess)?;
        if best.is_none() {
            control.keep(unfinished(form, &level, None));
        }
        let is_optional_march = |estimate: &Estimate| statement.origin().is_some() && estimate.error <= tolerance;
        let is_final = |estimate: &Estimate, level: &Level| {
            let patience = if estimate.error <= tolerance || accuracy <= FINEST { 1 } else { PATIENCE };
            let is_idle = pace.after(estimate, level).idle >= patience;
            estimate.demand <= tolerance
                || level.end.is_some()
                || level.is_finest
                || level.accuracy <= FINEST
                || is_idle
                || (is_optional_march(estimate) && level.accuracy <= CLOSEST_MARCH[0])
        };
        let estimate = judge.estimate(form, &mut level, is_final)?;
        control.report(Progress { stage: "checking", time: None, estimate: Some(estimate.error) });
        let obstacle = match level.end.take_if(|end| *end != Obstacle::Stopped) {
            Some(end) if !matches!(estimate.cause(), Cause::Residual(_)) => Some(end),
            None if control.stopped() => Some(Obstacle::Stopped),
            end if end.is_some() || is_final(&estimate, &level) => {
                Some(Obstacle::Cause(diagnose::shortfall(statement, &level, &estimate, tolerance)?))
            }
            _ => None,
        };
        pace = pace.after(&estimate, &level);
        // In a steady problem, an error of the solution's own size says nothing of the accuracy that it needs.
        let is_shapeless = statement.origin().is_none() && estimate.part(Cause::Change) > SHAPELESS;
        let is_cautious = pace.idle > 0 || is_shapeless || matches!(estimate.cause(), Cause::Residual(_));
        (accuracy, excess) =
            (next_accuracy(accuracy, &level, &estimate, tolerance, is_cautious), estimate.demand / tolerance);
        if is_optional_march(&estimate) {
            accuracy = accuracy.max(CLOSEST_MARCH[1]);
        }
        // A residual that stays, or an amplification that has come to light, also discredits the earlier levels.
        let discredits = matches!(estimate.cause(), Cause::Residual(_) | Cause::Rounding) && !control.stopped();
        // So does a finer level that contradicts one within the tolerance: its small change was luck.
        let refutes = |old: &Estimate| old.error <= tolerance && level.is_checked() && estimate.contradicts(old);
        let is_better = |old: &Estimate| estimate.demand <= old.demand || estimate.error < old.error / 2.0;
        let beats = |old: &Estimate| discredits || is_better(old) || (refutes(old) && !control.stopped());
        let is_last = !level.modes.is_empty() && best.as_ref().is_none_or(|(_, old)| beats(old));
        if is_last {
            control.keep(unfinished(form, &level, Some(&estimate)));
            best = Some((level, estimate));
        }
        if let Some(obstacle) = obstacle {
            break (obstacle, is_last);
        }
    };
    let Some((Level { modes, residual, .. }, estimate)) = best else {
        return Ok(Outcome { evaluations: form.evaluations(), ..Outcome::nothing(obstacle) });
    };
    let doubt =
        if obstacle == Obstacle::Stopped && estimate.error > tolerance { None } else { form.doubt(estimate.error)? };
    let (error, errors) = match &doubt {
        // A solution that is in doubt has no known distance from the true one.
        Some(_) if estimate.error <= tolerance || !is_last => (f64::INFINITY, Vec::new()),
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

/// The accuracy at which the error should meet the tolerance, if it stays in proportion.
fn next_accuracy(asked: f64, level: &Level, estimate: &Estimate, tolerance: f64, is_cautious: bool) -> f64 {
    let measured = level.rivals.first().map_or(level.accuracy, |rival| rival.accuracy);
    let wanted = Some(AIMS[1] * tolerance * measured / estimate.demand).filter(|wanted| wanted.is_normal());
    let finest = asked * if is_cautious { CAUTIOUS_STRIDE } else { STRIDES.0 };
    let wanted = wanted.unwrap_or(asked).max(finest).min(first_accuracy(tolerance));
    wanted.min(STRIDES.1 * level.accuracy).max(FINEST)
}

/// The last level that made progress, and how many have followed it.
#[derive(Clone, Copy)]
struct Pace {
    demand: f64,
    error: f64,
    residual: f64,
    idle: usize,
}

impl Pace {
    const START: Self = Self { demand: f64::INFINITY, error: f64::INFINITY, residual: f64::INFINITY, idle: 0 };

    /// Progress halves the estimate. Or it gains a digit in the residual, as a mesh does that at last holds a wave,
    /// when its change from the one before is at its largest.
    fn after(self, estimate: &Estimate, level: &Level) -> Self {
        let is_halved = estimate.demand < self.demand / 2.0 || estimate.error < self.error / 2.0;
        if !(is_halved || (level.residual < self.residual / 10.0 && self.residual > 1e3 * FINEST)) {
            return Self { idle: self.idle + 1, ..self };
        }
        let (demand, error) = (estimate.demand.min(self.demand), estimate.error.min(self.error));
        Self { demand, error, residual: level.residual.min(self.residual), idle: 0 }
    }
}

/// Estimates one level after another.
struct Judge<'a> {
    statement: &'a Statement<'a>,
    tolerance: f64,
    control: &'a Control,
    last: Comparison,
    weakest: Option<Weakest>,
}

impl Judge<'_> {
    /// The weakest function is dear. It is sought once early, so that an ill-posed problem is soon refused, and
    /// again at a level that `is_final`.
    fn estimate(
        &mut self,
        form: &mut dyn Discretization,
        level: &mut Level,
        is_final: impl Fn(&Estimate, &Level) -> bool,
    ) -> Result<Estimate, Diagnostic> {
        let Self { statement, tolerance, control, .. } = *self;
        let comparison = Comparison::new(statement, level, std::mem::take(&mut self.last), tolerance, control)?;
        let with = |level: &Level, weakest: &Option<Weakest>| {
            Estimate::new(statement, level, &comparison, weakest.as_ref(), tolerance)
        };
        let mut estimate = with(level, &self.weakest);
        let is_bound = level.rivals.is_empty();
        let is_due = match &self.weakest {
            _ if level.amplification.is_some() || !level.is_checked() || control.stopped() => false,
            None => statement.is_linear || is_bound || is_final(&estimate, level),
            Some(known) => {
                // The residual's share in it belongs to the level that it was found at.
                let fresh = || with(level, &Some(Weakest { share: Some(0.0), ..known.clone() }));
                known.is_null || is_final(&estimate, level) || is_final(&fresh(), level)
            }
        };
        if is_due {
            self.weakest = match (uniqueness::of_level(form, statement, level), self.weakest.take()) {
                // It is the same function, and this time its share could not be measured.
                (Some(new), Some(old)) if new.amplification < SETTLED * old.amplification => {
                    Some(Weakest { share: new.share.or(old.share), ..new })
                }
                (found, _) => found,
            };
            // The linearisation at an early iterate says nothing of the solution.
            let is_settled = statement.is_linear || level.residual <= tolerance || level.end.is_some();
            if let Some(null) = self.weakest.as_ref().filter(|weakest| weakest.is_null && is_settled) {
                level.end = Some(Obstacle::Cause(diagnose::singular(statement, null, level.persistent())?));
                level.shared = vec![(Cause::Unchecked, f64::INFINITY)];
            }
            estimate = with(level, &self.weakest);
        }
        if (is_final(&estimate, level) || !statement.survey.uncut.is_empty()) && level.is_checked() {
            self.look_closer(form, level)?;
            estimate = with(level, &self.weakest);
        }
        if level.amplification.is_none() && self.weakest.is_none() && estimate.error <= tolerance {
            level.shared.push((Cause::Unchecked, f64::INFINITY));
            estimate = with(level, &None);
        }
        self.last = comparison;
        Ok(estimate)
    }

    /// Adds the errors that are too dear to seek at every level.
    fn look_closer(&self, form: &mut dyn Discretization, level: &mut Level) -> Result<(), Diagnostic> {
        let (problem, solution) = (self.statement.problem, &level.modes[0]);
        let probed = self.weakest.as_ref().map(|weakest| weakest.amplification);
        // Data that nearly cancel leave rounding errors far above those of the solution's own terms.
        let amplification = level.amplification.or(probed).unwrap_or(1.0).max(uniqueness::drift(self.statement));
        if amplification > SUSPICIOUS {
            let inside = self.statement.interior().map(|block| block.residual);
            let forcing = query::forcing(problem, &self.statement.graph, inside, solution)?;
            level.shared.push((Cause::Rounding, f64::EPSILON * amplification * forcing));
        }
        let last = &solution.windows[solution.windows.len() - 1];
        level.shared.push((Cause::Resolution, oblique::counting_error(self.statement, &last.bases)?));
        if let Some(Unseen { axis, width, error }) =
            self.statement.functions().unseen(solution, &|| self.control.stopped())
        {
            level.shared.push((Cause::Feature, error));
            let mut bases = solution.windows[0].bases.clone();
            let most = MOST_SPACED[usize::from(bases.len() > 1)];
            bases[axis] = bases[axis].spaced(width.max(bases[axis].length() / most));
            (error > self.tolerance).then(|| form.hold(&bases));
        }
        Ok(())
    }
}
