//! What is done to an equation before it is compiled: a weight at a singular face, a diffusion that never runs backwards,
//! and switches that a step can hold.

use super::system::System;
use crate::diagnostic::Span;
use crate::expr::{AxisId, Expr, FieldId, Graph, Jet, Node};
use crate::rewrite::{self, Interval};
use crate::statement;
use std::collections::HashMap;

impl System<'_> {
    /// The factor that keeps an equation conservative and stable at a singular face, such as `r²` in a sphere.
    pub fn weight(&mut self, residual: Expr, field: FieldId, axis: AxisId) -> Option<Expr> {
        (self.statement.orders[field][axis] == 2 && !self.problem.axes[axis].periodic).then_some(())?;
        let weight = statement::symmetrizing_weight(self.problem, &mut self.graph, residual, field, [axis].into_iter());
        let range = Interval::of(&self.graph, self.problem, weight);
        (range.high.is_normal() && range.low <= 0.0).then_some(weight)
    }

    /// A diffusion that vanishes with its field, as in a porous medium, would run backwards wherever a series dips below
    /// zero ahead of the front. So it takes the field's absolute value.
    pub fn parabolic(&mut self, residual: Expr, field: FieldId) -> Expr {
        let (plain, zero) = (self.graph.jet(Jet::of(field)), self.graph.number(0.0));
        let replaced = |graph: &mut Graph, root: Expr, by: Expr| {
            graph.rebuild(root, |graph, node| if node == graph[plain] { by } else { graph.add(node) })
        };
        let is_second =
            |jet: &Jet| jet.field == field && matches!(jet.orders[..], [(axis, 2)] if axis != self.evolution.axis);
        let mut terms = vec![residual];
        if self.order(field) != 1
            || self.statement.is_linear
            || self.axes.iter().any(|&it| self.statement.order(it) > 2)
        {
            return residual;
        }
        for (leaf, slope) in rewrite::slopes(&mut self.graph, self.problem, residual) {
            if matches!(&self.graph[leaf], Node::Jet(jet) if is_second(jet))
                && replaced(&mut self.graph, slope, zero) == zero
            {
                let mirrored = self.graph.scaled(-1.0, plain);
                let mirrored = replaced(&mut self.graph, slope, mirrored);
                let change = [self.graph.difference(mirrored, slope), leaf];
                let change = self.graph.product(change);
                terms.push(self.graph.add(Node::Branch([plain, change, zero, zero])));
            }
        }
        self.graph.sum(terms)
    }

    /// The same with each switch held by its two settings, which pass for further axes. The first is its side. With a
    /// gain as the second it *slides*: the two sides are blended by the test, which keeps that near zero.
    pub fn frozen(&mut self, root: Expr, span: Span) -> Option<Expr> {
        let mut done = HashMap::new();
        for expr in self.graph.reachable(&[root]) {
            let node = match (self.graph[expr].clone(), self.graph[expr].map(|child| done[&child])) {
                (Node::Branch([written, ..]), Node::Branch([test, below, at, above])) if self.is_switch(written) => {
                    if !self.known.contains_key(&written) {
                        let formula = self.formula(test, span)?;
                        self.known.insert(written, self.switches.len());
                        self.switches.push((formula, span));
                    }
                    let (graph, first) = (&mut self.graph, self.problem.axes.len() + 2 * self.known[&written]);
                    let [side, gain] = [first, first + 1].map(|setting| graph.axis(setting));
                    let parts = [graph.number(0.5), graph.product([gain, test])];
                    let parts = [graph.sum(parts), graph.difference(above, below)];
                    let parts = [below, graph.product(parts)];
                    let blend = graph.sum(parts);
                    Node::Branch([side, below, graph.add(Node::Branch([gain, at, at, blend])), above])
                }
                (_, node) => node,
            };
            done.insert(expr, self.graph.add(node));
        }
        Some(done[&root])
    }

    /// A test that only combines other choices has no slope, and follows from their settings.
    pub fn has_slope(&mut self, test: Expr) -> bool {
        self.graph.has_field(test) && !rewrite::slopes(&mut self.graph, self.problem, test).is_empty()
    }

    fn is_switch(&mut self, test: Expr) -> bool {
        self.has_slope(test) && self.free(test) == [false; 2]
    }
}
