//! Exponential steps: each kind of split against a closed form, and growth from below the tolerance.

use crate::support::spec;
use lorfsc::{Options, Sites, Solved, Value};
use std::f64::consts::PI;

fn solve(text: &str, tolerance: f64) -> Solved {
    lorfsc::solve(spec(text), &Options { tolerance: Some(tolerance), ..Options::default() }).unwrap()
}

#[test]
fn every_evolution_is_stepped_to_its_closed_form() {
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/evolutions")).unwrap() {
        let path = entry.unwrap().path();
        let solved = solve(&std::fs::read_to_string(&path).unwrap(), 1e-8);
        let summary = &solved.model.summary;
        assert!(solved.converged() && summary.optimizer == "adams", "{path:?}: {summary:?}");
        for error in solved.true_errors().unwrap() {
            assert!(error.rrmse <= (10.0 * summary.estimate).clamp(1e-12, 1e-8), "{path:?}: {error:?}, {summary:?}");
        }
    }
}

#[track_caller]
fn assert_value(solved: &Solved, field: &str, point: &[f64], truth: f64) {
    assert!(solved.converged(), "{:?}", solved.obstacle);
    let value = solved.evaluate(field, &Sites::point(point)).unwrap()[0];
    assert!((value / truth - 1.0).abs() < 1e-3, "{value} is not {truth}");
}

/// The truths of these two are from pseudo-spectral runs at two resolutions.
#[test]
fn a_turing_pattern_beyond_the_first_mesh_grows() {
    let text = "axis x in [0, 200] periodic\ntime t in [0, 45]\nfield u, v
        u_t = u_xx + 0.1 - u + u^2*v\nv_t = 40*v_xx + 0.9 - u^2*v
        u = 1 + 1e-7*cos(2*pi*x/12.5) at t = 0\nv = 0.9 at t = 0";
    assert_value(&solve(text, 1e-3), "u", &[0.0, 45.0], 2.30275627);
}

#[test]
fn a_faint_seed_rolls_a_shear_flow_up() {
    let text = "axis x in [0, 16*pi] periodic\naxis y in [0, pi] periodic\ntime t in [0, 28]\nfield w, s
        w_t + s_y*w_x - s_x*w_y = 0.005*lap(w)\nlap(s) - 0.01*s = -w
        w = 2*cos(2*y) + 1e-6*cos(x) at t = 0\nreport roll = w(x = 0, y = pi/4, t = 28)";
    assert_value(&solve(text, 1e-3), "w", &[0.0, PI / 4.0, 28.0], 0.03872133);
}

#[test]
fn growth_by_an_odd_derivative_is_followed_until_rounding_decides_it() {
    let text = |span: f64| {
        format!(
            "axis x in [0, 2*pi] periodic\ntime t in [0, {span}]\ncomplex field u
            u_t = u_xx/2 - 5*im*u_x\nu = 1 + 1e-11*exp(5*im*x) at t = 0"
        )
    };
    assert_value(&solve(&text(2.0), 1e-3), "real(u)", &[0.0, 2.0], 1.0 + 1e-11 * 25f64.exp());
    let cause = solve(&text(4.0), 1e-8).obstacle.expect("the seed has five digits").message;
    assert!(cause.contains("rounding decides"), "{cause}");
}

#[test]
fn a_charge_that_no_periodic_potential_balances_is_no_solution() {
    let text = "axis x in [0, 2*pi] periodic\ntime t in [0, 1]\nfield q, phi
        q_t = q_xx + q^2\nphi_xx = -q\nintegral(phi, x) = 0\nq = cos(x) at t = 0";
    let cause = match lorfsc::solve(spec(text), &Options { tolerance: Some(1e-4), ..Options::default() }) {
        Ok(solved) => solved.obstacle.expect("the mean charge grows").message,
        Err(error) => error.to_string(),
    };
    assert!(cause.contains("solution"), "{cause}");
}

#[test]
fn compile_shows_the_split() {
    let text = "axis x, y in [0, 1] periodic\ntime t in [0, 1]\nfield c
        c_t = lap(c^3 - c - 0.01*lap(c))\nc = sin(2*pi*x)/10 at t = 0";
    let program = lorfsc::compile(&spec(text), &Options::default()).unwrap();
    crate::support::snapshot("split", &format!("{}\n{}", program.terms(), program.routine()));
}

/// The one report is within the tolerance.
#[track_caller]
fn assert_report(text: &str, tolerance: f64, truth: f64) {
    let solved = solve(text, tolerance);
    let [(_, Value::Number(value))] = solved.values()[..] else { panic!("{:?}", solved.obstacle) };
    assert!(solved.converged() && (value / truth - 1.0).abs() < tolerance, "{value}: {:?}", solved.model.summary);
}

#[test]
fn an_early_flux_through_a_wall_is_not_excused_with_its_layer() {
    let text = "axis x in [0, 1]\naxis y in [0, 1] periodic\ntime t in [0, 1]\nfield T\nT_t = lap(T) + 1
        T = 0 on boundary\nT = 0 at t = 0\nreport q = T_x(x = 0, y = 0.5, t = 1e-4)";
    assert_report(text, 1e-4, 2.0 * (1e-4 / PI).sqrt());
}

/// The truth is from Mathieu's equation, integrated for each mode.
#[test]
fn a_swinging_coefficient_pumps_short_waves() {
    let text = "axis x in [0, 2*pi] periodic\ntime t in [0, 24]\nfield u\nu_tt = (1 + 0.2*cos(40*t))*u_xx
        u = 1/(2 + cos(x)) at t = 0\nu_t = 0 at t = 0\nreport m = u(x = 1, t = 24)";
    assert_report(text, 1e-3, 0.47662);
}

#[test]
fn a_late_report_of_a_decaying_field_has_its_own_digits() {
    let text = "axis x, y in [0, 1]\ntime t in [0, 2]\nfield u\nu_t = lap(u) - u^3\nu = 0 on boundary
        u = 1e-5*sin(pi*x)*sin(pi*y) at t = 0\nreport late = u(x = 0.5, y = 0.5, t = 2)";
    assert_report(text, 1e-7, 1e-5 * (-4.0 * PI * PI).exp());
}

#[test]
fn a_source_in_a_narrow_band_of_a_field_is_not_stepped_over() {
    let text = "axis x in [0, 0.1]\ntime t in [0, 600]\nfield T, a\nT_t = 1e-5*lap(T) + 0.5
        a_t = 1e-6*lap(a) + 0.5*exp(-((T - 480)/0.5)^2)\ndn(T) = 0 on boundary\ndn(a) = 0 on boundary
        T = 293 at t = 0\na = 0.1 at t = 0\nreport cured = a(x = 0.05, t = 600)";
    assert_report(text, 1e-6, 0.1 + 0.5 * PI.sqrt());
}

#[test]
fn a_wave_that_dies_at_once_is_still_in_the_model() {
    let text = "axis x in [0, 2*pi] periodic\ntime t in [0, 10]\nfield u\nu_t = u_xx\nu = sin(x) + cos(200*x) at t = 0";
    assert_value(&solve(text, 1e-8), "u", &[0.0, 2.5e-5], (-1f64).exp());
}
