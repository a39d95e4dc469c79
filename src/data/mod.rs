//! Data files: reading them, and interpolating tables.

mod fourier;
mod grid;
mod header;
mod lines;
mod npy;
mod rows;
mod spline;
mod table;
mod text;

pub use grid::{Argument, Numbers};
pub(crate) use npy::Array;
pub use rows::Rows;
pub use table::Table;

use crate::diagnostic::Diagnostic;

/// A cell or a name as a message quotes it: a damaged file can hold any length of anything.
fn quoted(text: &str) -> String {
    const LONGEST: usize = 40;
    let shown: String = text.chars().take(LONGEST).map(|c| if c.is_control() { '\u{fffd}' } else { c }).collect();
    format!("`{shown}{}`", if text.chars().nth(LONGEST).is_some() { "…" } else { "" })
}

fn unreadable(file: &str, cause: std::io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot read {file}: {cause}"))
}
