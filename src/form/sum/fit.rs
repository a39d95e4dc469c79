//! A model being fitted, and the part of it that may change.

use super::setup::Mesh;
use crate::linalg::{self, Matrix};
use crate::model::{Solution, State};
use crate::tensor::{Sum, Tensor};
use fastrand::Rng;
use std::sync::Arc;

/// The factors are coefficients of the mesh's orthonormal functions.
#[derive(Clone)]
pub struct Fit {
    pub mesh: Arc<Mesh>,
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
    pub fn moved_to(&self, mesh: Arc<Mesh>) -> Fit {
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

/// Coefficients of a function with a norm of about one half.
pub fn smooth_random(size: usize, rng: &mut Rng) -> Vec<f64> {
    (0..size).map(|k| (rng.f64() - 0.5) / (1.0 + (k as f64 / 3.0).powi(3))).collect()
}
