//! The linearised loss, with its slopes averaged over the diagonalised axes.

use crate::expr::AxisId;
use crate::linalg;
use crate::loss::grid::{Arrays, GridLoss, Probe};

/// A multiple of the fields' own sizes joins the residual, so that a singular matrix has a factor too.
const REGULARIZATION: f64 = 1e-9;
/// Along a kept axis an integrand stands in for its mean, at this share of its weight. Underrating the few functions
/// that the mean pins costs some iterations; overrating all the others costs hundreds.
const PINNED_MEAN: f64 = 3e-3;
/// A slope whose mean is under this share of its root mean square couples nothing worth keeping.
const NEGLIGIBLE: f64 = 0.05;

/// A block, an integrand or the regularisation.
pub struct Averaged {
    pub axes: Vec<AxisId>,
    /// Those of them over which only its mean counts, because its integral is a condition by itself.
    pub integrated: Vec<AxisId>,
    /// 1 along the diagonalised axes.
    pub shape: Vec<usize>,
    pub probes: Vec<Probe>,
    /// Weighted, for each probe, at each node of `shape`.
    pub means: Vec<Vec<f64>>,
    pub mean_squares: Vec<Vec<f64>>,
}

impl Averaged {
    pub fn has_mean(&self, probe: usize) -> bool {
        linalg::dot(&self.means[probe], &self.means[probe])
            > NEGLIGIBLE.powi(2) * self.mean_squares[probe].iter().sum::<f64>()
    }

    /// A probe's root-mean-square slope, with the sign of its mean.
    pub fn typical(&self, probe: usize) -> f64 {
        let squares = &self.mean_squares[probe];
        (squares.iter().sum::<f64>() / squares.len() as f64).sqrt().copysign(self.means[probe].iter().sum())
    }
}

pub fn averaged(loss: &GridLoss, arrays: &Arrays, scales: &[f64], kept: &[AxisId]) -> Vec<Averaged> {
    let patch = |axes: &[AxisId], probes: Vec<Probe>, slopes: &[&[f64]], weight: f64| {
        let full: Vec<usize> =
            (0..loss.nodes.len()).map(|axis| if axes.contains(&axis) { loss.nodes[axis].count() } else { 1 }).collect();
        let shape: Vec<usize> = (0..full.len()).map(|axis| if kept.contains(&axis) { full[axis] } else { 1 }).collect();
        let mean = |slope: &[f64], of: fn(f64) -> f64| {
            let values: Vec<f64> = slope.iter().map(|value| of(weight * value)).collect();
            let mut left = full.clone();
            match values[..] {
                [only] => vec![only; shape.iter().product()],
                _ => (axes.iter().rev().filter(|axis| !kept.contains(axis)))
                    .fold(values, |values, &axis| loss.nodes[axis].mean(1.0).along(axis, &mut left, &values)),
            }
        };
        let means = slopes.iter().map(|slope| mean(slope, |value| value)).collect();
        let mean_squares = slopes.iter().map(|slope| mean(slope, |value| value * value)).collect();
        Averaged { axes: axes.to_vec(), integrated: Vec::new(), shape, probes, means, mean_squares }
    };
    let blocks = loss.linearized().into_iter().map(|each| {
        let block = loss.block_patch(each.block);
        let is_integrated = |axis: &AxisId| block.probes.is_empty() && !block.axes.contains(axis);
        let integrated: Vec<AxisId> = each.patch.axes.iter().copied().filter(is_integrated).collect();
        let share = if integrated.iter().any(|axis| kept.contains(axis)) { PINNED_MEAN } else { 1.0 };
        let weight = loss.weight(each.block) * each.influence * share;
        Averaged { integrated, ..patch(&each.patch.axes, each.patch.probes.clone(), &each.slopes, weight) }
    });
    let regularizations = (0..arrays.fields()).map(|field| {
        let axes: Vec<AxisId> = (0..loss.nodes.len()).filter(|&axis| arrays.has(field, axis)).collect();
        let probe = Probe { field, actions: vec![Default::default(); loss.nodes.len()] };
        patch(&axes, vec![probe], &[&[1.0]], REGULARIZATION / scales[field])
    });
    blocks.chain(regularizations).collect()
}
