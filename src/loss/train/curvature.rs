//! The second derivative of the loss by one core of each field: as products, as a matrix, and nearly diagonal.
//!
//! Below, `a, k, b` index a core, `α, β` are an operator's states, and a prime marks the test side.

use super::Link;
use crate::expr::FieldId;
use crate::linalg::{self, Matrix, View, ViewMut, multiply, multiply_into};
use crate::tensor::Core;
use std::cell::OnceCell;
use std::ops::Range;

/// What one operator on one field adds to the equations of another.
pub struct Coupling {
    pub row: FieldId,
    pub column: FieldId,
    pub is_mass: bool,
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
    dense: OnceCell<Matrix>,
}

impl Side {
    fn new(link: Link, left: usize, right: usize) -> Self {
        let (states, count) = ([link.coefficients.left, link.coefficients.right], link.jet_count());
        let shape = [left / states[0], link.jets.ncols(), right / states[1]];
        let jets =
            Matrix::from_fn(link.jets.nrows(), shape[1], |i, k| link.jets[(i / count + link.rows * (i % count), k)]);
        Self { link, shape, states, jets, dense: OnceCell::new() }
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

impl Coupling {
    /// `left` and `right` hold the products of the test's states (rows) and the trial's on each side of the core.
    pub fn new([row, column]: [FieldId; 2], is_mass: bool, [test, trial]: [Link; 2], left: View, right: View) -> Self {
        let (test, trial) =
            (Side::new(test, left.nrows(), right.nrows()), Side::new(trial, left.ncols(), right.ncols()));
        let ([before, _, after], states, width) = (test.shape, test.states, right.ncols());
        let left =
            Matrix::from_fn(left.nrows(), left.ncols(), |i, j| left[(i / states[0] + before * (i % states[0]), j)]);
        let right = Matrix::from_fn(width * states[1], after, |i, b| right[(b + after * (i / width), i % width)]);
        Self { row, column, is_mass, trial, test, left, right }
    }

    /// The entry of `left` for a pair of states `α′ + states·α`.
    fn left_at(&self, pair: usize, test: usize, trial: usize) -> f64 {
        let states = self.test.states[0];
        self.left[(pair % states + states * test, trial + self.trial.shape[0] * (pair / states))]
    }

    fn right_at(&self, pair: usize, test: usize, trial: usize) -> f64 {
        let states = self.test.states[1];
        self.right[(trial + self.trial.shape[2] * (pair / states + self.trial.states[1] * (pair % states)), test)]
    }

    fn pairs(&self) -> [usize; 2] {
        [0, 1].map(|side| self.test.states[side] * self.trial.states[side])
    }

    /// The blocks of both dense links that a pair of states on each side selects.
    fn blocks(&self, left: usize, right: usize) -> [usize; 2] {
        let ([test_left, test_right], trial_left) = (self.test.states, self.trial.states[0]);
        [left % test_left + test_left * (right % test_right), left / test_left + trial_left * (right / test_right)]
    }

    /// `out += self * values`. Each row of the links is finished before the next, so it stays in cache.
    fn apply(&self, values: &[f64], out: &mut [f64]) {
        let (&Side { shape: [a, size, b], states: [from, to], .. }, test) = (&self.trial, &self.test);
        let ([test_a, test_size, test_b], [test_from, test_to]) = (test.shape, test.states);
        let (rows, jets, test_jets) = (test.link.rows, self.trial.link.jet_count(), test.link.jet_count());
        let mut core = Matrix::zeros(a * b, size);
        for (index, plane) in values.chunks(a * size).enumerate() {
            core.subrows_mut(a * index, a).copy_from(view(plane, a));
        }
        let mut inputs = vec![0.0; a * b * jets * rows];
        multiply_into(view_mut(&mut inputs, a * b), false, core.as_ref(), self.trial.jets.transpose(), 1.0);
        let height = self.left.nrows() * b;
        let (mut joined, mut mixed) = (vec![0.0; height * jets * from], vec![0.0; height * to]);
        let (mut tested, mut outputs) =
            (vec![0.0; test_a * b * to * test_to * test_jets], vec![0.0; test_a * test_b * test_jets * rows]);
        let (mut mixing, mut testing) = (Matrix::zeros(jets * from, to), Matrix::zeros(test_from, test_to * test_jets));
        for (row, (input, output)) in
            inputs.chunks(a * b * jets).zip(outputs.chunks_mut(test_a * test_b * test_jets)).enumerate()
        {
            for (state, joined) in joined.chunks_mut(height * jets).enumerate() {
                multiply_into(
                    view_mut(joined, height / b),
                    false,
                    self.left.subcols(state * a, a),
                    view(input, a),
                    1.0,
                );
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
        let result = multiply(view(&outputs, test_a * test_b), test.jets.as_ref());
        for (index, plane) in out.chunks_mut(test_a * test_size).enumerate() {
            let mut plane = view_mut(plane, test_a);
            plane += result.subrows(test_a * index, test_a);
        }
    }

    fn add_to(&self, mut out: ViewMut) {
        let ([a, size, b], [test_a, test_size, test_b]) = (self.trial.shape, self.test.shape);
        let [lefts, rights] = self.pairs();
        let products = multiply(self.test.dense().transpose(), self.trial.dense().as_ref());
        let middle = Core::from_fn(test_size * size, lefts, rights, |k, left, right| {
            let [test, trial] = self.blocks(left, right);
            products[(k % test_size + test_size * test, k / test_size + size * trial)]
        });
        let left = Matrix::from_fn(test_a * a, lefts, |i, pair| self.left_at(pair, i % test_a, i / test_a));
        let right = Matrix::from_fn(rights, test_b * b, |pair, i| self.right_at(pair, i % test_b, i / test_b));
        let whole = middle.before(right.as_ref()).map(left.as_ref());
        for (index, column) in whole.values.chunks(test_size).enumerate() {
            let (k, lefts, rights) = (index % size, index / size % whole.size, index / size / whole.size);
            let first = lefts % test_a + test_a * test_size * (rights % test_b);
            let mut target = out.as_mut().col_mut(lefts / test_a + a * (k + size * (rights / test_b)));
            column.iter().enumerate().for_each(|(i, value)| target[first + test_a * i] += value);
        }
    }

    /// The diagonal in `k` for each pair of states, after `rotation` along the axis.
    fn middle_diagonal(&self, rotation: Option<&Matrix>) -> Core {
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

    /// For each of a core's three indices, the trace over the other two.
    fn partial_traces(&self) -> [Matrix; 3] {
        let ([a, size, b], [lefts, rights]) = (self.trial.shape, self.pairs());
        let left = Matrix::from_fn(lefts, 1, |pair, _| (0..a).map(|i| self.left_at(pair, i, i)).sum());
        let right = Matrix::from_fn(rights, 1, |pair, _| (0..b).map(|i| self.right_at(pair, i, i)).sum());
        let middle = self.middle_diagonal(None).map(Matrix::full(1, size, 1.0).as_ref());
        let (onto_left, onto_right) = (middle.before(right.as_ref()).values, middle.after(left.transpose()).values);
        let (test, trial) = (self.test.dense(), self.trial.dense());
        let mut weights = Matrix::zeros(trial.ncols() / size, test.ncols() / size);
        for (l, r) in (0..rights).flat_map(|r| (0..lefts).map(move |l| (l, r))) {
            let [test, trial] = self.blocks(l, r);
            weights[(trial, test)] = left[(l, 0)] * right[(r, 0)];
        }
        let mixed = Core::from_matrix(trial.nrows(), size, weights.nrows(), trial.as_ref()).before(weights.as_ref());
        let mut along = Matrix::zeros(size, size);
        for block in 0..weights.ncols() {
            let (test, mixed) = (test.subcols(block * size, size), mixed.wide().subcols(block * size, size));
            multiply_into(along.as_mut(), true, test.transpose(), mixed, 1.0);
        }
        [
            Matrix::from_fn(a, a, |i, j| (0..lefts).map(|pair| onto_left[pair] * self.left_at(pair, i, j)).sum()),
            along,
            Matrix::from_fn(b, b, |i, j| (0..rights).map(|pair| onto_right[pair] * self.right_at(pair, i, j)).sum()),
        ]
    }

    fn diagonal(&self, [before, along, after]: &[Matrix; 3]) -> Core {
        let side = |rotation: &Matrix, pairs: usize, entry: &dyn Fn(usize, usize, usize) -> f64| {
            let rank = rotation.nrows();
            let turned = Core::from_fn(rank, pairs, rank, |i, pair, j| entry(pair, i, j)).before(rotation.as_ref());
            Matrix::from_fn(rank, pairs, |j, pair| (0..rank).map(|i| rotation[(i, j)] * turned.at(i, pair, j)).sum())
        };
        let left = side(before, self.pairs()[0], &|pair, i, j| self.left_at(pair, i, j));
        let right = side(after, self.pairs()[1], &|pair, i, j| self.right_at(pair, i, j));
        self.middle_diagonal(Some(along)).after(left.as_ref()).before(right.transpose())
    }
}

/// The sum of couplings, on every field's core end to end. With no coupling for it, the mass is the identity.
pub struct Curvature {
    pub shapes: Vec<[usize; 3]>,
    pub couplings: Vec<Coupling>,
}

impl Curvature {
    pub fn span(&self, field: FieldId) -> Range<usize> {
        let end = |fields: usize| self.shapes[..fields].iter().map(|shape| shape.iter().product::<usize>()).sum();
        end(field)..end(field + 1)
    }

    pub fn size(&self) -> usize {
        self.span(self.shapes.len() - 1).end
    }

    fn has_mass(&self) -> bool {
        self.couplings.iter().any(|coupling| coupling.is_mass)
    }

    /// Writes the stiffness, or the mass, times `vector`.
    pub fn apply(&self, mass: bool, vector: &[f64], out: &mut [f64]) {
        if mass && !self.has_mass() {
            return out.copy_from_slice(vector);
        }
        out.fill(0.0);
        for coupling in self.couplings.iter().filter(|coupling| coupling.is_mass == mass) {
            coupling.apply(&vector[self.span(coupling.column)], &mut out[self.span(coupling.row)]);
        }
    }

    pub fn dense(&self, mass: bool) -> Matrix {
        let size = self.size();
        let mut dense = if mass && !self.has_mass() { Matrix::identity(size, size) } else { Matrix::zeros(size, size) };
        for coupling in self.couplings.iter().filter(|coupling| coupling.is_mass == mass) {
            let (rows, columns) = (self.span(coupling.row), self.span(coupling.column));
            coupling.add_to(dense.submatrix_mut(rows.start, columns.start, rows.len(), columns.len()));
        }
        dense
    }

    /// How many products with a vector take as long as forming and factoring the dense matrix, unless that is too long.
    pub fn products_per_factoring(&self) -> Option<f64> {
        /// Multiply-adds in about half a second.
        const LONGEST: f64 = 5e9;
        /// Multiply-adds that a small matrix product could have done in the time it takes to start.
        const START: usize = 1000;
        let size = self.size() as f64;
        let (mut product, mut factoring) = (1.0, size.powi(3) / 6.0);
        for each in &self.couplings {
            let ([a, n, b], [lefts, rights], link) = (each.trial.shape, each.pairs(), &each.trial.link);
            let (jets, [from, to]) = (link.jet_count(), each.trial.states);
            let per_row = jets * a * b * (a * lefts + b * rights + 2 * n + 4 * lefts * to) + START * (from + jets + 2);
            product += (link.rows * per_row) as f64;
            factoring += (n * n) as f64 * ((link.rows + 20) * lefts * rights + (lefts + 20) * a * a * b * b) as f64;
        }
        (factoring <= LONGEST).then_some(factoring / product)
    }

    /// Rotates each index of each core by the eigenvectors of its partial trace. That would diagonalise a sum
    /// of one-axis operators, and comes close for most others.
    pub fn diagonal(&self) -> Diagonal {
        let mut diagonal = Diagonal { rotations: Vec::new(), stiffness: Vec::new(), mass: Vec::new() };
        for (field, shape) in self.shapes.iter().enumerate() {
            let own = |mass: bool| {
                self.couplings.iter().filter(move |c| (c.row, c.column, c.is_mass) == (field, field, mass))
            };
            let mut traces = shape.map(|size| Matrix::zeros(size, size));
            for coupling in own(false) {
                traces
                    .iter_mut()
                    .zip(coupling.partial_traces())
                    .for_each(|(sum, part)| *sum += &part + part.transpose());
            }
            let rotations = traces.map(|trace| {
                let unit = linalg::symmetric_eigen((&trace / trace.norm_max()).as_ref());
                unit.map_or_else(|| Matrix::identity(trace.nrows(), trace.nrows()), |(_, vectors)| vectors)
            });
            for (mass, all) in [(false, &mut diagonal.stiffness), (true, &mut diagonal.mass)] {
                let mut sum = vec![f64::from(mass && !self.has_mass()); shape.iter().product()];
                own(mass).for_each(|coupling| linalg::add_scaled(&mut sum, 1.0, &coupling.diagonal(&rotations).values));
                all.extend(sum);
            }
            diagonal.rotations.push(rotations);
        }
        diagonal
    }
}

/// The diagonals of a curvature in rotated coordinates. Along each index, the least stiff come first.
pub struct Diagonal {
    rotations: Vec<[Matrix; 3]>,
    pub stiffness: Vec<f64>,
    pub mass: Vec<f64>,
}

impl Diagonal {
    /// `vector` divided by `divisors` in the rotated coordinates.
    pub fn divide(&self, divisors: &[f64], vector: &[f64]) -> Vec<f64> {
        let mut out = Vec::with_capacity(vector.len());
        for [before, along, after] in &self.rotations {
            let (left, size, right) = (before.nrows(), along.nrows(), after.nrows());
            let span = out.len()..out.len() + left * size * right;
            let core = Core { left, size, right, values: vector[span.clone()].to_vec() }.before(after.as_ref());
            let divided = divide_columns(&core, before, along, &divisors[span]);
            out.extend(divided.before(after.transpose()).values);
        }
        out
    }

    /// Divides new directions for a field's left frame as if each were paired with the least stiff on the right.
    pub fn smooth(&self, field: FieldId, divisors: &[f64], directions: &Core) -> Core {
        let [before, along, _] = &self.rotations[field];
        divide_columns(directions, before, along, &divisors[..directions.left * directions.size])
    }
}

fn divide_columns(core: &Core, before: &Matrix, along: &Matrix, divisors: &[f64]) -> Core {
    let mut turned = core.after(before.transpose()).map(along.transpose());
    for chunk in turned.values.chunks_mut(divisors.len()) {
        chunk.iter_mut().zip(divisors).for_each(|(value, divisor)| *value /= divisor);
    }
    turned.map(along.as_ref()).after(before.as_ref())
}
