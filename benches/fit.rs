//! How often a fit's standard error covers the truth, and how its time grows with the readings.
//!
//! `cargo bench --bench fit`

#[path = "../tests/suite/readings.rs"]
mod readings;
mod support;

use readings::{DIFFUSIVITY, bar, bar_readings, csv, fit, standard_score, value};
use support::{duration, header, timed};

fn main() {
    header(&["Noise, in 100 data sets of 60 readings", "Truth within one standard error", "Within two"]);
    for (label, sigma) in [("Estimated", ""), ("Stated", "sigma 0.5")] {
        let scores: Vec<f64> = (0..100).map(|seed| standard_score(seed, sigma)).collect();
        let [one, two] = [1.0, 2.0].map(|width| scores.iter().filter(|score| score.abs() <= width).count());
        println!("| {label} | {one} | {two} |");
    }
    println!();
    header(&["Readings", "Time", "Standard error", "Error in standard errors"]);
    for count in [100, 1_000, 10_000, 100_000] {
        let file = csv("x,t,T", bar_readings(count, 0.5, 0));
        let (solved, seconds) = timed(|| fit(&bar(""), &[file], &Default::default()).expect("the bar can be fitted"));
        let error = solved.model.summary.standard_errors[0].1;
        let score = (value(&solved, "D") - DIFFUSIVITY) / error;
        println!("| {count} | {} | {error:.1e} | {score:+.1} |", duration(seconds));
    }
}
