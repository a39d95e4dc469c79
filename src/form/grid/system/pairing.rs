//! Which field each equation is for, and whether the problem is a square system along one axis.

use super::{Row, System};
use crate::expr::{AxisId, FieldId};
use crate::loss::grid::{Action, Patch, Probe};
use crate::optimize::matching;
use std::cmp::Reverse;

/// A steady problem that is differentiated along one axis only, with just the conditions that its order calls for.
#[derive(Clone, Copy, Debug)]
pub struct Square {
    pub axis: AxisId,
    /// Whether a singular face stands in for half the conditions of each equation, at the low end and the high end.
    pub singular: [bool; 2],
}

impl System<'_> {
    /// The probes of a row that read a field at the highest order that any equation has of it.
    fn highest<'r>(&self, row: &'r Row) -> impl Iterator<Item = (usize, &'r Probe)> {
        let is_highest = move |(_, probe): &(usize, &Probe)| is_local(probe) && probe.order() == self.tops[probe.field];
        row.patch.probes.iter().enumerate().filter(is_highest).filter(move |_| self.is_interior(row))
    }

    /// Gives each field an equation that has its highest derivative, as far as that can be done: a bipartite
    /// matching by augmenting paths, with the fields of higher order first.
    pub(super) fn pair(&mut self) {
        self.tops = vec![0; self.problem.fields.len()];
        for probe in self.rows.iter().flat_map(|row| &row.patch.probes).filter(|probe| is_local(probe)) {
            self.tops[probe.field] = self.tops[probe.field].max(probe.order());
        }
        let mut candidates = vec![Vec::new(); self.tops.len()];
        for (index, row) in self.rows.iter().enumerate() {
            self.highest(row).for_each(|(_, probe)| candidates[probe.field].push(index));
        }
        let is_differentiated = |&axis: &AxisId| self.statement.order(axis) > 0;
        let is_function = |&field: &FieldId| self.problem.fields[field].axes.iter().any(is_differentiated);
        let mut fields: Vec<FieldId> = (0..self.tops.len()).filter(is_function).collect();
        fields.sort_by_key(|&field| Reverse(self.tops[field]));
        self.owners = vec![None; self.rows.len()];
        for field in fields {
            matching::assign(field, &candidates, &mut self.owners);
        }
    }

    /// The probes of a row that are the highest derivatives of its own field; or of any field, if it has none.
    /// Those of a condition are its fluxes, which are one order lower.
    pub fn leading(&self, row: usize) -> Vec<usize> {
        if !self.is_interior(&self.rows[row]) {
            let probes = &self.rows[row].patch.probes;
            let is_flux = |probe: &Probe| probe.order() > 0 && probe.order() + 1 == self.tops[probe.field];
            return (0..probes.len()).filter(|&index| is_flux(&probes[index])).collect();
        }
        let is_own = |probe: &Probe| probe.order() > 0 && self.owners[row].is_none_or(|own| own == probe.field);
        self.highest(&self.rows[row]).filter(|(_, probe)| is_own(probe)).map(|(index, _)| index).collect()
    }

    pub fn as_square(&self) -> Option<Square> {
        let (axes, fields, statement) = (&self.problem.axes, &self.problem.fields, &self.statement);
        let axis = (0..axes.len()).find(|&axis| statement.order(axis) > 0)?;
        let parameters: Vec<AxisId> = (0..axes.len()).filter(|&other| other != axis).collect();
        let has_parameters = |own: &[AxisId]| parameters.iter().all(|other| own.contains(other));
        let is_plain = |(row, owner): (&Row, &Option<FieldId>)| {
            let is_equation = row.patch.integrals.is_empty() && row.patch.probes.iter().all(is_local);
            let has_place = if owner.is_some() { is_equation } else { !row.patch.axes.contains(&axis) };
            has_place && !row.is_masked && has_parameters(&row.patch.axes) && keeps_apart(&row.patch, &parameters)
        };
        let owned: Vec<FieldId> = self.owners.iter().flatten().copied().collect();
        let is_plain = self.march.is_none()
            && parameters.iter().all(|&other| !axes[other].periodic)
            && fields.iter().all(|field| has_parameters(&field.axes))
            && owned.len() == fields.iter().filter(|field| field.axes.contains(&axis)).count()
            && owned.iter().all(|&field| self.tops[field] == statement.orders[field][axis])
            && self.rows.iter().zip(&self.owners).all(is_plain);

        // What the equations and the joins leave open, on any mesh.
        let basis = &statement.survey.bases[axis];
        let open = |&field: &FieldId| -> usize {
            let order = self.tops[field];
            statement.continuity(field, axis, basis, order).iter().map(|&kept| order.saturating_sub(kept)).sum()
        };
        let needed = owned.iter().map(open).sum::<usize>() + fields.len() - owned.len();
        let lacking = needed.checked_sub(self.rows.len() - owned.len()).filter(|_| is_plain)?;
        let excused: usize = owned.iter().map(|&field| self.tops[field].div_ceil(2)).sum();
        let fits = |singular: &[bool; 2]| {
            let mut ends = [axes[axis].low, axes[axis].high].into_iter().zip(*singular).filter(|end| end.1);
            lacking == excused * ends.clone().count()
                && ends.all(|(end, _)| !axes[axis].periodic && statement.is_singular(axis, end))
        };
        let singular = [[false, false], [true, false], [false, true], [true, true]].into_iter().find(fits)?;
        Some(Square { axis, singular })
    }
}

fn is_local(probe: &Probe) -> bool {
    probe.actions.iter().all(|action| action.at.is_none())
}

/// Whether nothing ties one value of these axes to another.
fn keeps_apart(patch: &Patch, axes: &[AxisId]) -> bool {
    let is_apart =
        |(inner, over): &(Patch, Vec<AxisId>)| keeps_apart(inner, axes) && !over.iter().any(|axis| axes.contains(axis));
    patch.probes.iter().all(|probe| axes.iter().all(|&axis| probe.actions[axis] == Action::default()))
        && patch.integrals.iter().all(is_apart)
}
