//! The functions that one field's factors are made of on one axis.

use super::formulate::Constraint;
use crate::basis::{Basis, Rule};
use crate::linalg::{self, Extremes, Matrix};
use std::f64::consts::PI;

/// A constraint this close to a combination of the others only repeats them.
const DEPENDENT: f64 = 1e-11;

/// All that a space depends on. Families of like axes share one.
#[derive(Clone, PartialEq)]
pub struct Recipe {
    pub basis: Basis,
    /// The inner product.
    pub rule: Rule,
    pub constraints: Vec<Constraint>,
    /// The equations' order along the axis.
    pub order: usize,
    /// The points and orders at which conditions are penalised.
    pub penalised: Vec<(f64, usize)>,
}

impl Recipe {
    /// The coefficients (rows) of orthonormal functions that meet the constraints, smoothest first. They are
    /// also orthogonal in the highest derivative and the penalties together, so the loss is nearly diagonal.
    pub fn functions(&self) -> Matrix {
        let Recipe { basis, rule, constraints, order, penalised } = self;
        let size = basis.size();
        let is_uniform = rule.weights.iter().all(|&weight| weight == rule.weights[0]);
        if basis.pieces[0].is_periodic() && is_uniform && constraints.is_empty() && penalised.is_empty() {
            return Matrix::from_fn(size, size, |i, k| f64::from(i == k) * if k == 0 { 1.0 } else { 2f64.sqrt() });
        }
        let free = self.null_space();

        let roots: Vec<f64> = rule.weights.iter().map(|weight| weight.sqrt()).collect();
        let relative =
            |points: &[f64], order: usize| basis.values(points, order) * (basis.length() / PI).powi(order as i32);
        let mut stiffness = linalg::scale_rows(&roots, &relative(&rule.nodes, *order.max(&1)));
        for &(x, order) in penalised {
            let row = relative(&[x], order);
            stiffness.resize_with(stiffness.nrows() + 1, size, |_, k| row[(0, k)]);
        }
        let [mass, stiffness] = [linalg::scale_rows(&roots, &basis.values(&rule.nodes, 0)), stiffness]
            .map(|it| linalg::multiply(it.as_ref(), free.as_ref()));
        linalg::multiply(free.as_ref(), linalg::diagonalize_both(mass.as_ref(), stiffness.as_ref()).as_ref())
    }

    /// By elimination, in which the lowest functions that can do so cancel the others' traces. An orthogonal
    /// basis of the null space would mix rounding error from high derivatives into the smooth functions.
    fn null_space(&self) -> Matrix {
        let size = self.basis.size();
        let degrees: Vec<usize> = self.basis.pieces.iter().flat_map(|piece| 0..piece.size()).collect();
        let mut columns: Vec<(usize, Vec<f64>)> =
            (0..size).map(|k| (degrees[k], (0..size).map(|i| f64::from(i == k)).collect())).collect();
        for constraint in &self.constraints {
            let mut row = vec![0.0; size];
            for &(x, order, weight) in constraint {
                row.iter_mut()
                    .zip(self.basis.values(&[x], order).row(0).iter())
                    .for_each(|(entry, value)| *entry += weight * value);
            }
            let traces: Vec<f64> = columns.iter().map(|(_, column)| linalg::dot(&row, column)).collect();
            let highest = constraint.iter().map(|(_, order, _)| *order).max().unwrap_or(0);
            // A derivative of order p at an end grows as the degree to the power 2p.
            let merit = |trace: f64, degree: usize| trace.abs() / (1.0 + degree as f64).powi(2 * highest as i32 + 2);
            let of = |k: usize| merit(traces[k], columns[k].0);
            let scale = row.iter().zip(&degrees).map(|(&trace, &degree)| merit(trace, degree)).fold(0.0, f64::max);
            let Some(pivot) = (0..columns.len()).argmax(|&k| of(k)).filter(|&k| of(k) > DEPENDENT * scale) else {
                continue;
            };
            let chosen = columns[pivot].1.clone();
            columns
                .iter_mut()
                .zip(&traces)
                .for_each(|((_, column), trace)| linalg::add_scaled(column, -trace / traces[pivot], &chosen));
            columns.remove(pivot);
        }
        Matrix::from_fn(size, columns.len(), |i, k| columns[k].1[i])
    }
}
