//! Equations by least squares: Gauss-Newton outside, sweeps inside.
//!
//! The residual is always accurate, but the Jacobian may be rounded to a low rank, which costs only more steps.
//! So a linear problem with coefficients of high rank takes the same road as a nonlinear one.

use super::level::{self, Found, Level};
use super::statement::Equation;
use super::sweep::Sweeper;
use crate::diagnostic::Diagnostic;
use crate::loss::train::Block;
use crate::tensor::Train;

/// The most steps, and the most lengths tried for each.
const LIMITS: (usize, i32) = (40, 12);
const TRIAL_LIMITS: (usize, i32) = (8, 2);
const SWEEPS: usize = 60;
/// The Jacobian's first relative accuracy. It is raised when the steps shrink slowly.
pub const JACOBIAN_ACCURACY: f64 = 1e-2;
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

    fn floors(&self, fields: &[Train]) -> Vec<f64> {
        let scale = if fields.len() == 1 { 0.0 } else { self.scale(fields) };
        self.units.iter().map(|unit| NEGLIGIBLE * scale * unit).collect()
    }

    /// Gives the blocks these residuals at the free parts `free`, or at zero.
    pub fn complete(&mut self, level: &Level, residuals: &[Option<Train>], free: Option<&[Train]>) {
        for ((block, residual), &weight) in self.blocks.iter_mut().zip(residuals).zip(&self.weights) {
            level.complete(block, residual.clone().map(|residual| residual.scaled(weight)), free);
        }
    }

    fn misfit(&self, norms: &[f64]) -> f64 {
        norms.iter().zip(&self.weights).map(|(norm, weight)| norm * weight).fold(0.0, f64::hypot)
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

pub fn residuals(
    level: &mut Level,
    equations: &[Equation],
    fields: &[Train],
) -> Result<Vec<Option<Train>>, Diagnostic> {
    level.assembly.set_fields(fields.to_vec());
    equations.iter().map(|each| level.assembly.values(&each.residual).map_err(|fault| fault.at(each.span))).collect()
}

fn norms(residuals: &[Option<Train>]) -> Vec<f64> {
    residuals.iter().map(|residual| residual.as_ref().map_or(0.0, Train::norm)).collect()
}

/// A solve that `is_trial` gives up as soon as Newton's method falters.
pub fn solve(level: &mut Level, equations: &[Equation], start: &[Train], is_trial: bool) -> Result<Found, Diagnostic> {
    let free = level.free(start);
    let fields = level.whole(&free);
    level.assembly.set_fields(fields.clone());
    let mut linear = Linearization::new(level, equations, JACOBIAN_ACCURACY)?;
    if !level.assembly.exact {
        return iterate(level, equations, linear, [free, fields], if is_trial { TRIAL_LIMITS } else { LIMITS });
    }
    let at_lifts = residuals(level, equations, &level.lifted())?;
    linear.complete(level, &at_lifts, None);
    let mut sweeper = Sweeper::new(linear.blocks.clone(), &[free], false, level.control);
    let pass = sweeper.converge(&level.goal(&fields, &linear.floors(&fields)), SWEEPS);
    level.evaluations += sweeper.evaluations;
    let fields = level.whole(&sweeper.fields(0));
    let (residual, noise) = (pass.misfit / linear.scale(&fields).max(pass.misfit), linear.noise(level));
    Ok(Found {
        floors: linear.floors(&fields),
        modes: vec![fields],
        residual,
        violation: residual,
        noise,
        change: pass.change,
        discarded: pass.discarded,
        ..Found::default()
    })
}

fn iterate(
    level: &mut Level,
    equations: &[Equation],
    mut linear: Linearization,
    [mut free, mut fields]: [Vec<Train>; 2],
    (steps, lengths): (usize, i32),
) -> Result<Found, Diagnostic> {
    let mut current = residuals(level, equations, &fields)?;
    let mut sizes = norms(&current);
    let (mut accuracy, mut change, mut discarded, mut idle) = (JACOBIAN_ACCURACY, f64::INFINITY, 0.0, 0);
    for _ in 0..steps {
        linear.complete(level, &current, Some(&free));
        let floors = linear.floors(&fields);
        let mut sweeper = Sweeper::new(linear.blocks.clone(), std::slice::from_ref(&free), false, level.control);
        let pass = sweeper.converge(&level.goal(&fields, &floors), if level.accuracy < 1e-4 { 2 } else { 6 });
        level.evaluations += sweeper.evaluations;
        let (target, misfit) = (sweeper.fields(0), linear.misfit(&sizes));
        let step = level::change(&fields, &level.whole(&target), &floors);
        let mut accepted = None;
        for length in (0..lengths).map(|halvings| 0.5f64.powi(halvings)).take_while(|_| !level.control.stopped()) {
            let trial = level::between(&free, &target, length, level.assembly.accuracy);
            let whole = level.whole(&trial);
            // A trial outside a function's domain is only too long.
            let Ok(values) = residuals(level, equations, &whole) else { continue };
            let norms = norms(&values);
            // Near the end, truncation moves the residual more than the step does.
            if linear.misfit(&norms) < misfit || length * step < (100.0 * level.accuracy).min(1e-2) {
                accepted = Some((trial, whole, values, norms));
                break;
            }
        }
        let Some(next) = accepted else { break };
        let grew = next.0.iter().zip(&free).any(|(new, old)| new.parameters() as f64 > 1.1 * old.parameters() as f64);
        (free, fields, current, sizes) = next;
        if step > 0.2 * change && step < 0.1 && !grew {
            accuracy = (accuracy / 30.0).max(level.assembly.accuracy);
        }
        idle = if step < 0.7 * change || linear.misfit(&sizes) < 0.95 * misfit || grew { 0 } else { idle + 1 };
        (change, discarded) = (step, pass.discarded);
        if change <= 3.0 * level.accuracy.max(discarded) || idle == 3 || level.control.stopped() {
            break;
        }
        linear = Linearization::new(level, equations, accuracy)?;
    }
    let misfit = linear.misfit(&sizes);
    let (residual, noise) = (misfit / linear.scale(&fields).max(misfit), linear.noise(level));
    Ok(Found {
        floors: linear.floors(&fields),
        modes: vec![fields],
        residual,
        violation: residual,
        noise,
        change,
        discarded,
        ..Found::default()
    })
}
