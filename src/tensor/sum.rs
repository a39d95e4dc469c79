//! The plain sum of products.

use crate::linalg::Matrix;

/// `Σ_r Π_j factors[j][(k_j, r)]`: one column for each term.
#[derive(Clone, Debug)]
pub struct Sum {
    pub factors: Vec<Matrix>,
}
