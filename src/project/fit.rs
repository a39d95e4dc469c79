//! The one routine that decides whether a series resolves data.

use super::curve::Curve;
use super::probe;
use crate::basis::Piece;
use crate::diagnostic::Diagnostic;
use crate::linalg::{self, View};
use crate::rewrite::Interval;

/// Local coordinates in general position, at which aliasing shows.
const OFF_GRID: [f64; 6] = [-0.9713, -0.6180, -0.2137, 0.1409, 0.5772, 0.9431];
/// Probes are halved down to 1e-9 of the axis.
const DEPTH: usize = 27;
/// Probes keep this far from a 0/0, where `(1 - cos(x))/x^2` has lost half its digits.
const CLEARANCE: f64 = 1e-4;

/// A curve with its values at the middles of cells in which nothing hides.
pub(super) struct Probed<'a> {
    pub curve: Curve<'a>,
    /// The curve's root mean square, or more if it is part of something larger.
    pub scale: f64,
    probes: Vec<(Interval, f64)>,
}

/// An interpolant. Its errors are root mean squares over the piece, relative to the curve's scale.
pub(super) struct Fit {
    pub piece: Piece,
    pub coefficients: Vec<f64>,
    pub error: f64,
    /// The part of the error that rounding in the data explains.
    pub noise: f64,
}

impl Fit {
    pub fn resolves(&self, accuracy: f64) -> bool {
        self.error <= accuracy.max(self.noise)
    }
}

impl<'a> Probed<'a> {
    /// `holes` are the places inside at which the formula fails.
    pub fn new(curve: Curve<'a>, least_scale: f64, holes: &[f64]) -> Result<Self, Diagnostic> {
        let start = curve.cells(7).into_iter().map(|cell| vec![cell]).collect();
        let mut cells = probe::subdivide(curve.datum, start, DEPTH, None, |cell| curve.enclose(cell[0]));
        let ends = [curve.range.low, curve.range.high].into_iter().filter(|&end| !curve.value(end).is_finite());
        for hole in ends.chain(holes.iter().copied()) {
            cells.retain(|cell| (cell[0].middle() - hole).abs() > CLEARANCE * curve.range.width());
        }
        let probes = cells.iter().map(|cell| Ok((cell[0], curve.finite(cell[0].middle())?)));
        let mut probes: Vec<(Interval, f64)> = probes.collect::<Result<_, Diagnostic>>()?;
        probes.sort_by(|a, b| a.0.low.total_cmp(&b.0.low));
        let parts = probes.iter().map(|(cell, value)| value * (cell.width() / curve.range.width()).sqrt());
        Ok(Self { scale: parts.fold(0.0, f64::hypot).max(least_scale), curve, probes })
    }

    /// Interpolates on a piece, and measures the error by the last coefficients, off the grid, and at the probes.
    pub fn fit(&self, piece: Piece) -> Result<Fit, Diagnostic> {
        let sample = |local: f64| self.curve.finite(piece.global(local));
        let rule = piece.rule(2 * piece.degree);
        let values: Vec<f64> = rule.nodes.iter().map(|&local| sample(local)).collect::<Result<_, _>>()?;
        let coefficients = piece.interpolate(View::from_column_major_slice(&values, values.len(), 1));
        let coefficients: Vec<f64> = coefficients.col(0).iter().copied().collect();
        // The probes may all lie at zeros of the data.
        let seen =
            values.iter().zip(&rule.weights).fold(0.0, |all: f64, (value, weight)| all.hypot(value * weight.sqrt()));
        let scale = self.scale.max(seen * (piece.width() / self.curve.range.width()).sqrt()).max(f64::MIN_POSITIVE);

        let miss = |local: f64, value: f64| {
            let functions: Vec<f64> = piece.values(&[local], 0).row(0).iter().copied().collect();
            ((linalg::dot(&functions, &coefficients) - value) / scale).powi(2)
        };
        let (mut off_grid, mut rounding) = (0.0, 0.0);
        // Over so short a step a second difference is all rounding, of the coordinate and of the formula.
        let step = (self.curve.resolution() / piece.width()).clamp(1e-10, 1e-2);
        for local in OFF_GRID {
            let value = sample(local)?;
            off_grid += miss(local, value) / OFF_GRID.len() as f64;
            rounding += ((sample(local - step)? - 2.0 * value + sample(local + step)?) / scale).powi(2);
        }
        let [first, end] = [piece.low, piece.high].map(|x| self.probes.partition_point(|probe| probe.0.middle() <= x));
        let inside =
            self.probes[first..end].iter().filter(|probe| probe.0.middle() < piece.high - self.curve.resolution());
        let inside = inside.filter(|probe| probe.0.middle() > piece.low + self.curve.resolution());
        let share = |cell: Interval| (cell.width() / piece.width()).min(1.0 / piece.size() as f64);
        let mut at_probes: f64 =
            inside.map(|&(cell, value)| share(cell) * miss(piece.local(cell.middle()), value)).sum();

        // The foot of a peak in the next piece may reach just over an end.
        for end in [-1.0, 1.0].into_iter().filter(|&end| self.curve.value(piece.global(end)).is_finite()) {
            let local = end * (1.0 - 2.0 * step);
            at_probes += miss(local, sample(local)?) / piece.size().pow(2) as f64;
        }

        let tail = linalg::norm(&coefficients[piece.size().saturating_sub(2).max(1)..]) / scale;
        let noise = 2.0 * rounding.sqrt() + f64::EPSILON * (8.0 + piece.degree as f64) * seen / scale;
        Ok(Fit { piece, error: tail.max(off_grid.max(at_probes).sqrt()), noise, coefficients })
    }
}
