//! Points that no narrow feature of the data can hide between.
//!
//! Sums and products of smooth functions are smooth, so a peak or a front starts in some power or function.
//! A cell is halved until interval arithmetic shows that none of those varies much inside it.

use super::curve::Datum;
use crate::expr::{Function, Node};
use crate::rewrite::Interval;
use std::collections::VecDeque;

/// The share of its largest value by which a function may vary in a cell.
const VARIATION: f64 = 0.5;
/// Enough for fifty peaks of width 1e-6. A front that is oblique to the axes uses them all.
const CELL_LIMIT: usize = 4096;
/// A long formula gets fewer cells: some tens of milliseconds' work.
const NODE_LIMIT: usize = 500_000;

/// A box with a range for each axis that is being searched.
pub(super) type Cell = Vec<Interval>;
/// A step function that never falls.
pub(super) type Level<'a> = Option<&'a dyn Fn(f64) -> f64>;

/// Halves `cells` along each side in turn, at most `depth` times a side. The smallest come last.
///
/// `enclose` bounds each of the datum's nodes over a cell. With a `level`, what is sought instead is where
/// that function of the datum changes.
pub(super) fn subdivide(
    datum: &Datum,
    cells: Vec<Cell>,
    depth: usize,
    level: Level,
    enclose: impl Fn(&[Interval]) -> Vec<Interval>,
) -> Vec<Cell> {
    // A wave fills its whole range, and a low power is a short product.
    let can_hide = |node: &Node| match node {
        Node::Call(function, _) => !matches!(function, Function::Sin | Function::Cos | Function::Floor),
        Node::Power([_, exponent]) => {
            !datum.graph.as_number(*exponent).is_some_and(|power| power.fract() == 0.0 && (0.0..=8.0).contains(&power))
        }
        _ => false,
    };
    let mut watched: Vec<(usize, f64)> =
        datum.bounds.nodes().enumerate().filter(|(_, node)| can_hide(node)).map(|(place, _)| (place, 0.0)).collect();
    if watched.is_empty() && level.is_none() {
        return cells;
    }
    let sample = |watched: &mut [(usize, f64)], cell: &Cell| {
        let values = enclose(&cell.iter().map(|side| Interval::point(side.middle())).collect::<Cell>());
        for (place, largest) in watched.iter_mut().filter(|node| values[node.0].magnitude().is_finite()) {
            *largest = largest.max(values[*place].magnitude());
        }
    };
    cells.iter().for_each(|cell| sample(&mut watched, cell));
    let limit = cells.len() + CELL_LIMIT.min(NODE_LIMIT / datum.bounds.nodes().count());
    let (mut pending, mut done): (VecDeque<_>, _) = (cells.into_iter().map(|cell| (cell, 0)).collect(), Vec::new());
    while let Some((cell, halvings)) = pending.pop_front() {
        let varies = |bounds: Vec<Interval>| match (level, bounds.last()) {
            (Some(level), Some(root)) => level(root.low) != level(root.high),
            _ => watched.iter().any(|node| bounds[node.0].width() > VARIATION * node.1),
        };
        if halvings < depth * cell.len() && pending.len() + done.len() < limit && varies(enclose(&cell)) {
            let side = halvings % cell.len();
            for half in cell[side].halves() {
                let mut cell = cell.clone();
                cell[side] = half;
                sample(&mut watched, &cell);
                pending.push_back((cell, halvings + 1));
            }
        } else {
            done.push(cell);
        }
    }
    done
}

/// Points of a datum of several axes, such that the lines through them cross all its features.
pub(super) struct Anchors {
    /// Each has a coordinate for every axis of the problem.
    pub points: Vec<Vec<f64>>,
    /// The datum's root mean square.
    pub scale: f64,
}

impl Anchors {
    pub fn of(datum: &Datum, level: Level) -> Self {
        /// A feature of 4e-6 of the box is still found.
        const DEPTH: usize = 18;
        /// Points in general position, for what is spread over the box; a table has more to show.
        const SEEDED: [usize; 2] = [3, 12];
        /// Points taken from the cells, evenly by their rank in size.
        const SPREAD: usize = 16;
        let all = &datum.problem.axes;
        if datum.axes.len() < 2 {
            return Self { points: vec![vec![0.0; all.len()]], scale: 0.0 };
        }
        let whole: Cell = datum.axes.iter().map(|&axis| Interval::new(all[axis].low, all[axis].high)).collect();
        let enclose = |cell: &[Interval]| datum.enclose(|axis| cell[datum.axes.partition_point(|&other| other < axis)]);
        let cells = subdivide(datum, vec![whole.clone()], DEPTH, level, enclose);

        let mut random = fastrand::Rng::with_seed(0);
        let mut inside = |cell: &Cell| {
            let mut point: Vec<f64> = all.iter().map(|axis| axis.low + 0.618 * axis.length()).collect();
            datum.axes.iter().zip(cell).for_each(|(&axis, side)| point[axis] = side.low + side.width() * random.f64());
            point
        };
        let seeded: Vec<_> = (0..SEEDED[usize::from(datum.has_table())]).map(|_| inside(&whole)).collect();
        let candidates: Vec<Vec<f64>> = cells.iter().map(inside).collect();
        let share =
            |cell: &Cell| cell.iter().zip(&whole).map(|(side, all)| side.width() / all.width()).product::<f64>();
        let parts = cells.iter().zip(&candidates).map(|(cell, point)| share(cell).sqrt() * datum.value(point));
        let scale = parts.filter(|part| part.is_finite()).fold(0.0, f64::hypot);

        // Where each function peaks, since one peak may have had far fewer cells than another.
        let mut peaks = vec![(0.0, 0); datum.bounds.nodes().count()];
        for (index, point) in candidates.iter().enumerate() {
            for (peak, value) in peaks.iter_mut().zip(datum.enclose(|axis| Interval::point(point[axis]))) {
                *peak = if value.magnitude() > peak.0 { (value.magnitude(), index) } else { *peak };
            }
        }
        let is_narrow = |&index: &usize| share(&cells[index]) < 0.3f64.powi(whole.len() as i32);
        let functions =
            datum.bounds.nodes().zip(peaks).filter(|(node, _)| matches!(node, Node::Call(..) | Node::Power(_)));
        let spread = (0..cells.len()).rev().step_by(cells.len().div_ceil(SPREAD));
        let mut chosen: Vec<usize> = functions.map(|(_, peak)| peak.1).chain(spread).filter(is_narrow).collect();
        chosen.sort();
        chosen.dedup();
        Self { points: chosen.into_iter().rev().map(|index| candidates[index].clone()).chain(seeded).collect(), scale }
    }
}
