//! Equations in many axes, against closed forms.

use crate::support::{snapshot, spec};
use lorfsc::solve::Form;
use lorfsc::{Options, Solved, Value};

pub fn options(tolerance: f64) -> Options {
    Options { tolerance: Some(tolerance), form: Some(Form::Train), ..Options::default() }
}

/// Solves a spec, and checks the estimate and every field that has an `exact`.
pub fn solved(text: &str, options: &Options) -> Solved {
    let solved = lorfsc::solve(spec(text), options).unwrap_or_else(|fault| panic!("{fault}"));
    let summary = &solved.model.summary;
    assert!(solved.converged() && summary.evaluations > 0, "{summary:?}");
    for error in solved.true_errors().unwrap() {
        assert!(error.rrmse <= summary.tolerance.min(10.0 * summary.estimate + 1e-12), "{error:?} {summary:?}");
    }
    solved
}

pub fn number(solved: &Solved, name: &str) -> f64 {
    match solved.values().into_iter().find(|(other, _)| other == name) {
        Some((_, Value::Number(value))) => value,
        other => panic!("{name} is {other:?}"),
    }
}

pub fn refusal(text: &str) -> String {
    lorfsc::solve(spec(text), &options(1e-6)).expect_err("it must be refused").to_string()
}

#[test]
fn the_volume_of_the_box_may_be_out_of_range() {
    for side in [1e-9, 1e9] {
        let text = format!(
            "axis x[1..40] in [0, {side}]\n field u\n let g = sum((x[i]/{side})^2 for i in 1..40)
            lap(u) = 80/{side}^2\n u = g on boundary\n exact u = g"
        );
        assert_eq!(solved(&text, &options(1e-10)).model.modes[0].windows[0].fields[0].rank(), 2);
    }
}

#[test]
fn data_need_not_separate() {
    let text = "axis x[1..5] in [0, 1]\n field u\n let g = 1/(1 + sum(x[i]^2 for i in 1..5))
        lap(u) = lap(g)\n u = g on boundary\n exact u = g";
    solved(text, &options(1e-6));
}

#[test]
fn a_wave_starts_from_two_conditions() {
    let text = "axis x[1..4] in [0, 1]\n time t in [0, 2]\n field u\n let g = prod(sin(pi*x[i]) for i in 1..4)
        u_tt = lap(u)\n u = g at t = 0\n u_t = 2*pi*g at t = 0\n u = 0 on boundary
        exact u = g*(cos(2*pi*t) + sin(2*pi*t))";
    solved(text, &options(1e-11));
}

#[test]
fn a_part_that_two_levels_both_truncate_is_not_overlooked() {
    let text = "axis x in [0, 2*pi] periodic\n axis y in [0, 2*pi] periodic\n field u
        let g = sin(7*x)*sin(7*y) + 1e-7*cos(x)\n u - lap(u) = g - lap(g)\n exact u = g";
    solved(text, &options(1e-9));
}

#[test]
fn fields_in_very_different_units_are_coupled() {
    let text = "axis x[1..4] in [0, 1]\n field u, v
        let g = prod(sin(pi*x[i]) for i in 1..4)\n let h = 1e9*exp(sum(x[i] for i in 1..4)/3)
        -lap(u) + 1e-9*v = -lap(g) + 1e-9*h\n -lap(v) - 1e9*u = -lap(h) - 1e9*g
        u = 0 on boundary\n v = h on boundary\n exact u = g\n exact v = h";
    solved(text, &options(1e-8));
}

#[test]
fn nonlinear_terms_may_be_products_or_any_function() {
    let cole_hopf = "axis x[1..4] in [0, 2*pi] periodic\n time t in [0, 0.5]\n field u
        let w = -log(2 + exp(-t)*sum(cos(x[i]) for i in 1..4)/4)
        u_t = lap(u) - dot(grad(u), grad(u))\n u = w at t = 0\n exact u = w";
    solved(cole_hopf, &options(1e-5));
    let exponential = "axis x[1..5] in [0, 1]\n field u\n let g = prod(sin(pi*x[i]) for i in 1..5)
        -lap(u) + exp(u) = -lap(g) + exp(g)\n u = 0 on boundary\n exact u = g";
    solved(exponential, &options(1e-7));
}

#[test]
fn diffusion_smooths_a_kink_in_its_start() {
    let text = "axis x[1..3] in [-2, 2]\n time t in [0, 0.02]\n field u
        let ramp(y) = y*erfc(-y/sqrt(4*t))/2 + sqrt(t/pi)*exp(-y^2/(4*t))
        u_t = lap(u)\n u = prod(max(0.5 - abs(x[i]), 0) for i in 1..3) at t = 0\n u = 0 on boundary
        exact u = prod(ramp(x[i] + 0.5) - 2*ramp(x[i]) + ramp(x[i] - 0.5) for i in 1..3)";
    solved(text, &options(1e-3));
}

#[test]
fn growth_that_saturates_is_followed_for_every_rate() {
    let text = "time t in [0, 5]\n parameter r in [0.5, 2]\n field u
        u_t = r*u*(1 - u)\n u = 0.1 at t = 0\n exact u = 1/(1 + 9*exp(-r*t))";
    solved(text, &options(1e-7));
}

#[test]
fn the_flux_is_continuous_between_uncertain_materials() {
    let text = "axis x in [0, 1]\n parameter a in [1, 2]\n parameter b in [1, 3]\n field u
        diff(if(x < 0.5, a, b)*u_x, x) = 0\n u = 0 at x = 0\n u = 1 at x = 1
        exact u = if(x < 0.5, 2*x*b, b + (2*x - 1)*a)/(a + b)\n report middle = mean(u(x = 0.5))";
    // The integral of b/(a + b), in both parameters.
    let primitive = |a: f64, b: f64| ((b * b - a * a) * (a + b).ln() + a * b) / 2.0;
    let mean = (primitive(2.0, 3.0) - primitive(2.0, 1.0) - primitive(1.0, 3.0) + primitive(1.0, 1.0)) / 2.0;
    assert!((number(&solved(text, &options(1e-9)), "middle") / mean - 1.0).abs() < 1e-9);
}

#[test]
fn a_condition_may_depend_on_a_parameter() {
    let text = "axis x in [0, 1]\n parameter h in [0.5, 4]\n field u
        u_xx = 0\n u = 1 at x = 0\n u_x + h*u = 0 at x = 1\n exact u = 1 - h*x/(1 + h)";
    solved(text, &options(1e-10));
}

#[test]
fn an_indefinite_equation_is_solved_too() {
    let text = "axis x[1..4] in [0, 1]\n field u\n let g = exp(sum(x[i] for i in 1..4)/2)
        lap(u) + 50*u = 51*g\n u = g on boundary\n exact u = g";
    solved(text, &options(1e-8));
}

#[test]
fn a_slight_drift_along_a_periodic_axis_is_not_taken_for_an_energy() {
    let text = "axis x[1..2] in [0, 1] periodic\n axis y[1..3] in [0, 1]\n field u
        let g = cos(2*pi*x[1] + 0.3)*cos(2*pi*x[2])*prod(sin(pi*y[i]) for i in 1..3)
        let stiff = 100*sum(diff(u - g, y[i], 2) for i in 1..3)
        0.01*lap(u - g) + stiff + 30*diff(u - g, x[1]) = 0\n u = 0 on boundary\n exact u = g";
    solved(text, &options(1e-8));
}

#[test]
fn a_residual_of_high_rank_is_sampled_alike_on_any_number_of_threads() {
    let text = "axis x in [0, 1]\n parameter y[1..6] in [-1, 1]\n field u
        let a = 1 + sum(0.3*y[k]/k for k in 1..6)\n let b = 5 + sum(y[k]/k^2 for k in 1..6)
        -a*u_xx + b*u = sin(pi*x) + sin(3*pi*x)\n u = 0 on boundary
        exact u = sin(pi*x)/(a*pi^2 + b) + sin(3*pi*x)/(9*a*pi^2 + b)";
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| solved(text, &options(1e-8)).model.modes[0].windows[0].fields[0].to_train())
    });
    assert!(one.rank() > 10 && one == three, "ranks {} and {}", one.rank(), three.rank());
}

#[test]
fn the_estimate_covers_a_faint_kink_across_periodic_ends() {
    let text = "axis x[1..3] in [0, 2*pi] periodic\n time t in [0, 1]\n field u
        let start = exp(-sum((x[i] - pi)^2 for i in 1..3)/(2*(pi/4)^2))
        u_t = -u\n u = start at t = 0\n exact u = start*exp(-t)";
    let solved = solved(text, &options(1e-4));
    let (error, estimate) = (solved.true_errors().unwrap()[0].rrmse, solved.model.summary.estimate);
    assert!(error < 1.2 * estimate, "{error:e} against {estimate:e}");
}

#[test]
fn a_nearly_free_constant_gets_more_accurate_data() {
    let text = "axis x[1..5] in [0, 1]\n field u\n let g = 1 + 1/(1 + sum(x[i]^2 for i in 1..5))
        -lap(u - g) + 1e-5*(u - g) = 0\n dn(u - g) = 0 on boundary\n exact u = g";
    let solved = solved(text, &options(1e-5));
    let (error, estimate) = (solved.true_errors().unwrap()[0].rrmse, solved.model.summary.estimate);
    assert!(error < 2.0 * estimate, "{error:e} against {estimate:e}");
}

#[test]
fn ill_posed_problems_are_refused() {
    let head = "axis x[1..4] in [0, 1]\n field u\n let g = prod(sin(2*pi*x[i]) for i in 1..4)\n";
    for body in [
        "-lap(u) = g\n dn(u) = 0 on boundary",
        "lap(u) + 4*pi^2*u = g\n u = 0 on boundary",
        "-lap(u) = g\n u = 0 at x[i] = 0 for i in 1..4\n u = 0 at x[i] = 1 for i in 1..3",
        "time t in [0, 1]\n field v\n u = g\n v_t = lap(v)/10 + g\n v = 0 on boundary",
    ] {
        let (declarations, rest) = body.split_at(body.find("field v").unwrap_or(0));
        assert!(refusal(&format!("{declarations}{head}{rest}")).contains("no unique solution"), "{body}");
    }
    assert!(refusal(&format!("{head} -lap(u) = g\n u = 0 on boundary\n u = 1 at x[1] = 0")).contains("conflicts"));
}

#[test]
fn a_rank_that_is_out_of_reach_is_named() {
    let text = "axis x[1..5] in [0, 2*pi] periodic\n field u\n u - lap(u) = exp(sum(cos(x[i]) for i in 1..5))";
    let solved = lorfsc::solve(spec(text), &Options { rank: Some(2), ..options(1e-9) }).unwrap();
    let summary = &solved.model.summary;
    assert!(summary.obstacle.as_ref().is_some_and(|cause| cause.contains("rank")) && summary.estimate > 1e-5);
}

#[test]
fn the_compiled_gradient_agrees_with_differences() {
    let head = "axis x[1..3] in [0, 1]\n field u\n u = x[1] on boundary\n guess u = x[1]^2\n";
    for body in ["lap(u) + x[2]*diff(u, x[3]) = u^2", "minimize integral(dot(grad(u), grad(u)) + u^4)"] {
        let mut program = lorfsc::compile(&spec(&format!("{head}{body}")), &options(1e-8)).unwrap();
        let start = program.start();
        let mut gradient = vec![0.0; start.len()];
        let mut along = |step: f64| {
            let moved: Vec<f64> = start.iter().enumerate().map(|(k, x)| x + step * (k as f64).cos()).collect();
            program.value_and_gradient(&moved, &mut gradient)
        };
        let difference = (along(1e-4) - along(-1e-4)) / 2e-4;
        along(0.0);
        let slope: f64 = gradient.iter().enumerate().map(|(k, g)| g * (k as f64).cos()).sum();
        assert!((difference / slope - 1.0).abs() < 1e-6, "{body}: {difference} {slope}");
    }
}

#[test]
fn the_terms_name_what_does_not_separate() {
    let text =
        "axis x[1..3] in [0, 1] periodic\n field u\n u - lap(u) + sin(u) = 1/(4 + sum(cos(2*pi*x[i]) for i in 1..3))";
    snapshot("train_terms", &lorfsc::compile(&spec(text), &options(1e-6)).unwrap().terms());
}
