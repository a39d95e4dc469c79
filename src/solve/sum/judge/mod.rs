//! The error estimate, and the signs that a problem has more than one solution.
//!
//! The estimate is a bound: the residual over the least singular value. The distance from an earlier fit, a
//! *witness*, is often sharper, but both fits can share a faint error that the equations magnify. So a witness
//! speaks only for reports, and for errors at the level of rounding.

mod conditions;
mod stability;

pub use conditions::missing_condition;

use super::fit::Fit;
use super::meter::Meter;
use super::setup::Setup;
use crate::diagnostic::Diagnostic;
use crate::problem::{Field, FieldKind};
use crate::query::{self, Gap};
use stability::{OnBox, least_singular_value};
use std::sync::Arc;

/// A probe of few terms overrates the least singular value somewhat.
const BOUND_SAFETY: f64 = 2.0;
/// Rounding error in a residual is rough, so a bound under the first of these may overrate it by the second.
const ROUNDING_BOUND: f64 = 1e-10;
const MOST_BELOW_BOUND: f64 = 100.0;
/// Residuals below this are rounding error.
pub const ROUNDING: f64 = 1e-12;
/// An earlier fit is a witness if its residual was this many times larger.
const WITNESS_RATIO: f64 = 5.0;
/// Below this, any earlier fit on another mesh is a witness.
const ROUNDING_RESIDUAL: f64 = 1e-11;
/// The Gram matrix resolves singular values down to about 1e-7.
const SINGULAR: f64 = 3e-7;
/// A singular value holds while the logarithms of the fields' sizes stay this close.
const MOST_DRIFT: f64 = 0.2;
/// A field this far below its natural size, and within the residual of zero, is zero.
const NEARLY_ZERO: f64 = 1e-6;

#[derive(Default)]
pub struct Judge {
    /// The fits seen so far, with descending residuals.
    history: Vec<Fit>,
    /// The least singular value as last found, and the fields' sizes that it was for.
    stability: Option<(f64, Vec<f64>)>,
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
        Some(BOUND_SAFETY * setup.reference * fit.residual.hypot(fit.mesh.data_error()) / self.stability.as_ref()?.0)
            .map(|it| it.min(f64::INFINITY))
    }

    /// The singular value is dear, so it is found afresh only if the fields' sizes have changed, or before the
    /// fit is accepted.
    pub fn verdict(&mut self, meter: &Meter, fit: &Fit) -> Result<Verdict, Diagnostic> {
        let (setup, sizes) = (meter.setup, sizes(meter.setup, fit));
        let drift =
            |(_, old): &(f64, Vec<f64>)| old.iter().zip(&sizes).map(|(a, b)| (a / b).ln().abs()).fold(0.0, f64::max);
        let drift = self.stability.as_ref().map_or(f64::INFINITY, drift);
        if drift < MOST_DRIFT && !self.is_singular() {
            let estimate = self.estimate(meter, fit)?;
            if estimate > setup.tolerance {
                return Ok(Verdict::Estimate(estimate));
            }
        }
        if let Some(value) = least_singular_value(meter, fit, &sizes)? {
            // A value found before still holds if the equations are linear, up to the change in the sizes.
            let before = self
                .stability
                .as_ref()
                .filter(|(old, _)| setup.system.is_linear() && (drift < MOST_DRIFT || *old == 0.0));
            let least_size =
                sizes.iter().zip(&setup.sizes).map(|(size, natural)| size / natural).fold(f64::INFINITY, f64::min);
            let value = if value < SINGULAR * least_size { 0.0 } else { value };
            self.stability = Some((before.map_or(value, |(old, _)| value.min(*old)), sizes));
        }
        if self.is_singular() {
            return Ok(Verdict::NotUnique(singular(fit)));
        }
        self.estimate(meter, fit).map(Verdict::Estimate)
    }

    fn is_singular(&self) -> bool {
        self.stability.as_ref().is_some_and(|(value, _)| *value == 0.0)
    }

    fn estimate(&self, &Meter { setup, control, .. }: &Meter, fit: &Fit) -> Result<f64, Diagnostic> {
        let Some(bound) = self.bound(setup, fit) else { return Ok(f64::INFINITY) };
        let floor = f64::EPSILON * fit.cancellation() * (fit.mesh.lines.len() as f64).sqrt();
        if setup.problem.reports.is_empty() && (bound <= setup.tolerance || bound > ROUNDING_BOUND) {
            return Ok(bound.max(floor));
        }
        let is_witness = |earlier: &&Fit| {
            let both_rounding = earlier.residual.max(fit.residual) < ROUNDING_RESIDUAL;
            earlier.residual >= WITNESS_RATIO * fit.residual
                || (both_rounding && !Arc::ptr_eq(&earlier.mesh, &fit.mesh))
        };
        let witness = self.history.iter().rev().find(is_witness);
        let distance =
            query::distance(setup.problem, &witness.unwrap_or(fit).solution(), &fit.solution(), &|| control.stopped())?;
        let relative = |gap: &Gap| gap.relative(setup.tolerance);
        let change = witness.map_or(f64::INFINITY, |_| distance.fields.iter().map(relative).fold(0.0, f64::max));
        let is_rounding = bound <= ROUNDING_BOUND && fit.mesh.data_error() < ROUNDING;
        let estimate =
            if is_rounding { (2.0 * change).max(bound / MOST_BELOW_BOUND).min(bound) } else { bound }.max(floor);

        // A report is taken to follow the fields as it did from the witness, if that was close enough to tell.
        let of_report = |(gap, _): &(Gap, [f64; 2])| {
            let followed = gap.difference * (10.0 * estimate / change).min(1.0);
            let natural = if change > 1e-3 { estimate * gap.natural } else { 0.0 };
            relative(&Gap { difference: followed.max(natural), ..gap.clone() })
        };
        Ok(distance.reports.iter().map(of_report).fold(estimate, f64::max))
    }
}

/// The size that each field's error is relative to.
fn sizes(setup: &Setup, fit: &Fit) -> Vec<f64> {
    let norms: Vec<f64> =
        fit.fields.iter().enumerate().map(|(field, sum)| OnBox::new(&fit.mesh, field).of(sum).norm()).collect();
    let size = |(id, field): (usize, &Field)| {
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

fn singular(fit: &Fit) -> Diagnostic {
    let message = if fit.residual < 1e-3 {
        "the solution is not unique, or too sensitive to be found: some function can be added to it with almost no \
         effect on any equation"
    } else {
        "there seems to be no solution: the equations are singular, and the data do not fit them"
    };
    Diagnostic::new(message).hint("a condition may be missing, a constant may be free, or there may be a resonance")
}

/// What kept the best fit from the tolerance.
pub fn obstacle(Setup { options, .. }: &Setup, fit: &Fit) -> Diagnostic {
    let degree = fit.mesh.lines.iter().flat_map(|line| &line.basis.pieces).map(|piece| piece.degree).max().unwrap_or(0);
    let (residual, rank, data_error) = (fit.residual, fit.terms(), fit.mesh.data_error());
    let stalled = format!("the residual stopped falling at {residual:.1e}, with rank {rank} and degree {degree}");
    let (message, hint) = if data_error > residual.max(ROUNDING) / 10.0 {
        (format!("the data could be projected only to within {data_error:.1e}"), "`lorfsc compile` shows which")
    } else if residual < 100.0 * ROUNDING {
        (format!("rounding error holds it back: {stalled}"), "ask for a larger `--tol`")
    } else if options.rank.or(options.degree).is_some() || options.stretch.is_some() {
        (stalled, "raise the fixed settings, or leave them out")
    } else if residual > 0.1 {
        (stalled, "the conditions may be in conflict, so that there is no solution")
    } else {
        (
            format!("a plain sum cannot reach the rank that this needs: {stalled}"),
            "leave out `--form` and `--optimizer`",
        )
    };
    Diagnostic::new(message).hint(hint)
}
