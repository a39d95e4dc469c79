//! The problem for one core of each field: a linear system, or the lowest modes of a pencil.

use crate::linalg::{self, Matrix};
use crate::loss::train::{Curvature, Diagonal};
use crate::optimize::cg::{ConjugateGradients, Normal};
use crate::optimize::eigen::{self, Eigenpairs, Pencil};
use crate::policy::Control;
use faer::linalg::solvers::{Llt, Solve};
use fastrand::Rng;

/// The error falls by this much in one visit. Solving further is wasted, for the neighbours then move.
const REDUCTION: f64 = 3e-3;
/// It falls by at least this much, however small the step is.
const LEAST_REDUCTION: f64 = 0.3;
const ITERATIONS: usize = 300;
/// Iterating rarely takes fewer products than this, so a factoring that costs less is done at once.
const FEWEST_PRODUCTS: f64 = 10.0;
/// Shares of the diagonal that are added, in turn, until a singular matrix can be factored.
const RIDGES: [f64; 3] = [1e-14, 1e-11, 1e-8];

pub struct Local<'a> {
    pub curvature: &'a Curvature,
    pub diagonal: Diagonal,
    /// The positive diagonal that stands for the matrix.
    pub divisors: Vec<f64>,
    /// A direction of negative curvature was met.
    pub indefinite: bool,
    factor: Option<Llt<f64>>,
}

impl<'a> Local<'a> {
    pub fn new(curvature: &'a Curvature, last: Option<&Diagonal>, is_direct: bool) -> Self {
        let diagonal = Diagonal::new(curvature, last, is_direct && curvature.products_per_factoring().is_some());
        let divisors = diagonal.stiffness.iter().map(|&entry| if entry == 0.0 { 1.0 } else { entry.abs() }).collect();
        Self { curvature, diagonal, divisors, indefinite: false, factor: None }
    }

    /// The step that cancels `gradient`. An error of the size `unseen` is as good as none.
    ///
    /// It iterates for as long as factoring would take, and then factors; `is_hard` remembers that.
    pub fn step(&mut self, gradient: Vec<f64>, unseen: f64, is_hard: &mut bool, control: &Control) -> Vec<f64> {
        let (mut step, size) = (vec![0.0; gradient.len()], linalg::norm(&gradient));
        if size == 0.0 {
            return step;
        }
        let budget = match self.curvature.products_per_factoring() {
            None => ITERATIONS,
            Some(cost) if cost < FEWEST_PRODUCTS * if *is_hard { 5.0 } else { 1.0 } => 0,
            Some(cost) => cost as usize,
        };
        if budget == 0 {
            self.factorize();
        }
        let mut iteration = ConjugateGradients::new(self, gradient.iter().map(|value| -value / size).collect());
        let mut goal = REDUCTION * iteration.remaining(1.0);
        let first = iteration.remaining(1.0);
        for count in 1..=ITERATIONS {
            if self.indefinite
                || !iteration.advance(self, &mut step, |_, root| root > 0.0)
                || iteration.remaining(1.0) <= goal
                || iteration.remaining(1.0) <= first * (unseen / (size * linalg::norm(&step))).min(LEAST_REDUCTION)
                || control.stopped()
            {
                break;
            }
            if count == budget && count < ITERATIONS {
                *is_hard = true;
                self.factorize();
                iteration.restart(self);
                goal = REDUCTION * iteration.remaining(1.0);
            }
        }
        step.iter().map(|value| value * size).collect()
    }

    fn factorize(&mut self) {
        let mut matrix = self.curvature.dense(false);
        self.factor = RIDGES.iter().find_map(|ridge| {
            let entries = matrix.diagonal_mut().column_vector_mut().iter_mut();
            entries.for_each(|entry| *entry = if *entry == 0.0 { 1.0 } else { *entry * (1.0 + ridge) });
            matrix.llt(faer::Side::Lower).ok()
        });
        self.indefinite |= self.factor.is_none();
    }

    /// The lowest modes, as many as there are vectors to start from.
    pub fn modes(
        &mut self,
        mut start: Vec<Vec<f64>>,
        tolerance: f64,
        random: &mut Rng,
        control: &Control,
    ) -> Option<Eigenpairs> {
        let count = start.len();
        let Diagonal { stiffness, mass, .. } = &self.diagonal;
        let mut levels: Vec<f64> = stiffness.iter().zip(mass).map(|(stiffness, mass)| stiffness / mass).collect();
        levels.sort_by(f64::total_cmp);
        let rise = |index: usize| levels[index.min(levels.len() - 1)] - levels[0];
        let gap = rise(count).max(1e-2 * rise(4 * count + 8)).max(1e-9 * levels[0].abs()).max(1e-300);
        let [stiff, heavy] = Pencil::apply(self, &start[0]).map(|product| linalg::dot(&product, &start[0]));
        let shift = levels[0].min(stiff / heavy) - gap / 4.0;
        let shifted = |(stiffness, mass): (&f64, &f64)| (stiffness - shift * mass).abs().max(1e-300);
        self.divisors = stiffness.iter().zip(mass).map(shifted).collect();
        if self.curvature.products_per_factoring().is_some_and(|cost| cost < 2.0 * FEWEST_PRODUCTS * count as f64) {
            let [stiffness, mass] = [false, true].map(|mass| self.curvature.dense(mass));
            let symmetric = (&stiffness + stiffness.transpose()) / 2.0;
            let lowered = |times: i32| {
                (&symmetric - (shift - gap * (4f64.powi(times) - 1.0)) * &mass).llt(faer::Side::Lower).ok()
            };
            self.factor = (0..8).take_while(|_| !control.stopped()).find_map(lowered);
        }
        let spare = if count == 1 { 0 } else { 2 + count / 8 };
        for _ in 0..spare.max(1) {
            let noise: Vec<f64> = levels.iter().map(|_| random.f64() - 0.5).collect();
            let once = Pencil::precondition(self, &noise);
            let size = linalg::norm(&once);
            start.push(Pencil::precondition(self, &once.iter().map(|value| value / size).collect::<Vec<_>>()));
        }
        eigen::lowest(self, start, [count, spare], tolerance, || control.stopped())
    }
}

impl Pencil for Local<'_> {
    fn apply(&self, vector: &[f64]) -> [Vec<f64>; 2] {
        [false, true].map(|mass| {
            let mut product = vec![0.0; vector.len()];
            self.curvature.apply(mass, vector, &mut product);
            product
        })
    }

    fn precondition(&self, residual: &[f64]) -> Vec<f64> {
        match &self.factor {
            Some(factor) => Matrix::col_as_slice(&factor.solve(linalg::column(residual)), 0).to_vec(),
            None => self.diagonal.divide(&self.divisors, residual),
        }
    }
}

impl Normal for Local<'_> {
    fn curvature(&mut self, vector: &[f64], out: &mut [f64]) -> f64 {
        self.curvature.apply(false, vector, out);
        let curvature = linalg::dot(vector, out);
        self.indefinite |= curvature < 0.0;
        curvature
    }

    fn precondition(&mut self, gradient: &[f64], out: &mut [f64]) {
        out.copy_from_slice(&Pencil::precondition(self, gradient));
    }
}
