//! `check`, `compile` and `solve`, run as a user runs them.

use crate::commands::Folder;
use crate::handmade::{HEAT, heat_truth};
use lorfsc::expr::with_error;
use serde_json::Value;
use std::f64::consts::PI;

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("heat.pde", &format!("const end = 1{HEAT}report heat = integral(u(t = end))"));
    folder
}

fn json(folder: &Folder, arguments: &str, status: i32) -> Value {
    serde_json::from_str(&folder.run(arguments, status).0).unwrap()
}

#[test]
fn a_solved_model_needs_no_other_file() {
    let folder = folder();
    let summary = json(&folder, "solve heat.pde --json --tol 1e-9 --set end=0.5 --plot heat.svg", 0);
    assert_eq!(summary["status"], "converged");
    assert!(
        summary["error_estimate"].as_f64().unwrap() <= 1e-9 && summary["exact"]["u"]["rrmse"].as_f64().unwrap() <= 1e-9
    );
    assert!((summary["values"]["heat"].as_f64().unwrap() - 2.0 * (-0.5_f64).exp()).abs() < 1e-9);
    assert!(folder.read("heat.svg").starts_with(b"<svg"));
    std::fs::remove_file(folder.0.path().join("heat.pde")).unwrap();
    let row = &folder.table("eval heat.lorfs --at x=1,t=end", "x,t,u")[0];
    assert!((row[2] - heat_truth(&[1.0, 0.5])).abs() < 1e-9);
}

#[test]
fn a_missed_tolerance_exits_3_with_a_model() {
    let folder = folder();
    assert_eq!(json(&folder, "solve heat.pde --json --tol 1e-30", 3)["status"], "not-converged");
    assert!(folder.run("eval heat.lorfs --at x=1,t=0", 0).1.contains("did not reach its tolerance"));
    folder.refuses("solve heat.pde --max-time 1e-6", 3, "time limit");
}

#[test]
fn bad_requests_are_refused_before_any_work() {
    let folder = folder();
    folder.write("typo.pde", "axis x in [0, 1]\nfield u\nu = sinn(x)");
    folder.refuses("check typo.pde", 1, "typo.pde:3:5");
    folder.refuses("solve absent.pde", 1, "cannot read `absent.pde`");
    folder.refuses("solve heat.pde --set ned=1", 1, "`ned`");
    folder.refuses("solve heat.pde -o ./heat.pde", 2, "choose another output");
    folder.refuses("solve heat.pde -o absent/heat.lorfs", 1, "cannot write");
    folder.refuses("solve heat.pde --plot heat.jpg", 2, ".png");
    folder.refuses("solve heat.pde --modes 3", 2, "`eigenvalue`");
    for option in ["--tol=-1", "--tol=nan", "--max-time=0", "--rank=0", "--stretch=0.5", "--set=end", "--threads=0"] {
        folder.refuses(&format!("solve heat.pde {option}"), 2, "invalid value");
    }
    assert!(!folder.0.path().join("heat.lorfs").exists());
}

#[test]
fn compile_prints_each_stage_and_its_timing() {
    let folder = folder();
    assert!(folder.run("compile heat.pde", 0).0.contains("parameters"));
    assert!(folder.run("compile heat.pde --emit clif", 0).0.contains("f64x2"));
    let stages = ["terms", "ir", "asm"].map(|stage| folder.run(&format!("compile heat.pde --emit {stage}"), 0).0);
    assert!(stages.iter().all(|text| text.lines().count() > 3) && stages[1] != stages[2]);
    let timing = json(&folder, "compile heat.pde --rank 3 --degree 4 --time", 0);
    // The conditions at the two ends take two of the nine functions of x.
    assert_eq!(timing["parameters"], 3 * (7 + 9));
    assert!(timing["evaluation_seconds"].as_f64().unwrap() > 0.0);
}

#[test]
fn completions_know_the_options() {
    assert!(Folder::new().run("completions bash", 0).0.contains("--max-time"));
}

#[test]
fn a_table_must_cover_only_what_the_equations_read_from_it() {
    let folder = Folder::new();
    folder.write("k.csv", "s,k\n0,0\n0.2,0.2\n0.4,0.4\n0.6,0.6\n");
    let solve = |equations: &str, status: i32| {
        let text = format!("axis x in [0, 1]\nfield u, v\ntable k(s) from \"k.csv\"\nu = x\n{equations}");
        folder.write("law.pde", &text);
        folder.run("solve law.pde", status).1
    };
    solve("v = if(x < 0.5, k(u), u)", 0);
    solve("v = if(u > 0.5, u, k(u))", 0);
    solve("v = k(u) where x < 0.5\nv = 1 where x >= 0.5", 0);
    solve("let g = k(u)\nv = g(x = 0.5)", 0);
    assert!(solve("v = k(u)", 1).contains("needs `k` at 1.0000e0"));
    assert!(solve("v = if(x < 0.5, k(u), 0) + if(x < 0.75, k(u), 0)", 1).contains("needs `k` at 7.5000e-1"));
}

#[test]
fn the_time_limit_ends_a_report() {
    let folder = Folder::new();
    let report = "report long = integral(abs(sin(20*y + 9*sin(300*u))))";
    folder.write("long.pde", &format!("axis x, y in [0, 1]\nfield u\nu = x\n{report}"));
    folder.refuses("solve long.pde --max-time 0.2", 3, "cannot compute `long`: the time limit");
}

/// The value and the error on a summary's line for this name, and what follows them.
fn printed<'a>(summary: &'a str, name: &str) -> (f64, f64, &'a str) {
    let line = summary.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(" = ")).expect(summary);
    let (value, rest) = line.split_once(" ± ").expect(line);
    let (error, rest) = rest.split_once(", ").unwrap_or((rest, ""));
    (value.parse().unwrap(), error.parse().unwrap(), rest)
}

#[test]
fn each_number_is_printed_with_an_error_that_covers_the_truth() {
    let folder = Folder::new();
    let string = "axis x in [0, pi]\nfield u\neigenvalue E\n-u_xx = E*u\nu = 0 on boundary\n";
    folder.write("s.pde", &format!("{string}report top = u(x = pi/2)^2"));
    let text = folder.run("solve s.pde --modes 2", 0).0;
    for (name, truth) in [("E[1]", 1.0), ("E[2]", 4.0), ("top", 2.0 / PI)] {
        let (value, error, _) = printed(&text, name);
        assert!((value - truth).abs() <= error && error < 1e-6, "{text}");
    }
    let summary = json(&folder, "solve s.pde --modes 2 --json", 0);
    let [values, errors] = ["values", "errors"].map(|key| summary[key].as_object().unwrap());
    assert!(values.keys().eq(errors.keys()) && values.keys().eq(["E", "top"]));
    assert!(errors["top"].is_f64() && errors["E"].as_array().unwrap().len() == 2);
    assert!((values["E"][1].as_f64().unwrap() - 4.0).abs() <= errors["E"][1].as_f64().unwrap());
}

#[test]
fn a_standard_error_follows_the_error_of_the_solve() {
    let folder = Folder::new();
    // Least squares gives 2, with a standard error of 0.1/sqrt(0.25^2 + 1).
    folder.write("u.csv", "x,u\n0.25,0.54\n1,1.99\n");
    let spec = "axis x in [0, 1]\nfield u\nunknown k\nu_x = k\nu = 0 at x = 0\nobserve u from \"u.csv\" sigma 0.1";
    folder.write("fit.pde", spec);
    let text = folder.run("solve fit.pde", 0).0;
    let (value, error, rest) = printed(&text, "k");
    assert!((value - 2.0).abs() <= error && error < 1e-6 && rest == "standard error 9.70e-2", "{text}");
}

#[test]
fn a_value_that_was_not_computed_is_left_out() {
    let folder = Folder::new();
    folder.write("r.pde", "axis x in [0, 1]\nfield u\nu = x\nreport bad = log(-u(x = 1))\nreport good = u(x = 0.5)");
    let (out, err) = folder.run("solve r.pde", 1);
    assert!(!out.contains("bad") && printed(&out, "good").0 == 0.5 && err.contains("cannot compute `bad`"));
    let summary = json(&folder, "solve r.pde --json", 1);
    assert!(["values", "errors"].iter().all(|key| summary[key].as_object().unwrap().keys().eq(["good"])));
}

#[test]
fn a_number_keeps_only_its_right_digits() {
    let cases = [
        (1.23456789, 2e-5, "1.2346 ± 6e-5"),
        (-1234.56, 20.0, "-1.2e3 ± 6e1"),
        (9.99996, 2e-4, "10.000 ± 3e-4"),
        (9.9996e20, 2e17, "1.00e21 ± 3e17"),
        (1.0, 9.5e-4, "1.000 ± 1e-3"),
        (0.5, 0.0, "0.500000000000000 ± 2e-16"),
        (0.0, 0.0, "0 ± 0"),
        (-0.0, 1e-3, "0 ± 1e-3"),
        (-3e-12, 1e-10, "0 ± 2e-10"),
        (1.2345e300, 2e297, "1.23e300 ± 7e297"),
        (1.2345e-290, 2e-293, "1.23e-290 ± 7e-293"),
        (1e-320, 0.0, "0 ± 3e-308"),
        (f64::MAX, 5e307, "2e308 ± inf"),
        (1.0, f64::INFINITY, "0 ± inf"),
        (1.0, f64::NAN, "0 ± inf"),
    ];
    for (value, error, text) in cases {
        assert_eq!(with_error(value, error), text);
    }
    let mut random = fastrand::Rng::with_seed(0);
    for _ in 0..10_000 {
        let value = (random.f64() - 0.5) * 10f64.powi(random.i32(-280..280) / random.i32(1..60));
        let error = value.abs() * 10f64.powf(2.0 - 16.0 * random.f64());
        let line = format!("a = {}", with_error(value, error));
        let (shown, bound, _) = printed(&line, "a");
        assert!(
            (shown - value).abs() + error <= bound * (1.0 + 1e-8) && bound <= 20.0 * error,
            "{value} {error} {line}"
        );
    }
}
