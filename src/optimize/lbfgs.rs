//! Limited-memory BFGS with a strong Wolfe line search.

use crate::linalg::{add_scaled, dot};
use std::collections::VecDeque;

/// The usual constants of the Wolfe conditions for quasi-Newton methods.
const DECREASE: f64 = 1e-4;
const CURVATURE: f64 = 0.9;
const MOST_TRIALS: usize = 30;

pub struct Settings<'a> {
    /// Multiplies by the first inverse Hessian, up to a factor. It may be singular, to hold parameters fixed.
    pub precondition: &'a dyn Fn(&[f64]) -> Vec<f64>,
    /// How many steps are remembered.
    pub history: usize,
    /// The rounding error in a value. Within it, the line search goes by slopes alone.
    pub noise: f64,
}

/// Why the iteration ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// The caller asked for it.
    Asked,
    /// No step downhill was found, even along the preconditioned gradient.
    Stuck,
}

#[derive(Clone)]
struct Point {
    x: Vec<f64>,
    value: f64,
    gradient: Vec<f64>,
}

/// A step and the change in the gradient over it.
struct Secant {
    step: Vec<f64>,
    change: Vec<f64>,
    curvature: f64,
}

/// Minimises `objective`, which returns the value and writes the gradient. `go_on` sees every new iterate and
/// its value.
pub fn minimize(
    mut objective: impl FnMut(&[f64], &mut [f64]) -> f64,
    x: &mut [f64],
    settings: &Settings,
    mut go_on: impl FnMut(&[f64], f64) -> bool,
) -> End {
    let mut here = Point { x: x.to_vec(), value: 0.0, gradient: vec![0.0; x.len()] };
    here.value = objective(&here.x, &mut here.gradient);
    let (mut there, mut direction) = (here.clone(), vec![0.0; x.len()]);
    let mut secants = VecDeque::<Secant>::new();
    let end = loop {
        descend(&mut direction, &here.gradient, &secants, settings.precondition);
        if !search(&mut objective, &here, &direction, &mut there, settings.noise) {
            if secants.is_empty() {
                break End::Stuck;
            }
            secants.clear();
            continue;
        }
        let difference = |new: &[f64], old: &[f64]| new.iter().zip(old).map(|(a, b)| a - b).collect::<Vec<_>>();
        let (step, change) = (difference(&there.x, &here.x), difference(&there.gradient, &here.gradient));
        let curvature = dot(&step, &change);
        if curvature > 0.0 {
            secants.push_front(Secant { step, change, curvature });
            secants.truncate(settings.history);
        }
        std::mem::swap(&mut here, &mut there);
        if !go_on(&here.x, here.value) {
            break End::Asked;
        }
    };
    x.copy_from_slice(&here.x);
    end
}

/// The two-loop recursion. The newest secant comes first.
fn descend(
    direction: &mut [f64],
    gradient: &[f64],
    secants: &VecDeque<Secant>,
    precondition: &dyn Fn(&[f64]) -> Vec<f64>,
) {
    direction.iter_mut().zip(gradient).for_each(|(entry, slope)| *entry = -slope);
    let project = |secant: &Secant| {
        let share = dot(&secant.step, direction) / secant.curvature;
        add_scaled(direction, -share, &secant.change);
        share
    };
    let shares: Vec<f64> = secants.iter().map(project).collect();
    let size =
        secants.front().map_or(1.0, |newest| newest.curvature / dot(&newest.change, &precondition(&newest.change)));
    precondition(direction).into_iter().zip(&mut *direction).for_each(|(value, entry)| *entry = size * value);
    for (secant, share) in secants.iter().zip(shares).rev() {
        add_scaled(direction, share - dot(&secant.change, direction) / secant.curvature, &secant.step);
    }
}

/// Finds a point along `direction` where the slope has flattened and the value has fallen, or at least not
/// risen above the noise: the approximate Wolfe conditions.
fn search(
    objective: &mut impl FnMut(&[f64], &mut [f64]) -> f64,
    from: &Point,
    direction: &[f64],
    to: &mut Point,
    noise: f64,
) -> bool {
    let first = dot(&from.gradient, direction);
    // Lengths and slopes on each side of a minimum.
    let (mut low, mut high) = ((0.0, first), None::<(f64, f64)>);
    let mut length = 1.0;
    for _ in (0..MOST_TRIALS).take_while(|_| first < 0.0) {
        to.x.copy_from_slice(&from.x);
        add_scaled(&mut to.x, length, direction);
        to.value = objective(&to.x, &mut to.gradient);
        let slope = dot(&to.gradient, direction);
        let fell = to.value <= from.value + DECREASE * length * first + noise;
        if fell && slope.abs() <= -CURVATURE * first {
            return true;
        }
        if fell && slope < 0.0 {
            low = (length, slope);
        } else {
            high = Some((length, slope));
        }
        length = match high {
            Some((far, rise)) if rise > 0.0 && rise.is_finite() => {
                low.0 + (far - low.0) * (low.1 / (low.1 - rise)).clamp(0.1, 0.9)
            }
            Some((far, _)) => low.0 + 0.3 * (far - low.0),
            None => 4.0 * length,
        };
    }
    false
}
