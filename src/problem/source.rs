//! Gathers a spec and its data files: the only place where a problem meets the file system.

use super::spec::on_deep_stack;
use super::{Setting, Source, limits};
use crate::diagnostic::{self, Diagnostic};
use crate::syntax::{self, StatementKind};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// A spec, or a data file that it names, could not be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read `{}`{}: {cause}", path.display(), line.map(|line| format!(", named on line {line}")).unwrap_or_default())]
pub struct ReadError {
    pub path: PathBuf,
    /// For a data file, the line of the spec that names it.
    pub line: Option<usize>,
    pub cause: io::Error,
}

impl Source {
    /// A spec with no data files and no settings.
    pub fn from_text(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into(), ..Self::default() }
    }

    /// Reads a spec and the data files that it names. `settings` override its constants.
    pub fn read(path: impl AsRef<Path>, settings: Vec<(String, f64)>) -> Result<Self, ReadError> {
        let path = path.as_ref();
        let bytes = read_at_most(path, limits::SPEC_BYTES, None)?;
        let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n");
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut source = Self { settings, ..Self::from_text(name, text) };
        // Parsing a long spec twice is not free, and only this word can name a file.
        if !source.text.contains("from") {
            return Ok(source);
        }
        for statement in on_deep_stack(|| syntax::parse(&source.text)).statements {
            if let StatementKind::Table { path: file, .. } | StatementKind::Observe { path: file, .. } = statement.kind
                && !source.files.contains_key(&file.text)
            {
                let full = path.parent().unwrap_or(path).join(&file.text);
                let bytes = read_at_most(&full, limits::DATA_BYTES, Some(file.span.line(&source.text)))?;
                source.files.insert(file.text, bytes);
            }
        }
        Ok(source)
    }

    /// Overrides a constant, or one entry of it, in place of any earlier setting of that name.
    pub fn set(&mut self, name: &str, value: Setting) {
        self.settings.retain(|(earlier, _)| earlier != name);
        self.lists.remove(name);
        match value {
            Setting::Number(number) => self.settings.push((name.into(), number)),
            list => drop(self.lists.insert(name.into(), list)),
        }
    }

    /// Faults in this spec as plain text, each with its line.
    pub fn render(&self, diagnostics: &[Diagnostic]) -> String {
        diagnostic::render(diagnostics, &self.name, &self.text, false)
    }
}

fn read_at_most(path: &Path, limit: usize, line: Option<usize>) -> Result<Vec<u8>, ReadError> {
    let mut bytes = Vec::new();
    let cause = match File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes)) {
        Ok(length) if length <= limit => return Ok(bytes),
        Ok(_) => io::Error::other(format!("it is larger than the limit of {} MiB", limit >> 20)),
        Err(cause) => cause,
    };
    Err(ReadError { path: path.into(), line, cause })
}
