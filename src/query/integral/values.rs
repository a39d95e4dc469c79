//! Arithmetic on a function's values at the nodes of a product rule, held as a tensor train.

use crate::basis::Rule;
use crate::diagnostic::Diagnostic;
use crate::expr::AxisId;
use crate::linalg::{self, Matrix, View};
use crate::model::Sites;
use crate::project::cross::{self, Fibers, Goal};
use crate::query::mesh::weighted;
use crate::query::{Patience, Plan, Query, Result};
use crate::rewrite::{Automaton, Step};
use crate::tensor::{Core, Train};
use std::ops::Range;

/// What rounding drops at each axis. Much less, and an SVD's own noise is kept as rank.
const ROUNDING: f64 = 1e-14;
/// A sum of a higher rank is refused, because each further term would take seconds.
const MOST_SUM_RANK: usize = 400;
/// Rounding a product costs the cube of its rank, so one of a higher rank is interpolated instead.
const MOST_PRODUCT_RANK: usize = 150;
const MOST_CROSS_RANK: usize = 100;
/// The error that interpolation aims for, and the largest that is accepted. An integral's own error is far
/// smaller than this root mean square, and the comparison of two rules checks it.
const CROSS_TOLERANCE: f64 = 1e-12;
const CROSS_LAST_TOLERANCE: f64 = 1e-7;

#[derive(Clone)]
pub struct Values {
    pub train: Train,
    /// The root mean square that they would have if no terms cancelled.
    pub size: f64,
}

impl Values {
    pub fn new(train: Train, rules: &[Rule]) -> Self {
        Self { size: weighted(&train, rules, 0.5).norm(), train }
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self { train: self.train.scaled(factor), size: self.size * factor }
    }

    /// The mean along some axes, which keep one node.
    pub fn averaged(self, axes: &[AxisId], rules: &[Rule]) -> Self {
        let weights = |axis: AxisId| View::from_row_major_slice(&rules[axis].weights, 1, rules[axis].weights.len());
        Self { train: axes.iter().fold(self.train, |train, &axis| train.map_axis(axis, weights(axis))), ..self }
    }

    /// The same at every node of the axes on which it has one.
    pub fn repeated(mut self, rules: &[Rule]) -> Self {
        for (core, rule) in self.train.cores.iter_mut().zip(rules).filter(|(core, _)| core.size == 1) {
            *core = Core::from_fn(core.left, rule.nodes.len(), core.right, |a, _, b| core.at(a, 0, b));
        }
        self
    }
}

fn rounded(train: &Train, rules: &[Rule]) -> Train {
    weighted(&weighted(train, rules, 0.5).rounded(ROUNDING * (rules.len() as f64).sqrt()), rules, -0.5)
}

pub fn sum(mut terms: impl Iterator<Item = Result<Values>>, rules: &[Rule]) -> Result<Values> {
    let first = terms.next().expect("a sum has a term")?;
    terms.try_fold(first, |sum, term| {
        let term = term?;
        if sum.train.rank() > MOST_SUM_RANK {
            return Err(Diagnostic::new(format!("the integrand needs a rank above {MOST_SUM_RANK}")));
        }
        Ok(Values { train: rounded(&sum.train.plus(&term.train), rules), size: sum.size + term.size })
    })
}

pub fn product(factors: Vec<Values>, rules: &[Rule], patience: Patience) -> Result<Values> {
    let mut factors = factors.into_iter();
    let first = factors.next().expect("a product has a factor");
    factors.try_fold(first, |product, factor| {
        patience.check()?;
        let (first, second) = (&product.train, &factor.train);
        let sample = |fibers: &Fibers| {
            fibers.of(first).values.iter().zip(fibers.of(second).values).map(|(a, b)| a * b).collect()
        };
        let train = match [first.rank(), second.rank()] {
            [1, _] | [_, 1] => first.hadamard(second),
            [left, right] if left * right <= MOST_PRODUCT_RANK => rounded(&first.hadamard(second), rules),
            _ => interpolated(sample, &[], rules, patience)?.train,
        };
        Ok(Values { train, size: product.size * factor.size })
    })
}

/// The mean of a product over the axes outside `run`, at each node of those in it, with the first axis fastest.
pub fn inner_products(first: &Train, second: &Train, rules: &[Rule], run: Range<usize>) -> Vec<f64> {
    let step = |pairs: Matrix, (first, second, rule): (Core, Core, &Rule)| {
        linalg::multiply(first.weighted(&rule.weights).tall().transpose(), second.after(pairs.as_ref()).tall())
    };
    let cores =
        |axis: AxisId, turn: fn(&Core) -> Core| (turn(&first.cores[axis]), turn(&second.cores[axis]), &rules[axis]);
    let left = (0..run.start).map(|axis| cores(axis, Core::clone)).fold(Matrix::identity(1, 1), step);
    let right = (run.end..rules.len()).rev().map(|axis| cores(axis, Core::reversed)).fold(Matrix::identity(1, 1), step);
    // What is left of each train is a matrix at each site, with the ranks at the run's two ends as two more axes.
    let matrices = |train: &Train, left: &Matrix, right: &Matrix| {
        let opening = Core::from_matrix(1, left.nrows(), left.ncols(), left.as_ref());
        let closing = Core::from_matrix(right.ncols(), right.nrows(), 1, right.transpose());
        Train { cores: [&[opening], &train.cores[run.clone()], &[closing]].concat() }.to_dense()
    };
    let (rows, columns) = (left.nrows(), right.nrows());
    let plain = matrices(first, &Matrix::identity(rows, rows), &Matrix::identity(columns, columns));
    let paired = matrices(second, &left, &right);
    let mut means = vec![0.0; plain.len() / (rows * columns)];
    for (index, (plain, paired)) in plain.chunks(rows).zip(paired.chunks(rows)).enumerate() {
        let site = index % means.len();
        means[site] += linalg::dot(plain, paired);
    }
    means
}

/// The train of a jet within one time window, or of what varies along one axis at most.
pub fn leaf_train(query: &Query, rules: &[Rule]) -> Result<Train> {
    if let Plan::Jet(sampler) = &query.plan {
        let grid = query.admitted(&Sites::grid(rules.iter().map(|rule| rule.nodes.clone()).collect()))?.coordinates;
        let window = query.solution.window_axis().map_or(0, |time| query.solution.locate(time, grid[time][0]));
        return Ok(sampler.train(window, &grid));
    }
    let mut factors: Vec<Vec<f64>> = rules.iter().map(|rule| vec![1.0; rule.nodes.len()]).collect();
    let axis = query.axes.first().copied().unwrap_or(0);
    factors[axis] = along(query, axis, rules)?;
    Ok(Train::product(factors))
}

/// The values at one axis's nodes of what varies along no other.
fn along(query: &Query, axis: AxisId, rules: &[Rule]) -> Result<Vec<f64>> {
    let mut line = Sites::grid(rules.iter().map(|rule| vec![rule.nodes[0]]).collect());
    line.coordinates[axis] = rules[axis].nodes.clone();
    query.finite_at(&line)
}

/// The train of an automaton whose letters are indices into `factors`, or `None` for the constant 1.
pub fn data_train(automaton: &Automaton<Option<usize>>, factors: &[Query], rules: &[Rule]) -> Result<Train> {
    let core = |(axis, step): (AxisId, &Step<Option<usize>>)| {
        let mut core = Core::zeros(step.left, rules[axis].nodes.len(), step.right);
        for edge in &step.edges {
            let values = edge.letter.map_or(Ok(vec![1.0; core.size]), |factor| along(&factors[factor], axis, rules))?;
            values.iter().enumerate().for_each(|(k, value)| *core.at_mut(edge.from, k, edge.to) += edge.weight * value);
        }
        Ok(core)
    };
    Ok(Train { cores: automaton.steps.iter().enumerate().map(core).collect::<Result<_>>()? })
}

/// Cross approximation, from values on a few lines of the grid.
pub fn interpolated(
    sample: impl FnMut(&Fibers) -> Vec<f64>,
    landmarks: &[Vec<f64>],
    rules: &[Rule],
    patience: Patience,
) -> Result<Values> {
    let stopped = &|| patience.is_over();
    let goal = Goal { tolerance: CROSS_TOLERANCE, largest_rank: MOST_CROSS_RANK, landmarks, stopped };
    let cross = cross::interpolate(rules, sample, &goal).map_err(|_| Diagnostic::new("the integrand is not finite"))?;
    if cross.error > CROSS_LAST_TOLERANCE {
        let message =
            format!("the integrand does not separate: at rank {MOST_CROSS_RANK} its error is {:.1e}", cross.error);
        return Err(Diagnostic::new(message));
    }
    Ok(Values { size: cross.train.norm(), train: weighted(&cross.train, rules, -0.5) })
}
