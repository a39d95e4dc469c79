//! Where a formula of many axes may have a peak that no random point comes near.

use crate::expr::{Expr, Extent, Node};
use crate::linalg::{self, Extremes, Matrix};
use crate::project::peaks;
use crate::query::plan::Planner;
use crate::query::{Plan, Query};
use crate::tensor::Train;

type Point = Vec<f64>;

/// `query` is the formula's, and `nodes` has a list for each axis.
pub fn all(planner: &Planner, formula: Expr, query: &Query, nodes: &[Vec<f64>]) -> Vec<Point> {
    // Data that are not pointwise have no landmarks.
    let mut hints = peaks::landmarks(&planner.graph, planner.problem, formula).unwrap_or_default();
    hints.extend(planner.pointwise_parts(formula).into_iter().filter_map(|part| of_product(planner, part, nodes)));
    hints.extend(of_fields(query, nodes));
    hints.sort_by(|a, b| a.partial_cmp(b).expect("coordinates are numbers"));
    hints.dedup();
    hints
}

/// Where each one-axis factor of a product is largest. Mild factors make a needle if there are many of them.
fn of_product(planner: &Planner, product: Expr, nodes: &[Vec<f64>]) -> Option<Point> {
    let (graph, problem) = (&planner.graph, planner.problem);
    let (Node::Product(factors), Extent::Many) = (&graph[product], graph.extent(product)) else { return None };
    let mut point: Point = nodes.iter().map(|nodes| nodes[nodes.len() / 2]).collect();
    for (axis, nodes) in nodes.iter().enumerate() {
        let own = factors.iter().filter(|&&factor| graph.extent(factor) == Extent::One(axis));
        let own: Vec<_> = own.map(|&factor| graph.evaluator(factor)).collect();
        let size = |x: &f64| {
            point[axis] = *x;
            own.iter().map(|factor| problem.data_at(factor, &point)).product::<f64>().abs().max(0.0)
        };
        if !own.is_empty() {
            point[axis] = nodes.iter().copied().argmax(size)?;
        }
    }
    Some(point)
}

/// The extremes of each jet that a query reads, in each time window.
fn of_fields(query: &Query, nodes: &[Vec<f64>]) -> Vec<Point> {
    match &query.plan {
        Plan::Formula(_, inputs) => inputs.iter().flat_map(|input| of_fields(input, nodes)).collect(),
        Plan::Held(inner, held) => {
            let mut nodes = nodes.to_vec();
            held.iter().for_each(|&(axis, value)| nodes[axis] = vec![value]);
            of_fields(inner, &nodes)
        }
        Plan::Jet(sampler) => {
            let in_window = |(window, grid): (usize, Vec<Vec<f64>>)| {
                let point = |index: &Vec<usize>| grid.iter().zip(index).map(|(nodes, &k)| nodes[k]).collect();
                extremes(&sampler.train(window, &grid)).iter().map(point).collect::<Vec<Point>>()
            };
            query.solution.by_window(nodes).into_iter().flat_map(in_window).collect()
        }
        Plan::Number(_) | Plan::Axis(_) | Plan::Integral(_) => Vec::new(),
    }
}

/// At each bond of a train, the highest and the lowest entry that joins a pivot on its left to one on its right.
/// The pivots span the rank, so every term is among them, however little of the norm it holds.
fn extremes(train: &Train) -> Vec<Vec<usize>> {
    let mut found = Vec::new();
    for ((heads, left), (tails, right)) in pivots(train).iter().zip(pivots(&train.reversed()).iter().rev()) {
        let entries = linalg::multiply(left.as_ref(), right.transpose());
        for sign in [1.0, -1.0] {
            let pairs = (0..heads.len()).flat_map(|head| (0..tails.len()).map(move |tail| (head, tail)));
            let Some((head, tail)) = pairs.argmax(|&pair| sign * entries[pair]) else { continue };
            found.push(heads[head].iter().chain(tails[tail].iter().rev()).copied().collect());
        }
    }
    found
}

/// For each bond, both ends included: indices on the axes before it whose rows are far from dependent, and the rows.
fn pivots(train: &Train) -> Vec<(Vec<Vec<usize>>, Matrix)> {
    let mut all = vec![(vec![Vec::new()], Matrix::identity(1, 1))];
    for core in &train.cores {
        let (heads, rows) = &all[all.len() - 1];
        let rows = core.after(rows.as_ref());
        let chosen = linalg::independent_rows(linalg::qr(rows.tall()).0.as_ref());
        let longer = |&row: &usize| [&heads[row % heads.len()][..], &[row / heads.len()]].concat();
        all.push((chosen.iter().map(longer).collect(), linalg::select_rows(rows.tall(), &chosen)));
    }
    all
}
