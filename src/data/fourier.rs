//! Trigonometric interpolation of equally spaced samples.

use num_complex::Complex64;
use std::f64::consts::TAU;

/// Its coefficients are those of `1, cos θ, sin θ, cos 2θ, …`, with `θ = 0` at the origin.
#[derive(Clone, Debug)]
pub struct Fourier {
    pub origin: f64,
    pub period: f64,
    pub degree: usize,
}

impl Fourier {
    /// The series through each run of `count` samples, less the top modes that are rounding in all of them.
    pub fn interpolate(origin: f64, period: f64, count: usize, runs: &[f64]) -> (Self, Vec<f64>) {
        let mut spectra: Vec<Complex64> = runs.iter().map(|&value| (value / count as f64).into()).collect();
        rustfft::FftPlanner::new().plan_fft_forward(count).process(&mut spectra);
        let size = |mode: usize| spectra.chunks(count).map(|spectrum| spectrum[mode].l1_norm()).fold(0.0, f64::max);
        let rounding = f64::EPSILON * (0..=count / 2).map(size).fold(0.0, f64::max);
        let degree = (1..=count / 2).rfind(|&mode| size(mode) > rounding).unwrap_or(0);
        let mut coefficients = Vec::new();
        for spectrum in spectra.chunks(count) {
            coefficients.push(spectrum[0].re);
            for (mode, c) in spectrum.iter().enumerate().take(degree + 1).skip(1) {
                coefficients.extend(if 2 * mode == count { [c.re, 0.0] } else { [2.0 * c.re, -2.0 * c.im] });
            }
        }
        (Self { origin, period, degree }, coefficients)
    }

    /// The weight of each coefficient in a derivative at `x`.
    pub fn weights(&self, order: usize, x: f64) -> Vec<f64> {
        // Rotating loses an ulp a step, so the wave is computed afresh this often.
        const RESTART: usize = 32;
        let (angle, frequency) = (TAU * ((x - self.origin) / self.period).fract(), TAU / self.period);
        let (step, quarter_turns) = (Complex64::cis(angle), Complex64::I.powu(order as u32));
        let mut weights = Vec::with_capacity(2 * self.degree + 1);
        weights.push(if order == 0 { 1.0 } else { 0.0 });
        let mut wave = quarter_turns;
        for mode in 1..=self.degree {
            wave = if mode % RESTART == 0 { quarter_turns * Complex64::cis(mode as f64 * angle) } else { wave * step };
            let scale = if order == 0 { 1.0 } else { (mode as f64 * frequency).powi(order as i32) };
            weights.extend([scale * wave.re, scale * wave.im]);
        }
        weights
    }
}
