//! Sums of multilinear terms in fields, trial and test functions, and helpers.

use crate::expr::{AxisId, FieldId};
use crate::rewrite::{Action, Automaton, Letter};

/// What a slot of a term holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Current(FieldId),
    Trial(FieldId),
    Test(FieldId),
    Helper(usize),
}

#[derive(Clone)]
pub struct Monomial {
    pub slots: Vec<Role>,
    pub automaton: Automaton<Letter>,
}

impl Monomial {
    pub fn trial(&self) -> Option<FieldId> {
        self.slots.iter().find_map(|slot| if let Role::Trial(field) = slot { Some(*field) } else { None })
    }

    pub fn test(&self) -> Option<FieldId> {
        self.slots.iter().find_map(|slot| if let Role::Test(field) = slot { Some(*field) } else { None })
    }
}

#[derive(Clone)]
pub struct Form {
    pub terms: Vec<Monomial>,
    /// The axes along which it varies.
    pub axes: Vec<AxisId>,
    /// It is taken per unit volume, which keeps an integral over many axes in range.
    pub per_volume: bool,
}

impl Form {
    /// The weak form that integrates it against a field's test function.
    pub fn tested(&self, field: FieldId) -> Form {
        let mut terms = self.terms.clone();
        for Monomial { slots, automaton } in &mut terms {
            slots.push(Role::Test(field));
            for letter in automaton.steps.iter_mut().flat_map(|step| &mut step.edges).map(|edge| &mut edge.letter) {
                letter.actions.push(Action::default());
                letter.integrate();
            }
        }
        Form { terms, axes: Vec::new(), per_volume: true }
    }

    /// Adds a multiple of another form of the same kind.
    pub fn add(&mut self, factor: f64, other: &Form) {
        let scaled = |term: &Monomial| Monomial { automaton: term.automaton.clone().scaled(factor), ..term.clone() };
        self.terms.extend(other.terms.iter().map(scaled));
    }
}
