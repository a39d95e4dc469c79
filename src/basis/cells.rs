//! Linear maps of a space's free variables, as one small dense matrix for each piece.

use super::{Piece, Space};
use crate::linalg::{self, Matrix, View, ViewMut};
use std::ops::Range;

#[derive(Clone, Debug)]
pub struct Cells {
    pub cells: Vec<Cell>,
    /// The number of free variables.
    pub columns: usize,
}

#[derive(Clone, Debug)]
pub struct Cell {
    /// They follow those of the cell before.
    pub rows: Range<usize>,
    pub variables: Vec<usize>,
    pub matrix: Matrix,
}

impl Cell {
    /// Writes its rows, a few at a time in registers. The last few may overlap those before.
    #[inline(always)]
    fn gather(&self, source: &[f64], target: &mut [f64]) {
        const LANES: usize = 8;
        let target = &mut target[self.rows.clone()];
        let Some(last) = target.len().checked_sub(LANES) else {
            for (column, &variable) in self.variables.iter().enumerate() {
                linalg::add_scaled(target, source[variable], self.matrix.col_as_slice(column));
            }
            return;
        };
        for first in (0..target.len()).step_by(LANES) {
            let (first, mut sums) = (first.min(last), [0.0; LANES]);
            for (column, &variable) in self.variables.iter().enumerate() {
                let (entries, factor) = (&self.matrix.col_as_slice(column)[first..first + LANES], source[variable]);
                sums = linalg::lanes(|lane| sums[lane] + factor * entries[lane]);
            }
            target[first..first + LANES].copy_from_slice(&sums);
        }
    }

    #[inline(always)]
    fn spread(&self, source: &[f64], target: &mut [f64]) {
        let (fours, rest) = source[self.rows.clone()].as_chunks::<4>();
        for (column, &variable) in self.variables.iter().enumerate() {
            let ((entries, last), mut sums) = (self.matrix.col_as_slice(column).as_chunks::<4>(), [0.0; 4]);
            for (entries, values) in entries.iter().zip(fours) {
                sums = linalg::lanes(|lane| sums[lane] + entries[lane] * values[lane]);
            }
            let sum = last.iter().zip(rest).fold((sums[0] + sums[2]) + (sums[1] + sums[3]), |sum, (a, b)| sum + a * b);
            target[variable] += sum;
        }
    }
}

impl Cells {
    pub fn new(columns: usize, parts: impl IntoIterator<Item = (Vec<usize>, Matrix)>) -> Self {
        let cell = |end: &mut usize, (variables, matrix): (Vec<usize>, Matrix)| {
            *end += matrix.nrows();
            Some(Cell { rows: *end - matrix.nrows()..*end, variables, matrix })
        };
        Self { cells: parts.into_iter().scan(0, cell).collect(), columns }
    }

    /// Picks one variable.
    pub fn unit(columns: usize, variable: usize) -> Self {
        Self::new(columns, [(vec![variable], Matrix::identity(1, 1))])
    }

    pub fn rows(&self) -> usize {
        self.cells.last().map_or(0, |cell| cell.rows.end)
    }

    /// The map, or its transpose, along the middle index of an array of shape `[inner, _, outer]`.
    pub fn along(&self, inner: usize, source: &[f64], transposed: bool) -> Vec<f64> {
        let (from, to) = if transposed { (self.rows(), self.columns) } else { (self.columns, self.rows()) };
        let outer = source.len() / (inner * from);
        let mut target = vec![0.0; inner * to * outer];
        if inner * outer == 1 {
            linalg::wide(
                #[inline(always)]
                || {
                    for cell in &self.cells {
                        if transposed { cell.spread(source, &mut target) } else { cell.gather(source, &mut target) }
                    }
                },
            );
        } else if inner == 1 {
            let target = ViewMut::from_column_major_slice_mut(&mut target, to, outer);
            self.multiply(
                View::from_column_major_slice(source, from, outer).transpose(),
                target.transpose_mut(),
                transposed,
            );
        } else {
            for (source, target) in source.chunks_exact(inner * from).zip(target.chunks_exact_mut(inner * to)) {
                let target = ViewMut::from_column_major_slice_mut(target, inner, to);
                self.multiply(View::from_column_major_slice(source, inner, from), target, transposed);
            }
        }
        target
    }

    /// Each row of `source` is one line of the array.
    fn multiply(&self, source: View, mut target: ViewMut, transposed: bool) {
        for Cell { rows, variables, matrix } in &self.cells {
            if transposed {
                let part = linalg::multiply(source.subcols(rows.start, rows.len()), matrix.as_ref());
                for (column, &variable) in variables.iter().enumerate() {
                    part.col_as_slice(column).iter().enumerate().for_each(|(line, it)| target[(line, variable)] += it);
                }
            } else {
                let part = Matrix::from_fn(source.nrows(), variables.len(), |line, k| source[(line, variables[k])]);
                let out = target.as_mut().subcols_mut(rows.start, rows.len());
                linalg::multiply_into(out, false, part.as_ref(), matrix.transpose(), 1.0);
            }
        }
    }
}

impl Space {
    fn cells(&self, matrix: impl Fn(usize, &Piece) -> Matrix) -> Cells {
        let cell = |(index, piece)| (self.variables(index).to_vec(), matrix(index, piece));
        Cells::new(self.size(), self.basis.pieces.iter().enumerate().map(cell))
    }

    /// To the basis's coefficients.
    pub fn expansion(&self) -> Cells {
        self.cells(|index, _| self.shapes(index))
    }

    /// To one derivative at each piece's nodes, which are as many as its coefficients.
    pub fn at_nodes(&self, order: usize) -> Cells {
        self.cells(|index, piece| {
            let ((values, scale), mut matrix) =
                (piece.at_nodes(2 * piece.degree, order), Matrix::zeros(piece.size(), piece.size()));
            linalg::multiply_into(matrix.as_mut(), false, Matrix::as_ref(&values), self.shapes(index).as_ref(), scale);
            matrix
        })
    }

    /// The variable that is this derivative at the low or the high end of a piece.
    pub fn trace(&self, piece: usize, is_high: bool, order: usize) -> usize {
        self.variables(piece)[usize::from(is_high) * self.order() + order]
    }

    /// To one derivative at a local coordinate of a piece.
    pub fn at_point(&self, piece: usize, local: f64, order: usize) -> Cells {
        if local.abs() == 1.0 && order < self.order() {
            return Cells::unit(self.size(), self.trace(piece, local > 0.0, order));
        }
        let row =
            linalg::multiply(self.basis.pieces[piece].values(&[local], order).as_ref(), self.shapes(piece).as_ref());
        Cells::new(self.size(), [(self.variables(piece).to_vec(), row)])
    }

    /// Two maps whose transposes take coefficients to variables: to the traces, as means of the two sides of each cut;
    /// and from what those leave, to the bubbles, by projection. A function in the space comes back unchanged.
    pub fn restriction(&self) -> [Cells; 2] {
        let (traces, mut totals) = (2 * self.order(), vec![0.0; self.size()]);
        // A change in a value costs a narrow piece a large slope, and one in a slope costs a wide piece a large value.
        let say =
            |piece: &Piece, shape: usize| piece.width().powi(if shape.is_multiple_of(self.order()) { -1 } else { 3 });
        for (index, piece) in self.basis.pieces.iter().enumerate() {
            (0..traces).for_each(|shape| totals[self.variables(index)[shape]] += say(piece, shape));
        }
        let to_traces = self.cells(|index, piece| {
            let ends: Vec<Matrix> = (0..self.order()).map(|order| piece.values(&[-1.0, 1.0], order)).collect();
            let share = |shape: usize| say(piece, shape) / totals[self.variables(index)[shape]];
            let entry = |k, shape| share(shape) * ends[shape % self.order()][(shape / self.order(), k)];
            Matrix::from_fn(piece.size(), piece.size(), |k, shape| if shape < traces { entry(k, shape) } else { 0.0 })
        });
        let to_bubbles = self.cells(|index, piece| {
            let (rule, (values, _)) = (piece.rule(2 * piece.degree), piece.at_nodes(2 * piece.degree, 0));
            let shapes = linalg::multiply(Matrix::as_ref(&values), self.shapes(index).as_ref());
            let mut weighted = linalg::scale_rows(&rule.weights, &shapes);
            let square = |shape: usize| linalg::dot(weighted.col_as_slice(shape), shapes.col_as_slice(shape));
            let factors =
                Vec::from_iter((0..piece.size()).map(|it| if it < traces { 0.0 } else { square(it).recip() }));
            linalg::scale_columns(&mut weighted, &factors);
            linalg::multiply(values.transpose(), weighted.as_ref())
        });
        [to_traces, to_bubbles]
    }
}
