//! What a solve leaves when the time limit or an interrupt stops it.

use crate::commands::Folder;
use crate::handmade::HEAT;
use lorfsc::{Control, Options, Sites, Solved, Solving, Value};
use serde_json::json;
use std::io::Write;
use std::process::Stdio;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Barrier};

/// The logistic law, with the solution `(1 + x)/(1 + x + exp(-t))`, over many time windows.
const MARCH: &str = "axis x in [0, 1]\ntime t in [0, 40]\nfield u\nu_t = u*(1 - u)\nu = (1 + x)/(2 + x) at t = 0
report early = u(x = 0, t = 0.01)\nreport late = u(x = 0, t = 40)\nreport whole = integral(u, x, t)";

fn logistic(x: f64, t: f64) -> f64 {
    (1.0 + x) / (1.0 + x + (-t).exp())
}

/// Each way of reading `m.lorfs`, up to the end of its axes.
const READERS: [&str; 9] = [
    "eval m.lorfs --grid 3",
    "export m.lorfs --grid 3 -o m.npz",
    "export m.lorfs --grid 3 -o m.pvd",
    "export m.lorfs --coefficients -o c.npz",
    "plot m.lorfs -o m.svg",
    "plot m.lorfs --residual -o m.svg",
    "plot m.lorfs --history -o m.svg",
    "kernel m.lorfs --choose 2",
    "eval m.lorfs --expr u(x=0,t=0)",
];

#[test]
fn a_solve_that_solved_nothing_prints_no_value_and_saves_an_empty_model() {
    let folder = Folder::new();
    folder.write("m.pde", &format!("{HEAT}report heat = integral(u(t = 1))"));
    let (out, err) = folder.run("solve m.pde --max-time 1e-9", 3);
    assert!(out.contains("nothing was solved") && !out.contains("heat =") && err.contains("time limit"), "{out}{err}");
    let out = folder.run("solve m.pde --max-time 1e-9 --json", 3).0;
    let summary: serde_json::Value = serde_json::from_str(&out).unwrap();
    assert_eq!([&summary["values"], &summary["errors"], &summary["exact"]], [&json!({}); 3]);
    assert!(summary["error_estimate"].is_null() && summary["residual"].is_null());
    for command in READERS {
        folder.refuses(command, 1, "the model is empty, since nothing was solved: the time limit");
    }
}

#[test]
fn a_stopped_march_covers_only_what_it_reached() {
    let mut control = Control::default();
    let interrupt = control.interrupt.clone();
    control.observer = Some(Box::new(move |progress| {
        interrupt.fetch_or(progress.time.is_some_and(|t| t > 2.0), Ordering::Relaxed);
    }));
    let solved = lorfsc::solve_with(lorfsc::parse(MARCH).unwrap(), &Options::default(), control).unwrap();
    let reached = solved.model.modes[0].range(1).1;
    assert!(!solved.converged() && reached < 40.0);
    for (name, value) in solved.values() {
        match value {
            Value::Number(early) if name == "early" => assert!((early - logistic(0.0, 0.01)).abs() < 1e-7),
            value => assert!(matches!(value, Value::Missing(_)), "{name} = {value:?}"),
        }
    }

    let folder = Folder::new();
    solved.save(folder.0.path().join("m.lorfs")).unwrap();
    for command in READERS {
        assert!(folder.run(command, 0).1.contains("interrupted"));
    }
    let rows = folder.table("eval m.lorfs --grid 5", "x,t,u");
    assert!(rows.iter().all(|row| row[1] <= reached && (row[2] - logistic(row[0], row[1])).abs() < 1e-6));
    for beyond in ["--at x=0,t=40", "--expr late", "--expr whole", "--expr maximum(u)"] {
        folder.refuses(&format!("eval m.lorfs {beyond}"), 1, "covers only");
    }
}

/// Abandons the solve of [`MARCH`] while it is held at the first progress that `is_there`.
fn abandoned(is_there: fn(&lorfsc::solve::Progress) -> bool) -> Solved {
    let (mut control, barrier) = (Control::default(), Arc::new(Barrier::new(2)));
    let (interrupt, held) = (control.interrupt.clone(), barrier.clone());
    control.observer = Some(Box::new(move |progress| {
        if is_there(progress) && !interrupt.swap(true, Ordering::Relaxed) {
            held.wait();
            held.wait();
        }
    }));
    let solving = Solving::new(lorfsc::parse(MARCH).unwrap(), &Options::default(), control).unwrap();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| pool.install(|| solving.run().is_ok()));
        barrier.wait();
        let solved = solving.abandon();
        barrier.wait();
        Solved::from_model(solved.model).unwrap()
    })
}

#[test]
fn a_solve_that_does_not_return_still_gives_its_best_model() {
    assert!(abandoned(|_| true).model.modes.is_empty());
    let partial = abandoned(|progress| progress.time.is_some_and(|t| t > 10.0));
    let whole = abandoned(|progress| progress.stage == "checking");
    assert!(partial.model.modes[0].range(1).1 < 40.0 && whole.model.modes[0].range(1).1 == 40.0);
    for solved in [partial, whole] {
        assert!(!solved.converged());
        assert!((solved.evaluate("u", &Sites::point(&[0.5, 0.1])).unwrap()[0] - logistic(0.5, 0.1)).abs() < 1e-7);
    }
}

#[test]
fn a_stop_while_reading_leaves_the_model_file_alone() {
    let folder = Folder::new();
    folder.write("m.lorfs", "older");
    let mut command = folder.command("solve /dev/stdin -o m.lorfs --max-time 0.01 --json");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut endless = child.stdin.take().unwrap();
    endless.write_all(HEAT.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let summary: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), &summary["status"]), (Some(3), &json!("not-converged")));
    assert!(String::from_utf8_lossy(&output.stderr).contains("time limit") && summary["model"].is_null());
    assert_eq!(folder.read("m.lorfs"), b"older");
}

#[test]
fn set_up_notices_a_stop_in_every_form() {
    use lorfsc::solve::{Form, Optimizer};
    let forms = [Form::Train, Form::Sum].map(|form| Options { form: Some(form), rank: Some(3), ..Options::default() });
    let natural = Options { optimizer: Some(Optimizer::Anagram), rank: Some(3), ..Options::default() };
    for options in forms.into_iter().chain([natural, Options::default()]) {
        let control = Control { interrupt: Arc::new(true.into()), ..Control::default() };
        let solved = lorfsc::solve_with(lorfsc::parse(HEAT).unwrap(), &options, control).unwrap();
        assert!(solved.model.modes.is_empty() && solved.values().is_empty());
        assert_eq!(solved.obstacle.unwrap().message, "the solve was interrupted");
    }
}
