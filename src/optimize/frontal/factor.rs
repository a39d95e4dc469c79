//! Eliminates the fronts, from the elements up.

use super::{Dissection, Front, Parts, add, subtract_scaled};
use crate::linalg::{self, ViewMut, lanes};
use crate::threads;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// `assemble(element, places, front)` adds an element's part of a matrix, its variable `i` at `places[i]`, and
/// returns whether to go on.
pub type Assemble<'a, const L: usize> = dyn Fn(usize, &[usize], &mut [[f64; L]]) -> bool + Sync + 'a;

impl Dissection {
    /// Factors `B + Bᵀ`, with its diagonal raised by the share `shift`, for `L` matrices `B` side by side.
    /// Returns whether the factor is complete; it is not if rounding made a matrix indefinite.
    pub fn factor<const L: usize>(&self, assemble: &Assemble<L>, shift: f64, factor: &mut [[f64; L]]) -> bool {
        Elimination { fronts: &self.fronts, assemble, shift, has_failed: false.into() }
            .run(self.root(), factor)
            .is_some()
    }
}

struct Elimination<'a, const L: usize> {
    fronts: &'a [Front],
    assemble: &'a Assemble<'a, L>,
    shift: f64,
    /// Tells the other fronts not to begin.
    has_failed: AtomicBool,
}

impl<const L: usize> Elimination<'_, L> {
    fn run(&self, front: &Front, factor: &mut [[f64; L]]) -> Option<Vec<[f64; L]>> {
        let matrix = (!self.has_failed.load(Relaxed)).then(|| self.eliminate(front, factor))?;
        self.has_failed.fetch_or(matrix.is_none(), Relaxed);
        matrix
    }

    /// Factors a front and all below it. Returns the front's matrix, whose last columns update its parent.
    fn eliminate(&self, front: &Front, factor: &mut [[f64; L]]) -> Option<Vec<[f64; L]>> {
        let n = front.variables.len();
        let (below, mut own) = factor.split_at_mut(front.storage - front.own_storage());
        let mut matrix = match &front.parts {
            Parts::Element(element, places) => {
                let mut matrix = vec![[0.0; L]; n * n];
                (self.assemble)(*element, places, &mut matrix).then_some(())?;
                for j in 0..n {
                    (j..n).for_each(|i| add(matrix[j + n * i], &mut matrix[i + n * j]));
                    matrix[j + n * j].iter_mut().for_each(|entry| *entry *= 1.0 + self.shift);
                }
                matrix
            }
            Parts::Halves([(low, low_places), (high, high_places)]) => {
                let (low, high) = (&self.fronts[*low], &self.fronts[*high]);
                let (first, second) = below.split_at_mut(low.storage);
                let updates = threads::both(front.cost, || self.run(low, first), || self.run(high, second));
                let mut matrix = vec![[0.0; L]; n * n];
                low.pass_on(&updates.0?, low_places, &mut matrix);
                high.pass_on(&updates.1?, high_places, &mut matrix);
                matrix
            }
        };
        // A variable that nothing depends on is left alone.
        let diagonal = matrix.iter_mut().step_by(n + 1).take(front.pivots).flatten();
        diagonal.filter(|entry| **entry == 0.0).for_each(|entry| *entry = 1.0);
        match L {
            1 => linalg::eliminate(ViewMut::from_column_major_slice_mut(matrix.as_flattened_mut(), n, n), front.pivots),
            _ => linalg::wide(
                #[inline(always)]
                || eliminate_side_by_side(&mut matrix, n, front.pivots),
            ),
        }
        .then_some(())?;
        for j in 0..front.pivots {
            let column = own.split_off_mut(..n - j)?;
            column.copy_from_slice(&matrix[j + n * j..n + n * j]);
            column[0] = lanes(|lane| column[0][lane].recip());
        }
        Some(matrix)
    }
}

impl Front {
    /// Adds what is left of its eliminated matrix to its parent's, where its variables have these places.
    fn pass_on<const L: usize>(&self, eliminated: &[[f64; L]], places: &[usize], parent: &mut [[f64; L]]) {
        let (n, columns) = (parent.len().isqrt(), eliminated.chunks_exact(self.variables.len().max(1)));
        for (j, column) in columns.skip(self.pivots).enumerate() {
            for (&place, &value) in places[j..].iter().zip(&column[self.pivots + j..]) {
                add(value, &mut parent[place.max(places[j]) + n * place.min(places[j])]);
            }
        }
    }
}

/// [`linalg::eliminate`] for matrices so small that a library call for each would cost more than its work.
#[inline(always)]
fn eliminate_side_by_side<const L: usize>(mut matrix: &mut [[f64; L]], n: usize, pivots: usize) -> bool {
    for j in 0..pivots {
        let (column, rest) = matrix.split_at_mut(n);
        let column = &mut column[j..];
        if !column[0].iter().all(|&pivot| pivot > 0.0) {
            return false;
        }
        let inverse: [f64; L] = lanes(|lane| column[0][lane].sqrt().recip());
        column.iter_mut().for_each(|entry| *entry = lanes(|lane| entry[lane] * inverse[lane]));
        for (k, later) in rest.chunks_exact_mut(n).enumerate() {
            subtract_scaled(&mut later[j + 1 + k..], column[1 + k], &column[1 + k..]);
        }
        matrix = rest;
    }
    true
}
