//! The elements' Gram matrices over the kept axes, summed one axis at a time.

use super::cells::{Cells, Part, combinations};
use super::{Averaged, Modes};
use crate::expr::{AxisId, FieldId};
use crate::linalg::{self, Matrix, View, ViewMut};
use crate::loss::grid::{Action, GridLoss, Nodes};
use std::collections::BTreeMap;
use std::ops::Range;

/// A block of an element's matrix `B`, where the Gram matrix is `B + Bᵀ`.
pub struct Term {
    /// Where its rows' and its columns' variables start in the element.
    pub starts: [usize; 2],
    /// Which of the modes' couplings multiplies it.
    pub signature: usize,
    pub rows: usize,
    pub values: Vec<f64>,
}

/// A probe along one kept axis, on one run of nodes: weighted values (rows) of one piece's shapes (columns).
struct Strip {
    piece: usize,
    nodes: Range<usize>,
    values: Matrix,
}

/// A term on its way: its shape is `[i₁, j₁, i₂, j₂, …]`, for shapes `i` of one probe and `j` of the other.
struct Sum<'a> {
    shape: Vec<[usize; 2]>,
    /// Contracted along all but the last axis, and merged where that axis's strips are the same.
    pending: Vec<([&'a Strip; 2], Vec<f64>)>,
    values: Vec<f64>,
}

/// Each probe's strips along each kept axis, by the axis, the field, the action, and whether the patch spans it.
pub struct Strips(BTreeMap<(AxisId, FieldId, Action, bool), Vec<Strip>>);

/// Two probes of a patch on one cell, with their strips along each kept axis.
type Pair<'a> = (&'a Averaged, [usize; 2], Vec<[&'a Strip; 2]>);

/// What one element's terms are summed from, by their starts and their signature.
#[derive(Default)]
pub struct Recipe<'a>(BTreeMap<([usize; 2], usize), Vec<Pair<'a>>>);

impl Strips {
    pub fn new(loss: &GridLoss, patches: &[Averaged], cells: &Cells) -> Self {
        let kept = cells.kept;
        let mut known = BTreeMap::new();
        for (patch, &axis) in patches.iter().flat_map(|patch| kept.iter().map(move |axis| (patch, axis))) {
            for probe in &patch.probes {
                let (action, spans) = (probe.actions[axis], patch.axes.contains(&axis));
                let build = || strips(cells, &loss.nodes[axis], axis, probe.field, action, spans);
                known.entry((axis, probe.field, action, spans)).or_insert_with(build);
            }
        }
        Self(known)
    }

    /// One for each element, among them those that it adds to `cells`.
    pub fn recipes<'a>(&'a self, patches: &'a [Averaged], cells: &mut Cells, modes: &mut Modes) -> Vec<Recipe<'a>> {
        let (kept, known) = (cells.kept, &self.0);
        let mut recipes: Vec<Recipe> = Vec::new();
        for patch in patches.iter().filter(|patch| !patch.probes.is_empty()) {
            let along = |probe: usize, axis: AxisId| {
                let probe = &patch.probes[probe];
                &known[&(axis, probe.field, probe.actions[axis], patch.axes.contains(&axis))]
            };
            let pairs = (0..patch.probes.len()).flat_map(|second| (0..=second).map(move |first| [first, second]));
            let pairs: Vec<_> = pairs.filter_map(|pair| Some((pair, modes.signature(patch, pair)?))).collect();
            for runs in combinations(kept.iter().map(|&axis| along(0, axis).len())) {
                let of = |probe: usize| kept.iter().zip(&runs).map(|(&axis, &run)| &along(probe, axis)[run]).collect();
                let strips: Vec<Vec<&Strip>> = (0..patch.probes.len()).map(of).collect();
                let part = |probe: usize| (patch.probes[probe].field, strips[probe].iter().map(|s| s.piece).collect());
                let (element, starts) = cells.holding(&(0..strips.len()).map(part).collect::<Vec<Part>>());
                recipes.resize_with(recipes.len().max(element + 1), Recipe::default);
                for &(pair, signature) in &pairs {
                    let both: Vec<[&Strip; 2]> =
                        (0..kept.len()).map(|direction| pair.map(|p| strips[p][direction])).collect();
                    recipes[element]
                        .0
                        .entry((pair.map(|probe| starts[probe]), signature))
                        .or_default()
                        .push((patch, pair, both));
                }
            }
        }
        recipes
    }
}

impl Recipe<'_> {
    pub fn terms(&self, kept: &[AxisId]) -> Vec<Term> {
        let term = |(&(starts, signature), pairs): (&([usize; 2], usize), &Vec<Pair>)| {
            let shape: Vec<[usize; 2]> =
                pairs[0].2.iter().map(|strips| strips.map(|strip| strip.values.ncols())).collect();
            let mut sum = Sum { values: vec![0.0; shape.iter().flatten().product()], shape, pending: Vec::new() };
            pairs.iter().for_each(|(patch, pair, strips)| sum.add(strips, products(patch, *pair, kept, strips)));
            sum.finish(starts, signature)
        };
        self.0.iter().map(term).collect()
    }
}

fn strips(cells: &Cells, nodes: &Nodes, axis: AxisId, field: FieldId, action: Action, spans: bool) -> Vec<Strip> {
    let (space, basis) = (cells.spaces.of(field, axis), &nodes.basis);
    let shaped = |values: &Matrix, piece: usize| match basis.pieces[piece].is_periodic() {
        true => values.clone(),
        false => linalg::multiply(values.as_ref(), space.shapes(piece).as_ref()),
    };
    let fixed = match nodes.place(action) {
        _ if !cells.arrays.has(field, axis) => Some((0, Matrix::ones(1, 1))),
        None => None,
        Some(x) => {
            let (index, piece) = (basis.locate(x), &basis.pieces[basis.locate(x)]);
            Some((index, shaped(&piece.values(&[piece.local(x)], action.order), index)))
        }
    };
    if let (false, Some((piece, values))) = (spans, &fixed) {
        return vec![Strip { piece: *piece, nodes: 0..1, values: values.clone() }];
    }
    let strip = |(index, (piece, rows)): (usize, (&crate::basis::Piece, Range<usize>))| {
        let roots = &nodes.roots[rows.clone()];
        let (piece, values) = match &fixed {
            Some((piece, row)) => (*piece, Matrix::from_fn(roots.len(), row.ncols(), |i, k| roots[i] * row[(0, k)])),
            None => {
                let (values, scale) = piece.at_nodes(nodes.degree(piece), action.order);
                let values = shaped(&values, index);
                (index, Matrix::from_fn(roots.len(), values.ncols(), |i, k| scale * roots[i] * values[(i, k)]))
            }
        };
        Strip { piece, nodes: rows, values }
    };
    nodes.spans().enumerate().map(strip).collect()
}

/// The product of two probes' slopes at the nodes of the strips. A probe's own counts half, for `B + Bᵀ`.
fn products(patch: &Averaged, [first, second]: [usize; 2], kept: &[AxisId], strips: &[[&Strip; 2]]) -> Vec<f64> {
    let places = kept.iter().zip(strips).fold(vec![0], |inner, (&axis, [strip, _])| {
        let stride: usize = patch.shape[..axis].iter().product();
        strip.nodes.clone().flat_map(|node| inner.iter().map(move |place| place + stride * node)).collect()
    });
    let product = |place: usize| match first == second {
        true => 0.5 * patch.mean_squares[first][place],
        false => patch.means[first][place] * patch.means[second][place],
    };
    places.into_iter().map(product).collect()
}

impl<'a> Sum<'a> {
    fn add(&mut self, strips: &[[&'a Strip; 2]], products: Vec<f64>) {
        let Some((last, others)) = strips.split_last() else {
            self.values[0] += products[0];
            return;
        };
        let partial = others.iter().fold(products, |values, strips| {
            let rest = values.len() / strips[0].nodes.len();
            let mut out = vec![0.0; rest * strips[0].values.ncols() * strips[1].values.ncols()];
            contract(&values, *strips, &mut out);
            out
        });
        match self.pending.iter_mut().find(|(strips, _)| (0..2).all(|side| std::ptr::eq(strips[side], last[side]))) {
            Some((_, values)) => linalg::add_scaled(values, 1.0, &partial),
            None => self.pending.push((*last, partial)),
        }
    }

    fn finish(mut self, starts: [usize; 2], signature: usize) -> Term {
        self.pending.iter().for_each(|(strips, partial)| contract(partial, *strips, &mut self.values));
        // Where each row's and each column's entries lie in the interleaved array.
        let (mut places, mut stride) = ([vec![0], vec![0]], 1);
        for (side, count) in self.shape.iter().flat_map(|counts| counts.iter().enumerate()) {
            places[side] = (0..*count).flat_map(|index| places[side].iter().map(move |p| p + index * stride)).collect();
            stride *= count;
        }
        let [rows, columns] = places;
        let mut values = Vec::with_capacity(self.values.len());
        columns.iter().for_each(|column| values.extend(rows.iter().map(|row| self.values[row + column])));
        Term { starts, signature, rows: rows.len(), values }
    }
}

/// Adds `Σ_q values[q, rest]·first[q, i]·second[q, j]` to `out[rest, i, j]`.
fn contract(values: &[f64], strips: [&Strip; 2], out: &mut [f64]) {
    let [first, second] = strips.map(|strip| &strip.values);
    let (nodes, rest) = (first.nrows(), values.len() / first.nrows());
    // Two of the three are multiplied out, whichever pair is smaller, and a matrix product does the sum.
    let paired = |left: &mut dyn Iterator<Item = &[f64]>, right: &Matrix| {
        let left: Vec<&[f64]> = left.collect();
        let mut all = Vec::with_capacity(nodes * left.len() * right.ncols());
        for column in (0..right.ncols()).map(|column| right.col_as_slice(column)) {
            left.iter().for_each(|left| all.extend(left.iter().zip(column).map(|(a, b)| a * b)));
        }
        all
    };
    let view = |all| View::from_column_major_slice(all, nodes, <[f64]>::len(all) / nodes);
    let all;
    let (left, right) = if rest < second.ncols() {
        all = paired(&mut values.chunks_exact(nodes), first);
        (view(&all), second.as_ref())
    } else {
        all = paired(&mut (0..first.ncols()).map(|column| first.col_as_slice(column)), second);
        (view(values), view(&all))
    };
    let out = ViewMut::from_column_major_slice_mut(out, left.ncols(), right.ncols());
    linalg::multiply_into(out, true, left.transpose(), right, 1.0);
}
