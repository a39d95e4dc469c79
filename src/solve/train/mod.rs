//! Shared factors: equations, energies and eigenproblems in any number of axes.
//!
//! The problem is solved at a series of *levels*, each with higher degrees and a finer truncation of ranks than the
//! last. The estimate is the change from one level to the next, enlarged when the residual falls slowly.

mod energy;
mod equations;
mod estimate;
mod faces;
mod frame;
mod ladder;
mod level;
mod local;
mod modes;
mod program;
mod refine;
mod setup;
mod span;
mod stability;
mod statement;
mod sweep;
mod weak;

pub use ladder::solve;
pub use program::compile;
