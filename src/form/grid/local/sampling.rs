//! The step for the whole coefficient array of one mesh. The grid's nodes are the candidate points.

use super::Local;
use crate::form::grid::system::{Row, Sampling};
use crate::linalg::{self, Matrix};
use crate::loss::grid::{Arrays, Nodes, outer_product};
use crate::optimize::natural::{self, MOST_ENTRIES, NaturalGradient, ROUNDING};
use crate::optimize::newton::{LeastSquares, Step, Stop, newton};
use std::cmp::Reverse;

/// The nodes for each function on an axis where the residual's degree is above the fields'. The check of a
/// solution takes up to the second number, if that leaves so few nodes that choosing among them is quick.
const OVERSAMPLING: [f64; 2] = [1.25, 2.0];
const QUICK_CHOICE: f64 = 1500.0;
/// A given number of points is chosen from this many times as many, within the next limit on each axis.
const CANDIDATES: f64 = 1.5;
const MOST_OVERSAMPLING: f64 = 16.0;
/// After steps this small in all, the Jacobian has changed too little to be worth factoring again.
const UNCHANGED: f64 = 3e-3;

impl Sampling {
    /// The candidates, unless the Jacobian at them is too large.
    pub fn nodes(self, rows: &[&Row], arrays: &Arrays, is_check: bool) -> Option<Vec<Nodes>> {
        let (axes, room) = (arrays.bases.len(), (MOST_ENTRIES / arrays.values.len()) as f64);
        let rows_on = |count: &dyn Fn(usize) -> f64| -> f64 {
            rows.iter().map(|row| row.patch.axes.iter().map(|&axis| count(axis)).product::<f64>()).sum()
        };
        let fewest = rows_on(&|axis| arrays.bases[axis].size() as f64);
        let wanted = (CANDIDATES * self.samples.unwrap_or(0) as f64).min(room / 2.0);
        let least = (wanted / fewest).powf(1.0 / axes as f64).clamp(1.0, MOST_OVERSAMPLING);
        let is_quick = is_check && fewest * OVERSAMPLING[1].powi(axes as i32) <= QUICK_CHOICE;
        let on_axis = |axis: usize| {
            let degree = rows.iter().map(|row| row.patch.degrees[axis]).fold(1, usize::max) as f64;
            Nodes::new(arrays.bases[axis].clone(), degree.min(OVERSAMPLING[usize::from(is_quick)]).max(least))
        };
        let nodes: Vec<Nodes> = (0..axes).map(on_axis).collect();
        (rows_on(&|axis| nodes[axis].count() as f64) <= room).then_some(nodes)
    }

    /// As [`newton`], with the loss at the chosen points for its line search.
    pub fn minimize(self, local: &mut Local, x: &mut [f64], target: f64, patience: usize) -> Stop {
        let variables = Variables::new(local);
        let count = natural::sample_count(self.samples, variables.all.len());
        let mut problem = Empirical { local, variables, count, scales: Vec::new(), natural: None, drift: 0.0 };
        if !problem.local.linearize(x).is_finite() {
            return Stop::NotFinite;
        }
        match problem.factor() {
            Some(()) => newton(&mut problem, x, target, patience),
            None if problem.local.context.control.stopped() => Stop::Interrupted,
            None => Stop::Diverged,
        }
    }
}

/// The parameters: products of one function of each axis's space, so that the fields stay joined at the cuts.
struct Variables {
    /// By field and then by axis.
    spaces: Vec<Vec<Matrix>>,
    /// Each one's field and functions.
    all: Vec<(usize, Vec<usize>)>,
}

impl Variables {
    fn new(Local { arrays, context, .. }: &Local) -> Self {
        let space = |field: usize, axis: usize| match arrays.has(field, axis) {
            true => context.system.statement.space(field, axis, &arrays.bases[axis]).matrix(),
            false => Matrix::ones(1, 1),
        };
        let axes = 0..arrays.bases.len();
        let spaces: Vec<Vec<Matrix>> =
            (0..arrays.fields()).map(|field| axes.clone().map(|axis| space(field, axis)).collect()).collect();
        let mut all = Vec::new();
        for (field, spaces) in spaces.iter().enumerate() {
            let longer = |heads: Vec<Vec<usize>>, space: &Matrix| {
                heads.iter().flat_map(|head| (0..space.ncols()).map(move |k| [&head[..], &[k]].concat())).collect()
            };
            all.extend(spaces.iter().fold(vec![Vec::new()], longer).into_iter().map(|indices| (field, indices)));
        }
        // In order along the axis with the most pieces, the Jacobian is a staircase, which its QR makes use of.
        let axis = axes.min_by_key(|&axis| Reverse(arrays.bases[axis].pieces.len())).unwrap_or(0);
        all.sort_by_cached_key(|(field, indices)| {
            let column = spaces[*field][axis].col_as_slice(indices[axis]);
            (!arrays.has(*field, axis), column.iter().rposition(|entry| *entry != 0.0))
        });
        Self { spaces, all }
    }

    /// Adds a multiple of one variable's coefficients.
    fn add(&self, variable: usize, scale: f64, arrays: &Arrays, coefficients: &mut [f64]) {
        let (field, indices) = &self.all[variable];
        let functions = self.spaces[*field].iter().zip(indices).map(|(space, &k)| space.col_as_slice(k).to_vec());
        linalg::add_scaled(&mut coefficients[arrays.range(*field)], scale, &outer_product(functions));
    }
}

struct Empirical<'l, 'a, 'c> {
    local: &'l mut Local<'a, 'c>,
    variables: Variables,
    count: usize,
    /// What makes each column of the Jacobian a unit vector.
    scales: Vec<f64>,
    natural: Option<NaturalGradient>,
    /// The size of the steps since the Jacobian was factored.
    drift: f64,
}

impl Empirical<'_, '_, '_> {
    /// Factors the Jacobian of the last linearisation. The first call chooses the points.
    fn factor(&mut self) -> Option<()> {
        let control = self.local.context.control;
        let (batch, stopped) = (self.natural.take().and_then(|it| it.batch().cloned()), || control.stopped());
        let residual = self.local.loss.residual().to_vec();
        let points = batch.as_ref().map_or_else(|| (0..residual.len()).collect(), |batch| batch.points.clone());
        let mut jacobian = Matrix::zeros(points.len(), self.variables.all.len());
        let mut direction = vec![0.0; self.local.arrays.values.len()];
        self.scales.clear();
        for variable in 0..jacobian.ncols() {
            if stopped() {
                return None;
            }
            direction.fill(0.0);
            self.variables.add(variable, 1.0, &self.local.arrays, &mut direction);
            let tangent = self.local.loss.tangent(&direction);
            let scale = Some(linalg::norm(tangent).recip()).filter(|scale| scale.is_finite()).unwrap_or(0.0);
            let entries = jacobian.col_as_slice_mut(variable).iter_mut();
            entries.zip(&points).for_each(|(entry, &point)| *entry = scale * tangent[point]);
            self.scales.push(scale);
        }
        self.local.context.evaluations += jacobian.ncols();
        self.natural = Some(match batch {
            Some(batch) => NaturalGradient::at(batch, jacobian, &stopped)?,
            None => NaturalGradient::choosing(jacobian, &residual, self.count, &stopped)?,
        });
        self.drift = 0.0;
        Some(())
    }
}

impl LeastSquares for Empirical<'_, '_, '_> {
    fn is_linear(&self) -> bool {
        self.local.is_linear()
    }

    fn linearize(&mut self, x: &mut [f64]) -> f64 {
        let whole = self.local.linearize(x);
        let batch = self.natural.as_ref().and_then(NaturalGradient::batch).filter(|_| whole.is_finite());
        batch.map_or(whole, |batch| linalg::norm(&batch.gather(self.local.loss.residual())))
    }

    fn step(&mut self, _: &dyn Fn(f64) -> f64, step: &mut [f64]) -> Option<Step> {
        if self.drift > UNCHANGED && !self.is_linear() {
            self.factor()?;
        }
        let (control, residual) = (self.local.context.control, self.local.loss.residual().to_vec());
        let (direction, missed) = self.natural.as_ref()?.direction(&residual, ROUNDING, &|| control.stopped());
        step.fill(0.0);
        for (variable, (change, scale)) in direction.iter().zip(&self.scales).enumerate() {
            self.variables.add(variable, -change * scale, &self.local.arrays, step);
        }
        let size = self.local.measure(step);
        // An old Jacobian is wrong by about as much as the solution has moved.
        let error = size * missed.max(if self.is_linear() { 0.0 } else { self.drift });
        self.drift += size;
        (!control.stopped()).then_some(Step { size, error })
    }
}
