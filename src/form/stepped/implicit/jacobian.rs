//! The sparse Jacobian: for each equation and probe, the tests times the kernel's slopes times the reading, piece by piece.

use super::emit::{Emitter, Factors};
use super::mesh::Mesh;
use super::system::System;
use crate::basis::Cell;
use crate::linalg::{self, Matrix, View, ViewMut};
use crate::optimize::lu::{Element, Lu, NO_ROW};
use crate::program::{Buffer, Memory};
use std::collections::HashMap;

/// Up to so many variables are eliminated side by side. More are taken to be sparsely coupled.
const FEW_VARIABLES: usize = 12;

pub struct Jacobian {
    terms: Vec<Term>,
    /// By the values and by the rates, and then their mixture, each laid out as the elements are.
    parts: [Vec<f64>; 2],
    mixed: Vec<f64>,
    pub lu: Lu,
}

struct Term {
    slopes: Buffer,
    tests: Factors,
    reading: Factors,
    is_rate: bool,
    /// Where its first element's values are.
    start: usize,
}

/// The cells of the tests and of a reading along each direction, for each piece of the box.
fn pieces<'a>(tests: &'a Factors, reading: &'a Factors) -> impl Iterator<Item = [[&'a Cell; 2]; 2]> {
    let along = |direction: usize| tests[direction].cells.iter().zip(&reading[direction].cells).map(<[_; 2]>::from);
    along(1).flat_map(move |second| along(0).map(move |first| [first, second]))
}

/// The unknowns of a variable that a cell in each direction has.
pub fn unknowns(mesh: &Mesh, variable: usize, [first, second]: [&Cell; 2]) -> Vec<usize> {
    let (start, inner) = (mesh.ranges[variable].start, mesh.lines(variable)[0].size());
    second.variables.iter().flat_map(|j| first.variables.iter().map(move |i| start + i + inner * j)).collect()
}

impl Jacobian {
    /// Emits the slopes. `claims` has the equation of each row.
    pub fn new(system: &System, mesh: &Mesh, emitter: &mut Emitter, claims: &[usize]) -> Self {
        let (mut terms, mut elements, mut size) = (Vec::new(), Vec::new(), 0);
        for (index, equation) in system.equations.iter().enumerate() {
            let (formula, tests, mut starts) = (&equation.formula, emitter.tests(equation), HashMap::new());
            let buffers: Vec<Buffer> = formula.probes.iter().map(|_| emitter.buffer(formula.free)).collect();
            emitter.map(formula, &equation.slopes, &buffers);
            for (&probe, slopes) in formula.probes.iter().zip(buffers) {
                let reading = emitter.reading(probe, formula.free);
                let held = [0, 1].map(|direction| probe.at[direction].map(|place| (place, probe.orders[direction])));
                let start = *starts.entry((probe.variable, held)).or_insert_with(|| {
                    let start = size;
                    for [first, second] in pieces(&tests, &reading) {
                        let mut rows = unknowns(mesh, equation.owner, [first[0], second[0]]);
                        rows.iter_mut().filter(|row| claims[**row] != index).for_each(|row| *row = NO_ROW);
                        let columns = unknowns(mesh, probe.variable, [first[1], second[1]]);
                        size += rows.len() * columns.len();
                        elements.push(Element { rows, columns });
                    }
                    start
                });
                terms.push(Term { slopes, tests: tests.clone(), reading, is_rate: probe.is_rate, start });
            }
        }
        let (lu, [mixed, parts @ ..]) = (Lu::new(&groups(mesh), elements), [(); 3].map(|()| vec![0.0; size]));
        Self { terms, parts, mixed, lu }
    }

    /// From the slopes in memory.
    pub fn assemble(&mut self, memory: &Memory) {
        self.parts.iter_mut().for_each(|part| part.fill(0.0));
        for Term { slopes, tests, reading, is_rate, start } in &self.terms {
            let slopes = View::from_column_major_slice(&memory[*slopes], tests[0].rows(), tests[1].rows());
            let mut out = &mut self.parts[usize::from(*is_rate)][*start..];
            for [first, second] in pieces(tests, reading) {
                let size = first.iter().chain(&second).map(|cell| cell.variables.len()).product();
                let (own, rest) = out.split_at_mut(size);
                add(own, slopes.get(first[0].rows.clone(), second[0].rows.clone()), first, second);
                out = rest;
            }
        }
    }

    /// As [`Lu::factor`], with each column's shares of the two parts.
    pub fn factor(
        &mut self,
        mix: &dyn Fn(usize) -> [f64; 2],
        sizes: &[f64],
        stopped: &dyn Fn() -> bool,
    ) -> Option<f64> {
        let mut start = 0;
        for (rows, &column) in
            self.lu.elements().iter().flat_map(|it| it.columns.iter().map(move |c| (it.rows.len(), c)))
        {
            let ([a, b], range) = (mix(column), start..start + rows);
            let both = self.parts[0][range.clone()].iter().zip(&self.parts[1][range.clone()]);
            // An unknown that is held may sit where its slope is infinite.
            let mixed = |(value, rate): (&f64, &f64)| if a == 0.0 { b * rate } else { a * value + b * rate };
            self.mixed[range].iter_mut().zip(both.map(mixed)).for_each(|(out, entry)| *out = entry);
            start += rows;
        }
        self.lu.factor(&self.mixed, sizes, stopped)
    }

    /// The part by the rates, in full.
    pub fn by_rates(&self, size: usize) -> Matrix {
        let (mut matrix, mut entries) = (Matrix::zeros(size, size), self.parts[1].iter());
        for (rows, &column) in self.lu.elements().iter().flat_map(|it| it.columns.iter().map(move |c| (&it.rows, c))) {
            rows.iter()
                .zip(&mut entries)
                .filter(|it| *it.0 != NO_ROW)
                .for_each(|(&row, it)| matrix[(row, column)] += it);
        }
        matrix
    }

    /// The size of the terms in each row, which its rounding error is in proportion to.
    pub fn term_sizes(&self, values: &[f64]) -> Vec<f64> {
        self.lu.row_sizes(&self.parts[0], values)
    }
}

/// Adds one element, by sum factorisation.
fn add(out: &mut [f64], slopes: View, first: [&Cell; 2], second: [&Cell; 2]) {
    let is_point =
        |[tests, reading]: [&Cell; 2]| tests.rows.len() * tests.variables.len() * reading.variables.len() == 1;
    let factor = |[tests, reading]: [&Cell; 2]| tests.matrix[(0, 0)] * reading.matrix[(0, 0)];
    let [rows, columns] = first.map(|cell| cell.variables.len());
    if is_point(second) && is_point(first) {
        out[0] += factor(first) * factor(second) * slopes[(0, 0)];
    } else if is_point(second) {
        let scaled = linalg::scale_rows(&Vec::from_iter(slopes.col(0).iter().copied()), &first[1].matrix);
        let out = ViewMut::from_column_major_slice_mut(out, rows, columns);
        linalg::multiply_into(out, true, first[0].matrix.transpose(), scaled.as_ref(), factor(second));
    } else {
        let pairs = |[tests, reading]: [&Cell; 2]| {
            let mut pairs = Matrix::zeros(tests.rows.len(), tests.variables.len() * reading.variables.len());
            for pair in 0..pairs.ncols() {
                let (test, shape) = (pair % tests.variables.len(), pair / tests.variables.len());
                linalg::add_product(
                    pairs.col_as_slice_mut(pair),
                    tests.matrix.col_as_slice(test),
                    reading.matrix.col_as_slice(shape),
                );
            }
            pairs
        };
        let inner = linalg::multiply(pairs(first).transpose(), slopes);
        let (all, outer_rows) = (linalg::multiply(inner.as_ref(), pairs(second).as_ref()), second[0].variables.len());
        for pair in 0..all.ncols() {
            for (column, run) in all.col_as_slice(pair).chunks_exact(rows).enumerate() {
                let start = rows * (pair % outer_rows + outer_rows * (column + columns * (pair / outer_rows)));
                linalg::add_scaled(&mut out[start..start + rows], 1.0, run);
            }
        }
    }
}

/// Unknowns share a group if they are inside the same piece, or on the same cut, along each direction.
fn groups(mesh: &Mesh) -> Vec<usize> {
    let (mut known, mut groups, count) = (HashMap::new(), Vec::new(), mesh.ranges.len());
    for variable in 0..count {
        let [first, second] = mesh.lines(variable).map(|line| {
            let mut parts = vec![0; line.size()];
            for (space, piece) in
                line.space.iter().flat_map(|it| (0..it.basis.pieces.len()).map(move |piece| (it, piece)))
            {
                for (shape, &unknown) in space.variables(piece).iter().enumerate() {
                    parts[unknown] =
                        2 * piece + [1, 3, 2][shape.checked_div(space.order()).map_or(2, |end| end.min(2))];
                }
            }
            parts
        });
        for part in second.iter().flat_map(|&j| first.iter().map(move |&i| [i, j])) {
            let next = known.len();
            groups.push(*known.entry((part, if count > FEW_VARIABLES { variable } else { 0 })).or_insert(next));
        }
    }
    groups
}
