//! A jet of a packed field on one time window. It is unpacked whole only for a grid of about its size or more.

use super::{Layout, Solution};
use crate::basis::Basis;
use crate::expr::{AxisId, Jet};
use crate::linalg::Matrix;
use crate::tensor::{Array, Lines, Packed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// Points are taken this many at a time: enough to repay the unpacking, and their basis values stay in the cache.
const BATCH: usize = 256;
/// So many slices are kept. A search or an output in parts returns to the same few times.
const SLICES: usize = 4;

/// The coefficients in space at one time, computed by the first thread that needs them.
type Slice = Arc<OnceLock<Array>>;

/// The latest slices, by the window and the bits of the time. They change no result.
#[derive(Default)]
pub struct Slices(Mutex<Vec<((usize, u64), Slice)>>);

impl Slices {
    fn place(&self, key: (usize, u64)) -> Slice {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = all.iter().position(|(own, _)| *own == key);
        let slice = known.map_or_else(Arc::default, |place| all.remove(place).1);
        all.truncate(SLICES - 1);
        all.insert(0, (key, slice.clone()));
        slice
    }
}

/// What is asked along one axis.
#[derive(Clone, Copy)]
struct Along<'a> {
    basis: &'a Basis,
    order: usize,
    points: &'a [f64],
}

impl Along<'_> {
    fn values(&self) -> Matrix {
        self.basis.values(self.points, self.order)
    }

    fn is_held(&self) -> bool {
        self.points.len() == 1
    }

    fn batches(self) -> impl Iterator<Item = Self> {
        self.points.chunks(BATCH).map(move |points| Self { points, ..self })
    }

    /// The factor on an array's size.
    fn growth(&self) -> f64 {
        self.points.len() as f64 / self.basis.size() as f64
    }
}

pub struct Whole<'a> {
    pub solution: &'a Solution,
    pub window: usize,
    pub packed: &'a Packed,
    pub jet: &'a Jet,
    pub slices: &'a Slices,
}

impl Whole<'_> {
    /// The coordinates are those of [`super::Sites`].
    pub fn at(&self, layout: Layout, coordinates: &[Vec<f64>]) -> Vec<f64> {
        let bases = &self.solution.windows[self.window].bases;
        let along = |axis: AxisId| {
            let points = &coordinates[axis][..];
            let is_held = layout == Layout::Points && points.iter().all(|&x| x == points[0]);
            Along {
                basis: &bases[axis],
                order: self.jet.order(axis),
                points: if is_held { &points[..1] } else { points },
            }
        };
        let mut axes: Vec<Along> = (0..bases.len()).map(along).collect();
        let sample = |lines: &Lines, axes: &[Along]| match layout {
            Layout::Grid => on_grid(lines, axes),
            Layout::Points => at_points(lines, axes, coordinates[0].len()),
        };
        let time = self.solution.window_axis().unwrap_or(bases.len() - 1);
        if !axes[time].is_held() {
            return sample(&self.packed.lines(), &axes);
        }
        let slice = self.slices.place((self.window, axes[time].points[0].to_bits()));
        let slice = slice.get_or_init(|| without(&self.packed.lines(), &axes, |axis| axis == time));
        axes.remove(time);
        sample(&slice.lines(), &axes)
    }
}

/// The coefficients along the other axes, where these are held.
fn without(lines: &Lines, axes: &[Along], is_held: impl Fn(usize) -> bool) -> Array {
    let rows: Vec<_> = axes.iter().enumerate().map(|(axis, along)| is_held(axis).then(|| along.values())).collect();
    let sizes = (0..axes.len()).filter(|&axis| !is_held(axis)).map(|axis| lines.sizes()[axis]).collect();
    Array { sizes, values: lines.reduced(&rows).values }
}

fn at_points(lines: &Lines, axes: &[Along], count: usize) -> Vec<f64> {
    let free: Vec<Along> = axes.iter().copied().filter(|along| !along.is_held()).collect();
    if free.len() < axes.len() {
        let rest = without(lines, axes, |axis| axes[axis].is_held());
        return if free.is_empty() { vec![rest.values[0]; count] } else { at_points(&rest.lines(), &free, count) };
    }
    let mut batches: Vec<_> = axes.iter().map(|along| along.batches()).collect();
    let next = || batches.iter_mut().map(|batches| Some(batches.next()?.values())).collect::<Option<Vec<Matrix>>>();
    std::iter::from_fn(next).flat_map(|values| lines.contracted(&values)).collect()
}

/// With the last axis fastest. The axes go in the order of their growth, so that the arrays are as small as can be.
fn on_grid(lines: &Lines, axes: &[Along]) -> Vec<f64> {
    // Few points on an axis cost least while its sheets are in the cache.
    let is_early = |axis: usize| axes[axis].is_held() || (axis < 2 && axes[axis].growth() < 0.5);
    let early: Vec<_> = (0..axes.len()).map(|axis| is_early(axis).then(|| axes[axis].values())).collect();
    let mut later: Vec<usize> = (0..axes.len()).filter(|&axis| !is_early(axis)).collect();
    later.sort_by(|&a, &b| axes[a].growth().total_cmp(&axes[b].growth()));
    let (shrinking, growing) = later.split_at(later.partition_point(|&axis| axes[axis].growth() < 1.0));
    let least = shrinking.iter().fold(lines.reduced(&early), |array, &axis| at_nodes(array, axis, axes[axis]));
    growing.iter().fold(least.reversed(), |array, &axis| at_nodes(array, axes.len() - 1 - axis, axes[axis])).values
}

fn at_nodes(array: Array, axis: usize, along: Along) -> Array {
    if along.points.len() <= 4 * BATCH {
        return array.map_axis(axis, along.values().as_ref());
    }
    let mut sizes = array.sizes.clone();
    sizes[axis] = along.points.len();
    let (mut all, core) = (Array::zeros(sizes), array.around(axis));
    for (index, batch) in along.batches().enumerate() {
        let (values, start) = (core.map(batch.values().as_ref()).values, index * BATCH * core.left);
        let rows = all.values.chunks_mut(along.points.len() * core.left);
        for (row, part) in rows.zip(values.chunks(batch.points.len() * core.left)) {
            row[start..][..part.len()].copy_from_slice(part);
        }
    }
    all
}
