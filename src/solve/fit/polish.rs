//! Takes a rough fit to the tolerance, and measures how far it is from the best one.

use super::descent::{Descent, MOST_STEPS};
use super::{resolution, verdict};
use crate::diagnostic::Diagnostic;
use crate::linalg::{self, Extremes};
use crate::model::Solution;
use crate::query::{self, Distance};
use crate::solve::grid::adapt::Setback;
use crate::solve::grid::{LEAST_CONFLICT, LEAST_TARGET, PATIENCE, diagnose};
use crate::solve::{Obstacle, Outcome, Progress};

/// A direction that the readings see less than this is rounding error.
const INVISIBLE: f64 = 1e-11;

/// The distances that make up the estimate.
struct Errors {
    solution: Solution,
    /// Between the best fits on two meshes, and at two resolutions of the sought functions.
    mesh: f64,
    /// Of the last step.
    step: f64,
    /// The field or report that is furthest off.
    worst: String,
}

pub fn polish(mut descent: Descent, mut best: Outcome) -> Result<Outcome, Diagnostic> {
    let job = descent.course.job;
    let (tolerance, mut goal) = (job.tolerance, job.first_target());
    let least_conflict = tolerance.max(LEAST_CONFLICT);
    let (mut idle, mut conflicts, mut steps) = (0, 0, 0);
    let obstacle = loop {
        steps += 1;
        if best.estimate.is_infinite() {
            best = outcome(&descent, solution(&descent, &[]), f64::INFINITY, best);
        }
        match advance(&mut descent, goal, least_conflict, steps >= MOST_STEPS) {
            Ok(has_moved) => steps += if has_moved { 0 } else { MOST_STEPS / 3 },
            Err(setback) => break job.obstacle(setback)?,
        }
        let point = &descent.point;
        let Some((check, _, first)) = &point.checked else { continue };
        let level = point.parameters.level;
        if descent.level() != level && steps < MOST_STEPS {
            continue;
        }
        let (errors, reduced) = (measure(&descent)?, point.reduced(level));
        let imbalance = check.persistent.iter().map(|(_, imbalance)| *imbalance).fold(reduced.violation, f64::max);
        let mut estimate =
            (errors.mesh + errors.step).max(check.tail).max(imbalance).max(f64::EPSILON * check.last.amplification);
        let is_arriving = errors.step > errors.mesh.max(0.3 * tolerance) && steps < MOST_STEPS;
        // What only the mesh's error makes visible changes with the mesh.
        let faint = reduced.faintest().filter(|faint| {
            let before = first.reduced(point.parameters.count(level)).faintest().map_or(0.0, |first| first.visibility);
            !faint.is_seen || !(0.5..2.0).contains(&(before / faint.visibility))
        });
        if let Some(faint) = faint {
            if !is_arriving && (faint.visibility < INVISIBLE || goal == LEAST_TARGET || idle >= PATIENCE) {
                return Err(verdict::undetermined(&descent, &reduced));
            }
            estimate = f64::INFINITY;
        }
        job.control.report(Progress { stage: "checking", time: None, estimate: Some(estimate) });
        idle += usize::from(!is_arriving && (estimate.is_infinite() || estimate > best.estimate / 2.0));
        if estimate <= best.estimate {
            best = outcome(&descent, errors.solution, estimate, best);
        }
        if estimate <= tolerance {
            if steps < MOST_STEPS && descent.look_further() {
                best.estimate = f64::INFINITY;
                continue;
            }
            match verdict::doubt(&descent)? {
                _ if job.control.stopped() => break Obstacle::Stopped,
                Some(cause) => break Obstacle::Cause(cause),
                None => return Ok(Outcome { obstacle: None, ..best }),
            }
        }
        if is_arriving {
            continue;
        }
        conflicts = if check.persistent.is_empty() { 0 } else { conflicts + 1 };
        if conflicts > PATIENCE {
            return Err(diagnose::conflict(&check.persistent));
        }
        if conflicts == 0 && (idle > PATIENCE || goal == LEAST_TARGET || steps >= MOST_STEPS) {
            let doubt = verdict::doubt(&descent)?;
            break Obstacle::Cause(doubt.unwrap_or_else(|| match check.tail > 0.3 * estimate {
                true => diagnose::unresolved(&descent.course.system, &check.last, check.tail, estimate),
                false => verdict::sensitive(&errors.worst, best.estimate, steps >= MOST_STEPS),
            }));
        }
        goal =
            (goal * (0.2 * tolerance / estimate).clamp(if conflicts > 0 { 0.1 } else { 1e-4 }, 0.2)).max(LEAST_TARGET);
        descent.course.margin += 2;
    };
    // A fit that is in doubt has no known distance from the best one.
    let estimate = if best.estimate <= tolerance { f64::INFINITY } else { best.estimate };
    Ok(Outcome { obstacle: Some(obstacle), estimate, ..best })
}

/// Moves to the next point, which is solved as accurately as its distance from the best fit deserves.
/// Returns whether there was a better one.
fn advance(descent: &mut Descent, goal: f64, least_conflict: f64, is_last: bool) -> Result<bool, Setback> {
    let (level, point) = (descent.level(), &descent.point);
    let step = point.reduced(level).step(0.0);
    let (gain, size) = (point.linear.gain(&step) / point.linear.unit, descent.size(&step));
    let is_same_level = level == point.parameters.level;
    // The solution's error alone may ask for such a step.
    let is_idle = is_same_level && gain <= point.target && point.target > goal;
    let target = if is_idle || is_last { goal } else { (0.1 * gain * gain).clamp(goal, point.target.max(goal)) };
    let is_near = descent.course.is_linear() || size * size <= descent.course.job.tolerance || gain <= 10.0 * goal;
    let is_final = is_last || (point.target <= goal && is_same_level && is_near) || point.checked.is_some() && is_near;
    let check = (target == goal && is_final).then_some(least_conflict);
    if descent.step(level, target, check) { Ok(true) } else { descent.stay(goal, Some(least_conflict)).map(|()| false) }
}

fn solution(descent: &Descent, step: &[f64]) -> Solution {
    descent.course.solution(&descent.point.sweep, step, descent.point.target)
}

fn measure(descent: &Descent) -> Result<Errors, Diagnostic> {
    let (point, course) = (&descent.point, &descent.course);
    let (job, level) = (course.job, point.parameters.level);
    let best = solution(descent, &point.reduced(level).step(0.0));
    let mut others = Vec::new();
    if let Some((_, sweep, linear)) = &point.checked {
        others.push(course.solution(sweep, &linear.reduced(point.parameters.count(level)).step(0.0), point.target));
    }
    let rival = resolution::rival(point, &course.readings);
    others.extend(rival.map(|level| solution(descent, &point.reduced(level).step(0.0))));
    let control = job.control;
    let from_best = |other: &Solution| query::distance(job.problem, other, &best, &|| control.stopped());
    let distances: Vec<Distance> = others.iter().map(from_best).collect::<Result<_, _>>()?;
    let step = from_best(&solution(descent, &[]))?;
    let gaps = distances.iter().chain([&step]).flat_map(Distance::gaps);
    let worst = gaps.argmax(|gap| gap.relative(job.tolerance));
    Ok(Errors {
        mesh: distances.iter().map(|distance| distance.largest(job.tolerance)).sum(),
        step: descent.boost.max(1.0) * step.largest(job.tolerance),
        worst: worst.map(|gap| gap.name.clone()).unwrap_or_default(),
        solution: best,
    })
}

fn outcome(descent: &Descent, solution: Solution, estimate: f64, rest: Outcome) -> Outcome {
    let (point, readings, problem) = (&descent.point, &descent.course.readings, descent.course.job.problem);
    let reduced = point.reduced(point.parameters.level);
    let noise = readings.noise(reduced.misfit, reduced.seen().count());
    let error = |field: usize| {
        let derivatives: Vec<f64> =
            point.sweep.windows[0][1..].iter().map(|response| response.field(field)[0]).collect();
        (field, noise * reduced.deviation(&derivatives))
    };
    let constants = (0..problem.fields.len()).filter(|&field| problem.fields[field].axes.is_empty());
    let mut residual = point.linear.residual.clone();
    for (column, length) in reduced.step(0.0).into_iter().enumerate().filter(|_| estimate.is_finite()) {
        linalg::add_scaled(&mut residual, -length, point.sweep.samples.col_as_slice(1 + column));
    }
    Outcome {
        modes: vec![solution],
        estimate,
        residual: point.checked.as_ref().map_or(f64::INFINITY, |(check, ..)| check.residual),
        misfit: Some(readings.plain_misfit(&residual)),
        standard_errors: constants.map(error).filter(|(_, error)| error.is_finite() && estimate.is_finite()).collect(),
        ..rest
    }
}
