//! When work is worth sharing among rayon's threads. It is always parted by size alone, so that the result has
//! the same bits on any number of them.

use rayon::prelude::*;

/// Arithmetic operations, at a matrix product's rate, that repay waking a thread: about 50 µs.
const WORTHWHILE: f64 = 2e6;
/// The same for a thread that is still awake, as between the steps of an iteration.
pub const WORTH_A_HANDOVER: f64 = 3e5;

pub fn is_worthwhile(work: f64) -> bool {
    work > 2.0 * WORTHWHILE
}

/// How many items of so much work each make one task.
pub fn task_size(work: f64) -> usize {
    (WORTHWHILE / work.max(1.0)).ceil() as usize
}

/// Runs two jobs of so much work together.
pub fn both<A: Send, B: Send>(work: f64, a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
    if is_worthwhile(work) { rayon::join(a, b) } else { (a(), b()) }
}

/// The results for independent items, in order. They share the threads if their arithmetic in all is worth it.
pub fn map<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    cost: f64,
    work: impl Fn(I) -> T + Send + Sync,
) -> Vec<T> {
    if cost < WORTH_A_HANDOVER || rayon::current_num_threads() == 1 {
        return items.into_iter().map(work).collect();
    }
    Vec::from_iter(items).into_par_iter().with_max_len(1).map(work).collect()
}
