//! How often a fit's standard error covers the truth, and how its time grows with the readings.
//!
//! `cargo bench --bench fit`

#[path = "../tests/suite/readings.rs"]
mod readings;

use readings::{DIFFUSIVITY, bar, bar_readings, csv, fit, standard_score, value};
use std::time::Instant;

fn main() {
    for (label, sigma) in [("noise estimated", ""), ("noise stated", "sigma 0.5")] {
        let scores: Vec<f64> = (0..100).map(|seed| standard_score(seed, sigma)).collect();
        let [one, two] = [1.0, 2.0].map(|width| scores.iter().filter(|score| score.abs() <= width).count());
        println!("{label}: of 100 data sets, {one} within one standard error and {two} within two");
    }
    for count in [100, 1_000, 10_000, 100_000] {
        let file = csv("x,t,T", bar_readings(count, 0.5, 0));
        let start = Instant::now();
        let solved = fit(&bar(""), &[file], &Default::default()).expect("the bar can be fitted");
        let (seconds, error) = (start.elapsed().as_secs_f64(), solved.model.summary.standard_errors[0].1);
        let score = (value(&solved, "D") - DIFFUSIVITY) / error;
        println!("{count:>9} readings: {seconds:6.3} s, standard error {error:.1e}, off by {score:+.1} of them");
    }
}
