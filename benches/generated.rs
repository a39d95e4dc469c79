//! Solves generated problems with known answers, and counts how many converge and how many are wrong.
//!
//! `cargo bench --bench generated -- --count 100`

#[path = "../tests/suite/generator.rs"]
mod generator;
mod support;

use clap::Parser;
use generator::Verdict;
use std::process::ExitCode;
use std::time::Duration;

#[derive(Parser)]
struct Arguments {
    /// How many problems
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// The number of the first
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// The time limit for each
    #[arg(long, default_value_t = 60.0)]
    seconds: f64,
    /// Print the specs, and solve nothing
    #[arg(long)]
    show: bool,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let (mut times, mut failed, mut wrong) = (Vec::new(), 0, 0);
    for seed in arguments.first..arguments.first + arguments.count {
        let (problem, text) = generator::numbered(seed);
        if arguments.show {
            println!("{text}");
            continue;
        }
        let patience = Some(Duration::from_secs_f64(arguments.seconds));
        let (verdict, seconds) = support::timed(|| std::panic::catch_unwind(|| generator::judge(&text, patience)));
        let verdict = verdict.unwrap_or_else(|_| Verdict::Failed("panicked".into()));
        match verdict {
            Verdict::Converged(_) => {
                times.push(seconds);
                continue;
            }
            Verdict::Failed(_) => failed += 1,
            Verdict::Wrong(_) => wrong += 1,
        }
        println!(
            "# Problem {seed}, {:?} in {} axes, {seconds:.2} s: {verdict}\n{text}",
            problem.family,
            problem.axes()
        );
    }
    times.sort_by(f64::total_cmp);
    if !arguments.show {
        println!("{} converged, {failed} did not, {wrong} claimed a tolerance that they missed", times.len());
    }
    if let Some(slowest) = times.last() {
        println!("seconds to converge: median {:.3}, slowest {slowest:.3}", times[times.len() / 2]);
    }
    if wrong == 0 && 100 * failed <= arguments.count { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
