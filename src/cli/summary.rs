//! What `solve` prints.

use lorfsc::expr::with_error;
use lorfsc::model::State;
use lorfsc::{Diagnostic, Solved, TrueError, Value};
use serde_json::{Map, json};
use std::collections::HashMap;
use std::path::Path;
use std::time::Instant;

pub struct Summary<'a> {
    pub solved: &'a Solved,
    /// The solve's, or else that of the reports.
    pub obstacle: Option<&'a Diagnostic>,
    pub values: &'a [(String, Value)],
    pub errors: &'a [TrueError],
    pub model: &'a Path,
    pub start: Instant,
}

/// The JSON object of a solve that was stopped before it had read its spec.
pub fn unread(why: &Diagnostic, start: Instant) -> String {
    let seconds = start.elapsed().as_secs_f64();
    json!({ "status": "not-converged", "obstacle": why.message, "seconds": seconds, "values": {}, "errors": {}, "model": null }).to_string()
}

impl Summary<'_> {
    /// A figure that is not finite is `null`, and a value that was not computed is left out.
    pub fn json(&self) -> String {
        let summary = &self.solved.model.summary;
        let computed = self.computed();
        let numbers = |part: usize| {
            let shaped = computed.iter().map(|(name, is_list, all)| {
                let all: Vec<f64> = all.iter().map(|both| both[part]).collect();
                (name.to_string(), if *is_list { json!(all) } else { json!(all[0]) })
            });
            shaped.collect::<Map<_, _>>()
        };
        let error = |error: &TrueError| (error.field.clone(), json!({ "rrmse": error.rrmse, "rmae": error.rmae }));
        let object = json!({
            "status": if self.obstacle.is_none() { "converged" } else { "not-converged" },
            "obstacle": self.obstacle.map(|why| &why.message),
            "error_estimate": summary.estimate,
            "tolerance": summary.tolerance,
            "residual": summary.residual,
            "rank": self.rank(),
            "degree": self.degree(),
            "windows": self.windows(),
            "form": summary.form,
            "optimizer": summary.optimizer,
            "evaluations": summary.evaluations,
            "seconds": self.start.elapsed().as_secs_f64(),
            "values": numbers(0),
            "errors": numbers(1),
            "standard_errors": summary.standard_errors.iter().map(|(n, e)| (n.clone(), json!(e))).collect::<Map<_, _>>(),
            "misfit": summary.misfit,
            "data": self.solved.spec.data_files(),
            "exact": self.errors.iter().map(error).collect::<Map<_, _>>(),
            "model": self.model.to_string_lossy(),
        });
        object.to_string()
    }

    pub fn text(&self) -> String {
        let summary = &self.solved.model.summary;
        let known = |figure: f64| if figure.is_finite() { format!("{figure:.1e}") } else { "unknown".into() };
        let mut rows = vec![
            ("error estimate", format!("{} (tolerance {:e})", known(summary.estimate), summary.tolerance)),
            ("residual", known(summary.residual)),
        ];
        let true_error =
            |e: &TrueError| ("true error", format!("{}: rRMSE {:.1e}, rMAE {:.1e}", e.field, e.rrmse, e.rmae));
        rows.extend(self.errors.iter().map(true_error));
        rows.extend(summary.misfit.map(|misfit| ("misfit", format!("{misfit:.3e} (root mean square)"))));
        rows.extend(self.solved.spec.data_files().iter().map(|account| ("data", account.to_string())));
        rows.push(("model", if self.windows() > 0 { self.shape() } else { "empty: nothing was solved".into() }));
        let work = format!("{}, {} evaluations", summary.optimizer, summary.evaluations);
        rows.extend((summary.evaluations > 0).then_some(("optimizer", work)));
        rows.push(("saved as", self.model.display().to_string()));
        let status = if self.obstacle.is_none() { "converged" } else { "not converged" };
        let mut lines =
            vec![format!("{}: {status} in {:.3} s", self.solved.spec.source.name, self.start.elapsed().as_secs_f64())];
        lines.extend(rows.into_iter().map(|(label, text)| format!("  {label:<16}{text}")));
        for (name, _, all) in self.computed() {
            let spread = summary.standard_errors.iter().find(|(unknown, _)| unknown == name);
            let spread = spread.map(|(_, error)| format!(", standard error {error:.2e}")).unwrap_or_default();
            for (index, &[value, error]) in all.iter().enumerate() {
                let mode = if all.len() > 1 { format!("[{}]", index + 1) } else { String::new() };
                let number =
                    if error.is_nan() { format!("{value:e}, error unknown") } else { with_error(value, error) };
                lines.push(format!("{name}{mode} = {number}{spread}"));
            }
        }
        lines.join("\n")
    }

    /// Each value that was computed: its name, whether it is a list, and its numbers with their errors or NaN.
    fn computed(&self) -> Vec<(&str, bool, Vec<[f64; 2]>)> {
        let errors: HashMap<_, _> = self.solved.model.summary.errors.iter().map(|(name, all)| (name, all)).collect();
        let computed = self.values.iter().filter_map(|(name, value)| {
            let (all, is_list) = match value {
                Value::Number(number) => (std::slice::from_ref(number), false),
                Value::Eigenvalues(all) => (&all[..], true),
                Value::Missing(_) => return None,
            };
            let errors =
                errors.get(name).into_iter().flat_map(|all| all.iter().copied()).chain([f64::NAN].into_iter().cycle());
            Some((&name[..], is_list, all.iter().zip(errors).map(|(&value, error)| [value, error]).collect()))
        });
        computed.collect()
    }

    fn shape(&self) -> String {
        let pieces = self.states().flat_map(|state| &state.bases).map(|basis| basis.pieces.len()).max().unwrap_or(1);
        let counts = [(pieces, "pieces on an axis"), (self.windows(), "time windows")];
        let counts: String =
            counts.iter().filter(|(count, _)| *count > 1).map(|(n, what)| format!(", {n} {what}")).collect();
        let form = match self.solved.model.modes.iter().any(|mode| mode.is_packed()) {
            true => "packed arrays".into(),
            false => format!("{} of rank {}", self.solved.model.summary.form, self.rank()),
        };
        format!("{form}, degree {}{counts}", self.degree())
    }

    fn states(&self) -> impl Iterator<Item = &State> {
        self.solved.model.modes.iter().flat_map(|mode| &mode.windows)
    }

    fn windows(&self) -> usize {
        self.solved.model.modes.first().map_or(0, |mode| mode.windows.len())
    }

    fn rank(&self) -> usize {
        self.solved.model.modes.iter().map(|mode| mode.rank()).max().unwrap_or(0)
    }

    fn degree(&self) -> usize {
        self.states()
            .flat_map(|state| &state.bases)
            .flat_map(|basis| &basis.pieces)
            .map(|piece| piece.degree)
            .max()
            .unwrap_or(0)
    }
}
