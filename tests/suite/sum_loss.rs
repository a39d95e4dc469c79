//! The plain sum's compiled loss against the paper's closed form, differences, and its other contraction.

use crate::support::{problem, snapshot};
use fastrand::Rng;
use lorfsc::Options;
use lorfsc::Program as _;
use lorfsc::basis::Piece;
use lorfsc::form::sum::{Program, compile, compile_by};
use lorfsc::jit;
use lorfsc::linalg::{self, Matrix, dot};
use lorfsc::loss::sum::Contraction;
use lorfsc::tensor::Tensor;
use num_complex::Complex64;
use std::f64::consts::PI;

/// Coefficients of `exp(iωnx)` for `n` from `-K` to `K`, on an interval: the paper's equation 6.
#[derive(Clone)]
struct Factor {
    coefficients: Vec<Complex64>,
    omega: f64,
    interval: (f64, f64),
}

impl Factor {
    fn modes(&self) -> impl Iterator<Item = (f64, Complex64)> {
        let degree = (self.coefficients.len() / 2) as f64;
        self.coefficients.iter().enumerate().map(move |(k, &c)| (self.omega * (k as f64 - degree), c))
    }

    /// The plain series that agrees with the piece's on the interval.
    fn fitted(piece: &Piece, coefficients: &[f64]) -> Factor {
        let (size, degree, omega) = (piece.size(), piece.degree, 2.0 * PI / (piece.stretch * piece.width()));
        let local: Vec<f64> = (0..4 * size).map(|i| (PI * (i as f64 + 0.5) / (4 * size) as f64).cos()).collect();
        let plain = Matrix::from_fn(local.len(), size, |i, k| {
            let x = omega * piece.global(local[i]);
            if k <= degree { (k as f64 * x).cos() } else { ((k - degree) as f64 * x).sin() }
        });
        let values = piece.values(&local, 0) * Matrix::from_fn(size, 1, |k, _| coefficients[k]);
        let real = linalg::least_squares(plain.as_ref(), values.as_ref());
        let positive = |n: usize| Complex64::new(real[(n, 0)], -real[(n + degree, 0)]) / 2.0;
        let negative = (1..=degree).rev().map(|n| positive(n).conj());
        let coefficients = negative.chain([real[(0, 0)].into()]).chain((1..=degree).map(positive)).collect();
        Factor { coefficients, omega, interval: (piece.low, piece.high) }
    }

    fn with(&self, coefficients: Vec<Complex64>) -> Factor {
        Factor { coefficients, ..*self }
    }

    fn derivative(&self) -> Factor {
        self.with(self.modes().map(|(k, c)| c * Complex64::i() * k).collect())
    }

    fn held(&self, x: f64) -> Factor {
        self.with(vec![self.modes().map(|(k, c)| c * Complex64::cis(k * x)).sum()])
    }

    fn times(&self, other: &Factor) -> Factor {
        let mut product = vec![Complex64::ZERO; self.coefficients.len() + other.coefficients.len() - 1];
        for (i, a) in self.coefficients.iter().enumerate() {
            other.coefficients.iter().enumerate().for_each(|(k, b)| product[i + k] += a * b);
        }
        self.with(product)
    }

    /// The paper's equation 9, over the length.
    fn mean(&self) -> Complex64 {
        let (a, b) = self.interval;
        let integral = |k: f64| {
            if k == 0.0 {
                (b - a).into()
            } else {
                (Complex64::cis(k * b) - Complex64::cis(k * a)) / Complex64::new(0.0, k)
            }
        };
        self.modes().map(|(k, c)| c * integral(k)).sum::<Complex64>() / (b - a)
    }
}

type Term = (f64, Vec<Factor>);

fn product(a: &Term, b: &Term) -> Term {
    (a.0 * b.0, a.1.iter().zip(&b.1).map(|(a, b)| a.times(b)).collect())
}

/// The paper's equation 8, for the square of a sum.
fn mean_square(terms: &[Term]) -> f64 {
    let mean = |(weight, factors): Term| weight * factors.iter().map(Factor::mean).product::<Complex64>().re;
    terms.iter().flat_map(|a| terms.iter().map(move |b| mean(product(a, b)))).sum()
}

fn random_parameters(program: &Program, rng: &mut Rng) -> Vec<f64> {
    (0..program.parameters()).map(|_| rng.f64() - 0.5).collect()
}

fn evaluated(program: &mut Program, parameters: &[f64]) -> (f64, Vec<f64>) {
    let mut gradient = vec![0.0; parameters.len()];
    (program.value_and_gradient(parameters, &mut gradient), gradient)
}

#[test]
fn both_contractions_equal_the_closed_form() {
    let problem = problem(
        "axis x in [0, 2*pi] periodic\naxis y in [-1, 0.5]\ntime t in [0, 1]\nfield u
         u_t + u*u_x + 3*u^2 = 0.5*u_yy + cos(x)*u\nu = cos(x) at t = 0\nu_y + 2*u = 0 at y = -1",
    );
    let options =
        Options { rank: Some(3), degree: Some(2), stretch: Some(1.5), penalty: Some(7.0), ..Options::default() };
    for contraction in [Contraction::Pairs, Contraction::Grid] {
        let mut program = compile_by(&problem, &options, Some(contraction)).unwrap();
        let parameters = random_parameters(&program, &mut Rng::with_seed(1));
        let state = program.solution(&parameters).windows.remove(0);
        let Tensor::Sum(sum) = &state.fields[0] else { panic!("a plain sum") };
        let factor =
            |axis: usize, term| Factor::fitted(&state.bases[axis].pieces[0], sum.factors[axis].col_as_slice(term));
        let u: Vec<Term> = (0..3).map(|term| (1.0, (0..3).map(|axis| factor(axis, term)).collect())).collect();
        let along = |terms: &[Term], axis: usize, scale: f64, change: &dyn Fn(&Factor) -> Factor| -> Vec<Term> {
            let changed = |factors: &[Factor]| {
                (0..3).map(|j| if j == axis { change(&factors[j]) } else { factors[j].clone() }).collect()
            };
            terms.iter().map(|(weight, factors)| (scale * weight, changed(factors))).collect()
        };
        let times =
            |a: &[Term], b: &[Term]| a.iter().flat_map(|a| b.iter().map(move |b| product(a, b))).collect::<Vec<_>>();
        let one = [(1.0, u[0].1.iter().map(|factor| factor.with(vec![Complex64::ONE])).collect())];
        let minus_cosine = along(&one, 0, -1.0, &|it| it.with([0.5, 0.0, 0.5].map(Complex64::from).to_vec()));
        let equation = [
            along(&u, 2, 1.0, &Factor::derivative),
            times(&u, &along(&u, 0, 1.0, &Factor::derivative)),
            times(&u, &along(&u, 0, 3.0, &Factor::clone)),
            along(&u, 1, -0.5, &|it| it.derivative().derivative()),
            times(&u, &minus_cosine),
        ];
        let start = [along(&u, 2, 1.0, &|it| it.held(0.0)), minus_cosine];
        let wall = [along(&u, 1, 1.0, &|it| it.derivative().held(-1.0)), along(&u, 1, 2.0, &|it| it.held(-1.0))];
        let expected =
            mean_square(&equation.concat()) + 7.0 * (mean_square(&start.concat()) + mean_square(&wall.concat()));
        // The whole loss has one scale, which its value at zero, 7 times the mean of cos², shows.
        let scale = evaluated(&mut program, &vec![0.0; parameters.len()]).0 / 3.5;
        let found = evaluated(&mut program, &parameters).0 / scale;
        assert!((found - expected).abs() < 1e-12 * expected, "{contraction:?}: {found} against {expected}");
    }
}

#[test]
fn contractions_agree_and_gradients_match_differences() {
    let strip = "axis x in [0, 1]\ntime t in [0, 2]\n";
    let problems = [
        format!(
            "{strip}field u\nu_tt = (1 + x^2)*u_xx + sin(x + t)\nu = x at t = 0\nu_t = 0 at t = 0\nu = t on boundary"
        ),
        format!("{strip}field u\nu_t = u_xx + u - x*u^3 + u*u_x^2\nu = exp(x) at t = 0\nu_x = u^2 on boundary"),
        format!(
            "{strip}field u, v\nunknown a\nu_t = a*v_x*u\nv_t = u(x = 0.3) - v\nu = 1 at t = 0\nv = x at t = 0\nintegral(x*u) = t"
        ),
        "axis x[1..3] in [0, 1]\nfield u\nlap(lap(u)) + u^2 = x[1]*x[3]\nu = 0 on boundary\ndn(u) = x[2] on boundary"
            .to_owned(),
        "axis x in [0, 1]\nfield u\nu_xx = u^4 + x\nu = 1 on boundary".to_owned(),
    ];
    let options = Options { rank: Some(4), degree: Some(4), ..Options::default() };
    for (seed, text) in (0..).zip(&problems) {
        let mut rng = Rng::with_seed(seed);
        let [mut pairs, mut grid] =
            [Contraction::Pairs, Contraction::Grid].map(|it| compile_by(&problem(text), &options, Some(it)).unwrap());
        let (x, direction) = (random_parameters(&pairs, &mut rng), random_parameters(&pairs, &mut rng));
        let ((value, gradient), (on_grid, mut other)) = (evaluated(&mut pairs, &x), evaluated(&mut grid, &x));
        assert!((value - on_grid).abs() < 1e-12 * value, "{text}");
        linalg::add_scaled(&mut other, -1.0, &gradient);
        assert!(linalg::norm(&other) < 1e-12 * linalg::norm(&gradient), "{text}");
        let [below, above] = [-1e-6, 1e-6].map(|step| {
            evaluated(&mut pairs, &x.iter().zip(&direction).map(|(x, d)| x + step * d).collect::<Vec<_>>()).0
        });
        let slope = dot(&gradient, &direction);
        assert!(((above - below) / 2e-6 - slope).abs() < 1e-7 * (slope.abs() + value), "{text}");
    }
}

#[test]
fn a_loss_in_halves_and_slabs_equals_the_whole() {
    let text = "axis x, y in [0, 1] periodic\ntime t in [0, 1]\nfield u, v\nu_t + v_x*u_y - v_y*u_x = sin(2*pi*x)
        lap(v) - v = u\nu = exp(3*cos(8*pi*x) + sin(6*pi*y)) at t = 0";
    let options = Options { rank: Some(14), degree: Some(7), ..Options::default() };
    let [mut halves, mut whole] =
        [None, Some(Contraction::Pairs)].map(|it| compile_by(&problem(text), &options, it).unwrap());
    assert!(halves.account().contains("on a grid of nodes and over pairs"), "{}", halves.account());
    let x = random_parameters(&whole, &mut Rng::with_seed(0));
    let ((value, gradient), (split, mut other)) = (evaluated(&mut whole, &x), evaluated(&mut halves, &x));
    linalg::add_scaled(&mut other, -1.0, &gradient);
    assert!((value - split).abs() < 1e-12 * value && linalg::norm(&other) < 1e-12 * linalg::norm(&gradient));
}

#[test]
fn cost_and_code_grow_linearly_with_the_axes() {
    let [small, large] = [10, 40].map(|d| {
        let text =
            format!("axis x[1..{d}] in [0, 1]\nfield u\n-lap(u) = sin(sum(x[i] for i in 1..{d}))\nu = 1 on boundary");
        let program = compile(&problem(&text), &Options::default()).unwrap();
        (program.routine().cost(), program.routine().steps().len())
    });
    assert!(large.0 < 5 * small.0 && large.1 < 5 * small.1, "{small:?} then {large:?}");
}

#[test]
fn the_ir_of_each_contraction_is_pinned() {
    let options = Options { rank: Some(2), degree: Some(2), ..Options::default() };
    let space = "axis x in [0, 2*pi] periodic\ntime t in [0, 1]\nfield u\nu = sin(x) at t = 0\n";
    for (name, equation, contraction) in
        [("convection", "u_t = u_x", Contraction::Pairs), ("reaction", "u_t = u*(1 - u)", Contraction::Grid)]
    {
        let program = compile_by(&problem(&format!("{space}{equation}")), &options, Some(contraction)).unwrap();
        snapshot(&format!("ir_{name}"), &rounded(&program.routine().to_string()));
        // The routine's own function is one call for each step, so a kernel says more.
        let clif = jit::clif(program.routine());
        let kernel =
            clif.split("\nfunction ").filter(|text| text.contains("fma")).min_by_key(|text| text.len()).unwrap();
        snapshot(
            &format!("clif_{name}"),
            &kernel.lines().filter(|line| !line.contains("const")).skip(1).collect::<Vec<_>>().join("\n"),
        );
    }
}

/// The last digits of the weights depend on the processor.
fn rounded(text: &str) -> String {
    let word = |word: &str| match word.trim_end().parse::<f64>() {
        Ok(number) => format!("{number:.4}{}", &word[word.trim_end().len()..]),
        Err(_) => word.to_owned(),
    };
    text.split_inclusive([' ', '\n']).map(word).collect()
}
