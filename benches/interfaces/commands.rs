//! Each command as a user runs it, from the start of the process to its end.

use crate::support::{duration, header};
use crate::workspace::Workspace;

/// A small input and then the large ones, for each command.
const COMMANDS: &[&str] = &[
    "check heat.pde",
    "check many-axes.pde --set d=1000",
    "check tabulated.pde",
    "compile heat.pde",
    "compile many-axes.pde",
    "compile many-axes.pde --set d=1000",
    "solve heat.pde",
    "solve many-axes.pde",
    "eval heat.lorfs --points hundred.csv",
    "eval kuramoto-sivashinsky.lorfs --points million.csv",
    "eval kuramoto-sivashinsky.lorfs --grid 2000",
    "eval heat.lorfs --expr integral(u^2,x,t)",
    "eval kuramoto-sivashinsky.lorfs --expr integral(abs(u)) --grid 1000",
    "eval random-diffusion.lorfs --expr variance(u) --grid 1000",
    "eval heat.lorfs --expr maximum(u)",
    "eval many-axes.lorfs --expr maximum(u)",
    "plot heat.lorfs --at t=1 -o out.svg",
    "plot kuramoto-sivashinsky.lorfs -o out.png",
    "plot kuramoto-sivashinsky.lorfs -o out.gif",
    "export heat.lorfs -o out.npz",
    "export kuramoto-sivashinsky.lorfs --grid 5000 -o out.npz",
    "export kuramoto-sivashinsky.lorfs --grid 5000 -o out.vtr",
    "export kuramoto-sivashinsky.lorfs --coefficients -o out.npz",
    "kernel heat.lorfs --kind green --at x=0.3,t=0.5 --grid 11",
    "kernel heat.lorfs --kind green --at x=0.3,t=0.5 --grid 1000",
];

pub fn print(workspace: &Workspace) {
    compare(workspace, &["Command"], COMMANDS.iter().map(|&arguments| (format!("`{arguments}`"), arguments.into())));
}

/// A table of each command's time on one thread and on two. `rows` holds the first cells and the arguments.
pub fn compare(workspace: &Workspace, titles: &[&str], rows: impl Iterator<Item = (String, String)>) {
    header(&[titles, &["One thread", "Two threads", "Gain"]].concat());
    for (cells, arguments) in rows.filter(|(cells, _)| workspace.wants(cells)) {
        match [1, 2].map(|threads| workspace.seconds(&arguments, threads)) {
            [Some(one), Some(two)] => {
                println!("| {cells} | {} | {} | {:.2} |", duration(one), duration(two), one / two)
            }
            _ => println!("| {cells} | failed | | |"),
        }
    }
}
