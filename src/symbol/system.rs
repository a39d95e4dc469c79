//! The equations that hold inside the box, linearised, as blocks whose short waves do not affect each other.

use super::ball::Ball;
use super::polynomial::Polynomial;
use crate::expr::{AxisId, Expr, FieldId, Graph, Jet, Node};
use crate::problem::Problem;
use crate::rewrite;
use num_complex::Complex64;
use std::collections::{BTreeMap, BTreeSet};

/// A determinant by minors doubles in cost with each field. Magnetohydrodynamics has 8.
const MOST_FIELDS: usize = 10;
/// `left = a + b - source` has its source this many nodes down.
const SOURCE_DEPTH: usize = 5;

/// Equations that share fields.
pub struct System {
    /// The blocks whose symbol is known.
    pub parts: Vec<Block>,
    /// All of them as one, if there are several and that is not too large.
    pub whole: Option<Block>,
}

/// Fields with the same axes, and their equations. Where masks pick among those, as many hold as there are fields.
pub struct Block {
    /// Sorted.
    pub fields: Vec<FieldId>,
    pub equations: Vec<usize>,
    pub terms: Vec<Term>,
}

/// The derivative of an equation by one jet.
#[derive(Clone)]
pub struct Term {
    pub equation: usize,
    pub jet: Jet,
    pub coefficient: Expr,
}

/// `graph` is a copy of the problem's, and gains the coefficients. Fields of under `fewest_axes` are left out.
pub fn systems(graph: &mut Graph, problem: &Problem, fewest_axes: usize) -> Vec<System> {
    let inside: Vec<usize> = (0..problem.equations.len()).filter(|&i| problem.equations[i].at.is_empty()).collect();
    let roots: Vec<Expr> =
        inside.iter().map(|&i| without_sources(graph, problem.equations[i].residual, SOURCE_DEPTH)).collect();
    // The solver meets the same fault, and knows its line.
    let roots = rewrite::differentiated(graph, problem, &roots).unwrap_or_default();
    let mut rows: Vec<Vec<Term>> =
        inside.iter().zip(roots).map(|(&i, root)| linearized(graph, problem, i, root)).collect();
    rows.retain(|terms| terms.iter().all(|term| problem.fields[term.jet.field].axes.len() >= fewest_axes));
    let is_in_reach = |block: &Block| (1..=MOST_FIELDS.min(block.equations.len())).contains(&block.fields.len());
    let system = |terms: Vec<Term>| match decoupled(&terms) {
        Some(parts) => System {
            parts: parts.into_iter().map(Block::new).collect(),
            whole: Some(Block::new(terms)).filter(is_in_reach),
        },
        None => System { parts: Some(Block::new(terms)).into_iter().filter(is_in_reach).collect(), whole: None },
    };
    coupled(rows, problem.fields.len()).into_iter().map(system).collect()
}

/// Whether an equation's mask holds at a point, or may hold anywhere.
pub fn holds(problem: &Problem, equation: usize, point: Option<&[f64]>) -> bool {
    let masked = problem.equations[equation].mask.zip(point);
    masked.is_none_or(|(mask, point)| problem.data_at(&problem.graph.evaluator(mask), point) != 0.0)
}

/// Sources are no part of the symbol, and may take long to differentiate.
fn without_sources(graph: &mut Graph, expr: Expr, depth: usize) -> Expr {
    let node = graph[expr].clone();
    match &node {
        _ if !graph.has_field(expr) => graph.number(0.0),
        Node::Sum(terms) if depth > 0 => {
            let terms: Vec<Expr> = terms.iter().map(|&term| without_sources(graph, term, depth - 1)).collect();
            graph.sum(terms)
        }
        Node::Product(factors) if depth > 0 && factors.iter().filter(|&&each| graph.has_field(each)).count() == 1 => {
            let node =
                node.map(|each| if graph.has_field(each) { without_sources(graph, each, depth - 1) } else { each });
            graph.add(node)
        }
        _ => expr,
    }
}

/// The terms in the fields with the most axes. A wave along all of those does not see a field, an integral or a held
/// value that lacks one. There are none if such a value lacks no axis, since its symbol is then no polynomial.
fn linearized(graph: &mut Graph, problem: &Problem, equation: usize, residual: Expr) -> Vec<Term> {
    let (mut terms, mut nonlocal) = (Vec::new(), Vec::new());
    for (leaf, coefficient) in rewrite::slopes(graph, problem, residual) {
        match &graph[leaf] {
            Node::Jet(jet) => terms.push(Term { equation, jet: jet.clone(), coefficient }),
            _ => nonlocal.push(leaf),
        }
    }
    let fields: BTreeSet<FieldId> = terms.iter().map(|term| term.jet.field).collect();
    let all = || fields.iter().map(|&field| &problem.fields[field].axes);
    let Some(axes) = all().max_by_key(|axes| axes.len()) else { return terms };
    let covers = |wide: &[AxisId], narrow: &[AxisId]| narrow.iter().all(|axis| wide.binary_search(axis).is_ok());
    let is_local = all().all(|own| covers(axes, own))
        && nonlocal.iter().all(|&leaf| !covers(&problem.free_axes(graph, leaf), axes));
    terms.retain(|term| is_local && problem.fields[term.jet.field].axes.len() == axes.len());
    terms
}

/// The terms of each set of rows that shared fields connect.
fn coupled(rows: Vec<Vec<Term>>, fields: usize) -> Vec<Vec<Term>> {
    let mut sets: Vec<usize> = (0..fields).collect();
    for row in &rows {
        let joined: BTreeSet<usize> = row.iter().map(|term| sets[term.jet.field]).collect();
        if let Some(&first) = joined.first().filter(|_| joined.len() > 1) {
            sets.iter_mut().filter(|set| joined.contains(set)).for_each(|set| *set = first);
        }
    }
    grouped(rows.into_iter().flatten(), |term| sets[term.jet.field])
}

/// If each equation differentiates one field, and each field has such an equation, their coupling is of lower order.
fn decoupled(terms: &[Term]) -> Option<Vec<Vec<Term>>> {
    let differentiated = terms.iter().filter(|term| !term.jet.orders.is_empty());
    let owners: BTreeMap<usize, FieldId> = differentiated.map(|term| (term.equation, term.jet.field)).collect();
    let owned: BTreeSet<FieldId> = owners.values().copied().collect();
    let is_own = |term: &Term| owners.get(&term.equation) == Some(&term.jet.field);
    let is_weak = |term: &Term| {
        term.jet.orders.is_empty() && owners.contains_key(&term.equation) && owned.contains(&term.jet.field)
    };
    let splits = owned.len() > 1 && terms.iter().all(|term| is_own(term) || is_weak(term));
    splits.then(|| grouped(terms.iter().filter(|term| is_own(term)).cloned(), |term| term.jet.field))
}

fn grouped(terms: impl Iterator<Item = Term>, key: impl Fn(&Term) -> usize) -> Vec<Vec<Term>> {
    let mut groups = BTreeMap::<usize, Vec<Term>>::new();
    terms.for_each(|term| groups.entry(key(&term)).or_default().push(term));
    groups.into_values().collect()
}

impl Block {
    fn new(terms: Vec<Term>) -> Self {
        let sorted = |key: fn(&Term) -> usize| terms.iter().map(key).collect::<BTreeSet<_>>().into_iter().collect();
        Self { fields: sorted(|term| term.jet.field), equations: sorted(|term| term.equation), terms }
    }

    /// The equations whose masks hold at a point, if they are as many as the fields.
    pub fn rows(&self, problem: &Problem, point: Option<&[f64]>) -> Option<Vec<usize>> {
        let rows = self.equations.iter().copied().filter(|&equation| holds(problem, equation, point));
        Some(rows.collect()).filter(|rows: &Vec<usize>| rows.len() == self.fields.len())
    }

    /// The highest order along each axis, summed over the fields: no wave has more roots along it.
    pub fn orders(&self, axes: usize) -> Vec<usize> {
        let mut orders = vec![vec![0; self.fields.len()]; axes];
        for Term { jet, .. } in &self.terms {
            let column = self.column(jet);
            jet.orders.iter().for_each(|&(axis, order)| orders[axis][column] = order.max(orders[axis][column]));
        }
        orders.iter().map(|orders| orders.iter().sum()).collect()
    }

    /// The symbol's determinant for `exp(λ·x/length + κ·wave·y)`, where `x` is along `axis` and `y` across it.
    /// `rows` are the equations that hold, and `values` the terms' coefficients.
    pub fn symbol(&self, rows: &[usize], values: &[Ball], axis: AxisId, length: f64, wave: &[Complex64]) -> Polynomial {
        let mut matrix = vec![vec![Polynomial::default(); rows.len()]; rows.len()];
        for (Term { equation, jet, .. }, &value) in self.terms.iter().zip(values) {
            let across = || jet.orders.iter().filter(|(other, _)| *other != axis);
            if across().all(|&(other, _)| wave[other] != Complex64::ZERO)
                && let Ok(row) = rows.binary_search(equation)
            {
                let factor: Complex64 = across().map(|&(other, order)| wave[other].powu(order as u32)).product();
                let powers = (jet.order(axis), jet.total_order() - jet.order(axis));
                matrix[row][self.column(jet)].add(powers, value * Ball::exact(factor / length.powi(powers.0 as i32)));
            }
        }
        Polynomial::determinant(matrix)
    }

    fn column(&self, jet: &Jet) -> usize {
        self.fields.partition_point(|&field| field < jet.field)
    }
}
