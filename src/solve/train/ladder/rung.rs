//! The error of one level, judged by the level before, and what holds it back.

use super::spectrum::Spectrum;
use crate::diagnostic::Diagnostic;
use crate::linalg::Extremes;
use crate::loss::train::Line;
use crate::model::Solution;
use crate::problem::Problem;
use crate::query;
use crate::solve::train::level::Found;
use crate::tensor::Train;
use std::rc::Rc;

/// An eigenvalue under this share of a smooth function's is zero, and is judged against that.
const ZERO_EIGENVALUE: f64 = 1e-9;
/// A residual that keeps more than this share from one level to the next has stopped falling.
const STUCK: f64 = 0.9;

/// One level's result.
pub struct Rung {
    pub lines: Vec<Rc<Line>>,
    pub accuracy: f64,
    pub found: Found,
    pub solutions: Vec<Solution>,
    pub spectra: Vec<Vec<Spectrum>>,
    /// The relative error of data whose rank was out of reach, or 0.
    pub shortfall: f64,
    /// The solver minimised the residual.
    pub is_least_squares: bool,
}

impl Rung {
    /// The relative size of the highest degrees.
    pub fn tail(&self) -> f64 {
        self.spectra.iter().flatten().map(Spectrum::tail).fold(0.0, f64::hypot)
    }

    fn has_violation(&self) -> bool {
        self.found.violation > 30.0 * self.found.noise.max(f64::EPSILON)
    }

    /// Whether what must vanish is above the tolerance and no longer falls.
    pub fn is_stuck(&self, last: &Rung, tolerance: f64) -> bool {
        self.has_violation() && self.found.violation > tolerance.max(STUCK * last.found.violation)
    }

    /// The largest relative error of a field, an eigenvalue or a report.
    pub fn estimate(
        &self,
        last: &Rung,
        problem: &Problem,
        tolerance: f64,
        has_fixed_degree: bool,
        stopped: query::Stopped,
    ) -> Result<f64, Diagnostic> {
        let (old, new, tail) = (&last.found, &self.found, self.tail());
        let distance = || query::distance(problem, &last.solutions[0], &self.solutions[0], stopped);
        // What the iteration, a limit on rank or a slow decay leaves is much the same at both levels.
        let pieces = self.lines.iter().flat_map(|line| &line.basis.pieces).zip(self.spectra.iter().flatten());
        let remainder = pieces.map(|(piece, spectrum)| spectrum.remainder(piece)).fold(0.0, f64::hypot);
        let mut unseen = new.change.max(new.discarded).max(if has_fixed_degree { 10.0 * tail } else { remainder });
        // So is a part that is small enough for both to truncate.
        unseen = unseen.max(self.accuracy / 2.0);
        let change = if new.eigenvalues.is_empty() {
            distance()?.largest(tolerance)
        } else {
            let scale = new.eigenvalue_scale;
            let relative = |(old, new): (&f64, &f64)| {
                (new - old).abs() / if new.abs() < ZERO_EIGENVALUE * scale { scale } else { new.abs() }
            };
            let reports = if problem.reports.is_empty() { Vec::new() } else { distance()?.reports };
            unseen = unseen.powi(if problem.reports.is_empty() { 2 } else { 1 }).max(new.violation);
            let reports = reports.iter().map(|(gap, _)| gap.relative(tolerance));
            old.eigenvalues.iter().zip(&new.eigenvalues).map(relative).chain(reports).fold(0.0, f64::max)
        };
        // If errors fall like residuals or tails, by `ratio` a level, the changes to come add up to this multiple.
        let ratio = match self.is_least_squares && new.violation > 0.0 {
            true if self.has_violation() => new.violation / old.violation,
            false if tail > self.accuracy => tail / last.tail(),
            _ => 0.0,
        };
        let to_come = (ratio.min(STUCK) / (1.0 - ratio.min(STUCK))).max(1.0);
        let stuck = if self.is_stuck(last, tolerance) { new.violation } else { 0.0 };
        let estimate = [change * to_come, unseen, self.shortfall, stuck].into_iter();
        Ok(estimate.map(|part| if part.is_nan() { f64::INFINITY } else { part }).fold(f64::EPSILON, f64::max))
    }

    /// What keeps the fields from the accuracy `goal`.
    pub fn obstacle(&self, problem: &Problem, goal: f64, is_stuck: bool) -> Diagnostic {
        let found = &self.found;
        let rank = found.modes.iter().flatten().map(Train::rank).max().unwrap_or(1);
        let tails = self.spectra.iter().map(|pieces| pieces.iter().map(Spectrum::tail).fold(0.0, f64::max));
        let axis = &problem.axes[tails.enumerate().argmax(|&(_, tail)| tail).map_or(0, |(axis, _)| axis)];
        if found.is_flat {
            let hint = "a constant may be free, or a symmetry may move the solution; fix it by a condition";
            Diagnostic::new("the objective is flat at its minimum, so it has no unique solution").hint(hint)
        } else if self.shortfall > found.discarded.max(goal) {
            let hint = "fast waves, kinks and jumps that are oblique to the axes have no low rank";
            Diagnostic::new("the data need a higher rank than is within reach").hint(hint)
        } else if found.discarded > goal {
            let hint = "declare axes that interact strongly next to each other, or ask for a larger tolerance";
            Diagnostic::new(format!("the solution needs a higher rank than the {rank} that is within reach")).hint(hint)
        } else if !found.eigenvalues.is_empty() && found.violation > 0.0 {
            Diagnostic::new("the lowest eigenvalues are not real")
        } else if is_stuck && self.tail() < 1e-4 * found.violation {
            Diagnostic::new("the residual does not fall, so there may be no solution")
                .hint("conditions may conflict, or be too many")
        } else if self.tail() > goal.max(1e-13) / 100.0 {
            let hint = "data that disagree where two faces meet, a singularity or a blow-up would cause this";
            Diagnostic::new(format!("the solution is too rough along `{}` to be resolved", axis.name))
                .at(axis.span)
                .hint(hint)
        } else if found.change > 1e-11 {
            Diagnostic::new("the iteration did not settle").hint("a `guess` may help a nonlinear problem")
        } else {
            Diagnostic::new("the problem magnifies rounding errors beyond the tolerance")
        }
    }
}
