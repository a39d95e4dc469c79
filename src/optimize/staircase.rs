//! Gaussian elimination with partial pivoting, for a square matrix whose rows each touch few blocks of columns.
//!
//! The blocks are eliminated in order, each in a dense front of the rows that still touch it. If rows only tie
//! neighbours together, the matrix is almost block diagonal and the work grows as the number of blocks.

use crate::linalg::{self, Matrix, ViewMut};
use faer::linalg::solvers::PartialPivLu;
use std::collections::BTreeMap;
use std::ops::Range;

/// Consecutive rows, as their entries in each block that they touch. Entries in the same block add up.
pub type Strip = Vec<(usize, Matrix)>;

pub struct Staircase {
    /// What makes each row's largest term 1.
    scales: Vec<f64>,
    fronts: Vec<Front>,
}

struct Front {
    columns: Range<usize>,
    /// The pivot rows, and then those that are passed on.
    rows: Vec<usize>,
    lu: PartialPivLu<f64>,
    /// The pivot rows' entries in later blocks.
    later: Vec<(Range<usize>, Matrix)>,
}

impl Staircase {
    /// `blocks` are the ranges of columns, and `sizes` the expected sizes of all unknowns, which guide the pivots.
    /// `None` if the pattern alone makes the matrix singular, or if `stopped` says so.
    pub fn new(strips: Vec<Strip>, blocks: &[Range<usize>], sizes: &[f64], stopped: &dyn Fn() -> bool) -> Option<Self> {
        let mut waiting: Vec<Vec<(Vec<usize>, Strip)>> = vec![Vec::new(); blocks.len()];
        let (mut scales, mut fronts) = (Vec::new(), Vec::new());
        for mut strip in strips {
            let mut largest = vec![f64::MIN_POSITIVE; strip.first()?.1.nrows()];
            for (block, part) in &strip {
                for (column, size) in sizes[blocks[*block].clone()].iter().enumerate() {
                    let entries = largest.iter_mut().zip(part.col_as_slice(column));
                    entries.for_each(|(largest, entry)| *largest = largest.max(entry.abs() * size));
                }
            }
            let rows = scales.len()..scales.len() + largest.len();
            scales.extend(largest.iter().map(|largest| largest.recip()));
            strip.iter_mut().for_each(|(_, part)| *part = linalg::scale_rows(&scales[rows.clone()], part));
            waiting[strip.iter().map(|(block, _)| *block).min()?].push((rows.collect(), strip));
        }
        for (block, columns) in blocks.iter().cloned().enumerate() {
            let group = std::mem::take(&mut waiting[block]);
            let rows: Vec<usize> = group.iter().flat_map(|(rows, _)| rows).copied().collect();
            let (mut parts, mut first, size) = (BTreeMap::new(), 0, columns.len());
            for (own, strip) in &group {
                for (block, part) in strip {
                    let whole = parts.entry(*block).or_insert_with(|| Matrix::zeros(rows.len(), part.ncols()));
                    let mut place = whole.subrows_mut(first, own.len());
                    place += part;
                }
                first += own.len();
            }
            let lu = parts.remove(&block).filter(|_| rows.len() >= size && !stopped())?.partial_piv_lu();
            let order = lu.P().arrays().0;
            let rows: Vec<usize> = order.iter().map(|&row| rows[row]).collect();
            let (mut later, mut rest) = (Vec::new(), Strip::new());
            for (block, part) in parts {
                let mut part = linalg::select_rows(part.as_ref(), order);
                eliminate(&lu, part.as_mut());
                later.push((blocks[block].clone(), part.subrows(0, size).to_owned()));
                rest.push((block, part.get(size.., ..).to_owned()));
            }
            if rows.len() > size {
                waiting[rest.first()?.0].push((rows[size..].to_vec(), rest));
            }
            fronts.push(Front { columns, rows, lu, later });
        }
        Some(Self { scales, fronts })
    }

    /// Not finite if a pivot is zero.
    pub fn solve(&self, mut right: Vec<f64>) -> Vec<f64> {
        right.iter_mut().zip(&self.scales).for_each(|(entry, scale)| *entry *= scale);
        let gather = |right: &[f64], rows: &[usize]| Matrix::from_fn(rows.len(), 1, |row, _| right[rows[row]]);
        for Front { rows, lu, .. } in &self.fronts {
            let mut own = gather(&right, rows);
            eliminate(lu, own.as_mut());
            rows.iter().zip(own.col_as_slice(0)).for_each(|(&row, entry)| right[row] = *entry);
        }
        let mut solution = vec![0.0; right.len()];
        for Front { columns, rows, lu, later } in self.fronts.iter().rev() {
            let mut own = gather(&right, &rows[..columns.len()]);
            for (known, part) in later {
                linalg::multiply_into(
                    own.as_mut(),
                    true,
                    part.as_ref(),
                    linalg::column(&solution[known.clone()]),
                    -1.0,
                );
            }
            lu.U().solve_upper_triangular_in_place(own.as_mut());
            solution[columns.clone()].copy_from_slice(own.col_as_slice(0));
        }
        solution
    }
}

/// Does to some more columns of a front what the factorisation did to the first.
fn eliminate(lu: &PartialPivLu<f64>, columns: ViewMut) {
    let size = lu.U().nrows();
    let ((pivots, below), (mut head, rest)) = (lu.L().split_at_row(size), columns.split_at_row_mut(size));
    pivots.solve_unit_lower_triangular_in_place(head.as_mut());
    linalg::multiply_into(rest, true, below, head.as_ref(), -1.0);
}
