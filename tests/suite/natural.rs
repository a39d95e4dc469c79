//! The empirical natural gradient, the choice of its points, and the kernels.

use crate::commands::Folder;
use crate::support::{problem, spec};
use fastrand::Rng;
use lorfsc::basis::{Basis, Piece};
use lorfsc::form::sampled::{Kernels, Kind};
use lorfsc::linalg::{self, Matrix};
use lorfsc::loss::grid::Patch;
use lorfsc::loss::sampled::{Density, Functions, Points, Residual, Run, SampledLoss};
use lorfsc::optimize::natural::{Batch, NaturalGradient, Pseudoinverse, ROUNDING, Tangents};
use lorfsc::solve::{Form, Optimizer};
use lorfsc::tensor::{Sum, Tensor};
use lorfsc::{Options, Sites, Solved, rewrite};

const NEVER: &dyn Fn() -> bool = &|| false;
const ROD: &str = "axis x in [0, 2]\nfield u\n-u_xx = exp(x)\nu = 0 on boundary";
const PLATE: &str = "axis x in [0, 2]\naxis y in [0, 1]\nfield u\nlap(u) = 0\nu = log((x + 1)^2 + y^2) on boundary";

/// The first equation of a spec over the unit box, and a random sum of rank 2 for its field.
fn model(text: &str, degree: usize) -> (Patch, Functions, Sum) {
    let (problem, mut random) = (problem(text), Rng::with_seed(1));
    let mut graph = problem.graph.clone();
    let residual = rewrite::expand(&mut graph, &problem, &[problem.equations[0].residual]).unwrap()[0];
    let (axes, size) = (problem.axes.len(), 2 * degree + 1);
    let functions = Functions {
        bases: vec![Piece::arc(0.0, 1.0, degree).into(); axes],
        spaces: vec![vec![Matrix::identity(size, size); axes]],
    };
    let factors = (0..axes).map(|_| linalg::random(size, 2, &mut random)).collect();
    (Patch::new(&problem, &mut graph, residual).unwrap(), functions, Sum { factors })
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    (linalg::column(a) - linalg::column(b)).norm_l2() / linalg::norm(b)
}

fn times(matrix: &Matrix, vector: &[f64]) -> Vec<f64> {
    (matrix * linalg::column(vector)).col_as_slice(0).to_vec()
}

/// A rule for the integral over a model's box, and its weights.
fn quadrature(bases: &[Basis]) -> (Sites, Vec<f64>) {
    let rules: Vec<_> = bases.iter().map(|basis| basis.rule(|piece| 4 * piece.degree)).collect();
    let volume: f64 = bases.iter().map(Basis::length).product();
    let weights = rules.iter().fold(vec![volume], |outer, rule| {
        outer.iter().flat_map(|first| rule.weights.iter().map(move |second| first * second)).collect()
    });
    (Sites::grid(rules.into_iter().map(|rule| rule.nodes).collect()), weights)
}

fn kernel(solved: &Solved, kind: Kind, is_initial: bool, point: &[f64], sites: &Sites) -> Vec<f64> {
    let mut kernels = Kernels::new(&solved.spec.problem, &solved.model.modes[0], is_initial, 0).unwrap();
    kernels.about(kind, point, sites).unwrap().remove(0).1
}

fn anagram(text: &str, options: Options) -> Solved {
    lorfsc::solve(spec(text), &Options { optimizer: Some(Optimizer::Anagram), ..options }).unwrap()
}

#[track_caller]
fn assert_solves(text: &str, tolerance: f64, options: Options) {
    let solved = anagram(text, Options { tolerance: Some(tolerance), ..options });
    assert!(solved.converged(), "{:?}", solved.obstacle);
    assert_eq!(solved.model.summary.optimizer, "anagram");
    let errors = solved.true_errors().unwrap();
    assert!(!errors.is_empty() && errors.iter().all(|error| error.rrmse <= tolerance), "{errors:?}");
}

#[test]
fn the_pseudoinverse_is_that_of_a_plain_svd() {
    let random = &mut Rng::with_seed(2);
    for (rows, columns, rank) in [(300, 140, 140), (140, 300, 140), (300, 140, 90), (140, 300, 90), (1, 5, 1)] {
        let mut matrix = linalg::random(rows, rank, random) * linalg::random(rank, columns, random);
        // The staircase that pieces leave, with its rows out of order.
        (0..rows / 2).for_each(|row| matrix.get_mut(2 * row, ..row % (columns / 2)).fill(0.0));
        let (right, svd) = (linalg::random(rows, 1, random), linalg::svd(matrix.as_ref()).unwrap());
        for cutoff in [1e-9, 0.1] {
            let kept = |k: usize| if svd.values[k] > cutoff * svd.values[0] { svd.values[k].recip() } else { 0.0 };
            let modes = svd.left.transpose() * &right;
            let expected =
                times(&svd.right, &(0..svd.values.len()).map(|k| kept(k) * modes[(k, 0)]).collect::<Vec<_>>());
            let inverse = Pseudoinverse::new(matrix.clone(), NEVER).unwrap();
            assert!(distance(&inverse.solve(right.col_as_slice(0), cutoff), &expected) < 1e-8);
            let range = &matrix * inverse.whitener(cutoff);
            assert!((range.transpose() * &range - Matrix::identity(range.ncols(), range.ncols())).norm_max() < 1e-8);
        }
    }
}

#[test]
fn the_jacobian_agrees_with_differences() {
    let text = "axis x[1..5] in [0, 1]\nfield u\nlap(u)/1000 + sin(u)*u(x[2] = 0.3) = exp(x[1]*x[4])";
    let ((patch, functions, sum), random) = (model(text, 2), &mut Rng::with_seed(3));
    let residual = Residual::new(&patch).unwrap();
    let points = Density::even(&residual, &functions.bases).draw(40, random);
    let loss = SampledLoss::new(&functions, [(&residual, points)]);
    for fields in [[Tensor::Train((&sum).into())], [Tensor::Sum(sum)]] {
        let runs = Run::all(&fields, &[0, 1, 3, 4], |_| 0);
        let direction = linalg::random(Run::parameters(&runs), 1, random).col_as_slice(0).to_vec();
        let [ahead, behind] = [1e-5, -1e-5].map(|step| loss.residual(&Run::moved(&runs, &fields, step, &direction)));
        let expected: Vec<f64> = ahead.iter().zip(behind).map(|(ahead, behind)| (ahead - behind) / 2e-5).collect();
        assert!(distance(&times(&loss.jacobian(&fields, &runs), &direction), &expected) < 1e-7);
    }
}

#[test]
fn the_step_tends_to_the_natural_gradient() {
    let (patch, functions, sum) = model("axis x[1..2] in [0, 1]\nfield u\nu + u^3 = exp(x[1]*x[2])", 2);
    let (residual, fields) = (Residual::new(&patch).unwrap(), [Tensor::Sum(sum)]);
    let runs = Run::all(&fields, &[0, 1], |_| 0);
    let linearized = |points: Points| {
        let loss = SampledLoss::new(&functions, [(&residual, points)]);
        (loss.jacobian(&fields, &runs), loss.residual(&fields))
    };
    // G⁺∇L by exact integrals, with a shift in place of the pseudoinverse.
    let (grid, weights) = quadrature(&vec![Piece::arc(0.0, 1.0, 8).into(); 2]);
    let roots = weights.iter().map(|weight| weight.sqrt()).collect();
    let (jacobian, values) = linearized(Points { coordinates: vec![grid.column(0), grid.column(1)], roots });
    let gram = jacobian.transpose() * &jacobian + Matrix::identity(20, 20) * 1e-12;
    let exact = linalg::least_squares(gram.as_ref(), (jacobian.transpose() * linalg::column(&values)).as_ref());
    let errors = [100, 3000, 90_000].map(|count| {
        let (rows, values) = linearized(Density::even(&residual, &functions.bases).draw(count, &mut Rng::with_seed(4)));
        let natural = NaturalGradient::at(Batch::plain((0..count).collect()), rows, NEVER).unwrap();
        let step = natural.direction(&values, ROUNDING, NEVER).0;
        distance(&times(&jacobian, &step), &times(&jacobian, exact.col_as_slice(0)))
    });
    assert!(errors[1] < errors[0] / 2.0 && errors[2] < errors[1] / 2.0 && errors[2] < 0.02, "{errors:?}");
}

#[test]
fn the_first_point_chosen_is_where_the_gradient_is() {
    let places: Vec<f64> = (0..500).map(|point| f64::from(point) / 500.0).collect();
    let jacobian = Basis::from(Piece::periodic(0.0, 1.0, 30)).values(&places, 0);
    let tangents = Tangents::new(jacobian.as_ref(), NEVER).unwrap();
    let gradient = tangents.project(&places.iter().map(|x| (-((x - 0.3) / 0.02).powi(2)).exp()).collect::<Vec<_>>());
    let (chosen, left) = tangents.span(&gradient, 12, &[], NEVER);
    assert_eq!(chosen[0], 150);
    assert!(linalg::norm(&left) < 0.05 * linalg::norm(&gradient));
    let mut many = tangents.choose(&gradient, 200, NEVER);
    many.sort_unstable();
    many.dedup();
    assert_eq!(many.len(), 200);
}

#[test]
fn random_points_find_a_peak_in_nine_axes() {
    let text = "axis x[1..9] in [0, 1]\nfield u\nu = exp(-200*sum((x[i] - 0.3)^2 for i in 1..9))";
    let ((patch, functions, mut sum), random) = (model(text, 4), &mut Rng::with_seed(5));
    sum.factors[0].fill(0.0);
    let (residual, fields) = (Residual::new(&patch).unwrap(), [Tensor::Sum(sum)]);
    let points = Density::following(&residual, &functions, &fields, &[], random).draw(8000, random);
    let found = SampledLoss::new(&functions, [(&residual, points)]).residual(&fields);
    let ratio = linalg::norm(&found) / (std::f64::consts::PI / 400.0).powf(9.0 / 4.0);
    assert!((0.8..1.25).contains(&ratio), "{ratio}");
}

#[test]
fn the_natural_kernel_projects_onto_the_tangent_space() {
    let solved = lorfsc::solve(spec(PLATE), &Options { tolerance: Some(1e-4), ..Options::default() }).unwrap();
    let ((sites, weights), [here, there]) =
        (quadrature(&solved.model.modes[0].windows[0].bases), [[0.4, 0.7], [0.6, 0.5]]);
    let integral =
        |a: &[f64], b: &[f64]| a.iter().zip(b).zip(&weights).map(|((a, b), weight)| a * b * weight).sum::<f64>();
    let at_here = Sites::point(&here);
    for is_initial in [false, true] {
        let natural = kernel(&solved, Kind::Nntk, is_initial, &here, &sites);
        // Both kernels about any point are tangent vectors, which a projection leaves as they are.
        for kind in [Kind::Ntk, Kind::Nntk] {
            let [tangent, value] = [&sites, &at_here].map(|sites| kernel(&solved, kind, is_initial, &there, sites));
            assert!((integral(&natural, &tangent) / value[0] - 1.0).abs() < 1e-6);
        }
    }
    let [u, value] = [&sites, &at_here].map(|sites| solved.evaluate("u", sites).unwrap());
    assert!((integral(&kernel(&solved, Kind::Nntk, false, &here, &sites), &u) / value[0] - 1.0).abs() < 1e-8);
}

#[test]
fn the_greens_function_tends_to_that_of_a_rod() {
    let places: Vec<f64> = (0..=200).map(|point| f64::from(point) / 100.0).collect();
    let known: Vec<f64> = places.iter().map(|&x| x.min(0.6) * (2.0 - x.max(0.6)) / 2.0).collect();
    let errors = [5, 20, 80].map(|degree| {
        let solved = lorfsc::solve(spec(ROD), &Options { degree: Some(degree), ..Options::default() }).unwrap();
        distance(&kernel(&solved, Kind::Green, false, &[0.6], &Sites::grid(vec![places.clone()])), &known)
    });
    assert!(errors[1] < errors[0] / 4.0 && errors[2] < errors[1] / 4.0 && errors[2] < 1e-3, "{errors:?}");
}

#[test]
fn it_marches_a_front() {
    let text = "axis x in [-4, 4]\ntime t in [0, 1]\nfield u\nlet g = 1 - tanh(x - t)\nu_t + u*u_x = u_xx/2\n\
                u = g at t = 0\nu = g on boundary\nexact u = g";
    assert_solves(text, 1e-5, Options::default());
}

#[test]
fn any_number_of_samples_gives_the_answer() {
    let text = format!("{PLATE}\nexact u = log((x + 1)^2 + y^2)");
    for samples in [40, 1000] {
        assert_solves(&text, 1e-5, Options { samples: Some(samples), ..Options::default() });
    }
}

const EXPONENTIAL: &str = "axis x[1..5] in [0, 1]\nfield u\nlet g = sum(x[i]^2 for i in 1..5)/5\n\
                           exp(u) - lap(u) = exp(g) - 2\nexact u = g\n";

#[test]
fn it_solves_in_many_axes_with_any_nonlinearity() {
    assert_solves(&format!("{EXPONENTIAL}u = g on boundary"), 1e-7, Options::default());
    let polynomial = "axis x[1..4] in [0, 1]\nfield u\nlet g = prod(cos(x[i]) for i in 1..4)\n\
                      u^3 - lap(u) = g^3 + 4*g\nu = g on boundary\nexact u = g";
    assert_solves(polynomial, 1e-8, Options { form: Some(Form::Sum), ..Options::default() });
}

#[test]
fn a_missing_condition_is_no_success() {
    let text = format!("{EXPONENTIAL}u = g at x[i] = 0 for i in 1..5\nu = g at x[i] = 1 for i in 2..5");
    let options = Options { optimizer: Some(Optimizer::Anagram), ..Options::default() };
    let fault = lorfsc::solve(crate::support::spec(&text), &options).unwrap_err().to_string();
    assert!(fault.contains("a condition on `u` is missing") && fault.contains("`x[1]`"), "{fault}");
}

#[test]
fn the_kernel_command_prints_and_draws() {
    let folder = Folder::new();
    folder.write("p.pde", PLATE);
    folder.run("solve p.pde --tol 1e-3", 0);
    let table = folder.run("kernel p.lorfs --kind green --at x=1,y=0.5 --grid 5", 0).0;
    assert_eq!((table.lines().next(), table.lines().count()), (Some("x,y,green"), 26));
    assert_eq!(folder.run("kernel p.lorfs --choose 30", 0).0.lines().count(), 31);
    folder.run("kernel p.lorfs --kind nntk --at x=1,y=0.5 --initial --grid 20 -o k.png", 0);
    assert!(folder.read("k.png").starts_with(b"\x89PNG"));
    assert!(folder.run("kernel p.lorfs --kind ntk --at x=1 --grid 5", 2).1.contains("no value for y"));
}
