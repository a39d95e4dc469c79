//! The observations as one weighted vector, and what a misfit to them says.

use super::neighbours::Neighbours;
use crate::expr::{AxisId, FieldId, Jet, Real};
use crate::linalg::{self, Extremes, Matrix};
use crate::loss::grid::Arrays;
use crate::model::{Sampler, Sites, Solution};
use crate::problem::{Axis, Observations, Problem};
use crate::threads;
use rayon::prelude::*;
use std::ops::Range;

/// At most so many readings of a set are compared with their nearest neighbours.
const NEIGHBOURS: usize = 400;
/// What sampling costs for each reading or coefficient, in operations of a matrix product.
const SAMPLING_WORK: f64 = 2000.0;

pub struct Readings {
    sets: Vec<Set>,
    /// The time axis, and its end.
    time: Option<(AxisId, f64)>,
    lengths: Vec<f64>,
    /// Whether the weights make the noise 1.
    pub has_sigma: bool,
}

/// The readings of one field, in order of time.
struct Set {
    field: FieldId,
    weight: f64,
    /// One for each axis of the problem.
    columns: Vec<Vec<f64>>,
    values: Vec<f64>,
    rows: Range<usize>,
}

pub fn root_mean_square(values: &[f64]) -> f64 {
    linalg::norm(values) / (values.len().max(1) as f64).sqrt()
}

impl Readings {
    /// `axes` are the problem's, perhaps with time cut short.
    pub fn new(problem: &Problem, axes: &[Axis]) -> Self {
        let time = problem.time().map(|axis| (axis, axes[axis].high));
        let share = |each: &Observations| Some(each.sigma? / root_mean_square(&each.values)).filter(|s| s.is_normal());
        // Beside readings of known noise, the others count as being as good, for their size, as the worst.
        let noise = problem.observations.iter().filter_map(share).reduce(f64::max);
        let mut sets: Vec<Set> = Vec::new();
        for each in &problem.observations {
            let own = &problem.fields[each.field].axes;
            let coordinate = |axis: AxisId, row: usize| {
                own.binary_search(&axis).map_or(problem.axes[axis].low, |column| each.coordinates[column][row])
            };
            let mut order: Vec<usize> = (0..each.values.len()).collect();
            if let Some((axis, end)) = time {
                order.retain(|&row| coordinate(axis, row) <= end);
                order.sort_by_cached_key(|&row| Real(coordinate(axis, row)));
            }
            let sigma = each.sigma.or(noise.map(|noise| noise * root_mean_square(&each.values)));
            let start = sets.last().map_or(0, |set| set.rows.end);
            sets.push(Set {
                field: each.field,
                weight: sigma.filter(|sigma| sigma.is_normal()).map_or(1.0, f64::recip),
                columns: (0..problem.axes.len())
                    .map(|a| order.iter().map(|&row| coordinate(a, row)).collect())
                    .collect(),
                values: order.iter().map(|&row| each.values[row]).collect(),
                rows: start..start + order.len(),
            });
        }
        let has_sigma = problem.observations.iter().all(|each| each.sigma.is_some());
        Self { sets, time, lengths: problem.axes.iter().map(|axis| axis.length()).collect(), has_sigma }
    }

    pub fn count(&self) -> usize {
        self.sets.last().map_or(0, |set| set.rows.end)
    }

    /// The weighted readings.
    pub fn values(&self) -> Vec<f64> {
        self.sets.iter().flat_map(|set| set.values.iter().map(|value| set.weight * value)).collect()
    }

    /// One field's plain readings, each file's in order of time.
    pub fn of(&self, field: FieldId) -> Vec<f64> {
        self.sets.iter().filter(|set| set.field == field).flat_map(|set| set.values.iter().copied()).collect()
    }

    /// The time of every reading, ascending.
    pub fn times(&self, axis: AxisId) -> Vec<f64> {
        let mut times: Vec<f64> = self.sets.iter().flat_map(|set| set.columns[axis].iter().copied()).collect();
        times.sort_by(f64::total_cmp);
        times
    }

    /// Writes a column of weighted values for each of the arrays of one time window, at the readings in it.
    pub fn sample(&self, all: &[Arrays], out: &mut Matrix) {
        let columns =
            out.col_iter_mut().map(|column| column.try_as_col_major_mut().expect("it is dense").as_slice_mut());
        let pairs: Vec<(&Arrays, &mut [f64])> = all.iter().zip(columns).collect();
        let least = threads::task_size(SAMPLING_WORK * (self.count() + all[0].values.len()) as f64);
        pairs.into_par_iter().with_min_len(least).for_each(|(window, out)| self.sample_one(window, out));
    }

    fn sample_one(&self, window: &Arrays, out: &mut [f64]) {
        let mut solution = None;
        for set in &self.sets {
            let inside = self.time.map_or(0..set.values.len(), |(axis, end)| {
                let (times, basis) = (&set.columns[axis], &window.bases[axis]);
                let before = |limit: f64| times.partition_point(|&time| time < limit);
                before(basis.low())..if basis.high() < end { before(basis.high()) } else { times.len() }
            });
            if !inside.is_empty() {
                let solution =
                    solution.get_or_insert_with(|| Solution { windows: vec![window.compressed(f64::EPSILON)] });
                let sites = Sites::points(set.columns.iter().map(|column| column[inside.clone()].to_vec()).collect());
                let values = Sampler::new(solution, &Jet::of(set.field)).at(&sites);
                out[set.rows.clone()][inside].iter_mut().zip(values).for_each(|(out, value)| *out = set.weight * value);
            }
        }
    }

    /// The norm of weighted readings that are as large as these sizes of the fields.
    pub fn norm_at(&self, sizes: &[f64]) -> f64 {
        self.sets.iter().map(|set| set.weight * sizes[set.field] * (set.rows.len() as f64).sqrt()).fold(0.0, f64::hypot)
    }

    /// The misfit of each set's own mean.
    pub fn spread(&self) -> f64 {
        let of_set = |set: &Set| {
            let mean = set.values.iter().sum::<f64>() / set.values.len() as f64;
            set.weight * linalg::norm(&set.values.iter().map(|value| value - mean).collect::<Vec<_>>())
        };
        self.sets.iter().map(of_set).fold(0.0, f64::hypot)
    }

    /// The root mean square of a weighted residual, in the readings' own units.
    pub fn plain_misfit(&self, residual: &[f64]) -> f64 {
        let norms = self.sets.iter().map(|set| linalg::norm(&residual[set.rows.clone()]) / set.weight);
        norms.fold(0.0, f64::hypot) / (self.count() as f64).sqrt()
    }

    /// Which of the problem's observations has the largest weighted residual, in the mean square.
    pub fn worst(&self, residual: &[f64]) -> usize {
        (0..self.sets.len()).argmax(|&set| root_mean_square(&residual[self.sets[set].rows.clone()])).unwrap_or(0)
    }

    /// Whether a misfit is no more than the stated noise explains, to three standard deviations.
    pub fn is_within_sigma(&self, misfit: f64, freedom: usize) -> bool {
        self.has_sigma && misfit.powi(2) <= freedom as f64 + 3.0 * (2.0 * freedom as f64).sqrt()
    }

    /// The noise of one weighted reading, from the misfit of so many numbers. A stated noise that the misfit
    /// refutes would understate the errors.
    pub fn noise(&self, misfit: f64, numbers: usize) -> f64 {
        let spare = self.count().saturating_sub(numbers);
        if self.is_within_sigma(misfit, spare.max(1)) { 1.0 } else { misfit / (spare as f64).sqrt() }
    }

    /// Whether a weighted residual looks like noise: it says little about its value at the nearest reading.
    pub fn is_noise(&self, residual: &[f64]) -> bool {
        let (mut products, mut squares, mut pairs) = (0.0, 0.0, 0.0);
        for set in self.sets.iter().filter(|set| set.values.len() > 1) {
            let (own, count) = (&residual[set.rows.clone()], set.values.len());
            let neighbours = Neighbours::new(&set.columns, &self.lengths);
            for one in (0..count).step_by(count.div_ceil(NEIGHBOURS)) {
                let nearest = neighbours.nearest(one);
                products += own[one] * own[nearest];
                squares += own[one].powi(2).midpoint(own[nearest].powi(2));
                pairs += 1.0_f64;
            }
        }
        // Pairs are often mutual, so the correlation of noise has a deviation of up to `√(2/pairs)`.
        products <= squares * (3.0 * (2.0 / pairs).sqrt()).clamp(0.3, 0.7)
    }
}
