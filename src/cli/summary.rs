//! What `solve` prints.

use lorfsc::expr::format_number;
use lorfsc::model::State;
use lorfsc::{Solved, TrueError, Value};
use serde_json::{Map, json};
use std::path::Path;
use std::time::Instant;

pub struct Summary<'a> {
    pub solved: &'a Solved,
    pub values: &'a [(String, Value)],
    pub errors: &'a [TrueError],
    pub model: &'a Path,
    pub start: Instant,
}

impl Summary<'_> {
    /// A number that is missing or not finite is `null`.
    pub fn json(&self) -> String {
        let summary = &self.solved.model.summary;
        let value = |value: &Value| match value {
            Value::Number(number) => json!(number),
            Value::Eigenvalues(all) => json!(all),
            Value::Missing(_) => json!(null),
        };
        let error = |error: &TrueError| (error.field.clone(), json!({ "rrmse": error.rrmse, "rmae": error.rmae }));
        let object = json!({
            "status": if self.solved.converged() { "converged" } else { "not-converged" },
            "obstacle": self.solved.obstacle.as_ref().map(|why| &why.message),
            "error_estimate": summary.estimate,
            "tolerance": summary.tolerance,
            "residual": summary.residual,
            "rank": self.rank(),
            "degree": self.degree(),
            "windows": self.solved.model.modes[0].windows.len(),
            "form": summary.form,
            "optimizer": summary.optimizer,
            "evaluations": summary.evaluations,
            "seconds": self.start.elapsed().as_secs_f64(),
            "values": self.values.iter().map(|(name, v)| (name.clone(), value(v))).collect::<Map<_, _>>(),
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
        let estimate =
            if summary.estimate.is_finite() { format!("{:.1e}", summary.estimate) } else { "unknown".into() };
        let mut rows = vec![
            ("error estimate", format!("{estimate} (tolerance {:e})", summary.tolerance)),
            ("residual", format!("{:.1e}", summary.residual)),
        ];
        let true_error =
            |e: &TrueError| ("true error", format!("{}: rRMSE {:.1e}, rMAE {:.1e}", e.field, e.rrmse, e.rmae));
        rows.extend(self.errors.iter().map(true_error));
        rows.extend(summary.misfit.map(|misfit| ("misfit", format!("{misfit:.3e} (root mean square)"))));
        rows.extend(self.solved.spec.data_files().iter().map(|account| ("data", account.to_string())));
        rows.push(("model", self.shape()));
        rows.push(("optimizer", format!("{}, {} evaluations", summary.optimizer, summary.evaluations)));
        rows.push(("saved as", self.model.display().to_string()));
        let status = if self.solved.converged() { "converged" } else { "not converged" };
        let mut lines =
            vec![format!("{}: {status} in {:.3} s", self.solved.spec.source.name, self.start.elapsed().as_secs_f64())];
        lines.extend(rows.into_iter().map(|(label, text)| format!("  {label:<16}{text}")));
        for (name, value) in self.values {
            let spread = summary.standard_errors.iter().find(|(unknown, _)| unknown == name);
            let spread = spread.map(|(_, error)| format!(" ± {error:.2e}")).unwrap_or_default();
            match value {
                Value::Number(number) => lines.push(format!("{name} = {}{spread}", format_number(*number))),
                Value::Eigenvalues(all) if all.len() == 1 => lines.push(format!("{name} = {}", format_number(all[0]))),
                Value::Eigenvalues(all) => {
                    lines.extend(
                        (1..).zip(all).map(|(mode, &value)| format!("{name}[{mode}] = {}", format_number(value))),
                    );
                }
                Value::Missing(_) => {}
            }
        }
        lines.join("\n")
    }

    fn shape(&self) -> String {
        let pieces = self.states().flat_map(|state| &state.bases).map(|basis| basis.pieces.len()).max().unwrap_or(1);
        let counts = [(pieces, "pieces on an axis"), (self.solved.model.modes[0].windows.len(), "time windows")];
        let counts: String =
            counts.iter().filter(|(count, _)| *count > 1).map(|(n, what)| format!(", {n} {what}")).collect();
        format!("{} of rank {}, degree {}{counts}", self.solved.model.summary.form, self.rank(), self.degree())
    }

    fn states(&self) -> impl Iterator<Item = &State> {
        self.solved.model.modes.iter().flat_map(|mode| &mode.windows)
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
