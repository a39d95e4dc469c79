//! The loss over tensor trains, contracted one axis at a time.
//!
//! A [`Formulation`] turns expressions into [`Form`]s, whose terms are egg's automata. An [`Assembly`] fills in
//! their data and the current fields, which gives trains of values and [`Operator`]s. A [`Block`] of those is one
//! part of a linear problem. With every core but one held fixed, [`Residual`] is its compiled residual and gradient,
//! and [`Curvature`] its second derivative.

mod assembly;
mod chain;
mod curvature;
mod end;
mod form;
mod formulation;
mod line;
mod link;
mod operator;
mod residual;
mod site;
mod tabulation;

pub use assembly::{Assembly, OUT_OF_DOMAIN};
pub use curvature::{Coupling, Curvature, Diagonal};
pub use end::End;
pub use form::{Form, Monomial, Role};
pub use formulation::{Formulation, Helper};
pub use line::Line;
pub use link::Link;
pub use operator::{Block, Operator, Part};
pub use residual::Residual;
pub use site::{Samples, Site};
