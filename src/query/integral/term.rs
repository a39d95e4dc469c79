//! An integrand in many axes, taken apart as far as its parts have a low rank.

use crate::expr::{AxisId, Expr, Extent, Node, Real};
use crate::model::Sampler;
use crate::query::plan::Planner;
use crate::query::{Query, Result};
use crate::rewrite::{self, Automaton};

/// A higher power is interpolated.
const MOST_POWER: f64 = 8.0;

pub struct Term<'a> {
    /// For values at points.
    pub query: Query<'a>,
    pub shape: Shape<'a>,
}

pub enum Shape<'a> {
    /// It varies along one axis at most.
    Line,
    Jet(Sampler<'a>),
    Data(Automaton<Option<usize>>, Vec<Query<'a>>),
    Held(Box<Term<'a>>, AxisId, f64),
    Integral(Box<Term<'a>>, Vec<AxisId>),
    Sum(Vec<Term<'a>>),
    Product(Vec<Term<'a>>),
    Opaque,
}

impl<'a> Term<'a> {
    pub fn new(planner: &mut Planner<'a>, expr: Expr) -> Result<Self> {
        let query = planner.plan(expr)?;
        let shape = if query.axes.len() <= 1 { Shape::Line } else { Shape::new(planner, expr)? };
        Ok(Self { query, shape })
    }

    pub fn all(&self, holds: &impl Fn(&Shape) -> bool) -> bool {
        holds(&self.shape)
            && match &self.shape {
                Shape::Held(inner, ..) | Shape::Integral(inner, _) => inner.all(holds),
                Shape::Sum(terms) | Shape::Product(terms) => terms.iter().all(|term| term.all(holds)),
                _ => true,
            }
    }
}

impl<'a> Shape<'a> {
    fn new(planner: &mut Planner<'a>, expr: Expr) -> Result<Self> {
        let node = planner.graph[expr].clone();
        let power = node.children().last().and_then(|&last| planner.graph.as_number(last));
        let power = power.filter(|power| power.fract() == 0.0 && (2.0..=MOST_POWER).contains(power));
        let mut terms = |all: &[Expr]| all.iter().map(|&part| Term::new(planner, part)).collect::<Result<Vec<_>>>();
        Ok(match (node, power) {
            (Node::Sum(all), _) => Shape::Sum(terms(&all)?),
            (Node::Product(all), _) => Shape::Product(terms(&all)?),
            (Node::Power([base, _]), Some(power)) => Shape::Product(terms(&vec![base; power as usize])?),
            (Node::Jet(jet), _) => Shape::Jet(Sampler::new(planner.solution, &jet)),
            (Node::At(inner, axis, Real(value)), _) => Shape::Held(Box::new(Term::new(planner, inner)?), axis, value),
            (Node::Integral(inner, axes), _) => Shape::Integral(Box::new(Term::new(planner, inner)?), axes),
            _ if planner.graph.has_field(expr) => Shape::Opaque,
            _ => Self::of_data(planner, expr)?,
        })
    }

    /// Data such as `sin(x + y + z)` are separated exactly by the rewriter.
    fn of_data(planner: &mut Planner<'a>, data: Expr) -> Result<Self> {
        let expanded = rewrite::expand(&mut planner.graph, planner.problem, &[data])?[0];
        let terms = rewrite::separate(&mut planner.graph, planner.problem, expanded).unwrap_or_default();
        let [term] = &terms[..] else { return Ok(Shape::Opaque) };
        let letters = || term.automaton.steps.iter().flat_map(|step| &step.edges).map(|edge| &edge.letter);
        if !term.slots.is_empty() || letters().any(|letter| !letter.integrals.is_empty()) {
            return Ok(Shape::Opaque);
        }
        let mut factors: Vec<Expr> = letters().filter_map(|letter| letter.data).collect();
        factors.sort();
        factors.dedup();
        let automaton = term.automaton.map(|_, letter| factors.binary_search(&letter.data?).ok());
        Ok(Shape::Data(automaton, factors.into_iter().map(|factor| planner.plan(factor)).collect::<Result<_>>()?))
    }
}

/// The largest parts of an expression that are data on a single axis, other than the axis itself.
pub fn one_axis_data(planner: &Planner, root: Expr) -> Vec<(AxisId, Expr)> {
    let graph = &planner.graph;
    let axis_of = |part: Expr| match graph.extent(part) {
        Extent::One(axis) if !matches!(graph[part], Node::Axis(_)) => Some(axis),
        _ => None,
    };
    let parts = graph.reachable_through(&[root], |part| axis_of(part).is_none());
    parts.into_iter().filter_map(|part| Some((axis_of(part)?, part))).collect()
}
