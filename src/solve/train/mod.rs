//! Shared factors: equations, energies and eigenproblems in any number of axes.
//!
//! The problem is solved at a series of *levels*, each with higher degrees and a finer truncation of ranks than the
//! last. The estimate is the change from one level to the next, enlarged when the residual falls slowly.
//!
//! | Module | Job |
//! | --- | --- |
//! | `ladder` | From level to level: what to refine, and the estimate |
//! | `program` | The loss as `compile` shows it |
//! | `setup` | The statement and the first bases |
//! | `equations`, `energy`, `modes` | One level of each kind of problem, as linear problems |
//! | `level` | The functions that the fields may be at one resolution |
//! | `sweep` | One linear problem, an axis at a time |
//! | `statement` | The problem as forms |

mod energy;
mod equations;
mod ladder;
mod level;
mod modes;
mod program;
mod setup;
mod statement;
mod sweep;

pub use ladder::solve;
pub use program::compile;
