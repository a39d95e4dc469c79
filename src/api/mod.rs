//! The front door: every stage in a few calls. The crate's root exports all of it.

mod error;
mod mode;
mod solved;
mod solving;
mod values;

pub use crate::solve::Program;
pub use error::{Error, Faults};
pub use mode::Mode;
pub use solved::Solved;
pub use solving::Solving;
pub use values::{TrueError, Value};

use crate::problem::{Setting, Source, Spec};
use crate::solve::{Control, Options};
use std::path::Path;

/// Reads and checks a spec and its data files. `settings` override its constants.
pub fn read(path: impl AsRef<Path>, settings: &[(String, f64)]) -> Result<Spec, Error> {
    checked(Source::read(path, settings.to_vec())?)
}

/// As [`read`], with settings that may be lists or matrices.
pub fn read_with(path: impl AsRef<Path>, settings: &[(String, Setting)]) -> Result<Spec, Error> {
    let mut source = Source::read(path, Vec::new())?;
    settings.iter().for_each(|(name, value)| source.set(name, value.clone()));
    checked(source)
}

/// Checks the text of a spec that names no data files.
pub fn parse(text: &str) -> Result<Spec, Error> {
    checked(Source::from_text("spec", text))
}

fn checked(source: Source) -> Result<Spec, Error> {
    let text = Faults::new(&source, []);
    Spec::parse(source).map_err(|diagnostics| Faults { diagnostics, ..text }.into())
}

/// Compiles the loss and its gradient to machine code, for an optimiser of the caller's own.
pub fn compile(spec: &Spec, options: &Options) -> Result<Box<dyn Program>, Error> {
    crate::solve::compile(&spec.problem, options).map_err(|fault| Faults::new(&spec.source, [fault]).into())
}

/// Solves to the tolerance, or as far as it can: [`Solved::converged`] says which.
pub fn solve(spec: Spec, options: &Options) -> Result<Solved, Error> {
    solve_with(spec, options, Control::default())
}

/// As [`solve()`], with a deadline, an interrupt or an observer of its progress.
pub fn solve_with(spec: Spec, options: &Options, control: Control) -> Result<Solved, Error> {
    let solving = Solving::new(spec, options, control)?;
    let outcome = solving.run()?;
    Ok(solving.finish(outcome))
}
