//! The coefficients of the highest derivatives. A step that changes the sign of one makes the problem ill-posed.

use super::parameters::Parameters;
use super::sweep::Sweep;
use crate::form::grid::system::System;
use crate::loss::grid::{Block, GridLoss, Nodes, Probe};

/// In one step a coefficient keeps this share of itself: a quarter, less rounding.
const LEAST_SHARE: f64 = 0.24;
/// The coefficients are looked at in so many time windows.
const WINDOWS: usize = 4;

/// Their values at the nodes, for the fields of `sweep` with these parameters.
pub fn coefficients(system: &System, sweep: &Sweep, parameters: &Parameters) -> Vec<f64> {
    let rows = system.rows.iter().filter(|row| system.is_interior(row));
    let blocks: Vec<Block> = rows.map(|row| Block::from(&row.patch)).collect();
    let leads = |probe: &Probe| {
        let along = |axis: usize| {
            let order = probe.actions[axis].order;
            // Around a periodic axis, a wave may run either way.
            let has_side = order.is_multiple_of(2) || !system.problem.axes[axis].periodic;
            order > 0 && order == system.statement.orders[probe.field][axis] && has_side
        };
        !system.given.fields.contains(&probe.field) && (0..probe.actions.len()).any(along)
    };
    let mut all = Vec::new();
    for window in sweep.windows.iter().step_by(sweep.windows.len().div_ceil(WINDOWS)) {
        let mut arrays = window[0].clone();
        parameters.impose(&mut arrays);
        let nodes = arrays.bases.iter().map(|basis| Nodes::new(basis.clone(), 1.0)).collect();
        let mut loss = GridLoss::new(system.problem, &blocks, &arrays, nodes);
        loss.linearize(&arrays.values);
        for each in loss.linearized() {
            each.patch
                .probes
                .iter()
                .zip(each.slopes)
                .filter(|(probe, _)| leads(probe))
                .for_each(|(_, s)| all.extend(s));
        }
    }
    all
}

/// Whether no coefficient has shrunk too far, changed its sign or stopped being finite.
pub fn are_kept(old: &[f64], new: &[f64]) -> bool {
    old.iter().zip(new).all(|(old, new)| !old.is_normal() || (LEAST_SHARE..f64::INFINITY).contains(&(new / old)))
}
