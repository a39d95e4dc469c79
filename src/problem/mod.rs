//! The problem as it was understood: names resolved, families unrolled, complex numbers split.

mod types;

pub use types::*;
