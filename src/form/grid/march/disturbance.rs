//! Makes the growth of errors show in the estimate.
//!
//! A mode below the tolerance may be missing from both solutions alike. So where errors can grow, the search
//! carries a small disturbance that the check does not. What becomes of it is then part of their distance.

use crate::basis::{Basis, Piece};
use crate::form::grid::local::Window;
use crate::form::grid::system::March;
use crate::linalg;
use crate::loss::grid::Arrays;

/// The disturbance as a share of the target: about the error that Newton's method leaves.
const SIZE: f64 = 0.02;
/// Rounding disturbs the data by this much, so a smaller one would promise too much.
const LEAST: f64 = 4.0 * f64::EPSILON;
const DEGREE: usize = 6;

/// Adds a smooth function, the same at all times, to each field.
pub fn disturbed(Window { arrays, scales, growth, .. }: &Window, march: March, target: f64) -> Arrays {
    let smooth = |(axis, basis): (usize, &Basis)| match basis.pieces[0] {
        _ if axis == march.axis => Piece::arc(basis.low(), basis.high(), 0).into(),
        piece if piece.is_periodic() => piece.with_degree(DEGREE).into(),
        _ => Piece::arc(basis.low(), basis.high(), DEGREE / 2).into(),
    };
    let mut bases: Vec<Basis> = arrays.bases.iter().enumerate().map(smooth).collect();
    growth.resolve(&mut bases, march.span());
    let (mut noise, mut random) = (arrays.transferred(&bases), fastrand::Rng::with_seed(0));
    for (field, scale) in scales.iter().enumerate() {
        let range = noise.range(field);
        let size = (SIZE * target).max(LEAST) * scale / (range.len() as f64).sqrt();
        noise.values[range].iter_mut().for_each(|value| *value = size * (0.5 + random.f64()));
    }
    let mut sum = noise.transferred(&arrays.bases);
    linalg::add_scaled(&mut sum.values, 1.0, &arrays.values);
    sum
}
