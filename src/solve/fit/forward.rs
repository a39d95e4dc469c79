//! Solves the equations for given parameters, and again on a finer mesh if the point is to be checked.

use super::Job;
use super::parameters::Parameters;
use super::readings::{Readings, root_mean_square};
use super::sweep::Sweep;
use crate::form::grid::adapt::{Setback, adapt};
use crate::form::grid::local::{Context, Window};
use crate::form::grid::march;
use crate::form::grid::system::System;
use crate::form::grid::verify::Verifier;
use crate::loss::grid::Arrays;
use crate::policy::{Cause, diagnose};

/// A field counts as at least this share of its readings, so that rounding noise in a start is not resolved.
const NEGLIGIBLE: f64 = 1e-3;

/// From this many parameters on, the responses are found in two lanes. Each pays for a preconditioner of its own.
const TWO_LANES: usize = 12;

/// What the verifier measured of a finer solution.
pub struct Check {
    pub last: Window,
    pub residual: f64,
    /// The errors that the two solutions may share.
    pub shared: Vec<(Cause, f64)>,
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
    let [mut coarse, mut fine] = [(); 2].map(|()| Sweep::new(system, parameters, readings));
    let mut is_whole = true;
    let mut accept = |window: Window| {
        let mut first = || coarse.extend(coarse_lanes.iter_mut().collect(), &window, parameters, readings);
        let mut finer = || {
            verifier.accept(window.clone());
            let finer = verifier.last.as_ref().filter(|_| !verifier.has_failed)?;
            let lanes = [&mut verifier.context].into_iter().chain(&mut fine_lanes).collect();
            fine.extend(lanes, finer, parameters, readings)
        };
        is_whole = is_whole
            && match check {
                None => first().is_some(),
                Some(_) if lanes == 1 => rayon::join(first, finer) == (Some(()), Some(())),
                // Two lanes of equal length keep two threads busy; four of unequal length would leave one idle.
                Some(_) => first().and_then(|()| finer()).is_some(),
            };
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
            return Err(Setback::Stuck(None, diagnose::diverged(&system.statement, 0)));
        }
        None => {}
    }
    let checked = check.zip(verifier.last.clone());
    let checked = checked
        .map(|(least, last)| (fine, Check { last, residual: verifier.residual(), shared: verifier.shared(least) }));
    Ok((coarse, checked))
}
