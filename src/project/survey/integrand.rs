//! The derivative of a jump is a delta, which no quadrature sees. So an integral of one is refused.

use super::breaks::Breaks;
use super::gather::{Switch, SwitchKind};
use super::uncut::{self, Straddle};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::{AxisId, Expr, Function, Graph, Node};
use crate::problem::Problem;
use crate::project::curve::Datum;
use crate::project::probe::Anchors;

/// Fails if an integral in `root` differentiates a jump along one of its own axes.
pub fn refuse_integrated_jumps(graph: &mut Graph, problem: &Problem, root: Expr) -> Result<(), Diagnostic> {
    for integral in graph.reachable(&[root]) {
        let Node::Integral(integrand, over) = graph[integral].clone() else { continue };
        if switches(graph, integrand).is_empty() {
            continue;
        }
        for (operand, axis) in uncut::differentiated(graph, problem, integrand, &over)? {
            // In a flux such as `k*u_x`, the slope's own jump makes up for that of the data.
            let is_slope = |&part: &Expr| matches!(&graph[part], Node::Jet(jet) if jet.order(axis) > 0);
            if graph.reachable(&[operand]).iter().any(is_slope) {
                continue;
            }
            for switch in switches(graph, operand) {
                let brackets = uncut::brackets(graph, problem, &switch, &straddles(graph, problem, &switch, axis)?);
                if uncut::jumps(graph, problem, operand, axis, &brackets) {
                    return Err(Diagnostic::new("the derivative of a jump cannot be integrated")
                        .hint(format!("the jump is set by `{}`", problem.display(graph, switch.test)))
                        .hint("write its derivative with `delta`, or smooth it, as in `tanh(s/0.01)`"));
                }
            }
        }
    }
    Ok(())
}

fn switches(graph: &Graph, root: Expr) -> Vec<Switch> {
    let switch = |part: Expr| match graph[part] {
        Node::Branch([test, ..]) => Some((test, SwitchKind::Choice)),
        Node::Call(Function::Floor, test) => Some((test, SwitchKind::Floor)),
        _ => None,
    };
    let found = graph.reachable(&[root]).into_iter().filter_map(switch);
    found.map(|(test, kind)| Switch { test, kind, span: Span::default() }).collect()
}

/// Where a pointwise test of the data switches along `axis`, or obliquely.
fn straddles(graph: &Graph, problem: &Problem, switch: &Switch, axis: AxisId) -> Result<Vec<Straddle>, Diagnostic> {
    let reduces = |&part: &Expr| matches!(graph[part], Node::Integral(..) | Node::Maximum(_));
    if graph.has_field(switch.test) || graph.reachable(&[switch.test]).iter().any(reduces) {
        return Ok(Vec::new());
    }
    let (test, mut breaks) = (Datum::new(graph, problem, switch.test), Breaks::new(problem));
    let mut straddles = breaks.add_switch(&test, switch)?;
    for point in Anchors::of(&test, Some(&|value| switch.kind.level(value))).points {
        straddles.extend(breaks.places[axis].iter().map(|&place| uncut::straddle(problem, &point, axis, place)));
    }
    Ok(straddles)
}
