//! The terms of a product of sums. Where several slots hold the same thing, only sorted tuples of their terms
//! are kept: the square of a sum of 30 terms has 465 distinct ones, and its square 40,920.

use crate::expr::FieldId;

/// The slots in classes of those that can be exchanged, smallest class first. `key` says what a slot holds.
pub fn classes<K: PartialEq>(slots: impl IntoIterator<Item = usize>, key: impl Fn(usize) -> K) -> Vec<Vec<usize>> {
    let mut classes: Vec<(K, Vec<usize>)> = Vec::new();
    for slot in slots {
        let own = key(slot);
        match classes.iter_mut().find(|(other, _)| *other == own) {
            Some((_, members)) => members.push(slot),
            None => classes.push((own, vec![slot])),
        }
    }
    classes.sort_by_key(|(_, members)| members.len());
    classes.into_iter().map(|(_, members)| members).collect()
}

/// One slot of a tuple, in the order that [`classes`] gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    /// Its place among the monomial's slots.
    pub index: usize,
    pub field: FieldId,
    /// Slots of one class have ascending terms.
    pub class: usize,
}

pub fn slots(classes: &[Vec<usize>], fields: &[FieldId]) -> Vec<Slot> {
    let members =
        classes.iter().enumerate().flat_map(|(class, members)| members.iter().map(move |&index| (class, index)));
    members.map(|(class, index)| Slot { index, field: fields[index], class }).collect()
}

/// Every tuple of terms that ascends within each class, with the last slot slowest.
pub fn sorted(slots: &[Slot], ranks: &[usize]) -> Vec<Vec<usize>> {
    let mut tuples = vec![Vec::new()];
    for (place, slot) in slots.iter().enumerate() {
        let tied = place > 0 && slots[place - 1].class == slot.class;
        let extended = (0..ranks[slot.field]).flat_map(|term| {
            let fitting = tuples.iter().filter(move |tuple: &&Vec<usize>| !tied || tuple[place - 1] <= term);
            fitting.map(move |tuple| [&tuple[..], &[term]].concat())
        });
        tuples = extended.collect();
    }
    tuples
}

/// How many tuples [`sorted`] gives.
pub fn count(slots: &[Slot], ranks: &[usize]) -> f64 {
    let of_class =
        |class: &[Slot]| (0..class.len()).map(|k| (ranks[class[0].field] + k) as f64 / (k + 1) as f64).product::<f64>();
    slots.chunk_by(|a, b| a.class == b.class).map(of_class).product()
}

/// How many tuples a sorted one stands for.
pub fn multiplicity(slots: &[Slot], tuple: impl IntoIterator<Item = usize>) -> f64 {
    let (mut total, mut last, mut in_class, mut in_run) = (1.0, None, 0.0, 0.0);
    for (slot, term) in slots.iter().zip(tuple) {
        in_class = if last.is_some_and(|(class, _)| class == slot.class) { in_class + 1.0 } else { 1.0 };
        in_run = if last == Some((slot.class, term)) { in_run + 1.0 } else { 1.0 };
        (total, last) = (total * in_class / in_run, Some((slot.class, term)));
    }
    total
}
