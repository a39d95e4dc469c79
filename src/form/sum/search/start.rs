//! The first terms, which come from the residual.

use super::room::{affords, coarse_axes, refine, useful_ranks};
use super::{Search, seeds};
use crate::diagnostic::Diagnostic;
use crate::form::sum::fit::{Fit, Scope};
use crate::form::sum::meter::MOST_GRAM_COST;
use crate::form::sum::setup::LEAST_ARC_DEGREE;

/// Seeds that have not paid off yet may make a Gram matrix this dear: some milliseconds.
const MOST_TRIAL_COST: f64 = 2e8;
/// Seeding starts again at higher degrees at most this often, which lets them grow about fourfold.
const MOST_RESTARTS: usize = 4;
/// A term taken from the residual is worth keeping if it leaves this share of it.
const TERM_WORTH: f64 = 0.65;
/// The arithmetic of a loss that takes some ten milliseconds with its gradient.
const DEAR_LOSS_COST: f64 = 1e8;

pub struct Seeding {
    /// The guess, and the fit whose residual best repays its terms.
    start: Fit,
    kept: Fit,
    /// The residual before the last round, and how many terms that added.
    round: Option<(f64, usize)>,
    doubts: usize,
    restarts: usize,
}

impl Seeding {
    pub fn new(start: Fit, kept: Fit) -> Self {
        Self { start, kept, round: None, doubts: 0, restarts: 0 }
    }
}

impl Search<'_> {
    /// Spare terms help L-BFGS, so it gets all of a fixed rank at once. Newton does better to grow into it.
    fn whole_rank(&self) -> Option<usize> {
        self.setup.options.rank.filter(|_| self.by_lbfgs())
    }

    /// One round: takes terms from the residual and solves for their factors on the lead axis. Once that no longer
    /// pays, it ends the seeding.
    pub(super) fn seed(&mut self, fit: &mut Fit) -> Result<(), Diagnostic> {
        let (setup, mut seeding) = (self.setup, self.seeding.take().expect("it is seeding"));
        if let Some(round) = seeding.round.take() {
            self.review(&mut seeding, fit, round)?;
        }
        let lead = Scope { axes: vec![setup.lead], ..Scope::everything(fit) };
        let budget = if fit.residual < 0.05 || setup.system.is_linear() { MOST_GRAM_COST } else { MOST_TRIAL_COST };
        let generous = setup.options.rank.unwrap_or(2 * fit.terms().max(fit.mesh.lines.len()) + 16);
        let most = (1..=generous).rev().find(|&rank| affords(setup, fit, rank, &lead.axes, budget));
        let added = if seeding.doubts < 3 { seeds::add_from_residual(setup, fit, most.unwrap_or(0)) } else { 0 };
        if added > 0 {
            self.seeding = Some(Seeding { round: Some((fit.residual, added)), ..seeding });
            *fit = self.padded(fit.clone());
            return self.settle(fit, lead);
        }
        *fit = seeding.kept.moved_to(fit.mesh.clone());
        if let Some(rank) = self.whole_rank() {
            self.warm_up(fit, rank)?;
            self.add_terms(fit, rank);
        }
        self.settle(fit, Scope::everything(fit))
    }

    /// Judges a round that `added` terms to a fit whose residual was `before`.
    fn review(
        &mut self,
        seeding: &mut Seeding,
        fit: &mut Fit,
        (before, added): (f64, usize),
    ) -> Result<(), Diagnostic> {
        let (setup, all) = (self.setup, Scope::everything(fit));
        // While a linear evolution adds few terms a round, they span its Krylov space, and it gains slowly
        // at first and then fast.
        let is_evolution = setup.system.is_linear() && all.axes.len() > 2 && setup.problem.time().is_some();
        let is_krylov = is_evolution && added <= 2 * all.axes.len() * fit.fields.len();
        let needed = if is_krylov { 0.95 } else { TERM_WORTH.powf(0.5 * added as f64).max(0.3) };
        seeding.doubts =
            if fit.residual < needed * before { 0 } else { seeding.doubts + if is_krylov { 1 } else { 2 } };
        // Seeds are cut off at the degrees of their time, so these must be ample, and the seeds made again.
        let mut coarse =
            coarse_axes(&self.meter, fit, self.allowed_tail(fit, self.tail_share * fit.residual.max(0.05)));
        coarse.retain(|&axis| axis != setup.lead);
        seeding.start = seeding.start.moved_to(fit.mesh.clone());
        let price = if self.whole_rank().is_some() { 0.0 } else { -TERM_WORTH.ln() };
        let worth = |fit: &Fit| fit.residual.ln() + price * fit.terms() as f64;
        if seeding.doubts == 0 && seeding.restarts < MOST_RESTARTS && refine(setup, &mut seeding.start, &coarse)? {
            (*fit, seeding.restarts) = (seeding.start.clone(), seeding.restarts + 1);
        } else if worth(fit) < worth(&seeding.kept) && affords(setup, fit, 0, &all.axes, f64::INFINITY) {
            seeding.kept = fit.clone();
        }
        Ok(())
    }

    /// If the loss at a fixed rank and degree is dear, the terms first take shape at a fraction of that degree.
    fn warm_up(&mut self, fit: &mut Fit, rank: usize) -> Result<(), Diagnostic> {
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
                self.record(fit);
            }
        }
        Ok(())
    }
}
