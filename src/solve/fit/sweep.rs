//! A solution with its response to each parameter, from the linearised equations, window by window.

use super::parameters::Parameters;
use super::readings::Readings;
use crate::form::grid::local::Window;
use crate::form::grid::local::{Context, Local};
use crate::form::grid::system::System;
use crate::linalg::{self, Matrix};
use crate::loss::grid::Arrays;
use rayon::prelude::*;

/// One solve of the normal equations is trusted to this relative error. Beyond, a second corrects it.
const ONE_SOLVE: f64 = 1e-7;

/// A solution with its derivatives by the parameters.
pub struct Sweep {
    /// For each time window in the order of the march, the fields and then each response.
    pub windows: Vec<Vec<Arrays>>,
    /// The weighted readings of the same.
    pub samples: Matrix,
    /// The largest size of each field.
    pub sizes: Vec<f64>,
    /// The largest size of each response, relative to the fields.
    pub strengths: Vec<f64>,
}

impl Sweep {
    pub fn new(system: &System, parameters: &Parameters, readings: &Readings) -> Self {
        Self {
            windows: Vec::new(),
            samples: Matrix::zeros(readings.count(), 1 + parameters.modes.len()),
            sizes: vec![0.0; system.problem.fields.len()],
            strengths: vec![0.0; parameters.modes.len()],
        }
    }

    /// Adds a window. The parameters are dealt out to the lanes in turn.
    pub fn extend(
        &mut self,
        lanes: Vec<&mut Context>,
        window: &Window,
        parameters: &Parameters,
        readings: &Readings,
    ) -> Option<()> {
        let (count, before) = (lanes.len(), self.windows.last().map(Vec::as_slice));
        let of_lane = |(lane, context): (usize, &mut Context)| {
            let drives = parameters.drives(&window.arrays).enumerate().skip(lane).step_by(count);
            responses(context, window, before, drives).map(Vec::into_iter)
        };
        let mut found: Vec<_> = lanes.into_par_iter().enumerate().map(of_lane).collect::<Option<_>>()?;
        let mut all = vec![window.arrays.clone()];
        for (index, largest) in self.strengths.iter_mut().enumerate() {
            let (response, strength) = found[index % count].next()?;
            *largest = largest.max(strength);
            all.push(response);
        }
        readings.sample(&all, &mut self.samples);
        self.sizes.iter_mut().zip(&window.scales).for_each(|(size, scale)| *size = size.max(*scale));
        self.windows.push(all);
        Some(())
    }
}

/// The response to each numbered drive on one window, and its size. `before` is the last window of the sweep.
fn responses(
    context: &mut Context,
    window: &Window,
    before: Option<&[Arrays]>,
    drives: impl Iterator<Item = (usize, Vec<f64>)>,
) -> Option<Vec<(Arrays, f64)>> {
    let (arrays, march) = (&window.arrays, context.system.march);
    context.floors.clone_from(&window.scales);
    context.amplification = window.amplification;
    context.strategy.learn(&window.experience);
    let mut local = Local::new(context, arrays.clone(), before.map(|before| &before[0]))?;
    local.loss.linearize(&local.arrays.values);
    let response = |(index, drive): (usize, Vec<f64>)| {
        let mut response = arrays.clone();
        response.values.fill(0.0);
        if let Some((before, march)) = before.zip(march) {
            let (basis, before) = (&arrays.bases[march.axis], &before[1 + index]);
            local.carry(before);
            let state = before.trace(march.axis, march.start.clamp(basis.low(), basis.high()), 0);
            response = state.extended(march.axis, basis.clone()).transferred(&arrays.bases);
            local.join(&mut response.values);
            local.loss.given.iter().for_each(|&field| response.values[arrays.range(field)].fill(0.0));
        }
        let strength = respond(&mut local, &drive, &mut response.values, 0.1 * window.target)?;
        linalg::add_scaled(&mut response.values, 1.0, &drive);
        Some((response, strength))
    };
    drives.map(response).collect()
}

/// Corrects `response` until the linearised equations hold for it and `drive` together. Returns its size.
fn respond(local: &mut Local, drive: &[f64], response: &mut [f64], accuracy: f64) -> Option<f64> {
    let (targets, mut step) = (local.loss.targets(), vec![0.0; drive.len()]);
    for accuracy in [ONE_SOLVE].into_iter().filter(|first| accuracy < *first).chain([accuracy.max(1e-13)]) {
        let whole: Vec<f64> = drive.iter().zip(&*response).map(|(drive, response)| drive + response).collect();
        let rows: Vec<f64> =
            local.loss.tangent(&whole).iter().zip(&targets).map(|(row, target)| target - row).collect();
        let (right, known) = (local.loss.transposed(&rows).to_vec(), local.measure(response));
        local.invert(right, &mut step, |error, size| error <= accuracy * size.max(known))?;
        linalg::add_scaled(response, 1.0, &step);
    }
    Some(local.measure(response))
}
