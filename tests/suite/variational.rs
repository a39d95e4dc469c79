//! Energies and eigenvalues, against closed forms and tabulated constants.

use crate::support::spec;
use crate::train::{number, options, refusal, solved};
use lorfsc::{Options, Solved, Value};
use std::f64::consts::PI;

fn assert_eigenvalues(text: &str, tolerance: f64, truths: &[f64]) -> Solved {
    let solved = solved(text, &Options { modes: Some(truths.len()), ..options(tolerance) });
    let Value::Eigenvalues(values) = solved.values().remove(0).1 else { panic!("no eigenvalues") };
    assert_eq!(values.len(), truths.len());
    for (value, truth) in values.iter().zip(truths) {
        assert!((value - truth).abs() <= tolerance * truth.abs().max(0.1), "{values:?} are not {truths:?}");
    }
    solved
}

#[test]
fn repeated_modes_are_all_found_and_normalised() {
    let text = "axis x[1..4] in [0, 3]\n field u\n eigenvalue E\n -lap(u) = E*u\n u = 0 on boundary
        report size = integral(u^2)";
    let truths = [4.0, 7.0, 7.0, 7.0, 7.0, 10.0].map(|k| k * PI * PI / 9.0);
    assert!((number(&assert_eigenvalues(text, 1e-10, &truths), "size") - 1.0).abs() < 1e-10);
}

#[test]
fn coupled_oscillators_have_the_energy_of_their_normal_modes() {
    let text = "axis x[1..5] in [-6, 6]\n field u\n eigenvalue E\n u = 0 on boundary
        -lap(u) + (sum(x[i]^2 for i in 1..5) - sum(x[i]*x[i+1] for i in 1..4)/2)*u = E*u";
    assert_eigenvalues(text, 1e-7, &[(1..=5).map(|k| (1.0 - (f64::from(k) * PI / 6.0).cos() / 2.0).sqrt()).sum()]);
}

#[test]
fn a_potential_need_not_separate() {
    // The ground state of -lap + lap(g)/g is g, with energy 0.
    let text = "axis x[1..3] in [0, 2*pi] periodic\n field u\n eigenvalue E\n let g = 6 + sum(cos(x[i]) for i in 1..3)
        -lap(u) + (1 + lap(g)/g)*u = E*u";
    assert_eigenvalues(text, 1e-8, &[1.0]);
}

#[test]
fn coefficients_may_be_singular() {
    let disk = "axis r in [0, 1]\n axis q in [0, 2*pi] periodic\n field u\n eigenvalue E
        u_rr + u_r/r + u_qq/r^2 + E*u = 0\n u = 0 at r = 1";
    let bessel_zeros = [2.404825557695773f64, 3.831705970207512, 3.831705970207512, 5.135622301840683];
    assert_eigenvalues(disk, 1e-10, &bessel_zeros.map(|zero| zero * zero));
    let hydrogen = "axis r in [0, 80]\n field u\n eigenvalue E\n -u_rr/2 - u/r = E*u\n u = 0 on boundary";
    assert_eigenvalues(hydrogen, 1e-9, &[-1.0 / 2.0, -1.0 / 8.0, -1.0 / 18.0]);
    let legendre = "axis x in [-1, 1]\n eigenvalue E\n field u\n -(1 - x^2)*u_xx + 2*x*u_x = E*u";
    assert_eigenvalues(legendre, 1e-10, &[0.0, 2.0, 6.0, 12.0]);
}

#[test]
fn an_operator_may_be_unsymmetric_complex_or_of_fourth_order() {
    let drift = "axis x in [0, 1]\n field u\n eigenvalue E\n -u_xx + 4*u_x = E*u\n u = 0 on boundary";
    assert_eigenvalues(drift, 1e-10, &[1.0, 4.0, 9.0].map(|k| 4.0 + k * PI * PI));
    let ring = "axis x in [0, 2*pi] periodic\n complex field u\n eigenvalue E\n -u_xx + 0.6*im*u_x = E*u";
    assert_eigenvalues(ring, 1e-10, &[0.0, 0.4, 1.6]);
    let cantilever = "axis x in [0, 1]\n field u\n eigenvalue E\n diff(u, x, 4) = E*u
        u = 0 at x = 0\n u_x = 0 at x = 0\n u_xx = 0 at x = 1\n u_xxx = 0 at x = 1";
    assert_eigenvalues(cantilever, 1e-9, &[1.875104068711961f64.powi(4), 4.694091132974175f64.powi(4)]);
}

#[test]
fn modes_need_as_many_conditions_as_derivatives() {
    let head = "axis x in [0, 1]\n field u\n eigenvalue E\n -u_xx = E*u\n";
    for conditions in ["", "u_x = 0 at x = 0", "u = 0 on boundary\n u_x = 0 at x = 0"] {
        assert!(refusal(&format!("{head}{conditions}")).contains("need 2 conditions along `x`"));
    }
}

#[test]
fn a_value_inside_the_box_acts_as_a_force() {
    let text = "axis x in [0, 1]\n field u\n minimize integral(u_x^2/2) - u(x = 0.3)\n u = 0 on boundary
        exact u = if(x < 0.3, 0.7*x, 0.3*(1 - x))";
    solved(text, &options(1e-11));
}

#[test]
fn faces_without_a_condition_have_the_natural_one() {
    let text = "axis x in [0, 1]\n axis y in [0, 1]\n field u\n u = 0 at x = 0
        minimize integral(if(x < 0.5, 1, 2)*dot(grad(u), grad(u))/2) + integral(u(x = 1)^2/2 - u(x = 1), y)
        exact u = if(x < 0.5, x, 0.25 + x/2)/1.75";
    solved(text, &options(1e-11));
}

#[test]
fn constraints_hold() {
    let mean = "axis x[1..6] in [0, 1]\n field u\n let g = sum(cos(pi*x[i]) for i in 1..6)
        minimize integral(dot(grad(u), grad(u))/2 - pi^2*g*u)\n integral(u) = 1\n exact u = 1 + g";
    solved(mean, &options(1e-10));
    let rayleigh = "axis x in [0, 1]\n field u\n minimize integral(u_x^2)\n integral(u^2) = 1\n u = 0 on boundary
        guess u = x*(1 - x)\n exact u = sqrt(2)*sin(pi*x)";
    solved(rayleigh, &options(1e-9));
    let control = "axis x in [0, 1]\n field u, f\n minimize integral((u - sin(pi*x))^2 + 1e-3*f^2)
        -u_xx = f\n u = 0 on boundary\n exact u = sin(pi*x)/(1 + 1e-3*pi^4)";
    solved(control, &options(1e-9));
}

#[test]
fn a_saddle_is_no_minimum() {
    let text = "axis x in [0, 1]\n axis y in [0, 2]\n field u
        minimize integral(dot(grad(u), grad(u))/2 + (1 - u^2)^2/4)\n report size = integral(u^2)";
    assert!((number(&solved(text, &options(1e-9)), "size") - 2.0).abs() < 1e-9);
}

/// The least value of `energy`, which is named `e`.
fn minimum(head: &str, energy: &str, rest: &str) -> f64 {
    number(
        &solved(&format!("{head}\n let e = {energy}\n minimize e\n {rest}\n report least = e"), &options(1e-6)),
        "least",
    )
}

#[test]
fn a_saddle_is_left_along_waves_that_a_coarse_mesh_lacks() {
    // Twenty waves fit the ring, and the last term keeps them from sliding. Their height is then sqrt(0.2).
    let ring = "axis x in [0, 40*pi] periodic\n field u, v";
    let helix =
        "integral((u_x^2 + v_x^2)/2 + u*v_x - v*u_x + 0.4*(u^2 + v^2) + (u^2 + v^2)^2/4) + integral(sin(x)*u)^2";
    assert!((minimum(ring, helix, "") + 0.01 * 40.0 * PI).abs() < 1e-6);
    // A pinned beam on springs whose ends are pushed together buckles into the sine with the least load.
    let load = |n: u32| (f64::from(n) * PI / 100.0).powi(2) + (f64::from(n) * PI / 100.0).powi(-2);
    let pushed = "integral(w_xx^2 + w^2)/2 + (integral(w_x^2)/2 - 2.1)^2/2";
    let found = minimum("axis x in [0, 100]\n field w", pushed, "w = 0 on boundary");
    assert!((found - (2.1 * load(32) - load(32).powi(2) / 2.0)).abs() < 1e-7, "{found}");
}

#[test]
fn a_saddle_is_left_along_a_wave_that_clings_to_a_face() {
    // The first integral of the equation gives the energy as a function of the value on the face.
    let found = minimum("axis x in [0, 300]\n field u", "integral(u_x^2/2 + u^2/2 + u^4/4) - 0.6*u(x = 0)^2", "");
    assert!((found - (2.0 / 3.0 * (1.2f64.powi(3) - 1.0) - 1.2 * 0.44)).abs() < 1e-7, "{found}");
}

#[test]
fn a_linear_structure_past_its_buckling_load_has_no_minimum() {
    // A beam on springs buckles at 2, or at 1 if an end is free. A long plate does at 4 pi^2, and in shear at 52.7.
    let beam = "axis x in [0, 200]\n field w\n minimize integral(w_xx^2/2 - LOAD*w_x^2/2 + w^2/2 - w)\n";
    let plate = "axis x in [0, 15]\n axis y in [0, 1]\n field w\n w = 0 on boundary\n minimize integral(lap(w)^2/2";
    let cases = [
        (format!("{beam} w_x = 0 on boundary"), "1.99", "2.01"),
        (format!("{beam} w_x = 0 at x = 0"), "0.98", "1.02"),
        (format!("{plate} - LOAD*w_x^2/2)"), "39", "40"),
        (format!("{plate} - LOAD*w_x*w_y)"), "52", "54"),
    ];
    for (text, below, above) in cases {
        solved(&text.replace("LOAD", below), &options(1e-4));
        assert!(refusal(&text.replace("LOAD", above)).contains("no minimum"), "{text}");
    }
}

#[test]
fn a_local_minimum_is_an_answer_until_the_load_passes_its_limit() {
    // The soap film between two rings is c*cosh(x/c), while their distance is under 1.3255 radii.
    let film = |half: f64| {
        format!("axis x in [-{half}, {half}]\n field r\n minimize integral(r*sqrt(1 + r_x^2))\n r = 1 on boundary")
    };
    let neck = 0.75f64;
    solved(&format!("{}\n exact r = {neck}*cosh(x/{neck})", film(neck * neck.recip().acosh())), &options(1e-8));
    let rod = "axis x in [0, 1]\n field u\n u = 0 on boundary\n minimize integral(u_x^2/2";
    for text in [
        film(0.7),
        format!("{rod} - 3.6*exp(u))"),
        format!("{rod} - u^3/3 - 50*u)"),
        format!("{rod} - 5*u^2 - u^4)"),
        format!("{rod} - 1.6/(1 - u))"),
    ] {
        assert!(refusal(&text).contains("descent finds no minimum"), "{text}");
    }
    // From the saddle at 0, one side falls for ever and the other has a minimum at 1.
    for sign in ["", "-"] {
        let text = format!(
            "axis x in [0, 1]\n field u\n minimize integral(u_x^2 - u^2/2 + ({sign}u)^3/3)\n exact u = {sign}1"
        );
        solved(&text, &options(1e-8));
    }
}

#[test]
fn a_slender_strip_is_soft_and_not_loose() {
    // Without Poisson's effect, a cantilever's tip sinks by 4 P L^3/(E H^3), and shear adds a few millionths.
    let strip = "axis x in [0, 1]\n axis y in [-0.001, 0.001]\n field u, v\n u = 0 at x = 0\n v = 0 at x = 0
        minimize integral(u_x^2 + v_y^2 + (u_y + v_x)^2/2)/2 - integral(1e-6*v(x = 1), y)
        report tip = v(x = 1, y = 0)";
    assert!((number(&solved(strip, &options(1e-3)), "tip") - 1.0).abs() < 1e-3);
}

#[test]
fn a_flat_minimum_does_not_converge() {
    let free_constant = "axis x in [0, 1]\n field u\n minimize integral(sqrt(1 + u_x^2) - cos(pi*x)*u)";
    let sliding_front = "axis x in [-10, 10]\n field u\n minimize integral(u_x^2/2 + (1 - u^2)^2/4)
        u = tanh(x/sqrt(2)) on boundary";
    for text in [free_constant, sliding_front] {
        let summary = lorfsc::solve(spec(text), &options(0.1)).unwrap().model.summary;
        assert!(summary.obstacle.as_ref().is_some_and(|cause| cause.contains("flat")), "{summary:?}");
    }
}

#[test]
fn an_objective_without_one_minimum_is_refused() {
    let head = "axis x in [0, 1]\n field u\n";
    assert!(
        refusal(&format!("{head} minimize integral(u_x^2/2 - 10*u^2 - u)\n u = 0 on boundary")).contains("no minimum")
    );
    assert!(refusal(&format!("{head} minimize integral(u_x^2/2 - x*u)")).contains("no minimum"));
    assert!(refusal(&format!("{head} minimize integral(u_x^2/2 - cos(pi*x)*u)")).contains("no unique solution"));
}

/// The integral of the conductivity over `u` is linear in `x`, which gives the flux.
#[test]
fn a_narrow_peak_of_conductivity_is_followed() {
    for (peak, flux) in [("100*exp(-((u - 0.37)/0.002)^2)", 0.2 * PI.sqrt()), ("30*sech((u - 0.6)/0.01)^2", 0.6)] {
        let text = format!(
            "axis x in [0, 1]\n field u\n minimize integral((1 + {peak})^2*u_x^2)\n u = x on boundary
            report q = u_x(x = 0)"
        );
        assert!((number(&solved(&text, &options(1e-6)), "q") / (1.0 + flux) - 1.0).abs() < 1e-6);
    }
}
