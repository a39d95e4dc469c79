//! When work is worth sharing among rayon's threads. It is always parted by size alone, so that the result has
//! the same bits on any number of them.

/// Arithmetic operations, at a matrix product's rate, that repay waking a thread: about 50 µs.
const WORTHWHILE: f64 = 2e6;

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
