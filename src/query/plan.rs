//! From an expression to a [`Query`]: expand it, compute its numbers, compile what is left.

use super::mesh::{self, Panel};
use super::{Integral, Patience, Plan, Query, Result, integral, maximum, solved_range};
use crate::expr::{AxisId, Expr, Graph, Node, Real};
use crate::jit::Evaluator;
use crate::model::{Sampler, Sites, Solution};
use crate::problem::Problem;
use crate::program::Kernel;
use crate::project::refuse_integrated_jumps;
use crate::rewrite;
use std::collections::HashMap;

pub struct Planner<'a> {
    pub problem: &'a Problem,
    pub solution: &'a Solution,
    pub graph: Graph,
    pub patience: Patience<'a>,
}

impl<'a> Planner<'a> {
    pub fn new(problem: &'a Problem, graph: &Graph, solution: &'a Solution, patience: Patience<'a>) -> Self {
        Self { problem, solution, graph: graph.clone(), patience }
    }

    pub fn query(&mut self, expr: Expr) -> Result<Query<'a>> {
        refuse_integrated_jumps(&mut self.graph, self.problem, expr)?;
        let expr = self.rebuilt(expr, integral::with_deltas)?;
        self.piecewise(expr)
    }

    /// As [`Planner::query`], but integrals take no notice of the jumps between the solution's pieces.
    pub fn piecewise(&mut self, expr: Expr) -> Result<Query<'a>> {
        let expr = self.expanded(expr)?;
        let expr = self.rebuilt(expr, Self::folded)?;
        self.plan(expr)
    }

    /// Rewrites only derivatives and integrals of `delta`: multiplying out `(u - g)^2` would lose half the digits.
    fn expanded(&mut self, root: Expr) -> Result<Expr> {
        let graph = &self.graph;
        let needs_calculus = |expr: Expr| match graph[expr] {
            Node::Diff(..) => true,
            Node::Integral(..) => graph.reachable(&[expr]).iter().any(|&part| matches!(graph[part], Node::Delta(_))),
            _ => false,
        };
        let parts = graph.reachable_through(&[root], |part| !needs_calculus(part));
        let (roots, others): (Vec<Expr>, Vec<Expr>) = parts.into_iter().partition(|&part| needs_calculus(part));
        if roots.is_empty() {
            return Ok(root);
        }
        let expanded = rewrite::expand(&mut self.graph, self.problem, &roots)?;
        let mut rebuilt: HashMap<Expr, Expr> = roots.into_iter().zip(expanded).collect();
        for part in others {
            let node = self.graph[part].map(|child| rebuilt[&child]);
            rebuilt.insert(part, self.graph.add(node));
        }
        Ok(rebuilt[&root])
    }

    /// Rebuilds `root` from the leaves up. `build` gets each part over its rebuilt children.
    fn rebuilt(&mut self, root: Expr, build: fn(&mut Self, Expr) -> Result<Expr>) -> Result<Expr> {
        let mut rebuilt = HashMap::new();
        for original in self.graph.reachable(&[root]) {
            let node = self.graph[original].map(|child| rebuilt[&child]);
            let expr = self.graph.add(node);
            rebuilt.insert(original, build(self, expr)?);
        }
        Ok(rebuilt[&root])
    }

    /// A number in place of a part that depends on no axis.
    fn folded(&mut self, expr: Expr) -> Result<Expr> {
        let reduces = is_input(&self.graph[expr]) || matches!(self.graph[expr], Node::Table { .. });
        if !reduces || !self.problem.free_axes(&self.graph, expr).is_empty() {
            return Ok(expr);
        }
        let value = self.plan(expr)?.at(&Sites::point(&self.corner()))?[0];
        Ok(self.graph.number(value))
    }

    /// The lowest point of the solved box.
    pub fn corner(&self) -> Vec<f64> {
        (0..self.problem.axes.len()).map(|axis| solved_range(self.problem, self.solution, axis).0).collect()
    }

    /// The solution's panels across the whole box.
    pub fn panels(&self, axis: AxisId) -> Vec<Panel> {
        let declared = &self.problem.axes[axis];
        mesh::solution_panels(self.solution, axis, (declared.low, declared.high))
    }

    /// `expr` has been expanded and folded.
    pub fn plan(&mut self, expr: Expr) -> Result<Query<'a>> {
        let plan = match self.graph[expr].clone() {
            Node::Number(Real(value)) => Plan::Number(value),
            Node::Axis(axis) => Plan::Axis(axis),
            Node::Jet(jet) => Plan::Jet(Sampler::new(self.solution, &jet)),
            Node::At(..) => {
                let (mut inner, mut held) = (expr, Vec::new());
                while let Node::At(deeper, axis, Real(value)) = self.graph[inner] {
                    held.push((axis, value));
                    inner = deeper;
                }
                Plan::Held(Box::new(self.plan(inner)?), held)
            }
            Node::Integral(inner, over) => Plan::Integral(Box::new(Integral::new(self, inner, &over)?)),
            Node::Maximum(inner) => Plan::Number(maximum::highest(self, inner)?.value),
            _ => {
                let inputs = self.inputs(expr);
                let code = Evaluator::new(&Kernel::lower(&self.graph, &self.problem.tables, &inputs, &[expr])?);
                Plan::Formula(code, inputs.into_iter().map(|input| self.plan(input)).collect::<Result<_>>()?)
            }
        };
        let axes = self.problem.free_axes(&self.graph, expr);
        Ok(Query { problem: self.problem, solution: self.solution, axes, plan, patience: self.patience })
    }

    /// The parts whose values a formula is a function of.
    pub fn inputs(&self, formula: Expr) -> Vec<Expr> {
        self.pointwise_parts(formula).into_iter().filter(|&part| is_input(&self.graph[part])).collect()
    }

    /// The nodes of a formula, down to and including its inputs.
    pub fn pointwise_parts(&self, expr: Expr) -> Vec<Expr> {
        self.graph.reachable_through(&[expr], |part| !is_input(&self.graph[part]))
    }
}

/// Whether a node's value at a point is not a function of its children's values there.
fn is_input(node: &Node) -> bool {
    matches!(node, Node::Axis(_) | Node::Jet(_) | Node::At(..) | Node::Integral(..) | Node::Maximum(_))
}
