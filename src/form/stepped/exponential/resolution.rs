//! The degree of each axis, which follows its tail.

use super::Exponential;
use super::mesh::{Mesh, fast_degree};
use super::system::System;
use crate::basis::{Basis, Piece, Spectrum};
use crate::expr::Node;
use crate::form::stepped::method::Goal;
use std::f64::consts::PI;

/// The tail to stay under, as a share of the accuracy; and the least that rounding allows.
const TAIL: f64 = 0.5;
const ROUNDING: f64 = 2e-16;
/// A new mesh leaves a tail this many times under the target, so that it lasts.
const ROOM: f64 = 5.0;
/// The upper half of a white spectrum is within this factor of its tail.
const WHITE: f64 = 4.0;
/// A mesh is only made coarser if its degree falls to this share.
const WORTH_LOWERING: f64 = 0.8;
/// A higher degree means a layer, a kink or a front, which pieces hold better: between walls, on a periodic axis whose
/// data do not repeat, and on a lone periodic axis.
const MOST_DEGREES: [usize; 3] = [200, 512, 4096];
/// Waves that may be pumped are held up to this degree: some branches never reach the frequency.
const MOST_PUMPED: usize = 128;
/// The most nodes, times the moving variables. Each takes about half a kilobyte.
pub const MOST_NODES: usize = 1 << 24;

pub struct Resolution {
    pub target: f64,
    /// By axis, what the data and the growing waves need.
    least: Vec<usize>,
    /// Whether the fields have been disturbed by white noise, which no mesh resolves.
    pub is_noisy: bool,
}

impl Resolution {
    /// With the degrees to start from.
    pub fn new(method: &Exponential, goal: &Goal) -> (Self, Vec<usize>) {
        let (surveyed, has_data) = (&method.statement.survey.bases, method.kernels.has_data());
        let axes = &method.statement.problem.axes;
        // The data of an axis that was cut open jump at its seam, where the fields vanish. The fields' tails will tell.
        let is_open = |axis: usize| axes[axis].periodic && !surveyed[axis].pieces[0].is_periodic();
        let of_data = |axis: usize| degree_of(&surveyed[axis]);
        let least = |axis: usize| {
            let of_data = if has_data && !is_open(axis) { of_data(axis) } else { 0 };
            of_data.max(method.seeds[axis]).max(goal.held.get(axis).map_or(0, degree_of)).max(3)
        };
        let least: Vec<usize> = (0..surveyed.len()).map(least).collect();
        // The first products of the data must fit, or they would pass for longer waves.
        let spare = |axis: usize| if axes[axis].periodic && !method.kernels.stages.is_empty() { 8 } else { 2 };
        let first = |axis: usize| (of_data(axis) + spare(axis)).min(3 * of_data(axis) + 1).max(least[axis]);
        let degrees = (0..axes.len()).map(|axis| fitted(axes[axis].periodic, first(axis))).collect();
        (Self { target: (TAIL * goal.accuracy).max(ROUNDING), least, is_noisy: false }, degrees)
    }

    /// Raised degrees, if a coefficient swings in time and the mesh lacks the free waves that it can pump: those up to
    /// its own frequency. No frozen symbol shows that resonance.
    pub fn pumped(&mut self, method: &Exponential, system: &System) -> Option<Vec<usize>> {
        let (Exponential { split, kernels, .. }, mesh) = (method, &system.mesh);
        let slopes = kernels.graph.reachable(&Vec::from_iter(kernels.slopes.iter().map(|slope| slope.expr)));
        slopes.iter().any(|&part| kernels.graph[part] == Node::Axis(split.time)).then_some(())?;
        let pieces = method.statement.survey.bases[split.time].pieces.iter();
        let frequency = pieces.map(|piece| PI * piece.degree as f64 / piece.width()).fold(0.0, f64::max);
        let (eigenvalues, mut degrees) = (system.eigenvalues(), mesh.degrees());
        let mut is_raised = false;
        for (place, line) in mesh.lines.iter().enumerate().filter(|(_, line)| line.piece.degree < MOST_PUMPED) {
            let at = |index: usize| {
                eigenvalues.chunks(mesh.size).map(|row| row[index * mesh.stride(place)].im.abs()).fold(0.0, f64::max)
            };
            let fastest = at(line.piece.degree);
            if fastest > at(1) && fastest < frequency {
                degrees[line.axis] = fitted(line.is_periodic(), line.piece.degree * 3 / 2 + 1);
                (self.least[line.axis], is_raised) = (degrees[line.axis], true);
            }
        }
        is_raised.then_some(degrees)
    }

    /// The degrees, by axis, for a mesh whose lines have these amplitudes; if they differ from its own.
    pub fn revised(&self, mesh: &Mesh, amplitudes: &[Vec<f64>], leniency: f64, may_lower: bool) -> Option<Vec<usize>> {
        let mut degrees = mesh.degrees();
        let spectra = spectra(mesh, amplitudes);
        let target = |own: &Spectrum| self.target * if own.piece.is_periodic() { 1.0 } else { leniency };
        let is_coarse = spectra.iter().any(|own| own.tail() > target(own));
        for ((line, own), amplitudes) in mesh.lines.iter().zip(&spectra).zip(amplitudes) {
            let target = target(own);
            let (degree, needed) = (line.piece.degree, own.degree_for(target / ROOM));
            // An axis that is about to follow goes along, since a new mesh has its cost.
            let is_white = self.is_noisy && own.degree_for(WHITE * own.tail()) <= degree / 2;
            if is_coarse && own.tail() > target / 3.0 && !is_white {
                degrees[line.axis] = fitted(
                    line.is_periodic(),
                    needed
                        .clamp(degree + 1 + degree / 10, degree + 2 + degree / if line.is_periodic() { 2 } else { 3 }),
                );
            } else if may_lower {
                let lower = fitted(line.is_periodic(), (needed + 2).max(self.least[line.axis]));
                let is_enough =
                    || spectrum(Piece { degree: lower, ..line.piece }, amplitudes).tail() <= self.target / ROOM;
                if lower as f64 <= WORTH_LOWERING * degree as f64 && is_enough() {
                    degrees[line.axis] = lower;
                }
            }
        }
        (degrees != mesh.degrees()).then_some(degrees)
    }
}

/// Whether one series on each axis is the right tool for these degrees.
pub fn is_suited(method: &Exponential, degrees: &[usize]) -> bool {
    let is_lone = degrees.len() == 2;
    let most = |axis: usize| match (
        method.statement.problem.axes[axis].periodic,
        method.statement.survey.bases[axis].pieces[0].is_periodic(),
    ) {
        (false, _) => MOST_DEGREES[0],
        (true, false) => MOST_DEGREES[1],
        (true, true) if is_lone => MOST_DEGREES[2],
        (true, true) => usize::MAX,
    };
    (0..degrees.len()).all(|axis| axis == method.split.time || degrees[axis] <= most(axis))
}

pub fn spectra(mesh: &Mesh, amplitudes: &[Vec<f64>]) -> Vec<Spectrum> {
    mesh.lines.iter().zip(amplitudes).map(|(line, amplitudes)| spectrum(line.piece, amplitudes)).collect()
}

fn spectrum(piece: Piece, amplitudes: &[f64]) -> Spectrum {
    Spectrum::of(&piece.into(), [(1, &amplitudes[..piece.size()])]).swap_remove(0)
}

fn fitted(is_periodic: bool, degree: usize) -> usize {
    if is_periodic { fast_degree(degree) } else { degree }
}

/// The degree at which one series has nodes in every feature that the pieces show.
fn degree_of(basis: &Basis) -> usize {
    let share = if basis.pieces.len() == 1 { 1.0 } else { 0.5 };
    let degree = |piece: &Piece| (share * piece.degree as f64 * basis.length() / piece.width()).round() as usize;
    basis.pieces.iter().map(degree).max().unwrap_or(0)
}
