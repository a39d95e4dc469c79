//! How wide a peak is, and whether it is one point of a ridge.

use super::Place;
use crate::expr::AxisId;
use crate::model::Sites;
use crate::project::peaks::Top;
use crate::query::mesh::{self, Panel};
use crate::query::{Query, Result};

/// The first nodes of a quadrature may step over a peak whose half width is at most this share of the axis.
pub const NARROW: f64 = 1.0 / 128.0;
/// Widths are measured between these numbers of halvings of the axis. Beyond them lies a singularity.
const HALVINGS: std::ops::Range<i32> = 2..42;
/// The zone of a Gaussian is about this many half widths.
const ZONE_WIDTHS: f64 = 8.0;
/// Each panel around a peak is this many times as wide as the one inside it.
const GRADING: f64 = 4.0;
/// A ridge with another top at such a distance, as a share of the box, is long enough for any quadrature to meet.
const LONG: std::ops::Range<f64> = 0.01..0.06;

pub struct Peak {
    pub point: Vec<f64>,
    /// Its half width along each axis that bounds it, as a share of the axis.
    widths: Vec<(AxisId, f64)>,
}

impl Peak {
    /// Its half width as a share of an axis, if that bounds it.
    pub fn width(&self, axis: AxisId) -> Option<f64> {
        self.widths.iter().find(|(along, _)| *along == axis).map(|(_, width)| *width)
    }

    pub fn narrow_axes(&self) -> usize {
        self.widths.iter().filter(|&&(_, width)| width <= NARROW).count()
    }
}

/// The panels of one axis, graded towards each peak whose half width is at most `widest` of it.
pub fn graded(panels: &[Panel], axis: AxisId, peaks: &[Peak], widest: f64) -> Vec<Panel> {
    let (mut cuts, length) = (Vec::<(f64, f64)>::new(), panels[panels.len() - 1].high - panels[0].low);
    for peak in peaks {
        let width = peak.width(axis).filter(|&width| width <= widest);
        let reaches = std::iter::successors(width, |reach| Some(reach * GRADING).filter(|next| next * GRADING < 1.0));
        let both = |reach: f64| [-reach, reach].map(|shift| (peak.point[axis] + shift * length, reach * length));
        cuts.extend(reaches.flat_map(both));
    }
    // A cut is spared where one of a narrower panel is near.
    cuts.sort_by(|a, b| a.1.total_cmp(&b.1));
    let mut kept: Vec<f64> = Vec::new();
    for (cut, reach) in cuts {
        let place = kept.partition_point(|&other| other < cut);
        if kept[place.saturating_sub(1)..].iter().take(2).all(|other| (other - cut).abs() > reach / 2.0) {
            kept.insert(place, cut);
        }
    }
    mesh::cut_at(panels, &kept)
}

/// The peaks at these tops that each need a grading of their own, and whether any lies on an oblique ridge.
pub fn distinct(height: &Query, place: &Place, tops: &[Top]) -> Result<(Vec<Peak>, bool)> {
    let (mut peaks, mut on_ridges) = (Vec::<Peak>::new(), Vec::new());
    let gap = |a: &[f64], b: &[f64], axis: AxisId| (a[axis] - b[axis]).abs() / height.problem.axes[axis].length();
    let distance = |a: &[f64], b: &[f64]| place.axes.iter().map(|&axis| gap(a, b, axis)).fold(0.0, f64::max);
    for top in tops {
        let covers = |peak: &Peak| peak.widths.iter().all(|&(axis, width)| gap(&peak.point, &top.point, axis) < width);
        if peaks.iter().any(covers) {
            continue;
        }
        let level = place.feature.zone.level(top.height);
        let peak = Peak { point: top.point.clone(), widths: widths(height, &place.axes, &top.point, level)? };
        if continues(height, &peak, level)? {
            let is_long = tops.iter().any(|other| LONG.contains(&distance(&other.point, &top.point)));
            let is_met = |&kept: &&Vec<f64>| is_long || distance(kept, &top.point) < LONG.start;
            if on_ridges.iter().any(is_met) {
                continue;
            }
            on_ridges.push(&top.point);
        }
        peaks.extend((!peak.widths.is_empty()).then_some(peak));
    }
    Ok((peaks, !on_ridges.is_empty()))
}

/// From the nearest place on each axis at which the height is under `level`.
fn widths(height: &Query, axes: &[AxisId], top: &[f64], level: f64) -> Result<Vec<(AxisId, f64)>> {
    let mut widths = Vec::new();
    for &axis in axes {
        let (range, mut line) = (&height.problem.axes[axis], Sites::point(top));
        let sides = HALVINGS.flat_map(|halvings| [-1.0, 1.0].map(|side| side * range.length() / 2_f64.powi(halvings)));
        line.coordinates[axis] = sides.map(|shift| (top[axis] + shift).clamp(range.low, range.high)).collect();
        let last = height.at(&line)?.iter().rposition(|value| *value < level);
        let halvings = last.map(|place| HALVINGS.start + place as i32 / 2).filter(|last| last + 1 < HALVINGS.end);
        widths.extend(halvings.map(|halvings| (axis, 0.5_f64.powi(halvings) / ZONE_WIDTHS)));
    }
    Ok(widths)
}

/// Whether the zone goes on far beyond its widths, in the plane of its two narrowest axes. A straight ridge has the
/// slope of their ratio, which is known to a factor of two.
fn continues(height: &Query, peak: &Peak, level: f64) -> Result<bool> {
    const FAR: f64 = 8.0 * ZONE_WIDTHS;
    let mut narrow: Vec<(AxisId, f64)> = peak.widths.iter().copied().filter(|&(_, width)| width <= NARROW).collect();
    narrow.sort_by(|a, b| a.1.total_cmp(&b.1));
    let [first, second, ..] = narrow[..] else { return Ok(false) };
    let mut grid = Sites::point(&peak.point);
    for ((axis, width), reaches) in [(first, vec![FAR]), (second, (8..80).map(|k| FAR * f64::from(k) / 32.0).collect())]
    {
        let range = &height.problem.axes[axis];
        let places = reaches.into_iter().flat_map(|r| [-r, r]).map(|r| peak.point[axis] + r * width * range.length());
        grid.coordinates[axis] = places.filter(|x| (range.low..=range.high).contains(x)).collect();
    }
    Ok(height.at(&grid)?.iter().any(|value| *value >= level))
}
