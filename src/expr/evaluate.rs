//! The value of an expression at one point, for checks that need a few values and no compiler.

use super::{Expr, Graph, Node};

/// An expression laid out for repeated evaluation.
pub struct Evaluator<'a> {
    /// Children first, each with the places of its children in this list.
    pub(crate) steps: Vec<(&'a Node, Vec<usize>)>,
}

impl Graph {
    pub fn evaluator(&self, root: Expr) -> Evaluator<'_> {
        let order = self.reachable(&[root]);
        let places = |node: &Node| node.children().iter().map(|child| order.partition_point(|e| e < child)).collect();
        Evaluator { steps: order.iter().map(|&expr| (&self[expr], places(&self[expr]))).collect() }
    }
}

impl Node {
    /// Its value from those of its children, if it is arithmetic.
    pub fn apply(&self, operands: &[f64]) -> Option<f64> {
        Some(match (self, operands) {
            (Node::Number(number), _) => number.0,
            (Node::Sum(_), terms) => terms.iter().sum(),
            (Node::Product(_), factors) => factors.iter().product(),
            (Node::Power(_), &[base, exponent]) => base.powf(exponent),
            (Node::Call(function, _), &[argument]) => function.apply(argument),
            (Node::Branch(_), &[test, below, at, above]) => {
                test.partial_cmp(&0.0).map_or(f64::NAN, |sign| [below, at, above][(sign as i8 + 1) as usize])
            }
            _ => return None,
        })
    }
}

impl Evaluator<'_> {
    /// `other` gives the value of each node that is not arithmetic, such as an axis or a table, from
    /// those of its children.
    pub fn value(&self, mut other: impl FnMut(&Node, &[f64]) -> f64) -> f64 {
        let mut values: Vec<f64> = Vec::with_capacity(self.steps.len());
        let mut operands = Vec::new();
        for (node, places) in &self.steps {
            operands.clear();
            operands.extend(places.iter().map(|&place| values[place]));
            values.push(node.apply(&operands).unwrap_or_else(|| other(node, &operands)));
        }
        values[values.len() - 1]
    }
}
