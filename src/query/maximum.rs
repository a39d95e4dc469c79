//! The largest value over the box: a global search, then a polish to rounding error.

use super::{Query, Result, mesh};
use crate::diagnostic::Diagnostic;
use crate::expr::AxisId;
use crate::model::Sites;

/// The most points in the grid of the global search. With more, it samples.
const GRID_LIMIT: usize = 1 << 23;
/// Nodes along an axis at the least, for data that are finer than the solution, by the number of axes.
const LEAST_NODES: [usize; 4] = [1, 4096, 512, 64];
const RANDOM_POINTS: usize = 2048;
/// How many of the best random points are climbed from, one axis at a time.
const RANDOM_STARTS: usize = 6;
const MOST_PEAKS: usize = 4096;
/// How many peaks are polished. One on a slanted ridge may still be far from its top.
const POLISHED_PEAKS: usize = 4;
/// Points on each side in a line search, and so the factor by which its step shrinks.
const ZOOM: usize = 8;

#[derive(Clone)]
struct Peak {
    point: Vec<f64>,
    value: f64,
    /// How far to look along each axis.
    steps: Vec<f64>,
}

struct Search<'a> {
    query: &'a Query<'a>,
    ranges: Vec<(f64, f64)>,
    /// Inside the box, so that a singular face is only approached.
    nodes: Vec<Vec<f64>>,
}

pub fn maximum(query: &Query) -> Result<f64> {
    let search = Search::new(query);
    let grid = Sites::grid(search.nodes.clone());
    let mut peaks = if grid.count() <= GRID_LIMIT { search.peaks_of(&grid)? } else { search.climbed_peaks()? };
    search.narrow(&mut peaks)?;
    let mut best = f64::NEG_INFINITY;
    for peak in peaks.iter_mut().take(POLISHED_PEAKS) {
        search.polish(peak)?;
        best = best.max(peak.value);
    }
    Ok(best)
}

impl<'a> Search<'a> {
    fn new(query: &'a Query<'a>) -> Self {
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
            let panels: Vec<_> =
                mesh::solution_panels(solution, axis, ranges[axis]).into_iter().flat_map(parts).collect();
            mesh::composite_rule(&panels, |_| ZOOM).nodes
        };
        Self { query, nodes: (0..ranges.len()).map(nodes).collect(), ranges }
    }

    fn peak(&self, point: Vec<f64>, value: f64) -> Peak {
        let step = |(nodes, &x): (&Vec<f64>, &f64)| {
            let place = nodes.partition_point(|&node| node < x);
            (nodes[(place + 1).min(nodes.len() - 1)] - nodes[place.saturating_sub(1)]) / 2.0
        };
        Peak { steps: self.nodes.iter().zip(&point).map(step).collect(), point, value }
    }

    /// The grid's points that no neighbour exceeds, best first.
    fn peaks_of(&self, grid: &Sites) -> Result<Vec<Peak>> {
        let values = self.query.finite_at(grid)?;
        let lines: Vec<_> = self.query.axes.iter().map(|&axis| (grid.stride(axis), self.nodes[axis].len())).collect();
        let is_peak = |&i: &usize| {
            lines.iter().all(|&(stride, length)| {
                let place = i / stride % length;
                (place == 0 || values[i - stride] < values[i])
                    && (place + 1 == length || values[i + stride] <= values[i])
            })
        };
        let mut peaks: Vec<usize> = (0..values.len()).filter(is_peak).collect();
        peaks.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
        Ok(peaks.into_iter().take(MOST_PEAKS).map(|i| self.peak(grid.site(i), values[i])).collect())
    }

    /// From the centre and the best of many random points, moves to the best node of each axis in turn.
    fn climbed_peaks(&self) -> Result<Vec<Peak>> {
        let mut random = fastrand::Rng::with_seed(0);
        let column = |nodes: &Vec<f64>| (0..RANDOM_POINTS).map(|_| nodes[random.usize(..nodes.len())]).collect();
        let sites = Sites::points(self.nodes.iter().map(column).collect());
        let values = self.query.finite_at(&sites)?;
        let mut order: Vec<usize> = (0..RANDOM_POINTS).collect();
        order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
        let centre = self.nodes.iter().map(|nodes| nodes[nodes.len() / 2]).collect();
        let mut peaks: Vec<Peak> = Vec::new();
        for mut point in order[..RANDOM_STARTS].iter().map(|&i| sites.site(i)).chain([centre]) {
            let (mut value, mut before) = (f64::MIN, f64::NEG_INFINITY);
            while value > before {
                before = value;
                for &axis in &self.query.axes {
                    let mut line = Sites::point(&point);
                    line.coordinates[axis] = self.nodes[axis].clone();
                    let (place, found) = largest(&self.query.finite_at(&line)?);
                    if found > value + 1e-12 * value.abs() {
                        (point[axis], value) = (self.nodes[axis][place], found);
                    }
                }
            }
            if peaks.iter().all(|peak| peak.point != point) {
                peaks.push(self.peak(point, value));
            }
        }
        Ok(peaks)
    }

    /// A compass search from all the peaks at once, which drops those that cannot reach the best.
    fn narrow(&self, peaks: &mut Vec<Peak>) -> Result<()> {
        let axes = &self.query.axes;
        for _ in 0..40 {
            if peaks.len() == 1 {
                break;
            }
            let around = |peak: &Peak| -> Vec<Vec<f64>> {
                let moves = axes.iter().flat_map(|&axis| [(axis, -1.0), (axis, 1.0)]);
                moves.map(|(axis, sign)| self.moved(&peak.point, &along(axis, &peak.steps), sign)).collect()
            };
            let trials: Vec<Vec<f64>> = peaks.iter().flat_map(around).collect();
            let values = self.values(&trials)?;
            let best = peaks.iter().map(|peak| peak.value).fold(f64::MIN, f64::max);
            let mut results = trials.chunks(2 * axes.len()).zip(values.chunks(2 * axes.len()));
            peaks.retain_mut(|peak| {
                let (trials, values) = results.next().expect("each peak has its trials");
                let (place, found) = largest(values);
                if found > peak.value {
                    (peak.point, peak.value) = (trials[place].clone(), found);
                    return true;
                }
                peak.steps.iter_mut().for_each(|step| *step /= 2.0);
                peak.value + values.iter().map(|value| peak.value - value).sum::<f64>() >= best
            });
        }
        peaks.sort_by(|a, b| b.value.total_cmp(&a.value));
        Ok(())
    }

    /// Powell's conjugate directions: the axes, then the net moves of the last few rounds.
    fn polish(&self, peak: &mut Peak) -> Result<()> {
        let axes = &self.query.axes;
        let steps = self.peak(peak.point.clone(), peak.value).steps;
        let mut moves: Vec<Vec<f64>> = Vec::new();
        for _ in 0..200 {
            let start = peak.clone();
            for direction in axes.iter().map(|&axis| along(axis, &steps)).chain(moves.iter().cloned()) {
                self.climb(peak, &direction)?;
            }
            if peak.value - start.value <= 8.0 * f64::EPSILON * peak.value.abs() || axes.len() == 1 {
                break;
            }
            moves.push(peak.point.iter().zip(&start.point).map(|(to, from)| to - from).collect());
            self.climb(peak, &moves[moves.len() - 1])?;
            moves.drain(..moves.len().saturating_sub(axes.len() - 1));
        }
        Ok(())
    }

    /// A line search that needs no derivative, so that it finds a kink or a jump as well as a smooth top.
    fn climb(&self, peak: &mut Peak, direction: &[f64]) -> Result<()> {
        let mut reach = 1.0;
        for _ in 0..40 {
            let shift = |i: usize| reach * (i as f64 / ZOOM as f64 - 1.0);
            let trials: Vec<_> = (0..=2 * ZOOM).map(|i| self.moved(&peak.point, direction, shift(i))).collect();
            let values = self.values(&trials)?;
            let (place, found) = largest(&values);
            let improved = found > peak.value;
            if improved {
                (peak.point, peak.value) = (trials[place].clone(), found);
            }
            let flat = values.iter().all(|value| peak.value - value <= 64.0 * f64::EPSILON * peak.value.abs());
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
    values.iter().copied().enumerate().fold((0, values[0]), |best, next| if next.1 > best.1 { next } else { best })
}
