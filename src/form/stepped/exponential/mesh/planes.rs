//! Transforms within the planes of an array, between their modes and their nodes.
//!
//! If a plane has two periodic axes it is left transposed at the nodes, which no pointwise function can tell.

use super::{Line, Mesh, Modes, products};
use crate::basis::AxisMap;
use crate::form::stepped::exponential::split::{AXES, Action, Ends};
use crate::threads;
use num_complex::Complex64;
use rustfft::Fft;

/// A block of planes has about this many entries, so that it stays in the cache through all its passes.
const BLOCK: usize = 2048;
/// A pass of an FFT over one entry takes as long as this many operations of a matrix product.
pub const PASS_COST: f64 = 60.0;

impl Mesh {
    /// Works on blocks of whole planes, each with the place of its first entry.
    pub fn in_blocks(&self, array: &mut [Complex64], work: impl Fn(usize, &mut [Complex64]) + Send + Sync) {
        let (length, cost) =
            (BLOCK.div_ceil(self.plane) * self.plane, PASS_COST * (self.size * self.inner().len()) as f64);
        threads::map(array.chunks_mut(length).enumerate(), cost, |(block, entries)| work(block * length, entries));
    }

    /// What the periodic derivatives within a plane multiply its entries by, if there are any.
    pub fn plane_symbols(&self, action: &Action) -> Option<Vec<Complex64>> {
        let symbols = |line: &Line| match line.is_periodic() {
            true => line.symbols(action, &Default::default()),
            false => vec![Complex64::ONE; line.size],
        };
        let differentiates = |line: &Line| line.is_periodic() && action.orders[line.axis] > 0;
        self.inner().iter().any(differentiates).then(|| products(self.inner().iter().map(symbols)))
    }

    /// Takes whole planes to their nodes, differentiated across the walls.
    pub fn planes_to_nodes(&self, block: &mut [Complex64], action: &Action, ends: &[Ends; AXES]) {
        self.across_walls_in_place(block, |line| &line.modes(ends).to_nodes[action.orders[line.axis]]);
        self.along_periodic(block, 1);
    }

    pub fn planes_from_nodes(&self, block: &mut [Complex64], ends: &[Ends; AXES]) {
        self.along_periodic(block, 0);
        self.across_walls_in_place(block, |line| &line.modes(ends).from_nodes);
    }

    /// Takes whole planes from the modes across each wall to the coefficients of its arc.
    pub fn planes_to_series(&self, block: &mut [Complex64], ends: &[Ends; AXES]) {
        self.across_walls_in_place(block, |line| &line.modes(ends).to_series);
    }

    /// `direction` is 0 from the nodes, and 1 to them.
    fn along_periodic(&self, block: &mut [Complex64], direction: usize) {
        let mut lines =
            self.inner().iter().filter_map(|line| Some((line.size, line.ffts.as_ref()?[direction].as_ref())));
        let clear_highest = |entries: &mut [Complex64], size: usize, run: usize| {
            let highest = entries.chunks_exact_mut(size * run).map(|all| &mut all[size / 2 * run..][..run]);
            highest.filter(|_| direction == 0).for_each(|run| run.fill(Complex64::ZERO));
        };
        let transform = |fft: &dyn Fft<f64>, entries: &mut [Complex64]| {
            fft.process_with_scratch(entries, &mut vec![Complex64::ZERO; fft.get_inplace_scratch_len()]);
        };
        match (lines.next(), lines.next()) {
            (Some((size, fft)), None) => {
                transform(fft, block);
                clear_highest(block, size, 1);
            }
            (Some(slow), Some(fast)) => {
                let ([first, second], mut turned) =
                    (if direction == 1 { [fast, slow] } else { [slow, fast] }, vec![Complex64::ZERO; self.plane]);
                let mut scratch = vec![Complex64::ZERO; second.1.get_outofplace_scratch_len()];
                for plane in block.chunks_exact_mut(self.plane) {
                    transform(first.1, plane);
                    transpose::transpose(plane, &mut turned, first.0, second.0);
                    second.1.process_outofplace_with_scratch(&mut turned, plane, &mut scratch);
                }
                clear_highest(block, fast.0, 1);
                clear_highest(block, slow.0, fast.0);
            }
            _ => {}
        }
    }

    fn across_walls_in_place<'a>(&'a self, block: &mut [Complex64], map: impl Fn(&'a Line) -> &'a AxisMap) {
        if self.inner().iter().any(|line| !line.is_periodic()) {
            let parts = self.across_walls(block, map);
            self.join(&parts, block);
        }
    }

    /// A real matrix across each wall, on the real parts and then on the imaginary ones.
    fn across_walls<'a>(&'a self, block: &[Complex64], map: impl Fn(&'a Line) -> &'a AxisMap) -> Vec<f64> {
        let mut parts: Vec<f64> = block.iter().map(|entry| entry.re).collect();
        if self.is_halved {
            parts.extend(block.iter().map(|entry| entry.im));
        }
        let mut shape: Vec<usize> = self.inner().iter().rev().map(|line| line.size).collect();
        shape.push(parts.len() / self.plane);
        let walls = self.inner().iter().rev().enumerate().filter(|(_, line)| !line.is_periodic());
        walls.fold(parts, |parts, (place, line)| map(line).along(place, &mut shape, &parts))
    }

    fn join(&self, parts: &[f64], block: &mut [Complex64]) {
        let (real, imaginary) = parts.split_at(block.len());
        match self.is_halved {
            true => {
                block.iter_mut().zip(real.iter().zip(imaginary)).for_each(|(z, (&re, &im))| *z = Complex64::new(re, im))
            }
            false => block.iter_mut().zip(real).for_each(|(z, &re)| *z = re.into()),
        }
    }

    /// The projection across each wall of modes with these ends onto those of another mesh, by axis.
    pub fn projections(&self, onto: &Mesh, ends: &[Ends; AXES]) -> [Option<AxisMap>; AXES] {
        let mut maps: [Option<AxisMap>; AXES] = Default::default();
        for (old, new) in
            self.lines.iter().zip(&onto.lines).filter(|(old, new)| !old.is_periodic() && old.size != new.size)
        {
            maps[old.axis] =
                Some(Modes::projection(new.modes(ends), &new.piece, old.modes(ends), &old.piece, 0).into());
        }
        maps
    }

    /// The same function on another mesh, as nearly as that holds it.
    pub fn transferred(
        &self,
        modes: &[Complex64],
        onto: &Mesh,
        projections: &[Option<AxisMap>; AXES],
    ) -> Vec<Complex64> {
        let mut shape: Vec<usize> = std::iter::once(2).chain(self.lines.iter().rev().map(|line| line.size)).collect();
        let mut parts: Vec<f64> = bytemuck::cast_slice(modes).to_vec();
        for (place, (old, new)) in
            (1..).zip(self.lines.iter().zip(&onto.lines).rev()).filter(|(_, (old, new))| old.size != new.size)
        {
            if let Some(map) = &projections[old.axis] {
                parts = map.along(place, &mut shape, &parts);
                continue;
            }
            let (run, degree) = (shape[..place].iter().product::<usize>(), old.piece.degree.min(new.piece.degree));
            let mut padded = vec![0.0; parts.len() / old.size * new.size];
            for (from, to) in parts.chunks_exact(run * old.size).zip(padded.chunks_exact_mut(run * new.size)) {
                to[..run * (degree + 1)].copy_from_slice(&from[..run * (degree + 1)]);
                if old.size > old.piece.degree + 1 {
                    to[run * (new.size - degree)..].copy_from_slice(&from[run * (old.size - degree)..]);
                }
            }
            (shape[place], parts) = (new.size, padded);
        }
        bytemuck::cast_slice(&parts).to_vec()
    }
}
