//! Operators to sums of products of one-axis factors.
//!
//! [`expand`] carries out derivatives and lets an e-graph pick the form of lowest rank. [`separate`] reads
//! that form as one [`Automaton`] over the axes for each monomial in the fields.

mod algebra;
mod automaton;
mod calculus;
mod expand;
mod interval;
mod joins;
mod separate;
mod slopes;

pub use automaton::{Automaton, Edge, Step};
pub use calculus::{hold, without_deltas};
pub use expand::expand;
pub use interval::{Bounds, Interval};
pub use joins::{Flux, Joins, crossing, joins};
pub use separate::{Action, Letter, NotSeparable, Place, Slot, Term, describe, separate};
pub use slopes::{differentiated, slopes};
