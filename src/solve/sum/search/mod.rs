//! The policy: when to add terms, raise degrees or give up.

mod room;
mod seeds;
mod start;

pub use seeds::add_random;

use super::fit::{Fit, Scope};
use super::judge::{Judge, ROUNDING, Verdict, obstacle};
use super::meter::{MOST_GRAM_COST, Meter};
use super::minimize::{lbfgs, natural, newton};
use super::setup::{Mesh, Setup};
use crate::diagnostic::Diagnostic;
use crate::solve::anagram::Descent;
use crate::solve::{Control, Optimizer, Progress};
use fastrand::Rng;
use room::{affords, coarse_axes, refine, useful_ranks};
use std::convert::Infallible;
use std::sync::Arc;

/// Between two decisions on rank and degree.
const MOST_NEWTON_STEPS: usize = 40;
const MOST_LBFGS_ROUNDS: usize = 12;
/// A round is poor if it leaves more than this share of the residual, and this many in a row end the search.
const POOR: f64 = 0.8;
const PATIENCE: usize = 5;
/// An axis is too coarse if its highest modes make this share of the residual.
const FIRST_TAIL_SHARE: f64 = 0.03;
/// Data held at a fixed degree leave their own error. A residual of this share of it adds 2% to the estimate, and
/// going on would only fit that error.
const BELOW_DATA: f64 = 0.2;

/// Why the search ended.
pub enum Halt {
    Converged(Fit, f64),
    Stopped,
    /// The tolerance is out of reach.
    Stalled(Diagnostic),
    /// No estimate would mean anything.
    NotUnique(Diagnostic),
    Fault(Diagnostic),
}

impl From<Diagnostic> for Halt {
    fn from(fault: Diagnostic) -> Halt {
        Halt::Fault(fault)
    }
}

pub struct Search<'a> {
    pub meter: Meter<'a>,
    pub judge: Judge,
    pub descent: Option<&'a Descent<'a>>,
    setup: &'a Setup<'a>,
    rng: Rng,
    /// The residual at which the estimate is next worth taking.
    target: f64,
    tail_share: f64,
}

impl<'a> Search<'a> {
    pub fn new(setup: &'a Setup, control: &'a Control) -> Self {
        let (meter, rng) = (Meter::new(setup, control), Rng::with_seed(setup.options.seed));
        Search {
            meter,
            judge: Judge::default(),
            descent: None,
            setup,
            rng,
            target: setup.tolerance / 4.0,
            tail_share: FIRST_TAIL_SHARE,
        }
    }

    /// It returns only by halting.
    pub fn run(&mut self, mesh: Arc<Mesh>) -> Result<Infallible, Halt> {
        let mut fit = self.start(mesh)?;
        let (mut poor_rounds, mut before) = (0, f64::INFINITY);
        loop {
            let scope = Scope::everything(&fit);
            self.settle(&mut fit, &scope)?;
            poor_rounds = if fit.residual < POOR * before { 0 } else { poor_rounds + 1 };
            before = before.min(fit.residual);
            if poor_rounds >= PATIENCE {
                return Err(Halt::Stalled(obstacle(self.setup, self.judge.best().unwrap_or(&fit))));
            }
            // When more terms gain little, the degrees are to blame, even if the tails hardly show it: a spectrum
            // may have gaps. At rounding error, another mesh gives a second opinion.
            let suspects = match poor_rounds {
                _ if fit.residual < ROUNDING => scope.axes,
                1 => coarse_axes(&self.meter, &fit, self.allowed_tail(&fit, FIRST_TAIL_SHARE)),
                3 => scope.axes,
                _ => Vec::new(),
            };
            if !refine(self.setup, &mut fit, &suspects)? {
                self.grow(&mut fit, poor_rounds % 2 == 0);
            }
        }
    }

    fn by_lbfgs(&self) -> bool {
        self.setup.options.optimizer == Some(Optimizer::Lbfgs)
    }

    /// Adds some terms if there is room: random ones, or halves of the present ones.
    fn grow(&mut self, fit: &mut Fit, may_split: bool) {
        let rank = (fit.terms() + 1 + fit.terms() / 8).min(self.setup.options.rank.unwrap_or(usize::MAX));
        let (all, has_many_axes) = (Scope::everything(fit), fit.mesh.lines.len() > 2);
        // In two axes the largest terms are a good enough place to linearise at, so any rank's curvature is cheap.
        let budget = if has_many_axes { MOST_GRAM_COST } else { f64::INFINITY };
        if rank <= fit.terms() || !affords(self.setup, fit, rank, &all.axes, budget) {
            return;
        }
        if !(may_split && has_many_axes && fit.terms() > 1) || self.by_lbfgs() {
            return self.add_terms(fit, rank);
        }
        for (rank, sum) in useful_ranks(fit, rank).into_iter().zip(&mut fit.fields) {
            (sum.rank()..rank).for_each(|_| seeds::split_term(sum, self.setup.lead, &mut self.rng));
        }
        let lead = Scope { axes: vec![self.setup.lead], ..all.clone() };
        self.newton(fit, &lead, 1, 1);
        self.newton(fit, &all, 0, MOST_NEWTON_STEPS);
    }

    /// How much of the residual an axis's highest modes may make.
    fn allowed_tail(&self, fit: &Fit, share: f64) -> f64 {
        (share * fit.residual).max(self.target / 10.0)
    }

    /// Minimises, and raises the degrees of the axes in scope until they no longer hold the fit back.
    fn settle(&mut self, fit: &mut Fit, scope: &Scope) -> Result<(), Halt> {
        let (mut before_refining, mut futile) = (f64::INFINITY, 0);
        loop {
            let target = self.target;
            self.minimize(fit, scope, usize::MAX);
            self.prune(fit);
            self.review(fit)?;
            if self.target < target && fit.residual <= target && fit.residual > ROUNDING {
                continue;
            }
            // On the plateau where a fit has not yet caught on, a finer mesh may gain little and still be needed.
            futile = if fit.residual > 0.96 * before_refining { futile + 1 } else { 0 };
            if (fit.residual > 0.9 * before_refining && fit.residual < 0.1) || futile == 3 {
                self.tail_share = (5.0 * self.tail_share).min(1.0);
                return Ok(());
            }
            before_refining = fit.residual;
            let coarse: Vec<usize> = coarse_axes(&self.meter, fit, self.allowed_tail(fit, self.tail_share))
                .into_iter()
                .filter(|axis| scope.axes.contains(axis))
                .collect();
            if !refine(self.setup, fit, &coarse)? {
                return Ok(());
            }
        }
    }

    fn minimize(&mut self, fit: &mut Fit, scope: &Scope, most: usize) {
        match self.setup.options.optimizer {
            Some(Optimizer::Lbfgs) => {
                lbfgs::minimize(&mut self.meter, fit, scope, self.target, most.min(MOST_LBFGS_ROUNDS))
            }
            _ => {
                if scope.first.iter().all(|&first| first == 0) {
                    fit.tidy(self.setup.lead);
                }
                self.newton(fit, scope, 2, most.min(MOST_NEWTON_STEPS));
            }
        }
    }

    /// Gauss-Newton steps, exact or at sampled points, of which the first so many are sweeps.
    fn newton(&mut self, fit: &mut Fit, scope: &Scope, sweeps: usize, most: usize) {
        match self.descent {
            Some(descent) => natural::minimize(descent, &mut self.meter, fit, scope, self.target, sweeps, most),
            None => newton::minimize(&mut self.meter, fit, scope, self.target, sweeps, most),
        }
    }

    /// Records a fit, and halts if it is good enough or the time is up.
    fn review(&mut self, fit: &Fit) -> Result<(), Halt> {
        let (setup, control) = (self.setup, self.meter.control);
        let mut estimate = self.judge.bound(setup, fit);
        // The first singular value comes early: it sets the target, and a stopped solve needs one.
        if fit.residual <= 3.0 * self.target.max(10.0 * ROUNDING) || (estimate.is_none() && fit.residual < 1e-2) {
            match self.judge.verdict(&self.meter, fit)? {
                Verdict::NotUnique(cause) if fit.residual <= setup.tolerance => {
                    self.judge.record(fit);
                    return Err(Halt::NotUnique(cause));
                }
                Verdict::NotUnique(_) => {}
                Verdict::Estimate(found) if found <= setup.tolerance => {
                    return Err(Halt::Converged(fit.clone(), found));
                }
                Verdict::Estimate(found) => {
                    let needed = fit.residual * setup.tolerance / found / 2.0;
                    self.target = if needed > 0.0 { needed } else { self.target.min(fit.residual / 10.0) };
                    estimate = Some(found);
                }
            }
        }
        self.judge.record(fit);
        control.report(Progress { stage: "fitting a sum", time: None, estimate: estimate.or(Some(fit.residual)) });
        let floor = setup.options.projection_degree.map_or(0.0, |_| BELOW_DATA * fit.mesh.data_error());
        if fit.residual <= floor && self.target <= floor {
            return Err(Halt::Stalled(obstacle(setup, fit)));
        }
        self.target = self.target.max(floor);
        if control.stopped() { Err(Halt::Stopped) } else { Ok(()) }
    }

    /// Adds random terms up to `rank`, and fits them to the residual while the others stay.
    fn add_terms(&mut self, fit: &mut Fit, rank: usize) {
        let scope = Scope { first: fit.ranks(), ..Scope::everything(fit) };
        for (rank, sum) in useful_ranks(fit, rank).into_iter().zip(&mut fit.fields) {
            (sum.rank()..rank).for_each(|_| seeds::add_random(sum, self.setup.lead, &mut self.rng));
        }
        if fit.ranks() != scope.first {
            self.minimize(fit, &scope, 2);
        }
    }

    /// Every field needs a term, even one of no amplitude.
    fn padded(&mut self, mut fit: Fit) -> Fit {
        for sum in fit.fields.iter_mut().filter(|sum| sum.rank() == 0) {
            seeds::add_random(sum, self.setup.lead, &mut self.rng);
        }
        fit
    }

    /// Drops terms that are rounding error beside a residual that is.
    fn prune(&mut self, fit: &mut Fit) {
        if fit.residual > self.target || self.setup.options.rank.is_some() {
            return;
        }
        let mut pruned = fit.clone();
        for sum in &mut pruned.fields {
            let (amplitudes, least) = (sum.amplitudes(), sum.norm() * fit.residual);
            *sum = sum.select(&(0..sum.rank()).filter(|&term| amplitudes[term] > least).collect::<Vec<_>>());
        }
        let mut pruned = self.padded(pruned);
        if pruned.ranks() != fit.ranks() {
            pruned.residual = self.meter.exact_residual(&pruned, fit.residual);
            if pruned.residual <= 1.5 * fit.residual {
                *fit = pruned;
            }
        }
    }
}
