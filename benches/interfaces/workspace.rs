//! A temporary folder with the inputs, in which the binary runs.

use crate::support::fastest;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Short runs are repeated for this many seconds, and the fastest counts.
pub const REPEATS: f64 = 0.5;

const MANY_AXES: &str = "
    const d = 100
    axis x[1..d] in [0, 1]
    field u
    -lap(u) = (d + 3)*pi^2*prod(sin(pi*x[j]) for j in 1..d)*sum(cos(pi*x[j]) for j in 1..d)
    u = 0  on boundary";
const TABULATED: &str = r#"
    axis x, t in [0, 1]
    field u
    table g(x, t) from "million.csv"
    -lap(u) = g
    u = 0  on boundary"#;

pub struct Workspace {
    folder: tempfile::TempDir,
    only: String,
}

impl Workspace {
    /// Holds all of `pde-specs/`, two more specs, and CSV files of a hundred and a million rows.
    pub fn new(only: String) -> Self {
        let workspace = Self { folder: tempfile::tempdir().expect("there is a temporary folder"), only };
        let write = |name: &str, text: &str| fs::write(workspace.path(name), text).expect("the folder can be written");
        for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("pde-specs")).expect("the specs exist") {
            let path = entry.expect("the specs can be listed").path();
            fs::copy(&path, workspace.folder.path().join(path.file_name().expect("a file has a name")))
                .expect("a copy");
        }
        write("many-axes.pde", MANY_AXES);
        write("tabulated.pde", TABULATED);
        write("hundred.csv", &shuffled_grid(10));
        write("million.csv", &shuffled_grid(1000));
        workspace
    }

    pub fn wants(&self, row: &str) -> bool {
        row.contains(&self.only)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The path of a model, which is first solved from the spec of its name if need be.
    pub fn model(&self, name: &str) -> PathBuf {
        if !self.path(name).exists() {
            assert!(self.run(&format!("solve {}", name.replace(".lorfs", ".pde"))), "{name} cannot be made");
        }
        self.path(name)
    }

    /// The wall time of the whole process, if it succeeds. Arguments are parted by spaces.
    pub fn seconds(&self, arguments: &str, threads: usize) -> Option<f64> {
        arguments.split(' ').filter(|word| word.ends_with(".lorfs")).for_each(|name| drop(self.model(name)));
        let mut succeeds = true;
        let seconds = fastest(REPEATS, || succeeds = succeeds && self.run(&format!("{arguments} --threads {threads}")));
        succeeds.then_some(seconds)
    }

    fn run(&self, arguments: &str) -> bool {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lorfsc"));
        let output = command.args(arguments.split(' ')).current_dir(self.folder.path()).stdout(Stdio::null()).output();
        let output = output.expect("the binary starts");
        if !output.status.success() {
            eprintln!("lorfsc {arguments}\n{}", String::from_utf8_lossy(&output.stderr));
        }
        output.status.success()
    }
}

/// Rows of `x`, `t` and `g` that serve as scattered points and as a table.
fn shuffled_grid(side: u32) -> String {
    let mut indices: Vec<u32> = (0..side * side).collect();
    fastrand::Rng::with_seed(0).shuffle(&mut indices);
    indices.into_iter().fold("x,t,g\n".to_owned(), |mut text, index| {
        let [x, t] = [index / side, index % side].map(|place| f64::from(place) / f64::from(side - 1));
        writeln!(text, "{x},{t},{}", (x * t).sin()).expect("a string takes any text");
        text
    })
}
