//! The arena that shares equal expressions and folds constants.

use super::{AxisId, Expr, Extent, Function, Jet, Node, Real};
use std::collections::{BTreeSet, HashMap};
use std::ops::Index;
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// The first nodes, which copies of the graph have in common.
    base: Arc<Layer>,
    own: Layer,
}

#[derive(Clone, Debug, Default)]
struct Layer {
    entries: Vec<Entry>,
    known: HashMap<Node, Expr>,
}

#[derive(Clone, Debug)]
struct Entry {
    node: Node,
    has_field: bool,
    extent: Extent,
}

impl Index<Expr> for Graph {
    type Output = Node;

    fn index(&self, expr: Expr) -> &Node {
        &self.entry(expr).node
    }
}

impl Graph {
    pub fn size(&self) -> usize {
        self.base.entries.len() + self.own.entries.len()
    }

    /// The nodes after the first `count`, in the order of their ids.
    pub fn nodes_after(&self, count: usize) -> impl Iterator<Item = &Node> {
        (count..self.size()).map(|index| &self[Expr(index as u32)])
    }

    /// Makes copies of the nodes so far free: every stage and every report extends a copy of the problem's graph.
    pub fn freeze(&mut self) {
        if self.base.entries.is_empty() {
            self.base = Arc::new(std::mem::take(&mut self.own));
        } else if !self.own.entries.is_empty() {
            let (base, own) = (Arc::make_mut(&mut self.base), std::mem::take(&mut self.own));
            base.entries.extend(own.entries);
            base.known.extend(own.known);
        }
    }

    /// Adds a node, in its normal form.
    pub fn add(&mut self, node: Node) -> Expr {
        let number = |expr: Expr| self.as_number(expr);
        match node {
            Node::Number(Real(value)) => self.intern(Node::Number(Real(value + 0.0))),
            Node::Sum(terms) => self.sum(terms),
            Node::Product(factors) => self.product(factors),
            Node::Power([base, exponent]) => match (number(base), number(exponent)) {
                (Some(base), Some(exponent)) => self.number(base.powf(exponent)),
                (_, Some(0.0)) => self.number(1.0),
                (_, Some(1.0)) => base,
                _ => self.intern(node),
            },
            Node::Call(function, argument) => match number(argument) {
                Some(value) => self.number(function.apply(value)),
                None => self.intern(node),
            },
            Node::Branch([test, below, at, above]) => match number(test) {
                Some(value) if value < 0.0 => below,
                Some(value) if value > 0.0 => above,
                Some(0.0) => at,
                Some(_) => test,
                None if below == at && at == above => at,
                None => self.intern(node),
            },
            Node::Diff(inner, _) if number(inner).is_some() => self.number(0.0),
            Node::At(inner, ..) | Node::Maximum(inner) if number(inner).is_some() => inner,
            node => self.intern(node),
        }
    }

    pub fn number(&mut self, value: f64) -> Expr {
        self.add(Node::Number(Real(value)))
    }

    pub fn axis(&mut self, axis: AxisId) -> Expr {
        self.intern(Node::Axis(axis))
    }

    pub fn jet(&mut self, jet: Jet) -> Expr {
        self.intern(Node::Jet(jet))
    }

    pub fn sum(&mut self, terms: impl IntoIterator<Item = Expr>) -> Expr {
        let (numbers, terms) = self.split_numbers(terms);
        self.gather(numbers.iter().sum(), 0.0, terms, Node::Sum)
    }

    pub fn product(&mut self, factors: impl IntoIterator<Item = Expr>) -> Expr {
        let (numbers, factors) = self.split_numbers(factors);
        match numbers.iter().product() {
            0.0 => self.number(0.0),
            constant => self.gather(constant, 1.0, factors, Node::Product),
        }
    }

    pub fn scaled(&mut self, factor: f64, expr: Expr) -> Expr {
        let factor = self.number(factor);
        self.product([factor, expr])
    }

    pub fn difference(&mut self, left: Expr, right: Expr) -> Expr {
        let negated = self.scaled(-1.0, right);
        self.sum([left, negated])
    }

    pub fn larger(&mut self, left: Expr, right: Expr) -> Expr {
        let test = self.difference(left, right);
        self.add(Node::Branch([test, right, left, left]))
    }

    pub fn power(&mut self, base: Expr, exponent: f64) -> Expr {
        let exponent = self.number(exponent);
        self.add(Node::Power([base, exponent]))
    }

    pub fn call(&mut self, function: Function, argument: Expr) -> Expr {
        self.add(Node::Call(function, argument))
    }

    pub fn as_number(&self, expr: Expr) -> Option<f64> {
        match self[expr] {
            Node::Number(Real(value)) => Some(value),
            _ => None,
        }
    }

    /// Whether a field occurs in it. An expression without one is *data*.
    pub fn has_field(&self, expr: Expr) -> bool {
        self.entry(expr).has_field
    }

    /// The axes that it varies along, if it is data that can be evaluated point by point.
    pub fn extent(&self, expr: Expr) -> Extent {
        self.entry(expr).extent
    }

    /// Everything that `roots` are built from, children first.
    pub fn reachable(&self, roots: &[Expr]) -> Vec<Expr> {
        self.reachable_through(roots, |_| true)
    }

    /// As [`Graph::reachable`], but looks inside only the nodes that `open` accepts.
    pub fn reachable_through(&self, roots: &[Expr], open: impl Fn(Expr) -> bool) -> Vec<Expr> {
        let mut seen = BTreeSet::new();
        let mut pending = roots.to_vec();
        while let Some(expr) = pending.pop() {
            if seen.insert(expr) && open(expr) {
                pending.extend(self[expr].children());
            }
        }
        seen.into_iter().collect()
    }

    /// Rebuilds `root` from the leaves up. `build` gets each node over its rebuilt children.
    pub fn rebuild(&mut self, root: Expr, mut build: impl FnMut(&mut Graph, Node) -> Expr) -> Expr {
        let mut rebuilt = HashMap::new();
        for expr in self.reachable(&[root]) {
            let node = self[expr].map(|child| rebuilt[&child]);
            rebuilt.insert(expr, build(self, node));
        }
        rebuilt[&root]
    }

    /// The expression with these leaves set to zero.
    pub fn without(&mut self, root: Expr, leaves: &[Expr]) -> Expr {
        self.rebuild(root, |graph, node| {
            let expr = graph.add(node);
            if leaves.contains(&expr) { graph.number(0.0) } else { expr }
        })
    }

    fn split_numbers(&self, all: impl IntoIterator<Item = Expr>) -> (Vec<f64>, Vec<Expr>) {
        let (mut numbers, mut others) = (Vec::new(), Vec::new());
        for expr in all {
            match self.as_number(expr) {
                Some(value) => numbers.push(value),
                None => others.push(expr),
            }
        }
        (numbers, others)
    }

    fn gather(&mut self, constant: f64, neutral: f64, mut all: Vec<Expr>, node: fn(Vec<Expr>) -> Node) -> Expr {
        if constant != neutral || all.is_empty() {
            all.push(self.number(constant));
        }
        all.sort();
        if let [only] = all[..] { only } else { self.intern(node(all)) }
    }

    fn entry(&self, expr: Expr) -> &Entry {
        let base = &self.base.entries;
        base.get(expr.index()).unwrap_or_else(|| &self.own.entries[expr.index() - base.len()])
    }

    fn intern(&mut self, node: Node) -> Expr {
        let may_be_old = node.children().iter().all(|child| child.index() < self.base.entries.len());
        let old = if may_be_old { self.base.known.get(&node) } else { None };
        if let Some(&expr) = old.or_else(|| self.own.known.get(&node)) {
            return expr;
        }
        let expr = Expr(self.size() as u32);
        let has_field = matches!(node, Node::Jet(_)) || node.children().iter().any(|&child| self.has_field(child));
        let extent = match node {
            Node::Axis(axis) => Extent::One(axis),
            Node::Jet(_) | Node::Integral(..) | Node::Maximum(_) => Extent::Many,
            _ => node.children().iter().fold(Extent::Constant, |all, &child| all.union(self.extent(child))),
        };
        self.own.known.insert(node.clone(), expr);
        self.own.entries.push(Entry { node, has_field, extent });
        expr
    }
}
