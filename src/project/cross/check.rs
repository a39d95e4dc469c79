//! The error of a cross approximation, by importance sampling.
//!
//! In many axes, uniform points miss a peak that holds all of the mean square. So half of the lines pass through
//! points drawn from the square of the train itself.

use super::{Fibers, Weighted};
use crate::linalg::{self, Extremes, Matrix};
use crate::tensor::Train;
use fastrand::Rng;

const LINES: usize = 96;
/// How many of the worst points go into the next sweep.
const WORST: usize = 4;

/// The relative error, and the points at which it is largest.
pub fn error<F: FnMut(&Fibers) -> Vec<f64>>(
    function: &mut Weighted<F>,
    train: &Train,
    random: &mut Rng,
) -> Result<(f64, Vec<Vec<usize>>), Vec<f64>> {
    let density = train.reversed().orthogonalized().reversed();
    let typical = density.cores.iter().fold(linalg::norm(&density.cores[0].values), |n, c| n / (c.size as f64).sqrt());
    let mut lines = Vec::new();
    for line in 0..LINES {
        let mut point = draw(&density, line % 2 == 0 && typical > 0.0, random);
        let axis = random.usize(..point.len());
        let fibers = Fibers { left: &[point[..axis].to_vec()], axis, right: &[point[axis + 1..].to_vec()] };
        let (mut misfit, fitted) = (function.on(&fibers)?.values, fibers.of(train).values);
        linalg::add_scaled(&mut misfit, -1.0, &fitted);
        let chance = (typical * (misfit.len() as f64).sqrt()).hypot(linalg::norm(&fitted)) / 2f64.sqrt();
        point[axis] = (0..misfit.len()).argmax(|&i| misfit[i].abs()).unwrap_or(0);
        let misfit = linalg::norm(&misfit);
        lines.push((if misfit == 0.0 { 0.0 } else { misfit / chance }, point));
    }
    let error = (lines.iter().map(|(error, _)| error * error).sum::<f64>() / LINES as f64).sqrt();
    lines.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok((error, lines.into_iter().take(WORST).map(|(_, point)| point).collect()))
}

/// A point from the square of a train whose later cores are orthonormal, or else a uniform one.
fn draw(density: &Train, weighted: bool, random: &mut Rng) -> Vec<usize> {
    let mut row = Matrix::identity(1, 1);
    let pick = |core: &crate::tensor::Core| {
        if !weighted {
            return random.usize(..core.size);
        }
        let options = core.after(row.as_ref());
        let total = linalg::norm(&options.values);
        let mut left = random.f64();
        let found = (0..core.size).position(|k| {
            left -= (options.slice(k).norm_l2() / total).powi(2);
            left < 0.0
        });
        let k = found.unwrap_or(0);
        row = options.slice(k).to_owned();
        k
    };
    density.cores.iter().map(pick).collect()
}
