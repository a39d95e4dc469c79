//! The error of each field, unknown, eigenvalue and report of a level.

use super::uniqueness::SUSPICIOUS;
use super::{Cause, Control, Level, Weakest};
use crate::diagnostic::Diagnostic;
use crate::expr::FieldId;
use crate::linalg::Extremes;
use crate::model::Solution;
use crate::query::{self, Distance, Gap, Reported};
use crate::statement::Statement;
use std::cell::OnceCell;

/// A probe of few terms, or at sampled points, underrates the amplification by up to this.
const BOUND_SAFETY: f64 = 2.0;
/// Rounding error in a residual is rough, so a bound under the first of these may overrate it by the second.
const ROUGH_BOUND: (f64, f64) = (1e-10, 100.0);
/// A change this many times the accuracy of both solutions is not their discretisation's.
const NOISE: f64 = 1e4;
/// The error of a number, as a share of its natural size, that refinement aims at if the number is that small;
/// and that is put down to rounding once refinement has ended. Derivatives and long marches lose three digits.
const ROUNDING: [f64; 2] = [1e-15, 1e-12];
/// The same, as shares of the tolerance, for a number that cannot be told from zero.
const CLOSER: [f64; 2] = [1e-4, 1e-2];
/// With no more coefficients than this, a solve takes milliseconds, so it looks for a faint number down to rounding.
const CHEAP: usize = 2000;

/// A level's distances from its rivals; or if it has none, from the level before.
#[derive(Default)]
pub struct Comparison {
    /// Each with the factor that makes an error of it.
    distance: Option<Distance>,
    /// The solution, if the next level may be compared with it.
    kept: Option<Solution>,
    /// Whether the distance is from the level before.
    has_witness: bool,
    /// The changes before any allowance for erratic ones.
    changes: Vec<f64>,
    reported: Reported,
    /// [`query::variation`], which only a faint number needs.
    variation: OnceCell<f64>,
}

impl Comparison {
    pub fn new(
        statement: &Statement,
        level: &Level,
        last: Self,
        tolerance: f64,
        control: &Control,
    ) -> Result<Self, Diagnostic> {
        let (problem, stopped) = (statement.problem, || control.stopped());
        let Self { kept: witness, changes: before, reported, .. } = last;
        let mut this = Self { reported, ..Self::default() };
        if level.rivals.is_empty() && level.is_checked() {
            let has_numbers = !problem.reports.is_empty() || problem.fields.iter().any(|field| field.axes.is_empty());
            let is_fine = tolerance < ROUGH_BOUND.0 && level.residual < ROUGH_BOUND.0 && witness.is_some();
            let earlier = witness.as_ref().map_or(&level.modes[..], std::slice::from_ref);
            let distance = (has_numbers || is_fine)
                .then(|| query::distance_after(&mut this.reported, problem, [earlier, &level.modes], &stopped));
            (this.distance, this.has_witness) = (distance.transpose()?, witness.is_some());
            this.kept = level.modes.first().cloned();
        }
        for rival in &level.rivals {
            let mut distance =
                query::distance_after(&mut this.reported, problem, [&rival.modes, &level.modes], &stopped)?;
            distance.gaps_mut().for_each(|gap| gap.difference *= rival.factor);
            if let Some(sum) = &this.distance {
                distance.gaps_mut().zip(sum.gaps()).for_each(|(gap, earlier)| gap.difference += earlier.difference);
            }
            this.distance = Some(distance);
        }
        if let (Some(distance), Some(rival)) = (&mut this.distance, level.rivals.first()) {
            this.changes = distance.gaps().map(|gap| gap.difference).collect();
            let is_steady = statement.origin().is_none();
            for (gap, before) in distance.gaps_mut().zip(before.into_iter().chain(std::iter::repeat(0.0))) {
                // With a jump that no cut follows, or with noise in the data, each change is one random draw, and
                // drawing until one is small would be cheating.
                let is_noise = gap.difference > (NOISE * rival.accuracy * gap.size.max(gap.natural)).max(before / 10.0);
                if (is_steady && is_noise) || rival.is_erratic {
                    gap.difference = 2.0 * gap.difference.max(before);
                }
            }
        }
        Ok(this)
    }
}

pub struct Estimate {
    /// The parts of the fields' relative error.
    pub terms: Vec<(Cause, f64)>,
    /// The field that changed most.
    pub field: FieldId,
    /// Each with its whole error as its difference.
    pub numbers: Vec<Gap>,
    /// The largest relative error of a field or a number.
    pub error: f64,
    /// The same if no number is excused for being faint. Refinement goes on while it is above the tolerance.
    pub demand: f64,
}

impl Estimate {
    /// `weakest` is what the policy has found, if the level does not know its own amplification.
    pub fn new(
        statement: &Statement,
        level: &Level,
        comparison: &Comparison,
        weakest: Option<&Weakest>,
        tolerance: f64,
    ) -> Self {
        let Distance { fields, numbers } = comparison.distance.clone().unwrap_or_default();
        let worst = fields.iter().argmax(|gap| gap.relative(tolerance));
        let change = worst.map_or(0.0, |gap| gap.relative(tolerance));
        let field = worst.and_then(|gap| statement.problem.fields.iter().position(|field| field.name == gap.name));

        let (mut terms, probed) = (level.shared.clone(), weakest.map(|weakest| weakest.amplification));
        terms.push((Cause::Rounding, f64::EPSILON * level.amplification.or(probed).unwrap_or(1.0).max(1.0)));
        let (mut truncation, mut share_of_change, mut weak) = (level.truncation, 1.0, 0.0);
        if level.rivals.is_empty() {
            let mut bound = probed.map_or(f64::INFINITY, |amplification| BOUND_SAFETY * amplification * level.residual);
            if bound <= ROUGH_BOUND.0 && comparison.has_witness && comparison.distance.is_some() {
                bound = (2.0 * change).clamp(bound / ROUGH_BOUND.1, bound);
            }
            // A number is taken to follow the fields as it did from the witness, with a digit to spare.
            (truncation, share_of_change) = (bound.max(level.residual), (10.0 * bound / change).min(1.0));
            terms.push((Cause::Change, bound));
        } else {
            // An iteration need not find what the equations barely see, so there a small change proves nothing.
            let hidden = weakest.map_or(0.0, |it| it.amplification * level.residual * it.share.unwrap_or(1.0));
            let is_suspicious = probed.is_some_and(|amplification| amplification > SUSPICIOUS);
            terms.extend([
                (Cause::Change, change.max(truncation)),
                (if is_suspicious { Cause::Rounding } else { Cause::Iteration }, hidden),
            ]);
            weak = hidden;
        }
        terms.iter_mut().filter(|(_, size)| size.is_nan()).for_each(|(_, size)| *size = f64::INFINITY);
        let of_fields = terms.iter().map(|(_, size)| *size).fold(0.0, f64::max);
        let is_shared = |(cause, _): &&(Cause, f64)| !matches!(cause, Cause::Change | Cause::Unchecked);
        let shared = terms.iter().filter(is_shared).map(|(_, size)| *size).fold(0.0, f64::max);
        let rounding = terms.iter().filter(|it| it.0 == Cause::Rounding).map(|it| it.1).fold(0.0, f64::max);

        let with_error = |gap: Gap| {
            // What the equations magnify has the weakest function's shape, however small the number is.
            let offset = rounding.max(weak) * gap.sensitivity;
            let change = share_of_change * gap.difference;
            let parts = [change, shared * gap.size, offset, truncation * gap.sensitivity, gap.noise];
            let error =
                parts.into_iter().map(|part| if part.is_nan() { f64::INFINITY } else { part }).fold(0.0, f64::max);
            Gap { difference: error, ..gap }
        };
        let mut numbers: Vec<Gap> = numbers.into_iter().map(with_error).collect();
        let variation = || {
            *comparison.variation.get_or_init(|| query::variation(statement.problem, &level.modes[0]).unwrap_or(1.0))
        };
        let closer = [if level.unknowns > CHEAP { CLOSER[0] } else { 0.0 }, CLOSER[1]];
        let [demand, error] = [0, 1].map(|lenience| {
            let relative = |number: &Gap| {
                let own = number.over(number.size);
                let faint = if number.may_be_zero() { closer[lenience] * variation() } else { 0.0 };
                let floor = number.natural * (ROUNDING[lenience] / tolerance).max(faint).min(1.0);
                if own <= tolerance { own } else { number.over(number.size.max(floor)) }
            };
            numbers.iter().map(relative).fold(of_fields, f64::max)
        });
        // The change in a number that is down to rounding is one random draw; that in its fields is a mean of many.
        for number in numbers.iter_mut().filter(|number| number.over(number.size) > tolerance) {
            number.difference = number.difference.max(change.min(ROUNDING[1]) * number.natural);
        }
        Self { terms, field: field.unwrap_or(0), numbers, error, demand }
    }

    /// That of the largest part of the fields' error.
    pub fn cause(&self) -> Cause {
        let persists = self.terms.iter().filter(|(cause, _)| matches!(cause, Cause::Residual(_))).argmax(|it| it.1);
        let unchecked = self.terms.iter().find(|(cause, _)| *cause == Cause::Unchecked);
        unchecked.or(persists).or(self.terms.iter().argmax(|(_, size)| *size)).map_or(Cause::Unchecked, |it| it.0)
    }

    /// Whether some number has moved since an earlier level by over twice the error that it had there.
    pub fn contradicts(&self, earlier: &Self) -> bool {
        let mut pairs = self.numbers.iter().zip(&earlier.numbers);
        pairs.any(|(new, old)| new.name == old.name && (new.size - old.size).abs() > 2.0 * old.difference)
    }

    /// The largest part of the fields' error that has this cause.
    pub fn part(&self, cause: Cause) -> f64 {
        self.terms.iter().filter(|(own, _)| *own == cause).map(|(_, size)| *size).fold(0.0, f64::max)
    }

    /// The absolute errors that are known, by name. The modes' eigenvalues share theirs.
    pub fn errors(&self) -> Vec<(String, Vec<f64>)> {
        let named = |run: &[Gap]| (run[0].name.clone(), run.iter().map(|gap| gap.difference).collect::<Vec<_>>());
        let all = self.numbers.chunk_by(|a, b| a.name == b.name).map(named);
        all.filter(|(_, errors)| errors.iter().all(|error| error.is_finite())).collect()
    }
}
