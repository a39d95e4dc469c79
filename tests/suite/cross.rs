use crate::support::spec;
use lorfsc::basis::Rule;
use lorfsc::project::cross::{self, Cross, Fibers, Goal, Pointwise};

const NODES: usize = 25;

/// The cross approximation of an expression on midpoints of the unit box in six axes.
fn approximate(text: &str, tolerance: f64) -> Result<Cross, Vec<f64>> {
    let mut spec = spec("axis x[1..6] in [0, 1]\n field u\n u = 0");
    let expr = spec.expression(text).unwrap()[0];
    let problem = &spec.problem;
    let nodes = (0..NODES).map(|k| (k as f64 + 0.5) / NODES as f64).collect();
    let rules = vec![Rule { nodes, weights: vec![1.0 / NODES as f64; NODES] }; 6];
    let function = Pointwise::new(&problem.graph, problem, expr, &[]).unwrap();
    let landmarks = cross::landmarks(&problem.graph, problem, expr).unwrap();
    let goal = Goal { tolerance, largest_rank: 40, landmarks: &landmarks, stopped: &|| false };
    cross::interpolate(&rules, |fibers: &Fibers| function.on(&rules, &[], fibers), &goal)
}

fn value(cross: &Cross, index: &[usize]) -> f64 {
    cross.train.entry(index) * (NODES as f64).powi(3)
}

#[test]
fn a_ridge_is_right_at_points_that_were_never_sampled() {
    let cross = approximate("1/(1 + sum(x[i] for i in 1..6))", 1e-10).unwrap();
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..200 {
        let index: Vec<usize> = (0..6).map(|_| random.usize(..NODES)).collect();
        let sum: f64 = index.iter().map(|&k| (k as f64 + 0.5) / NODES as f64).sum();
        assert!((value(&cross, &index) * (1.0 + sum) - 1.0).abs() < 1e-8 && cross.error < 1e-10);
    }
}

#[test]
fn a_peak_on_one_node_in_a_hundred_million_is_found() {
    let cross = approximate("1 + 1000*sech(1e5*sum((x[i] - 0.7)^2 for i in 1..6))", 1e-8).unwrap();
    assert!((value(&cross, &[17; 6]) - 1001.0).abs() < 1e-6 && (value(&cross, &[16; 6]) - 1.0).abs() < 1e-6);
}

#[test]
fn every_peak_of_one_function_is_found() {
    let wells = "(x[1] - 0.14)^2*(x[1] - 0.5)^2*(x[1] - 0.9)^2 + sum((x[i] - x[1])^2 for i in 2..6)";
    let cross = approximate(&format!("1 + 1000*exp(-1e7*({wells}))"), 1e-8).unwrap();
    assert!([3, 12, 22].iter().all(|&node| (value(&cross, &[node; 6]) - 1001.0).abs() < 1e-6));
}

#[test]
fn a_rank_out_of_reach_shows_in_the_error_and_a_bad_value_has_a_place() {
    assert!(approximate("sin(200*prod(1 + x[i]*x[7-i] for i in 1..3))", 1e-8).unwrap().error > 0.1);
    let place = approximate("sqrt(sum(x[i] for i in 1..6) - 0.5)", 1e-8).err().unwrap();
    assert!(place.iter().sum::<f64>() < 0.5);
}
