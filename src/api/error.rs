//! What the library's front door can fail with.

use crate::diagnostic::{self, Diagnostic};
use crate::model::ModelError;
use crate::problem::{ReadError, Source};
use std::path::PathBuf;
use std::{fmt, io};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A spec or one of its data files could not be read.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// A spec, an expression, a data file or the problem itself is at fault.
    #[error(transparent)]
    Faults(#[from] Faults),
    #[error("cannot open `{}`: {cause}", path.display())]
    Load { path: PathBuf, cause: ModelError },
    #[error("cannot write `{}`: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    /// The caller asked for something that does not fit the model, such as a mode that it lacks.
    #[error("{0}")]
    Usage(String),
}

/// Diagnostics with the text that their spans point into.
#[derive(Clone, Debug)]
pub struct Faults {
    pub diagnostics: Vec<Diagnostic>,
    pub name: String,
    pub text: String,
}

impl Faults {
    pub fn new(source: &Source, diagnostics: impl IntoIterator<Item = Diagnostic>) -> Self {
        Self { diagnostics: diagnostics.into_iter().collect(), name: source.name.clone(), text: source.text.clone() }
    }

    pub fn render(&self, colour: bool) -> String {
        diagnostic::render(&self.diagnostics, &self.name, &self.text, colour)
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.render(false).trim_end())
    }
}

impl std::error::Error for Faults {}

/// Without its text, a diagnostic shows its message and hints alone.
impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Faults::new(&Source::default(), [Diagnostic { span: None, ..diagnostic }]).into()
    }
}
