//! What an expression depends on, and how.

use super::Problem;
use crate::expr::{AxisId, Expr, FieldId, Graph, Node};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

impl Problem {
    /// The axes along which an expression can vary, sorted. `graph` is the problem's, or one rewritten from it.
    pub fn free_axes(&self, graph: &Graph, root: Expr) -> Vec<AxisId> {
        let mut free: HashMap<Expr, Rc<[AxisId]>> = HashMap::new();
        for expr in graph.reachable(&[root]) {
            let node = &graph[expr];
            let mut axes: Vec<AxisId> = node.children().iter().flat_map(|child| free[child].iter().copied()).collect();
            axes.sort();
            axes.dedup();
            match node {
                Node::Axis(axis) => axes.push(*axis),
                Node::Jet(jet) => axes.extend(&self.fields[jet.field].axes),
                Node::At(_, held, _) => axes.retain(|axis| axis != held),
                Node::Integral(_, over) => axes.retain(|axis| over.binary_search(axis).is_err()),
                Node::Maximum(_) => axes.clear(),
                _ => {}
            }
            let shared = node.children().iter().map(|child| &free[child]).find(|same| same[..] == axes[..]).cloned();
            free.insert(expr, shared.unwrap_or_else(|| axes.into()));
        }
        free[&root].to_vec()
    }

    /// The value of data at a point that has a coordinate for each axis. NaN unless it is pointwise.
    pub fn data_at(&self, data: &crate::expr::Evaluator, point: &[f64]) -> f64 {
        data.value(|node, operands| match node {
            Node::Axis(axis) => point[*axis],
            Node::Table { table, orders, .. } => self.tables[*table].value(orders, operands),
            _ => f64::NAN,
        })
    }
}

/// The fields that occur in any of `roots`.
pub fn fields_in(graph: &Graph, roots: &[Expr]) -> BTreeSet<FieldId> {
    let nodes = graph.reachable_through(roots, |expr| graph.has_field(expr));
    nodes
        .into_iter()
        .filter_map(|expr| if let Node::Jet(jet) = &graph[expr] { Some(jet.field) } else { None })
        .collect()
}

/// Whether all of `roots` are linear in the fields, with data beside them or not.
pub fn is_linear(graph: &Graph, roots: &[Expr]) -> bool {
    degrees(graph, roots, |node| matches!(node, Node::Jet(_))).iter().all(|degrees| degrees.is_some_and(|it| it.1 <= 1))
}

/// The lowest and highest degree of the terms of a polynomial.
pub(super) type Degrees = Option<(u32, u32)>;

/// The degrees of each root in the leaves that `is_variable` picks: `None` if it is no polynomial in them.
pub(super) fn degrees(graph: &Graph, roots: &[Expr], is_variable: impl Fn(&Node) -> bool) -> Vec<Degrees> {
    const CONSTANT: Degrees = Some((0, 0));
    let mut known: HashMap<Expr, Degrees> = HashMap::new();
    for expr in graph.reachable(roots) {
        let either = |all: &[Expr]| {
            let mut nonzero = all.iter().filter(|&&term| graph.as_number(term) != Some(0.0));
            nonzero.try_fold((u32::MAX, 0), |(low, high), term| known[term].map(|(l, h)| (low.min(l), high.max(h))))
        };
        let degrees = match &graph[expr] {
            node if is_variable(node) => Some((1, 1)),
            node if node.children().iter().all(|child| known[child] == CONSTANT) => CONSTANT,
            Node::Sum(terms) => either(terms),
            Node::Branch([test, choices @ ..]) if known[test] == CONSTANT => either(choices),
            Node::Product(factors) => factors.iter().try_fold((0u32, 0u32), |(low, high), factor| {
                known[factor].map(|(l, h)| (low.saturating_add(l), high.saturating_add(h)))
            }),
            Node::Power([base, exponent]) => {
                let whole = graph.as_number(*exponent).filter(|power| *power > 0.0 && power.fract() == 0.0);
                known[base].zip(whole).map(|((l, h), n)| (l.saturating_mul(n as u32), h.saturating_mul(n as u32)))
            }
            Node::Diff(inner, _) | Node::At(inner, ..) | Node::Integral(inner, _) => known[inner],
            _ => None,
        };
        known.insert(expr, degrees);
    }
    roots.iter().map(|root| known[root]).collect()
}
