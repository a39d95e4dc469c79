//! The residual at given fields, and its linearisation there, as automata whose letters are numbers at nodes.
//!
//! Each *strand* is one monomial's automaton with a tuple of terms put into its slots.

use super::tuples::{self, Slot};
use super::{Line, Monomial, Reading, Site, System};
use crate::expr::FieldId;
use crate::linalg::{self, Matrix};
use crate::tensor::Sum;
use std::collections::BTreeMap;
use std::ops::Range;

struct Strand<'a> {
    monomial: &'a Monomial,
    multiplicity: f64,
    /// The filled slots, with the term in each.
    filled: Vec<(Slot, usize)>,
    /// The slot that is left for the direction of a linearisation.
    open: Option<usize>,
}

pub struct Strands<'a> {
    strands: Vec<Strand<'a>>,
    field: Option<FieldId>,
}

/// One axis's step. An edge holds a column if no slot is open, or else one for each of the field's functions.
pub struct Crossing {
    pub left: usize,
    pub right: usize,
    pub edges: Vec<Passage>,
    /// The edges' columns side by side. The rows are the nodes of all the sites.
    pub values: Matrix,
    pub width: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Passage {
    pub from: usize,
    pub to: usize,
    pub site: Site,
}

/// The rows that each site has in a [`Crossing`], and their total.
pub fn site_rows(system: &System, line: &Line, axis: usize) -> (BTreeMap<Site, Range<usize>>, usize) {
    let mut rows: BTreeMap<_, _> = system.factors(axis).map(|(it, _)| (it.site, 0..line.weights(it).len())).collect();
    let mut total = 0;
    for range in rows.values_mut() {
        (*range, total) = (total..total + range.end, total + range.end);
    }
    (rows, total)
}

impl<'a> Strands<'a> {
    /// The residual, or with a `field` its derivative by that field.
    pub fn new(monomials: &'a [Monomial], fields: &[Sum], field: Option<FieldId>) -> Self {
        let ranks: Vec<usize> = fields.iter().map(Sum::rank).collect();
        let mut strands = Vec::new();
        for monomial in monomials {
            let edges = || monomial.automaton.steps.iter().flat_map(|step| &step.edges);
            let key = |slot: usize| {
                (monomial.fields[slot], edges().map(|edge| edge.letter.readings[slot]).collect::<Vec<_>>())
            };
            let all = 0..monomial.fields.len();
            let classes = tuples::classes(all.clone(), key).into_iter();
            let openings: Vec<(Option<usize>, usize)> = match field {
                None => vec![(None, 1)],
                Some(field) => {
                    classes.filter(|it| monomial.fields[it[0]] == field).map(|it| (Some(it[0]), it.len())).collect()
                }
            };
            for (open, times) in openings {
                let slots = tuples::slots(
                    &tuples::classes(all.clone().filter(|&slot| Some(slot) != open), key),
                    &monomial.fields,
                );
                strands.extend(tuples::sorted(&slots, &ranks).into_iter().map(|tuple| Strand {
                    monomial,
                    multiplicity: times as f64 * tuples::multiplicity(&slots, tuple.iter().copied()),
                    filled: slots.iter().copied().zip(tuple).collect(),
                    open,
                }));
            }
        }
        Strands { strands, field }
    }

    pub fn crossing(&self, system: &System, lines: &[Line], fields: &[Sum], axis: usize) -> Crossing {
        let (line, first, last) = (&lines[axis], axis == 0, axis + 1 == lines.len());
        let (rows, height) = site_rows(system, line, axis);
        let width = self.field.map_or(1, |field| line.size(field));
        let (mut left, mut right) = (usize::from(first), usize::from(last));
        let mut read = BTreeMap::<(FieldId, Site, Reading), Matrix>::new();
        let mut places = BTreeMap::<Passage, usize>::new();
        let (mut edges, mut values) = (Vec::new(), Vec::new());
        for Strand { monomial, multiplicity, filled, open } in &self.strands {
            let step = &monomial.automaton.steps[axis];
            for edge in &step.edges {
                let (factor, site) = (&edge.letter, edge.letter.site);
                let scale = edge.weight * if first { *multiplicity } else { 1.0 };
                let mut weights: Vec<f64> = line.weights(factor).iter().map(|weight| scale * weight).collect();
                for &(Slot { index, field, .. }, term) in filled {
                    let terms =
                        read.entry((field, site, factor.readings[index])).or_insert_with_key(|&(.., reading)| {
                            linalg::multiply(
                                line.reading(field, site.at, reading).as_ref(),
                                fields[field].factors[axis].as_ref(),
                            )
                        });
                    weights.iter_mut().zip(terms.col_as_slice(term)).for_each(|(weight, value)| *weight *= value);
                }
                let (from, to) = (if first { 0 } else { left + edge.from }, if last { 0 } else { right + edge.to });
                let place = *places.entry(Passage { from, to, site }).or_insert_with_key(|&passage| {
                    edges.push(passage);
                    values.resize(edges.len() * width * height, 0.0);
                    edges.len() - 1
                });
                let functions = open.map(|slot| line.reading(monomial.fields[slot], site.at, factor.readings[slot]));
                for (k, column) in values[place * width * height..].chunks_exact_mut(height).take(width).enumerate() {
                    let column = &mut column[rows[&site].clone()];
                    match functions.map(|functions| functions.col_as_slice(k)) {
                        Some(function) => {
                            column.iter_mut().zip(&weights).zip(function).for_each(|((sum, a), b)| *sum += a * b)
                        }
                        None => linalg::add_scaled(column, 1.0, &weights),
                    }
                }
            }
            (left, right) = (left + if first { 0 } else { step.left }, right + if last { 0 } else { step.right });
        }
        let values = linalg::View::from_column_major_slice(&values, height, edges.len() * width).to_owned();
        Crossing { left, right, edges, values, width }
    }
}
