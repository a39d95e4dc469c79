//! What a form does for the policy, and what it says of its work.

use super::Obstacle;
use crate::basis::Basis;
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::FieldId;
use crate::linalg::Extremes;
use crate::model::Solution;

/// A form of the unknowns, with its loss and its linear solver.
pub trait Discretization {
    /// Goes on from the last level towards this relative error. That level's was `excess` times the tolerance. An error
    /// is a fault of the problem itself.
    fn solve(&mut self, accuracy: f64, excess: f64) -> Result<Level, Diagnostic>;

    /// The function on these bases that the equations shrink most, linearised at the last level. `None` if the
    /// solve is stopped or the bases are too large. It is not asked of levels that give their amplification.
    fn weakest(&mut self, _bases: &[Basis]) -> Option<Weakest> {
        None
    }

    /// Calls of the compiled routines so far.
    fn evaluations(&self) -> usize;

    /// Asks that the next level have at least these bases, if the form can follow them.
    fn hold(&mut self, _bases: &[Basis]) {}

    /// What else speaks against the last level, once its error is as small as it will get.
    fn doubt(&mut self, _error: f64) -> Result<Option<Diagnostic>, Diagnostic> {
        Ok(None)
    }
}

/// The solution at one resolution, with the evidence of its error. All errors are relative to the fields.
#[derive(Default)]
pub struct Level {
    /// One solution, or the eigenmodes in ascending order; none if nothing was solved.
    pub modes: Vec<Solution>,
    /// What the form aimed at, or reached if that is less.
    pub accuracy: f64,
    /// Other approximations, whose distances add up to the error. With none, the residual bounds it.
    pub rivals: Vec<Rival>,
    /// Errors that the rivals may share.
    pub shared: Vec<(Cause, f64)>,
    /// A part of the fields this small may have been dropped here and in the rivals.
    pub truncation: f64,
    /// Relative to the size of the equations' terms.
    pub residual: f64,
    /// The largest ratio of an error to its residual, if the form has had to find it, or has no use for it.
    pub amplification: Option<f64>,
    /// The number of coefficients that were solved for.
    pub unknowns: usize,
    /// Whether the form has no room for a finer level.
    pub is_finest: bool,
    /// What cut this level short, if anything did.
    pub end: Option<Obstacle>,
}

pub struct Rival {
    pub modes: Vec<Solution>,
    /// As [`Level::accuracy`].
    pub accuracy: f64,
    /// How many times their distance the level's error may be.
    pub factor: f64,
    /// Whether the form's errors fall so erratically on this problem that one small distance may be luck.
    pub is_erratic: bool,
}

impl Rival {
    /// A coarser solution, whose tails or residual the level has multiplied by `contraction`. If errors fall alike,
    /// the changes to come are a geometric series; it is doubled, since the ratio is itself an estimate.
    pub fn coarser(modes: Vec<Solution>, accuracy: f64, contraction: f64) -> Self {
        /// A ratio above this is a stall, which [`Cause::Residual`] covers.
        const SLOWEST: f64 = 0.9;
        let ratio = contraction.min(SLOWEST);
        Self { modes, accuracy, factor: (2.0 * ratio / (1.0 - ratio)).max(1.0), is_erratic: false }
    }
}

/// Where an error comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// The distance from the rivals.
    Change,
    /// The degrees that are missing.
    Resolution,
    /// What a limit on rank cut off.
    Rank,
    /// The approximation of the data.
    Data,
    /// What the iteration left unsolved.
    Iteration,
    /// This block's residual, which a finer mesh did not lower.
    Residual(Span),
    /// Rounding errors, as the problem magnifies them.
    Rounding,
    /// A narrow feature in a function of a field, between the nodes.
    Feature,
    /// Nothing confirms the level.
    Unchecked,
}

/// The least singular value of the linearised equations, with its function.
#[derive(Clone, Debug)]
pub struct Weakest {
    /// The size of the function over that of its residual.
    pub amplification: f64,
    /// Whether the form's own rounding errors may hide a larger one.
    pub is_null: bool,
    /// The residual that this function may have to remove, over the level's. `None` if it was not measured.
    pub share: Option<f64>,
    /// The field that has most of the function.
    pub field: FieldId,
}

impl Level {
    /// That of a solve which ended before it had any solution.
    pub fn nothing(end: Obstacle) -> Self {
        Self { shared: vec![(Cause::Unchecked, f64::INFINITY)], end: Some(end), ..Self::default() }
    }

    pub fn is_checked(&self) -> bool {
        self.shared.iter().all(|(cause, _)| *cause != Cause::Unchecked)
    }

    /// The block with the largest residual that a finer mesh did not lower, and that residual.
    pub fn persistent(&self) -> Option<(Span, f64)> {
        let of_block =
            |&(cause, size): &(Cause, f64)| if let Cause::Residual(at) = cause { Some((at, size)) } else { None };
        self.shared.iter().filter_map(of_block).argmax(|(_, size)| *size)
    }
}
