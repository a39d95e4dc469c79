//! Measures a fit: its loss and gradient, its residual without cancellation, and its curvature.

use super::fit::Fit;
use super::setup::{Mesh, Setup};
use crate::loss::sum::{Gram, Loss, norm};
use crate::policy::Control;
use crate::tensor::Sum;
use std::collections::VecDeque;
use std::sync::Arc;

/// The most arithmetic in one Gram matrix: about a third of a second.
pub const MOST_GRAM_COST: f64 = 1e10;
/// The least rounding error to expect in a loss by pairs, in units of the data's square.
const PAIR_NOISE: f64 = 64.0 * f64::EPSILON;

/// The compiled loss for the latest mesh and ranks, and the count of its runs.
pub struct Meter<'a> {
    pub setup: &'a Setup<'a>,
    pub control: &'a Control,
    current: Option<Current>,
    earlier_runs: usize,
}

struct Current {
    mesh: Arc<Mesh>,
    ranks: Vec<usize>,
    loss: Loss,
    /// The parameters, value and gradient of the last run.
    last: (Vec<f64>, f64, Vec<f64>),
    /// How much the value changed with the parameters' last bits, in the latest few trials.
    jitters: VecDeque<f64>,
}

impl<'a> Meter<'a> {
    pub fn new(setup: &'a Setup, control: &'a Control) -> Self {
        Meter { setup, control, current: None, earlier_runs: 0 }
    }

    pub fn evaluations(&self) -> usize {
        self.earlier_runs + self.current.as_ref().map_or(0, |current| current.loss.evaluations())
    }

    fn current(&mut self, fit: &Fit) -> &mut Current {
        let ranks = fit.ranks();
        let outdated = self.current.take_if(|it| !Arc::ptr_eq(&it.mesh, &fit.mesh) || it.ranks != ranks);
        self.earlier_runs += outdated.map_or(0, |it| it.loss.evaluations());
        self.current.get_or_insert_with(|| {
            let loss = Loss::new(&self.setup.shares(&fit.mesh, &ranks), &ranks);
            Current {
                mesh: fit.mesh.clone(),
                ranks,
                loss,
                last: (Vec::new(), 0.0, Vec::new()),
                jitters: VecDeque::new(),
            }
        })
    }

    pub fn loss(&mut self, fit: &Fit) -> &mut Loss {
        &mut self.current(fit).loss
    }

    /// The loss and its gradient.
    pub fn evaluate(&mut self, fit: &Fit) -> (f64, &[f64]) {
        let (parameters, Current { loss, last, .. }) = (fit.parameters(), self.current(fit));
        if last.0 != parameters {
            last.2.resize(parameters.len(), 0.0);
            (last.1, last.0) = (loss.value_and_gradient(&parameters, &mut last.2), parameters);
        }
        (last.1, &last.2)
    }

    /// The rounding error in the loss.
    pub fn noise(&mut self, fit: &Fit) -> f64 {
        let (reference, current) = (self.setup.reference, self.current(fit));
        let terms = reference * fit.cancellation();
        let least = PAIR_NOISE * terms * if current.loss.cancels() { terms } else { reference * fit.residual };
        current.jitters.iter().fold(least, |noise, jitter| noise.max(8.0 * jitter))
    }

    /// Brings the fit's residual up to date: from the loss, while that has a few digits left.
    pub fn measure(&mut self, fit: &mut Fit) -> f64 {
        let (value, reference) = (self.evaluate(fit).0, self.setup.reference);
        // The operator's terms may far exceed the data, as in a fast wave, so the noise has to be measured.
        if value < 1e-6 * reference * reference {
            let Current { loss, last, jitters, .. } = self.current(fit);
            let nudged: Vec<f64> = last.0.iter().map(|value| value * (1.0 + f64::EPSILON)).collect();
            jitters.push_front((loss.value_and_gradient(&nudged, &mut vec![0.0; nudged.len()]) - value).abs());
            jitters.truncate(4);
        }
        let trusted = 1e3 * self.noise(fit);
        fit.residual = if value > trusted {
            value.sqrt() / reference
        } else {
            self.exact_residual(fit, trusted.sqrt() / reference)
        };
        fit.residual
    }

    /// The residual without cancellation, to two digits. Asking for no more than that makes it much cheaper.
    pub fn exact_residual(&self, fit: &Fit, at_most: f64) -> f64 {
        let Setup { system, reference, .. } = self.setup;
        let mut accuracy = 1e-4 * at_most.min(fit.residual);
        loop {
            let stopped = || self.control.stopped();
            let found =
                norm::of_residual(system, &fit.mesh.lines, &fit.fields, accuracy * reference, &stopped) / reference;
            if found >= 100.0 * accuracy || found.is_nan() || accuracy < f64::EPSILON {
                return found;
            }
            accuracy = 1e-4 * found;
        }
    }

    pub fn gram(&self, fit: &Fit, directions: &[Sum]) -> Gram {
        self.gram_within(fit, directions, MOST_GRAM_COST)
    }

    /// Curvature need not be exact, so one that is over the budget is taken at the fit's largest terms alone.
    pub fn gram_within(&self, fit: &Fit, directions: &[Sum], budget: f64) -> Gram {
        let (system, lines) = (&self.setup.system, &fit.mesh.lines);
        let ranks: Vec<usize> = directions.iter().map(Sum::rank).collect();
        let kept = (1..=fit.terms()).rev().find(|&kept| Gram::cost(system, lines, &ranks, kept) <= budget).unwrap_or(1);
        if kept == fit.terms() || system.is_linear() {
            return Gram::new(system, lines, &fit.fields, directions);
        }
        let mut tidy = fit.clone();
        tidy.tidy(self.setup.lead);
        Gram::new(system, lines, &tidy.fields.iter().map(|sum| sum.largest(kept)).collect::<Vec<_>>(), directions)
    }
}
