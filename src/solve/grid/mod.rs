//! Few axes: Gauss-Newton on the whole coefficient array, with pieces and time windows.
//!
//! A *pass* finds a mesh on which the solution's tails meet a target, and solves again on a finer one. Passes
//! repeat with lower targets until the two solutions agree to the tolerance.

pub(super) mod adapt;
pub(super) mod diagnose;
mod ladder;
pub(super) mod local;
pub(super) mod march;
mod refine;
mod rescue;
mod spectrum;
pub(super) mod start;
pub(super) mod system;
pub(super) mod verify;
mod weights;

use super::anagram::Sampling;
use super::{Control, Form, Obstacle, Optimizer, Options, Outcome, Progress};
use crate::diagnostic::Diagnostic;
use crate::loss::grid::Arrays;
use crate::model::Solution;
use crate::problem::Problem;
use crate::query;
use adapt::{Setback, Window};
use local::Context;
use system::System;
use verify::Verifier;

/// The first target as a share of the tolerance. A march needs more room, since errors add up along it.
const FIRST_TARGET: [f64; 2] = [0.15, 0.1];
/// Rounding leaves tails of about this size.
pub(super) const LEAST_TARGET: f64 = 1e-15;
/// A residual that stays above this many times the tolerance, and above rounding, is a conflict.
pub(super) const CONFLICT: (f64, f64) = (1.0, 1e-9);
/// An estimate this many times the target comes from a singularity.
const POLLUTED: f64 = 8.0;
/// How many passes may fail to halve the estimate, or find the same conflict.
pub(super) const PATIENCE: usize = 2;

pub fn solve(problem: &Problem, options: &Options, control: &Control) -> Result<Outcome, Diagnostic> {
    let tolerance = options.tolerance(problem);
    let mut target = (tolerance * FIRST_TARGET[usize::from(problem.time().is_some())]).clamp(LEAST_TARGET, 1e-3);
    let mut system = System::new(problem, target)?;
    system.sampling = Sampling::of(options);
    let zero = Arrays::zeros(problem, system.first_bases()).compressed(1.0);
    let mut best = Outcome {
        modes: vec![Solution { windows: vec![zero] }],
        estimate: f64::INFINITY,
        residual: f64::INFINITY,
        obstacle: Some(Obstacle::Stopped),
        form: if problem.axes.len() > 2 { Form::Train } else { Form::Sum },
        optimizer: options.optimizer.unwrap_or(Optimizer::Newton),
        evaluations: 0,
        misfit: None,
        standard_errors: Vec::new(),
    };
    let (mut start, mut idle, mut conflicts) = (None, 0, 0);
    let mut experience = Default::default();
    loop {
        let mut search = Context::new(&system, control, false);
        search.ladder.learn(&experience);
        let mut verifier = Verifier::new(&system, control);
        let setback = pass(&mut search, &mut verifier, start.take(), target);
        experience = search.ladder.experience();
        best.evaluations += search.evaluations + verifier.context.evaluations;
        let persistent = verifier.persistent((CONFLICT.0 * tolerance).max(CONFLICT.1));
        let residual = verifier.residual();
        let Verifier { solutions: [mut coarse, mut fine], last, coarse: found, has_failed, tail, .. } = verifier;
        if system.march.is_some_and(|march| march.start > march.end) {
            coarse.windows.reverse();
            fine.windows.reverse();
        }
        let estimate = match setback.is_some() || has_failed {
            true => f64::INFINITY,
            false => query::distance(problem, &coarse, &fine)?
                .largest(tolerance)
                .max(tail)
                .max(f64::EPSILON * search.amplification),
        };
        crate::trace!("PASS target {target:.0e} estimate {estimate:.1e} tail {tail:.0e} persistent {:?}", persistent);
        control.report(Progress { stage: "checking", time: None, estimate: Some(estimate) });
        let estimate = persistent.iter().map(|(_, imbalance)| *imbalance).fold(estimate, f64::max);
        let is_better = estimate < best.estimate / 2.0 && best.estimate.is_finite();
        idle = if is_better || !best.estimate.is_finite() && estimate.is_finite() { 0 } else { idle + 1 };
        if estimate <= best.estimate && !fine.windows.is_empty() {
            best = Outcome { modes: vec![fine], estimate, residual, ..best };
        }
        conflicts = if persistent.is_empty() || has_failed || is_better { 0 } else { conflicts + 1 };
        best.obstacle = match (setback, &last) {
            _ if best.estimate <= tolerance => None,
            (Some(Setback::Refused(fault)), _) => return Err(fault),
            _ if control.stopped() => Some(Obstacle::Stopped),
            (Some(Setback::Stuck(_, cause)), _) => Some(Obstacle::Cause(cause)),
            (Some(_), _) | (_, None) => Some(Obstacle::Cause(diagnose::diverged(&system))),
            _ if conflicts > PATIENCE => return Err(diagnose::conflict(&persistent)),
            (None, Some(last)) if conflicts == 0 && (idle >= PATIENCE || target == LEAST_TARGET) => {
                Some(Obstacle::Cause(diagnose::unresolved(&system, last, tail, best.estimate)))
            }
            (None, Some(_))
                if estimate > POLLUTED * target
                    && !has_failed
                    && let Some(deeper) =
                        found.and_then(|found| verify::deepened(&system, &found, estimate / tolerance)) =>
            {
                start = Some(deeper);
                continue;
            }
            (None, Some(last)) => {
                target = (target * (0.2 * tolerance / estimate).clamp(if conflicts > 0 { 0.1 } else { 1e-5 }, 0.2))
                    .max(LEAST_TARGET);
                start = Some(last.arrays.clone());
                continue;
            }
        };
        return Ok(best);
    }
}

/// Hands the verifier every window that it finds. A steady problem goes on from `start`.
fn pass(search: &mut Context, verifier: &mut Verifier, start: Option<Arrays>, target: f64) -> Option<Setback> {
    let system = search.system;
    let Some(march) = system.march else {
        let mut latest = None;
        let start = start.map_or_else(|| system.first_guess(system.first_bases()), Ok);
        let found =
            start.map_err(Setback::from).and_then(|start| adapt::adapt(search, start, None, target, &mut latest));
        let (window, setback): (Option<Window>, _) = match found {
            Ok(window) => (Some(window), None),
            Err(Setback::Stuck(reached, cause)) => {
                (latest.or(reached.map(|window| *window)), Some(Setback::Stuck(None, cause)))
            }
            Err(setback) => (latest, Some(setback)),
        };
        verifier.has_failed = setback.is_some();
        window.into_iter().for_each(|window| verifier.accept(window));
        return setback;
    };
    if rayon::current_num_threads() == 1 {
        return march::march(search, march, target, &mut |window| verifier.accept(window)).err();
    }
    // The verifier never feeds back into the march, so it can follow on another thread with the same result.
    let (sender, receiver) = std::sync::mpsc::sync_channel(4);
    std::thread::scope(|scope| {
        scope.spawn(|| receiver.into_iter().for_each(|window| verifier.accept(window)));
        march::march(search, march, target, &mut move |window| drop(sender.send(window))).err()
    })
}
