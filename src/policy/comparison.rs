//! How far a level is from the solutions that check it.

use super::{Control, Level};
use crate::diagnostic::Diagnostic;
use crate::model::Solution;
use crate::query::{self, Distance, Reported};
use crate::statement::Statement;
use std::cell::OnceCell;

/// Rounding error in a residual is rough, so a bound under this may overrate it, and needs a witness.
pub const ROUGH_BOUND: f64 = 1e-10;
/// A change this many times the accuracy of both solutions is not their discretisation's.
const NOISE: f64 = 1e4;

/// A level's distances from its rivals; or if it has none, from the level before.
#[derive(Default)]
pub struct Comparison {
    /// Each with the factor that makes an error of it.
    pub distance: Option<Distance>,
    /// The solution, if the next level may be compared with it.
    kept: Option<Solution>,
    /// Whether the distance is from the level before.
    pub has_witness: bool,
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
            let is_fine = tolerance < ROUGH_BOUND && level.residual < ROUGH_BOUND && witness.is_some();
            let earlier = witness.as_ref().map_or(&level.modes[..], std::slice::from_ref);
            let distance = (statement.has_numbers() || is_fine)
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

    pub fn variation(&self, statement: &Statement, level: &Level) -> f64 {
        *self.variation.get_or_init(|| query::variation(statement.problem, &level.modes[0]).unwrap_or(1.0))
    }
}
