//! How a caller watches a solve and stops it.

use super::{Obstacle, Outcome};
use crate::model::{Solution, State};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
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
    /// What the solve would return if it were stopped now. It fills this in, for a thread that cannot wait for it.
    pub best: Mutex<Option<Outcome>>,
}

impl Control {
    /// Every loop of a solve asks this several times a second.
    pub fn stopped(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed) || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Hands over a new best outcome.
    pub fn keep(&self, outcome: Outcome) {
        *self.kept() = Some(outcome);
    }

    /// Hands over one more time window of a first march, which has no estimate yet.
    pub fn keep_window(&self, window: State, is_forward: bool) {
        let mut best = self.kept();
        let modes = &mut best.get_or_insert_with(|| Outcome::nothing(Obstacle::Stopped)).modes;
        modes.resize_with(1, Solution::default);
        let windows = &mut modes[0].windows;
        windows.insert(if is_forward { windows.len() } else { 0 }, window);
    }

    /// The last outcome that was handed over.
    pub fn take_best(&self) -> Outcome {
        self.kept().take().unwrap_or_else(|| Outcome::nothing(Obstacle::Stopped))
    }

    fn kept(&self) -> MutexGuard<'_, Option<Outcome>> {
        self.best.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn report(&self, progress: Progress) {
        if let Some(observer) = &self.observer {
            observer(&progress);
        }
    }
}
