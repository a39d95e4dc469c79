//! Ends the process when work that was asked to stop does not.

use super::signals::POLL;
use lorfsc::Control;
use std::sync::mpsc::{self, RecvTimeoutError::Timeout};
use std::time::Duration;

/// Stopped work has this long to end by itself. It covers the reports' own grace, and leaves the rest of a second
/// for saving.
const GRACE: Duration = Duration::from_millis(700);

/// Runs `work` on this thread, which belongs to rayon's pool. If it is still running a moment after `limit` has
/// stopped it, another thread calls `give_up`, which must end the process; this call then never returns.
pub fn guard<T>(limit: &Control, work: impl FnOnce() -> T, give_up: impl FnOnce() + Send) -> T {
    std::thread::scope(|scope| {
        let (_working, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while !limit.stopped() && ended.recv_timeout(POLL) == Err(Timeout) {}
            if ended.recv_timeout(GRACE) == Err(Timeout) {
                give_up();
            }
        });
        work()
    })
}

/// Ends the process beside its running threads, and leaves no unfinished file.
pub fn exit(status: u8) {
    lorfsc::model::abandon_files(|| signal_hook::low_level::exit(status.into()));
}
