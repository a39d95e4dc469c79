//! Ordinary differential equations, by methods that choose their own step and order. Knows no PDE.

pub mod adams;
mod bdf;
mod dae;
mod history;

pub use bdf::Bdf;
pub use dae::{Dae, Point, make_consistent};
pub use history::History;
