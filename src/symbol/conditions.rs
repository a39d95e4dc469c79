//! Where along each axis the equations pin a field down. Whatever might do so is counted.

use super::system::Block;
use crate::expr::{AxisId, Expr, FieldId, Node, Real};
use crate::problem::Problem;
use crate::rewrite::Interval;
use std::collections::{BTreeMap, BTreeSet};

/// An equation that reads a field at one place on one axis, or ties its places together, and leaves its other axes free.
#[derive(Clone, Copy)]
pub struct Condition {
    pub equation: usize,
    pub axis: AxisId,
    /// Spans all the places that it reads.
    pub places: Interval,
}

/// By field.
pub struct Conditions(Vec<Vec<Condition>>);

/// The axes that are held, each at its place or, under an integral, at all of them.
type Holds = BTreeMap<AxisId, Option<Real>>;

impl Conditions {
    pub fn new(problem: &Problem) -> Self {
        let (graph, mut all) = (&problem.graph, vec![Vec::new(); problem.fields.len()]);
        let whole = |axis: AxisId| Interval::new(problem.axes[axis].low, problem.axes[axis].high);
        for (index, equation) in problem.equations.iter().enumerate() {
            // An equation on part of the box may prescribe a field there.
            let region = equation.mask.filter(|_| equation.at.is_empty());
            let edges = region.map(|mask| problem.free_axes(graph, mask)).unwrap_or_default();
            let at = equation.at.iter().map(|&(axis, place)| (axis, Some(Real(place))));
            for (field, mut holds) in readings(problem, equation.residual, at.collect()) {
                let mut add = |axis, places| all[field].push(Condition { equation: index, axis, places });
                holds.retain(|axis, _| problem.fields[field].axes.binary_search(axis).is_ok());
                match holds.pop_last() {
                    None => edges.iter().for_each(|&axis| add(axis, whole(axis))),
                    Some((axis, place)) if holds.is_empty() => {
                        add(axis, place.map_or(whole(axis), |place| Interval::point(place.0)));
                    }
                    Some(_) => {}
                }
            }
        }
        Self(all)
    }

    pub fn of_field(&self, field: FieldId) -> &[Condition] {
        &self.0[field]
    }

    /// By axis, one for each equation.
    pub fn of_block(&self, problem: &Problem, block: &Block) -> Vec<Vec<Condition>> {
        let mut merged = BTreeMap::<(AxisId, usize), Interval>::new();
        for &Condition { equation, axis, mut places } in block.fields.iter().flat_map(|&field| &self.0[field]) {
            if block.equations.binary_search(&equation).is_ok() {
                places = Interval::new(problem.axes[axis].low, problem.axes[axis].high);
            }
            merged.entry((axis, equation)).and_modify(|all| *all = all.hull(places)).or_insert(places);
        }
        let mut by_axis = vec![Vec::new(); problem.axes.len()];
        merged
            .into_iter()
            .for_each(|((axis, equation), places)| by_axis[axis].push(Condition { equation, axis, places }));
        by_axis
    }
}

/// Each field in an expression, with each way in which it is held.
fn readings(problem: &Problem, root: Expr, outer: Holds) -> BTreeSet<(FieldId, Holds)> {
    let (mut pending, mut seen, mut found) = (vec![(root, outer)], BTreeSet::new(), BTreeSet::new());
    while let Some((expr, mut holds)) = pending.pop() {
        if !seen.insert((expr, holds.clone())) {
            continue;
        }
        let node = &problem.graph[expr];
        match node {
            Node::Jet(jet) => found.extend([(jet.field, holds.clone())]),
            Node::At(_, axis, place) => holds.extend([(*axis, Some(*place))]),
            Node::Integral(_, axes) => holds.extend(axes.iter().map(|&axis| (axis, None))),
            _ => {}
        }
        let children = node.children().iter().filter(|&&child| problem.graph.has_field(child));
        pending.extend(children.map(|&child| (child, holds.clone())));
    }
    found
}

/// The end of an axis that all of its conditions sit at, if there is one.
pub fn start(problem: &Problem, conditions: &[Condition]) -> Option<f64> {
    let axis = &problem.axes[conditions.first()?.axis];
    let holds_all = |end: &f64| conditions.iter().all(|condition| condition.places == Interval::point(*end));
    [axis.low, axis.high].into_iter().find(holds_all).filter(|_| !axis.periodic)
}
