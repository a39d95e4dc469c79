//! Automata that cover only the axes they act on, so that building costs no more than the expression's size.

use super::{Action, Letter};
use crate::expr::AxisId;
use crate::rewrite::{Automaton, Edge, Step};
use std::ops::Range;

/// `scale` times an automaton from axis `first` on, and the identity on all other axes.
///
/// Its letters leave out trailing actions that do nothing, so the default letter is the identity whatever
/// the slots.
#[derive(Clone)]
pub(super) struct Fragment {
    pub scale: f64,
    pub first: AxisId,
    pub automaton: Automaton<Letter>,
}

impl Fragment {
    pub fn number(scale: f64) -> Self {
        Self { scale, first: 0, automaton: Automaton { steps: Vec::new() } }
    }

    /// One product of letters, which are sorted by axis.
    pub fn word(scale: f64, letters: impl IntoIterator<Item = (AxisId, Letter)>) -> Self {
        let mut word = Self::number(scale);
        for (axis, letter) in letters {
            word.cover(axis..axis + 1);
            word.automaton.steps[axis - word.first] = Step::single(letter);
        }
        word
    }

    pub fn is_zero(&self) -> bool {
        self.scale == 0.0 || self.automaton.is_zero()
    }

    /// The number of edges on one axis.
    pub fn edges(&self, axis: AxisId) -> usize {
        if self.axes().contains(&axis) { self.automaton.steps[axis - self.first].edges.len() } else { 1 }
    }

    fn axes(&self) -> Range<AxisId> {
        self.first..self.first + self.automaton.steps.len()
    }

    /// Spells out the identity until the steps include these axes.
    pub fn cover(&mut self, axes: Range<AxisId>) {
        let all = hull(self.axes(), axes);
        let before = if self.axes().is_empty() { 0 } else { self.first - all.start };
        let identity = || Step::single(Letter::default());
        self.automaton.steps.splice(..0, std::iter::repeat_with(identity).take(before));
        self.automaton.steps.resize_with(all.len(), identity);
        self.first = all.start;
    }

    /// Changes each edge on one axis.
    pub fn edit(&mut self, axis: AxisId, change: impl FnMut(&mut Edge<Letter>)) {
        self.cover(axis..axis + 1);
        self.automaton.steps[axis - self.first].edges.iter_mut().for_each(change);
    }

    /// Moves the action on slot `k` to slot `places[k]`. The places ascend.
    pub fn with_slots(mut self, places: &[usize]) -> Self {
        for edge in self.automaton.steps.iter_mut().flat_map(|step| &mut step.edges) {
            for (action, &place) in std::mem::take(&mut edge.letter.actions).into_iter().zip(places) {
                edge.letter.actions.resize(place, Action::default());
                edge.letter.actions.push(action);
            }
        }
        self
    }

    pub fn product(mut self, mut other: Self, mut letter: impl FnMut(&Letter, &Letter) -> Letter) -> Self {
        if other.axes().end <= self.first || self.axes().is_empty() {
            std::mem::swap(&mut self, &mut other);
        }
        let scale = self.scale * other.scale;
        let all = hull(self.axes(), other.axes());
        if self.axes().is_empty() {
            return Self { scale, ..other };
        }
        if other.axes().is_empty() || self.axes().end <= other.first {
            self.cover(all.start..all.end - other.axes().len());
            self.automaton.steps.append(&mut other.automaton.steps);
            return Self { scale, ..self };
        }
        self.cover(all.clone());
        other.cover(all);
        let automaton = self.automaton.product(&other.automaton, |_, a, b| letter(a, b)).reduced();
        Self { scale, first: self.first, automaton }
    }

    /// A direct sum in which all terms share one state for "not begun" and one for "finished".
    pub fn sum(mut terms: Vec<Self>) -> Self {
        let all = terms.iter().map(Self::axes).fold(0..0, hull);
        if all.is_empty() {
            return Self::number(terms.iter().map(|term| term.scale).sum());
        }
        if terms.len() == 1 {
            return terms.remove(0);
        }
        let last = all.len() - 1;
        let finished = |step: usize| usize::from(step < last);
        let idle = |from, to| Edge { from, to, letter: Letter::default(), weight: 1.0 };
        let shared = |step: usize| {
            let edges = [(step < last).then(|| idle(0, 0)), (step > 0).then(|| idle(1, finished(step)))];
            Step {
                left: 1 + usize::from(step > 0),
                right: 1 + finished(step),
                edges: edges.into_iter().flatten().collect(),
            }
        };
        let mut steps: Vec<Step<Letter>> = (0..=last).map(shared).collect();
        for mut term in terms {
            if term.axes().is_empty() {
                term.cover(all.start..all.start + 1);
            }
            let (end, mut from) = (term.axes().end - all.start, 0);
            for (index, step) in (term.first - all.start..).zip(term.automaton.scaled(term.scale).steps) {
                let to = if index + 1 == end { finished(index) } else { steps[index].right };
                if index + 1 < end {
                    steps[index].right += step.right;
                    steps[index + 1].left += step.right;
                }
                steps[index].edges.extend(step.edges.into_iter().map(|e| Edge {
                    from: from + e.from,
                    to: to + e.to,
                    ..e
                }));
                from = to;
            }
        }
        Self { scale: 1.0, first: all.start, automaton: Automaton { steps }.reduced() }
    }
}

fn hull(a: Range<AxisId>, b: Range<AxisId>) -> Range<AxisId> {
    match (a.is_empty(), b.is_empty()) {
        (true, _) => b,
        (_, true) => a,
        _ => a.start.min(b.start)..a.end.max(b.end),
    }
}
