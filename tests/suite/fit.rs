//! Fits to readings of known solutions.

use crate::readings::{DIFFUSIVITY, bar, bar_readings, csv, fit, normal, standard_score, temperature, value};
use lorfsc::solve::Optimizer;
use lorfsc::{Options, Solved};
use std::f64::consts::PI;

const HEAT: &str = "axis x in [0, 1]; time t in [0, 1]; field u; observe u from \"0.csv\"";
const ROD: &str = "axis x in [0, 1]; field u; observe u from \"0.csv\"";

fn scattered(count: usize, truth: impl Fn(f64, f64) -> f64) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    csv("x,t,u", (0..count).map(|_| (random.f64(), random.f64())).map(|(x, t)| [x, t, truth(x, t)]))
}

fn series(header: &str, count: u32, end: f64, mut truth: impl FnMut(f64) -> f64) -> String {
    csv(header, (0..=count).map(|k| end * (f64::from(k) / f64::from(count))).map(|x| [x, truth(x)]))
}

fn mode(k: f64, diffusivity: f64, x: f64, t: f64) -> f64 {
    (k * PI * x).sin() * (-diffusivity * (k * PI).powi(2) * t).exp()
}

fn converged(text: &str, files: &[String]) -> Solved {
    let solved = fit(text, files, &Options::default()).unwrap_or_else(|error| panic!("{text}\n{error}"));
    assert!(solved.converged(), "{text}\n{:?}", solved.obstacle);
    solved
}

/// Every `exact` and each of these constants is met, within the tolerance and ten times the estimate.
fn finds(text: &str, file: String, constants: &[(&str, f64)]) {
    let solved = converged(text, &[file]);
    let mut errors: Vec<f64> = solved.true_errors().unwrap().iter().map(|error| error.rrmse).collect();
    errors.extend(constants.iter().map(|(name, truth)| (value(&solved, name) / truth - 1.0).abs()));
    let bound = (10.0 * solved.model.summary.estimate + 1e-12).min(1e-8);
    assert!(!errors.is_empty() && errors.iter().all(|error| *error <= bound), "{text}\n{errors:?} over {bound:e}");
}

/// The message of a fit that must not converge.
fn objection(text: &str, file: String) -> String {
    match fit(text, &[file], &Options::default()) {
        Ok(solved) => solved.obstacle.expect("it converged").message,
        Err(error) => error.to_string(),
    }
}

#[test]
fn constants_need_no_guess_in_any_units() {
    finds(&bar(""), csv("x,t,T", bar_readings(40, 0.0, 0)), &[("D", DIFFUSIVITY)]);
    for (time, size) in [(1e-9, 1e-20), (1.0, 1.0), (1e12, 1e25)] {
        let text = format!(
            "time t in [0, 5*{time:e}]; field y; unknown k, s; observe y from \"0.csv\"; y_t = s - k*y; y = {size:e} at t = 0"
        );
        let file = series("t,y", 20, 5.0 * time, |t| size * (-3.0 + 4.0 * (-0.7 * t / time).exp()));
        finds(&text, file, &[("k", 0.7 / time), ("s", -2.1 * size / time)]);
    }
}

#[test]
fn noisy_readings_give_the_least_squares_fit_and_its_standard_error() {
    let rows = bar_readings(60, 0.5, 7);
    let solved = converged(&bar(""), &[csv("x,t,T", rows.clone())]);
    let found = value(&solved, "D");
    let (mut gradient, mut curvature, mut squares) = (0.0, 0.0, 0.0);
    for [x, t, reading] in rows {
        let slope = (temperature(found * 1.00001, x, t) - temperature(found * 0.99999, x, t)) / (2e-5 * found);
        let misfit = reading - temperature(found, x, t);
        (gradient, curvature, squares) =
            (gradient + slope * misfit, curvature + slope * slope, squares + misfit * misfit);
    }
    let summary = &solved.model.summary;
    assert!((gradient / curvature / found).abs() < 1e-8);
    assert!((summary.misfit.unwrap() / (squares / 60.0).sqrt() - 1.0).abs() < 1e-6);
    assert!((summary.standard_errors[0].1 / (squares / 59.0 / curvature).sqrt() - 1.0).abs() < 1e-5);
}

#[test]
fn standard_errors_are_of_the_right_size() {
    let variance = (0..20).map(|seed| standard_score(seed, "sigma 0.5").powi(2)).sum::<f64>() / 20.0;
    assert!((0.4..2.0).contains(&variance), "{variance}");
}

#[test]
fn sigma_weights_the_files() {
    let text = "time t in [0, 1]; field y; unknown c; y_t = 0; y = c at t = 0
        observe y from \"0.csv\" sigma 1; observe y from \"1.csv\" sigma 2";
    let solved = converged(text, &[series("t,y", 3, 1.0, |_| 10.0), series("t,y", 3, 1.0, |_| 11.0)]);
    assert!((value(&solved, "c") - 10.2).abs() < 1e-9);
    assert!((solved.model.summary.standard_errors[0].1 - 0.2_f64.sqrt()).abs() < 1e-9);
}

#[test]
fn oscillations_are_followed_through_many_windows() {
    let text = "time t in [0, 100]; field y; unknown c, k; observe y from \"0.csv\"; y_tt + c*y_t + k*y = 0";
    let file = series("t,y", 400, 100.0, |t| (-0.02 * t).exp() * (3.0 * t + 0.4).cos());
    finds(text, file, &[("c", 0.04), ("k", 9.0004)]);
    let text = format!("{ROD}; unknown k; u_xx + k*u = 0; u = 0 at x = 0; u = sin(11) at x = 1");
    finds(&text, series("x,u", 40, 1.0, |x| (11.0 * x).sin()), &[("k", 121.0)]);
}

#[test]
fn false_minima_are_left() {
    let step = |t: f64, c: f64| 0.2 * (((t - c) / 0.2).tanh() + (c / 0.2).tanh());
    type Curve<'a> = &'a dyn Fn(f64) -> f64;
    let cases: [(&str, Curve, f64); 3] = [
        ("unknown c; y_t = 1 + sech((t - c)/0.2)^2", &|t| t + step(t, 7.3), 7.3),
        (
            "unknown c, d; y_t = 1 + 2*sech((t - c)/0.2)^2 - sech((t - d)/0.2)^2",
            &|t| t + 2.0 * step(t, 7.3) - step(t, 4.1),
            7.3,
        ),
        ("unknown c, p; y_t = 1 + cos(c*t + p)", &|t| t + ((11.3 * t + 2.0).sin() - 2_f64.sin()) / 11.3, 11.3),
    ];
    for ((model, truth, c), sigma) in cases.into_iter().flat_map(|case| [(case, ""), (case, "sigma 0.002")]) {
        let text = format!("time t in [0, 10]; field y; y = 0 at t = 0; {model}; observe y from \"0.csv\" {sigma}");
        let mut random = fastrand::Rng::with_seed(5);
        let solved = converged(&text, &[series("t,y", 200, 10.0, |t| truth(t) + 0.002 * normal(&mut random))]);
        assert!((value(&solved, "c").abs() - c).abs() < 0.01, "{text}");
    }
}

#[test]
fn a_misfit_far_above_sigma_must_be_noise() {
    let text = "time t in [0, 5]; field y; unknown k; y_t = -k*y; y = 1 at t = 0; observe y from \"0.csv\"";
    let (stated, mut random) = (format!("{text} sigma 1e-4"), fastrand::Rng::with_seed(5));
    let drifting = series("t,y", 100, 5.0, |t| (-2.0 * t).exp() + 2e-3 * t.sin());
    assert!(objection(&stated, drifting.clone()).contains("times their `sigma`"));
    let noisy = series("t,y", 100, 5.0, |t| (-2.0 * t).exp() + 2e-3 * normal(&mut random));
    for (text, file) in [(text, drifting), (&stated, noisy)] {
        assert!((value(&converged(text, &[file]), "k") - 2.0).abs() < 0.03);
    }
}

#[test]
fn unknown_functions_are_found() {
    let text = format!("{ROD}; field k; diff(k*u_x, x) = exp(x)*pi*(cos(pi*x) - pi*sin(pi*x)); u = 0 on boundary");
    finds(&format!("{text}; exact k = exp(x)"), series("x,u", 80, 1.0, |x| (PI * x).sin()), &[]);
    let text = "time t in [0, 6]; field y, f; observe y from \"0.csv\"; y_t = f - y; y = 0 at t = 0; exact f = sin(t)";
    finds(text, series("t,y", 100, 6.0, |t| (t.sin() - t.cos() + (-t).exp()) / 2.0), &[]);
}

#[test]
fn noise_is_not_fitted() {
    let mut random = fastrand::Rng::with_seed(3);
    let text = format!("{ROD}; field f; -u_xx = f; u = 0 on boundary; exact f = 6*x");
    let solved = converged(&text, &[series("x,u", 200, 1.0, |x| x - x.powi(3) + 1e-3 * normal(&mut random))]);
    assert!(solved.true_errors().unwrap()[0].rrmse < 5e-3);
}

#[test]
fn missing_conditions_are_found() {
    let exact = "exact u = sin(pi*x)*exp(-0.1*pi^2*t) + 0.5*sin(3*pi*x)*exp(-0.9*pi^2*t)";
    let file = scattered(80, |x, t| mode(1.0, 0.1, x, t) + 0.5 * mode(3.0, 0.1, x, t));
    finds(&format!("{HEAT}; unknown D; u_t = D*u_xx; u = 0 on boundary; {exact}"), file, &[("D", 0.1)]);
    let text = format!("{HEAT}; u_tt = u_xx; u = 0 on boundary; exact u = sin(pi*x)*sin(pi*t + 1)");
    finds(&text, scattered(80, |x, t| (PI * x).sin() * (PI * t + 1.0).sin()), &[]);
    let file = series("x,u", 20, 1.0, |x| (2.0 * x).exp() + 3.0 * (-2.0 * x).exp());
    finds(&format!("{ROD}; unknown m; u_xx = m*u"), file, &[("m", 4.0)]);
}

#[test]
fn conditions_bind_what_the_readings_leave_open() {
    let text = format!("{ROD}; field k; diff(k*u_x, x) = 0; u = 0 at x = 0; u = atan(1) at x = 1");
    let file = series("x,u", 60, 1.0, f64::atan);
    assert!(objection(&text, file.clone()).contains("cannot determine `k`"));
    finds(&format!("{text}; k = 1 at x = 0; exact k = 1 + x^2"), file, &[]);
    let text = format!("{ROD}; unknown m, A; u_xx = m*u - A; u = 0 on boundary; u(x = 0.5) = 1 - 1/cosh(1)");
    let file = series("x,u", 20, 1.0, |x| 1.0 - (2.0 * x - 1.0).cosh() / 1_f64.cosh());
    finds(&text, file, &[("m", 4.0), ("A", 4.0)]);
}

#[test]
fn what_the_readings_cannot_determine_is_named() {
    let heat = |rest: &str, k: u32| format!("{HEAT}; {rest}; u = sin({k}*pi*x) at t = 0; u = 0 on boundary");
    let file = |count| scattered(count, |x, t| mode(1.0, 0.1, x, t));
    let said = objection(&heat("unknown a, b, c; u_t = a*b*u_xx + c*u^2", 1), file(30));
    assert!(said.contains("cannot determine `a` and `b` separately"), "{said}");
    let node = csv("x,t,u", (1..10).map(|k| [0.5, f64::from(k) / 10.0, 0.0]));
    assert!(objection(&heat("unknown D; u_t = D*u_xx", 2), node).contains("cannot determine `D`"));
    assert!(objection(&heat("unknown D, c; u_t = D*u_xx + c*u^2", 1), file(1)).contains("`D` and `c`"));
    let source = format!("{ROD}; field f; -u_xx = f; u = 0 on boundary");
    assert!(objection(&source, series("x,u", 4, 1.0, |x| x * (1.0 - x) * x.exp())).contains("`f`"));
}

#[test]
fn a_jump_is_not_passed_off_as_a_smooth_function() {
    let text = format!("{ROD}; field f; -u_xx = f; u = 0 at x = 0; u_x = 0 at x = 1");
    let said = objection(&text, series("x,u", 40, 1.0, |x| 0.045 - (0.3 - x).max(0.0).powi(2) / 2.0));
    assert!(said.contains("`f`"), "{said}");
}

#[test]
fn other_methods_refuse_readings() {
    let files = [csv("x,t,T", bar_readings(5, 0.0, 0))];
    let lbfgs = Options { optimizer: Some(Optimizer::Lbfgs), ..Options::default() };
    for options in [lbfgs, Options { rank: Some(3), ..Options::default() }] {
        assert!(fit(&bar(""), &files, &options).is_err_and(|error| error.to_string().contains("not supported")));
    }
    let energy = format!("{ROD}; minimize integral(u_x^2/2 - u); u = 0 on boundary");
    assert!(objection(&energy, series("x,u", 4, 1.0, |x| x)).contains("not supported"));
}
