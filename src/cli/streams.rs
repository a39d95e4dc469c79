//! Where results and messages go, and what it means when they cannot.

use lorfsc::Error;
use lorfsc::model::{check_replaceable, replace_file, resolved};
use lorfsc::output::OutputError;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

const STANDARD_OUTPUT: &str = "standard output";

/// Writes whole lines to standard output. A reader that has gone away changes nothing.
pub fn print(text: &str) -> Result<(), Error> {
    match writeln!(io::stdout(), "{}", text.trim_end()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::Write { path: STANDARD_OUTPUT.into(), cause })
        }
        _ => Ok(()),
    }
}

/// Writes a table to a file, or else to standard output.
pub fn write_to(
    path: Option<&Path>,
    write: impl FnOnce(&mut dyn Write) -> Result<(), OutputError>,
) -> Result<(), Error> {
    match path.filter(|&path| path != "-") {
        Some(path) => replace_file(path, |file| write(file)).map_err(writing(path)),
        None => write(&mut io::stdout().lock()).map_err(writing(STANDARD_OUTPUT.as_ref())),
    }
}

/// Writes a line to standard error, if that is still open.
pub fn say(text: &str) {
    writeln!(io::stderr(), "{}", text.trim_end()).ok();
}

pub fn complain(error: &Error) {
    let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    match error {
        Error::Faults(faults) => say(&faults.render(colour)),
        error => say(&lorfsc::diagnostic::render(&[lorfsc::Diagnostic::new(error.to_string())], "", "", colour)),
    }
}

/// Names the file in a failure to produce it.
pub fn writing(path: &Path) -> impl Fn(OutputError) -> Error {
    move |error| match error {
        OutputError::Request(message) => Error::Usage(message),
        OutputError::Query(fault) => fault.into(),
        OutputError::Io(cause) => Error::Write { path: path.into(), cause },
    }
}

/// Refuses, before any work is done, an output that is one of the inputs or cannot be written.
pub fn check_output(path: &Path, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<(), Error> {
    let is_device = path.metadata().is_ok_and(|old| !old.is_file());
    if !is_device && inputs.into_iter().any(|input| resolved(input.as_ref()).ok() == resolved(path).ok()) {
        return Err(Error::Usage(format!("`{}` is needed for something else; choose another output", path.display())));
    }
    check_replaceable(path).map_err(|cause| Error::Write { path: path.into(), cause })
}
