//! The largest value over the box: a global search, then a polish to rounding error.

mod hints;

use super::plan::Planner;
use super::{Query, Result, mesh, peaks};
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
                return vec![mesh::solved_range(problem, solution, axis).0];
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
        Summit { steps: self.nodes.iter().zip(&point).map(step).collect(), point, value }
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

    /// A compass search from all the summits at once, which drops those that cannot reach the best.
    fn narrow(&self, summits: &mut Vec<Summit>) -> Result<()> {
        let axes = &self.query.axes;
        for _ in 0..40 {
            if summits.len() == 1 || axes.is_empty() {
                break;
            }
            let around = |summit: &Summit| -> Vec<Vec<f64>> {
                let moves = axes.iter().flat_map(|&axis| [(axis, -1.0), (axis, 1.0)]);
                moves.map(|(axis, sign)| self.moved(&summit.point, &along(axis, &summit.steps), sign)).collect()
            };
            let trials: Vec<Vec<f64>> = summits.iter().flat_map(around).collect();
            let values = self.values(&trials)?;
            let best = summits.iter().map(|summit| summit.value).fold(f64::MIN, f64::max);
            let mut results = trials.chunks(2 * axes.len()).zip(values.chunks(2 * axes.len()));
            summits.retain_mut(|summit| {
                let (trials, values) = results.next().expect("each summit has its trials");
                let (place, found) = largest(values);
                if found > summit.value {
                    (summit.point, summit.value) = (trials[place].clone(), found);
                    return true;
                }
                summit.steps.iter_mut().for_each(|step| *step /= 2.0);
                summit.value + values.iter().map(|value| summit.value - value).sum::<f64>() >= best
            });
        }
        summits.sort_by(|a, b| b.value.total_cmp(&a.value));
        Ok(())
    }

    /// Powell's conjugate directions: the axes, then the net moves of the last few rounds.
    fn polished(&self, mut summit: Summit) -> Result<Summit> {
        let axes = &self.query.axes;
        let steps = self.summit(summit.point.clone(), summit.value).steps;
        let mut moves: Vec<Vec<f64>> = Vec::new();
        for _ in 0..200 {
            let start = summit.clone();
            for direction in axes.iter().map(|&axis| along(axis, &steps)).chain(moves.iter().cloned()) {
                self.climb(&mut summit, &direction)?;
            }
            if summit.value - start.value <= self.noise(summit.value) || axes.len() == 1 {
                break;
            }
            moves.push(summit.point.iter().zip(&start.point).map(|(to, from)| to - from).collect());
            self.climb(&mut summit, &moves[moves.len() - 1])?;
            moves.drain(..moves.len().saturating_sub(axes.len() - 1));
        }
        Ok(summit)
    }

    /// The rounding error in a value, to which each axis adds its share.
    fn noise(&self, value: f64) -> f64 {
        4.0 * self.query.axes.len() as f64 * f64::EPSILON * value.abs()
    }

    /// A line search that needs no derivative, so that it finds a kink or a jump as well as a smooth top.
    fn climb(&self, summit: &mut Summit, direction: &[f64]) -> Result<()> {
        let mut reach = 1.0;
        for _ in 0..40 {
            let shift = |i: usize| reach * (i as f64 / ZOOM as f64 - 1.0);
            let trials: Vec<_> = (0..=2 * ZOOM).map(|i| self.moved(&summit.point, direction, shift(i))).collect();
            let values = self.values(&trials)?;
            let (place, found) = largest(&values);
            let improved = found > summit.value;
            if improved {
                (summit.point, summit.value) = (trials[place].clone(), found);
            }
            let flat = values.iter().all(|value| summit.value - value <= 16.0 * self.noise(summit.value));
            reach *= if improved && place % (2 * ZOOM) == 0 { ZOOM as f64 } else { 1.0 / ZOOM as f64 };
            if flat || reach < 1e-15 {
                break;
            }
        }
        Ok(())
    }

    fn moved(&self, point: &[f64], direction: &[f64], shift: f64) -> Vec<f64> {
        let each = point.iter().zip(direction).zip(&self.ranges);
        each.map(|((x, direction), &(low, high))| (x + shift * direction).clamp(low, high)).collect()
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

fn along(axis: AxisId, steps: &[f64]) -> Vec<f64> {
    (0..steps.len()).map(|other| if other == axis { steps[axis] } else { 0.0 }).collect()
}

/// The place and the value of the first largest entry.
fn largest(values: &[f64]) -> (usize, f64) {
    values.iter().copied().enumerate().argmin(|(_, value)| -value).expect("a line has a point")
}
