//! One axis: its pieces, their Fourier series, derivatives, exact integration and refinement. Knows no PDE.

mod cells;
mod fft;
mod map;
mod memo;
mod piece;
mod refine;
mod rule;
mod space;
mod spectrum;

pub use cells::{Cell, Cells};
pub use map::AxisMap;
pub use piece::Piece;
pub use refine::{GRADING, Refiner};
pub use rule::Rule;
pub use space::Space;
pub use spectrum::Spectrum;

use crate::linalg::Matrix;
use std::ops::Range;

/// Adjoining pieces in ascending order. A function's coefficients are those of each piece in turn.
#[derive(Clone, Debug, PartialEq)]
pub struct Basis {
    pub pieces: Vec<Piece>,
}

impl From<Piece> for Basis {
    fn from(piece: Piece) -> Self {
        Self { pieces: vec![piece] }
    }
}

impl Basis {
    pub fn low(&self) -> f64 {
        self.pieces[0].low
    }

    pub fn high(&self) -> f64 {
        self.pieces[self.pieces.len() - 1].high
    }

    pub fn length(&self) -> f64 {
        self.high() - self.low()
    }

    /// The number of coefficients.
    pub fn size(&self) -> usize {
        self.pieces.iter().map(Piece::size).sum()
    }

    /// Each piece with the place of its coefficients.
    pub fn spans(&self) -> impl Iterator<Item = (&Piece, Range<usize>)> {
        self.pieces.iter().scan(0, |end, piece| {
            *end += piece.size();
            Some((piece, *end - piece.size()..*end))
        })
    }

    /// The piece that holds `x`. A cut belongs to the piece above it.
    pub fn locate(&self, x: f64) -> usize {
        self.pieces.partition_point(|piece| piece.high <= x).min(self.pieces.len() - 1)
    }

    /// The same pieces, each with at least the degree that `least` gives it.
    pub fn at_least(&self, least: impl Fn(&Piece) -> usize) -> Self {
        let raise = |piece: &Piece| if piece.degree < least(piece) { piece.with_degree(least(piece)) } else { *piece };
        Self { pieces: self.pieces.iter().map(raise).collect() }
    }

    /// The same or finer, with a coefficient for every `spacing` of its length.
    pub fn spaced(&self, spacing: f64) -> Self {
        /// High enough to converge fast, and low enough to leave room for raising.
        const DEGREE: usize = 10;
        let finer = |piece: &Piece| {
            let degree = (piece.width() / spacing / 2.0).ceil() as usize;
            if piece.is_periodic() || degree <= DEGREE.max(piece.degree) {
                return vec![piece.with_degree(degree.max(piece.degree))];
            }
            let parts = degree.div_ceil(DEGREE);
            let end = |part: usize| piece.global(2.0 * part as f64 / parts as f64 - 1.0);
            (0..parts).map(|part| Piece::arc(end(part), end(part + 1), DEGREE)).collect()
        };
        Self { pieces: self.pieces.iter().flat_map(finer).collect() }
    }

    /// The coarsest basis that holds each of these about exactly. They cover one interval.
    pub fn common<'a>(bases: impl Iterator<Item = &'a Basis>) -> Self {
        let mut all: Vec<&Basis> = bases.collect();
        all.dedup();
        let mut ends: Vec<f64> = all.iter().flat_map(|it| &it.pieces).flat_map(|it| [it.low, it.high]).collect();
        ends.sort_by(f64::total_cmp);
        ends.dedup();
        let piece = |ends: &[f64]| {
            let holders = all.iter().map(|basis| basis.pieces[basis.locate(ends[0])]);
            let finest = holders.clone().max_by_key(|piece| piece.degree).expect("there is a basis");
            let is_whole = holders.clone().all(|piece| piece.is_periodic() == finest.is_periodic());
            match (finest.low, finest.high) == (ends[0], ends[1]) && is_whole {
                true => finest,
                false => {
                    // An arc needs about twice the coefficients of a periodic series for the same waves.
                    let share = |piece: &Piece| 2.0 * (ends[1] - ends[0]) / piece.width();
                    let waves = |piece: Piece| 8 + (share(&piece) * piece.degree as f64) as usize;
                    let degrees = holders.map(|piece| if piece.is_periodic() { waves(piece) } else { piece.degree });
                    Piece::arc(ends[0], ends[1], degrees.max().unwrap_or(0))
                }
            }
        };
        Self { pieces: ends.windows(2).map(piece).collect() }
    }

    /// The coefficients of the constant 1.
    pub fn one(&self) -> Vec<f64> {
        self.pieces.iter().flat_map(|piece| (0..piece.size()).map(|k| f64::from(k == 0))).collect()
    }

    /// The derivative of this order of every function (columns) at every point (rows).
    pub fn values(&self, points: &[f64], order: usize) -> Matrix {
        let mut values = Matrix::zeros(points.len(), self.size());
        let homes: Vec<usize> = points.iter().map(|&x| self.locate(x)).collect();
        for (index, (piece, span)) in self.spans().enumerate() {
            let rows: Vec<usize> = (0..points.len()).filter(|&row| homes[row] == index).collect();
            let local: Vec<f64> = rows.iter().map(|&row| piece.local(points[row])).collect();
            let block = piece.values(&local, order);
            for (k, column) in span.enumerate() {
                rows.iter().enumerate().for_each(|(i, &row)| values[(row, column)] = block[(i, k)]);
            }
        }
        values
    }

    /// A rule for the mean over the axis that is exact up to `degree(piece)` on each piece.
    pub fn rule(&self, degree: impl Fn(&Piece) -> usize) -> Rule {
        let mut all = Rule::default();
        for piece in &self.pieces {
            let rule = piece.rule(degree(piece));
            all.nodes.extend(rule.nodes.iter().map(|&local| piece.global(local)));
            all.weights.extend(rule.weights.iter().map(|weight| weight * piece.width() / self.length()));
        }
        all
    }

    /// The rule with as many nodes as there are coefficients.
    pub fn nodes(&self) -> Rule {
        self.rule(|piece| 2 * piece.degree)
    }

    /// The factors on the coefficients that make their norm about the root mean square.
    pub fn metric(&self) -> Vec<f64> {
        let of_piece = |piece: &Piece| {
            let share = piece.width() / self.length();
            (0..piece.size()).map(move |k| if k == 0 { share.sqrt() } else { (share / 2.0).sqrt() })
        };
        self.pieces.iter().flat_map(of_piece).collect()
    }

    /// The coefficients (columns) of the functions whose values at given points `sample` returns.
    pub fn project(&self, mut sample: impl FnMut(&[f64]) -> Matrix) -> Matrix {
        let values = sample(&self.rule(|piece| 2 * piece.degree).nodes);
        let mut coefficients = Matrix::zeros(self.size(), values.ncols());
        for (piece, span) in self.spans() {
            let fitted = piece.interpolate(values.subrows(span.start, span.len()));
            coefficients.subrows_mut(span.start, span.len()).copy_from(fitted);
        }
        coefficients
    }

    /// The matrix that takes coefficients in `other` to coefficients in this basis.
    pub fn transfer_from(&self, other: &Basis) -> Matrix {
        AxisMap::transfer(other, self).times(&Matrix::identity(other.size(), other.size()))
    }
}
