//! The linearised fit at each resolution: its steps, its misfit, and what it cannot see.

use super::parameters::Parameters;
use super::readings::Readings;
use super::sweep::Sweep;
use crate::linalg::{self, Matrix, Svd, View};

/// Binding equations whose singular values fall below this repeat each other.
const REPEATED: f64 = 1e-10;
/// Breaking a binding equation by some share counts as missing the readings by this many times that share.
const BINDING_WEIGHT: f64 = 10.0;
/// A response is never known better than this share of itself, nor than this share of the fields.
const ROUNDING: [f64; 2] = [1e-13, 1e-15];

/// Steps are in units of [`Parameters::scales`].
pub struct Linear {
    /// The triangle of the responses' readings and, last, the residual.
    triangle: Matrix,
    binding: Matrix,
    /// The step that takes each parameter to zero.
    removal: Vec<f64>,
    strengths: Vec<f64>,
    /// The relative error of the solution and its responses.
    accuracy: f64,
    /// The norm of readings as large as the fields.
    pub unit: f64,
    /// The weighted readings less the solution.
    pub residual: Vec<f64>,
}

/// The least-squares problem in the first so many parameters, with the others taken to zero.
pub struct Reduced {
    /// The part of the step that the readings have no say in.
    forced: Vec<f64>,
    pub directions: Vec<Direction>,
    /// The misfit after the whole step.
    pub misfit: f64,
    /// What then remains of the binding equations.
    pub violation: f64,
}

/// A singular vector.
pub struct Direction {
    pub step: Vec<f64>,
    /// How far it moves the readings.
    pub slope: f64,
    /// The residual's part along that movement.
    wanted: f64,
    /// How far it moves the readings, over how far its parameters move the fields.
    pub visibility: f64,
    /// Whether that is more than the error of the responses.
    pub is_seen: bool,
}

impl Linear {
    pub fn new(sweep: &Sweep, binding: &Matrix, parameters: &Parameters, readings: &Readings, accuracy: f64) -> Self {
        let (samples, count) = (&sweep.samples, parameters.modes.len());
        let mut residual = readings.values();
        linalg::add_scaled(&mut residual, -1.0, samples.col_as_slice(0));
        let entry = |row: usize, column: usize| if column < count { samples[(row, column + 1)] } else { residual[row] };
        Self {
            triangle: triangle(Matrix::from_fn(samples.nrows(), count + 1, entry).as_ref()),
            binding: triangle(binding.as_ref()),
            removal: parameters.values.iter().zip(parameters.scales()).map(|(value, scale)| -value / scale).collect(),
            strengths: sweep.strengths.clone(),
            accuracy,
            unit: readings.norm_at(&sweep.sizes),
            residual,
        }
    }

    /// The misfit that the solution's own error may cause.
    pub fn floor(&self) -> f64 {
        self.accuracy * self.unit
    }

    /// The misfit after a step, with that of the binding equations.
    pub fn merit(&self, step: &[f64]) -> f64 {
        let [misfit, violation] = [&self.triangle, &self.binding].map(|matrix| linalg::norm(&left(matrix, step)));
        misfit.hypot(BINDING_WEIGHT * self.unit * violation)
    }

    /// How far a step moves the readings and the binding equations.
    pub fn gain(&self, step: &[f64]) -> f64 {
        let [readings, binding] = [&self.triangle, &self.binding].map(|matrix| {
            let step = View::from_column_major_slice(step, step.len(), 1);
            linalg::multiply(matrix.subcols(0, step.nrows()), step).norm_l2()
        });
        readings.hypot(BINDING_WEIGHT * self.unit * binding)
    }

    pub fn reduced(&self, count: usize) -> Reduced {
        let mut forced = self.removal.clone();
        forced[..count].fill(0.0);
        let free = obey(&self.binding, count, &mut forced);
        let (mut rest, mut directions) = (left(&self.triangle, &forced), Vec::new());
        if let Some(svd) = decomposed(linalg::multiply(self.triangle.subcols(0, count), free.as_ref()).as_ref()) {
            let steps = linalg::multiply(free.as_ref(), svd.right.as_ref());
            for (k, &slope) in svd.values.iter().enumerate() {
                let (step, wanted) = (steps.col_as_slice(k).to_vec(), linalg::dot(svd.left.col_as_slice(k), &rest));
                let strength = step.iter().zip(&self.strengths).map(|(a, b)| a * b).fold(0.0, f64::hypot);
                let visibility = slope / (self.unit * strength.max(1e-4));
                let is_seen = slope > self.unit * (self.accuracy.max(ROUNDING[0]) * strength).max(ROUNDING[1]);
                if is_seen {
                    linalg::add_scaled(&mut rest, -wanted, svd.left.col_as_slice(k));
                }
                directions.push(Direction { step, slope, wanted, visibility, is_seen });
            }
        }
        let violation = linalg::norm(&left(&self.binding, &forced));
        Reduced { forced, directions, misfit: linalg::norm(&rest), violation }
    }
}

impl Reduced {
    /// The step of Levenberg and Marquardt. Directions with slopes under `damping` are held back.
    pub fn step(&self, damping: f64) -> Vec<f64> {
        let mut step = self.forced.clone();
        for each in self.seen() {
            linalg::add_scaled(
                &mut step,
                each.wanted / each.slope / (1.0 + (damping / each.slope).powi(2)),
                &each.step,
            );
        }
        step
    }

    /// The least damped step whose free part `is_short`.
    pub fn step_within(&self, is_short: impl Fn(&[f64]) -> bool) -> Vec<f64> {
        let least = self.seen().map(|each| each.slope).fold(f64::INFINITY, f64::min);
        let dampings = [0.0].into_iter().chain((-8..400).map(|power| least * 1.2_f64.powi(power)));
        let is_enough =
            |step: &Vec<f64>| is_short(&step.iter().zip(&self.forced).map(|(a, b)| a - b).collect::<Vec<_>>());
        dampings.map(|damping| self.step(damping)).find(is_enough).unwrap_or_else(|| self.forced.clone())
    }

    pub fn seen(&self) -> impl Iterator<Item = &Direction> {
        self.directions.iter().filter(|each| each.is_seen)
    }

    /// The direction that the readings see least.
    pub fn faintest(&self) -> Option<&Direction> {
        self.directions.iter().min_by(|a, b| a.is_seen.cmp(&b.is_seen).then(a.visibility.total_cmp(&b.visibility)))
    }

    /// The standard deviation, for noise of 1, of a number with these derivatives by the parameters.
    pub fn deviation(&self, derivatives: &[f64]) -> f64 {
        let part = |each: &Direction| linalg::dot(&each.step, &derivatives[..each.step.len()]) / each.slope;
        self.seen().map(part).fold(0.0, f64::hypot)
    }
}

/// Adds to `step` the least change in the first `count` parameters that meets the binding equations as well as
/// any. Returns the steps that leave them alone.
fn obey(binding: &Matrix, count: usize, step: &mut [f64]) -> Matrix {
    let Some(svd) = Some(binding.subcols(0, count)).filter(|own| own.norm_max() > REPEATED).and_then(decomposed) else {
        return Matrix::identity(count, count);
    };
    let (wanted, bound) = (left(binding, step), svd.values.partition_point(|value| *value > REPEATED));
    for k in 0..bound {
        let length = linalg::dot(svd.left.col_as_slice(k), &wanted) / svd.values[k];
        linalg::add_scaled(step, length, svd.right.col_as_slice(k));
    }
    svd.right.subcols(bound, count - bound).to_owned()
}

/// Moves the parameters onto the linearised binding equations, at the lowest level that can, or else the highest.
pub fn bind(binding: &Matrix, parameters: &mut Parameters) {
    let (binding, mut step) = (triangle(binding.as_ref()), vec![0.0; parameters.modes.len()]);
    for level in parameters.level..=parameters.reach {
        parameters.level = level;
        obey(&binding, parameters.count(level), &mut step);
        if linalg::norm(&left(&binding, &step)) <= REPEATED {
            break;
        }
    }
    let scales = parameters.scales();
    parameters
        .values
        .iter_mut()
        .zip(step.iter().zip(scales))
        .for_each(|(value, (length, scale))| *value += length * scale);
}

/// A square matrix with the same inner products of columns.
fn triangle(matrix: View) -> Matrix {
    let mut square = Matrix::zeros(matrix.ncols(), matrix.ncols());
    if matrix.nrows() > 0 {
        square.subrows_mut(0, matrix.nrows().min(matrix.ncols())).copy_from(matrix.qr().thin_R());
    }
    square
}

fn decomposed(matrix: View) -> Option<Svd> {
    (matrix.ncols() > 0).then(|| linalg::svd(matrix)).flatten()
}

/// The last column, less the others times the step.
fn left(matrix: &Matrix, step: &[f64]) -> Vec<f64> {
    let mut rest = matrix.col_as_slice(matrix.ncols() - 1).to_vec();
    step.iter().enumerate().for_each(|(k, length)| linalg::add_scaled(&mut rest, -length, matrix.col_as_slice(k)));
    rest
}
