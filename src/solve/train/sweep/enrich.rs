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
    if allowed > GRAM_RESOLUTION * norm && matrix.nrows() >= matrix.ncols() {
        let unit = matrix / norm;
        if let Some((squares, vectors)) = linalg::symmetric_eigen(multiply(unit.transpose(), unit.as_ref()).as_ref()) {
            let (mut dropped, mut tail) = (0, 0.0);
            while dropped + 1 < squares.len()
                && (squares.len() - dropped > most || tail + squares[dropped] <= (allowed / norm).powi(2))
            {
                (tail, dropped) = (tail + squares[dropped].max(0.0), dropped + 1);
            }
            return (multiply(unit.as_ref(), vectors.get(.., dropped..).reverse_cols()), norm * tail.sqrt());
        }
    }
    let (kept, weights) = compress(matrix, allowed / norm, most);
    let lost = if kept.ncols() == most { (matrix - multiply(kept.as_ref(), weights.as_ref())).norm_l2() } else { 0.0 };
    (kept, lost)
}
