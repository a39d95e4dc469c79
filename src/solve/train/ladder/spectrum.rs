//! How far each piece of each axis is from resolving the fields, and the bases that should.

use crate::basis::{Basis, Piece};
use crate::linalg;
use crate::loss::train::Line;
use crate::tensor::{Core, Train};
use std::f64::consts::SQRT_2;
use std::rc::Rc;

/// Above this degree an arc is cut in two. From the second, one with a singular end is graded towards it.
const LARGEST_DEGREE: usize = 72;
const GRADING_DEGREE: usize = 24;
/// Coefficients that fall by less than this over the last half of the degrees fall like a power.
const SLOW_DECAY: f64 = 300.0;
const GRADING: f64 = 0.125;
/// The most that missing degrees add up to, in tails. A kink gave 2.6 at degree 9.
const MOST_REMAINDER: f64 = 4.0;

/// One piece's coefficients, as shares of the whole.
pub struct Spectrum {
    /// The size of each degree's part.
    sizes: Vec<f64>,
    /// From -1, if the highest degrees add up at the low end, to 1, if at the high end.
    lean: f64,
}

/// By axis and then by piece, the largest over all trains, each with the least size to judge it by.
/// Their cores but the last must be orthonormal.
pub fn spectra<'a>(lines: &[Rc<Line>], trains: impl Iterator<Item = (&'a Train, f64)>) -> Vec<Vec<Spectrum>> {
    let bases: Vec<&Basis> = lines.iter().map(|line| &line.basis).collect();
    let empty = |piece: &Piece| Spectrum { sizes: vec![0.0; piece.degree + 1], lean: 0.0 };
    let mut all: Vec<Vec<Spectrum>> = bases.iter().map(|basis| basis.pieces.iter().map(empty).collect()).collect();
    let sized = trains.map(|(train, floor)| (train, linalg::norm(&train.cores[lines.len() - 1].values).max(floor)));
    for (train, size) in sized.filter(|(_, size)| *size > 0.0) {
        let mut carried = linalg::Matrix::full(1, 1, size.recip());
        for ((core, basis), spectra) in train.cores.iter().zip(&bases).zip(&mut all).rev() {
            let core = core.before(carried.transpose());
            basis.spans().zip(spectra).for_each(|((_, span), spectrum)| spectrum.include(&core, span.start));
            carried = linalg::triangle(core.wide().transpose());
        }
    }
    all
}

impl Spectrum {
    fn include(&mut self, core: &Core, first: usize) {
        let last = first + 2 * (self.sizes.len() - 1);
        let norm = |k: usize| core.slice(k).norm_l2();
        if last > first && norm(last).hypot(norm(last - 1)) > self.sizes[self.sizes.len() - 1] {
            let (even, odd) = (core.slice(last), core.slice(last - 1));
            self.lean = ((even + odd).squared_norm_l2() - (even - odd).squared_norm_l2())
                / (2.0 * norm(last).hypot(norm(last - 1)).powi(2));
        }
        for (degree, size) in self.sizes.iter_mut().enumerate() {
            *size =
                size.max(norm(first + 2 * degree).hypot(if degree > 0 { norm(first + 2 * degree - 1) } else { 0.0 }));
        }
    }

    /// The largest size from a degree on.
    fn beyond(&self, degree: usize) -> f64 {
        self.sizes[degree..].iter().copied().fold(0.0, f64::max)
    }

    /// About the part that the next degree would hold.
    pub fn tail(&self) -> f64 {
        self.beyond(self.last())
    }

    /// Where the tail begins. A long series may lack every other degree.
    fn last(&self) -> usize {
        self.sizes.len() - 1 - usize::from(self.sizes.len() > 8)
    }

    /// The error that the degree leaves, if the sizes go on falling by the power of the degree that their last third
    /// follows. Beside a kink it is several times the tail.
    pub fn remainder(&self, piece: &Piece) -> f64 {
        let (last, tail) = (self.last(), self.tail());
        let first = 2 * last / 3;
        if piece.is_periodic() {
            // At midpoints, aliasing cancels the last coefficients of a kink across the ends. Those before them show
            // it, by falling no faster than the square of the degree, or the fourth power once aliased.
            let (share, size) = (first as f64 / last as f64, self.beyond(first));
            let is_kinked = tail > share.powi(5) * size;
            let kink = 2.0 * size * share * share * (last as f64 / 3.0).sqrt();
            return (MOST_REMAINDER * tail).max(if is_kinked { kink } else { 0.0 });
        }
        let [earlier, later, next] = [first + 1, last + 1, self.sizes.len() + 1].map(|count| count as f64);
        let power = ((self.beyond(first) / tail).ln() / (later / earlier).ln()).max(0.5);
        let sum = (later / next).powf(power) * (1.0 + next / (2.0 * power - 1.0)).sqrt();
        // Aliasing adds as much again to the square.
        tail * (SQRT_2 * sum).clamp(0.1, MOST_REMAINDER)
    }

    /// The pieces that take the tail below `target`, each a finer resolution than this one. `boost` raises the
    /// degree whatever the tail, and no new piece is narrower than `narrowest`.
    pub fn refined(&self, piece: &Piece, target: f64, boost: f64, narrowest: f64) -> Vec<Piece> {
        let (degree, tail) = (piece.degree, self.tail());
        let fall = (self.beyond(degree.div_ceil(2).min(degree.saturating_sub(1))) / tail).max(1.0);
        let mut wanted = (degree as f64 * boost) as usize + 1;
        if tail > target {
            let rate = fall.ln() / (degree / 2).max(1) as f64;
            wanted = wanted.max(
                degree + ((tail / target).ln() / rate).clamp(1.0 + degree as f64 / 4.0, 2.0 + degree as f64) as usize,
            );
        }
        if piece.is_periodic() {
            // Only some harmonics may be present, and the next can lie two gaps beyond the last.
            let present: Vec<usize> = (0..=degree).filter(|&k| k == 0 || self.sizes[k] > target).collect();
            let gap = present.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0);
            return vec![piece.with_degree(wanted.max(present[present.len() - 1] + 2 * gap))];
        }
        let is_singular =
            degree >= GRADING_DEGREE && tail > 30.0 * target && fall < SLOW_DECAY && self.lean.abs() > 0.8;
        let share = if is_singular { GRADING } else { 0.5 };
        if !(is_singular || (wanted > LARGEST_DEGREE && tail > target)) || share * piece.width() < narrowest {
            return vec![piece.with_degree(wanted)];
        }
        let cut = piece.global((1.0 - 2.0 * share) * self.lean.signum());
        let degree = if is_singular { degree.min(GRADING_DEGREE + 4) } else { 2 * wanted / 3 };
        vec![Piece::arc(piece.low, cut, degree), Piece::arc(cut, piece.high, degree)]
    }
}
