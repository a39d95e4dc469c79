//! Data files: reading them, and interpolating tables.

mod account;
mod cells;
mod columns;
mod ends;
mod fourier;
mod grid;
mod header;
mod lines;
mod npy;
mod npz;
mod number;
mod remarks;
mod rows;
mod spline;
mod table;
mod text;
mod title;
mod workbook;

pub use account::{Account, Column};
pub use columns::Wanted;
pub use ends::onto_ends;
pub use grid::{Argument, Numbers};
pub(crate) use npy::Array;
pub use rows::Rows;
pub use table::Table;

use crate::diagnostic::Diagnostic;

/// The most bytes of a file that is held whole, packed or unpacked.
pub const MOST_BYTES: usize = 1 << 28;

/// A cell or a name as a message quotes it: a damaged file can hold any length of anything.
fn quoted(text: &str) -> String {
    const LONGEST: usize = 40;
    let plain = |c: char| {
        if c.is_whitespace() {
            ' '
        } else if c.is_control() {
            '\u{fffd}'
        } else {
            c
        }
    };
    let shown: String = text.chars().take(LONGEST).map(plain).collect();
    format!("`{shown}{}`", if text.chars().nth(LONGEST).is_some() { "…" } else { "" })
}

/// The first few names, quoted.
fn listed(names: &[String]) -> String {
    const LISTED: usize = 8;
    let shown: Vec<String> = names.iter().take(LISTED).map(|name| quoted(name)).collect();
    shown.join(", ") + if names.len() > LISTED { ", …" } else { "" }
}

fn unreadable(file: &str, cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(format!("cannot read {file}: {cause}"))
}

fn too_large(file: &str) -> Diagnostic {
    unreadable(file, format_args!("it holds more than the limit of {} MiB", MOST_BYTES >> 20))
}
