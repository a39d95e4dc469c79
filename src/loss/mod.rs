//! Losses as compiled routines. There is one folder for each form of the unknowns.

pub mod grid;
pub mod sampled;
pub mod sum;
pub mod train;
