//! The compiled routines' operations a second on one thread, as a share of what one core can do.
//!
//! Operations are counted from the IR: each of a kernel's at each point, be it a sum or a sine, and two for each term
//! of a matrix product. The IR has no count for a grid's transforms, so of a grid only the kernels are timed.

use crate::support::{fastest, header};
use crate::workspace::{REPEATS, Workspace};
use lorfsc::jit::Compiled;
use lorfsc::program::{Layout, Memory, Routine, Step};
use lorfsc::{Options, Program};
use pulp::{Arch, Simd, WithSimd};
use std::hint::black_box;

/// Plain sums at the paper's rank and degree, and grids on their first mesh.
const SUMS: [&str; 4] = ["convection", "reaction", "convection9", "reaction9"];
const GRIDS: [&str; 3] = ["kdv", "cavity", "navier-stokes"];
const PAPER: usize = 30;

pub fn print(workspace: &Workspace) {
    let peak = peak();
    println!("The peak of one core is {:.1} GFLOP/s.\n", peak / 1e9);
    header(&["Routine", "Steps", "Operations", "GFLOP/s", "Share of the peak"]);
    let fixed = Options { rank: Some(PAPER), degree: Some(PAPER), ..Options::default() };
    let sums = SUMS.map(|name| (name, "plain sum", fixed.clone()));
    let grids = GRIDS.map(|name| (name, "grid", Options::default()));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("a thread starts");
    for (name, form, options) in sums.into_iter().chain(grids).filter(|(name, ..)| workspace.wants(name)) {
        let row = |steps: &str, operations: usize, seconds: f64| {
            let (count, rate) = (operations as f64, operations as f64 / seconds);
            println!("| `{name}`, {form} | {steps} | {count:.1e} | {:.1} | {:.0}% |", rate / 1e9, 100.0 * rate / peak);
        };
        pool.install(|| {
            let spec = lorfsc::read(workspace.path(&format!("{name}.pde")), &[]).expect("the spec is valid");
            let mut program = lorfsc::compile(&spec, &options).expect("the spec compiles");
            if program.routine().steps().iter().all(|step| !matches!(step, Step::Apply(_))) {
                row("Loss and gradient", program.routine().cost(), whole(program.as_mut()));
            }
            let kernels = pointwise(program.routine());
            row("Pointwise kernels alone", kernels.cost(), alone(kernels));
        });
    }
}

fn whole(program: &mut dyn Program) -> f64 {
    let (parameters, mut gradient) = (program.start(), vec![0.0; program.parameters()]);
    fastest(REPEATS, || program.value_and_gradient(&parameters, &mut gradient))
}

/// The steps whose machine code lorfsc emits. The others call faer and rustfft.
fn pointwise(routine: &Routine) -> Routine {
    let mut kernels = Routine::default();
    routine.steps().iter().filter(|step| matches!(step, Step::Map(_))).for_each(|step| kernels.push(step.clone()));
    kernels
}

/// On random numbers, since the steps that would fill its inputs are left out.
fn alone(routine: Routine) -> f64 {
    let (mut layout, mut random) = (Layout::default(), fastrand::Rng::with_seed(0));
    let all = layout.buffer(routine.extent());
    let (mut memory, compiled) = (Memory::new(&layout), Compiled::new(routine));
    memory[all].fill_with(|| 0.5 + random.f64());
    fastest(REPEATS, || compiled.run(&mut memory))
}

/// The operations a second of independent fused multiply-adds on the widest registers, with no loads.
fn peak() -> f64 {
    let operations = Arch::new().dispatch(Chains);
    operations as f64 / fastest(REPEATS, || Arch::new().dispatch(Chains))
}

struct Chains;

impl WithSimd for Chains {
    /// The operations done.
    type Output = usize;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> usize {
        /// Enough to hide the latency of two or three units, and few enough for sixteen registers.
        const CHAINS: usize = 12;
        const ROUNDS: usize = 1 << 20;
        let (factor, term) = (simd.splat_f64s(black_box(0.5)), simd.splat_f64s(black_box(1.0)));
        let mut chains = black_box([term; CHAINS]);
        for _ in 0..ROUNDS {
            for chain in &mut chains {
                *chain = simd.mul_add_e_f64s(*chain, factor, term);
            }
        }
        black_box(chains);
        2 * S::F64_LANES * CHAINS * ROUNDS
    }
}
