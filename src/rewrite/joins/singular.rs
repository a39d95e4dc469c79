//! The deltas that an expression has at a cut, found from the leaves up.

use super::cut::Cut;
use crate::expr::{Expr, Jet, Node};
use crate::rewrite::algebra::Algebra;
use crate::rewrite::calculus::Variable;
use std::collections::HashMap;

const SMOOTH: i32 = i32::MAX;

/// The coefficient of one delta: the jump in `flux`, plus `strength`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Balance {
    pub flux: Expr,
    pub strength: Expr,
}

#[derive(Clone)]
enum Part {
    /// This many derivatives are continuous, counting the value. With none, it jumps.
    Regular(i32),
    /// The coefficients of δ, δ′, δ″, …
    Singular(Vec<Balance>),
}

impl Part {
    fn deltas(&self) -> &[Balance] {
        match self {
            Part::Regular(_) => &[],
            Part::Singular(deltas) => deltas,
        }
    }

    fn smoothness(&self) -> i32 {
        match self {
            Part::Regular(count) => *count,
            Part::Singular(_) => 0,
        }
    }
}

/// All that must vanish for `residual` to have no delta at the cut, if the fields have this continuity.
pub(super) fn balances(algebra: &mut Algebra, cut: &mut Cut, continuity: &[usize], residual: Expr) -> Vec<Balance> {
    let zero = algebra.graph.number(0.0);
    let mut reader = Reader { algebra, cut, continuity, zero, parts: HashMap::new(), required: Vec::new() };
    let (graph, axis) = (&*reader.algebra.graph, reader.cut.axis);
    let open = |expr: Expr| match &graph[expr] {
        Node::At(_, held, _) => *held != axis,
        Node::Integral(_, axes) => !axes.contains(&axis),
        _ => true,
    };
    let order: Vec<(Expr, bool)> =
        graph.reachable_through(&[residual], open).into_iter().map(|e| (e, open(e))).collect();
    for (expr, is_open) in order {
        let part = if is_open { reader.part(expr) } else { Part::Regular(SMOOTH) };
        reader.parts.insert(expr, part);
    }
    reader.require(&[residual]);
    reader.required
}

struct Reader<'a, 'b> {
    algebra: &'a mut Algebra<'b>,
    cut: &'a mut Cut,
    continuity: &'a [usize],
    zero: Expr,
    parts: HashMap<Expr, Part>,
    required: Vec<Balance>,
}

impl Reader<'_, '_> {
    fn part(&mut self, expr: Expr) -> Part {
        let (node, axis) = (self.algebra.graph[expr].clone(), self.cut.axis);
        let switches = self.cut.switches(self.algebra, expr);
        let is_singular = node.children().iter().any(|child| !self.parts[child].deltas().is_empty());
        match node {
            Node::Jet(jet) => self.jet(jet),
            Node::Delta(argument) if switches => {
                let argument = self.algebra.normalize(argument, &mut HashMap::new());
                let slope = self.algebra.derivative(argument, Variable::Axis(axis));
                let size = self.algebra.graph.as_number(slope).map_or(f64::NAN, f64::abs);
                Part::Singular(vec![Balance { flux: self.zero, strength: self.algebra.graph.number(1.0 / size) }])
            }
            Node::Diff(inner, by) if by == axis => match &self.parts[&inner] {
                &Part::Regular(count) if count > 0 => Part::Regular(count - i32::from(count != SMOOTH)),
                part => Part::Singular([&[Balance { flux: inner, strength: self.zero }], part.deltas()].concat()),
            },
            Node::Sum(_) | Node::Diff(..) | Node::At(..) | Node::Integral(..) if is_singular => {
                self.linear(&node, None)
            }
            Node::Branch([test, ..]) if is_singular && !switches => self.linear(&node, Some(test)),
            Node::Product(factors) if is_singular => self.product(factors),
            _ if is_singular => self.require(node.children()),
            _ => {
                // While a choice does not switch, it is as smooth as its arms whatever its test does.
                let operands = &node.children()[usize::from(matches!(node, Node::Branch(_)))..];
                let least = operands.iter().map(|child| self.parts[child].smoothness()).min().unwrap_or(SMOOTH);
                match if switches { 0 } else { least } {
                    0 if !self.algebra.graph.has_field(expr) => Part::Regular(self.cut.smoothness(self.algebra, expr)),
                    count => Part::Regular(count),
                }
            }
        }
    }

    fn jet(&mut self, jet: Jet) -> Part {
        let (axis, continuity) = (self.cut.axis, self.continuity[jet.field]);
        let order = jet.order(axis);
        if !self.algebra.problem.fields[jet.field].axes.contains(&axis) {
            return Part::Regular(SMOOTH);
        }
        if order <= continuity {
            return Part::Regular((continuity - order) as i32);
        }
        let across = Jet { orders: jet.orders.iter().copied().filter(|along| along.0 != axis).collect(), ..jet };
        let balance = |lower: usize| {
            let flux = self.algebra.graph.jet((0..lower).fold(across.clone(), |jet, _| jet.differentiated(axis)));
            Balance { flux, strength: self.zero }
        };
        Part::Singular((continuity..order).rev().map(balance).collect())
    }

    /// A node that is linear in all its operands but `fixed` acts on the coefficients of their deltas.
    fn linear(&mut self, node: &Node, fixed: Option<Expr>) -> Part {
        let count = node.children().iter().map(|child| self.parts[child].deltas().len()).max().unwrap_or(0);
        let mut apply = |k: usize, pick: fn(&Balance) -> Expr| {
            let mut fixed = fixed;
            let coefficient = |child: Expr| self.parts[&child].deltas().get(k).map_or(self.zero, pick);
            self.algebra.graph.add(node.map(|child| fixed.take().unwrap_or_else(|| coefficient(child))))
        };
        let balance = |k| Balance { flux: apply(k, |b| b.flux), strength: apply(k, |b| b.strength) };
        Part::Singular((0..count).map(balance).collect())
    }

    /// Leibniz's rule, if the other factors are smooth enough: `c·δ′ = c·δ′ − c′·δ`, with `c` read at the cut.
    fn product(&mut self, all: Vec<Expr>) -> Part {
        let mut others = all.clone();
        let place = all.iter().position(|factor| !self.parts[factor].deltas().is_empty()).unwrap_or(0);
        let deltas = self.parts[&others.remove(place)].deltas().to_vec();
        if others.iter().any(|factor| self.parts[factor].smoothness() < deltas.len() as i32) {
            return self.require(&all);
        }
        let graph = &mut *self.algebra.graph;
        let mut slopes = vec![graph.product(others)];
        (1..deltas.len()).for_each(|k| slopes.push(graph.add(Node::Diff(slopes[k - 1], self.cut.axis))));
        let mut coefficient = |k: usize, pick: fn(&Balance) -> Expr| {
            let (mut terms, mut binomial) = (Vec::new(), 1.0);
            for (j, (balance, &slope)) in deltas[k..].iter().zip(&slopes).enumerate() {
                let number = graph.number(binomial);
                terms.push(graph.product([number, slope, pick(balance)]));
                binomial *= -((k + j + 1) as f64) / (j + 1) as f64;
            }
            graph.sum(terms)
        };
        let balance = |k| Balance { flux: coefficient(k, |b| b.flux), strength: coefficient(k, |b| b.strength) };
        Part::Singular((0..deltas.len()).map(balance).collect())
    }

    /// A delta times a jump means nothing, and nor does a function of one: so these must have no deltas.
    fn require(&mut self, operands: &[Expr]) -> Part {
        for balance in operands.iter().flat_map(|operand| self.parts[operand].deltas()) {
            if !self.required.contains(balance) {
                self.required.push(*balance);
            }
        }
        Part::Regular(0)
    }
}
