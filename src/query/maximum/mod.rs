//! The largest value over the box: a global search, then a polish to rounding error.

mod hints;
mod polish;
mod scan;

use super::peaks::{self, Finder, NARROW, Peak, Place};
use super::plan::Planner;
use super::{Query, Result, mesh};
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Expr, Node};
use crate::linalg::{self, Extremes};
use crate::model::Sites;
use crate::project::peaks::{Top, Zone};
use crate::rewrite::Interval;
use rayon::prelude::*;

/// The most points in the grid of the global search. With more, it samples.
const GRID_LIMIT: usize = 1 << 23;
/// Nodes along an axis at the least, for data that are finer than the solution, by the number of axes.
const LEAST_NODES: [usize; 4] = [1, 4096, 512, 64];
const RANDOM_POINTS: usize = 2048;
/// How many of the best random points are climbed from, one axis at a time, and how many of the hints.
const STARTS: usize = 6;
/// Where the climbs end on hills of several heights, rounds of twice as many starts follow until two in a row find
/// none higher. This is the last.
const MOST_ROUNDS: u32 = 7;
const MOST_SUMMITS: usize = 4096;
/// How many summits are polished. One on a slanted ridge may still be far from its top.
const POLISHED: usize = 4;
/// A polish whose last round of hundreds still gains this share has lost digits that the user asks for.
const UNSETTLED: f64 = 1e-11;
/// Points on each side in a line search, and so the factor by which its step shrinks.
const ZOOM: usize = 8;

#[derive(Clone)]
pub struct Summit {
    pub point: Vec<f64>,
    pub value: f64,
    /// What its search might still gain.
    pub error: f64,
    /// The number of axes that cross a crease on which it lies.
    crease_axes: usize,
    /// How far to look along each axis.
    steps: Vec<f64>,
}

struct Search<'a> {
    query: &'a Query<'a>,
    /// Those that it varies along and that are not held.
    axes: Vec<AxisId>,
    ranges: Vec<(f64, f64)>,
    /// Inside the box, so that a singular face is only approached.
    nodes: Vec<Vec<f64>>,
}

/// `formula` has been expanded and folded.
pub fn highest(planner: &mut Planner, formula: Expr) -> Result<Summit> {
    let summit = searched(planner, formula)?;
    let (problem, solution) = (planner.problem, planner.solution);
    let size = |query: &Query| query.at(&mesh::scattered(problem, solution, 4)).map(|values| linalg::norm(&values));
    if summit.error > UNSETTLED * summit.value.abs() && summit.error > UNSETTLED * size(&planner.plan(formula)?)? {
        return Err(Diagnostic::new("the search does not settle, as along a narrow curved ridge"));
    }
    let mut creases = 0;
    for part in planner.pointwise_parts(formula).into_iter().filter(|_| summit.crease_axes > 2) {
        let Node::Branch([test, ..]) = planner.graph[part] else { continue };
        let query = planner.plan(test)?;
        creases += usize::from(query.at(&Sites::point(&summit.point))?[0].abs() < 1e-8 * size(&query)?);
    }
    match creases {
        0 | 1 => Ok(summit),
        _ => Err(Diagnostic::new("the search cannot follow the meeting of several kinks in three axes or more")),
    }
}

fn searched(planner: &mut Planner, formula: Expr) -> Result<Summit> {
    let (query, corner) = (planner.plan(formula)?, planner.corner());
    // The kink of `abs` hides nothing, and that of an integrand is smoothed.
    let tests = planner.pointwise_parts(formula).into_iter().filter_map(|part| match planner.graph[part] {
        Node::Branch([test, below, at, _]) if at != test || !planner.graph[below].children().contains(&test) => {
            Some(test)
        }
        _ => None,
    });
    let tests: Vec<Expr> = tests.collect();
    let is_wanted =
        |Place { feature, .. }: &Place| !matches!(feature.zone, Zone::Above(_)) || tests.contains(&feature.argument);
    let found = Finder::new(planner, formula, &query.axes, is_wanted)?.find(&corner)?;
    let mut cell: Vec<Interval> = corner.into_iter().map(Interval::point).collect();
    query.axes.iter().for_each(|&id| cell[id] = Interval::new(query.problem.axes[id].low, query.problem.axes[id].high));
    let search = Search::new(&query, &cell, &found.peaks, 1);
    let (grid, tops) = (Sites::grid(search.nodes.clone()), search.among(found.tops)?);
    if query.solution.is_packed() && search.axes.len() > 2 {
        return search.best_of([search.scanned()?, tops].concat());
    }
    if grid.count() <= GRID_LIMIT {
        return search.best_of([search.summits_of(&grid)?, tops].concat());
    }
    let (summits, is_rugged) = search.climbed(hints::all(planner, formula, &query, &search.nodes), 0)?;
    let (mut best, mut idle) = (search.best_of([summits, tops].concat())?, 0);
    for round in (1..=MOST_ROUNDS).filter(|_| is_rugged) {
        let other = search.best_of(search.climbed(Vec::new(), round)?.0)?;
        idle = if other.value > best.value + 1e-10 * best.value.abs() { 0 } else { idle + 1 };
        best = if other.value > best.value { other } else { best };
        if idle >= 2 && round > 2 {
            return Ok(best);
        }
    }
    if is_rugged { Err(Diagnostic::new("it has too many hills to be sure of the highest")) } else { Ok(best) }
}

/// The tops of a function within a cell that reach its zone and may be narrow, highest first, and whether a grid
/// has shown them all.
pub fn tops(height: &Query, cell: &[Interval], zone: Zone, peaks: &[Peak]) -> Result<(Vec<Top>, bool)> {
    let search = Search::new(height, cell, peaks, if height.is_pointwise() { 4 } else { 32 });
    let grid = Sites::grid(search.nodes.clone());
    let is_complete = grid.count() <= GRID_LIMIT;
    let mut summits = if is_complete { search.summits_of(&grid)? } else { search.climbed(Vec::new(), 0)?.0 };
    // What the nodes around it show to be flat is no narrow peak.
    let around = search.values(&summits.iter().flat_map(|summit| search.around(summit, 2.0)).collect::<Vec<_>>())?;
    let mut around = around.chunks(2 * search.axes.len());
    summits.retain(|Summit { value, .. }| {
        let level = if let Zone::Above(level) = zone { level } else { value - (value - zone.level(*value)) / 100.0 };
        around.next().is_some_and(|around| around.iter().any(|other| *other < level))
    });
    search.narrow(&mut summits, Some(zone))?;
    let level = zone.level(summits.first().map_or(0.0, |best| best.value));
    let tops = summits.into_iter().filter(|summit| summit.value >= level);
    Ok((tops.map(|summit| Top { point: summit.point, height: summit.value }).collect(), is_complete))
}

impl<'a> Search<'a> {
    /// The least number of nodes is divided by `thrift`.
    fn new(query: &'a Query<'a>, cell: &[Interval], peaks: &[Peak], thrift: usize) -> Self {
        let (problem, solution) = (query.problem, query.solution);
        let ranges: Vec<(f64, f64)> = cell.iter().map(|side| (side.low, side.high)).collect();
        let axes: Vec<AxisId> = query.axes.iter().copied().filter(|&axis| cell[axis].width() > 0.0).collect();
        let least = LEAST_NODES.get(axes.len()).map_or(0.0, |&nodes| (nodes / thrift) as f64);
        let nodes = |axis: AxisId| {
            if !axes.contains(&axis) {
                return vec![cell[axis].low];
            }
            let count = |panel: &mesh::Panel| {
                (3 * panel.degree / 2 + 8).max((least * panel.width() / problem.axes[axis].length()) as usize)
            };
            let parts = |panel: mesh::Panel| panel.divided(count(&panel).div_ceil(ZOOM));
            let panels = peaks::graded(&mesh::solution_panels(solution, axis, ranges[axis]), axis, peaks, NARROW);
            let panels: Vec<_> = panels.into_iter().flat_map(parts).collect();
            mesh::composite_rule(&panels, |_| ZOOM).nodes
        };
        Self { query, nodes: (0..ranges.len()).map(nodes).collect(), axes, ranges }
    }

    fn best_of(&self, mut summits: Vec<Summit>) -> Result<Summit> {
        self.narrow(&mut summits, None)?;
        summits.truncate(POLISHED);
        let polished = self.each(summits, |summit| self.polished(summit))?;
        Ok(polished.into_iter().argmax(|summit| summit.value).expect("a search has a summit"))
    }

    fn summit(&self, point: Vec<f64>, value: f64) -> Summit {
        let step = |(nodes, &x): (&Vec<f64>, &f64)| {
            let place = nodes.partition_point(|&node| node < x);
            (nodes[(place + 1).min(nodes.len() - 1)] - nodes[place.saturating_sub(1)]) / 2.0
        };
        Summit { steps: self.nodes.iter().zip(&point).map(step).collect(), point, value, error: 0.0, crease_axes: 0 }
    }

    /// The grid's points that no neighbour exceeds, best first.
    fn summits_of(&self, grid: &Sites) -> Result<Vec<Summit>> {
        let values = self.query.finite_at(grid)?;
        let lines: Vec<_> = self.axes.iter().map(|&axis| (grid.stride(axis), self.nodes[axis].len())).collect();
        let is_peak = |&i: &usize| {
            lines.iter().all(|&(stride, length)| {
                let place = i / stride % length;
                (place == 0 || values[i - stride] < values[i])
                    && (place + 1 == length || values[i + stride] <= values[i])
            })
        };
        let mut summits: Vec<usize> = (0..values.len()).filter(is_peak).collect();
        summits.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
        Ok(summits.into_iter().take(MOST_SUMMITS).map(|i| self.summit(grid.site(i), values[i])).collect())
    }

    /// Climbs from the centre, from the best of many random points, and from the best hints. Also says whether
    /// they ended at three heights or more.
    fn climbed(&self, hints: Vec<Vec<f64>>, round: u32) -> Result<(Vec<Summit>, bool)> {
        let mut random = fastrand::Rng::with_seed(round.into());
        let column = |nodes: &Vec<f64>| (0..RANDOM_POINTS).map(|_| nodes[random.usize(..nodes.len())]).collect();
        let sites = Sites::points(self.nodes.iter().map(column).collect());
        let values = self.query.finite_at(&sites)?;
        let mut order: Vec<usize> = (0..RANDOM_POINTS).collect();
        order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
        let mut hints = self.among(hints)?;
        hints.sort_by(|a, b| b.value.total_cmp(&a.value));
        // The deepest trough stays too: across one axis it may be a peak.
        let last = hints.len().saturating_sub(1);
        hints.drain(last.min(STARTS - 1)..last);
        let centre = self.nodes.iter().map(|nodes| nodes[nodes.len() / 2]).collect();
        let starts = order[..STARTS << round].iter().map(|&i| sites.site(i)).chain([centre]);
        let starts = self.among(starts.collect())?.into_iter().chain(hints);
        let mut summits = self.each(starts.collect(), |start| self.climbed_on_nodes(start))?;
        summits.sort_by(|a, b| b.value.total_cmp(&a.value));
        summits.dedup_by(|a, b| a.point == b.point);
        // Climbs on one slanted hill stall at nearby heights.
        let slack = 0.01 * (summits[0].value - values[order[RANDOM_POINTS / 2]]);
        let steps = summits.windows(2).filter(|pair| pair[0].value - pair[1].value > slack).count();
        Ok((summits, steps >= 2))
    }

    /// Moves to the best node of each axis in turn.
    fn climbed_on_nodes(&self, Summit { mut point, mut value, .. }: Summit) -> Result<Summit> {
        let (axes, mut unmoved) = (&self.axes, 0);
        for &axis in axes.iter().cycle() {
            let mut line = Sites::point(&point);
            line.coordinates[axis] = self.nodes[axis].clone();
            let (place, found) = largest(&self.query.finite_at(&line)?);
            if found > value + 1e-12 * value.abs() {
                (point[axis], value, unmoved) = (self.nodes[axis][place], found, 0);
            }
            unmoved += 1;
            if unmoved == axes.len() {
                break;
            }
        }
        Ok(self.summit(point, value))
    }

    /// Those of the points at which there is a value.
    fn among(&self, points: Vec<Vec<f64>>) -> Result<Vec<Summit>> {
        let valued = self.values(&points)?.into_iter().zip(points).filter(|(value, _)| value.is_finite());
        Ok(valued.map(|(value, point)| self.summit(point, value)).collect())
    }

    /// Searches from each summit: on all threads if the axes are many, which makes it slow.
    fn each(&self, summits: Vec<Summit>, search: impl Fn(Summit) -> Result<Summit> + Sync) -> Result<Vec<Summit>> {
        if self.axes.len() < LEAST_NODES.len() {
            return summits.into_iter().map(search).collect();
        }
        summits.into_par_iter().map(&search).collect::<Vec<_>>().into_iter().collect()
    }

    /// What is undefined at a point, as `sin(r)/r` is on a face, counts as lowest there.
    fn values(&self, points: &[Vec<f64>]) -> Result<Vec<f64>> {
        let column = |axis: AxisId| points.iter().map(|point| point[axis]).collect();
        let values = self.query.at(&Sites::points((0..self.ranges.len()).map(column).collect()))?;
        if let Some(place) = values.iter().position(|&value| value == f64::INFINITY) {
            return Err(Diagnostic::new(format!("the expression is unbounded{}", self.query.place(&points[place]))));
        }
        Ok(values.into_iter().map(|value| value.max(f64::NEG_INFINITY)).collect())
    }
}

/// The place and the value of the first largest entry.
fn largest(values: &[f64]) -> (usize, f64) {
    values.iter().copied().enumerate().argmin(|(_, value)| -value).expect("a line has a point")
}
