//! Where the sought fields start: at their guesses, or else at sizes that balance the equations, in any units.

use super::course::Course;
use super::faces;
use super::parameters::{Family, Parameters};
use super::plan::Plan;
use super::readings::{Readings, root_mean_square};
use crate::basis::AxisMap;
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Expr, FieldId, Node};
use crate::form::grid::system::Guess;
use crate::form::grid::system::System;
use crate::linalg::{self, Matrix};
use crate::loss::grid::Arrays;
use crate::problem::{Axis, Problem};
use crate::query::Scales;
use crate::rewrite::{Bounds, Interval};
use fastrand::Rng;

/// A field that may change its sign counts as at least this share of its starting size.
const FLOOR: f64 = 0.1;
/// Derivatives are sized by at least about half a wave on the axis. Exactly half would start at a resonance.
const WAVENUMBER: f64 = 2.8;
/// A guessed function is kept to this level.
const GUESS_LEVEL: usize = 6;
/// In the balance, an argument near 1 counts this many times as much as a term near the others.
const ARGUMENT_WEIGHT: f64 = 10.0;

/// `system` is that of the user's problem, and `early` is `plan` or an early part of it.
pub fn parameters(system: &System, plan: &Plan, early: &Plan) -> Result<Parameters, Diagnostic> {
    let readings = Readings::new(system.problem, &early.problem.axes);
    let guesses = system.guess(system.first_bases(), Guess::Stated)?;
    let known = |field: FieldId| {
        let guessed = if field < guesses.fields() { guesses.size(field) } else { 0.0 };
        [root_mean_square(&readings.of(field)), guessed].into_iter().find(|size| size.is_normal())
    };
    let prescribed = system.guess(system.first_bases(), Guess::Prescribed(0.0))?;
    let wavenumber = |(id, axis): (AxisId, &Axis)| steepness(&prescribed, id).max(WAVENUMBER / axis.length());
    let wavenumbers = early.problem.axes.iter().enumerate().map(wavenumber).collect();
    let sizes = balanced(&early.problem, (0..plan.problem.fields.len()).map(known).collect(), wavenumbers);
    let mut parameters = Parameters::new(plan, sizes.iter().map(|size| FLOOR * size).collect());
    let ends = faces::ends(&faces::conditions(&plan.problem, &plan.sought)?);
    parameters.family = if ends.iter().any(Option::is_some) { Family::Standing(ends) } else { Family::Kept };
    let is_guessed = |field: FieldId| plan.problem.fields[field].guess.is_some();
    if parameters.functions().any(is_guessed) {
        parameters.reach_to(GUESS_LEVEL, readings.count() / 2);
        parameters.level = parameters.reach;
    }
    let shapes: Vec<Vec<f64>> = parameters.shapes(&guesses.bases).collect();
    for (first, &field) in plan.sought.iter().enumerate() {
        if let Some(supplied) = plan.supplied.iter().find(|supplied| supplied.value == field) {
            // The earliest readings are the best hint of a state, and a rate starts at rest.
            let seen = readings.of(supplied.jet.field);
            let first_seen = &seen[..if plan.problem.axes.len() == 1 { seen.len().min(1) } else { seen.len() }];
            parameters.floors[field] = sizes[field];
            parameters.values[first] = match first_seen.len() {
                _ if !supplied.jet.orders.is_empty() => 0.0,
                0 => sizes[field],
                count => first_seen.iter().sum::<f64>() / count as f64,
            };
        } else if is_guessed(field) {
            let own: Vec<usize> = (0..shapes.len()).filter(|&k| parameters.modes[k].field == field).collect();
            let (roots, wanted) = (guesses.metric(field), guesses.field(field));
            let matrix = Matrix::from_fn(roots.len(), own.len(), |i, k| roots[i] * shapes[own[k]][i]);
            let right = Matrix::from_fn(roots.len(), 1, |i, _| roots[i] * wanted[i]);
            let fitted = linalg::least_squares(matrix.as_ref(), right.as_ref());
            own.iter().enumerate().for_each(|(k, &mode)| parameters.values[mode] = fitted[(k, 0)]);
        } else {
            parameters.values[first] = sizes[field];
        }
    }
    Ok(parameters)
}

/// Ascending values of a sought number at which a sum inside some function vanishes, somewhere in the box and for
/// readings of the fields. They are the positions, times, phases and thresholds, as in `exp(-(t - c)^2)`.
pub fn places(course: &Course, parameters: &Parameters, index: usize, count: usize, random: &mut Rng) -> Vec<f64> {
    /// Each value is a quantile of this many, so that they leave no wide gap.
    const THINNING: usize = 8;
    let (plan, problem, graph) = (course.plan, &course.plan.problem, &course.plan.problem.graph);
    let roots: Vec<Expr> =
        problem.equations.iter().flat_map(|each| each.mask.into_iter().chain([each.residual])).collect();
    let arguments = graph.reachable(&roots).into_iter().flat_map(|part| match &graph[part] {
        Node::Call(_, inner) | Node::Power([inner, _]) | Node::Branch([inner, ..]) => vec![*inner],
        Node::Table { arguments, .. } => arguments.to_vec(),
        _ => Vec::new(),
    });
    let is_own = |node: &Node| matches!(node, Node::Jet(jet) if jet.field == plan.sought[index]);
    let mut sums = graph.reachable(&arguments.collect::<Vec<_>>());
    sums.retain(|&part| matches!(graph[part], Node::Sum(_)) && !problem.free_axes(graph, part).is_empty());
    let mut sums: Vec<Bounds> = sums.into_iter().map(|sum| Bounds::new(graph, sum)).collect();
    sums.retain(|sum| sum.nodes().any(is_own));
    let readings: Vec<Vec<f64>> = (0..problem.fields.len()).map(|field| course.readings.of(field)).collect();
    let mut places = Vec::new();
    for sum in sums.iter().flat_map(|sum| std::iter::repeat_n(sum, THINNING * count)) {
        let point: Vec<f64> = problem.axes.iter().map(|axis| axis.low + random.f64() * axis.length()).collect();
        let mut fields: Vec<f64> = readings.iter().map(|all| *random.choice(all).unwrap_or(&f64::NAN)).collect();
        plan.sought.iter().zip(&parameters.values).for_each(|(&field, &value)| fields[field] = value);
        let at = |own: f64| {
            let values = sum.of_each_node(|node, _| match node {
                Node::Axis(axis) => Interval::point(point[*axis]),
                Node::Jet(jet) if jet.orders.is_empty() => {
                    Interval::point(if is_own(node) { own } else { fields[jet.field] })
                }
                _ => Interval::ENTIRE,
            });
            values[values.len() - 1].middle()
        };
        // One secant step finds the root of a sum that is linear in the number. The others are passed over.
        let step = parameters.scales()[index].max(at(0.0).abs());
        let root = step * at(0.0) / (at(0.0) - at(step));
        places.extend((at(root).abs() < 1e-6 * at(0.0).abs()).then_some(root));
    }
    places.sort_by(f64::total_cmp);
    let stride = (places.len() / count).max(1);
    places.into_iter().skip(random.usize(..stride)).step_by(stride).take(count).collect()
}

/// The largest ratio of a field's slope along an axis to the field.
fn steepness(arrays: &Arrays, axis: AxisId) -> f64 {
    let map = AxisMap::derivative(&arrays.bases[axis], 1);
    let ratio = |field: FieldId| {
        let slope = map.along(axis, &mut arrays.shape(field), arrays.field(field));
        let square: f64 = arrays.metric(field).iter().zip(slope).map(|(factor, slope)| (factor * slope).powi(2)).sum();
        square.sqrt() / arrays.size(field)
    };
    (0..arrays.fields()).filter(|&field| arrays.has(field, axis)).map(ratio).fold(0.0, f64::max)
}

/// Sizes for all fields, at which the terms of each sum are alike and each function's argument is about 1.
/// It is a least-squares problem in the logarithms, and a linear one where the terms are products of powers.
fn balanced(problem: &Problem, known: Vec<Option<f64>>, wavenumbers: Vec<f64>) -> Vec<f64> {
    let graph = &problem.graph;
    let roots: Vec<Expr> = problem.equations.iter().map(|equation| equation.residual).collect();
    let (mut sums, mut arguments) = (Vec::new(), Vec::new());
    for expr in graph.reachable(&roots).into_iter().filter(|&expr| graph.has_field(expr)) {
        match &graph[expr] {
            Node::Sum(terms) => sums.push(terms),
            Node::Call(_, argument) | Node::Power([_, argument]) if graph.has_field(*argument) => {
                arguments.push(*argument)
            }
            _ => {}
        }
    }
    let free: Vec<FieldId> = (0..known.len()).filter(|&field| known[field].is_none()).collect();
    let mut scales = Scales::new(problem, &problem.graph, known.iter().map(|size| size.unwrap_or(1.0)).collect());
    scales.wavenumbers = wavenumbers;
    // A function's size means nothing until its argument's is right, so the arguments go first.
    for with_sums in [false, false, true, true, true, true, true, true] {
        let imbalances = |scales: &Scales| {
            let log = |expr: &Expr| Some(scales.of(*expr).ln()).filter(|log| log.is_finite());
            let mut all: Vec<f64> = arguments.iter().map(|each| ARGUMENT_WEIGHT * log(each).unwrap_or(0.0)).collect();
            for terms in sums.iter().filter(|_| with_sums) {
                let logs: Vec<Option<f64>> = terms.iter().map(log).collect();
                let mean = logs.iter().flatten().sum::<f64>() / logs.iter().flatten().count() as f64;
                all.extend(logs.iter().map(|log| log.map_or(0.0, |log| log - mean)));
            }
            all
        };
        let here = imbalances(&scales);
        let mut slopes = Matrix::zeros(here.len(), free.len());
        for (column, &field) in free.iter().enumerate() {
            let size = scales.fields[field];
            scales.fields[field] = size * 0.01_f64.exp();
            imbalances(&scales)
                .iter()
                .enumerate()
                .for_each(|(row, new)| slopes[(row, column)] = (new - here[row]) / 0.01);
            scales.fields[field] = size;
        }
        let Some(svd) = (slopes.norm_max() > 0.0).then(|| linalg::svd(slopes.as_ref())).flatten() else { continue };
        // A size that barely moves any balance stays where it is.
        for (k, value) in svd.values.iter().enumerate().filter(|(_, value)| **value > 0.05) {
            let length = (-linalg::dot(svd.left.col_as_slice(k), &here) / value).clamp(-80.0, 80.0);
            free.iter().zip(svd.right.col_as_slice(k)).for_each(|(&f, part)| scales.fields[f] *= (length * part).exp());
        }
    }
    scales.fields.iter().map(|&size| if size.is_normal() { size } else { 1.0 }).collect()
}
