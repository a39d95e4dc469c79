//! The outputs as compiled kernels. What depends on no field is taken out of them, and computed once for each mesh
//! or each time.

use super::split::{Action, Operand, Split};
use crate::expr::{Expr, Graph, Node};
use crate::jit::Evaluator;
use crate::program::Kernel;
use crate::rewrite;
use std::collections::HashMap;

/// Functions of the variables at a point.
pub struct Pointwise {
    /// The kernel takes these derivatives of variables, then the results of `in_space`, then those of `in_time`.
    pub inputs: Vec<(usize, Action)>,
    /// Takes the coordinates, by axis.
    pub in_space: Option<Evaluator>,
    pub in_time: Option<Evaluator>,
    pub kernel: Kernel,
    pub code: Evaluator,
}

/// Outputs that are computed together.
pub struct Stage {
    pub outputs: Vec<usize>,
    pub pointwise: Pointwise,
}

/// The derivative of an output by one of its inputs.
pub struct Slope {
    pub output: usize,
    pub variable: usize,
    pub action: Action,
    pub expr: Expr,
}

pub struct Kernels {
    /// Extends the split's.
    pub graph: Graph,
    /// What never changes.
    pub steady: Option<Stage>,
    pub initial: Stage,
    /// The lifts, if they change.
    pub lifts: Option<Stage>,
    /// In order. Those of a flow's inflow come first, since they are a part of its velocity.
    pub inflow: Option<Stage>,
    pub stages: Vec<Stage>,
    /// Those that may be stiff.
    pub slopes: Vec<Slope>,
}

#[derive(Clone, Copy, PartialEq)]
enum Varies {
    Never,
    InSpace,
    InTime,
    Freely,
}

impl Kernels {
    /// `None` if an output is no function of values at one point.
    pub fn new(split: &Split) -> Option<Self> {
        let (mut graph, stages) = (split.graph.clone(), split.stages()?);
        let roots: Vec<Expr> = split.outputs.iter().map(|output| output.expr).collect();
        let kinds = variations(&graph, split, &roots);
        let is_steady = |output: &usize| matches!(kinds[&roots[*output]], Varies::Never | Varies::InSpace);
        let lifts: Vec<usize> = split.lifts.iter().flatten().copied().collect();
        let inflow: Vec<usize> = split.flow.iter().filter_map(|flow| flow.inflow).flatten().collect();
        let mut stage = |mut outputs: Vec<usize>| {
            outputs.sort_unstable();
            outputs.dedup();
            let roots: Vec<Expr> = outputs.iter().map(|&output| roots[output]).collect();
            match outputs.is_empty() {
                true => Some(None),
                false => Some(Some(Stage { pointwise: Pointwise::new(&mut graph, split, &roots)?, outputs })),
            }
        };
        let changing =
            |outputs: &[usize]| outputs.iter().copied().filter(|output| !is_steady(output)).collect::<Vec<_>>();
        let steady = stage(stages.iter().flatten().chain(&lifts).chain(&inflow).copied().filter(is_steady).collect())?;
        let (initial, lifts, inflow) =
            (stage(split.initial.clone())??, stage(changing(&lifts))?, stage(changing(&inflow))?);
        let stages: Vec<Option<Stage>> =
            stages.iter().map(|outputs| stage(changing(outputs))).collect::<Option<_>>()?;
        let stages: Vec<Stage> = stages.into_iter().flatten().collect();

        let mut slopes = Vec::new();
        for &output in stages.iter().flat_map(|stage| &stage.outputs) {
            for (leaf, expr) in rewrite::slopes(&mut graph, &split.problem, roots[output]) {
                if let Node::Jet(jet) = &graph[leaf]
                    && let Operand::Value(variable) = split.operand(jet)
                {
                    slopes.push(Slope { output, variable, action: Action::of(jet, split.time), expr });
                }
            }
        }
        Some(Self { graph, steady, initial, lifts, inflow, stages, slopes })
    }

    /// Whether a kernel that runs at every step reads data that vary in space.
    pub fn has_data(&self) -> bool {
        self.stages.iter().chain(&self.steady).any(|stage| stage.pointwise.in_space.is_some())
    }
}

impl Pointwise {
    pub fn new(graph: &mut Graph, split: &Split, roots: &[Expr]) -> Option<Self> {
        let roots = regrouped(graph, split, roots);
        let kinds = variations(graph, split, &roots);
        let leaves = graph.reachable_through(&roots, |expr| kinds[&expr] == Varies::Freely);
        let of_kind = |kind: Varies| leaves.iter().copied().filter(|leaf| kinds[leaf] == kind).collect::<Vec<_>>();
        let (mut jets, mut inputs) = (Vec::new(), Vec::new());
        for &leaf in &leaves {
            if let Node::Jet(jet) = &graph[leaf] {
                let Operand::Value(variable) = split.operand(jet) else { return None };
                jets.push(leaf);
                inputs.push((variable, Action::of(jet, split.time)));
            }
        }
        let axes: Vec<Expr> = (0..split.problem.axes.len()).map(|axis| graph.axis(axis)).collect();
        let lower = |inputs: &[Expr], roots: &[Expr]| Kernel::lower(graph, &split.problem.tables, inputs, roots).ok();
        let (in_space, in_time) = (of_kind(Varies::InSpace), of_kind(Varies::InTime));
        let kernel = lower(&[&jets[..], &in_space, &in_time].concat(), &roots)?;
        let compile = |kernel: Kernel| (!kernel.outputs().is_empty()).then(|| Evaluator::new(&kernel));
        let (in_space, in_time) = (compile(lower(&axes, &in_space)?), compile(lower(&[axes[split.time]], &in_time)?));
        Some(Self { inputs, in_space, in_time, code: Evaluator::new(&kernel), kernel })
    }
}

fn variations(graph: &Graph, split: &Split, roots: &[Expr]) -> HashMap<Expr, Varies> {
    let mut kinds = HashMap::new();
    for expr in graph.reachable(roots) {
        let own = match graph[expr] {
            Node::Axis(axis) if axis == split.time => Varies::InTime,
            Node::Axis(_) => Varies::InSpace,
            Node::Jet(_) => Varies::Freely,
            _ => Varies::Never,
        };
        let join = |all: Varies, child: &Expr| match (all, kinds[child]) {
            (Varies::Never, only) | (only, Varies::Never) => only,
            (first, second) if first == second => first,
            _ => Varies::Freely,
        };
        kinds.insert(expr, graph[expr].children().iter().fold(own, join));
    }
    kinds
}

/// The same functions, with the data in space gathered in each sum and product, and those in time too.
fn regrouped(graph: &mut Graph, split: &Split, roots: &[Expr]) -> Vec<Expr> {
    let (kinds, mut rebuilt) = (variations(graph, split, roots), HashMap::new());
    for expr in graph.reachable(roots) {
        let node = graph[expr].clone();
        let gather = |graph: &mut Graph, all: Vec<Expr>| {
            if matches!(node, Node::Sum(_)) { graph.sum(all) } else { graph.product(all) }
        };
        let new = match &node {
            Node::Sum(children) | Node::Product(children) if kinds[&expr] == Varies::Freely => {
                let of_kind = |kind: Varies| {
                    children.iter().filter(|it| kinds[it] == kind).map(|it| rebuilt[it]).collect::<Vec<_>>()
                };
                let mut all = [of_kind(Varies::Never), of_kind(Varies::Freely)].concat();
                all.extend([Varies::InSpace, Varies::InTime].map(|kind| gather(graph, of_kind(kind))));
                gather(graph, all)
            }
            _ => graph.add(node.map(|child| rebuilt[&child])),
        };
        rebuilt.insert(expr, new);
    }
    roots.iter().map(|root| rebuilt[root]).collect()
}
