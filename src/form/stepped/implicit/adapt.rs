//! The mesh's changes: grading towards what a start leaves rough, and following the solution after that.

use super::dynamics::Dynamics;
use super::formula::Given;
use super::system::System;
use crate::basis::{Basis, GRADING, Piece, Spectrum};
use crate::expr::AxisId;
use crate::form::follow::Follower;
use crate::integrate::Point;
use crate::loss::grid::Arrays;

/// The tail to reach, as a share of the accuracy, and the least that rounding leaves. The errors of a moving shock add up
/// to about ten tails.
const TAIL_SHARE: f64 = 0.05;
const LEAST_TAIL: f64 = 1e-14;
/// However narrow a piece is, a nonlinear equation needs its values this well. With 1e-2, a wetting front overshot into
/// a state with no capacity.
const LOCAL_TAIL: f64 = 3e-3;
/// The degree above which a piece is cut, in one direction and in two: its factors cost the cube of its size.
const MOST_DEGREES: [usize; 2] = [10, 7];
/// As a share of the axis, well above its resolution.
const NARROWEST: f64 = 1e-10;
const COARSENINGS: usize = 3;
/// A layer at one face also shows, less, on the faces that it meets.
const OWN_GAP: f64 = 0.3;

/// The surveyed bases, with one coefficient along time.
pub fn first_bases(system: &System, held: &[Basis]) -> Vec<Basis> {
    let (mut bases, time) = (system.statement.first_bases(), system.evolution.axis);
    bases[time] = Piece::arc(bases[time].low(), bases[time].high(), 0).into();
    holding(system, bases, held)
}

fn holding(system: &System, mut bases: Vec<Basis>, held: &[Basis]) -> Vec<Basis> {
    for &axis in system.axes.iter().filter(|_| !held.is_empty()) {
        let spacing = |piece: &Piece| piece.width() / piece.size() as f64;
        let finer = |piece: &Piece| {
            let around = held[axis].pieces.iter().filter(|it| it.low < piece.high && piece.low < it.high);
            Basis::from(*piece).spaced(around.map(spacing).fold(f64::INFINITY, f64::min)).pieces
        };
        bases[axis].pieces = bases[axis].pieces.iter().flat_map(finer).collect();
    }
    bases
}

#[derive(Clone, Copy, Default)]
pub struct Tails {
    pub largest: f64,
    /// The same, but that narrow pieces count for less.
    pub lasting: f64,
}

/// Twice the nodes in each piece that has one of these; or `None` if there is no such piece with room.
fn doubled(basis: &Basis, nodes: &[usize]) -> Option<Basis> {
    (!nodes.is_empty()).then_some(())?;
    let finer = |(piece, span): (&Piece, std::ops::Range<usize>)| {
        let is_wanted =
            nodes.iter().any(|node| span.contains(node)) && piece.width() > 4.0 * NARROWEST * basis.length();
        Basis::from(*piece)
            .spaced(if is_wanted { piece.width() / (2 * piece.size()) as f64 } else { f64::INFINITY })
            .pieces
    };
    Some(Basis { pieces: basis.spans().flat_map(finer).collect() }).filter(|finer| finer != basis)
}

/// A graded mesh loses only its narrowest pieces in one round.
fn coarsest(follower: &Follower, state: &Arrays, scales: &[f64]) -> Basis {
    let mut state = state.clone();
    for _ in 0..COARSENINGS {
        let mut bases = state.bases.clone();
        bases[follower.axis] = follower.coarsened(&state, scales, &follower.spectra(&state, scales));
        if bases[follower.axis].pieces.len() == state.bases[follower.axis].pieces.len() {
            return bases.swap_remove(follower.axis);
        }
        state = state.transferred(&bases);
    }
    state.bases.swap_remove(follower.axis)
}

impl Dynamics<'_> {
    fn target(&self) -> f64 {
        (TAIL_SHARE * self.accuracy).max(LEAST_TAIL)
    }

    pub fn field_scales(&self) -> Vec<f64> {
        (0..self.system.problem.fields.len()).map(|field| self.scale(field)).collect()
    }

    fn follower(&self, direction: usize) -> Follower<'_> {
        let (System { statement, axes, equations, .. }, axis) = (self.system, self.system.axes[direction]);
        let mut refiner = statement.refiner(axis, self.target(), (0, MOST_DEGREES[axes.len() - 1]));
        refiner.narrowest = NARROWEST;
        let mut given = equations.iter().flat_map(|equation| &equation.formula.given);
        let has_lasting_data = given.any(|given| matches!(given, Given::Coordinate(own) if *own == direction));
        let least_share = if statement.is_linear { 0.0 } else { (refiner.target / LOCAL_TAIL).powi(2) };
        Follower { statement, axis, refiner, has_lasting_data, least_share, leniency: self.leniency() }
    }

    /// The bases that suit a state. They are made coarser only if `may_coarsen`.
    pub fn followed(&mut self, at: Point, may_coarsen: bool) -> (Tails, Vec<Basis>) {
        let (state, unseen) =
            (self.mesh().arrays(self.system, &self.mesh().series(at.values)), self.peaks(at, &[1, 2]));
        // A mesh that resolves a peak shows no tail for it.
        let may_coarsen = may_coarsen && self.peaks(at, &[3, 6, 12]).concat().is_empty();
        let (scales, mut bases, mut tails) = (self.field_scales(), state.bases.clone(), Tails::default());
        for (direction, &axis) in self.system.axes.iter().enumerate() {
            let follower = self.follower(direction);
            let spectra = follower.spectra(&state, &scales);
            tails.largest = Spectrum::worst(&spectra).max(tails.largest);
            tails.lasting = spectra.iter().map(|spectrum| follower.lasting(spectrum)).fold(tails.lasting, f64::max);
            let finer = follower.refined(&spectra).or_else(|| doubled(&bases[axis], &unseen[direction]));
            let coarser = || may_coarsen.then(|| coarsest(&follower, &state, &scales));
            bases[axis] = finer.or_else(coarser).unwrap_or_else(|| bases[axis].clone());
        }
        (tails, if bases == state.bases { bases } else { holding(self.system, bases, &self.goal.held) })
    }

    /// The bases, graded towards each face or break at which the conditions and joins have made this `change` in the
    /// starting values. The change fills the piece beside it, so its effect is about its size times that width.
    pub fn graded(&self, change: &Arrays) -> Vec<Basis> {
        let gaps: Vec<Vec<(f64, f64, f64)>> = self.system.axes.iter().map(|&axis| self.gaps(change, axis)).collect();
        let (mut bases, allowed) = (change.bases.clone(), self.accuracy / 2.0);
        for (direction, &axis) in self.system.axes.iter().enumerate() {
            let others = gaps.iter().enumerate().filter(|it| it.0 != direction).flat_map(|it| it.1);
            let (least, refiner) =
                (OWN_GAP * others.fold(0.0, |most, it| it.1.max(most)), self.follower(direction).refiner);
            for &(place, gap, share) in gaps[direction].iter().filter(|it| it.1 >= least && it.1 * it.2 > allowed) {
                // The gap of a slope shrinks with the piece, so half the levels may do.
                let levels = (allowed / (gap * share)).log(GRADING) / 2.0;
                bases[axis] = refiner.deepened(&bases[axis], &[place], (levels as usize).clamp(1, 8));
                // At a low degree, the slope on the narrowest piece is felt on the widest.
                let degree = (-0.85 * self.accuracy.log10()) as usize;
                bases[axis] = bases[axis].at_least(|_| degree.min(MOST_DEGREES[gaps.len() - 1]));
            }
        }
        bases
    }

    /// For each end of a piece: its place, the relative size of a function and its slope there, and the piece's share.
    fn gaps(&self, change: &Arrays, axis: AxisId) -> Vec<(f64, f64, f64)> {
        let (system, basis, mut gaps) = (self.system, &change.bases[axis], Vec::<(f64, f64, f64)>::new());
        let is_special =
            |x: f64| [basis.low(), basis.high()].contains(&x) || system.statement.survey.breaks[axis].contains(&x);
        for piece in basis.pieces.iter().filter(|piece| !piece.is_periodic()) {
            for (place, inside) in [(piece.low, piece.low), (piece.high, piece.high.next_down())] {
                if !is_special(place) {
                    continue;
                }
                let [values, slopes] = [0, 1].map(|order| change.trace(axis, inside, order));
                // The Hermite shape of a slope holds a sixth of what that of a value does.
                let gap = |field| (values.size(field) + slopes.size(field) * piece.width() / 6.0) / self.scale(field);
                let moving =
                    (0..change.fields()).filter(|&it| change.has(it, axis) && !system.variables[it].is_algebraic);
                let own = (place, moving.map(gap).fold(0.0, f64::max), piece.width() / basis.length());
                match gaps.last_mut().filter(|last| last.0 == place) {
                    Some(last) => *last = if own.1 * own.2 > last.1 * last.2 { own } else { *last },
                    None => gaps.push(own),
                }
            }
        }
        gaps
    }
}
