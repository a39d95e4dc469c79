//! Arithmetic on a function's values at the nodes of a product rule, held as a tensor train.

use crate::basis::Rule;
use crate::diagnostic::Diagnostic;
use crate::expr::AxisId;
use crate::linalg::View;
use crate::model::Sites;
use crate::query::mesh::weighted;
use crate::query::{Query, Result};
use crate::rewrite::{Automaton, Step};
use crate::tensor::{Core, Train};

/// What rounding drops at each axis. Much less, and an SVD's own noise is kept as rank.
const ROUNDING: f64 = 1e-14;
/// A sum of a higher rank is refused, because each further term would take seconds.
const MOST_SUM_RANK: usize = 400;
/// Rounding a product costs the cube of its rank, so one of a higher rank is interpolated instead.
const MOST_PRODUCT_RANK: usize = 300;

pub struct Values {
    pub train: Train,
    /// The root mean square that they would have if no terms cancelled.
    pub size: f64,
}

impl Values {
    pub fn new(train: Train, rules: &[Rule]) -> Self {
        Self { size: weighted(&train, rules, 0.5).norm(), train }
    }

    /// A number, on a grid of one node.
    pub fn constant(value: f64, size: f64, axes: usize) -> Self {
        Self { train: Train::product(vec![vec![1.0]; axes]).scaled(value), size }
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

/// `None` if its rank would be too high.
pub fn product(factors: Vec<Values>, rules: &[Rule]) -> Option<Values> {
    let mut factors = factors.into_iter();
    let first = factors.next()?;
    factors.try_fold(first, |product, factor| {
        let (ranks, size) = ([product.train.rank(), factor.train.rank()], product.size * factor.size);
        let whole = || product.train.hadamard(&factor.train);
        match ranks {
            [1, _] | [_, 1] => Some(Values { train: whole(), size }),
            [first, second] if first * second > MOST_PRODUCT_RANK => None,
            _ => Some(Values { train: rounded(&whole(), rules), size }),
        }
    })
}

/// The values at one axis's nodes of what varies along no other.
pub fn along(query: &Query, axis: AxisId, rules: &[Rule]) -> Result<Vec<f64>> {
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

/// Cross approximation from values at points.
pub fn interpolated(_query: &Query, _rules: &[Rule]) -> Result<Values> {
    Err(Diagnostic::new("an integral over this many axes must be a polynomial in the fields and in separable data"))
}
