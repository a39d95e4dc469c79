//! Says in the user's terms why a problem has no solution, many, or one out of reach.
//!
//! "No solution" and "no unique solution" are errors, and are said only on proof. Anything less is an obstacle.

use super::estimate::Estimate;
use super::uniqueness::SUSPICIOUS;
use super::{Cause, Level, Weakest};
use crate::basis::{Basis, Piece};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::{AxisId, FieldId};
use crate::linalg::Extremes;
use crate::problem::Problem;
use crate::statement::Statement;

/// An amplification above this leaves a residual that is rounding error.
const EXACTLY_SINGULAR: f64 = 1e11;
/// Rounding alone has left tails of a tenth of this in smooth generated problems, and pieces of ten times the next.
const NOISY_TAILS: f64 = 1e-12;
const GRADED: f64 = 2e-3;

/// A message about a field, at the first equation inside the box that differentiates it most.
pub fn about(statement: &Statement, field: FieldId, message: impl FnOnce(&str) -> String) -> Diagnostic {
    let declared = &statement.problem.fields[field];
    let orders = statement.interior().filter_map(|block| {
        let own = block.derivatives.iter().filter(|each| each.jet.field == field);
        Some((block.span, own.map(|each| each.jet.total_order()).max()?))
    });
    let span = orders.min_by_key(|(_, order)| std::cmp::Reverse(*order)).map(|(span, _)| span);
    let span = statement.problem.objective.map(|(_, span)| span).or(span).unwrap_or(declared.span);
    Diagnostic::new(message(&format!("`{}`", declared.name))).at(span)
}

/// Refuses equations whose order calls for more conditions than they have.
pub fn missing_condition(statement: &Statement) -> Result<(), Diagnostic> {
    let Some((axis, field)) = statement.missing_condition() else { return Ok(()) };
    let (along, needed) = (&statement.problem.axes[axis].name, statement.fewest_conditions(axis));
    let given = statement.count(axis).given;
    let what = match statement.problem.time() == Some(axis) {
        true => "each derivative in time needs an initial condition",
        false => "each face needs its conditions",
    };
    Err(about(statement, field, |name| format!("the problem has no unique solution: a condition on {name} is missing"))
        .hint(format!("the equations are of order {needed} in `{along}`, but have {given} there"))
        .hint(format!("{what}; add one with `at {along} = ...`")))
}

/// For equations with a `null` vector, and perhaps a block whose residual no mesh lowers. An exponentially large
/// inverse looks the same, so it is an error only if the form of the equations rules that out.
pub fn singular(statement: &Statement, null: &Weakest, misfit: Option<(Span, f64)>) -> Result<Diagnostic, Diagnostic> {
    let (problem, declared) = (statement.problem, &statement.problem.fields[null.field]);
    let free = [null.field].into_iter().chain(0..problem.fields.len()).find(|&it| statement.has_free_constant(it));
    let name = &free.map_or(declared, |field| &problem.fields[field]).name;
    // Only a drift, a derivative of odd order, makes a barrier that is exponentially hard to cross.
    let mut derivatives = statement.interior().flat_map(|block| &block.derivatives);
    let has_drift = derivatives.any(|each| each.jet.total_order() % 2 == 1);
    let is_resonant = statement.is_linear && !has_drift && statement.origin().is_none();
    let (freedom, hint) = match free {
        Some(_) => (
            format!("any constant can be added to `{name}`"),
            format!("fix it with a value at one point, or with `integral({name}) = 0`"),
        ),
        None if statement.may_lack_conditions() => (
            format!("a function can be added to `{name}` with no effect on any equation"),
            "each derivative in time needs an initial condition, and each face its conditions".to_owned(),
        ),
        None if statement.interior().count() < problem.fields.iter().filter(|it| !it.axes.is_empty()).count() => {
            (format!("the equations do not determine `{name}`"), "each field needs an equation".to_owned())
        }
        None if is_resonant && null.amplification > EXACTLY_SINGULAR => (
            format!("a function can be added to `{name}` with no effect on any equation"),
            "a condition is missing, or the equation is at a resonance".to_owned(),
        ),
        None => {
            let message = |name: &str| format!("the equations for {name} are singular, or too nearly so to be solved");
            return Ok(about(statement, null.field, message)
                .hint("some function can be added to it with almost no effect on any equation")
                .hint("a condition may be missing; or there may be a resonance, a high barrier or very fast growth"));
        }
    };
    Err(match misfit.filter(|_| statement.is_linear) {
        Some((span, _)) => Diagnostic::new(
            "the problem is singular and has no solution: its data are incompatible with its conditions",
        )
        .at(span)
        .hint(format!("{freedom}, so the sources must balance exactly, and they do not"))
        .hint("check for a resonance, or for fluxes that do not add up to the sources"),
        None => Diagnostic::new(format!("the problem has no unique solution: {freedom}"))
            .at(free.map_or(declared, |field| &problem.fields[field]).span)
            .hint(hint),
    })
}

/// For a block whose residual stays however fine the mesh is. That proves a conflict only where the best fit is the
/// only one, and there is more to meet than the fields can; otherwise a layer may be missing from every mesh.
pub fn conflict(statement: &Statement, span: Span, imbalance: f64) -> Result<Diagnostic, Diagnostic> {
    let block = statement.blocks.iter().find(|block| block.span == span);
    let field = block.and_then(|block| block.derivatives.first()).map_or(0, |each| each.jet.field);
    let name = &statement.problem.fields[field].name;
    let missed = |message: String| {
        Diagnostic::new(message)
            .at(span)
            .hint(format!("on every mesh the best fit misses this by {imbalance:.0e} of its size"))
    };
    if !statement.has_surplus() {
        let cause = missed(format!("no solution for `{name}` was found: the residual does not fall"));
        return Ok(with_guess(statement, field, cause.hint("it may have a layer that no mesh holds, or not exist")));
    }
    let advised = |fault: Diagnostic| {
        fault
            .hint("look for a condition too many, or for two that contradict each other")
            .hint("a support inside the box needs its force: `unknown R`, and `R*delta(x - a)` in the equation")
    };
    match statement.is_linear {
        true => Err(advised(missed(format!(
            "the problem has no solution: the equations and conditions on `{name}` conflict"
        )))),
        false => Ok(advised(missed(format!("no solution for `{name}` was found: its conditions may conflict")))),
    }
}

pub fn diverged(statement: &Statement, field: FieldId) -> Diagnostic {
    let cause =
        about(statement, field, |name| format!("no solution for {name} was found: the iteration did not converge"));
    with_guess(statement, field, cause)
}

/// A linear problem has no use for a guess.
pub fn with_guess(statement: &Statement, field: FieldId, cause: Diagnostic) -> Diagnostic {
    match statement.is_linear && statement.problem.objective.is_none() {
        true => cause,
        false => cause
            .hint(format!("if there is one, start nearer with `guess {} = ...`", statement.problem.fields[field].name)),
    }
}

pub fn narrow_feature(statement: &Statement, field: FieldId) -> Diagnostic {
    about(statement, field, |name| format!("a function of {name} has a feature too narrow for the solver to follow"))
        .hint("widen it, or solve for a variable in which it is smooth, such as the integral of that function")
}

pub fn too_large(statement: &Statement, field: FieldId, bases: &[Basis]) -> Diagnostic {
    let place = roughest(statement.problem, bases);
    about(statement, field, |name| format!("the resolution that {name} needs{place} is beyond the memory limit"))
}

/// What held back a level whose estimate has stopped falling.
pub(super) fn shortfall(
    statement: &Statement,
    level: &Level,
    estimate: &Estimate,
    tolerance: f64,
) -> Result<Diagnostic, Diagnostic> {
    let (problem, of_fields) = (statement.problem, estimate.of_fields());
    let say = |message: &dyn Fn(&str) -> String| about(statement, estimate.field, message);
    let (tails, rounding) = (estimate.part(Cause::Resolution), estimate.part(Cause::Rounding));
    let bases = level.modes.first().and_then(|mode| mode.windows.last()).map_or(&[][..], |last| &last.bases);
    let is_graded = bases.iter().any(|basis| basis.pieces.iter().any(|piece| piece.width() < GRADED * basis.length()));
    // A singularity shows in the tails, or else pollutes a mesh that was graded towards it. Noise does both a little.
    let is_rough = tails > (1e-3 * of_fields).max(10.0 * rounding.max(level.truncation)).max(NOISY_TAILS)
        || (is_graded && statement.origin().is_none() && of_fields > (1e3 * rounding).max(1e-6));
    let magnified = || {
        say(&|name| format!("the equations magnify small errors in {name} beyond the tolerance"))
            .hint("it may grow very fast, or be near a resonance")
    };
    // A limit that cuts off more than the tolerance also explains every larger part.
    let limits = [Cause::Rank, Cause::Data].into_iter().filter(|&limit| estimate.part(limit) > tolerance / 2.0);
    let cause = match (
        limits.argmax(|&limit| estimate.part(limit)).unwrap_or(estimate.cause()),
        statement.survey.uncut.first(),
    ) {
        (Cause::Residual(span), None) if estimate.error > tolerance => {
            conflict(statement, span, estimate.part(Cause::Residual(span)))?
        }
        (Cause::Rank, _) => say(&|name| {
            let rank = level.modes.iter().map(|mode| mode.rank()).max().unwrap_or(1);
            format!("{name} needs a higher rank than the {rank} that is within reach")
        })
        .hint("declare axes that interact strongly next to each other, or ask for a larger tolerance"),
        (Cause::Data, _) => {
            say(&|name| format!("the data for {name} need a higher rank or degree than is within reach"))
                .hint("fast waves, kinks and jumps that are oblique to the axes have no low rank")
        }
        (Cause::Feature, _) => narrow_feature(statement, estimate.field),
        (_, Some(&span)) => Diagnostic::new(format!(
            "this jump does not lie along an axis, so no mesh resolves `{}` there",
            problem.fields[estimate.field].name
        ))
        .at(span)
        .hint("smooth it, for example with `tanh`"),
        (Cause::Unchecked, _) => {
            say(&|name| format!("{name} could not be checked: a finer mesh is too large, or its solve failed"))
        }
        (Cause::Iteration, _) if of_fields > 1e-4 => diverged(statement, estimate.field),
        (Cause::Iteration, _) if of_fields > 1e-11 => {
            say(&|name| format!("the iteration for {name} stalls before the tolerance is met"))
        }
        (cause, _) if of_fields > 1e-11 && (cause == Cause::Rounding || rounding > tolerance) => magnified(),
        _ if is_rough => {
            let place = roughest(problem, bases);
            say(&|name| format!("{name} is too rough{place} to resolve further"))
                .hint("data that disagree where two faces meet, or a singularity, would cause this")
        }
        _ if statement.origin().is_some() && of_fields > 1e-10 => {
            say(&|name| format!("errors in {name} grow so fast in time that rounding decides the result"))
                .hint("the dynamics may be chaotic or unstable; shorten the span")
        }
        _ if of_fields > 1e-11 && rounding > SUSPICIOUS * f64::EPSILON => magnified(),
        _ if of_fields > 1e-6 => say(&|name| format!("finer meshes no longer lower the error of {name}")).hint(
            "high derivatives or nearly singular equations may magnify rounding errors, or there may be a singularity",
        ),
        _ => say(&|name| format!("rounding errors limit the accuracy of {name}")),
    };
    let worst = estimate.numbers.iter().argmax(|number| number.over(number.size));
    Ok(match worst.filter(|_| of_fields <= tolerance) {
        Some(number) => Diagnostic {
            message: format!("`{}` is known only to within {:.0e}: {}", number.name, number.difference, cause.message),
            span: problem.reports.iter().find(|it| it.name == number.name).map(|it| it.span).or(cause.span),
            ..cause
        },
        None => cause,
    })
}

/// The middle of the narrowest piece on each cut axis.
pub fn roughest(problem: &Problem, bases: &[Basis]) -> String {
    let middle = |(axis, basis): (AxisId, &Basis)| {
        let narrowest = basis.pieces.iter().argmin(|piece: &&Piece| piece.width())?;
        (basis.pieces.len() > 1).then(|| (axis, narrowest.global(0.0)))
    };
    near(problem, bases.iter().enumerate().filter_map(middle))
}

/// " near x = 1, y = 2" to six digits of each axis's length, or nothing.
pub fn near(problem: &Problem, place: impl IntoIterator<Item = (AxisId, f64)>) -> String {
    let rounded = |(axis, value): (AxisId, f64)| {
        let digits = 5 - problem.axes[axis].length().log10().floor() as i32;
        let rounded = format!("{}e{}", (value * 10f64.powi(digits)).round(), -digits);
        (axis, rounded.parse().unwrap_or(value) + 0.0)
    };
    let place: Vec<(AxisId, f64)> = place.into_iter().map(rounded).collect();
    if place.is_empty() { String::new() } else { format!(" near {}", problem.display_place(&place)) }
}
