//! A linear monomial against another, or against data. Each table is `Cᵀ·M·C′` for a fixed matrix `M`.

use super::{paired, sweep};
use crate::linalg::{self, Matrix};
use crate::loss::sum::emitter::{Emitter, columns, entrywise};
use crate::loss::sum::{Factor, Line, Monomial};
use crate::program::{Mode, Shaped};
use std::collections::BTreeMap;

/// An integral this far below the norms of its two functions is rounding error.
const NOISE: f64 = 32.0 * f64::EPSILON;

pub fn emit(emitter: &mut Emitter, left: &Monomial, right: &Monomial) {
    let mut matrices: Vec<Vec<Integrals>> = emitter.lines.iter().map(|_| Vec::new()).collect();
    let mut known = BTreeMap::new();
    let automaton = paired(left, right, |axis, a, b| {
        *known.entry((axis, a.clone(), b.clone())).or_insert_with(|| {
            let line = &emitter.lines[axis];
            Integrals::of(&functions(line, left, a), &functions(line, right, b)).filed(&mut matrices[axis])
        })
    });
    if automaton.is_zero() {
        return;
    }
    let mut tables = BTreeMap::new();
    for (axis, step) in automaton.steps.iter().enumerate() {
        let mut used: Vec<usize> = step.edges.iter().map(|edge| edge.letter).collect();
        used.sort_unstable();
        used.dedup();
        let all: Vec<&Matrix> = used.iter().map(|&index| &matrices[axis][index].values).collect();
        let applied = match right.fields[..] {
            [field] => applied(emitter, &all, emitter.factor(field, axis)),
            _ => emitter.constant_matrix(Matrix::from_fn(all[0].nrows(), all.len(), |k, i| all[i][(k, 0)]).as_ref()),
        };
        let product = emitter.product(emitter.factor(left.fields[0], axis).transpose(), applied);
        let width = product.columns / used.len();
        tables.extend(
            used.iter().enumerate().map(|(i, &index)| ((axis, index), columns(product, i * width..(i + 1) * width))),
        );
    }
    let automaton = automaton.map(|axis, &index| tables[&(axis, index)].buffer);
    if right.fields.is_empty() {
        sweep(emitter, &automaton.scaled(2.0), None, emitter.general);
    } else {
        sweep(emitter, &automaton, None, emitter.symmetric);
    }
}

/// Each matrix times the coefficients, side by side.
fn applied(emitter: &mut Emitter, matrices: &[&Matrix], coefficients: Shaped) -> Shaped {
    let (rows, rank) = (matrices[0].nrows(), coefficients.columns);
    let all = emitter.layout.buffer(rows * rank * matrices.len()).matrix(rows, rank * matrices.len());
    for (index, matrix) in matrices.iter().enumerate() {
        let target = columns(all, index * rank..(index + 1) * rank);
        if matrix.ncols() == rows && (0..rows).all(|i| (0..rows).all(|k| i == k || matrix[(k, i)] == 0.0)) {
            let diagonal = emitter.constant((0..rows).map(|k| matrix[(k, k)]).collect());
            emitter.mirrored.push(entrywise(target, [diagonal.per_row(), coefficients.buffer.each()]));
        } else {
            let matrix = emitter.constant_matrix(matrix.as_ref());
            emitter.mirrored.product(target.buffer, Mode::Write, matrix, coefficients);
        }
    }
    all
}

/// What a factor makes of each function (columns) at the weighted nodes (rows). Data make one column.
fn functions(line: &Line, monomial: &Monomial, factor: &Factor) -> Matrix {
    let weights = line.weights(factor);
    match monomial.fields[..] {
        [field] => linalg::scale_rows(weights, line.reading(field, factor.site.at, factor.readings[0])),
        _ => Matrix::from_fn(weights.len(), 1, |node, _| weights[node]),
    }
}

/// The integral of each of one set of functions against each of another, and its rounding error.
struct Integrals {
    values: Matrix,
    noise: Matrix,
}

impl Integrals {
    /// Rounding error is set to zero, which shows the orthogonality that the basis has.
    fn of(left: &Matrix, right: &Matrix) -> Integrals {
        let [rows, columns] = [left, right].map(|side| side.col_iter().map(|it| it.norm_l2()).collect::<Vec<_>>());
        let noise = Matrix::from_fn(rows.len(), columns.len(), |i, k| NOISE * rows[i] * columns[k]);
        let mut values = linalg::multiply(left.transpose(), right.as_ref());
        // The moments of data fall smoothly below that level, and are worth their last digit.
        if columns.len() > 1 {
            faer::zip!(&mut values, &noise)
                .for_each(|faer::unzip!(value, noise)| *value *= f64::from(value.abs() > *noise));
        }
        Integrals { values, noise }
    }

    /// Its place in a list and a sign, unless it is zero. Integration by parts often makes two tables one.
    fn filed(self, list: &mut Vec<Integrals>) -> Option<(usize, f64)> {
        if self.values.norm_max() == 0.0 {
            return None;
        }
        let matches = |other: &Integrals, sign: f64| {
            let close = |i, k| (self.values[(i, k)] - sign * other.values[(i, k)]).abs() <= self.noise[(i, k)];
            (0..self.values.ncols()).all(|k| (0..self.values.nrows()).all(|i| close(i, k)))
        };
        let mut candidates = (0..list.len()).flat_map(|index| [(index, 1.0), (index, -1.0)]);
        candidates.find(|&(index, sign)| matches(&list[index], sign)).or_else(|| {
            list.push(self);
            Some((list.len() - 1, 1.0))
        })
    }
}
