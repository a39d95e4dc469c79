//! One axis of a train: its basis made orthonormal for the mean, and the nodes that integrate over it.

use crate::basis::{Basis, Rule};
use crate::linalg::{self, Matrix};

pub struct Line {
    pub basis: Basis,
    pub rule: Rule,
    /// The square roots of the rule's weights.
    pub roots: Vec<f64>,
    /// Takes orthonormal coefficients to the basis's own.
    pub to_basis: Matrix,
    /// The inverse of that.
    pub from_basis: Matrix,
    /// For each order of derivative, the orthonormal functions (columns) at the nodes (rows).
    pub nodal: Vec<Matrix>,
}

impl Line {
    /// The rule is exact for `density` times each piece's degree, and has at least about `nodes` in all.
    pub fn new(basis: Basis, density: usize, nodes: usize, order: usize) -> Self {
        let rule = basis
            .rule(|piece| (density * piece.degree + 1).max((nodes as f64 * piece.width() / basis.length()) as usize));
        let roots: Vec<f64> = rule.weights.iter().map(|weight| weight.sqrt()).collect();
        let values = basis.values(&rule.nodes, 0);
        let weighted = Matrix::from_fn(values.nrows(), values.ncols(), |i, k| roots[i] * values[(i, k)]);
        // By Cholesky, so that no function reaches beyond its piece and the first is positive.
        let gram = linalg::multiply(weighted.transpose(), weighted.as_ref());
        let factor = gram.llt(faer::Side::Lower).expect("a basis's functions are independent");
        let from_basis = factor.L().transpose().to_owned();
        let mut to_basis = Matrix::identity(basis.size(), basis.size());
        from_basis.solve_upper_triangular_in_place(to_basis.as_mut());
        let mut line = Self { basis, rule, roots, to_basis, from_basis, nodal: Vec::new() };
        line.nodal = (0..=order).map(|order| line.values(&line.rule.nodes, order)).collect();
        line
    }

    pub fn size(&self) -> usize {
        self.basis.size()
    }

    pub fn values(&self, points: &[f64], order: usize) -> Matrix {
        linalg::multiply(self.basis.values(points, order).as_ref(), self.to_basis.as_ref())
    }

    /// The nodal values times the roots of the weights. For order 0, its transpose projects onto the basis.
    pub fn weighted(&self, order: usize) -> Matrix {
        Matrix::from_fn(self.roots.len(), self.size(), |i, k| self.roots[i] * self.nodal[order][(i, k)])
    }

    /// The coefficients of the constant 1.
    pub fn one(&self) -> Vec<f64> {
        let one = self.basis.one();
        linalg::multiply(self.from_basis.as_ref(), linalg::column(&one)).col_as_slice(0).to_vec()
    }

    /// About what one derivative multiplies a function in the middle of the basis by.
    pub fn frequency(&self) -> f64 {
        self.size() as f64 / self.basis.length()
    }
}
