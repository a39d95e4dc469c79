//! When to add terms, and when to raise degrees.

mod room;
mod seeds;
mod start;

pub use room::is_out_of_degrees;
pub use seeds::add_random;

use super::fit::{Fit, Scope};
use super::meter::{MOST_GRAM_COST, Meter};
use super::minimize::{lbfgs, natural, newton};
use super::setup::{Mesh, Setup, guessed};
use crate::basis::Basis;
use crate::diagnostic::Diagnostic;
use crate::form::Optimizer;
use crate::form::sampled::Descent;
use crate::policy::{Control, Progress};
use fastrand::Rng;
use room::{affords, coarse_axes, refine, useful_ranks};
use start::Seeding;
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

/// Residuals below this are rounding error.
pub const ROUNDING: f64 = 1e-12;

/// It can be left at any residual, and goes on from there.
pub struct Search<'a> {
    pub meter: Meter<'a>,
    /// The fit with the least residual so far.
    pub best: Fit,
    descent: Option<&'a Descent<'a>>,
    setup: &'a Setup<'a>,
    rng: Rng,
    fit: Fit,
    /// While terms still come from the residual.
    seeding: Option<Seeding>,
    /// The residual to minimise down to, and that at which to pause.
    target: f64,
    pause: f64,
    /// The axes that a pause left unsettled.
    unsettled: Option<Scope>,
    tail_share: f64,
    /// The rounds in a row that gained little, and the least residual after any.
    poor_rounds: usize,
    before: f64,
}

impl<'a> Search<'a> {
    pub fn new(setup: &'a Setup, mesh: Arc<Mesh>, control: &'a Control, descent: Option<&'a Descent<'a>>) -> Self {
        let fit = Fit { fields: guessed(setup, &mesh), mesh, residual: 1.0 };
        let mut search = Search {
            meter: Meter::new(setup, control),
            best: fit.clone(),
            descent,
            setup,
            rng: Rng::with_seed(setup.options.seed),
            fit: fit.clone(),
            seeding: None,
            target: 0.0,
            pause: 0.0,
            unsettled: None,
            tail_share: FIRST_TAIL_SHARE,
            poor_rounds: 0,
            before: f64::INFINITY,
        };
        search.best = search.padded(fit.clone());
        search.meter.measure(&mut search.best);
        search.seeding = Some(Seeding::new(fit, search.best.clone()));
        search
    }

    /// Minimises towards `target`, and pauses once the residual is `enough`. Returns whether it got that far.
    pub fn run(&mut self, target: f64, enough: f64) -> Result<bool, Diagnostic> {
        let floor = self.setup.options.projection_degree.map_or(0.0, |_| BELOW_DATA * self.best.mesh.data_error());
        // A minimiser that stopped above its target had no more to gain.
        let mut is_minimized = self.fit.residual > self.target;
        let is_first = self.target == 0.0;
        (self.target, self.pause) = (target.max(floor), enough.max(3.0 * floor).max(10.0 * ROUNDING));
        let mut is_paused = is_first && self.best.residual <= enough;
        while !is_paused {
            let is_held_by_data = self.best.residual <= floor;
            if self.meter.control.stopped() || self.poor_rounds >= PATIENCE || is_held_by_data {
                return Ok(false);
            }
            let mut fit = self.fit.clone();
            match self.unsettled.take() {
                Some(scope) => self.settle_from(&mut fit, scope, std::mem::take(&mut is_minimized))?,
                None if self.seeding.is_some() => self.seed(&mut fit)?,
                None => self.improve(&mut fit)?,
            }
            (is_paused, self.fit) = (self.unsettled.is_some(), fit);
        }
        Ok(true)
    }

    /// Goes on with as many functions as these bases have, unless the degree is fixed.
    pub fn hold(&mut self, bases: &[Basis]) {
        if let (Ok(mesh), None) = (self.setup.holding(&self.fit.mesh, bases), self.setup.options.degree) {
            self.fit = self.fit.moved_to(mesh);
        }
    }

    /// One round after the last has settled: more degrees or more terms.
    fn improve(&mut self, fit: &mut Fit) -> Result<(), Diagnostic> {
        self.poor_rounds = if fit.residual < POOR * self.before { 0 } else { self.poor_rounds + 1 };
        self.before = self.before.min(fit.residual);
        // Where the solution is rough, more terms or degrees would only gain as little again, at a far higher cost.
        if self.poor_rounds > 0 && (is_out_of_degrees(self.setup, fit) || !self.setup.statement.survey.uncut.is_empty())
        {
            self.poor_rounds = PATIENCE;
        }
        // When more terms gain little, the degrees are to blame, even if the tails hardly show it: a spectrum
        // may have gaps. At rounding error, another mesh gives a second opinion.
        let suspects = match self.poor_rounds {
            PATIENCE => return Ok(()),
            1 if fit.residual >= ROUNDING => coarse_axes(&self.meter, fit, self.allowed_tail(fit, FIRST_TAIL_SHARE)),
            rounds if rounds == 3 || fit.residual < ROUNDING => Scope::everything(fit).axes,
            _ => Vec::new(),
        };
        if !refine(self.setup, fit, &suspects)? {
            self.grow(fit, self.poor_rounds.is_multiple_of(2));
        }
        self.settle(fit, Scope::everything(fit))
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
    fn settle(&mut self, fit: &mut Fit, scope: Scope) -> Result<(), Diagnostic> {
        self.settle_from(fit, scope, false)
    }

    fn settle_from(&mut self, fit: &mut Fit, scope: Scope, mut is_minimized: bool) -> Result<(), Diagnostic> {
        let (mut before_refining, mut futile) = (f64::INFINITY, 0);
        loop {
            if !std::mem::take(&mut is_minimized) {
                self.minimize(fit, &scope, usize::MAX);
                self.prune(fit);
                if self.record(fit) {
                    self.unsettled = Some(scope);
                    return Ok(());
                }
            }
            // On the plateau where a fit has not yet caught on, a finer mesh may gain little and still be needed.
            futile = if fit.residual > 0.96 * before_refining { futile + 1 } else { 0 };
            if (fit.residual > 0.9 * before_refining && fit.residual < 0.1)
                || futile == 3
                || self.meter.control.stopped()
            {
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

    /// Keeps a fit if it is the best, and says whether to pause. At rounding error, one on another mesh is as good.
    fn record(&mut self, fit: &Fit) -> bool {
        self.meter.control.report(Progress { stage: "fitting a sum", time: None, estimate: Some(fit.residual) });
        let is_other = fit.residual < 10.0 * ROUNDING && !Arc::ptr_eq(&fit.mesh, &self.best.mesh);
        let is_news =
            fit.residual < self.best.residual * if self.best.residual > self.pause { 1.0 } else { POOR } || is_other;
        if is_news || fit.residual < self.best.residual {
            self.best = fit.clone();
        }
        is_news && fit.residual <= self.pause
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
