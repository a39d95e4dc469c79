//! A problem's equations at random points, weighted so that units do not matter.

use crate::diagnostic::Diagnostic;
use crate::form::grid::system::{Role, Row, System};
use crate::linalg;
use crate::loss::grid::Probe;
use crate::loss::sampled::{Density, Functions, Residual, Sampled, SampledLoss};
use crate::project::cross;
use crate::statement::Gains;
use crate::tensor::Tensor;
use fastrand::Rng;
use std::f64::consts::PI;

/// The points at which a row's slopes are averaged, and the fewest that a row gets in a pool.
const FEWEST: usize = 48;

pub struct Equations<'a> {
    pub system: &'a System<'a>,
    pub rows: Vec<(&'a Row, Residual<'a>)>,
    /// For each row, where its data may have a narrow feature.
    landmarks: Vec<Vec<Vec<f64>>>,
}

impl<'a> Equations<'a> {
    pub fn new(system: &'a System) -> Result<Self, Diagnostic> {
        let (mut rows, mut landmarks) = (Vec::new(), Vec::new());
        for row in system.rows.iter().filter(|row| !matches!(row.role, Role::Carried { .. })) {
            let refusal =
                || Diagnostic::new("an integral cannot be sampled at points of a low-rank model").at(row.span);
            rows.push((row, Residual::new(&row.patch).ok_or_else(refusal)?));
            landmarks.push(cross::landmarks(&system.statement.graph, system.problem, row.expr)?);
        }
        Ok(Self { system, rows, landmarks })
    }

    /// Calls of the compiled kernels.
    pub fn runs(&self) -> usize {
        self.rows.iter().map(|(_, residual)| residual.runs()).sum()
    }

    /// The factor on each row that makes its terms 1 for the longest waves of the fields' `sizes`.
    pub fn weights(&self, functions: &Functions, fields: &[Tensor], sizes: &[f64]) -> Vec<f64> {
        let gains = |(row, residual): &(&Row, Residual)| {
            let points = Density::even(residual, &functions.bases).draw(FEWEST, &mut Rng::with_seed(0));
            let shares: Vec<f64> = points.roots.iter().map(|root| root * root).collect();
            let slopes = Sampled::new(residual, functions, points).linearize(fields).slopes;
            let term = |(probe, slope): (&Probe, Vec<f64>)| {
                let mean = linalg::dot(&shares, &slope.into_iter().map(f64::abs).collect::<Vec<_>>());
                let waves = probe.actions.iter().zip(&functions.bases);
                (probe.field, waves.fold(mean, |gain, (it, basis)| gain * (PI / basis.length()).powi(it.order as i32)))
            };
            row.patch.probes.iter().zip(slopes).map(term).collect()
        };
        let gains = Gains(self.rows.iter().map(gains).collect());
        self.rows
            .iter()
            .enumerate()
            .map(|(index, (row, _))| row.weight.sqrt() * gains.weight(index, sizes, || 1.0))
            .collect()
    }

    /// Where a row's points are drawn for these fields.
    pub fn density(&self, row: usize, functions: &Functions, fields: &[Tensor], random: &mut Rng) -> Density {
        Density::following(&self.rows[row].1, functions, fields, &self.landmarks[row], random)
    }

    /// At least `count` points, of which the conditions share a third. Once stopped, it leaves out rows.
    pub fn pool(
        &self,
        functions: &Functions,
        fields: &[Tensor],
        weights: &[f64],
        count: usize,
        random: &mut Rng,
        stopped: &dyn Fn() -> bool,
    ) -> SampledLoss<'_> {
        let most = self.rows.iter().map(|(row, _)| row.patch.axes.len()).max().unwrap_or(0);
        let spanning = |axes: &dyn Fn(usize) -> bool| self.rows.iter().filter(|it| axes(it.0.patch.axes.len())).count();
        let (inside, faces) = (spanning(&|axes| axes == most), spanning(&|axes| 0 < axes && axes < most));
        let on_faces = if faces == 0 { 0 } else { count / 3 };
        let mut block = |index: usize| {
            let (row, residual) = &self.rows[index];
            let share =
                if row.patch.axes.len() == most { (count - on_faces) / inside } else { on_faces / faces.max(1) };
            let mut points = self.density(index, functions, fields, random).draw(FEWEST.max(share + 1), random);
            points.roots.iter_mut().for_each(|root| *root *= weights[index]);
            (residual, points)
        };
        SampledLoss::new(functions, (0..self.rows.len()).take_while(|_| !stopped()).map(&mut block))
    }
}
