//! The tangent space on a pool of candidate points, and the greedy choice among them.
//!
//! In an orthonormal basis of the tangent space, the natural tangent kernel about a point is the vector of the
//! basis's values there. The next point is the one whose kernel takes most out of the gradient that is left.

use super::{Pseudoinverse, ROUNDING};
use crate::linalg::{self, Extremes, Matrix, View};

/// A point is eligible while what is new in its kernel has this share of the largest such square. Without the
/// threshold, nearly dependent points win by their direction alone, and the step magnifies every error.
const ELIGIBLE: f64 = 0.25;
/// A kernel is in the span once only this share of the longest kernel's square is new in it.
const SPANNED: f64 = 1e-13;
/// After the first few, points are taken several at a time from a shortlist, so that the work is in matrix
/// products. These are the most at a time, and the shortlist's length for each.
const MOST_AT_ONCE: usize = 32;
const SHORTLIST: usize = 4;
/// How many times the chosen kernels span the tangent space.
const SPANS: usize = 2;

pub struct Tangents {
    /// Of the Jacobian at all the candidates.
    pub inverse: Pseudoinverse,
    /// A column for each candidate.
    kernels: Matrix,
}

impl Tangents {
    /// `None` if the Jacobian is zero or not finite, or if the work is stopped.
    pub fn new(jacobian: View, stopped: &dyn Fn() -> bool) -> Option<Self> {
        let inverse = Pseudoinverse::new(jacobian.to_owned(), stopped)?;
        let whitener = Some(inverse.whitener(ROUNDING)).filter(|whitener| whitener.ncols() > 0 && !stopped())?;
        Some(Self { kernels: product(whitener.transpose(), jacobian.transpose()), inverse })
    }

    pub fn dimension(&self) -> usize {
        self.kernels.nrows()
    }

    /// The coordinates of the projection of a function, given at the candidates.
    pub fn project(&self, values: &[f64]) -> Vec<f64> {
        product(self.kernels.as_ref(), linalg::column(values)).col_as_slice(0).to_vec()
    }

    /// The tangent vector with these coordinates, at the candidates.
    pub fn values(&self, coordinates: &[f64]) -> Vec<f64> {
        product(self.kernels.transpose(), linalg::column(coordinates)).col_as_slice(0).to_vec()
    }

    /// The length of a candidate's kernel.
    pub fn length(&self, candidate: usize) -> f64 {
        self.kernels.col(candidate).norm_l2()
    }

    /// Up to `count` candidates, best first. When their kernels span everything, the choice begins anew among
    /// the others. After that the criterion tells little, and the rest are drawn by their kernels' squares.
    pub fn choose(&self, gradient: &[f64], count: usize, stopped: &dyn Fn() -> bool) -> Vec<usize> {
        let mut chosen = Vec::new();
        for _ in 0..SPANS {
            chosen.extend(self.span(gradient, count - chosen.len(), &chosen, stopped).0);
        }
        let mut random = fastrand::Rng::with_seed(0);
        let wait = |candidate: usize| -random.f64().ln() / self.length(candidate).powi(2);
        let mut waits: Vec<f64> = (0..self.kernels.ncols()).map(wait).collect();
        chosen.iter().for_each(|&candidate| waits[candidate] = f64::INFINITY);
        let mut rest: Vec<usize> = (0..waits.len()).filter(|&candidate| waits[candidate].is_finite()).collect();
        rest.sort_by(|&a, &b| waits[a].total_cmp(&waits[b]));
        chosen.into_iter().chain(rest).take(count).collect()
    }

    /// Up to `count` candidates with independent kernels, none of them `taken`, and the part of the gradient
    /// outside their span.
    pub fn span(
        &self,
        gradient: &[f64],
        count: usize,
        taken: &[usize],
        stopped: &dyn Fn() -> bool,
    ) -> (Vec<usize>, Vec<f64>) {
        let count = count.min(self.dimension());
        let mut novelty: Vec<f64> = self.kernels.col_iter().map(|kernel| kernel.squared_norm_l2()).collect();
        let floor = SPANNED * novelty.iter().copied().fold(0.0, f64::max);
        taken.iter().for_each(|&candidate| novelty[candidate] = 0.0);
        let (mut chosen, mut left) = (Vec::new(), gradient.to_vec());
        let mut basis = Matrix::zeros(self.dimension(), count);
        while chosen.len() < count && !stopped() {
            let least = floor.max(ELIGIBLE * novelty.iter().copied().fold(0.0, f64::max));
            let (overlaps, start) = (self.values(&left), chosen.len());
            let most = (1 + start / 8).min(MOST_AT_ONCE).min(count - start);
            let gain = |&candidate: &usize| overlaps[candidate].powi(2) / novelty[candidate];
            let mut shortlist: Vec<usize> = (0..novelty.len()).filter(|&each| novelty[each] > least).collect();
            shortlist.sort_by(|a, b| gain(b).total_cmp(&gain(a)));
            shortlist.truncate(SHORTLIST * most);
            if shortlist.is_empty() {
                break;
            }
            let mut fresh = self.outside(&shortlist, basis.subcols(0, start));
            while chosen.len() < start + most
                && let Some((best, direction)) = take_best(&mut fresh, &mut left, least)
            {
                basis.col_as_slice_mut(chosen.len()).copy_from_slice(&direction);
                chosen.push(shortlist[best]);
            }
            let added = product(basis.get(.., start..chosen.len()).transpose(), self.kernels.as_ref());
            novelty.iter_mut().zip(added.col_iter()).for_each(|(novelty, part)| *novelty -= part.squared_norm_l2());
            // Subtraction loses digits, so the shortlist's own values replace it.
            shortlist.iter().zip(fresh.col_iter()).for_each(|(&each, part)| novelty[each] = part.squared_norm_l2());
        }
        (chosen, left)
    }

    /// These candidates' kernels without their parts along an orthonormal basis.
    fn outside(&self, candidates: &[usize], basis: View) -> Matrix {
        let mut kernels = Matrix::from_fn(self.dimension(), candidates.len(), |i, k| self.kernels[(i, candidates[k])]);
        let along = product(basis.transpose(), kernels.as_ref());
        linalg::multiply_in_parallel(kernels.as_mut(), true, basis, along.as_ref(), -1.0);
        kernels
    }
}

fn product(left: View, right: View) -> Matrix {
    let mut out = Matrix::zeros(left.nrows(), right.ncols());
    linalg::multiply_in_parallel(out.as_mut(), false, left, right, 1.0);
    out
}

/// The column that takes most out of `left`, and its direction, which is then removed from `left` and all columns.
fn take_best(columns: &mut Matrix, left: &mut [f64], least: f64) -> Option<(usize, Vec<f64>)> {
    let gains = (0..columns.ncols()).filter_map(|index| {
        let column = columns.col_as_slice(index);
        let square = linalg::dot(column, column);
        (square > least).then(|| (index, square, linalg::dot(column, left).powi(2) / square))
    });
    let (best, square, _) = gains.argmax(|&(_, _, gain)| gain)?;
    let direction: Vec<f64> = columns.col_as_slice(best).iter().map(|value| value / square.sqrt()).collect();
    let remove = |vector: &mut [f64]| linalg::add_scaled(vector, -linalg::dot(vector, &direction), &direction);
    (0..columns.ncols()).for_each(|index| remove(columns.col_as_slice_mut(index)));
    remove(left);
    Some((best, direction))
}
