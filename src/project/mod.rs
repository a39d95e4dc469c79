//! Data to Fourier factors: series of one-axis data, and the bases that the data call for.

mod axis;
pub mod cross;
mod curve;
mod fit;
pub mod peaks;
mod probe;
mod survey;

pub use axis::{Projection, Resolution, one_axis};
pub use survey::{Survey, refuse_integrated_jumps, survey};
