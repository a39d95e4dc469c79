//! What holds across a cut: which derivatives of each field agree, and which fluxes balance.
//!
//! An equation is read as a distribution. A derivative of something that jumps is a delta, and the
//! coefficient of each delta must vanish. This needs the equations as written, since the product rule
//! turns `diff(k*u_x, x)` into `k*u_xx` and loses the flux.

mod cut;
mod singular;

use super::algebra::Algebra;
use super::{expand, without_deltas};
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Expr, FieldId, Graph, Node, format_number};
use crate::problem::{Equation, Problem};
use cut::Cut;
use singular::Balance;
use std::collections::{BTreeMap, HashMap};

#[derive(Clone, Debug, PartialEq)]
pub struct Joins {
    /// For each field, the derivatives below this order agree across the cut.
    pub continuity: Vec<usize>,
    /// The conditions that stand in for the continuity that was lost.
    pub fluxes: Vec<Flux>,
}

/// `flux(above) - flux(below) + strength = 0`, wherever the equation holds. Both are expanded.
#[derive(Clone, Debug, PartialEq)]
pub struct Flux {
    pub equation: usize,
    pub flux: Expr,
    /// It is continuous across the cut.
    pub strength: Expr,
}

/// The highest derivative along one axis of each field that occurs.
type Orders = BTreeMap<FieldId, usize>;

/// The equations that run along an axis, and so across its cuts. The conditions that make those cuts do not.
pub fn crossing(problem: &Problem, axis: AxisId) -> Vec<usize> {
    (0..problem.equations.len())
        .filter(|&index| problem.equations[index].at.iter().all(|held| held.0 != axis))
        .collect()
}

/// The joins of the [`crossing`] equations at one place on an axis. Either end of a periodic axis stands for the seam
/// between the two.
pub fn joins(
    graph: &mut Graph,
    problem: &Problem,
    crossing: &[usize],
    axis: AxisId,
    place: f64,
) -> Result<Joins, Diagnostic> {
    let mut algebra = Algebra::new(graph, problem);
    let mut cut = Cut::new(problem, axis, place);
    let mut governing = Vec::new();
    let mut highest = vec![0; problem.fields.len()];
    for &index in crossing {
        let equation = &problem.equations[index];
        if cut.is_inside(&mut algebra, equation.mask) {
            let orders = governed_orders(&mut algebra, equation, axis);
            orders.iter().for_each(|(&field, &order)| highest[field] = order.max(highest[field]));
            governing.extend((!orders.is_empty()).then_some((index, orders)));
        }
    }

    // A field that loses continuity through one equation may put a delta into another, so repeat.
    let mut continuity = highest.clone();
    let balances = loop {
        let (before, mut balances) = (continuity.clone(), Vec::new());
        for (index, orders) in &governing {
            let equation = &problem.equations[*index];
            let mut found = singular::balances(&mut algebra, &mut cut, &before, equation.residual);
            found.retain(|balance| !is_met_by_data(&mut algebra, &cut, balance));
            if found.len() > orders.values().copied().max().unwrap_or(0) {
                return Err(ambiguous(problem, equation, &cut));
            }
            // Those fields give way whose highest derivative is in this equation, or else all that it has.
            let leads = |field: FieldId, order: usize| order == highest[field] && order > 0;
            let any_leads = orders.iter().any(|(&field, &order)| leads(field, order));
            for (&field, &order) in orders {
                if !found.is_empty() && (leads(field, order) || !any_leads) {
                    continuity[field] = continuity[field].min(order.saturating_sub(found.len()));
                }
            }
            balances.extend(found.into_iter().map(|balance| (*index, balance)));
        }
        if continuity == before {
            break balances;
        }
    };
    if let Some((objective, _)) = problem.objective {
        let normal = algebra.normalize(objective, &mut HashMap::new());
        for (field, order) in orders(algebra.graph, normal, axis, true) {
            continuity[field] = order.max(continuity[field]);
        }
    }
    algebra.finish(())?;

    let flux = |(equation, Balance { flux, strength }): (usize, Balance)| {
        let (written, both) = (&problem.equations[equation], expand(graph, problem, &[flux, strength])?);
        if !graph.has_field(flux) {
            return Err(ambiguous(problem, written, &cut));
        }
        if graph.reachable(&[both[1]]).iter().any(|&part| matches!(graph[part], Node::Delta(_))) {
            let fault = Diagnostic::new("an equation cannot have a product of deltas: the solution is singular there");

            return Err(fault.at(written.span).hint("spread the load over a small patch, such as a narrow Gaussian"));
        }
        Ok(Flux { equation, flux: without_deltas(graph, both[0]), strength: both[1] })
    };
    Ok(Joins { continuity, fluxes: balances.into_iter().map(flux).collect::<Result<_, _>>()? })
}

/// The order of each field for which this is an equation, and not a condition on one of its faces.
fn governed_orders(algebra: &mut Algebra, equation: &Equation, axis: AxisId) -> Orders {
    let normal = algebra.normalize(equation.residual, &mut HashMap::new());
    let mut orders = orders(algebra.graph, normal, axis, false);
    let governs = |axes: &[AxisId]| axes.contains(&axis) && equation.at.iter().all(|held| !axes.contains(&held.0));
    orders.retain(|&field, _| governs(&algebra.problem.fields[field].axes));
    orders
}

/// What is read at a fixed place on the axis does not count.
fn orders(graph: &Graph, normal: Expr, axis: AxisId, in_integrals: bool) -> Orders {
    let open = |expr: Expr| match &graph[expr] {
        Node::At(_, held, _) => *held != axis,
        Node::Integral(_, axes) => in_integrals || !axes.contains(&axis),
        _ => graph.has_field(expr),
    };
    let mut orders = Orders::new();
    for expr in graph.reachable_through(&[normal], open) {
        if let Node::Jet(jet) = &graph[expr] {
            let order = orders.entry(jet.field).or_default();
            *order = jet.order(axis).max(*order);
        }
    }
    orders
}

fn is_met_by_data(algebra: &mut Algebra, cut: &Cut, balance: &Balance) -> bool {
    !algebra.graph.has_field(balance.flux) && algebra.is_zero(balance.strength) && {
        let flux = algebra.normalize(balance.flux, &mut HashMap::new());
        !cut.jumps(algebra, flux)
    }
}

fn ambiguous(problem: &Problem, equation: &Equation, cut: &Cut) -> Diagnostic {
    let place = format!("{} = {}", problem.axes[cut.axis].name, format_number(cut.place));
    Diagnostic::new(format!(
        "the equation has no clear meaning at {place}: no flux balances the delta that it has there"
    ))
    .at(equation.span)
    .hint("the derivative of a jump is a delta, and a delta times a jump is undefined")
    .hint("put a coefficient that jumps inside the derivative, as in `diff(k*u_x, x)`")
}
