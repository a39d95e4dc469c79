//! Short waves in the data that lie below the tolerance. They may be the seeds of an instability, so every mesh holds
//! them.

use super::split::Split;
use crate::basis::Basis;
use crate::expr::{AxisId, Expr};
use crate::linalg;
use num_complex::Complex64;
use rustfft::FftPlanner;

/// The nodes on one line through the data: at least, and per degree that they already need.
const NODES: (usize, usize) = (256, 4);
/// A seed is above this share of the data, and this many times above the few frequencies before it.
const ROUNDING: f64 = 2e-15;
const STANDS_OUT: (f64, usize) = (30.0, 4);
/// A seed that grows must not hide among the last frequencies.
const SPARE: usize = 2;

/// By axis, a degree past every seed. The data need the `surveyed` bases.
pub fn degrees(split: &Split, surveyed: &[Basis]) -> Vec<usize> {
    let (graph, roots) = (&split.graph, Vec::from_iter(split.outputs.iter().map(|output| output.expr)));
    let mut data = graph.reachable_through(&roots, |expr| graph.has_field(expr));
    data.retain(|&expr| !graph.has_field(expr));
    let degree = |(axis, basis): (AxisId, &Basis)| match basis.pieces[0] {
        piece if piece.is_periodic() && axis != split.time => highest(split, &data, axis, piece.degree) + SPARE,
        _ => 0,
    };
    surveyed.iter().enumerate().map(degree).collect()
}

/// The highest frequency along a periodic axis that stands out of the spectrum of any of the data.
fn highest(split: &Split, data: &[Expr], axis: AxisId, degree: usize) -> usize {
    let (problem, count) = (&split.problem, (NODES.1 * degree).max(NODES.0).next_power_of_two());
    let (mut random, mut planner) = (fastrand::Rng::with_seed(0), FftPlanner::new());
    let of_datum = |&datum: &Expr| {
        let mut point: Vec<f64> = problem.axes.iter().map(|axis| axis.low + random.f64() * axis.length()).collect();
        let (evaluator, range) = (split.graph.evaluator(datum), &problem.axes[axis]);
        let value = |node: usize| {
            point[axis] = range.low + (node as f64 + 0.5) / count as f64 * range.length();
            Complex64::from(problem.data_at(&evaluator, &point))
        };
        let mut line: Vec<Complex64> = (0..count).map(value).collect();
        planner.plan_fft_forward(count).process(&mut line);
        let amplitudes: Vec<f64> = line[..count / 2].iter().map(|entry| entry.norm()).collect();
        let floor = ROUNDING * linalg::norm(&amplitudes);
        let before =
            |k: usize| amplitudes[k.saturating_sub(STANDS_OUT.1).max(1)..k].iter().copied().fold(0.0, f64::max);
        (1..count / 2).rfind(|&k| amplitudes[k] > floor.max(STANDS_OUT.0 * before(k))).unwrap_or(0)
    };
    data.iter()
        .filter(|&&datum| problem.free_axes(&split.graph, datum).contains(&axis))
        .map(of_datum)
        .max()
        .unwrap_or(0)
}
