//! The search of a whole grid of any size, slab by slab. A packed field has no low rank that would hint at its tops.

use super::{MOST_SUMMITS, Search, Summit};
use crate::expr::AxisId;
use crate::model::Sites;
use crate::query::Result;

/// A node that no neighbour exceeds.
struct Hill {
    point: Vec<f64>,
    value: f64,
    /// Its value and the falls to all of its neighbours: several times what a parabola would rise between them.
    reach: f64,
}

impl Search<'_> {
    /// Those of the grid's summits that may lie under the highest top, best first.
    pub(super) fn scanned(&self) -> Result<Vec<Summit>> {
        let time = self.query.solution.window_axis().filter(|time| self.axes.contains(time));
        let across: AxisId = time.unwrap_or(self.axes[0]);
        let slab = |place: usize| {
            let mut nodes = self.nodes.clone();
            nodes[across] = Vec::from_iter(self.nodes[across].get(place).copied());
            Sites::grid(nodes)
        };
        let (mut hills, mut best) = (Vec::<Hill>::new(), f64::NEG_INFINITY);
        let (mut before, mut here) = (Vec::new(), self.query.finite_at(&slab(0))?);
        for place in 0..self.nodes[across].len() {
            let (grid, after) = (slab(place), self.query.finite_at(&slab(place + 1))?);
            best = here.iter().copied().fold(best, f64::max);
            let lines: Vec<_> =
                self.axes.iter().map(|&axis| (grid.stride(axis), grid.coordinates[axis].len())).collect();
            for (index, &value) in here.iter().enumerate() {
                let outer = [before.get(index), after.get(index)];
                // Ties go to the earlier node, so that a plateau has one summit.
                let is_exceeded = |[earlier, later]: [Option<&f64>; 2]| {
                    earlier.is_some_and(|&it| it >= value) || later.is_some_and(|&it| it > value)
                };
                if is_exceeded(outer) {
                    continue;
                }
                let inner = lines.iter().rev().map(|&(stride, length)| {
                    let along = index / stride % length;
                    [(along > 0).then(|| &here[index - stride]), (along + 1 < length).then(|| &here[index + stride])]
                });
                if !inner.clone().any(is_exceeded) {
                    let reach = value + inner.chain([outer]).flatten().flatten().map(|it| value - it).sum::<f64>();
                    hills.extend((reach >= best).then(|| Hill { point: grid.site(index), value, reach }));
                }
            }
            hills.retain(|hill| hill.reach >= best);
            hills.sort_by(|a, b| b.value.total_cmp(&a.value));
            hills.truncate(MOST_SUMMITS);
            (before, here) = (here, after);
        }
        Ok(hills.into_iter().map(|hill| self.summit(hill.point, hill.value)).collect())
    }
}
