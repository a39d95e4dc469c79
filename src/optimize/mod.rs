//! Minimisers and linear solvers. They know no PDE, and return why they stopped.

pub mod cg;
pub mod damped;
pub mod eigen;
pub mod frontal;
pub mod lbfgs;
pub mod lu;
pub mod matching;
pub mod natural;
pub mod newton;
pub mod staircase;
