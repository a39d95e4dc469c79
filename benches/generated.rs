//! Solves generated problems with known answers, and counts the right, the wrong, the refused and the unconverged.
//!
//! `cargo bench --bench generated -- --first 1000 --count 100`

#[path = "../tests/suite/generator/mod.rs"]
mod generator;
mod support;

use clap::Parser;
use generator::{Case, Generated, Method, Verdict};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use std::{fs, io, panic};

const METHODS: [(Method, &str); 4] = [
    (Method::Default, ""),
    (Method::Train, "--form train"),
    (Method::Sum, "--form sum"),
    (Method::Anagram, "--optimizer anagram"),
];
const VERDICTS: [&str; 4] = ["Right", "Wrong with exit 0", "Falsely refused", "Not converged"];

#[derive(Parser)]
struct Arguments {
    /// How many problems
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// The seed of the first
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// The time limit for each
    #[arg(long, default_value_t = 2.0)]
    seconds: f64,
    /// Print one problem's spec, options and truths, and solve nothing
    #[arg(long, value_name = "SEED")]
    show: Option<u64>,
    /// Write each spec as SEED.pde, and its options and truths as SEED.json, and solve nothing
    #[arg(long, value_name = "FOLDER")]
    write: Option<PathBuf>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> io::Result<ExitCode> {
    let Arguments { count, first, seconds, show, write, .. } = Arguments::parse();
    if let Some(seed) = show {
        let case = generator::numbered(seed);
        println!("{}# {}", case.text, facts(seed, &case));
    } else if let Some(folder) = write {
        fs::create_dir_all(&folder)?;
        (first..first + count).try_for_each(|seed| save(seed, &folder))?;
    } else if !holds(first..first + count, Duration::from_secs_f64(seconds)) {
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}

/// Its place in [`METHODS`].
fn method(seed: u64) -> usize {
    let own = Generated::new(seed).method;
    METHODS.iter().position(|(method, _)| *method == own).expect("every method is listed")
}

fn facts(seed: u64, case: &Case) -> serde_json::Value {
    let options: Vec<&str> = METHODS[method(seed)].1.split_whitespace().collect();
    json!({ "kind": case.kind, "options": options, "truths": case.truths })
}

fn save(seed: u64, folder: &Path) -> io::Result<()> {
    let case = generator::numbered(seed);
    fs::write(folder.join(format!("{seed}.pde")), &case.text)?;
    fs::write(folder.join(format!("{seed}.json")), facts(seed, &case).to_string())
}

/// Whether none is wrong and none is refused.
fn holds(seeds: impl Iterator<Item = u64>, patience: Duration) -> bool {
    let (mut counts, mut times) = ([[0; VERDICTS.len()]; METHODS.len()], Vec::new());
    for seed in seeds {
        let (case, method) = (generator::numbered(seed), method(seed));
        let (verdict, seconds) = support::timed(|| panic::catch_unwind(|| case.judge(Some(patience))));
        let (column, cause) = match verdict.unwrap_or_else(|_| Verdict::Refused("it panicked".into())) {
            Verdict::Right(evaluations) => {
                times.push((seconds, evaluations));
                (0, None)
            }
            Verdict::Wrong(cause) => (1, Some(cause)),
            Verdict::Refused(cause) => (2, Some(cause)),
            Verdict::Unconverged(cause) => (3, Some(cause)),
        };
        counts[method][column] += 1;
        if let Some(cause) = cause {
            println!("{}: seed {seed}, {:?}, {}: {cause}", VERDICTS[column], METHODS[method].0, case.kind);
        }
    }
    println!();
    support::header(&[&["Method"][..], &VERDICTS].concat());
    for ((method, _), counts) in METHODS.iter().zip(counts) {
        println!("| {method:?} | {} |", counts.map(|count| count.to_string()).join(" | "));
    }
    times.sort_by(|a, b| a.0.total_cmp(&b.0));
    if let Some(&(seconds, evaluations)) = times.get(times.len() / 2) {
        println!("\nThe median right answer takes {}, and {evaluations} evaluations.", support::duration(seconds));
    }
    counts.iter().all(|[_, wrong, refused, _]| wrong + refused == 0)
}
