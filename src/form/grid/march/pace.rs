//! Notices a march that gets nowhere.

use crate::basis::{Basis, Piece};
use crate::form::grid::local::Window;
use crate::form::grid::system::March;

/// Without diffusion, a front that needs pieces this narrow is a shock.
const SHOCK: f64 = 1e-6;
/// A march is stuck if so many windows add only this share to the time covered.
const CRAWL: (usize, f64) = (100, 1e-4);

/// Watches the lengths of the windows.
pub struct Pace {
    /// The windows since the last milestone, and its time.
    count: usize,
    milestone: f64,
}

impl Pace {
    pub fn new(start: f64) -> Self {
        Self { count: 0, milestone: start }
    }

    /// Whether the windows crawl, as they do where a solution chatters or steepens into a shock.
    pub fn is_stuck(&mut self, march: March, now: f64, window: &Window) -> bool {
        let share =
            |basis: &Basis| basis.pieces.iter().map(Piece::width).fold(f64::INFINITY, f64::min) / basis.length();
        let is_brief = window.arrays.bases[march.axis].length() < 1e-3 * (now - march.start).abs();
        let is_shock = !march.smooths && is_brief && window.arrays.bases.iter().any(|basis| share(basis) < SHOCK);
        self.count = (self.count + 1) % CRAWL.0;
        let covered = (self.count == 0).then(|| (now - std::mem::replace(&mut self.milestone, now)).abs());
        is_shock || covered.is_some_and(|covered| covered < CRAWL.1 * (now - march.start).abs())
    }
}
