//! What the conditions on other faces suggest about sought values on a face, such as an initial state.

use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Expr, FieldId, Graph, Jet, Node};
use crate::problem::{Equation, Problem};
use crate::rewrite;

/// An axis held at a value.
type Face = (AxisId, f64);

/// On `face`, the derivative `order` across it of `field` is the sought field `value`.
struct Trace {
    face: Face,
    field: FieldId,
    order: usize,
    value: FieldId,
}

/// The conditions on the faces that meet a sought one, as equations along the edge for the sought fields alone.
/// Values that break them make the solution singular there.
pub fn conditions(problem: &Problem, sought: &[FieldId]) -> Result<Problem, Diagnostic> {
    let mut kept = Problem { equations: Vec::new(), ..problem.clone() };
    let on_faces = problem.equations.iter().filter(|equation| equation.mask.is_none() && equation.at.len() == 1);
    let traces: Vec<Trace> = on_faces.clone().filter_map(|equation| trace(sought, &mut kept.graph, equation)).collect();
    for (equation, own) in on_faces.flat_map(|equation| traces.iter().map(move |own| (equation, own))) {
        let (other, across) = (equation.at[0], own.face.0);
        if !problem.fields[own.value].axes.contains(&other.0) {
            continue;
        }
        let condition = (0..own.order).fold(equation.residual, |inner, _| kept.graph.add(Node::Diff(inner, across)));
        let expanded = rewrite::expand(&mut kept.graph, problem, &[condition])?[0];
        let (mut has_own, mut has_unknown) = (false, false);
        let residual = kept.graph.rebuild(expanded, |graph, node| {
            let Node::Jet(jet) = &node else { return graph.add(node) };
            let is_same =
                |each: &&Trace| (each.face, each.field, each.order) == (own.face, jet.field, jet.order(across));
            let value = traces.iter().find(is_same).map(|each| each.value);
            has_own |= value == Some(own.value);
            has_unknown |= value.is_none() && !sought.contains(&jet.field);
            graph.jet(value.map_or(jet.clone(), |field| Jet { field, ..jet.with_order(across, 0) }))
        });
        if has_own && !has_unknown {
            let at = if other.0 < across { vec![other, own.face] } else { vec![own.face, other] };
            kept.equations.push(Equation { residual, at, ..equation.clone() });
        }
    }
    Ok(kept)
}

/// Recognises `u = g at x = 0`, `u_t = g at t = 0` and the like.
fn trace(sought: &[FieldId], graph: &mut Graph, equation: &Equation) -> Option<Trace> {
    let jet = |expr: Expr| if let Node::Jet(jet) = &graph[expr] { Some((expr, jet.clone())) } else { None };
    let jets = graph.reachable(&[equation.residual]).into_iter().filter_map(jet);
    let (values, own): (Vec<_>, Vec<_>) = jets.partition(|(_, jet)| sought.contains(&jet.field));
    let ([(given, value)], [(expr, jet)], face) = (&values[..], &own[..], equation.at[0]) else { return None };
    let is_plain = value.orders.is_empty() && jet.orders.iter().all(|(axis, _)| *axis == face.0);
    let forms = [graph.difference(*expr, *given), graph.difference(*given, *expr)];
    let trace = Trace { face, field: jet.field, order: jet.order(face.0), value: value.field };
    (is_plain && forms.contains(&equation.residual)).then_some(trace)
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
