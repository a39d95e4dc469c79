//! Complex arithmetic as formulas on real expressions.

use crate::expr::{Expr, Function, Graph, Node};
use std::f64::consts::{FRAC_PI_2, PI};

/// A real value has no imaginary part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Complex {
    pub re: Expr,
    pub im: Option<Expr>,
}

impl From<Expr> for Complex {
    fn from(re: Expr) -> Self {
        Self { re, im: None }
    }
}

impl Complex {
    pub fn new(graph: &Graph, re: Expr, im: Expr) -> Self {
        Self { re, im: Some(im).filter(|&im| graph.as_number(im) != Some(0.0)) }
    }

    pub fn parts(self) -> impl Iterator<Item = Expr> {
        [self.re].into_iter().chain(self.im)
    }

    pub fn imaginary(self, graph: &mut Graph) -> Expr {
        self.im.unwrap_or_else(|| graph.number(0.0))
    }

    /// Applies a real linear operation.
    pub fn map(self, graph: &mut Graph, mut linear: impl FnMut(&mut Graph, Expr) -> Expr) -> Self {
        let re = linear(graph, self.re);
        match self.im.map(|im| linear(graph, im)) {
            Some(im) => Self::new(graph, re, im),
            None => re.into(),
        }
    }

    pub fn scaled(self, graph: &mut Graph, factor: f64) -> Self {
        self.map(graph, |graph, part| scaled(graph, factor, part))
    }

    pub fn conjugate(self, graph: &mut Graph) -> Self {
        Self { re: self.re, im: self.im.map(|im| scaled(graph, -1.0, im)) }
    }

    pub fn sum(graph: &mut Graph, terms: &[Complex]) -> Self {
        let re = graph.sum(terms.iter().map(|term| term.re));
        let im = graph.sum(terms.iter().filter_map(|term| term.im));
        Self::new(graph, re, im)
    }

    pub fn minus(self, graph: &mut Graph, other: Self) -> Self {
        let negated = other.scaled(graph, -1.0);
        Self::sum(graph, &[self, negated])
    }

    pub fn product(graph: &mut Graph, factors: &[Complex]) -> Self {
        let (real, complex): (Vec<Complex>, Vec<Complex>) = factors.iter().partition(|factor| factor.im.is_none());
        let real = real.iter().map(|factor| factor.re);
        match complex.into_iter().reduce(|left, right| left.times(graph, right)) {
            Some(complex) => complex.map(graph, |graph, part| graph.product(real.clone().chain([part]))),
            None => graph.product(real).into(),
        }
    }

    fn times(self, graph: &mut Graph, other: Self) -> Self {
        let (a, b, c, d) = (self.re, self.imaginary(graph), other.re, other.imaginary(graph));
        let [ac, bd, ad, bc] = [[a, c], [b, d], [a, d], [b, c]].map(|pair| graph.product(pair));
        let negated = scaled(graph, -1.0, bd);
        let (re, im) = (graph.sum([ac, negated]), graph.sum([ad, bc]));
        Self::new(graph, re, im)
    }

    pub fn reciprocal(self, graph: &mut Graph) -> Self {
        if self.im.is_none() {
            return graph.power(self.re, -1.0).into();
        }
        let square = Self::squared_length(graph, &[self]);
        let scale = graph.power(square, -1.0);
        self.conjugate(graph).map(graph, |graph, part| graph.product([scale, part]))
    }

    pub fn squared_length(graph: &mut Graph, components: &[Complex]) -> Expr {
        let squares: Vec<Expr> = components.iter().flat_map(|z| z.parts()).map(|part| graph.power(part, 2.0)).collect();
        graph.sum(squares)
    }

    pub fn abs(self, graph: &mut Graph) -> Expr {
        if self.im.is_none() {
            let negated = scaled(graph, -1.0, self.re);
            return graph.add(Node::Branch([self.re, negated, self.re, self.re]));
        }
        let square = Self::squared_length(graph, &[self]);
        graph.power(square, 0.5)
    }

    /// The principal value.
    pub fn power(self, graph: &mut Graph, exponent: Self) -> Self {
        // Beyond this the polar form is as accurate, and shorter.
        const LARGEST_MULTIPLIED_OUT: f64 = 64.0;
        match (self.im, exponent.im, graph.as_number(exponent.re)) {
            (None, None, Some(power)) => real_power(graph, self.re, power).into(),
            (None, None, None) => graph.add(Node::Power([self.re, exponent.re])).into(),
            (_, None, Some(power)) if power.fract() == 0.0 && power.abs() <= LARGEST_MULTIPLIED_OUT => {
                let whole = self.whole_power(graph, power.abs() as u32);
                if power < 0.0 { whole.reciprocal(graph) } else { whole }
            }
            (Some(im), None, Some(power)) => {
                let square = Self::squared_length(graph, &[self]);
                let (modulus, angle) = (graph.power(square, power / 2.0), angle(graph, im, self.re));
                let angle = scaled(graph, power, angle);
                polar(graph, modulus, angle)
            }
            _ => {
                let exponent = self.log(graph).times(graph, exponent);
                let (modulus, angle) = (graph.call(Function::Exp, exponent.re), exponent.imaginary(graph));
                polar(graph, modulus, angle)
            }
        }
    }

    fn whole_power(self, graph: &mut Graph, power: u32) -> Self {
        if power == 0 {
            return graph.number(1.0).into();
        }
        let half = self.whole_power(graph, power / 2);
        let even = half.times(graph, half);
        if power % 2 == 1 { even.times(graph, self) } else { even }
    }

    fn log(self, graph: &mut Graph) -> Self {
        let (modulus, im) = (self.abs(graph), self.imaginary(graph));
        let (re, im) = (graph.call(Function::Log, modulus), angle(graph, im, self.re));
        Self::new(graph, re, im)
    }

    /// `None` if the function takes real arguments only.
    pub fn call(self, graph: &mut Graph, function: Function) -> Option<Self> {
        use Function::*;
        let Some(im) = self.im else { return Some(graph.call(function, self.re).into()) };
        let mut by_addition_formula = |[a, b, c, d]: [Function; 4], sign: f64| {
            let [a, b, c, d] = [(a, self.re), (b, im), (c, self.re), (d, im)].map(|(f, part)| graph.call(f, part));
            let sign = graph.number(sign);
            let (re, im) = (graph.product([a, b]), graph.product([sign, c, d]));
            Self::new(graph, re, im)
        };
        Some(match function {
            Sin => by_addition_formula([Sin, Cosh, Cos, Sinh], 1.0),
            Cos => by_addition_formula([Cos, Cosh, Sin, Sinh], -1.0),
            Sinh => by_addition_formula([Sinh, Cos, Cosh, Sin], 1.0),
            Cosh => by_addition_formula([Cosh, Cos, Sinh, Sin], 1.0),
            Tan | Tanh => {
                let [top, bottom] = if function == Tan { [Sin, Cos] } else { [Sinh, Cosh] };
                let reciprocal = self.call(graph, bottom)?.reciprocal(graph);
                self.call(graph, top)?.times(graph, reciprocal)
            }
            Sech => self.call(graph, Cosh)?.reciprocal(graph),
            Exp => {
                let modulus = graph.call(Exp, self.re);
                polar(graph, modulus, im)
            }
            Log => self.log(graph),
            Asin | Acos | Atan | Erf | Erfc | Floor => return None,
        })
    }
}

/// Merges the factor into a product, so that `-(2*u)` has one number.
fn scaled(graph: &mut Graph, factor: f64, expr: Expr) -> Expr {
    match graph[expr].clone() {
        Node::Product(factors) => {
            let factor = graph.number(factor);
            graph.product(factors.into_iter().chain([factor]))
        }
        _ => graph.scaled(factor, expr),
    }
}

/// An even power of an absolute value is smooth, so it keeps no root and no branch.
fn real_power(graph: &mut Graph, base: Expr, power: f64) -> Expr {
    if power % 2.0 == 0.0 {
        match graph[base].clone() {
            Node::Power([square, half]) if graph.as_number(half) == Some(0.5) => {
                return graph.power(square, power / 2.0);
            }
            Node::Branch([inner, ..]) if Complex::from(inner).abs(graph) == base => return graph.power(inner, power),
            _ => {}
        }
    }
    graph.power(base, power)
}

fn polar(graph: &mut Graph, modulus: Expr, angle: Expr) -> Complex {
    let [re, im] = [Function::Cos, Function::Sin].map(|function| {
        let wave = graph.call(function, angle);
        graph.product([modulus, wave])
    });
    Complex::new(graph, re, im)
}

/// Picks a number by the sign of `test`.
pub fn by_sign(graph: &mut Graph, test: Expr, values: [f64; 3]) -> Expr {
    let [below, at, above] = values.map(|value| graph.number(value));
    graph.add(Node::Branch([test, below, at, above]))
}

/// The angle of the point `(x, y)`, in `(-pi, pi]`.
pub fn angle(graph: &mut Graph, y: Expr, x: Expr) -> Expr {
    let reciprocal = graph.power(x, -1.0);
    let slope = graph.product([y, reciprocal]);
    let right = graph.call(Function::Atan, slope);
    let half_turn = by_sign(graph, y, [-PI, PI, PI]);
    let left = graph.sum([right, half_turn]);
    let upright = by_sign(graph, y, [-FRAC_PI_2, 0.0, FRAC_PI_2]);
    graph.add(Node::Branch([x, left, upright, right]))
}
