//! Gaussian elimination of the first unknowns of a dense, column-major front.

use crate::linalg::{self, Extremes, ViewMut};

/// The columns that are eliminated one by one before a product updates the rest.
const PANEL: usize = 16;
/// A pivot under this share of its column waits for a later front, which has more rows to choose from.
const THRESHOLD: f64 = 1e-6;

/// Pivots among the first `ready` of the `rows`, and permutes those. Returns how many pivots it found, and whether their
/// product, with the sign of the permutation, is negative.
pub fn eliminate(matrix: &mut [f64], rows: &mut [u32], ready: usize) -> (usize, bool) {
    let (size, mut done, mut is_negative) = (rows.len(), 0, false);
    while done < ready {
        let (first, end) = (done, if size - done <= 2 * PANEL { size } else { (done + PANEL).min(ready) });
        while done < end.min(ready) {
            let column = &matrix[done * size..][..size];
            let best = (done..ready).argmax(|&row| column[row].abs()).unwrap_or(done);
            let (pivot, others) = (column[best], column[ready..].iter().fold(0.0, |most, it| it.abs().max(most)));
            if !pivot.is_normal() || pivot.abs() < THRESHOLD * others {
                break;
            }
            if best != done {
                rows.swap(best, done);
                matrix.chunks_exact_mut(size).for_each(|column| column.swap(best, done));
            }
            is_negative ^= (best != done) ^ (pivot < 0.0);
            let (below, later) = matrix[done * size + done + 1..end * size].split_at_mut(size - done - 1);
            let inverse = pivot.recip();
            below.iter_mut().for_each(|entry| *entry *= inverse);
            for column in later.chunks_exact_mut(size) {
                let factor = -column[done];
                linalg::add_scaled(&mut column[done + 1..], factor, below);
            }
            done += 1;
        }
        if end < size && done > first {
            let whole = ViewMut::from_column_major_slice_mut(matrix, size, size);
            let (panel, rest) = whole.get_mut(first.., ..).split_at_col_mut(end);
            let (head, below) = panel.as_ref().subcols(first, done - first).split_at_row(done - first);
            let (mut upper, lower) = rest.split_at_row_mut(done - first);
            head.solve_unit_lower_triangular_in_place(upper.as_mut());
            linalg::multiply_into(lower, true, below, upper.as_ref(), -1.0);
        }
        if done < end.min(ready) {
            break;
        }
    }
    (done, is_negative)
}
