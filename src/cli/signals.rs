//! Ctrl-C and `kill`.

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

/// Too short for anyone to notice.
pub const POLL: Duration = Duration::from_millis(10);

/// Ends the process by the signal that it gets, so that a shell's loop ends too, once its unfinished files are removed.
/// The first Ctrl-C only sets `interrupt`, if there is one.
pub fn watch(interrupt: Option<Arc<AtomicBool>>) {
    let caught = Arc::new(AtomicUsize::new(0));
    for signal in [SIGINT, SIGTERM] {
        flag::register_usize(signal, caught.clone(), signal as usize).expect("these signals can be caught");
    }
    std::thread::spawn(move || {
        loop {
            match (caught.swap(0, Ordering::Relaxed) as i32, &interrupt) {
                (0, _) => std::thread::sleep(POLL),
                (SIGINT, Some(interrupt)) if !interrupt.swap(true, Ordering::Relaxed) => {}
                (signal, _) => lorfsc::model::abandon_files(|| drop(low_level::emulate_default_handler(signal))),
            }
        }
    });
}
