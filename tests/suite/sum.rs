//! The plain sum's solver against known answers.

use crate::support::spec;
use lorfsc::form::sum;
use lorfsc::linalg;
use lorfsc::optimize::damped::Damped;
use lorfsc::optimize::lbfgs::{self, Settings};
use lorfsc::solve::{self, Ends, Form, Obstacle, Optimizer, Outcome};
use lorfsc::{Control, Diagnostic, Options, Sites};

fn options(tolerance: f64) -> Options {
    Options { tolerance: Some(tolerance), form: Some(Form::Sum), ..Options::default() }
}

fn attempt(text: &str, options: &Options) -> Result<Outcome, Diagnostic> {
    sum::solve(&spec(text).problem, options, &Control::default(), None)
}

/// Solves, and checks the estimate against the error from the spec's `exact` lines at random points.
fn check(text: &str, options: &Options) -> Outcome {
    let (spec, outcome) = (spec(text), attempt(text, options).unwrap());
    let (problem, mut rng) = (&spec.problem, fastrand::Rng::with_seed(7));
    let columns: Vec<Vec<f64>> =
        problem.axes.iter().map(|axis| (0..400).map(|_| axis.low + axis.length() * rng.f64()).collect()).collect();
    let (mut error, mut size) = (0.0, 0.0);
    for &(field, exact) in &spec.exact {
        let found = lorfsc::model::Sampler::new(&outcome.modes[0], &lorfsc::expr::Jet::of(field))
            .at(&Sites::points(columns.clone()));
        for (row, found) in found.into_iter().enumerate() {
            let truth =
                problem.data_at(&problem.graph.evaluator(exact), &columns.iter().map(|it| it[row]).collect::<Vec<_>>());
            (error, size) = (f64::hypot(error, found - truth), f64::hypot(size, truth));
        }
    }
    assert!(
        error / size <= 3.0 * outcome.estimate + 1e-13,
        "error {} against {}:\n{text}",
        error / size,
        outcome.estimate
    );
    outcome
}

fn converges(text: &str, options: &Options) {
    let outcome = check(text, options);
    assert_eq!(outcome.obstacle, None, "{text}");
    assert!(outcome.evaluations > 0 && outcome.estimate <= options.tolerance.unwrap());
}

const WAVE: &str = "axis x in [0, 1]\ntime t in [0, 1]\nfield u\nu_tt = 2*u_xx\nu = sin(pi*x) + sin(2*pi*x) at t = 0
    u_t = 0 at t = 0\nu = 0 on boundary\nexact u = sin(pi*x)*cos(sqrt(2)*pi*t) + sin(2*pi*x)*cos(sqrt(8)*pi*t)";

#[test]
fn linear_problems_in_many_axes_reach_ten_digits() {
    for text in [
        "axis x[1..6] in [0, 1] periodic\ntime t in [0, 2]\nfield u\nu_t + sum(i*diff(u, x[i]) for i in 1..6)/4 = 0.01*lap(u)
         u = sum(cos(2*pi*x[i]) for i in 1..6) at t = 0
         exact u = exp(-0.04*pi^2*t)*sum(cos(2*pi*(x[i] - i*t/4)) for i in 1..6)",
        "axis x[1..5] in [-1, 2]\nfield u\nlet g = prod(exp(0.3*x[i])*cos(x[i]/2) for i in 1..5)
         let k = 2 + sum(sin(x[i]) for i in 1..5)/5\ndiv(k*grad(u)) = div(k*grad(g))\nu = g on boundary\nexact u = g",
        "axis x[1..4] in [0, 1e-6]\nfield u\nlet g = 3e8 + 2e7*sum(exp(1e6*x[i]) for i in 1..4)
         -lap(u) + 1e12*u = -lap(g) + 1e12*g\ndn(u) + 5e5*u = dn(g) + 5e5*g on boundary\nexact u = g",
        "axis x[1..3] in [0, pi]\ntime t in [0, 1]\ncomplex field psi\nlet g = prod(sin(x[i]) for i in 1..3)
         im*psi_t = -lap(psi)\npsi = g at t = 0\npsi = 0 on boundary\nexact psi = g*exp(-3*im*t)",
        "axis x in [0, 1]\naxis y[1..2] in [0, 1] periodic\nfield u\ndiv(if(x < 0.5, 1, 10)*grad(u)) = 0\nu = x on boundary
         exact u = if(x < 0.5, x, 0.5 + (x - 0.5)/10)/0.55",
    ] {
        converges(text, &options(1e-10));
    }
}

#[test]
fn nonlinear_problems_converge_from_nothing() {
    let logistic = "axis x[1..4] in [-1, 1]\ntime t in [0, 0.5]\nfield u\nlet h = exp(-sum(x[i]^2 for i in 1..4))
        u_t = u*(1 - u)\nu = h at t = 0\nexact u = h*exp(t)/(1 + h*(exp(t) - 1))";
    converges(logistic, &options(1e-5));
    let cubic = "axis x[1..4] in [0, 1]\nfield u\nlet g = prod(sin(pi*x[i])*exp(x[i]/3) for i in 1..4)
        -lap(u) + 10*u^3 = -lap(g) + 10*g^3\nu = 0 on boundary\nexact u = g";
    converges(cubic, &options(1e-9));
}

#[test]
fn a_guess_picks_the_branch() {
    for sign in [1, -1] {
        let text = format!(
            "axis x[1..3] in [0, 1]\nfield u\nguess u = {sign}\nu^2 = exp(x[1] + x[3])\nexact u = {sign}*exp((x[1] + x[3])/2)"
        );
        converges(&text, &options(1e-8));
    }
}

#[test]
fn data_that_do_not_separate_are_approximated() {
    let text =
        "axis x in [0, 1]\naxis y in [0, 1]\nfield u\nlet g = sin(x*y + 1)\n-lap(u) + exp(x*y)*u = -lap(g) + exp(x*y)*g
        u = g on boundary\nexact u = g";
    converges(text, &options(1e-6));
}

#[test]
fn the_fixed_settings_and_both_optimizers_work() {
    let lbfgs = Options { optimizer: Some(Optimizer::Lbfgs), ..options(1e-6) };
    converges(WAVE, &lbfgs);
    converges(WAVE, &Options { ends: Some(Ends::Window), ..options(1e-4) });
    assert!(attempt(WAVE, &Options { ends: Some(Ends::Window), stretch: Some(1.001), ..options(1e-4) }).is_err());
    let fixed = Options { rank: Some(5), degree: Some(14), stretch: Some(2.0), penalty: Some(100.0), ..lbfgs };
    let outcome = check(WAVE, &Options { tolerance: Some(1e-3), ..fixed });
    let state = &outcome.modes[0].windows[0];
    assert_eq!((outcome.obstacle, state.fields[0].rank()), (None, 5));
    assert!(state.bases.iter().all(|basis| (basis.pieces[0].degree, basis.pieces[0].stretch) == (14, 2.0)));
}

const LOGISTIC: &str = "axis x in [-1, 1] periodic\ntime t in [0, 1]\nfield u\nlet h = exp(-7*x^2)
    u_t = 4*u*(1 - u)\nu = h at t = 0\nexact u = h*exp(4*t)/(1 + h*(exp(4*t) - 1))";

fn the_papers_way(tolerance: f64) -> Options {
    Options { optimizer: Some(Optimizer::Lbfgs), rank: Some(24), degree: Some(28), ..options(tolerance) }
}

#[test]
fn a_fixed_degree_resolves_a_kink_that_grows() {
    converges(LOGISTIC, &the_papers_way(1e-4));
}

#[test]
fn coarsely_projected_data_end_the_solve_and_take_the_blame() {
    let outcome = check(LOGISTIC, &Options { projection_degree: Some(4), ..the_papers_way(1e-6) });
    assert!(format!("{:?}", outcome.obstacle).contains("projected") && outcome.evaluations < 3000);
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    let screened = "axis x[1..4] in [0, 2*pi] periodic\nfield u\nu - lap(u)/10 = prod(exp(cos(x[i])) for i in 1..4)";
    let anagram = Options { optimizer: Some(Optimizer::Anagram), ..options(1e-2) };
    for (text, options) in [(LOGISTIC, the_papers_way(1e-2)), (screened, options(1e-6)), (screened, anagram)] {
        let [one, three] = [1, 3].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let outcome = pool.install(|| solve::solve(&spec(text).problem, &options, &Control::default()).unwrap());
            (outcome.residual.to_bits(), outcome.estimate.to_bits(), outcome.evaluations)
        });
        assert_eq!(one, three, "{options:?}");
    }
}

#[test]
fn settings_that_are_too_low_give_an_honest_estimate() {
    let asked = options(1e-8);
    for low in [
        Options { rank: Some(1), ..asked.clone() },
        Options { degree: Some(4), ..asked.clone() },
        Options { projection_degree: Some(3), ..asked },
    ] {
        assert!(matches!(check(WAVE, &low).obstacle, Some(Obstacle::Cause(_))), "{low:?}");
    }
}

#[test]
fn a_faint_growing_mode_does_not_hide_behind_a_small_residual() {
    for (faint, rate, tolerance) in [(1e-4, 15.0, 1e-4), (1e-9, 28.0, 1e-5)] {
        let text = format!(
            "axis x[1..3] in [0, 1]\ntime t in [0, 1]\nfield u\nlet mode(k) = prod(sin(k*pi*x[i]) for i in 1..3)
let g = {faint}*mode(1)*exp(({rate} - 0.3*pi^2)*t) + mode(4)*exp(({rate} - 4.8*pi^2)*t)
u_t = 0.1*lap(u) + {rate}*u\nu = g at t = 0\nu = 0 on boundary\nexact u = g"
        );
        check(&text, &options(tolerance));
    }
}

#[test]
fn a_faint_short_wave_that_grows_is_not_missed() {
    let text = "axis x in [0, 2*pi] periodic\ntime t in [0, 20]\nfield u\nu_t = -u_xx/72 - u_xxxx/12^4
        u = 1 + 1e-8*cos(12*x) at t = 0\nexact u = 1 + 1e-8*cos(12*x)*exp(t)";
    check(text, &options(1e-4));
}

#[test]
fn ill_posed_problems_never_converge() {
    let cube = "axis x[1..3] in [0, 1]\nfield u\n";
    for (text, cause) in [
        (format!("{cube}lap(u) = prod(cos(pi*x[i]) for i in 1..3)\ndn(u) = 0 on boundary"), "any constant"),
        (format!("{cube}lap(u) + 6*pi^2*u = prod(sin(pi*x[i]) for i in 1..3)\nu = 0 on boundary"), "singular"),
        (format!("{cube}lap(u) = 1\ndn(u) = 0 on boundary"), "no solution"),
        (format!("{cube}u = x[1]\nu = 5"), "conflict"),
        (
            "axis x in [0, 1]\ntime t in [0, 1]\nfield u\nu_t = u_xx\nu = x at t = 0\nu = 0 at x = 0".to_owned(),
            "missing",
        ),
    ] {
        let (Err(fault) | Ok(Outcome { obstacle: Some(Obstacle::Cause(fault)), .. })) = attempt(&text, &options(1e-8))
        else {
            panic!("it converged:\n{text}");
        };
        assert!(format!("{fault:?}").contains(cause), "{fault:?}\n{text}");
    }
}

#[test]
fn a_stopped_solve_returns_a_model() {
    let mut control = Control::default();
    let interrupt = control.interrupt.clone();
    control.observer = Some(Box::new(move |_| interrupt.store(true, std::sync::atomic::Ordering::Relaxed)));
    let outcome = sum::solve(&spec(WAVE).problem, &options(1e-8), &control, None).unwrap();
    assert_eq!((outcome.obstacle, outcome.modes[0].windows.len()), (Some(Obstacle::Stopped), 1));
}

#[test]
fn a_damped_solve_of_many_panels_inverts_its_matrix() {
    let (size, random) = (450, &mut fastrand::Rng::with_seed(0));
    let (root, x) = (linalg::random(2 * size, size, random), linalg::random(size, 1, random));
    let matrix = root.transpose() * &root;
    let found = Damped::new(matrix.clone()).factor(&mut 0.0).unwrap().solve((matrix * &x).col_as_slice(0));
    assert!((linalg::column(&found) - &x).norm_l2() < 1e-11 * x.norm_l2());
}

#[test]
fn lbfgs_goes_on_by_slopes_where_values_are_noise() {
    // Rosenbrock's valley, lifted so that its last eight digits are lost.
    let valley = |x: &[f64], gradient: &mut [f64]| {
        let (across, along) = (x[1] - x[0] * x[0], 1.0 - x[0]);
        gradient.copy_from_slice(&[-400.0 * across * x[0] - 2.0 * along, 200.0 * across]);
        1e8 + 100.0 * across * across + along * along
    };
    let (mut x, mut left) = ([-1.2, 1.0], 100);
    lbfgs::minimize(valley, &mut x, &Settings { precondition: &<[f64]>::to_vec, history: 5, noise: 1e-7 }, |_, _| {
        left -= 1;
        left > 0
    });
    assert!(x.iter().all(|x| (x - 1.0).abs() < 1e-12), "{x:?}");
}
