//! Weighted automata over the axes: sums of products that are never written out.

mod reduce;

/// The sum, over all paths through the steps, of the product of each edge's weight and letter.
///
/// There is one step for each axis. The first has one state on its left and the last has one on its right.
#[derive(Clone, Debug, PartialEq)]
pub struct Automaton<L> {
    pub steps: Vec<Step<L>>,
}

/// A sparse `left × right` matrix whose entries are combinations of letters.
#[derive(Clone, Debug, PartialEq)]
pub struct Step<L> {
    pub left: usize,
    pub right: usize,
    pub edges: Vec<Edge<L>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Edge<L> {
    pub from: usize,
    pub to: usize,
    pub letter: L,
    pub weight: f64,
}

impl<L> Step<L> {
    /// One state on each side, joined by one letter.
    pub fn single(letter: L) -> Self {
        Self { left: 1, right: 1, edges: vec![Edge { from: 0, to: 0, letter, weight: 1.0 }] }
    }
}

impl<L> Automaton<L> {
    pub fn scaled(mut self, factor: f64) -> Self {
        self.steps.iter_mut().take(1).flat_map(|step| &mut step.edges).for_each(|edge| edge.weight *= factor);
        self
    }

    /// The most states between two axes.
    pub fn rank(&self) -> usize {
        self.steps.iter().map(|step| step.left).max().unwrap_or(1)
    }

    /// Whether no path gets through. Exact for a reduced automaton.
    pub fn is_zero(&self) -> bool {
        self.steps.iter().any(|step| step.edges.is_empty())
    }

    /// The same states and weights over other letters. `letter` is told the axis.
    pub fn map<M>(&self, mut letter: impl FnMut(usize, &L) -> M) -> Automaton<M> {
        let steps = self.steps.iter().enumerate().map(|(axis, step)| {
            let edge = |e: &Edge<L>| Edge { from: e.from, to: e.to, letter: letter(axis, &e.letter), weight: e.weight };
            Step { left: step.left, right: step.right, edges: step.edges.iter().map(edge).collect() }
        });
        Automaton { steps: steps.collect() }
    }

    /// The Kronecker product, in which the pair of states `(a, b)` is state `a * (other's states) + b`.
    pub fn product<M, N>(&self, other: &Automaton<M>, mut letter: impl FnMut(usize, &L, &M) -> N) -> Automaton<N> {
        let steps = self.steps.iter().zip(&other.steps).enumerate().map(|(axis, (ours, theirs))| {
            let pairs = ours.edges.iter().flat_map(|a| theirs.edges.iter().map(move |b| (a, b)));
            let edges = pairs.map(|(a, b)| Edge {
                from: a.from * theirs.left + b.from,
                to: a.to * theirs.right + b.to,
                letter: letter(axis, &a.letter, &b.letter),
                weight: a.weight * b.weight,
            });
            Step { left: ours.left * theirs.left, right: ours.right * theirs.right, edges: edges.collect() }
        });
        Automaton { steps: steps.collect() }
    }
}

impl<L: Clone> Automaton<L> {
    /// The direct sum of automata over the same axes.
    pub fn sum(terms: &[Self]) -> Self {
        let axes = terms.first().map_or(0, |term| term.steps.len());
        let steps = (0..axes).map(|axis| {
            let (first, last) = (axis == 0, axis + 1 == axes);
            let mut all = Step { left: 0, right: 0, edges: Vec::new() };
            for step in terms.iter().map(|term| &term.steps[axis]) {
                let (from, to) = (if first { 0 } else { all.left }, if last { 0 } else { all.right });
                all.edges.extend(step.edges.iter().map(|e| Edge { from: from + e.from, to: to + e.to, ..e.clone() }));
                (all.left, all.right) = (from + step.left, to + step.right);
            }
            all
        });
        Self { steps: steps.collect() }
    }
}
