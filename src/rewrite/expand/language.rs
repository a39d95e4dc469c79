//! The e-graph's language, and the way to and from the expression graph.

use crate::expr::{Expr, Extent, Graph, Node};
use crate::rewrite::algebra::Algebra;
use egg::{Analysis, DidMerge, Id, Language};
use std::collections::{HashMap, HashSet};

pub(super) type EGraph<'a> = egg::EGraph<Form, Forms<'a>>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Form {
    pub head: Head,
    pub children: Vec<Id>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Head {
    /// An expression as the spec has it, before the calculus.
    Written(Expr),
    /// Something whose inside does not change the rank: a jet, one-axis data, or a function of several axes.
    Atom(Expr),
    Sum,
    Product,
    /// This whole power, choice, integral or maximum, over other operands.
    Around(Expr),
}

impl Form {
    pub fn leaf(head: Head) -> Self {
        Self { head, children: Vec::new() }
    }

    pub fn build(&self, graph: &mut Graph, mut children: impl Iterator<Item = Expr>) -> Expr {
        match self.head {
            Head::Written(expr) | Head::Atom(expr) => expr,
            Head::Sum => graph.sum(children),
            Head::Product => graph.product(children),
            Head::Around(expr) => graph.add(graph[expr].map(|old| children.next().unwrap_or(old))),
        }
    }
}

impl Language for Form {
    type Discriminant = Head;

    fn discriminant(&self) -> Head {
        self.head
    }

    fn matches(&self, other: &Self) -> bool {
        self.head == other.head && self.children.len() == other.children.len()
    }

    fn children(&self) -> &[Id] {
        &self.children
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.children
    }
}

/// The analysis: each class knows its oldest normal form, which is what the rules read.
pub(super) struct Forms<'a> {
    pub algebra: Algebra<'a>,
    /// The normal form of each written expression.
    pub normal: HashMap<Expr, Expr>,
    /// The expressions that a rule has seen.
    pub tried: HashSet<Expr>,
    classes: HashMap<Expr, Id>,
}

impl<'a> Forms<'a> {
    pub fn new(algebra: Algebra<'a>) -> Self {
        Self { algebra, normal: HashMap::new(), tried: HashSet::new(), classes: HashMap::new() }
    }
}

impl Analysis<Form> for Forms<'_> {
    type Data = Option<Expr>;

    fn make(egraph: &mut egg::EGraph<Form, Self>, form: &Form, _: Id) -> Option<Expr> {
        if matches!(form.head, Head::Written(_)) {
            return None;
        }
        let children: Vec<Expr> = form.children.iter().map(|&id| egraph[id].data).collect::<Option<_>>()?;
        Some(form.build(egraph.analysis.algebra.graph, children.into_iter()))
    }

    fn merge(&mut self, kept: &mut Option<Expr>, other: Option<Expr>) -> DidMerge {
        egg::merge_option(kept, other, egg::merge_min)
    }
}

/// Adds a normal form to the e-graph.
pub(super) fn insert(egraph: &mut EGraph, root: Expr) -> Id {
    let Forms { algebra, classes, .. } = &egraph.analysis;
    let open = |expr| !classes.contains_key(&expr) && !matches!(head(algebra, expr), Head::Atom(_));
    for expr in algebra.graph.reachable_through(&[root], open) {
        let Forms { algebra, classes, .. } = &egraph.analysis;
        if !classes.contains_key(&expr) {
            let mut form = Form::leaf(head(algebra, expr));
            if !matches!(form.head, Head::Atom(_)) {
                form.children = algebra.graph[expr].children().iter().map(|child| classes[child]).collect();
            }
            let class = egraph.add(form);
            egraph.analysis.classes.insert(expr, class);
        }
    }
    egraph.analysis.classes[&root]
}

fn head(algebra: &Algebra, expr: Expr) -> Head {
    let graph = &*algebra.graph;
    // A numerator that is split loses its relative accuracy, which `sin(x - t)/(x - t)` needs.
    let divides = |&factor: &Expr| {
        let (base, exponent) = algebra.as_power(factor);
        exponent < 0.0 && graph.extent(base) == Extent::Many && !matches!(graph[base], Node::Product(_))
    };
    let whole = |exponent: f64| exponent > 1.0 && exponent.fract() == 0.0;
    match &graph[expr] {
        _ if graph.extent(expr) != Extent::Many => Head::Atom(expr),
        Node::Sum(_) => Head::Sum,
        Node::Product(factors) if !factors.iter().any(divides) => Head::Product,
        Node::Power(_) if whole(algebra.as_power(expr).1) => Head::Around(expr),
        Node::Branch([test, ..]) if graph.extent(*test) != Extent::Many => Head::Around(expr),
        Node::Integral(..) | Node::Maximum(_) => Head::Around(expr),
        _ => Head::Atom(expr),
    }
}
