//! What `compile` prints of the method.

use super::Exponential;
use super::split::{Action, Operand, Term};
use crate::expr::{Expr, Graph, Node};
use crate::program::{Layout, Mode, Routine};

/// The nodes that a kernel is shown on: it runs on one slab of about so many at a time.
const SLAB: usize = 512;

pub fn account(method: &Exponential) -> String {
    let Exponential { split, kernels, .. } = method;
    let (problem, mut graph) = (&split.problem, split.graph.clone());
    let mut lines = vec!["split".to_owned()];
    for row in &split.rows {
        let mut side = |is_stiff: bool| {
            let terms = row.terms.iter().filter(|term| matches!(term.operand, Operand::Output(_)) != is_stiff);
            let terms: Vec<Expr> = terms.map(|term| written(method, &mut graph, term)).collect();
            let sum = graph.sum(terms);
            problem.display(&graph, sum)
        };
        let owner = problem.field_name(split.variables[row.owner].field);
        lines.extend([
            format!("  for {owner}"),
            format!("    stiff: {}", side(true)),
            format!("    rest:  {}", side(false)),
        ]);
    }
    for (field, lift) in split.lifts.iter().enumerate().filter_map(|(field, lift)| Some((field, (*lift)?))) {
        let lift = problem.display(&graph, split.outputs[lift].expr);
        lines.push(format!("  {} is counted from {lift}, which meets its conditions", problem.field_name(field)));
    }
    if let Some(flow) = &split.flow {
        let pressure = problem.field_name(split.variables[flow.pressure].field);
        lines.push(format!(
            "  the velocity is a sum of Stokes modes, which have no divergence; {pressure} follows from it"
        ));
    }
    lines.extend([
        String::new(),
        "steps: exponential Adams, of variable length and order, exact in the stiff terms".to_owned(),
    ]);
    for stage in &kernels.stages {
        let (inputs, outputs, cost) =
            (stage.pointwise.inputs.len(), stage.outputs.len(), stage.pointwise.kernel.cost());
        lines.push(format!("kernel: {inputs} transforms to the nodes, {cost} operations at each, and {outputs} back"));
    }
    lines.join("\n") + "\n"
}

fn written(Exponential { split, .. }: &Exponential, graph: &mut Graph, term: &Term) -> Expr {
    let Action { mut orders, integrated } = term.action;
    let operand = match term.operand {
        Operand::Output(output) => {
            let axes = (0..orders.len()).flat_map(|axis| std::iter::repeat_n(axis, orders[axis]));
            axes.fold(split.outputs[output].expr, |inner, axis| graph.add(Node::Diff(inner, axis)))
        }
        Operand::Value(variable) | Operand::Rate(variable) => {
            orders[split.time] = usize::from(matches!(term.operand, Operand::Rate(_)));
            graph.jet(split.jet(variable, orders))
        }
    };
    let over: Vec<usize> = (0..integrated.len()).filter(|&axis| integrated[axis]).collect();
    let operand = if over.is_empty() { operand } else { graph.add(Node::Integral(operand, over)) };
    graph.scaled(term.factor * if orders[split.time] == 1 { split.direction } else { 1.0 }, operand)
}

pub fn routine(method: &Exponential) -> Routine {
    let (mut layout, mut routine) = (Layout::default(), Routine::default());
    for kernel in method.kernels.stages.iter().map(|stage| &stage.pointwise.kernel) {
        let inputs: Vec<_> = (0..kernel.inputs()).map(|_| layout.buffer(SLAB)).collect();
        let outputs: Vec<_> = kernel.outputs().iter().map(|_| (layout.buffer(SLAB), Mode::Write)).collect();
        routine.map(kernel.clone(), SLAB, &inputs, &outputs);
    }
    routine
}
