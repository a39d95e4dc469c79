//! How fast the dynamics may magnify an error.
//!
//! A window far longer than an unstable mode's time of growth damps that mode, and a mode that the mesh lacks is
//! not there to grow at all. So windows stay short where growth is possible, and the mesh holds the fastest wave.

use super::Local;
use crate::basis::{Basis, Piece};
use crate::expr::AxisId;
use crate::linalg::Extremes;
use crate::loss::grid::{Linearized, Probe};
use crate::solve::grid::system::March;
use std::f64::consts::PI;

/// A window may span this many times of growth.
pub const MOST_GROWTH_TIMES: f64 = 8.0;
/// Growth shortens no window below this share of the span: a rate such as `1/t` is infinite at the start.
const SHORTEST_SHARE: f64 = 1e-4;
/// Wavenumbers are tried in these steps from that of the whole axis, up to a thousand waves on it.
const WAVENUMBERS: (f64, i32) = (1.1, 80);

/// What a field's own terms make of a small wave on it.
#[derive(Clone, Default)]
pub struct Growth {
    /// The fastest anywhere in the window, and 0 if the problem does not march.
    pub rate: f64,
    /// The waves that outgrow a constant: each one's axis and wavenumber.
    waves: Vec<(AxisId, f64)>,
}

impl Growth {
    pub fn of(local: &Local) -> Self {
        let (system, mut growth) = (local.context.system, Self::default());
        let Some(march) = system.march else { return growth };
        for row in local.loss.linearized().iter().filter(|row| system.evolves(local.rows[row.block])) {
            let Some(terms) = Terms::of(row, march) else { continue };
            let fastest = |axis: AxisId| Some((axis, terms.fastest_wave(axis, local.arrays.bases[axis].length())?));
            let waves: Vec<_> =
                (0..local.arrays.bases.len()).filter(|&a| a != march.axis).filter_map(fastest).collect();
            let push = terms.reaction() + waves.iter().map(|(_, (_, gain))| *gain).fold(0.0, f64::max);
            if push > 0.0 {
                growth.rate = growth.rate.max(push.powf(1.0 / terms.order as f64));
                growth.waves.extend(waves.iter().map(|(axis, (wavenumber, _))| (*axis, *wavenumber)));
            }
        }
        growth
    }

    /// The longest window that follows it.
    pub fn longest_window(&self, march: March) -> f64 {
        (MOST_GROWTH_TIMES / self.rate).max(SHORTEST_SHARE * march.span())
    }

    /// Whether over so long a time an error could grow from below notice to above the tolerance.
    pub fn matters(&self, duration: f64) -> bool {
        self.rate * duration > MOST_GROWTH_TIMES / 2.0
    }

    /// Raises a mesh until it holds the waves that matter over so long a time, with room to spare.
    pub fn resolve(&self, bases: &mut [Basis], duration: f64) {
        for &(axis, wavenumber) in self.waves.iter().filter(|_| self.matters(duration)) {
            let per_period = |piece: &Piece| if piece.is_periodic() { 1.5 } else { 2.0 };
            let needed = |piece: &Piece| 3 + (per_period(piece) * wavenumber * piece.width() / (2.0 * PI)) as usize;
            bases[axis] = bases[axis].at_least(needed);
        }
    }
}

/// A linearised equation, as what it does to the highest derivative in time that is in it.
struct Terms<'a> {
    row: &'a Linearized<'a>,
    march: March,
    /// The probe of that derivative, and its order.
    moving: usize,
    order: usize,
}

impl<'a> Terms<'a> {
    fn of(row: &'a Linearized<'a>, march: March) -> Option<Self> {
        let in_time = |(index, probe)| Some((index, order_alone(probe, march.axis)?));
        let (moving, order) =
            row.patch.probes.iter().enumerate().filter_map(in_time).max_by_key(|(_, order)| *order)?;
        (order > 0).then_some(Self { row, march, moving, order })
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
        let sign = -(self.march.end - self.march.start).signum().powi(self.order as i32);
        let both = force.iter().cycle().zip(inertia.iter().cycle()).take(force.len().max(inertia.len()));
        both.map(move |(force, inertia)| sign * force / inertia).filter(|push| push.is_finite())
    }

    /// The largest push of the field's own value.
    fn reaction(&self) -> f64 {
        let patch = self.row.patch;
        // The slope of `u*u_x` by `u` is steep at a front, but what it carries along does not grow.
        let is_transport = |index: usize| {
            let used = patch.kernel.keeping(&[1 + index]).used_inputs();
            used.iter().filter_map(|&input| patch.probes.get(input)).any(|p| order_alone(p, self.march.axis).is_none())
        };
        let values = self.own(self.march.axis).filter(|&(index, order)| order == 0 && !is_transport(index));
        values.flat_map(|(index, _)| self.pushes(index)).reduce(f64::max).unwrap_or(0.0)
    }

    /// The wavenumber that the even derivatives along an axis push most, on average, and that push. `None` if they
    /// only damp; or if they push ever shorter waves ever more, which no mesh could follow.
    fn fastest_wave(&self, axis: AxisId, length: f64) -> Option<(f64, f64)> {
        let even: Vec<_> = self.own(axis).filter(|(_, order)| *order > 0 && order.is_multiple_of(2)).collect();
        (even.len() > 1).then_some(())?;
        let term = |&(index, order): &(usize, usize)| {
            let (sum, count) = self.pushes(index).fold((0.0, 0.0), |(sum, count), push| (sum + push, count + 1.0));
            (if order.is_multiple_of(4) { sum / count } else { -sum / count }, order as i32)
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
    (probe.actions.iter().map(|action| action.order).sum::<usize>() == order).then_some(order)
}
