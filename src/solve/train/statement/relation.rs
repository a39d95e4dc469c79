//! Everything that must vanish: equations, conditions, and the balances of fluxes where data jump.

use crate::diagnostic::{Diagnostic, Span};
use crate::expr::{AxisId, Expr, Graph, Node, Real};
use crate::problem::Problem;
use crate::rewrite::{self, Flux};

/// An expanded expression that must vanish, with the places where it holds written into it.
pub struct Relation {
    pub residual: Expr,
    /// In an eigenproblem, the residual is this times the eigenvalue instead.
    pub mass: Option<Expr>,
    pub source: Source,
    pub weight: f64,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// One of the problem's equations, in the whole box.
    Interior(usize),
    /// A condition on the whole of a face.
    Face {
        axis: AxisId,
        place: f64,
    },
    /// The balance of an equation's flux across a cut.
    Flux {
        equation: usize,
        axis: AxisId,
        cut: f64,
    },
    Other,
}

/// At a cut where data jump, how many derivatives of each field agree.
pub type Join = (AxisId, f64, Vec<usize>);

/// The problem's equations, and the balances of their fluxes at the `breaks` where data jump. `expanded` has each
/// equation as it is in the whole box.
pub fn relations(
    graph: &mut Graph,
    problem: &Problem,
    breaks: &[Vec<f64>],
    expanded: &[Expr],
) -> Result<(Vec<Relation>, Vec<Join>), Diagnostic> {
    let (mut relations, mut joins) = (Vec::new(), Vec::new());
    for (index, equation) in problem.equations.iter().enumerate() {
        let held = equation
            .at
            .iter()
            .fold(equation.residual, |expr, &(axis, value)| graph.add(Node::At(expr, axis, Real(value))));
        let is_face = |axis: AxisId, place: f64| [problem.axes[axis].low, problem.axes[axis].high].contains(&place);
        let source = match equation.at[..] {
            [] => Source::Interior(index),
            [(axis, place)] if is_face(axis, place) && equation.mask.is_none() => Source::Face { axis, place },
            _ => Source::Other,
        };
        let residual = graph.product([held].into_iter().chain(equation.mask));
        relations.push(Relation { residual, mass: None, source, weight: equation.weight, span: equation.span });
    }
    // An objective needs no balances: they are its natural conditions.
    for (axis, cuts) in breaks.iter().enumerate().filter(|(_, cuts)| !cuts.is_empty() && problem.objective.is_none()) {
        let (range, step) = (&problem.axes[axis], problem.axes[axis].resolution());
        for cut in cuts.iter().copied().chain(range.periodic.then_some(range.high)) {
            let found = rewrite::joins(graph, problem, axis, cut)?;
            let sides = [if cut == range.high { range.low } else { cut } + step, cut - step];
            for Flux { equation, flux, strength } in found.fluxes {
                let mut at = |expr: Expr, side: usize| graph.add(Node::At(expr, axis, Real(sides[side])));
                let (above, below, strength) = (at(flux, 0), at(flux, 1), at(strength, 0));
                let mask = problem.equations[equation].mask.map(|mask| at(mask, 0));
                let difference = graph.difference(above, below);
                let balance = graph.sum([difference, strength]);
                let (residual, span) =
                    (graph.product([balance].into_iter().chain(mask)), problem.equations[equation].span);
                relations.push(Relation {
                    residual,
                    mass: None,
                    source: Source::Flux { equation, axis, cut },
                    weight: 1.0,
                    span,
                });
            }
            joins.push((axis, cut, found.continuity));
        }
    }
    let known = |relation: &Relation| match relation.source {
        Source::Interior(index) if problem.equations[index].mask.is_none() => Some(expanded[index]),
        _ => None,
    };
    let roots: Vec<Expr> = relations.iter().filter(|each| known(each).is_none()).map(|each| each.residual).collect();
    let mut others = rewrite::expand(graph, problem, &roots)?.into_iter();
    for relation in &mut relations {
        let expanded = known(relation).or_else(|| others.next()).expect("each root was expanded");
        relation.residual = rewrite::without_deltas(graph, expanded);
    }
    Ok((relations, joins))
}
