//! Models interpolated from known functions, so that what reads a model is tested without a solver.

use lorfsc::basis::{Basis, Piece};
use lorfsc::linalg::Matrix;
use lorfsc::model::{Checkpoint, Model, Solution, State, Summary};
use lorfsc::problem::Source;
use lorfsc::tensor::{Sum, Tensor};
use lorfsc::{Sites, Solved};

pub type Function<'a> = &'a dyn Fn(&[f64]) -> f64;

pub fn pieces(cuts: &[f64], degree: usize) -> Basis {
    Basis { pieces: cuts.windows(2).map(|ends| Piece::arc(ends[0], ends[1], degree)).collect() }
}

/// Interpolates a function of few axes for each field.
pub fn state(bases: &[Basis], fields: &[Function]) -> State {
    let reversed = Sites::grid(bases.iter().rev().map(|basis| basis.rule(|piece| 2 * piece.degree).nodes).collect());
    let sizes: Vec<usize> = bases.iter().map(Basis::size).collect();
    let field = |function: &Function| {
        let value = |index| function(&reversed.site(index).into_iter().rev().collect::<Vec<_>>());
        let values = Tensor::from_dense(&(0..reversed.count()).map(value).collect::<Vec<_>>(), &sizes, 1e-15);
        bases.iter().enumerate().fold(values, |tensor, (axis, basis)| {
            tensor.map_axis(axis, basis.project(|_| Matrix::identity(basis.size(), basis.size())).as_ref())
        })
    };
    State { bases: bases.to_vec(), fields: fields.iter().map(field).collect() }
}

/// One field, `Σ_term Π_axis factor(term, axis, x)`, in any number of axes.
pub fn products(bases: &[Basis], terms: usize, factor: impl Fn(usize, usize, f64) -> f64) -> State {
    let project = |(axis, basis): (usize, &Basis)| {
        basis.project(|points| Matrix::from_fn(points.len(), terms, |row, term| factor(term, axis, points[row])))
    };
    State {
        bases: bases.to_vec(),
        fields: vec![Tensor::Sum(Sum { factors: bases.iter().enumerate().map(project).collect() })],
    }
}

pub fn solved(text: &str, windows: Vec<State>) -> Solved {
    let model = Model {
        source: Source::from_text("handmade.pde", text),
        options: "{}".into(),
        modes: vec![Solution { windows }],
        summary: Summary { tolerance: 1e-8, estimate: 1e-13, ..Summary::default() },
        history: [(0.1, 1e-3), (0.3, 1e-13)]
            .map(|(seconds, estimate)| Checkpoint { seconds, stage: "fit".into(), estimate })
            .into(),
    };
    Solved::from_model(model).unwrap_or_else(|error| panic!("{error}"))
}

pub const HEAT: &str = "
axis x in [0, pi]
time t in [0, 1]
field u
u_t = u_xx
u = 0 on boundary
u = sin(x) + sin(2*x) at t = 0
exact u = sin(x)*exp(-t) + sin(2*x)*exp(-4*t)
";

pub fn heat_truth(point: &[f64]) -> f64 {
    point[0].sin() * (-point[1]).exp() + (2.0 * point[0]).sin() * (-4.0 * point[1]).exp()
}

/// [`HEAT`] on time windows that end at `times`, each with other pieces.
pub fn heat(times: &[f64]) -> Solved {
    let window = |ends: &[f64]| {
        state(&[pieces(&[0.0, 1.0 + ends[0], std::f64::consts::PI], 12), pieces(ends, 10)], &[&heat_truth])
    };
    solved(HEAT, times.windows(2).map(window).collect())
}
