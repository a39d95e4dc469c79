//! Ill-posed problems are refused with their cause and line, and merely hard ones are solved.

use crate::commands::Folder;
use crate::kinds::holds;

/// Solves a spec that must end with `status` and say each of `words`. Returns its folder and all that it said.
#[track_caller]
fn fails(text: &str, status: i32, words: &[&str]) -> (Folder, String) {
    let folder = Folder::new();
    folder.write("bad.pde", text);
    let (_, message) = folder.run("solve bad.pde", status);
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
    (folder, message)
}

/// The number after the first "t = ".
fn time_in(message: &str) -> f64 {
    let (_, rest) = message.split_once("t = ").unwrap_or_else(|| panic!("{message}"));
    rest.split([',', ' ', '\n']).next().unwrap().parse().unwrap()
}

#[test]
fn an_ode_lacks_an_initial_condition() {
    let text = "time t in [0, 10]\nfield a\na_tt + sin(a) = 0\na = 1 at t = 0";
    fails(text, 1, &["no unique solution", "initial condition"]);
}

#[test]
fn a_face_lacks_its_condition() {
    let text = "axis x in [0, 1]\ntime t in [0, 1]\nfield u\nu_t = u_xx\nu = sin(pi*x) at t = 0\nu = 0 at x = 0";
    fails(text, 1, &["no unique solution", "face"]);
}

#[test]
fn a_constant_is_free() {
    let text = "axis x in [0, 50]\nfield u\nu_xx = 0\nu_x = 1 on boundary";
    fails(text, 1, &["any constant can be added to `u`", "bad.pde:2"]);
}

#[test]
fn conditions_conflict() {
    let text = "axis x in [0, 1]\nfield u\nu_xx = 1\nu = 0 on boundary\nu_x = 1 at x = 0";
    fails(text, 1, &["no solution", "conflict"]);
}

#[test]
fn a_source_drives_a_resonance() {
    let text = "axis x in [0, 1]\nfield u\nu_xx + pi^2*u = 1\nu = 0 on boundary";
    fails(text, 1, &["no solution", "resonance"]);
}

#[test]
fn the_fluxes_do_not_balance_the_source() {
    let text = "axis x, y in [0, 1]\nfield u\n-lap(u) = 1\ndn(u) = 0 on boundary";
    fails(text, 1, &["no solution", "incompatible"]);
}

#[test]
fn data_are_not_finite() {
    let text = "axis x in [-1, 1]\nfield u\nu_xx = log(x)\nu = 0 on boundary";
    fails(text, 1, &["not finite", "x = -", "bad.pde:3"]);
}

#[test]
fn a_blow_up_is_timed_and_what_came_before_is_saved() {
    // The solution is 1/(1 - t).
    let text = "time t in [0, 2]\nfield u\nu_t = u^2\nu = 1 at t = 0";
    let (folder, message) = fails(text, 3, &["`u` blows up"]);
    assert!((time_in(&message) - 1.0).abs() < 1e-3, "{message}");
    assert!((folder.table("eval bad.lorfs --at t=0.9", "t,u")[0][1] - 10.0).abs() < 1e-6);
    folder.refuses("eval bad.lorfs --at t=1.5", 1, "beyond what was solved");
}

#[test]
fn leaving_the_domain_of_a_function_is_timed() {
    // The solution reaches zero at t = 2 - 2 log 2.
    let text = "time t in [0, 3]\nfield u\nu_t = -1 - sqrt(u)\nu = 1 at t = 0";
    let (_, message) = fails(text, 3, &["not finite", "bad.pde:3"]);
    assert!((time_in(&message) - (2.0 - 2.0 * 2f64.ln())).abs() < 1e-3, "{message}");
}

#[test]
fn a_near_resonance_is_solved() {
    holds(
        "const k = pi - 1e-4
        axis x in [0, 1]
        field u
        u_xx + k^2*u = k^2
        u = 0 on boundary
        exact u = 1 - cos(k*(x - 0.5))/cos(k/2)
        tolerance 1e-6",
    );
}

#[test]
fn fast_growth_from_initial_values_is_solved() {
    holds(
        "axis x in [0, 1]
        field u
        u_xx = 900*u
        u = 1 at x = 0
        u_x = 0 at x = 0
        exact u = cosh(30*x)",
    );
}
