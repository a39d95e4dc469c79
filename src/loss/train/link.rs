//! An operator along one axis.

use crate::linalg::{self, Matrix, View, ViewMut};
use crate::tensor::Core;
use std::sync::Arc;

/// With more edges than this of a jet for each state, matrix products mix the states faster than a loop over edges.
const SPARSE_EDGES: usize = 2;

/// One step of an automaton with numbers for letters: in each row, a combination of a few *jets*.
#[derive(Clone)]
pub struct Link {
    pub rows: usize,
    /// From state to state, for row `i` and jet `j` at `i + rows * j`.
    pub coefficients: Core,
    /// Takes a core's coefficients to each jet in each row, in the same order.
    pub jets: Arc<Matrix>,
    /// In a weak form, takes the rows to the coefficients of the test function.
    pub test: Option<Arc<Matrix>>,
}

impl Link {
    pub fn jet_count(&self) -> usize {
        self.coefficients.size / self.rows
    }

    /// The size of the middle index of a result.
    pub fn outputs(&self) -> usize {
        self.test.as_ref().map_or(self.rows, |test| test.nrows())
    }

    /// How many states it has on the left, and on the right.
    pub fn states(&self) -> [usize; 2] {
        [self.coefficients.left, self.coefficients.right]
    }

    /// Rows by `(coefficient, left state, right state)`.
    pub fn dense(&self) -> Matrix {
        let (&Core { left, right, .. }, size) = (&self.coefficients, self.jets.ncols());
        let mut dense = Matrix::zeros(self.rows, size * left * right);
        for (pair, jet) in (0..left * right).flat_map(|pair| (0..self.jet_count()).map(move |jet| (pair, jet))) {
            let rows = jet * self.rows..(jet + 1) * self.rows;
            let factors: Vec<f64> = self.factors([pair % left, jet, pair / left]).collect();
            for k in (0..size).filter(|_| factors.iter().any(|&factor| factor != 0.0)) {
                let jets = &self.jets.col_as_slice(k)[rows.clone()];
                linalg::add_product(dense.col_as_slice_mut(k + size * pair), &factors, jets);
            }
        }
        dense
    }

    /// The core of the operator's result. Its rank indices are the core's, and then the states.
    pub fn apply(&self, core: &Core) -> Core {
        let terms = core.map(self.jets.as_ref().as_ref()).hadamard(&self.coefficients);
        let mut sum = Core::zeros(terms.left, self.rows, terms.right);
        for (index, term) in terms.values.chunks(terms.left * self.rows).enumerate() {
            let start = index / self.jet_count() * term.len();
            linalg::add_scaled(&mut sum.values[start..start + term.len()], 1.0, term);
        }
        self.tested(sum)
    }

    /// Takes values in the rows to the middle index of a result.
    pub fn tested(&self, rows: Core) -> Core {
        match &self.test {
            Some(test) => rows.map(test.as_ref().as_ref()),
            None => rows,
        }
    }

    /// `left` times the result for a core, still in rows, and with the states on the right left open.
    pub fn open(&self, left: View, core: &Core) -> Core {
        let ([from, to], height) = (self.states(), left.nrows());
        let mut out = Core::zeros(height, self.rows, core.right * to);
        let length = out.values.len() / to;
        for jet in 0..self.jet_count() {
            let values = core.map(self.jets.subrows(jet * self.rows, self.rows));
            let join = |state: usize, joined: &mut [f64]| {
                let joined = ViewMut::from_column_major_slice_mut(joined, height, length / height);
                let left = left.subcols(state * core.left, core.left);
                linalg::multiply_in_parallel(joined, false, left, values.wide(), 1.0);
            };
            let all = (0..from * to).map(|pair| [pair / to, jet, pair % to]);
            let edges: Vec<[usize; 3]> = all.filter(|&edge| self.factors(edge).any(|factor| factor != 0.0)).collect();
            if edges.len() > SPARSE_EDGES * (from + to) {
                let mut joined = vec![0.0; length * from];
                joined.chunks_mut(length).enumerate().for_each(|(state, joined)| join(state, joined));
                self.mix_all(jet, &joined, &mut out);
            } else {
                let mut joined = vec![0.0; length];
                for leaving in edges.chunk_by(|a, b| a[0] == b[0]) {
                    join(leaving[0][0], &mut joined);
                    leaving.iter().for_each(|&edge| self.mix_one(edge, &joined, &mut out));
                }
            }
        }
        out
    }

    /// About the multiply-adds of `open` and of closing its result, for each pair of a core's rank indices.
    pub fn cost(&self, [before, after]: [usize; 2]) -> usize {
        let ([from, to], size) = (self.states(), self.jets.ncols());
        self.rows * (self.jet_count() * (before * from + size + 4 * (from + to)) + after * to + size)
    }

    /// The coefficient in each row of the edge from a state, by a jet, to a state.
    pub fn factors(&self, [from, jet, to]: [usize; 3]) -> impl Iterator<Item = f64> {
        (0..self.rows).map(move |row| self.coefficients.at(from, row + self.rows * jet, to))
    }

    /// Adds one edge's share of a jet that is joined to its first state.
    fn mix_one(&self, edge: [usize; 3], joined: &[f64], out: &mut Core) {
        let plane = out.left * self.rows;
        let mut factors = Vec::with_capacity(plane);
        self.factors(edge).for_each(|factor| factors.extend(std::iter::repeat_n(factor, out.left)));
        for (target, source) in out.values[edge[2] * joined.len()..].chunks_mut(plane).zip(joined.chunks(plane)) {
            linalg::add_product(target, source, &factors);
        }
    }

    /// Adds every edge's share of a jet that is joined to each state in turn.
    fn mix_all(&self, jet: usize, joined: &[f64], out: &mut Core) {
        let ([from, to], height) = (self.states(), out.left);
        let length = joined.len() / from;
        for (index, first) in (0..length).step_by(height).enumerate() {
            let source = View::from_column_major_slice_with_stride(&joined[first..], height, from, length);
            let target = ViewMut::from_column_major_slice_with_stride_mut(&mut out.values[first..], height, to, length);
            let mixing = self.coefficients.slice(index % self.rows + self.rows * jet);
            linalg::multiply_into(target, true, source, mixing, 1.0);
        }
    }
}
