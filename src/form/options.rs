//! What a user may fix. Whatever is `None`, the solver chooses.

use crate::basis::Piece;
use crate::problem::Problem;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

const DEFAULT_TOLERANCE: f64 = 1e-8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Options {
    pub tolerance: Option<f64>,
    /// How many of the lowest eigenvalues.
    pub modes: Option<usize>,
    pub seed: u64,
    pub form: Option<Form>,
    pub optimizer: Option<Optimizer>,
    pub rank: Option<usize>,
    pub degree: Option<usize>,
    pub stretch: Option<f64>,
    pub ends: Option<Ends>,
    pub penalty: Option<f64>,
    pub projection_degree: Option<usize>,
    pub samples: Option<usize>,
}

impl Options {
    pub fn tolerance(&self, problem: &Problem) -> f64 {
        self.tolerance.or(problem.tolerance).unwrap_or(DEFAULT_TOLERANCE)
    }

    /// Whether any of the paper's settings is given.
    pub(crate) fn fixes_model(&self) -> bool {
        let Self { rank, degree, stretch, ends, penalty, projection_degree, .. } = *self;
        rank.or(degree).or(projection_degree).is_some() || stretch.or(penalty).is_some() || ends.is_some()
    }

    /// A piece at another degree, with the fixed stretch or else the one that suits that degree.
    pub(super) fn at_degree(&self, piece: &Piece, degree: usize) -> Piece {
        let fixed = self.stretch.filter(|_| !piece.is_periodic());
        fixed.map_or_else(|| piece.with_degree(degree), |stretch| Piece { degree, stretch, ..*piece })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    /// A plain low-rank Fourier sum
    Sum,
    /// Shared factors: a tensor train
    Train,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Optimizer {
    /// L-BFGS with a strong Wolfe line search
    Lbfgs,
    /// Damped Gauss-Newton, on all axes at once or on one at a time
    Newton,
    /// The empirical natural gradient, at sampled points
    Anagram,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Ends {
    /// A longer period, with the loss taken over the box alone
    Torus,
    /// A longer period, with the loss weighted by a smooth window
    Window,
}
