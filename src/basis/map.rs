//! Linear maps along one axis of an array, which keep the sparsity of the pieces.

use super::fft::{Fourier, multiply_waves};
use super::memo::Memo;
use super::{Basis, Piece};
use crate::expr::Real;
use crate::linalg::{self, Matrix, View, ViewMut};
use crate::threads;
use num_complex::Complex64;
use std::sync::Arc;

/// From this many coefficients on, an FFT beats faer's dense product.
const FFT_FROM: usize = 48;
/// A product with fewer columns than this runs below full speed, so threads do not part it further.
const FEWEST_COLUMNS: usize = 64;

pub struct AxisMap {
    rows: usize,
    columns: usize,
    kind: Kind,
}

enum Kind {
    /// `tiled` says that every row and every column is in exactly one block.
    Blocks {
        blocks: Vec<Block>,
        tiled: bool,
    },
    Fourier(Fourier),
    /// Multiplies each wave of a periodic series by its own number.
    Symbols(Vec<Complex64>),
}

struct Block {
    row: usize,
    column: usize,
    matrix: Arc<Matrix>,
    scale: f64,
}

impl From<Matrix> for AxisMap {
    fn from(matrix: Matrix) -> Self {
        Self::diagonal([(Arc::new(matrix), 1.0)])
    }
}

impl AxisMap {
    /// Scaled matrices one after the other along the diagonal.
    pub fn diagonal(matrices: impl IntoIterator<Item = (Arc<Matrix>, f64)>) -> Self {
        let (mut rows, mut columns, mut blocks) = (0, 0, Vec::new());
        for (matrix, scale) in matrices {
            let (row, column) = (rows, columns);
            (rows, columns) = (rows + matrix.nrows(), columns + matrix.ncols());
            blocks.push(Block { row, column, matrix, scale });
        }
        Self { rows, columns, kind: Kind::Blocks { blocks, tiled: true } }
    }

    /// Coefficients to one derivative's values at the nodes of `basis.rule(degree)`.
    pub fn at_nodes(basis: &Basis, degree: impl Fn(&Piece) -> usize, order: usize) -> Self {
        if let [piece] = &basis.pieces[..]
            && piece.is_periodic()
            && piece.size() >= FFT_FROM
        {
            let rows = degree(piece) + 1;
            return Self { rows, columns: piece.size(), kind: Kind::Fourier(Fourier::new(piece, rows, order)) };
        }
        Self::diagonal(basis.pieces.iter().map(|piece| piece.at_nodes(degree(piece), order)))
    }

    /// Coefficients to those of one derivative.
    pub fn derivative(basis: &Basis, order: usize) -> Self {
        if let [piece] = &basis.pieces[..]
            && piece.is_periodic()
        {
            let symbols = (0..=piece.degree).map(|k| piece.symbol(k, order)).collect();
            return Self { rows: piece.size(), columns: piece.size(), kind: Kind::Symbols(symbols) };
        }
        Self::diagonal(basis.pieces.iter().map(|piece| {
            let once = piece.derivative();
            (Arc::new((1..order).fold(once.clone(), |all, _| linalg::multiply(once.as_ref(), all.as_ref()))), 1.0)
        }))
    }

    /// Coefficients to one derivative's value at a point.
    pub fn at_point(basis: &Basis, x: f64, order: usize) -> Self {
        let (piece, span) = basis.spans().nth(basis.locate(x)).expect("a point has a piece");
        let matrix = Arc::new(piece.values(&[piece.local(x)], order));
        let blocks = vec![Block { row: 0, column: span.start, matrix, scale: 1.0 }];
        Self { rows: 1, columns: basis.size(), kind: Kind::Blocks { blocks, tiled: basis.pieces.len() == 1 } }
    }

    /// Coefficients in `from` to those in `to`, by interpolation. A periodic series is padded or cut short.
    pub fn transfer(from: &Basis, to: &Basis) -> Self {
        let (old, mut blocks): (Vec<_>, _) = (from.spans().collect(), Vec::new());
        for (piece, span) in to.spans() {
            let nodes: Vec<f64> = piece.rule(2 * piece.degree).nodes.clone();
            for (source, columns) in &old[from.locate(piece.low)..=from.locate(piece.high.next_down())] {
                let same_interval = (source.low, source.high) == (piece.low, piece.high);
                let matrix = if source == &piece || (same_interval && source.is_periodic() && piece.is_periodic()) {
                    Matrix::identity(piece.size(), source.size())
                } else {
                    // From one local coordinate straight to the other: a narrow piece's global one has few digits.
                    let (start, ratio) = (source.local(piece.low), piece.width() / source.width());
                    let local: Vec<f64> = nodes.iter().map(|node| start + (node + 1.0) * ratio).collect();
                    let mut values = source.values(&local, 0);
                    let outside =
                        |z: f64| (z < -1.0 && source.low > from.low()) || (z >= 1.0 && source.high < from.high());
                    (0..local.len()).filter(|&i| outside(local[i])).for_each(|i| values.row_mut(i).fill(0.0));
                    let mut matrix = piece.interpolate(values.as_ref());
                    if source.low <= piece.low && piece.high <= source.high {
                        // A constant stays one exactly, so a field's offset adds no noise to its derivatives.
                        matrix.col_mut(0).fill(0.0);
                        matrix[(0, 0)] = 1.0;
                    }
                    matrix
                };
                blocks.push(Block { row: span.start, column: columns.start, matrix: Arc::new(matrix), scale: 1.0 });
            }
        }
        Self { rows: to.size(), columns: from.size(), kind: Kind::Blocks { blocks, tiled: false } }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The arithmetic operations for one line, counting an FFT's as slower ones.
    pub fn cost(&self) -> usize {
        match &self.kind {
            Kind::Blocks { blocks, .. } => {
                blocks.iter().map(|block| 2 * block.matrix.nrows() * block.matrix.ncols()).sum()
            }
            Kind::Fourier(_) => 2 * FFT_FROM * self.rows,
            Kind::Symbols(_) => 30 * self.rows,
        }
    }

    /// Maps the middle index of `source`, whose shape is `[inner, columns, outer]`; or, transposed, `rows`.
    pub fn apply(&self, inner: usize, source: &[f64], target: &mut [f64], transposed: bool, accumulate: bool) {
        let (from, to) = if transposed { (self.rows, self.columns) } else { (self.columns, self.rows) };
        let outer = source.len() / (inner * from);
        if outer > 1
            && inner * outer >= 2 * FEWEST_COLUMNS
            && threads::is_worthwhile((self.cost() * inner * outer) as f64)
        {
            let (source, target) =
                (source.split_at(outer / 2 * inner * from), target.split_at_mut(outer / 2 * inner * to));
            let half = |source, target| self.apply(inner, source, target, transposed, accumulate);
            rayon::join(|| half(source.0, target.0), || half(source.1, target.1));
            return;
        }
        match &self.kind {
            Kind::Fourier(fourier) => fourier.apply(inner, source, target, transposed, accumulate),
            Kind::Symbols(symbols) => multiply_waves(symbols, inner, source, target, transposed, accumulate),
            Kind::Blocks { blocks, tiled } => {
                if !tiled && !accumulate {
                    target.fill(0.0);
                }
                let product = Product { blocks, cost: self.cost(), transposed, accumulate: accumulate || !tiled };
                if inner == 1 {
                    let target = ViewMut::from_column_major_slice_mut(target, to, outer);
                    return product.apply(View::from_column_major_slice(source, from, outer), target);
                }
                for (source, target) in source.chunks_exact(inner * from).zip(target.chunks_exact_mut(inner * to)) {
                    let target = ViewMut::from_row_major_slice_mut(target, to, inner);
                    product.apply(View::from_row_major_slice(source, from, inner), target);
                }
            }
        }
    }

    /// The map along `axis` of an array whose first axis runs fastest. It updates `shape`.
    pub fn along(&self, axis: usize, shape: &mut [usize], values: &[f64]) -> Vec<f64> {
        shape[axis] = self.rows;
        let mut mapped = vec![0.0; shape.iter().product()];
        self.apply(shape[..axis].iter().product(), values, &mut mapped, false, false);
        mapped
    }

    pub fn times(&self, matrix: &Matrix) -> Matrix {
        let values: Vec<f64> = (0..matrix.ncols()).flat_map(|column| matrix.col_as_slice(column)).copied().collect();
        let product = self.along(0, &mut [matrix.nrows(), matrix.ncols()], &values);
        View::from_column_major_slice(&product, self.rows, matrix.ncols()).to_owned()
    }
}

/// Blocks as they act on the columns of a matrix.
struct Product<'a> {
    blocks: &'a [Block],
    /// For one column.
    cost: usize,
    transposed: bool,
    accumulate: bool,
}

impl Product<'_> {
    fn apply(&self, source: View, mut target: ViewMut) {
        if source.ncols() >= 2 * FEWEST_COLUMNS && threads::is_worthwhile((self.cost * source.ncols()) as f64) {
            let (source, target) =
                (source.split_at_col(source.ncols() / 2), target.split_at_col_mut(source.ncols() / 2));
            rayon::join(|| self.apply(source.0, target.0), || self.apply(source.1, target.1));
            return;
        }
        for Block { row, column, matrix, scale } in self.blocks {
            let matrix: View = Matrix::as_ref(matrix);
            let (matrix, row, column) =
                if self.transposed { (matrix.transpose(), column, row) } else { (matrix, row, column) };
            let (out, source) =
                (target.as_mut().subrows_mut(*row, matrix.nrows()), source.subrows(*column, matrix.ncols()));
            // faer is fastest where the result's columns lie in runs of memory.
            if out.row_stride() == 1 {
                linalg::multiply_into(out, self.accumulate, matrix, source, *scale);
            } else {
                linalg::multiply_into(
                    out.transpose_mut(),
                    self.accumulate,
                    source.transpose(),
                    matrix.transpose(),
                    *scale,
                );
            }
        }
    }
}

impl Piece {
    /// One derivative of every function at the nodes of `rule(degree)`, as a shared matrix and its scale.
    pub fn at_nodes(&self, degree: usize, order: usize) -> (Arc<Matrix>, f64) {
        static VALUES: Memo<(usize, Real, usize, usize), Matrix> = Memo::new();
        let key = (self.degree, Real(self.stretch), degree, order);
        let values = VALUES.get(key, || self.reference().values(&self.rule(degree).nodes, order));
        (values, (2.0 / self.width()).powi(order as i32))
    }
}
