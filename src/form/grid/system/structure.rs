//! What the form of the rows says about the problem, before anything is solved.

use super::{Role, Row, System};
use crate::expr::{AxisId, Expr, Function, Graph, Node, Real};
use crate::loss::grid::{Action, Probe};
use crate::problem::Axis;

impl System<'_> {
    /// Whether the kind of condition, or the material, changes at a point. The solution there may be so singular
    /// that its residual has no finite square integral, and a plain least-squares fit finds another function.
    pub fn has_cracks(&self) -> bool {
        let prescribes =
            |row: &Row| row.patch.probes.iter().all(|probe| probe.actions.iter().all(|act| act.order == 0));
        let is_mixed =
            |row: &Row| row.is_masked && row.role == Role::Always && !self.is_interior(row) && prescribes(row);
        let is_rough = |axis: &AxisId| {
            let lowered = |(_, continuity): &(f64, Vec<usize>)| {
                continuity.iter().zip(&self.statement.orders).any(|(own, orders)| *own < orders[*axis])
            };
            self.statement.joins[*axis].iter().any(lowered)
        };
        let space = || (0..self.problem.axes.len()).filter(|&axis| !self.is_marched(axis));
        space().count() > 1 && (self.rows.iter().any(is_mixed) || space().filter(is_rough).count() > 1)
    }

    /// Whether it is steady and of high order, with its fields prescribed on every face, like a clamped plate.
    pub fn is_held_plate(&self) -> bool {
        let holds = |axis: AxisId, end: f64| {
            let is_value = |probe: &Probe| probe.actions[axis] == Action { order: 0, at: Some(Real(end)) };
            self.rows.iter().any(|row| !row.is_masked && matches!(&row.patch.probes[..], [only] if is_value(only)))
        };
        let is_held = |(axis, range): (AxisId, &Axis)| {
            self.statement.orders.iter().all(|orders| orders[axis] > 3)
                && self.statement.survey.breaks[axis].is_empty()
                && holds(axis, range.low)
                && holds(axis, range.high)
        };
        self.problem.axes.len() > 1 && self.problem.axes.iter().enumerate().all(is_held)
    }

    /// Whether a row holds all over the axes of some field in it.
    pub fn is_interior(&self, row: &Row) -> bool {
        row.patch.probes.iter().any(|probe| probe.actions.iter().all(|action| action.at.is_none()))
            && self.held(row).is_empty()
    }

    /// Whether a row holds only first derivatives in space, each of another field.
    pub fn is_divergence(&self, row: &Row) -> bool {
        let probes = &row.patch.probes;
        let is_term =
            |probe: &Probe| probe.order() == 1 && probes.iter().filter(|other| other.field == probe.field).count() == 1;
        probes.len() > 1 && self.is_interior(row) && !self.evolves(row) && probes.iter().all(is_term)
    }

    /// Whether a row gives a field's rate of change all over the box.
    pub fn evolves(&self, row: &Row) -> bool {
        let moves = |probe: &Probe| self.march.is_some_and(|march| probe.actions[march.axis].order > 0);
        self.is_interior(row) && row.patch.probes.iter().any(moves)
    }

    /// The axes on which a row sits at one place.
    pub fn held(&self, row: &Row) -> Vec<AxisId> {
        let is_held = |axis: &AxisId| row.patch.probes.iter().any(|probe| probe.actions[*axis].at.is_some());
        (0..self.problem.axes.len()).filter(|axis| !row.patch.axes.contains(axis)).filter(is_held).collect()
    }

    pub fn is_marched(&self, axis: AxisId) -> bool {
        self.march.is_some_and(|march| march.axis == axis)
    }
}

/// Whether a node picks its formula by the value of a field.
pub(super) fn switches_on_field(graph: &Graph, expr: Expr) -> bool {
    matches!(graph[expr], Node::Branch([test, ..]) | Node::Call(Function::Floor, test) if graph.has_field(test))
}

/// Whether a node is a function of a field that may have a narrow feature.
pub(super) fn is_sharp(graph: &Graph, expr: Expr) -> bool {
    match &graph[expr] {
        Node::Call(Function::Sin | Function::Cos | Function::Sinh | Function::Cosh | Function::Log, _) => false,
        Node::Power([base, exponent]) => graph.has_field(*base) && graph.as_number(*exponent).is_none_or(|n| n < 0.0),
        Node::Call(..) | Node::Table { .. } => graph.has_field(expr),
        _ => switches_on_field(graph, expr),
    }
}
