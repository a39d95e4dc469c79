//! The error of each field, unknown, eigenvalue and report of a level.

use super::comparison::{Comparison, ROUGH_BOUND};
use super::uniqueness::SUSPICIOUS;
use super::{Cause, Level, Weakest};
use crate::expr::FieldId;
use crate::linalg::Extremes;
use crate::query::{Distance, Gap};
use crate::statement::Statement;

/// A probe of few terms, or at sampled points, underrates the amplification by up to this.
const BOUND_SAFETY: f64 = 2.0;
/// A bound under [`ROUGH_BOUND`] has overrated the error by up to this.
const ROUGHNESS: f64 = 100.0;
/// The error of a number, as a share of its natural size, that refinement aims at if the number is that small;
/// and that is put down to rounding once refinement has ended. Derivatives and long marches lose three digits.
const ROUNDING: [f64; 2] = [1e-15, 1e-12];
/// The same, as shares of the tolerance, for a number that cannot be told from zero.
const CLOSER: [f64; 2] = [1e-4, 1e-2];
/// With no more coefficients than this, a solve takes milliseconds, so it looks for a faint number down to rounding.
const CHEAP: usize = 2000;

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

        let amplification = level.amplification.or(weakest.map(|it| it.amplification)).unwrap_or(1.0);
        let unshared = Unshared::new(level, comparison, weakest, change);
        let mut terms = level.shared.clone();
        terms.extend([
            (Cause::Rounding, f64::EPSILON * amplification.max(1.0)),
            (Cause::Change, unshared.change),
            unshared.hidden,
        ]);
        terms.iter_mut().for_each(|(_, size)| *size = known(*size));
        let mut this = Self { terms, field: field.unwrap_or(0), numbers, error: 0.0, demand: 0.0 };

        let shared = this.largest(|cause| !matches!(cause, Cause::Change | Cause::Unchecked));
        // What the equations magnify has the weakest function's shape, however small a number is.
        let anywhere = this.part(Cause::Rounding).max(unshared.hidden.1).max(unshared.truncation);
        for gap in &mut this.numbers {
            let parts =
                [unshared.share_of_change * gap.difference, shared * gap.size, anywhere * gap.sensitivity, gap.noise];
            gap.difference = parts.into_iter().map(known).fold(0.0, f64::max);
        }
        let closer = [if level.unknowns > CHEAP { CLOSER[0] } else { 0.0 }, CLOSER[1]];
        [this.demand, this.error] = [0, 1].map(|lenience| {
            let faint = || closer[lenience] * comparison.variation(statement, level);
            let relative = |number| excused(number, tolerance, ROUNDING[lenience], faint);
            this.numbers.iter().map(relative).fold(this.of_fields(), f64::max)
        });
        // The change in a number that is down to rounding is one random draw; that in its fields is a mean of many.
        for number in this.numbers.iter_mut().filter(|number| number.over(number.size) > tolerance) {
            number.difference = number.difference.max(change.min(ROUNDING[1]) * number.natural);
        }
        this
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
        self.largest(|own| own == cause)
    }

    /// The relative error of the fields.
    pub fn of_fields(&self) -> f64 {
        self.largest(|_| true)
    }

    fn largest(&self, is_wanted: impl Fn(Cause) -> bool) -> f64 {
        self.terms.iter().filter(|(cause, _)| is_wanted(*cause)).map(|(_, size)| *size).fold(0.0, f64::max)
    }

    /// The absolute errors that are known, by name. The modes' eigenvalues share theirs.
    pub fn errors(&self) -> Vec<(String, Vec<f64>)> {
        let named = |run: &[Gap]| (run[0].name.clone(), run.iter().map(|gap| gap.difference).collect::<Vec<_>>());
        let all = self.numbers.chunk_by(|a, b| a.name == b.name).map(named);
        all.filter(|(_, errors)| errors.iter().all(|error| error.is_finite())).collect()
    }
}

/// What a level's rivals say of its error, or with none its residual.
struct Unshared {
    change: f64,
    /// What the residual leaves along the weakest function.
    hidden: (Cause, f64),
    /// A part of the fields that may be wrong in any shape.
    truncation: f64,
    /// The share of a number's change that is its error.
    share_of_change: f64,
}

impl Unshared {
    fn new(level: &Level, comparison: &Comparison, weakest: Option<&Weakest>, change: f64) -> Self {
        if level.rivals.is_empty() {
            let mut bound = weakest.map_or(f64::INFINITY, |it| BOUND_SAFETY * it.amplification * level.residual);
            if bound <= ROUGH_BOUND && comparison.has_witness && comparison.distance.is_some() {
                bound = (2.0 * change).clamp(bound / ROUGHNESS, bound);
            }
            // A number is taken to follow the fields as it did from the witness, with a digit to spare.
            let (truncation, share_of_change) = (bound.max(level.residual), (10.0 * bound / change).min(1.0));
            return Self { change: bound, hidden: (Cause::Rounding, 0.0), truncation, share_of_change };
        }
        // An iteration need not find what the equations barely see, so there a small change proves nothing.
        let hidden = weakest.map_or((Cause::Rounding, 0.0), |it| {
            let cause = if it.amplification > SUSPICIOUS { Cause::Rounding } else { Cause::Iteration };
            (cause, it.amplification * level.residual * it.share.unwrap_or(1.0))
        });
        Self { change: change.max(level.truncation), hidden, truncation: level.truncation, share_of_change: 1.0 }
    }
}

/// A number's error over its size; or if that misses the tolerance, over the share of its natural size that `rounding`
/// leaves it, or that is `faint` if it may be zero.
fn excused(number: &Gap, tolerance: f64, rounding: f64, faint: impl Fn() -> f64) -> f64 {
    match number.over(number.size) {
        own if own <= tolerance => own,
        _ => {
            let share = (rounding / tolerance).max(if number.may_be_zero() { faint() } else { 0.0 });
            number.over(number.size.max(number.natural * share.min(1.0)))
        }
    }
}

fn known(error: f64) -> f64 {
    if error.is_nan() { f64::INFINITY } else { error }
}
