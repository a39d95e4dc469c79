//! Householder QR by panels, so that it can be stopped, and so that it skips the zeros that pieces leave.

use crate::linalg::{self, Matrix, ViewMut};
use crate::threads;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_left_in_place_scratch as scratch_for,
    apply_block_householder_sequence_on_the_left_in_place_with_conj as reflect,
    apply_block_householder_sequence_transpose_on_the_left_in_place_with_conj as reflect_transposed,
};
use faer::linalg::solvers::Qr;
use faer::{Conj, Par};

/// On the largest Jacobian allowed, a panel of this many columns takes about a third of a second.
const PANEL: usize = 64;

/// The orthonormal factor, as reflections.
pub struct Reflections {
    /// The rows by their first column that is not zero.
    order: Vec<usize>,
    panels: Vec<Qr<f64>>,
    columns: usize,
}

/// `Q` and the square `R` of a matrix with no more columns than rows. `None` if it is stopped.
pub fn factor(mut matrix: Matrix, stopped: &dyn Fn() -> bool) -> Option<(Reflections, Matrix)> {
    let (rows, columns) = matrix.shape();
    let mut spans = vec![columns..0; rows];
    for column in 0..columns {
        for (span, _) in spans.iter_mut().zip(matrix.col_as_slice(column)).filter(|(_, entry)| **entry != 0.0) {
            *span = span.start.min(column)..column + 1;
        }
    }
    let mut order: Vec<usize> = (0..rows).collect();
    order.sort_by_key(|&row| spans[row].start);
    if !order.is_sorted() {
        threads::map(matrix.col_iter_mut().map(linalg::entries), (16 * rows * columns) as f64, |entries| {
            let sorted: Vec<f64> = order.iter().map(|&row| entries[row]).collect();
            entries.copy_from_slice(&sorted);
        });
    }

    let mut panels = Vec::new();
    for start in (0..columns).step_by(PANEL) {
        if stopped() {
            return None;
        }
        let end = columns.min(start + PANEL);
        let bottom = order.partition_point(|&row| spans[row].start < end).max(end);
        let reach = order[..bottom].iter().map(|&row| spans[row].end).fold(end, usize::max);
        let (mut panel, rest) = matrix.get_mut(start..bottom, start..reach).split_at_col_mut(end - start);
        let factors = panel.qr();
        panel.fill(0.0);
        panel.subrows_mut(0, end - start).copy_from(factors.thin_R());
        let cost = (4 * PANEL * rest.nrows() * rest.ncols()) as f64;
        linalg::in_strips(rest, cost, |_, strip| apply(&factors, strip, true));
        panels.push(factors);
    }
    Some((Reflections { order, panels, columns }, matrix.subrows(0, columns).to_owned()))
}

impl Reflections {
    /// `Qᵀ·vector`.
    pub fn reduce(&self, vector: &[f64]) -> Vec<f64> {
        let mut sorted: Vec<f64> = self.order.iter().map(|&row| vector[row]).collect();
        (0..self.panels.len()).for_each(|panel| self.apply_panel(panel, &mut sorted, true));
        sorted.truncate(self.columns);
        sorted
    }

    /// `Q·vector`.
    pub fn expand(&self, vector: &[f64]) -> Vec<f64> {
        let (mut sorted, mut expanded) = (vector.to_vec(), vec![0.0; self.order.len()]);
        sorted.resize(self.order.len(), 0.0);
        (0..self.panels.len()).rev().for_each(|panel| self.apply_panel(panel, &mut sorted, false));
        self.order.iter().zip(sorted).for_each(|(&row, value)| expanded[row] = value);
        expanded
    }

    fn apply_panel(&self, panel: usize, vector: &mut [f64], transposed: bool) {
        let rows = &mut vector[panel * PANEL..][..self.panels[panel].Q_basis().nrows()];
        apply(&self.panels[panel], faer::ColMut::from_slice_mut(rows).as_mat_mut(), transposed);
    }
}

fn apply(panel: &Qr<f64>, matrix: ViewMut, transposed: bool) {
    let (basis, factor) = (panel.Q_basis(), panel.Q_coeff());
    let mut scratch = MemBuffer::new(scratch_for::<f64>(basis.nrows(), factor.nrows(), matrix.ncols()));
    let reflect = if transposed { reflect_transposed } else { reflect };
    reflect(basis, factor, Conj::No, matrix, Par::Seq, MemStack::new(&mut scratch));
}
