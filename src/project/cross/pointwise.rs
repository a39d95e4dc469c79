//! A compiled expression of the coordinates and of known trains, and the search for its narrow features.

use super::Fibers;
use crate::basis::Rule;
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Expr, Extent, Graph, Node};
use crate::jit::Evaluator;
use crate::linalg::Extremes;
use crate::problem::Problem;
use crate::program::Kernel;
use crate::tensor::Train;

/// Points in one scan of a line. Each zoom narrows the scan sixteenfold.
const SCAN: usize = 33;
const ZOOMS: usize = 4;
/// Passes over the axes in one search.
const PASSES: usize = 3;

pub struct Pointwise {
    /// The coordinates that the kernel reads, before its other inputs.
    axes: Vec<AxisId>,
    kernel: Kernel,
    evaluator: Evaluator,
}

impl Pointwise {
    /// `inputs` are the parts of `expr` whose values the caller will give.
    pub fn new(graph: &Graph, problem: &Problem, expr: Expr, inputs: &[Expr]) -> Result<Self, Diagnostic> {
        let parts = graph.reachable_through(&[expr], |part| !inputs.contains(&part));
        let coordinate = |&part: &Expr| if let Node::Axis(axis) = graph[part] { Some((axis, part)) } else { None };
        let (axes, coordinates): (Vec<AxisId>, Vec<Expr>) = parts.iter().filter_map(coordinate).unzip();
        let kernel = Kernel::lower(graph, &problem.tables, &[&coordinates[..], inputs].concat(), &[expr])?;
        Ok(Self { axes, evaluator: Evaluator::new(&kernel), kernel })
    }

    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// How many times the compiled code has run.
    pub fn runs(&self) -> usize {
        self.evaluator.runs()
    }

    /// Its values on lines of the grid of `rules`, given each input's values at the nodes.
    pub fn on(&self, rules: &[Rule], inputs: &[Train], fibers: &Fibers) -> Vec<f64> {
        let (left, size, right) = (fibers.left.len(), rules[fibers.axis].nodes.len(), fibers.right.len());
        let coordinate = |&axis: &AxisId| -> Vec<f64> {
            let nodes = &rules[axis].nodes;
            let node = |point: usize| match axis.checked_sub(fibers.axis) {
                None => fibers.left[point % left][axis],
                Some(0) => point / left % size,
                Some(beyond) => fibers.right[point / (left * size)][beyond - 1],
            };
            (0..left * size * right).map(|point| nodes[node(point)]).collect()
        };
        let inputs = inputs.iter().map(|train| fibers.of(train).values);
        let mut values = vec![0.0; left * size * right];
        self.evaluator
            .evaluate_into(&self.axes.iter().map(coordinate).chain(inputs).collect::<Vec<_>>(), &mut [&mut values]);
        values
    }

    /// The values of data along `axis`, on the line through `point`.
    pub fn along(&self, point: &[f64], axis: AxisId, places: &[f64]) -> Vec<f64> {
        let coordinate =
            |&other: &AxisId| if other == axis { places.to_vec() } else { vec![point[other]; places.len()] };
        let mut values = vec![0.0; places.len()];
        self.evaluator.evaluate_into(&self.axes.iter().map(coordinate).collect::<Vec<_>>(), &mut [&mut values]);
        values
    }

    /// A local maximum of `score` of its value, by searching one axis at a time.
    fn climb(&self, problem: &Problem, score: fn(f64) -> f64) -> Vec<f64> {
        // Off the centre, where symmetric data are often flat.
        let mut point: Vec<f64> = problem.axes.iter().map(|axis| axis.low + 0.43 * axis.length()).collect();
        for &axis in self.axes.iter().cycle().take(PASSES * self.axes.len()) {
            let (mut low, mut high) = (problem.axes[axis].low, problem.axes[axis].high);
            for _ in 0..ZOOMS {
                let step = (high - low) / SCAN as f64;
                let places: Vec<f64> = (0..SCAN).map(|i| low + (i as f64 + 0.5) * step).collect();
                let scores = self.along(&point, axis, &places).into_iter().map(score).zip(&places);
                let Some((_, &best)) = scores.filter(|s| !s.0.is_nan()).argmax(|s| s.0) else {
                    break;
                };
                (point[axis], low, high) = (best, low.max(best - step), high.min(best + step));
            }
        }
        point
    }
}

/// Points where data of several axes may have a narrow feature.
///
/// A narrow peak is flat almost everywhere, so no search of its values finds it. But the argument of the function
/// that makes it is not flat, and has an extreme or a zero there.
pub fn landmarks(graph: &Graph, problem: &Problem, expr: Expr) -> Result<Vec<Vec<f64>>, Diagnostic> {
    let argument = |part: Expr| match graph[part] {
        Node::Call(_, argument) | Node::Power([argument, _]) | Node::Branch([argument, ..]) => Some(argument),
        _ => None,
    };
    let mut arguments: Vec<Expr> = graph.reachable(&[expr]).into_iter().filter_map(argument).chain([expr]).collect();
    arguments.retain(|&part| graph.extent(part) == Extent::Many && !graph.has_field(part));
    arguments.sort();
    arguments.dedup();
    let mut found: Vec<Vec<f64>> = Vec::new();
    for argument in arguments {
        let compiled = Pointwise::new(graph, problem, argument, &[])?;
        for score in [|v| v, |v| -v, |v| -f64::abs(v)] as [fn(f64) -> f64; 3] {
            let point = compiled.climb(problem, score);
            if !found.contains(&point) {
                found.push(point);
            }
        }
    }
    Ok(found)
}
