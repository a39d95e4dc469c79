//! Helpers that the topics share.

use lorfsc::linalg::{self, Matrix};
use lorfsc::problem::{Problem, Source, Spec};

/// A spec that must be valid.
pub fn spec(text: &str) -> Spec {
    let source = Source::from_text("test.pde", text);
    Spec::parse(source.clone()).unwrap_or_else(|errors| panic!("{}", source.render(&errors)))
}

pub fn problem(text: &str) -> Problem {
    spec(text).problem
}

/// Compares `text` with `snapshots/NAME.snap`.
pub fn snapshot(name: &str, text: &str) {
    insta::with_settings!({snapshot_path => "../../snapshots", prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, text);
    });
}

/// Entries that are uniform in [-1, 1].
pub fn random_vector(random: &mut fastrand::Rng, size: usize) -> Vec<f64> {
    (0..size).map(|_| 2.0 * random.f64() - 1.0).collect()
}

pub fn times(matrix: &Matrix, vector: &[f64]) -> Vec<f64> {
    linalg::multiply(matrix.as_ref(), linalg::column(vector)).col_as_slice(0).to_vec()
}

/// Relative to the truth's length.
pub fn distance(found: &[f64], truth: &[f64]) -> f64 {
    assert_eq!(found.len(), truth.len());
    let squares = found.iter().zip(truth).map(|(found, truth)| (found - truth).powi(2));
    squares.sum::<f64>().sqrt() / linalg::norm(truth)
}
