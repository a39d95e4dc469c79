//! How large the residual is, and where it sits.

use super::Local;
use crate::linalg::dot;
use crate::loss::grid::Nodes;

/// A place is hot if this share of the loss sits next to it.
const HOT: f64 = 0.03;

impl Local<'_, '_> {
    /// Each row's residual over the size of its terms, by the square of the mean of its root. That mean sees
    /// a small residual everywhere, and not a huge one at a corner.
    pub fn imbalances(&self) -> Vec<f64> {
        let (symbols, loss) = (self.symbols(), self.exact.as_ref().unwrap_or(&self.loss));
        let of_row = |row: usize| {
            let roots: Vec<f64> = loss.plain_residual(row).iter().map(|value| value.abs().sqrt()).collect();
            let size = Some(symbols.size(row, &self.scales)).filter(|size| size.is_normal()).unwrap_or(1.0);
            loss.magnitude(&self.rows[row].patch.axes, &roots).powi(2) / size
        };
        (0..self.rows.len()).map(of_row).collect()
    }

    /// For each axis, the ends of pieces next to which a good part of the equations' loss sits.
    pub fn hot_spots(&self, target: f64) -> Vec<Vec<f64>> {
        let system = self.context.system;
        let mut losses: Vec<Vec<f64>> = self.loss.nodes.iter().map(|nodes| vec![0.0; nodes.count()]).collect();
        for (index, row) in self.rows.iter().enumerate().filter(|(_, row)| system.is_interior(row)) {
            let mut inner = 1;
            for &axis in &row.patch.axes {
                let count = losses[axis].len();
                let lines = self.loss.block_residual(index).chunks_exact(inner);
                lines.enumerate().for_each(|(line, values)| losses[axis][line % count] += dot(values, values));
                inner *= count;
            }
        }
        let spots = |(nodes, losses): (&Nodes, &Vec<f64>)| {
            let ends = nodes.spans().flat_map(|(piece, rows)| {
                let near = rows.len().div_ceil(4);
                [(piece.low, rows.start..rows.start + near), (piece.high, rows.end - near..rows.end)]
            });
            // The error that a residual spreads is some tens of times its square, and at a crack far more.
            let least = (HOT * losses.iter().sum::<f64>()).max(if system.has_cracks() { 0.0 } else { 1e-3 * target });
            ends.filter(|(_, rows)| losses[rows.clone()].iter().sum::<f64>() > least).map(|(end, _)| end).collect()
        };
        self.loss.nodes.iter().zip(&losses).map(spots).collect()
    }
}
