//! Equations as a weighted linear problem about some fields.

use crate::diagnostic::Diagnostic;
use crate::form::train::ansatz::{Ansatz, Found};
use crate::form::train::forms::Equation;
use crate::loss::train::{Block, Part};
use crate::statement::Gains;
use crate::tensor::Train;

/// Conditions that the frames cannot hold count this much more than equations.
const CONDITION_WEIGHT: f64 = 10.0;
/// A field that is zero, or nearly, is resolved down to this share of the size that the scaling gives it.
const NEGLIGIBLE: f64 = 1e-3;

/// The equations linearised at some fields, weighted so that neither their units nor the fields' matter.
pub struct Linearization {
    pub blocks: Vec<Block>,
    weights: Vec<f64>,
    /// The size of each field. At those, each block's terms are about 1.
    pub sizes: Vec<f64>,
}

impl Linearization {
    pub fn new(
        ansatz: &mut Ansatz,
        equations: &[Equation],
        fields: &[Train],
        accuracy: f64,
    ) -> Result<Self, Diagnostic> {
        ansatz.assembly.set_fields(fields.to_vec());
        let mut blocks = Vec::new();
        for equation in equations {
            let parts = ansatz.parts(&equation.jacobian, None, accuracy).map_err(|fault| fault.at(equation.span))?;
            blocks.push(Block { parts, known: None, test: None });
        }
        let probes = ansatz.probes();
        let gain = |part: &Part| (part.field, part.operator.apply(&probes[part.field]).norm());
        let gains = Gains(blocks.iter().map(|block| block.parts.iter().map(gain).collect()).collect());
        let norms: Vec<f64> = fields.iter().map(Train::norm).collect();
        // The size of a lone field would only scale the whole loss.
        let is_unknown = norms.len() > 1 && norms.contains(&0.0);
        let forces = if is_unknown { super::norms(&super::residuals(ansatz, equations, fields)?) } else { Vec::new() };
        let force = |block: usize| forces.get(block).copied().unwrap_or(0.0);
        let sizes = gains.sizes(&ansatz.statement.formulation.problem, norms, force, &gains);
        let weight = |(block, each): (usize, &Equation)| {
            gains.weight(block, &sizes, || 1.0)
                * each.weight.sqrt()
                * if each.is_condition { CONDITION_WEIGHT } else { 1.0 }
        };
        let weights: Vec<f64> = equations.iter().enumerate().map(weight).collect();
        for (block, &weight) in blocks.iter_mut().zip(&weights) {
            block.parts.iter_mut().for_each(|part| part.operator.scale(weight));
        }
        Ok(Self { blocks, weights, sizes })
    }

    /// The size of the weighted terms at these fields.
    pub(super) fn scale(&self, fields: &[Train]) -> f64 {
        fields.iter().zip(&self.sizes).map(|(field, unit)| field.norm() / unit).fold(f64::MIN_POSITIVE, f64::max)
    }

    pub(super) fn floors(&self) -> Vec<f64> {
        self.sizes.iter().map(|size| if self.sizes.len() == 1 { 0.0 } else { NEGLIGIBLE * size }).collect()
    }

    /// Gives the blocks these residuals at the free parts `free`, or at zero.
    pub fn complete(&mut self, ansatz: &Ansatz, residuals: &[Option<Train>], free: Option<&[Train]>) {
        for ((block, residual), &weight) in self.blocks.iter_mut().zip(residuals).zip(&self.weights) {
            ansatz.complete(block, residual.clone().map(|residual| residual.scaled(weight)), free);
        }
    }

    pub(super) fn misfit(&self, norms: &[f64]) -> f64 {
        norms.iter().zip(&self.weights).map(|(norm, weight)| norm * weight).fold(0.0, f64::hypot)
    }

    /// The result for fields that leave this misfit.
    pub(super) fn found(&self, ansatz: &Ansatz, fields: Vec<Train>, misfit: f64) -> Found {
        let residual = misfit / self.scale(&fields).max(misfit);
        let (floors, noise) = (self.floors(), self.noise(ansatz));
        Found { modes: vec![fields], floors, residual, violation: residual, noise, ..Found::default() }
    }

    /// The relative residual that rounding errors in every coefficient would leave.
    fn noise(&self, ansatz: &Ansatz) -> f64 {
        let flat =
            |size: usize| (0..size).map(|k| if k % 3 == 0 { -1.0 } else { 1.0 } / (size as f64).sqrt()).collect();
        let rough = |(probe, unit): (&Train, &f64)| Train::product(probe.sizes().into_iter().map(flat)).scaled(*unit);
        let rough: Vec<Train> = ansatz.probes().iter().zip(&self.sizes).map(rough).collect();
        f64::EPSILON
            * self.blocks.iter().filter_map(|block| block.apply(&rough)).map(|all| all.norm()).fold(1.0, f64::hypot)
    }
}
