//! The function that the linearised equations shrink most, at sampled points.

use super::descent::Descent;
use crate::linalg::{self, Extremes, Matrix};
use crate::loss::sampled::{Functions, Run};
use crate::policy::Weakest;
use crate::tensor::{Sum, Tensor};

/// The points that measure a residual, and a singular value.
pub const CHECKS: usize = 4000;
/// Sampling leaves tens of percent in both, beside what one product overrates a singular value by.
const SAFETY: f64 = 2.0;
const SWEEPS: usize = 3;
/// Below this the equations do not determine the solution. Weighted rows have terms of size 1.
const SINGULAR: f64 = 1e-7;

/// `None` if the solve is stopped. The functions are orthonormal.
///
/// It is found among single products, by the smallest singular vector on one axis at a time. Such a search can
/// also slip between its points, so each result is measured at fresh ones.
pub fn weakest(
    descent: &Descent,
    functions: &Functions,
    fields: &[Tensor],
    sizes: &[f64],
    weights: &[f64],
) -> Option<Weakest> {
    let smooth = |space: &Matrix| unit((0..space.ncols()).map(|k| 0.5f64.powi(k as i32)).collect());
    let mut products: Vec<Sum> =
        functions.spaces.iter().map(|spaces| Sum { factors: spaces.iter().map(smooth).collect() }).collect();
    let tensors = |products: &[Sum]| products.iter().cloned().map(Tensor::Sum).collect::<Vec<_>>();
    let (mut least, mut shares) = (f64::INFINITY, vec![(sizes.len() as f64).sqrt().recip(); sizes.len()]);
    for sweep in 0..=SWEEPS {
        let pool = descent.pool(functions, &tensors(&products), weights, CHECKS / 2);
        for axis in 0..functions.bases.len() {
            if descent.control.stopped() {
                return None;
            }
            let runs = Run::all(&tensors(&products), &[axis], |_| 0);
            let mut jacobian = pool.jacobian_along(fields, &tensors(&products), &runs);
            let scales = runs.iter().flat_map(|run| std::iter::repeat_n(sizes[run.field], run.functions));
            linalg::scale_columns(&mut jacobian, &scales.collect::<Vec<_>>());
            if axis == 0 {
                let parts = products
                    .iter()
                    .zip(&shares)
                    .flat_map(|(it, share)| it.factors[0].col_as_slice(0).iter().map(move |value| share * value));
                least = least.min((&jacobian * linalg::column(&parts.collect::<Vec<_>>())).norm_l2());
            }
            let Some(svd) = linalg::svd(jacobian.as_ref()).filter(|_| sweep < SWEEPS) else { break };
            let mut weakest = svd.right.col_as_slice(svd.values.len() - 1).iter().copied();
            for run in runs {
                let part: Vec<f64> = weakest.by_ref().take(run.functions).collect();
                shares[run.field] = linalg::norm(&part);
                if shares[run.field] > f64::EPSILON {
                    products[run.field].factors[axis] = unit(part);
                }
            }
        }
    }
    let field = (0..shares.len()).argmax(|&field| shares[field]).unwrap_or(0);
    Some(Weakest {
        share: None,
        amplification: SAFETY / least.max(SINGULAR),
        is_null: !(SINGULAR..f64::INFINITY).contains(&least),
        field,
    })
}

fn unit(vector: Vec<f64>) -> Matrix {
    linalg::column(&vector) / linalg::norm(&vector)
}
