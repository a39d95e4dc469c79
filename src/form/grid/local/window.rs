//! A solution on one mesh, with what was measured of it.

use super::{Experience, Growth, Local};
use crate::basis::{Basis, Spectrum};
use crate::form::grid::system::{March, Square};
use crate::linalg::Extremes;
use crate::loss::grid::Arrays;
use crate::optimize::newton::Stop;

/// A window is kept with a tail in time this far over the target. The error at its end, which is all that is
/// carried on, is far below its tail.
const TIME_SLACK: f64 = 4.0;
/// Amplitudes that fall more slowly than this have not begun to converge.
const FLAT: f64 = 0.45;
/// A window aims at this share of the longest that growth allows, so that it is not rejected at once.
pub const SAFE_SHARE: f64 = 0.8;
/// With a residual of this share of its terms, a fit may be missing a layer altogether.
const GROSS_IMBALANCE: f64 = 0.05;
/// A solution with this tail has the right shape, and Newton's method goes on safely from it.
pub const ROUGH: f64 = 1e-3;

#[derive(Clone)]
pub struct Window {
    pub arrays: Arrays,
    pub scales: Vec<f64>,
    /// For each axis.
    pub spectra: Vec<Vec<Spectrum>>,
    pub imbalances: Vec<f64>,
    /// The tail that was asked for.
    pub target: f64,
    /// The error that the optimiser could not remove.
    pub unsolved: f64,
    /// The largest known ratio of an error to its residual.
    pub amplification: f64,
    pub experience: Experience,
    /// Set if the tau method found it.
    pub square: Option<Square>,
    /// In a march, how fast errors may grow.
    pub growth: Growth,
    /// For each axis, where the loss gathers.
    pub hot_spots: Vec<Vec<f64>>,
}

impl Window {
    pub fn of(local: &Local, target: f64, stop: Stop) -> Self {
        let system = local.context.system;
        // The tau method needs the shape of every layer, however little of the box it fills.
        let least = if local.tau.is_some() { (target / ROUGH).min(1.0).powi(2) } else { 0.0 };
        let along = |(axis, basis): (usize, &Basis)| {
            local.arrays.spectra(&local.scales, axis).into_iter().map(|it| it.widened(least, basis.length())).collect()
        };
        let spectra = local.arrays.bases.iter().enumerate().map(along).collect();
        let unsolved = match stop {
            Stop::Converged => 0.0,
            Stop::Stalled(error) => error,
            _ => f64::INFINITY,
        };
        let (arrays, scales) = (local.arrays.clone(), local.scales.clone());
        Self {
            arrays,
            scales,
            spectra,
            imbalances: local.imbalances(),
            target,
            unsolved,
            amplification: local.context.amplification,
            growth: Growth::of(local),
            square: local.context.square,
            experience: local.context.strategy.experience(),
            hot_spots: if (system.march.is_none() || system.has_cracks()) && local.tau.is_none() {
                local.hot_spots(target)
            } else {
                vec![Vec::new(); local.arrays.bases.len()]
            },
        }
    }

    /// About the error from the series in time. A wave too fast for the window is fitted by a spike at its
    /// start, whose flat spectrum is far lower than the wave was high.
    pub fn time_error(&self, march: March) -> f64 {
        let spectrum = &self.spectra[march.axis][0];
        let may_hide_wave = march.has_waves && spectrum.decay() > FLAT && spectrum.tail() > 10.0 * f64::EPSILON;
        spectrum.tail() * if may_hide_wave { (spectrum.piece.size() as f64).powf(1.5) / 2.0 } else { 1.0 }
    }

    /// How many times as long it could be in time.
    pub fn stretch(&self, march: March, target: f64) -> f64 {
        (0.5 * target / self.time_error(march)).powf(0.5 / self.spectra[march.axis][0].piece.degree as f64)
    }

    /// By how much a march must shorten it, if it must.
    pub fn shortening(&self, march: March, reachable: f64) -> Option<f64> {
        let (spectrum, tail) = (&self.spectra[march.axis][0], self.tail());
        let allowed = self.growth.longest_window(march) / spectrum.piece.width();
        if allowed < 1.0 {
            return Some((SAFE_SHARE * allowed).max(0.2));
        }
        let is_worst = spectrum.tail() > if tail > reachable { 0.3 * tail } else { 0.0 };
        // Towards a singular start the tail barely falls, and only a far shorter window helps.
        let longest = if spectrum.decay() > 0.5 { 0.2 } else { 0.8 };
        (is_worst && self.time_error(march) > TIME_SLACK * reachable)
            .then(|| self.stretch(march, self.target).clamp(0.2, longest))
    }

    /// The field that the last coefficients belong to most.
    pub fn roughest_field(&self) -> usize {
        let tail = |&field: &usize| {
            let only = |(other, scale): (usize, &f64)| if other == field { *scale } else { f64::INFINITY };
            let scales: Vec<f64> = self.scales.iter().enumerate().map(only).collect();
            Spectrum::worst(
                &(0..self.spectra.len()).flat_map(|axis| self.arrays.spectra(&scales, axis)).collect::<Vec<_>>(),
            )
        };
        (0..self.scales.len()).argmax(tail).unwrap_or(0)
    }

    /// The largest tail if each piece counted as the whole axis.
    pub fn pointwise_tail(&self) -> f64 {
        let of_axis = |(axis, basis): (usize, &Basis)| {
            self.arrays
                .spectra(&self.scales, axis)
                .into_iter()
                .map(|it| it.widened(1.0, basis.length()).tail())
                .collect::<Vec<_>>()
        };
        self.arrays.bases.iter().enumerate().flat_map(of_axis).fold(0.0, f64::max)
    }

    pub fn is_gross(&self) -> bool {
        self.imbalances.iter().any(|&imbalance| imbalance > GROSS_IMBALANCE)
    }

    pub fn tail(&self) -> f64 {
        Spectrum::worst(self.spectra.iter().flatten())
    }
}
