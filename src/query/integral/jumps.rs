//! What a jump in a slope or a flux adds to an integral of its derivative, as at a point load.
//!
//! Between cuts the solution is smooth, and there quadrature does the work. At a cut where `g` jumps, its derivative
//! has a delta, so the integral of `f·g′` gains `f` times the jump.

use super::cuts;
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Expr, Extent, Function, Graph, Node, Real};
use crate::model::Sites;
use crate::query::plan::Planner;
use crate::query::{Query, Result, mesh, solved_range};
use crate::rewrite;
use std::collections::HashMap;

/// The lines along which each cut is crossed.
const LINES: usize = 32;
/// A jump under this share of the largest value is rounding error.
const ROUNDING: f64 = 1e-11;
/// One under this share may be the solution's own error, so it counts only where the equations call for a jump.
const CERTAIN: f64 = 1e-3;

/// An integral with the share of its deltas added, and anything else as it is.
pub fn with_deltas(planner: &mut Planner, expr: Expr) -> Result<Expr> {
    let Node::Integral(integrand, over) = planner.graph[expr].clone() else { return Ok(expr) };
    let switches = |part: Expr| matches!(planner.graph[part], Node::Branch(_) | Node::Call(Function::Floor, _));
    let has_switch = planner.graph.reachable(&[integrand]).into_iter().any(switches);
    let mut terms = vec![expr];
    for &axis in &over {
        if !has_switch && planner.panels(axis).len() == 1 {
            continue;
        }
        let rest: Vec<AxisId> = over.iter().copied().filter(|&other| other != axis).collect();
        for derivative in varying_parts(&planner.graph, integrand, axis) {
            for share in shares(planner, integrand, derivative, axis)? {
                terms.push(if rest.is_empty() {
                    share
                } else {
                    planner.graph.add(Node::Integral(share, rest.clone()))
                });
            }
        }
    }
    Ok(planner.graph.sum(terms))
}

/// For each delta in one part of the integrand, its integral along the axis.
fn shares(planner: &mut Planner, integrand: Expr, derivative: Expr, axis: AxisId) -> Result<Vec<Expr>> {
    let mut shares = Vec::new();
    for (depth, operand) in operands(&mut planner.graph, derivative, axis).into_iter().enumerate() {
        let places = places(planner, operand, axis)?;
        let gaps = gaps(planner, operand, axis, &places)?;
        for (place, gap) in places.into_iter().zip(gaps).filter(|(_, gap)| *gap > ROUNDING) {
            let (step, one) = (planner.problem.axes[axis].resolution(), planner.graph.number(1.0));
            // The square of a delta has no integral, nor has its product with a jump. Its derivative's is not computed.
            let factor = linear_part(&mut planner.graph, integrand, axis, [derivative, one]).filter(|_| depth == 0);
            let is_refused = match factor {
                Some(factor) => gap > CERTAIN && is_broken(planner, factor, axis, place)?,
                None => gap > CERTAIN || is_called_for(planner, operand, axis, place)?,
            };
            if is_refused {
                let [jumping, along] =
                    [planner.problem.display(&planner.graph, operand), planner.problem.axis_list(&[axis])];
                return Err(Diagnostic::new(format!(
                    "`{jumping}` jumps at {along} = {place:.6}, where this integral has no value"
                ))
                .hint("its derivative there is a delta, which can only be multiplied by something continuous")
                .hint("differentiate a flux whole, as in `diff(k*u_x, x)`"));
            }
            let graph = &mut planner.graph;
            let sides =
                |graph: &mut Graph, expr| [-step, step].map(|s| graph.add(Node::At(expr, axis, Real(place + s))));
            let [before, after] = sides(graph, operand);
            let jump = graph.difference(after, before);
            if let Some(term) = factor.and_then(|_| linear_part(graph, integrand, axis, [derivative, jump])) {
                shares.extend(sides(graph, term).map(|side| graph.scaled(0.5, side)));
            }
        }
    }
    Ok(shares)
}

/// The parts of an expression that are not shielded from an axis by being held on it or integrated over it.
fn varying_parts(graph: &Graph, root: Expr, axis: AxisId) -> Vec<Expr> {
    let is_open = |part: Expr| match &graph[part] {
        Node::At(_, held, _) => *held != axis,
        Node::Integral(_, over) => !over.contains(&axis),
        node => !matches!(node, Node::Maximum(_)),
    };
    graph.reachable_through(&[root], is_open).into_iter().filter(|&part| is_open(part)).collect()
}

/// What a part is the first derivative of along the axis, then the second, and so on.
fn operands(graph: &mut Graph, part: Expr, axis: AxisId) -> Vec<Expr> {
    match graph[part].clone() {
        Node::Diff(inner, along) if along == axis => vec![rewrite::without_deltas(graph, inner)],
        Node::Jet(jet) => (0..jet.order(axis)).rev().map(|order| graph.jet(jet.with_order(axis, order))).collect(),
        _ => Vec::new(),
    }
}

/// The terms of `root` that hold `old`, with `new` in its place; or `None` if they are not linear in it.
fn linear_part(graph: &mut Graph, root: Expr, axis: AxisId, [old, new]: [Expr; 2]) -> Option<Expr> {
    let (mut terms, zero) = (HashMap::from([(old, new)]), graph.number(0.0));
    for part in varying_parts(graph, root, axis) {
        let node = graph[part].clone();
        let term = match (&node, node.children().iter().filter(|child| terms.contains_key(child)).count()) {
            (_, 0) => continue,
            (Node::Sum(all), _) => Node::Sum(all.iter().filter_map(|child| terms.get(child)).copied().collect()),
            (&Node::Branch([test, below, at, above]), _) if !terms.contains_key(&test) => {
                let [below, at, above] = [below, at, above].map(|arm| *terms.get(&arm).unwrap_or(&zero));
                Node::Branch([test, below, at, above])
            }
            (Node::Diff(_, along), _) if *along == axis => return None,
            (Node::Product(_) | Node::At(..) | Node::Integral(..) | Node::Diff(..), 1) => {
                node.map(|child| *terms.get(&child).unwrap_or(&child))
            }
            _ => return None,
        };
        terms.insert(part, graph.add(term));
    }
    terms.get(&root).copied()
}

/// Where an expression may jump: at the solution's cuts, and at the switches of its own data.
fn places(planner: &mut Planner, expr: Expr, axis: AxisId) -> Result<Vec<f64>> {
    let range = solved_range(planner.problem, planner.solution, axis);
    let tests = cuts::tests(planner, expr).into_iter().map(|test| planner.piecewise(test));
    let mut tests: Vec<Query> = tests.collect::<Result<_>>()?;
    tests.retain(|test| test.axes == [axis]);
    let panels = mesh::solution_panels(planner.solution, axis, range);
    let panels = cuts::cut_at_roots(&panels, axis, &tests, &planner.corner())?;
    let mut places: Vec<f64> = panels[1..].iter().map(|panel| panel.low).collect();
    let margin = 3.0 * planner.problem.axes[axis].resolution();
    places.retain(|place| (range.0 + margin..range.1 - margin).contains(place));
    places.dedup_by(|next, kept| *next - *kept < margin);
    Ok(places)
}

/// Whether the equations make an expression jump at a place: it holds a derivative that need not be continuous, and
/// a load sits there; or it is that derivative, and the data jump.
fn is_called_for(planner: &mut Planner, expr: Expr, axis: AxisId, place: f64) -> Result<bool> {
    let (problem, graph) = (planner.problem, &planner.graph);
    let mut switches = graph.reachable(&problem.equations.iter().map(|each| each.residual).collect::<Vec<_>>());
    switches.retain(|&part| {
        matches!(graph[part], Node::Delta(_) | Node::Branch(_) | Node::Call(Function::Floor, _))
            && graph.extent(part) == Extent::One(axis)
    });
    if switches.is_empty() {
        return Ok(false);
    }
    let Ok(joins) = rewrite::joins(&mut planner.graph, problem, &rewrite::crossing(problem, axis), axis, place) else {
        return Ok(false);
    };
    let graph = &planner.graph;
    let is_free =
        |part: Expr| matches!(&graph[part], Node::Jet(jet) if jet.order(axis) >= joins.continuity[jet.field].max(1));
    let is_loaded = joins.fluxes.iter().any(|flux| graph.as_number(flux.strength) != Some(0.0));
    let jumps = |&switch: &Expr| {
        let (data, step) = (graph.evaluator(switch), problem.axes[axis].resolution());
        let at = |steps: f64| problem.data_at(&data, &vec![place + steps * step; problem.axes.len()]);
        let [a, b, c, d] = [-3.0, -1.0, 1.0, 3.0].map(at);
        (c - b).abs() > 2.0 * ((b - a).abs() + (d - c).abs()) + ROUNDING * b.abs()
    };
    Ok((is_loaded && graph.reachable(&[expr]).into_iter().any(is_free))
        || (is_free(expr) && switches.iter().any(jumps)))
}

fn is_broken(planner: &mut Planner, expr: Expr, axis: AxisId, place: f64) -> Result<bool> {
    Ok(gaps(planner, expr, axis, &[place])?[0] > CERTAIN)
}

/// The largest jump at each place beyond what the slope explains, as a share of the largest value anywhere.
fn gaps(planner: &mut Planner, expr: Expr, axis: AxisId, places: &[f64]) -> Result<Vec<f64>> {
    if places.is_empty() {
        return Ok(Vec::new());
    }
    let (query, step) = (planner.piecewise(expr)?, planner.problem.axes[axis].resolution());
    let lines = mesh::scattered(planner.problem, planner.solution, LINES);
    let mut crossings = Sites::points(lines.coordinates.iter().map(|column| column.repeat(4 * places.len())).collect());
    let around = places.iter().flat_map(|place| [-3.0, -1.0, 1.0, 3.0].map(|steps| place + steps * step));
    crossings.coordinates[axis] = around.flat_map(|x| [x; LINES]).collect();
    let values = query.at(&crossings)?;
    let size = query.at(&lines)?.iter().chain(&values).map(|value| value.abs()).fold(f64::MIN_POSITIVE, f64::max);
    let gap = |values: &[f64], line: usize| {
        let [before, across, after] =
            [0, 1, 2].map(|k| (values[(k + 1) * LINES + line] - values[k * LINES + line]).abs());
        (across - before - after) / size
    };
    Ok(values.chunks(4 * LINES).map(|values| (0..LINES).map(|line| gap(values, line)).fold(0.0, f64::max)).collect())
}
