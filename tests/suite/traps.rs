//! One suite for every form: the specs in `tests/traps/`, most of which can fool a comparison or a small residual.
//!
//! Each must give the right answer: its `exact`, and each `# name = value` within its own error. A line
//! `# cause: words` lets a solve end with that cause instead, and `# cause (train, sum): words` lets only those forms.
//! `# not (train): reason` leaves out forms that are known to fail it; `docs/estimate.md` lists the wrong answers.

use crate::support;
use lorfsc::solve::{Ends, Form, Optimizer};
use lorfsc::{Faults, Options, Solved, Value};
use std::path::Path;

#[test]
fn the_grid_falls_into_no_trap() {
    run_all("grid", &Options::default());
}

#[test]
fn the_train_falls_into_no_trap() {
    run_all("train", &Options { form: Some(Form::Train), ..Options::default() });
}

#[test]
fn the_plain_sum_falls_into_no_trap() {
    run_all("sum", &Options { form: Some(Form::Sum), ends: Some(Ends::Torus), ..Options::default() });
}

#[test]
fn the_natural_gradient_falls_into_no_trap() {
    run_all("anagram", &Options { optimizer: Some(Optimizer::Anagram), ..Options::default() });
}

fn run_all(form: &str, options: &Options) {
    let files = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/traps")).unwrap();
    let paths: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    let fault = |path: &Path| run(&std::fs::read_to_string(path).unwrap(), form, options).err();
    let faults: Vec<String> =
        paths.iter().filter_map(|path| Some(format!("{}: {}", path.display(), fault(path)?))).collect();
    assert!(paths.len() > 20 && faults.is_empty(), "{}", faults.join("\n"));
}

fn run(text: &str, form: &str, options: &Options) -> Result<(), String> {
    if text.lines().filter_map(|line| line.strip_prefix("# not (")?.split_once(')')).any(|it| it.0.contains(form)) {
        return Ok(());
    }
    let said = match lorfsc::solve(support::spec(text), options) {
        Ok(solved) if solved.converged() => return is_right(text, &solved),
        Ok(solved) => Faults::new(&Default::default(), solved.obstacle).to_string(),
        Err(error) => error.to_string(),
    };
    let causes = text.lines().filter_map(|line| line.strip_prefix("# cause")?.split_once(": "));
    let mut allowed = causes.filter(|(forms, _)| forms.is_empty() || forms.contains(form));
    if allowed.any(|(_, words)| said.contains(words)) { Ok(()) } else { Err(said) }
}

fn is_right(text: &str, solved: &Solved) -> Result<(), String> {
    let (summary, fields, values) = (&solved.model.summary, solved.true_errors().unwrap(), solved.values());
    if fields.is_empty() && values.is_empty() {
        return Err("it converged, but has no solution to converge to".into());
    }
    if let Some(wrong) = fields.iter().find(|it| it.rrmse > summary.tolerance.min(10.0 * summary.estimate + 1e-12)) {
        return Err(format!("{wrong:?}, estimated {:e}", summary.estimate));
    }
    for (name, value) in values {
        let truth: f64 =
            text.lines().find_map(|line| line.strip_prefix(&format!("# {name} = "))).unwrap().parse().unwrap();
        let error = solved.error(&name).unwrap()[0];
        let allowed = if truth == 0.0 { 10.0 * error } else { (10.0 * error).min(summary.tolerance * truth.abs()) };
        if !matches!(value, Value::Number(value) if (value - truth).abs() <= allowed) {
            return Err(format!("`{name}` is {value:?} ± {error:e}, not {truth}"));
        }
    }
    Ok(())
}
