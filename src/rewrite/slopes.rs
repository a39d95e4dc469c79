//! The linearisation of an expression in the fields, by the chain rule in reverse mode.

use super::algebra::Algebra;
use crate::diagnostic::Diagnostic;
use crate::expr::{Expr, Graph, Node};
use crate::problem::Problem;
use std::collections::{BTreeMap, HashMap};

/// Each root with no `Diff`, and with `At` around jets only. Unlike [`expand`](super::expand), it seeks no low rank.
pub fn differentiated(graph: &mut Graph, problem: &Problem, roots: &[Expr]) -> Result<Vec<Expr>, Diagnostic> {
    let (mut algebra, mut done) = (Algebra::new(graph, problem), HashMap::new());
    let normal = roots.iter().map(|&root| algebra.normalize(root, &mut done)).collect();
    algebra.finish(normal)
}

/// Each jet, held value and integral of the fields in a [`differentiated`] expression, with the derivative by it.
pub fn slopes(graph: &mut Graph, problem: &Problem, root: Expr) -> Vec<(Expr, Expr)> {
    let [zero, one] = [0.0, 1.0].map(|value| graph.number(value));
    let mut algebra = Algebra::new(graph, problem);
    let (mut pending, mut found) = (BTreeMap::from([(root, vec![one])]), Vec::new());
    // Parents have larger ids than their children, so the last node has all of its parts.
    while let Some((expr, parts)) = pending.pop_last() {
        let (slope, node) = (algebra.graph.sum(parts), algebra.graph[expr].clone());
        if slope == zero || !algebra.graph.has_field(expr) {
            continue;
        }
        if matches!(node, Node::Jet(_) | Node::At(..) | Node::Integral(..)) {
            found.push((expr, slope));
            continue;
        }
        for (operand, &child) in node.children().iter().enumerate() {
            let part = match node {
                _ if !algebra.graph.has_field(child) => continue,
                Node::Sum(_) => slope,
                Node::Branch([test, ..]) => {
                    let arm = |arm: usize| if arm == operand { slope } else { zero };
                    algebra.graph.add(Node::Branch([test, arm(1), arm(2), arm(3)]))
                }
                _ => {
                    let partial = algebra.partial(expr, operand);
                    algebra.graph.product([slope, partial])
                }
            };
            pending.entry(child).or_default().push(part);
        }
    }
    found
}
