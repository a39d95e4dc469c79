//! One series on each axis of space: complex Fourier modes on a periodic one, and eigenfunctions between walls.
//!
//! An array of modes has one *plane* for each frequency from 0 up of the first periodic axis; the negative ones follow
//! by symmetry. Within a plane the walls run slowest, then the other periodic axes in the order of an FFT.

mod nodes;
mod planes;
mod series;
mod wall;

pub use nodes::Slabs;
pub use wall::Modes;

use super::split::{AXES, Action, Ends, Split};
use crate::basis::{Basis, Piece};
use crate::expr::AxisId;
use num_complex::Complex64;
use rustfft::{Fft, FftPlanner};
use std::cell::RefCell;
use std::sync::Arc;

thread_local! {
    static PLANNER: RefCell<FftPlanner<f64>> = RefCell::new(FftPlanner::new());
}

pub struct Line {
    pub axis: AxisId,
    pub piece: Piece,
    /// The entries of an array along it.
    pub size: usize,
    /// From the nodes and to them, if it is periodic.
    ffts: Option<[Arc<dyn Fft<f64>>; 2]>,
    /// If it has walls.
    modes: Vec<(Ends, Modes)>,
}

pub struct Mesh {
    /// The slowest first.
    pub lines: Vec<Line>,
    /// One for each axis. That of time has one coefficient.
    pub bases: Vec<Basis>,
    /// Whether any axis is periodic. If none is, there is one plane, and it is real.
    is_halved: bool,
    /// The entries of a plane, and of an array.
    pub plane: usize,
    pub size: usize,
}

/// The least degree from this one on whose nodes make a fast transform: rustfft is best on powers of 2 and 3.
pub fn fast_degree(least: usize) -> usize {
    let is_fast =
        |nodes: usize| [1, 3, 5, 9, 27].contains(&(nodes >> nodes.trailing_zeros())) && nodes.is_multiple_of(4);
    (least..).find(|degree| is_fast(2 * degree + 2)).expect("powers of two are fast")
}

impl Line {
    fn new(split: &Split, axis: AxisId, degree: usize, is_half: bool) -> Self {
        let range = &split.problem.axes[axis];
        if range.periodic {
            let nodes = 2 * degree + 2;
            let ffts =
                PLANNER.with_borrow_mut(|planner| [planner.plan_fft_forward(nodes), planner.plan_fft_inverse(nodes)]);
            let (piece, size) =
                (Piece::periodic(range.low, range.high, degree), if is_half { nodes / 2 } else { nodes });
            return Self { axis, piece, size, ffts: Some(ffts), modes: Vec::new() };
        }
        let (piece, mut modes) = (Piece::arc(range.low, range.high, degree), Vec::new());
        for ends in split.variables.iter().map(|it| it.ends[axis]).chain(split.outputs.iter().map(|it| it.ends[axis])) {
            if modes.iter().all(|(known, _)| *known != ends) {
                modes.push((ends, Modes::new(&piece, ends)));
            }
        }
        Self { axis, piece, size: piece.size(), ffts: None, modes }
    }

    pub fn is_periodic(&self) -> bool {
        self.ffts.is_some()
    }

    pub fn modes(&self, ends: &[Ends; AXES]) -> &Modes {
        &self.modes.iter().find(|(own, _)| *own == ends[self.axis]).expect("each kind of ends has its modes").1
    }

    /// The frequency of an entry on a periodic axis. That at half the nodes is past the degree, and is kept at zero.
    pub fn frequency(&self, index: usize) -> isize {
        index as isize - if index > self.piece.degree { 2 * self.piece.degree as isize + 2 } else { 0 }
    }

    /// The entry of a frequency.
    pub fn index(&self, frequency: isize) -> usize {
        frequency.rem_euclid(2 * self.piece.degree as isize + 2) as usize
    }

    /// Periodic ones start from the middle, where the phase of a series is zero.
    fn nodes(&self) -> Vec<f64> {
        let half = self.piece.degree + 1;
        match self.is_periodic() {
            true => (0..2 * half).map(|node| self.piece.global(self.frequency(node) as f64 / half as f64)).collect(),
            false => self.piece.rule(2 * self.piece.degree).nodes.iter().map(|&node| self.piece.global(node)).collect(),
        }
    }

    /// What an action multiplies each mode by. Between walls its order is even.
    pub fn symbols(&self, action: &Action, ends: &[Ends; AXES]) -> Vec<Complex64> {
        let order = action.orders[self.axis];
        let symbol = |index: usize| {
            if !self.is_periodic() {
                return self.modes(ends).eigenvalues[index].powi(order as i32 / 2).into();
            }
            let wave = self.piece.symbol(self.frequency(index).unsigned_abs(), order);
            let integral = if action.integrated[self.axis] { f64::from(index == 0) * self.piece.width() } else { 1.0 };
            integral * if self.frequency(index) < 0 { wave.conj() } else { wave }
        };
        (0..self.size).map(symbol).collect()
    }
}

impl Mesh {
    /// `degrees` are by axis; periodic ones are [`fast_degree`]s.
    pub fn new(split: &Split, degrees: &[usize]) -> Self {
        let axes = &split.problem.axes;
        let mut periodic = (0..axes.len()).filter(|&axis| axis != split.time && axes[axis].periodic);
        let half = periodic.next();
        let line = |axis: AxisId| Line::new(split, axis, degrees[axis], Some(axis) == half);
        let lines: Vec<Line> = half.into_iter().chain(split.walls()).chain(periodic).map(line).collect();
        let mut bases: Vec<Basis> = axes.iter().map(|axis| Piece::arc(axis.low, axis.high, 0).into()).collect();
        lines.iter().for_each(|line| bases[line.axis] = line.piece.into());
        let size = lines.iter().map(|line| line.size).product::<usize>();
        let plane = size / half.map_or(1, |_| lines[0].size);
        Self { lines, bases, is_halved: half.is_some(), plane, size }
    }

    /// By axis.
    pub fn degrees(&self) -> Vec<usize> {
        self.bases.iter().map(|basis| basis.pieces[0].degree).collect()
    }

    /// The lines within a plane.
    fn inner(&self) -> &[Line] {
        &self.lines[usize::from(self.is_halved)..]
    }

    /// How far apart the entries along a line are.
    pub fn stride(&self, line: usize) -> usize {
        self.lines[line + 1..].iter().map(|line| line.size).product()
    }

    /// The index along each line of every entry in turn. Those past the last line are 0.
    pub fn indices(&self) -> impl Iterator<Item = [usize; 3]> + use<> {
        let [a, b, c] = std::array::from_fn(|line| self.lines.get(line).map_or(1, |line| line.size));
        (0..a).flat_map(move |i| (0..b).flat_map(move |j| (0..c).map(move |k| [i, j, k])))
    }

    /// Whether functions with these ends have the mode.
    pub fn holds(&self, index: [usize; 3], ends: &[Ends; AXES]) -> bool {
        let holds = |(line, index): (&Line, usize)| match line.is_periodic() {
            true => index != line.piece.degree + 1,
            false => index < line.modes(ends).count,
        };
        self.lines.iter().zip(index).all(holds)
    }

    /// The entry with the opposite frequencies, for one in the first plane. In a real field they are conjugates.
    pub fn mirror(&self, index: [usize; 3]) -> usize {
        let opposite = |line: &Line, index| if line.is_periodic() { line.index(-line.frequency(index)) } else { index };
        self.lines.iter().zip(index).fold(0, |entry, (line, index)| entry * line.size + opposite(line, index))
    }

    /// The mean square of a field, from its modes.
    pub fn mean_square(&self, modes: &[Complex64]) -> f64 {
        let squares = |part: &[Complex64]| crate::linalg::dot(bytemuck::cast_slice(part), bytemuck::cast_slice(part));
        squares(&modes[..self.plane]) + 2.0 * squares(&modes[self.plane..])
    }
}

/// All products of one factor from each list, with the last list's index fastest.
pub fn products(lists: impl Iterator<Item = Vec<Complex64>>) -> Vec<Complex64> {
    lists.fold(vec![Complex64::ONE], |all, list| {
        all.iter().flat_map(|slow| list.iter().map(move |fast| slow * fast)).collect()
    })
}
