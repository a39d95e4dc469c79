//! The sizes of the fields and the weights of the rows, so that units do not matter.
//!
//! A row's *symbol* at given wavenumbers is the size of its terms for waves as large as the fields. Divided by
//! its symbol at the longest waves, a residual is about the relative error that it causes.

use crate::basis::Piece;
use crate::expr::AxisId;
use crate::linalg::Extremes;
use crate::loss::grid::{Action, GridLoss, Nodes, Probe};
use crate::problem::FieldKind;
use crate::solve::grid::system::{Row, System};
use std::f64::consts::PI;

/// How far a face's condition outweighs the equations even for the finest waves. At 1, corners where the data
/// conflict spoil the faces; far above, rounding in the conditions slows the linear solver.
const FACE_MARGIN: f64 = 30.0;
/// Lower, so that where an initial value and a face conflict, the face wins.
const INITIAL_MARGIN: f64 = 1.0;
/// Rounding in a condition returns, times its squared weight, as an error in the solution. So no condition
/// outweighs the longest wave of its piece by more than this.
const HEAVIEST: f64 = 1e7;
/// A field under this share of the size that would balance the others is solved to that share's accuracy.
const NEGLIGIBLE_FIELD: f64 = 1e-3;
/// The same for a component of a flow, beside the others in its divergence.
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
        Self { system, rows, terms, longest: loss.nodes.iter().map(|nodes| PI / nodes.basis.length()).collect() }
    }

    fn symbol(&self, row: usize, wavenumbers: &[f64], scale: impl Fn(usize) -> f64) -> f64 {
        let term = |(probe, slope): &(Probe, f64)| {
            let powers = probe.actions.iter().zip(wavenumbers).map(|(action, k)| k.powi(action.order as i32));
            powers.fold(slope * scale(probe.field), |size, power| size * power)
        };
        self.terms[row].iter().map(term).sum()
    }

    /// The size of a row's terms for the longest waves, or 0 if no field moves it.
    pub fn size(&self, row: usize, scales: &[f64]) -> f64 {
        self.symbol(row, &self.longest, |field| scales[field])
    }

    /// Positive sizes for all fields, from their own `sizes` or, where those say nothing, from the rows'
    /// `residuals` and from the other fields.
    pub fn scales(&self, mut sizes: Vec<f64>, residuals: impl Fn(usize) -> f64) -> Vec<f64> {
        let fields = &self.system.problem.fields;
        // The two parts of a complex field share one size.
        for field in (0..sizes.len()).filter(|&field| fields[field].kind == FieldKind::RealPart) {
            let both = sizes[field].hypot(sizes[field + 1]);
            sizes[field..field + 2].fill(both);
        }
        // So do the components of a flow, or one that is zero would be held to the size of its own noise.
        for row in (0..self.rows.len()).filter(|&row| self.system.is_divergence(self.rows[row])) {
            let whole = self.symbol(row, &self.longest, |field| sizes[field]);
            for (Probe { field, .. }, _) in &self.terms[row] {
                let balancing = whole / self.symbol(row, &self.longest, |other| f64::from(other == *field));
                sizes[*field] =
                    sizes[*field].max(if balancing.is_finite() { LEAST_COMPONENT * balancing } else { 0.0 });
            }
        }
        let matching = |field: usize, wavenumbers: &[f64], rest: &dyn Fn(usize) -> f64| -> Vec<f64> {
            let own = |row: usize| self.symbol(row, wavenumbers, |other| f64::from(other == field));
            (0..self.rows.len()).map(|row| rest(row) / own(row)).filter(|size| size.is_normal()).collect()
        };
        // Over the whole box: in a short time window every coupling looks weak.
        let slowest: Vec<f64> = self.system.problem.axes.iter().map(|axis| PI / axis.length()).collect();
        let balancing = |field: usize, sizes: &[f64]| {
            let others = |row| self.symbol(row, &slowest, |other| if other == field { 0.0 } else { sizes[other] });
            matching(field, &slowest, &others).into_iter().reduce(f64::min).unwrap_or(0.0)
        };
        let mut scales = sizes.clone();
        for (field, scale) in scales.iter_mut().enumerate() {
            if *scale == 0.0 {
                *scale = matching(field, &self.longest, &residuals).into_iter().fold(0.0, f64::max);
            }
            if *scale > 0.0 {
                *scale = scale.max(NEGLIGIBLE_FIELD * balancing(field, &sizes));
            }
        }
        while let Some(last) = scales.iter().rposition(|scale| *scale == 0.0) {
            let found = (0..scales.len()).filter(|&field| scales[field] == 0.0).map(|f| (f, balancing(f, &scales)));
            let (field, scale) = found.clone().find(|(_, scale)| *scale > 0.0).unwrap_or((last, 1.0));
            scales[field] = scale;
        }
        scales
    }

    /// The factor on a row's residual.
    pub fn weight(&self, row: usize, scales: &[f64], loss: &GridLoss, residual: impl Fn() -> f64) -> f64 {
        let size = Some(self.size(row, scales)).filter(|size| size.is_normal());
        let plain = size.or_else(|| Some(residual()).filter(|size| size.is_normal())).map_or(1.0, f64::recip);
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
            self.symbol(row, &self.longest, |field| if counts(field) { scales[field] } else { 0.0 })
                / self.size(row, scales)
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
            let growth =
                self.interior().map(|other| self.symbol(other, &others, |f| scales[f]) / self.size(other, scales));
            let layer = nodes.emphasis(piece) / (wavenumber * nodes.basis.length()).sqrt();
            let needed = growth.fold(1.0, f64::max) * layer / self.symbol(row, &wavenumbers, |field| scales[field]);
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
