//! Replacing a file so that a reader sees the old one or the new one, never a part.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The temporary files that are being written.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes what [`replace_file`] has not finished, and calls `exit` before any other file can be begun or finished.
pub fn abandon_files(exit: impl FnOnce()) {
    let unfinished = unfinished();
    unfinished.iter().for_each(|path| drop(fs::remove_file(path)));
    exit();
}

/// Writes a file beside `path`, syncs it and renames it into place, so that a failure, a kill or a power cut leaves
/// the old one whole.
///
/// A link is followed. What is no regular file, such as a pipe, is written directly, and an open descriptor such as
/// `/dev/stdout` is continued.
pub fn replace_file<E: From<io::Error>>(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<&File>) -> Result<(), E>,
) -> Result<(), E> {
    let fill = |file: &File| -> Result<(), E> {
        let mut writer = BufWriter::new(file);
        write(&mut writer)?;
        Ok(writer.flush()?)
    };
    let old = path.metadata().ok();
    if let Some(descriptor) = descriptor(path) {
        return fill(&continued(&descriptor)?);
    } else if old.as_ref().is_some_and(|old| !old.is_file()) {
        return fill(&File::create(path)?);
    }
    let path = resolved(path)?;
    // Made by `create_new`, it gets a new file's usual permissions, not a temporary's private ones.
    let create = |name: &Path| {
        let mut unfinished = unfinished();
        File::create_new(name).inspect(|_| unfinished.push(name.into()))
    };
    let temporary = tempfile::Builder::new().prefix(".lorfsc-").make_in(path.parent().unwrap_or(&path), create)?;
    let file = temporary.as_file();
    let prepared = old.map_or(Ok(()), |old| file.set_permissions(old.permissions())).map_err(E::from);
    let written = prepared.and_then(|()| fill(file)).and_then(|()| Ok(file.sync_all()?));
    let mut unfinished = unfinished();
    unfinished.retain(|other| other != temporary.path());
    written.and_then(move |()| Ok(temporary.persist(&path).map(drop).map_err(|error| error.error)?))
}

/// A path, and each that its links lead to.
fn links(path: &Path) -> impl Iterator<Item = PathBuf> {
    // Linux's own limit.
    const MOST_LINKS: usize = 40;
    let follow = |path: &PathBuf| Some(path.parent()?.join(path.read_link().ok()?));
    std::iter::successors(std::path::absolute(path).ok(), follow).take(MOST_LINKS)
}

/// The name in `/dev/fd` that a path leads to.
fn descriptor(path: &Path) -> Option<PathBuf> {
    let descriptors = Path::new("/dev/fd").canonicalize().ok()?;
    links(path).find(|link| link.parent().and_then(|folder| folder.canonicalize().ok()).as_ref() == Some(&descriptors))
}

/// Opening a descriptor by name loses its position, so the standard streams are duplicated.
fn continued(descriptor: &Path) -> io::Result<File> {
    #[cfg(unix)]
    {
        use std::os::fd::AsFd;
        if descriptor.ends_with("1") {
            return Ok(io::stdout().as_fd().try_clone_to_owned()?.into());
        } else if descriptor.ends_with("2") {
            return Ok(io::stderr().as_fd().try_clone_to_owned()?.into());
        }
    }
    File::options().append(true).open(descriptor)
}

/// Fails now if [`replace_file`] would fail for want of a folder or of permission.
pub fn check_replaceable(path: &Path) -> io::Result<()> {
    match path.metadata() {
        Ok(old) if old.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        Ok(_) if descriptor(path).is_some() => Ok(()),
        Ok(old) if old.permissions().readonly() => Err(io::ErrorKind::PermissionDenied.into()),
        Ok(old) if !old.is_file() => Ok(()),
        _ => tempfile::tempfile_in(resolved(path)?.parent().unwrap_or(path)).map(drop),
    }
}

/// The file that a path names, through any links, whether or not it exists yet.
pub fn resolved(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|cause| links(path).last().ok_or(cause))
}
