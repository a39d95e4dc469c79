//! The wider search, for a fit that leaves more than noise: a multistart that descends only from promising trials.
//!
//! Each round scans one sought field after another from the best fit so far, and then draws all of them at random.
//! A number is tried at multiples of its start, and at its [`places`](start::places) if it has any.

use super::course::Course;
use super::descent::Descent;
use super::parameters::Parameters;
use super::plan::Parts;
use super::search::{self, NOISY};
use super::start;
use crate::form::grid::adapt::Setback;
use fastrand::Rng;

/// A scan goes up by this factor, from so many times under the start to so many times over it. It meets the basin
/// of a frequency of up to about ten waves; the rounds shift it.
const SCAN_FACTOR: f64 = 1.12;
const SCAN_RANGE: (f64, f64) = (3.0, 200.0);
/// A draw multiplies a start by up to this, either way.
const DRAW_RANGE: f64 = 100.0;
/// Trials in a scan of places, and in a draw.
const TRIALS: usize = 32;
/// So many of their best are descended from.
const DESCENTS: usize = 3;
/// So many failed solves in a row end them.
const FAILURES: usize = 5;
const ROUNDS: usize = 8;
/// The work allowed, beside a fit that is close and beside one that is not: as a multiple of the work so far, and
/// at the least in coefficients evaluated, of which a second has about 2e7.
const BUDGETS: [(usize, usize); 2] = [(1, 10_000_000), (10, 60_000_000)];

/// Parameters, and how far a linearised step from them may move each of the first.
type Trial = (Parameters, Vec<f64>);

pub struct Multistart<'a, 'b> {
    course: &'b mut Course<'a>,
    parts: &'a Parts,
    pub best: Result<Descent<'a>, Setback>,
    /// The count of evaluations at which it ends.
    limit: usize,
    random: Rng,
}

impl<'a, 'b> Multistart<'a, 'b> {
    pub fn new(course: &'b mut Course<'a>, parts: &'a Parts, best: Result<Descent<'a>, Setback>) -> Self {
        Self { course, parts, best, limit: usize::MAX, random: Rng::with_seed(0) }
    }

    /// The best fit after all rounds, or the first that convinces.
    pub fn widened(mut self, first: &Parameters) -> Result<Descent<'a>, Setback> {
        let (plan, spent) = (self.course.plan, self.course.job.evaluations.get());
        let (multiple, least) = BUDGETS[usize::from(!self.best.as_ref().is_ok_and(search::is_close))];
        let size = self.best.as_ref().map_or(1000, |best| best.point.sweep.windows[0][0].values.len());
        self.limit = spent + (multiple * spent).max(least / size.max(100));
        let declared = || (0..plan.sought.len()).filter(|&index| plan.sought[index] < plan.declared());
        for _ in 0..ROUNDS {
            for index in declared() {
                let base = self.base(first);
                let places = start::places(self.course, &base, index, TRIALS, &mut self.random);
                let spacing = places.last().map_or(0.0, |last| (last - places[0]) / TRIALS as f64);
                self.screen(places.into_iter().map(|place| moved(&base, index, place, spacing)).collect());
            }
            for index in declared().filter(|&index| plan.problem.fields[plan.sought[index]].axes.is_empty()) {
                let start = first.values[index] * SCAN_FACTOR.powf(self.random.f64());
                self.scan(&self.base(first), index, [start; 2]);
            }
            let draws = (0..TRIALS).map(|_| self.drawn(first, declared())).collect();
            self.screen(draws);
        }
        self.best
    }

    /// Tries close multiples of one number, from below the lesser of `starts` to well above the greater. It goes
    /// upwards, and so meets a frequency before its aliases.
    pub fn scan(&mut self, base: &Parameters, index: usize, starts: [f64; 2]) {
        let (low, high) = (starts[0].abs().min(starts[1].abs()), starts[0].abs().max(starts[1].abs()));
        let sizes = std::iter::successors(Some(low / SCAN_RANGE.0), |size| Some(size * SCAN_FACTOR));
        let trial = |size: f64| moved(base, index, size.copysign(starts[0]), size * (SCAN_FACTOR - 1.0));
        self.screen(sizes.take_while(|size| size.is_normal() && *size < high * SCAN_RANGE.1).map(trial).collect());
    }

    pub fn descend(&mut self, parameters: Parameters) {
        let new = search::approach(self.course.job, self.course.plan, self.parts, parameters);
        self.best = match (std::mem::replace(&mut self.best, Err(Setback::Stopped)), new) {
            (Ok(best), Ok(new)) if new.point.misfit() < 0.99 * best.point.misfit() => Ok(new),
            (Err(_), Ok(new)) => Ok(new),
            (Err(Setback::Stopped), first_fault) => first_fault,
            (best, _) => best,
        };
    }

    fn is_done(&self) -> bool {
        self.course.job.control.stopped() || self.best.as_ref().is_ok_and(search::is_convincing)
    }

    fn base(&self, first: &Parameters) -> Parameters {
        self.best.as_ref().map_or(first, |best| &best.point.parameters).clone()
    }

    /// The start with each number at one of its places, or else times a factor that is more often mild.
    fn drawn(&mut self, first: &Parameters, indices: impl Iterator<Item = usize> + Clone) -> Trial {
        let (mut parameters, mut reaches) = (first.clone(), vec![1.0; self.course.plan.sought.len()]);
        for index in indices.clone() {
            let factor = DRAW_RANGE.powf(self.random.f64() - self.random.f64());
            let may_turn = !self.best.as_ref().is_ok_and(|best| best.keeps_sign[index]);
            parameters.values[index] *= if may_turn && self.random.usize(..4) == 0 { -factor } else { factor };
            parameters.floors[self.course.plan.sought[index]] *= factor;
        }
        for index in indices {
            if let [low, place, high] = start::places(self.course, &parameters, index, 3, &mut self.random)[..] {
                parameters.values[index] = self.random.choice([low, place, high]).unwrap_or(place);
                reaches[index] = (high - low) / TRIALS as f64 / parameters.scales()[index];
            }
        }
        (parameters, reaches)
    }

    /// Rates each trial by the misfit that a short linearised step promises. It descends at once from one that
    /// promises much, and at the end from the best of those that beat both neighbours.
    fn screen(&mut self, trials: Vec<Trial>) {
        let (mut rated, mut failures) = (Vec::new(), 0);
        for (parameters, reaches) in trials {
            if self.is_done() || failures == FAILURES || self.course.job.evaluations.get() > self.limit {
                break;
            }
            let Ok(point) = self.course.first_point(parameters, None).inspect_err(|_| failures += 1) else { continue };
            let is_short = |step: &[f64]| step.iter().zip(&reaches).all(|(length, reach)| length.abs() < *reach);
            let promise = point.linear.merit(&point.reduced(point.parameters.level).step_within(is_short));
            let spread = self.course.readings.spread();
            if promise < NOISY * self.best.as_ref().map_or(spread, |best| best.point.misfit().min(spread)) {
                self.descend(point.parameters);
            } else {
                rated.push((promise, point.parameters));
            }
            failures = 0;
        }
        let is_dip = |&k: &usize| rated[k.saturating_sub(1)..].iter().take(3).all(|other| other.0 >= rated[k].0);
        let mut dips: Vec<usize> = (0..rated.len()).filter(is_dip).collect();
        dips.sort_by(|&a, &b| rated[a].0.total_cmp(&rated[b].0));
        for (rank, k) in dips.into_iter().take(DESCENTS).enumerate() {
            let is_better = self.best.as_ref().map_or(true, |best| rated[k].0 < best.point.misfit());
            if !self.is_done() && (self.course.job.evaluations.get() <= self.limit || (rank == 0 && is_better)) {
                self.descend(rated[k].1.clone());
            }
        }
    }
}

/// A trial with one number at `value`, from which a step may move it by `spacing` and the others freely.
fn moved(base: &Parameters, index: usize, value: f64, spacing: f64) -> Trial {
    let (mut parameters, mut reaches) = (base.clone(), vec![f64::INFINITY; index + 1]);
    parameters.values[index] = value;
    reaches[index] = spacing / parameters.scales()[index];
    (parameters, reaches)
}
