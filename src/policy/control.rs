//! How a caller watches a solve and stops it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

/// Where a solve has got to.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    pub stage: &'static str,
    /// The point on the time axis that a march has reached.
    pub time: Option<f64>,
    pub estimate: Option<f64>,
}

pub type Observer = Box<dyn Fn(&Progress) + Send + Sync>;

#[derive(Default)]
pub struct Control {
    pub deadline: Option<Instant>,
    /// Set it, from any thread, to stop the solve with its best model.
    pub interrupt: Arc<AtomicBool>,
    pub observer: Option<Observer>,
}

impl Control {
    /// Every loop of a solve asks this several times a second.
    pub fn stopped(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed) || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    pub fn report(&self, progress: Progress) {
        if let Some(observer) = &self.observer {
            observer(&progress);
        }
    }
}
