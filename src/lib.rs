//! A compiler and solver for partial differential equations, by low-rank Fourier sums.

pub mod basis;
pub mod data;
pub mod diagnostic;
pub mod expr;
pub mod jit;
pub mod linalg;
pub mod model;
pub mod problem;
pub mod program;
pub mod rewrite;
pub mod solve;
mod syntax;
pub mod tensor;
