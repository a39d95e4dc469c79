//! Which fields the readings decide, and which the equations.

use super::faces;
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::{AxisId, FieldId, Jet, Node};
use crate::form::grid::system::{Role, Row, System};
use crate::problem::{Equation, Field, FieldKind, Problem};
use std::cmp::Reverse;

/// A problem that has one solution once its sought fields are given.
#[derive(Clone)]
pub struct Plan {
    /// The user's, with a field and an equation more for each condition that it lacks.
    pub problem: Problem,
    pub sought: Vec<FieldId>,
    pub supplied: Vec<Supplied>,
}

/// A missing condition: the sought field `value` is `jet` at some place.
#[derive(Clone)]
pub struct Supplied {
    pub value: FieldId,
    pub jet: Jet,
}

/// A plan's equations, by their use.
pub struct Parts {
    /// Those to solve once the sought fields are given.
    pub forward: Problem,
    /// Those that involve sought fields alone.
    pub binding: Problem,
    /// Those that sought values on a face may keep along its edges.
    pub faces: Problem,
}

impl Plan {
    /// Seeks every field that has no equation of its own, and every initial value that is not stated.
    pub fn new(system: &System) -> Self {
        let problem = system.problem;
        let equations = governing(system);
        let rank = |field: &FieldId| {
            let orders = &system.statement.orders[*field];
            let is_observed = problem.observations.iter().any(|each| each.field == *field);
            let conditions = stated(system).filter(|row| !system.is_interior(row) && mentions(row, *field)).count();
            Reverse((orders.iter().copied().max(), problem.time().map(|time| orders[time]), conditions, is_observed))
        };
        let mut fields: Vec<FieldId> = (0..problem.fields.len()).collect();
        fields.sort_by_key(rank);
        let governs = |index: usize, row: usize| {
            let (field, row) = (fields[index], equations[row]);
            !row.patch.axes.is_empty() && row.patch.axes == problem.fields[field].axes && mentions(row, field)
        };
        let mut sought: Vec<FieldId> =
            unmatched(fields.len(), equations.len(), &governs).into_iter().map(|index| fields[index]).collect();
        sought.sort_unstable();
        let mut plan =
            Self { problem: Problem { observations: Vec::new(), ..problem.clone() }, sought, supplied: Vec::new() };
        problem.time().into_iter().for_each(|time| plan.supply_along(system, time));
        plan
    }

    /// For equations that leave something free: also seeks the values on bare faces, or else one value of each
    /// observed field. `system` is that of the user's problem.
    pub fn with_faces(&self, system: &System) -> Self {
        let (mut plan, problem) = (self.clone(), system.problem);
        (0..problem.axes.len()).filter(|&a| Some(a) != problem.time()).for_each(|a| plan.supply_along(system, a));
        if plan.supplied.len() == self.supplied.len() {
            let is_observed = |field: &FieldId| problem.observations.iter().any(|each| each.field == *field);
            for field in (0..problem.fields.len()).filter(is_observed).filter(|field| !self.sought.contains(field)) {
                let middle = |&axis: &AxisId| (axis, problem.axes[axis].low.midpoint(problem.axes[axis].high));
                plan.supply(Jet::of(field), problem.fields[field].axes.iter().map(middle).collect());
            }
        }
        plan
    }

    /// Leaves a field to a surplus condition, from this starting value.
    pub fn released(&self, field: FieldId, start: f64) -> Self {
        let mut plan = self.clone();
        plan.sought.retain(|&other| other != field);
        let start = plan.problem.graph.number(start);
        plan.problem.fields[field].guess.get_or_insert(start);
        plan
    }

    /// The same up to an earlier time.
    pub fn until(&self, time: AxisId, end: f64) -> Self {
        let mut plan = self.clone();
        plan.problem.axes[time].high = end;
        plan
    }

    /// The declared fields that are sought with no `guess`, each after its place among the sought ones.
    pub fn unguessed(&self) -> impl Iterator<Item = (usize, FieldId)> {
        let is_free =
            |(_, field): &(usize, FieldId)| *field < self.declared() && self.problem.fields[*field].guess.is_none();
        self.sought.iter().copied().enumerate().filter(is_free)
    }

    /// How many fields the user declared.
    pub fn declared(&self) -> usize {
        self.problem.fields.len() - self.supplied.len()
    }

    pub fn split(&self) -> Result<Parts, Diagnostic> {
        let graph = &self.problem.graph;
        let is_solved = |expr| matches!(&graph[expr], Node::Jet(jet) if !self.sought.contains(&jet.field));
        let moves = |equation: &Equation| graph.reachable(&[equation.residual]).into_iter().any(is_solved);
        let (forward, binding) = self.problem.equations.iter().cloned().partition(moves);
        let [forward, binding] = [forward, binding].map(|equations| Problem { equations, ..self.problem.clone() });
        Ok(Parts { forward, binding, faces: faces::conditions(&self.problem, &self.sought)? })
    }

    /// A field of order `m` along an axis needs `m` conditions: in time at the start, in space at alternate ends.
    fn supply_along(&mut self, system: &System, axis: AxisId) {
        let (problem, range) = (system.problem, &system.problem.axes[axis]);
        let mut slots = Vec::new();
        for field in (0..problem.fields.len()).filter(|field| !self.sought.contains(field) && !range.periodic) {
            slots.extend((0..system.statement.orders[field][axis]).map(|slot| match problem.time() == Some(axis) {
                true => (field, slot, range.low),
                false => (field, slot / 2, [range.low, range.high][slot % 2]),
            }));
        }
        let crosses = |row: &Row, field: FieldId| {
            mentions(row, field) && row.patch.axes.iter().eq(problem.fields[field].axes.iter().filter(|a| **a != axis))
        };
        let is_join =
            |row: &Row| stated(system).any(|other| other.span == row.span && other.patch.axes.contains(&axis));
        let is_condition = |row: &&Row| slots.iter().any(|slot| crosses(row, slot.0));
        let is_written_on_face = |row: &Row| problem.equations.iter().any(|e| e.span == row.span && !e.at.is_empty());
        let rows: Vec<&Row> =
            stated(system).filter(is_condition).filter(|row| is_written_on_face(row) || !is_join(row)).collect();
        let fills = |slot: usize, row: usize| {
            let (field, order, place) = slots[slot];
            let actions = rows[row].patch.probes.iter().filter(|probe| probe.field == field).map(|p| p.actions[axis]);
            let mut here = actions.filter(|action| action.at.is_some_and(|at| at.0 == place));
            here.any(|action| action.order == order || problem.time() != Some(axis))
        };
        let missing = slots.len().saturating_sub(rows.len());
        for slot in unmatched(slots.len(), rows.len(), &fills).into_iter().take(missing) {
            let (field, order, place) = slots[slot];
            self.supply(Jet::of(field).with_order(axis, order), vec![(axis, place)]);
        }
    }

    fn supply(&mut self, jet: Jet, at: Vec<(AxisId, f64)>) {
        let problem = &mut self.problem;
        let (value, Field { axes, span, .. }) = (problem.fields.len(), problem.fields[jet.field].clone());
        let [own, given] = [jet.clone(), Jet::of(value)].map(|jet| problem.graph.jet(jet));
        let name = format!("{}({})", problem.display(&problem.graph, own), problem.display_place(&at));
        let axes = axes.into_iter().filter(|axis| at.iter().all(|(held, _)| held != axis)).collect();
        problem.fields.push(Field { name, kind: FieldKind::Real, axes, guess: None, span });
        let residual = problem.graph.difference(own, given);
        problem.equations.push(Equation { residual, at, mask: None, weight: 1.0, span });
        self.sought.push(value);
        self.supplied.push(Supplied { value, jet });
    }

    /// A diagnosis about one field.
    pub fn about(&self, field: FieldId, message: String) -> Diagnostic {
        Diagnostic::new(message).at(self.problem.fields[field].span)
    }
}

fn stated<'a>(system: &'a System) -> impl Iterator<Item = &'a Row> {
    system.rows.iter().filter(|row| !matches!(row.role, Role::Carried { .. }))
}

fn mentions(row: &Row, field: FieldId) -> bool {
    row.patch.all_probes().iter().any(|probe| probe.field == field)
}

/// The rows of the equations that are on no face. Of those with a `where`, the ones that hold at one point.
fn governing<'a>(system: &'a System) -> Vec<&'a Row> {
    let problem = system.problem;
    let point: Vec<f64> = problem.axes.iter().map(|axis| axis.low + 0.4321 * axis.length()).collect();
    let holds = |equation: &&Equation| {
        equation.at.is_empty()
            && equation.mask.is_none_or(|mask| problem.data_at(&problem.graph.evaluator(mask), &point) != 0.0)
    };
    let spans: Vec<Span> = problem.equations.iter().filter(holds).map(|equation| equation.span).collect();
    let is_join =
        |row: &Row| stated(system).any(|other| other.span == row.span && other.patch.axes.len() > row.patch.axes.len());
    stated(system).filter(|row| spans.contains(&row.span) && !is_join(row)).collect()
}

/// Those of `0..count` that get no partner in a largest matching which prefers the first.
fn unmatched(count: usize, partners: usize, suits: &dyn Fn(usize, usize) -> bool) -> Vec<usize> {
    fn seat(one: usize, owners: &mut [Option<usize>], seen: &mut [bool], suits: &dyn Fn(usize, usize) -> bool) -> bool {
        (0..owners.len()).any(|partner| {
            let is_free = suits(one, partner)
                && !std::mem::replace(&mut seen[partner], true)
                && owners[partner].is_none_or(|owner| seat(owner, owners, seen, suits));
            if is_free {
                owners[partner] = Some(one);
            }
            is_free
        })
    }
    let mut owners = vec![None; partners];
    (0..count).filter(|&one| !seat(one, &mut owners, &mut vec![false; partners], suits)).collect()
}
