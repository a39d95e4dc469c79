//! Maps of a periodic series that need no matrix: to equal steps by FFTs, and to its derivatives.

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
    /// Frequency `k`'s derivative is the real or imaginary part of `2·symbols[k]·exp(2πijk/n)` at node `j`.
    symbols: Vec<Complex64>,
    to_values: Arc<dyn Fft<f64>>,
    from_values: Arc<dyn Fft<f64>>,
}

impl Fourier {
    pub fn new(piece: &Piece, nodes: usize, order: usize) -> Self {
        let symbol = |k: usize| {
            let first_node =
                Complex64::cis(PI * k as f64 / nodes as f64) * if k.is_multiple_of(2) { 0.5 } else { -0.5 };
            first_node * piece.symbol(k, order)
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
        WORK.with_borrow_mut(|work| {
            work.resize(work.len().max(size + nodes + fft.get_inplace_scratch_len()), Complex64::ZERO);
            let (series, rest) = work.split_at_mut(size);
            let (signal, scratch) = rest.split_at_mut(nodes);
            let lines = source.len() / from;
            for (from, to) in Pair::all(lines, inner, from).zip(Pair::all(lines, inner, to)) {
                if transposed {
                    from.read(source, signal);
                    fft.process_with_scratch(signal, scratch);
                    self.to_series(signal, series);
                    to.write(series, target, accumulate);
                } else {
                    from.read(source, series);
                    self.to_spectrum(series, signal);
                    fft.process_with_scratch(signal, scratch);
                    to.write(signal, target, accumulate);
                }
            }
        });
    }

    fn to_spectrum(&self, series: &[Complex64], spectrum: &mut [Complex64]) {
        let (low, high) = spectrum.split_at_mut(self.symbols.len());
        high.fill(Complex64::ZERO);
        low[0] = 2.0 * self.symbols[0].re * series[0];
        let waves = self.symbols[1..].iter().zip(series[1..].as_chunks().0);
        for ((symbol, [sine, cosine]), (rising, falling)) in waves.zip(low[1..].iter_mut().zip(high.iter_mut().rev())) {
            let (even, odd) = (symbol.re * cosine + symbol.im * sine, times_i(symbol.im * cosine - symbol.re * sine));
            (*rising, *falling) = (even + odd, even - odd);
        }
    }

    /// The transpose of [`Fourier::to_spectrum`].
    fn to_series(&self, spectrum: &[Complex64], series: &mut [Complex64]) {
        series[0] = 2.0 * self.symbols[0].re * spectrum[0];
        let waves = self.symbols[1..].iter().zip(series[1..].as_chunks_mut().0);
        for ((symbol, wave), (rising, falling)) in waves.zip(spectrum[1..].iter().zip(spectrum.iter().rev())) {
            let (even, odd) = (rising + falling, times_i(rising - falling));
            *wave = [symbol.re * odd + symbol.im * even, symbol.re * even - symbol.im * odd];
        }
    }
}

fn times_i(z: Complex64) -> Complex64 {
    Complex64::new(-z.im, z.re)
}

/// Two lines of an array, as the real and the imaginary parts of one. An odd line out is paired with itself.
struct Pair {
    start: usize,
    /// From the first line to the second, and from one entry of a line to the next.
    gap: usize,
    stride: usize,
}

impl Pair {
    /// In an array of shape `[inner, length, outer]`. Neighbours in memory go together.
    fn all(lines: usize, inner: usize, length: usize) -> impl Iterator<Item = Self> {
        let (run, gap) = if inner == 1 { (lines, length) } else { (inner, 1) };
        (0..lines / run).flat_map(move |block| {
            (0..run).step_by(2).map(move |line| Self {
                start: block * run * length + line * gap,
                gap: if line + 1 < run { gap } else { 0 },
                stride: inner,
            })
        })
    }

    fn read(&self, array: &[f64], line: &mut [Complex64]) {
        let array = &array[self.start..];
        if self.stride == 1 {
            let parts = array.iter().zip(&array[self.gap..]);
            return line.iter_mut().zip(parts).for_each(|(z, (&re, &im))| *z = Complex64::new(re, im));
        }
        for (k, z) in line.iter_mut().enumerate() {
            *z = Complex64::new(array[k * self.stride], array[k * self.stride + self.gap]);
        }
    }

    fn write(&self, line: &[Complex64], array: &mut [f64], accumulate: bool) {
        let array = &mut array[self.start..];
        let put = |entry: &mut f64, value: f64| *entry = if accumulate { *entry + value } else { value };
        match (self.gap, self.stride) {
            (0, stride) => array.iter_mut().step_by(stride).zip(line).for_each(|(re, z)| put(re, z.re)),
            (gap, 1) => {
                let (first, second) = array.split_at_mut(gap);
                for ((re, im), z) in first.iter_mut().zip(second).zip(line) {
                    put(re, z.re);
                    put(im, z.im);
                }
            }
            (_, stride) => {
                for (k, z) in line.iter().enumerate() {
                    let both = &mut array[k * stride..k * stride + 2];
                    put(&mut both[0], z.re);
                    put(&mut both[1], z.im);
                }
            }
        }
    }
}

/// Multiplies each wave of a periodic series by its own symbol, along the middle index of an array.
pub fn multiply_waves(
    symbols: &[Complex64],
    inner: usize,
    source: &[f64],
    target: &mut [f64],
    transposed: bool,
    accumulate: bool,
) {
    let block = inner * (2 * symbols.len() - 1);
    let write = |target: &mut f64, value: f64| *target = if accumulate { *target + value } else { value };
    for (source, target) in source.chunks_exact(block).zip(target.chunks_exact_mut(block)) {
        (0..inner).for_each(|i| write(&mut target[i], symbols[0].re * source[i]));
        for (k, symbol) in symbols.iter().enumerate().skip(1) {
            let Complex64 { re, im } = if transposed { symbol.conj() } else { *symbol };
            for cosine in 2 * k * inner..(2 * k + 1) * inner {
                let sine = cosine - inner;
                write(&mut target[sine], re * source[sine] - im * source[cosine]);
                write(&mut target[cosine], re * source[cosine] + im * source[sine]);
            }
        }
    }
}
