//! Finds the basin of the best fit, at low accuracy: from several starts, and through ever longer times.

use super::course::Course;
use super::descent::Descent;
use super::parameters::{Family, Parameters};
use super::plan::{Parts, Plan};
use super::point::Point;
use super::readings::Readings;
use super::{Job, resolution, start};
use crate::expr::AxisId;
use crate::linalg::Extremes;
use crate::solve::grid::adapt::Setback;
use crate::solve::grid::system::System;

/// The factors on the constants that have no guess, for further starts.
const OTHER_STARTS: [f64; 5] = [0.1, 10.0, -1.0, 0.01, 100.0];
/// A fit whose misfit is under this share of the readings' spread is in the right basin.
const CLOSE: f64 = 0.03;
/// So is one that leaves noise under this share.
const NOISY: f64 = 0.3;

/// A scan goes up by this factor, from so many times under the start to so many times over it.
const SCAN_FACTOR: f64 = 1.12;
const SCAN_RANGE: (f64, f64) = (3.0, 200.0);
/// Through ever longer times, so many of the first spans may be scanned.
const SCANNED_SPANS: usize = 4;
/// A function of up to this level is simple enough.
const FEW_LEVELS: usize = 4;
/// Families compete up to this level, since the wrong one would need ever more.
const TRIAL_LEVELS: usize = 14;

/// A way to find a start.
#[derive(Clone, Copy)]
enum Attempt {
    Scaled(f64),
    Lengthened(AxisId),
    Scanned,
}

/// The best of the rough fits, up to the first that convinces.
pub fn basin<'a>(job: &'a Job, system: &System, plan: &'a Plan, parts: &'a Parts) -> Result<Descent<'a>, Setback> {
    let (first, mut course) = (start::parameters(system, plan, plan)?, Course::new(job, plan, parts)?);
    let is_linear = course.is_linear();
    let march = course.system.march.filter(|march| march.start < march.end && !is_linear);
    let mut attempts = vec![Attempt::Scaled(1.0)];
    // What oscillates has many false minima, so there the early readings go first.
    march.into_iter().for_each(|march| attempts.insert(usize::from(march.smooths), Attempt::Lengthened(march.axis)));
    if !is_linear && plan.unguessed().next().is_some() {
        attempts.extend(course.system.march.is_none().then_some(Attempt::Scanned));
        attempts.extend(OTHER_STARTS.map(Attempt::Scaled));
    }

    let mut best: Result<Descent, Setback> = Err(Setback::Stopped);
    for attempt in attempts {
        if best.as_ref().is_ok_and(is_convincing) || job.control.stopped() {
            break;
        }
        let parameters = match attempt {
            Attempt::Scaled(factor) if factor < 0.0 && best.as_ref().is_ok_and(Descent::keeps_any_sign) => None,
            Attempt::Scaled(factor) => Some(scaled(plan, &first, factor)),
            Attempt::Lengthened(time) => lengthened(job, system, plan, time, &first),
            Attempt::Scanned => scanned(&mut course, &first, &first),
        };
        let Some(parameters) = parameters else { continue };
        best = match (best, approach(job, plan, parts, parameters)) {
            (Ok(best), Ok(new)) if new.point.misfit() < 0.99 * best.point.misfit() => Ok(new),
            (Err(_), Ok(new)) => Ok(new),
            (Err(Setback::Stopped), first_fault) => first_fault,
            (best, _) => best,
        };
    }
    best.map(|best| simplest(best, parts))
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

/// Multiplies the starts that the user did not guess.
fn scaled(plan: &Plan, first: &Parameters, factor: f64) -> Parameters {
    let mut parameters = first.clone();
    for (index, field) in plan.unguessed() {
        parameters.values[index] *= factor;
        parameters.floors[field] *= factor.abs();
    }
    parameters
}

/// Among waves the right basin is narrow, so this tries close multiples of one unguessed start after another.
/// It goes upwards, and so meets a frequency before its aliases. The range ends well above `fast`.
fn scanned(course: &mut Course, first: &Parameters, fast: &Parameters) -> Option<Parameters> {
    let (mut best, spread, plan) = ((f64::INFINITY, None), course.readings.spread(), course.plan);
    for (index, _) in plan.unguessed() {
        let (low, high) = (first.values[index].min(fast.values[index]), first.values[index].max(fast.values[index]));
        let values = std::iter::successors(Some(low / SCAN_RANGE.0), |value| Some(value * SCAN_FACTOR));
        for value in values.take_while(|value| *value < high * SCAN_RANGE.1) {
            let mut parameters = first.clone();
            parameters.values[index] = value;
            let Ok(point) = course.first_point(parameters, None) else { continue };
            let step = point.reduced(0).step_within(|step| step[index].abs() < SCAN_FACTOR - 1.0);
            let promise = point.linear.merit(&step);
            if promise < NOISY * spread {
                return Some(point.parameters);
            } else if promise < best.0 {
                best = (promise, Some(point.parameters));
            }
        }
    }
    best.1
}

fn approach<'a>(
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
        let scan = std::iter::once_with(|| scanned(&mut course, first, faster.as_ref().filter(|_| scans)?));
        let mut best: Option<Point> = None;
        for parameters in [found.take(), Some(first.clone()), faster.clone()].into_iter().chain(scan).flatten() {
            let Ok(fit) = approach(job, &early, &parts, parameters) else { continue };
            let is_done = is_convincing(&fit);
            best = best.into_iter().chain([fit.point]).argmin(|point| point.misfit());
            if is_done {
                break;
            }
        }
        found = best.map(|best| best.parameters);
    }
    found
}
