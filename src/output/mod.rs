//! Results for people and for other tools: tables, exports and plots.

pub mod export;
pub mod plot;
mod region;
mod stream;
mod table;

pub use region::{Grid, Region};
pub use table::{write_columns, write_grid, write_points};

use crate::diagnostic::Diagnostic;
use std::path::Path;

/// Why a result could not be written.
#[derive(Debug, thiserror::Error)]
pub enum OutputError {
    /// The request does not fit the model or the format.
    #[error("{0}")]
    Request(String),
    /// Something could not be evaluated.
    #[error(transparent)]
    Query(#[from] Diagnostic),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

type Result<T> = std::result::Result<T, OutputError>;

/// The format that a path's extension names.
fn format_of<F: Copy>(path: &Path, formats: &[(&str, F)]) -> Result<F> {
    let extension = path.extension().unwrap_or_default();
    let found = formats.iter().find(|(name, _)| extension.eq_ignore_ascii_case(name));
    found.map(|&(_, format)| format).ok_or_else(|| {
        let names: Vec<String> = formats.iter().map(|(name, _)| format!(".{name}")).collect();
        OutputError::Request(format!("`{}` must end in one of {}", path.display(), names.join(", ")))
    })
}
