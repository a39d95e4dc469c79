//! Says where and when a solution stops being finite or smooth.

use super::local::{Local, Window};
use super::system::System;
use crate::diagnostic::Diagnostic;
use crate::expr::AxisId;
use crate::linalg::Extremes;
use crate::policy::breakdown;
use crate::policy::diagnose::near;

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
        Some((row.span, near(problem, row.patch.axes.iter().map(&mut coordinate))))
    };
    match local.rows.iter().enumerate().find_map(fault) {
        Some((span, place)) => breakdown::not_finite(span, &place),
        None => breakdown::leaves_domain(local.rows.iter().find(|row| !row.patch.is_linear(&[])).map(|row| row.span)),
    }
    .hint(match problem.fields.first() {
        Some(field) if !local.context.system.is_linear && local.context.system.march.is_none() => {
            format!("if that is only the start, give one: `guess {} = ...`", field.name)
        }
        _ => breakdown::DOMAIN_HINT.to_owned(),
    })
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
        (Some(window), Some(first), _) if growth(window, first) > breakdown::BLOWN_UP => {
            let relative = |field: &usize| window.arrays.peak(*field).0 / first[*field];
            let field = (0..first.len()).argmax(relative).unwrap_or(0);
            let place = window.arrays.peak(field).1.into_iter().filter(|(axis, _)| !system.is_marched(*axis));
            breakdown::blows_up(system.problem, field, place)
        }
        (.., Some(fault)) => fault,
        (last, ..) => {
            let (field, bases) = last.map_or((0, &[][..]), |last| (last.roughest_field(), &last.arrays.bases));
            breakdown::roughens(&system.statement, field, bases)
        }
    };
    at_time(system, cause, now)
}

pub fn at_time(system: &System, cause: Diagnostic, now: f64) -> Diagnostic {
    breakdown::at_time(system.problem, cause, system.march.map(|march| (march.axis, now)))
}
