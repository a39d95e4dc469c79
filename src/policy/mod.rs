//! What every form shares: how far to refine, how large the error is, and why a solve fell short. Knows no form.
//!
//! [`refine`] asks a [`Discretization`] for one [`Level`] after another, at the accuracies that `pace` sets. The `judge`
//! makes an `estimate` of each from a `comparison` with its rivals and from what `uniqueness` finds of the linearised
//! equations, and `diagnose` puts a failure into the user's terms.

pub mod breakdown;
mod comparison;
mod control;
pub mod diagnose;
mod estimate;
mod judge;
mod level;
mod oblique;
mod outcome;
mod pace;
mod refine;
pub mod uniqueness;

pub use control::{Control, Progress};
pub use level::{Cause, Discretization, Level, Rival, Weakest};
pub use outcome::{Obstacle, Outcome};
pub use pace::{FINEST, first_accuracy};
pub use refine::refine;
