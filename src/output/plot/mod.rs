//! Pictures: what to show (here), as a [`Figure`] of plain numbers, then drawn and encoded.

mod colour;
mod draw;
mod encode;
mod figure;
mod layout;
mod ticks;

pub use encode::check_format;
pub use ticks::short;

use super::stream::in_order;
use super::{Grid, OutputError, Region, Result};
use crate::expr::AxisId;
use crate::model::{Checkpoint, Sites};
use crate::problem::AxisKind;
use crate::query::Quantity;
use encode::Format;
use figure::{Content, Curve, Figure, Panel, Scale};
use std::path::Path;

/// Samples along each axis of a curve, a map and a map in a film.
const CURVE_SAMPLES: usize = 2001;
const MAP_SAMPLES: usize = 641;
const FILM_SAMPLES: usize = 241;
/// A quantity with an integral costs a quadrature at each sample, so it gets this many times fewer.
const INTEGRAL_THINNING: usize = 5;
/// The powers of ten that a logarithmic colour bar spans.
const DECADES: f64 = 6.0;
const FRAMES: usize = 51;
/// The most panels in one picture.
pub const MOST_PANELS: usize = 12;

/// Quantities that share a panel if they are curves, such as one field's eigenmodes.
pub struct Subject<'a> {
    pub name: String,
    pub layers: Vec<Quantity<'a>>,
    /// Whether a map shows the absolute value by powers of ten, as suits an error.
    pub logarithmic: bool,
}

impl<'a> From<Quantity<'a>> for Subject<'a> {
    fn from(quantity: Quantity<'a>) -> Self {
        Self { name: quantity.name.clone(), layers: vec![quantity], logarithmic: false }
    }
}

impl Subject<'_> {
    /// Its name without the last index in it: `c` for `c[3]`.
    fn family(&self) -> String {
        let parts = self.name.rsplit_once('[').and_then(|(before, rest)| Some([before, rest.split_once(']')?.1]));
        parts.map_or_else(|| self.name.clone(), |parts| parts.concat())
    }
}

/// Draws curves or colour maps, or with `.gif` a film of them. Axes that cannot be shown are sliced.
pub fn draw(path: &Path, region: &Region, subjects: &[Subject]) -> Result<()> {
    let format = check_format(path)?;
    let layers = || subjects.iter().flat_map(|subject| &subject.layers);
    let mut free = region.free_axes(layers());
    let time = region.problem.time().filter(|time| format == Format::Gif && free.contains(time));
    free.retain(|&axis| Some(axis) != time);
    if free.is_empty() || (format == Format::Gif && time.is_none()) {
        let needs = if format == Format::Gif { "a film needs time and one more axis" } else { "a plot needs an axis" };
        return Err(OutputError::Request(format!("{needs} along which the values vary and that --at does not hold")));
    }
    free.sort_by_key(|&axis| region.problem.axes[axis].kind as usize);
    let hidden = free.split_off(free.len().min(2));
    free.sort();
    let region = slice(region, &free, &hidden, time, &layers().collect::<Vec<_>>())?;
    let Some(time) = time else { return encode::still(path, format, &figure(&region, subjects, MAP_SAMPLES)?) };
    let frame = |t: f64| {
        let mut region = region.clone();
        region.held[time] = Some(t);
        figure(&region, subjects, FILM_SAMPLES)
    };
    let mut frames = Vec::new();
    in_order(region.grid(&[time], &[FRAMES])?.sites.column(time), frame, |frame| {
        frames.push(frame);
        Ok(())
    })?;
    figure::share_scales(&mut frames);
    encode::film(path, &frames)
}

/// Draws named values on a grid of one axis, or on a square one of two.
pub fn draw_values(path: &Path, grid: &Grid, caption: String, mut arrays: Vec<(String, Vec<f64>)>) -> Result<()> {
    arrays.truncate(MOST_PANELS);
    let panel = |(name, values): (String, Vec<f64>)| match grid.free.len() {
        1 => curves(grid, &name, vec![(name.clone(), values)]),
        _ => map(grid, &name, values, false),
    };
    encode::still(path, check_format(path)?, &Figure { caption, panels: arrays.into_iter().map(panel).collect() })
}

/// Draws the error estimate against the time spent.
pub fn draw_history(path: &Path, history: &[Checkpoint], tolerance: f64) -> Result<()> {
    let known = history.iter().filter(|step| step.estimate.is_finite());
    let points: Vec<(f64, f64)> = known.map(|step| (step.seconds, step.estimate.max(1e-17).log10())).collect();
    let Some(&(end, _)) = points.last() else {
        return Err(OutputError::Request("the solve ended before it had an error estimate".into()));
    };
    let curves = vec![
        Curve { label: "estimate".into(), points, marked: true },
        Curve {
            label: "tolerance".into(),
            points: [0.0, 1.05 * end].map(|t| (t, tolerance.log10())).into(),
            marked: false,
        },
    ];
    let values = Scale::around("relative error", curves.iter().flat_map(|curve| &curve.points).map(|point| point.1));
    let panel = Panel {
        across: Scale::around("seconds", [0.0, 1.05 * end]),
        values: Scale { low: values.low.floor(), high: values.high.ceil() + 0.5, logarithmic: true, ..values },
        content: Content::Curves(curves),
    };
    encode::still(path, check_format(path)?, &Figure { caption: String::new(), panels: vec![panel] })
}

/// Holds the `hidden` axes: time at its end, and the others at their middle unless little is to be seen there.
fn slice<'a>(
    region: &Region<'a>,
    shown: &[AxisId],
    hidden: &[AxisId],
    film: Option<AxisId>,
    layers: &[&Quantity],
) -> Result<Region<'a>> {
    if hidden.is_empty() {
        return Ok(region.clone());
    }
    let mut slices = Vec::new();
    for share in [0.5, 0.25, 0.375, 0.7] {
        let mut slice = region.clone();
        for &axis in hidden {
            let (low, high) = region.ranges[axis];
            let is_time = region.problem.axes[axis].kind == AxisKind::Time;
            slice.held[axis] = Some(if is_time { high } else { low + share * (high - low) });
        }
        let sites = slice.grid(&[shown, film.as_slice()].concat(), &[8])?.sites;
        let mut size: f64 = 0.0;
        for layer in layers {
            size = layer.at(&sites)?.iter().map(|value| value.norm()).filter(|v| v.is_finite()).fold(size, f64::max);
        }
        slices.push((slice, size));
    }
    let largest = slices.iter().map(|(_, size)| *size).fold(0.0, f64::max);
    Ok(slices.swap_remove(slices.iter().position(|(_, size)| *size >= 0.05 * largest).unwrap_or(0)).0)
}

fn figure(region: &Region, subjects: &[Subject], map_samples: usize) -> Result<Figure> {
    let mut panels = Vec::new();
    let count = |subject: &Subject| subject.layers.iter().map(|layer| 2 * layer.parts().len() - 1).sum::<usize>();
    let mut wanted = 0;
    // Where panels would run out, the members of a family share one.
    let is_kin = |a: &Subject, b: &Subject| subjects.len() > MOST_PANELS && a.family() == b.family();
    for kin in subjects.chunk_by(is_kin) {
        let layers = || kin.iter().flat_map(|subject| &subject.layers);
        let mut free = region.free_axes(layers());
        if free.is_empty() {
            free = region.free_axes(subjects.iter().flat_map(|subject| &subject.layers));
        }
        wanted += if free.len() == 1 { 1 } else { kin.iter().map(count).sum() };
        if wanted > MOST_PANELS {
            continue;
        }
        let pointwise = layers().flat_map(Quantity::parts).all(|(_, query)| query.is_pointwise());
        let samples = if free.len() == 1 { CURVE_SAMPLES } else { map_samples };
        let grid = region.grid(&free, &[if pointwise { samples } else { samples / INTEGRAL_THINNING + 1 }])?;
        let mut arrays = Vec::new();
        for layer in layers() {
            arrays.extend(arrays_of(layer, &grid.sites)?);
        }
        match free.len() {
            1 => panels.push(curves(&grid, &if kin.len() > 1 { kin[0].family() } else { kin[0].name.clone() }, arrays)),
            _ => panels.extend(arrays.into_iter().map(|(name, values)| map(&grid, &name, values, kin[0].logarithmic))),
        }
    }
    if wanted > MOST_PANELS {
        let message = format!("a picture holds {MOST_PANELS} panels, not {wanted}; choose with --expr, --mode or --at");
        return Err(OutputError::Request(message));
    }
    Ok(Figure { caption: caption(region), panels })
}

/// A real quantity's values, or a complex one's modulus and two parts.
fn arrays_of(quantity: &Quantity, sites: &Sites) -> Result<Vec<(String, Vec<f64>)>> {
    let (name, real) = (&quantity.name, quantity.real.at(sites)?);
    let Some(imaginary) = &quantity.imaginary else { return Ok(vec![(name.clone(), real)]) };
    let imaginary = imaginary.at(sites)?;
    let modulus = real.iter().zip(&imaginary).map(|(re, im)| re.hypot(*im)).collect();
    Ok(vec![(format!("|{name}|"), modulus), (format!("Re {name}"), real), (format!("Im {name}"), imaginary)])
}

fn axis_scale(grid: &Grid, index: usize) -> Scale {
    let (low, high) = grid.region.ranges[grid.free[index]];
    Scale { label: grid.region.name(grid.free[index]).into(), low, high, logarithmic: false }
}

fn curves(grid: &Grid, name: &str, arrays: Vec<(String, Vec<f64>)>) -> Panel {
    let values = Scale::around(name, arrays.iter().flat_map(|(_, values)| values).copied());
    let across = &grid.sites.coordinates[grid.free[0]];
    let curve = |(label, values): (String, Vec<f64>)| Curve {
        label,
        points: across.iter().copied().zip(values).collect(),
        marked: false,
    };
    Panel { across: axis_scale(grid, 0), values, content: Content::Curves(arrays.into_iter().map(curve).collect()) }
}

fn map(grid: &Grid, name: &str, mut samples: Vec<f64>, logarithmic: bool) -> Panel {
    let mut values = Scale::around(name, samples.iter().copied());
    let high = values.high.max(-values.low).log10();
    if logarithmic && high.is_finite() {
        values = Scale { label: format!("|{}|", name.trim_matches('|')), low: high - DECADES, high, logarithmic };
        samples.iter_mut().for_each(|sample| *sample = sample.abs().log10().clamp(values.low, f64::INFINITY));
    }
    let spatial = grid.free.iter().all(|&axis| grid.region.problem.axes[axis].kind == AxisKind::Space);
    Panel {
        across: axis_scale(grid, 0),
        values,
        content: Content::Map { up: axis_scale(grid, 1), side: grid.shape()[0], samples, to_scale: spatial },
    }
}

/// The held axes. A run of them at one value is named by its ends.
pub fn caption(region: &Region) -> String {
    let held: Vec<(AxisId, f64)> = region.held.iter().enumerate().filter_map(|(axis, x)| Some((axis, (*x)?))).collect();
    let describe = |run: &[(AxisId, f64)]| {
        let ((first, value), (last, _)) = (run[0], run[run.len() - 1]);
        let names = match run.len() {
            1 | 2 => run.iter().map(|&(axis, _)| region.name(axis)).collect::<Vec<_>>().join(" = "),
            _ => format!("{} = … = {}", region.name(first), region.name(last)),
        };
        format!("{names} = {}", ticks::short(value, region.problem.axes[first].length() / 1000.0))
    };
    held.chunk_by(|a, b| a.1 == b.1 && a.0 + 1 == b.0).map(describe).collect::<Vec<_>>().join(",  ")
}
