//! Which parameters can tune a resonance.

use crate::expr::{AxisId, Expr, Graph, Node};
use crate::problem::{AxisKind, Equation, Problem};
use crate::rewrite::{self, Interval};

/// The grid, which looks for the poles, takes this many axes.
const MOST_AXES: usize = 3;

/// Whether the grid can solve the problem with its parameters fixed: it has few other axes, and its equations do not tie
/// one value of a parameter to another.
pub fn has_slices(problem: &Problem) -> bool {
    let parameters = problem.axes_of_kind(AxisKind::Parameter);
    let roots: Vec<Expr> = problem.equations.iter().map(|equation| equation.residual).collect();
    let acted_along = |expr: Expr| match &problem.graph[expr] {
        Node::Jet(jet) => jet.orders.iter().map(|(axis, _)| *axis).collect(),
        Node::Diff(_, axis) | Node::At(_, axis, _) => vec![*axis],
        Node::Integral(_, over) => over.clone(),
        _ => Vec::new(),
    };
    let held = problem.equations.iter().flat_map(|equation| &equation.at).map(|(axis, _)| *axis);
    let mut tied = problem.graph.reachable(&roots).into_iter().flat_map(acted_along).chain(held);
    problem.axes.len() <= parameters.len() + MOST_AXES && !tied.any(|axis| parameters.contains(&axis))
}

/// Those that the linearised equations depend on. None if the equations obey a maximum principle; energies,
/// eigenproblems and fits have checks of their own.
pub fn tuning(problem: &Problem) -> Vec<AxisId> {
    let parameters = problem.axes_of_kind(AxisKind::Parameter);
    let is_plain = problem.objective.is_none() && problem.eigenvalue().is_none() && problem.observations.is_empty();
    if parameters.is_empty() || !is_plain {
        return Vec::new();
    }
    let roots: Vec<Expr> = problem.equations.iter().map(|equation| equation.residual).collect();
    let mut graph = problem.graph.clone();
    let Ok(roots) = rewrite::differentiated(&mut graph, problem, &roots) else { return Vec::new() };
    let slopes: Vec<_> = roots.into_iter().map(|root| rewrite::slopes(&mut graph, problem, root)).collect();
    let mut equations = problem.equations.iter().zip(&slopes);
    if problem.fields.len() == 1 && equations.all(|(equation, slopes)| is_monotone(&graph, problem, equation, slopes)) {
        return Vec::new();
    }
    let all = graph.sum(slopes.into_iter().flatten().map(|(_, slope)| slope));
    problem.free_axes(&graph, all).into_iter().filter(|axis| parameters.contains(axis)).collect()
}

/// Whether the signs of an equation's slopes are those of the maximum principle: diffusion with any drift and a sink,
/// or on a face a loss.
fn is_monotone(graph: &Graph, problem: &Problem, equation: &Equation, slopes: &[(Expr, Expr)]) -> bool {
    let (mut signed, mut diffuses) = (Vec::new(), false);
    for &(leaf, slope) in slopes {
        let Node::Jet(jet) = &graph[leaf] else { return false };
        let sign = match (&jet.orders[..], &equation.at[..]) {
            ([], _) => 1.0,
            ([(_, 2)], []) => -1.0,
            ([(_, 1)] | [(_, 1), (_, 1)], []) => continue,
            (&[(axis, 1)], &[(held, place)]) if axis == held && place == problem.axes[axis].low => -1.0,
            (&[(axis, 1)], &[(held, place)]) if axis == held && place == problem.axes[axis].high => 1.0,
            _ => return false,
        };
        diffuses |= !jet.orders.is_empty();
        signed.push(Interval::point(sign) * Interval::of(graph, problem, slope));
    }
    let has_one_sign = signed.iter().all(|slope| slope.low >= 0.0) || signed.iter().all(|slope| slope.high <= 0.0);
    has_one_sign && (diffuses || !equation.at.is_empty())
}
