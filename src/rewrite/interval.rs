//! Interval arithmetic: bounds on data over a box, up to rounding.

use crate::expr::{Expr, Function, Graph, Node};
use crate::problem::Problem;
use std::f64::consts::{FRAC_PI_2, PI, TAU};
use std::ops::{Add, Mul, Neg};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

/// An expression laid out to be bounded over many boxes.
pub struct Bounds<'a> {
    /// Children first, each with the places of its children in this list.
    steps: Vec<(&'a Node, Vec<usize>)>,
}

impl<'a> Bounds<'a> {
    pub fn new(graph: &'a Graph, root: Expr) -> Self {
        Self { steps: graph.evaluator(root).steps }
    }

    /// Children first, so the root is last.
    pub fn nodes(&self) -> impl Iterator<Item = &'a Node> {
        self.steps.iter().map(|step| step.0)
    }

    /// `other` bounds each node that is not arithmetic, such as an axis or a table, from its children's bounds.
    pub fn of_each_node(&self, other: impl Fn(&Node, &[Interval]) -> Interval) -> Vec<Interval> {
        let (mut all, mut operands) = (Vec::<Interval>::with_capacity(self.steps.len()), Vec::new());
        for (node, places) in &self.steps {
            operands.clear();
            operands.extend(places.iter().map(|&place| all[place]));
            all.push(match (node, &operands[..]) {
                (Node::Number(value), _) => Interval::point(value.0),
                (Node::Sum(_), [first, rest @ ..]) => rest.iter().fold(*first, |sum, &term| sum + term),
                (Node::Product(_), [first, rest @ ..]) => rest.iter().fold(*first, |all, &factor| all * factor),
                (Node::Power(_), &[base, exponent]) if exponent.width() == 0.0 => base.power(exponent.low),
                (Node::Power(_), &[base, exponent]) => (exponent * base.call(Function::Log)).call(Function::Exp),
                (Node::Call(function, _), &[argument]) => argument.call(*function),
                (Node::Branch(_), &[test, below, at, above]) => {
                    let arms = [(test.low < 0.0, below), (test.contains(0.0), at), (test.high > 0.0, above)];
                    arms.into_iter().filter(|arm| arm.0).map(|arm| arm.1).reduce(Interval::hull).unwrap_or(at)
                }
                _ => other(node, &operands),
            });
        }
        all
    }
}

impl Interval {
    pub const ENTIRE: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    /// From two ends in either order. An undefined end leaves nothing known.
    pub fn new(a: f64, b: f64) -> Self {
        if a.is_nan() || b.is_nan() { Self::ENTIRE } else { Self { low: a.min(b), high: a.max(b) } }
    }

    pub fn point(value: f64) -> Self {
        Self::new(value, value)
    }

    /// Bounds on an expanded expression over the problem's whole box.
    pub fn of(graph: &Graph, problem: &Problem, expr: Expr) -> Self {
        let all = Bounds::new(graph, expr).of_each_node(|node, _| match *node {
            Node::Axis(axis) => Self::new(problem.axes[axis].low, problem.axes[axis].high),
            _ => Self::ENTIRE,
        });
        all[all.len() - 1]
    }

    pub fn middle(self) -> f64 {
        self.low.midpoint(self.high)
    }

    pub fn halves(self) -> [Self; 2] {
        [Self { high: self.middle(), ..self }, Self { low: self.middle(), ..self }]
    }

    pub fn contains(self, value: f64) -> bool {
        self.low <= value && value <= self.high
    }

    pub fn width(self) -> f64 {
        self.high - self.low
    }

    /// The largest absolute value.
    pub fn magnitude(self) -> f64 {
        self.high.max(-self.low)
    }

    pub fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    fn monotone(self, function: impl Fn(f64) -> f64) -> Self {
        Self::new(function(self.low), function(self.high))
    }

    fn clamped(self, low: f64, high: f64) -> Self {
        self.monotone(|x| x.clamp(low, high) + 0.0)
    }

    fn absolute(self) -> Self {
        Self::new(self.low.max(-self.high).max(0.0) + 0.0, self.magnitude())
    }

    /// Whether it holds `place` plus some multiple of `period`.
    fn meets(self, place: f64, period: f64) -> bool {
        ((self.low - place) / period).ceil() <= ((self.high - place) / period).floor()
    }

    fn power(self, exponent: f64) -> Self {
        let raised = |x: f64| x.powf(exponent);
        if exponent.fract() != 0.0 || self.low >= 0.0 {
            self.clamped(0.0, f64::INFINITY).monotone(raised)
        } else if exponent % 2.0 == 0.0 {
            self.absolute().monotone(raised)
        } else if self.high <= 0.0 {
            -self.absolute().monotone(raised)
        } else if exponent > 0.0 {
            self.monotone(raised)
        } else {
            Self::ENTIRE
        }
    }

    fn call(self, function: Function) -> Self {
        let apply = |x: f64| function.apply(x);
        match function {
            Function::Sin | Function::Cos => {
                let crest = if function == Function::Sin { FRAC_PI_2 } else { 0.0 };
                let ends = self.monotone(apply);
                let low = if self.meets(crest + PI, TAU) { -1.0 } else { ends.low };
                Self::new(low, if self.meets(crest, TAU) { 1.0 } else { ends.high }).clamped(-1.0, 1.0)
            }
            Function::Tan if self.meets(FRAC_PI_2, PI) => Self::ENTIRE,
            Function::Asin | Function::Acos => self.clamped(-1.0, 1.0).monotone(apply),
            Function::Cosh | Function::Sech => self.absolute().monotone(apply),
            Function::Log => self.clamped(0.0, f64::INFINITY).monotone(apply),
            _ => self.monotone(apply),
        }
    }
}

impl Add for Interval {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.low + other.low, self.high + other.high)
    }
}

impl Neg for Interval {
    type Output = Self;

    fn neg(self) -> Self {
        Self { low: -self.high, high: -self.low }
    }
}

impl Mul for Interval {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        // An infinite end is only approached, so zero times it is zero.
        let by = |a: f64| other.monotone(|b| if a == 0.0 || b == 0.0 { 0.0 } else { a * b });
        by(self.low).hull(by(self.high))
    }
}
