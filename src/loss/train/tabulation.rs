//! What the letters of an automaton mean in numbers, on one axis.

use super::chain::{Group, Passage, Stage};
use super::{Form, Formulation, Line, Link, Monomial, Role};
use crate::expr::{AxisId, Expr, Real};
use crate::linalg::{self, Matrix};
use crate::rewrite::{Action, Edge, Letter, Place};
use crate::tensor::{Core, compress};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

/// The rows and jets that some terms of a form share on one axis.
///
/// Without a test function the rows are the nodes, or one row if the form does not vary along the axis. With one,
/// each of its derivatives has rows for the places where it is read. A trial function that is read in the same
/// places has a jet for each derivative. Any other reading of it is *spread*, with a jet for each coefficient.
pub struct Tabulation<'a> {
    formulation: &'a Formulation,
    form: &'a Form,
    line: Rc<Line>,
    axis: AxisId,
    /// Each way to read the test function, with its first row.
    sections: Vec<(Action, usize)>,
    rows: usize,
    orders: Vec<usize>,
    spreads: bool,
}

/// How one letter reads the trial and test functions.
struct Reading {
    /// Where the rows lie.
    place: Place,
    section: Option<Action>,
    trial: Option<Action>,
}

impl<'a> Tabulation<'a> {
    pub fn new(
        formulation: &'a Formulation,
        form: &'a Form,
        terms: &[&Monomial],
        line: Rc<Line>,
        axis: AxisId,
    ) -> Self {
        let (sections, orders) = (Vec::new(), Vec::new());
        let mut this = Self { formulation, form, line, axis, sections, rows: 0, orders, spreads: false };
        for term in terms {
            for edge in &term.automaton.steps[axis].edges {
                let Reading { place, section, trial } = this.reading(term, &edge.letter);
                if let Some(section) = section.filter(|new| this.sections.iter().all(|(old, _)| old != new)) {
                    this.sections.push((section, this.rows));
                    this.rows += this.points(place);
                }
                match trial {
                    Some(trial) if !this.is_nodal(trial, place) => this.spreads = true,
                    Some(trial) if !this.orders.contains(&trial.order) => this.orders.push(trial.order),
                    _ => {}
                }
            }
        }
        if this.sections.is_empty() {
            this.rows = this.points(Place::Free);
        }
        this
    }

    fn action(&self, role: Role, action: Action) -> Action {
        let varies = self.formulation.axes(role).binary_search(&self.axis).is_ok();
        if varies { action } else { Action { order: 0, place: Place::Held(Real(self.line.basis.low())) } }
    }

    fn reading(&self, term: &Monomial, letter: &Letter) -> Reading {
        let find = |wanted: fn(&Role) -> bool| {
            term.slots.iter().position(wanted).map(|slot| self.action(term.slots[slot], letter.actions[slot]))
        };
        let test = find(|role| matches!(role, Role::Test(_)));
        let section = test.map(|test| match test.place {
            Place::Integrated(_) => Action { place: Place::Integrated(0), ..test },
            _ => test,
        });
        Reading {
            place: test.map_or(Place::Free, |test| test.place),
            section,
            trial: find(|role| matches!(role, Role::Trial(_))),
        }
    }

    fn has_nodes(&self, place: Place) -> bool {
        matches!(place, Place::Integrated(_))
            || (place == Place::Free && self.form.axes.binary_search(&self.axis).is_ok())
    }

    fn points(&self, place: Place) -> usize {
        if self.has_nodes(place) { self.line.roots.len() } else { 1 }
    }

    fn is_nodal(&self, trial: Action, rows: Place) -> bool {
        trial.place == rows && self.has_nodes(rows)
    }

    fn values(&self, action: Action) -> Matrix {
        match action.place {
            Place::Held(Real(point)) => self.line.values(&[point], action.order),
            _ => self.line.nodal[action.order].clone(),
        }
    }

    /// Derivatives are scaled to about 1, so that rounding an operator does not depend on units.
    fn scale(&self, order: usize) -> f64 {
        self.line.frequency().powi(order as i32)
    }

    /// `known` has the core of each slot that is neither trial nor test, and `data` the nodal values of factors.
    pub fn stage(&self, term: &Monomial, known: &[(usize, &Core)], data: &HashMap<Expr, Vec<f64>>) -> Stage {
        let step = &term.automaton.steps[self.axis];
        let jets = self.orders.len() + if self.spreads { self.line.size() } else { 0 };
        Stage {
            ranks: known.iter().map(|(_, core)| [core.left, core.right]).collect(),
            states: [step.left, step.right],
            size: self.rows * jets.max(1),
            stride: self.rows,
            passages: step.edges.iter().map(|edge| self.passage(term, edge, known, data)).collect(),
        }
    }

    fn passage(
        &self,
        term: &Monomial,
        edge: &Edge<Letter>,
        known: &[(usize, &Core)],
        data: &HashMap<Expr, Vec<f64>>,
    ) -> Passage {
        let (letter, line) = (&edge.letter, &self.line);
        let Reading { place, section, trial } = self.reading(term, letter);
        let mut groups: Vec<(Place, Group)> = Vec::new();
        let integrals = letter.integrals.iter().enumerate().map(|(k, data)| (Place::Integrated(k), data));
        for (at, factor) in integrals.chain([(Place::Free, &letter.data)]) {
            let factor = factor.map(|factor| &data[&factor]);
            let weight = |node: usize| match at {
                Place::Integrated(_) if at == place => line.basis.length() * line.roots[node],
                Place::Integrated(_) => line.basis.length() * line.rule.weights[node],
                _ if self.has_nodes(at) => line.roots[node],
                _ => 1.0,
            };
            let factors = (0..self.points(at)).map(|node| weight(node) * factor.map_or(1.0, |values| values[node]));
            groups.push((at, Group { factors: factors.collect(), slots: Vec::new() }));
        }
        let single = || Group { factors: vec![1.0], slots: Vec::new() };
        for (index, &(slot, core)) in known.iter().enumerate() {
            let action = self.action(term.slots[slot], letter.actions[slot]);
            let values = match term.slots[slot] {
                Role::Helper(_) if core.size == 1 => core.clone(),
                Role::Helper(_) => core.weighted(&line.roots.iter().map(|root| root.recip()).collect::<Vec<_>>()),
                _ => core.map(self.values(action).as_ref()),
            };
            if groups.iter().all(|(at, _)| *at != action.place) {
                groups.push((action.place, single()));
            }
            groups
                .iter_mut()
                .filter(|(at, _)| *at == action.place)
                .for_each(|(_, g)| g.slots.push((index, values.clone())));
        }
        let mut take = |wanted: Place| {
            groups.extract_if(.., |(at, _)| *at == wanted).next().map_or_else(single, |(_, group)| group)
        };
        let mut open = take(place);
        let (mut weight, mut offset, mut spread) = (edge.weight, 0, None);
        if let Some((section, first)) = self.sections.iter().find(|(each, _)| Some(*each) == section) {
            (weight, offset) = (weight * self.scale(section.order), *first);
        }
        match trial {
            Some(trial) if self.is_nodal(trial, place) => {
                weight *= self.scale(trial.order);
                offset += self.rows * self.orders.iter().take_while(|&&order| order != trial.order).count();
            }
            Some(trial) => {
                spread = Some((take(trial.place), self.values(trial)));
                offset += self.rows * self.orders.len();
            }
            None => {}
        }
        weight /= if self.form.per_volume { line.basis.length() } else { 1.0 };
        open.factors.iter_mut().for_each(|factor| *factor *= weight);
        let closed = groups.into_iter().map(|(_, group)| group).filter(|g| !g.slots.is_empty() || g.factors != [1.0]);
        Passage { from: edge.from, to: edge.to, closed: closed.collect(), spread, open, offset }
    }

    /// Each row's derivative of this order, or of its section's, for each function of the line.
    fn rows_of(&self, order: Option<usize>) -> Matrix {
        let mut rows = Matrix::zeros(self.rows, self.line.size());
        let whole = [(Action::default(), 0)];
        for &(section, first) in if self.sections.is_empty() { &whole[..] } else { &self.sections } {
            let values = match order {
                Some(order) if self.has_nodes(section.place) => &self.line.nodal[order] / self.scale(order),
                Some(_) => continue,
                None if self.has_nodes(section.place) => self.line.weighted(section.order) / self.scale(section.order),
                None => self.values(section) / self.scale(section.order),
            };
            rows.subrows_mut(first, values.nrows()).copy_from(values);
        }
        rows
    }

    /// The matrix from rows to the test function's coefficients, if there is one.
    pub fn test(&self) -> Option<Matrix> {
        (!self.sections.is_empty()).then(|| self.rows_of(None).transpose().to_owned())
    }

    /// The link with these coefficients, and as few jets for what is spread as its rank allows.
    pub fn link(&self, mut coefficients: Core) -> Link {
        let (rows, size, nodal) = (self.rows, self.line.size(), self.orders.len());
        let mut functionals = Matrix::zeros(size, 0);
        if self.spreads {
            let Core { left, right, .. } = coefficients;
            let spread = Matrix::from_fn(size, left * rows * right, |k, i| {
                coefficients.at(i % left, i / left % rows + rows * (nodal + k), i / (left * rows))
            });
            functionals = compress(spread.as_ref(), 4.0 * f64::EPSILON, size).0;
            let weights = linalg::multiply(functionals.transpose(), spread.as_ref());
            coefficients = Core::from_fn(left, rows * (nodal + functionals.ncols()), right, |a, i, b| {
                match (i / rows).checked_sub(nodal) {
                    Some(jet) => weights[(jet, a + left * (i % rows + rows * b))],
                    None => coefficients.at(a, i, b),
                }
            });
        }
        let derivatives: Vec<Matrix> = self.orders.iter().map(|&order| self.rows_of(Some(order))).collect();
        let jets = Matrix::from_fn(coefficients.size, size, |i, k| match derivatives.get(i / rows) {
            Some(values) => values[(i % rows, k)],
            None => functionals[(k, i / rows - nodal)],
        });
        Link { rows, coefficients, jets: Arc::new(jets), test: self.test().map(Arc::new) }
    }
}
