//! Quadrature on a full grid of Gauss panels, each axis bisected until the integrand is resolved.

use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Real};
use crate::linalg::{self, Extremes, Matrix, View};
use crate::model::Sites;
use crate::query::mesh::{self, Panel};
use crate::query::{Measured, Query, Result};
use std::collections::HashMap;
use std::sync::LazyLock;

const HALF_DEGREE: usize = 12;
const NODES: usize = 2 * HALF_DEGREE + 1;
/// What the panels' unresolved parts may add up to, as a share of the integral. Gauss's rule does far better
/// wherever they decay.
const TOLERANCE: f64 = 1e-12;
/// Where the integral cancels, this share of that of the absolute value is enough: the rest is rounding.
const ROUNDING: f64 = 1e-14;
/// What is still accepted when no panel can be halved, as next to a singular face far from the origin.
const LAST_TOLERANCE: f64 = 1e-9;
/// An error under this share that three rounds of halving ever more panels have not halved is noise.
const PLATEAU: f64 = 1e-8;
/// Rounding moves a node, or the argument of a function there, by about this share of its coordinate.
const JITTER: f64 = 16.0 * f64::EPSILON;
/// A tail over this share of a panel's rise is never put down to that: a pole would pass.
const RESOLVED: f64 = 1e-6;
/// A singularity as strong as `x^-0.8` is resolved within this many halvings.
const MOST_ROUNDS: usize = 250;
/// Panels that halving may add. Noise next to a singularity would double them in every round.
const MOST_NEW_PANELS: usize = 2000;
const MOST_VALUES: usize = 1 << 25;

/// Takes a panel's values to its two highest Chebyshev coefficients and to its values at the two ends.
static PROBES: LazyLock<Matrix> = LazyLock::new(|| {
    let piece = Panel { low: -1.0, high: 1.0, degree: 0 }.polynomials(HALF_DEGREE);
    let ends = piece.values(&[-1.0, 1.0], 0);
    let pick = |row: usize, k: usize| if row < 2 { f64::from(k + row + 1 == NODES) } else { ends[(row - 2, k)] };
    let interpolation = piece.interpolate(Matrix::identity(NODES, NODES).as_ref());
    linalg::multiply(Matrix::from_fn(4, NODES, pick).as_ref(), interpolation.as_ref())
});

/// One integrated axis.
pub struct Line {
    pub axis: AxisId,
    pub panels: Vec<Panel>,
    /// Where the integrand may jump. Elsewhere, neighbouring panels must agree at their ends.
    breaks: Vec<f64>,
}

impl Line {
    pub fn new(axis: AxisId, panels: Vec<Panel>) -> Self {
        Self { axis, breaks: panels.iter().map(|panel| panel.high).collect(), panels }
    }

    /// Divided until its nodes follow the solution, and into `least` panels or more.
    pub fn divided(self, least: usize) -> Self {
        let parts = |panel: &Panel| {
            let share = (least as f64 * panel.width() / self.length()).ceil() as usize;
            panel.divided(panel.degree.div_ceil(NODES).max(share).max(1))
        };
        Self { panels: self.panels.iter().flat_map(parts).collect(), ..self }
    }

    pub fn nodes(&self) -> Vec<f64> {
        mesh::composite_rule(&self.panels, |_| NODES).nodes
    }

    fn length(&self) -> f64 {
        self.panels[self.panels.len() - 1].high - self.panels[0].low
    }

    /// Each panel's share of the mean that its nodes miss, at the worst site; and apart from those, the sum of
    /// the shares that the rounding of the nodes explains, as on the flank of a narrow peak.
    fn errors(&self, marginal: &Array) -> (Vec<f64>, f64) {
        let (stride, mut errors) = (marginal.stride(self.axis), vec![[0.0_f64; 2]; self.panels.len()]);
        for block in marginal.values.chunks(stride * NODES * self.panels.len()) {
            let probe =
                |values| linalg::multiply(View::from_column_major_slice(values, stride, NODES), PROBES.transpose());
            let probes: Vec<Matrix> = block.chunks(stride * NODES).map(probe).collect();
            for (index, (here, panel)) in probes.iter().zip(&self.panels).enumerate() {
                let joined = index + 1 < probes.len() && !self.breaks.contains(&panel.high);
                let blur = (JITTER * panel.low.abs().max(panel.high.abs()) / panel.width()).min(RESOLVED);
                for site in 0..stride {
                    // A jump can hide only between a panel's end and its last node, in 0.2% of its width.
                    let gap = if joined { 0.003 * (here[(site, 3)] - probes[index + 1][(site, 2)]).abs() } else { 0.0 };
                    let tail = here[(site, 0)].abs() + here[(site, 1)].abs();
                    let rounding = blur * (here[(site, 3)] - here[(site, 2)]).abs();
                    for (panel, error) in [(index, tail), (index, gap), ((index + 1).min(probes.len() - 1), gap)] {
                        let worst = &mut errors[panel][usize::from(error <= rounding)];
                        *worst = worst.max(error);
                    }
                }
            }
        }
        let shares = |kind: usize| {
            errors.iter().zip(&self.panels).map(move |(error, panel)| error[kind] * panel.width() / self.length())
        };
        (shares(0).collect(), shares(1).sum())
    }
}

/// Values on a grid, with the last axis fastest.
#[derive(Clone)]
struct Array {
    sizes: Vec<usize>,
    values: Vec<f64>,
}

impl Array {
    fn stride(&self, axis: AxisId) -> usize {
        self.sizes[axis + 1..].iter().product()
    }

    fn mean_along(&self, line: &Line) -> Array {
        let (stride, weights) = (self.stride(line.axis), mesh::composite_rule(&line.panels, |_| NODES).weights);
        let mut values = vec![0.0; self.values.len() / weights.len()];
        for (mean, block) in values.chunks_mut(stride).zip(self.values.chunks(stride * weights.len())) {
            block.chunks(stride).zip(&weights).for_each(|(row, &weight)| linalg::add_scaled(mean, weight, row));
        }
        let mut sizes = self.sizes.clone();
        sizes[line.axis] = 1;
        Array { sizes, values }
    }

    fn mean<'a>(&self, lines: impl IntoIterator<Item = &'a Line>) -> Array {
        let mean = |mean: Option<Array>, line| Some(mean.as_ref().unwrap_or(self).mean_along(line));
        lines.into_iter().fold(None, mean).unwrap_or_else(|| self.clone())
    }

    fn errors(&self, lines: &[Line]) -> (Vec<Vec<f64>>, Vec<f64>) {
        lines.iter().map(|line| line.errors(&self.mean(lines.iter().filter(|other| other.axis != line.axis)))).unzip()
    }
}

/// The mean over the lines' axes, at each site of a grid that has one coordinate on each of those.
/// `noise` is the rounding error that the integrand is known to have.
pub fn mean(integrand: &Query, lines: &mut [Line], sites: &Sites, noise: f64) -> Result<Vec<Measured>> {
    let mut known = HashMap::new();
    let mut sample = |lines: &[Line], shift: f64| -> Result<Array> {
        let mut grid = sites.clone();
        for line in lines {
            let shifted = |x: f64| x + shift * (1e-13 * line.length() + 4.0 * f64::EPSILON * x.abs());
            let (low, high) = (line.panels[0].low, line.panels[line.panels.len() - 1].high);
            let inside = |x: f64| Some(shifted(x)).filter(|&x| low < x && x < high).unwrap_or(x);
            grid.coordinates[line.axis] = line.nodes().into_iter().map(inside).collect();
        }
        if grid.count() > MOST_VALUES {
            return Err(Diagnostic::new(format!("the integral does not converge on {MOST_VALUES} points")));
        }
        let values = match lines {
            [line] if sites.count() == 1 && !integrand.is_pointwise() => {
                recalled(integrand, &grid, line.axis, &mut known)?
            }
            _ => integrand.finite_at(&grid)?,
        };
        Ok(Array { sizes: grid.coordinates.iter().map(Vec::len).collect(), values })
    };
    let most_panels = panel_count(lines) + MOST_NEW_PANELS;
    let (mut last_failing, mut is_noisy) = (usize::MAX, false);
    let mut spreading: Vec<f64> = Vec::new();
    for round in 0.. {
        let array = sample(lines, 0.0)?;
        let with = |values: Vec<f64>| Array { values, sizes: array.sizes.clone() };
        let size = with(array.values.iter().map(|value| value.abs()).collect()).mean(&*lines).values;
        let size = size.into_iter().fold(0.0, f64::max);
        let (means, (mut errors, rounding)) = (array.mean(&*lines).values, array.errors(lines));
        let allowed =
            means.iter().fold(noise.max(ROUNDING * size), |allowed, mean| allowed.max(TOLERANCE * mean.abs()));
        let total = |errors: &[Vec<f64>]| errors.iter().flatten().sum::<f64>();
        let whole = total(&errors);
        // Panels that fail for noise double in each round. Those at a singularity stay as many.
        let failing = errors.iter().flatten().filter(|&&error| error * panel_count(lines) as f64 > allowed).count();
        let is_spreading = failing > std::mem::replace(&mut last_failing, failing);
        spreading.truncate(if is_spreading { usize::MAX } else { 0 });
        spreading.push(whole);
        let is_flat = matches!(spreading[..], [.., before, _, _, _] if 2.0 * whole > before && whole <= PLATEAU * size);
        if (is_noisy || is_spreading) && whole > allowed {
            // Moving the nodes by a hair changes only the rounding noise, which no halving can resolve.
            let noise = sample(lines, 1.0)?.values.iter().zip(&array.values).map(|(a, b)| a - b).collect();
            forgive(&mut errors, &with(noise).errors(lines).0, lines);
            is_noisy |= whole - total(&errors) > allowed / panel_count(lines) as f64;
        }
        let is_full = array.values.len() << lines.len() > MOST_VALUES && whole <= TOLERANCE * size;
        let is_last = round == MOST_ROUNDS || panel_count(lines) > most_panels || is_full;
        if total(&errors) <= allowed || is_flat || is_last || !halve(lines, &errors, allowed) {
            if is_flat || total(&errors) <= allowed.max(LAST_TOLERANCE * size) {
                let error = whole + rounding.iter().sum::<f64>() + f64::EPSILON * size;
                return Ok(means.into_iter().map(|value| Measured { value, error }).collect());
            }
            break;
        }
    }
    let narrowest = lines.iter().flat_map(|line| line.panels.iter().map(move |panel| (line, panel)));
    let share = |(line, panel): &(&Line, &Panel)| panel.width() / line.length();
    let (line, panel) = narrowest.argmin(share).expect("an integral has a panel");
    let name = &integrand.problem.axes[line.axis].name;
    Err(Diagnostic::new(format!("the integral does not converge near {name} = {:.6}", panel.low)))
}

/// Values along a line, each computed once over all rounds: it pays where each is an integral itself.
fn recalled(integrand: &Query, line: &Sites, axis: AxisId, known: &mut HashMap<Real, f64>) -> Result<Vec<f64>> {
    let mut fresh = line.clone();
    fresh.coordinates[axis].retain(|&x| !known.contains_key(&Real(x)));
    known.extend(fresh.coordinates[axis].iter().copied().map(Real).zip(integrand.finite_at(&fresh)?));
    Ok(line.coordinates[axis].iter().map(|&x| known[&Real(x)]).collect())
}

/// Clears the errors that are noise. A narrow panel is never excused: there a hair's move is a real change.
fn forgive(errors: &mut [Vec<f64>], noise: &[Vec<f64>], lines: &[Line]) {
    for ((errors, noise), line) in errors.iter_mut().zip(noise).zip(lines) {
        for ((error, noise), panel) in errors.iter_mut().zip(noise).zip(&line.panels) {
            if *error <= 10.0 * noise && panel.width() > 1e-5 * line.length() {
                *error = 0.0;
            }
        }
    }
}

/// Halves the panels that have more than their share of `allowed`. False if none could be.
fn halve(lines: &mut [Line], errors: &[Vec<f64>], allowed: f64) -> bool {
    let count = panel_count(lines);
    for (line, errors) in lines.iter_mut().zip(errors) {
        let parts = |(panel, &error): (&Panel, &f64)| {
            let has_room = panel.width() > 2048.0 * f64::EPSILON * panel.low.abs().max(panel.high.abs());
            panel.divided(if error > allowed / count as f64 && has_room { 2 } else { 1 })
        };
        line.panels = line.panels.iter().zip(errors).flat_map(parts).collect();
    }
    panel_count(lines) > count
}

fn panel_count(lines: &[Line]) -> usize {
    lines.iter().map(|line| line.panels.len()).sum()
}
