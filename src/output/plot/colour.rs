//! Perceptually uniform colours for maps, distinct ones for curves, and a film's palette of them.

use super::figure::{Content, Figure, Panel, Scale};
use std::collections::BTreeSet;

pub const INK: [u8; 3] = [30; 3];
pub const GRID: [u8; 3] = [228; 3];
/// Where a value is not finite.
pub const MISSING: [u8; 3] = [160; 3];

/// A run of colours in a palette. A curve's colour fades into the page at its edges.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Ramp {
    Map { diverging: bool },
    Curve(usize),
}

/// More curves than this in one panel are coloured by their order, and the legend names only so many.
pub const NAMED_CURVES: usize = 12;

pub fn of_curve(index: usize, curves: usize) -> [u8; 3] {
    // The scale's last tenth is too pale on white.
    if curves > NAMED_CURVES {
        shade(false, 0.9 * index as f64 / curves as f64)
    } else {
        colorous::CATEGORY10[index % 10].as_array()
    }
}

/// The colour at a share of the way up a colour bar.
pub fn shade(diverging: bool, share: f64) -> [u8; 3] {
    if diverging { colorous::RED_BLUE.eval_continuous(1.0 - share) } else { colorous::VIRIDIS.eval_continuous(share) }
        .as_array()
}

/// A colour bar's range, and whether it diverges about zero: it does if the values visibly take both signs.
pub fn bar(values: &Scale) -> (Scale, bool) {
    let scale = values.padded(0.0);
    let reach = scale.high.max(-scale.low);
    if !scale.logarithmic && scale.high.min(-scale.low) > 0.01 * reach {
        (Scale { low: -reach, high: reach, ..scale }, true)
    } else {
        (scale, false)
    }
}

/// At most 256 colours that serve a whole film, so that none flickers from frame to frame.
pub fn palette(frames: &[Figure]) -> Vec<[u8; 3]> {
    const GREYS: usize = 32;
    let faded = |colour: [u8; 3], share: f64| colour.map(|part| (255.0 - share * f64::from(255 - part)).round() as u8);
    let ramps_of = |panel: &Panel| match &panel.content {
        Content::Map { .. } => vec![Ramp::Map { diverging: bar(&panel.values).1 }],
        Content::Curves(curves) if curves.len() > NAMED_CURVES => vec![Ramp::Map { diverging: false }],
        Content::Curves(curves) => (0..curves.len().min(10)).map(Ramp::Curve).collect(),
    };
    let ramps: BTreeSet<Ramp> = frames.iter().flat_map(|frame| &frame.panels).flat_map(ramps_of).collect();
    let shares = |count: usize| (0..count).map(move |i| i as f64 / (count - 1) as f64);
    let shades = ramps.iter().flat_map(|&ramp| {
        shares((256 - GREYS) / ramps.len()).map(move |share| match ramp {
            Ramp::Curve(curve) => faded(of_curve(curve, NAMED_CURVES), share),
            Ramp::Map { diverging } => shade(diverging, share),
        })
    });
    shares(GREYS).map(|share| faded(INK, share)).chain(shades).collect()
}
