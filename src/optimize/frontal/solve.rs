//! Solves with a factor: up through the fronts, and down again.

use super::{Dissection, Front, LANES, Parts, add, subtract_scaled};
use crate::linalg::{self, lanes};
use crate::threads;

/// A factor is read from memory, so each of its numbers takes as long as this many operations of a product.
pub const READING: f64 = 20.0;

impl Dissection {
    /// Solves in place, for `L` matrices side by side. `work` has [`Dissection::room`] entries.
    pub fn solve<const L: usize>(&self, factor: &[[f64; L]], x: &mut [[f64; L]], mut work: &mut [[f64; L]]) {
        self.forward(self.root(), factor, x, work);
        self.backward(self.root(), factor, work);
        for front in &self.fronts {
            let own;
            (own, work) = work.split_at_mut(front.variables.len());
            own[..front.pivots].iter().zip(&front.variables).for_each(|(value, &variable)| x[variable] = *value);
        }
    }

    /// `factor` and `work` are those of the front and all below it. Each front's own part comes last.
    fn forward<const L: usize>(&self, front: &Front, factor: &[[f64; L]], x: &[[f64; L]], work: &mut [[f64; L]]) {
        let (factors, mut columns) = factor.split_at(front.storage - front.own_storage());
        let (below, own) = work.split_at_mut(front.room - front.variables.len());
        own[front.pivots..].fill([0.0; L]);
        own[..front.pivots].iter_mut().zip(&front.variables).for_each(|(value, &variable)| *value = x[variable]);
        if let Parts::Halves([(low, low_places), (high, high_places)]) = &front.parts {
            let (low, high) = (&self.fronts[*low], &self.fronts[*high]);
            let (factors, (first, second)) = (factors.split_at(low.storage), below.split_at_mut(low.room));
            threads::both(
                READING * front.storage as f64,
                || self.forward(low, factors.0, x, first),
                || self.forward(high, factors.1, x, second),
            );
            for (half, places) in [(first, low_places), (second, high_places)] {
                half.iter().rev().zip(places.iter().rev()).for_each(|(value, &place)| add(*value, &mut own[place]));
            }
        }
        linalg::wide(
            #[inline(always)]
            || {
                for j in 0..front.pivots {
                    let column;
                    (column, columns) = columns.split_at(own.len() - j);
                    let value = lanes(|lane| own[j][lane] * column[0][lane]);
                    own[j] = value;
                    subtract_scaled(&mut own[j + 1..], value, &column[1..]);
                }
            },
        );
    }

    fn backward<const L: usize>(&self, front: &Front, factor: &[[f64; L]], work: &mut [[f64; L]]) {
        let (below, own) = work.split_at_mut(front.room - front.variables.len());
        let mut factors = factor;
        linalg::wide(
            #[inline(always)]
            || {
                for j in (0..front.pivots).rev() {
                    let column;
                    (factors, column) = factors.split_at(factors.len() - (own.len() - j));
                    let known = short_dot(&column[1..], &own[j + 1..]);
                    own[j] = lanes(|lane| (own[j][lane] - known[lane]) * column[0][lane]);
                }
            },
        );
        if let Parts::Halves([(low, low_places), (high, high_places)]) = &front.parts {
            let (low, high) = (&self.fronts[*low], &self.fronts[*high]);
            let (factors, (first, second)) = (factors.split_at(low.storage), below.split_at_mut(low.room));
            for (half, places) in [(&mut *first, low_places), (&mut *second, high_places)] {
                half.iter_mut().rev().zip(places.iter().rev()).for_each(|(value, &place)| *value = own[place]);
            }
            threads::both(
                READING * front.storage as f64,
                || self.backward(low, factors.0, first),
                || self.backward(high, factors.1, second),
            );
        }
    }
}

/// Most columns are so short that a library call would cost more than the sum.
#[inline(always)]
fn short_dot<const L: usize>(left: &[[f64; L]], right: &[[f64; L]]) -> [f64; L] {
    let (left, left_rest) = left.as_flattened().as_chunks::<{ 2 * LANES }>();
    let (right, right_rest) = right.as_flattened().as_chunks::<{ 2 * LANES }>();
    let (mut wide, mut sum) = ([0.0; 2 * LANES], [0.0; L]);
    for (a, b) in left.iter().zip(right) {
        wide = lanes(|k| wide[k] + a[k] * b[k]);
    }
    for (a, b) in left_rest.as_chunks::<L>().0.iter().zip(right_rest.as_chunks::<L>().0) {
        sum = lanes(|lane| sum[lane] + a[lane] * b[lane]);
    }
    let halved: [f64; LANES] = lanes(|k| wide[k] + wide[k + LANES]);
    lanes(|lane| sum[lane] + if L == 1 { (halved[0] + halved[2]) + (halved[1] + halved[3]) } else { halved[lane] })
}
