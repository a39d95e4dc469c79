//! The φ functions of exponential integrators, and the weights that they give to past rates.

use crate::linalg::{self, Matrix};
use num_complex::Complex64;
use std::collections::HashMap;
use std::ops::{Add, Div, Mul};

/// `φ_0` to `φ_9`: enough for a corrector through nine rates.
pub const COUNT: usize = 10;
/// Inside this radius the recurrence runs down from a Taylor series, and outside it up from the exponential. Either
/// way it magnifies rounding errors under a hundredfold.
const NEAR: f64 = 3.0;
const TAYLOR_TERMS: usize = 20;
/// A free wave that turns by the first number of radians in a step falls by a factor of e, and a slower one by this
/// power of its share of that.
const FILTER: (f64, i32) = (1.6, 12);

/// A diagonal operator, as its distinct eigenvalues and the one that each entry has.
pub struct Diagonal {
    values: Vec<Complex64>,
    pub(super) index: Vec<u32>,
    is_real: bool,
    is_filtered: bool,
}

/// Numbers for each distinct eigenvalue (columns): their real parts, and their imaginary ones if there are any.
pub struct Table {
    pub real: Matrix,
    pub imaginary: Option<Matrix>,
}

impl Diagonal {
    /// Where the rates depend on the state, waves too fast for a step grow slowly, however short it is. So if it
    /// `is_filtered`, steps damp what is free in such waves, as an L-stable method would.
    pub fn new(eigenvalues: impl Iterator<Item = Complex64>, is_filtered: bool) -> Self {
        let (mut values, mut known) = (Vec::new(), HashMap::new());
        // Sums of the same squares in another order differ in their last bits.
        let key = |part: f64| ((part + 0.0).to_bits() + 2) >> 2;
        let place = |value: Complex64| {
            *known.entry((key(value.re), key(value.im))).or_insert_with(|| {
                values.push(value);
                values.len() as u32 - 1
            })
        };
        let index = eigenvalues.map(place).collect();
        let is_real = values.iter().all(|value| value.im == 0.0);
        Self { is_real, is_filtered: is_filtered && !is_real, values, index }
    }

    /// For so much `time` of a step: the φ functions (rows) of each eigenvalue, and the part that the filter adds.
    pub fn tables(&self, time: f64, step: f64) -> (Table, Option<Table>) {
        let mut table = self.phi(time);
        let Some(imaginary) = table.imaginary.as_mut().filter(|_| self.is_filtered && time > 0.0) else {
            return (table, None);
        };
        let mut lost = [0; 2].map(|_| Matrix::zeros(COUNT, self.values.len()));
        for (column, value) in self.values.iter().enumerate().filter(|(_, value)| value.re <= 0.0) {
            let decay = time / step * (step * value.im / FILTER.0).powi(FILTER.1);
            if decay > f64::EPSILON {
                let (mut change, inverse) = ((time * value).exp() * (-decay).exp_m1(), (time * value).inv());
                for row in 0..COUNT {
                    [lost[0][(row, column)], lost[1][(row, column)]] = [change.re, change.im];
                    change *= inverse;
                }
            }
        }
        let [real, turned] = lost;
        *imaginary += &turned;
        table.real += &real;
        (table, Some(Table { real, imaginary: Some(turned) }))
    }

    fn phi(&self, step: f64) -> Table {
        let mut real = Matrix::zeros(COUNT, self.values.len());
        let mut imaginary = (!self.is_real).then(|| real.clone());
        for (column, value) in self.values.iter().enumerate() {
            let (z, own) = (step * value, real.col_as_slice_mut(column));
            match &mut imaginary {
                None => own.copy_from_slice(&phi(z.re, z.re * z.re, f64::exp)),
                Some(imaginary) => {
                    let all = phi(z, z.norm_sqr(), Complex64::exp);
                    own.copy_from_slice(&all.map(|value| value.re));
                    imaginary.col_as_slice_mut(column).copy_from_slice(&all.map(|value| value.im));
                }
            }
        }
        Table { real, imaginary }
    }
}

impl Table {
    /// Linear combinations of the rows.
    pub fn combined(&self, factors: &Matrix) -> Table {
        let combine = |part: &Matrix| linalg::multiply(factors.as_ref(), part.as_ref());
        Table { real: combine(&self.real), imaginary: self.imaginary.as_ref().map(combine) }
    }
}

const RECIPROCAL_FACTORIALS: [f64; COUNT + TAYLOR_TERMS] = {
    let (mut all, mut k) = ([1.0; COUNT + TAYLOR_TERMS], 1);
    while k < all.len() {
        all[k] = all[k - 1] / k as f64;
        k += 1;
    }
    all
};

/// `φ_0 = exp(z)` and `φ_k = 1/k! + z·φ_(k+1)`.
fn phi<T>(z: T, square: f64, exp: impl Fn(T) -> T) -> [T; COUNT]
where
    T: Copy + From<f64> + Add<f64, Output = T> + Mul<Output = T> + Div<Output = T>,
{
    let mut all = [z; COUNT];
    if square > NEAR * NEAR {
        let inverse = T::from(1.0) / z;
        all[0] = exp(z);
        (1..COUNT).for_each(|k| all[k] = (all[k - 1] + -RECIPROCAL_FACTORIALS[k - 1]) * inverse);
        return all;
    }
    let terms = if square > 0.1 { TAYLOR_TERMS } else { TAYLOR_TERMS / 2 };
    let mut value = T::from(0.0);
    for k in (0..COUNT + terms).rev() {
        value = z * value + RECIPROCAL_FACTORIALS[k];
        all[k.min(COUNT - 1)] = value;
    }
    all
}

/// The factors on the φ functions (columns) that give the weights (rows) of a step: first that of its starting state,
/// then those of the rates at `nodes`. Nodes are counted in steps from its start. The rates' interpolant is integrated
/// exactly against the exponential.
pub fn quadrature(nodes: &[f64], step: f64) -> Matrix {
    let mut factors = Matrix::zeros(nodes.len() + 1, COUNT);
    factors[(0, 0)] = 1.0;
    for (own, node) in nodes.iter().enumerate() {
        let mut lagrange = [0.0; COUNT];
        lagrange[0] = step;
        for (_, other) in nodes.iter().enumerate().filter(|(index, _)| *index != own) {
            for power in (0..COUNT).rev() {
                let lower = if power > 0 { lagrange[power - 1] } else { 0.0 };
                lagrange[power] = (lower - other * lagrange[power]) / (node - other);
            }
        }
        (1..COUNT).for_each(|k| factors[(own + 1, k)] = lagrange[k - 1] / RECIPROCAL_FACTORIALS[k - 1]);
    }
    factors
}

/// The weights of the values at `nodes` in their interpolant at 1.
pub fn extrapolation(nodes: &[f64]) -> Vec<f64> {
    let weight = |own: usize| {
        let others = nodes.iter().enumerate().filter(|(index, _)| *index != own);
        others.map(|(_, other)| (1.0 - other) / (nodes[own] - other)).product()
    };
    (0..nodes.len()).map(weight).collect()
}
