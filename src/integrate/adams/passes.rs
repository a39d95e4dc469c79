//! The two passes over the state in a step. Each reads every past rate once.

use super::phi::{Diagonal, Table};
use crate::linalg;
use crate::threads;
use num_complex::Complex64;

/// The entries of one task, and the operations that an entry of one array counts as.
const CHUNK: usize = 1 << 13;
const COST: f64 = 10.0;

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
    let count = out.len();
    let (index, arrays) =
        (&linear.index[first..][..count], std::array::from_fn::<_, N, _>(|j| &arrays[j][first..][..count]));
    let sum = |table: &linalg::Matrix, entry: usize| {
        let weights = &table.col_as_slice(index[entry] as usize)[..N];
        let mut sum = weights[0] * arrays[0][entry];
        for j in 1..N {
            sum += weights[j] * arrays[j][entry];
        }
        sum
    };
    match &weights.imaginary {
        None => (0..count).for_each(|entry| out[entry] = sum(&weights.real, entry)),
        Some(imaginary) => {
            for (entry, out) in out.iter_mut().enumerate() {
                let (real, turned) = (sum(&weights.real, entry), sum(imaginary, entry));
                *out = Complex64::new(real.re - turned.im, real.im + turned.re);
            }
        }
    }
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
    /// Entries whose differences are taken together, in vector registers.
    const RUN: usize = 128;
    let Correction { linear, gains, rates, factors } = correction;
    let (factors, mut squares): ([[f64; 3]; N], _) = (std::array::from_fn(|j| factors[j]), Squares::default());
    let mut differences = [[0.0; 2 * RUN]; 3];
    for (run, state) in state.chunks_mut(RUN).enumerate() {
        let (first, count) = (first + run * RUN, state.len());
        let rates: [&[f64]; N] = std::array::from_fn(|j| bytemuck::cast_slice(&rates[j][first..][..count]));
        linalg::wide(
            #[inline(always)]
            || {
                let rates = rates.map(|rate| &rate[..2 * count]);
                for part in 0..(2 * count).min(2 * RUN) {
                    for (order, difference) in differences.iter_mut().enumerate() {
                        difference[part] = (0..N).fold(0.0, |sum, j| sum + factors[j][order] * rates[j][part]);
                    }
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
