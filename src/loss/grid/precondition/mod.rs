//! An approximate inverse of `JᵀJ` on the functions that are smooth enough across cuts.
//!
//! Some axes are *kept* and the others *diagonalised*. Along a diagonalised axis the slopes are averaged and
//! the basis is rotated into modes that barely couple. Each combination of modes then has its own sparse matrix
//! over the kept axes, which is factored exactly. With every axis kept this is a direct solver.

mod averaged;
mod cells;
mod gram;
mod matrices;
mod modes;
mod spaces;
mod transform;

pub use spaces::Spaces;

use super::{Arrays, GridLoss};
use crate::expr::AxisId;
use crate::optimize::frontal::{Dissection, LANES, READING};
use crate::threads;
use averaged::{Averaged, averaged};
use cells::Cells;
use gram::Strips;
use matrices::Matrices;
use modes::Modes;
use rayon::prelude::*;
use transform::Transform;

/// The most numbers that a preconditioner may hold: 400 MB.
const MOST_STORAGE: f64 = 5e7;
/// A dense front of this width takes about half a second, during which nothing can stop it.
const WIDEST_FRONT: usize = 3500;
/// From this length on, a factor's columns fill the vector registers by themselves.
const LONG_COLUMN: usize = 64;

/// Work is in the arithmetic operations of a matrix product.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    pub setup: f64,
    pub apply: f64,
    /// Whether any axis is diagonalised.
    pub is_approximate: bool,
}

pub struct Preconditioner {
    dissection: Dissection,
    /// How many combinations of modes make a batch, whose factors are interleaved and solved side by side.
    lanes: usize,
    /// Batch after batch.
    factors: Vec<f64>,
    variables: Vec<f64>,
    fields: Vec<Transform>,
}

impl Preconditioner {
    /// `None` if it would not fit in memory.
    pub fn cost(loss: &GridLoss, arrays: &Arrays, spaces: &Spaces, kept: &[AxisId]) -> Option<Cost> {
        // The elements of one field alone often rule a choice out, before the work of ordering them.
        let squares = |axis: AxisId| {
            let sizes = arrays.bases[axis].pieces.iter().map(|piece| piece.size() as f64);
            sizes.map(|size| if kept.contains(&axis) { size * size } else { size }).sum::<f64>()
        };
        let of_field = |field| (0..arrays.bases.len()).filter(|&a| arrays.has(field, a)).map(squares).product::<f64>();
        ((0..arrays.fields()).map(of_field).sum::<f64>() < 3.0 * MOST_STORAGE).then_some(())?;
        let cells = Cells::new(arrays, spaces, kept, 1);
        let elements = cells.elements();
        let dissection = Dissection::new(&elements, cells.size());
        let sizes = (0..arrays.bases.len()).filter(|axis| !kept.contains(axis)).map(|axis| &arrays.bases[axis]);
        let groups: f64 = sizes.clone().map(|basis| basis.size() as f64).product();
        let rotations = sizes.filter(|basis| !basis.pieces[0].is_periodic()).map(|basis| basis.size() as f64);
        let entries: f64 = elements.iter().map(|element| (element.variables.len() as f64).powi(2)).sum();
        let (storage, fronts) = (groups * dissection.storage() as f64, groups * dissection.fronts() as f64);
        let fits = storage + if groups > 1.0 { 4.0 * entries } else { 0.0 } <= MOST_STORAGE;
        // The factors on everything but the eliminations are measured slowdowns against a matrix product.
        (fits && dissection.widest() <= WIDEST_FRONT).then(|| Cost {
            setup: groups * (1.5 * dissection.cost() + 200.0 * entries)
                + 3e4 * fronts
                + rotations.clone().map(|size| 100.0 * size.powi(3)).sum::<f64>()
                + 10.0 * loss.cost(),
            apply: READING * storage + 1e3 * fronts + 4.0 * arrays.values.len() as f64 * rotations.sum::<f64>(),
            is_approximate: kept.len() < arrays.bases.len(),
        })
    }

    /// `scales` are the fields' sizes. Returns `None` if `stopped` says so, or the slopes are not finite.
    pub fn new(
        loss: &GridLoss,
        arrays: &Arrays,
        spaces: &Spaces,
        scales: &[f64],
        kept: &[AxisId],
        stopped: &(dyn Fn() -> bool + Sync),
    ) -> Option<Self> {
        let patches = averaged(loss, arrays, scales, kept);
        let mut modes = Modes::new(loss, arrays, spaces, &patches, kept);
        let mut cells = Cells::new(arrays, spaces, kept, modes.components());
        let strips = Strips::new(loss, &patches, &cells);
        let recipes = strips.recipes(&patches, &mut cells, &mut modes);
        let dissection = Dissection::new(&cells.elements(), cells.size());

        let lanes = if modes.groups() >= LANES && dissection.widest() < LONG_COLUMN { LANES } else { 1 };
        let batches = modes.groups().div_ceil(lanes);
        let mut factors = vec![0.0; batches * lanes * dissection.storage()];
        let matrices = Matrices { dissection: &dissection, modes: &modes, recipes: &recipes, kept, stopped };
        if lanes == 1 { matrices.factor::<1>(&mut factors) } else { matrices.factor::<LANES>(&mut factors) }?;
        let fields = (0..arrays.fields()).map(|field| Transform::new(field, &cells, &modes, lanes)).collect();
        Some(Self { dissection, lanes, factors, variables: vec![0.0; batches * lanes * cells.size()], fields })
    }

    pub fn apply(&mut self, gradient: &[f64], out: &mut [f64]) {
        self.variables.fill(0.0);
        self.fields.iter_mut().for_each(|field| field.gather(gradient, &mut self.variables));
        if self.lanes == 1 {
            self.solve::<1>()
        } else {
            self.solve::<LANES>()
        }
        self.fields.iter_mut().for_each(|field| field.scatter(&self.variables, out));
    }

    fn solve<const L: usize>(&mut self) {
        let (factors, variables) = (self.factors.as_chunks::<L>().0, self.variables.as_chunks_mut::<L>().0);
        let (dissection, storage) = (&self.dissection, self.dissection.storage());
        let size = variables.len() / (factors.len() / storage);
        let batches = factors.par_chunks(storage).zip(variables.par_chunks_mut(size));
        batches.with_min_len(threads::task_size(READING * (L * storage) as f64)).for_each_init(
            || vec![[0.0; L]; dissection.room()],
            |work, (factor, variables)| dissection.solve(factor, variables, work),
        );
    }
}
