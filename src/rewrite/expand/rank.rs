//! The cost that extraction minimises.

use super::language::{Form, Head};
use crate::expr::{Expr, Extent, Graph, Node};
use egg::{CostFunction, Id};

/// Compared field by field. The counts are of the form written out as a tree, so they are floats.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) struct Cost {
    /// Functions of several axes that do not separate.
    entangled: f64,
    /// Products of one-axis factors.
    rank: f64,
    size: f64,
    /// Grows even where the counts have overflowed, so that no class is built from itself.
    depth: usize,
    /// The axes on which it is more than a constant or a bare field.
    extent: Extent,
}

pub(super) struct LowestRank<'a>(pub &'a Graph);

impl LowestRank<'_> {
    fn atom(&self, expr: Expr) -> Cost {
        let acts_on = |part: Expr| match &self.0[part] {
            Node::Jet(jet) => jet.orders.iter().fold(Extent::Constant, |all, &(axis, _)| all.union(Extent::One(axis))),
            _ => self.0.extent(part),
        };
        let separates = matches!(self.0[expr], Node::Jet(_) | Node::At(..)) || self.0.extent(expr) != Extent::Many;
        Cost { entangled: f64::from(!separates), rank: 1.0, size: 1.0, depth: 0, extent: acts_on(expr) }
    }
}

impl CostFunction<Form> for LowestRank<'_> {
    type Cost = Cost;

    fn cost<C: FnMut(Id) -> Cost>(&mut self, form: &Form, mut cost_of: C) -> Cost {
        let multiplies = form.head == Head::Product;
        let mut all =
            Cost { entangled: 0.0, rank: f64::from(multiplies), size: 1.0, depth: 0, extent: Extent::Constant };
        for child in form.children.iter().map(|&child| cost_of(child)) {
            all.entangled = (all.entangled + child.entangled).min(f64::MAX);
            all.rank = if multiplies { all.rank * child.rank } else { all.rank + child.rank };
            all.size += child.size;
            all.depth = all.depth.max(child.depth + 1);
            all.extent = all.extent.union(child.extent);
        }
        match form.head {
            Head::Written(_) => Cost { entangled: f64::INFINITY, ..all },
            Head::Atom(expr) => self.atom(expr),
            _ if all.extent != Extent::Many => Cost { rank: 1.0, ..all },
            _ => all,
        }
    }
}
