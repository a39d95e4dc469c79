//! The two passes over the state in a step. Each reads every past rate once.

use super::phi::{Diagonal, Table};
use crate::linalg;
use crate::threads;
use num_complex::Complex64;

/// The entries of one task, and the operations that an entry of one array counts as.
const CHUNK: usize = 1 << 13;
const COST: f64 = 10.0;
/// The entries in a line of the cache. Each is read at once, since there are more arrays than the cache has ways.
const LINE: usize = 4;

/// Entries whose differences are taken together, in vector registers.
const RUN: usize = 128;

/// Calls a function that is generic in the number of arrays, so that its loop over them is unrolled.
macro_rules! unrolled {
    ($count:expr, $function:ident $arguments:tt) => {
        unrolled!($count, $function $arguments, 1 2 3 4 5 6 7 8 9 10)
    };
    ($count:expr, $function:ident $arguments:tt, $($each:literal)*) => {
        match $count {
            $($each => $function::<$each> $arguments,)*
            _ => unreachable!("no order is that high"),
        }
    };
}

/// Each entry's sum of the `arrays`, weighted by its eigenvalue's column of the table.
pub fn combine(linear: &Diagonal, weights: &Table, arrays: &[&[Complex64]], out: &mut [Complex64]) {
    let cost = COST * (out.len() * arrays.len()) as f64;
    threads::map(out.chunks_mut(CHUNK).enumerate(), cost, |(chunk, out)| {
        unrolled!(arrays.len(), combine_chunk(linear, weights, arrays, chunk * CHUNK, out));
    });
}

fn combine_chunk<const N: usize>(
    linear: &Diagonal,
    weights: &Table,
    arrays: &[&[Complex64]],
    first: usize,
    out: &mut [Complex64],
) {
    let index = &linear.index[first..][..out.len()];
    let arrays: [&[Complex64]; N] = std::array::from_fn(|j| &arrays[j][first..][..out.len()]);
    let (lines, rest) = out.as_chunks_mut::<LINE>();
    linalg::wide(
        #[inline(always)]
        || {
            for (line, out) in lines.iter_mut().enumerate() {
                *out = weighted(weights, index, &arrays, line * LINE);
            }
        },
    );
    (index.len() - rest.len()..).zip(rest).for_each(|(entry, out)| [*out] = weighted(weights, index, &arrays, entry));
}

/// The sums for `L` entries from `first` on.
#[inline(always)]
fn weighted<const N: usize, const L: usize>(
    weights: &Table,
    index: &[u32],
    arrays: &[&[Complex64]; N],
    first: usize,
) -> [Complex64; L] {
    let real = sums::<N, L>(&weights.real, index, arrays, first);
    let Some(imaginary) = &weights.imaginary else { return real };
    let turned = sums::<N, L>(imaginary, index, arrays, first);
    linalg::lanes(|entry| Complex64::new(real[entry].re - turned[entry].im, real[entry].im + turned[entry].re))
}

#[inline(always)]
fn sums<const N: usize, const L: usize>(
    table: &linalg::Matrix,
    index: &[u32],
    arrays: &[&[Complex64]; N],
    first: usize,
) -> [Complex64; L] {
    let weights: [&[f64]; L] = linalg::lanes(|entry| &table.col_as_slice(index[first + entry] as usize)[..N]);
    let mut sums = [Complex64::ZERO; L];
    for (j, array) in arrays.iter().enumerate() {
        let line = &array[first..first + L];
        for entry in 0..L {
            sums[entry] += weights[entry][j] * line[entry];
        }
    }
    sums
}

/// The sums of squares over one row of the state.
#[derive(Clone, Copy, Debug, Default)]
pub struct Squares {
    pub size: f64,
    /// Of the correction at the next lower order, at the step's own, and at the next higher.
    pub errors: [f64; 3],
}

impl Squares {
    pub fn add(&mut self, other: &Self) {
        self.size += other.size;
        self.errors.iter_mut().zip(other.errors).for_each(|(sum, error)| *sum += error);
    }
}

/// How the corrector differs from the predictor.
pub struct Correction<'a> {
    pub linear: &'a Diagonal,
    /// The weight of the newest rate. It differs little between orders.
    pub gains: &'a Table,
    /// The newest first.
    pub rates: &'a [&'a [Complex64]],
    /// For each rate, its factor in the newest one's distance from the extrapolation of each of three orders.
    pub factors: &'a [[f64; 3]],
}

impl Correction<'_> {
    /// Corrects a predicted state of so many rows.
    pub fn apply(&self, state: &mut [Complex64], rows: usize) -> Vec<Squares> {
        let (length, cost) = (state.len() / rows, COST * (state.len() * self.rates.len()) as f64);
        let tasks = state.chunks_mut(length).enumerate().flat_map(|(row, entries)| {
            entries
                .chunks_mut(CHUNK)
                .enumerate()
                .map(move |(chunk, entries)| (row, row * length + chunk * CHUNK, entries))
        });
        let correct = |(row, first, entries)| (row, unrolled!(self.rates.len(), correct_chunk(self, first, entries)));
        let mut all = vec![Squares::default(); rows];
        for (row, part) in threads::map(tasks, cost, correct) {
            Squares::add(&mut all[row], &part);
        }
        all
    }
}

fn correct_chunk<const N: usize>(correction: &Correction, first: usize, state: &mut [Complex64]) -> Squares {
    let Correction { linear, gains, rates, factors } = correction;
    let (factors, mut squares): ([[f64; 3]; N], _) = (std::array::from_fn(|j| factors[j]), Squares::default());
    let mut differences = [[0.0; 2 * RUN]; 3];
    for (run, state) in state.chunks_mut(RUN).enumerate() {
        let (first, count) = (first + run * RUN, state.len());
        let rates: [&[f64]; N] = std::array::from_fn(|j| bytemuck::cast_slice(&rates[j][first..][..count]));
        linalg::wide(
            #[inline(always)]
            || {
                let whole = 2 * (count - count % LINE);
                for first in (0..whole).step_by(2 * LINE) {
                    subtract::<N, { 2 * LINE }>(&factors, &rates, first, &mut differences);
                }
                for first in whole..2 * count {
                    subtract::<N, 1>(&factors, &rates, first, &mut differences);
                }
            },
        );
        let differences = differences.each_ref().map(|parts| bytemuck::cast_slice::<f64, Complex64>(parts));
        for (entry, (state, &index)) in state.iter_mut().zip(&linear.index[first..]).enumerate() {
            let imaginary = gains.imaginary.as_ref().map_or(0.0, |table| table[(0, index as usize)]);
            let gain = Complex64::new(gains.real[(0, index as usize)], imaginary);
            *state += gain * differences[1][entry];
            squares.size += state.norm_sqr();
            (0..3).for_each(|order| squares.errors[order] += gain.norm_sqr() * differences[order][entry].norm_sqr());
        }
    }
    squares
}

/// Writes the three differences of `L` real parts from `first` on.
#[inline(always)]
fn subtract<const N: usize, const L: usize>(
    factors: &[[f64; 3]; N],
    rates: &[&[f64]; N],
    first: usize,
    differences: &mut [[f64; 2 * RUN]; 3],
) {
    let mut sums = [[0.0; L]; 3];
    for (factors, rate) in factors.iter().zip(rates) {
        let line = &rate[first..first + L];
        for order in 0..3 {
            for part in 0..L {
                sums[order][part] += factors[order] * line[part];
            }
        }
    }
    for (difference, sums) in differences.iter_mut().zip(&sums) {
        difference[first..first + L].copy_from_slice(sums);
    }
}
