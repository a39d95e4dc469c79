//! Steady problems with layers, folds and huge inverses, solved with no help. Most are from the test set of Cash and
//! Mazzia. The truths are closed forms, or come from SciPy and NumPy.

use crate::kinds::holds;
use crate::support;
use lorfsc::linalg::{self, Matrix};
use lorfsc::optimize::staircase::{Staircase, Strip};
use lorfsc::{Options, Solved, Value};

fn solve(text: &str) -> Solved {
    lorfsc::solve(support::spec(&text.replace("; ", "\n")), &Options::default()).unwrap_or_else(|it| panic!("{it}"))
}

/// The solve converges, and its report `r` is within the tolerance of the truth.
#[track_caller]
fn reports(text: &str, truth: f64) {
    let solved = solve(text);
    assert!(solved.converged(), "{:?}", solved.obstacle);
    let Some((_, Value::Number(found))) = solved.values().pop() else { panic!("`r` has no value") };
    assert!((found / truth - 1.0).abs() <= solved.model.summary.tolerance, "{found} is not {truth}");
}

#[test]
fn the_staircase_solves_what_a_dense_matrix_does() {
    let (blocks, mut random) = ([0..3, 3..7, 7..9, 9..10], fastrand::Rng::with_seed(1));
    // Rows of one block, joins, a seam, a row that touches everything, and a block that is given twice.
    let pattern: [(usize, &[usize]); 7] =
        [(1, &[0]), (2, &[1, 3]), (1, &[2, 2]), (2, &[0, 1]), (2, &[1, 2]), (1, &[2, 0]), (1, &[0, 1, 2, 3])];
    let (mut dense, mut strips, mut first) = (Matrix::zeros(10, 10), Vec::new(), 0);
    for (rows, touched) in pattern {
        let strip: Strip =
            touched.iter().map(|&it| (it, linalg::random(rows, blocks[it].len(), &mut random))).collect();
        for (block, part) in &strip {
            let mut place = dense.submatrix_mut(first, blocks[*block].start, rows, part.ncols());
            place += part;
        }
        strips.push(strip);
        first += rows;
    }
    let truth = support::random_vector(&mut random, 10);
    let factor = Staircase::new(strips.clone(), &blocks, &[1.0; 10], &|| false).unwrap();
    assert!(support::distance(&factor.solve(support::times(&dense, &truth)), &truth) < 1e-12);
    assert!(Staircase::new(strips[1..].to_vec(), &blocks, &[1.0; 10], &|| false).is_none());
}

#[test]
fn thin_linear_layers_are_found_at_faces_and_inside() {
    let line = "const e = 1e-8; axis x in [-1, 1.3]; field y";
    reports(
        &format!("{line}; e*y_xx + y_x = 0; y = 0 at x = -1; y = 1 at x = 1.3; report r = y(x = -1 + 1e-7)"),
        1.0 - (-10f64).exp(),
    );
    reports(
        &format!("{line}; e*y_xx + x*y_x = 0; y = 0 at x = -1; y = 2 at x = 1.3; report r = y(x = 1e-4)"),
        1.682689492137086,
    );
    reports(
        &format!("{line}; (e + x^2)*y_xx + 4*x*y_x + 2*y = 0; y = 1/(e + x^2) on boundary; report r = y(x = 0)"),
        1e8,
    );
}

#[test]
fn a_huge_inverse_is_no_singularity() {
    let barrier = "axis x in [-2, 1]; field T; T_xx/20 - 4*x*(x^2 - 1)*T_x = -1; T_x = 0 at x = -2; T = 0 at x = 1";
    reports(&format!("{barrier}; report r = T(x = -1); tolerance 1e-5"), 549661100.352);
}

#[test]
fn an_exponential_source_is_continued_from_a_mild_one() {
    reports(
        "axis x in [0, 1]; field y; y_xx = 30*sinh(30*y); y = x on boundary; report r = y(x = 0.99)",
        0.126971923213916,
    );
    let wall = "axis x in [0, 1]; field y; 1e-6*y_xx = sinh(y); y_x = -2e3*sinh(10) at x = 0; y = 0 at x = 1";
    reports(&format!("{wall}; report r = y(x = 0)"), 20.0);
}

#[test]
fn shocks_and_corners_end_in_the_right_place() {
    let line = "axis x in [0, 1]; field y";
    let burgers = |low, high| format!("{line}; 1e-6*y_xx + y*y_x = y; y = {low} at x = 0; y = {high} at x = 1");
    reports(&format!("{}; report r = y(x = 0.333)", burgers("-7/6", "3/2")), 0.333 - 7.0 / 6.0);
    reports(&format!("{}; report r = y(x = 0.9)", burgers("1", "1/3")), 0.9 - 2.0 / 3.0);
    let nozzle = "0.01*(1 + x^2)*y*y_xx - (1.2 - 0.02*x)*y*y_x + y_x/y + 2*x/(1 + x^2)*(1 - 0.2*y^2) = 0";
    reports(
        &format!("{line}; {nozzle}; y = 0.9129 at x = 0; y = 0.375 at x = 1; report r = y(x = 0.75)"),
        0.511758980068711,
    );
}

#[test]
fn a_pellet_ignites_beyond_two_folds_with_no_condition_at_its_centre() {
    let pellet = "axis x in [0, 1]; field y; y_xx + 2*y_x/x = y*exp(12*(1 - y)/(1.6 - 0.6*y)); y = 1 at x = 1";
    reports(&format!("{pellet}; report r = y_x(x = 1)"), 8.8566434667455);
}

#[test]
fn a_system_of_mixed_orders_swirls() {
    reports(
        "axis x in [0, 30]; field F, G, H; H_x = -2*F; F_xx = F^2 - G^2 + H*F_x; G_xx = 2*F*G + H*G_x
        F = 0 on boundary; H = 0 at x = 0; G = 1 at x = 0; G = 0 at x = 30; report r = F_x(x = 0)",
        0.510232618867,
    );
}

#[test]
fn a_number_is_found_with_its_front() {
    reports(
        "axis x in [-40, 40]; field u; unknown c; u_xx - c*u_x + u*(1 - u)*(u - 0.2) = 0
        u = 0 at x = -40; u = 1 at x = 40; u = 0.5 at x = 0; guess u = (1 + tanh(x))/2; report r = c",
        0.6 / 2f64.sqrt(),
    );
}

#[test]
fn a_layer_is_followed_at_every_value_of_a_parameter() {
    holds(
        "parameter a in [1, 3]
        axis x in [0, 1]
        field y
        y_xx = 1e4*a^2*sinh(y)
        y = 12 at x = 0
        y = 0 at x = 1
        exact y = 2*log((1 + tanh(3)*exp(-100*a*x))/(1 - tanh(3)*exp(-100*a*x)))
        tolerance 1e-6",
    );
}

#[test]
fn a_plate_ignites_and_screens_in_two_axes_too() {
    let plate = "axis x in [0, 1]; axis y in [0, 1]; field u; u_y = 0 at y = 0; u_y = 0 at y = 1; tolerance 1e-5";
    let (ends, report) = ("u = 0 at x = 1; u = 0 at x = 0", "report r = u(x = 0.5, y = 0.5)");
    reports(&format!("{plate}; lap(u) + 8*exp(u/(1 + u/5)) = 0; {ends}; {report}"), 112.56793);
    let (ends, report) = ("u = 0 at x = 1; u = 14 at x = 0", "report r = u(x = 0.1, y = 0.5)");
    reports(&format!("{plate}; lap(u) = 100*sinh(u); {ends}; {report}"), 4.0 * (3.5f64.tanh() / 1f64.exp()).atanh());
}

#[test]
fn beyond_a_fold_no_solution_is_found_and_none_is_ruled_out() {
    let bratu = |factor| format!("axis x in [0, 1]; field y; y_xx + {factor}*exp(y) = 0; y = 0 on boundary");
    // With y(1/2) = 2·log(cosh(s)), the factor is 8s²/cosh²(s). The fold is at s = 1.19968.
    let s = 1.199f64;
    reports(&format!("{}; report r = y(x = 0.5)", bratu(8.0 * (s / s.cosh()).powi(2))), 2.0 * s.cosh().ln());
    let obstacle = format!("{:?}", solve(&bratu(3.52)).obstacle);
    assert!(obstacle.contains("no solution for `y` was found"), "{obstacle}");
}
