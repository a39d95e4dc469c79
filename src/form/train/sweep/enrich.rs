//! The frame that a sweep leaves behind: what a core needs of its own columns, and a few new directions.

use crate::linalg::{self, Matrix, View, multiply};
use crate::tensor::{Core, compress};

/// The eigenvalues of a Gram matrix resolve singular values down to this share, at a third of the cost of an SVD.
const GRAM_RESOLUTION: f64 = 1e-7;

/// How many directions a frame of this rank gains at each visit.
pub fn fresh_directions(rank: usize) -> usize {
    2 + rank / 4
}

/// An orthonormal core that spans `core` to within `allowed`, or its `most` strongest directions, and then the
/// strongest of `directions` outside those, or all if the solution `is_far`. Also returns what it left out of `core`.
pub fn frame(core: &Core, allowed: f64, most: usize, directions: &Core, is_far: bool) -> (Core, f64) {
    let (kept, lost) = strongest(core.tall(), allowed, most);
    let (mut columns, triangle) = linalg::qr(faer::concat![[kept, directions.tall()]].as_ref());
    let (rank, fresh) =
        (kept.ncols().min(columns.ncols()), if is_far { directions.right } else { fresh_directions(kept.ncols()) });
    if columns.ncols() > rank + fresh {
        let (mixing, _) = compress(triangle.get(rank.., rank..), 1e-8, fresh);
        let mixed = multiply(columns.get(.., rank..), mixing.as_ref());
        columns.truncate(columns.nrows(), rank + mixed.ncols());
        columns.get_mut(.., rank..).copy_from(mixed);
    }
    (Core::from_matrix(core.left, core.size, columns.ncols(), columns.as_ref()), lost)
}

/// Independent columns that span a matrix to within `allowed`, unless that takes more than `most`, and the error.
fn strongest(matrix: View, allowed: f64, most: usize) -> (Matrix, f64) {
    let norm = matrix.norm_l2();
    let unit = matrix / norm;
    let Some((squares, vectors)) = right_singular(unit.as_ref(), allowed / norm) else {
        return (Matrix::identity(matrix.nrows(), 1), 0.0);
    };
    let (mut rank, mut tail) = (squares.len(), 0.0);
    while rank > 1 && (rank > most || tail + squares[rank - 1] <= (allowed / norm).powi(2)) {
        (tail, rank) = (tail + squares[rank - 1], rank - 1);
    }
    (multiply(unit.as_ref(), vectors.subcols(0, rank)), norm * tail.sqrt())
}

/// The squared singular values of a unit matrix, descending and good down to `resolution`, and its right vectors.
fn right_singular(unit: View, resolution: f64) -> Option<(Vec<f64>, Matrix)> {
    if resolution > GRAM_RESOLUTION && unit.nrows() >= unit.ncols() {
        let (squares, vectors) = linalg::symmetric_eigen(multiply(unit.transpose(), unit).as_ref())?;
        return Some((squares.iter().rev().map(|square| square.max(0.0)).collect(), vectors.reverse_cols().to_owned()));
    }
    let svd = linalg::svd(linalg::triangle(unit).as_ref())?;
    Some((svd.values.iter().map(|value| value * value).collect(), svd.right))
}
