//! The functions of a basis that are smooth enough across its cuts.
//!
//! On each arc the *shapes* are `order` traces at the low end, as many at the high end, and then bubbles.
//! Trace `j` has derivative `j` equal to 1 at its own end and no other derivative below `order` at either
//! end; a bubble has none. Sharing traces between neighbours joins them. The bubbles are orthogonal both
//! in themselves and in derivative `order`, which keeps normal equations well conditioned.

use super::memo::Memo;
use super::{Basis, Piece};
use crate::expr::Real;
use crate::linalg::{self, Matrix};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq)]
pub struct Space {
    pub basis: Basis,
    order: usize,
    /// How many derivatives agree at the high end of each piece. The last joins the axis's two ends.
    continuity: Vec<usize>,
    /// For each piece, the free variable of each of its shapes.
    variables: Vec<Vec<usize>>,
    size: usize,
}

impl Space {
    /// Every arc's degree must be at least `order`, and no `continuity` above it.
    pub fn new(basis: Basis, order: usize, continuity: Vec<usize>) -> Self {
        let order = if basis.pieces[0].is_periodic() { 0 } else { order };
        let continuity: Vec<usize> = continuity.iter().map(|&shared| shared.min(order)).collect();
        let mut variables: Vec<Vec<usize>> = Vec::new();
        let mut size = 0;
        for (index, piece) in basis.pieces.iter().enumerate() {
            let mut own = Vec::with_capacity(piece.size());
            for shape in 0..piece.size() {
                let wraps = index + 1 == basis.pieces.len() && (order..order + continuity[index]).contains(&shape);
                own.push(if index > 0 && shape < continuity[index - 1] {
                    variables[index - 1][order + shape]
                } else if wraps {
                    variables.first().unwrap_or(&own)[shape - order]
                } else {
                    size += 1;
                    size - 1
                });
            }
            variables.push(own);
        }
        Self { basis, order, continuity, variables, size }
    }

    /// The number of free variables.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn order(&self) -> usize {
        self.order
    }

    /// The free variable of each shape of a piece.
    pub fn variables(&self, piece: usize) -> &[usize] {
        &self.variables[piece]
    }

    /// The coefficients (rows) of each shape (columns) of a piece.
    pub fn shapes(&self, piece: usize) -> Matrix {
        let piece = &self.basis.pieces[piece];
        if piece.is_periodic() {
            return Matrix::identity(piece.size(), piece.size());
        }
        let reference = &reference(piece, self.order).shapes;
        let mut shapes = reference.clone();
        for trace in 0..2 * self.order {
            let scale = (piece.width() / 2.0).powi((trace % self.order) as i32);
            shapes.col_as_slice_mut(trace).iter_mut().for_each(|value| *value *= scale);
        }
        shapes
    }

    /// The basis's coefficients (rows) for each free variable (columns).
    pub fn matrix(&self) -> Matrix {
        let mut matrix = Matrix::zeros(self.basis.size(), self.size);
        for (index, (_, span)) in self.basis.spans().enumerate() {
            let shapes = self.shapes(index);
            for (shape, &variable) in self.variables[index].iter().enumerate() {
                linalg::add_scaled(
                    &mut matrix.col_as_slice_mut(variable)[span.clone()],
                    1.0,
                    shapes.col_as_slice(shape),
                );
            }
        }
        matrix
    }

    /// Closes the gaps at the cuts in an array of shape `[inner, basis size, outer]`.
    ///
    /// Rounding leaves gaps that matter: across a piece of width 1e-8, one of 1e-16 in the value is 1e-8 in
    /// the slope. So a value is mended on the wider piece, and a derivative on the narrower one.
    pub fn join(&self, inner: usize, coefficients: &mut [f64]) {
        let spans: Vec<_> = self.basis.spans().collect();
        let (size, order) = (self.basis.size(), self.order);
        for (below, &shared) in self.continuity.iter().enumerate().filter(|(_, shared)| **shared > 0) {
            let sides = [(&spans[below], order, 1.0), (&spans[(below + 1) % spans.len()], 0, -1.0)];
            let references = sides.map(|((piece, _), ..)| reference(piece, order));
            let wider = usize::from(sides[1].0.0.width() > sides[0].0.0.width());
            for derivative in 0..shared {
                let scale = |piece: &Piece| (2.0 / piece.width()).powi(derivative as i32);
                let side = if derivative == 0 { wider } else { 1 - wider };
                let [low, high] = [0, 1].map(|side| {
                    let ((piece, span), first, sign) = sides[side];
                    (span.start, sign * scale(piece), references[side].traces.col_as_slice(first + derivative))
                });
                let (start, factor, _) = [low, high][side];
                let shape = references[side].shapes.col_as_slice(sides[side].1 + derivative);
                for block in coefficients.chunks_exact_mut(inner * size) {
                    for line in 0..inner {
                        let trace = |(start, factor, weights): (usize, f64, &[f64])| {
                            factor
                                * weights
                                    .iter()
                                    .enumerate()
                                    .map(|(k, w)| w * block[line + inner * (start + k)])
                                    .sum::<f64>()
                        };
                        let gap = (trace(low) + trace(high)) / factor;
                        // A trace is a sum of the lowest functions only.
                        (0..2 * order).for_each(|k| block[line + inner * (start + k)] -= gap * shape[k]);
                    }
                }
            }
        }
    }
}

/// An arc on [-1, 1].
struct Reference {
    /// Column `j` takes coefficients to trace `j`.
    traces: Matrix,
    shapes: Matrix,
}

fn reference(piece: &Piece, order: usize) -> Arc<Reference> {
    static REFERENCES: Memo<(usize, Real, usize), Reference> = Memo::new();
    REFERENCES.get((piece.degree, Real(piece.stretch), order), || {
        let (piece, size, count) = (piece.reference(), piece.size(), 2 * order);
        let ends: Vec<Matrix> = (0..order).map(|derivative| piece.values(&[-1.0, 1.0], derivative)).collect();
        let traces = Matrix::from_fn(size, count, |k, trace| ends[trace % order][(trace / order, k)]);
        let mut shapes = Matrix::identity(size, size);
        if order > 0 {
            // The lowest functions take the traces, and cancel those of the others.
            let identity = Matrix::identity(count, count);
            let hermite = linalg::least_squares(traces.subrows(0, count).transpose(), identity.as_ref());
            shapes.submatrix_mut(0, 0, count, count).copy_from(&hermite);
            let higher = traces.subrows(count, size - count).transpose();
            linalg::multiply_into(
                shapes.submatrix_mut(0, count, count, size - count),
                false,
                hermite.as_ref(),
                higher,
                -1.0,
            );
        }
        let rule = piece.rule(2 * piece.degree);
        let bubbles = shapes.subcols(count, size - count).to_owned();
        let root = |derivative: usize| {
            let values = linalg::multiply(piece.values(&rule.nodes, derivative).as_ref(), bubbles.as_ref());
            Matrix::from_fn(values.nrows(), values.ncols(), |i, k| rule.weights[i].sqrt() * values[(i, k)])
        };
        let rotation = linalg::diagonalize_both(root(0).as_ref(), root(order).as_ref());
        linalg::multiply_into(shapes.subcols_mut(count, size - count), false, bubbles.as_ref(), rotation.as_ref(), 1.0);
        Reference { traces, shapes }
    })
}
