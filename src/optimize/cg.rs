//! Preconditioned conjugate gradients on the normal equations of a linear least-squares problem.
//!
//! The gradient is updated by recurrence, so it keeps falling below the rounding error of the residual. What
//! that misses, the next Newton step corrects from an explicit residual.

use crate::linalg::{add_scaled, dot};

/// `JᵀJ` and an approximate inverse of it.
pub trait Normal {
    /// Writes `JᵀJ·vector` and returns `‖J·vector‖²`.
    fn curvature(&mut self, vector: &[f64], out: &mut [f64]) -> f64;
    fn precondition(&mut self, gradient: &[f64], out: &mut [f64]);
}

/// An iteration that the caller advances and judges.
pub struct ConjugateGradients {
    /// The right-hand side less `JᵀJ` times the solution so far.
    remainder: Vec<f64>,
    direction: Vec<f64>,
    scratch: Vec<f64>,
    /// `remainderᵀ·M⁻¹·remainder`.
    energy: f64,
    /// The longest step so far, which tells by how much the preconditioner overrates the curvature.
    longest: f64,
}

impl ConjugateGradients {
    pub fn new(system: &mut impl Normal, right: Vec<f64>) -> Self {
        let zeros = vec![0.0; right.len()];
        let mut iteration =
            Self { remainder: right, direction: zeros.clone(), scratch: zeros, energy: 0.0, longest: 1.0 };
        iteration.restart(system);
        iteration
    }

    /// Goes on from the same solution after the preconditioner has changed.
    pub fn restart(&mut self, system: &mut impl Normal) {
        system.precondition(&self.remainder, &mut self.direction);
        (self.energy, self.longest) = (dot(&self.remainder, &self.direction), 1.0);
    }

    /// An estimate of `‖J·error‖`, if the preconditioner is known to overrate some curvature by this factor.
    pub fn remaining(&self, overrating: f64) -> f64 {
        (self.energy.abs() * self.longest.max(overrating)).sqrt()
    }

    /// By how much the preconditioner has been seen to overrate the curvature.
    pub fn longest(&self) -> f64 {
        self.longest
    }

    /// The next search direction.
    pub fn direction(&self) -> &[f64] {
        &self.direction
    }

    /// Improves `solution` along the next direction, if that gains anything and `accept(direction, ‖J·direction‖)`
    /// agrees. Returns whether it did.
    pub fn advance(
        &mut self,
        system: &mut impl Normal,
        solution: &mut [f64],
        accept: impl FnOnce(&[f64], f64) -> bool,
    ) -> bool {
        let curvature = system.curvature(&self.direction, &mut self.scratch);
        let length = self.energy / curvature;
        if !(self.energy > 0.0 && accept(&self.direction, curvature.sqrt()) && length.is_finite()) {
            return false;
        }
        self.longest = self.longest.max(length);
        add_scaled(solution, length, &self.direction);
        add_scaled(&mut self.remainder, -length, &self.scratch);
        system.precondition(&self.remainder, &mut self.scratch);
        let energy = dot(&self.remainder, &self.scratch);
        let keep = energy / std::mem::replace(&mut self.energy, energy);
        self.direction.iter_mut().zip(&self.scratch).for_each(|(direction, new)| *direction = new + keep * *direction);
        true
    }
}
