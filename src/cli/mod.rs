//! The command line: arguments, progress and printing. All the work is the library's.

mod compile;
mod eval;
mod export;
mod kernel;
mod plot;
mod progress;
mod selection;
mod settings;
mod signals;
mod solve;
mod streams;
mod summary;
mod watchdog;

use clap::{CommandFactory, Parser, Subcommand};
use lorfsc::Error;
use std::io::{self};
use std::process::ExitCode;
use std::time::Instant;
use streams::{complain, print};

const FAULT: u8 = 1;
const USAGE: u8 = 2;
const NOT_CONVERGED: u8 = 3;

const EXAMPLES: &str = "\
Examples:
  lorfsc solve heat.pde --plot heat.png
  lorfsc eval heat.lorfs --at x=0.5,t=1
  lorfsc export heat.lorfs --grid 200 -o heat.npz

Exit status:
  0  Done; for solve, the error estimate is within the tolerance
  1  The spec, a file or the problem itself is at fault
  2  Wrong usage
  3  solve did not reach the tolerance, and saved its best model";

/// Compiles a partial differential equation to machine code and solves it, in 1 to 100 axes
#[derive(Parser)]
#[command(name = "lorfsc", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Use this many threads [default: one a core]
    #[arg(long, global = true, value_name = "N", value_parser = settings::count(1..=1024))]
    threads: Option<usize>,
}

#[derive(Subcommand)]
enum Command {
    /// Print a problem as it was understood, or its errors
    #[command(after_help = "Example:\n  lorfsc check heat.pde --set nu=0.1")]
    Check(settings::SpecArguments),
    /// Compile a problem's loss and gradient, and print what was built
    Compile(compile::Arguments),
    /// Solve a problem, save its model and print a summary
    Solve(solve::Arguments),
    /// Print a model's fields, or any expression of them, as CSV
    Eval(eval::Arguments),
    /// Draw a model as PNG or SVG, or over time as an animated GIF
    Plot(plot::Arguments),
    /// Write a model for NumPy, ParaView or a spreadsheet
    Export(export::Arguments),
    /// Print or draw a model's tangent kernels or Green's function about a point
    Kernel(kernel::Arguments),
    /// Print a script that completes these commands in a shell
    #[command(after_help = "Example:\n  source <(lorfsc completions bash)")]
    Completions { shell: clap_complete::Shell },
}

pub fn run() -> ExitCode {
    let (start, Arguments { command, threads }) = (Instant::now(), Arguments::parse());
    let status = threads.map_or(Ok(()), start_threads).and_then(|()| dispatch(command, start));
    status.unwrap_or_else(|error| match error {
        Error::Write { cause, .. } if cause.kind() == io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        error => {
            complain(&error);
            ExitCode::from(if matches!(error, Error::Usage(_)) { USAGE } else { FAULT })
        }
    })
}

/// Without `--threads`, the pool starts when it is first needed.
fn start_threads(count: usize) -> Result<(), Error> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(count).use_current_thread();
    pool.build_global().map_err(|cause| Error::Usage(format!("cannot start {count} threads: {cause}")))
}

fn dispatch(command: Command, start: Instant) -> Result<ExitCode, Error> {
    let done = |()| ExitCode::SUCCESS;
    if !matches!(command, Command::Solve(_)) {
        signals::watch(None);
    }
    match command {
        Command::Check(spec) => spec.read().and_then(|spec| print(&understood(&spec))).map(done),
        Command::Compile(arguments) => compile::run(&arguments).map(done),
        Command::Solve(arguments) => solve::run(&arguments, start),
        Command::Eval(arguments) => eval::run(&arguments).map(done),
        Command::Plot(arguments) => plot::run(&arguments).map(done),
        Command::Export(arguments) => export::run(&arguments).map(done),
        Command::Kernel(arguments) => kernel::run(&arguments).map(done),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "lorfsc", &mut script);
            print(&String::from_utf8_lossy(&script)).map(done)
        }
    }
}

/// What `check` prints.
fn understood(spec: &lorfsc::Spec) -> String {
    let files: String = spec.data_files().iter().map(|account| format!("\n{account}")).collect();
    format!("{}{files}", spec.problem)
}
