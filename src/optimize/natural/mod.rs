//! The empirical natural gradient of a sum of squares (ANaGRAM): the step from a truncated SVD of the Jacobian
//! at some of the residual's points.

mod pseudoinverse;
mod qr;
mod tangents;

pub use pseudoinverse::Pseudoinverse;
pub use tangents::Tangents;

use crate::linalg::{self, Matrix};

/// The most entries of a Jacobian: 200 MB, of which choosing points needs three copies.
pub const MOST_ENTRIES: usize = 25_000_000;
/// Singular values below this share of the largest are noise: faer's QR drops what is under 16 ulps a row.
pub const ROUNDING: f64 = 1e-11;
/// The points for each parameter, unless their number is given. With one, the step interpolates; with two, the
/// error is within a small factor of the best fit's.
const OVERSAMPLING: usize = 2;
/// Batches that cannot span the tangent space follow each other until this share of the gradient is left, or
/// until they have had this many points for each dimension.
const GRADIENT_LEFT: f64 = 1e-4;
const MOST_PASSES: usize = 20;

/// The number of points for a step in so many parameters.
pub fn sample_count(samples: Option<usize>, parameters: usize) -> usize {
    samples.unwrap_or(OVERSAMPLING * parameters)
}

/// Some of the candidate points, each with a factor on its residual.
#[derive(Clone)]
pub struct Batch {
    /// Ascending.
    pub points: Vec<usize>,
    weights: Vec<f64>,
}

impl Batch {
    /// These points, all of one weight.
    pub fn plain(points: Vec<usize>) -> Self {
        Self { weights: vec![1.0; points.len()], points }
    }

    /// The points that best span the gradient. They crowd where kernels are long, and their weights undo that.
    pub fn chosen(tangents: &Tangents, residual: &[f64], count: usize, stopped: &dyn Fn() -> bool) -> Self {
        let mut points = tangents.choose(&tangents.project(residual), count, stopped);
        points.sort_unstable();
        // A kernel this long is sure to be taken, so it stands for no other point.
        let sure = (tangents.dimension() as f64 / count as f64).sqrt();
        let weight = |&point: &usize| (sure / tangents.length(point)).clamp(1.0, (residual.len() as f64).sqrt());
        Self { weights: points.iter().map(weight).collect(), points }
    }

    /// The weighted values at its points, from those at all the candidates.
    pub fn gather(&self, values: &[f64]) -> Vec<f64> {
        self.points.iter().zip(&self.weights).map(|(&point, weight)| weight * values[point]).collect()
    }
}

/// One linearisation, ready to turn residuals into steps.
pub enum NaturalGradient {
    /// The points span the tangent space.
    Spanning(Batch, Pseudoinverse),
    /// So many points at a time cannot, so each step chooses its own.
    Partial(usize, Tangents),
}

impl NaturalGradient {
    /// Chooses `count` of the candidates, at all of which `jacobian` and `residual` are given. Like
    /// [`NaturalGradient::at`], it returns `None` if it is stopped or the Jacobian is of no use.
    pub fn choosing(jacobian: Matrix, residual: &[f64], count: usize, stopped: &dyn Fn() -> bool) -> Option<Self> {
        if count >= residual.len() {
            return Self::at(Batch::plain((0..residual.len()).collect()), jacobian, stopped);
        }
        let tangents = Tangents::new(jacobian.as_ref(), stopped)?;
        if count < tangents.dimension() {
            return Some(Self::Partial(count, tangents));
        }
        let batch = Batch::chosen(&tangents, residual, count, stopped);
        drop(tangents);
        let rows = linalg::select_rows(jacobian.as_ref(), &batch.points);
        Self::at(batch, rows, stopped)
    }

    /// From the Jacobian at the batch's points alone.
    pub fn at(batch: Batch, mut jacobian: Matrix, stopped: &dyn Fn() -> bool) -> Option<Self> {
        for column in 0..jacobian.ncols() {
            let entries = jacobian.col_as_slice_mut(column).iter_mut();
            entries.zip(&batch.weights).for_each(|(entry, weight)| *entry *= weight);
        }
        Some(Self::Spanning(batch, Pseudoinverse::new(jacobian, stopped)?))
    }

    /// The points, if they can serve the next linearisation too.
    pub fn batch(&self) -> Option<&Batch> {
        if let Self::Spanning(batch, _) = self { Some(batch) } else { None }
    }

    /// The direction to subtract from the parameters, and the share of the gradient that the points miss.
    /// `residual` is at all the candidates.
    pub fn direction(&self, residual: &[f64], cutoff: f64, stopped: &dyn Fn() -> bool) -> (Vec<f64>, f64) {
        let (inverse, right, missed) = match self {
            Self::Spanning(batch, inverse) => (inverse, batch.gather(residual), 0.0),
            Self::Partial(count, tangents) => {
                let mut gradient = tangents.project(residual);
                let (mut left, whole) = (gradient.clone(), linalg::norm(&gradient).max(f64::MIN_POSITIVE));
                for _ in 0..(MOST_PASSES * tangents.dimension()).div_ceil(*count) {
                    if linalg::norm(&left) <= GRADIENT_LEFT * whole || stopped() {
                        break;
                    }
                    left = tangents.span(&left, *count, &[], stopped).1;
                }
                linalg::add_scaled(&mut gradient, -1.0, &left);
                (&tangents.inverse, tangents.values(&gradient), linalg::norm(&left) / whole)
            }
        };
        (inverse.solve(&right, cutoff), missed)
    }
}
