//! Replacing a file so that a reader sees the old one or the new one, never a part.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

/// Writes a file beside `path` and renames it into place, so that a failure or a kill leaves the old one whole.
///
/// A link is followed. What is no regular file, such as `/dev/null` or a pipe, is written directly.
pub fn replace_file<E: From<io::Error>>(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<&std::fs::File>) -> Result<(), E>,
) -> Result<(), E> {
    let fill = |file: &std::fs::File| -> Result<(), E> {
        let mut writer = BufWriter::new(file);
        write(&mut writer)?;
        Ok(writer.flush()?)
    };
    let old = path.metadata().ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return fill(&std::fs::File::create(path)?);
    }
    let path = resolved(path)?;
    // Made by `create_new`, it gets a new file's usual permissions, not a temporary's private ones.
    let temporary = tempfile::Builder::new()
        .prefix(".lorfsc-")
        .make_in(path.parent().unwrap_or(&path), |name| std::fs::File::create_new(name))?;
    if let Some(old) = old {
        temporary.as_file().set_permissions(old.permissions())?;
    }
    fill(temporary.as_file())?;
    temporary.persist(&path).map_err(|error| error.error)?;
    Ok(())
}

/// Fails now if [`replace_file`] would fail for want of a folder or of permission.
pub fn check_replaceable(path: &Path) -> io::Result<()> {
    match path.metadata() {
        Ok(old) if old.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        Ok(old) if old.permissions().readonly() => Err(io::ErrorKind::PermissionDenied.into()),
        Ok(old) if !old.is_file() => Ok(()),
        _ => tempfile::tempfile_in(resolved(path)?.parent().unwrap_or(path)).map(drop),
    }
}

/// The file that a path names, through any links, whether or not it exists yet.
pub fn resolved(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|_| std::path::absolute(path))
}
