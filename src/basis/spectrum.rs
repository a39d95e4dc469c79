//! What a solution's coefficients say about each piece: is it resolved, and if not, where is it rough?

use super::{Basis, Piece};
use crate::linalg::Extremes;
use std::f64::consts::SQRT_2;

/// The high coefficients point at an end if they add up there to this share of their sizes. A singularity at
/// an end gives 1, and one at each end 0.7; waves and inner fronts give less.
const ALIGNED: f64 = 0.6;
/// The most that missing degrees add up to, in tails. A kink gave 2.6 at degree 9.
const MOST_REMAINDER: f64 = 4.0;

/// All fields on one piece of one axis. Sizes are relative, and count by the piece's share of the box.
#[derive(Clone, Debug)]
pub struct Spectrum {
    pub piece: Piece,
    /// The size of each frequency from 0 to the degree.
    amplitudes: Vec<f64>,
    /// Whether the high frequencies gather at the low end, and at the high end.
    pub rough_ends: [bool; 2],
}

impl Spectrum {
    /// One for each piece of an axis. Each array has the shape `[inner, basis size, outer]`, is given with its
    /// `inner`, and is scaled so that its squares add up to a relative mean square.
    pub fn of<A: AsRef<[f64]>>(basis: &Basis, arrays: impl IntoIterator<Item = (usize, A)>) -> Vec<Spectrum> {
        let mut squares = vec![0.0; basis.size()];
        let mut at_ends = vec![[0.0; 2]; basis.pieces.len()];
        for (inner, values) in arrays {
            let blocks = values.as_ref().chunks_exact(inner * basis.size());
            for (block, line) in blocks.flat_map(|block| (0..inner).map(move |i| (block, i))) {
                for ((piece, span), at_ends) in basis.spans().zip(&mut at_ends) {
                    let mut by_parity = [0.0; 2];
                    for (k, index) in span.enumerate() {
                        let value = block[line + inner * index];
                        squares[index] += value * value;
                        by_parity[k % 2] += if k > piece.degree { value } else { 0.0 };
                    }
                    at_ends[0] += (by_parity[0] - by_parity[1]).powi(2);
                    at_ends[1] += (by_parity[0] + by_parity[1]).powi(2);
                }
            }
        }
        let spectrum = |((piece, span), at_ends): ((&Piece, std::ops::Range<usize>), [f64; 2])| {
            let squares = &squares[span];
            let high: f64 = squares[piece.degree + 1..].iter().map(|square| square.sqrt()).sum();
            let pairs = squares[..1].chunks(1).chain(squares[1..].chunks(2));
            let amplitudes = pairs.map(|pair| pair.iter().sum::<f64>().sqrt()).collect();
            Spectrum {
                piece: *piece,
                amplitudes,
                rough_ends: at_ends.map(|square| !piece.is_periodic() && square.sqrt() > ALIGNED * high),
            }
        };
        basis.spans().zip(at_ends).map(spectrum).collect()
    }

    /// The same, counting as if its piece had at least this share of an axis of this length.
    pub fn widened(mut self, share: f64, length: f64) -> Self {
        let factor = (share * length / self.piece.width()).max(1.0).sqrt();
        self.amplitudes.iter_mut().for_each(|amplitude| *amplitude *= factor);
        self
    }

    /// The largest amplitude from this frequency on.
    fn envelope(&self, from: usize) -> f64 {
        self.amplitudes[from.min(self.piece.degree)..].iter().copied().fold(0.0, f64::max)
    }

    /// How much the piece varies.
    pub fn variation(&self) -> f64 {
        self.envelope(1)
    }

    /// About the error that the series' end causes.
    pub fn tail(&self) -> f64 {
        let degree = self.piece.degree;
        if degree < 3 {
            return self.amplitudes[degree];
        }
        if !self.piece.is_periodic() {
            // The last pair may be small by chance, or because the joins use it up.
            return self.amplitudes[degree]
                .max(self.amplitudes[degree - 1] * self.slope(degree / 2, degree - 1).min(0.5));
        }
        // A periodic series may have only every so many modes, so look back over its widest gap.
        let floor = 1e-3 * self.variation();
        let strong: Vec<usize> = (0..=degree).filter(|&k| k == 0 || self.amplitudes[k] > floor).collect();
        let gap = strong.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(1);
        self.envelope((degree + 1 - gap.max(2 + degree / 32).min(degree)).max(1))
    }

    /// The largest tail among some spectra.
    pub fn worst<'a>(spectra: impl IntoIterator<Item = &'a Spectrum>) -> f64 {
        spectra.into_iter().map(Spectrum::tail).fold(0.0, f64::max)
    }

    /// The error that the degree leaves, if the amplitudes go on falling by the power of the degree that their last
    /// third follows. Beside a kink it is several times the tail.
    pub fn remainder(&self) -> f64 {
        let (degree, tail) = (self.piece.degree, self.tail());
        let first = 2 * degree / 3;
        if self.piece.is_periodic() {
            // At midpoints, aliasing cancels the last coefficients of a kink across the ends. Those before them show
            // it, by falling no faster than the square of the degree, or the fourth power once aliased.
            let (share, size) = (first as f64 / degree as f64, self.envelope(first));
            let is_kinked = tail > share.powi(5) * size;
            let kink = 2.0 * size * share * share * (degree as f64 / 3.0).sqrt();
            return (MOST_REMAINDER * tail).max(if is_kinked { kink } else { 0.0 });
        }
        let [earlier, later, next] = [first + 1, degree + 1, degree + 2].map(|count| count as f64);
        let power = ((self.envelope(first) / tail).ln() / (later / earlier).ln()).max(0.5);
        let sum = (later / next).powf(power) * (1.0 + next / (2.0 * power - 1.0)).sqrt();
        // Aliasing adds as much again to the square.
        tail * (SQRT_2 * sum).clamp(0.1, MOST_REMAINDER)
    }

    fn slope(&self, from: usize, to: usize) -> f64 {
        let ratio = self.envelope(to) / self.envelope(from.max(1));
        if to > from.max(1) && ratio > 0.0 { ratio.powf(1.0 / (to - from.max(1)) as f64) } else { 0.5 }
    }

    /// The factor by which the amplitudes fall from each high frequency to the next.
    pub fn decay(&self) -> f64 {
        let (degree, from) =
            (self.piece.degree, (2 * self.piece.degree / 3).min(self.piece.degree.saturating_sub(2)).max(1));
        (self.tail() / self.envelope(from)).powf(1.0 / (degree - from).max(1) as f64).clamp(1e-3, 0.999)
    }

    /// How many of its functions still help at this many widths beyond the piece. The series diverges there, so
    /// it is cut at its smallest term.
    pub fn trusted_beyond(&self, widths: f64) -> usize {
        let growth = (1.0 + 2.0 * widths).acosh().exp();
        let term = |&k: &usize| self.envelope(k) * growth.powi(2 * k as i32);
        (1..=self.piece.degree).argmin(term).filter(|&k| k > 1).map_or(1, |k| 2 * k)
    }

    /// For an arc of one degree, that whose tail would be `target` if each function is as much smaller than the last as
    /// the first is than the constant.
    pub fn extrapolated(&self, target: f64) -> Option<usize> {
        let [constant, first] = self.amplitudes[..] else { return None };
        let functions = (target / constant).ln() / (first / constant).min(0.5).ln();
        (!self.piece.is_periodic() && functions.is_finite()).then(|| ((functions / 2.0 + 1.0).ceil() as usize).max(2))
    }

    /// The degree whose tail would be `target`, if the decay goes on as it is.
    pub fn degree_for(&self, target: f64) -> usize {
        let degree = self.piece.degree;
        match self.tail() {
            tail if tail > target => degree + ((target / tail).ln() / self.decay().ln()).ceil().min(1e6) as usize,
            _ => (1..=degree).find(|&k| self.envelope(k) <= target).unwrap_or(degree),
        }
    }
}
