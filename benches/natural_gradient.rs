//! The cost of an empirical natural gradient step, and what choosing its points gains.
//!
//! `cargo bench --bench natural_gradient`

mod support;

use fastrand::Rng;
use lorfsc::basis::Piece;
use lorfsc::linalg::{self, Matrix};
use lorfsc::loss::grid::Patch;
use lorfsc::loss::sampled::{Functions, Points, Residual, Run, SampledLoss};
use lorfsc::model::{Sampler, Solution};
use lorfsc::optimize::natural::{Batch, NaturalGradient, ROUNDING, Tangents};
use lorfsc::tensor::{Sum, Tensor};
use lorfsc::{Sites, expr, rewrite};
use std::error::Error;
use std::process::ExitCode;

const NEVER: &dyn Fn() -> bool = &|| false;
const SEEDS: u64 = 5;

const NONLINEAR: &str = "axis x[1..5] in [0, 1] periodic\nfield u\nsin(u) - lap(u) = 1";
/// The shorter side of the Jacobian, and the longer ones.
const SHORT: usize = 105;
const LONG: [usize; 5] = [4200, 8400, 16_800, 33_600, 67_200];
/// The largest power of the longer side that counts as linear.
const LINEAR: f64 = 1.25;

/// A spike of width 0.01, which needs this degree for this error.
const SHARP: &str = "axis x in [0, 1] periodic\nfield u\nlet g = exp(-(sin(pi*(x - 0.3))/0.03)^2)\n\
                     u - 1e-4*u_xx = g - 1e-4*g_xx";
const DEGREE: usize = 140;
const ERROR: f64 = 1e-6;
const CANDIDATES: usize = 4000;

fn spike(x: f64) -> f64 {
    (-((std::f64::consts::PI * (x - 0.3)).sin() / 0.03).powi(2)).exp()
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    faer::set_global_parallelism(faer::Par::Seq);
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global()?;
    let (nonlinear, sharp) = (patch(NONLINEAR)?, patch(SHARP)?);
    let [nonlinear, sharp] = [&nonlinear, &sharp].map(|patch| Residual::new(patch).expect("it has no integral"));

    support::header(&["Longer side", &format!("P = {SHORT}"), &format!("S = {SHORT}")]);
    let times = LONG.map(|long| [step_time(&nonlinear, long, SHORT), step_time(&nonlinear, SHORT, long)]);
    for (long, [tall, wide]) in LONG.iter().zip(times) {
        println!("| {long} | {} | {} |", support::duration(tall), support::duration(wide));
    }
    let powers = [0, 1].map(|side| (times[4][side] / times[0][side]).ln() / (LONG[4] as f64 / LONG[0] as f64).ln());
    println!("| Fitted power | {:.2} | {:.2} |\n", powers[0], powers[1]);

    let [chosen, uniform] = [true, false].map(|chooses| {
        let mut counts: Vec<usize> = (0..SEEDS).map(|seed| points_needed(&sharp, chooses, seed)).collect();
        counts.sort_unstable();
        println!("{} points for an error of {ERROR:e}: {counts:?}", if chooses { " chosen" } else { "uniform" });
        counts[counts.len() / 2]
    });
    println!("ratio of the medians: {:.2}", chosen as f64 / uniform as f64);
    let holds = powers.iter().all(|&power| power <= LINEAR) && 2 * chosen <= uniform;
    Ok(if holds { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn patch(text: &str) -> Result<Patch, Box<dyn Error>> {
    let problem = lorfsc::parse(text)?.problem;
    let mut graph = problem.graph.clone();
    let residual = rewrite::expand(&mut graph, &problem, &[problem.equations[0].residual])?[0];
    Ok(Patch::new(&problem, &mut graph, residual)?)
}

fn fourier(axes: usize, degree: usize) -> Functions {
    let identity = Matrix::identity(2 * degree + 1, 2 * degree + 1);
    Functions { bases: vec![Piece::periodic(0.0, 1.0, degree).into(); axes], spaces: vec![vec![identity; axes]] }
}

fn uniform<'a>(residual: &'a Residual, functions: &Functions, count: usize, random: &mut Rng) -> SampledLoss<'a> {
    let coordinates = functions.bases.iter().map(|_| (0..count).map(|_| random.f64()).collect()).collect();
    SampledLoss::new(functions, [(residual, Points::plain(coordinates))])
}

/// The least seconds for the residual, its Jacobian and the step.
fn step_time(residual: &Residual, samples: usize, parameters: usize) -> f64 {
    let (functions, random) = (fourier(5, 10), &mut Rng::with_seed(0));
    let fields = [Tensor::Sum(Sum { factors: (0..5).map(|_| linalg::random(21, parameters / 105, random)).collect() })];
    let (loss, runs) = (uniform(residual, &functions, samples, random), Run::all(&fields, &[0, 1, 2, 3, 4], |_| 0));
    support::fastest(0.5, || {
        let batch = Batch::plain((0..samples).collect());
        let natural = NaturalGradient::at(batch, loss.jacobian(&fields, &runs), NEVER).expect("it is finite");
        natural.direction(&loss.residual(&fields), ROUNDING, NEVER)
    })
}

/// The fewest points, in steps of 3%, with which one step from zero reaches the error. The uniform ones are the
/// first of the candidates that the others are chosen from.
fn points_needed(residual: &Residual, chooses: bool, seed: u64) -> usize {
    let (functions, zero) =
        (fourier(1, DEGREE), [Tensor::Sum(Sum { factors: vec![Matrix::zeros(2 * DEGREE + 1, 1)] })]);
    let (pool, runs) =
        (uniform(residual, &functions, CANDIDATES, &mut Rng::with_seed(seed)), Run::all(&zero, &[0], |_| 0));
    let (jacobian, values) = (pool.jacobian(&zero, &runs), pool.residual(&zero));
    let tangents = Tangents::new(jacobian.as_ref(), NEVER).expect("it is finite");
    let order = match chooses {
        true => tangents.choose(&tangents.project(&values), CANDIDATES / 4, NEVER),
        false => (0..CANDIDATES).collect(),
    };
    let places: Vec<f64> = (0..2000).map(|point| f64::from(point) / 2000.0).collect();
    let truth: Vec<f64> = places.iter().map(|&x| spike(x)).collect();
    let suffices = |&count: &usize| {
        let rows = linalg::select_rows(jacobian.as_ref(), &order[..count]);
        let natural = NaturalGradient::at(Batch::plain(order[..count].to_vec()), rows, NEVER).expect("it is finite");
        let fields = Run::moved(&runs, &zero, -1.0, &natural.direction(&values, ROUNDING, NEVER).0);
        let solution = Solution { windows: vec![functions.state(&fields)] };
        let found = Sampler::new(&solution, &expr::Jet::of(0)).at(&Sites::grid(vec![places.clone()]));
        (linalg::column(&found) - linalg::column(&truth)).norm_l2() <= ERROR * linalg::norm(&truth)
    };
    let counts = std::iter::successors(Some(100), |count| Some(count + count / 33));
    counts.take_while(|&count| count <= order.len()).find(suffices).unwrap_or(CANDIDATES)
}
