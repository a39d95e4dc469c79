//! Which evolutions the implicit steps take, and which they leave to least squares in space and time.
//!
//! Least squares is the faster on waves, which BDF must resolve point by point, and on smooth problems in two space axes.
//! `docs/stiff.md` has the measurements.

use super::formula::{Given, Probe};
use super::system::{Equation, System};
use crate::problem::FieldKind;
use crate::statement::{Block, Evolution, Statement};

/// Below this tolerance a fifth-order method needs too many steps to be worth a mere gain in speed.
const TIGHTEST: f64 = 1e-10;
/// Least squares costs the cube of the number of fields.
const MANY_FIELDS: usize = 9;

/// Whether there is no space; or the highest derivatives in it diffuse a field, so that short waves die.
pub fn is_damped(statement: &Statement, evolution: &Evolution) -> bool {
    let (problem, time) = (statement.problem, evolution.axis);
    let space = || (0..problem.axes.len()).filter(|&axis| axis != time);
    let diffuses = |block: &Block| {
        let jets = || block.derivatives.iter().filter(|it| it.is_local()).map(|it| &it.jet);
        let moving = jets().filter(|jet| jet.order(time) == 1 && problem.fields[jet.field].kind == FieldKind::Real);
        let mut moving = moving.map(|jet| jet.field).filter(|&field| statement.orders[field][time] == 1);
        let spreads = |own: usize, other: usize| own == other || statement.orders[other][time] == 0;
        moving.any(|own| jets().any(|jet| spreads(own, jet.field) && space().any(|axis| jet.order(axis) >= 2)))
    };
    let is_even = space().all(|axis| statement.order(axis) < 3 || statement.order(axis).is_multiple_of(2));
    problem.axes.len() == 1 || (is_even && statement.interior().any(diffuses))
}

/// Why the steps should take it.
pub fn reason(system: &System, tolerance: f64) -> Option<&'static str> {
    let System { problem, statement, evolution, axes, variables, .. } = system;
    let (count, is_loose) = (axes.len(), tolerance >= TIGHTEST);
    let fields = || variables.iter().take(problem.fields.len());
    let is_algebraic = fields().any(|variable| variable.is_algebraic);
    let is_sharp = !system.switches.is_empty() || !system.features.is_empty();
    let is_diffusion = |probe: &Probe| probe.orders.iter().sum::<usize>() >= 2;
    let is_singular = |&axis: &usize| {
        let range = &problem.axes[axis];
        !range.periodic && [range.low, range.high].into_iter().any(|face| statement.is_singular(axis, face))
    };
    let is_driven = system.equations.iter().any(|Equation { formula, trace, .. }| {
        trace.is_some_and(|it| it.order == 0) && formula.given.iter().any(|given| matches!(given, Given::Time))
    });
    let reasons = [
        (count < 2 && is_algebraic, "a field is algebraic"),
        (problem.fields.iter().any(|field| field.axes.len() <= count), "a field lacks an axis"),
        (is_nonlinear_in(system, |probe| probe.is_rate), "a capacity depends on the fields"),
        (is_sharp && (count < 2 || system.switches.is_empty()), "a function of a field may switch or be sharp"),
        (count < 2 && is_nonlinear_in(system, is_diffusion), "a diffusion depends on the fields"),
        (count < 2 && problem.fields.len() >= MANY_FIELDS, "there are many fields"),
        (count == 1 && is_loose && problem.fields.len() > 1, "coupled fields may grow from below the tolerance"),
        (count == 1 && evolution.legs.len() > 1 && is_loose && is_driven, "a value on a face may jump in time"),
        (count == 1 && is_loose && axes.iter().any(is_singular), "a face is singular"),
        (count == 2 && is_loose && system.has_open_face, "a degenerate face has no condition"),
        (count == 0 && statement.is_linear && !system.is_constant(), "a coefficient changes in time"),
        (count == 0 && is_loose && !(system.is_constant() && fields().count() == 1), "there is no space axis"),
    ];
    // Two periodic series make one dense matrix.
    let is_dense = count == 2 && axes.iter().all(|&axis| problem.axes[axis].periodic);
    reasons.into_iter().find(|(holds, _)| *holds && !is_dense).map(|(_, reason)| reason)
}

/// Whether the coefficient of some such probe in an equation depends on the variables.
fn is_nonlinear_in(system: &System, is_wanted: impl Fn(&Probe) -> bool) -> bool {
    system.equations.iter().filter(|equation| equation.trace.is_none()).any(|Equation { formula, slopes, .. }| {
        let wanted: Vec<usize> = (0..formula.probes.len()).filter(|&index| is_wanted(&formula.probes[index])).collect();
        slopes.keeping(&wanted).used_inputs().first().is_some_and(|&input| input < formula.probes.len())
    })
}
