//! What is known of the fields at some points: their initial values, or a solution.

use super::conditions::Conditions;
use super::frozen;
use crate::expr::{AxisId, Expr, Graph, Jet, Node};
use crate::model::Solution;
use crate::problem::Problem;
use crate::rewrite::{self, Interval};

/// The fields count as known to this share of their size at best. The ringing of a table or a series is less.
const DOUBT: f64 = 1e-3;

/// The values with a margin of this share of the largest, or of `size` if that is more.
fn widened(values: Vec<f64>, share: f64, size: f64) -> Vec<Interval> {
    let margin = share * values.iter().fold(size, |largest, value| largest.max(value.abs()));
    values.into_iter().map(|value| Interval::new(value - margin, value + margin)).collect()
}

/// Bounds on a jet of a solution. Derivatives and single values may have half the digits of the estimate.
pub fn of_solution(
    problem: &Problem,
    solution: &Solution,
    estimate: f64,
    jet: &Jet,
    points: &[Vec<f64>],
) -> Vec<Interval> {
    let norms = solution.windows.iter().map(|window| window.fields[jet.field].norm());
    let unit: f64 = jet.orders.iter().map(|&(axis, order)| problem.axes[axis].length().powi(order as i32)).product();
    widened(frozen::sampled(solution, jet, points), DOUBT.max(estimate.sqrt()), norms.fold(0.0, f64::max) / unit)
}

/// Bounds on a jet from an initial condition that gives it outright. Nothing is known at other times.
pub fn of_start(
    graph: &mut Graph,
    problem: &Problem,
    all: &Conditions,
    jet: &Jet,
    points: &[Vec<f64>],
) -> Vec<Interval> {
    let Some(((data, start), time)) = initial(graph, problem, all, jet).zip(problem.time()) else {
        return vec![Interval::ENTIRE; points.len()];
    };
    let data = graph.evaluator(data);
    let value = |point: &Vec<f64>| if point[time] == start { problem.data_at(&data, point) } else { f64::NAN };
    widened(points.iter().map(value).collect(), DOUBT, 0.0)
}

/// The data that a condition gives a jet all over the box at one time, and that time.
pub fn initial(graph: &mut Graph, problem: &Problem, all: &Conditions, jet: &Jet) -> Option<(Expr, f64)> {
    all.of_field(jet.field).iter().filter(|each| Some(each.axis) == problem.time()).find_map(|condition| {
        let equation = &problem.equations[condition.equation];
        let (&[(time, start)], None) = (&equation.at[..], equation.mask) else { return None };
        Some((solved_for(graph, problem, equation.residual, jet, time).filter(|_| time == condition.axis)?, start))
    })
}

/// The data that a jet equals, if `residual` is linear in the same derivative in time and has no other field.
fn solved_for(graph: &mut Graph, problem: &Problem, residual: Expr, jet: &Jet, time: AxisId) -> Option<Expr> {
    let residual = rewrite::differentiated(graph, problem, &[residual]).ok()?[0];
    let [(leaf, slope)] = rewrite::slopes(graph, problem, residual)[..] else { return None };
    (graph[leaf] == Node::Jet(Jet::of(jet.field).with_order(time, jet.order(time))) && !graph.has_field(slope))
        .then_some(())?;
    let rest = graph.without(residual, &[leaf]);
    let factors = [graph.number(-1.0), rest, graph.power(slope, -1.0)];
    let value = graph.product(factors);
    let in_space = jet.orders.iter().filter(|(axis, _)| *axis != time).flat_map(|&(axis, order)| vec![axis; order]);
    let derivative = in_space.fold(value, |inner, axis| graph.add(Node::Diff(inner, axis)));
    Some(rewrite::differentiated(graph, problem, &[derivative]).ok()?[0])
}
