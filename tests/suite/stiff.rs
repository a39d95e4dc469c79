//! The implicit method of lines, against closed forms and other solvers.

use crate::support;
use lorfsc::{Faults, Options, Solved, Value};
use std::f64::consts::PI;

fn solved(text: &str, tolerance: f64) -> Solved {
    lorfsc::solve(support::spec(text), &Options { tolerance: Some(tolerance), ..Options::default() }).unwrap()
}

/// It must converge, with each report and any `exact` within the tolerance.
#[track_caller]
fn check(text: &str, tolerance: f64, truths: &[f64]) {
    let solved = solved(text, tolerance);
    assert!(solved.converged(), "{:?}", solved.obstacle);
    let (values, fields) = (solved.values(), solved.true_errors().unwrap());
    assert!(values.len() == truths.len() && values.len() + fields.len() > 0);
    assert!(fields.iter().all(|field| field.rrmse <= tolerance), "{fields:?}");
    for ((name, value), truth) in values.into_iter().zip(truths) {
        let allowed = (tolerance * truth.abs()).min(10.0 * solved.error(&name).unwrap()[0]);
        assert!(
            matches!(value, Value::Number(value) if (value - truth).abs() <= allowed),
            "{name}: {value:?}, not {truth}"
        );
    }
}

#[track_caller]
fn check_stops(text: &str, words: &[&str]) {
    let said = Faults::new(&Default::default(), solved(text, 1e-6).obstacle).to_string();
    assert!(words.iter().all(|word| said.contains(word)), "{said}");
}

const ROBERTSON: &str = "time t in [0, 4e10]\nfield a, b, c\na_t = -0.04*a + 1e4*b*c\nb_t = 0.04*a - 1e4*b*c - 3e7*b^2
    a = 1 at t = 0\nb = 0 at t = 0\nc = 0 at t = 0\nreport aT = a(t = 4e10)\nreport bT = b(t = 4e10)\n";

#[test]
fn kinetics_keep_a_trace_amount_over_a_long_span() {
    // From SciPy's Radau.
    for last in ["c_t = 3e7*b^2", "a + b + c = 1"] {
        check(&format!("{ROBERTSON}{last}"), 1e-5, &[5.208345177e-8, 2.083338178e-13]);
    }
}

#[test]
fn an_initial_value_that_an_algebraic_equation_contradicts_is_not_ignored() {
    let text = "time t in [0, 1]\nfield y, z\ny_t = -z\nz = 2*y\ny = 1 at t = 0\nz = 5 at t = 0";
    assert!(!lorfsc::solve(support::spec(text), &Options::default()).is_ok_and(|solved| solved.converged()));
}

#[test]
fn a_relaxation_oscillator_keeps_its_phase() {
    let text = "time t in [0, 3000]\nfield x\nx_tt = 1000*(1 - x^2)*x_t - x\nx = 2 at t = 0\nx_t = 0 at t = 0
        report last = x(t = 3000)";
    // From SciPy's LSODA.
    check(text, 1e-5, &[-1.510606937]);
}

#[test]
fn a_long_orbit_keeps_the_digits_that_rounding_allows() {
    // Thirty turns of an ellipse of eccentricity 0.5.
    let text = "time t in [0, 60*pi]\nfield x, y\nx_tt = -x/(x^2 + y^2)^1.5\ny_tt = -y/(x^2 + y^2)^1.5
        x = 0.5 at t = 0\ny = 0 at t = 0\nx_t = 0 at t = 0\ny_t = sqrt(3) at t = 0\nreport far = x(t = 59*pi)";
    check(text, 1e-9, &[-1.5]);
}

#[test]
fn a_porous_medium_spreads_as_barenblatt_found() {
    let text = "axis x in [-6, 6]\ntime t in [1, 2]\nfield u\nu_t = diff(2*u*u_x, x)\nu = max(1 - x^2/12, 0) at t = 1
        u = 0 on boundary\nexact u = max(t^(-1/3) - x^2/(12*t), 0)";
    check(text, 1e-3, &[]);
}

#[test]
fn an_algebraic_field_is_found_from_afar_and_from_final_values() {
    let text = "time t in [0, 3]\nfield y, v\ny_t = sinh(30*(v - 4))\nsinh(30*(v - 4)) = y\ny = 1 at t = 3
        exact y = exp(t - 3)\nexact v = 4 + log(exp(t - 3) + sqrt(1 + exp(2*t - 6)))/30";
    check(text, 1e-9, &[]);
}

#[test]
fn a_family_is_a_chain_of_poisson_weights() {
    let text = "time t in [0, 30]\nfield c[1..120]\ndiff(c[i], t) = if(i > 1, c[i-1], 0) - c[i] for i in 1..120
        c[i] = if(i == 1, 1, 0) at t = 0 for i in 1..120\nreport mean = sum((i - 1)*c[i](t = 30) for i in 1..120)
        report first = c[1](t = 30)";
    check(text, 1e-6, &[30.0, (-30.0_f64).exp()]);
}

#[test]
fn a_band_of_a_choice_is_never_stepped_over() {
    for band in ["932 < T < 934", "abs(T - 933) < 1", "(T - 933)^2 < 1"] {
        let text = format!(
            "time t in [0, 2000]\nfield T\n(900 + if({band}, 198500, 0))*T_t = 800\nT = 300 at t = 0\nreport last = T(t = 2000)"
        );
        check(&text, 1e-9, &[300.0 + (800.0 * 2000.0 - 397000.0) / 900.0]);
    }
}

#[test]
fn a_thermostat_slides_along_its_threshold_and_leaves_it() {
    let text = "time t in [0, 48]\nfield T\nT_t = -0.1*(T - 10 - 14*sin(2*pi*t/24)) + if(T < 20, 1.2, 0)
        T = 15 at t = 0\nreport last = T(t = 48)";
    // From the closed form of each phase.
    check(text, 1e-8, &[15.308534739045]);
}

#[test]
fn dry_friction_stops_a_mass() {
    let text = "time t in [0, 30]\nfield x\nx_tt = -x - 0.1*sign(x_t)\nx = 1.05 at t = 0\nx_t = 0 at t = 0\nreport last = x(t = 30)";
    // Each swing loses 0.2.
    check(text, 1e-7, &[-0.05]);
}

#[test]
fn a_wall_that_is_switched_on_makes_a_layer() {
    let text = "axis x in [0, 1]\ntime t in [0, 1]\nfield u\nu_t = u_xx\nu = 0 at t = 0\nu = if(t > 0.5, 1, 0) at x = 0
        u_x = 0 at x = 1\nreport far = u(x = 1, t = 1)";
    let mode = |k: i32| {
        let wave = (f64::from(k) + 0.5) * PI;
        2.0 * wave.sin() / wave * (-wave * wave / 2.0).exp()
    };
    check(text, 1e-8, &[1.0 - (0..9).map(mode).sum::<f64>()]);
}

#[test]
fn a_sphere_trades_with_a_stirred_bath() {
    let text = "axis r in [0, 1]\ntime t in [0, 6]\nfield c\nfield bath(t), held(t)\nc_t = diff(r^2*c_r, r)/r^2
        c = bath at r = 1\nbath_t = -3*c_r(r = 1)\nheld = 3*integral(r^2*c, r)\nc = 0 at t = 0\nbath = 1 at t = 0
        report total = bath(t = 0.02) + held(t = 0.02)\nreport last = c(r = 0, t = 6)";
    check(text, 1e-5, &[1.0, 0.5]);
}

#[test]
fn latent_heat_is_kept_across_two_materials_with_a_dynamic_face() {
    let text = "axis x in [0, 1]\ntime t in [0, 40]\nfield T
        (1 + 3*exp(-((T - 2)/0.2)^2)/(0.2*sqrt(pi)))*T_t = diff(if(x < 0.4, 5, 20)*T_x, x)
        T_t = 5*T_x at x = 0\n20*T_x = if(t < 20, 0.5, 0) at x = 1\nT = 0 at t = 0\nreport last = T(x = 0.7, t = 40)";
    // Of 10 units of heat, 3 are latent. The rest warm the rod and an equal capacity on its face.
    check(text, 1e-6, &[3.5]);
}

#[test]
fn the_mesh_follows_a_front() {
    let text = "axis x in [-10, 10]\ntime t in [0, 4]\nfield u, flux\nlet front = 1 - tanh((x + 3 - t)/0.1)
        u_t + u*u_x = 0.05*u_xx\nflux = u^2/2\nu = front at t = 0\nu = 2 at x = -10\nu = 0 at x = 10
        exact u = front\nexact flux = front^2/2";
    check(text, 1e-5, &[]);
}

#[test]
fn a_periodic_axis_carries_an_algebraic_field() {
    let text = "axis x in [0, 2*pi] periodic\ntime t in [0, 1]\nfield u, w\nlet s = 2 + exp(-t)*sin(x)
        u_t = u_xx + w - exp(s)\nlog(w) = u\nu = s at t = 0\nexact u = s\nexact w = exp(s)";
    check(text, 1e-8, &[]);
}

#[test]
fn two_axes_meet_a_field_on_a_nonlinear_wall() {
    let text = "axis x in [0, 1]\naxis y in [0, 1]\ntime t in [0, 1]\nfield u\nfield q(x, t)\nlet s = 1 + exp(-2*t)*cos(x)*cos(y)
        u_t = u_xx + u_yy\nq = u(y = 1)^4\nu_y = 0 at y = 0\nu_y + q = s_y + s^4 at y = 1\nu_x = 0 at x = 0\nu = s at x = 1
        u = s at t = 0\nexact u = s";
    check(text, 1e-6, &[]);
}

#[test]
fn a_peak_of_conductivity_between_the_first_nodes_is_found() {
    let text = "axis x in [0, 1]\ntime t in [0, 3]\nfield T\nT_t = diff((1 + 40*exp(-((T - 0.43)/0.005)^2))*T_x, x)
        T = x on boundary\nT = x at t = 0\nreport cool = T(x = 0.2, t = 3)";
    // The steady flux is the integral of the conductivity.
    check(text, 1e-3, &[0.2 * (1.0 + 0.2 * PI.sqrt())]);
}

#[test]
fn a_transient_between_the_nodes_of_a_window_is_kept() {
    let text = "time t in [0, 5]\nfield u, v\nu_t = -1e7*(u - v) - sin(t)\nv = cos(t)\nu = 2 at t = 0
        report early = u(t = 1e-7)";
    check(text, 1e-8, &[1.0 + (-1.0_f64).exp()]);
}

#[test]
fn a_fast_oscillation_that_sets_in_after_a_long_calm_is_not_damped() {
    let text = "time t in [0, 100]\nfield x, y\nlet growth = 30*tanh(5*(t - 97)) - (x - 1)^2 - (y - 1)^2
        x_t = growth*(x - 1) - 300*(y - 1) + 1e-9\ny_t = growth*(y - 1) + 300*(x - 1)\nx = 1 at t = 0\ny = 1 at t = 0";
    // It ends on a circle of radius √30, at a phase that rounding decides.
    let solved = solved(&format!("{text}\nreport square = (x(t = 100) - 1)^2 + (y(t = 100) - 1)^2"), 1e-3);
    let [(_, Value::Number(square))] = solved.values()[..] else { panic!("{:?}", solved.obstacle) };
    assert!((square - 30.0).abs() < 0.03, "{square}");
}

#[test]
fn a_test_that_oscillates_in_a_field_switches_every_time() {
    let text = "time t in [0, 1]\nfield y\ny_t = if(sin(100*y) > 0.5, 0.5, 1)\ny = 0 at t = 0
        report ten = y(t = 0.8*pi/3)";
    // A third of each period is passed at half the speed.
    check(text, 1e-7, &[0.2 * PI]);
}

#[test]
fn a_long_oscillation_keeps_its_phase() {
    let text =
        "time t in [0, 600]\nfield x, v\nx_t = v\nv_t = -x\nx = 1 at t = 0\nv = 0 at t = 0\nreport last = x(t = 600)";
    check(text, 1e-9, &[600.0_f64.cos()]);
}

#[test]
fn a_blow_up_and_the_end_of_a_domain_are_named() {
    check_stops("time t in [0, 2]\nfield u, v\nu_t = v\nv = u^2\nu = 1 at t = 0", &["at t = 1", "blows up"]);
    check_stops(
        "time t in [0, 3]\nfield h, q\nh_t = -q\nq = sqrt(h) + 1\nh = 1 at t = 0",
        &["at t = 0.6137", "domain"],
    );
}
