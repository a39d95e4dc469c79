//! Matrix products.

use super::{Matrix, View, ViewMut};
use crate::threads;
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};

/// Each strip of a product packs the other factor again, so strips are few and not too small.
const LEAST_STRIP_COST: f64 = 5e5;
const LEAST_STRIP_WIDTH: usize = 24;
const MOST_STRIPS: usize = 8;

/// `out = scale * left * right`, or `out +=` that.
pub fn multiply_into(out: ViewMut, accumulate: bool, left: View, right: View, scale: f64) {
    matmul(out, if accumulate { Accum::Add } else { Accum::Replace }, left, right, scale, Par::Seq);
}

/// As [`multiply_into`], with a large product cut into strips for the threads. Its shape alone fixes the strips.
pub fn multiply_in_parallel(out: ViewMut, accumulate: bool, left: View, right: View, scale: f64) {
    if out.nrows() > out.ncols() {
        return multiply_in_parallel(out.transpose_mut(), accumulate, right.transpose(), left.transpose(), scale);
    }
    // A product with a vector waits for memory, as long as one with eight would take.
    let cost = 2.0 * (out.nrows().max(8) * out.ncols() * left.ncols()) as f64;
    in_strips(out, cost, |first, strip| {
        let right = right.subcols(first, strip.ncols());
        multiply_into(strip, accumulate, left, right, scale);
    });
}

/// Does work of this cost on strips of a matrix's columns. `work` is also given its strip's first column.
pub fn in_strips(mut matrix: ViewMut, cost: f64, work: impl Fn(usize, ViewMut) + Send + Sync) {
    let count = ((cost / LEAST_STRIP_COST) as usize).min(matrix.ncols() / LEAST_STRIP_WIDTH).min(MOST_STRIPS);
    if count < 2 {
        return work(0, matrix);
    }
    let (width, mut strips) = (matrix.ncols().div_ceil(count - count % 2), Vec::new());
    while matrix.ncols() > 0 {
        let end = width.min(matrix.ncols());
        let (strip, rest) = matrix.split_at_col_mut(end);
        strips.push((strips.len() * width, strip));
        matrix = rest;
    }
    threads::map(strips, cost, |(first, strip)| work(first, strip));
}

pub fn multiply(left: View, right: View) -> Matrix {
    let mut out = Mat::zeros(left.nrows(), right.ncols());
    multiply_into(out.as_mut(), false, left, right, 1.0);
    out
}
