//! How fast the dynamics may magnify an error.
//!
//! A window far longer than an unstable mode's time of growth damps that mode, and a mode that the mesh lacks is
//! not there to grow at all. So windows stay short where growth is possible, and the mesh holds the fastest wave.

use super::Local;
use crate::basis::{Basis, Piece};
use crate::expr::AxisId;
use crate::form::grid::system::March;
use crate::linalg::Extremes;
use crate::loss::grid::{GridLoss, Linearized, Probe};
use std::f64::consts::PI;

/// A window may span this many times of growth.
pub const MOST_GROWTH_TIMES: f64 = 8.0;
/// Growth shortens no window below this share of the span: a rate such as `1/t` is infinite at the start.
const SHORTEST_SHARE: f64 = 1e-4;
/// Wavenumbers are tried in these steps from that of the whole axis, up to a thousand waves on it.
const WAVENUMBERS: (f64, i32) = (1.1, 80);
/// An arc that would have to hold more waves than this is cut, since its cost grows with the cube of its size.
const MOST_WAVES: f64 = 10.0;

/// What a field's own terms make of a small wave on it.
#[derive(Clone, Default)]
pub struct Growth {
    /// The fastest anywhere in the window, and 0 if the problem does not march.
    pub rate: f64,
    /// How fast what grows may also oscillate.
    frequency: f64,
    /// The waves that outgrow a constant: each one's axis and wavenumber.
    waves: Vec<(AxisId, f64)>,
}

impl Growth {
    pub fn of(local: &Local) -> Self {
        let (system, mut growth) = (local.context.system, Self::default());
        let Some(march) = system.march else { return growth };
        for row in local.loss.linearized().iter().filter(|row| system.evolves(local.rows[row.block])) {
            let Some(terms) = Terms::of(&local.loss, row, march) else { continue };
            let fastest = |axis: AxisId| Some((axis, terms.fastest_wave(axis, local.arrays.bases[axis].length())?));
            let waves: Vec<_> =
                (0..local.arrays.bases.len()).filter(|&a| a != march.axis).filter_map(fastest).collect();
            let push = terms.push_in_time(0) + waves.iter().map(|(_, (_, gain))| gain).sum::<f64>();
            if push > 0.0 {
                growth.waves.extend(waves.iter().map(|(axis, (wavenumber, _))| (*axis, *wavenumber)));
            }
            let root = |push: f64, lower: usize| push.max(0.0).powf(1.0 / (terms.order - lower) as f64);
            let antidamping = (1..terms.order).map(|lower| root(terms.push_in_time(lower), lower)).fold(0.0, f64::max);
            growth.rate = growth.rate.max(root(push, 0)).max(antidamping);
            growth.frequency = growth.frequency.max(if antidamping > 0.0 { root(-push, 0) } else { 0.0 });
        }
        growth
    }

    /// The longest window that follows it.
    pub fn longest_window(&self, march: March) -> f64 {
        (MOST_GROWTH_TIMES / self.rate.max(if self.matters(march.span()) { self.frequency } else { 0.0 }))
            .max(SHORTEST_SHARE * march.span())
    }

    /// Whether over so long a time an error could grow from below notice to above the tolerance.
    pub fn matters(&self, duration: f64) -> bool {
        self.rate * duration > MOST_GROWTH_TIMES / 2.0
    }

    /// Raises a mesh until it holds the waves that matter over so long a time, with room to spare.
    pub fn resolve(&self, bases: &mut [Basis], duration: f64) {
        for &(axis, wavenumber) in self.waves.iter().filter(|_| self.matters(duration)) {
            let resolve = |piece: &Piece| {
                let waves = wavenumber * piece.width() / (2.0 * PI);
                let parts = (waves / MOST_WAVES).ceil();
                let needed = |waves: f64| 3 + (if piece.is_periodic() { 1.5 } else { 2.0 } * waves) as usize;
                let end = |part: usize| piece.global(2.0 * part as f64 / parts - 1.0);
                match piece.degree >= needed(waves) {
                    true => vec![*piece],
                    false if piece.is_periodic() || parts <= 1.0 => vec![piece.with_degree(needed(waves))],
                    false => {
                        let degree = needed(waves / parts).max(piece.degree);
                        (0..parts as usize).map(|part| Piece::arc(end(part), end(part + 1), degree)).collect()
                    }
                }
            };
            bases[axis].pieces = bases[axis].pieces.iter().flat_map(resolve).collect();
        }
    }
}

/// A linearised equation, as what it does to the highest derivative in time that is in it.
struct Terms<'a> {
    loss: &'a GridLoss<'a>,
    row: &'a Linearized<'a>,
    march: March,
    /// The probe of that derivative, and its order.
    moving: usize,
    order: usize,
}

impl<'a> Terms<'a> {
    fn of(loss: &'a GridLoss, row: &'a Linearized<'a>, march: March) -> Option<Self> {
        let in_time = |(index, probe)| Some((index, order_alone(probe, march.axis)?));
        let (moving, order) =
            row.patch.probes.iter().enumerate().filter_map(in_time).max_by_key(|(_, order)| *order)?;
        (order > 0).then_some(Self { loss, row, march, moving, order })
    }

    /// The probes of the moving field that differentiate along no other axis, with their orders.
    fn own(&self, axis: AxisId) -> impl Iterator<Item = (usize, usize)> {
        let probes = &self.row.patch.probes;
        let is_own = |index: &usize| probes[*index].field == probes[self.moving].field;
        (0..probes.len()).filter(is_own).filter_map(move |index| Some((index, order_alone(&probes[index], axis)?)))
    }

    /// At each node, how hard a probe drives the moving derivative.
    fn pushes(&self, probe: usize) -> impl Iterator<Item = f64> {
        let (force, inertia) = (self.row.slopes[probe], self.row.slopes[self.moving]);
        let lower = self.row.patch.probes[probe].actions[self.march.axis].order;
        let sign = -(self.march.end - self.march.start).signum().powi((self.order - lower) as i32);
        let both = force.iter().cycle().zip(inertia.iter().cycle()).take(force.len().max(inertia.len()));
        both.map(move |(force, inertia)| sign * force / inertia).map(|push| if push.is_finite() { push } else { 0.0 })
    }

    /// The largest push of the field's own value, or of a lower derivative in time.
    fn push_in_time(&self, order: usize) -> f64 {
        let Some((probe, _)) = self.own(self.march.axis).find(|(_, own)| *own == order) else { return 0.0 };
        let patch = self.row.patch;
        let used = patch.kernel.keeping(&[1 + probe]).used_inputs();
        if used.iter().filter_map(|&input| patch.probes.get(input)).all(|p| order_alone(p, self.march.axis).is_some()) {
            return self.pushes(probe).fold(f64::NEG_INFINITY, f64::max);
        }
        // The slope of `u*u_x` by `u` is steep at a front, but what it carries along does not grow. So the mean counts.
        let part = |sign: f64| self.pushes(probe).map(|push| (sign * push).max(0.0)).collect::<Vec<_>>();
        self.loss.magnitude(&patch.axes, &part(1.0)) - self.loss.magnitude(&patch.axes, &part(-1.0))
    }

    /// The wavenumber that the even derivatives along an axis push most, each where it is at its worst, and that push.
    /// `None` if they only damp; or if they push ever shorter waves ever more, which no mesh could follow.
    fn fastest_wave(&self, axis: AxisId, length: f64) -> Option<(f64, f64)> {
        let even: Vec<_> = self.own(axis).filter(|(_, order)| *order > 0 && order.is_multiple_of(2)).collect();
        (even.len() > 1).then_some(())?;
        let term = |&(probe, order): &(usize, usize)| {
            let sign = if order.is_multiple_of(4) { 1.0 } else { -1.0 };
            (self.pushes(probe).map(|push| sign * push).fold(f64::NEG_INFINITY, f64::max), order as i32)
        };
        let terms: Vec<(f64, i32)> = even.iter().map(term).collect();
        let wavenumber = |step: i32| PI / length * WAVENUMBERS.0.powi(step);
        let push = |step: &i32| terms.iter().map(|(size, order)| size * wavenumber(*step).powi(*order)).sum::<f64>();
        let best = (0..=WAVENUMBERS.1).argmax(push)?;
        (best < WAVENUMBERS.1 && push(&best) > 0.0).then(|| (wavenumber(best), push(&best)))
    }
}

/// A probe's order, if it differentiates along no other axis.
fn order_alone(probe: &Probe, axis: AxisId) -> Option<usize> {
    let order = probe.actions[axis].order;
    (probe.order() == order).then_some(order)
}
