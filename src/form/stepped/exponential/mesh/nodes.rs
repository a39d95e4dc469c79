//! The last transform to the nodes, the kernel and the first transform back, fused on slabs that stay in the cache.
//!
//! A *column* is the entries at one place of every plane. Two real columns go through one complex FFT, and the kernel
//! takes their values as they come out, interleaved.

use super::planes::PASS_COST;
use super::{Line, Mesh};
use crate::expr::AxisId;
use crate::form::stepped::exponential::split::{AXES, Action, Ends};
use crate::threads;
use num_complex::Complex64;
use std::ops::Range;

/// A slab has about this many nodes, and enough columns to use whole lines of the cache.
const SLAB: usize = 512;
const LEAST_COLUMNS: usize = 8;
/// Slabs are shared among at most this many tasks, each with buffers of its own.
const TASKS: usize = 8;

/// The outputs of a kernel, transformed along the columns: by slab, output, plane and column.
#[derive(Default)]
pub struct Slabs {
    entries: Vec<Complex64>,
    outputs: usize,
}

impl Mesh {
    /// The nodes along a column.
    fn depth(&self) -> usize {
        if self.is_halved { 2 * self.lines[0].size } else { 1 }
    }

    /// The columns of a slab.
    fn width(&self) -> usize {
        (SLAB / self.depth()).max(LEAST_COLUMNS).min(self.plane).next_multiple_of(2)
    }

    /// The most nodes that a kernel is given at once.
    pub fn slab_nodes(&self) -> usize {
        self.width() * self.depth()
    }

    /// The coordinate of every node, in the order in which kernels see them. An odd column is paired with itself.
    pub fn coordinates(&self, axis: AxisId) -> Vec<f64> {
        let mut lines: Vec<&Line> = self.inner().iter().collect();
        if lines.iter().filter(|line| line.is_periodic()).count() == 2 {
            lines.reverse();
        }
        let (depth, place) = (self.depth(), lines.iter().position(|line| line.axis == axis));
        let nodes = place.map_or(&self.lines[0], |place| lines[place]).nodes();
        let stride = place.map(|place| lines[place + 1..].iter().map(|line| line.size).product::<usize>());
        let at = |column: usize, node: usize| {
            nodes[stride.map_or(node, |stride| column.min(self.plane - 1) / stride % nodes.len())]
        };
        let pair = |pair: usize| (0..depth).flat_map(move |node| [at(2 * pair, node), at(2 * pair + 1, node)]);
        (0..self.plane.div_ceil(2)).flat_map(pair).collect()
    }

    /// What a derivative along the columns multiplies each plane by, if there is one.
    pub fn column_symbols(&self, action: &Action) -> Option<Vec<Complex64>> {
        (self.is_halved && action.orders[self.lines[0].axis] > 0)
            .then(|| self.lines[0].symbols(action, &Default::default()))
    }

    /// The part of an action that works within planes.
    pub fn within_planes(&self, mut action: Action) -> Action {
        if self.is_halved {
            action.orders[self.lines[0].axis] = 0;
        }
        action
    }

    /// Runs a kernel of so many operations and `outputs` on every slab, which it knows by its range of nodes. The
    /// inputs' planes are at their nodes, and each has its [`Mesh::column_symbols`].
    pub fn through_nodes(
        &self,
        inputs: &[(&[Complex64], Option<&[Complex64]>)],
        (outputs, operations): (usize, usize),
        kernel: impl Fn(Range<usize>, &[&[f64]], &mut [&mut [f64]]) + Sync,
        slabs: &mut Slabs,
    ) {
        let (depth, width, planes) = (self.depth(), self.width(), self.size / self.plane);
        let (count, each) = (self.plane.div_ceil(width), outputs.max(1) * planes * width);
        slabs.entries.resize(count * each, Complex64::ZERO);
        slabs.outputs = outputs;
        let cost = self.size as f64 * (PASS_COST * (inputs.len() + outputs) as f64 + 8.0 * operations as f64);
        let per_task = if threads::is_worthwhile(cost) { count.div_ceil(TASKS) } else { count };
        let (ffts, length) = (self.lines[0].ffts.as_ref(), width / 2 * depth);
        threads::map(slabs.entries.chunks_mut(per_task * each).enumerate(), cost, |(task, slabs)| {
            let spare =
                ffts.map_or(0, |ffts| ffts.iter().map(|fft| fft.get_outofplace_scratch_len()).max().unwrap_or(0));
            let mut buffers = vec![Complex64::ZERO; (inputs.len() + outputs + 1) * length + spare];
            let (values, rest) = buffers.split_at_mut(inputs.len() * length);
            let (results, rest) = rest.split_at_mut(outputs * length);
            let (packed, scratch) = rest.split_at_mut(length);
            for (slab, entries) in (task * per_task..).zip(slabs.chunks_mut(each)) {
                let columns = slab * width..self.plane.min((slab + 1) * width);
                let used = columns.len().div_ceil(2) * depth;
                for (&(source, symbols), values) in inputs.iter().zip(values.chunks_mut(length)) {
                    self.pack(source, symbols, columns.clone(), if ffts.is_some() { packed } else { values });
                    if let Some([_, fft]) = ffts {
                        fft.process_outofplace_with_scratch(&mut packed[..used], &mut values[..used], scratch);
                    }
                }
                let given: Vec<&[f64]> = values.chunks(length).map(|it| bytemuck::cast_slice(&it[..used])).collect();
                let mut found: Vec<&mut [f64]> =
                    results.chunks_mut(length).map(|it| bytemuck::cast_slice_mut(&mut it[..used])).collect();
                kernel(columns.start * depth..columns.start * depth + 2 * used, &given, &mut found);
                for (results, entries) in results.chunks_mut(length).zip(entries.chunks_mut(planes * width)) {
                    if let Some([fft, _]) = ffts {
                        fft.process_outofplace_with_scratch(&mut results[..used], &mut packed[..used], scratch);
                    }
                    self.unpack(if ffts.is_some() { &packed[..used] } else { &results[..used] }, entries);
                }
            }
        });
    }

    /// The whole spectrum of `a + ib` for each pair of columns `a` and `b`.
    fn pack(
        &self,
        source: &[Complex64],
        symbols: Option<&[Complex64]>,
        columns: Range<usize>,
        packed: &mut [Complex64],
    ) {
        let depth = self.depth();
        let mut planes = source.chunks_exact(self.plane).map(|plane| &plane[columns.clone()]);
        for (pair, line) in
            planes.next().into_iter().flat_map(|plane| plane.chunks(2)).zip(packed.chunks_exact_mut(depth))
        {
            line[depth / 2] = Complex64::ZERO;
            line[0] = Complex64::new(pair[0].re, pair[pair.len() - 1].re) * f64::from(symbols.is_none());
        }
        crate::linalg::wide(
            #[inline(always)]
            || {
                for (frequency, plane) in (1..).zip(planes) {
                    let (pairs, odd) = plane.as_chunks::<2>();
                    let (by, mut lines) = (symbols.map(|all| all[frequency]), packed.chunks_exact_mut(depth));
                    for (&pair, line) in pairs.iter().zip(&mut lines) {
                        put(line, frequency, pair, by);
                    }
                    for (&only, line) in odd.iter().zip(lines) {
                        put(line, frequency, [only; 2], by);
                    }
                }
            },
        );
    }

    /// Parts each transformed pair into its two columns, and divides by the number of periodic nodes.
    fn unpack(&self, packed: &[Complex64], entries: &mut [Complex64]) {
        let (depth, width) = (self.depth(), self.width());
        let periodic = self.inner().iter().filter(|line| line.is_periodic()).map(|line| line.size).product::<usize>();
        let half = 0.5 / (depth * periodic) as f64;
        for (pair, line) in packed.chunks_exact(depth).enumerate() {
            let opposites = line[..1].iter().chain(line[1..].iter().rev());
            for ((own, opposite), plane) in line.iter().zip(opposites).zip(entries.chunks_exact_mut(width)) {
                let both = &mut plane[2 * pair..2 * pair + 2];
                both[0] = half * Complex64::new(own.re + opposite.re, own.im - opposite.im);
                both[1] = half * Complex64::new(own.im + opposite.im, opposite.re - own.re);
            }
        }
    }

    /// Completes the transform of one output into modes with these ends.
    pub fn to_modes(&self, slabs: &Slabs, output: usize, ends: &[Ends; AXES], modes: &mut [Complex64]) {
        let (width, planes) = (self.width(), self.size / self.plane);
        self.in_blocks(modes, |first, block| {
            for (plane, entries) in (first / self.plane..).zip(block.chunks_exact_mut(self.plane)) {
                for (slab, run) in entries.chunks_mut(width).enumerate() {
                    let stored = &slabs.entries[((slab * slabs.outputs + output) * planes + plane) * width..];
                    run.iter_mut().zip(stored).for_each(|(entry, stored)| *entry = *stored);
                }
            }
            self.planes_from_nodes(block, ends);
        });
    }
}

#[inline(always)]
fn put(line: &mut [Complex64], frequency: usize, [a, b]: [Complex64; 2], by: Option<Complex64>) {
    let (a, b) = if let Some(by) = by { (by * a, by * b) } else { (a, b) };
    line[frequency] = Complex64::new(a.re - b.im, a.im + b.re);
    line[line.len() - frequency] = Complex64::new(a.re + b.im, b.re - a.im);
}
