//! Each call of the library, on one thread, with a small model and a large one.

use crate::support::{duration, fastest, header};
use crate::workspace::{REPEATS, Workspace};
use lorfsc::{Options, Sites, Solved};

const SPECS: [&str; 2] = ["heat", "kuramoto-sivashinsky"];

/// A solved spec, and sites in its box.
struct Case {
    path: std::path::PathBuf,
    solved: Solved,
    point: Sites,
    points: Sites,
    grid: Sites,
}

type Call = fn(&Case) -> Result<(), lorfsc::Error>;

const CALLS: &[(&str, Call)] = &[
    ("`read`", |case| lorfsc::read(case.path.with_extension("pde"), &[]).map(drop)),
    ("`compile`", |case| lorfsc::compile(&case.solved.spec, &Options::default()).map(drop)),
    ("`solve`", |case| lorfsc::solve(case.solved.spec.clone(), &Options::default()).map(drop)),
    ("`save`", |case| case.solved.save(&case.path)),
    ("`load`", |case| Solved::load(&case.path).map(drop)),
    ("`evaluate` at one point", |case| case.solved.evaluate("u", &case.point).map(drop)),
    ("`evaluate` at a million points", |case| case.solved.evaluate("u", &case.points).map(drop)),
    ("`evaluate` on a 1000 × 1000 grid", |case| case.solved.evaluate("u", &case.grid).map(drop)),
    ("`quantity` of `integral(u^2, x, t)`", |case| case.solved.mode(1)?.quantity("integral(u^2, x, t)").map(drop)),
];

pub fn print(workspace: &Workspace) {
    let cases = SPECS.map(|name| Case::new(workspace.model(&format!("{name}.lorfs"))));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("a thread starts");
    header(&["Call", &format!("`{}`", SPECS[0]), &format!("`{}`", SPECS[1])]);
    for (name, call) in CALLS.iter().filter(|(name, _)| workspace.wants(name)) {
        let time = |case: &Case| pool.install(|| duration(fastest(REPEATS, || call(case).expect("the call succeeds"))));
        println!("| {name} | {} |", cases.each_ref().map(time).join(" | "));
    }
}

impl Case {
    fn new(path: std::path::PathBuf) -> Self {
        let (solved, mut random) = (Solved::load(&path).expect("the model loads"), fastrand::Rng::with_seed(0));
        let mut columns = |count: usize| -> Vec<Vec<f64>> {
            let axes = solved.spec.problem.axes.iter();
            axes.map(|axis| (0..count).map(|_| axis.low + random.f64() * axis.length()).collect()).collect()
        };
        let (point, points, mut lines) = (Sites::points(columns(1)), Sites::points(columns(1_000_000)), columns(1000));
        lines.iter_mut().for_each(|line| line.sort_by(f64::total_cmp));
        Self { path, solved, point, points, grid: Sites::grid(lines) }
    }
}
