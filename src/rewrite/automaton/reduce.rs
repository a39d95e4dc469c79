//! Reduction to the fewest states, by sparse elimination.
//!
//! Letters and states have no common unit, so a QR or SVD, which compares unlike entries, would drop a
//! coefficient of 1e-20 beside one of 1. Here an entry is only ever compared with the numbers that were
//! added to make it. The states that stay are the original ones, so the steps stay sparse.

use super::{Automaton, Edge, Step};
use crate::linalg::Extremes;
use std::mem::{swap, take};

/// A sum this far below its terms is rounding error. Products over hundreds of axes gather about a tenth of it.
const CANCELLED: f64 = 1e-13;
/// A sum this far below its terms is too inexact to divide by: that would cost three digits.
const LEAST_PIVOT: f64 = 1e-3;

impl<L: Ord + Clone> Automaton<L> {
    /// The same sum with the fewest states, if distinct letters are independent.
    pub fn reduced(mut self) -> Self {
        for _direction in 0..2 {
            for axis in 0..self.steps.len() {
                merge_parallel_edges(&mut self.steps[axis]);
                if let [step, next, ..] = &mut self.steps[axis..] {
                    drop_dependent_states(step, next);
                }
            }
            self.reverse();
        }
        self
    }

    fn reverse(&mut self) {
        self.steps.reverse();
        for step in &mut self.steps {
            swap(&mut step.left, &mut step.right);
            step.edges.iter_mut().for_each(|edge| swap(&mut edge.from, &mut edge.to));
        }
    }
}

/// Leaves the edges sorted by `(from, letter, to)`.
fn merge_parallel_edges<L: Ord>(step: &mut Step<L>) {
    step.edges.sort_by(|a, b| (a.from, &a.letter, a.to).cmp(&(b.from, &b.letter, b.to)));
    for parallel in step.edges.chunk_by_mut(|a, b| (a.from, a.to, &a.letter) == (b.from, b.to, &b.letter)) {
        let (mut total, mut size) = (0.0, 0.0);
        for weight in parallel.iter_mut().map(|edge| take(&mut edge.weight)) {
            (total, size) = (total + weight, size + weight.abs());
        }
        parallel[0].weight = if cancelled(total, size) { 0.0 } else { total };
    }
    step.edges.retain(|edge| edge.weight != 0.0);
}

fn cancelled(total: f64, size: f64) -> bool {
    total.is_finite() && total.abs() <= CANCELLED * size
}

/// Replaces each state between two steps that is a combination of the others, seen from the left.
fn drop_dependent_states<L: Ord + Clone>(step: &mut Step<L>, next: &mut Step<L>) {
    if step.right == 1 && !step.edges.is_empty() {
        return;
    }
    let mut columns = vec![Vec::new(); step.right];
    let rows = step.edges.chunk_by(|a, b| (a.from, &a.letter) == (b.from, &b.letter));
    for (index, row) in rows.enumerate() {
        row.iter().for_each(|edge| columns[edge.to].push(Entry::exact(index, edge.weight)));
    }
    let combinations = dependencies(columns, step.edges.len());

    let mut kept = 0;
    let mut renumber = |stays: bool| {
        kept += usize::from(stays);
        kept.saturating_sub(1)
    };
    let numbers: Vec<usize> = combinations.iter().map(|combination| renumber(combination.is_none())).collect();
    (step.right, next.left) = (kept, kept);
    step.edges.retain(|edge| combinations[edge.to].is_none());
    step.edges.iter_mut().for_each(|edge| edge.to = numbers[edge.to]);
    for edge in take(&mut next.edges) {
        match &combinations[edge.from] {
            None => next.edges.push(Edge { from: numbers[edge.from], ..edge }),
            Some(shares) => next.edges.extend(shares.iter().map(|share| Edge {
                from: numbers[share.index],
                weight: share.value * edge.weight,
                ..edge.clone()
            })),
        }
    }
}

/// An entry of a sparse vector, with the sum of the magnitudes that went into it.
#[derive(Clone, Copy)]
struct Entry {
    index: usize,
    value: f64,
    size: f64,
}

impl Entry {
    fn exact(index: usize, value: f64) -> Self {
        Self { index, value, size: value.abs() }
    }

    fn quality(&self) -> f64 {
        self.value.abs() / self.size
    }
}

/// A column with the earlier pivots' rows eliminated, and the original columns that it is made of.
struct Pivot {
    value: f64,
    column: Vec<Entry>,
    recipe: Vec<Entry>,
}

/// For each column that depends on the others, its share of each column that stays.
fn dependencies(mut columns: Vec<Vec<Entry>>, rows: usize) -> Vec<Option<Vec<Entry>>> {
    let mut order: Vec<usize> = (0..columns.len()).collect();
    order.sort_by_key(|&state| columns[state].len());
    let mut combinations = vec![None; columns.len()];
    let (mut pivots, mut pivot_of_row) = (Vec::<Pivot>::new(), vec![None; rows]);
    for state in order {
        let (mut column, mut shares) = (take(&mut columns[state]), Vec::new());
        let earliest = |column: &[Entry]| {
            column.iter().filter_map(|entry| Some((pivot_of_row[entry.index]?, *entry))).min_by_key(|found| found.0)
        };
        while let Some((pivot, entry)) = earliest(&column) {
            let pivot: &Pivot = &pivots[pivot];
            add_scaled(&mut column, -entry.value / pivot.value, &pivot.column);
            column.retain(|other| other.index != entry.index);
            add_scaled(&mut shares, entry.value / pivot.value, &pivot.recipe);
        }
        match column.iter().copied().argmax(|entry| entry.quality()) {
            None => combinations[state] = Some(shares),
            Some(best) if best.quality() >= LEAST_PIVOT => {
                let mut recipe = vec![Entry::exact(state, 1.0)];
                add_scaled(&mut recipe, -1.0, &shares);
                pivot_of_row[best.index] = Some(pivots.len());
                pivots.push(Pivot { value: best.value, column, recipe });
            }
            Some(_) => {}
        }
    }
    combinations
}

/// `target += factor * source`, without the entries that cancel.
fn add_scaled(target: &mut Vec<Entry>, factor: f64, source: &[Entry]) {
    let scaled = |entry: &Entry| Entry { value: factor * entry.value, size: factor.abs() * entry.size, ..*entry };
    target.extend(source.iter().map(scaled));
    target.sort_by_key(|entry| entry.index);
    target.dedup_by(|later, first| {
        let same = later.index == first.index;
        if same {
            (first.value, first.size) = (first.value + later.value, first.size + later.size);
        }
        same
    });
    target.retain(|entry| !cancelled(entry.value, entry.size));
}
