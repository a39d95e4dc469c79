//! Made-up measurements for the tests and the benchmark of fitting.

use lorfsc::problem::{Source, Spec};
use lorfsc::{Error, Options, Solved, Value};
use std::f64::consts::{PI, TAU};

pub const DIFFUSIVITY: f64 = 1.3e-6;

/// A bar that cools from two sine waves, in SI units. `sigma` is the end of its `observe` line.
pub fn bar(sigma: &str) -> String {
    format!(
        "axis x in [0, 0.1]; time t in [0, 600]; field T; unknown D; observe T from \"0.csv\" {sigma}
         T_t = D*T_xx; T = 20 + 80*sin(pi*x/0.1) + 15*sin(3*pi*x/0.1) at t = 0; T = 20 on boundary"
    )
}

pub fn temperature(diffusivity: f64, x: f64, t: f64) -> f64 {
    let wave = |k: f64| (k * x).sin() * (-diffusivity * k * k * t).exp();
    20.0 + 80.0 * wave(10.0 * PI) + 15.0 * wave(30.0 * PI)
}

/// Rows of `x`, `t` and `T` at random places in the bar.
pub fn bar_readings(count: usize, noise: f64, seed: u64) -> Vec<[f64; 3]> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut row = || {
        let (x, t) = (0.1 * random.f64(), 600.0 * random.f64());
        [x, t, temperature(DIFFUSIVITY, x, t) + noise * normal(&mut random)]
    };
    (0..count).map(|_| row()).collect()
}

pub fn normal(random: &mut fastrand::Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (TAU * random.f64()).cos()
}

pub fn csv<const N: usize>(header: &str, rows: impl IntoIterator<Item = [f64; N]>) -> String {
    rows.into_iter().fold(format!("{header}\n"), |text, row| text + &row.map(|x| format!("{x:e}")).join(",") + "\n")
}

/// Solves a spec whose statements may also be parted by semicolons. Its files are `0.csv`, `1.csv` and so on.
pub fn fit(text: &str, files: &[String], options: &Options) -> Result<Solved, Error> {
    let mut source = Source::from_text("fit.pde", text.replace(';', "\n"));
    source.files.extend(files.iter().enumerate().map(|(k, file)| (format!("{k}.csv"), file.clone().into_bytes())));
    let spec = Spec::parse(source.clone()).unwrap_or_else(|errors| panic!("{}", source.render(&errors)));
    lorfsc::solve(spec, options)
}

pub fn value(solved: &Solved, name: &str) -> f64 {
    match solved.values().into_iter().find(|(own, _)| own == name) {
        Some((_, Value::Number(number))) => number,
        other => panic!("no number `{name}`: {other:?}"),
    }
}

/// How many standard errors the bar's fitted diffusivity lies from the truth, for 60 noisy readings.
pub fn standard_score(seed: u64, sigma: &str) -> f64 {
    let solved = fit(&bar(sigma), &[csv("x,t,T", bar_readings(60, 0.5, seed))], &Options::default()).unwrap();
    assert!(solved.converged(), "seed {seed}: {:?}", solved.obstacle);
    (value(&solved, "D") - DIFFUSIVITY) / solved.model.summary.standard_errors[0].1
}
