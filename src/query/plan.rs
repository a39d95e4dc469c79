//! From an expression to a [`Query`]: expand it, compute its numbers, compile what is left.

use super::mesh::{self, Panel};
use super::{Integral, Measured, Patience, Plan, Query, Result, integral, solved_range};
use crate::expr::{AxisId, Expr, Graph, Node, Real};
use crate::jit::Evaluator;
use crate::model::{Sampler, Sites, Solution};
use crate::problem::Problem;
use crate::program::Kernel;
use crate::project::refuse_integrated_jumps;
use crate::rewrite;
use std::collections::{HashMap, HashSet};

pub struct Planner<'a> {
    pub problem: &'a Problem,
    pub solution: &'a Solution,
    pub graph: Graph,
    pub patience: Patience<'a>,
    /// The inputs and tables that depend on no axis.
    pub numbers: HashMap<Expr, Measured>,
    /// The mean rounding error of the integrand that is being planned, if it is known.
    pub noise: f64,
}

impl<'a> Planner<'a> {
    pub fn new(problem: &'a Problem, graph: &Graph, solution: &'a Solution, patience: Patience<'a>) -> Self {
        Self { problem, solution, graph: graph.clone(), patience, numbers: HashMap::new(), noise: 0.0 }
    }

    pub fn query(&mut self, expr: Expr) -> Result<Query<'a>> {
        let expr = self.with_deltas(expr)?;
        self.piecewise(expr)
    }

    /// As [`Planner::query`], but integrals take no notice of the jumps between the solution's pieces.
    pub fn piecewise(&mut self, expr: Expr) -> Result<Query<'a>> {
        let expr = self.prepared(expr)?;
        let expr = self.folded(expr);
        self.plan(expr)
    }

    /// The value of what depends on no axis.
    pub fn number(&mut self, expr: Expr) -> Result<Measured> {
        let expr = self.with_deltas(expr)?;
        let expr = self.prepared(expr)?;
        Ok(self.measure(expr, &Sites::point(&self.corner()))?[0])
    }

    fn with_deltas(&mut self, expr: Expr) -> Result<Expr> {
        refuse_integrated_jumps(&mut self.graph, self.problem, expr)?;
        self.rebuilt(expr, integral::with_deltas)
    }

    /// Expands an expression, and measures its `numbers`.
    fn prepared(&mut self, expr: Expr) -> Result<Expr> {
        let expr = self.expanded(expr)?;
        let expr = self.rebuilt(expr, |planner, part| Ok(planner.distributed(part)))?;
        let parts = self.graph.reachable(&[expr]);
        // A chain of held axes is measured whole.
        let others = parts.iter().map(|&part| &self.graph[part]).filter(|node| !matches!(node, Node::At(..)));
        let ends: HashSet<Expr> = others.flat_map(Node::children).copied().chain([expr]).collect();
        for part in parts {
            let reduces = match &self.graph[part] {
                Node::At(..) => ends.contains(&part),
                node => is_input(node) || matches!(node, Node::Table { .. }),
            };
            if reduces && self.problem.free_axes(&self.graph, part).is_empty() {
                let number = self.measure(part, &Sites::point(&self.corner()))?[0];
                self.numbers.insert(part, number);
            }
        }
        Ok(expr)
    }

    /// Holds a formula by holding its inputs, so that its jumps and peaks are in sight of what is around it.
    fn distributed(&mut self, expr: Expr) -> Expr {
        let Node::At(formula, axis, value) = self.graph[expr] else { return expr };
        let mut held = HashMap::new();
        for part in self.pointwise_parts(formula) {
            let node = match self.graph[part].clone() {
                Node::Axis(own) if own == axis => Node::Number(value),
                node @ (Node::Axis(_) | Node::Maximum(_)) => node,
                Node::Integral(inner, over) if !over.contains(&axis) => {
                    let inner = self.graph.add(Node::At(inner, axis, value));
                    Node::Integral(self.distributed(inner), over)
                }
                node @ Node::Integral(..) => node,
                node if is_input(&node) || matches!(node, Node::Delta(_)) => Node::At(part, axis, value),
                node => node.map(|child| held[&child]),
            };
            held.insert(part, self.graph.add(node));
        }
        held[&formula]
    }

    /// Rewrites only derivatives and integrals of `delta`: multiplying out `(u - g)^2` would lose half the digits.
    pub fn expanded(&mut self, root: Expr) -> Result<Expr> {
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

    /// A prepared expression with its `numbers` put in.
    pub fn folded(&mut self, root: Expr) -> Expr {
        let mut folded = HashMap::new();
        for part in self.graph.reachable_through(&[root], |part| !self.numbers.contains_key(&part)) {
            let node = match self.numbers.get(&part) {
                Some(number) => Node::Number(Real(number.value)),
                None => self.graph[part].map(|child| folded[&child]),
            };
            folded.insert(part, self.graph.add(node));
        }
        folded[&root]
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
pub fn is_input(node: &Node) -> bool {
    matches!(node, Node::Axis(_) | Node::Jet(_) | Node::At(..) | Node::Integral(..) | Node::Maximum(_))
}
