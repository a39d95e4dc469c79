//! A field as the model has it. Here its array holds an arc's coefficients across each wall, not modes.

use super::{Line, Mesh};
use crate::expr::AxisId;
use num_complex::Complex64;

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
        let (fastest, mut rows) = (sources(places[0]), vec![vec![(0, Complex64::ONE)]]);
        for slower in places[1..].iter().map(|&place| sources(place)) {
            let row = |own: &[(usize, Complex64); 2], known: &Vec<(usize, Complex64)>| {
                let own = own.iter().filter(|it| it.1 != Complex64::ZERO);
                own.flat_map(|a| known.iter().map(move |b| (a.0 + b.0, a.1 * b.1))).collect()
            };
            rows = slower.iter().flat_map(|own| rows.iter().map(move |known| row(own, known))).collect();
        }
        // The fastest axis is the halved one or a wall, so each of its coefficients has one source.
        for (row, out) in rows.iter().zip(out.chunks_exact_mut(fastest.len())) {
            for (out, [(offset, factor), _]) in out.iter_mut().zip(&fastest) {
                *out =
                    (factor * row.iter().map(|(start, weight)| weight * series[start + offset]).sum::<Complex64>()).re;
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
