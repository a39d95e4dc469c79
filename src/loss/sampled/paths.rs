//! A probe as a sum over paths through the factors, and its derivatives by their values.

use super::{Link, Reading};
use crate::expr::AxisId;
use crate::linalg::{self, Matrix, add_product};
use crate::loss::grid::Probe;
use crate::tensor::Tensor;
use std::collections::BTreeMap;

/// Every matrix here has a row for each point.
pub struct Paths {
    /// For each reading, the ends of the factors and their values.
    factors: BTreeMap<Reading, (Vec<(usize, usize)>, Matrix)>,
    points: usize,
}

impl Paths {
    pub fn new(tables: &BTreeMap<Reading, Matrix>, fields: &[Tensor], points: usize) -> Self {
        let read = |(&key, table): (&Reading, &Matrix)| {
            let Link { ends, coefficients } = Link::of(&fields[key.0], key.1);
            (key, (ends, linalg::multiply(table.as_ref(), coefficients.as_ref())))
        };
        Self { factors: tables.iter().map(read).collect(), points }
    }

    pub fn value(&self, probe: &Probe) -> Vec<f64> {
        let start = Matrix::ones(self.points, 1);
        let end = (0..probe.actions.len()).fold(start, |states, axis| self.cross(probe, axis, &states, false));
        end.col_as_slice(0).to_vec()
    }

    /// Adds `weights` times the probe's derivative by each factor's value.
    pub fn add_derivatives(&self, probe: &Probe, weights: &[f64], by_factor: &mut BTreeMap<Reading, Matrix>) {
        let mut behind = vec![Matrix::from_fn(self.points, 1, |point, _| weights[point])];
        for axis in 1..probe.actions.len() {
            behind.push(self.cross(probe, axis - 1, &behind[axis - 1], false));
        }
        let mut ahead = Matrix::ones(self.points, 1);
        for (axis, behind) in behind.iter().enumerate().rev() {
            let key = (probe.field, axis, probe.actions[axis]);
            let ends = &self.factors[&key].0;
            let total = by_factor.entry(key).or_insert_with(|| Matrix::zeros(self.points, ends.len()));
            for (factor, &(from, to)) in ends.iter().enumerate() {
                add_product(total.col_as_slice_mut(factor), behind.col_as_slice(from), ahead.col_as_slice(to));
            }
            ahead = self.cross(probe, axis, &ahead, true);
        }
    }

    /// The sums over paths on one side of an axis, from those on the other.
    fn cross(&self, probe: &Probe, axis: AxisId, states: &Matrix, backward: bool) -> Matrix {
        let (ends, values) = &self.factors[&(probe.field, axis, probe.actions[axis])];
        let ends = ends.iter().map(|&(from, to)| if backward { (to, from) } else { (from, to) });
        let mut next = Matrix::zeros(self.points, ends.clone().map(|(_, to)| to + 1).fold(1, usize::max));
        for (factor, (from, to)) in ends.enumerate() {
            add_product(next.col_as_slice_mut(to), states.col_as_slice(from), values.col_as_slice(factor));
        }
        next
    }
}
