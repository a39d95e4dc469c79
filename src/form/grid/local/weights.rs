//! The weights of the rows, from their *symbols*: the size of their terms for waves of given wavenumbers.
//!
//! The statement's scaling sets them for the longest waves. Conditions on faces must outweigh that for the finest.

use crate::basis::Piece;
use crate::expr::AxisId;
use crate::form::grid::system::{Row, System};
use crate::linalg::Extremes;
use crate::loss::grid::{Action, GridLoss, Nodes, Probe};
use crate::statement::Gains;
use std::f64::consts::PI;

/// How far a face's condition outweighs the equations even for the finest waves. At 1, corners where the data
/// conflict spoil the faces; far above, rounding in the conditions slows the linear solver.
const FACE_MARGIN: f64 = 30.0;
/// Lower, so that where an initial value and a face conflict, the face wins.
const INITIAL_MARGIN: f64 = 1.0;
/// Rounding in a condition returns, times its squared weight, as an error in the solution. So no condition
/// outweighs the longest wave of its piece by more than this.
const HEAVIEST: f64 = 1e7;
/// No component of a flow counts as under this share of the others in its divergence.
const LEAST_COMPONENT: f64 = 0.1;
/// A field with this share of some equation is held as firmly as any: symbols are no more exact than that.
const AMPLE_SAY: f64 = 0.2;
/// Weights are made anew if a field's size turns out to differ by this factor from the one assumed.
pub const MISJUDGED: f64 = 5.0;

pub fn is_misjudged(scales: &[f64], assumed: &[f64]) -> bool {
    scales.iter().zip(assumed).any(|(new, old)| *new > MISJUDGED * old || *old > MISJUDGED * new)
}

/// The linearised rows, reduced to the mean size of each slope.
pub struct Symbols<'a> {
    system: &'a System<'a>,
    rows: &'a [&'a Row],
    terms: Vec<Vec<(Probe, f64)>>,
    /// The wavenumber of the longest wave on each axis.
    longest: Vec<f64>,
    /// The terms' sizes for those waves.
    gains: Gains,
}

fn gain((probe, slope): &(Probe, f64), wavenumbers: &[f64]) -> f64 {
    probe.actions.iter().zip(wavenumbers).fold(*slope, |size, (action, k)| size * k.powi(action.order as i32))
}

fn gains(terms: &[Vec<(Probe, f64)>], wavenumbers: &[f64]) -> Gains {
    Gains(terms.iter().map(|row| row.iter().map(|term| (term.0.field, gain(term, wavenumbers))).collect()).collect())
}

fn finest(piece: &Piece) -> f64 {
    let size = piece.size() as f64;
    size * if piece.is_periodic() { PI } else { size } / piece.width()
}

impl<'a> Symbols<'a> {
    pub fn new(system: &'a System, rows: &'a [&'a Row], loss: &GridLoss) -> Self {
        let mut terms = vec![Vec::new(); rows.len()];
        for each in loss.linearized() {
            // The parts of one face must weigh alike, or their fit does not conserve the flux.
            let holds = |node: usize| f64::from(each.slopes.iter().any(|slope| slope[node % slope.len()] != 0.0));
            let nodes =
                each.slopes.iter().map(|slope| slope.len()).max().filter(|_| rows[each.block].is_masked).unwrap_or(1);
            let share = Some(loss.magnitude(&each.patch.axes, &(0..nodes).map(holds).collect::<Vec<_>>()));
            let share = share.filter(|share| nodes > 1 && *share > 0.0).unwrap_or(1.0);
            let size = |slope: &&[f64]| each.influence * loss.magnitude(&each.patch.axes, slope) / share;
            terms[each.block].extend(each.patch.probes.iter().cloned().zip(each.slopes.iter().map(size)));
        }
        let longest: Vec<f64> = loss.nodes.iter().map(|nodes| PI / nodes.basis.length()).collect();
        Self { system, rows, gains: gains(&terms, &longest), terms, longest }
    }

    fn symbol(&self, row: usize, wavenumbers: &[f64], scales: &[f64]) -> f64 {
        self.terms[row].iter().map(|term| gain(term, wavenumbers) * scales[term.0.field]).sum()
    }

    /// The size of a row's terms for the longest waves, or 0 if no field moves it.
    pub fn size(&self, row: usize, scales: &[f64]) -> f64 {
        self.gains.size(row, |field| scales[field])
    }

    /// Positive sizes for all fields, from their own `sizes` or, where those say nothing, from the rows'
    /// `residuals` and from the other fields.
    pub fn scales(&self, mut sizes: Vec<f64>, residuals: impl Fn(usize) -> f64) -> Vec<f64> {
        // The components of a flow share a size, or one that is zero would be held to that of its own noise.
        for row in (0..self.rows.len()).filter(|&row| self.system.is_divergence(self.rows[row])) {
            let whole = self.gains.size(row, |field| sizes[field]);
            for (Probe { field, .. }, _) in &self.terms[row] {
                let balancing = whole / self.gains.size(row, |other| f64::from(other == *field));
                sizes[*field] =
                    sizes[*field].max(if balancing.is_finite() { LEAST_COMPONENT * balancing } else { 0.0 });
            }
        }
        // In a short time window every coupling looks weak.
        let slowest: Vec<f64> = self.system.problem.axes.iter().map(|axis| PI / axis.length()).collect();
        self.gains.sizes(self.system.problem, sizes, residuals, &gains(&self.terms, &slowest))
    }

    /// The factor on a row's residual.
    pub fn weight(&self, row: usize, scales: &[f64], loss: &GridLoss, residual: impl Fn() -> f64) -> f64 {
        let plain = self.gains.weight(row, scales, residual);
        // A condition at an edge, at a point or on an integral only pins a few smooth functions.
        let weight = match self.system.held(self.rows[row])[..] {
            [axis] if self.rows[row].patch.integrals.is_empty() => self.face_weight(row, axis, plain, scales, loss),
            _ if self.system.is_interior(self.rows[row]) => plain,
            // The preconditioner spreads a pin over all of its field's modes, so a heavier one would swamp them.
            _ => plain * self.say(scales, |field| self.terms[row].iter().any(|(probe, _)| probe.field == field)),
        };
        weight * self.rows[row].weight.sqrt()
    }

    /// The largest share that some fields have in any equation. A pressure has little in a short time window.
    fn say(&self, scales: &[f64], counts: impl Fn(usize) -> bool) -> f64 {
        let share = |row: usize| {
            self.gains.size(row, |field| if counts(field) { scales[field] } else { 0.0 }) / self.size(row, scales)
        };
        self.interior().map(share).filter(|share| share.is_normal()).reduce(f64::max).unwrap_or(1.0)
    }

    /// How many times its residual an error may be, in the field that has the least say.
    pub fn amplification(&self, scales: &[f64]) -> f64 {
        (0..scales.len()).map(|field| AMPLE_SAY / self.say(scales, |other| other == field)).fold(1.0, f64::max)
    }

    fn interior(&self) -> impl Iterator<Item = usize> {
        (0..self.rows.len()).filter(|&row| self.system.is_interior(self.rows[row]))
    }

    /// Breaking the condition in the thinnest layer that the mesh can hold must cost more than keeping it.
    fn face_weight(&self, row: usize, axis: AxisId, plain: f64, scales: &[f64], loss: &GridLoss) -> f64 {
        let (nodes, is_initial) = (&loss.nodes[axis], self.system.is_marched(axis));
        let places = self.terms[row].iter().filter_map(|(probe, _)| nodes.place(probe.actions[axis]));
        let pieces = places.map(|x| &nodes.basis.pieces[nodes.basis.locate(x)]);
        let Some(piece) = pieces.argmax(|piece| finest(piece)) else { return plain };
        let needed = |wavenumber: f64, mut others: Vec<f64>| {
            let mut wavenumbers = self.longest.clone();
            (wavenumbers[axis], others[axis]) = (wavenumber, wavenumber);
            let growth = self.interior().map(|other| self.symbol(other, &others, scales) / self.size(other, scales));
            let layer = nodes.emphasis(piece) / (wavenumber * nodes.basis.length()).sqrt();
            let needed = growth.fold(1.0, f64::max) * layer / self.symbol(row, &wavenumbers, scales);
            if needed.is_finite() { needed } else { 0.0 }
        };
        // Otherwise stiff modes of an initial value would vanish without a trace.
        let finest_of = |nodes: &Nodes| nodes.basis.pieces.iter().map(finest).fold(0.0, f64::max);
        let others = if is_initial { loss.nodes.iter().map(finest_of).collect() } else { self.longest.clone() };
        let margin = if is_initial { INITIAL_MARGIN } else { FACE_MARGIN };
        let heaviest = HEAVIEST * needed(PI / piece.width(), self.longest.clone());
        (margin * needed(finest(piece), others)).min(heaviest).max(margin * plain)
    }

    /// The length over which a field's highest derivative along an axis balances the next lower one.
    pub fn layer(&self, axis: AxisId) -> Option<f64> {
        let is_plain =
            |probe: &Probe| probe.actions.iter().enumerate().all(|(a, act)| a == axis || *act == Action::default());
        let mut widths = Vec::new();
        for terms in
            self.terms.iter().zip(self.rows).filter(|(_, row)| self.system.is_interior(row)).map(|(terms, _)| terms)
        {
            let plain = || terms.iter().filter(|(probe, _)| is_plain(probe));
            let order = |probe: &Probe| probe.actions[axis].order;
            let Some((top, steep)) = plain().max_by_key(|(probe, _)| order(probe)) else { continue };
            let next = plain().filter(|(probe, _)| probe.field == top.field && order(probe) + 1 == order(top));
            widths.extend(next.map(|(_, slope)| steep / slope));
        }
        widths.into_iter().filter(|width| width.is_normal()).reduce(f64::min)
    }
}
