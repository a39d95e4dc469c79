//! A model being fitted, and what measuring it takes.

use super::mesh::Mesh;
use super::setup::Setup;
use crate::linalg::{self, Matrix};
use crate::loss::sum::{Contraction, Gram, Loss, norm};
use crate::model::{Solution, State};
use crate::solve::Control;
use crate::tensor::{Sum, Tensor};
use std::rc::Rc;

/// The rounding error of a loss by pairs, in units of its terms' squares. Measured values reach about 10.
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
            Current { mesh: fit.mesh.clone(), ranks, contraction, loss, last: (Vec::new(), 0.0, Vec::new()) }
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
        let terms = self.setup.reference * fit.cancellation();
        match self.current(fit).contraction {
            Contraction::Pairs => PAIR_NOISE * terms * terms,
            Contraction::Grid => PAIR_NOISE * terms * self.setup.reference * fit.residual,
        }
    }

    /// Brings the fit's residual up to date: from the loss while that has a few digits left.
    pub fn measure(&mut self, fit: &mut Fit) -> f64 {
        let (value, noise) = (self.evaluate(fit).0, self.noise(fit));
        fit.residual = if value > 1e3 * noise { value.sqrt() / self.setup.reference } else { self.exact_residual(fit) };
        fit.residual
    }

    pub fn exact_residual(&self, fit: &Fit) -> f64 {
        let Setup { system, reference, tolerance, .. } = self.setup;
        let accuracy = (1e-4 * tolerance.min(fit.residual) / fit.cancellation()).max(2.0 * f64::EPSILON);
        norm::of_residual(system, &fit.mesh.lines, &fit.fields, accuracy, &|| self.control.stopped()) / reference
    }

    pub fn gram(&self, fit: &Fit, directions: &[Sum]) -> Gram {
        Gram::new(&self.setup.system, &fit.mesh.lines, &fit.fields, directions)
    }
}
