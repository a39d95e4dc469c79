//! The multipliers and penalties of an augmented Lagrangian.

use super::{Newton, PENALTIES};
use crate::diagnostic::Diagnostic;
use crate::expr::AxisId;
use crate::linalg::{self, Matrix};
use crate::loss::train::Line;
use crate::tensor::Train;
use std::rc::Rc;

impl Newton<'_, '_> {
    /// Multiplies the penalties, up to their limit, and remakes the forms.
    pub(super) fn raise_penalties(&mut self, factor: f64) {
        (self.forms, self.convex) = (self.energy.lagrangian.clone(), self.energy.lagrangian.hessian.clone());
        for ((size, penalty), constraint) in self.penalties.iter_mut().zip(&self.energy.constraints) {
            *penalty = (*penalty * factor).min(PENALTIES[1] * self.curvature / *size);
            self.forms.add(*penalty, &constraint.penalty);
            self.convex.add(*penalty, &constraint.convex);
        }
    }

    /// Whether ten times the penalties might make up for the curvature `least` along `direction`.
    pub(super) fn penalties_bear_on(&mut self, direction: &[Train], least: f64) -> Result<bool, Diagnostic> {
        let mut curvature = 0.0;
        for (constraint, (_, penalty)) in self.energy.constraints.iter().zip(self.penalties.clone()) {
            let blocks = self.hessian(constraint.convex.clone(), 0.0)?;
            let parts = blocks.iter().zip(direction).filter_map(|(block, way)| Some(block.apply(direction)?.dot(way)));
            curvature += penalty * parts.sum::<f64>();
        }
        Ok(10.0 * curvature > -least * self.curvature)
    }

    /// Moves each multiplier by its penalty's force, and returns the largest relative violation.
    pub(super) fn update_multipliers(&mut self) -> Result<f64, Diagnostic> {
        self.ansatz.assembly.set_fields(self.fields.clone());
        let size = self.fields.iter().map(Train::norm).fold(f64::MIN_POSITIVE, f64::max);
        self.has_updated = true;
        let mut violation: f64 = 0.0;
        for ((constraint, multiplier), &(curvature, penalty)) in
            self.energy.constraints.iter().zip(&mut self.multipliers).zip(&self.penalties)
        {
            let assembly = &mut self.ansatz.assembly;
            let Some(residual) = assembly.values(&constraint.residual)? else { continue };
            let held = assembly.lines.iter().enumerate().filter(|(axis, _)| !constraint.residual.axes.contains(axis));
            let per_volume = held.fold(residual.norm(), |norm, (_, line)| norm / line.basis.length().sqrt());
            violation = violation.max(per_volume / (curvature.sqrt() * size));
            let moved =
                multiplier.iter().fold(residual.scaled(penalty), |sum, old| sum.plus(old)).rounded(assembly.accuracy);
            assembly.set_helper(constraint.multiplier, multiplier.insert(moved).clone());
        }
        Ok(violation)
    }

    /// Each multiplier in the lines' coefficients.
    pub(super) fn multiplier_series(&self) -> Vec<Train> {
        let series = self.multipliers.iter().zip(&self.energy.constraints).map(|(values, constraint)| {
            let matrices = self.to_coefficients(&constraint.residual.axes);
            values.as_ref().map_or_else(|| self.ansatz.zero(), |values| values.map_axes(&matrices))
        });
        series.collect()
    }

    /// For each axis, the matrix from a multiplier's values to coefficients. Its transpose goes back.
    pub(super) fn to_coefficients(&self, axes: &[AxisId]) -> Vec<Matrix> {
        let matrix = |(axis, line): (AxisId, &Rc<Line>)| match axes.contains(&axis) {
            true => line.weighted(0).transpose().to_owned(),
            false => linalg::column(&line.one()).to_owned(),
        };
        self.ansatz.assembly.lines.iter().enumerate().map(matrix).collect()
    }
}
