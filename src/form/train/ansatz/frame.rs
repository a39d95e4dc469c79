//! The functions of one axis that one field may use: smooth enough across cuts, and meeting its conditions.

use crate::basis::Space;
use crate::linalg::{self, Matrix, View, multiply};
use crate::loss::train::Line;

/// Conditions closer than this to repeating each other do repeat each other.
const DEPENDENCE: f64 = 1e-11;
/// A lift is smoothest, but for this much weight on its size, which settles what smoothness leaves open.
const LIFT_MASS: f64 = 1e-3;

/// All matrices have a row for each orthonormal coefficient of the line.
pub struct Frame {
    /// Orthonormal functions with zero conditions, orthogonal in their highest derivative, smoothest first.
    pub columns: Matrix,
    /// Orthonormal functions with any conditions, unless those are all of the line's.
    pub conforming: Option<Matrix>,
    /// Column `i` takes a function to the value of condition `i`.
    pub conditions: Matrix,
    /// Column `i` gives 1 in condition `i` and 0 in the others: the smoothest that does, and the smallest.
    pub smooth_lift: Matrix,
    pub least_lift: Matrix,
    /// A smooth combination of the columns, of unit size and with no symmetry.
    pub probe: Vec<f64>,
}

impl Frame {
    /// For a field that does not depend on the axis.
    pub fn constant(line: &Line) -> Self {
        let none = Matrix::zeros(line.size(), 0);
        let columns = linalg::column(&line.one()).to_owned();
        Self {
            columns,

            conforming: None,
            conditions: none.clone(),
            smooth_lift: none.clone(),
            least_lift: none,
            probe: vec![1.0],
        }
    }

    /// `continuity` counts the derivatives that agree at the high end of each piece.
    pub fn new(line: &Line, order: usize, continuity: Vec<usize>, conditions: Matrix) -> Self {
        let derivative = line.weighted(order);
        let sorted = |span: &Matrix| {
            let rotation =
                linalg::diagonalize_both(span.as_ref(), multiply(derivative.as_ref(), span.as_ref()).as_ref());
            multiply(span.as_ref(), rotation.as_ref())
        };
        let unit = line.basis.length().powi(-(order as i32));
        let stiffness = |span: &Matrix| -> Vec<f64> {
            multiply(derivative.as_ref(), span.as_ref()).col_iter().map(|column| column.norm_l2() / unit).collect()
        };
        let mut all = Matrix::identity(line.size(), line.size());
        if order > 0 && !line.basis.pieces[0].is_periodic() {
            all = sorted(&multiply(
                line.from_basis.as_ref(),
                Space::new(line.basis.clone(), order, continuity).matrix().as_ref(),
            ));
        }
        let ease: Vec<f64> = stiffness(&all).iter().map(|stiffness| (LIFT_MASS + stiffness).recip()).collect();
        let eased = Matrix::from_fn(all.nrows(), all.ncols(), |i, k| all[(i, k)] * ease[k]);
        let (smooth_lift, (least_lift, taken)) = (lift(&eased, conditions.as_ref()).0, lift(&all, conditions.as_ref()));
        let conforming = (all.ncols() < all.nrows()).then(|| all.clone());
        let columns = match taken.ncols() {
            0 => all,
            count => {
                let rest = multiply(all.as_ref(), taken.qr().compute_Q().subcols(count, all.ncols() - count));
                let rest = if order > 0 { sorted(&rest) } else { rest };
                // Rounding in the roughest functions is large in a condition on a high derivative.
                let left = multiply(conditions.transpose(), rest.as_ref());
                rest - multiply(least_lift.as_ref(), left.as_ref())
            }
        };
        let (stiffness, low, length) = (stiffness(&columns), line.basis.low(), line.basis.length());
        let wave = |(x, root): (&f64, &f64)| root * (1.0 + 0.5 * (4.0 * (x - low) / length + 0.3).sin());
        let wave: Vec<f64> = line.rule.nodes.iter().zip(&line.roots).map(wave).collect();
        let overlaps =
            multiply(columns.transpose(), multiply(line.weighted(0).transpose(), linalg::column(&wave)).as_ref());
        let reference = stiffness[stiffness.len().min(order + 2) - 1].max(1.0);
        let probe: Vec<f64> =
            stiffness.iter().enumerate().map(|(k, s)| overlaps[(k, 0)] / (1.0 + (s / reference).powi(4))).collect();
        let size = linalg::norm(&probe);
        let probe = probe.iter().map(|value| value / size).collect();
        Self { columns, conforming, conditions, smooth_lift, least_lift, probe }
    }
}

/// The least combinations of the columns of `span` that meet each condition, and an orthonormal basis of those.
fn lift(span: &Matrix, conditions: View) -> (Matrix, Matrix) {
    let values = multiply(span.transpose(), conditions);
    let sizes: Vec<f64> = values.col_iter().map(|column| column.norm_l2().max(f64::MIN_POSITIVE)).collect();
    let unit = Matrix::from_fn(values.nrows(), values.ncols(), |k, i| values[(k, i)] / sizes[i]);
    let Some(svd) = (!sizes.is_empty()).then(|| linalg::svd(unit.as_ref())).flatten() else {
        return (Matrix::zeros(span.nrows(), sizes.len()), Matrix::zeros(span.ncols(), 0));
    };
    let rank = svd.values.iter().take_while(|&&value| value > DEPENDENCE).count();
    let inverse = Matrix::from_fn(rank, sizes.len(), |j, i| svd.right[(i, j)] / (svd.values[j] * sizes[i]));
    let taken = svd.left.subcols(0, rank).to_owned();
    let lift = multiply(multiply(span.as_ref(), taken.as_ref()).as_ref(), inverse.as_ref());
    // One step of Newton's iteration for the inverse removes what its conditioning lost.
    let polished = 2.0 * &lift - multiply(lift.as_ref(), multiply(conditions.transpose(), lift.as_ref()).as_ref());
    (polished, taken)
}
