//! Computes the parts of a large output on all threads, while the caller's reads the next and writes the last.

use super::Result;
use rayon::prelude::*;

/// The most parts that are computed at once. It bounds the memory, and more threads would wait for the writer.
const WAVE: usize = 8;

/// Writes what is computed from each part, in order, up to the first fault. A single part starts no thread.
pub fn in_order<Part: Send, Piece: Send>(
    parts: impl IntoIterator<Item = Part>,
    compute: impl Fn(Part) -> Result<Piece> + Sync,
    mut write: impl FnMut(Piece) -> Result<()>,
) -> Result<()> {
    let mut parts = parts.into_iter().fuse();
    let mut wave: Vec<Part> = parts.by_ref().take(2).collect();
    if wave.len() < 2 || rayon::current_num_threads() == 1 {
        return wave.into_iter().chain(parts).try_for_each(|part| write(compute(part)?));
    }
    let mut ready: Vec<Result<Piece>> = Vec::new();
    while !wave.is_empty() {
        let earlier = std::mem::take(&mut ready);
        wave = rayon::in_place_scope(|scope| {
            scope.spawn(|_| ready = wave.into_par_iter().map(&compute).collect());
            earlier
                .into_iter()
                .try_for_each(|piece| write(piece?))
                .map(|()| parts.by_ref().take(WAVE.min(2 * rayon::current_num_threads())).collect())
        })?;
    }
    ready.into_iter().try_for_each(|piece| write(piece?))
}
