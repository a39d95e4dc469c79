//! What a spec may ask for. Each limit is far above real use, and keeps time and memory bounded.

use crate::diagnostic::Diagnostic;

/// Bytes of a spec's text.
pub const SPEC_BYTES: usize = 1 << 20;
/// Bytes of one data file that a spec names.
pub const DATA_BYTES: usize = crate::data::MOST_BYTES;
pub const AXES: usize = 1000;
/// Real fields and unknown numbers.
pub const FIELDS: usize = 1000;
/// Real equations, after faces and families are written out.
pub const EQUATIONS: usize = 20_000;
/// Real numbers to report. A spec of the greatest length that names each one has fewer.
pub const REPORTS: usize = 200_000;
/// Indices of one array: a matrix has two.
pub const INDICES: usize = 16;
/// The total order of a derivative.
pub const ORDER: usize = 16;
/// Levels of an expression after every `let` is written out.
pub const DEPTH: usize = 500;
/// Operations after sums, products and calls are written out.
pub const OPERATIONS: usize = 5_000_000;
/// Nodes of the expression graph.
pub const NODES: usize = 1_000_000;

/// Refuses `count` of `what` if that is over the limit.
pub(super) fn check(count: usize, limit: usize, what: &str) -> Result<(), Diagnostic> {
    if count <= limit { Ok(()) } else { Err(Diagnostic::new(format!("too many {what}: the limit is {limit}"))) }
}
