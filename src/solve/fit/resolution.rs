//! How finely the readings resolve the sought functions.

use super::parameters::Parameters;
use super::point::Point;
use super::readings::Readings;
use crate::linalg::Extremes;

/// The highest degree of a sought function.
const MOST_LEVEL: usize = 96;
/// Each parameter costs a linear solve in every step, and a number for every reading: at most 240 MB of those.
const MOST_PARAMETERS: usize = 500;
const MOST_ENTRIES: usize = 30_000_000;
/// A misfit of this many times the solution's own error may be that error.
const ERROR_MARGIN: f64 = 3.0;
/// Noise alone rarely lets more modes lower the misfit, for each spare reading, to this share.
const CLEARLY_BETTER: f64 = 0.5;
/// A series ends by itself if its last two levels lower the misfit by this factor.
const ABRUPT: f64 = 1e4;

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

/// The Bayesian information criterion of a level, for noise no less than the stated one and `floor`.
pub fn score(point: &Point, level: usize, floor: f64, readings: &Readings) -> f64 {
    let count = readings.count() as f64;
    let noise = floor.max(if readings.has_sigma { count.sqrt() } else { 0.0 });
    let (misfit, spare) = best_at(point, level, readings);
    let ratio = (misfit / noise).powi(2);
    let surprise = count * (2.0 * noise.ln() + if ratio < 1.0 { ratio - 1.0 } else { ratio.ln() });
    // With few readings to spare, a small misfit is no merit.
    surprise + (count - spare as f64) * (count.ln().max(2.0)) * (count / spare as f64)
}

pub fn lowest_that_fits(point: &Point, readings: &Readings) -> usize {
    let scores = (0..=point.parameters.reach).map(|level| (level, score(point, level, point.linear.floor(), readings)));
    scores.argmin(|&(_, score)| score).map_or(0, |(level, _)| level)
}

/// Whether the misfit is the solution's own error, or within the stated noise.
pub fn is_negligible(point: &Point, readings: &Readings) -> bool {
    let (misfit, spare) = best_at(point, point.parameters.level, readings);
    is_exact(point, readings) || readings.is_within_sigma(misfit, spare)
}

/// Whether it is negligible, or looks like noise.
pub fn is_explained(point: &Point, readings: &Readings) -> bool {
    is_negligible(point, readings) || readings.is_noise(&point.linear.residual)
}

/// Whether the misfit may be nothing but the solution's own error.
pub fn is_exact(point: &Point, readings: &Readings) -> bool {
    best_at(point, point.parameters.level, readings).0 <= ERROR_MARGIN * point.linear.floor()
}

/// A level whose best fit differs from the present one's by about the error of ending the series here.
/// There is none if noise ends it, or if it ends by itself.
pub fn rival(point: &Point, readings: &Readings) -> Option<usize> {
    let deviation = |level: usize| {
        let (misfit, spare) = best_at(point, level, readings);
        misfit / (spare.saturating_sub(3) as f64).sqrt()
    };
    let (now, is_exact) = (point.parameters.level, is_exact(point, readings));
    if readings.has_sigma && !is_exact && is_negligible(point, readings) {
        return None;
    }
    let own = deviation(now);
    let finer = (now + 1..=point.parameters.reach).find(|&level| deviation(level) < CLEARLY_BETTER * own);
    // Where finer modes are too faint to see, the last visible ones stand in for them.
    finer.or(now.checked_sub(2).filter(|&lower| is_exact && deviation(lower) < ABRUPT * own))
}
