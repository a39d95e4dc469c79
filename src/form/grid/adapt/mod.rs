//! Solves on one time window, or on the whole box, refining the mesh until it is resolved.

mod continuation;
mod uniqueness;
mod zero;

use super::breakdown;
use super::local::{Context, Local, ROUGH, Window};
use super::system::{Role, Row, System};
use crate::basis::{Basis, Refiner, Spectrum};
use crate::diagnostic::Diagnostic;
use crate::expr::AxisId;
use crate::loss::grid::Arrays;
use crate::optimize::newton::Stop;
use crate::policy::{Control, Obstacle, Progress, diagnose};
use continuation::continued;
use uniqueness::check_uniqueness;
use zero::leave_singular_zero;

/// Newton's error is kept under this share of the tails, so that they show the mesh's.
pub const SOLVER_SHARE: f64 = 0.05;
/// Tails are left alone below this share of the worst, which may be polluting them.
const MARKED: f64 = 0.01;
/// Refinement ends after so many rounds in which a small tail has not halved.
const PATIENCE: usize = 5;
/// The most rounds of refinement, and the most in one stride of a continuation, where a shorter stride is cheaper.
const MOST_ROUNDS: [usize; 2] = [80, 12];
/// How many of Newton's steps may fail to halve: as a rule, and where a continuation is the cheaper remedy.
const SLOW_STEPS: [usize; 2] = [25, 3];
/// The tail along a continuation, and along a second one if that fails. A corner or a thin reaction zone can
/// decide the solution and yet stay under the first.
const PATH_TAILS: [f64; 2] = [ROUGH, 1e-6];
/// A stride that leaves this tail has outrun its mesh.
const OUTRUN: f64 = 0.1;
/// How often the mesh is refined under an iteration that has failed on too coarse a one. Each can cut a piece
/// to a sixteenth, so together they reach a layer of 1e-7.
const RETRIES: usize = 6;

/// Why a window is not resolved.
pub enum Setback {
    /// A march should try a window this many times as long.
    Shorten(f64, Option<Diagnostic>),
    Stopped,
    /// The best that could be done, and what held it back.
    Stuck(Option<Box<Window>>, Diagnostic),
    /// The equations look singular, which is no proof that they are.
    Singular(Diagnostic),
    /// The problem itself is at fault.
    Refused(Diagnostic),
}

impl Setback {
    /// What the policy is told. A fault of the problem itself is an error.
    pub fn obstacle(self, system: &System, control: &Control) -> Result<Obstacle, Diagnostic> {
        match self {
            Setback::Refused(fault) => Err(fault),
            _ if control.stopped() => Ok(Obstacle::Stopped),
            Setback::Stuck(_, cause) | Setback::Singular(cause) => Ok(Obstacle::Cause(cause)),
            _ => Ok(Obstacle::Cause(diagnose::diverged(&system.statement, 0))),
        }
    }
}

impl From<Diagnostic> for Setback {
    fn from(fault: Diagnostic) -> Self {
        Setback::Refused(fault)
    }
}

/// `before` is the window that this one goes on from. If there is none, the problem is also checked for
/// having one solution. `latest` follows the solution as it improves.
pub fn adapt(
    context: &mut Context,
    guess: Arrays,
    before: Option<&Arrays>,
    target: f64,
    latest: &mut Option<Window>,
) -> Result<Window, Setback> {
    let (system, control, floors) = (context.system, context.control, context.floors.clone());
    if system.march.is_some() {
        return refine(context, guess, before, target, latest);
    }
    // The tau method's solution may be spurious, and a least-squares fit may be stuck in a false minimum.
    let has_failed = |found: &Result<Window, Setback>, context: &Context| match found {
        _ if control.stopped() => false,
        Ok(window) if window.square.is_some() => window.pointwise_tail() > 10.0 * ROUGH,
        Ok(window) => window.is_gross() && !system.statement.has_surplus(),
        Err(Setback::Stuck(Some(window), _)) if window.unsolved.is_infinite() => true,
        Err(_) => context.square.is_some(),
    };
    let mut found = refine(context, guess.clone(), None, target, latest);
    for rough in PATH_TAILS {
        if !system.is_linear && has_failed(&found, context) {
            context.floors.clone_from(&floors);
            if let Some(start) = continued(context, &system.start()?, rough) {
                found = refine(context, start, None, target, latest);
            }
        }
    }
    // Least squares also fits what is singular or has no solution, and so can tell which it is.
    if context.square.is_some() && has_failed(&found, context) {
        (context.square, context.floors, context.is_checked) = (None, floors, false);
        return adapt(context, guess, None, target, latest);
    }
    found
}

/// Newton's method and refinement in turn.
fn refine(
    context: &mut Context,
    mut guess: Arrays,
    before: Option<&Arrays>,
    target: f64,
    latest: &mut Option<Window>,
) -> Result<Window, Setback> {
    let (system, control) = (context.system, context.control);
    let mut expected = if before.is_some() { target } else { 1e-2 };
    let (is_stride, is_square) = (context.path.is_some(), context.square.is_some());
    let (mut least, mut idle, mut retries) = (f64::INFINITY, 0, if is_brief(context) { 0 } else { RETRIES });
    for round in 0.. {
        let Some(mut local) = Local::new(context, guess, before) else {
            let (field, bases) = latest.as_ref().map_or((0, &[][..]), |it| (it.roughest_field(), &it.arrays.bases));
            return Err(Setback::Stuck(
                latest.clone().map(Box::new),
                diagnose::too_large(&system.statement, field, bases),
            ));
        };
        local.must_move = before.is_some();
        if round == 0 && system.march.is_none() {
            leave_singular_zero(&mut local);
        }
        let (mut window, stop) = settle(&mut local, target, expected);
        let field = if stop == Stop::Converged { 0 } else { window.roughest_field() };
        let fault = || match stop {
            Stop::NotFinite => breakdown::not_finite(&local),
            _ => diagnose::diverged(&system.statement, field),
        };
        match stop {
            Stop::Interrupted if control.stopped() => return Err(Setback::Stopped),
            Stop::NotFinite if system.is_linear => return Err(Setback::Refused(fault())),
            _ if is_stride && window.tail() > OUTRUN => return Err(Setback::Stuck(None, fault())),
            Stop::Converged => {}
            Stop::Stalled(error) if is_square && error > ROUGH => return Err(Setback::Stuck(None, fault())),
            Stop::Stalled(error) if system.march.is_none() || error < (100.0 * target).max(1e-7) => {}
            _ if system.march.is_some() => return Err(Setback::Shorten(0.25, (stop == Stop::NotFinite).then(fault))),
            Stop::Diverged if retries > 0 && window.tail() > ROUGH => retries -= 1,
            _ => return Err(Setback::Stuck(Some(Box::new(window)), fault())),
        }
        *latest = Some(window.clone());

        // The first windows may be too short for a missing condition to show.
        if system.march.is_some()
            && before.is_none()
            && !std::mem::replace(&mut local.context.is_checked, true)
            && system.statement.may_lack_conditions()
        {
            let retry = window.arrays.clone();
            check_uniqueness(local, &window).inspect_err(|_| context.is_checked = false)?;
            guess = retry;
            continue;
        }
        let (tail, reachable) = (window.tail(), target.max(window.unsolved.min(1e-4)));
        if let Some(march) = system.march {
            if let Some(factor) = window.shortening(march, reachable) {
                return Err(Setback::Shorten(factor, None));
            }
        } else {
            control.report(Progress { stage: "refining", time: None, estimate: Some(tail) });
        }
        (least, idle) = if tail < least / 2.0 || tail > 1e-4 || (is_square && window.pointwise_tail() > ROUGH) {
            (tail, 0)
        } else {
            (least, idle + 1)
        };
        let bases = next_bases(&local, &window, reachable);
        let is_last = bases == window.arrays.bases || idle > PATIENCE || round == MOST_ROUNDS[0];
        if is_stride && round == MOST_ROUNDS[1] {
            return Err(Setback::Stuck(None, diagnose::diverged(&system.statement, field)));
        }
        // An ill-posed problem may never look resolved, so it is also checked while refining goes nowhere.
        if before.is_none() && !is_stride && (is_last || (round % 6 == 5 && !is_square)) {
            window.amplification = check_uniqueness(local, &window)?;
            context.amplification = if system.march.is_none() { window.amplification } else { 1.0 };
        }
        if is_last {
            return Ok(window);
        }
        (guess, expected) = (window.arrays.transferred(&bases), 1e-3 * tail);
    }
    unreachable!("the last round returns")
}

/// Whether a failing iteration is soon given up. With no guess to respect, a long search may end at any solution,
/// while a continuation ends at the usual one, and with the tau method is cheap.
fn is_brief(context: &Context) -> bool {
    context.path.is_some() || (context.square.is_some() && !context.system.is_guided())
}

/// Solves just accurately enough to read the tails, which are `expected` to be about so large.
fn settle(local: &mut Local, target: f64, expected: f64) -> (Window, Stop) {
    let marches = local.context.system.march.is_some();
    let patience = if marches { 0 } else { SLOW_STEPS[usize::from(is_brief(local.context))] };
    // Direct steps are as dear at any accuracy.
    let expected = if local.context.square.is_some() { target } else { expected };
    let (mut accuracy, mut last_tail) = (SOLVER_SHARE * expected.max(target), f64::INFINITY);
    loop {
        let stop = local.solve(accuracy, patience);
        let window = Window::of(local, target, stop);
        // What an iteration leaves unsolved can pass for a tail, and a shorter window would only hide it better.
        let is_firm = !marches || local.context.strategy.is_direct() || window.tail() > 0.3 * last_tail;
        let readable = 2.0 * SOLVER_SHARE * if is_firm { window.tail().max(target) } else { target };
        if stop != Stop::Converged || accuracy <= readable {
            return (window, stop);
        }
        last_tail = window.tail();
        accuracy = (0.1 * accuracy).min(0.2 * SOLVER_SHARE * last_tail).max(SOLVER_SHARE * target);
    }
}

fn next_bases(local: &Local, window: &Window, target: f64) -> Vec<Basis> {
    let (system, old) = (local.context.system, &window.arrays.bases);
    let each_axis = |change: &dyn Fn(AxisId, Refiner) -> Basis| -> Vec<Basis> {
        let next = |(axis, basis): (AxisId, &Basis)| match system.is_marched(axis) {
            true => basis.clone(),
            false => change(axis, system.refiner(axis, basis.pieces.len(), target)),
        };
        old.iter().enumerate().map(next).collect()
    };
    // A least-squares fit that cannot hold a layer is smooth and wrong, so its tails point nowhere.
    if system.march.is_none() && window.square.is_none() && window.is_gross() {
        let symbols = local.symbols();
        let layered = each_axis(&|axis, refiner| match symbols.layer(axis) {
            Some(width) if !system.problem.axes[axis].periodic => refiner.with_layers(&old[axis], width),
            _ => old[axis].clone(),
        });
        if layered != *old {
            return layered;
        }
    }
    let threshold = target.max(MARKED * window.tail());
    let mut bases = each_axis(&|axis, refiner| refiner.refined(&sharpened_at_pins(system, window, axis), threshold));
    window.growth.resolve(&mut bases, system.march.map_or(0.0, |march| march.span()));
    bases
}

/// An axis's spectra, in which a piece with a condition at a point counts by its error there. That error passes to
/// the whole field, however small the piece is.
fn sharpened_at_pins(system: &System, window: &Window, axis: AxisId) -> Vec<Spectrum> {
    let (arrays, mut spectra) = (&window.arrays, window.spectra[axis].clone());
    let is_pin =
        |row: &&Row| system.held(row).len() > 1 && system.held(row).contains(&axis) && row.role == Role::Always;
    for probe in system.rows.iter().filter(is_pin).flat_map(|row| &row.patch.probes) {
        let places = probe.actions.iter().enumerate().filter_map(|(axis, action)| Some((axis, action.at?.0)));
        let others = places.clone().filter(|(other, _)| *other != axis);
        let line = others.fold(arrays.clone(), |all, (other, x)| all.trace(other, x, 0));
        for (_, x) in places.filter(|(own, _)| *own == axis) {
            let index = arrays.bases[axis].locate(x);
            let along = line.spectra(&window.scales, axis).swap_remove(index);
            if along.tail() > spectra[index].tail() {
                spectra[index] = along;
            }
        }
    }
    spectra
}
