//! The data of a problem, and the tests that make them switch.

use crate::diagnostic::{Diagnostic, Span, Stopped, proceed};
use crate::expr::{AxisId, Expr, Extent, Function, Graph, Node};
use crate::problem::Problem;
use crate::rewrite;
use std::collections::{BTreeMap, HashSet};

#[derive(Default)]
pub(super) struct Gathered {
    /// Split into one-axis factors as far as they separate.
    pub data: Vec<(Expr, Span)>,
    /// The highest derivative along each axis.
    pub orders: Vec<usize>,
    pub switches: Vec<Switch>,
    pub expanded: Vec<Expr>,
}

/// Data jump or kink where `test` crosses zero, or for a floor any whole number.
pub(super) struct Switch {
    pub test: Expr,
    pub kind: SwitchKind,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum SwitchKind {
    Choice,
    Floor,
    /// In an objective or under an integral, where it only picks out a value.
    Sampling,
    Delta,
}

impl SwitchKind {
    /// A step function of the test's value that changes wherever the data may.
    pub fn level(self, test: f64) -> f64 {
        if self == Self::Floor { test.floor() } else { f64::from(test > 0.0) - f64::from(test < 0.0) }
    }
}

pub(super) fn gather(graph: &mut Graph, problem: &Problem, stopped: Stopped) -> Result<Gathered, Diagnostic> {
    let one = graph.number(1.0);
    let equations = problem.equations.iter().map(|e| (e.residual, e.mask.unwrap_or(one), &e.at[..], e.span));
    let statements: Vec<_> =
        equations.chain(problem.objective.map(|(energy, span)| (energy, one, &[][..], span))).collect();
    let written: Vec<Expr> = statements.iter().map(|statement| statement.0).collect();
    let expanded = rewrite::expand(graph, problem, &written)?;

    let mut orders = vec![0; problem.axes.len()];
    for expr in graph.reachable(&expanded) {
        if let Node::Jet(jet) = &graph[expr] {
            jet.orders.iter().for_each(|&(axis, order)| orders[axis] = order.max(orders[axis]));
        }
    }
    let found = Gathered { orders, expanded: expanded.clone(), ..Gathered::default() };
    let mut gatherer =
        Gatherer { graph, problem, found, seen: HashSet::new(), added: HashSet::new(), tests: HashSet::new() };
    for ((written, mask, at, span), expanded) in statements.into_iter().zip(expanded) {
        proceed(stopped)?;
        let held = rewrite::hold(gatherer.graph, problem, expanded, at);
        // A derivative of a step is gone after expanding, and a held test is only there afterwards.
        gatherer.switches(&[written, held, mask], at, span)?;
        let unit_deltas = |graph: &mut Graph, node| if let Node::Delta(_) = node { one } else { graph.add(node) };
        let held = gatherer.graph.rebuild(held, unit_deltas);
        gatherer.data(held, &mut vec![(mask, [false, false, true])], span);
    }
    Ok(gatherer.found)
}

struct Gatherer<'a> {
    graph: &'a mut Graph,
    problem: &'a Problem,
    found: Gathered,
    seen: HashSet<Expr>,
    added: HashSet<Expr>,
    tests: HashSet<(Expr, SwitchKind, usize)>,
}

/// A test, and the signs of it for which something is read.
type Guard = (Expr, [bool; 3]);

impl Gatherer<'_> {
    fn switches(&mut self, roots: &[Expr], at: &[(AxisId, f64)], span: Span) -> Result<(), Diagnostic> {
        let mut pending: Vec<(Expr, bool)> = roots.iter().map(|&root| (root, false)).collect();
        let mut visited = HashSet::new();
        while let Some((expr, integrated)) = pending.pop() {
            if !visited.insert((expr, integrated)) {
                continue;
            }
            let node = self.graph[expr].clone();
            let (kind, test, inside) = match node {
                Node::At(..) => continue,
                Node::Branch([test, ..]) => (Some(SwitchKind::Choice), test, &node.children()[1..]),
                Node::Call(Function::Floor, test) => (Some(SwitchKind::Floor), test, &[][..]),
                Node::Delta(test) => {
                    (Some(if integrated { SwitchKind::Sampling } else { SwitchKind::Delta }), test, &[][..])
                }
                _ => (None, expr, node.children()),
            };
            let integrated = integrated || matches!(node, Node::Integral(..));
            pending.extend(inside.iter().map(|&child| (child, integrated)));
            if let Some(kind) = kind {
                self.switch(Switch { test, kind, span }, if integrated { &[] } else { at })?;
            }
        }
        Ok(())
    }

    fn switch(&mut self, switch: Switch, at: &[(AxisId, f64)]) -> Result<(), Diagnostic> {
        let test = rewrite::expand(self.graph, self.problem, &[switch.test])?[0];
        let test = rewrite::hold(self.graph, self.problem, test, at);
        if switch.kind == SwitchKind::Delta && !at.is_empty() {
            let fault = Diagnostic::new("`delta` cannot be used in a condition: the solution is singular there");
            return Err(fault.at(switch.span).hint("spread it over a small width, such as a narrow Gaussian"));
        }
        if self.graph.extent(test) != Extent::Constant && self.tests.insert((test, switch.kind, switch.span.start)) {
            self.found.switches.push(Switch { test, ..switch });
        }
        Ok(())
    }

    fn data(&mut self, expr: Expr, guards: &mut Vec<Guard>, span: Span) {
        // Choices within choices can have exponentially many paths, so deep ones are not followed one by one.
        const DEEPEST: usize = 8;
        let is_deep = guards.len() >= DEEPEST;
        let is_plain =
            self.graph.extent(expr) != Extent::Many || self.is_entangled(expr) || is_deep && self.is_pointwise(expr);
        let key = self.guarded(expr, guards, |_| true);
        if self.graph.extent(expr) == Extent::Constant || !self.seen.insert(key) {
            return;
        }
        match self.graph[expr].clone() {
            _ if is_plain => self.add(expr, guards, span),
            Node::Branch([test, arms @ ..]) if !is_deep && !self.graph.has_field(test) => {
                for arm in arms {
                    guards.push((test, arms.map(|other| other == arm)));
                    self.data(arm, guards, span);
                    guards.pop();
                }
            }
            node @ (Node::Sum(_) | Node::Product(_)) => {
                // Operands are judged together where they can cancel: in `sin(x)/x`, or `sin(x*y)/x`.
                let is_product = matches!(node, Node::Product(_));
                let joins_all = is_product && node.children().iter().any(|&child| self.is_entangled(child));
                let mut groups = BTreeMap::<Extent, Vec<Expr>>::new();
                for &child in node.children() {
                    match self.graph.extent(child) {
                        _ if joins_all && self.is_pointwise(child) => {
                            groups.entry(Extent::Many).or_default().push(child)
                        }
                        Extent::Many => self.data(child, guards, span),
                        extent => groups.entry(extent).or_default().push(child),
                    }
                }
                for group in groups.into_values() {
                    let is_number = |factor: &Expr| self.graph.as_number(*factor).is_some();
                    let group: Vec<Expr> = group.into_iter().filter(|part| !(is_product && is_number(part))).collect();
                    let joined = if is_product { self.graph.product(group) } else { self.graph.sum(group) };
                    self.add(joined, guards, span);
                }
            }
            node => node.children().iter().for_each(|&child| self.data(child, guards, span)),
        }
    }

    /// Adds data, set to zero where a choice on their own axes leaves them unread: they may be undefined there.
    fn add(&mut self, expr: Expr, guards: &[Guard], span: Span) {
        let axes = self.problem.free_axes(self.graph, expr);
        let overlaps = |test: &Expr| self.problem.free_axes(self.graph, *test).iter().any(|axis| axes.contains(axis));
        let relevant: Vec<Expr> = guards.iter().map(|guard| guard.0).filter(overlaps).collect();
        let data = self.guarded(expr, guards, |test| relevant.contains(&test));
        if !axes.is_empty() && self.added.insert(data) {
            self.found.data.push((data, span));
        }
    }

    fn guarded(&mut self, expr: Expr, guards: &[Guard], applies: impl Fn(Expr) -> bool) -> Expr {
        let zero = self.graph.number(0.0);
        guards.iter().rev().filter(|guard| applies(guard.0)).fold(expr, |inner, &(test, taken)| {
            let [below, at, above] = taken.map(|taken| if taken { inner } else { zero });
            self.graph.add(Node::Branch([test, below, at, above]))
        })
    }

    /// Whether it is a function of data of several axes, which no sum or product takes apart.
    fn is_entangled(&self, expr: Expr) -> bool {
        let is_function = matches!(self.graph[expr], Node::Call(..) | Node::Power(_) | Node::Table { .. });
        is_function && self.graph.extent(expr) == Extent::Many && self.is_pointwise(expr)
    }

    fn is_pointwise(&self, expr: Expr) -> bool {
        let is_integral = |part: &Expr| matches!(self.graph[*part], Node::Integral(..));
        !self.graph.has_field(expr) && !self.graph.reachable(&[expr]).iter().any(is_integral)
    }
}
