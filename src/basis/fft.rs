//! A periodic series at equal steps, and the transpose of that map, by FFTs.

use super::Piece;
use num_complex::Complex64;
use rustfft::{Fft, FftPlanner};
use std::cell::RefCell;
use std::f64::consts::PI;
use std::sync::Arc;

thread_local! {
    static PLANNER: RefCell<FftPlanner<f64>> = RefCell::new(FftPlanner::new());
    /// Grows to the longest line once, so that a run allocates nothing.
    static WORK: RefCell<Vec<Complex64>> = const { RefCell::new(Vec::new()) };
}

pub struct Fourier {
    /// Frequency `k`'s derivative is the real or imaginary part of `symbols[k]·exp(2πijk/n)` at node `j`.
    symbols: Vec<Complex64>,
    to_values: Arc<dyn Fft<f64>>,
    from_values: Arc<dyn Fft<f64>>,
}

impl Fourier {
    pub fn new(piece: &Piece, nodes: usize, order: usize) -> Self {
        let symbol = |k: usize| {
            let first_node =
                Complex64::cis(PI * k as f64 / nodes as f64) * if k.is_multiple_of(2) { 1.0 } else { -1.0 };
            first_node * Complex64::new(0.0, 2.0 * PI * k as f64 / piece.width()).powu(order as u32)
        };
        PLANNER.with_borrow_mut(|planner| Self {
            symbols: (0..=piece.degree).map(symbol).collect(),
            to_values: planner.plan_fft_inverse(nodes),
            from_values: planner.plan_fft_forward(nodes),
        })
    }

    /// Two real lines share each complex transform.
    pub fn apply(&self, inner: usize, source: &[f64], target: &mut [f64], transposed: bool, accumulate: bool) {
        let (nodes, size) = (self.to_values.len(), 2 * self.symbols.len() - 1);
        let (from, to, fft) =
            if transposed { (nodes, size, &self.from_values) } else { (size, nodes, &self.to_values) };
        let lines = source.len() / from;
        if !accumulate {
            target.fill(0.0);
        }
        WORK.with_borrow_mut(|work| {
            work.resize(work.len().max(nodes + fft.get_inplace_scratch_len()), Complex64::ZERO);
            let (line, scratch) = work.split_at_mut(nodes);
            for first in (0..lines).step_by(2) {
                let second = (first + 1).min(lines - 1);
                let partner = f64::from(second != first);
                let start = |index: usize, length: usize| index % inner + index / inner * inner * length;
                let ([a, b], [c, d]) =
                    ([start(first, from), start(second, from)], [start(first, to), start(second, to)]);
                let read = |k: usize| Complex64::new(source[a + k * inner], source[b + k * inner]);
                let mut write = |k: usize, value: Complex64| {
                    target[c + k * inner] += value.re;
                    target[d + k * inner] += partner * value.im;
                };
                let modes = self.symbols.iter().enumerate().skip(1);
                if transposed {
                    line.iter_mut().enumerate().for_each(|(j, value)| *value = read(j));
                    fft.process_with_scratch(line, scratch);
                    write(0, line[0] * self.symbols[0].re);
                    for (k, symbol) in modes {
                        let (rising, falling) = (0.5 * symbol * line[nodes - k], 0.5 * symbol.conj() * line[k]);
                        write(2 * k - 1, Complex64::I * (falling - rising));
                        write(2 * k, rising + falling);
                    }
                } else {
                    line.fill(Complex64::ZERO);
                    line[0] = read(0) * self.symbols[0].re;
                    for (k, symbol) in modes {
                        let (sine, cosine) = (Complex64::I * read(2 * k - 1), read(2 * k));
                        line[k] = 0.5 * symbol * (cosine - sine);
                        line[nodes - k] = 0.5 * symbol.conj() * (cosine + sine);
                    }
                    fft.process_with_scratch(line, scratch);
                    line.iter().enumerate().for_each(|(j, value)| write(j, *value));
                }
            }
        });
    }
}
