//! Lets one axis's pieces follow a front through time: refines ahead of it, and lowers and merges behind it.

use crate::basis::{Basis, GRADING, Piece, Refiner, Spectrum};
use crate::expr::AxisId;
use crate::linalg;
use crate::loss::grid::Arrays;
use crate::statement::Statement;

/// A piece is made coarser only if its tail then stays under this share of the target.
const SLACK: f64 = 0.1;

/// The errors of a piece with this share of the axis are slow to diffuse away.
const WIDE: f64 = 0.1;

pub struct Follower<'a> {
    pub statement: &'a Statement<'a>,
    pub axis: AxisId,
    pub refiner: Refiner<'a>,
    /// Whether data that vary along the axis act at all times.
    pub has_lasting_data: bool,
    /// No piece counts for less than this share of the axis.
    pub least_share: f64,
    /// The target has been raised by this factor for a young layer, which only narrow pieces may use.
    pub leniency: f64,
}

impl Follower<'_> {
    /// The next mesh: finer where a tail is about to pass the target, or else coarser where a front has passed.
    pub fn followed(&self, state: &Arrays, scales: &[f64]) -> Basis {
        let spectra = self.spectra(state, scales);
        self.refined(&spectra).unwrap_or_else(|| self.coarsened(state, scales, &spectra))
    }

    /// The share that a piece with this share of the axis counts for.
    fn counted(&self, share: f64) -> f64 {
        (share * (self.leniency / (WIDE / share).sqrt().clamp(1.0, self.leniency)).powi(2)).max(self.least_share)
    }

    pub fn spectra(&self, state: &Arrays, scales: &[f64]) -> Vec<Spectrum> {
        let length = state.bases[self.axis].length();
        let widened = |spectrum: Spectrum| {
            let share = self.counted(spectrum.piece.width() / length);
            spectrum.widened(share, length)
        };
        state.spectra(scales, self.axis).into_iter().map(widened).collect()
    }

    /// The part of a tail that may last.
    pub fn lasting(&self, spectrum: &Spectrum) -> f64 {
        let share = spectrum.piece.width() / self.statement.problem.axes[self.axis].length();
        spectrum.tail() * (share / self.counted(share) * (share / WIDE).min(1.0)).sqrt()
    }

    /// `None` unless a tail is about to pass the target.
    pub fn refined(&self, spectra: &[Spectrum]) -> Option<Basis> {
        let (target, ahead) = (self.refiner.target, Refiner { target: self.refiner.target / 2.0, ..self.refiner });
        (Spectrum::worst(spectra) > 0.7 * target).then(|| ahead.refined(spectra, 0.4 * target))
    }

    pub fn coarsened(&self, state: &Arrays, scales: &[f64], spectra: &[Spectrum]) -> Basis {
        let mut pieces: Vec<Piece> = spectra.iter().map(|spectrum| self.lowered(spectrum)).collect();
        // Each change costs a new preconditioner, so small gains wait.
        if 8 * pieces.iter().map(Piece::size).sum::<usize>() > 7 * state.bases[self.axis].size() {
            pieces = state.bases[self.axis].pieces.clone();
        }
        let mut index = 0;
        while index + 1 < pieces.len() {
            // A wide piece right beside a narrow one would be the next to fail.
            let width = pieces[index + 1].high - pieces[index].low;
            let neighbours = [index.checked_sub(1), Some(index + 2)].map(|other| pieces.get(other?));
            if neighbours.iter().flatten().all(|other| GRADING * width <= 1.01 * other.width())
                && let Some(merged) = self.merged(state, scales, spectra, pieces[index], pieces[index + 1])
            {
                pieces.splice(index..index + 2, [merged]);
            }
            index += 1;
        }
        Basis { pieces }
    }

    /// The degree that data need around a place, if they act at all times.
    fn lasting_degree(&self, piece: &Piece) -> Option<usize> {
        let surveyed = &self.statement.survey.bases[self.axis];
        let around = &surveyed.pieces[surveyed.locate(piece.global(0.0))];
        let degree = (around.degree as f64 * (piece.width() / around.width()).min(1.0)).ceil() as usize;
        self.has_lasting_data.then_some(degree)
    }

    fn lowered(&self, spectrum: &Spectrum) -> Piece {
        let (piece, needed) = (spectrum.piece, spectrum.degree_for(SLACK * self.refiner.target));
        let needed = if piece.is_periodic() { (2 * needed).min(needed + 6) } else { needed };
        piece.with_degree(
            needed.max(self.refiner.least()).max(self.lasting_degree(&piece).unwrap_or(0)).min(piece.degree),
        )
    }

    fn merged(&self, state: &Arrays, scales: &[f64], spectra: &[Spectrum], low: Piece, high: Piece) -> Option<Piece> {
        let survey = &self.statement.survey;
        let is_surveyed = survey.bases[self.axis].pieces.iter().any(|piece| piece.high == low.high);
        let is_fixed =
            survey.breaks[self.axis].contains(&low.high) || (is_surveyed && self.lasting_degree(&low).is_some());
        let parts = || spectra.iter().filter(|spectrum| (low.low..high.high).contains(&spectrum.piece.low));
        let needed: usize = parts().map(|spectrum| spectrum.degree_for(SLACK * self.refiner.target)).sum();
        let whole = Piece::arc(low.low, high.high, needed.min(12).max(self.refiner.least() + 1));
        if is_fixed || needed > 16 {
            return None;
        }
        let on = |arrays: &Arrays, pieces: Vec<Piece>| {
            let mut bases = state.bases.clone();
            bases[self.axis] = Basis { pieces };
            arrays.transferred(&bases)
        };
        let (merged, pieces) = (on(state, vec![whole]), parts().map(|spectrum| spectrum.piece).collect::<Vec<_>>());
        let (mut error, share) =
            (on(&merged, pieces.clone()), self.counted(whole.width() / state.bases[self.axis].length()).sqrt());
        linalg::add_scaled(&mut error.values, -1.0, &on(state, pieces).values);
        let is_close =
            (0..state.fields()).all(|field| share * error.size(field) <= SLACK * self.refiner.target * scales[field]);
        let tail = share * merged.spectra(scales, self.axis)[0].tail();
        (is_close && tail <= SLACK * self.refiner.target).then_some(whole)
    }
}
