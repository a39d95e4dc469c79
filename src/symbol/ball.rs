//! Ball arithmetic: complex numbers that carry a bound on their error, so that a sign can be proved.

use crate::rewrite::Interval;
use num_complex::Complex64;
use std::f64::consts::TAU;
use std::ops::{Add, Mul};

/// The relative radius that every number starts with. It covers the rounding of some hundred operations.
const ROUNDING: f64 = 1e-13;
/// A multiple root gains about a bit in each sweep, so this is enough for any.
const SWEEPS: usize = 100;

/// A radius that is not finite means that nothing is known.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ball {
    pub centre: Complex64,
    pub radius: f64,
}

impl Ball {
    pub fn exact(centre: Complex64) -> Self {
        Self { centre, radius: 0.0 }
    }

    /// Twice as wide as the bounds, so that it holds zero if they all but do.
    pub fn around(bounds: Interval) -> Self {
        let radius = bounds.width() + ROUNDING * bounds.magnitude();
        Self { centre: if radius.is_finite() { bounds.middle() } else { 0.0 }.into(), radius }
    }

    pub fn is_known(self) -> bool {
        self.radius.is_finite()
    }

    pub fn may_be_zero(self) -> bool {
        !self.is_known() || self.size() <= self.radius
    }

    pub fn touches(self, other: Self) -> bool {
        (self + Self { centre: -other.centre, ..other }).may_be_zero()
    }

    fn size(self) -> f64 {
        self.centre.norm()
    }
}

impl Add for Ball {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { centre: self.centre + other.centre, radius: self.radius + other.radius }
    }
}

impl Mul for Ball {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let radius = self.centre.l1_norm() * other.radius + (other.centre.l1_norm() + other.radius) * self.radius;
        Self { centre: self.centre * other.centre, radius }
    }
}

/// The roots of the polynomial with these coefficients, lowest power first, by Weierstrass's iteration. By
/// Gershgorin's theorem, balls that touch only each other hold as many roots as they are. `None` without such bounds.
pub fn roots(coefficients: &[Ball]) -> Option<Vec<Ball>> {
    let (&leading, lower) = coefficients.split_last()?;
    if leading.may_be_zero() || !lower.iter().all(|ball| ball.is_known()) {
        return None;
    }
    let degree = lower.len();
    let reach = |(power, ball): (usize, &Ball)| (ball.size() / leading.size()).powf(((degree - power) as f64).recip());
    let bound = lower.iter().enumerate().map(reach).fold(0.0, f64::max);
    // The start must not be symmetric about either axis, as the roots often are.
    let mut roots: Vec<_> =
        (0..degree).map(|i| Complex64::from_polar(bound, 0.4 + TAU * i as f64 / degree as f64)).collect();
    let value = |root: Complex64| lower.iter().rev().fold(leading, |sum, &next| sum * Ball::exact(root) + next);
    let gaps = |roots: &[Complex64], i: usize| -> Complex64 {
        (0..degree).filter(|&other| other != i).map(|other| roots[i] - roots[other]).product()
    };
    for _ in 0..SWEEPS {
        let mut has_moved = false;
        for i in 0..degree {
            let value = value(roots[i]);
            if !value.may_be_zero() {
                let step = value.centre / (leading.centre * gaps(&roots, i));
                (roots[i], has_moved) = (roots[i] - step, true);
            }
        }
        if !has_moved {
            break;
        }
    }
    let ball = |i: usize| {
        let (value, least) = (value(roots[i]), (leading.size() - leading.radius) * gaps(&roots, i).norm());
        Ball { centre: roots[i], radius: degree as f64 * (value.size() + value.radius) / least }
    };
    (0..degree).map(|i| Some(ball(i)).filter(|ball| ball.is_known())).collect()
}
