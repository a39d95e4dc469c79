//! Sweeps whose resonances are excited too weakly to show between them.

use crate::commands::Folder;
use crate::kinds::holds;
use std::f64::consts::PI;

const STRING: &str = "axis x in [0, 1]\nfield u\nu = 0 on boundary";

/// The number after the first `name = `.
#[track_caller]
fn value(text: &str, name: &str) -> f64 {
    let (_, rest) = text.split_once(&format!("{name} = ")).unwrap_or_else(|| panic!("{text}"));
    rest.split([',', ' ', '\n']).next().unwrap().parse().unwrap()
}

/// What a solve prints, and its messages.
#[track_caller]
fn solve(text: &str, flags: &str, status: i32) -> (String, String) {
    let folder = Folder::new();
    folder.write("sweep.pde", text);
    folder.run(format!("solve sweep.pde {flags}").trim(), status)
}

/// The place that a solve names as it exits 3.
#[track_caller]
fn resonance(text: &str, flags: &str) -> String {
    let (_, message) = solve(text, flags, 3);
    message.split_once("resonance near").unwrap_or_else(|| panic!("{message}")).1.to_owned()
}

#[test]
fn an_undamped_resonance_is_named_in_every_form() {
    let text = format!("parameter k in [5, 7]\n{STRING}\nu_xx + k^2*u = 1 + 1e-9*x");
    for flags in ["", "--form train", "--optimizer lbfgs", "--optimizer anagram"] {
        assert!((value(&resonance(&text, flags), "k") - 2.0 * PI).abs() < 1e-5);
    }
}

#[test]
fn a_factor_of_the_whole_equation_vanishes() {
    let place = resonance("parameter p in [0, 1]\nfield u\n(p - 0.3)*u = 1e-9 + (p - 0.3)", "");
    assert_eq!(value(&place, "p"), 0.3);
}

#[test]
fn a_column_buckles_under_its_load() {
    let text = format!(
        "parameter P in [0, 12]\n{STRING}\nu_xx = 0 on boundary\nu_xxxx + P*u_xx = sin(2*pi*x) + 1e-9*sin(pi*x)"
    );
    assert!((value(&resonance(&text, ""), "P") - PI * PI).abs() < 1e-4);
}

#[test]
fn only_a_corner_of_five_parameters_reaches_a_resonance() {
    let text = format!(
        "parameter a[1..5] in [0, 1]\n{STRING}\nu_xx + (7 + a[1] - a[2] + a[3] - a[4] + a[5])*u = sin(2*pi*x) + 1e-9"
    );
    let place = resonance(&text, "");
    let signed = (1..=5).map(|k| value(&place, &format!("a[{k}]")) * if k % 2 == 1 { 1.0 } else { -1.0 });
    assert!((7.0 + signed.sum::<f64>() - PI * PI).abs() < 1e-4, "{place}");
}

#[test]
fn a_membrane_has_a_mode_that_its_solution_lacks() {
    let text = "axis x, y in [0, 1]
        parameter k in [6, 7.5]
        field u
        u_xx + u_yy + k^2*u = sin(pi*x)*sin(pi*y) + 1e-9*x
        u = 0 on boundary";
    assert!((value(&resonance(text, ""), "k") - PI * 5f64.sqrt()).abs() < 1e-4);
}

/// Leissa's tables put the second frequency of a clamped square at 73.39.
#[test]
fn a_clamped_plate_has_a_mode_that_no_mesh_holds_well() {
    let text = "axis x, y in [0, 1]
        parameter w in [50, 90]
        field u
        u_xxxx + 2*u_xxyy + u_yyyy - w^2*u = 1 + 1e-6*x
        u = 0 on boundary
        u_x = 0 at x = 0
        u_x = 0 at x = 1
        u_y = 0 at y = 0
        u_y = 0 at y = 1
        tolerance 1e-3";
    assert!((value(&resonance(text, ""), "w") - 73.39).abs() < 0.3);
}

#[test]
fn a_nonlinear_problem_is_linearised_at_its_solution() {
    let text = "axis x in [0, 1]
        parameter c in [5, 9]
        field u
        u_xx + c*u + u^2 = c + 1 + 1e-10
        u = 1 on boundary
        tolerance 1e-4";
    assert!((value(&resonance(text, ""), "c") - (PI * PI - 2.0)).abs() < 1e-3);
}

/// The second mode has the load 1e-7 and the damping 1e-4, and at its crest the fourth has a node.
#[test]
fn a_hidden_peak_is_found() {
    let text = "axis x in [0, 1]
        parameter w in [5, 7]
        complex field u
        u_xx + (w^2 + 1e-4*im)*u = sin(4*pi*x) + 1e-7*sin(2*pi*x)
        u = 0 on boundary
        report peak = abs(u(x = 0.25, w = 2*pi))
        tolerance 1e-4";
    for flags in ["", "--form train"] {
        assert!((value(&solve(text, flags, 0).0, "peak") / 1e-3 - 1.0).abs() < 1e-4);
    }
}

#[test]
fn a_peak_that_no_cut_can_follow_is_named() {
    let text = "axis x in [0, 1]
        parameter a, b in [18, 22]
        complex field u
        u_xx + (a + b + 1e-5*im)*u = sin(pi*x) + 1e-8*sin(2*pi*x)
        u = 0 on boundary
        tolerance 1e-3";
    let place = resonance(text, "");
    assert!((value(&place, "a") + value(&place, "b") - 4.0 * PI * PI).abs() < 1e-3, "{place}");
}

#[test]
fn sweeps_solve_that_stop_short_of_a_resonance_or_do_not_excite_it() {
    let exact = "u_xx + k^2*u = 1\nexact u = (1 - cos(k*(x - 0.5))/cos(k/2))/k^2";
    holds(&format!("parameter k in [1, 3.14]\n{STRING}\n{exact}"));
    holds(&format!("parameter k in [5, 7]\n{STRING}\n{exact}"));
}

#[test]
fn a_resonance_is_found_where_the_problem_has_no_slices() {
    let many = "axis x[1..4] in [0, 1]\nfield u\nu = 0 on boundary
        lap(u) + 1.9*k^2*u = prod(sin(pi*x[i]) for i in 2..4)*(sin(pi*x[1]) + 1e-9*sin(2*pi*x[1]))";
    let tied = format!("{STRING}\nu_xx + k^2*u + mean(u) = 1 + 1e-9*x");
    let moving = format!("{STRING}\nu_xx + k^2*u = 1 + if(x < k/20, 1e-7, 0)");
    for (text, tolerance) in [(many, 1e-6), (&tied, 1e-6), (&moving, 1e-2)] {
        let flags = format!("--tol {tolerance:e}");
        let (_, message) = solve(&format!("parameter k in [5, 7]\n{text}"), &flags, 3);
        assert!(message.contains("resonance in the range of `k`"), "{message}");
        solve(&format!("parameter k in [5, 5.9]\n{text}"), &flags, 0);
    }
}

#[test]
fn a_resonance_at_the_end_of_a_range_is_named_or_resolved() {
    let equation = "u_xx + k^2*u = 1 + 1e-9*sin(2*pi*x)";
    assert!(
        (value(&resonance(&format!("parameter k in [5, 2*pi]\n{STRING}\n{equation}"), ""), "k") - 2.0 * PI).abs()
            < 1e-5
    );
    let report = "report odd = u(x = 0.75, k = 2*pi - 1e-7) - u(x = 0.25, k = 2*pi - 1e-7)";
    let (summary, _) =
        solve(&format!("parameter k in [5, 2*pi - 1e-7]\n{STRING}\n{equation}\n{report}"), "--tol 1e-4", 0);
    assert!((value(&summary, "odd") / (2e-9 / (4.0 * PI * 1e-7)) - 1.0).abs() < 1e-3, "{summary}");
}
