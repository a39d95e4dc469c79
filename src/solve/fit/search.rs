//! Finds the basin of the best fit, at low accuracy: from several starts, and through ever longer times.

use super::descent::{Course, Descent, Point};
use super::parameters::Parameters;
use super::plan::Plan;
use super::readings::Readings;
use super::{Job, resolution, start};
use crate::problem::Problem;
use crate::solve::grid::adapt::Setback;
use crate::solve::grid::system::System;

/// An imbalance above this that a finer mesh does not lower shows a condition too many.
const SURPLUS: f64 = 1e-3;
/// The factors on the constants that have no guess, for further starts.
const OTHER_STARTS: [f64; 5] = [0.1, 10.0, -1.0, 0.01, 100.0];
/// A fit whose misfit is under this share of the readings' spread is in the right basin.
const CLOSE: f64 = 0.03;
/// So is one that leaves noise under this share.
const NOISY: f64 = 0.3;

/// A plan under which the equations have exactly one solution. `system` is that of the user's problem.
pub fn plan(job: &Job, system: &System) -> Result<Plan, Setback> {
    let mut plan = Plan::new(system);
    // A march has all that it needs, and a surplus there can only be an equation for a function of time.
    let conflict = |plan: &Plan| {
        let problems = plan.split();
        let mut course = Course::new(job, plan, &problems)?;
        let is_constant =
            |&field: &usize| plan.problem.time().is_none_or(|t| !plan.problem.fields[field].axes.contains(&t));
        let has_faces =
            plan.problem.axes.iter().enumerate().any(|(a, axis)| !axis.periodic && Some(a) != plan.problem.time());
        if course.system.march.is_some() && !has_faces && plan.sought.iter().all(is_constant) {
            return Ok(0.0);
        }
        let point = course.point(start::parameters(system, plan, plan)?, course.rough_target(), Some(SURPLUS), None)?;
        let imbalances = point.checked.iter().flat_map(|(check, ..)| &check.persistent);
        Ok(imbalances.map(|(_, imbalance)| *imbalance).sum::<f64>())
    };
    let mut worst = match conflict(&plan) {
        Err(Setback::Refused(fault)) => {
            let completed = plan.with_faces(system);
            match conflict(&completed) {
                Ok(worst) => {
                    plan = completed;
                    worst
                }
                Err(_) => return Err(Setback::Refused(fault)),
            }
        }
        Err(Setback::Stopped) => return Err(Setback::Stopped),
        other => other.unwrap_or(0.0),
    };
    while worst > 0.0 {
        let start = start::parameters(system, &plan, &plan)?;
        let declared = plan.sought.iter().zip(&start.values).filter(|(field, _)| **field < plan.declared());
        let released = declared.map(|(&field, &value)| plan.released(field, value));
        let tried = released.filter_map(|plan| Some((conflict(&plan).ok()?, plan)));
        let Some(best) = tried.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|best| best.0 < worst) else { break };
        (worst, plan) = best;
    }
    Ok(plan)
}

/// The best of the rough fits, up to the first that convinces.
pub fn basin<'a>(
    job: &'a Job,
    system: &System,
    plan: &'a Plan,
    problems: &'a [Problem; 2],
) -> Result<Descent<'a>, Setback> {
    let (first, course) = (start::parameters(system, plan, plan)?, Course::new(job, plan, problems)?);
    let is_linear = course.is_linear();
    let march = course.system.march.filter(|march| march.start < march.end && !is_linear);
    let is_free = |field: usize| field < plan.declared() && plan.problem.fields[field].guess.is_none();
    let scaled = |factor: f64| {
        let mut parameters = first.clone();
        for (index, &field) in plan.sought.iter().enumerate().filter(|(_, field)| is_free(**field)) {
            parameters.values[index] *= factor;
            parameters.floors[field] *= factor.abs();
        }
        parameters
    };
    // `None` stands for a fit through ever longer times. What oscillates needs it, so it goes first there.
    let mut attempts = vec![Some(1.0)];
    march.into_iter().for_each(|march| attempts.insert(usize::from(march.smooths), None));
    attempts
        .extend(OTHER_STARTS.map(Some).into_iter().filter(|_| !is_linear && plan.sought.iter().any(|f| is_free(*f))));

    let mut best: Result<Descent, Setback> = Err(Setback::Stopped);
    for attempt in attempts {
        if best.as_ref().is_ok_and(is_convincing) || job.control.stopped() {
            break;
        }
        let parameters = match (attempt, &best) {
            (None, _) => march.and_then(|march| lengthened(job, system, plan, march.axis)),
            (Some(factor), Ok(best)) if factor < 0.0 && best.keeps_any_sign() => None,
            (Some(factor), _) => Some(scaled(factor)),
        };
        let Some(parameters) = parameters else { continue };
        best = match (best, approach(job, plan, problems, parameters)) {
            (Ok(best), Ok(new)) if new.point.misfit() < 0.99 * best.point.misfit() => Ok(new),
            (Err(_), Ok(new)) => Ok(new),
            (Err(Setback::Stopped), first_fault) => first_fault,
            (best, _) => best,
        };
    }
    best
}

fn approach<'a>(
    job: &'a Job,
    plan: &'a Plan,
    problems: &'a [Problem; 2],
    parameters: Parameters,
) -> Result<Descent<'a>, Setback> {
    let mut course = Course::new(job, plan, problems)?;
    let point = course.point(parameters, course.rough_target(), None, None)?;
    let mut descent = Descent::new(course, point);
    descent.approach();
    Ok(descent)
}

fn is_convincing(descent: &Descent) -> bool {
    let (point, readings) = (&descent.point, &descent.course.readings);
    let is_blind = point.reduced(point.parameters.level).seen().next().is_none() && !point.parameters.modes.is_empty();
    let is_under = |share: f64| point.misfit() <= share * readings.spread();
    (!is_blind && resolution::is_negligible(point, readings))
        || is_under(CLOSE)
        || (is_under(NOISY) && readings.is_noise(&point.linear.residual))
}

/// Whether a fit explains so little that it is more likely a false minimum than the best.
pub fn is_poor(point: &Point, readings: &Readings) -> bool {
    let (share, count) = (point.misfit() / readings.spread(), readings.count() as f64);
    let is_significant = -2.0 * count * share.ln() > 10.0 + 5.0 * point.parameters.count(point.parameters.level) as f64;
    let is_noise =
        readings.is_noise(&point.linear.residual) && (is_significant || point.misfit() < CLOSE * point.linear.unit);
    share > 0.5 && !is_noise && !resolution::is_negligible(point, readings)
}

/// Fits the earliest readings, then those of twice the time, and so on to half of it.
fn lengthened(job: &Job, system: &System, plan: &Plan, time: usize) -> Option<Parameters> {
    let (axis, times) = (&plan.problem.axes[time], Readings::new(&plan.problem).times(time));
    let earliest = times.get(2 * plan.sought.len() + 3)?;
    let ends = (1..30).rev().map(|halvings| axis.low + axis.length() / 2f64.powi(halvings));
    let mut found: Option<Parameters> = None;
    for end in ends.filter(|end| end >= earliest) {
        let early = plan.until(time, end);
        let problems = early.split();
        let fit = |parameters| approach(job, &early, &problems, parameters).ok();
        let carried = found.take().and_then(fit);
        let fresh = match carried.as_ref().is_some_and(is_convincing) {
            true => None,
            false => start::parameters(system, plan, &early).ok().and_then(fit),
        };
        let best = carried.into_iter().chain(fresh).min_by(|a, b| a.point.misfit().total_cmp(&b.point.misfit()));
        found = best.map(|best| best.point.parameters);
    }
    found
}
