//! Any expression as a polynomial of low degree, by naming its other parts as helpers.

use super::{Formulation, Helper};
use crate::diagnostic::Diagnostic;
use crate::expr::{Expr, Jet, Node};
use crate::loss::train::Role;
use crate::project::cross::{self, Pointwise};
use std::collections::HashMap;

/// The most known fields in one term. The cost of a term is the product of their ranks.
const DEGREE: usize = 2;
/// Higher powers are sampled instead of multiplied out.
const LARGEST_POWER: f64 = 16.0;

impl Formulation {
    /// Whether it has a trial or a test function.
    fn is_varied(&self, expr: Expr) -> bool {
        let parts = self.graph.reachable_through(&[expr], |part| self.graph.has_field(part));
        let varied = |jet: &Jet| matches!(self.role(jet.field), Role::Trial(_) | Role::Test(_));
        parts.iter().any(|&part| matches!(&self.graph[part], Node::Jet(jet) if varied(jet)))
    }

    /// The exponent, if it is a power that is multiplied out.
    fn whole_power(&self, exponent: Expr) -> Option<f64> {
        self.graph.as_number(exponent).filter(|power| power.fract() == 0.0 && (2.0..=LARGEST_POWER).contains(power))
    }

    /// Whether this node is a polynomial in its operands' fields.
    fn is_algebraic(&self, expr: Expr) -> bool {
        match self.graph[expr] {
            _ if !self.graph.has_field(expr) => true,
            Node::Power([_, exponent]) => self.whole_power(exponent).is_some(),
            Node::Branch([test, ..]) => !self.graph.has_field(test),
            Node::Call(..) | Node::Table { .. } => false,
            _ => true,
        }
    }

    /// An equal polynomial in fields and helpers, and its degree in those that are known.
    pub(super) fn polynomial(&mut self, expr: Expr) -> Result<(Expr, usize), Diagnostic> {
        if let Some(&done) = self.polynomials.get(&expr) {
            return Ok(done);
        }
        let result = match self.graph[expr].clone() {
            _ if !self.graph.has_field(expr) => (expr, 0),
            Node::Jet(_) | Node::At(..) => (expr, usize::from(!self.is_varied(expr))),
            Node::Branch([test, branches @ ..]) if self.graph.has_field(test) && self.is_varied(expr) => {
                let terms = [0, 1, 2].map(|taken| {
                    let [below, at, above] = [0, 1, 2].map(|arm| self.graph.number(f64::from(arm == taken)));
                    let indicator = self.graph.add(Node::Branch([test, below, at, above]));
                    self.graph.product([indicator, branches[taken]])
                });
                let sum = self.graph.sum(terms);
                self.polynomial(sum)?
            }
            _ if !self.is_algebraic(expr) => {
                let helper = self.sampled(expr)?;
                (self.value(Role::Helper(helper)), 1)
            }
            Node::Power([base, exponent]) => {
                let power = self.whole_power(exponent).unwrap_or(2.0);
                let halves = [(power / 2.0).floor(), (power / 2.0).ceil()].map(|half| self.graph.power(base, half));
                self.product(&halves)?
            }
            Node::Product(factors) => self.product(&factors)?,
            node => {
                let mut children = HashMap::new();
                for &child in node.children() {
                    children.insert(child, self.polynomial(child)?);
                }
                let degree = children.values().map(|(_, degree)| *degree).max().unwrap_or(0);
                (self.graph.add(node.map(|child| children[&child].0)), degree)
            }
        };
        self.polynomials.insert(expr, result);
        Ok(result)
    }

    /// Multiplies from the left, and names a known factor whenever the degree would pass the limit.
    fn product(&mut self, factors: &[Expr]) -> Result<(Expr, usize), Diagnostic> {
        let (mut known, mut others, mut varied_degree) = ((self.graph.number(1.0), 0), Vec::new(), 0);
        for &factor in factors {
            let mut next = self.polynomial(factor)?;
            if next.1 == 0 || self.is_varied(factor) {
                others.push(next.0);
                varied_degree += next.1;
                continue;
            }
            let total = known.1 + next.1;
            for part in [&mut known, &mut next].into_iter().filter(|part| total > DEGREE && part.1 > 1) {
                let helper = self.stored(part.0)?;
                *part = (self.value(Role::Helper(helper)), 1);
            }
            known = (self.graph.product([known.0, next.0]), known.1 + next.1);
        }
        Ok((self.graph.product(others.into_iter().chain([known.0])), known.1 + varied_degree))
    }

    /// The helper that holds the values of an expression.
    fn stored(&mut self, expr: Expr) -> Result<usize, Diagnostic> {
        if let Some(&helper) = self.named.get(&expr) {
            return Ok(helper);
        }
        let form = self.form(expr)?;
        let axes = form.axes.clone();
        let helper = self.declare(Helper::Polynomial(form), axes);
        self.named.insert(expr, helper);
        Ok(helper)
    }

    /// The helper that samples an expression, from the values of its largest polynomial parts.
    pub(super) fn sampled(&mut self, expr: Expr) -> Result<usize, Diagnostic> {
        if let Some(&helper) = self.named.get(&expr) {
            return Ok(helper);
        }
        let is_leaf = |part: Expr| {
            let inside = || self.graph.reachable_through(&[part], |inner| self.graph.has_field(inner));
            matches!(self.graph[part], Node::Integral(..))
                || (self.graph.has_field(part) && inside().into_iter().all(|inner| self.is_algebraic(inner)))
        };
        let mut leaves = self.graph.reachable_through(&[expr], |part| !is_leaf(part));
        leaves.retain(|&part| is_leaf(part));
        let inputs = leaves.iter().map(|&leaf| self.stored(leaf)).collect::<Result<_, _>>()?;
        let function = Pointwise::new(&self.graph, &self.problem, expr, &leaves)?;
        let landmarks =
            if leaves.is_empty() { cross::landmarks(&self.graph, &self.problem, expr)? } else { Vec::new() };
        let axes = self.problem.free_axes(&self.graph, expr);
        let helper = self.declare(Helper::Sampled { expr, function, inputs, landmarks }, axes);
        self.named.insert(expr, helper);
        Ok(helper)
    }
}
