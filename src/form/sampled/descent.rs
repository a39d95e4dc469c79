//! Steps on the factors of a low-rank model: on one axis at a time at first, and then on as many as fit.

use super::equations::Equations;
use crate::form::Options;
use crate::linalg::{self, Matrix};
use crate::loss::sampled::{Functions, Run, SampledLoss};
use crate::optimize::natural::{self, Batch, MOST_ENTRIES, NaturalGradient, ROUNDING};
use crate::policy::Control;
use crate::tensor::Tensor;
use fastrand::Rng;
use std::cell::{Cell, RefCell};

/// The most parameters in one step. Their SVD takes about a second, during which nothing can stop it.
const MOST_PARAMETERS: usize = 1100;
/// The candidates for each point that is chosen, and the fewest in all.
const CANDIDATES: usize = 2;
const FEWEST_CANDIDATES: usize = 600;
/// Pools that prove too small double, up to this many times their first size. A peak in ten axes needed 13.
const MOST_SURPLUS: usize = 16;
/// The truncations that the line search tries in turn, until a whole step lowers the loss.
const CUTOFFS: [f64; 7] = [ROUNDING, 1e-8, 1e-6, 1e-4, 1e-3, 1e-2, 1e-1];
/// Steps with the same SVD, which follow a curved valley; and halvings of a step that fails.
const CHORDS: usize = 4;
const HALVINGS: i32 = 3;
/// A step that raises the loss by less than this share is near a minimum, where no truncation helps.
const SAMPLING_LOSS: f64 = 0.3;
/// What the tangent space cannot remove of a residual is noise in a step from few points: at two a parameter, the
/// first terms of a fit never caught on. So, unless their number is given, points are chosen only after a step
/// has left less than this share, and until one leaves more.
const GOOD: f64 = 0.2;
/// The share of its size that a field is moved by, so that points follow the terms with no amplitude yet.
const NUDGE: f64 = 1e-14;
/// Iterating ends when `PATIENCE` steps together leave more than this share.
const SLOW: f64 = 0.8;
const PATIENCE: usize = 3;

pub struct Descent<'a> {
    pub(super) equations: Equations<'a>,
    pub(super) control: &'a Control,
    options: &'a Options,
    pub(super) random: RefCell<Rng>,
    surplus: Cell<usize>,
}

/// When to stop.
#[derive(Clone, Copy)]
pub struct Stopping {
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
    /// The first of the cutoffs to try.
    cutoff: usize,
    was_good: bool,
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
        Self { equations, control, options, random: Rng::with_seed(options.seed).into(), surplus: 1.into() }
    }

    /// Doubles the candidates of all later steps, and says whether there was room.
    pub fn enlarge(&self) -> bool {
        self.surplus.replace(MOST_SURPLUS.min(2 * self.surplus.get())) < MOST_SURPLUS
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

    /// Moves the runs' parameters until the goal is met, or progress is slow. Returns the share of the
    /// residual that is left at the candidates.
    pub fn minimize(
        &self,
        functions: &Functions,
        fields: &mut Vec<Tensor>,
        sizes: &[f64],
        runs: &[Run],
        goal: Stopping,
    ) -> f64 {
        let mut axes: Vec<usize> = Vec::new();
        runs.iter().for_each(|run| axes.extend((!axes.contains(&run.axis)).then_some(run.axis)));
        let on_axis = |&axis: &usize| groups(runs.iter().filter(move |run| run.axis == axis));
        let (mut sweep, mut joint): (Vec<Group>, _) = (axes.iter().flat_map(on_axis).collect(), groups(runs.iter()));
        let used = if goal.most_steps > goal.sweeps { &joint } else { &sweep };
        let Some(widest) = used.iter().map(|group| Run::parameters(&group.runs)).max() else { return 1.0 };
        let count = natural::sample_count(self.options.samples, widest).max(natural::sample_count(None, widest));
        let width = widest.max(runs.iter().map(|run| run.functions).sum::<usize>() * 3);
        let weights = self.weights(functions, fields, sizes);
        let leading: Vec<Run> = runs.iter().copied().filter(|run| run.axis == axes[0]).collect();
        let smoothest = |run: &Run| {
            let (size, functions) = (sizes[run.field], run.functions);
            (0..run.factors * functions).map(move |index| if index % functions == 0 { size } else { 0.0 })
        };
        let nudged = Run::moved(&leading, fields, NUDGE, &leading.iter().flat_map(smoothest).collect::<Vec<_>>());
        let count = (CANDIDATES * count).max(self.surplus.get() * FEWEST_CANDIDATES.max(CANDIDATES * widest));
        let pool = self.pool(functions, &nudged, &weights, count.min(MOST_ENTRIES / width));

        let mut best = Trial::new(&pool, fields.clone());
        let mut history = vec![best.norm];
        while history.len() <= goal.most_steps && best.norm > goal.reduction * history[0] {
            let groups = if history.len() <= goal.sweeps { &mut sweep } else { &mut joint };
            for group in groups.iter_mut().take_while(|_| !self.control.stopped()) {
                self.step(&pool, group, &mut best);
            }
            history.push(best.norm);
            let patience = if axes.len() == 1 { 1 } else { PATIENCE };
            if history.len() > patience + usize::from(axes.len() > 1)
                && best.norm > SLOW * history[history.len() - 1 - patience]
            {
                break;
            }
        }
        *fields = best.fields;
        best.norm / history[0]
    }

    /// One step, with a search over its truncation and its length by the loss at all the candidates.
    fn step(&self, pool: &SampledLoss, group: &mut Group, best: &mut Trial) -> Option<()> {
        let (Group { runs, batch, cutoff: lowest, was_good }, start, stopped) =
            (group, best.clone(), || self.control.stopped());
        let mut jacobian = match batch {
            Some(batch) => pool.subset(&batch.points).jacobian(&start.fields, runs),
            None => pool.jacobian(&start.fields, runs),
        };
        let scales = column_scales(&jacobian, runs, start.norm);
        linalg::scale_columns(&mut jacobian, &scales);
        let samples = self.options.samples.or((!*was_good).then_some(pool.count()));
        let count = natural::sample_count(samples, scales.len());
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
        for (index, &cutoff) in CUTOFFS.iter().enumerate().skip(*lowest).take_while(|_| !stopped()) {
            let first = direction(&start, cutoff);
            let mut trial = moved(&start, 1.0, &first);
            for _ in 1..CHORDS {
                let next = moved(&trial, 1.0, &direction(&trial, cutoff));
                if next.norm < 0.95 * trial.norm { trial = next } else { break }
            }
            let (whole, shorter) = (trial.norm, (1..=HALVINGS).map(|it| moved(&start, 0.5f64.powi(it), &first)));
            let trial = [trial].into_iter().chain(shorter).find(|trial| trial.norm < start.norm);
            if let Some(trial) = trial.filter(|trial| trial.norm < best.norm) {
                *best = trial;
            }
            *lowest = index.saturating_sub(2);
            if whole < (1.0 + SAMPLING_LOSS) * start.norm {
                break;
            }
        }
        *was_good = best.norm < GOOD * start.norm;
        *batch = natural.batch().filter(|batch| *was_good && batch.points.len() < pool.count()).cloned();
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
            _ => groups.push(Group { runs: vec![part], batch: None, cutoff: 0, was_good: false }),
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
