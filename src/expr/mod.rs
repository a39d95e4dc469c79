//! Real-valued expressions as a shared graph: what `problem` produces and `rewrite` transforms.

mod evaluate;
mod function;
mod graph;
mod print;

pub use evaluate::Evaluator;
pub use function::Function;
pub use graph::Graph;
pub use print::{Names, format_number, with_error};

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

/// An index into the problem's axes.
pub type AxisId = usize;
/// An index into the problem's real fields.
pub type FieldId = usize;
/// An index into the problem's tables.
pub type TableId = usize;

/// A node of one [`Graph`]. Children always have smaller ids than their parents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Expr(u32);

impl Expr {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// How many axes an expression involves. Fields, integrals and maxima count as `Many`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    Constant,
    One(AxisId),
    Many,
}

impl Extent {
    pub fn union(self, other: Extent) -> Extent {
        match (self, other) {
            (Extent::Constant, only) | (only, Extent::Constant) => only,
            _ if self == other => self,
            _ => Extent::Many,
        }
    }
}

/// A number that can be a key: compared by its bits.
#[derive(Clone, Copy, Debug)]
pub struct Real(pub f64);

impl PartialEq for Real {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Real {}

impl PartialOrd for Real {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Real {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl Hash for Real {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.to_bits().hash(state);
    }
}

/// A field or one of its partial derivatives.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Jet {
    pub field: FieldId,
    /// Positive orders only, sorted by axis.
    pub orders: Vec<(AxisId, usize)>,
}

impl Jet {
    pub fn of(field: FieldId) -> Self {
        Self { field, orders: Vec::new() }
    }

    pub fn order(&self, axis: AxisId) -> usize {
        self.orders.iter().find(|(a, _)| *a == axis).map_or(0, |(_, order)| *order)
    }

    /// The sum of its orders along all axes.
    pub fn total_order(&self) -> usize {
        self.orders.iter().map(|(_, order)| order).sum()
    }

    pub fn differentiated(&self, axis: AxisId) -> Self {
        self.with_order(axis, self.order(axis) + 1)
    }

    pub fn with_order(&self, axis: AxisId, order: usize) -> Self {
        let others = self.orders.iter().copied().filter(|(other, _)| *other != axis);
        let mut orders: Vec<_> = others.chain((order > 0).then_some((axis, order))).collect();
        orders.sort_unstable();
        Self { field: self.field, orders }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Number(Real),
    Axis(AxisId),
    Jet(Jet),
    /// At least two terms, sorted, with at most one number.
    Sum(Vec<Expr>),
    /// At least two factors, sorted, with at most one number.
    Product(Vec<Expr>),
    Power([Expr; 2]),
    Call(Function, Expr),
    /// `[test, below, at, above]`: picks by the sign of `test`. Every `if`, `abs`, `sign`, `min` and
    /// `max` becomes one, so this and [`Function::Floor`] are the only sources of jumps and kinks.
    Branch([Expr; 4]),
    /// A table's interpolant at `arguments`, differentiated `orders[i]` times in argument `i`.
    Table {
        table: TableId,
        orders: Vec<usize>,
        arguments: Vec<Expr>,
    },
    /// Dirac's delta of an argument that is linear in one axis.
    Delta(Expr),
    /// One derivative of a compound expression. None is left after rewriting.
    Diff(Expr, AxisId),
    /// The expression with one axis held at a value.
    At(Expr, AxisId, Real),
    /// The integral over the whole range of these axes, which are sorted.
    Integral(Expr, Vec<AxisId>),
    /// The largest value over the box. Only in reports and queries.
    Maximum(Expr),
}

impl Node {
    pub fn children(&self) -> &[Expr] {
        match self {
            Node::Number(_) | Node::Axis(_) | Node::Jet(_) => &[],
            Node::Sum(all) | Node::Product(all) | Node::Table { arguments: all, .. } => all,
            Node::Power(all) => all,
            Node::Branch(all) => all,
            Node::Call(_, one)
            | Node::Delta(one)
            | Node::Diff(one, _)
            | Node::At(one, ..)
            | Node::Integral(one, _)
            | Node::Maximum(one) => std::slice::from_ref(one),
        }
    }

    /// The same node over other children.
    pub fn map(&self, mut child: impl FnMut(Expr) -> Expr) -> Node {
        let mut node = self.clone();
        let children: &mut [Expr] = match &mut node {
            Node::Number(_) | Node::Axis(_) | Node::Jet(_) => &mut [],
            Node::Sum(all) | Node::Product(all) | Node::Table { arguments: all, .. } => all,
            Node::Power(all) => all,
            Node::Branch(all) => all,
            Node::Call(_, one)
            | Node::Delta(one)
            | Node::Diff(one, _)
            | Node::At(one, ..)
            | Node::Integral(one, _)
            | Node::Maximum(one) => std::slice::from_mut(one),
        };
        children.iter_mut().for_each(|each| *each = child(*each));
        node
    }
}
