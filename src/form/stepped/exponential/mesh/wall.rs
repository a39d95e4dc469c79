//! The functions of an arc that meet conditions at its ends, as eigenfunctions of the second derivative.

use crate::basis::{AxisMap, Piece};
use crate::form::stepped::exponential::split::Ends;
use crate::linalg::{self, Matrix};

/// The highest derivative that an equation with walls may have.
const MOST_ORDER: usize = 4;

/// Orthonormal for the mean. There are as many as the arc has coefficients: those past `count` are zero.
pub struct Modes {
    pub count: usize,
    /// Zero unless both ends have a condition.
    pub eigenvalues: Vec<f64>,
    /// The arc's coefficients (rows) of each mode.
    pub series: Matrix,
    pub to_series: AxisMap,
    /// By order of the derivative.
    pub to_nodes: Vec<AxisMap>,
    /// The Galerkin projection of values at the nodes.
    pub tests: Matrix,
    pub from_nodes: AxisMap,
}

impl Modes {
    pub fn new(piece: &Piece, ends: Ends) -> Self {
        let (size, rule) = (piece.size(), piece.rule(2 * piece.degree));
        let roots: Vec<f64> = rule.weights.iter().map(|weight| weight.sqrt()).collect();
        let at_nodes = |series: &Matrix, order: usize| {
            let (values, scale) = piece.at_nodes(2 * piece.degree, order);
            linalg::multiply(values.as_ref().as_ref(), series.as_ref()) * faer::Scale(scale)
        };
        let weighted = |series: &Matrix, order: usize| linalg::scale_rows(&roots, &at_nodes(series, order));
        let at_ends = [0, 1].map(|order| piece.values(&[-1.0, 1.0], order));
        let given: Vec<(usize, [f64; 2])> = (0..2).filter_map(|end| Some((end, ends.conditions[end]?))).collect();
        let trace = |k: usize, (end, [a, b]): (usize, [f64; 2])| a * at_ends[0][(end, k)] + b * at_ends[1][(end, k)];
        let mut series = match given.len() {
            0 => Matrix::identity(size, size - 2 * usize::from(ends.is_short)),
            count => linalg::complement(Matrix::from_fn(size, count, |k, column| trace(k, given[column])).as_ref()).1,
        };
        let (count, mut eigenvalues) = (series.ncols(), Vec::new());
        if given.len() < 2 {
            let triangle = linalg::triangle(weighted(&series, 0).as_ref());
            triangle.transpose().solve_lower_triangular_in_place(series.transpose_mut());
        } else {
            // From square roots, so that the rounding of the stiffest mode does not reach the softest.
            let rotation = linalg::diagonalize_both(weighted(&series, 0).as_ref(), weighted(&series, 1).as_ref());
            series = linalg::multiply(series.as_ref(), rotation.as_ref());
            let slopes = weighted(&series, 1);
            eigenvalues = (0..count).map(|mode| -slopes.col(mode).squared_norm_l2()).collect();
            if given.iter().any(|(_, [a, b])| a * b != 0.0) {
                let values = linalg::multiply(at_ends[0].as_ref(), series.as_ref());
                let flux = |&(end, [a, b]): &(usize, [f64; 2]), i: usize, j: usize| {
                    if b == 0.0 {
                        0.0
                    } else {
                        [-1.0, 1.0][end] * a / b * values[(end, i)] * values[(end, j)] / piece.width()
                    }
                };
                let entry = |i, j| {
                    given.iter().map(|it| flux(it, i, j)).sum::<f64>() - if i == j { eigenvalues[i] } else { 0.0 }
                };
                if let Some((values, vectors)) = linalg::symmetric_eigen(Matrix::from_fn(count, count, entry).as_ref())
                {
                    eigenvalues = values.iter().map(|value| -value).collect();
                    series = linalg::multiply(series.as_ref(), vectors.as_ref());
                }
            } else if given.iter().all(|(_, [a, _])| *a == 0.0) {
                eigenvalues[0] = 0.0;
                series.col_mut(0).fill(0.0);
                series[(0, 0)] = 1.0;
            }
        }
        eigenvalues.resize(size, eigenvalues.last().copied().unwrap_or(0.0));
        series.resize_with(size, size, |_, _| 0.0);
        let tests = linalg::scale_rows(&rule.weights, &at_nodes(&series, 0)).transpose().to_owned();
        let orders = if given.is_empty() { 1 } else { MOST_ORDER };
        let to_nodes = (0..=orders).map(|order| at_nodes(&series, order).into()).collect();
        Self {
            count,
            eigenvalues,
            to_series: series.clone().into(),
            series,
            to_nodes,
            from_nodes: tests.clone().into(),
            tests,
        }
    }

    /// The projection of a derivative of another arc's modes (columns) onto these (rows), which are those of `piece`.
    pub fn projection(&self, piece: &Piece, other: &Modes, theirs: &Piece, order: usize) -> Matrix {
        let values = theirs.values(&piece.rule(2 * piece.degree).nodes, order);
        linalg::multiply(self.tests.as_ref(), linalg::multiply(values.as_ref(), other.series.as_ref()).as_ref())
    }
}
