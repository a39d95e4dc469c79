//! Whether the problem can be solved window by window, and what each window then carries on.

use super::{Role, Row, System};
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Expr, FieldId, Jet, Node, Real};
use crate::loss::grid::{Patch, Probe};

/// How to go through time, if all that is known of it sits at one end.
#[derive(Clone, Copy, Debug)]
pub struct March {
    pub axis: AxisId,
    pub start: f64,
    pub end: f64,
    /// Whether the equations damp fine detail, so that what a window gets wrong there does not last.
    pub smooths: bool,
    /// Whether anything can oscillate. Pure diffusion of one field cannot.
    pub has_waves: bool,
}

impl March {
    pub fn span(&self) -> f64 {
        (self.end - self.start).abs()
    }
}

impl System<'_> {
    pub(super) fn prepare_march(&mut self) -> Result<(), Diagnostic> {
        let Some(march @ March { axis, start, .. }) = self.direction() else { return Ok(()) };
        self.rows.iter_mut().filter(|row| !row.patch.axes.contains(&axis)).for_each(|row| row.role = Role::Initial);
        for (field, declared) in self.problem.fields.iter().enumerate().filter(|(f, _)| !self.given.fields.contains(f))
        {
            let mut jet = Jet::of(field);
            for order in 0..self.orders[field][axis] {
                let derivative = self.graph.jet(jet.clone());
                let expr = self.graph.add(Node::At(derivative, axis, Real(start)));
                let patch = Patch::new(self.problem, &mut self.graph, expr)?;
                self.rows.push(Row {
                    patch,
                    expr,
                    role: Role::Carried { field, order },
                    weight: 1.0,
                    is_masked: false,
                    span: declared.span,
                });
                jet = jet.differentiated(axis);
            }
        }
        self.march = Some(march);
        Ok(())
    }

    /// Windows need every field to move with time, and nothing to tie one time to another.
    fn direction(&self) -> Option<March> {
        // An initial-value problem in one axis is one in time, whatever the axis is called.
        let axis = self
            .problem
            .time()
            .or((self.problem.axes.len() == 1 && self.orders.iter().any(|orders| orders[0] > 0)).then_some(0))?;
        let (low, high) = (self.problem.axes[axis].low, self.problem.axes[axis].high);
        let has_time = |field: FieldId| self.problem.fields[field].axes.contains(&axis);
        let moves = (0..self.problem.fields.len()).all(|field| has_time(field) || self.given.fields.contains(&field))
            && !self.problem.axes[axis].periodic;
        let whole = |(_, continuity): &(f64, Vec<usize>)| {
            continuity.iter().zip(&self.orders).all(|(own, orders)| *own >= orders[axis])
        };
        let integrates = |expr: &Expr| matches!(&self.graph[*expr], Node::Integral(_, over) if over.contains(&axis));
        let is_local = |row: &Row, start: f64| {
            let expected = (!row.patch.axes.contains(&axis)).then_some(Real(start));
            row.patch.all_probes().iter().all(|probe| probe.actions[axis].at == expected || !has_time(probe.field))
                && !self.graph.reachable(&[row.expr]).iter().any(integrates)
        };
        let (start, end) =
            [(low, high), (high, low)].into_iter().find(|ends| self.rows.iter().all(|row| is_local(row, ends.0)))?;
        let is_odd =
            |probe: &Probe| probe.actions.iter().enumerate().any(|(other, act)| other != axis && act.order % 2 == 1);
        let transports =
            self.rows.iter().filter(|row| self.is_interior(row)).flat_map(|row| &row.patch.probes).any(is_odd);
        let smooths = self.smooths(axis);
        let has_waves = !smooths || transports || self.problem.fields.len() > 1 + self.given.fields.len();
        (moves && self.continuities[axis].iter().all(whole)).then_some(March { axis, start, end, smooths, has_waves })
    }

    /// Every equation that evolves a field is of first order in time, and that field's highest derivative
    /// in it is even.
    fn smooths(&self, time: AxisId) -> bool {
        let mut evolving = Vec::new();
        for row in self.rows.iter().filter(|row| self.is_interior(row)) {
            for moving in row.patch.probes.iter().filter(|probe| probe.actions[time].order > 0) {
                let own = row
                    .patch
                    .probes
                    .iter()
                    .filter(|probe| probe.field == moving.field && probe.actions[time].order == 0);
                let highest = own.map(Probe::order).max().unwrap_or(0);
                let is_plain = moving.order() == 1;
                evolving.push(is_plain && highest > 0 && highest.is_multiple_of(2));
            }
        }
        !evolving.is_empty() && !evolving.contains(&false)
    }
}
