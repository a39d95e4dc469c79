//! The loss contracted over pairs of terms, in any number of axes.
//!
//! The square of the residual is a sum over pairs of monomials. Each pair's product is again an automaton,
//! whose letters are *tables* of one-axis integrals with an entry for each tuple of terms. One sweep through
//! the automaton, entry by entry, multiplies the tables together.

mod bilinear;
mod multilinear;

use super::emitter::Emitter;
use super::{Factor, Line, Monomial, System};
use crate::program::{Buffer, Builder, Mode, Value};
use crate::rewrite::{Automaton, Edge, Step};
use std::collections::BTreeMap;

/// One kernel takes axes until it has this many edges. Longer ones spill registers and compile slowly;
/// shorter ones store the states more often.
const EDGES_IN_A_KERNEL: usize = 24;

pub fn emit(emitter: &mut Emitter, system: &System) {
    let mut products = multilinear::Products::default();
    for (index, left) in system.monomials.iter().enumerate() {
        for (other, right) in system.monomials.iter().enumerate() {
            match (left.fields.len(), right.fields.len()) {
                (0, 0) => emitter.offset += super::norm::of_data(system, emitter.lines).powi(2),
                (0, 1) => {}
                (1, 0 | 1) => bilinear::emit(emitter, left, right),
                _ if index > other => {}
                _ => products.emit(emitter, left, right, if index == other { 1.0 } else { 2.0 }),
            }
        }
    }
}

/// The arithmetic of the forward steps, roughly.
pub fn cost(system: &System, lines: &[Line], ranks: &[usize]) -> f64 {
    let pairs = system.monomials.iter().flat_map(|left| system.monomials.iter().map(move |right| (left, right)));
    pairs.map(|(left, right)| multilinear::cost(left, right, lines, ranks)).sum()
}

/// The reduced product of two monomials' automata. `table` names the integral of two factors at the same site,
/// with a sign, unless it is zero.
fn paired<T: Ord + Clone>(
    left: &Monomial,
    right: &Monomial,
    mut table: impl FnMut(usize, &Factor, &Factor) -> Option<(T, f64)>,
) -> Automaton<T> {
    let product =
        left.automaton.product(&right.automaton, |axis, a, b| (a.site == b.site).then(|| table(axis, a, b))?);
    let steps = product.steps.into_iter().map(|Step { left, right, edges }| {
        let edges = edges.into_iter().filter_map(|edge| {
            let (letter, sign) = edge.letter?;
            Some(Edge { from: edge.from, to: edge.to, letter, weight: sign * edge.weight })
        });
        Step { left, right, edges: edges.collect() }
    });
    Automaton { steps: steps.collect() }.reduced()
}

/// Adds to `total` the automaton's value at every entry of its tables, starting from `start` or else from 1.
fn sweep(emitter: &mut Emitter, automaton: &Automaton<Buffer>, start: Option<Buffer>, total: Buffer) {
    let count = automaton.steps[0].edges[0].letter.size();
    let mut stored: Vec<Buffer> = start.into_iter().collect();
    let mut rest = &automaton.steps[..];
    while !rest.is_empty() {
        let (mut builder, mut inputs) = (Builder::default(), stored.clone());
        let mut states = if stored.is_empty() { vec![builder.constant(1.0)] } else { builder.inputs(stored.len()) };
        let mut edges = 0;
        while let [step, later @ ..] = rest
            && (edges == 0 || edges + step.edges.len() <= EDGES_IN_A_KERNEL)
        {
            states = advance(&mut builder, &mut inputs, step, &states);
            (rest, edges) = (later, edges + step.edges.len());
        }
        stored =
            if rest.is_empty() { vec![total] } else { states.iter().map(|_| emitter.layout.buffer(count)).collect() };
        let mode = if rest.is_empty() { Mode::Add } else { Mode::Write };
        let outputs: Vec<_> = stored.iter().map(|&buffer| (buffer, mode)).collect();
        emitter.forward.map(builder.finish(&states), count, &inputs, &outputs);
    }
}

/// The states after one axis. The tables that it reads become inputs.
fn advance(builder: &mut Builder, inputs: &mut Vec<Buffer>, step: &Step<Buffer>, states: &[Value]) -> Vec<Value> {
    let mut tables = BTreeMap::new();
    let mut next = vec![builder.constant(0.0); step.right];
    for edge in &step.edges {
        let table = *tables.entry(edge.letter.range().start).or_insert_with(|| {
            inputs.push(edge.letter);
            builder.input()
        });
        let weighted = builder.scaled(edge.weight, table);
        let term = builder.multiply(states[edge.from], weighted);
        next[edge.to] = builder.add(next[edge.to], term);
    }
    next
}
