//! A compiled expression of the coordinates and of known trains.

use super::Fibers;
use crate::basis::Rule;
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Expr, Graph, Node};
use crate::jit::Evaluator;
use crate::problem::Problem;
use crate::program::Kernel;
use crate::tensor::Train;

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

    pub fn axes(&self) -> &[AxisId] {
        &self.axes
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
}
