//! What a second thread gains on long solves, with each solver.

use crate::commands::compare;
use crate::workspace::Workspace;

/// The solver, and arguments that keep it busy for about a second or more.
const SOLVES: &[(&str, &str)] = &[
    ("grid", "kuramoto-sivashinsky.pde --tol 1e-10"),
    ("grid", "navier-stokes.pde --tol 1e-7"),
    ("grid", "cavity.pde --tol 1e-6"),
    ("train", "fokker-planck-6d.pde"),
    ("train", "random-diffusion.pde --tol 1e-10"),
    ("sum", "reaction9.pde --set d=200 --form sum --tol 3e-7"),
    ("sum", "reaction9.pde --set d=200 --optimizer lbfgs --rank 30 --degree 30"),
    ("fit", "steepening-wave.pde"),
    ("fit", "hidden-source.pde"),
    ("anagram", "allen-cahn.pde --optimizer anagram --tol 1e-5"),
];

pub fn print(workspace: &Workspace) {
    let row = |(solver, arguments): &(&str, &str)| (format!("{solver} | `{arguments}`"), format!("solve {arguments}"));
    compare(workspace, &["Solver", "`solve`"], SOLVES.iter().map(row));
}
