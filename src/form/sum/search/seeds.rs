//! New terms. The best ones come from the problem itself: the residual is a sum of products too, and those of
//! its terms that the model cannot yet express are what it lacks. So `h·h` in the residual suggests `h²`.

use crate::form::sum::fit::{Fit, smooth_random};
use crate::form::sum::setup::Setup;
use crate::linalg::{self, Extremes, Matrix};
use crate::loss::sum::{Crossing, Passage, Summands};
use crate::tensor::Sum;
use crate::threads;
use fastrand::Rng;
use std::collections::BTreeMap;

/// The most of the residual's terms that are followed from one axis to the next. The largest go on.
const BEAM: usize = 1024;
/// A term is taken if what is new in it is at least this share of what is new in the best one.
const WORTH_TAKING: f64 = 1e-2;
/// Novelty comes from inner products, so its square is known only to rounding error.
const LEAST_NOVELTY: f64 = 1e-13;
/// A coefficient this far below its function's norm is rounding error.
const NOISE: f64 = 8.0 * f64::EPSILON;
/// The halves of a split term move this share of the way to a neighbour.
const SPLIT: f64 = 0.25;

/// Adds terms of the residual, with no amplitude yet, until a field has `most`. Their factors on the lead axis
/// are left to be solved for. Returns how many were added.
pub fn add_from_residual(setup: &Setup, fit: &mut Fit, most: usize) -> usize {
    let (system, lines) = (&setup.system, &fit.mesh.lines);
    let summands = Summands::new(&system.monomials, &fit.fields, None);
    let crossings = summands.crossings(system, lines, &fit.fields);
    let mut added = 0;
    for field in 0..fit.fields.len() {
        let cost = crossings.iter().map(|it| it.values.nrows() * it.edges.len().pow(2)).sum::<usize>() as f64;
        let shapes =
            threads::map(crossings.iter().enumerate(), cost, |(axis, it)| Shapes::new(setup, fit, field, axis, it));
        let sum = &mut fit.fields[field];
        let terms = largest_terms(&crossings, &shapes);
        for choice in most_novel(&shapes, &terms, sum.rank(), most.saturating_sub(sum.rank())) {
            let mut term: Vec<Vec<f64>> =
                shapes.iter().zip(choice).map(|(shapes, &index)| shapes.units[index].clone()).collect();
            term[setup.lead].fill(0.0);
            orthogonalize(&mut term, sum, setup.lead);
            sum.push(&term);
            added += 1;
        }
    }
    added
}

/// Makes a new term orthogonal to the terms that differ from it on one axis alone, which changes no span. As in
/// Arnoldi's method, successive derivatives would otherwise soon be all but dependent.
fn orthogonalize(term: &mut [Vec<f64>], sum: &Sum, lead: usize) {
    let differs = |axis: usize, other: usize| {
        axis != lead
            && linalg::dot(&term[axis], sum.factors[axis].col_as_slice(other)).abs() < 1.0 - LEAST_NOVELTY / 100.0
    };
    let mut kin = vec![Vec::new(); term.len()];
    for other in 0..sum.rank() {
        if let [axis] = (0..term.len()).filter(|&axis| differs(axis, other)).take(2).collect::<Vec<_>>()[..] {
            kin[axis].push(other);
        }
    }
    // A single relative leaves no doubt about the conditioning, and the factor may be shared with later terms.
    let Some((axis, others)) =
        kin.iter().enumerate().max_by_key(|(_, others)| others.len()).filter(|(_, it)| it.len() > 1)
    else {
        return;
    };
    let both = Matrix::from_fn(term[axis].len(), others.len() + 1, |k, column| {
        others.get(column).map_or(term[axis][k], |&other| sum.factors[axis][(k, other)])
    });
    if both.ncols() <= both.nrows() {
        let new = linalg::qr(both.as_ref()).0.col_as_slice(others.len()).to_vec();
        // Modes that none of them has stay exactly zero.
        term[axis] = new
            .into_iter()
            .enumerate()
            .map(|(k, value)| if both.row(k).norm_max() == 0.0 { 0.0 } else { value })
            .collect();
    }
}

/// Adds a term with no amplitude yet, whose factors are a random smooth change to an existing term's.
pub fn add_random(sum: &mut Sum, lead: usize, rng: &mut Rng) {
    let like = (sum.rank() > 0).then(|| rng.usize(..sum.rank()));
    let vector = |(axis, factor): (usize, &Matrix)| {
        let mut vector = smooth_random(factor.nrows(), rng);
        match like {
            Some(term) => linalg::add_scaled(&mut vector, 1.0, factor.col_as_slice(term)),
            None => vector[0] += 1.0,
        }
        let scale = if axis == lead { 0.0 } else { 1.0 / linalg::norm(&vector) };
        vector.into_iter().map(|value| scale * value).collect()
    };
    let term: Vec<Vec<f64>> = sum.factors.iter().enumerate().map(vector).collect();
    sum.push(&term);
}

/// Splits a random term into halves, one moved towards its nearest neighbour and one away. The terms of a good
/// sum often sample one family of products, as the nodes of a quadrature do, and this adds a node.
pub fn split_term(sum: &mut Sum, lead: usize, rng: &mut Rng) {
    let (overlaps, own) = (sum.overlaps(Some(lead)), rng.usize(..sum.rank()));
    let closeness = |term: usize| overlaps[(term, own)].abs();
    let nearest = (0..sum.rank()).filter(|&term| term != own).argmax(|&term| closeness(term));
    let Some(nearest) = nearest else { return add_random(sum, lead, rng) };
    let split = |(axis, factor): (usize, &mut Matrix)| {
        let [here, there] = [own, nearest].map(|term| factor.col_as_slice(term).to_vec());
        let ratio =
            linalg::dot(&here, &there).signum() * linalg::norm(&here) / linalg::norm(&there).max(f64::MIN_POSITIVE);
        let share = if axis == lead { 0.5 } else { 1.0 };
        let moved =
            |by: f64| here.iter().zip(&there).map(|(a, b)| share * (a + by * (ratio * b - a))).collect::<Vec<f64>>();
        factor.col_as_slice_mut(own).copy_from_slice(&moved(-SPLIT));
        moved(SPLIT)
    };
    let term: Vec<Vec<f64>> = sum.factors.iter_mut().enumerate().map(split).collect();
    sum.push(&term);
}

/// The distinct functions on one axis, as unit vectors: first the field's own factors, then the residual's.
struct Shapes {
    units: Vec<Vec<f64>>,
    /// For each edge of the residual, its function and its size.
    of_edges: Vec<(usize, f64)>,
    /// The inner products. On the lead axis all functions count as the same.
    overlaps: Matrix,
}

impl Shapes {
    fn new(setup: &Setup, fit: &Fit, field: usize, axis: usize, crossing: &Crossing) -> Shapes {
        let (line, own) = (&fit.mesh.lines[axis], &fit.fields[field].factors[axis]);
        let unit = |vector: &[f64]| {
            let norm = linalg::norm(vector).max(f64::MIN_POSITIVE);
            vector.iter().map(|value| value / norm).collect::<Vec<f64>>()
        };
        let roots: Vec<f64> = line.rule.weights.iter().map(|weight| weight.sqrt()).collect();
        let functions = linalg::scale_rows(&roots, &(line.basis.values(&line.rule.nodes, 0) * &line.spaces[field]));
        let projected = |values: &[f64]| {
            (functions.transpose() * faer::ColRef::from_slice(values)).iter().copied().collect::<Vec<_>>()
        };
        // Data on a face reach into the box as a constant, or else as the smoothest function there is.
        let mut extension = projected(&roots);
        if linalg::norm(&extension) < 1.0 - 1e-9 {
            extension = (0..extension.len()).map(|k| f64::from(k == 0)).collect();
        }
        let is_lead = axis == setup.lead;
        let mut units: Vec<Vec<f64>> =
            (0..own.ncols()).map(|term| unit(if is_lead { &extension } else { own.col_as_slice(term) })).collect();

        let shape = |(index, edge): (usize, &Passage)| {
            let values = crossing.own(index);
            let (vector, size) = if is_lead || edge.site.at.is_some() || line.size(field) == 1 {
                (unit(&extension), linalg::norm(values))
            } else {
                let mut vector = projected(values);
                let size = linalg::norm(&vector);
                // Each derivative in later rounds would magnify the rounding error in the highest modes.
                vector.iter_mut().filter(|value| value.abs() < NOISE * size).for_each(|value| *value = 0.0);
                (unit(&vector), size)
            };
            let same = units.iter().position(|other| linalg::dot(other, &vector).abs() > 1.0 - LEAST_NOVELTY / 100.0);
            let index = same.unwrap_or_else(|| {
                units.push(vector);
                units.len() - 1
            });
            (index, size)
        };
        let of_edges = crossing.edges.iter().enumerate().map(shape).collect();
        let overlaps = Matrix::from_fn(units.len(), units.len(), |i, k| linalg::dot(&units[i], &units[k]));
        Shapes { units, of_edges, overlaps }
    }
}

/// The residual's largest terms, each as a function on every axis and a size.
fn largest_terms(crossings: &[Crossing], shapes: &[Shapes]) -> Vec<(Vec<usize>, f64)> {
    let mut ahead = vec![vec![1.0]];
    for (crossing, shapes) in crossings.iter().zip(shapes).rev() {
        let mut largest = vec![0.0; crossing.left];
        for (edge, (_, size)) in crossing.edges.iter().zip(&shapes.of_edges) {
            largest[edge.from] = f64::max(largest[edge.from], size * ahead[ahead.len() - 1][edge.to]);
        }
        ahead.push(largest);
    }
    let mut paths = vec![((0, Vec::new()), 1.0)];
    for ((crossing, shapes), ahead) in crossings.iter().zip(shapes).zip(ahead.iter().rev().skip(1)) {
        let mut leaving = vec![Vec::new(); crossing.left];
        crossing
            .edges
            .iter()
            .zip(&shapes.of_edges)
            .for_each(|(edge, shape)| leaving[edge.from].push((edge.to, *shape)));
        let mut longer = BTreeMap::<(usize, Vec<usize>), f64>::new();
        for ((state, choice), size) in &paths {
            for &(to, (shape, factor)) in &leaving[*state] {
                let largest = longer.entry((to, [&choice[..], &[shape]].concat())).or_default();
                *largest = largest.max(size * factor);
            }
        }
        paths = longer.into_iter().collect();
        paths.sort_by(|a, b| (b.1 * ahead[b.0.0]).total_cmp(&(a.1 * ahead[a.0.0])));
        paths.truncate(BEAM);
    }
    paths.into_iter().map(|((_, choice), size)| (choice, size)).collect()
}

/// Up to `most` of the terms, chosen greedily for the size of their part outside the span of the field's `own`
/// terms and the earlier choices: a pivoted Cholesky factorisation of their inner products.
fn most_novel<'a>(shapes: &[Shapes], terms: &'a [(Vec<usize>, f64)], own: usize, most: usize) -> Vec<&'a [usize]> {
    let existing: Vec<Vec<usize>> = (0..own).map(|term| vec![term; shapes.len()]).collect();
    let all: Vec<&[usize]> = existing.iter().chain(terms.iter().map(|(choice, _)| choice)).map(Vec::as_slice).collect();
    let overlap = |a: &[usize], b: &[usize]| {
        shapes.iter().zip(a.iter().zip(b)).map(|(it, (&i, &k))| it.overlaps[(i, k)]).product::<f64>()
    };
    let mut novelty: Vec<f64> = all.iter().map(|term| overlap(term, term)).collect();
    let (mut columns, mut chosen) = (Vec::<Vec<f64>>::new(), Vec::new());
    let mut floor = 1e-14 * terms.iter().map(|(_, size)| *size).fold(0.0, f64::max);
    while chosen.len() < most {
        let worth = |index: usize| terms[index - own].1 * novelty[index].sqrt();
        let open = |index: &usize| novelty[*index] > LEAST_NOVELTY;
        let existing = (0..own).filter(open).argmax(|&term| novelty[term]);
        let best = || (own..all.len()).filter(open).filter(|&index| worth(index) > floor).argmax(|&term| worth(term));
        let Some(pivot) = existing.or_else(best) else { break };
        if pivot >= own {
            floor = floor.max(WORTH_TAKING * worth(pivot));
            chosen.push(&terms[pivot - own].0[..]);
        }
        let mut column: Vec<f64> = all.iter().map(|term| overlap(term, all[pivot])).collect();
        columns.iter().for_each(|earlier| linalg::add_scaled(&mut column, -earlier[pivot], earlier));
        let root = novelty[pivot].sqrt();
        for (entry, novelty) in column.iter_mut().zip(&mut novelty) {
            *entry /= root;
            *novelty -= *entry * *entry;
        }
        novelty[pivot] = 0.0;
        columns.push(column);
    }
    chosen
}
