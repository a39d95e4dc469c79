//! When to give a query up.

use super::Result;
use crate::diagnostic::Diagnostic;
use std::time::{Duration, Instant};

/// A solve that was stopped still has this long for its reports, which is enough for nearly all.
const GRACE: Duration = Duration::from_millis(400);

/// Whether a time limit or an interrupt asks for the work to end. Once true, it stays so.
pub type Stopped<'a> = &'a (dyn Fn() -> bool + Sync);

#[derive(Clone, Copy)]
pub struct Patience<'a> {
    stopped: Stopped<'a>,
    start: Instant,
}

impl<'a> Patience<'a> {
    pub fn new(stopped: Stopped<'a>) -> Self {
        Self { stopped, start: Instant::now() }
    }

    pub fn is_over(&self) -> bool {
        (self.stopped)() && self.start.elapsed() > GRACE
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.is_over() { Err(Diagnostic::new("the time limit or an interrupt stopped it")) } else { Ok(()) }
    }
}
