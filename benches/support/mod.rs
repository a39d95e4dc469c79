//! Timing and tables for the benchmarks.

#![allow(dead_code, reason = "each benchmark uses a part")]

use std::time::Instant;

/// The result, and the seconds that it took.
pub fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    let result = std::hint::black_box(work());
    (result, start.elapsed().as_secs_f64())
}

/// The least seconds of as many runs as start within `budget` seconds, and of one at least.
pub fn fastest<T>(budget: f64, mut work: impl FnMut() -> T) -> f64 {
    let (start, mut least) = (Instant::now(), f64::INFINITY);
    while least.is_infinite() || start.elapsed().as_secs_f64() < budget {
        least = least.min(timed(&mut work).1);
    }
    least
}

/// Starts a Markdown table.
pub fn header(titles: &[&str]) {
    println!("| {} |\n|{}", titles.join(" | "), " --- |".repeat(titles.len()));
}

/// Seconds to about three digits, in a unit that suits them.
pub fn duration(seconds: f64) -> String {
    let (number, unit) = match seconds {
        ..1e-3 => (1e6 * seconds, "µs"),
        ..1.0 => (1e3 * seconds, "ms"),
        _ => (seconds, "s"),
    };
    format!("{number:.*} {unit}", usize::from(number < 100.0) + usize::from(number < 10.0))
}
