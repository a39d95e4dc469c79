//! Assembles and factors one sparse matrix over the kept axes for each group of modes.

use super::Modes;
use super::gram::{Recipe, Term};
use crate::expr::AxisId;
use crate::linalg::{self, lanes};
use crate::optimize::frontal::Dissection;
use crate::threads;
use rayon::prelude::*;

/// The shares by which to raise the diagonal, in turn, if rounding makes a matrix indefinite.
const SHIFTS: [f64; 5] = [1e-15, 1e-13, 1e-11, 1e-7, 1e-2];

pub struct Matrices<'a> {
    pub dissection: &'a Dissection,
    pub modes: &'a Modes,
    /// For each element.
    pub recipes: &'a [Recipe<'a>],
    pub kept: &'a [AxisId],
    pub stopped: &'a (dyn Fn() -> bool + Sync),
}

impl Matrices<'_> {
    /// Writes the factors of `L` groups side by side, batch after batch.
    pub fn factor<const L: usize>(&self, factors: &mut [f64]) -> Option<()> {
        let Self { dissection, modes, recipes, kept, stopped } = *self;
        // The terms of a single matrix are as large as its factor, so they are not kept.
        let shared: Vec<Vec<Term>> =
            recipes.iter().filter(|_| modes.groups() > 1).map(|recipe| recipe.terms(kept)).collect();
        let factor = |(batch, factor): (usize, &mut [[f64; L]])| {
            let couplings = modes.couplings::<L>(batch);
            let assemble = |element: usize, places: &[usize], front: &mut [[f64; L]]| {
                if (front.len() > 1000 || batch.is_multiple_of(64)) && stopped() {
                    return false;
                }
                let own = if shared.is_empty() { recipes[element].terms(kept) } else { Vec::new() };
                for term in shared.get(element).unwrap_or(&own) {
                    linalg::wide(
                        #[inline(always)]
                        || add(term, &couplings, modes.components(), places, front),
                    );
                }
                true
            };
            SHIFTS.iter().any(|&shift| dissection.factor(&assemble, shift, factor))
        };
        let batches = factors.as_chunks_mut::<L>().0.par_chunks_exact_mut(dissection.storage());
        let work = (dissection.cost() + 100.0 * dissection.storage() as f64) * L as f64;
        batches.with_min_len(threads::task_size(work)).enumerate().all(factor).then_some(())
    }
}

/// Adds a term to a front, once for each pair of components that its modes couple.
#[inline(always)]
fn add<const L: usize>(
    term: &Term,
    couplings: &[[f64; L]],
    components: usize,
    places: &[usize],
    front: &mut [[f64; L]],
) {
    let (size, columns) = (front.len().isqrt(), term.values.len() / term.rows);
    let couplings = &couplings[term.signature * components * components..][..components * components];
    for (pair, coupling) in couplings.iter().enumerate().filter(|(_, coupling)| **coupling != [0.0; L]) {
        let rows = &places[term.starts[0] + pair % components * term.rows..][..term.rows];
        let targets = &places[term.starts[1] + pair / components * columns..][..columns];
        for (values, column) in term.values.chunks_exact(term.rows).zip(targets) {
            let column = &mut front[size * column..][..size];
            for (&row, value) in rows.iter().zip(values) {
                column[row] = lanes(|lane| column[row][lane] + coupling[lane] * value);
            }
        }
    }
}
