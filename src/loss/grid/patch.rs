//! An expression made ready for a grid of any size: its pointwise kernel, and what feeds it.

use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Expr, FieldId, Function, Graph, Node, Real};
use crate::jit::Evaluator;
use crate::problem::Problem;
use crate::program::{Kernel, Op};
use std::collections::{HashMap, HashSet};

/// What a probe does along one axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Action {
    pub order: usize,
    /// Where the axis is held. Beyond a time window, that is the window's nearer end.
    pub at: Option<Real>,
}

/// A derivative of a field, perhaps on a face.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    pub field: FieldId,
    /// One for each axis.
    pub actions: Vec<Action>,
}

impl Probe {
    /// The order of its derivative along all axes together.
    pub fn order(&self) -> usize {
        self.actions.iter().map(|action| action.order).sum()
    }
}

pub struct Patch {
    /// The axes that its grid spans.
    pub axes: Vec<AxisId>,
    pub probes: Vec<Probe>,
    /// Each integrand, with the axes to integrate it over.
    pub integrals: Vec<(Patch, Vec<AxisId>)>,
    /// The axes that the data depend on, and the code that takes those coordinates to the data.
    pub data: Option<(Vec<AxisId>, Evaluator)>,
    /// From the probes, the integrals and the data to the value, and its derivatives by the first two.
    pub kernel: Kernel,
    /// On each axis, how many times a field's degree the value has.
    pub degrees: Vec<usize>,
}

impl Patch {
    /// `expr` has been through `rewrite::expand`.
    pub fn new(problem: &Problem, graph: &mut Graph, expr: Expr) -> Result<Self, Diagnostic> {
        let axes = problem.free_axes(graph, expr);
        Self::spanning(problem, graph, expr, axes)
    }

    fn spanning(problem: &Problem, graph: &mut Graph, expr: Expr, axes: Vec<AxisId>) -> Result<Self, Diagnostic> {
        // Whatever has neither a field nor an integral in it is evaluated once for each grid.
        let mut is_data: HashMap<Expr, bool> = HashMap::new();
        for each in graph.reachable(&[expr]) {
            let own = !matches!(graph[each], Node::Jet(_) | Node::Integral(..));
            is_data.insert(each, own && graph[each].children().iter().all(|child| is_data[child]));
        }
        let is_leaf =
            |each: Expr| is_data[&each] || matches!(graph[each], Node::Jet(_) | Node::At(..) | Node::Integral(..));
        let nodes = graph.reachable_through(&[expr], |each| !is_leaf(each));
        let leaves = nodes.iter().copied().filter(|&each| is_leaf(each) && graph.as_number(each).is_none());
        let (data, varying): (Vec<Expr>, Vec<Expr>) = leaves.partition(|each| is_data[each]);
        let (integrals, probes): (Vec<Expr>, Vec<Expr>) =
            varying.iter().partition(|&&each| matches!(graph[each], Node::Integral(..)));

        let by: Vec<usize> = (0..varying.len()).collect();
        let inputs = [&probes[..], &integrals, &data].concat();
        let kernel = Kernel::lower(graph, &problem.tables, &inputs, &[expr])?.with_partials(&by);
        let mut patch = Self {
            probes: probes.iter().map(|&leaf| probe(problem, graph, leaf)).collect::<Result<_, _>>()?,
            degrees: (0..problem.axes.len()).map(|axis| degree(problem, graph, &nodes, &inputs, axis)).collect(),
            data: (!data.is_empty()).then(|| evaluator(problem, graph, &data)).transpose()?,
            integrals: Vec::new(),
            kernel,
            axes,
        };
        for leaf in integrals {
            let Node::Integral(integrand, over) = graph[leaf].clone() else { continue };
            let mut axes = [problem.free_axes(graph, integrand), over.clone()].concat();
            axes.sort_unstable();
            axes.dedup();
            let integrand = Self::spanning(problem, graph, integrand, axes)?;
            patch.degrees.iter_mut().zip(&integrand.degrees).for_each(|(own, inner)| *own = *inner.max(own));
            patch.integrals.push((integrand, over));
        }
        Ok(patch)
    }

    /// How many of the kernel's inputs depend on the fields.
    pub fn varying(&self) -> usize {
        self.probes.len() + self.integrals.len()
    }

    /// The factor on a probe that enters the value only as a constant multiple.
    pub fn factor(&self, probe: usize) -> Option<f64> {
        // A step has no slope, so beside one a constant slope does not prove a plain multiple.
        let has_steps = self.kernel.ops().iter().any(|op| matches!(op, Op::Select(_) | Op::Call(Function::Floor, _)));
        self.kernel.constant_output(1 + probe).filter(|factor| factor.is_normal() && !has_steps)
    }

    /// Its probes and those of its integrands.
    pub fn all_probes(&self) -> Vec<&Probe> {
        self.probes.iter().chain(self.integrals.iter().flat_map(|(integrand, _)| integrand.all_probes())).collect()
    }

    /// Whether its slopes do not depend on the fields, if the `given` ones count as data.
    pub fn is_linear(&self, given: &[FieldId]) -> bool {
        let is_given = |input: usize| self.probes.get(input).is_some_and(|probe| given.contains(&probe.field));
        let partials: Vec<usize> = (1..=self.varying()).filter(|output| !is_given(output - 1)).collect();
        let is_fixed = |input: usize| match input.checked_sub(self.probes.len()) {
            Some(integral) => self.integrals.get(integral).is_none_or(|(inner, _)| inner.all_probes().is_empty()),
            None => is_given(input),
        };
        self.kernel.keeping(&partials).used_inputs().into_iter().all(is_fixed)
            && self.integrals.iter().all(|(integrand, _)| integrand.is_linear(given))
    }
}

fn probe(problem: &Problem, graph: &Graph, leaf: Expr) -> Result<Probe, Diagnostic> {
    match &graph[leaf] {
        Node::Jet(jet) => {
            let actions = (0..problem.axes.len()).map(|axis| Action { order: jet.order(axis), at: None }).collect();
            Ok(Probe { field: jet.field, actions })
        }
        Node::At(inner, axis, value) => {
            let mut probe = probe(problem, graph, *inner)?;
            if problem.fields[probe.field].axes.contains(axis) {
                probe.actions[*axis].at.get_or_insert(*value);
            }
            Ok(probe)
        }
        _ => Err(Diagnostic::new(format!("`{}` at a point is not supported", problem.display(graph, leaf)))),
    }
}

/// The axes that data depend on, and the code that takes those coordinates to their values.
pub fn evaluator(problem: &Problem, graph: &mut Graph, data: &[Expr]) -> Result<(Vec<AxisId>, Evaluator), Diagnostic> {
    let mut axes: Vec<AxisId> = data.iter().flat_map(|&each| problem.free_axes(graph, each)).collect();
    axes.sort_unstable();
    axes.dedup();
    let coordinates: Vec<Expr> = axes.iter().map(|&axis| graph.axis(axis)).collect();
    Ok((axes, Evaluator::new(&Kernel::lower(graph, &problem.tables, &coordinates, data)?)))
}

/// The polynomial degree of the last of `nodes` in those leaves that vary along `axis`. Data are resolved
/// like a field, and a function that is no polynomial counts as a square.
fn degree(problem: &Problem, graph: &Graph, nodes: &[Expr], leaves: &[Expr], axis: AxisId) -> usize {
    let mut degrees: HashMap<Expr, usize> = HashMap::new();
    let leaves: HashSet<&Expr> = leaves.iter().collect();
    for &each in nodes {
        let children = || graph[each].children().iter().map(|child| degrees[child]);
        let degree = match &graph[each] {
            _ if leaves.contains(&each) => usize::from(problem.free_axes(graph, each).contains(&axis)),
            Node::Sum(_) => children().max().unwrap_or(0),
            Node::Product(_) => children().fold(0, usize::saturating_add),
            Node::Power([base, exponent])
                if graph.as_number(*exponent).is_some_and(|n| n > 0.0 && n.fract() == 0.0) =>
            {
                degrees[base].saturating_mul(graph.as_number(*exponent).unwrap_or(0.0) as usize)
            }
            _ => children().max().map_or(0, |degree| if degree == 0 { 0 } else { degree.max(2) }),
        };
        degrees.insert(each, degree);
    }
    nodes.last().map_or(0, |root| degrees[root])
}
