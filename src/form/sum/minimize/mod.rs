//! The three optimisers. Each lowers a fit's residual at its present rank and degrees.

pub mod lbfgs;
pub mod natural;
pub mod newton;
