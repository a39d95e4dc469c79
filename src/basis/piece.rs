//! The real Fourier series of one degree on one interval.
//!
//! With stretch `T` the period is `T` times the width. For `T = 1` the functions are
//! `1, sin θ, cos θ, sin 2θ, …` with `θ = 0` at the centre. For `T > 1` those are nearly dependent on the
//! interval, so the *same space* is spanned by the arc-Chebyshev functions: `T_k(z)` for even `k` and
//! `cos(θ/2)·T_k(z)` for odd `k`, where `z = sin(θ/2)/sin(π/2T)`.

use super::Rule;
use super::memo::Memo;
use crate::expr::{Real, format_number};
use crate::linalg::{self, Matrix, View};
use num_complex::Complex64;
use std::f64::consts::PI;
use std::fmt;
use std::sync::Arc;

/// How well the stretch lets a series approach any entire function: it limits the error to
/// `cot(π/4T)^(-2K)`.
const STRETCH_ERROR: f64 = 1e-15;

/// Function 0 is the constant 1. A *local* coordinate runs from -1 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Piece {
    pub low: f64,
    pub high: f64,
    /// The highest frequency `K`.
    pub degree: usize,
    /// The period over the width, at least 1.
    pub stretch: f64,
}

impl Piece {
    pub fn periodic(low: f64, high: f64, degree: usize) -> Self {
        Self { low, high, degree, stretch: 1.0 }
    }

    /// A non-periodic piece with the least stretch that costs no accuracy.
    pub fn arc(low: f64, high: f64, degree: usize) -> Self {
        let tangent = STRETCH_ERROR.powf(0.5 / degree.max(1) as f64);
        Self { low, high, degree, stretch: PI / (4.0 * tangent.atan()) }
    }

    /// The same interval and kind at another degree. An arc's stretch follows its degree.
    pub fn with_degree(&self, degree: usize) -> Self {
        if self.is_periodic() { Self { degree, ..*self } } else { Self::arc(self.low, self.high, degree) }
    }

    pub fn is_periodic(&self) -> bool {
        self.stretch == 1.0
    }

    pub fn size(&self) -> usize {
        2 * self.degree + 1
    }

    pub fn width(&self) -> f64 {
        self.high - self.low
    }

    pub fn local(&self, x: f64) -> f64 {
        ((x - self.low) - (self.high - x)) / self.width()
    }

    pub fn global(&self, local: f64) -> f64 {
        let half = 0.5 * self.width();
        if local < 0.0 { self.low + (1.0 + local) * half } else { self.high - (1.0 - local) * half }
    }

    /// The rule in local coordinates for the mean of a series of this period and the given degree.
    pub fn rule(&self, degree: usize) -> Arc<Rule> {
        Rule::exact(degree + 1, self.stretch)
    }

    /// The derivative in `x` of this order of every function (columns) at local coordinates (rows).
    pub fn values(&self, local: &[f64], order: usize) -> Matrix {
        let mut values = Matrix::zeros(local.len(), self.size());
        values.col_as_slice_mut(0).fill(f64::from(order == 0 || !self.is_periodic()));
        if self.is_periodic() {
            self.write_waves(local, order, &mut values);
            return values;
        }
        self.write_arcs(local, &mut values);
        if order == 0 {
            return values;
        }
        let derivative = self.derivative();
        (0..order).fold(values, |values, _| linalg::multiply(values.as_ref(), derivative.as_ref()))
    }

    /// Both recurrences run across all points at once, which lets them vectorise.
    fn write_waves(&self, local: &[f64], order: usize, values: &mut Matrix) {
        let turns: Vec<Complex64> = local.iter().map(|point| Complex64::cis(PI * point)).collect();
        let mut waves = vec![Complex64::ONE; local.len()];
        for k in 1..=self.degree {
            let symbol = self.symbol(k, order);
            waves.iter_mut().zip(&turns).for_each(|(wave, turn)| *wave *= turn);
            values
                .col_as_slice_mut(2 * k - 1)
                .iter_mut()
                .zip(&waves)
                .for_each(|(sine, wave)| *sine = (symbol * wave).im);
            values
                .col_as_slice_mut(2 * k)
                .iter_mut()
                .zip(&waves)
                .for_each(|(cosine, wave)| *cosine = (symbol * wave).re);
        }
    }

    fn write_arcs(&self, local: &[f64], values: &mut Matrix) {
        let half_angle = PI / (2.0 * self.stretch);
        let (sines, cosines): (Vec<f64>, Vec<f64>) = local.iter().map(|point| (half_angle * point).sin_cos()).unzip();
        let z: Vec<f64> = sines.iter().map(|sine| sine / half_angle.sin()).collect();
        let (mut before, mut current) = (z.clone(), vec![1.0; local.len()]);
        for k in 1..self.size() {
            before.iter_mut().zip(&current).zip(&z).for_each(|((next, current), z)| *next = 2.0 * z * current - *next);
            std::mem::swap(&mut before, &mut current);
            let column = values.col_as_slice_mut(k);
            column.copy_from_slice(&current);
            if k % 2 == 1 {
                column.iter_mut().zip(&cosines).for_each(|(value, cosine)| *value *= cosine);
            }
        }
    }

    /// What a derivative of this order multiplies the complex wave of frequency `k` by.
    pub fn symbol(&self, k: usize, order: usize) -> Complex64 {
        Complex64::new(0.0, 2.0 * PI * k as f64 / (self.stretch * self.width())).powu(order as u32)
    }

    /// The exact matrix that takes a series' coefficients to those of its derivative in `x`.
    pub fn derivative(&self) -> Matrix {
        let size = self.size();
        let frequency = 2.0 * PI / (self.stretch * self.width());
        let mut matrix = Matrix::zeros(size, size);
        if self.is_periodic() {
            for k in 1..=self.degree {
                matrix[(2 * k, 2 * k - 1)] = frequency * k as f64;
                matrix[(2 * k - 1, 2 * k)] = -frequency * k as f64;
            }
            return matrix;
        }
        // An even p(z) goes to cos(θ/2)·p′/2S, and cos(θ/2)·q(z) to ((1 − S²z²)q′/S − Szq)/2.
        let (s, c) = (PI / (2.0 * self.stretch)).sin_cos();
        for k in 1..size {
            let (n, odd) = (k as f64, k % 2 == 1);
            let slope = frequency * n / s * if odd { c * c } else { 1.0 };
            for j in (0..k).rev().step_by(2) {
                matrix[(j, k)] = if j == 0 { slope / 2.0 } else { slope };
            }
            if odd {
                matrix[(k - 1, k)] += frequency * s * (n - 1.0) / 4.0;
                matrix[(k + 1, k)] -= frequency * s * (n + 1.0) / 4.0;
            }
        }
        matrix
    }

    /// The coefficients of the series that take these values at the nodes of `rule(2 * degree)`.
    pub fn interpolate(&self, values: View) -> Matrix {
        static INVERSES: Memo<(usize, Real), Matrix> = Memo::new();
        let inverse = INVERSES.get((self.degree, Real(self.stretch)), || {
            let rule = self.rule(2 * self.degree);
            let at_nodes = self.values(&rule.nodes, 0);
            if self.is_periodic() {
                let weight = |k: usize| if k == 0 { 1.0 } else { 2.0 } * rule.weights[0];
                return Matrix::from_fn(self.size(), self.size(), |k, i| weight(k) * at_nodes[(i, k)]);
            }
            linalg::least_squares(at_nodes.as_ref(), Matrix::identity(self.size(), self.size()).as_ref())
        });
        linalg::multiply(inverse.as_ref().as_ref(), values)
    }

    /// The same series on [-1, 1], where its derivatives are `(width / 2)^order` times as large.
    pub fn reference(&self) -> Self {
        Self { low: -1.0, high: 1.0, ..*self }
    }
}

impl fmt::Display for Piece {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}, {}]: degree {}, ", format_number(self.low), format_number(self.high), self.degree)?;
        if self.is_periodic() { f.write_str("periodic") } else { write!(f, "stretch {:.3}", self.stretch) }
    }
}
