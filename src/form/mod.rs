//! The forms that the unknowns can take, each with its loss and its linear solver. The policy drives them all alike.

mod follow;
pub mod grid;
mod options;
mod program;
pub mod sampled;
pub mod stepped;
pub mod sum;
pub mod train;

pub use options::{Ends, Form, Optimizer, Options};
pub use program::Program;
