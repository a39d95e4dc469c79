//! Says in the user's terms why a problem has no solution, many, or one out of reach.

use super::local::{Local, Spectrum, Window};
use super::system::{Role, System};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::AxisId;
use crate::linalg::Extremes;
use crate::loss::grid::Arrays;

/// For a problem with this null vector.
pub fn singular(system: &System, null: &Arrays, window: &Window) -> Diagnostic {
    let share = |field: &usize| null.size(*field) / window.scales[*field];
    let field = (0..null.fields()).argmax(share).unwrap_or(0);
    let (declared, scales) = (&system.problem.fields[field], vec![null.size(field); null.fields()]);
    let only = |other: usize| if other == field { scales[field] } else { f64::INFINITY };
    let varies = |axis: &AxisId| {
        let spectra = Spectrum::along(null, &(0..null.fields()).map(only).collect::<Vec<_>>(), *axis);
        spectra.iter().any(|spectrum| spectrum.variation() > 1e-5)
    };
    let varying: Vec<AxisId> = declared.axes.iter().copied().filter(varies).collect();
    let name = &declared.name;
    let freedom = match varying.len() {
        _ if declared.axes.is_empty() => format!("`{name}` can take any value"),
        0 if system.problem.time().is_none() => format!("any constant can be added to `{name}`"),
        _ => format!("a function can be added to `{name}` with no effect on any equation"),
    };
    let rows = system.rows.iter().filter(|row| !matches!(row.role, Role::Carried { .. }));
    let (row, imbalance) = rows.zip(&window.imbalances).argmax(|row| *row.1).unzip();
    if let (Some(row), true) = (row, imbalance.is_some_and(|imbalance| *imbalance > 1e-3)) {
        return Diagnostic::new(
            "the problem is singular and has no solution: its data are incompatible with its conditions",
        )
        .at(row.span)
        .hint(format!("{freedom}, so the sources must balance exactly, and they do not"))
        .hint("check for a resonance, or for fluxes that do not add up to the sources");
    }
    let hint = match varying.len() {
        _ if system.march.is_some() && system.problem.time().is_some() => {
            "each derivative in time needs an initial condition, and each face its conditions".to_owned()
        }
        0 => format!("fix it with a value at one point, or with `integral({name}) = 0`"),
        _ => "a condition is missing, or the equation is at a resonance".to_owned(),
    };
    Diagnostic::new(format!("the problem has no unique solution: {freedom}")).at(declared.span).hint(hint)
}

/// For rows whose residual stays however fine the mesh is.
pub fn conflict(rows: &[(Span, f64)]) -> Diagnostic {
    let (span, imbalance) = rows.iter().copied().argmax(|row| row.1).unwrap_or_default();
    Diagnostic::new("the problem has no solution: its equations and conditions conflict")
        .at(span)
        .hint(format!("on every mesh the best fit misses this one by {imbalance:.0e} of its size"))
        .hint("look for a condition too many, or for two that contradict each other")
        .hint("a support inside the box needs its force: `unknown R`, and `R*delta(x - a)` in the equation")
}

pub fn not_finite(local: &Local) -> Diagnostic {
    let problem = local.context.system.problem;
    let fault = |(index, row): (usize, &&super::system::Row)| {
        let mut node = local.loss.plain_residual(index).iter().position(|value| !value.is_finite())?;
        let mut coordinate = |&axis: &AxisId| {
            let nodes = &local.loss.nodes[axis].rule.nodes;
            let place = (axis, nodes[node % nodes.len()]);
            node /= nodes.len();
            place
        };
        Some((row.span, near(local.context.system, row.patch.axes.iter().map(&mut coordinate))))
    };
    match local.rows.iter().enumerate().find_map(fault) {
        Some((span, place)) => Diagnostic::new(format!("this equation is not finite{place}")).at(span),
        None => Diagnostic {
            span: local.rows.iter().find(|row| !row.patch.is_linear(&[])).map(|row| row.span),
            ..Diagnostic::new("the solution leaves the domain of a function, where the equations are not finite")
        },
    }
    .hint(match problem.fields.first() {
        Some(field) if !local.context.system.is_linear && local.context.system.march.is_none() => {
            format!("if that is only the start, give one: `guess {} = ...`", field.name)
        }
        _ => "look for a division by zero, or a root or logarithm of a negative number".to_owned(),
    })
}

pub fn diverged(system: &System) -> Diagnostic {
    Diagnostic::new("Newton's method did not converge, with damping or by continuation").hint(format!(
        "the problem may have no solution; if it has, start nearer with `guess {} = ...`",
        system.problem.fields[0].name
    ))
}

pub fn too_large(system: &System, latest: Option<&Window>) -> Diagnostic {
    let place = latest.map(|window| roughest(system, window)).unwrap_or_default();
    Diagnostic::new(format!("the resolution that the solution needs{place} is beyond the memory limit"))
}

/// What held back a solution whose estimate stopped falling.
pub fn unresolved(system: &System, last: &Window, tail: f64, estimate: f64) -> Diagnostic {
    if let Some(&span) = system.survey.uncut.first() {
        Diagnostic::new("this jump does not lie along an axis, so no mesh resolves it")
            .at(span)
            .hint("smooth it, for example with `tanh`")
    } else if estimate.is_infinite() {
        Diagnostic::new(
            "the solution could not be checked: a finer mesh is beyond the memory limit, or its solve failed",
        )
    } else if (tail > 1e-3 * estimate && last.tail() > 1e-14) || (system.march.is_none() && estimate > 1e-6) {
        Diagnostic::new(format!("the solution is too rough{} to resolve further", roughest(system, last)))
    } else if system.march.is_some() && estimate > 1e-10 {
        Diagnostic::new("errors grow so fast in time that rounding decides the result")
            .hint("the dynamics may be chaotic or unstable; shorten the span")
    } else {
        Diagnostic::new("rounding errors limit the accuracy of this problem")
    }
}

/// How many times larger than at first the fastest-growing field is.
pub fn growth(window: &Window, first: &[f64]) -> f64 {
    (0..first.len()).map(|field| window.arrays.peak(field).0 / first[field]).fold(0.0, f64::max)
}

/// For a march whose windows have shrunk to nothing.
pub fn breakdown(
    system: &System,
    last: Option<&Window>,
    first: Option<&[f64]>,
    now: f64,
    fault: Option<Diagnostic>,
) -> Diagnostic {
    let cause = match (last, first, fault) {
        (Some(window), Some(first), _) if growth(window, first) > 1e3 => {
            let relative = |field: &usize| window.arrays.peak(*field).0 / first[*field];
            let field = (0..first.len()).argmax(relative).unwrap_or(0);
            let place = window.arrays.peak(field).1.into_iter().filter(|(axis, _)| !system.is_marched(*axis));
            let declared = &system.problem.fields[field];
            Diagnostic::new(format!("`{}` blows up{}", declared.name, near(system, place))).at(declared.span)
        }
        (.., Some(fault)) => fault,
        (last, ..) => {
            let place = last.map(|window| roughest(system, window)).unwrap_or_default();
            Diagnostic::new(format!("the solution stops being smooth{place}, or leaves the domain of a function"))
        }
    };
    at_time(system, cause, now)
}

pub fn at_time(system: &System, mut cause: Diagnostic, now: f64) -> Diagnostic {
    let time = system.march.map(|march| (march.axis, now));
    if cause.message.contains(&near(system, time)) {
        return cause;
    }
    cause.message = format!("{}, {}", near(system, time).replacen(" near", "at", 1), cause.message);
    cause
}

/// The middle of the piece with the worst tail on each cut axis.
fn roughest(system: &System, window: &Window) -> String {
    let middle = |(axis, spectra): (AxisId, &Vec<Spectrum>)| {
        let narrowest = spectra.iter().argmin(|spectrum| spectrum.piece.width())?;
        (spectra.len() > 1).then(|| (axis, narrowest.piece.global(0.0)))
    };
    near(system, window.spectra.iter().enumerate().filter_map(middle))
}

/// " near x = 1, y = 2" to six digits of each axis's length, or nothing.
fn near(system: &System, place: impl IntoIterator<Item = (AxisId, f64)>) -> String {
    let rounded = |(axis, value): (AxisId, f64)| {
        let digits = 5 - system.problem.axes[axis].length().log10().floor() as i32;
        let rounded = format!("{}e{}", (value * 10f64.powi(digits)).round(), -digits);
        (axis, rounded.parse().unwrap_or(value) + 0.0)
    };
    let place: Vec<(AxisId, f64)> = place.into_iter().map(rounded).collect();
    if place.is_empty() { String::new() } else { format!(" near {}", system.problem.display_place(&place)) }
}
