//! Takes a rough fit towards the best one, as levels for the policy to judge.

use super::descent::{Descent, MOST_STEPS};
use super::forward::Check;
use super::linear::Direction;
use super::{resolution, verdict};
use crate::diagnostic::Diagnostic;
use crate::form::grid::TARGETS;
use crate::form::grid::adapt::Setback;
use crate::linalg::{self, Extremes};
use crate::model::Solution;
use crate::policy::{self, Cause, Discretization, Level, Outcome, Rival};
use crate::query::{self, Distance};
use crate::statement::Statement;

/// A direction that the readings see less than this is rounding error.
const INVISIBLE: f64 = 1e-11;

struct Polish<'a> {
    descent: Descent<'a>,
    steps: usize,
}

pub fn polish(descent: Descent, statement: &Statement) -> Result<Outcome, Diagnostic> {
    let job = descent.course.job;
    let mut polish = Polish { descent, steps: 0 };
    let outcome = policy::refine(&mut polish, statement, job.tolerance, job.control)?;
    Ok(with_statistics(&polish.descent, outcome))
}

impl Polish<'_> {
    /// The solution after Gauss-Newton's step at a resolution of the sought functions.
    fn best_at(&self, level: usize) -> Solution {
        let (point, course) = (&self.descent.point, &self.descent.course);
        course.solution(&point.sweep, &point.reduced(level).step(0.0), point.target)
    }

    fn solution(&self) -> Solution {
        self.descent.course.solution(&self.descent.point.sweep, &[], self.descent.point.target)
    }

    /// The solution before the last step, and the best fits on another mesh and at another resolution.
    fn rivals(&self, accuracy: f64) -> Vec<Rival> {
        let (point, course) = (&self.descent.point, &self.descent.course);
        let count = point.parameters.count(point.parameters.level);
        let coarser = point
            .checked
            .iter()
            .map(|(_, sweep, linear)| course.solution(sweep, &linear.reduced(count).step(0.0), point.target));
        let others = coarser.chain(resolution::rival(point, &course.readings).map(|level| self.best_at(level)));
        let rival = |(solution, factor)| Rival { modes: vec![solution], accuracy, factor, is_erratic: false };
        [(self.solution(), self.descent.boost.max(1.0))]
            .into_iter()
            .chain(others.map(|other| (other, 1.0)))
            .map(rival)
            .collect()
    }

    fn distance(&self, rival: &Rival, modes: &[Solution]) -> Result<Distance, Diagnostic> {
        let job = self.descent.course.job;
        query::distance(job.problem, &rival.modes, modes, &|| job.control.stopped())
    }

    /// Whether the next step would still change more than the resolution does.
    fn is_arriving(&self, rivals: &[Rival], modes: &[Solution]) -> Result<bool, Diagnostic> {
        let tolerance = self.descent.course.job.tolerance;
        let change = |rival: &Rival| Ok(rival.factor * self.distance(rival, modes)?.largest(tolerance));
        let step = change(&rivals[0])?;
        Ok(step > 0.3 * tolerance && step > rivals[1..].iter().map(change).sum::<Result<f64, Diagnostic>>()?)
    }

    /// How well the readings see their faintest direction, if that may be not at all. What only the mesh's error makes
    /// visible changes with the mesh.
    fn faintest(&self) -> Option<f64> {
        let (point, level) = (&self.descent.point, self.descent.point.parameters.level);
        let (reduced, (_, _, first)) = (point.reduced(level), point.checked.as_ref()?);
        let before = first.reduced(point.parameters.count(level)).faintest().map_or(0.0, |first| first.visibility);
        let is_doubtful = |faint: &&Direction| !faint.is_seen || !(0.5..2.0).contains(&(before / faint.visibility));
        reduced.faintest().filter(is_doubtful).map(|faint| faint.visibility)
    }

    fn undetermined(&self) -> Diagnostic {
        verdict::undetermined(&self.descent, &self.descent.point.reduced(self.descent.point.parameters.level))
    }
}

impl Discretization for Polish<'_> {
    fn solve(&mut self, accuracy: f64, _: f64) -> Result<Level, Diagnostic> {
        let job = self.descent.course.job;
        let goal = (0.2 * accuracy).clamp(TARGETS.0, job.first_target());
        self.descent.course.margin += if self.steps > 0 { 2 } else { 0 };
        loop {
            self.steps += 1;
            match advance(&mut self.descent, goal, self.steps >= MOST_STEPS) {
                Ok(has_moved) => self.steps += if has_moved { 0 } else { MOST_STEPS / 3 },
                Err(setback) => {
                    let end = setback.obstacle(&self.descent.course.system, job.control)?;
                    return Ok(Level { modes: vec![self.solution()], residual: f64::INFINITY, ..Level::nothing(end) });
                }
            }
            let (point, has_steps) = (&self.descent.point, self.steps < MOST_STEPS);
            let level = point.parameters.level;
            let Some((check, ..)) = point.checked.as_ref().filter(|_| self.descent.level() == level || !has_steps)
            else {
                continue;
            };
            let (modes, rivals) = (vec![self.best_at(level)], self.rivals(5.0 * goal));
            if has_steps && self.is_arriving(&rivals, &modes)? {
                continue;
            }
            let mut shared = check.shared.clone();
            shared.push((Cause::Iteration, point.reduced(level).violation));
            match self.faintest() {
                Some(..INVISIBLE) => return Err(self.undetermined()),
                Some(_) => shared.push((Cause::Unchecked, f64::INFINITY)),
                None => {}
            }
            let found = Level {
                modes,
                accuracy: 5.0 * goal,
                rivals,
                shared,
                residual: check.residual,
                amplification: Some(check.last.amplification),
                unknowns: usize::MAX,
                is_finest: goal == TARGETS.0 || !has_steps,
                ..Level::default()
            };
            if !(has_steps && self.descent.look_further()) {
                return Ok(found);
            }
        }
    }

    fn evaluations(&self) -> usize {
        self.descent.course.job.evaluations.get()
    }

    fn doubt(&mut self, error: f64) -> Result<Option<Diagnostic>, Diagnostic> {
        if self.faintest().is_some() {
            return Err(self.undetermined());
        }
        let (point, tolerance) = (&self.descent.point, self.descent.course.job.tolerance);
        let is_resolved = |(check, ..): &(Check, _, _)| check.shared.iter().all(|(_, size)| *size < 0.3 * error);
        match verdict::doubt(&self.descent)? {
            None if error > tolerance && error.is_finite() && point.checked.as_ref().is_some_and(is_resolved) => {
                let modes = [self.best_at(point.parameters.level)];
                let distances: Vec<Distance> =
                    self.rivals(0.0).iter().map(|it| self.distance(it, &modes)).collect::<Result<_, _>>()?;
                let worst = distances.iter().flat_map(Distance::gaps).argmax(|gap| gap.relative(tolerance));
                Ok(worst.map(|gap| verdict::sensitive(&gap.name, error, self.steps >= MOST_STEPS)))
            }
            doubt => Ok(doubt),
        }
    }
}

/// Moves to the next point, which is solved as accurately as its distance from the best fit deserves.
/// Returns whether there was a better one.
fn advance(descent: &mut Descent, goal: f64, is_last: bool) -> Result<bool, Setback> {
    let (level, point, tolerance) = (descent.level(), &descent.point, descent.course.job.tolerance);
    let step = point.reduced(level).step(0.0);
    let (gain, size) = (point.linear.gain(&step) / point.linear.unit, descent.size(&step));
    let is_same_level = level == point.parameters.level;
    // The solution's error alone may ask for such a step.
    let is_idle = is_same_level && gain <= point.target && point.target > goal;
    let target = if is_idle || is_last { goal } else { (0.1 * gain * gain).clamp(goal, point.target.max(goal)) };
    let is_near = descent.course.is_linear() || size * size <= tolerance || gain <= 10.0 * goal;
    let is_final = is_last || (point.target <= goal && is_same_level && is_near) || point.checked.is_some() && is_near;
    let check = (target == goal && is_final).then_some(tolerance);
    if descent.step(level, target, check) { Ok(true) } else { descent.stay(goal, Some(tolerance)).map(|()| false) }
}

/// Adds the misfit, and the standard errors of the unknown numbers.
fn with_statistics(descent: &Descent, outcome: Outcome) -> Outcome {
    let (point, readings, problem) = (&descent.point, &descent.course.readings, descent.course.job.problem);
    let (reduced, is_known) = (point.reduced(point.parameters.level), outcome.estimate.is_finite());
    let noise = readings.noise(reduced.misfit, reduced.seen().count());
    let error = |field: usize| {
        let derivatives: Vec<f64> =
            point.sweep.windows[0][1..].iter().map(|response| response.field(field)[0]).collect();
        (field, noise * reduced.deviation(&derivatives))
    };
    let constants = (0..problem.fields.len()).filter(|&field| problem.fields[field].axes.is_empty());
    let mut residual = point.linear.residual.clone();
    for (column, length) in reduced.step(0.0).into_iter().enumerate().filter(|_| point.checked.is_some()) {
        linalg::add_scaled(&mut residual, -length, point.sweep.samples.col_as_slice(1 + column));
    }
    Outcome {
        misfit: Some(readings.plain_misfit(&residual)),
        standard_errors: constants.map(error).filter(|(_, error)| error.is_finite() && is_known).collect(),
        ..outcome
    }
}
