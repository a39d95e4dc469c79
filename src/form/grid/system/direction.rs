//! Whether the problem can be solved window by window, and what each window then carries on.

use super::{Role, Row, System};
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, FieldId, Jet, Node, Real};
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
            for order in 0..self.statement.orders[field][axis] {
                let derivative = self.statement.graph.jet(jet.clone());
                let expr = self.statement.graph.add(Node::At(derivative, axis, Real(start)));
                let patch = Patch::new(self.problem, &mut self.statement.graph, expr)?;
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

    /// Windows need an initial-value problem in which every field moves with time, and does not jump.
    fn direction(&self) -> Option<March> {
        let (axis, start) = self.statement.origin()?;
        let range = &self.problem.axes[axis];
        let end = if start == range.low { range.high } else { range.low };
        let has_time = |field: FieldId| self.problem.fields[field].axes.contains(&axis);
        let moves = (0..self.problem.fields.len()).all(|field| has_time(field) || self.given.fields.contains(&field));
        let whole = |(_, continuity): &(f64, Vec<usize>)| {
            continuity.iter().zip(&self.statement.orders).all(|(own, orders)| *own >= orders[axis])
        };
        let is_odd =
            |probe: &Probe| probe.actions.iter().enumerate().any(|(other, act)| other != axis && act.order % 2 == 1);
        let transports =
            self.rows.iter().filter(|row| self.is_interior(row)).flat_map(|row| &row.patch.probes).any(is_odd);
        let smooths = self.smooths(axis);
        let has_waves = !smooths || transports || self.problem.fields.len() > 1 + self.given.fields.len();
        (moves && self.statement.joins[axis].iter().all(whole)).then_some(March {
            axis,
            start,
            end,
            smooths,
            has_waves,
        })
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
