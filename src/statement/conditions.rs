//! Counts conditions. A missing one can leave null vectors that are too rough for any mesh to show, as when the heat
//! equation lacks one end.

use super::{Block, Derivative, Statement, Support};
use crate::expr::{AxisId, FieldId};
use std::collections::BTreeSet;

/// The conditions along one axis.
#[derive(Clone, Copy, Debug, Default)]
pub struct Count {
    pub given: usize,
    /// As many as there are derivatives, but for those of a pressure.
    pub usual: usize,
}

impl Count {
    /// A singular face or an algebraic equation may make up for the lack.
    pub fn may_lack(self) -> bool {
        self.given < self.usual
    }
}

impl Statement<'_> {
    pub fn count(&self, axis: AxisId) -> Count {
        self.counts[axis]
    }

    /// The count of each axis, in one pass over the blocks.
    pub(super) fn counted(&self) -> Vec<Count> {
        let mut given = vec![BTreeSet::new(); self.problem.axes.len()];
        for block in self.conditions() {
            let fixed = block.derivatives.iter().flat_map(|it| it.at.iter().map(|held| &held.0).chain(&it.over));
            for &axis in BTreeSet::from_iter(fixed).into_iter().filter(|&&axis| self.pins(block, axis)) {
                given[axis].insert(block.residual);
            }
        }
        let count = |axis: AxisId| {
            // Beside a field of higher order, one of first order is a pressure, and needs none.
            let least = if self.problem.time() == Some(axis) { 1 } else { self.order(axis).min(2) };
            let usual = self.orders.iter().map(|orders| orders[axis]).filter(|&order| order >= least).sum();
            Count { given: given[axis].len(), usual: if self.problem.axes[axis].periodic { 0 } else { usual } }
        };
        (0..given.len()).map(count).collect()
    }

    /// Whether some axis has fewer conditions than usual.
    pub fn may_lack_conditions(&self) -> bool {
        (0..self.problem.axes.len()).any(|axis| self.count(axis).may_lack())
    }

    /// Whether more is asked than the fields can usually meet.
    pub fn has_surplus(&self) -> bool {
        let numbers = self.problem.fields.iter().filter(|field| field.axes.is_empty()).count();
        let extra = |axis: AxisId| self.count(axis).given.saturating_sub(self.count(axis).usual);
        let is_idle = |block: &Block| block.derivatives.is_empty() && self.graph.as_number(block.residual) != Some(0.0);
        (0..self.problem.axes.len()).map(extra).sum::<usize>() > numbers
            || self.interior().count() > self.problem.fields.len()
            || self.blocks.iter().any(is_idle)
    }

    /// The fewest conditions that could determine the fields along an axis.
    pub fn fewest_conditions(&self, axis: AxisId) -> usize {
        let range = &self.problem.axes[axis];
        let differentiates = |block: &Block| block.derivatives.iter().any(|it| it.is_local() && it.jet.order(axis) > 0);
        let functions = self.problem.fields.iter().filter(|field| !field.axes.is_empty()).count();
        // An algebraic equation, or one too many, can fix a field with no condition.
        if range.periodic || self.interior().count() != functions || !self.interior().all(differentiates) {
            return 0;
        }
        let order = self.order(axis);
        let singular = [range.low, range.high].into_iter().filter(|&end| self.is_singular(axis, end)).count();
        let excused = singular * order.div_ceil(2) + usize::from(order == 1 && self.may_flow_out(axis));
        let needed = if self.problem.time() == Some(axis) && excused == 0 { self.count(axis).usual } else { order };
        needed.saturating_sub(excused)
    }

    /// The first axis that surely lacks a condition, and a field of the highest order along it.
    pub fn missing_condition(&self) -> Option<(AxisId, FieldId)> {
        let lacks =
            |&axis: &AxisId| self.count(axis).may_lack() && self.count(axis).given < self.fewest_conditions(axis);
        let axis = (0..self.problem.axes.len()).find(lacks)?;
        let pins = |field: FieldId| {
            let reads = |block: &&Block| block.derivatives.iter().any(|each| each.jet.field == field);
            self.conditions().filter(|block| self.pins(block, axis)).filter(reads).count()
        };
        let lack = |&field: &FieldId| self.orders[field][axis].saturating_sub(pins(field));
        Some((axis, (0..self.orders.len()).rev().max_by_key(lack)?))
    }

    /// Whether a field occurs only under derivatives, so that any constant can be added to it.
    pub fn has_free_constant(&self, field: FieldId) -> bool {
        let mut all = self.blocks.iter().flat_map(|block| &block.derivatives);
        self.problem.objective.is_none() && all.all(|each| each.jet.field != field || !each.jet.orders.is_empty())
    }

    /// The axis of an evolution that restores nothing, as in an insulated body: only its start reads a field's value.
    pub fn drifting_axis(&self) -> Option<AxisId> {
        let (time, origin) = self.origin()?;
        let mut all = self.blocks.iter().flat_map(|block| &block.derivatives);
        all.all(|each| !each.jet.orders.is_empty() || each.place(time) == Some(origin)).then_some(time)
    }

    pub fn interior(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(|block| block.is_interior())
    }

    fn conditions(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(|block| !matches!(block.support, Support::Cut { .. }))
    }

    /// Whether a block reads the fields only at fixed places on an axis, or through integrals over it.
    fn pins(&self, block: &Block, axis: AxisId) -> bool {
        let is_pinned = |each: &Derivative| each.holds(axis) || each.over.contains(&axis);
        let lacks_axis = |each: &Derivative| self.problem.fields[each.jet.field].axes.binary_search(&axis).is_err();
        block.derivatives.iter().any(is_pinned) && block.derivatives.iter().all(|it| is_pinned(it) || lacks_axis(it))
    }
}
