//! Solves the equations for given parameters, and their linearisation for the response to each parameter.

use super::Job;
use super::descent::Course;
use super::parameters::Parameters;
use super::readings::{Readings, root_mean_square};
use crate::diagnostic::Span;
use crate::linalg::{self, Matrix};
use crate::loss::grid::Arrays;
use crate::model::Solution;
use crate::solve::grid::adapt::{Setback, Window, adapt};
use crate::solve::grid::local::{Context, Local};
use crate::solve::grid::system::System;
use crate::solve::grid::verify::Verifier;
use crate::solve::grid::{diagnose, march};
use rayon::prelude::*;

/// One solve of the normal equations is trusted to this relative error. Beyond, a second corrects it.
const ONE_SOLVE: f64 = 1e-7;
/// A field counts as at least this share of its readings, so that rounding noise in a start is not resolved.
const NEGLIGIBLE: f64 = 1e-3;

/// From this many parameters on, the responses are found in two lanes. Each pays for a preconditioner of its own.
const TWO_LANES: usize = 12;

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

/// What the verifier measured of a finer solution.
pub struct Check {
    pub last: Window,
    pub tail: f64,
    pub residual: f64,
    /// The rows that no mesh satisfies.
    pub persistent: Vec<(Span, f64)>,
}

/// How to solve.
pub struct Request<'a> {
    pub parameters: &'a Parameters,
    pub target: f64,
    /// To solve again on a finer mesh: the least imbalance that counts as a conflict.
    pub check: Option<f64>,
    /// A nearby solution of a problem that does not march.
    pub start: Option<Arrays>,
}

pub fn solve(
    system: &System,
    Job { control, evaluations, .. }: &Job,
    readings: &Readings,
    Request { parameters, target, check, start }: Request,
) -> Result<(Sweep, Option<(Sweep, Check)>), Setback> {
    let impose = |arrays: &mut Arrays| parameters.impose(arrays);
    let context = |is_exact: bool| {
        let mut context = Context::new(system, control, is_exact);
        context.impose = &impose;
        context
    };
    let (mut search, mut verifier) = (context(false), Verifier::new(system, control));
    verifier.context.impose = &impose;
    // The lanes do not depend on the number of threads, so neither does the result.
    let lanes = 1 + usize::from(parameters.modes.len() >= TWO_LANES);
    let mut coarse_lanes: Vec<Context> = (0..lanes).map(|_| context(false)).collect();
    let mut fine_lanes: Vec<Context> = (1..lanes).map(|_| context(true)).collect();
    for (field, floor) in search.floors.iter_mut().enumerate() {
        let own = if system.given.fields.contains(&field) { parameters.floors[field] } else { 0.0 };
        *floor = NEGLIGIBLE * root_mean_square(&readings.of(field)).max(own);
    }
    let [mut coarse, mut fine] = [(); 2].map(|()| Sweep {
        windows: Vec::new(),
        samples: Matrix::zeros(readings.count(), 1 + parameters.modes.len()),
        sizes: vec![0.0; system.problem.fields.len()],
        strengths: vec![0.0; parameters.modes.len()],
    });
    let mut is_whole = true;
    let mut accept = |window: Window| {
        let mut first = || coarse.extend(coarse_lanes.iter_mut().collect(), &window, parameters, readings);
        let finer = || {
            verifier.accept(window.clone());
            let finer = verifier.last.as_ref().filter(|_| !verifier.has_failed)?;
            fine.extend(
                [&mut verifier.context].into_iter().chain(&mut fine_lanes).collect(),
                finer,
                parameters,
                readings,
            )
        };
        is_whole = is_whole
            && if check.is_some() { rayon::join(first, finer) == (Some(()), Some(())) } else { first().is_some() };
    };
    let solved = match system.march {
        Some(way) => march::march(&mut search, way, target, &mut accept),
        None => {
            let start = start.map_or_else(|| system.first_guess(system.first_bases()), Ok)?;
            adapt(&mut search, start, None, target, &mut None).map(accept)
        }
    };
    let contexts = [&search, &verifier.context].into_iter().chain(&coarse_lanes).chain(&fine_lanes);
    evaluations.update(|count| count + contexts.map(|context| context.evaluations).sum::<usize>());
    match solved.err() {
        _ if control.stopped() => return Err(Setback::Stopped),
        Some(setback) => return Err(setback),
        None if !is_whole || !coarse.samples.is_all_finite() => {
            return Err(Setback::Stuck(None, diagnose::diverged(system)));
        }
        None => {}
    }
    let checked = check.zip(verifier.last.clone()).map(|(least, last)| {
        (
            fine,
            Check { last, tail: verifier.tail, residual: verifier.residual(), persistent: verifier.persistent(least) },
        )
    });
    Ok((coarse, checked))
}

impl Sweep {
    /// Adds a window. The parameters are dealt out to the lanes in turn.
    fn extend(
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

    /// The user's fields after a step, to first order.
    pub fn moved(&self, Course { system, plan, .. }: &Course, step: &[f64], target: f64) -> Solution {
        let state = |all: &Vec<Arrays>| {
            let mut arrays = all[0].clone();
            for (response, length) in all[1..].iter().zip(step) {
                linalg::add_scaled(&mut arrays.values, *length, &response.values);
            }
            let mut state = arrays.compressed((1e-3 * target).clamp(f64::EPSILON, 1e-10));
            state.fields.truncate(plan.declared());
            state
        };
        let mut windows: Vec<_> = self.windows.iter().map(state).collect();
        if system.march.is_some_and(|march| march.start > march.end) {
            windows.reverse();
        }
        Solution { windows }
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
    context.ladder.learn(&window.experience);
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
