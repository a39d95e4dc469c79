//! The words for a solution that stops being finite or smooth.

use super::diagnose::{self, near};
use crate::basis::Basis;
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::{AxisId, FieldId};
use crate::problem::Problem;
use crate::statement::Statement;

/// Where a march ends, a field that is so many times larger than at first is taken for the cause.
pub const BLOWN_UP: f64 = 1e3;
pub const DOMAIN_HINT: &str = "look for a division by zero, or a root or logarithm of a negative number";

/// `place` is as [`near`] gives it.
pub fn not_finite(equation: Span, place: &str) -> Diagnostic {
    Diagnostic::new(format!("this equation is not finite{place}")).at(equation)
}

pub fn leaves_domain(span: Option<Span>) -> Diagnostic {
    Diagnostic {
        span,
        ..Diagnostic::new("the solution leaves the domain of a function, where the equations are not finite")
    }
}

pub fn blows_up(problem: &Problem, field: FieldId, place: impl IntoIterator<Item = (AxisId, f64)>) -> Diagnostic {
    let declared = &problem.fields[field];
    Diagnostic::new(format!("`{}` blows up{}", declared.name, near(problem, place))).at(declared.span)
}

pub fn roughens(statement: &Statement, field: FieldId, bases: &[Basis]) -> Diagnostic {
    let place = diagnose::roughest(statement.problem, bases);
    diagnose::about(statement, field, |name| {
        format!("{name} stops being smooth{place}, or leaves the domain of a function")
    })
}

/// The same cause, with the time in front unless it has that already.
pub fn at_time(problem: &Problem, mut cause: Diagnostic, time: Option<(AxisId, f64)>) -> Diagnostic {
    if !cause.message.contains(&near(problem, time)) {
        cause.message = format!("{}, {}", near(problem, time).replacen(" near", "at", 1), cause.message);
    }
    cause
}
