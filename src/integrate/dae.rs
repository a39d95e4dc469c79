//! Differential-algebraic equations as an implicit method sees them, and their consistent starting values.

use crate::linalg;

/// `F(t, y, y′) = 0`, of index one at most.
pub trait Dae {
    fn residual(&mut self, at: Point, out: &mut [f64]);

    /// Factors the matrix whose column `j` is `a·∂F/∂yⱼ + b·∂F/∂y′ⱼ`, where `mix(j)` is `[a, b]`. Gives the sign of its
    /// determinant, or `None` if it is singular or not finite.
    fn factor(&mut self, at: Point, mix: &dyn Fn(usize) -> [f64; 2]) -> Option<f64>;

    /// Multiplies by the inverse of that matrix.
    fn solve(&mut self, vector: &mut [f64]);

    /// The size of a change in `y`, as a share of the error that one step may make.
    fn norm(&mut self, change: &[f64]) -> f64;

    /// Whether the step whose matrix was just factored, with this coefficient of the rates, would damp a growing mode.
    fn is_too_long(&mut self, _alpha: f64) -> bool {
        false
    }

    /// Whether `F` is linear, with coefficients that never change.
    fn is_constant(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy)]
pub struct Point<'a> {
    pub time: f64,
    pub values: &'a [f64],
    pub rates: &'a [f64],
}

/// On an exponential, Newton's method gains one unit of the argument in each, and 709 units overflow.
const MOST_ITERATIONS: usize = 800;
/// The shortest damped step. From where a function is flat, the full one may be many orders too long.
const LEAST_DAMPING: f64 = 1e-14;

/// Solves for the `values` of the algebraic unknowns and the `rates` of the others, and says whether it could.
///
/// The steps are damped by Deuflhard's natural monotonicity test. So they follow the homotopy from the first residual to
/// zero, whatever the units of the equations.
pub fn make_consistent(
    dae: &mut impl Dae,
    time: f64,
    [values, rates]: [&mut Vec<f64>; 2],
    is_algebraic: &[bool],
) -> bool {
    let part = |all: &[f64], wanted: bool| -> Vec<f64> {
        all.iter().zip(is_algebraic).map(|(&value, &own)| if own == wanted { value } else { 0.0 }).collect()
    };
    let correction = |dae: &mut dyn Dae, values: &[f64], rates: &[f64]| {
        let mut step = vec![0.0; values.len()];
        dae.residual(Point { time, values, rates }, &mut step);
        dae.solve(&mut step);
        let parts = [part(&step, true), part(&step, false)];
        step.iter().all(|it| it.is_finite()).then(|| (parts.each_ref().map(|part| dae.norm(part)), parts))
    };
    let mix = |unknown: usize| if is_algebraic[unknown] { [1.0, 0.0] } else { [0.0, 1.0] };
    for _ in 0..MOST_ITERATIONS {
        let factored = dae.factor(Point { time, values, rates }, &mix);
        let Some((sizes, steps)) = factored.and_then(|_| correction(dae, values, rates)) else { return false };
        // Rates only start the first step, so they count once the values are found, and need few digits.
        let (judged, mut damping) = (usize::from(sizes[0] <= 0.1), 1.0);
        loop {
            let mut tried = [values.clone(), rates.clone()];
            tried.iter_mut().zip(&steps).for_each(|(tried, step)| linalg::add_scaled(tried, -damping, step));
            let next = correction(dae, &tried[0], &tried[1]).map(|(sizes, _)| sizes);
            let is_found = next.is_some_and(|next| next[0] <= 0.1 && next[1] <= 1e-3 * dae.norm(&tried[1]));
            if is_found || next.is_some_and(|next| next[judged] <= (1.0 - damping / 4.0) * sizes[judged]) {
                [*values, *rates] = tried;
                if is_found {
                    return true;
                }
                break;
            }
            damping /= 2.0;
            if damping < LEAST_DAMPING {
                // At rest, the rates are nothing but rounding errors.
                return judged == 1;
            }
        }
    }
    false
}
