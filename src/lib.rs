//! A compiler and solver for partial differential equations, by low-rank Fourier sums.
//!
//! ```no_run
//! use lorfsc::{Options, Sites, Solved};
//!
//! let spec = lorfsc::read("heat.pde", &[])?;
//! let solved = lorfsc::solve(spec, &Options::default())?;
//! assert!(solved.converged());
//! solved.save("heat.lorfs")?;
//!
//! let slope = Solved::load("heat.lorfs")?.evaluate("u_x", &Sites::point(&[0.5, 1.0]))?;
//! # Ok::<(), lorfsc::Error>(())
//! ```
//!
//! The items at this root are the front door. The modules are the stages behind it.

mod api;
pub mod basis;
pub mod data;
pub mod diagnostic;
pub mod expr;
pub mod form;
pub mod integrate;
pub mod jit;
pub mod linalg;
pub mod loss;
pub mod model;
pub mod optimize;
pub mod output;
pub mod policy;
pub mod problem;
pub mod program;
pub mod project;
pub mod query;
pub mod rewrite;
pub mod solve;
pub mod statement;
pub mod symbol;
mod syntax;
pub mod tensor;
mod threads;

pub use api::*;
pub use diagnostic::Diagnostic;
pub use model::Sites;
pub use problem::{Setting, Spec};
pub use query::Quantity;
pub use solve::{Control, Options};
