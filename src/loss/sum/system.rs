//! The equations as automata over the axes, before any basis is chosen.

use crate::expr::{FieldId, Real};
use crate::rewrite::Automaton;
use std::collections::BTreeMap;

/// An index into one axis's list of data.
pub type DataId = usize;

/// Where along one axis a residual is taken. Residuals at different sites are orthogonal, so the sum of all
/// the equations is one residual whose squared norm is the loss.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    /// A point, or else the whole axis.
    pub at: Option<Real>,
    /// Tells apart equations that hold in the same place.
    pub copy: usize,
}

/// What one axis does to one field's factor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reading {
    pub order: usize,
    pub place: Where,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Where {
    /// At the site.
    #[default]
    Here,
    Held(Real),
    /// Integrated over the axis, against data.
    Integral(Option<DataId>),
}

/// One axis's part in a product: data times a reading of each of the monomial's fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Factor {
    pub site: Site,
    pub data: Option<DataId>,
    pub readings: Vec<Reading>,
}

/// A multilinear operator on a product of fields. With no fields, it is data.
#[derive(Clone, Debug)]
pub struct Monomial {
    /// Sorted, with repeats.
    pub fields: Vec<FieldId>,
    pub automaton: Automaton<Factor>,
}

/// A weighted residual that is to vanish.
#[derive(Clone, Debug)]
pub struct System {
    /// Each equation's monomials. All of an equation's factors on one axis have the same site.
    pub equations: Vec<Vec<Monomial>>,
    /// The sum of all the equations, with one automaton for each product of fields.
    pub monomials: Vec<Monomial>,
}

impl System {
    pub fn new(equations: Vec<Vec<Monomial>>) -> System {
        let mut like = BTreeMap::<Vec<FieldId>, Vec<Automaton<Factor>>>::new();
        for monomial in equations.iter().flatten() {
            like.entry(monomial.fields.clone()).or_default().push(monomial.automaton.clone());
        }
        let merged = like.into_iter().map(|(fields, all)| Monomial { fields, automaton: total(&all) });
        System { monomials: merged.filter(|monomial| !monomial.automaton.is_zero()).collect(), equations }
    }

    /// Every factor on one axis, with the fields that it reads.
    pub fn factors(&self, axis: usize) -> impl Iterator<Item = (&Factor, &[FieldId])> {
        self.equations.iter().flatten().flat_map(move |monomial| {
            monomial.automaton.steps[axis].edges.iter().map(|edge| (&edge.letter, &monomial.fields[..]))
        })
    }

    /// The nonlinear equations, and the others.
    pub fn halves(&self) -> [System; 2] {
        let is_nonlinear = |equation: &Vec<Monomial>| equation.iter().any(|monomial| monomial.fields.len() > 1);
        <[_; 2]>::from(self.equations.iter().cloned().partition::<Vec<_>, _>(is_nonlinear)).map(System::new)
    }

    pub fn is_linear(&self) -> bool {
        self.monomials.iter().all(|monomial| monomial.fields.len() <= 1)
    }
}

/// The reduced sum, added in halves so that two faces for each of many axes never make one wide automaton.
fn total(all: &[Automaton<Factor>]) -> Automaton<Factor> {
    match all {
        [only] => only.clone().reduced(),
        _ => {
            let (first, second) = all.split_at(all.len() / 2);
            Automaton::sum(&[total(first), total(second)]).reduced()
        }
    }
}

/// Each product that an automaton sums, with its weight, or `None` if there are more than `most`.
pub fn words<L>(automaton: &Automaton<L>, most: usize) -> Option<Vec<(f64, Vec<&L>)>> {
    let mut paths = vec![(0, 1.0, Vec::new())];
    for step in &automaton.steps {
        let longer = paths.iter().flat_map(|(state, weight, letters)| {
            let leaving = step.edges.iter().filter(move |edge| edge.from == *state);
            leaving.map(move |edge| (edge.to, weight * edge.weight, [&letters[..], &[&edge.letter]].concat()))
        });
        paths = longer.take(most + 1).collect();
        if paths.len() > most {
            return None;
        }
    }
    Some(paths.into_iter().map(|(_, weight, letters)| (weight, letters)).collect())
}
