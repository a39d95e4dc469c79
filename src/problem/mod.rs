//! The problem as it was understood: names resolved, families unrolled, complex numbers split.

mod analysis;
mod check;
mod display;
pub mod limits;
mod lower;
mod setting;
mod source;
mod spec;
mod types;

pub use analysis::{fields_in, is_linear};
pub use setting::Setting;
pub use source::ReadError;
pub use spec::Spec;
pub use types::*;
