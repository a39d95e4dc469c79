//! Spectra and refinement, on functions whose series are known.

use lorfsc::basis::{Basis, Piece, Refiner, Spectrum};
use lorfsc::linalg::Matrix;
use std::f64::consts::TAU;

/// The spectra of a function's interpolant, and its true error in the mean square.
fn fitted(basis: &Basis, function: impl Fn(f64) -> f64) -> (Vec<Spectrum>, f64) {
    let coefficients = basis.project(|points| Matrix::from_fn(points.len(), 1, |i, _| function(points[i])));
    let rule = basis.rule(|piece| 8 * piece.degree + 40);
    let values = basis.values(&rule.nodes, 0) * &coefficients;
    let square = |(i, (x, weight)): (usize, (&f64, &f64))| weight * (values[(i, 0)] - function(*x)).powi(2);
    let error = rule.nodes.iter().zip(&rule.weights).enumerate().map(square).sum::<f64>().sqrt();
    let scaled = basis.spans().flat_map(|(piece, span)| {
        let (share, coefficients) = (piece.width() / basis.length(), &coefficients);
        span.map(move |k| (share / 2.0).sqrt() * coefficients[(k, 0)])
    });
    (Spectrum::of(basis, [(1, scaled.collect::<Vec<f64>>())]), error)
}

#[test]
fn a_geometric_series_shows_its_rate_and_the_degree_that_it_needs() {
    // Poisson's kernel is the sum of 0.5^k cos(kx).
    let kernel = |x: f64| (1.0 - 0.5 * x.cos()) / (1.25 - x.cos());
    let (spectra, _) = fitted(&Piece::periodic(0.0, TAU, 20).into(), kernel);
    assert!((0.45..0.6).contains(&spectra[0].decay()), "{}", spectra[0].decay());
    let needed = spectra[0].degree_for(1e-10);
    let (_, error) = fitted(&Piece::periodic(0.0, TAU, needed).into(), kernel);
    assert!((1e-13..1e-10).contains(&error), "{error:e} at degree {needed}");
}

#[test]
fn a_series_with_gaps_does_not_look_resolved() {
    let (spectra, error) = fitted(&Piece::periodic(0.0, TAU, 14).into(), |x| (5.0 * x).cos().exp());
    assert!(spectra[0].tail() > error, "{:e} against {error:e}", spectra[0].tail());
}

#[test]
fn the_remainder_is_of_the_size_of_the_error() {
    let functions: [fn(f64) -> f64; 3] = [|x| 1.0 / (1.2 + x), |x| (x - 0.3).abs(), |x| (1.0 + x).powf(1.5)];
    for function in functions {
        let (spectra, error) = fitted(&Piece::arc(-1.0, 1.0, 12).into(), function);
        assert!((0.3..10.0).contains(&(spectra[0].remainder() / error)), "{:e}, {error:e}", spectra[0].remainder());
    }
}

#[test]
fn only_a_singular_end_is_rough() {
    let ends = |function: fn(f64) -> f64| fitted(&Piece::arc(0.0, 1.0, 12).into(), function).0[0].rough_ends;
    assert_eq!(ends(f64::sqrt), [true, false]);
    assert_eq!(ends(|x| (1.0 - x).sqrt()), [false, true]);
    assert_eq!(ends(|x| (x - 0.47).abs()), [false, false]);
}

#[test]
fn refinement_reaches_its_target_with_few_coefficients() {
    let refiner = Refiner {
        ends: [0.0, 1.0],
        breaks: &[],
        target: 1e-9,
        least: 2,
        cut_degrees: (0, 40),
        cuts_periodic: true,
        narrowest: 0.0,
    };
    let functions: [fn(f64) -> f64; 3] = [f64::sqrt, |x| (300.0 * (x - 0.4)).tanh(), |x| (90.0 * x).sin()];
    for function in functions {
        let mut basis = Basis::from(Piece::arc(0.0, 1.0, 6));
        for _ in 0..40 {
            basis = refiner.refined(&fitted(&basis, function).0, refiner.target);
        }
        let (_, error) = fitted(&basis, function);
        assert!(error < 3e-9 && basis.size() < 500, "{error:e} with {} coefficients", basis.size());
    }
}

#[test]
fn a_spacing_is_kept_by_arcs_and_by_periodic_series() {
    for piece in [Piece::arc(0.0, 2.0, 4), Piece::periodic(0.0, 2.0, 4)] {
        let basis = Basis::from(piece).spaced(0.01);
        assert!((200..260).contains(&basis.size()) && (basis.low(), basis.high()) == (0.0, 2.0));
    }
}
