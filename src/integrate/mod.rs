//! Ordinary differential equations, by methods that choose their own step and order. Knows no PDE.

pub mod adams;
