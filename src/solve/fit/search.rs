//! Finds the basin of the best fit, at low accuracy: from several starts, and through ever longer times.

use super::course::Course;
use super::descent::Descent;
use super::multistart::Multistart;
use super::parameters::{Family, Parameters};
use super::plan::{Parts, Plan};
use super::point::Point;
use super::readings::Readings;
use super::{Job, resolution, start};
use crate::expr::AxisId;
use crate::form::grid::adapt::Setback;
use crate::form::grid::system::System;

/// A fit whose misfit is under this share of the readings' spread is close.
const CLOSE: f64 = 0.03;
/// One that leaves noise under this share is in the right basin.
pub const NOISY: f64 = 0.3;
/// A misfit of this many times the stated noise is far above it: users know their noise to a factor of two.
const FAR_ABOVE: f64 = 2.0;
/// Through ever longer times, so many of the first spans may be scanned.
const SCANNED_SPANS: usize = 4;
/// A function of up to this level is simple enough.
const FEW_LEVELS: usize = 4;
/// Families compete up to this level, since the wrong one would need ever more.
const TRIAL_LEVELS: usize = 14;

/// The best of the rough fits, up to the first that convinces.
pub fn basin<'a>(job: &'a Job, system: &System, plan: &'a Plan, parts: &'a Parts) -> Result<Descent<'a>, Setback> {
    let (first, mut course) = (start::parameters(system, plan, plan)?, Course::new(job, plan, parts)?);
    let is_linear = course.is_linear();
    let march = course.system.march.filter(|march| march.start < march.end && !is_linear);
    // What oscillates has many false minima, so there the early readings go first.
    let mut times = vec![None];
    march.into_iter().for_each(|march| times.insert(usize::from(march.smooths), Some(march.axis)));
    let mut search = Multistart::new(&mut course, parts, Err(Setback::Stopped));
    for time in times {
        if !search.best.as_ref().is_ok_and(is_close) && !job.control.stopped() {
            let start = time.map_or_else(|| Some(first.clone()), |time| lengthened(job, system, plan, time, &first));
            start.into_iter().for_each(|start| search.descend(start));
        }
    }
    let is_settled = is_linear || search.best.as_ref().is_ok_and(is_convincing);
    if is_settled { search.best } else { search.widened(&first) }.map(|best| simplest(best, parts))
}

/// Tries the other families for sought values on a face, and keeps the one that says the most with the least.
fn simplest<'a>(mut best: Descent<'a>, parts: &'a Parts) -> Descent<'a> {
    for family in [Family::Kept, Family::Free].into_iter().filter(|_| !parts.faces.equations.is_empty()) {
        let Descent { point, course, .. } = &best;
        // Polynomials make the solution singular at the edges, which is dear if waves carry that along.
        let is_cheap = course.system.march.is_none_or(|march| march.smooths);
        let is_simple = point.parameters.level <= FEW_LEVELS || !is_cheap;
        if family == point.parameters.family || (is_simple && resolution::is_explained(point, &course.readings)) {
            continue;
        }
        if let Ok(other) = approach(course.job, course.plan, parts, point.parameters.restarted(family)) {
            let floor = point.linear.floor().max(other.point.linear.floor());
            let score = |point: &Point| resolution::score(point, point.parameters.level, floor, &course.readings);
            best = if score(&other.point) < score(point) { other } else { best };
        }
    }
    if std::mem::replace(&mut best.ceiling, usize::MAX) == TRIAL_LEVELS {
        best.approach();
    }
    best
}

pub fn approach<'a>(
    job: &'a Job,
    plan: &'a Plan,
    parts: &'a Parts,
    parameters: Parameters,
) -> Result<Descent<'a>, Setback> {
    let mut course = Course::new(job, plan, parts)?;
    let point = course.first_point(parameters, None)?;
    let mut descent = Descent::new(course, point);
    if !parts.faces.equations.is_empty() {
        descent.ceiling = TRIAL_LEVELS;
    }
    descent.approach();
    Ok(descent)
}

/// Whether nothing is left that another start could explain.
pub fn is_convincing(descent: &Descent) -> bool {
    let (point, readings) = (&descent.point, &descent.course.readings);
    let is_blind = point.reduced(point.parameters.level).seen().next().is_none() && !point.parameters.modes.is_empty();
    (!is_blind && resolution::is_negligible(point, readings))
        || (excess(point, readings).is_none() && leaves_noise(point, readings))
}

/// Whether it convinces, or explains nearly all of readings whose `sigma` does not speak against it.
pub fn is_close(descent: &Descent) -> bool {
    let (point, readings) = (&descent.point, &descent.course.readings);
    is_convincing(descent) || (point.misfit() <= CLOSE * readings.spread() && excess(point, readings).is_none())
}

/// Whether what is left looks like noise, and is small beside what is explained.
pub fn leaves_noise(point: &Point, readings: &Readings) -> bool {
    point.misfit() <= NOISY * readings.spread() && readings.is_noise(&point.linear.residual)
}

/// The misfit as a multiple of the stated noise, if it is far above that.
pub fn excess(point: &Point, readings: &Readings) -> Option<f64> {
    let (misfit, spare) = resolution::best_at(point, point.parameters.level, readings);
    let ratio = misfit / (spare.max(1) as f64).sqrt();
    (readings.has_sigma && ratio > FAR_ABOVE && !resolution::is_negligible(point, readings)).then_some(ratio)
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
fn lengthened(job: &Job, system: &System, plan: &Plan, time: AxisId, first: &Parameters) -> Option<Parameters> {
    let (axis, times) = (&plan.problem.axes[time], Readings::new(job.problem, &plan.problem.axes).times(time));
    // The first span has a few readings to spare, at several times.
    let earliest = times.get(plan.sought.len() + 3)?.max(times.chunk_by(f64::eq).nth(3)?[0]);
    let ends = (1..30).rev().map(|halvings| axis.low + axis.length() / 2f64.powi(halvings));
    // A span in which next to nothing happens would only fit noise.
    let scatter = |end: f64| {
        let readings = Readings::new(job.problem, &plan.until(time, end).problem.axes);
        readings.spread() / (readings.count() as f64).sqrt()
    };
    let whole = scatter(axis.high);
    let mut found: Option<Parameters> = None;
    for (index, end) in ends.filter(|end| *end >= earliest && scatter(*end) > CLOSE * whole).enumerate() {
        let early = plan.until(time, end);
        let parts = early.split().ok()?;
        let mut course = Course::new(job, &early, &parts).ok()?;
        // Starts that suit so short a time are fast ones, which make a nonlinear wave dear to solve.
        let is_cheap = course.system.is_linear || plan.problem.axes.len() == 1;
        let faster = start::parameters(system, plan, &early).ok().filter(|_| is_cheap && plan.unguessed().count() > 0);
        let scans = index < SCANNED_SPANS && course.system.march.is_some_and(|march| !march.smooths);
        let mut search = Multistart::new(&mut course, &parts, Err(Setback::Stopped));
        for parameters in [found.take(), Some(first.clone()), faster.clone()].into_iter().flatten() {
            if !search.best.as_ref().is_ok_and(is_close) {
                search.descend(parameters);
            }
        }
        for (faster, (index, _)) in faster.iter().filter(|_| scans).cycle().zip(plan.unguessed()) {
            if !search.best.as_ref().is_ok_and(is_close) {
                search.scan(first, index, [first.values[index], faster.values[index]]);
            }
        }
        found = search.best.ok().map(|best| best.point.parameters);
    }
    found
}
