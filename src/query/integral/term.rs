//! An integrand in many axes, taken apart as far as its parts have a low rank.

use crate::expr::{AxisId, Expr, Node, Real};
use crate::project::cross::Pointwise;
use crate::query::plan::Planner;
use crate::query::{Query, Result};
use crate::rewrite::{self, Automaton};

/// A higher power is interpolated.
const MOST_POWER: f64 = 8.0;

pub enum Term<'a> {
    /// A jet, or anything that varies along one axis at most.
    Leaf(Query<'a>),
    /// Separated data. A letter is an index into the one-axis factors, or `None` for 1.
    Data(Automaton<Option<usize>>, Vec<Query<'a>>),
    Held(Box<Term<'a>>, AxisId, f64),
    Integral(Box<Term<'a>>, Vec<AxisId>),
    Sum(Vec<Term<'a>>),
    /// Each factor with its power.
    Product(Vec<(Term<'a>, usize)>),
    /// Any other function of the coordinates and the inputs.
    Opaque {
        code: Box<Pointwise>,
        inputs: Vec<Term<'a>>,
        expr: Expr,
    },
}

impl<'a> Term<'a> {
    pub fn new(planner: &mut Planner<'a>, expr: Expr) -> Result<Self> {
        let node = planner.graph[expr].clone();
        if matches!(node, Node::Jet(_)) || planner.problem.free_axes(&planner.graph, expr).len() <= 1 {
            return Ok(Term::Leaf(planner.plan(expr)?));
        }
        let power = node.children().last().and_then(|&last| planner.graph.as_number(last));
        let power = power.filter(|power| power.fract() == 0.0 && (2.0..=MOST_POWER).contains(power));
        Ok(match (node, power) {
            (Node::Sum(all), _) => Term::Sum(Self::each(planner, &all)?),
            (Node::Product(all), _) => {
                Term::Product(Self::each(planner, &all)?.into_iter().map(|factor| (factor, 1)).collect())
            }
            (Node::Power([base, _]), Some(power)) => Term::Product(vec![(Self::new(planner, base)?, power as usize)]),
            (Node::At(inner, axis, Real(value)), _) => Term::Held(Box::new(Self::new(planner, inner)?), axis, value),
            (Node::Integral(inner, axes), _) => Term::Integral(Box::new(Self::new(planner, inner)?), axes),
            _ if planner.graph.has_field(expr) => Self::opaque(planner, expr)?,
            _ => Self::data(planner, expr)?,
        })
    }

    /// Itself and all that it is made of.
    pub fn terms(&self) -> Vec<&Self> {
        let inner: Vec<&Self> = match self {
            Term::Held(inner, ..) | Term::Integral(inner, _) => inner.terms(),
            Term::Product(factors) => factors.iter().flat_map(|(factor, _)| factor.terms()).collect(),
            Term::Sum(terms) | Term::Opaque { inputs: terms, .. } => terms.iter().flat_map(Self::terms).collect(),
            Term::Leaf(_) | Term::Data(..) => Vec::new(),
        };
        inner.into_iter().chain([self]).collect()
    }

    fn each(planner: &mut Planner<'a>, all: &[Expr]) -> Result<Vec<Self>> {
        all.iter().map(|&part| Self::new(planner, part)).collect()
    }

    fn opaque(planner: &mut Planner<'a>, expr: Expr) -> Result<Self> {
        let mut inputs = planner.inputs(expr);
        inputs.retain(|&input| !matches!(planner.graph[input], Node::Axis(_)));
        Ok(Term::Opaque {
            code: Box::new(Pointwise::new(&planner.graph, planner.problem, expr, &inputs)?),
            inputs: Self::each(planner, &inputs)?,
            expr,
        })
    }

    /// Data such as `sin(x + y + z)` are separated exactly by the rewriter.
    fn data(planner: &mut Planner<'a>, data: Expr) -> Result<Self> {
        let expanded = rewrite::expand(&mut planner.graph, planner.problem, &[data])?[0];
        let terms = rewrite::separate(&mut planner.graph, planner.problem, expanded).unwrap_or_default();
        let [term] = &terms[..] else { return Self::opaque(planner, data) };
        let letters = || term.automaton.steps.iter().flat_map(|step| &step.edges).map(|edge| &edge.letter);
        if !term.slots.is_empty() || letters().any(|letter| !letter.integrals.is_empty()) {
            return Self::opaque(planner, data);
        }
        let mut factors: Vec<Expr> = letters().filter_map(|letter| letter.data).collect();
        factors.sort();
        factors.dedup();
        let automaton = term.automaton.map(|_, letter| factors.binary_search(&letter.data?).ok());
        Ok(Term::Data(automaton, factors.into_iter().map(|factor| planner.plan(factor)).collect::<Result<_>>()?))
    }
}
