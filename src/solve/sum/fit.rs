//! A model being fitted, and what measuring it takes.

use super::mesh::Mesh;
use super::setup::Setup;
use crate::linalg::{self, Matrix};
use crate::loss::sum::{Contraction, Gram, Loss, norm};
use crate::model::{Solution, State};
use crate::solve::{Control, Optimizer};
use crate::tensor::{Sum, Tensor};
use std::collections::VecDeque;
use std::rc::Rc;

/// The most arithmetic in one Gram matrix: about a third of a second.
pub const MOST_GRAM_COST: f64 = 1e10;
/// The least rounding error to expect in a loss by pairs, in units of the data's square.
const PAIR_NOISE: f64 = 64.0 * f64::EPSILON;

/// The factors are coefficients of the mesh's orthonormal functions.
#[derive(Clone)]
pub struct Fit {
    pub mesh: Rc<Mesh>,
    pub fields: Vec<Sum>,
    /// The root of the loss, relative to the data.
    pub residual: f64,
}

impl Fit {
    pub fn ranks(&self) -> Vec<usize> {
        self.fields.iter().map(Sum::rank).collect()
    }

    pub fn terms(&self) -> usize {
        self.ranks().into_iter().max().unwrap_or(0)
    }

    pub fn parameters(&self) -> Vec<f64> {
        self.fields.iter().flat_map(Sum::values).copied().collect()
    }

    pub fn set_parameters(&mut self, parameters: &[f64]) {
        self.fields.iter_mut().flat_map(Sum::values_mut).zip(parameters).for_each(|(entry, value)| *entry = *value);
    }

    /// How far the terms exceed their sum.
    pub fn cancellation(&self) -> f64 {
        let excess = |sum: &Sum| linalg::norm(&sum.amplitudes()) / sum.norm();
        self.fields.iter().map(excess).filter(|excess| excess.is_finite()).fold(1.0, f64::max)
    }

    /// The same functions with their amplitudes on one axis. In two axes the terms also become orthogonal.
    pub fn tidy(&mut self, onto: usize) {
        for sum in &mut self.fields {
            if let [first, second] = &mut sum.factors[..]
                && (1..=first.nrows().min(second.nrows())).contains(&first.ncols())
            {
                let [(left, a), (right, b)] = [&*first, &*second].map(|factor| linalg::qr(factor.as_ref()));
                if let Some(svd) = linalg::svd((a * b.transpose()).as_ref()) {
                    (*first, *second) = (left * svd.left, right * svd.right);
                    sum.factors[onto] = &sum.factors[onto] * faer::ColRef::from_slice(&svd.values).as_diagonal();
                }
            }
            sum.normalize(onto);
        }
    }

    /// The same functions, or the nearest, on another mesh.
    pub fn moved_to(&self, mesh: Rc<Mesh>) -> Fit {
        let mut fields = self.fields.clone();
        for (axis, (old, _)) in
            self.mesh.lines.iter().zip(&mesh.lines).enumerate().filter(|(_, (old, new))| old.basis != new.basis)
        {
            for (field, sum) in fields.iter_mut().enumerate() {
                let coefficients = &old.spaces[field] * &sum.factors[axis];
                sum.factors[axis] = mesh.project(field, axis, |points| old.basis.values(points, 0) * &coefficients);
            }
        }
        Fit { mesh, fields, residual: self.residual }
    }

    pub fn solution(&self) -> Solution {
        let (bases, transfers): (Vec<_>, Vec<Option<Matrix>>) =
            (0..self.mesh.lines.len()).map(|axis| self.mesh.on_the_box(axis)).unzip();
        let tensor = |(field, sum): (usize, &Sum)| {
            let factors = sum.factors.iter().zip(&self.mesh.lines).zip(&transfers).map(|((factor, line), transfer)| {
                let coefficients = &line.spaces[field] * factor;
                transfer.as_ref().map_or_else(|| coefficients.clone(), |transfer| transfer * &coefficients)
            });
            Tensor::Sum(Sum { factors: factors.collect() })
        };
        Solution { windows: vec![State { bases, fields: self.fields.iter().enumerate().map(tensor).collect() }] }
    }
}

/// Which factors a minimiser may change.
#[derive(Clone)]
pub struct Scope {
    /// Ascending.
    pub axes: Vec<usize>,
    /// For each field, the first of its terms that may change.
    pub first: Vec<usize>,
}

impl Scope {
    pub fn everything(fit: &Fit) -> Scope {
        Scope { axes: (0..fit.mesh.lines.len()).collect(), first: vec![0; fit.fields.len()] }
    }

    /// The terms that may change.
    pub fn terms(&self, fields: &[Sum]) -> Vec<Sum> {
        fields
            .iter()
            .zip(&self.first)
            .map(|(sum, &first)| sum.select(&(first..sum.rank()).collect::<Vec<_>>()))
            .collect()
    }
}

/// The compiled loss for the latest mesh and ranks, and the count of its runs.
pub struct Meter<'a> {
    pub setup: &'a Setup<'a>,
    pub control: &'a Control,
    current: Option<Current>,
    earlier_runs: usize,
}

struct Current {
    mesh: Rc<Mesh>,
    ranks: Vec<usize>,
    contraction: Contraction,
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
        let outdated = self.current.take_if(|it| !Rc::ptr_eq(&it.mesh, &fit.mesh) || it.ranks != ranks);
        self.earlier_runs += outdated.map_or(0, |it| it.loss.evaluations());
        self.current.get_or_insert_with(|| {
            let (system, lines) = (&self.setup.system, &fit.mesh.lines);
            let contraction = Contraction::cheapest(system, lines, &ranks).0;
            let loss = Loss::new(system, lines, &ranks, contraction);
            Current {
                mesh: fit.mesh.clone(),
                ranks,
                contraction,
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
        let least = PAIR_NOISE
            * terms
            * if current.contraction == Contraction::Pairs { terms } else { reference * fit.residual };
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

    /// Curvature need not be exact, so a dear one is taken at the fit's largest terms alone.
    pub fn gram(&self, fit: &Fit, directions: &[Sum]) -> Gram {
        let (system, lines) = (&self.setup.system, &fit.mesh.lines);
        let ranks: Vec<usize> = directions.iter().map(Sum::rank).collect();
        // L-BFGS only scales by it.
        let is_rough = lines.len() <= 2 && self.setup.options.optimizer == Some(Optimizer::Lbfgs);
        let budget = if is_rough { MOST_GRAM_COST / 30.0 } else { MOST_GRAM_COST };
        let kept = (1..=fit.terms()).rev().find(|&kept| Gram::cost(system, lines, &ranks, kept) <= budget).unwrap_or(1);
        if kept == fit.terms() || system.is_linear() {
            return Gram::new(system, lines, &fit.fields, directions);
        }
        let mut tidy = fit.clone();
        tidy.tidy(self.setup.lead);
        Gram::new(system, lines, &tidy.fields.iter().map(|sum| sum.largest(kept)).collect::<Vec<_>>(), directions)
    }
}
