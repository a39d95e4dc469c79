//! How large an error can hide behind a residual: the least singular value of the linearised equations.

use super::fit::{Fit, Meter};
use super::newton::Scaled;
use super::seeds::smooth_random;
use crate::linalg::{self, Matrix};
use crate::loss::sum::Unknowns;
use crate::tensor::Sum;
use fastrand::Rng;

/// Two terms hold a travelling wave.
const TERMS: usize = 2;
const MOST_SWEEPS: usize = 40;
const INVERSE_ITERATIONS: usize = 4;

/// The least `‖Jv‖` over sums `v` of a few terms with `Σ ‖v_f / sizes[f]‖² = 1`, by inverse iteration on one
/// axis at a time. `None` if the solve is stopped first.
pub fn least_singular_value(meter: &Meter, fit: &Fit, sizes: &[f64]) -> Option<f64> {
    let (lines, mut rng) = (&fit.mesh.lines, Rng::with_seed(0));
    let mut start = |field: usize| {
        let mut sum = Sum::empty(lines.iter().map(|line| line.size(field)));
        for _ in 0..TERMS {
            let mut term: Vec<Vec<f64>> = lines.iter().map(|line| smooth_random(line.size(field), &mut rng)).collect();
            term.iter_mut().for_each(|vector| vector[0] += 1.0);
            sum.push(&term);
        }
        sum.normalize(0);
        sum
    };
    let mut probe: Vec<Sum> = (0..sizes.len()).map(&mut start).collect();
    let mut gram = meter.gram(fit, &probe);
    let (mut least, mut before) = (f64::INFINITY, f64::INFINITY);
    for _ in 0..MOST_SWEEPS {
        for axis in 0..lines.len() {
            if meter.control.stopped() {
                return None;
            }
            let matrix = gram.matrix(&Unknowns { axes: vec![axis], bases: None });
            let overlaps: Vec<Matrix> =
                probe.iter().zip(sizes).map(|(sum, size)| sum.overlaps(Some(axis)) / (size * size)).collect();
            let mass = |x: &[f64]| {
                let mut rest = x;
                let weighted = overlaps.iter().enumerate().flat_map(|(field, overlaps)| {
                    let size = lines[axis].size(field);
                    let own = rest.split_off(..size * TERMS).expect("the vector holds every field");
                    flat(&linalg::multiply(linalg::View::from_column_major_slice(own, size, TERMS), overlaps.as_ref()))
                });
                weighted.collect::<Vec<f64>>()
            };
            let mut scaled = Scaled::new(matrix.clone());
            let Some(factors) = scaled.factor(&mut 0.0) else { return Some(0.0) };
            let mut x: Vec<f64> = probe.iter().flat_map(|sum| flat(&sum.factors[axis])).collect();
            // A function that no equation sees at all has no diagonal entry to be scaled by.
            let unseen =
                mass(&vec![1.0; x.len()]).iter().enumerate().any(|(k, &weight)| weight != 0.0 && matrix[(k, k)] <= 0.0);
            for _ in 0..INVERSE_ITERATIONS {
                x = scaled.solve(&factors, &mass(&x));
                let largest = x.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
                x.iter_mut().for_each(|value| *value /= largest);
            }
            let column = faer::ColRef::from_slice(&x);
            let quotient = column.transpose() * (&matrix * column) / linalg::dot(&x, &mass(&x));
            if unseen || quotient.is_nan() || quotient <= 0.0 {
                return Some(0.0);
            }
            least = least.min(quotient);
            let mut values = x.iter();
            for sum in &mut probe {
                for term in 0..TERMS {
                    let column = sum.factors[axis].col_as_slice_mut(term);
                    column.iter_mut().zip(&mut values).for_each(|(entry, value)| *entry = *value);
                    // A term that has died out starts again, since it may be needed on another axis.
                    let norm = linalg::norm(column);
                    if norm < 1e-100 {
                        column[0] = 1.0;
                    } else {
                        column.iter_mut().for_each(|entry| *entry /= norm);
                    }
                }
            }
            gram.update(&meter.setup.system, lines, None, &probe, axis);
        }
        if least > 0.8 * std::mem::replace(&mut before, least) {
            break;
        }
    }
    Some(least.sqrt())
}

fn flat(matrix: &Matrix) -> Vec<f64> {
    matrix.col_iter().flat_map(|column| column.iter().copied()).collect()
}
