//! Pairs with a nonlinear monomial. The slots are split in two halves; each half's products of factors are
//! formed at the nodes, and a table is one half's matrix against the other's.

use super::{paired, sweep};
use crate::expr::{FieldId, Real};
use crate::loss::sum::emitter::{Emitter, columns, entrywise};
use crate::loss::sum::tuples::{self, Slot};
use crate::loss::sum::{DataId, Factor, Line, Monomial, Reading};
use crate::program::{Mode, Shaped};
use crate::rewrite::Automaton;
use std::collections::BTreeMap;
use std::ops::Range;

/// One slot of a half: a field, how it is read, and whether it is in the class of the slot before it.
type Link = (FieldId, Reading, bool);

/// The products of some slots' factors at one site, with a column for each tuple of terms.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Half {
    axis: usize,
    at: Option<Real>,
    /// The left half carries the weights and both factors' data, and its tuples ascend. The right half's
    /// slots are listed from the last, and descend.
    data: Option<[Option<DataId>; 2]>,
    links: Vec<Link>,
}

/// A half's matrix, and where the columns start for each term of its newest slot.
#[derive(Clone)]
struct Formed {
    matrix: Shaped,
    starts: Vec<usize>,
}

/// The halves formed so far, which all pairs of monomials share.
#[derive(Default)]
pub struct Products(BTreeMap<Half, Formed>);

/// The product of two monomials, and its slots.
fn joined(left: &Monomial, right: &Monomial) -> (Automaton<(Factor, Factor)>, Vec<Slot>) {
    let fields = [&left.fields[..], &right.fields].concat();
    let product = paired(left, right, |_, a, b| Some(((a.clone(), b.clone()), 1.0)));
    let letters = || product.steps.iter().flat_map(|step| &step.edges).map(|edge| &edge.letter);
    let readings = |slot| letters().map(|(a, b)| a.readings.iter().chain(&b.readings).nth(slot)).collect::<Vec<_>>();
    let slots = tuples::slots(&tuples::classes(0..fields.len(), |slot| (fields[slot], readings(slot))), &fields);
    (product, slots)
}

/// The arithmetic of a pair's tables, roughly.
pub fn cost(left: &Monomial, right: &Monomial, lines: &[Line], ranks: &[usize]) -> f64 {
    let (product, slots) = joined(left, right);
    let depth = product.steps.iter().zip(lines).map(|(step, line)| step.edges.len() * line.rule.nodes.len());
    depth.sum::<usize>() as f64 * tuples::count(&slots, ranks)
}

impl Products {
    pub fn emit(&mut self, emitter: &mut Emitter, left: &Monomial, right: &Monomial, times: f64) {
        let (automaton, slots) = joined(left, right);
        if automaton.is_zero() {
            return;
        }
        let (first, second) = slots.split_at(slots.len() / 2);
        let (blocks, multiplicities) = staircase(&slots, emitter.ranks);
        let mut tables = BTreeMap::new();
        let automaton = automaton.map(|axis, (a, b)| {
            let readings = [&a.readings[..], &b.readings].concat();
            let half = |data, slots: Vec<&Slot>| {
                let tied = |place: usize| place > 0 && slots[place - 1].class == slots[place].class;
                let link = |(place, slot): (usize, &&Slot)| (slot.field, readings[slot.index], tied(place));
                Half { axis, at: a.site.at, data, links: slots.iter().enumerate().map(link).collect() }
            };
            let data = [a.data.min(b.data), a.data.max(b.data)];
            let halves = [half(Some(data), first.iter().collect()), half(None, second.iter().rev().collect())];
            *tables.entry(halves).or_insert_with_key(|halves| {
                let [rows, others] = halves.each_ref().map(|half| self.form(emitter, half, [a, b]).matrix);
                let (table, mut end) = (emitter.layout.buffer(multiplicities.len()), 0);
                for (first, second) in &blocks {
                    let part = table.part(end..end + first.len() * second.len());
                    emitter.forward.product(
                        part,
                        Mode::Write,
                        columns(others, second.clone()).transpose(),
                        columns(rows, first.clone()),
                    );
                    end += part.size();
                }
                table
            })
        });
        let start = emitter.constant(multiplicities);
        sweep(emitter, &automaton.scaled(times), Some(start), emitter.general);
    }

    fn form(&mut self, emitter: &mut Emitter, half: &Half, factors: [&Factor; 2]) -> Formed {
        if let Some(known) = self.0.get(half) {
            return known.clone();
        }
        let line = &emitter.lines[half.axis];
        let (&(field, reading, tied), earlier) = half.links.split_last().expect("a half has a slot");
        let rank = emitter.ranks[field];
        let formed = if earlier.is_empty() && half.data.is_none() {
            let values = emitter.constant_matrix(line.reading(field, half.at, reading).as_ref());
            Formed { matrix: emitter.product(values, emitter.factor(field, half.axis)), starts: (0..=rank).collect() }
        } else {
            let newest =
                self.form(emitter, &Half { data: None, links: vec![(field, reading, false)], ..*half }, factors).matrix;
            let before = if earlier.is_empty() {
                let weights = line.weights(factors[0]).iter().zip(line.weights(factors[1])).map(|(a, b)| a * b);
                Formed { matrix: emitter.constant(weights.collect()).matrix(newest.rows, 1), starts: Vec::new() }
            } else {
                self.form(emitter, &Half { links: earlier.to_vec(), ..*half }, factors)
            };
            let partners = |term: usize| match (tied, half.data.is_some()) {
                (false, _) => 0..before.matrix.columns,
                (true, true) => 0..before.starts[term + 1],
                (true, false) => before.starts[term]..before.matrix.columns,
            };
            let starts: Vec<usize> = (0..=rank).map(|end| (0..end).map(|term| partners(term).len()).sum()).collect();
            let matrix = emitter.layout.buffer(newest.rows * starts[rank]).matrix(newest.rows, starts[rank]);
            if earlier.is_empty() {
                emitter.forward.push(entrywise(matrix, [before.matrix.buffer.per_row(), newest.buffer.each()]));
            } else {
                for term in 0..rank {
                    let inputs = [
                        columns(newest, term..term + 1).buffer.per_row(),
                        columns(before.matrix, partners(term)).buffer.each(),
                    ];
                    emitter.forward.push(entrywise(columns(matrix, starts[term]..starts[term + 1]), inputs));
                }
            }
            Formed { matrix, starts }
        };
        self.0.insert(half.clone(), formed.clone());
        formed
    }
}

type Block = (Range<usize>, Range<usize>);

/// The blocks of a table, as columns of the left half against columns of the right, and each entry's
/// multiplicity. Where a class spans both halves, only the blocks with ascending terms are needed.
fn staircase(slots: &[Slot], ranks: &[usize]) -> (Vec<Block>, Vec<f64>) {
    let (first, second) = slots.split_at(slots.len() / 2);
    let left = tuples::sorted(first, ranks);
    // Read backwards, both in its slots and in its terms, the right half ascends too.
    let backwards: Vec<Slot> = second.iter().rev().copied().collect();
    let mirror = |tuple: &Vec<usize>| {
        second.iter().zip(tuple.iter().rev()).map(|(slot, term)| ranks[slot.field] - 1 - term).collect()
    };
    let right: Vec<Vec<usize>> = tuples::sorted(&backwards, ranks).iter().rev().map(mirror).collect();
    let last = first.len() - 1;
    let blocks: Vec<Block> = if first[last].class == second[0].class {
        let before = |term: usize| left.partition_point(|tuple| tuple[last] < term);
        let block =
            |term| (before(term)..before(term + 1), right.partition_point(|tuple| tuple[0] < term)..right.len());
        (0..ranks[second[0].field]).map(block).collect()
    } else {
        vec![(0..left.len(), 0..right.len())]
    };
    let mut multiplicities = Vec::new();
    for (first, second) in &blocks {
        for a in &left[first.clone()] {
            multiplicities
                .extend(right[second.clone()].iter().map(|b| tuples::multiplicity(slots, a.iter().chain(b).copied())));
        }
    }
    (blocks, multiplicities)
}
