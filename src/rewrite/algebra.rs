//! The normal form that every rule builds in: flat, sorted sums and products with like parts collected.
//!
//! It stands in for rules of associativity and commutativity, under which an e-graph grows exponentially.

use super::calculus::Variable;
use crate::diagnostic::Diagnostic;
use crate::expr::{Expr, Function, Graph, Node};
use crate::problem::Problem;
use std::collections::{BTreeMap, HashMap};

/// The most operands that one rewriting may handle: a few seconds' work.
const WORK_LIMIT: usize = 20_000_000;
/// A node costs about as much time and memory as this many operands.
const NODE_WORK: usize = 8;

pub(super) struct Algebra<'a> {
    pub graph: &'a mut Graph,
    pub problem: &'a Problem,
    pub derivatives: HashMap<(Expr, Variable), Expr>,
    /// Once there is a fault, results are meaningless and rules return at once.
    pub fault: Option<Diagnostic>,
    work: usize,
}

impl<'a> Algebra<'a> {
    pub fn new(graph: &'a mut Graph, problem: &'a Problem) -> Self {
        Self { graph, problem, derivatives: HashMap::new(), fault: None, work: 0 }
    }

    pub fn finish<T>(&mut self, result: T) -> Result<T, Diagnostic> {
        self.fault.take().map_or(Ok(result), Err)
    }

    /// Adds a node whose children are in normal form.
    pub fn add(&mut self, node: Node) -> Expr {
        match node {
            Node::Sum(terms) => self.sum(terms),
            Node::Product(factors) => self.product(factors),
            Node::Power([base, exponent]) => match self.graph.as_number(exponent) {
                Some(exponent) => self.power(base, exponent),
                None => self.graph.add(node),
            },
            Node::Delta(argument) if self.graph.as_number(argument).is_some_and(|x| x != 0.0) => self.graph.number(0.0),
            node => self.graph.add(node),
        }
    }

    pub fn is_zero(&self, expr: Expr) -> bool {
        self.graph.as_number(expr) == Some(0.0)
    }

    /// The factors of a product, or the expression itself.
    pub fn factors(&self, expr: Expr) -> Vec<Expr> {
        match &self.graph[expr] {
            Node::Product(factors) => factors.clone(),
            _ => vec![expr],
        }
    }

    /// The numeric factor and what it multiplies.
    pub fn coefficient(&mut self, expr: Expr) -> (f64, Expr) {
        let mut factors = self.factors(expr);
        match factors.iter().enumerate().find_map(|(place, &factor)| Some((place, self.graph.as_number(factor)?))) {
            Some((place, number)) => {
                factors.remove(place);
                (number, self.graph.product(factors))
            }
            None => (1.0, expr),
        }
    }

    pub fn sum(&mut self, terms: impl IntoIterator<Item = Expr>) -> Expr {
        let mut pending: Vec<(f64, Expr)> = terms.into_iter().map(|term| (1.0, term)).collect();
        let mut like = BTreeMap::<Expr, (f64, f64)>::new();
        while let Some((sign, term)) = pending.pop() {
            let (number, rest) = self.coefficient(term);
            match &self.graph[rest] {
                // A sum with an offset stays whole: `(x - 1000) + y` is more exact than `x + y - 1000`.
                Node::Sum(inner) if number.abs() == 1.0 && inner.iter().all(|&e| self.graph.as_number(e).is_none()) => {
                    pending.extend(inner.iter().map(|&inner| (sign * number, inner)));
                }
                _ => {
                    let (total, size) = like.entry(rest).or_default();
                    (*total, *size) = (*total + sign * number, *size + number.abs());
                }
            }
        }
        self.charge(like.len());
        like.retain(|_, (total, size)| !total.is_finite() || total.abs() > f64::EPSILON * *size);
        let terms: Vec<Expr> = like.into_iter().map(|(rest, (total, _))| self.scaled(total, rest)).collect();
        self.graph.sum(terms)
    }

    pub fn scaled(&mut self, factor: f64, expr: Expr) -> Expr {
        if factor == 1.0 {
            return expr;
        }
        let mut factors = self.factors(expr);
        self.charge(factors.len());
        factors.push(self.graph.number(factor));
        self.graph.product(factors)
    }

    pub fn shifted(&mut self, expr: Expr, offset: f64) -> Expr {
        let offset = self.graph.number(offset);
        self.graph.sum([expr, offset])
    }

    pub fn product(&mut self, factors: impl IntoIterator<Item = Expr>) -> Expr {
        let mut powers = BTreeMap::<Expr, f64>::new();
        for factor in factors.into_iter().flat_map(|factor| self.factors(factor)) {
            let (base, exponent) = self.as_power(factor);
            *powers.entry(base).or_default() += exponent;
        }
        self.charge(powers.len());
        let factors: Vec<Expr> = powers.into_iter().map(|(base, exponent)| self.power(base, exponent)).collect();
        let flat: Vec<Expr> = factors.into_iter().flat_map(|factor| self.factors(factor)).collect();
        self.graph.product(flat)
    }

    pub fn power(&mut self, base: Expr, exponent: f64) -> Expr {
        if exponent == 1.0 {
            return base;
        }
        match (self.graph[base].clone(), self.as_power(base)) {
            (_, (inner, first)) if inner != base && exponent.fract() == 0.0 => self.power(inner, first * exponent),
            (Node::Call(Function::Exp, argument), _) => {
                let argument = self.scaled(exponent, argument);
                self.graph.call(Function::Exp, argument)
            }
            _ => self.graph.power(base, exponent),
        }
    }

    /// The base and the numeric exponent, which may be 1.
    pub fn as_power(&self, expr: Expr) -> (Expr, f64) {
        match self.graph[expr] {
            Node::Power([base, exponent]) => self.graph.as_number(exponent).map_or((expr, 1.0), |power| (base, power)),
            _ => (expr, 1.0),
        }
    }

    fn charge(&mut self, operands: usize) {
        self.work += operands + NODE_WORK;
        if self.work > WORK_LIMIT && self.fault.is_none() {
            let message = format!("the expressions expand to more than {WORK_LIMIT} operations");
            self.fault = Some(Diagnostic::new(message).hint("lower the order of a derivative, or use fewer terms"));
        }
    }
}
