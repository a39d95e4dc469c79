//! The fit that a search starts from.

use super::room::{affords, coarse_axes, refine, useful_ranks};
use super::{Halt, Search, seeds};
use crate::solve::sum::fit::{Fit, Scope};
use crate::solve::sum::meter::MOST_GRAM_COST;
use crate::solve::sum::setup::{LEAST_ARC_DEGREE, Mesh, guessed};
use std::sync::Arc;

/// Seeds that have not paid off yet may make a Gram matrix this dear: some milliseconds.
const MOST_TRIAL_COST: f64 = 2e8;
/// Seeding starts again at higher degrees at most this often, which lets them grow about fourfold.
const MOST_RESTARTS: usize = 4;
/// A term taken from the residual is worth keeping if it leaves this share of it.
const TERM_WORTH: f64 = 0.65;
/// The arithmetic of a loss that takes some ten milliseconds with its gradient.
const DEAR_LOSS_COST: f64 = 1e8;

impl Search<'_> {
    pub(super) fn start(&mut self, mesh: Arc<Mesh>) -> Result<Fit, Halt> {
        let mut fit = self.seed(mesh)?;
        if let Some(rank) = self.whole_rank() {
            self.warm_up(&mut fit, rank)?;
            self.add_terms(&mut fit, rank);
        }
        Ok(fit)
    }

    /// Spare terms help L-BFGS, so it gets all of a fixed rank at once. Newton does better to grow into it.
    fn whole_rank(&self) -> Option<usize> {
        self.setup.options.rank.filter(|_| self.by_lbfgs())
    }

    /// Takes terms from the residual and solves for their factors on the lead axis, for as long as that pays.
    /// Returns the fit to go on from: the one whose residual best repays its terms.
    fn seed(&mut self, mesh: Arc<Mesh>) -> Result<Fit, Halt> {
        let (setup, axes) = (self.setup, mesh.lines.len());
        let mut start = Fit { fields: guessed(setup, &mesh), mesh, residual: 1.0 };
        let (mut fit, mut kept) = (start.clone(), self.padded(start.clone()));
        self.meter.measure(&mut kept);
        self.review(&kept)?;
        let all = Scope::everything(&kept);
        let lead = Scope { axes: vec![setup.lead], ..all.clone() };
        let (mut doubts, mut restarts) = (0, 0);
        while doubts < 3 {
            let (before, is_linear) = (fit.residual, setup.system.is_linear());
            let budget = if fit.residual < 0.05 || is_linear { MOST_GRAM_COST } else { MOST_TRIAL_COST };
            let generous = setup.options.rank.unwrap_or(2 * fit.terms().max(axes) + 16);
            let most = (1..=generous).rev().find(|&rank| affords(setup, &fit, rank, &lead.axes, budget));
            let added = seeds::add_from_residual(setup, &mut fit, most.unwrap_or(0));
            if added == 0 {
                break;
            }
            fit = self.padded(fit);
            self.settle(&mut fit, &lead)?;
            // While a linear evolution adds few terms a round, they span its Krylov space, and it gains slowly
            // at first and then fast.
            let is_krylov =
                is_linear && axes > 2 && setup.problem.time().is_some() && added <= 2 * axes * fit.fields.len();
            let needed = if is_krylov { 0.95 } else { TERM_WORTH.powf(0.5 * added as f64).max(0.3) };
            doubts = if fit.residual < needed * before { 0 } else { doubts + if is_krylov { 1 } else { 2 } };
            // Seeds are cut off at the degrees of their time, so these must be ample, and the seeds made again.
            let mut coarse =
                coarse_axes(&self.meter, &fit, self.allowed_tail(&fit, self.tail_share * fit.residual.max(0.05)));
            coarse.retain(|&axis| axis != setup.lead);
            start = start.moved_to(fit.mesh.clone());
            let price = if self.whole_rank().is_some() { 0.0 } else { -TERM_WORTH.ln() };
            let worth = |fit: &Fit| fit.residual.ln() + price * fit.terms() as f64;
            if doubts == 0 && restarts < MOST_RESTARTS && refine(setup, &mut start, &coarse)? {
                (fit, restarts) = (start.clone(), restarts + 1);
            } else if worth(&fit) < worth(&kept) && affords(setup, &fit, 0, &all.axes, f64::INFINITY) {
                kept = fit.clone();
            }
        }
        Ok(kept.moved_to(fit.mesh))
    }

    /// If the loss at a fixed rank and degree is dear, the terms first take shape at a fraction of that degree.
    fn warm_up(&mut self, fit: &mut Fit, rank: usize) -> Result<(), Halt> {
        let (setup, all) = (self.setup, Scope::everything(fit));
        let is_dear = setup.loss_cost(&fit.mesh, &useful_ranks(fit, rank)) > DEAR_LOSS_COST;
        let Some(degree) = setup.options.degree.filter(|_| is_dear) else { return Ok(()) };
        for degree in [degree / 4, degree / 2].into_iter().filter(|&degree| degree >= LEAST_ARC_DEGREE) {
            let mut coarse = fit.moved_to(setup.with_degrees(&fit.mesh, &all.axes, |_| degree)?);
            if self.meter.measure(&mut coarse) < 2.0 * fit.residual {
                self.add_terms(&mut coarse, rank);
                self.minimize(&mut coarse, &all, usize::MAX);
                *fit = coarse.moved_to(fit.mesh.clone());
                self.meter.measure(fit);
                self.review(fit)?;
            }
        }
        Ok(())
    }
}
