//! One thing that must vanish: an equation, a condition, or the balance of a flux.

use crate::diagnostic::Span;
use crate::expr::{AxisId, Expr, Graph, Jet, Node};
use crate::problem::{Equation, Problem};

pub struct Block {
    /// Expanded by the e-graph, held where its equation says, and zero outside its mask.
    pub residual: Expr,
    /// The equation that it comes from.
    pub equation: usize,
    pub support: Support,
    pub is_masked: bool,
    /// The user's factor on the squared residual.
    pub weight: f64,
    pub span: Span,
    pub derivatives: Vec<Derivative>,
}

/// Where a block was stated to hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Support {
    Box,
    /// The whole of a face.
    Face {
        axis: AxisId,
        place: f64,
    },
    /// It balances a flux across a cut.
    Cut {
        axis: AxisId,
        place: f64,
    },
    /// Part of a face, an edge, or a place inside the box.
    Other,
}

/// A field or one of its derivatives, as a block reads it.
#[derive(Clone, Debug, PartialEq)]
pub struct Derivative {
    pub jet: Jet,
    /// The axes that are held at a value.
    pub at: Vec<(AxisId, f64)>,
    /// The axes that it is integrated over.
    pub over: Vec<AxisId>,
}

impl Support {
    pub(super) fn of(problem: &Problem, equation: &Equation) -> Self {
        let is_end = |axis: AxisId, place: f64| [problem.axes[axis].low, problem.axes[axis].high].contains(&place);
        match equation.at[..] {
            [] => Support::Box,
            [(axis, place)] if is_end(axis, place) && equation.mask.is_none() => Support::Face { axis, place },
            _ => Support::Other,
        }
    }
}

impl Derivative {
    pub fn place(&self, axis: AxisId) -> Option<f64> {
        self.at.iter().find(|(held, _)| *held == axis).map(|(_, place)| *place)
    }

    pub fn holds(&self, axis: AxisId) -> bool {
        self.place(axis).is_some()
    }

    /// Whether it is read at the point where the block is evaluated.
    pub fn is_local(&self) -> bool {
        self.at.is_empty() && self.over.is_empty()
    }
}

impl Block {
    pub(super) fn new(problem: &Problem, graph: &Graph, equation: usize, support: Support, residual: Expr) -> Self {
        let Equation { mask, weight, span, .. } = problem.equations[equation];
        let mut derivatives = Vec::new();
        gather(graph, residual, (&[], &[]), &mut derivatives);
        Self { residual, equation, support, is_masked: mask.is_some(), weight, span, derivatives }
    }

    /// Whether it holds point by point inside the box.
    pub fn is_interior(&self) -> bool {
        self.support == Support::Box && self.derivatives.iter().any(Derivative::is_local)
    }
}

fn gather(graph: &Graph, root: Expr, (at, over): (&[(AxisId, f64)], &[AxisId]), all: &mut Vec<Derivative>) {
    let is_open = |expr: Expr| graph.has_field(expr) && !matches!(graph[expr], Node::At(..) | Node::Integral(..));
    for expr in graph.reachable_through(&[root], is_open) {
        match &graph[expr] {
            Node::Jet(jet) => all.push(Derivative { jet: jet.clone(), at: at.to_vec(), over: over.to_vec() }),
            Node::At(inner, axis, place) => gather(graph, *inner, (&[&[(*axis, place.0)], at].concat(), over), all),
            Node::Integral(inner, axes) => gather(graph, *inner, (at, &[axes, over].concat()), all),
            _ => {}
        }
    }
}
