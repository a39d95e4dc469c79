//! The poles of the inverse operator along lines through the parameters' box.

use super::slice::{GENERIC, Line, Pole, Slices};
use crate::expr::{AxisId, FieldId};
use crate::linalg::Extremes;
use crate::policy::uniqueness::{SETTLED, SUSPICIOUS};
use crate::problem::Problem;

/// No first sample is a round number, at which a term may vanish.
const FIRST_SAMPLES: [f64; 4] = [1e-10, 0.29, GENERIC, 1.0 - 1e-10];
/// A pole between two samples is within half their gap of one. A third more allows for the error of its distance.
const WIDEST_GAP: f64 = 1.5;
/// A peak wider than this share of its range shows at the nodes of any mesh that a solve ends on.
const NARROW: f64 = 0.02;
/// A coarse mesh moves a pole by more than these leave of a gap.
const BISECTIONS: usize = 8;
/// Enough for a hundred narrow peaks.
const MOST_SAMPLES: usize = 3000;
/// An undamped pole is tested where it magnifies this much. Rounding then leaves ten digits, so a part in the
/// eighth is no rounding: it is a load of 1e-14 of the equations' terms.
const TESTED: f64 = 1e6;
const UNEXCITED: f64 = 1e-8;

/// A share of a line, and the pole that is nearest to it.
type Sample = (f64, Pole);

pub struct Peak {
    pub line: Line,
    /// As shares of the line. The width is the distance from the pole, and 0 if that cannot be told from the line.
    pub centre: f64,
    pub width: f64,
    pub amplification: f64,
    pub field: FieldId,
}

impl Peak {
    /// Its coordinate on the line's axis.
    pub fn place(&self, problem: &Problem) -> f64 {
        self.line.at(problem, self.centre)[self.line.axis]
    }
}

/// The narrow peaks, up to the first undamped pole that the load excites. `None` if the grid cannot tell.
///
/// Eigenvalues that are monotone in each parameter take all their values on one diagonal of the box. The two edges
/// that meet it along the most telling parameter add the extremes of the others, such as the least damping.
pub fn peaks(slices: &mut Slices, tuning: &[AxisId]) -> Option<Vec<Peak>> {
    let generic = vec![GENERIC; slices.problem.axes.len()];
    let mut lines = vec![Line::along(tuning[0], &generic)];
    if tuning.len() > 1 {
        let nearest = |&axis: &AxisId| Some((axis, slices.pole(&Line::along(axis, &generic), GENERIC)?));
        let poles = tuning.iter().map(nearest).collect::<Option<Vec<_>>>()?;
        let axis = poles.iter().argmin(|(_, pole)| pole.distance).map_or(tuning[0], |(axis, _)| *axis);
        let [mut from, mut to] = [generic.clone(), generic.clone()];
        for (axis, pole) in poles {
            [from[axis], to[axis]] = [pole.offset < 0.0, pole.offset >= 0.0].map(f64::from);
        }
        lines = vec![Line::along(axis, &to), Line::along(axis, &from), Line { axis, from, to }];
    }
    let mut peaks: Option<Vec<Peak>> = None;
    for line in lines {
        if peaks.iter().flatten().all(|peak| peak.width > 0.0)
            && let Some(found) = along(slices, &line)
        {
            peaks.get_or_insert_default().extend(found);
        }
    }
    peaks
}

/// Samples until no gap has room for a pole, the nearest poles first.
fn along(slices: &mut Slices, line: &Line) -> Option<Vec<Peak>> {
    let first = FIRST_SAMPLES.iter().map(|&share| Some((share, slices.pole(line, share)?)));
    let (mut samples, mut unexcited): (Vec<Sample>, Vec<(f64, f64)>) = (first.collect::<Option<_>>()?, Vec::new());
    loop {
        let is_new = |(share, _): &Sample| unexcited.iter().all(|(centre, reach)| (share - centre).abs() > *reach);
        let gaps = (1..samples.len()).filter_map(|index| Some((index, open(samples[index - 1], samples[index])?)));
        let nearest = gaps.filter(|(_, (sample, _))| is_new(sample)).argmin(|(_, ((_, pole), _))| pole.distance);
        let minima = (0..samples.len()).filter(|&index| {
            let (distance, beside) = (samples[index].1.distance, index.saturating_sub(1)..samples.len().min(index + 2));
            let is_least = samples[beside].iter().all(|(_, other)| distance <= other.distance || other.distance == 0.0);
            is_least && 0.0 < distance && distance < NARROW && is_new(&samples[index])
        });
        let peak = |index: usize| {
            let (share, pole) = samples[index];
            let (Pole { distance, amplification, field, .. }, expected) = (pole, share + pole.offset);
            let mut beside = samples[index.saturating_sub(1)..samples.len().min(index + 2)].iter();
            let meets_singular = beside.any(|(_, other)| other.distance == 0.0) && distance < step(pole);
            // What the mesh and rounding leave of a pole's residual stops the approach to it, as damping would.
            let is_real = pole.is_real() && (0.0..1.0).contains(&expected) && amplification > SUSPICIOUS;
            let width = if meets_singular || (is_real && nearest.is_none()) { 0.0 } else { distance };
            let centre = expected.clamp(0.0, 1.0);
            (Peak { line: line.clone(), centre, width, amplification, field }, pole)
        };
        let mut peaks: Vec<(Peak, Pole)> = minima.map(peak).collect();
        if let Some(index) = peaks.iter().position(|(peak, _)| peak.width == 0.0) {
            let (peak, pole) = peaks.swap_remove(index);
            let bend = slices.bend(line, peak.centre, step(pole).copysign(0.5 - peak.centre));
            if !bend.is_some_and(|bend| bend < UNEXCITED) {
                return Some(vec![peak]);
            }
            unexcited.push((peak.centre, 2.0 * step(pole).max(pole.distance)));
        } else if let Some((index, (_, next))) = nearest.filter(|_| samples.len() < MOST_SAMPLES) {
            samples.insert(index, (next, slices.pole(line, next)?));
        } else {
            let mut pairs = samples.windows(2).filter(|pair| pair.iter().all(is_new));
            let blurred = pairs.find_map(|pair| blurred(slices, line, [pair[0], pair[1]]));
            return Some(peaks.into_iter().map(|(peak, _)| peak).chain(blurred).collect());
        }
    }
}

/// A pole whose mode is singular at a corner, as a clamped plate's are. No mesh holds it well, so it looks like a broad
/// peak; but the samples on both sides point at it with no damping, and a finer mesh makes it higher.
fn blurred(slices: &mut Slices, line: &Line, ends: [Sample; 2]) -> Option<Peak> {
    let [low, high] = ends.map(|(_, pole)| pole);
    (low.is_real() && high.is_real() && low.offset > 0.0 && high.offset < 0.0).then_some(())?;
    let bisect = |slices: &mut Slices| {
        let mut ends = ends;
        for _ in 0..BISECTIONS {
            let middle = ends[0].0.midpoint(ends[1].0);
            let pole = slices.pole(line, middle)?;
            ends[usize::from(pole.offset < 0.0)] = (middle, pole);
        }
        ends.into_iter().argmax(|(_, pole)| pole.amplification)
    };
    let (_, coarse) = bisect(slices)?;
    (coarse.is_real() && coarse.amplification >= low.amplification.min(high.amplification)).then_some(())?;
    let (centre, Pole { amplification, field, .. }) = bisect(&mut slices.finer())?;
    let peak = Peak { line: line.clone(), centre, width: 0.0, amplification, field };
    (amplification > SETTLED * coarse.amplification).then_some(peak)
}

/// If a gap has room for a pole: the end that says so, and where to sample next. That is where it expects the pole,
/// or else a step away from it.
fn open(low: Sample, high: Sample) -> Option<(Sample, f64)> {
    let [near, far] = if low.1.distance <= high.1.distance { [low, high] } else { [high, low] };
    let (gap, is_singular) = (high.0 - low.0, near.1.distance == 0.0);
    // Beside a singular end only the other can speak, and a pole of higher order seems nearer than it is.
    let ((share, pole), other) = if is_singular { (far, near.0) } else { (near, far.0) };
    let reach = pole.distance * if is_singular { 0.5 } else { WIDEST_GAP };
    let (margin, expected) = (gap.min(pole.distance) / 4.0, share + pole.offset);
    let next = match low.0 + margin < expected && expected < high.0 - margin {
        true => expected,
        false => share + if is_singular { 0.9 * gap } else { (0.9 * reach).min(gap / 2.0) }.copysign(other - share),
    };
    (0.0 < reach && reach < gap).then_some(((share, pole), next))
}

/// How far from a pole it magnifies by [`TESTED`], as a factor of the whole equation or against its other terms.
fn step(pole: Pole) -> f64 {
    ((pole.distance * pole.amplification).max(1.0) / TESTED).min(NARROW)
}
