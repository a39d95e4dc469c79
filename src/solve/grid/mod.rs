//! Few axes: Gauss-Newton on the whole coefficient array, with pieces and time windows.
//!
//! A *pass* finds a mesh on which the solution's tails meet a target, and solves again on a finer one. Passes
//! repeat with lower targets until the two solutions agree to the tolerance.
//!
//! From the bottom up: `system` states the problem, `local` solves it on one mesh, `diagnose` words what went wrong,
//! `adapt` refines the mesh, `march` goes through time, `verify` solves again, and `pass` makes the estimate.

pub(super) mod adapt;
pub(super) mod diagnose;
pub(super) mod local;
pub(super) mod march;
mod oblique;
mod pass;
mod program;
pub(super) mod system;
pub(super) mod verify;

pub use program::compile;

use super::{Control, Form, Obstacle, Optimizer, Options, Outcome};
use crate::diagnostic::Diagnostic;
use crate::model::Solution;
use crate::problem::Problem;
use adapt::Setback;
use pass::{Pass, Plan};
use system::{Sampling, System};

/// The first target as a share of the tolerance. A march needs more room, since errors add up along it.
const FIRST_TARGET: [f64; 2] = [0.15, 0.1];
/// Rounding leaves tails of about this size.
pub(super) const LEAST_TARGET: f64 = 1e-15;
/// A residual that stays above the tolerance is a conflict, unless it is under this and so may be rounding.
pub(super) const LEAST_CONFLICT: f64 = 1e-9;
/// An estimate this many times the target comes from a singularity.
const POLLUTED: f64 = 4.0;
/// How many passes may fail to halve the estimate, or find the same conflict.
pub(super) const PATIENCE: usize = 2;

fn first_target(problem: &Problem, options: &Options) -> f64 {
    (options.tolerance(problem) * FIRST_TARGET[usize::from(problem.time().is_some())]).clamp(LEAST_TARGET, 1e-3)
}

pub fn solve(problem: &Problem, options: &Options, control: &Control) -> Result<Outcome, Diagnostic> {
    let tolerance = options.tolerance(problem);
    let mut plan = Plan {
        target: first_target(problem, options),
        start: None,
        experience: Default::default(),
        follows_decay: false,
        distance: 0.0,
    };
    let mut system = System::new(problem, plan.target)?;
    system.sampling = Sampling::of(options);
    let mut best = Outcome {
        modes: vec![Solution::default()],
        estimate: f64::INFINITY,
        residual: f64::INFINITY,
        obstacle: Some(Obstacle::Stopped),
        form: if problem.axes.len() > 2 { Form::Train } else { Form::Sum },
        optimizer: options.optimizer.unwrap_or(Optimizer::Newton),
        evaluations: 0,
        misfit: None,
        standard_errors: Vec::new(),
    };
    let (mut idle, mut conflicts) = (0, 0);
    loop {
        let Pass { solution, estimate, residual, tail, persistent, evaluations, end } =
            Pass::run(&system, control, &mut plan, tolerance)?;
        let is_better = estimate < best.estimate / 2.0;
        idle = if is_better { 0 } else { idle + 1 };
        conflicts = if persistent.is_empty() || (is_better && best.estimate.is_finite()) { 0 } else { conflicts + 1 };
        best.evaluations += evaluations;
        if estimate <= best.estimate && !solution.windows.is_empty() {
            best = Outcome { modes: vec![solution], estimate, residual, ..best };
        }
        best.obstacle = match end {
            _ if best.estimate <= tolerance => None,
            Err(Setback::Refused(fault)) => return Err(fault),
            _ if control.stopped() => Some(Obstacle::Stopped),
            Err(Setback::Stuck(_, cause)) if best.modes[0].windows.is_empty() => return Err(cause),
            Err(Setback::Stuck(_, cause)) => Some(Obstacle::Cause(cause)),
            Err(_) => Some(Obstacle::Cause(diagnose::diverged(&system))),
            Ok(_) if conflicts > PATIENCE => return Err(diagnose::conflict(&persistent)),
            Ok([_, fine]) if conflicts == 0 && (idle >= PATIENCE || plan.target == LEAST_TARGET) => {
                Some(Obstacle::Cause(diagnose::unresolved(&system, &fine, tail, best.estimate)))
            }
            Ok([coarse, fine]) => {
                plan.follows_decay |= system.march.is_some() && estimate > 1e3 * plan.target && estimate.is_finite();
                let is_polluted = estimate > POLLUTED * plan.target && estimate.is_finite() && system.march.is_none();
                plan.start = is_polluted.then(|| verify::deepened(&system, &coarse, estimate / tolerance)).flatten();
                if plan.start.is_none() {
                    let share = (0.2 * tolerance / estimate).clamp(if conflicts > 0 { 0.1 } else { 1e-5 }, 0.2);
                    (plan.target, plan.start) = ((plan.target * share).max(LEAST_TARGET), Some(fine.arrays));
                }
                continue;
            }
        };
        return Ok(best);
    }
}
