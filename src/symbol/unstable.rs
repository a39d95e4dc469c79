//! Waves that may be unstable, and the bases that hold them.

use crate::basis::{Basis, Piece};
use crate::expr::{AxisId, Real};
use std::collections::BTreeMap;
use std::f64::consts::TAU;

/// An arc holds `3 + 2·waves` degrees' worth to about three digits, and a periodic piece needs half as many.
const DEGREES: (f64, f64) = (3.0, 2.0);
/// Bases are made for waves this much shorter, so that they still do when the fields have moved a little.
const MARGIN: f64 = 1.25;
/// An arc is cut into parts of at most this many waves, since its cost grows with the cube of its size.
const MOST_WAVES: f64 = 12.0;
/// A wave that is bound to a place has died away after this many of its lengths.
const BOUND_WAVES: f64 = 4.0;
/// A narrower share of its axis than this would lose a fourth derivative to rounding.
const NARROWEST: f64 = 1e-3;

#[derive(Default)]
pub struct Unstable {
    pub(super) inside: Vec<Wave>,
    /// The wavenumber at each face or other place that may bind a wave.
    bound: BTreeMap<(AxisId, Real), f64>,
}

pub(super) struct Wave {
    /// `None` if it is unstable everywhere.
    pub point: Option<Vec<f64>>,
    pub vector: Vec<f64>,
}

impl Unstable {
    pub(super) fn bind(&mut self, axis: AxisId, place: f64, wavenumber: f64) {
        let known = self.bound.entry((axis, Real(place))).or_default();
        *known = known.max(wavenumber);
    }

    pub fn is_empty(&self) -> bool {
        self.inside.is_empty() && self.bound.is_empty()
    }

    /// The bases, raised and cut where they do not hold the waves.
    pub fn held(&self, bases: &[Basis]) -> Vec<Basis> {
        if self.raised(bases, 1.0) == bases { bases.to_vec() } else { self.raised(bases, MARGIN) }
    }

    fn raised(&self, bases: &[Basis], margin: f64) -> Vec<Basis> {
        let raised = |(axis, basis): (AxisId, &Basis)| {
            let holding = |piece: &Piece| {
                let is_here =
                    |wave: &&Wave| wave.point.as_ref().is_none_or(|at| (piece.low..=piece.high).contains(&at[axis]));
                let wavenumber = self.inside.iter().filter(is_here).map(|wave| wave.vector[axis]).fold(0.0, f64::max);
                holding(*piece, margin * wavenumber)
            };
            let mut pieces: Vec<Piece> = basis.pieces.iter().flat_map(holding).collect();
            for (&(_, place), &wavenumber) in self.bound.iter().filter(|((other, _), _)| *other == axis) {
                let wavenumber = (margin * wavenumber).min(TAU * BOUND_WAVES / (NARROWEST * basis.length()));
                pieces = pieces.into_iter().flat_map(|piece| holding_at(piece, place.0, wavenumber)).collect();
            }
            Basis { pieces }
        };
        bases.iter().enumerate().map(raised).collect()
    }
}

fn holding(piece: Piece, wavenumber: f64) -> Vec<Piece> {
    let waves = wavenumber * piece.width() / TAU;
    let degree = |waves: f64| (DEGREES.0 + DEGREES.1 * waves) as usize;
    let needed = if piece.is_periodic() { degree(waves / 2.0) } else { degree(waves) };
    let parts = (waves / MOST_WAVES).ceil();
    if waves < 1.0 || piece.degree >= needed {
        vec![piece]
    } else if piece.is_periodic() || parts == 1.0 {
        vec![piece.with_degree(needed)]
    } else {
        let end = |part: usize| piece.global(2.0 * part as f64 / parts - 1.0);
        let degree = degree(waves / parts).max(piece.degree);
        (0..parts as usize).map(|part| Piece::arc(end(part), end(part + 1), degree)).collect()
    }
}

/// Holds a wave close to `place`, if that is an end of the piece.
fn holding_at(piece: Piece, place: f64, wavenumber: f64) -> Vec<Piece> {
    let reach = BOUND_WAVES * TAU / wavenumber;
    let whole = if [piece.low, piece.high].contains(&place) { holding(piece, wavenumber) } else { vec![piece] };
    if whole == [piece] || piece.is_periodic() || piece.width() < 2.0 * reach {
        return whole;
    }
    let cut = if place == piece.low { place + reach } else { place - reach };
    let parts = [Piece::arc(piece.low, cut, piece.degree), Piece::arc(cut, piece.high, piece.degree)];
    parts.into_iter().flat_map(|part| holding_at(part, place, wavenumber)).collect()
}
