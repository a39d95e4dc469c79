//! One axis of the grid: where its nodes are and what they weigh.

use super::Action;
use crate::basis::{AxisMap, Basis, Piece, Rule};
use crate::linalg::Matrix;
use std::ops::Range;

/// A piece narrower than this share of its axis weighs in proportion to its width. Unweighted, a mesh graded
/// to width `h` has normal equations of condition `h⁻³`; weighted, `h⁻²`, which is the least possible.
const NARROW: f64 = 1e-4;

#[derive(Clone, Debug)]
pub struct Nodes {
    pub basis: Basis,
    /// For the mean over the axis.
    pub rule: Rule,
    /// What the residual is multiplied by at each node.
    pub roots: Vec<f64>,
    oversampling: f64,
}

impl Nodes {
    /// The rule is exact for the square of a residual whose degree is `oversampling` times the basis's.
    pub fn new(basis: Basis, oversampling: f64) -> Self {
        let mut nodes = Self { basis, rule: Rule::default(), roots: Vec::new(), oversampling };
        nodes.rule = nodes.basis.rule(|piece| nodes.degree(piece));
        nodes.roots = (nodes.spans())
            .flat_map(|(piece, rows)| rows.map(|row| nodes.rule.weights[row].sqrt() * nodes.emphasis(piece)))
            .collect();
        nodes
    }

    pub fn count(&self) -> usize {
        self.rule.nodes.len()
    }

    /// The factor on the residual in this piece.
    pub fn emphasis(&self, piece: &Piece) -> f64 {
        (piece.width()
            / ({
                static K: std::sync::LazyLock<f64> = std::sync::LazyLock::new(|| crate::trace::knob("NARROW", NARROW));
                *K
            } * self.basis.length()))
        .min(1.0)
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
