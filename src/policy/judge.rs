//! Gathers the evidence on each level, and pays for the dear kinds only where they can decide.

use super::comparison::Comparison;
use super::estimate::Estimate;
use super::uniqueness::{self, SETTLED, SUSPICIOUS};
use super::{Cause, Control, Discretization, Level, Obstacle, Weakest, diagnose, oblique};
use crate::diagnostic::Diagnostic;
use crate::query::{self, Unseen};
use crate::statement::Statement;

/// The most coefficients that a narrow feature may ask for along a lone axis, and along one of several. They leave
/// every form room to refine.
const MOST_SPACED: [f64; 2] = [800.0, 250.0];

/// Estimates one level after another.
pub struct Judge<'a> {
    statement: &'a Statement<'a>,
    tolerance: f64,
    control: &'a Control,
    last: Comparison,
    weakest: Option<Weakest>,
}

impl<'a> Judge<'a> {
    pub fn new(statement: &'a Statement<'a>, tolerance: f64, control: &'a Control) -> Self {
        Self { statement, tolerance, control, last: Comparison::default(), weakest: None }
    }

    /// The weakest function is dear. It is sought once early, so that an ill-posed problem is soon refused, and
    /// again at a level that `is_final`.
    pub fn estimate(
        &mut self,
        form: &mut dyn Discretization,
        level: &mut Level,
        is_final: impl Fn(&Estimate, &Level) -> bool,
    ) -> Result<Estimate, Diagnostic> {
        let Self { statement, tolerance, control, .. } = *self;
        let comparison = Comparison::new(statement, level, std::mem::take(&mut self.last), tolerance, control)?;
        let with = |level: &Level, weakest: &Option<Weakest>| {
            Estimate::new(statement, level, &comparison, weakest.as_ref(), tolerance)
        };
        let mut estimate = with(level, &self.weakest);
        let is_bound = level.rivals.is_empty();
        let is_due = match &self.weakest {
            _ if level.amplification.is_some() || !level.is_checked() || control.stopped() => false,
            None => statement.is_linear || is_bound || is_final(&estimate, level),
            Some(known) => {
                // The residual's share in it belongs to the level that it was found at.
                let fresh = || with(level, &Some(Weakest { share: Some(0.0), ..known.clone() }));
                known.is_null || is_final(&estimate, level) || is_final(&fresh(), level)
            }
        };
        if is_due {
            self.probe(form, level)?;
            estimate = with(level, &self.weakest);
        }
        if (is_final(&estimate, level) || !statement.survey.uncut.is_empty()) && level.is_checked() {
            self.look_closer(form, level)?;
            estimate = with(level, &self.weakest);
        }
        if level.amplification.is_none() && self.weakest.is_none() && estimate.error <= tolerance {
            level.shared.push((Cause::Unchecked, f64::INFINITY));
            estimate = with(level, &None);
        }
        self.last = comparison;
        Ok(estimate)
    }

    /// Finds the weakest function, and ends the level if that is a null function.
    fn probe(&mut self, form: &mut dyn Discretization, level: &mut Level) -> Result<(), Diagnostic> {
        let Self { statement, tolerance, .. } = *self;
        self.weakest = match (uniqueness::of_level(form, statement, level), self.weakest.take()) {
            // It is the same function, and this time its share could not be measured.
            (Some(new), Some(old)) if new.amplification < SETTLED * old.amplification => {
                Some(Weakest { share: new.share.or(old.share), ..new })
            }
            (found, _) => found,
        };
        // The linearisation at an early iterate says nothing of the solution.
        let is_settled = statement.is_linear || level.residual <= tolerance || level.end.is_some();
        if let Some(null) = self.weakest.as_ref().filter(|weakest| weakest.is_null && is_settled) {
            level.end = Some(Obstacle::Cause(diagnose::singular(statement, null, level.persistent())?));
            level.shared = vec![(Cause::Unchecked, f64::INFINITY)];
        }
        Ok(())
    }

    /// Adds the errors that are too dear to seek at every level.
    fn look_closer(&self, form: &mut dyn Discretization, level: &mut Level) -> Result<(), Diagnostic> {
        let (problem, solution) = (self.statement.problem, &level.modes[0]);
        let probed = self.weakest.as_ref().map(|weakest| weakest.amplification);
        // Data that nearly cancel leave rounding errors far above those of the solution's own terms.
        let (graph, inside) = (&self.statement.graph, || self.statement.interior().map(|block| block.residual));
        if let Some(amplification) = level.amplification.or(probed).filter(|it| *it > SUSPICIOUS) {
            level.shared.push((
                Cause::Rounding,
                f64::EPSILON * amplification * query::forcing(problem, graph, inside(), solution)?,
            ));
        }
        if let Some(time) = self.statement.drifting_axis() {
            level
                .shared
                .push((Cause::Rounding, f64::EPSILON / 2.0 * query::drift(problem, graph, inside(), solution, time)?));
        }
        let last = &solution.windows[solution.windows.len() - 1];
        level.shared.push((Cause::Resolution, oblique::counting_error(self.statement, &last.bases)?));
        if let Some(Unseen { axis, width, error }) =
            self.statement.functions().unseen(solution, &|| self.control.stopped())
        {
            level.shared.push((Cause::Feature, error));
            let mut bases = solution.windows[0].bases.clone();
            let most = MOST_SPACED[usize::from(bases.len() > 1)];
            bases[axis] = bases[axis].spaced(width.max(bases[axis].length() / most));
            (error > self.tolerance).then(|| form.hold(&bases));
        }
        Ok(())
    }
}
