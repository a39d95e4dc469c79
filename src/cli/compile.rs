//! `lorfsc compile`.

use super::settings::{MethodArguments, SpecArguments};
use super::streams::print;
use lorfsc::{Error, Program, jit};
use std::time::{Duration, Instant};

/// `--time` repeats an evaluation for this long, and at least this many times.
const TIMING: (Duration, usize) = (Duration::from_millis(300), 5);

const EXAMPLES: &str = "\
Examples:
  lorfsc compile heat.pde
  lorfsc compile heat.pde --emit terms
  lorfsc compile heat.pde --rank 30 --degree 30 --time";

#[derive(Clone, Copy, clap::ValueEnum)]
enum Stage {
    /// The equations as sums of products of one-axis factors
    Terms,
    /// The loss and its gradient in lorfsc's own IR
    Ir,
    /// Cranelift's IR
    Clif,
    /// The machine code
    Asm,
}

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(flatten)]
    spec: SpecArguments,
    /// Print one stage's text in place of the account
    #[arg(long, value_name = "STAGE")]
    emit: Option<Stage>,
    /// Print as JSON how long it takes to compile, and to evaluate one loss and gradient
    #[arg(long, conflicts_with = "emit")]
    time: bool,
    #[command(flatten)]
    method: MethodArguments,
}

pub fn run(arguments: &Arguments) -> Result<(), Error> {
    let (options, start) = (arguments.method.options(), Instant::now());
    let mut program = lorfsc::compile(&arguments.spec.read()?, &options)?;
    let compile_seconds = start.elapsed().as_secs_f64();
    print(&match arguments.emit {
        Some(Stage::Terms) => program.terms(),
        Some(Stage::Ir) => program.routine().to_string(),
        Some(Stage::Clif) => jit::clif(program.routine()),
        Some(Stage::Asm) => jit::assembly(program.routine()),
        None if arguments.time => serde_json::json!({
            "parameters": program.parameters(),
            "compile_seconds": compile_seconds,
            "evaluation_seconds": median_evaluation(program.as_mut()).as_secs_f64(),
        })
        .to_string(),
        None => program.account(),
    })
}

fn median_evaluation(program: &mut dyn Program) -> Duration {
    let (parameters, mut gradient) = (program.start(), vec![0.0; program.parameters()]);
    let (first, mut times) = (Instant::now(), Vec::new());
    while first.elapsed() < TIMING.0 || times.len() < TIMING.1 {
        let start = Instant::now();
        std::hint::black_box(program.value_and_gradient(&parameters, &mut gradient));
        times.push(start.elapsed());
    }
    times.sort();
    times[times.len() / 2]
}
