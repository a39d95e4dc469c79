//! Problems on which two meshes can agree and both be wrong.

use crate::kinds::holds;
use crate::support;
use lorfsc::Options;

#[test]
fn a_solution_decays_below_the_tolerance_and_returns() {
    holds("time t in [0, 20]\nfield u\nu_t = (t - 10)*u\nu = 1 at t = 0\nexact u = exp(t^2/2 - 10*t)");
}

#[test]
fn an_unstable_mode_starts_below_the_tolerance() {
    holds(
        "axis x in [0, 1]
        time t in [0, 1]
        field u
        u_t = u_xx + 30*u
        u = sin(2*pi*x) + 1e-6*sin(pi*x) at t = 0
        u = 0 on boundary
        exact u = sin(2*pi*x)*exp((30 - 4*pi^2)*t) + 1e-6*sin(pi*x)*exp((30 - pi^2)*t)
        tolerance 1e-2",
    );
}

#[test]
fn the_check_does_not_inherit_what_a_disturbance_grew_into() {
    let text = "axis x in [0, 1]
        time t in [0, 3]
        field u
        u_t = u_xx + 30*u
        u = sin(2*pi*x) + 1e-12*sin(pi*x) at t = 0
        u = 0 on boundary
        exact u = sin(2*pi*x)*exp((30 - 4*pi^2)*t) + 1e-12*sin(pi*x)*exp((30 - pi^2)*t)
        tolerance 1e-2";
    let solved = lorfsc::solve(support::spec(text), &Options::default()).unwrap();
    assert!(!solved.converged() || solved.true_errors().unwrap()[0].rrmse < 1e-2);
}

#[test]
fn a_short_wave_that_higher_derivatives_make_unstable_starts_below_the_tolerance() {
    holds(
        "axis x in [0, 2*pi] periodic
        time t in [0, 18]
        field u
        u_t = -2*u_xx/400 - u_xxxx/160000
        u = 1 + 1e-8*cos(20*x) at t = 0
        exact u = 1 + 1e-8*cos(20*x)*exp(t)
        tolerance 1e-4",
    );
}

#[test]
fn growth_from_below_the_tolerance_is_seen_beside_transport_and_through_negative_damping() {
    holds(
        "axis x in [0, 2*pi] periodic
        time t in [0, 80]
        field u
        u_t + u*u_x = 0.01*u_xx + 0.2*(u - 1)
        u = 1 + 1e-9 at t = 0
        exact u = 1 + 1e-9*exp(0.2*t)
        tolerance 1e-5",
    );
    holds(
        "time t in [0, 80]
        field u
        u_tt = 0.4*u_t - 25*(u - 1)
        u = 1 + 1e-9 at t = 0
        u_t = 2e-10 at t = 0
        exact u = 1 + 1e-9*exp(0.2*t)*cos(sqrt(24.96)*t)
        tolerance 1e-5",
    );
}

#[test]
fn a_load_on_the_seam_of_a_periodic_axis_is_not_dropped() {
    let spec = support::spec("axis x in [0, 1] periodic\nfield u\n-u_xx + u = delta(x)");
    let fault = lorfsc::solve(spec, &Options::default()).unwrap_err();
    assert!(fault.to_string().contains("shift the range"), "{fault}");
}

#[test]
fn a_faint_fast_wave_is_not_lost() {
    holds(
        "time t in [0, 1]
        field u
        u_tt + 250000*u = 250000*t
        u = 1e-4 at t = 0
        u_t = 1 at t = 0
        exact u = t + 1e-4*cos(500*t)
        tolerance 1e-5",
    );
}

#[test]
fn a_narrow_peak_of_latent_heat_is_not_stepped_over() {
    // The peak takes 20 of the 100 units of heat.
    let text = "time t in [0, 100]
        field T
        (1 + 20*exp(-((T - 37)/0.1)^2)/(0.1*sqrt(pi)))*T_t = 1
        T = 0 at t = 0
        report last = T(t = 100)";
    let solved = lorfsc::solve(support::spec(text), &Options::default()).unwrap();
    let last = solved.evaluate("T", &lorfsc::Sites::point(&[100.0])).unwrap()[0];
    assert!(solved.converged() && (last - 80.0).abs() < 1e-6, "{last}");
}

#[test]
fn a_source_between_the_nodes_is_not_called_solved() {
    let text = "axis x, y in [-1, 1]
        field u
        -lap(u) = if((x - 0.3)^2 + (y - 0.17)^2 < 1e-4, 1e4, 0) + 1
        u = 0 on boundary
        tolerance 1e-3";
    assert!(!lorfsc::solve(support::spec(text), &Options::default()).unwrap().converged());
}
