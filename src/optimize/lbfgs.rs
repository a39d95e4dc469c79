//! Limited-memory BFGS with a strong Wolfe line search.

use crate::linalg::{Matrix, add_scaled, dot};
use crate::threads;
use std::collections::VecDeque;

/// The usual constants of the Wolfe conditions for quasi-Newton methods.
const DECREASE: f64 = 1e-4;
const CURVATURE: f64 = 0.9;
const MOST_TRIALS: usize = 30;
/// Reading a ring's entry from memory takes as long as this much arithmetic.
const ENTRY_COST: f64 = 8.0;
/// So many entries of a vector stay in the fastest cache.
const CHUNK: usize = 1024;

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

/// The latest steps and the changes in the gradient over them, as the columns of two rings.
struct Secants {
    steps: Matrix,
    changes: Matrix,
    /// Each step (rows) against each change that is no older (columns).
    overlaps: Matrix,
    /// The columns in use, newest first.
    order: VecDeque<usize>,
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
    let mut there = here.clone();
    let mut secants = Secants::new(x.len(), settings.history);
    let end = loop {
        let direction = secants.direction(&here.gradient, settings.precondition);
        if !search(&mut objective, &here, &direction, &mut there, settings.noise) {
            if secants.order.is_empty() {
                break End::Stuck;
            }
            secants.order.clear();
            continue;
        }
        secants.remember(&here, &there);
        std::mem::swap(&mut here, &mut there);
        if !go_on(&here.x, here.value) {
            break End::Asked;
        }
    };
    x.copy_from_slice(&here.x);
    end
}

impl Secants {
    fn new(size: usize, history: usize) -> Self {
        let ring = || Matrix::zeros(size, history);
        Secants { steps: ring(), changes: ring(), overlaps: Matrix::zeros(history, history), order: VecDeque::new() }
    }

    fn remember(&mut self, from: &Point, to: &Point) {
        let difference = |new: &[f64], old: &[f64]| new.iter().zip(old).map(|(a, b)| a - b).collect::<Vec<_>>();
        let (step, change) = (difference(&to.x, &from.x), difference(&to.gradient, &from.gradient));
        if dot(&step, &change) > 0.0 {
            let is_full = self.order.len() == self.steps.ncols();
            let place = self.order.pop_back_if(|_| is_full).unwrap_or(self.order.len());
            self.order.push_front(place);
            self.steps.col_as_slice_mut(place).copy_from_slice(&step);
            self.changes.col_as_slice_mut(place).copy_from_slice(&change);
            let overlaps = self.against(&self.steps, &change);
            self.overlaps.col_as_slice_mut(place)[..overlaps.len()].copy_from_slice(&overlaps);
        }
    }

    /// The two-loop recursion, done on inner products so that threads can share each pass over a ring.
    fn direction(&self, gradient: &[f64], precondition: &dyn Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
        let Secants { steps, changes, overlaps, order } = self;
        let mut shares = self.against(steps, gradient);
        for (age, &own) in order.iter().enumerate() {
            let newer: f64 = order.range(..age).map(|&other| overlaps[(own, other)] * shares[other]).sum();
            shares[own] = (shares[own] - newer) / overlaps[(own, own)];
        }
        let size = order.front().map_or(1.0, |&newest| {
            overlaps[(newest, newest)] / dot(changes.col_as_slice(newest), &precondition(changes.col_as_slice(newest)))
        });
        let mut direction = precondition(&less(gradient.to_vec(), changes, &shares));
        direction.iter_mut().for_each(|entry| *entry *= -size);
        let slopes = self.against(changes, &direction);
        for (age, &own) in order.iter().enumerate().rev() {
            let older: f64 = order.range(age + 1..).map(|&other| overlaps[(other, own)] * shares[other]).sum();
            shares[own] += (slopes[own] - older) / overlaps[(own, own)];
        }
        less(direction, steps, &shares)
    }

    /// The inner product of each of a ring's columns in use with a vector.
    fn against(&self, ring: &Matrix, vector: &[f64]) -> Vec<f64> {
        let cost = ENTRY_COST * (self.order.len() * vector.len()) as f64;
        threads::map(0..self.order.len(), cost, |column| dot(ring.col_as_slice(column), vector))
    }
}

/// A vector less these multiples of a ring's columns.
fn less(mut vector: Vec<f64>, ring: &Matrix, shares: &[f64]) -> Vec<f64> {
    let cost = ENTRY_COST * (shares.len() * vector.len()) as f64;
    threads::map(vector.chunks_mut(CHUNK).enumerate(), cost, |(index, part)| {
        for (column, share) in shares.iter().enumerate() {
            add_scaled(part, -share, &ring.col_as_slice(column)[index * CHUNK..]);
        }
    });
    vector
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
