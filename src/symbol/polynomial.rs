//! Polynomials in a rate `λ` along one axis and the size `κ` of a wave vector across it.
//!
//! For large `κ` each root is `λ ≈ c·κ^q`. The powers `q` are the slopes of the edges of the Newton polygon, and the
//! factors `c` are the roots of each edge's own polynomial.

use super::ball::{Ball, roots};
use num_complex::Complex64;
use std::collections::BTreeMap;

/// No mesh holds a `κ` beyond this, on a box of side 1. Growth that needs more comes from a rounded constant.
const FINEST_WAVE: f64 = 1e6;

/// Coefficients by the powers of `λ` and `κ`. One that happens to vanish stays, for it may not vanish close by.
#[derive(Clone, Default)]
pub struct Polynomial(BTreeMap<(usize, usize), Ball>);

/// The roots that are proved to grow without bound, with the sign that was asked for.
#[derive(Clone, Copy, Default)]
pub struct Growth {
    pub count: usize,
    /// The power of `κ` that the fastest grows by.
    pub power: f64,
    /// An unknown coefficient may hide more of them.
    pub is_open: bool,
}

impl Polynomial {
    pub fn add(&mut self, powers: (usize, usize), value: Ball) {
        let sum = self.0.entry(powers).or_default();
        *sum = *sum + value;
    }

    /// Expands by minors, which divides by nothing and so keeps each coefficient's error its own.
    pub fn determinant(mut rows: Vec<Vec<Polynomial>>) -> Self {
        let first = rows.remove(0).into_iter().enumerate();
        // Each minor of the rows so far, by the set of its columns.
        let mut minors: BTreeMap<usize, Self> = first.map(|(column, entry)| (1 << column, entry)).collect();
        for row in &rows {
            for (columns, minor) in std::mem::take(&mut minors).into_iter().filter(|(_, minor)| !minor.0.is_empty()) {
                for (column, entry) in row.iter().enumerate().filter(|(column, _)| columns >> column & 1 == 0) {
                    let sign = Ball::exact((-1.0f64).powi((columns >> column).count_ones() as i32).into());
                    let larger = minors.entry(columns | 1 << column).or_default();
                    for (&(a, b), &left) in &entry.0 {
                        minor.0.iter().for_each(|(&(c, d), &right)| larger.add((a + c, b + d), sign * left * right));
                    }
                }
            }
        }
        minors.pop_first().map(|(_, all)| all).unwrap_or_default()
    }

    /// The highest power of `λ`.
    pub fn degree(&self) -> usize {
        self.0.last_key_value().map_or(0, |(powers, _)| powers.0)
    }

    /// The coefficients of the powers of `λ` at one `κ`, up to the last that is not zero.
    pub fn at(&self, size: f64) -> Vec<Ball> {
        let mut all = vec![Ball::default(); self.degree() + 1];
        for (&(rate, wave), &coefficient) in &self.0 {
            all[rate] = all[rate] + coefficient * Ball::exact(size.powi(wave as i32).into());
        }
        all.truncate(all.iter().rposition(|ball| !ball.may_be_zero()).map_or(0, |last| last + 1));
        all
    }

    /// The roots with `sign·Re λ → ∞`. With `looks_deeper`, a root that only oscillates to leading order is followed
    /// to its next term, as in Puiseux's series.
    pub fn growth(&self, sign: f64, looks_deeper: bool) -> Growth {
        self.growth_below(f64::INFINITY, sign, looks_deeper)
    }

    fn growth_below(&self, limit: f64, sign: f64, looks_deeper: bool) -> Growth {
        let mut growth = Growth::default();
        for (power, edge) in self.edges().into_iter().filter(|(power, _)| *power < limit) {
            growth.is_open |= !edge.iter().all(|ball| ball.is_known());
            let Some(roots) = roots(&edge) else { continue };
            let grows = |root: &&Ball| sign * root.centre.re - root.radius > FINEST_WAVE.powf(-power);
            let (growing, others): (Vec<&Ball>, Vec<&Ball>) = roots.iter().partition(grows);
            if growing.iter().all(|root| others.iter().all(|other| !root.touches(**other))) {
                growth.include(growing.len(), power);
            }
            let is_simple = |root: &Ball| roots.iter().filter(|other| root.touches(**other)).count() == 1;
            for root in others.into_iter().filter(|_| looks_deeper && power.fract() == 0.0) {
                if root.centre.re.abs() <= root.radius && !root.may_be_zero() && is_simple(root) {
                    let deeper = self.shifted(*root, power as usize).growth_below(power, sign, true);
                    growth.include(deeper.count, deeper.power);
                }
            }
        }
        growth
    }

    /// Each edge with a positive slope, steepest first, with its coefficients by ascending power of `λ`.
    fn edges(&self) -> Vec<(f64, Vec<Ball>)> {
        let mut edges = Vec::new();
        let Some(mut corner) = self.0.keys().next_back().copied() else { return edges };
        loop {
            let slope = |(rate, wave): (usize, usize)| (wave as f64 - corner.1 as f64) / (corner.0 - rate) as f64;
            let lower = || self.0.range(..(corner.0, 0));
            let power = lower().map(|(powers, _)| slope(*powers)).fold(0.0, f64::max);
            let mut on_edge = lower().filter(|(powers, _)| power > 0.0 && slope(**powers) == power).peekable();
            let Some(&(&next, _)) = on_edge.peek() else { return edges };
            let mut edge = vec![Ball::default(); corner.0 - next.0];
            on_edge.for_each(|(powers, ball)| edge[powers.0 - next.0] = *ball);
            edge.push(self.0[&corner]);
            edges.push((power, edge));
            corner = next;
        }
    }

    /// With `λ + root·κ^power` for `λ`, and without what cancels.
    fn shifted(&self, root: Ball, power: usize) -> Self {
        let mut shifted = Self::default();
        for (&(rate, wave), &coefficient) in &self.0 {
            let mut term = coefficient;
            for taken in 0..=rate {
                shifted.add((rate - taken, wave + taken * power), term);
                term = term * root * Ball::exact(Complex64::from((rate - taken) as f64 / (taken + 1) as f64));
            }
        }
        shifted.0.retain(|_, ball| !ball.is_known() || !ball.may_be_zero());
        shifted
    }
}

impl Growth {
    fn include(&mut self, count: usize, power: f64) {
        if count > 0 {
            (self.count, self.power) = (self.count + count, self.power.max(power));
        }
    }
}
