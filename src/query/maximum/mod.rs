//! The largest value over the box: a global search, then a polish to rounding error.

mod hints;
mod polish;

use super::plan::Planner;
use super::{Query, Result, mesh, peaks, solved_range};
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Expr};
use crate::linalg::Extremes;
use crate::model::Sites;
use rayon::prelude::*;

/// The most points in the grid of the global search. With more, it samples.
const GRID_LIMIT: usize = 1 << 23;
/// Nodes along an axis at the least, for data that are finer than the solution, by the number of axes.
const LEAST_NODES: [usize; 4] = [1, 4096, 512, 64];
const RANDOM_POINTS: usize = 2048;
/// How many of the best random points are climbed from, one axis at a time, and how many of the hints.
const STARTS: usize = 6;
const MOST_SUMMITS: usize = 4096;
/// How many summits are polished. One on a slanted ridge may still be far from its top.
const POLISHED: usize = 4;
/// Points on each side in a line search, and so the factor by which its step shrinks.
const ZOOM: usize = 8;

#[derive(Clone)]
pub struct Summit {
    pub point: Vec<f64>,
    pub value: f64,
    /// What its search might still gain.
    pub error: f64,
    /// How far to look along each axis.
    steps: Vec<f64>,
}

struct Search<'a> {
    query: &'a Query<'a>,
    ranges: Vec<(f64, f64)>,
    /// Inside the box, so that a singular face is only approached.
    nodes: Vec<Vec<f64>>,
}

/// `formula` has been expanded and folded.
pub fn highest(planner: &mut Planner, formula: Expr) -> Result<Summit> {
    let (query, peaks) = (planner.plan(formula)?, peaks::find(planner, formula, |_| true)?);
    let search = Search::new(&query, &peaks);
    let grid = Sites::grid(search.nodes.clone());
    let mut summits = match grid.count() <= GRID_LIMIT {
        true => search.summits_of(&grid)?,
        false => search.climbed(hints::all(planner, formula, &query, &search.nodes))?,
    };
    summits.extend(search.among(peaks.into_iter().map(|peak| peak.point).collect())?);
    search.narrow(&mut summits)?;
    summits.truncate(POLISHED);
    let polished = search.each(summits, |summit| search.polished(summit))?;
    Ok(polished.into_iter().argmax(|summit| summit.value).expect("a search has a summit"))
}

impl<'a> Search<'a> {
    fn new(query: &'a Query<'a>, peaks: &[peaks::Peak]) -> Self {
        let (problem, solution) = (query.problem, query.solution);
        let ranges: Vec<(f64, f64)> = problem.axes.iter().map(|axis| (axis.low, axis.high)).collect();
        let least = LEAST_NODES.get(query.axes.len()).map_or(0.0, |&nodes| nodes as f64);
        let nodes = |axis: AxisId| {
            if !query.axes.contains(&axis) {
                return vec![solved_range(problem, solution, axis).0];
            }
            let count = |panel: &mesh::Panel| {
                (3 * panel.degree / 2 + 8).max((least * panel.width() / problem.axes[axis].length()) as usize)
            };
            let parts = |panel: mesh::Panel| panel.divided(count(&panel).div_ceil(ZOOM));
            let panels = peaks::graded(&mesh::solution_panels(solution, axis, ranges[axis]), axis, peaks);
            let panels: Vec<_> = panels.into_iter().flat_map(parts).collect();
            mesh::composite_rule(&panels, |_| ZOOM).nodes
        };
        Self { query, nodes: (0..ranges.len()).map(nodes).collect(), ranges }
    }

    fn summit(&self, point: Vec<f64>, value: f64) -> Summit {
        let step = |(nodes, &x): (&Vec<f64>, &f64)| {
            let place = nodes.partition_point(|&node| node < x);
            (nodes[(place + 1).min(nodes.len() - 1)] - nodes[place.saturating_sub(1)]) / 2.0
        };
        Summit { steps: self.nodes.iter().zip(&point).map(step).collect(), point, value, error: 0.0 }
    }

    /// The grid's points that no neighbour exceeds, best first.
    fn summits_of(&self, grid: &Sites) -> Result<Vec<Summit>> {
        let values = self.query.finite_at(grid)?;
        let lines: Vec<_> = self.query.axes.iter().map(|&axis| (grid.stride(axis), self.nodes[axis].len())).collect();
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

    /// Climbs from the centre, from the best of many random points, and from the best hints.
    fn climbed(&self, hints: Vec<Vec<f64>>) -> Result<Vec<Summit>> {
        let mut random = fastrand::Rng::with_seed(0);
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
        let starts = order[..STARTS].iter().map(|&i| sites.site(i)).chain([centre]);
        let starts = self.among(starts.collect())?.into_iter().chain(hints);
        let mut summits = self.each(starts.collect(), |start| self.climbed_on_nodes(start))?;
        summits.sort_by(|a, b| b.value.total_cmp(&a.value));
        summits.dedup_by(|a, b| a.point == b.point);
        Ok(summits)
    }

    /// Moves to the best node of each axis in turn.
    fn climbed_on_nodes(&self, Summit { mut point, mut value, .. }: Summit) -> Result<Summit> {
        let (axes, mut unmoved) = (&self.query.axes, 0);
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
        if self.query.axes.len() < LEAST_NODES.len() {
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
