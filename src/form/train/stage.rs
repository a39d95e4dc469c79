//! The solution at one resolution: its start, the method for its kind of problem, and the bases that should follow.

use super::ansatz::{Ansatz, Found};
use super::energy::Newton;
use super::equations::{self, span};
use super::forms::{Energy, Task};
use super::{Trains, modes, setup};
use crate::basis::{Basis, Refiner, Spectrum};
use crate::diagnostic::Diagnostic;
use crate::linalg::{self, Matrix};
use crate::model::Solution;
use crate::problem::FieldKind;
use crate::tensor::Train;

/// A residual that keeps more than this share from one stage to the next has stopped falling.
const STUCK: f64 = 0.9;
/// A train's frames are dense over all pieces, so cutting saves it nothing and pays only at high degrees.
const CUT_DEGREES: (usize, usize) = (24, 72);
/// One degree tells no more than this.
const MOST_EXTRAPOLATED: usize = 7;
/// Rounding errors grow like the highest derivative across the narrowest piece, and may grow by this much.
const MOST_STEEPNESS: f64 = 1e9;

pub struct Stage<'a> {
    pub ansatz: Ansatz<'a>,
    pub found: Found,
    pub solutions: Vec<Solution>,
    /// By axis and then by piece.
    pub spectra: Vec<Vec<Spectrum>>,
    /// The relative error of data whose rank was out of reach, or 0.
    pub shortfall: f64,
    /// What must vanish is above the tolerance, and no longer falls.
    pub is_stuck: bool,
    /// How many stages came before.
    count: usize,
}

impl Stage<'_> {
    pub fn bases(&self) -> Vec<Basis> {
        self.ansatz.assembly.lines.iter().map(|line| line.basis.clone()).collect()
    }

    /// The relative size of the highest degrees.
    pub fn tail(&self) -> f64 {
        self.spectra.iter().flatten().map(Spectrum::tail).fold(0.0, f64::hypot)
    }

    /// What the residual, if that was minimised, or else the tails have been multiplied by since the `last` stage.
    pub fn contraction(&self, last: &Stage, is_least_squares: bool) -> f64 {
        match is_least_squares && self.found.violation > 0.0 {
            true if self.found.has_violation() => self.found.violation / last.found.violation,
            false if self.tail() > self.ansatz.accuracy => self.tail() / last.tail(),
            _ => 0.0,
        }
    }
}

impl<'a> Trains<'a> {
    pub(super) fn stage(&mut self, mut ansatz: Ansatz<'a>, last: Option<&Stage>) -> Result<Stage<'a>, Diagnostic> {
        let (forms, lines, modes) = (ansatz.statement, ansatz.assembly.lines.clone(), self.options.modes.unwrap_or(1));
        let kinds: Vec<FieldKind> =
            forms.formulation.problem.fields[..ansatz.fields()].iter().map(|it| it.kind).collect();
        let transferred =
            |ansatz: &Ansatz, last: &Stage, fields: &[Train]| ansatz.transferred(&last.ansatz.assembly.lines, fields);
        let start = match (last, &forms.task) {
            (Some(last), _) => last.found.modes.iter().map(|fields| transferred(&ansatz, last, fields)).collect(),
            (None, Task::Modes(_)) => {
                modes::start(&ansatz, modes * if kinds.contains(&FieldKind::RealPart) { 2 } else { 1 })
            }
            (None, Task::Equations(equations)) => vec![span::start(&mut ansatz, equations)?],
            (None, Task::Energy(_)) => vec![ansatz.guesses()?],
        };
        let multipliers = last.map(|last| transferred(&ansatz, last, &last.found.multipliers)).unwrap_or_default();
        let count = last.map_or(0, |last| last.count + 1);
        // A quadratic's Hessian is the same at every stage, and the second resolves it well enough.
        let minimize = |ansatz: &mut Ansatz<'a>, energy: &'a Energy| {
            Newton::new(ansatz, energy, &start[0], &multipliers)?.minimize(count == 1 || !energy.is_quadratic)
        };
        let mut found = match &forms.task {
            Task::Modes(pencil) => modes::solve(&mut ansatz, pencil, &start)?,
            Task::Energy(energy) => minimize(&mut ansatz, energy)?,
            Task::Equations(equations) => match self.energy.and_then(|energy| minimize(&mut ansatz, energy).ok()) {
                Some(found) => found,
                // Least squares takes what is not definite, and finds any other fault again.
                None => {
                    self.energy = None;
                    equations::solve(&mut ansatz, equations, &start[0], false)?
                }
            },
        };
        // A nonlinear fit may settle on a wrong branch, which only its residual shows.
        if self.setup.has_rough_start && self.statement.is_linear {
            found.violation = 0.0;
        }
        // The lift and the free part may cancel to a lower rank.
        found.modes.iter_mut().flatten().for_each(|field| *field = field.rounded(ansatz.accuracy / 8.0));
        let solution = |mode: usize| {
            let eigenvalue = self.setup.eigenvalue.map(|place| (place, found.eigenvalues[mode]));
            setup::solution(&lines, &found.modes[mode], eigenvalue)
        };
        let is_short = ansatz.assembly.shortfall > (30.0 * ansatz.assembly.accuracy).max(1e-13);
        let stays = last.is_some_and(|last| found.violation > self.tolerance.max(STUCK * last.found.violation));
        Ok(Stage {
            solutions: modes::distinct(&found, &kinds, modes).into_iter().map(solution).collect(),
            spectra: spectra(&ansatz, &found),
            shortfall: if is_short { ansatz.assembly.shortfall } else { 0.0 },
            is_stuck: stays && found.has_violation(),
            ansatz,
            found,
            count,
        })
    }

    /// Bases that should leave tails of this accuracy, and are finer everywhere.
    pub(super) fn refined(&self, stage: &Stage, accuracy: f64) -> Vec<Basis> {
        let (forms, bases) = (stage.ansatz.statement, stage.bases());
        if self.options.degree.is_some() {
            return bases;
        }
        let target = (accuracy / (bases.len() as f64).sqrt()).max(f64::EPSILON * 4.0);
        let basis = |(axis, spectra): (usize, &Vec<Spectrum>)| {
            let order = forms.order(axis);
            let is_slow =
                self.setup.is_rough || (self.setup.has_rough_start && self.statement.problem.time() != Some(axis));
            // Varying coefficients mix the degrees, so a far finer truncation uncovers higher ones.
            let uncovers = order > 0 && forms.formulation.is_variable[axis] && 30.0 * accuracy < stage.ansatz.accuracy;
            let share = if stage.is_stuck || is_slow {
                2
            } else if uncovers {
                4
            } else {
                10
            };
            // Along a parameter, a series of one degree already shows the rate at which the next ones fall.
            if let ([only], 0) = (&spectra[..], order)
                && let Some(degree) = only.extrapolated(target)
            {
                return only.piece.with_degree(degree.min(MOST_EXTRAPOLATED)).into();
            }
            let narrowest = MOST_STEEPNESS.powf(-(order.max(1) as f64).recip());
            let refiner = self.statement.refiner(axis, target, CUT_DEGREES);
            Refiner { narrowest, cuts_periodic: false, ..refiner }.refined(spectra, target).at_least(|piece| {
                let old = spectra.iter().map(|it| it.piece).find(|old| (old.low, old.high) == (piece.low, piece.high));
                old.map_or(0, |old| old.degree + 1 + old.degree / share)
            })
        };
        stage.spectra.iter().enumerate().map(basis).collect()
    }
}

/// The fields' cores but the last must be orthonormal.
fn spectra(ansatz: &Ansatz, found: &Found) -> Vec<Vec<Spectrum>> {
    let lines = &ansatz.assembly.lines;
    let mut cores = vec![Vec::new(); lines.len()];
    for (train, floor) in found.modes.iter().flat_map(|fields| fields.iter().zip(&found.floors)) {
        let size = linalg::norm(&train.cores[lines.len() - 1].values).max(*floor);
        let mut carried = Matrix::full(1, 1, size.recip());
        for (core, cores) in train.cores.iter().zip(&mut cores).rev().filter(|_| size > 0.0) {
            let core = core.before(carried.transpose());
            carried = linalg::triangle(core.wide().transpose());
            cores.push((core.left, core.values));
        }
    }
    lines.iter().zip(cores).map(|(line, cores)| Spectrum::of(&line.basis, cores)).collect()
}
