//! The curvature of a squared residual: one operator's transpose times another. Its states are pairs `(α′, α)`.

use super::coupling::{Middle, START, strips};
use crate::linalg::{Matrix, View, ViewMut, multiply, multiply_into};
use crate::loss::train::Link;
use crate::tensor::Core;
use crate::threads;
use std::ops::Range;
use std::sync::OnceLock;

pub struct Squared {
    trial: Side,
    test: Side,
    /// `(α′, a′)` by `(a, α)`.
    left: Matrix,
    /// `(b, β, β′)` by `b′`.
    right: Matrix,
}

struct Side {
    link: Link,
    shape: [usize; 3],
    states: [usize; 2],
    /// The jets, with those of one row together.
    jets: Matrix,
    dense: OnceLock<Matrix>,
}

impl Side {
    fn new(link: Link, left: usize, right: usize) -> Self {
        let (states, count) = ([link.coefficients.left, link.coefficients.right], link.jet_count());
        let shape = [left / states[0], link.jets.ncols(), right / states[1]];
        let jets =
            Matrix::from_fn(link.jets.nrows(), shape[1], |i, k| link.jets[(i / count + link.rows * (i % count), k)]);
        Self { link, shape, states, jets, dense: OnceLock::new() }
    }

    fn jets_in(&self, rows: &Range<usize>) -> View<'_> {
        self.jets.subrows(rows.start * self.link.jet_count(), rows.len() * self.link.jet_count())
    }

    fn dense(&self) -> &Matrix {
        self.dense.get_or_init(|| self.link.dense())
    }
}

fn view(values: &[f64], rows: usize) -> View<'_> {
    View::from_column_major_slice(values, rows, values.len() / rows)
}

fn view_mut(values: &mut [f64], rows: usize) -> ViewMut<'_> {
    let columns = values.len() / rows;
    ViewMut::from_column_major_slice_mut(values, rows, columns)
}

impl Squared {
    /// `left` and `right` hold the products of the test's states (rows) and the trial's on each side of the core.
    /// Also returns those as the sides of a coupling.
    pub fn new([test, trial]: [Link; 2], left: View, right: View) -> (Self, [Core; 2]) {
        let (test, trial) =
            (Side::new(test, left.nrows(), right.nrows()), Side::new(trial, left.ncols(), right.ncols()));
        let sides = [(left, 0), (right, 1)].map(|(products, side)| {
            let ([rows, columns], states) = ([&test, &trial].map(|each| each.shape[2 * side]), test.states[side]);
            let mut core = Core::zeros(rows, columns, states * trial.states[side]);
            for (pair, block) in core.values.chunks_mut(rows * columns).enumerate() {
                let (row, column) = (rows * (pair % states), columns * (pair / states));
                view_mut(block, rows).copy_from(products.submatrix(row, column, rows, columns));
            }
            core
        });
        let ([before, _, after], states, width) = (test.shape, test.states, right.ncols());
        let left =
            Matrix::from_fn(left.nrows(), left.ncols(), |i, j| left[(i / states[0] + before * (i % states[0]), j)]);
        let right = Matrix::from_fn(width * states[1], after, |i, b| right[(b + after * (i / width), i % width)]);
        (Self { trial, test, left, right }, sides)
    }

    fn pairs(&self) -> [usize; 2] {
        [0, 1].map(|side| self.test.states[side] * self.trial.states[side])
    }

    /// The blocks of both dense links that a pair of states on each side selects.
    fn blocks(&self, left: usize, right: usize) -> [usize; 2] {
        let ([test_left, test_right], trial_left) = (self.test.states, self.trial.states[0]);
        [left % test_left + test_left * (right % test_right), left / test_left + trial_left * (right / test_right)]
    }

    /// What some rows of the links add to the product with a core, both as `(a, b)` by `k`. Each row is finished
    /// before the next, so it stays in cache.
    fn through(&self, core: &Matrix, strip: Range<usize>) -> Matrix {
        let (&Side { shape: [a, _, b], states: [from, to], .. }, test) = (&self.trial, &self.test);
        let ([test_a, _, test_b], [test_from, test_to]) = (test.shape, test.states);
        let (rows, jets, test_jets) = (test.link.rows, self.trial.link.jet_count(), test.link.jet_count());
        let mut inputs = vec![0.0; a * b * jets * strip.len()];
        multiply_into(view_mut(&mut inputs, a * b), false, core.as_ref(), self.trial.jets_in(&strip).transpose(), 1.0);
        let height = self.left.nrows() * b;
        let (mut joined, mut mixed) = (vec![0.0; height * jets * from], vec![0.0; height * to]);
        let (mut tested, mut outputs) =
            (vec![0.0; test_a * b * to * test_to * test_jets], vec![0.0; test_a * test_b * test_jets * strip.len()]);
        let (mut mixing, mut testing) = (Matrix::zeros(jets * from, to), Matrix::zeros(test_from, test_to * test_jets));
        for (row, (input, output)) in
            strip.clone().zip(inputs.chunks(a * b * jets).zip(outputs.chunks_mut(test_a * test_b * test_jets)))
        {
            for (state, joined) in joined.chunks_mut(height * jets).enumerate() {
                let left = self.left.subcols(state * a, a);
                multiply_into(view_mut(joined, height / b), false, left, view(input, a), 1.0);
                for (jet, next) in (0..to).flat_map(|next| (0..jets).map(move |jet| (jet, next))) {
                    mixing[(jet + jets * state, next)] = self.trial.link.coefficients.at(state, row + rows * jet, next);
                }
            }
            multiply_into(view_mut(&mut mixed, height), false, view(&joined, height), mixing.as_ref(), 1.0);
            for jet in 0..test_jets {
                testing.subcols_mut(jet * test_to, test_to).copy_from(test.link.coefficients.slice(row + rows * jet));
            }
            let states_last = view(&mixed, test_from).transpose();
            multiply_into(view_mut(&mut tested, test_a * b * to), false, states_last, testing.as_ref(), 1.0);
            for (tested, output) in tested.chunks(test_a * self.right.nrows()).zip(output.chunks_mut(test_a * test_b)) {
                multiply_into(view_mut(output, test_a), false, view(tested, test_a), self.right.as_ref(), 1.0);
            }
        }
        multiply(view(&outputs, test_a * test_b), test.jets_in(&strip))
    }
}

impl Middle for Squared {
    fn apply(&self, sides: &[Core; 2], values: &[f64], out: &mut [f64]) {
        let ([a, size, b], [test_a, test_size, _], rows) = (self.trial.shape, self.test.shape, self.test.link.rows);
        let mut core = Matrix::zeros(a * b, size);
        for (index, plane) in values.chunks(a * size).enumerate() {
            core.subrows_mut(a * index, a).copy_from(view(plane, a));
        }
        let cost = 2.0 * self.costs(sides)[0] as f64;
        let count = strips(cost).min(rows);
        let strip = |index: usize| self.through(&core, index * rows / count..(index + 1) * rows / count);
        for result in threads::map(0..count, cost, strip) {
            for (index, plane) in out.chunks_mut(test_a * test_size).enumerate() {
                let mut plane = view_mut(plane, test_a);
                plane += result.subrows(test_a * index, test_a);
            }
        }
    }

    fn entries(&self) -> Core {
        let (size, test_size, [lefts, rights]) = (self.trial.shape[1], self.test.shape[1], self.pairs());
        let products = multiply(self.test.dense().transpose(), self.trial.dense().as_ref());
        let mut entries = Core::zeros(test_size * size, lefts, rights);
        for (index, block) in entries.values.chunks_mut(test_size * size).enumerate() {
            let [test, trial] = self.blocks(index % lefts, index / lefts);
            view_mut(block, test_size).copy_from(products.submatrix(test_size * test, size * trial, test_size, size));
        }
        entries
    }

    fn diagonals(&self, rotation: Option<&Matrix>) -> Core {
        let (rows, size, [lefts, rights]) = (self.trial.link.rows, self.trial.shape[1], self.pairs());
        let [test, trial] = [&self.test, &self.trial].map(|side| {
            let dense = Core::from_matrix(rows, size, side.states[0] * side.states[1], side.dense().as_ref());
            rotation.map_or_else(|| dense.clone(), |rotation| dense.map(rotation.transpose()))
        });
        let mut diagonal = Core::zeros(lefts, size, rights);
        for k in 0..size {
            let products = multiply(test.slice(k).transpose(), trial.slice(k));
            for (left, right) in (0..rights).flat_map(|right| (0..lefts).map(move |left| (left, right))) {
                *diagonal.at_mut(left, k, right) = products[self.blocks(left, right).into()];
            }
        }
        diagonal
    }

    fn weighted(&self, left: &[f64], right: &[f64]) -> Matrix {
        let (size, [lefts, rights]) = (self.trial.shape[1], self.pairs());
        let (test, trial) = (self.test.dense(), self.trial.dense());
        let mut weights = Matrix::zeros(trial.ncols() / size, test.ncols() / size);
        for (l, r) in (0..rights).flat_map(|r| (0..lefts).map(move |l| (l, r))) {
            let [test, trial] = self.blocks(l, r);
            weights[(trial, test)] = left[l] * right[r];
        }
        let mixed = Core::from_matrix(trial.nrows(), size, weights.nrows(), trial.as_ref()).before(weights.as_ref());
        let mut along = Matrix::zeros(size, size);
        for block in 0..weights.ncols() {
            let (test, mixed) = (test.subcols(block * size, size), mixed.wide().subcols(block * size, size));
            multiply_into(along.as_mut(), true, test.transpose(), mixed, 1.0);
        }
        along
    }

    fn costs(&self, _: &[Core; 2]) -> [usize; 2] {
        let ([a, n, b], [lefts, rights], link) = (self.trial.shape, self.pairs(), &self.trial.link);
        let (jets, [from, to]) = (link.jet_count(), self.trial.states);
        let per_row = jets * a * b * (a * lefts + b * rights + 2 * n + 4 * lefts * to) + START * (from + jets + 2);
        [link.rows * per_row, n * n * (link.rows + 20) * lefts * rights]
    }
}
