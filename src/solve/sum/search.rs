//! The policy: where the first terms come from, and when to add terms, raise degrees or give up.

use super::fit::{Fit, Meter, Scope};
use super::judge::{Judge, Verdict};
use super::mesh::Mesh;
use super::setup::Setup;
use super::{natural, newton, quasi_newton, seeds};
use crate::diagnostic::Diagnostic;
use crate::linalg::Matrix;
use crate::loss::sum::{Contraction, Gram, Line};
use crate::solve::anagram::Descent;
use crate::solve::{Control, Optimizer, Progress};
use crate::tensor::Sum;
use fastrand::Rng;
use std::rc::Rc;

/// The most unknowns on one axis, whose matrix takes 72 MB and a third of a second to factor.
const MOST_AXIS_UNKNOWNS: usize = 3000;
/// The most arithmetic in one loss, and in one Gram matrix: each takes about a third of a second.
const MOST_LOSS_COST: f64 = 2e9;
const MOST_GRAM_COST: f64 = 1e10;
/// Seeds that have not paid off yet may make a Gram matrix this dear: some milliseconds.
const MOST_TRIAL_COST: f64 = 2e8;
const MOST_DEGREE: usize = 300;
/// Between two decisions on rank and degree.
const MOST_NEWTON_STEPS: usize = 40;
const MOST_LBFGS_ROUNDS: usize = 12;
/// A round is poor if it leaves more than this share of the residual, and this many in a row end the search.
const POOR: f64 = 0.8;
const PATIENCE: usize = 5;
/// An axis is too coarse if its highest modes make this share of the residual.
const FIRST_TAIL_SHARE: f64 = 0.03;
/// Residuals below this are rounding error.
const ROUNDING: f64 = 1e-12;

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
    pub fn run(&mut self, mesh: Rc<Mesh>) -> Result<std::convert::Infallible, Halt> {
        let mut fit = self.seed(mesh)?;
        if let Some(rank) = self.setup.options.rank {
            self.add_terms(&mut fit, rank);
        }
        let mut poor_rounds = 0;
        loop {
            let before = self.judge.best().map_or(f64::INFINITY, |best| best.residual);
            let scope = Scope::everything(&fit);
            self.settle(&mut fit, &scope)?;
            poor_rounds = if fit.residual < POOR * before { 0 } else { poor_rounds + 1 };
            if poor_rounds >= PATIENCE {
                return Err(Halt::Stalled(self.obstacle(&fit)));
            }
            // When more terms gain little, the degrees are to blame, even if the tails hardly show it: a spectrum
            // may have gaps. At rounding error, another mesh gives a second opinion.
            let suspects = match poor_rounds {
                _ if fit.residual < ROUNDING => scope.axes,
                1 => self.coarse_axes(&fit, FIRST_TAIL_SHARE),
                3 => scope.axes,
                _ => Vec::new(),
            };
            let rank = fit.terms() + 1 + fit.terms() / 6;
            if !self.refine(&mut fit, &suspects)?
                && self.setup.options.rank.is_none()
                && self.affords(&fit, rank, MOST_GRAM_COST)
            {
                let by_newton = self.setup.options.optimizer != Some(Optimizer::Lbfgs);
                if by_newton && poor_rounds == 0 && fit.mesh.lines.len() > 2 && fit.terms() > 1 {
                    self.extend_family(&mut fit, rank);
                } else {
                    self.add_terms(&mut fit, rank);
                }
            }
        }
    }

    /// Adds terms that continue the family of the present ones, and fits everything. Sweeps would break the
    /// likeness between the axes on which that family rests, so the steps are joint from the start.
    fn extend_family(&mut self, fit: &mut Fit, rank: usize) {
        for (rank, sum) in self.ranks(fit, rank).into_iter().zip(&mut fit.fields) {
            (sum.rank()..rank).for_each(|_| seeds::add_in_family(sum, self.setup.lead, &mut self.rng));
        }
        let all = Scope::everything(fit);
        self.newton(fit, &Scope { axes: vec![self.setup.lead], ..all.clone() }, 1, 1);
        self.newton(fit, &all, 0, MOST_NEWTON_STEPS);
    }

    /// Takes terms from the residual and solves for their factors on the lead axis, for as long as that pays.
    /// Returns the fit to go on from: the one whose residual best repays its terms, at a halving for each.
    fn seed(&mut self, mesh: Rc<Mesh>) -> Result<Fit, Halt> {
        let setup = self.setup;
        let mut start = Fit { fields: seeds::guessed(setup, &mesh), mesh, residual: 1.0 };
        let worth = |fit: &Fit| fit.residual.log2() + fit.terms() as f64;
        let (mut fit, mut kept) = (start.clone(), self.padded(start.clone()));
        self.meter.measure(&mut kept);
        self.review(&kept)?;
        let mut misses = 0;
        while misses < 2 {
            let before = fit.residual;
            let budget = if fit.residual < 0.05 || setup.system.is_linear() { MOST_GRAM_COST } else { MOST_TRIAL_COST };
            let generous = 2 * fit.terms().max(fit.mesh.lines.len()) + 16;
            let most =
                setup.options.rank.or_else(|| (1..=generous).rev().find(|&rank| self.affords(&fit, rank, budget)));
            if seeds::add_from_residual(setup, &mut fit, most.unwrap_or(0)) == 0 {
                break;
            }
            fit = self.padded(fit);
            let scope = Scope { axes: vec![setup.lead], ..Scope::everything(&fit) };
            self.settle(&mut fit, &scope)?;
            // Seeds are cut off at the degrees of their time, so these must be ample, and the seeds made again.
            let coarse: Vec<usize> = self
                .coarse_axes(&fit, self.tail_share * fit.residual.max(1e-3))
                .into_iter()
                .filter(|&axis| axis != setup.lead)
                .collect();
            if fit.residual < 0.3 * before && self.refine(&mut fit, &coarse)? {
                start = start.moved_to(fit.mesh);
                (fit, misses) = (start.clone(), 0);
                continue;
            }
            misses = if fit.residual < 0.3 * before { 0 } else { misses + 1 };
            if worth(&fit) < worth(&kept) {
                kept = fit.clone();
            }
        }
        Ok(if Rc::ptr_eq(&kept.mesh, &fit.mesh) { kept } else { kept.moved_to(fit.mesh) })
    }

    /// Minimises, and raises the degrees of the axes in scope until they no longer hold the fit back.
    fn settle(&mut self, fit: &mut Fit, scope: &Scope) -> Result<(), Halt> {
        let mut before_refining = None;
        loop {
            let target = self.target;
            self.minimize(fit, scope, usize::MAX);
            self.prune(fit);
            self.review(fit)?;
            if self.target < target && fit.residual <= target && fit.residual > ROUNDING {
                continue;
            }
            // On the plateau where a fit has not yet caught on, a finer mesh may gain little and still be needed.
            if before_refining.is_some_and(|before| fit.residual > 0.9 * before) && fit.residual < 0.1 {
                self.tail_share = (5.0 * self.tail_share).min(1.0);
                return Ok(());
            }
            before_refining = Some(fit.residual);
            let coarse: Vec<usize> =
                self.coarse_axes(fit, self.tail_share).into_iter().filter(|axis| scope.axes.contains(axis)).collect();
            if !self.refine(fit, &coarse)? {
                return Ok(());
            }
        }
    }

    fn minimize(&mut self, fit: &mut Fit, scope: &Scope, most: usize) {
        match self.setup.options.optimizer {
            Some(Optimizer::Lbfgs) => {
                quasi_newton::minimize(&mut self.meter, fit, scope, self.target, most.min(MOST_LBFGS_ROUNDS))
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
        // A witness may show an error well below the bound, and a stopped solve needs some singular value.
        if fit.residual <= 30.0 * self.target.max(ROUNDING) || (estimate.is_none() && fit.residual < 1e-2) {
            let checked = Fit { residual: self.meter.exact_residual(fit), ..fit.clone() };
            match self.judge.verdict(&self.meter, &checked)? {
                Verdict::NotUnique(cause) if checked.residual <= setup.tolerance => {
                    self.judge.record(&checked);
                    return Err(Halt::NotUnique(cause));
                }
                Verdict::NotUnique(_) => {}
                Verdict::Estimate(found) if found <= setup.tolerance => return Err(Halt::Converged(checked, found)),
                Verdict::Estimate(found) => {
                    let needed = checked.residual * setup.tolerance / found / 2.0;
                    self.target = if needed > 0.0 { needed } else { self.target.min(checked.residual / 10.0) };
                    estimate = Some(found);
                }
            }
        }
        self.judge.record(fit);
        control.report(Progress { stage: "fitting a sum", time: None, estimate: estimate.or(Some(fit.residual)) });
        if control.stopped() { Err(Halt::Stopped) } else { Ok(()) }
    }

    /// The axes whose two highest degrees make more than this share of the residual.
    fn coarse_axes(&self, fit: &Fit, share: f64) -> Vec<usize> {
        if self.setup.options.degree.is_some() {
            return Vec::new();
        }
        let tail = |field: usize, axis: usize, factor: &Matrix| {
            let line = &fit.mesh.lines[axis];
            let mut coefficients = &line.spaces[field] * factor;
            line.basis.spans().for_each(|(_, span)| coefficients.subrows_mut(span.start, span.len() - 4).fill(0.0));
            fit.mesh.project(field, axis, |points| line.basis.values(points, 0) * coefficients)
        };
        let tails = |(field, sum): (usize, &Sum)| Sum {
            factors: sum.factors.iter().enumerate().map(|(axis, it)| tail(field, axis, it)).collect(),
        };
        let squares =
            self.meter.gram(fit, &fit.fields).replaced(&fit.fields.iter().enumerate().map(tails).collect::<Vec<_>>());
        let allowed = self.setup.reference * (share * fit.residual).max(self.target / 10.0);
        (0..squares.len()).filter(|&axis| squares[axis].sqrt() > allowed).collect()
    }

    /// Raises the degrees of those of `axes` that have room. Returns whether there were any.
    fn refine(&mut self, fit: &mut Fit, axes: &[usize]) -> Result<bool, Halt> {
        let has_room = |&axis: &usize| {
            let line = &fit.mesh.lines[axis];
            let unknowns: usize = fit.fields.iter().map(|sum| sum.rank() * sum.factors[axis].nrows()).sum();
            line.basis.pieces.iter().all(|piece| piece.degree < MOST_DEGREE) && unknowns * 4 / 3 <= MOST_AXIS_UNKNOWNS
        };
        let may_grow = self.setup.options.degree.is_none() && self.affords(fit, 0, MOST_GRAM_COST);
        let axes: Vec<usize> = axes.iter().copied().filter(|_| may_grow).filter(has_room).collect();
        if !axes.is_empty() {
            *fit = fit.moved_to(self.setup.refined(&fit.mesh, &axes)?);
        }
        Ok(!axes.is_empty())
    }

    fn affords(&self, fit: &Fit, rank: usize, gram_cost: f64) -> bool {
        let (system, lines, ranks) = (&self.setup.system, &fit.mesh.lines, self.ranks(fit, rank));
        let unknowns =
            |line: &Line| ranks.iter().enumerate().map(|(field, rank)| rank * line.size(field)).sum::<usize>();
        lines.iter().all(|line| unknowns(line) <= MOST_AXIS_UNKNOWNS)
            && Gram::cost(system, lines, &ranks) <= gram_cost
            && Contraction::cheapest(system, lines, &ranks).1 <= MOST_LOSS_COST
    }

    /// `rank` for each field, or fewer where more terms could add nothing.
    fn ranks(&self, fit: &Fit, rank: usize) -> Vec<usize> {
        let useful = |sum: &Sum| {
            let mut sizes: Vec<usize> = sum.factors.iter().map(Matrix::nrows).collect();
            sizes.sort_unstable();
            sizes.iter().rev().skip(1).fold(1, |product: usize, size| product.saturating_mul(*size))
        };
        fit.fields.iter().map(|sum| rank.min(useful(sum)).max(sum.rank())).collect()
    }

    /// Adds random terms up to `rank`, and fits them to the residual while the others stay.
    fn add_terms(&mut self, fit: &mut Fit, rank: usize) {
        let scope = Scope { first: fit.ranks(), ..Scope::everything(fit) };
        for (rank, sum) in self.ranks(fit, rank).into_iter().zip(&mut fit.fields) {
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
            pruned.residual = self.meter.exact_residual(&pruned);
            if pruned.residual <= 1.5 * fit.residual {
                *fit = pruned;
            }
        }
    }

    fn obstacle(&self, fit: &Fit) -> Diagnostic {
        let (options, rank) = (self.setup.options, fit.terms());
        let degree =
            fit.mesh.lines.iter().flat_map(|line| &line.basis.pieces).map(|piece| piece.degree).max().unwrap_or(0);
        let stalled =
            format!("the residual stopped falling at {:.1e}, with rank {rank} and degree {degree}", fit.residual);
        if fit.residual < 100.0 * ROUNDING {
            Diagnostic::new(format!("rounding error holds it back: {stalled}")).hint("ask for a larger `--tol`")
        } else if options.rank.or(options.degree).or(options.projection_degree).is_some() {
            Diagnostic::new(stalled).hint("raise the fixed settings, or leave them out")
        } else if fit.residual > 1e-2 {
            Diagnostic::new(stalled).hint("the conditions may be in conflict, so that there is no solution")
        } else {
            Diagnostic::new(format!("a plain sum of this rank cannot do better: {stalled}"))
                .hint("leave out `--form` and `--optimizer`")
        }
    }
}
