//! Derivatives, held values and integrals of deltas, each pushed down to the leaves.

use super::algebra::Algebra;
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Expr, Extent, Function, Graph, Node, Real};
use crate::problem::Problem;
use std::collections::HashMap;
use std::f64::consts::FRAC_2_SQRT_PI;

/// What a derivative is taken by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Variable {
    Axis(AxisId),
    /// A subexpression, as if nothing else depended on it.
    Part(Expr),
}

/// Puts the values of held axes into the data of an expanded expression. Its jets stay as they are.
pub fn hold(graph: &mut Graph, problem: &Problem, expr: Expr, at: &[(AxisId, f64)]) -> Expr {
    let mut algebra = Algebra::new(graph, problem);
    at.iter().fold(expr, |expr, &(axis, value)| algebra.substitute(expr, axis, value, false))
}

/// The expression away from the places where its deltas sit.
pub fn without_deltas(graph: &mut Graph, expr: Expr) -> Expr {
    graph.rebuild(expr, |graph, node| if matches!(node, Node::Delta(_)) { graph.number(0.0) } else { graph.add(node) })
}

impl Algebra<'_> {
    /// The normal form, with no `Diff` and with `At` around jets only. `done` remembers earlier results.
    pub fn normalize(&mut self, root: Expr, done: &mut HashMap<Expr, Expr>) -> Expr {
        for expr in self.graph.reachable_through(&[root], |expr| !done.contains_key(&expr)) {
            if self.fault.is_some() {
                return root;
            }
            if done.contains_key(&expr) {
                continue;
            }
            let normal = match self.graph[expr].map(|child| done[&child]) {
                Node::Diff(inner, axis) => self.derivative(inner, Variable::Axis(axis)),
                Node::At(inner, axis, value) => self.substitute(inner, axis, value.0, true),
                Node::Integral(inner, axes) => {
                    self.refuse_derivatives_of_deltas(expr);
                    self.integral(inner, axes)
                }
                node => self.add(node),
            };
            done.insert(expr, normal);
        }
        done[&root]
    }

    fn refuse_derivatives_of_deltas(&mut self, integral: Expr) {
        let parts = self.graph.reachable(&[integral]);
        let derivatives: Vec<Expr> = parts.into_iter().filter(|&e| matches!(self.graph[e], Node::Diff(..))).collect();
        if self.graph.reachable(&derivatives).iter().any(|&part| matches!(self.graph[part], Node::Delta(_))) {
            let fault = Diagnostic::new("the derivative of `delta` cannot be integrated");
            self.fault = Some(fault.hint("write the value that it picks out, such as `-u_x(x = 0.5)`"));
        }
    }

    /// The derivative of a normal form. That of a jump is zero: `joins` accounts for it.
    pub fn derivative(&mut self, root: Expr, by: Variable) -> Expr {
        let zero = self.graph.number(0.0);
        let unknown = |this: &Self, expr| this.may_vary(expr, by) && !this.derivatives.contains_key(&(expr, by));
        for expr in self.graph.reachable_through(&[root], |expr| unknown(self, expr)) {
            if self.fault.is_none() && unknown(self, expr) {
                let slope = |child: &Expr| self.derivatives.get(&(*child, by)).copied().unwrap_or(zero);
                let slopes: Vec<Expr> = self.graph[expr].children().iter().map(slope).collect();
                let derivative = self.chain_rule(expr, &slopes, by);
                self.derivatives.insert((expr, by), derivative);
            }
        }
        self.derivatives.get(&(root, by)).copied().unwrap_or(zero)
    }

    fn may_vary(&self, expr: Expr, by: Variable) -> bool {
        match by {
            Variable::Axis(axis) => [Extent::Many, Extent::One(axis)].contains(&self.graph.extent(expr)),
            Variable::Part(part) => expr >= part,
        }
    }

    /// The derivative of one node, given those of its children.
    fn chain_rule(&mut self, expr: Expr, slopes: &[Expr], by: Variable) -> Expr {
        match (self.graph[expr].clone(), by) {
            _ if by == Variable::Part(expr) => self.graph.number(1.0),
            (Node::Axis(_), Variable::Axis(_)) => self.graph.number(1.0),
            (Node::Jet(jet), Variable::Axis(axis)) if self.problem.fields[jet.field].axes.contains(&axis) => {
                self.graph.jet(jet.differentiated(axis))
            }
            (Node::At(_, held, value), Variable::Axis(axis)) if held != axis => {
                self.graph.add(Node::At(slopes[0], held, value))
            }
            (Node::Integral(_, axes), Variable::Axis(axis)) if !axes.contains(&axis) => self.integral(slopes[0], axes),
            (Node::Sum(_), _) => self.sum(slopes.to_vec()),
            (Node::Branch([test, ..]), _) => self.add(Node::Branch([test, slopes[1], slopes[2], slopes[3]])),
            // Both a delta and its derivative vanish away from their place, and `joins` tells them apart.
            (Node::Delta(_), _) if !self.is_zero(slopes[0]) => expr,
            _ => {
                let mut terms = Vec::new();
                for (child, &slope) in slopes.iter().enumerate() {
                    if !self.is_zero(slope) && self.fault.is_none() {
                        let partial = self.partial(expr, child);
                        terms.push(self.product([partial, slope]));
                    }
                }
                self.sum(terms)
            }
        }
    }

    /// The derivative of a product, power, function or table by one of its operands.
    pub fn partial(&mut self, expr: Expr, operand: usize) -> Expr {
        match self.graph[expr].clone() {
            Node::Product(mut factors) => {
                factors.remove(operand);
                self.graph.product(factors)
            }
            Node::Power([base, exponent]) if operand == 0 => {
                let lowered = self.shifted(exponent, -1.0);
                let power = self.add(Node::Power([base, lowered]));
                self.product([exponent, power])
            }
            Node::Power([base, _]) => {
                let logarithm = self.graph.call(Function::Log, base);
                self.product([logarithm, expr])
            }
            Node::Call(function, argument) => self.slope(function, argument),
            Node::Table { table, mut orders, arguments } => {
                orders[operand] += 1;
                self.graph.add(Node::Table { table, orders, arguments })
            }
            _ => self.graph.number(0.0),
        }
    }

    fn slope(&mut self, function: Function, x: Expr) -> Expr {
        use Function::*;
        let (factor, rest) = match function {
            Sin => (1.0, self.graph.call(Cos, x)),
            Cos => (-1.0, self.graph.call(Sin, x)),
            Sinh => (1.0, self.graph.call(Cosh, x)),
            Cosh => (1.0, self.graph.call(Sinh, x)),
            Exp => (1.0, self.graph.call(Exp, x)),
            Log => (1.0, self.power(x, -1.0)),
            Tan | Tanh => {
                let (of, exponent) = if function == Tan { (Cos, -2.0) } else { (Sech, 2.0) };
                let base = self.graph.call(of, x);
                (1.0, self.power(base, exponent))
            }
            Sech => {
                let factors = [Sech, Tanh].map(|function| self.graph.call(function, x));
                (-1.0, self.product(factors))
            }
            Asin | Acos | Atan => {
                let (sign, exponent) = if function == Atan { (1.0, -1.0) } else { (-1.0, -0.5) };
                let square = self.signed_square(sign, x);
                let base = self.shifted(square, 1.0);
                (if function == Acos { -1.0 } else { 1.0 }, self.power(base, exponent))
            }
            Erf | Erfc => {
                let square = self.signed_square(-1.0, x);
                (if function == Erf { FRAC_2_SQRT_PI } else { -FRAC_2_SQRT_PI }, self.graph.call(Exp, square))
            }
            Floor => (0.0, x),
        };
        self.scaled(factor, rest)
    }

    fn signed_square(&mut self, sign: f64, x: Expr) -> Expr {
        let square = self.power(x, 2.0);
        self.scaled(sign, square)
    }

    /// A normal form with one axis at a value: in its data, and if `jets` in its fields too.
    pub fn substitute(&mut self, root: Expr, axis: AxisId, value: f64, jets: bool) -> Expr {
        let open = |this: &Self, expr: Expr| match &this.graph[expr] {
            Node::Integral(_, axes) => !axes.contains(&axis),
            Node::Maximum(_) | Node::At(..) | Node::Jet(_) => false,
            _ => this.may_vary(expr, Variable::Axis(axis)),
        };
        let mut done = HashMap::new();
        for expr in self.graph.reachable_through(&[root], |expr| open(self, expr)) {
            let held = match &self.graph[expr] {
                Node::Jet(_) | Node::At(..) if jets => self.hold_jet(expr, axis, value),
                _ if !open(self, expr) || self.fault.is_some() => expr,
                Node::Axis(_) => self.graph.number(value),
                node => self.add(node.map(|child| done[&child])),
            };
            done.insert(expr, held);
        }
        done[&root]
    }

    /// Keeps the nested `At`s sorted by axis, so that equal values are equal expressions.
    fn hold_jet(&mut self, expr: Expr, axis: AxisId, value: f64) -> Expr {
        match self.graph[expr] {
            Node::At(_, outer, _) if outer == axis => expr,
            Node::At(inner, outer, place) if outer > axis => {
                let inner = self.hold_jet(inner, axis, value);
                self.graph.add(Node::At(inner, outer, place))
            }
            _ if self.problem.free_axes(self.graph, expr).contains(&axis) => {
                self.graph.add(Node::At(expr, axis, Real(value + 0.0)))
            }
            _ => expr,
        }
    }

    /// An integral, with each delta in it turned into a value.
    fn integral(&mut self, mut integrand: Expr, axes: Vec<AxisId>) -> Expr {
        let mut terms = Vec::new();
        while let Some((delta, axis, place)) = self.deltas(integrand).into_iter().find(|d| axes.contains(&d.1)) {
            let range = &self.problem.axes[axis];
            if (range.low..=range.high).contains(&place) {
                let strength = self.strength(integrand, delta, axis);
                let value = self.substitute(strength, axis, place, true);
                terms.push(self.integral(value, axes.iter().copied().filter(|&other| other != axis).collect()));
            }
            integrand = self.without(integrand, delta);
            if self.fault.is_some() {
                return integrand;
            }
        }
        terms.push(match self.graph.as_number(integrand) {
            Some(value) => self.graph.number(axes.iter().fold(value, |all, &a| all * self.problem.axes[a].length())),
            None if axes.is_empty() => integrand,
            None => self.graph.add(Node::Integral(integrand, axes)),
        });
        self.sum(terms)
    }

    /// The normal form with one part of it set to zero.
    fn without(&mut self, expr: Expr, part: Expr) -> Expr {
        let zero = self.graph.number(0.0);
        self.normalize(expr, &mut HashMap::from([(part, zero)]))
    }

    /// Each delta of one axis in a normal form, with that axis and the place where it sits.
    fn deltas(&mut self, expr: Expr) -> Vec<(Expr, AxisId, f64)> {
        let mut found = Vec::new();
        for part in self.graph.reachable_through(&[expr], |part| !matches!(self.graph[part], Node::Integral(..))) {
            if let (&Node::Delta(argument), Extent::One(axis)) = (&self.graph[part], self.graph.extent(part)) {
                let slope = self.derivative(argument, Variable::Axis(axis));
                let offset = self.substitute(argument, axis, 0.0, false);
                if let (Some(slope), Some(offset)) = (self.graph.as_number(slope), self.graph.as_number(offset)) {
                    found.push((part, axis, 0.0 - offset / slope));
                }
            }
        }
        found
    }

    /// The integral of `expr` across one of its deltas.
    fn strength(&mut self, expr: Expr, delta: Expr, axis: AxisId) -> Expr {
        let factor = self.derivative(expr, Variable::Part(delta));
        if self.graph.reachable(&[factor]).contains(&delta) {
            self.fault = Some(Diagnostic::new("`delta` can only be added and multiplied by other things"));
        }
        let slope = self.derivative(self.graph[delta].children()[0], Variable::Axis(axis));
        self.scaled(self.graph.as_number(slope).map_or(f64::NAN, |slope| 1.0 / slope.abs()), factor)
    }
}
