//! The error estimate, and the signs that a problem has more than one solution.
//!
//! The residual over the least singular value bounds the error, but can exceed it by orders of magnitude. The
//! distance from an earlier fit with a much larger residual is sharper, but can be fooled. The estimate is that
//! distance, kept between the bound and a hundredth of it.

use super::fit::{Fit, Meter};
use super::setup::Setup;
use super::stability::least_singular_value;
use crate::diagnostic::Diagnostic;
use crate::loss::sum::Where;
use crate::problem::{AxisKind, FieldKind};
use crate::query::{self, Gap};

/// A probe of few terms overrates the least singular value somewhat.
const BOUND_SAFETY: f64 = 2.0;
const MOST_BELOW_BOUND: f64 = 100.0;
/// An earlier fit is a witness if its residual was this many times larger.
const WITNESS_RATIO: f64 = 5.0;
/// Below this, residuals are rounding error, and any earlier fit on another mesh is a witness.
const ROUNDING_RESIDUAL: f64 = 1e-11;
/// The Gram matrix resolves singular values down to about 1e-7.
const SINGULAR: f64 = 3e-7;
/// A field this far below its natural size, and within the residual of zero, is zero.
const NEARLY_ZERO: f64 = 1e-6;

#[derive(Default)]
pub struct Judge {
    /// The fits seen so far, with descending residuals.
    history: Vec<Fit>,
    /// The least singular value, for fields of their own sizes, as last found.
    stability: Option<f64>,
}

pub enum Verdict {
    Estimate(f64),
    NotUnique(Diagnostic),
}

impl Judge {
    pub fn record(&mut self, fit: &Fit) {
        if self.best().is_none_or(|best| fit.residual < best.residual) {
            self.history.push(fit.clone());
        }
    }

    pub fn best(&self) -> Option<&Fit> {
        self.history.last()
    }

    /// A quick bound from the last singular value, if there is one.
    pub fn bound(&self, setup: &Setup, fit: &Fit) -> Option<f64> {
        Some(BOUND_SAFETY * setup.reference * fit.residual.hypot(fit.mesh.data_error()) / self.stability?)
    }

    pub fn verdict(&mut self, meter: &Meter, fit: &Fit) -> Result<Verdict, Diagnostic> {
        let setup = meter.setup;
        let sizes = sizes(setup, fit);
        if let Some(value) = least_singular_value(meter, fit, &sizes) {
            let shrunk = sizes.iter().zip(&setup.sizes).map(|(size, natural)| size / natural).fold(1.0, f64::min);
            if value < SINGULAR * shrunk {
                let message = if fit.residual < 1e-3 {
                    "the solution is not unique, or too sensitive to be found: some function can be added to it \
                     with almost no effect on any equation"
                } else {
                    "there seems to be no solution: the equations are singular, and the data do not fit them"
                };
                let hint = "a condition may be missing, a constant may be free, or the problem may be at a resonance";
                return Ok(Verdict::NotUnique(Diagnostic::new(message).hint(hint)));
            }
            self.stability = Some(value);
        }
        let Some(bound) = self.bound(setup, fit) else { return Ok(Verdict::Estimate(f64::INFINITY)) };
        let floor = f64::EPSILON * fit.cancellation() * (fit.mesh.lines.len() as f64).sqrt();
        if setup.problem.reports.is_empty() && bound <= setup.tolerance {
            return Ok(Verdict::Estimate(bound.max(floor)));
        }
        let is_witness = |earlier: &&Fit| {
            let both_rounding = earlier.residual.max(fit.residual) < ROUNDING_RESIDUAL;
            earlier.residual >= WITNESS_RATIO * fit.residual
                || (both_rounding && !std::rc::Rc::ptr_eq(&earlier.mesh, &fit.mesh))
        };
        let witness = self.history.iter().rev().find(is_witness);
        let distance = query::distance(setup.problem, &witness.unwrap_or(fit).solution(), &fit.solution())?;
        let relative = |gap: &Gap| gap.relative(setup.tolerance);
        let change = witness.map_or(f64::INFINITY, |_| distance.fields.iter().map(relative).fold(0.0, f64::max));
        // No refinement mends data that were projected at a fixed degree.
        let from_data =
            bound * fit.mesh.data_error() / fit.residual.hypot(fit.mesh.data_error()).max(f64::MIN_POSITIVE);
        let fixed = if setup.options.projection_degree.is_some() { from_data } else { 0.0 };
        let estimate = change.clamp(bound / MOST_BELOW_BOUND, bound).max(floor).max(fixed);

        // A report is taken to follow the fields as it did from the witness, if that was close enough to tell.
        let of_report = |(gap, _): &(Gap, [f64; 2])| {
            let followed = gap.difference * (10.0 * estimate / change).min(1.0);
            let natural = if change > 1e-3 { estimate * gap.natural } else { 0.0 };
            relative(&Gap { difference: followed.max(natural), ..gap.clone() })
        };
        Ok(Verdict::Estimate(distance.reports.iter().map(of_report).fold(estimate, f64::max)))
    }
}

/// The size that each field's error is relative to.
fn sizes(setup: &Setup, fit: &Fit) -> Vec<f64> {
    let norms: Vec<f64> = fit.fields.iter().map(|sum| sum.norm()).collect();
    let size = |(id, field): (usize, &crate::problem::Field)| {
        let norm = match field.kind {
            FieldKind::RealPart => norms[id].hypot(norms[id + 1]),
            FieldKind::ImaginaryPart => norms[id].hypot(norms[id - 1]),
            _ => norms[id],
        };
        let is_zero = norm <= setup.sizes[id] * NEARLY_ZERO.min(100.0 * fit.residual.max(f64::EPSILON));
        if is_zero { setup.sizes[id] } else { norm }
    };
    setup.problem.fields.iter().enumerate().map(size).collect()
}

/// An axis with fewer conditions than the equations' order in it. The null vectors that this leaves can be too
/// rough for the probe to find, as when the heat equation lacks one end.
pub fn missing_condition(setup: &Setup) -> Option<Diagnostic> {
    let Setup { problem, formulation, .. } = setup;
    for (id, axis) in problem.axes.iter().enumerate().filter(|(_, axis)| !axis.periodic) {
        let orders = (0..problem.fields.len()).map(|field| formulation.order(field, id));
        let needed = if axis.kind == AxisKind::Time { orders.sum() } else { orders.max().unwrap_or(0) };
        let pins = |(equation, separated): &(&crate::problem::Equation, &super::formulate::Separated)| {
            let is_nonlocal = |it: &crate::loss::sum::Monomial| {
                it.automaton.steps[id]
                    .edges
                    .iter()
                    .flat_map(|edge| &edge.letter.readings)
                    .all(|it| it.place != Where::Here)
            };
            equation.at.iter().any(|(held, _)| *held == id)
                || (!separated.monomials.is_empty() && separated.monomials.iter().all(is_nonlocal))
        };
        let given = problem.equations.iter().zip(&formulation.equations).filter(pins).count();
        if given < needed && !is_singular_at_an_end(setup, id) {
            let message = format!(
                "a condition is missing: the equations are of order {needed} in `{}`, but have {given} there",
                axis.name
            );
            return Some(Diagnostic::new(message).at(axis.span).hint(format!("add one with `at {} = ...`", axis.name)));
        }
    }
    None
}

/// Whether the highest derivatives along an axis vanish at one of its ends, which then needs no condition.
fn is_singular_at_an_end(Setup { problem, formulation, system, .. }: &Setup, axis: usize) -> bool {
    let highest = (0..problem.fields.len()).map(|field| formulation.order(field, axis)).max().unwrap_or(0);
    let leading = || {
        system
            .factors(axis)
            .map(|(factor, _)| factor)
            .filter(|it| it.site.at.is_none() && it.readings.iter().any(|it| it.order == highest))
    };
    let own = &problem.axes[axis];
    let vanishes = |id: usize, end: f64| {
        let code = formulation.graph.evaluator(formulation.data[axis][id]);
        let at = |x: f64| problem.data_at(&code, &vec![x; problem.axes.len()]).abs();
        at(end) <= 1e-12 * at(own.low + 0.382 * own.length())
    };
    [own.low, own.high].into_iter().any(|end| leading().all(|factor| factor.data.is_some_and(|id| vanishes(id, end))))
}
