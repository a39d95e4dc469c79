//! Answers as sums of products. Each has a text for the spec, and closed forms that owe nothing to lorfsc.

use super::{Role, between, pick};
use fastrand::Rng;
use num_complex::Complex64;
use std::f64::consts::PI;

/// A function of a coordinate `S` and a number `P`, or of two coordinates. It takes complex ones, so that a
/// complex step gives its slope to rounding error.
type Shape<P> = (&'static str, fn(Complex64, P) -> Complex64);

const SMOOTH: &[Shape<f64>] = &[
    ("cos(3*S + P)", |s, p| (3.0 * s + p).cos()),
    ("exp(P - S)", |s, p| (p - s).exp()),
    ("(1 - P*S^3)", |s, p| 1.0 - p * s.powi(3)),
    ("1/(P + 0.5 + S)", |s, p| 1.0 / (p + 0.5 + s)),
    ("sqrt(P + S)", |s, p| (p + s).sqrt()),
];
const SHARP: &[Shape<f64>] = &[
    ("sin(30*S + P)", |s, p| (30.0 * s + p).sin()),
    ("exp(-60*S)", |s, _| (-60.0 * s).exp()),
    ("tanh(25*(S - P))", |s, p| (25.0 * (s - p)).tanh()),
    ("exp(-300*(S - P)^2)", |s, p| (-300.0 * (s - p).powi(2)).exp()),
];
const SMOOTH_PERIODIC: &[Shape<f64>] = &[
    ("cos(2*pi*S + P)", |s, p| (2.0 * PI * s + p).cos()),
    ("exp(sin(2*pi*S + P))/2", |s, p| (2.0 * PI * s + p).sin().exp() / 2.0),
    ("(P + sin(4*pi*S)/2)", |s, p| p + (4.0 * PI * s).sin() / 2.0),
];
const SHARP_PERIODIC: &[Shape<f64>] = &[
    ("sin(14*pi*S + P)", |s, p| (14.0 * PI * s + p).sin()),
    ("1/(1 + 20*sin(pi*(S - P))^2)", |s, p| 1.0 / (1.0 + 20.0 * (PI * (s - p)).sin().powi(2))),
];
const INSEPARABLE: &[Shape<Complex64>] = &[
    ("sin(3*S*P)", |a, b| (3.0 * a * b).sin()),
    ("1/(1 + S + P^2)", |a, b| 1.0 / (1.0 + a + b * b)),
    ("cos(4*S - 3*P)", |a, b| (4.0 * a - 3.0 * b).cos()),
    ("tanh(3*(S - P))/2", |a, b| (3.0 * (a - b)).tanh() / 2.0),
];
/// It falls from 1 to `P`.
pub const DECAY: Shape<f64> = ("exp(log(P)*S)", |s, p| (p.ln() * s).exp());
/// Its mean and its middle value are `P`, and it is flat at a quarter.
pub const WAVE: Shape<f64> = ("(sin(2*pi*S) + P)", |s, p| (2.0 * PI * s).sin() + p);
const RAMP: Shape<f64> = ("(1 + P*S)", |s, p| 1.0 + p * s);

/// What a report takes along one axis of the unit box.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Value(f64),
    Slope(f64),
    Mean,
}

impl Reading {
    fn of(self, function: impl Fn(Complex64) -> Complex64) -> Complex64 {
        // Gauss's rule of five nodes on this many panels integrates the sharpest shape to rounding error.
        const PANELS: u32 = 200;
        match self {
            Reading::Value(s) => function(s.into()),
            Reading::Slope(s) => (1e30 * function(Complex64::new(s, 1e-30)).im).into(),
            Reading::Mean => {
                let pair = |sign: f64| {
                    let node = (5.0 + sign * 2.0 * (10.0f64 / 7.0).sqrt()).sqrt() / 3.0;
                    [-node, node].map(|node| (node, (322.0 - sign * 13.0 * 70f64.sqrt()) / 900.0))
                };
                let rule = [&pair(-1.0)[..], &pair(1.0), &[(0.0, 128.0 / 225.0)]].concat();
                let place = |panel: u32, node: f64| (f64::from(panel) + 0.5 + node / 2.0) / f64::from(PANELS);
                let sum = |panel| rule.iter().map(|&(z, w)| w * function(place(panel, z).into())).sum::<Complex64>();
                (0..PANELS).map(sum).sum::<Complex64>() / f64::from(2 * PANELS)
            }
        }
    }
}

/// A coefficient, and a shape with its number for each axis.
type Product = (f64, Vec<(Shape<f64>, f64)>);

pub struct Answer {
    products: Vec<Product>,
    /// A function of the first axis and the last, and whether each of them is periodic.
    inseparable: Option<(Shape<Complex64>, [bool; 2])>,
}

impl Answer {
    /// It has size about 1. `may_be_sharp` leaves room for waves, layers and peaks.
    pub fn new(random: &mut Rng, roles: &[Role], may_be_sharp: bool, is_separable: bool) -> Self {
        let count = random.usize(1..=2);
        let mut factor = |role: &Role| {
            let shapes = match (*role == Role::Periodic, may_be_sharp && random.u8(..4) == 0) {
                (true, false) => SMOOTH_PERIODIC,
                (true, true) => SHARP_PERIODIC,
                (false, false) => SMOOTH,
                (false, true) => SHARP,
            };
            (pick(random, shapes), between(random, 0.2, 0.8))
        };
        let products = (0..count).map(|_| (1.0, roles.iter().map(&mut factor).collect())).collect();
        let ends = [roles[0], roles[roles.len() - 1]].map(|role| role == Role::Periodic);
        let is_coupled = !is_separable && (2..=3).contains(&roles.len()) && random.u8(..3) == 0;
        Self { products, inseparable: is_coupled.then(|| (pick(random, INSEPARABLE), ends)) }
    }

    /// Makes it one shape along an axis, times a function of the others.
    pub fn profile(&mut self, axis: usize, shape: Shape<f64>, number: f64) {
        self.inseparable = None;
        self.products.iter_mut().for_each(|(_, factors)| factors[axis] = (shape, number));
    }

    /// Makes it a small ripple on a state that is uniform in space, and rises along the other axes.
    pub fn flatten(&mut self, roles: &[Role], ripple: f64) {
        self.inseparable = None;
        self.products.iter_mut().for_each(|(coefficient, _)| *coefficient = ripple);
        let ramp = |role: &Role| (RAMP, if matches!(role, Role::Time | Role::Parameter) { 0.5 } else { 0.0 });
        self.products.push((1.0, roles.iter().map(ramp).collect()));
    }

    pub fn text(&self) -> String {
        let product = |(coefficient, factors): &Product| {
            let factor = |(k, ((text, _), p)): (usize, &(Shape<f64>, f64))| {
                format!("*{}", text.replace('S', &format!("s{k}")).replace('P', &format!("{p:?}")))
            };
            format!("{coefficient:?}{}", factors.iter().enumerate().map(factor).collect::<String>())
        };
        let inseparable = self.inseparable.map(|((text, _), ends)| {
            let coordinate = |k, is_periodic| if is_periodic { format!("(sin(pi*s{k})^2)") } else { format!("s{k}") };
            text.replace('S', &coordinate(0, ends[0])).replace('P', &coordinate(self.products[0].1.len() - 1, ends[1]))
        });
        self.products.iter().map(product).chain(inseparable).collect::<Vec<_>>().join(" + ")
    }

    /// There is a reading for each axis, and at most one of them is a slope.
    pub fn read(&self, readings: &[Reading]) -> f64 {
        let product = |(coefficient, factors): &Product| {
            let factors =
                factors.iter().zip(readings).map(|(&((_, shape), p), reading)| reading.of(|s| shape(s, p)).re);
            coefficient * factors.product::<f64>()
        };
        let inseparable = self.inseparable.map(|((_, shape), ends)| {
            let coordinate = |s: Complex64, is_periodic| if is_periodic { (PI * s).sin().powi(2) } else { s };
            let [first, between @ .., last] = readings else { unreachable!("it has two axes") };
            let whole = first.of(|a| last.of(|b| shape(coordinate(a, ends[0]), coordinate(b, ends[1]))));
            between.iter().fold(whole, |whole, reading| reading.of(|_| whole)).re
        });
        self.products.iter().map(product).chain(inseparable).sum()
    }
}
