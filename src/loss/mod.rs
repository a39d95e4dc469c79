//! Losses as compiled routines. There is one folder for each form of the unknowns.

pub mod sum;
pub mod grid;
