//! Polynomials in the slots, with an automaton for each coefficient.

use super::fragment::Fragment;
use super::{Action, Letter, NotSeparable, Place, Slot};
use crate::expr::{AxisId, Expr};
use crate::rewrite::algebra::Algebra;
use std::collections::BTreeMap;

/// The most edges in one product before it is reduced: about 100 MB.
const EDGE_LIMIT: usize = 1_000_000;
/// The most slots in one monomial.
const DEGREE_LIMIT: usize = 64;

#[derive(Clone, Default)]
pub(super) struct Polynomial(pub Vec<(Vec<Slot>, Fragment)>);

impl Polynomial {
    pub fn monomial(slot: Option<Slot>, fragment: Fragment) -> Self {
        Self(if fragment.is_zero() { Vec::new() } else { vec![(slot.into_iter().collect(), fragment)] })
    }

    pub fn sum(terms: impl IntoIterator<Item = Self>) -> Self {
        let mut like = BTreeMap::<Vec<Slot>, Vec<Fragment>>::new();
        for (slots, fragment) in terms.into_iter().flat_map(|term| term.0).filter(|term| !term.1.is_zero()) {
            like.entry(slots).or_default().push(fragment);
        }
        let sums = like.into_iter().map(|(slots, fragments)| (slots, Fragment::sum(fragments)));
        Self(sums.filter(|sum| !sum.1.is_zero()).collect())
    }

    /// Multiplies by halves, so that a product over `d` axes copies each step only `log d` times.
    pub fn product(algebra: &mut Algebra, mut factors: Vec<Self>) -> Result<Self, NotSeparable> {
        if factors.len() < 2 {
            return Ok(factors.pop().unwrap_or_else(|| Self::monomial(None, Fragment::number(1.0))));
        }
        factors.sort_by_key(|factor| factor.0.first().map(|term| term.1.first));
        let second = factors.split_off(factors.len() / 2);
        let (first, second) = (Self::product(algebra, factors)?, Self::product(algebra, second)?);
        let edges = |factor: &Self, axis| factor.0.iter().map(|term| term.1.edges(axis)).sum::<usize>();
        if (0..algebra.problem.axes.len()).map(|axis| edges(&first, axis) * edges(&second, axis)).sum::<usize>()
            > EDGE_LIMIT
        {
            return Err(NotSeparable::TooLarge);
        }
        let pairs = first.0.iter().flat_map(|a| second.0.iter().map(move |b| (a, b)));
        let mut products = pairs.map(|(a, b)| multiply(algebra, a, b)).collect::<Result<Vec<_>, _>>()?;
        products.retain(|product| !product.1.is_zero());
        Ok(if products.len() == 1 { Self(products) } else { Self::sum([Self(products)]) })
    }

    pub fn integral(mut self, algebra: &Algebra, axes: &[AxisId]) -> Self {
        for (slots, fragment) in &mut self.0 {
            for &axis in axes {
                fragment.edit(axis, |edge| {
                    let Letter { data, actions, .. } = &mut edge.letter;
                    actions.resize(slots.len(), Action::default());
                    if data.is_none() && actions.iter().all(|action| action.place != Place::Free) {
                        edge.weight *= algebra.problem.axes[axis].length();
                    } else {
                        edge.letter.integrate();
                    }
                });
            }
        }
        self
    }

    /// Changes the data of every letter on one axis.
    pub fn map_data(mut self, axis: AxisId, mut change: impl FnMut(Option<Expr>) -> Expr) -> Self {
        for (_, fragment) in &mut self.0 {
            fragment.edit(axis, |edge| edge.letter.data = Some(change(edge.letter.data)));
        }
        self
    }
}

type Monomial = (Vec<Slot>, Fragment);

fn multiply(algebra: &mut Algebra, (ours, a): &Monomial, (theirs, b): &Monomial) -> Result<Monomial, NotSeparable> {
    let mut slots = [&ours[..], theirs].concat();
    if slots.len() > DEGREE_LIMIT {
        return Err(NotSeparable::TooLarge);
    }
    slots.sort();
    let first: Vec<usize> = ours.iter().enumerate().map(|(k, s)| k + theirs.partition_point(|t| t < s)).collect();
    let second: Vec<usize> = theirs.iter().enumerate().map(|(k, t)| k + ours.partition_point(|s| s <= t)).collect();
    let product = a.clone().with_slots(&first).product(b.clone().with_slots(&second), |a, b| overlay(algebra, a, b));
    Ok((slots, product))
}

/// The product of two letters that act on different slots.
fn overlay(algebra: &mut Algebra, first: &Letter, second: &Letter) -> Letter {
    let mut letter = first.clone();
    letter.data = match (first.data, second.data) {
        (Some(a), Some(b)) => Some(algebra.product([a, b])).filter(|&data| algebra.graph.as_number(data) != Some(1.0)),
        (a, b) => a.or(b),
    };
    letter.actions.resize(first.actions.len().max(second.actions.len()), Action::default());
    for (target, &action) in letter.actions.iter_mut().zip(&second.actions) {
        match action.place {
            Place::Integrated(k) => *target = Action { place: Place::Integrated(first.integrals.len() + k), ..action },
            _ if action != Action::default() => *target = action,
            _ => {}
        }
    }
    letter.integrals.extend(&second.integrals);
    letter
}
