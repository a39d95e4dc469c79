//! What a separated expression is made of.

use crate::expr::{Expr, FieldId, Real};
use crate::rewrite::Automaton;

/// A multilinear operator applied to one monomial in the fields.
#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    /// Sorted, with repeats. Data that separate have none.
    pub slots: Vec<Slot>,
    pub automaton: Automaton<Letter>,
}

/// One operand of a term.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Slot {
    Field(FieldId),
    /// Data of several axes that do not separate. They act as a known field, and are never differentiated.
    Data(Expr),
}

/// What a term does on one axis: the product of `data`, each slot's action, and each integral.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Letter {
    /// A function of this axis alone.
    pub data: Option<Expr>,
    /// One for each slot.
    pub actions: Vec<Action>,
    /// Integral `k` is over this axis, of these data times the slots that are `Integrated(k)`.
    pub integrals: Vec<Option<Expr>>,
}

/// A derivative along one axis, and where it is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Action {
    pub order: usize,
    pub place: Place,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    /// At the axis's own coordinate.
    #[default]
    Free,
    Held(Real),
    /// Under one of the letter's integrals.
    Integrated(usize),
}

/// Why an expression is no sum of terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotSeparable {
    /// This part of it is not a polynomial in the fields.
    NotPolynomial(Expr),
    /// It has too many monomials or states.
    TooLarge,
}

impl Letter {
    /// Makes its data, and every action at a free place, one more integral along the axis.
    pub fn integrate(&mut self) {
        let free = self.actions.iter_mut().filter(|action| action.place == Place::Free);
        free.for_each(|action| action.place = Place::Integrated(self.integrals.len()));
        self.integrals.push(self.data.take());
    }
}
