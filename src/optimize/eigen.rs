//! The lowest eigenvalues of `A·x = λ·B·x`, by a block Davidson iteration.
//!
//! `B` is symmetric and positive definite. `A` need not be symmetric.

use crate::linalg::{self, Matrix, add_scaled, dot, norm};

/// The corrections fall by this much in one call, unless the tolerance comes first.
const REDUCTION: f64 = 1e-2;
const ITERATIONS: usize = 40;
/// Asymmetry below this share is rounding.
const SYMMETRY: f64 = 1e-11;
/// Eigenvalues this close, relative to their size, are one repeated value, whose vectors are made orthogonal.
const CLUSTER: f64 = 1e-7;

pub trait Pencil {
    /// `[A·vector, B·vector]`.
    fn apply(&self, vector: &[f64]) -> [Vec<f64>; 2];
    /// About `(A − σB)⁻¹·residual`, for `σ` just below the lowest eigenvalue.
    fn precondition(&self, residual: &[f64]) -> Vec<f64>;
}

pub struct Eigenpairs {
    /// Real parts, ascending.
    pub values: Vec<f64>,
    /// Of unit length under `B`.
    pub vectors: Vec<Vec<f64>>,
    /// The largest imaginary part.
    pub imaginary: f64,
    /// About the relative error of the vectors that it started from.
    pub first_error: f64,
}

/// A vector, and its products with `A` and `B`.
type Triple = [Vec<f64>; 3];

/// Improves the `count` lowest pairs, and carries `spare` more so that none is skipped. `None` if `start` spans
/// fewer than `count` directions of positive `B`.
pub fn lowest(
    pencil: &impl Pencil,
    start: Vec<Vec<f64>>,
    [count, spare]: [usize; 2],
    tolerance: f64,
    stopped: impl Fn() -> bool,
) -> Option<Eigenpairs> {
    let mut space = Vec::new();
    start.into_iter().for_each(|vector| extend(&mut space, pencil, vector));
    let (mut first_error, mut small) = (0.0, Matrix::zeros(0, 0));
    for iteration in 0.. {
        small.resize_with(space.len(), space.len(), |i, j| dot(&space[i][0], &space[j][1]));
        let (values, mixing) = ritz(&small).filter(|(values, _)| values.len() >= count)?;
        let block = (count + spare).min(space.len());
        let pairs = combine(&space, mixing.subcols(0, block));
        let correction = |([_, stiff, mass], value): (&Triple, &(f64, f64))| {
            let mut residual = stiff.clone();
            add_scaled(&mut residual, -value.0, mass);
            pencil.precondition(&residual)
        };
        let corrections: Vec<Vec<f64>> = pairs.iter().zip(&values).map(correction).collect();
        let errors: Vec<f64> = corrections.iter().zip(&pairs).map(|(step, pair)| norm(step) / norm(&pair[0])).collect();
        let error = errors[..count].iter().copied().fold(0.0, f64::max);
        first_error = if iteration == 0 { error } else { first_error };
        let goal = tolerance.max(REDUCTION * first_error);
        if space.len() > 4 * block + 8 {
            space = combine(&space, linalg::qr(mixing.subcols(0, 2 * block + 2)).0.as_ref());
            small.truncate(0, 0);
        }
        let before = space.len();
        if (error > goal || iteration < spare) && iteration < ITERATIONS && !stopped() {
            let unsettled = corrections.into_iter().zip(errors).filter(|(_, error)| *error > goal / 2.0);
            unsettled.for_each(|(step, _)| extend(&mut space, pencil, step));
        }
        if space.len() == before {
            let imaginary = values[..count].iter().map(|value| value.1.abs()).fold(0.0, f64::max);
            let vectors = pairs.into_iter().take(count).map(|[vector, ..]| vector).collect();
            return Some(Eigenpairs {
                values: values[..count].iter().map(|v| v.0).collect(),
                vectors,
                imaginary,
                first_error,
            });
        }
    }
    None
}

/// Adds what is new in `vector` to a space that is orthonormal under `B`.
fn extend(space: &mut Vec<Triple>, pencil: &impl Pencil, mut vector: Vec<f64>) {
    let size = norm(&vector);
    vector.iter_mut().for_each(|value| *value /= size);
    for [old, _, mass] in space.iter().chain(space.iter()) {
        let overlap = dot(mass, &vector);
        add_scaled(&mut vector, -overlap, old);
    }
    if norm(&vector) > 1e-10 {
        let [stiff, mass] = pencil.apply(&vector);
        let length = dot(&vector, &mass).sqrt();
        if length > 0.0 {
            space.push([vector, stiff, mass].map(|all| all.into_iter().map(|value| value / length).collect()));
        }
    }
}

fn combine(space: &[Triple], mixing: linalg::View) -> Vec<Triple> {
    let mixed = |column: usize, which: usize| {
        let mut sum = vec![0.0; space[0][0].len()];
        space.iter().enumerate().for_each(|(row, triple)| add_scaled(&mut sum, mixing[(row, column)], &triple[which]));
        sum
    };
    (0..mixing.ncols()).map(|column| [0, 1, 2].map(|which| mixed(column, which))).collect()
}

/// The real and imaginary parts of the eigenvalues of `A` on a space, and real unit vectors for them.
fn ritz(small: &Matrix) -> Option<(Vec<(f64, f64)>, Matrix)> {
    let size = small.nrows();
    let scale = Some(small.norm_max().max(f64::MIN_POSITIVE)).filter(|_| size > 0 && small.is_all_finite())?;
    let small = small / scale;
    if (&small - small.transpose()).norm_max() <= SYMMETRY {
        let (values, vectors) = linalg::symmetric_eigen(((&small + small.transpose()) / 2.0).as_ref())?;
        return Some((values.into_iter().map(|value| (scale * value, 0.0)).collect(), vectors));
    }
    let eigen = small.eigen().ok()?;
    let mut order: Vec<usize> = (0..size).collect();
    order.sort_by(|&i, &j| eigen.S()[i].re.total_cmp(&eigen.S()[j].re));
    let values: Vec<(f64, f64)> = order.iter().map(|&i| (scale * eigen.S()[i].re, scale * eigen.S()[i].im)).collect();
    let part = |row, column: usize| {
        let entry = eigen.U()[(row, order[column])];
        if values[column].1 < 0.0 { entry.im } else { entry.re }
    };
    let (mut vectors, mut first) = (Matrix::from_fn(size, size, part), 0);
    for cluster in values.chunk_by(|a, b| b.0 - a.0 <= CLUSTER * a.0.abs()) {
        let orthonormal = linalg::qr(vectors.subcols(first, cluster.len())).0;
        vectors.subcols_mut(first, cluster.len()).copy_from(orthonormal);
        first += cluster.len();
    }
    Some((values, vectors))
}
