//! The routines that a solve on the grid starts with, for `compile` and for callers with their own optimiser.

use super::local::{Context, Local};
use super::system::{Role, System};
use super::target;
use crate::basis::{AxisMap, Piece};
use crate::diagnostic::Diagnostic;
use crate::expr::{Expr, Extent, Graph};
use crate::form::{Options, Program};
use crate::linalg;
use crate::loss::grid::{Arrays, Gradient};
use crate::model::Solution;
use crate::policy::{self, Control, diagnose};
use crate::problem::Problem;
use crate::program::Routine;
use crate::project::{self, Resolution};
use crate::rewrite;

/// The parameters are the free variables of each field's spaces, so that any values are smooth across cuts.
struct GridProgram {
    loss: Gradient,
    arrays: Arrays,
    /// For each field, the map from its free variables to its coefficients along each of its axes.
    maps: Vec<Vec<(usize, AxisMap)>>,
    /// For each parameter, a size that suits it.
    sizes: Vec<f64>,
    seed: u64,
    terms: String,
    account: String,
}

pub fn compile(problem: &Problem, options: &Options) -> Result<Box<dyn Program>, Diagnostic> {
    let (system, control) = (
        System::new(problem, target(problem, policy::first_accuracy(options.tolerance(problem))))?,
        Control::default(),
    );
    let mut context = Context::new(&system, &control, true);
    let local = Local::new(&mut context, system.first_guess(system.first_bases())?, None);
    let Local { loss, exact, arrays, scales, .. } =
        local.ok_or_else(|| diagnose::too_large(&system.statement, 0, &[]))?;
    let loss = exact.unwrap_or(loss);
    let (mut maps, mut sizes) = (Vec::new(), Vec::new());
    for (field, declared) in problem.fields.iter().enumerate() {
        let free =
            |&axis: &usize| (axis, AxisMap::from(system.statement.space(field, axis, &arrays.bases[axis]).matrix()));
        let own: Vec<(usize, AxisMap)> = declared.axes.iter().map(free).collect();
        let count = own.iter().map(|(_, map)| map.columns()).product::<usize>();
        sizes.extend(std::iter::repeat_n(scales[field] / count as f64, count));
        maps.push(own);
    }
    let terms = terms(&system);
    let nodes: Vec<String> = loss.nodes.iter().map(|nodes| nodes.count().to_string()).collect();
    let mut lines = vec![terms.clone()];
    lines.extend(bases(problem, &arrays));
    lines.extend(data(&system)?);
    lines.extend([
        String::new(),
        format!(
            "model: the whole coefficient array, with {} parameters; a solve refines it, then compresses it",
            sizes.len()
        ),
        format!("loss: on a grid of {} nodes, exact for polynomial terms", nodes.join(" × ")),
        format!("one loss and gradient: {:.1e} operations\n", loss.cost()),
    ]);
    let (loss, account) = (loss.into_gradient(), lines.join("\n"));
    Ok(Box::new(GridProgram { loss, arrays, maps, sizes, seed: options.seed, terms, account }))
}

fn terms(system: &System) -> String {
    let (problem, mut graph, mut text) = (system.problem, system.statement.graph.clone(), String::new());
    for row in system.rows.iter().filter(|row| !matches!(row.role, Role::Carried { .. })) {
        let place = match &system.held(row)[..] {
            [] => "in the box".to_owned(),
            held => format!("with {} held", problem.axis_list(held)),
        };
        let terms = match rewrite::separate(&mut graph, problem, row.expr) {
            Ok(terms) => rewrite::describe(&graph, problem, &terms),
            Err(_) => format!("pointwise: {}", problem.display(&graph, row.expr)),
        };
        text += &format!("equation {place}\n");
        text.extend(terms.lines().map(|line| format!("  {line}\n")));
    }
    text
}

fn bases(problem: &Problem, arrays: &Arrays) -> Vec<String> {
    let pieces =
        problem.axes.iter().zip(&arrays.bases).flat_map(|(axis, basis)| basis.pieces.iter().map(move |p| (axis, p)));
    ["bases".to_owned()].into_iter().chain(pieces.map(|(axis, piece)| format!("  {} in {piece}", axis.name))).collect()
}

/// How well the first mesh holds each one-axis factor of the data.
fn data(system: &System) -> Result<Vec<String>, Diagnostic> {
    let (problem, graph, bases) = (system.problem, &system.statement.graph, system.first_bases());
    let roots: Vec<Expr> = system.rows.iter().map(|row| row.expr).collect();
    let axis_of =
        |graph: &Graph, expr: Expr| if let Extent::One(axis) = graph.extent(expr) { Some(axis) } else { None };
    let mut lines = Vec::new();
    for expr in graph.reachable_through(&roots, |expr| axis_of(graph, expr).is_none()) {
        let Some(basis) = axis_of(graph, expr).map(|axis| &bases[axis]) else { continue };
        let on = |piece: &Piece| project::one_axis(graph, problem, &[(expr, *piece)], Resolution::Degree(piece.degree));
        let projections = basis.pieces.iter().map(on).collect::<Result<Vec<_>, _>>()?.concat();
        let sizes: Vec<f64> =
            projections.iter().map(|each| linalg::norm(&each.coefficients) * each.piece.width().sqrt()).collect();
        let errors: Vec<f64> = projections.iter().zip(&sizes).map(|(each, size)| each.error * size).collect();
        let degree = basis.pieces.iter().map(|piece| piece.degree).max().unwrap_or(0);
        let error = linalg::norm(&errors) / linalg::norm(&sizes).max(f64::MIN_POSITIVE);
        lines.push(format!("  {}: degree {degree}, error {error:.0e}", problem.display(graph, expr)));
    }
    if !lines.is_empty() {
        lines.splice(0..0, [String::new(), "projected data".to_owned()]);
    }
    Ok(lines)
}

impl GridProgram {
    fn coefficients(&self, mut parameters: &[f64]) -> Arrays {
        let mut values = Vec::new();
        for (field, maps) in self.maps.iter().enumerate() {
            let mut shape = self.arrays.shape(field);
            maps.iter().for_each(|(axis, map)| shape[*axis] = map.columns());
            let own = parameters.split_off(..shape.iter().product::<usize>()).expect("a parameter for each variable");
            values.extend(maps.iter().fold(own.to_vec(), |values, (axis, map)| map.along(*axis, &mut shape, &values)));
        }
        let mut arrays = self.arrays.clone();
        arrays.values = values;
        arrays
    }
}

impl Program for GridProgram {
    fn terms(&self) -> String {
        self.terms.clone()
    }

    fn account(&self) -> String {
        self.account.clone()
    }

    fn routine(&self) -> &Routine {
        &self.loss.routine
    }

    fn parameters(&self) -> usize {
        self.sizes.len()
    }

    fn start(&self) -> Vec<f64> {
        let mut random = fastrand::Rng::with_seed(self.seed);
        self.sizes.iter().map(|size| size * random.f64()).collect()
    }

    fn value_and_gradient(&mut self, parameters: &[f64], gradient: &mut [f64]) -> f64 {
        let (value, by_coefficients) = self.loss.at(&self.coefficients(parameters).values);
        let of_field = |(field, maps): (usize, &Vec<(usize, AxisMap)>)| {
            let mut shape = self.arrays.shape(field);
            maps.iter().fold(by_coefficients[self.arrays.range(field)].to_vec(), |values, (axis, map)| {
                shape[*axis] = map.columns();
                let mut pulled = vec![0.0; shape.iter().product()];
                map.apply(shape[..*axis].iter().product(), &values, &mut pulled, true, false);
                pulled
            })
        };
        gradient.copy_from_slice(&self.maps.iter().enumerate().flat_map(of_field).collect::<Vec<_>>());
        value
    }

    fn solution(&self, parameters: &[f64]) -> Solution {
        Solution { windows: vec![self.coefficients(parameters).compressed(f64::EPSILON)] }
    }
}
