//! One-axis projection, and the bases that a survey of the data proposes.

use crate::support;
use lorfsc::basis::{Basis, Piece};
use lorfsc::diagnostic::Diagnostic;
use lorfsc::linalg::{self, Matrix};
use lorfsc::project::{self, Projection, Resolution, Survey};
use std::f64::consts::PI;

const LINE: &str = "axis x in [0, 1]\nfield u\n";
const SQUARE: &str = "axis x in [0, 1]\naxis y in [0, 1]\nfield u\n";
const RING: &str = "axis x in [0, 2*pi] periodic\nfield u\n";

fn projected(data: &str, piece: Piece, resolution: Resolution) -> Result<Projection, Diagnostic> {
    let mut spec = support::spec(&format!("axis x in [{}, {}]\nfield u\nu = 0", piece.low, piece.high));
    let expr = spec.expression(data).unwrap()[0];
    Ok(project::one_axis(&spec.problem.graph, &spec.problem, &[(expr, piece)], resolution)?.remove(0))
}

fn surveyed(declarations: &str, equations: &str) -> Result<Survey, Diagnostic> {
    let problem = support::problem(&format!("{declarations}{equations}"));
    project::survey(&mut problem.graph.clone(), &problem, 1e-9, &|| false)
}

/// The relative L2 error of a series on a fine uniform grid.
fn error(basis: &Basis, coefficients: &[f64], truth: impl Fn(f64) -> f64) -> f64 {
    const POINTS: usize = 20_011;
    let (mut misses, mut squares) = (0.0, 0.0);
    let spans: Vec<_> = basis.spans().collect();
    for x in (0..POINTS).map(|k| basis.low() + basis.length() * (k as f64 + 0.5) / POINTS as f64) {
        let (piece, span) = spans[basis.locate(x)].clone();
        let functions: Vec<f64> = piece.values(&[piece.local(x)], 0).row(0).iter().copied().collect();
        misses += (linalg::dot(&functions, &coefficients[span]) - truth(x)).powi(2);
        squares += truth(x).powi(2);
    }
    (misses / squares).sqrt()
}

fn best_error(basis: &Basis, truth: impl Fn(f64) -> f64) -> f64 {
    let coefficients = basis.project(|points| Matrix::from_fn(points.len(), 1, |i, _| truth(points[i])));
    error(basis, coefficients.col_as_slice(0), truth)
}

#[test]
fn smooth_data_are_projected_to_rounding_error() {
    type Case = (&'static str, fn(f64) -> f64, Piece);
    let cases: [Case; 5] = [
        ("exp(sin(x))", |x| x.sin().exp(), Piece::periodic(0.0, 2.0 * PI, 0)),
        ("exp(-8*(x - 3)^2/pi^2)", |x| (-8.0 * ((x - 3.0) / PI).powi(2)).exp(), Piece::arc(0.0, 2.0 * PI, 20)),
        ("1/(1 + 25*x^2)", |x| 1.0 / (1.0 + 25.0 * x * x), Piece::arc(-1.0, 1.0, 16)),
        ("1e-30*x", |x| 1e-30 * x, Piece { low: 0.0, high: 1.0, degree: 30, stretch: 2.0 }),
        ("sin(x - 1000)", |x| (x - 1000.0).sin(), Piece::arc(1000.0, 1001.0, 8)),
    ];
    for (data, truth, piece) in cases {
        let found = projected(data, piece, Resolution::default()).unwrap();
        let true_error = error(&found.piece.into(), &found.coefficients, truth);
        let allowed = if piece.low > 1.0 { 3e-12 } else { 1e-13 };
        assert!(true_error < allowed && found.error < allowed, "{data}: {true_error:e}, said {:e}", found.error);
        assert_eq!(found.piece.stretch, piece.stretch);
    }
}

#[test]
fn a_fourier_sum_keeps_its_degree_and_a_fixed_degree_reports_what_it_drops() {
    let ring = Piece::periodic(0.0, 2.0 * PI, 0);
    assert_eq!(projected("1 + cos(17*x)", ring, Resolution::default()).unwrap().piece.degree, 17);
    let fixed = projected("sin(x) + 1e-3*cos(17*x)", ring, Resolution::Degree(5)).unwrap();
    assert_eq!(fixed.coefficients.len(), 11);
    assert!((fixed.error / 1e-3 - 1.0).abs() < 0.01, "{}", fixed.error);
}

#[test]
fn rough_data_report_their_error() {
    let kinked = projected("(x - pi)^2", Piece::periodic(0.0, 2.0 * PI, 0), Resolution::default()).unwrap();
    let true_error = error(&kinked.piece.into(), &kinked.coefficients, |x| (x - PI).powi(2));
    assert!(kinked.error > 0.1 * true_error, "{:e} against {true_error:e}", kinked.error);
    let peak = projected("1 + exp(-((x - 0.3137)/1e-4)^2)", Piece::arc(0.0, 1.0, 8), Resolution::default()).unwrap();
    assert!(peak.error > 1e-3, "{:e}", peak.error);
}

#[test]
fn cuts_fall_on_jumps_and_kinks() {
    let cases: [(&str, &[f64]); 9] = [
        ("u = if(x < 1/3, 1, 2)", &[1.0 / 3.0]),
        ("u = abs(x - 0.25) + max(x, 0.7)", &[0.25, 0.7]),
        ("u = mod(x, 0.25)", &[0.25, 0.5, 0.75]),
        ("u = if((x - 0.5)^2 < 2^-40, 1, 0)", &[0.5 - 1.0 / 1048576.0, 0.5 + 1.0 / 1048576.0]),
        ("u_xx = delta(2*x - 1)", &[0.5]),
        ("u_xx = diff(if(x > 0.6, 1, 0), x)", &[0.6]),
        ("u_xx = 1\nu = 0 at x = 0.3", &[0.3]),
        ("u = sqrt(x - 0.4) where x > 0.4\nu = 0 where x <= 0.4", &[0.4]),
        ("u = sin(x - 0.5)/(x - 0.5) + abs(x)", &[0.5]),
    ];
    for (equations, breaks) in cases {
        let survey = surveyed(LINE, equations).unwrap();
        assert_eq!((&survey.breaks[0][..], survey.uncut.len()), (breaks, 0), "{equations}");
        assert!(breaks.iter().all(|&cut| survey.bases[0].pieces.iter().any(|piece| piece.high == cut)));
    }
}

#[test]
fn a_test_of_several_axes_is_cut_only_where_it_is_aligned() {
    let inclusion = surveyed(SQUARE, "u = if(max(abs(x - 0.5), abs(y - 0.25)) < 1/64, 1, 0)").unwrap();
    assert_eq!(inclusion.breaks, [[0.484375, 0.515625], [0.234375, 0.265625]]);
    let face = surveyed(SQUARE, "lap(u) = 0\nu = abs(x + y - 1.5) at y = 1").unwrap();
    assert_eq!((&face.breaks[0][..], inclusion.uncut.len() + face.uncut.len()), (&[0.5][..], 0));
    for equation in ["u = if((x - 0.3)^2 + (y - 0.6)^2 < 1e-4, 1, 0)", "u = abs(x - y)", "lap(u) = abs(u)"] {
        let survey = surveyed(SQUARE, equation).unwrap();
        assert_eq!((survey.uncut.len(), survey.breaks.concat().len()), (1, 0), "{equation}");
    }
}

#[test]
fn narrow_features_are_resolved_wherever_they_lie() {
    let mut random = fastrand::Rng::with_seed(3);
    type Shape = (&'static str, fn(f64) -> f64);
    let shapes: [Shape; 4] = [
        ("exp(-S^2)", |s| (-s * s).exp()),
        ("1/(1 + S^2)", |s| 1.0 / (1.0 + s * s)),
        ("tanh(S + 1) - tanh(S - 1)", |s| (s + 1.0).tanh() - (s - 1.0).tanh()),
        ("sech(S)", |s| 1.0 / s.cosh()),
    ];
    for (text, shape) in shapes.repeat(3) {
        let centre = random.f64();
        let data = text.replace('S', &format!("((x - {centre})/1e-4)"));
        let basis = &surveyed(LINE, &format!("u = cos(3*x) + {data}")).unwrap().bases[0];
        let error = best_error(basis, |x| (3.0 * x).cos() + shape((x - centre) / 1e-4));
        assert!(error < 1e-8 && basis.size() < 700, "{data}: {error:e} with {}", basis.size());
    }
}

#[test]
fn a_narrow_peak_is_found_in_data_that_do_not_separate() {
    let survey = surveyed(SQUARE, "u = x + exp(-1e8*((x - 0.37)^2 + (y - 0.81)^2 + (x - 0.37)*(y - 0.81)))").unwrap();
    for (basis, centre) in survey.bases.iter().zip([0.37, 0.81]) {
        let error = best_error(basis, |x| (-1e8 * (x - centre).powi(2)).exp());
        assert!(error < 1e-6, "{error:e}");
    }
}

#[test]
fn a_periodic_axis_stays_periodic_only_if_its_data_are() {
    let is_periodic = |data: &str| surveyed(RING, &format!("u = {data}")).unwrap().bases[0].pieces[0].is_periodic();
    for data in ["1", "exp(sin(x))", "1 + 1e-3*cos(40*x)", "exp(-4*(x - pi)^2)"] {
        assert!(is_periodic(data), "{data}");
    }
    for data in ["x", "exp(-(x - pi)^2)", "abs(sin(x))", "x^2*(2*pi - x)^2"] {
        assert!(!is_periodic(data), "{data}");
    }
}

#[test]
fn singular_faces_and_rounding_do_not_refine_without_end() {
    for (equation, most) in [
        ("u_xx + u_x/x = u/x^2", 1),
        ("u = sqrt(x)", 12),
        ("u = log(1 - x)", 12),
        ("u = sin(3*x)^2 + cos(3*x)^2 - 1 + 1e-17*x", 2),
        ("u = exp(-1/x)", 4),
        ("u = (1 - cos(x))/x^2", 1),
        ("u = (1 - cos(x - 0.5))/(x - 0.5)^2", 2),
    ] {
        let pieces = surveyed(LINE, equation).unwrap().bases[0].pieces.len();
        assert!(pieces <= most, "{equation}: {pieces}");
    }
}

#[test]
fn data_that_are_not_finite_inside_are_refused_with_the_place() {
    let cases =
        ["u = 1/(x - 0.3)", "u = log(abs(x - 0.25))", "u = sqrt(x - 0.001)", "u*tan(2*x) = 1", "u = exp(1000*x)"];
    let messages = cases.map(|equation| surveyed(LINE, equation).unwrap_err().message + "\n");
    support::snapshot("project_not_finite", &messages.concat());
    assert!(surveyed(SQUARE, "u = 1/(x - y)").unwrap_err().message.contains("not finite"));
    assert!(projected("1/(x - 0.3)", Piece::arc(0.0, 1.0, 8), Resolution::default()).is_err());
}

#[test]
fn a_derivative_of_a_jump_is_refused_unless_a_cut_follows_the_jump() {
    for (coefficient, cause) in [
        ("if(x + y < 1, 1, 3)", "oblique"),
        ("if((x - 0.3)^2 + (y - 0.6)^2 < 1e-4, 1e-20, 2e-20)", "oblique"),
        ("1 + floor(3*x*y)", "oblique"),
        ("if(u < 273.15, 1, 3)", "moves"),
        ("2 + sign(u)", "moves"),
        ("2 + diff(abs(x - y), x)", "oblique"),
    ] {
        let fault = surveyed(SQUARE, &format!("div(({coefficient})*grad(u)) = 1")).expect_err(coefficient);
        assert!(fault.message.contains(cause), "{coefficient}: {fault}");
    }
    for equation in [
        "div((1 + abs(x - y))*grad(u)) = if(x < y, 1, 0)",
        "div((1 + abs(u))*grad(u)) = sign(u)",
        "div(max(u, 300)*grad(u)) = 1",
        "u_y = diff(max(u, 0)^2, x, 2)",
        "diff(abs(u_x)*u_x, x) = 1",
        "if(x < y, 1, 2)*lap(u) = 1",
        "div(if(x < 0.5, 1, 2)*grad(u)) = if(x < y, 1, 0)",
    ] {
        assert_eq!(surveyed(SQUARE, equation).expect(equation).uncut.len(), 1);
    }
}
