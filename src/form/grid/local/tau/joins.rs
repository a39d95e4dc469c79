//! The rows that keep a line smooth across its cuts.

use super::lines::Lines;
use crate::basis::{Basis, Piece};
use crate::expr::FieldId;
use crate::form::grid::system::{Square, System};
use crate::linalg::Matrix;
use crate::optimize::staircase::Strip;

/// For each cut, the rows that take a line to the jumps of the derivatives that must agree there.
pub fn joins(
    system: &System,
    square: Square,
    basis: &Basis,
    lines: &Lines,
    equations: &[(usize, FieldId)],
) -> Vec<Strip> {
    let mut shared = vec![Vec::new(); basis.pieces.len()];
    for &(_, field) in equations.iter().filter(|_| !basis.pieces[0].is_periodic()) {
        let order = system.tops[field];
        for (shared, kept) in shared.iter_mut().zip(system.statement.continuity(field, square.axis, basis, order)) {
            shared.extend((0..kept.min(order)).map(|derivative| (lines.ranks[field], derivative)));
        }
    }
    let side = |index: usize, end: f64, shared: &[(usize, usize)]| {
        let piece: &Piece = &basis.pieces[index];
        let mut part = Matrix::zeros(shared.len(), lines.blocks[index].len());
        for (row, &(rank, derivative)) in shared.iter().enumerate() {
            let trace = piece.values(&[end], derivative);
            (0..piece.size()).for_each(|k| part[(row, rank * piece.size() + k)] = end * trace[(0, k)]);
        }
        (index, part)
    };
    let cuts = shared.iter().enumerate().filter(|(_, shared)| !shared.is_empty());
    cuts.map(|(index, shared)| vec![side(index, 1.0, shared), side((index + 1) % basis.pieces.len(), -1.0, shared)])
        .collect()
}
