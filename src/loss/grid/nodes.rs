//! One axis of the grid: where its nodes are and what they weigh.

use super::Action;
use crate::basis::{AxisMap, Basis, Piece, Rule};
use crate::linalg::Matrix;
use std::ops::Range;

/// In a piece narrower than the share `from` of its axis, the residual is multiplied by this power of their ratio.
#[derive(Clone, Copy, Debug)]
pub struct Easing {
    pub from: f64,
    pub power: f64,
}

impl Easing {
    /// Tames the normal equations' condition, `h⁻³` on a mesh graded to width `h`. It starts late, since it
    /// lowers the order of convergence. From the power ½ on, flux could leak through a narrow piece at no cost.
    pub const LATE: Self = Self { from: 1e-7, power: 0.48 };
    /// For solutions whose residual would have no finite square integral.
    pub const CRACK: Self = Self { from: 0.25, ..Self::LATE };
    /// A fourth order has condition `h⁻⁷`, and nothing can leak through a face that is held.
    pub const PLATE: Self = Self { from: 0.5, power: 1.25 };
}

#[derive(Clone, Debug)]
pub struct Nodes {
    pub basis: Basis,
    /// For the mean over the axis.
    pub rule: Rule,
    /// What the residual is multiplied by at each node.
    pub roots: Vec<f64>,
    oversampling: f64,
    easing: Easing,
}

impl Nodes {
    /// The rule is exact for the square of a residual whose degree is `oversampling` times the basis's.
    pub fn new(basis: Basis, oversampling: f64) -> Self {
        let mut nodes = Self { basis, rule: Rule::default(), roots: Vec::new(), oversampling, easing: Easing::LATE };
        nodes.rule = nodes.basis.rule(|piece| nodes.degree(piece));
        nodes.eased(Easing::LATE)
    }

    pub fn eased(mut self, easing: Easing) -> Self {
        self.easing = easing;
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
        (piece.width() / (self.easing.from * self.basis.length())).min(1.0).powf(self.easing.power)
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
