//! Steps on the factors of a low-rank model: on one axis at a time at first, and then on as many as fit.

use super::MOST_ENTRIES;
use super::equations::Equations;
use crate::linalg::{self, Matrix};
use crate::loss::sampled::{Functions, Run, SampledLoss};
use crate::optimize::natural::{self, Batch, NaturalGradient, ROUNDING};
use crate::solve::{Control, Options};
use crate::tensor::Tensor;
use fastrand::Rng;
use std::cell::RefCell;

/// The most parameters in one step. Their SVD takes about a second, during which nothing can stop it.
const MOST_PARAMETERS: usize = 1100;
/// The candidates for each point that is chosen, and the fewest in all.
const CANDIDATES: usize = 2;
const FEWEST_CANDIDATES: usize = 600;
/// The truncations that the line search tries in turn, until one leaves only this share of the residual.
const CUTOFFS: [f64; 7] = [ROUNDING, 1e-8, 1e-6, 1e-4, 1e-3, 1e-2, 1e-1];
const GOOD: f64 = 0.1;
/// Steps with the same SVD, which follow a curved valley; and halvings of a step that fails.
const CHORDS: usize = 4;
const HALVINGS: i32 = 4;
/// Points are chosen anew after a step that leaves more than this share of the residual.
const POOR: f64 = 0.7;
/// Iterating ends when `PATIENCE` steps together leave more than this share.
const SLOW: f64 = 0.8;
const PATIENCE: usize = 3;

pub struct Descent<'a> {
    pub(super) equations: Equations<'a>,
    pub(super) control: &'a Control,
    options: &'a Options,
    pub(super) random: RefCell<Rng>,
}

/// When to stop.
#[derive(Clone, Copy)]
pub struct Goal {
    /// The share of the residual that may be left.
    pub reduction: f64,
    /// How many of the first steps are sweeps, which are cheap and safe far from a solution.
    pub sweeps: usize,
    pub most_steps: usize,
}

/// Parameters that move together, and the points that were last chosen for them.
struct Group {
    runs: Vec<Run>,
    batch: Option<Batch>,
}

/// Fields, and their residual at the candidates.
#[derive(Clone)]
struct Trial {
    fields: Vec<Tensor>,
    residual: Vec<f64>,
    norm: f64,
}

impl Trial {
    fn new(pool: &SampledLoss, fields: Vec<Tensor>) -> Self {
        let residual = pool.residual(&fields);
        Self { fields, norm: linalg::norm(&residual), residual }
    }
}

impl<'a> Descent<'a> {
    pub(super) fn new(equations: Equations<'a>, options: &'a Options, control: &'a Control) -> Self {
        Self { equations, control, options, random: Rng::with_seed(options.seed).into() }
    }

    /// The rows' weights for fields of these sizes. With `--penalty`, conditions weigh so much more than the
    /// first equation.
    pub(super) fn weights(&self, functions: &Functions, fields: &[Tensor], sizes: &[f64]) -> Vec<f64> {
        let (Equations { system, rows, .. }, natural) =
            (&self.equations, self.equations.weights(functions, fields, sizes));
        let main = rows.iter().position(|(row, _)| system.is_interior(row));
        let Some((penalty, main)) = self.options.penalty.zip(main) else { return natural };
        let factor = |row| if system.is_interior(row) { 1.0 } else { penalty } * row.weight / rows[main].0.weight;
        rows.iter().map(|(row, _)| natural[main] * factor(row).sqrt()).collect()
    }

    /// Fresh points that follow these fields.
    pub(super) fn pool(
        &self,
        functions: &Functions,
        fields: &[Tensor],
        weights: &[f64],
        count: usize,
    ) -> SampledLoss<'_> {
        let (count, random) = (count.max(FEWEST_CANDIDATES), &mut self.random.borrow_mut());
        self.equations.pool(functions, fields, weights, count, random, &|| self.control.stopped())
    }

    /// Moves the runs' parameters until the goal is met, or progress is slow.
    pub fn minimize(&self, functions: &Functions, fields: &mut Vec<Tensor>, sizes: &[f64], runs: &[Run], goal: Goal) {
        let mut axes: Vec<usize> = Vec::new();
        runs.iter().for_each(|run| axes.extend((!axes.contains(&run.axis)).then_some(run.axis)));
        let on_axis = |&axis: &usize| groups(runs.iter().filter(move |run| run.axis == axis));
        let (mut sweep, mut joint): (Vec<Group>, _) = (axes.iter().flat_map(on_axis).collect(), groups(runs.iter()));
        let used = if goal.most_steps > goal.sweeps { &joint } else { &sweep };
        let Some(widest) = used.iter().map(|group| Run::parameters(&group.runs)).max() else { return };
        let count = natural::sample_count(self.options.samples, widest).max(natural::sample_count(None, widest));
        let width = widest.max(runs.iter().map(|run| run.functions).sum::<usize>() * 3);
        let weights = self.weights(functions, fields, sizes);
        let pool = self.pool(functions, fields, &weights, (CANDIDATES * count).min(MOST_ENTRIES / width));

        let mut best = Trial::new(&pool, fields.clone());
        let mut history = vec![best.norm];
        while history.len() <= goal.most_steps && best.norm > goal.reduction * history[0] {
            let groups = if history.len() <= goal.sweeps { &mut sweep } else { &mut joint };
            for group in groups.iter_mut().take_while(|_| !self.control.stopped()) {
                self.step(&pool, group, &mut best);
            }
            history.push(best.norm);
            let patience = if axes.len() == 1 { 1 } else { PATIENCE };
            if history.len() > patience && best.norm > SLOW * history[history.len() - 1 - patience] {
                break;
            }
        }
        *fields = best.fields;
    }

    /// One step, with a search over its truncation and its length by the loss at all the candidates.
    fn step(&self, pool: &SampledLoss, group: &mut Group, best: &mut Trial) -> Option<()> {
        let (Group { runs, batch }, start, stopped) = (group, best.clone(), || self.control.stopped());
        let mut jacobian = match batch {
            Some(batch) => pool.subset(&batch.points).jacobian(&start.fields, runs),
            None => pool.jacobian(&start.fields, runs),
        };
        let scales = column_scales(&jacobian, runs, start.norm);
        linalg::scale_columns(&mut jacobian, &scales);
        let count = natural::sample_count(self.options.samples, scales.len());
        let natural = match batch.take() {
            Some(batch) => NaturalGradient::at(batch, jacobian, &stopped)?,
            None => NaturalGradient::choosing(jacobian, &start.residual, count, &stopped)?,
        };
        let direction = |from: &Trial, cutoff: f64| -> Vec<f64> {
            let (direction, _) = natural.direction(&from.residual, cutoff, &stopped);
            direction.iter().zip(&scales).map(|(change, scale)| change * scale).collect()
        };
        let moved =
            |from: &Trial, length: f64, by: &[f64]| Trial::new(pool, Run::moved(runs, &from.fields, -length, by));
        let is_linear = self.equations.system.is_linear && runs.iter().all(|run| run.axis == runs[0].axis);
        for cutoff in CUTOFFS.into_iter().take_while(|_| !stopped()) {
            let first = direction(&start, cutoff);
            let mut trial = moved(&start, 1.0, &first);
            for _ in 1..CHORDS {
                let next = moved(&trial, 1.0, &direction(&trial, cutoff));
                if next.norm < 0.95 * trial.norm { trial = next } else { break }
            }
            let shorter = (1..=HALVINGS).map(|halvings| moved(&start, 0.5f64.powi(halvings), &first));
            let trial = [trial].into_iter().chain(shorter).find(|trial| trial.norm < start.norm);
            if let Some(trial) = trial.filter(|trial| trial.norm < best.norm) {
                *best = trial;
            }
            if best.norm < start.norm * if is_linear { 1.0 } else { GOOD } {
                break;
            }
        }
        *batch = natural.batch().filter(|_| best.norm < POOR * start.norm).cloned();
        Some(())
    }
}

/// The runs in order, cut and joined into groups of at most [`MOST_PARAMETERS`].
fn groups<'r>(runs: impl Iterator<Item = &'r Run>) -> Vec<Group> {
    let parts = runs.flat_map(|&run| {
        let (most, end) = ((MOST_PARAMETERS / run.functions).max(1), run.first + run.factors);
        (run.first..end).step_by(most).map(move |first| Run { first, factors: most.min(end - first), ..run })
    });
    let mut groups: Vec<Group> = Vec::new();
    for part in parts {
        match groups.last_mut() {
            Some(last) if Run::parameters(&last.runs) + Run::parameters(&[part]) <= MOST_PARAMETERS => {
                last.runs.push(part)
            }
            _ => groups.push(Group { runs: vec![part], batch: None }),
        }
    }
    groups
}

/// What makes each column a unit vector. A term smaller than the residual counts as that large, or else the
/// steps in its factors would be huge.
fn column_scales(jacobian: &Matrix, runs: &[Run], residual: f64) -> Vec<f64> {
    let mut norms = jacobian.col_iter().map(|column| column.norm_l2());
    let of_run = |run: &Run| {
        let own: Vec<f64> = norms.by_ref().take(run.factors * run.functions).collect();
        let largest = |k: usize| own[k..].iter().step_by(run.functions).copied().fold(0.0, f64::max);
        let floors: Vec<f64> = (0..run.functions).map(|k| residual.min(1.0) * largest(k)).collect();
        own.iter().zip(floors.iter().cycle()).map(|(norm, floor)| norm.max(*floor).recip()).collect::<Vec<_>>()
    };
    runs.iter().flat_map(of_run).map(|scale| if scale.is_finite() { scale } else { 0.0 }).collect()
}
