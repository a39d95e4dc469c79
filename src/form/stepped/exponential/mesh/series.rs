//! A field as the model has it. Here its array holds an arc's coefficients across each wall, not modes.

use super::{Line, Mesh};
use crate::expr::AxisId;
use num_complex::Complex64;

/// So many rows of coefficients are written together, since each draws on every plane.
const ROWS: usize = 64;

impl Mesh {
    /// Writes the real coefficients of a field with these axes, with the first axis fastest.
    pub fn write_real(&self, series: &[Complex64], axes: &[AxisId], out: &mut [f64]) {
        // A sine or a cosine draws on two frequencies, or twice on the one that is stored.
        let sources = |place: usize| -> Vec<[(usize, Complex64); 2]> {
            let (line, stride, none) = (&self.lines[place], self.stride(place), (0, Complex64::ZERO));
            let source = |k: usize| {
                let (frequency, turn) = (k.div_ceil(2), if k % 2 == 1 { Complex64::I } else { Complex64::ONE });
                match k {
                    _ if k == 0 || !line.is_periodic() => [(k * stride, Complex64::ONE), none],
                    _ if place == 0 => [(frequency * stride, 2.0 * turn), none],
                    _ => [(frequency * stride, turn), ((line.size - frequency) * stride, turn.conj())],
                }
            };
            (0..if axes.contains(&line.axis) { line.piece.size() } else { 1 }).map(source).collect()
        };
        let mut places: Vec<usize> = (0..self.lines.len()).collect();
        places.sort_by_key(|&place| self.lines[place].axis);
        // Each row along the fastest axis has at most four sources, and the same number as every other.
        let (fastest, mut rows, mut each) = (sources(places[0]), vec![(0, Complex64::ONE)], 1);
        for &place in &places[1..] {
            let count = 1 + usize::from(place > 0 && self.lines[place].is_periodic());
            let mut longer = Vec::new();
            for (own, known) in sources(place).iter().flat_map(|own| rows.chunks(each).map(move |known| (own, known))) {
                own[..count].iter().for_each(|a| longer.extend(known.iter().map(|b| (a.0 + b.0, a.1 * b.1))));
            }
            (rows, each) = (longer, each * count);
        }
        // The fastest axis is the halved one or a wall, so each of its coefficients has one source.
        for (rows, out) in rows.chunks(ROWS * each).zip(out.chunks_mut(ROWS * fastest.len())) {
            let mut first = 0;
            for shared in fastest.chunk_by(|a, b| a[0].0 == b[0].0) {
                let series = &series[shared[0][0].0..];
                for (row, out) in rows.chunks_exact(each).zip(out.chunks_exact_mut(fastest.len())) {
                    let sum = row.iter().fold(Complex64::ZERO, |sum, (start, weight)| sum + weight * series[*start]);
                    out[first..].iter_mut().zip(shared).for_each(|(out, [(_, factor), _])| *out = (factor * sum).re);
                }
                first += shared.len();
            }
        }
    }

    /// For each line, about the mean square that each of its real coefficients adds to a field.
    pub fn squares(&self, series: &[Complex64]) -> Vec<Vec<f64>> {
        let weights = |(place, line): (usize, &Line)| -> Vec<f64> {
            let rest = if !line.is_periodic() {
                0.5
            } else if place == 0 {
                2.0
            } else {
                1.0
            };
            (0..line.size).map(|index| if index == 0 { 1.0 } else { rest }).collect()
        };
        let weights: Vec<Vec<f64>> = self.lines.iter().enumerate().map(weights).collect();
        let mut sums: Vec<Vec<f64>> = self.lines.iter().map(|line| vec![0.0; line.size]).collect();
        let (last, slower) = sums.split_last_mut().expect("there is an axis of space");
        for (row, entries) in series.chunks_exact(last.len()).enumerate() {
            let index = |place: usize| row * last.len() / self.stride(place) % self.lines[place].size;
            let indices = [0, 1].map(|place| if place < slower.len() { index(place) } else { 0 });
            let (weight, mut total) =
                ((0..slower.len()).map(|place| weights[place][indices[place]]).product::<f64>(), 0.0);
            for ((sum, entry), own) in last.iter_mut().zip(entries).zip(&weights[slower.len()]) {
                let square = weight * own * entry.norm_sqr();
                *sum += square;
                total += square;
            }
            slower.iter_mut().zip(indices).for_each(|(sums, index)| sums[index] += total);
        }
        let by_coefficient = |(line, sums): (&Line, Vec<f64>)| {
            if !line.is_periodic() {
                return sums;
            }
            let mut squares = vec![0.0; line.piece.size() + 2];
            sums.iter().enumerate().for_each(|(index, sum)| squares[2 * line.frequency(index).unsigned_abs()] += sum);
            squares[..line.piece.size()].to_vec()
        };
        self.lines.iter().zip(sums).map(by_coefficient).collect()
    }
}
