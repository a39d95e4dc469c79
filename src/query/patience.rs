//! When to give a query up.

use super::Result;
pub use crate::diagnostic::Stopped;
use crate::diagnostic::proceed;
use std::time::{Duration, Instant};

/// A solve that was stopped still has this long for its reports, which is enough for nearly all.
const GRACE: Duration = Duration::from_millis(400);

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
        proceed(&|| self.is_over())
    }
}
