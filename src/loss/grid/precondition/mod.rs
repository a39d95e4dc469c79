//! An approximate inverse of `JᵀJ` on the functions that are smooth enough across cuts.
//!
//! Some axes are *kept* and the others *diagonalised*. Along a diagonalised axis the slopes are averaged and
//! the basis is rotated into modes that barely couple. Each combination of modes then has its own sparse matrix
//! over the kept axes, which is factored exactly. With every axis kept this is a direct solver.

mod cells;
mod gram;
mod modes;
mod spaces;

pub use spaces::Spaces;

use super::{Arrays, GridLoss, Probe};
use crate::basis::AxisMap;
use crate::expr::AxisId;
use crate::optimize::frontal::Dissection;
use cells::Cells;
use gram::{Strips, Term};
use modes::Modes;
use std::sync::Arc;

/// A multiple of the fields' own sizes joins the residual, so that a singular matrix has a factor too.
const REGULARIZATION: f64 = 1e-9;
/// The shares by which to raise the diagonal, in turn, if rounding makes a matrix indefinite.
const SHIFTS: [f64; 5] = [1e-15, 1e-13, 1e-11, 1e-7, 1e-2];

/// Work is in the arithmetic operations of a matrix product, and storage in numbers.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    pub setup: f64,
    pub apply: f64,
    pub storage: f64,
    pub widest: usize,
    /// Whether any axis is diagonalised.
    pub is_approximate: bool,
}

/// A block, an integrand or the regularisation, with its slopes averaged over the diagonalised axes.
struct Averaged {
    axes: Vec<AxisId>,
    /// 1 along the diagonalised axes.
    shape: Vec<usize>,
    probes: Vec<Probe>,
    /// Weighted, for each probe, at each node of `shape`.
    means: Vec<Vec<f64>>,
    mean_squares: Vec<Vec<f64>>,
}

pub struct Preconditioner {
    modes: Modes,
    dissection: Dissection,
    /// One after the other, for each combination of modes.
    factors: Vec<f64>,
    fields: Vec<Transform>,
    variables: Vec<f64>,
    work: Vec<f64>,
}

/// The way from one field's coefficients to the variables of the matrices.
struct Transform {
    range: std::ops::Range<usize>,
    /// Each map takes shapes or modes to coefficients. With it are its stride and the array that it reads.
    maps: Vec<(AxisMap, usize, Vec<f64>)>,
    /// Of the array of shapes and modes.
    shape: Vec<usize>,
    /// The place in that array of each shape of the kept axes, and its first variable.
    kept: Vec<(usize, usize)>,
    received: Vec<f64>,
}

impl Preconditioner {
    pub fn cost(loss: &GridLoss, arrays: &Arrays, spaces: &Spaces, kept: &[AxisId]) -> Cost {
        let cells = Cells::new(arrays, spaces, kept, 1);
        let dissection = Dissection::new(&cells.elements(), cells.size());
        let sizes = (0..arrays.bases.len()).filter(|axis| !kept.contains(axis)).map(|axis| &arrays.bases[axis]);
        let groups: f64 = sizes.clone().map(|basis| basis.size() as f64).product();
        let rotations = sizes.filter(|basis| !basis.pieces[0].is_periodic()).map(|basis| basis.size() as f64);
        let entries: f64 = cells.elements().iter().map(|element| (element.variables.len() as f64).powi(2)).sum();
        let (storage, fronts) = (groups * dissection.storage() as f64, groups * dissection.fronts() as f64);
        // The factors on everything but the eliminations are measured slowdowns against a matrix product.
        Cost {
            setup: groups * (1.5 * dissection.cost() + 200.0 * entries)
                + 3e4 * fronts
                + rotations.clone().map(|size| 100.0 * size.powi(3)).sum::<f64>()
                + 10.0 * loss.cost(),
            apply: 20.0 * storage + 1e3 * fronts + 4.0 * arrays.values.len() as f64 * rotations.sum::<f64>(),
            storage: storage + if groups > 1.0 { 4.0 * entries } else { 0.0 },
            widest: dissection.widest(),
            is_approximate: kept.len() < arrays.bases.len(),
        }
    }

    /// `scales` are the fields' sizes. Returns `None` if `stopped` says so, or the slopes are not finite.
    pub fn new(
        loss: &GridLoss,
        arrays: &Arrays,
        spaces: &Spaces,
        scales: &[f64],
        kept: &[AxisId],
        stopped: &dyn Fn() -> bool,
    ) -> Option<Self> {
        let patches = averaged(loss, arrays, scales, kept);
        let mut modes = Modes::new(loss, arrays, spaces, &patches, kept);
        let mut cells = Cells::new(arrays, spaces, kept, modes.components());
        let strips = Strips::new(loss, &patches, &cells);
        let recipes = strips.recipes(&patches, &mut cells, &mut modes);
        // The terms of a single matrix are as large as its factor, so they are not kept.
        let shared: Vec<Vec<Term>> =
            recipes.iter().filter(|_| modes.groups() > 1).map(|recipe| recipe.terms(kept)).collect();
        let dissection = Dissection::new(&cells.elements(), cells.size());

        let (storage, components) = (dissection.storage(), modes.components());
        let mut factors = vec![0.0; storage * modes.groups()];
        let mut couplings = Vec::new();
        for (group, factor) in factors.chunks_exact_mut(storage).enumerate() {
            modes.couplings(group, &mut couplings);
            let assemble = |element: usize, places: &[usize], front: &mut [f64]| {
                let own = if shared.is_empty() { recipes[element].terms(kept) } else { Vec::new() };
                shared
                    .get(element)
                    .unwrap_or(&own)
                    .iter()
                    .for_each(|term| add(term, &couplings, components, places, front));
                (front.len() < 1000 && !group.is_multiple_of(64)) || !stopped()
            };
            SHIFTS.iter().find(|&&shift| dissection.factor(assemble, shift, factor))?;
        }

        let transform = |field| {
            let (mut shape, mut maps) = (arrays.shape(field), Vec::new());
            for axis in (0..shape.len()).filter(|&axis| arrays.has(field, axis)) {
                let space = spaces.of(field, axis);
                let map = match modes.rotation(field, axis) {
                    _ if space.basis.pieces[0].is_periodic() => continue,
                    Some(rotation) => rotation.clone().into(),
                    None => AxisMap::diagonal((0..space.basis.pieces.len()).map(|p| (Arc::new(space.shapes(p)), 1.0))),
                };
                shape[axis] = map.columns();
                maps.push((map, shape[..axis].iter().product(), vec![0.0; shape.iter().product()]));
            }
            let received = vec![0.0; shape.iter().product()];
            Transform { range: arrays.range(field), kept: cells.places(field, &shape), maps, shape, received }
        };
        let fields = (0..arrays.fields()).map(transform).collect();
        let (variables, work) = (vec![0.0; cells.size()], vec![0.0; dissection.widest()]);
        Some(Self { modes, dissection, factors, fields, variables, work })
    }

    pub fn apply(&mut self, gradient: &[f64], out: &mut [f64]) {
        for field in &mut self.fields {
            let mut source = &gradient[field.range.clone()];
            for (map, inner, target) in &mut field.maps {
                map.apply(*inner, source, target, true, false);
                source = target;
            }
            field.received.copy_from_slice(source);
        }
        let components = self.modes.components();
        let mut offsets = vec![None; self.fields.len() * components];
        for (group, factor) in self.factors.chunks_exact(self.dissection.storage()).enumerate() {
            self.variables.fill(0.0);
            for (field, offsets) in self.fields.iter().zip(offsets.chunks_exact_mut(components)) {
                for (component, offset) in offsets.iter_mut().enumerate() {
                    *offset = self.modes.offset(group, component, &field.shape);
                    let Some(offset) = *offset else { continue };
                    field
                        .kept
                        .iter()
                        .for_each(|(place, first)| self.variables[first + component] += field.received[offset + place]);
                }
            }
            self.dissection.solve(factor, &mut self.variables, &mut self.work);
            for (field, offsets) in self.fields.iter_mut().zip(offsets.chunks_exact(components)) {
                for (component, offset) in offsets.iter().enumerate() {
                    let Some(offset) = *offset else { continue };
                    field
                        .kept
                        .iter()
                        .for_each(|(place, first)| field.received[offset + place] = self.variables[first + component]);
                }
            }
        }
        for field in &mut self.fields {
            let (mut maps, target) = (&mut field.maps[..], &mut out[field.range.clone()]);
            maps.last_mut().map_or(&mut *target, |last| &mut last.2).copy_from_slice(&field.received);
            while let Some(((map, inner, source), rest)) = maps.split_last_mut() {
                map.apply(*inner, source, rest.last_mut().map_or(&mut *target, |next| &mut next.2), false, false);
                maps = rest;
            }
        }
    }
}

/// Adds a term to a front, once for each pair of components that its modes couple.
fn add(term: &Term, couplings: &[f64], components: usize, places: &[usize], front: &mut [f64]) {
    let (size, columns) = (front.len().isqrt(), term.values.len() / term.rows);
    let couplings = &couplings[term.signature * components * components..][..components * components];
    for (pair, &coupling) in couplings.iter().enumerate().filter(|(_, coupling)| **coupling != 0.0) {
        let rows = &places[term.starts[0] + pair % components * term.rows..][..term.rows];
        let targets = &places[term.starts[1] + pair / components * columns..][..columns];
        for (values, column) in term.values.chunks_exact(term.rows).zip(targets) {
            let column = &mut front[size * column..][..size];
            rows.iter().zip(values).for_each(|(&row, value)| column[row] += coupling * value);
        }
    }
}

fn averaged(loss: &GridLoss, arrays: &Arrays, scales: &[f64], kept: &[AxisId]) -> Vec<Averaged> {
    let patch = |axes: &[AxisId], probes: Vec<Probe>, slopes: &[&[f64]], weight: f64| {
        let full: Vec<usize> =
            (0..loss.nodes.len()).map(|axis| if axes.contains(&axis) { loss.nodes[axis].count() } else { 1 }).collect();
        let shape: Vec<usize> = (0..full.len()).map(|axis| if kept.contains(&axis) { full[axis] } else { 1 }).collect();
        let mean = |slope: &[f64], power: i32| {
            let (values, mut left) =
                (slope.iter().map(|value| (weight * value).powi(power)).collect::<Vec<_>>(), full.clone());
            match values[..] {
                [only] => vec![only; shape.iter().product()],
                _ => (axes.iter().rev().filter(|axis| !kept.contains(axis)))
                    .fold(values, |values, &axis| loss.nodes[axis].mean(1.0).along(axis, &mut left, &values)),
            }
        };
        let [means, mean_squares] = [1, 2].map(|power| slopes.iter().map(|slope| mean(slope, power)).collect());
        Averaged { axes: axes.to_vec(), shape, probes, means, mean_squares }
    };
    let blocks = loss.linearized().into_iter().map(|each| {
        patch(&each.patch.axes, each.patch.probes.clone(), &each.slopes, loss.weight(each.block) * each.influence)
    });
    let regularizations = (0..arrays.fields()).map(|field| {
        let axes: Vec<AxisId> = (0..loss.nodes.len()).filter(|&axis| arrays.has(field, axis)).collect();
        let probe = Probe { field, actions: vec![Default::default(); loss.nodes.len()] };
        patch(&axes, vec![probe], &[&[1.0]], REGULARIZATION / scales[field])
    });
    blocks.chain(regularizations).collect()
}
