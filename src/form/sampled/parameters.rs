//! The functions that factors are made of, and how a model gets onto them.

use crate::basis::{Basis, Piece};
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, FieldId};
use crate::form::grid::system::System;
use crate::linalg::{self, Matrix};
use crate::loss::sampled::{Functions, Run};
use crate::model::{Solution, State};
use crate::tensor::{Tensor, Train};
use fastrand::Rng;

/// A kernel is of a model with at most this many parameters, whose Gram matrix takes a few seconds; or with
/// twice as many, if it has one term.
const MOST_PARAMETERS: usize = 1400;
/// The windows of a march are joined to this accuracy.
const JOINING: f64 = 1e-8;
/// The degree of random factors.
const RANDOM_DEGREE: usize = 4;

/// Each field's functions on these bases, from `rotate(field, axis, basis, all that are joined at the cuts)`.
fn functions(
    system: &System,
    bases: Vec<Basis>,
    rotate: impl Fn(FieldId, AxisId, &Basis, Matrix) -> Matrix,
) -> Functions {
    let space = |field: FieldId, (axis, basis): (AxisId, &Basis)| {
        let joined = match system.problem.fields[field].axes.contains(&axis) {
            true => system.statement.space(field, axis, basis).matrix(),
            false => linalg::column(&basis.one()).to_owned(),
        };
        rotate(field, axis, basis, joined)
    };
    let of_field = |field: FieldId| bases.iter().enumerate().map(|each| space(field, each)).collect();
    Functions { spaces: (0..system.problem.fields.len()).map(of_field).collect(), bases }
}

/// Orthonormal functions, smoothest first.
pub fn orthonormal(system: &System, bases: Vec<Basis>) -> Functions {
    functions(system, bases, |field, axis, basis, joined| {
        let [mass, stiffness] =
            [0, system.statement.orders[field][axis].max(1)].map(|order| rooted(basis, basis, order) * &joined);
        &joined * linalg::diagonalize_both(mass.as_ref(), stiffness.as_ref())
    })
}

/// A derivative of a basis's functions at the nodes of `rule_of`, times the roots of their weights.
pub fn rooted(rule_of: &Basis, basis: &Basis, order: usize) -> Matrix {
    let rule = rule_of.rule(|piece| 2 * piece.degree);
    linalg::scale_rows(
        &rule.weights.iter().map(|weight| weight.sqrt()).collect::<Vec<_>>(),
        &basis.values(&rule.nodes, order),
    )
}

/// A saved model as parameters over the whole box: its own coefficients, as far as its joins leave them free.
/// Also says whether terms were left out.
pub fn of_solution(system: &System, solution: &Solution) -> Result<(Functions, Vec<Tensor>, bool), Diagnostic> {
    let State { bases, fields } = joined(solution);
    let raised = |(axis, basis): (AxisId, &Basis)| basis.at_least(|_| system.least_degree(axis));
    let functions = functions(system, bases.iter().enumerate().map(raised).collect(), |_, _, _, joined| {
        linalg::qr(joined.as_ref()).0
    });
    let onto = |(field, tensor): (FieldId, Tensor)| {
        bases.iter().enumerate().fold(tensor, |tensor, (axis, basis)| {
            tensor.map_axis(axis, coordinates(&functions, field, axis, basis).as_ref())
        })
    };
    let mut fields: Vec<Tensor> = fields.into_iter().enumerate().map(onto).collect();
    let axes: Vec<AxisId> = (0..bases.len()).collect();
    let count = |fields: &[Tensor]| Run::parameters(&Run::all(fields, &axes, |_| 0));
    let (whole, mut rank) = (count(&fields), fields.iter().map(Tensor::rank).max().unwrap_or(1));
    while count(&fields) > MOST_PARAMETERS && rank > 1 {
        rank -= 1 + rank / 8;
        fields = fields.iter().map(|field| field.to_train().truncated(0.0, rank).into()).collect();
    }
    match count(&fields) {
        kept if kept > 2 * MOST_PARAMETERS => Err(Diagnostic::new(format!(
            "one term of this model has {kept} parameters, and the limit for a kernel is {}",
            2 * MOST_PARAMETERS
        ))
        .hint("solve with a larger `--tol`")),
        kept => Ok((functions, fields, kept < whole)),
    }
}

/// From the coefficients of a basis to those of functions that are orthonormal in their coefficients.
fn coordinates(functions: &Functions, field: FieldId, axis: AxisId, from: &Basis) -> Matrix {
    functions.spaces[field][axis].transpose() * functions.bases[axis].transfer_from(from)
}

/// All the windows as one, with a piece of time for each, on the finest of their other bases.
fn joined(solution: &Solution) -> State {
    let (windows, Some(time)) = (&solution.windows, solution.window_axis()) else { return solution.windows[0].clone() };
    let common = |axis: AxisId| {
        let all = windows.iter().map(|window| &window.bases[axis]);
        match axis == time {
            true => Basis { pieces: all.flat_map(|basis| basis.pieces.clone()).collect() },
            false => all.max_by_key(|basis| basis.size()).expect("a solution has a window").clone(),
        }
    };
    let bases: Vec<Basis> = (0..windows[0].bases.len()).map(common).collect();
    let field = |field: FieldId| {
        let mut start = 0;
        let parts = windows.iter().map(|window| {
            let size = window.bases[time].size();
            let map = |(axis, basis): (AxisId, &Basis)| match axis == time {
                true => Matrix::from_fn(basis.size(), size, |i, k| f64::from(i == start + k)),
                false => basis.transfer_from(&window.bases[axis]),
            };
            let maps: Vec<Matrix> = bases.iter().enumerate().map(map).collect();
            start += size;
            window.fields[field].to_train().map_axes(&maps)
        });
        let total: Option<Train> = parts.reduce(|total, part| total.plus(&part).rounded(JOINING));
        total.expect("a solution has a window").into()
    };
    State { fields: (0..windows[0].fields.len()).map(field).collect(), bases }
}

/// Fields of the same shapes and norms as those of [`of_solution`], with random smooth factors.
pub fn randomized(system: &System, functions: &Functions, fields: &[Tensor], random: &mut Rng) -> Vec<Tensor> {
    let axes: Vec<AxisId> = (0..functions.bases.len()).collect();
    let runs = Run::all(fields, &axes, |_| 0);
    let mut step = Vec::new();
    for run in &runs {
        let (basis, is_periodic) = (&functions.bases[run.axis], system.problem.axes[run.axis].periodic);
        let smooth = if is_periodic { Piece::periodic } else { Piece::arc }(basis.low(), basis.high(), RANDOM_DEGREE);
        let noise = Matrix::from_fn(smooth.size(), run.factors, |k, _| (random.f64() - 0.5) / (1 + k) as f64);
        let factors = coordinates(functions, run.field, run.axis, &smooth.into()) * noise;
        step.extend(factors.col_iter().flat_map(|factor| {
            let norm = factor.norm_l2();
            factor.iter().map(move |value| value / norm)
        }));
    }
    let scaled = |field: &Tensor, axis: AxisId, factor: f64| {
        let size = field.sizes()[axis];
        field.clone().map_axis(axis, (Matrix::identity(size, size) * factor).as_ref())
    };
    let zeroed = |field: &Tensor| axes.iter().fold(field.clone(), |field, &axis| scaled(&field, axis, 0.0));
    let started = Run::moved(&runs, &fields.iter().map(zeroed).collect::<Vec<_>>(), 1.0, &step);
    let norm = |field: &Tensor| Some(field.norm()).filter(|norm| norm.is_normal()).unwrap_or(1.0);
    started.iter().zip(fields).map(|(start, field)| scaled(start, 0, norm(field) / norm(start))).collect()
}
