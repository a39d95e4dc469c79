//! Every peak of a feature of data, by interval branch and bound with box consistency (Van Hentenryck's Numerica).
//!
//! A cell is sliced along each axis. Slices that cannot reach the zone are dropped, and a valley between slices parts
//! the cell. It is done once the zone around its top fills it, so the cost is linear in the number of axes.

use super::{Feature, Zone};
use crate::expr::{AxisId, Graph, Node};
use crate::linalg::Extremes;
use crate::project::cross::Pointwise;
use crate::rewrite::{Bounds, Interval};
use std::collections::VecDeque;

const SLICES: usize = 16;
/// A zone fills a cell if it reaches this share of each side from the top. A valley has this share of its depth.
const SHARE: f64 = 1.0 / 8.0;
/// Cells are visited until this many nodes have been bounded, which is some tens of milliseconds; but at least
/// `LEAST_CELLS`, enough for a few peaks of any width.
const MOST_NODES: usize = 1_500_000;
const LEAST_CELLS: usize = 32;
/// Points in one scan of a line. Each zoom narrows the scan sixteenfold.
const SCAN: usize = 33;
const ZOOMS: usize = 4;
/// The least and the most passes over the axes in one climb.
const PASSES: (usize, usize) = (3, 30);
/// Random starts, for wells that lie oblique to so many axes that no slice parts them.
const STARTS: usize = 4;
/// More tops than this in an unfinished search are taken for a curved ridge.
const FEW_HILLS: usize = 8;

/// A range for every axis of the problem.
type Cell = Vec<Interval>;

#[derive(Clone)]
pub struct Top {
    pub point: Vec<f64>,
    pub height: f64,
}

pub struct Search<'a> {
    feature: Feature,
    bounds: Bounds<'a>,
    /// Of the feature's argument.
    code: &'a Pointwise,
    whole: &'a [Interval],
    /// Those that it varies along and that `whole` does not hold at one value.
    axes: Vec<AxisId>,
}

impl<'a> Search<'a> {
    pub fn new(graph: &'a Graph, feature: Feature, code: &'a Pointwise, whole: &'a [Interval]) -> Self {
        let axes = code.axes().iter().copied().filter(|&axis| whole[axis].width() > 0.0).collect();
        Self { feature, bounds: Bounds::new(graph, feature.argument), code, whole, axes }
    }

    /// A top for each peak, highest first, and whether the whole box was accounted for. It is not along a narrow
    /// curved ridge, over which the tops are then spread.
    pub fn tops(&self, stopped: &dyn Fn() -> bool) -> (Vec<Top>, bool) {
        let (zone, mut random) = (self.feature.zone, fastrand::Rng::with_seed(0));
        let mut tops = vec![self.climb(self.whole, None)];
        for _ in (0..STARTS).filter(|_| self.axes.len() > 2 && !matches!(zone, Zone::Above(_))) {
            let start = self.whole.iter().map(|side| side.low + random.f64() * side.width()).collect();
            tops.push(self.climb(self.whole, Some(start)));
        }
        let mut best = tops.iter().map(|top| top.height).fold(f64::MIN, f64::max);
        let cost = SLICES * self.axes.len().max(1) * self.bounds.nodes().count();
        let mut pending = VecDeque::from([self.whole.to_vec()]);
        for _ in (0..LEAST_CELLS.max(MOST_NODES / cost)).take_while(|_| !stopped()) {
            let Some(cell) = pending.pop_front() else { break };
            let parts = self.sliced(cell.clone(), best);
            let [part] = &parts[..] else {
                pending.extend(parts);
                continue;
            };
            let top = self.climb(part, None);
            best = best.max(top.height);
            let share = |&axis: &AxisId| part[axis].width() / self.whole[axis].width();
            let open = self.axes.iter().copied().filter(|&axis| !self.fills(&top, part[axis], axis, zone.level(best)));
            match open.argmax(share) {
                None => tops.push(top),
                Some(_) if self.axes.iter().any(|&axis| 2.0 * part[axis].width() < cell[axis].width()) => {
                    pending.extend(parts)
                }
                Some(axis) => pending.extend(part[axis].halves().map(|half| with_side(part, axis, half))),
            }
        }
        tops.extend(pending.iter().take_while(|_| !stopped()).map(|cell| self.climb(cell, None)));
        tops.sort_by(|a, b| b.height.total_cmp(&a.height));
        let level = zone.level(tops[0].height);
        let (inside, below) = tops.split_at(1 + tops[1..].partition_point(|top| top.height >= level));
        let (most, mut kept) = (if pending.is_empty() { usize::MAX } else { FEW_HILLS }, Vec::<Top>::new());
        let is_new = |top: &Top, kept: &[Top]| kept.iter().all(|higher| self.is_parted(top, higher));
        for top in inside {
            if kept.len() <= most && is_new(top, &kept) {
                kept.push(top.clone());
            }
        }
        // Cells that are left over hide nothing if they all lie on the slopes of a few hills.
        let is_complete = pending.is_empty() || (kept.len() <= most && !below.iter().any(|top| is_new(top, &kept)));
        (if is_complete { kept } else { inside.to_vec() }, is_complete)
    }

    /// The parts of a cell that may hold some of the zone.
    fn sliced(&self, mut cell: Cell, best: f64) -> Vec<Cell> {
        let level = self.feature.zone.level(best);
        let depth = if let Zone::Above(_) = self.feature.zone { f64::INFINITY } else { SHARE * (best - level) };
        for &axis in &self.axes {
            let side = cell[axis];
            let cut =
                |k: usize| if k == SLICES { side.high } else { side.low + side.width() * k as f64 / SLICES as f64 };
            let bounds: [f64; SLICES] = std::array::from_fn(|k| {
                cell[axis] = Interval::new(cut(k), cut(k + 1));
                let all = self.bounds.of_each_node(|node, _| match node {
                    Node::Axis(axis) => cell[*axis],
                    _ => Interval::ENTIRE,
                });
                self.feature.aim.bound(all[all.len() - 1])
            });
            let Some(first) = bounds.iter().position(|bound| *bound >= level) else { return Vec::new() };
            let last = bounds.iter().rposition(|bound| *bound >= level).unwrap_or(first);
            let highest = |bounds: &[f64]| bounds.iter().copied().fold(f64::MIN, f64::max);
            let is_valley =
                |&k: &usize| bounds[k] < level.max(highest(&bounds[..k]).min(highest(&bounds[k..])) - depth);
            if let Some(valley) = (first + 1..last).filter(is_valley).argmin(|&k| bounds[k]) {
                let sides = [Interval::new(cut(first), cut(valley)), Interval::new(cut(valley), cut(last + 1))];
                return sides.map(|side| with_side(&cell, axis, side)).into();
            }
            cell[axis] = Interval::new(cut(first), cut(last + 1));
        }
        vec![cell]
    }

    /// Whether the zone spans a fair share of a side through its top, or the side is down to rounding error.
    fn fills(&self, top: &Top, side: Interval, axis: AxisId, level: f64) -> bool {
        let places = [-SHARE, SHARE].map(|share| top.point[axis] + share * side.width());
        let is_inside = |(value, place): (f64, f64)| side.contains(place) && self.feature.aim.height(value) >= level;
        side.width() < 1e-12 * self.whole[axis].magnitude()
            || self.code.along(&top.point, axis, &places).into_iter().zip(places).any(is_inside)
    }

    /// Ursem's hill-valley test, at the golden section, where no regular row of peaks has another.
    fn is_parted(&self, top: &Top, higher: &Top) -> bool {
        let Some(&axis) = self.axes.first() else { return false };
        let between: Vec<f64> = top.point.iter().zip(&higher.point).map(|(a, b)| a + 0.382 * (b - a)).collect();
        let slack = SHARE * (top.height - self.feature.zone.level(top.height));
        self.feature.aim.height(self.code.along(&between, axis, &[between[axis]])[0]) < top.height - slack
    }

    /// A local top in a cell, by searching one axis at a time.
    pub fn climb(&self, cell: &[Interval], start: Option<Vec<f64>>) -> Top {
        // Off the centre, where symmetric data are often flat.
        let point = start.unwrap_or_else(|| cell.iter().map(|side| side.low + 0.43 * side.width()).collect());
        let mut top = Top { point, height: f64::MIN };
        for pass in 1..=PASSES.1 {
            let before = top.height;
            for &axis in &self.axes {
                let Interval { mut low, mut high } = cell[axis];
                for _ in 0..ZOOMS {
                    let step = (high - low) / SCAN as f64;
                    let places: Vec<f64> = (0..SCAN).map(|i| low + (i as f64 + 0.5) * step).collect();
                    let values = self.code.along(&top.point, axis, &places);
                    let heights = values.into_iter().map(|value| self.feature.aim.height(value)).zip(places);
                    let Some((height, place)) = heights.filter(|it| !it.0.is_nan()).argmax(|it| it.0) else { break };
                    (top.height, top.point[axis]) = (height, place);
                    (low, high) = (low.max(place - step), high.min(place + step));
                }
            }
            let depth = top.height - self.feature.zone.level(top.height);
            if self.axes.len() < 2 || (pass >= PASSES.0 && top.height - before <= depth.abs() / 1000.0) {
                break;
            }
        }
        top
    }
}

fn with_side(cell: &[Interval], axis: AxisId, side: Interval) -> Cell {
    let mut cell = cell.to_vec();
    cell[axis] = side;
    cell
}
