//! The residual at given fields, and its linearisation there, as automata whose letters are numbers at nodes.
//!
//! Each *summand* is one monomial's automaton with a tuple of terms put into its slots.

use super::tuples::{self, Slot};
use super::{Line, Monomial, Reading, Site, System};
use crate::expr::FieldId;
use crate::linalg::{self, Matrix};
use crate::tensor::Sum;
use crate::threads;
use std::collections::BTreeMap;
use std::ops::Range;

/// One summand on one axis takes about as long as this much arithmetic.
const SUMMAND_COST: f64 = 1e4;

struct Summand<'a> {
    monomial: &'a Monomial,
    multiplicity: f64,
    /// The filled slots, with the term in each.
    filled: Vec<(Slot, usize)>,
    /// The slot that is left for the direction of a linearisation.
    open: Option<usize>,
}

pub struct Summands<'a> {
    summands: Vec<Summand<'a>>,
    field: Option<FieldId>,
}

/// One axis's step.
pub struct Crossing {
    pub left: usize,
    pub right: usize,
    pub edges: Vec<Passage>,
    /// A column for each edge. The rows are the nodes of all the sites.
    pub values: Matrix,
    pub rows: BTreeMap<Site, Range<usize>>,
    /// What each reading of the open slot makes of the field's functions (columns) at a site's nodes.
    pub functions: BTreeMap<(Site, Reading), Matrix>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Passage {
    pub from: usize,
    pub to: usize,
    pub site: Site,
    /// Of the open slot, if there is one.
    pub reading: Reading,
}

impl Crossing {
    /// An edge's values at its own site.
    pub fn own(&self, edge: usize) -> &[f64] {
        &self.values.col_as_slice(edge)[self.rows[&self.edges[edge].site].clone()]
    }

    /// Each edge's image of each of `vectors`, side by side.
    pub fn applied(&self, vectors: &Matrix) -> Matrix {
        let read =
            self.functions.iter().map(|(key, functions)| (key, linalg::multiply(functions.as_ref(), vectors.as_ref())));
        let (read, count): (BTreeMap<_, _>, _) = (read.collect(), vectors.ncols());
        let mut all = Matrix::zeros(self.values.nrows(), self.edges.len() * count);
        for (index, edge) in self.edges.iter().enumerate() {
            let (own, read, rows) = (self.own(index), &read[&(edge.site, edge.reading)], &self.rows[&edge.site]);
            for vector in 0..count {
                let column = &mut all.col_as_slice_mut(index * count + vector)[rows.clone()];
                column.iter_mut().zip(own).zip(read.col_as_slice(vector)).for_each(|((entry, a), b)| *entry = a * b);
            }
        }
        all
    }
}

/// The rows that each site has in a [`Crossing`], and their total.
fn site_rows(system: &System, line: &Line, axis: usize) -> (BTreeMap<Site, Range<usize>>, usize) {
    let mut rows: BTreeMap<_, _> = system.factors(axis).map(|(it, _)| (it.site, 0..line.weights(it).len())).collect();
    let mut total = 0;
    for range in rows.values_mut() {
        (*range, total) = (total..total + range.end, total + range.end);
    }
    (rows, total)
}

impl<'a> Summands<'a> {
    /// The residual, or with a `field` its derivative by that field.
    pub fn new(monomials: &'a [Monomial], fields: &[Sum], field: Option<FieldId>) -> Self {
        let ranks: Vec<usize> = fields.iter().map(Sum::rank).collect();
        let mut summands = Vec::new();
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
                summands.extend(tuples::sorted(&slots, &ranks).into_iter().map(|tuple| Summand {
                    monomial,
                    multiplicity: times as f64 * tuples::multiplicity(&slots, tuple.iter().copied()),
                    filled: slots.iter().copied().zip(tuple).collect(),
                    open,
                }));
            }
        }
        Summands { summands, field }
    }

    /// Every axis's step.
    pub fn crossings(&self, system: &System, lines: &[Line], fields: &[Sum]) -> Vec<Crossing> {
        let cost = SUMMAND_COST * (self.summands.len() * lines.len()) as f64;
        threads::map(0..lines.len(), cost, |axis| self.crossing(system, lines, fields, axis))
    }

    pub fn crossing(&self, system: &System, lines: &[Line], fields: &[Sum], axis: usize) -> Crossing {
        let (line, first, last) = (&lines[axis], axis == 0, axis + 1 == lines.len());
        let (rows, height) = site_rows(system, line, axis);

        let (mut left, mut right) = (usize::from(first), usize::from(last));
        let mut read = BTreeMap::<(FieldId, Site, Reading), Matrix>::new();
        let mut places = BTreeMap::<Passage, usize>::new();
        let (mut edges, mut values, mut functions) = (Vec::new(), Vec::new(), BTreeMap::new());
        for Summand { monomial, multiplicity, filled, open } in &self.summands {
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
                let reading = open.map_or_else(Reading::default, |slot| factor.readings[slot]);
                if let Some(field) = self.field {
                    functions.entry((site, reading)).or_insert_with(|| line.reading(field, site.at, reading).clone());
                }
                let place = *places.entry(Passage { from, to, site, reading }).or_insert_with_key(|&passage| {
                    edges.push(passage);
                    values.resize(edges.len() * height, 0.0);
                    edges.len() - 1
                });
                linalg::add_scaled(&mut values[place * height..][rows[&site].clone()], 1.0, &weights);
            }
            (left, right) = (left + if first { 0 } else { step.left }, right + if last { 0 } else { step.right });
        }
        let values = linalg::View::from_column_major_slice(&values, height, edges.len()).to_owned();
        Crossing { left, right, edges, values, rows, functions }
    }
}
