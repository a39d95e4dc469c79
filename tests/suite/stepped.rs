//! Exponential steps: each kind of split against a closed form, and growth from below the tolerance.

use crate::support::spec;
use lorfsc::{Options, Sites, Solved};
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
    assert_value(&solve(&text(2.0), 1e-3), "re(u)", &[0.0, 2.0], 1.0 + 1e-11 * 25f64.exp());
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
