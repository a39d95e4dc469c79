//! One level: its start, the method for its kind of problem, and its result.

use super::rung::Rung;
use super::{Ladder, spectrum};
use crate::diagnostic::Diagnostic;
use crate::problem::FieldKind;
use crate::solve::train::energy::Newton;
use crate::solve::train::equations;
use crate::solve::train::equations::span;
use crate::solve::train::level::{Found, Level};
use crate::solve::train::modes;
use crate::solve::train::setup;
use crate::solve::train::statement::{Energy, Task};
use crate::tensor::Train;

impl<'a> Ladder<'a> {
    pub(super) fn solve_level(
        &mut self,
        level: &mut Level<'a>,
        last: Option<&Rung>,
        count: usize,
    ) -> Result<Rung, Diagnostic> {
        let (lines, modes) = (level.assembly.lines.clone(), self.options.modes.unwrap_or(1));
        let kinds: Vec<FieldKind> =
            self.statement.formulation.problem.fields[..level.fields()].iter().map(|field| field.kind).collect();
        let start = match (last, &self.statement.task) {
            (Some(last), _) => last.found.modes.iter().map(|fields| level.transferred(&last.lines, fields)).collect(),
            (None, Task::Modes(_)) => {
                modes::start(level, modes * if kinds.contains(&FieldKind::RealPart) { 2 } else { 1 })
            }
            (None, Task::Equations(equations)) => vec![span::start(level, self.problem, equations)?],
            (None, Task::Energy(_)) => vec![level.guesses()?],
        };
        let multipliers = last.map(|last| level.transferred(&last.lines, &last.found.multipliers)).unwrap_or_default();
        let mut found = self.run(level, &start, &multipliers, count)?;
        // A nonlinear fit may settle on a wrong branch, which only its residual shows.
        if self.setup.has_rough_start && self.statement.is_linear() {
            found.violation = 0.0;
        }
        // The lift and the free part may cancel to a lower rank.
        found.modes.iter_mut().flatten().for_each(|field| *field = field.rounded(level.accuracy / 8.0));
        let trains = found.modes.iter().flat_map(|fields| fields.iter().zip(found.floors.iter().copied()));
        let spectra = spectrum::spectra(&lines, trains);
        let solution = |mode: usize| {
            let eigenvalue = self.setup.eigenvalue.map(|place| (place, found.eigenvalues[mode]));
            setup::solution(&lines, &found.modes[mode], eigenvalue)
        };
        let solutions = modes::distinct(&found, &kinds, modes).into_iter().map(solution).collect();
        let shortfall =
            Some(level.assembly.shortfall).filter(|&error| error > (30.0 * level.assembly.accuracy).max(1e-13));
        let is_least_squares = self.energy.is_none() && self.setup.eigenvalue.is_none();
        Ok(Rung {
            lines,
            accuracy: level.accuracy,
            found,
            solutions,
            spectra,
            shortfall: shortfall.unwrap_or(0.0),
            is_least_squares,
        })
    }

    fn run(
        &mut self,
        level: &mut Level<'a>,
        start: &[Vec<Train>],
        multipliers: &[Train],
        count: usize,
    ) -> Result<Found, Diagnostic> {
        // A quadratic's Hessian is the same at every level, and the second resolves it well enough.
        let minimize = |level: &mut Level<'a>, energy: &'a Energy| {
            Newton::new(level, energy, &start[0], multipliers)?.minimize(count == 1 || !energy.is_quadratic)
        };
        match &self.statement.task {
            Task::Modes(pencil) => modes::solve(level, pencil, start),
            Task::Energy(energy) => minimize(level, energy),
            Task::Equations(equations) => self.energy.and_then(|energy| minimize(level, energy).ok()).map_or_else(
                // Least squares takes what is not definite, and finds any other fault again.
                || {
                    self.energy = None;
                    equations::solve(level, equations, &start[0], false)
                },
                Ok,
            ),
        }
    }
}
