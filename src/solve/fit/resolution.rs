//! How finely the readings resolve the sought functions.

use super::descent::Point;
use super::parameters::Parameters;
use super::readings::Readings;

/// The highest degree of a sought function.
const MOST_LEVEL: usize = 96;
/// Each parameter costs a linear solve in every step, and a number for every reading: at most 240 MB of those.
const MOST_PARAMETERS: usize = 500;
const MOST_ENTRIES: usize = 30_000_000;
/// A misfit of this many times the solution's own error may be that error.
const ERROR_MARGIN: f64 = 3.0;

fn reach(parameters: &mut Parameters, level: usize, readings: &Readings) {
    let count = readings.count().max(1);
    parameters.reach_to(level.min(MOST_LEVEL), MOST_PARAMETERS.min(MOST_ENTRIES / count).min(count + 8));
}

/// Adds modes beyond the present level, so that a fit shows whether they would help.
pub fn look_ahead(parameters: &mut Parameters, readings: &Readings) {
    reach(parameters, parameters.reach.max(parameters.level + (parameters.level / 2).max(4)), readings);
}

pub fn look_twice_as_far(parameters: &mut Parameters, readings: &Readings) {
    reach(parameters, 2 * parameters.reach, readings);
}

/// The misfit of the best fit at a level, and how many readings it leaves to spare.
pub fn best_at(point: &Point, level: usize, readings: &Readings) -> (f64, usize) {
    let reduced = point.reduced(level);
    (point.linear.merit(&reduced.step(0.0)), readings.count().saturating_sub(reduced.directions.len()))
}

/// By the Bayesian information criterion, for noise no less than the stated one and the solution's error.
pub fn lowest_that_fits(point: &Point, readings: &Readings) -> usize {
    let count = readings.count() as f64;
    let noise = point.linear.floor().max(if readings.has_sigma { count.sqrt() } else { 0.0 });
    let score = |level: usize| {
        let (misfit, spare) = best_at(point, level, readings);
        let ratio = (misfit / noise).powi(2);
        let surprise = count * if ratio < 1.0 { ratio - 1.0 } else { ratio.ln() };
        // With few readings to spare, a small misfit is no merit.
        surprise + (count - spare as f64) * (count.ln().max(2.0)) * (count / spare as f64)
    };
    let scores = (0..=point.parameters.reach).map(|level| (level, score(level)));
    scores.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(level, _)| level)
}

/// Whether the misfit is the solution's own error, or within the stated noise.
pub fn is_negligible(point: &Point, readings: &Readings) -> bool {
    let (misfit, spare) = best_at(point, point.parameters.level, readings);
    misfit <= ERROR_MARGIN * point.linear.floor() || readings.is_within_sigma(misfit, spare)
}

/// Whether it is negligible, or looks like noise.
pub fn is_explained(point: &Point, readings: &Readings) -> bool {
    is_negligible(point, readings) || readings.is_noise(&point.linear.residual)
}

/// The lowest level above the present one that fits clearly better, where only the solution's accuracy has kept
/// the fit from taking it.
pub fn finer(point: &Point, readings: &Readings) -> Option<usize> {
    let variance = |level: usize| {
        let (misfit, spare) = best_at(point, level, readings);
        misfit.powi(2) / spare.saturating_sub(2) as f64
    };
    let (now, is_hidden) =
        (point.parameters.level, readings.has_sigma && point.linear.floor().powi(2) < readings.count() as f64);
    let own = variance(now);
    (now + 1..=point.parameters.reach).filter(|_| !is_hidden).find(|&level| variance(level) < 0.1 * own)
}
