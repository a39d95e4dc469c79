//! Samples at the nodes of a time window, as a series in time that holds no more than its accuracy needs.

use super::method::Sample;
use crate::basis::{AxisMap, Basis, Piece, Spectrum};
use crate::expr::AxisId;
use crate::linalg::{self, Matrix, View, ViewMut};
use crate::loss::grid::Arrays;
use crate::model::State;
use crate::tensor::Tensor;

pub struct Window {
    /// The time axis has the window's one piece.
    bases: Vec<Basis>,
    axis: AxisId,
    fields: Vec<Series>,
    /// Of all fields in time, each relative to its scale.
    pub spectrum: Spectrum,
}

/// One field's coefficients, with time running slowest.
struct Series {
    values: Vec<f64>,
    /// With 1 along time, and along each axis that the field lacks.
    shape: Vec<usize>,
    scale: f64,
}

impl Window {
    /// The samples are at the nodes of `piece.rule(2 * piece.degree)`, ascending in time.
    pub fn new(axis: AxisId, piece: Piece, samples: Vec<Sample>) -> Self {
        let mut scales = vec![0.0; samples[0].scales.len()];
        for sample in &samples {
            scales.iter_mut().zip(&sample.scales).for_each(|(scale, own)| *scale = own.max(*scale));
        }
        let finest = |axis: AxisId| Basis::common(samples.iter().map(|sample| &sample.arrays.bases[axis]));
        let mut bases: Vec<Basis> = (0..samples[0].arrays.bases.len()).map(finest).collect();
        let on_common = |Sample { arrays, .. }| if arrays.bases == bases { arrays } else { arrays.transferred(&bases) };
        let samples: Vec<Arrays> = samples.into_iter().map(on_common).collect();
        let first = &samples[0];
        let shapes: Vec<_> = first.ranges().enumerate().map(|(field, range)| (first.shape(field), range)).collect();
        let metrics: Vec<Vec<f64>> = (0..scales.len()).map(|field| first.metric(field)).collect();
        let mut samples: Vec<Vec<f64>> = samples.into_iter().map(|arrays| arrays.values).collect();

        let (count, mut squares) = (piece.size(), vec![0.0; piece.size()]);
        let to_series = piece.interpolate(Matrix::identity(count, count).as_ref());
        let mut fields = Vec::new();
        // From the last field back, so that the samples shrink as the series grow.
        for (((shape, range), metric), scale) in shapes.into_iter().zip(metrics).zip(scales).rev() {
            let values = series(&samples, range.clone(), to_series.as_ref());
            for sample in &mut samples {
                sample.truncate(range.start);
                sample.shrink_to(sample.capacity().saturating_sub(range.len() * usize::from(range.len() > STRIP)));
            }
            for (square, degree) in squares.iter_mut().zip(values.chunks_exact(range.len())) {
                let own: f64 = degree.iter().zip(&metric).map(|(value, factor)| (value * factor / scale).powi(2)).sum();
                *square = if scale > 0.0 { own.max(*square) } else { *square };
            }
            fields.push(Series { values, shape, scale });
        }
        fields.reverse();
        bases[axis] = piece.into();
        let amplitudes = squares.iter().map(|square| square.sqrt()).collect::<Vec<_>>();
        let spectrum = Spectrum::of(&bases[axis], [(1, amplitudes)]).swap_remove(0);
        Self { bases, axis, fields, spectrum }
    }

    /// The largest relative distance of a field from a sample at this local coordinate of the window.
    pub fn distance(&self, local: f64, sample: Arrays) -> f64 {
        let (mut bases, weights) = (self.bases.clone(), self.bases[self.axis].pieces[0].values(&[local], 0));
        bases[self.axis] = sample.bases[self.axis].clone();
        let sample = if sample.bases == bases { sample } else { sample.transferred(&bases) };
        let distance = |(field, (series, range)): (usize, (&Series, std::ops::Range<usize>))| {
            let mut gaps = sample.values[range].to_vec();
            for (degree, values) in series.values.chunks_exact(gaps.len()).enumerate() {
                linalg::add_scaled(&mut gaps, -weights[(0, degree)], values);
            }
            gaps.iter_mut().zip(sample.metric(field)).for_each(|(gap, factor)| *gap *= factor);
            linalg::dot(&gaps, &gaps).sqrt() / series.scale
        };
        self.fields.iter().zip(sample.ranges()).enumerate().map(distance).fold(0.0, f64::max)
    }

    /// Without the degrees in time, and the digits, that are under `error` of each field's scale.
    pub fn stored(mut self, error: f64) -> State {
        let piece = &mut self.bases[self.axis].pieces[0];
        piece.degree = self.spectrum.degree_for(error).clamp(1, piece.degree);
        let (count, bases) = (piece.size(), &self.bases);
        let store = |Series { mut values, mut shape, scale }| {
            let (inner, size) = (shape[..self.axis].iter().product::<usize>(), shape.iter().product::<usize>());
            values.truncate(size * count);
            if inner < size {
                let run = |run: usize| &values[run % count * size + run / count * inner..][..inner];
                values = (0..size / inner * count).flat_map(run).copied().collect();
            }
            shape[self.axis] = count;
            for axis in (0..bases.len()).filter(|&axis| shape[axis] != bases[axis].size()).collect::<Vec<_>>() {
                let one = bases[axis].one();
                values = AxisMap::from(linalg::column(&one).to_owned()).along(axis, &mut shape, &values);
            }
            Tensor::within(values, &shape, error * scale)
        };
        State { fields: self.fields.into_iter().map(store).collect(), bases: self.bases }
    }
}

/// So many coefficients of every sample stay in the cache together.
const STRIP: usize = 1024;

/// The coefficients in time of some of the samples' entries. What does not change gives no rounding errors.
fn series(samples: &[Vec<f64>], range: std::ops::Range<usize>, to_series: View) -> Vec<f64> {
    let (size, count) = (range.len(), samples.len());
    let (mut values, middle) = (vec![0.0; size * count], &samples[count / 2][range.clone()]);
    let mut changes = Matrix::zeros(STRIP.min(size), count);
    for first in (0..size).step_by(STRIP) {
        let rows = STRIP.min(size - first);
        for (column, sample) in samples.iter().enumerate() {
            let both = sample[range.start + first..][..rows].iter().zip(&middle[first..]);
            changes
                .col_as_slice_mut(column)
                .iter_mut()
                .zip(both)
                .for_each(|(change, (own, base))| *change = own - base);
        }
        let strip = ViewMut::from_column_major_slice_mut(&mut values, size, count).subrows_mut(first, rows);
        linalg::multiply_into(strip, false, changes.subrows(0, rows), to_series.transpose(), 1.0);
    }
    linalg::add_scaled(&mut values[..size], 1.0, middle);
    values
}
