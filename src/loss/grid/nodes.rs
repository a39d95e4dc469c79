//! One axis of the grid: where its nodes are and what they weigh.

use super::Action;
use crate::basis::{AxisMap, Basis, Piece, Rule};
use crate::linalg::Matrix;
use std::ops::Range;

/// In a piece narrower than this share of its axis, the residual counts for less. That eases the normal
/// equations' condition, `h⁻³` on a mesh graded to width `h`, but it also costs accuracy, so it starts late.
const NARROW: f64 = 1e-7;
/// The power of the width that the residual is then multiplied by. From ½ on, flux could leak at no cost.
const EMPHASIS: f64 = 0.48;

#[derive(Clone, Debug)]
pub struct Nodes {
    pub basis: Basis,
    /// For the mean over the axis.
    pub rule: Rule,
    /// What the residual is multiplied by at each node.
    pub roots: Vec<f64>,
    oversampling: f64,
    narrow: f64,
}

impl Nodes {
    /// The rule is exact for the square of a residual whose degree is `oversampling` times the basis's.
    pub fn new(basis: Basis, oversampling: f64) -> Self {
        let mut nodes = Self { basis, rule: Rule::default(), roots: Vec::new(), oversampling, narrow: NARROW };
        nodes.rule = nodes.basis.rule(|piece| nodes.degree(piece));
        nodes.easing_from(crate::trace::knob("NARROW", NARROW))
    }

    /// Makes the residual count for less in pieces narrower than this share of the axis.
    pub fn easing_from(mut self, narrow: f64) -> Self {
        self.narrow = narrow;
        let roots = |(piece, rows): (&Piece, Range<usize>)| {
            let emphasis = self.emphasis(piece);
            self.rule.weights[rows].iter().map(move |weight| weight.sqrt() * emphasis)
        };
        self.roots = self.spans().flat_map(roots).collect();
        self
    }

    pub fn count(&self) -> usize {
        self.rule.nodes.len()
    }

    /// The factor on the residual in this piece.
    pub fn emphasis(&self, piece: &Piece) -> f64 {
        (piece.width() / (self.narrow * self.basis.length())).min(1.0).powf(crate::trace::knob("EMPH", EMPHASIS))
    }

    /// The degree that the rule on this piece is exact for.
    pub fn degree(&self, piece: &Piece) -> usize {
        let least = (2.0 * self.oversampling * piece.degree as f64).ceil() as usize;
        let is_smooth = |mut count: usize| {
            for prime in [2, 3, 5] {
                while count.is_multiple_of(prime) {
                    count /= prime;
                }
            }
            count == 1
        };
        // FFTs are fastest on lengths with small factors.
        if piece.is_periodic() { (least..).find(|degree| is_smooth(degree + 1)).unwrap_or(least) } else { least }
    }

    /// Each piece with the place of its nodes.
    pub fn spans(&self) -> impl Iterator<Item = (&Piece, Range<usize>)> {
        self.basis.pieces.iter().scan(0, |end, piece| {
            let start = std::mem::replace(end, *end + self.degree(piece) + 1);
            Some((piece, start..*end))
        })
    }

    /// Where an action holds this axis, if it does.
    pub fn place(&self, action: Action) -> Option<f64> {
        action.at.map(|at| at.0.clamp(self.basis.low(), self.basis.high()))
    }

    /// From coefficients to the nodes, or to the one point where the action holds the axis.
    pub fn map(&self, action: Action) -> AxisMap {
        match self.place(action) {
            Some(x) => AxisMap::at_point(&self.basis, x, action.order),
            None => AxisMap::at_nodes(&self.basis, |piece| self.degree(piece), action.order),
        }
    }

    /// From one value to every node.
    pub fn repeat(&self) -> AxisMap {
        Matrix::ones(self.count(), 1).into()
    }

    /// From the nodes to `scale` times their mean.
    pub fn mean(&self, scale: f64) -> AxisMap {
        Matrix::from_fn(1, self.count(), |_, node| scale * self.rule.weights[node]).into()
    }
}
