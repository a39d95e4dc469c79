//! What a second thread gains on long solves, with each solver.

use crate::commands::compare;
use crate::workspace::Workspace;

/// The solver, and arguments that keep it busy for over a second.
const SOLVES: &[(&str, &str)] = &[("grid", "kuramoto-sivashinsky.pde")];

pub fn print(workspace: &Workspace) {
    let row = |(solver, arguments): &(&str, &str)| (format!("{solver} | `{arguments}`"), format!("solve {arguments}"));
    compare(workspace, &["Solver", "`solve`"], SOLVES.iter().map(row));
}
