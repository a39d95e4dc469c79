//! Counts conditions. The null vectors that a missing one leaves can be too rough for a low-rank probe to find, as
//! when the heat equation lacks one end.

use crate::diagnostic::Diagnostic;
use crate::problem::{Axis, AxisKind};

/// The fault of an axis with fewer conditions than the fields' `orders` in it call for.
pub fn too_few(axis: &Axis, orders: &[usize], given: usize) -> Option<Diagnostic> {
    let (name, orders) = (&axis.name, orders.iter().copied());
    let needed = if axis.kind == AxisKind::Time { orders.sum() } else { orders.max().unwrap_or(0) };
    (!axis.periodic && given < needed).then(|| {
        let message =
            format!("a condition is missing: the equations are of order {needed} in `{name}`, but have {given} there");
        Diagnostic::new(message).at(axis.span).hint(format!("add one with `at {name} = ...`"))
    })
}
