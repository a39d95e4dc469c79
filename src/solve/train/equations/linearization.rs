//! Equations as a weighted linear problem about some fields.

use crate::diagnostic::Diagnostic;
use crate::loss::train::Block;
use crate::solve::train::level::{Found, Level};
use crate::solve::train::statement::Equation;
use crate::tensor::Train;

/// Conditions that the frames cannot hold count this much more than equations.
const CONDITION_WEIGHT: f64 = 10.0;
/// A field that is this much smaller than the others suggest is not resolved further.
const NEGLIGIBLE: f64 = 1e-6;

/// The equations linearised at some fields, weighted so that neither their units nor the fields' matter.
pub struct Linearization {
    pub blocks: Vec<Block>,
    weights: Vec<f64>,
    /// The size of each field at which its terms are about 1.
    pub units: Vec<f64>,
}

impl Linearization {
    pub fn new(level: &mut Level, equations: &[Equation], accuracy: f64) -> Result<Self, Diagnostic> {
        let mut blocks = Vec::new();
        for equation in equations {
            let parts = level.parts(&equation.jacobian, None, accuracy).map_err(|fault| fault.at(equation.span))?;
            blocks.push(Block { parts, known: None, test: None });
        }
        let probes = level.probes();
        let mut sizes = Vec::new();
        for (index, block) in blocks.iter().enumerate() {
            sizes.extend(
                block
                    .parts
                    .iter()
                    .map(|part| (index, part.field, part.operator.apply(&probes[part.field]).norm().ln())),
            );
        }
        sizes.retain(|(.., size)| size.is_finite());
        // Curtis and Reid's scaling: the logarithms of the scaled sizes are least squares about zero.
        let (mut rows, mut columns) = (vec![0.0; blocks.len()], vec![0.0; level.fields()]);
        let mean = |all: Vec<f64>| -all.iter().sum::<f64>() / all.len().max(1) as f64;
        for _ in 0..50 {
            rows = (0..rows.len())
                .map(|i| mean(sizes.iter().filter(|s| s.0 == i).map(|s| s.2 + columns[s.1]).collect()))
                .collect();
            columns = (0..columns.len())
                .map(|j| mean(sizes.iter().filter(|s| s.1 == j).map(|s| s.2 + rows[s.0]).collect()))
                .collect();
        }
        let weight = |(row, each): (&f64, &Equation)| {
            row.exp() * each.weight.sqrt() * if each.is_condition { CONDITION_WEIGHT } else { 1.0 }
        };
        let weights: Vec<f64> = rows.iter().zip(equations).map(weight).collect();
        for (block, &weight) in blocks.iter_mut().zip(&weights) {
            block.parts.iter_mut().for_each(|part| part.operator.scale(weight));
        }
        Ok(Self { blocks, weights, units: columns.iter().map(|column| column.exp()).collect() })
    }

    /// The size of the weighted terms at these fields.
    fn scale(&self, fields: &[Train]) -> f64 {
        fields.iter().zip(&self.units).map(|(field, unit)| field.norm() / unit).fold(f64::MIN_POSITIVE, f64::max)
    }

    pub(super) fn floors(&self, fields: &[Train]) -> Vec<f64> {
        let scale = if fields.len() == 1 { 0.0 } else { self.scale(fields) };
        self.units.iter().map(|unit| NEGLIGIBLE * scale * unit).collect()
    }

    /// Gives the blocks these residuals at the free parts `free`, or at zero.
    pub fn complete(&mut self, level: &Level, residuals: &[Option<Train>], free: Option<&[Train]>) {
        for ((block, residual), &weight) in self.blocks.iter_mut().zip(residuals).zip(&self.weights) {
            level.complete(block, residual.clone().map(|residual| residual.scaled(weight)), free);
        }
    }

    pub(super) fn misfit(&self, norms: &[f64]) -> f64 {
        norms.iter().zip(&self.weights).map(|(norm, weight)| norm * weight).fold(0.0, f64::hypot)
    }

    /// The result for fields that leave this misfit.
    pub(super) fn found(&self, level: &Level, fields: Vec<Train>, misfit: f64) -> Found {
        let residual = misfit / self.scale(&fields).max(misfit);
        let (floors, noise) = (self.floors(&fields), self.noise(level));
        Found { modes: vec![fields], floors, residual, violation: residual, noise, ..Found::default() }
    }

    /// The relative residual that rounding errors in every coefficient would leave.
    fn noise(&self, level: &Level) -> f64 {
        let flat =
            |size: usize| (0..size).map(|k| if k % 3 == 0 { -1.0 } else { 1.0 } / (size as f64).sqrt()).collect();
        let rough = |(probe, unit): (&Train, &f64)| Train::product(probe.sizes().into_iter().map(flat)).scaled(*unit);
        let rough: Vec<Train> = level.probes().iter().zip(&self.units).map(rough).collect();
        f64::EPSILON
            * self.blocks.iter().filter_map(|block| block.apply(&rough)).map(|all| all.norm()).fold(1.0, f64::hypot)
    }
}
