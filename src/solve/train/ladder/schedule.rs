//! The accuracy and the bases of the next level.

use super::Ladder;
use super::rung::Rung;
use super::spectrum::Spectrum;
use crate::basis::Basis;

/// The most that the accuracy rises from one level to the next.
const LARGEST_STRIDE: f64 = 1e-4;
/// The least, so that the change between two levels shows the error of the first.
const LEAST_STRIDE: f64 = 0.25;
/// Where only the fields are approximated, their error was a third to a half of the accuracy, so that may be this
/// much coarser.
const EXACT_SLACK: f64 = 2.5;
const FINEST_ACCURACY: f64 = 3e-15;

impl Ladder<'_> {
    /// Whether only eigenvalues are judged, whose error is about the square of their modes'. In one or two axes
    /// accurate modes cost little more.
    fn squares(&self) -> bool {
        self.setup.eigenvalue.is_some() && self.problem.axes.len() > 2 && self.problem.reports.is_empty()
    }

    /// The accuracy of the fields that should meet the tolerance.
    pub(super) fn goal(&self) -> f64 {
        if self.squares() { self.tolerance.sqrt() } else { self.tolerance / 2.0 }
    }

    pub(super) fn next_accuracy(&self, rung: &Rung, magnification: f64) -> f64 {
        let goal = self.goal() / magnification.min(1e3) * if rung.found.is_exact { EXACT_SLACK } else { 1.0 };
        // Ranks are not raised far beyond what the degrees resolve, nor held back when the residual is already small.
        let reached = rung.tail().max(rung.accuracy.min(rung.found.residual));
        let wanted = Some(reached * LARGEST_STRIDE).filter(|&wanted| wanted > 50.0 * goal).unwrap_or(goal);
        let stride = if rung.tail() > rung.accuracy || self.squares() { 0.5 } else { LEAST_STRIDE };
        wanted.min(rung.accuracy * stride).max(self.goal() * 1e-4).max(FINEST_ACCURACY)
    }

    pub(super) fn refined(&self, rung: &Rung, accuracy: f64, is_stuck: bool) -> Vec<Basis> {
        let bases = rung.lines.iter().map(|line| &line.basis);
        if self.options.degree.is_some() {
            return bases.cloned().collect();
        }
        let target = (accuracy / (rung.lines.len() as f64).sqrt()).max(f64::EPSILON * 4.0);
        let basis = |(axis, (basis, spectra)): (usize, (&Basis, &Vec<Spectrum>))| {
            // Rounding errors grow like the highest derivative across the narrowest piece.
            let order = self.statement.order(axis);
            let narrowest = basis.length() * 1e-9f64.powf((order.max(1) as f64).recip());
            let is_slow = self.setup.is_rough || (self.setup.has_rough_start && self.problem.time() != Some(axis));
            // Varying coefficients mix the degrees, so a far finer truncation uncovers higher ones.
            let uncovers = order > 0 && self.statement.formulation.is_variable[axis] && 30.0 * accuracy < rung.accuracy;
            let boost = if is_stuck || is_slow {
                1.5
            } else if uncovers {
                1.25
            } else {
                1.1
            };
            let pieces = basis.pieces.iter().zip(spectra);
            Basis {
                pieces: pieces
                    .flat_map(|(piece, spectrum)| spectrum.refined(piece, target, boost, narrowest))
                    .collect(),
            }
        };
        bases.zip(&rung.spectra).enumerate().map(basis).collect()
    }
}
