//! Keeps errors that the dynamics magnify from going unseen.
//!
//! A window far longer than an unstable mode's time of growth damps that mode, and a mode below the tolerance is
//! not there to grow at all. So windows stay short where growth is possible, and the search carries a small
//! disturbance that the check does not. What becomes of it is then part of their distance.

use super::local::Local;
use super::system::March;
use crate::basis::{Basis, Piece};
use crate::linalg;
use crate::loss::grid::{Arrays, Probe};

/// A window may span this many times of growth.
pub const MOST_GROWTH_TIMES: f64 = 8.0;
/// A new window aims a little lower, so that it is not rejected at once.
pub const AIMED_GROWTH_TIMES: f64 = 0.8 * MOST_GROWTH_TIMES;
/// Growth shortens no window below this share of the span: a rate such as `1/t` is infinite at the start.
pub const SHORTEST_SHARE: f64 = 1e-4;
/// The disturbance as a share of the target: about the error that Newton's method leaves.
const DISTURBANCE: f64 = 0.02;
const DISTURBED_DEGREE: usize = 6;

/// The fastest rate at which a field's own undifferentiated terms make it grow, anywhere in the window.
pub fn growth_rate(local: &Local, march: March) -> f64 {
    let (mut fastest, forward) = (0.0f64, (march.end - march.start).signum());
    for each in local.loss.linearized().iter().filter(|each| local.context.system.evolves(local.rows[each.block])) {
        let in_time_alone = || {
            let terms = each
                .patch
                .probes
                .iter()
                .zip(&each.slopes)
                .map(|(probe, slope)| (probe, probe.actions[march.axis].order, *slope));
            terms.filter(|(probe, order, _)| probe.actions.iter().map(|act| act.order).sum::<usize>() == *order)
        };
        let Some((moving, order @ 1.., inertia)) = in_time_alone().max_by_key(|(_, order, _)| *order) else { continue };
        // The slope of `u*u_x` by `u` is steep at a front, but what it carries along does not grow.
        let is_reaction = |index: usize| {
            let is_derivative =
                |probe: &Probe| probe.actions.iter().enumerate().any(|(a, act)| a != march.axis && act.order > 0);
            let used = each.patch.kernel.keeping(&[1 + index]).used_inputs();
            !used.iter().filter_map(|&input| each.patch.probes.get(input)).any(is_derivative)
        };
        let is_own_value =
            |probe: &Probe| probe.field == moving.field && probe.actions.iter().all(|act| act.order == 0);
        for index in
            (0..each.slopes.len()).filter(|&index| is_own_value(&each.patch.probes[index]) && is_reaction(index))
        {
            let force = each.slopes[index];
            let at =
                |node: usize| -forward.powi(order as i32) * force[node % force.len()] / inertia[node % inertia.len()];
            let largest =
                (0..force.len().max(inertia.len())).map(at).filter(|rate| rate.is_finite()).fold(0.0, f64::max);
            fastest = fastest.max(largest.powf(1.0 / order as f64));
        }
    }
    fastest
}

/// Adds a smooth function, the same at all times, to each field.
pub fn disturbed(arrays: &Arrays, march: March, scales: &[f64], target: f64) -> Arrays {
    let smooth = |(axis, basis): (usize, &Basis)| match basis.pieces[0] {
        _ if axis == march.axis => Piece::arc(basis.low(), basis.high(), 0).into(),
        piece if piece.is_periodic() => piece.with_degree(DISTURBED_DEGREE).into(),
        _ => Piece::arc(basis.low(), basis.high(), DISTURBED_DEGREE / 2).into(),
    };
    let mut noise = arrays.transferred(&arrays.bases.iter().enumerate().map(smooth).collect::<Vec<Basis>>());
    let mut random = fastrand::Rng::with_seed(0);
    for (field, scale) in scales.iter().enumerate() {
        let range = noise.range(field);
        let size = DISTURBANCE * target * scale / (range.len() as f64).sqrt();
        noise.values[range].iter_mut().for_each(|value| *value = size * (0.5 + random.f64()));
    }
    let mut sum = noise.transferred(&arrays.bases);
    linalg::add_scaled(&mut sum.values, 1.0, &arrays.values);
    sum
}
