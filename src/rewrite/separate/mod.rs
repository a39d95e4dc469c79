//! From an expanded expression to one automaton for each monomial in the fields.

mod fragment;
mod polynomial;
mod term;
mod text;

pub use term::{Action, Letter, NotSeparable, Place, Slot, Term};
pub use text::describe;

use super::Interval;
use super::algebra::Algebra;
use crate::expr::{AxisId, Expr, Extent, Graph, Node};
use crate::problem::Problem;
use fragment::Fragment;
use polynomial::Polynomial;
use std::collections::{BTreeMap, HashMap, HashSet};

/// The highest power that is multiplied out.
const POWER_LIMIT: f64 = 16.0;
/// How far the terms of a power of data may exceed its value. Beyond this it stays whole: three digits.
const CANCELLATION_LIMIT: f64 = 1e3;

/// The terms whose sum is an expression from [`super::expand`], each with the fewest states.
pub fn separate(graph: &mut Graph, problem: &Problem, expr: Expr) -> Result<Vec<Term>, NotSeparable> {
    let mut builder = Builder { algebra: Algebra::new(graph, problem), whole: HashSet::new(), built: HashMap::new() };
    builder.find_whole_data(expr);
    for part in builder.algebra.graph.reachable_through(&[expr], |part| builder.is_compound(part)) {
        if builder.is_compound(part) {
            let polynomial = builder.compound(part)?;
            builder.built.insert(part, polynomial);
        }
    }
    let term = |(slots, mut fragment): (Vec<Slot>, Fragment)| {
        fragment.cover(0..problem.axes.len());
        let mut automaton = fragment.automaton.scaled(fragment.scale);
        for edge in automaton.steps.iter_mut().flat_map(|step| &mut step.edges) {
            edge.letter.actions.resize(slots.len(), Action::default());
        }
        Term { slots, automaton }
    };
    Ok(builder.operand(expr).0.into_iter().map(term).collect())
}

struct Builder<'a> {
    algebra: Algebra<'a>,
    /// The data that do not separate, in whole or in part.
    whole: HashSet<Expr>,
    built: HashMap<Expr, Polynomial>,
}

impl Builder<'_> {
    fn find_whole_data(&mut self, root: Expr) {
        let graph = &*self.algebra.graph;
        let mut not_pointwise = HashSet::new();
        let spread = |expr: Expr| graph.extent(expr) == Extent::Many;
        for expr in graph.reachable_through(&[root], spread).into_iter().filter(|&expr| spread(expr)) {
            let node = &graph[expr];
            let has_child_in = |set: &HashSet<Expr>| node.children().iter().any(|child| set.contains(child));
            if matches!(node, Node::Jet(_) | Node::Integral(..) | Node::Maximum(_)) || has_child_in(&not_pointwise) {
                not_pointwise.insert(expr);
            } else if has_child_in(&self.whole) || !self.separates(expr) {
                self.whole.insert(expr);
            }
        }
    }

    /// Whether data separate, given that their operands do.
    fn separates(&self, expr: Expr) -> bool {
        let Algebra { graph, problem, .. } = &self.algebra;
        let magnitude = |&expr: &Expr| Interval::of(graph, problem, expr).magnitude();
        match graph[expr] {
            Node::Sum(_) | Node::Product(_) => true,
            Node::Branch([test, ..]) => graph.extent(test) != Extent::Many,
            Node::Power([base, _]) => self.whole_power(expr).is_some_and(|power| {
                let parts = graph.reachable_through(&[base], |part| graph.extent(part) == Extent::Many);
                let sums =
                    parts.iter().filter(|&&e| matches!(graph[e], Node::Sum(_)) && graph.extent(e) == Extent::Many);
                let excess = sums.map(|sum| graph[*sum].children().iter().map(magnitude).sum::<f64>() / magnitude(sum));
                excess.fold(1.0, f64::max).powi(power as i32) <= CANCELLATION_LIMIT
            }),
            _ => false,
        }
    }

    fn whole_power(&self, expr: Expr) -> Option<usize> {
        let (_, exponent) = self.algebra.as_power(expr);
        (exponent.fract() == 0.0 && (2.0..=POWER_LIMIT).contains(&exponent)).then_some(exponent as usize)
    }

    /// Whether it is built from the polynomials of its operands.
    fn is_compound(&self, expr: Expr) -> bool {
        let graph = &*self.algebra.graph;
        graph.extent(expr) == Extent::Many
            && !matches!(graph[expr], Node::Jet(_) | Node::At(..))
            && !self.whole.contains(&expr)
    }

    fn compound(&mut self, expr: Expr) -> Result<Polynomial, NotSeparable> {
        match self.algebra.graph[expr].clone() {
            Node::Sum(terms) => Ok(Polynomial::sum(self.operands(&terms, |graph, like| graph.sum(like)))),
            Node::Product(factors) => {
                let factors = self.operands(&factors, |graph, like| graph.product(like));
                Polynomial::product(&mut self.algebra, factors)
            }
            Node::Power([base, _]) => {
                let power = self.whole_power(expr).ok_or(NotSeparable::NotPolynomial(expr))?;
                let factors = vec![self.operand(base); power];
                Polynomial::product(&mut self.algebra, factors)
            }
            Node::Integral(integrand, axes) => Ok(self.operand(integrand).integral(&self.algebra, &axes)),
            Node::Branch([test, below, at, above]) if !self.algebra.graph.has_field(test) => {
                self.choice(test, [below, at, above])
            }
            _ => Err(NotSeparable::NotPolynomial(expr)),
        }
    }

    /// The operands of a sum or product, after `join` has made one of all data on the same axis, and one
    /// of all that stay whole.
    fn operands(&mut self, all: &[Expr], join: fn(&mut Graph, Vec<Expr>) -> Expr) -> Vec<Polynomial> {
        let (mut operands, mut like) = (Vec::new(), BTreeMap::<Extent, Vec<Expr>>::new());
        for &expr in all {
            match self.algebra.graph.extent(expr) {
                Extent::Many if !self.whole.contains(&expr) => operands.push(self.operand(expr)),
                extent => like.entry(extent).or_default().push(expr),
            }
        }
        for group in like.into_values() {
            let joined = join(self.algebra.graph, group);
            operands.push(self.data(joined));
        }
        operands
    }

    fn operand(&mut self, expr: Expr) -> Polynomial {
        match self.algebra.graph[expr] {
            Node::Jet(_) | Node::At(..) => self.jet(expr),
            _ => self.built.get(&expr).cloned().unwrap_or_else(|| self.data(expr)),
        }
    }

    fn data(&mut self, expr: Expr) -> Polynomial {
        let (scale, rest) = self.algebra.coefficient(expr);
        let letter = Letter { data: Some(rest), ..Letter::default() };
        match self.algebra.graph.extent(rest) {
            Extent::Constant if self.algebra.graph.as_number(rest).is_some() => {
                Polynomial::monomial(None, Fragment::number(scale))
            }
            // A table read at a fixed place is a constant that only a kernel can evaluate.
            Extent::Constant => Polynomial::monomial(None, Fragment::word(scale, [(0, letter)])),
            Extent::One(axis) => Polynomial::monomial(None, Fragment::word(scale, [(axis, letter)])),
            Extent::Many => Polynomial::monomial(Some(Slot::Data(rest)), Fragment::number(scale)),
        }
    }

    fn jet(&self, mut expr: Expr) -> Polynomial {
        let mut actions = BTreeMap::<AxisId, Action>::new();
        while let Node::At(inner, axis, value) = self.algebra.graph[expr] {
            actions.entry(axis).or_default().place = Place::Held(value);
            expr = inner;
        }
        let Node::Jet(jet) = &self.algebra.graph[expr] else { unreachable!("after `expand`, `At` wraps only jets") };
        jet.orders.iter().for_each(|&(axis, order)| actions.entry(axis).or_default().order = order);
        let letters = actions.into_iter().map(|(axis, a)| (axis, Letter { actions: vec![a], ..Letter::default() }));
        Polynomial::monomial(Some(Slot::Field(jet.field)), Fragment::word(1.0, letters))
    }

    /// A choice as a sum of its branches, each cut off where it is not taken.
    fn choice(&mut self, test: Expr, branches: [Expr; 3]) -> Result<Polynomial, NotSeparable> {
        if self.is_compound(test) && self.algebra.graph.reachable(&[test]).iter().any(|&e| self.binds(e)) {
            return Err(NotSeparable::NotPolynomial(test));
        }
        let (zero, one) = (self.algebra.graph.number(0.0), self.algebra.graph.number(1.0));
        let mut terms = Vec::new();
        for (_, &branch) in branches.iter().enumerate().filter(|&(k, branch)| !branches[..k].contains(branch)) {
            let cut_off = |graph: &mut Graph, data: Expr| {
                let [below, at, above] = branches.map(|other| if other == branch { data } else { zero });
                graph.add(Node::Branch([test, below, at, above]))
            };
            let polynomial = self.operand(branch);
            terms.push(match self.algebra.graph.extent(test) {
                // The data go inside the choice, for they may be undefined where it is not taken.
                Extent::One(axis) => polynomial.map_data(axis, |data| cut_off(self.algebra.graph, data.unwrap_or(one))),
                _ => {
                    let indicator = cut_off(self.algebra.graph, one);
                    let factors = vec![polynomial, self.data(indicator)];
                    Polynomial::product(&mut self.algebra, factors)?
                }
            });
        }
        Ok(Polynomial::sum(terms))
    }

    fn binds(&self, expr: Expr) -> bool {
        matches!(self.algebra.graph[expr], Node::Integral(..) | Node::Maximum(_))
    }
}
