//! Which axes the preconditioner keeps, learnt from how many iterations each choice needs.
//!
//! Keeping more axes costs more to set up and needs fewer iterations. A choice is dropped once it has cost
//! as much as another is expected to, so a wrong one wastes at most a fixed share of the work. Work is
//! counted, never timed, so that every run takes the same path.

use super::weights::is_misjudged;
use crate::basis::Basis;
use crate::expr::AxisId;
use crate::form::grid::system::System;
use crate::linalg::Extremes;
use crate::loss::grid::{Arrays, Cost, GridLoss, Preconditioner, Spaces};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The iterations to expect of one solve by a direct preconditioner, and by another, before trying them.
const EXPECTED_ITERATIONS: [f64; 2] = [10.0, 25.0];
/// What remains, after each solve, of the bad experience with a choice that was not used.
const MEMORY: f64 = 0.95;

/// The iterations that each set of kept axes needed when it was last used.
pub type Experience = BTreeMap<Vec<AxisId>, f64>;

#[derive(Default)]
pub struct Strategy {
    needed: Experience,
    choices: Vec<(Vec<AxisId>, Cost)>,
    /// The degree and width of each piece of the mesh that `choices` and `built` are for.
    mesh: Vec<(usize, f64)>,
    current: usize,
    built: Option<Preconditioner>,
    /// The fields' sizes that `built` is for.
    scales: Vec<f64>,
    /// The work of one product with `JᵀJ`.
    product: f64,
    /// Iterations since the choice was made or the solve began, and since the last set-up.
    on_choice: f64,
    on_build: f64,
    is_stale: bool,
    /// By how much a direct preconditioner was measured to overrate the curvature.
    pub overrating: f64,
}

impl Strategy {
    /// Begins a solve. Returns whether any preconditioner fits in memory.
    pub fn begin(&mut self, system: &System, loss: &GridLoss, arrays: &Arrays, spaces: &Spaces) -> bool {
        self.needed.values_mut().for_each(|needed| *needed *= MEMORY);
        self.leave_choice();
        let pieces = arrays.bases.iter().flat_map(|basis| &basis.pieces);
        let mesh: Vec<(usize, f64)> = pieces.map(|piece| (piece.degree, piece.width())).collect();
        let is_like = |(new, old): (&(usize, f64), &(usize, f64))| new.0 == old.0 && (new.1 / old.1 - 1.0).abs() < 0.2;
        if mesh.len() != self.mesh.len() || !mesh.iter().zip(&self.mesh).all(is_like) {
            let priced = |kept: Vec<AxisId>| Preconditioner::cost(loss, arrays, spaces, &kept).map(|cost| (kept, cost));
            self.choices = choices(system, &arrays.bases).into_iter().filter_map(priced).collect();
            (self.mesh, self.built, self.product) = (mesh, None, loss.cost());
            self.current = self.cheapest(None).unwrap_or(0);
        }
        !self.choices.is_empty()
    }

    pub fn experience(&self) -> Experience {
        self.needed.clone()
    }

    /// Takes over another's experience with the choices that it has not tried itself.
    pub fn learn(&mut self, experience: &Experience) {
        self.needed = experience.clone().into_iter().chain(std::mem::take(&mut self.needed)).collect();
    }

    /// Notes that the Jacobian is no longer the one that the preconditioner was made from.
    pub fn outdate(&mut self) {
        self.is_stale = true;
    }

    /// Notes the fields' sizes. The weights follow them, so a preconditioner for far other ones is of no use.
    pub fn rescale(&mut self, scales: &[f64]) {
        if self.built.is_none() || is_misjudged(scales, &self.scales) {
            (self.built, self.scales) = (None, scales.to_vec());
        }
    }

    pub fn discard(&mut self) {
        self.built = None;
    }

    /// Counts one iteration, and discards the preconditioner if another would now pay.
    pub fn count(&mut self) {
        (self.on_choice, self.on_build) = (self.on_choice + 1.0, self.on_build + 1.0);
        let cost = self.choices[self.current].1;
        let iteration = self.product + cost.apply;
        if let Some(other) = self.cheapest(Some(self.current))
            && self.on_choice * iteration > self.expected(other)
        {
            // It had not finished, so it needs more than that.
            self.on_choice *= 3.0;
            self.leave_choice();
            (self.current, self.built) = (other, None);
        } else if self.is_stale && self.on_build > self.untried(self.current) + cost.setup / iteration {
            self.built = None;
        }
    }

    pub fn is_direct(&self) -> bool {
        !self.choices[self.current].1.is_approximate
    }

    /// The largest factor by which the preconditioner may overrate a curvature. Iterations go as its root.
    pub fn overrating(&self) -> f64 {
        let known = self.needed.get(&self.choices[self.current].0).copied().unwrap_or(0.0);
        (self.on_choice.max(known) / EXPECTED_ITERATIONS[1]).min(50.0).powi(2).max(if self.is_direct() {
            self.overrating
        } else {
            0.0
        })
    }

    pub fn is_built(&self) -> bool {
        self.built.is_some()
    }

    /// Returns whether `build` gave a preconditioner. A choice of axes for which it gives none is dropped.
    pub fn build(&mut self, build: impl Fn(&[AxisId]) -> Option<Preconditioner>) -> bool {
        (self.built, self.on_build, self.is_stale) = (build(&self.choices[self.current].0), 0.0, false);
        if self.is_built() || self.choices.len() == 1 {
            return self.is_built();
        }
        self.choices.remove(self.current);
        self.current = self.cheapest(None).unwrap_or(0);
        self.build(build)
    }

    pub fn apply(&mut self, gradient: &[f64], out: &mut [f64]) {
        self.built.iter_mut().for_each(|built| built.apply(gradient, out));
    }

    fn leave_choice(&mut self) {
        if let Some((kept, _)) = self.choices.get(self.current) {
            // A choice that needs hundreds of iterations will need far more on a finer mesh.
            let needed = std::mem::take(&mut self.on_choice);
            self.needed.insert(kept.clone(), needed * (needed / 100.0).max(1.0));
        }
    }

    fn untried(&self, choice: usize) -> f64 {
        EXPECTED_ITERATIONS[usize::from(self.choices[choice].1.is_approximate)]
    }

    fn expected(&self, choice: usize) -> f64 {
        let (kept, cost) = &self.choices[choice];
        let iterations =
            self.needed.get(kept).map_or(self.untried(choice), |needed| needed.max(self.untried(choice) / 4.0));
        1.5 * cost.setup + iterations * (self.product + cost.apply)
    }

    fn cheapest(&self, except: Option<usize>) -> Option<usize> {
        (0..self.choices.len()).filter(|&choice| Some(choice) != except).argmin(|&choice| self.expected(choice))
    }
}

/// The sets of axes worth keeping. Modes suit a periodic axis best, then one with few pieces, and time least,
/// unless the equations smooth.
fn choices(system: &System, bases: &[Basis]) -> Vec<Vec<AxisId>> {
    let time = system.problem.time();
    let mut order: Vec<AxisId> = (0..bases.len()).collect();
    order.sort_by_key(|&axis| {
        (Some(axis) != time, bases[axis].pieces[0].is_periodic(), Reverse(bases[axis].pieces.len()))
    });
    // No rotation separates the two sides of a crack.
    let fewest = if system.has_cracks() { 2 } else { usize::from(!bases[order[0]].pieces[0].is_periodic()) };
    let mut choices: Vec<Vec<AxisId>> = (fewest..=order.len()).map(|count| order[..count].to_vec()).collect();
    choices.extend(system.march.filter(|march| march.smooths).map(|_| order[1..].to_vec()));
    choices.iter_mut().for_each(|kept| kept.sort_unstable());
    choices
}
