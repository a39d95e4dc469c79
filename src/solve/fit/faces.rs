//! What the conditions on the faces suggest about a sought initial state.

use super::plan::Plan;
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, FieldId, Jet, Node};
use crate::problem::{Equation, Problem};
use crate::rewrite;

/// The faces' conditions and their derivatives in time, as equations for the sought initial states alone.
/// A state that breaks them makes the solution singular where the two meet.
pub fn conditions(plan: &Plan) -> Result<Problem, Diagnostic> {
    let mut kept = Problem { equations: Vec::new(), ..plan.problem.clone() };
    let Some(time) = plan.problem.time() else { return Ok(kept) };
    let start = (time, plan.problem.axes[time].low);
    let states = initial_states(plan, start);
    for equation in plan.problem.equations.iter().filter(|equation| equation.mask.is_none()) {
        let &[face] = &equation.at[..] else { continue };
        let spans_face = |(_, value): &&(Jet, FieldId)| plan.problem.fields[*value].axes.contains(&face.0);
        let mut condition = equation.residual;
        for _ in 0..states.iter().filter(spans_face).map(|(jet, _)| 1 + jet.order(time)).max().unwrap_or(0) {
            let expanded = rewrite::expand(&mut kept.graph, &plan.problem, &[condition])?[0];
            let (mut has_state, mut has_other) = (false, false);
            let residual = kept.graph.rebuild(expanded, |graph, node| {
                let Node::Jet(jet) = &node else { return graph.add(node) };
                let is_same =
                    |(state, _): &&(Jet, FieldId)| state.field == jet.field && state.order(time) == jet.order(time);
                let value = states.iter().filter(spans_face).find(is_same).map(|(_, value)| *value);
                has_state |= value.is_some();
                has_other |= value.is_none() && !plan.sought.contains(&jet.field);
                let orders = jet.orders.iter().copied().filter(|(axis, _)| *axis != time).collect();
                graph.jet(value.map_or(jet.clone(), |field| Jet { field, orders }))
            });
            if has_state && !has_other {
                let at = if face.0 < time { vec![face, start] } else { vec![start, face] };
                kept.equations.push(Equation { residual, at, ..equation.clone() });
            }
            condition = kept.graph.add(Node::Diff(condition, time));
        }
    }
    Ok(kept)
}

/// Each derivative in time that starts as a sought field, with that field.
fn initial_states(plan: &Plan, start: (AxisId, f64)) -> Vec<(Jet, FieldId)> {
    let mut graph = plan.problem.graph.clone();
    let mut state = |equation: &Equation| {
        let nodes = graph.reachable(&[equation.residual]).into_iter();
        let jets =
            nodes.filter_map(|expr| if let Node::Jet(jet) = &graph[expr] { Some((expr, jet.clone())) } else { None });
        let (values, own): (Vec<_>, Vec<_>) = jets.partition(|(_, jet)| plan.sought.contains(&jet.field));
        let ([(given, value)], [(expr, jet)]) = (&values[..], &own[..]) else { return None };
        let is_plain = value.orders.is_empty() && jet.orders.iter().all(|(axis, _)| *axis == start.0);
        let forms = [graph.difference(*expr, *given), graph.difference(*given, *expr)];
        (is_plain && forms.contains(&equation.residual)).then(|| (jet.clone(), value.field))
    };
    plan.problem.equations.iter().filter(|equation| equation.at == [start]).filter_map(&mut state).collect()
}

/// For each axis with such `conditions` at both ends, whether each end's is on the slope and not the value.
pub fn ends(conditions: &Problem) -> Vec<Option<[bool; 2]>> {
    let graph = &conditions.graph;
    let on_slope = |axis: AxisId, end: f64| {
        let equation = conditions.equations.iter().find(|equation| equation.at.contains(&(axis, end)))?;
        let is_slope = |expr| matches!(&graph[expr], Node::Jet(jet) if jet.order(axis) > 0);
        Some(graph.reachable(&[equation.residual]).into_iter().any(is_slope))
    };
    let axes = conditions.axes.iter().enumerate();
    axes.map(|(id, axis)| Some([on_slope(id, axis.low)?, on_slope(id, axis.high)?])).collect()
}
