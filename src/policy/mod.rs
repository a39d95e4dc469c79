//! What every form shares: how far to refine, how large the error is, and why a solve fell short. Knows no form.
//!
//! [`refine`] asks a [`Discretization`] for one [`Level`] after another, `estimate` judges each, `uniqueness` probes
//! the linearised equations, and `diagnose` puts a failure into the user's terms.

mod control;
pub mod diagnose;
mod estimate;
mod level;
mod oblique;
mod outcome;
mod refine;
pub mod uniqueness;

pub use control::{Control, Progress};
pub use level::{Cause, Discretization, Level, Rival, Weakest};
pub use outcome::{Obstacle, Outcome};
pub use refine::{FINEST, first_accuracy, refine};
