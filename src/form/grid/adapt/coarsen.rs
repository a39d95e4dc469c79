//! Lowers and merges one axis's pieces between time windows, where a front has passed.

use crate::basis::{Basis, GRADING, Piece, Refiner, Spectrum};
use crate::expr::AxisId;
use crate::form::grid::local::Window;
use crate::form::grid::system::{Role, Row, System};
use crate::linalg;
use crate::loss::grid::Arrays;

/// A piece is made coarser only if its tail then stays under this share of the target.
const SLACK: f64 = 0.1;

/// The mesh for the next time window, from the `state` at this one's end: finer where a tail is about to pass the
/// target, coarser where a front has passed.
pub fn followed(system: &System, state: &Arrays, window: &Window) -> Vec<Basis> {
    let target = window.target.max(window.unsolved);
    let next = |(axis, basis): (AxisId, &Basis)| match system.is_marched(axis) {
        true => basis.clone(),
        false => Follower { system, axis, refiner: system.refiner(axis, basis.pieces.len(), target) }
            .followed(state, &window.scales),
    };
    state.bases.iter().enumerate().map(next).collect()
}

struct Follower<'a> {
    system: &'a System<'a>,
    axis: AxisId,
    refiner: Refiner<'a>,
}

impl Follower<'_> {
    fn followed(&self, state: &Arrays, scales: &[f64]) -> Basis {
        let spectra = state.spectra(scales, self.axis);
        if spectra.iter().any(|spectrum| spectrum.tail() > 0.7 * self.refiner.target) {
            return Refiner { target: self.refiner.target / 2.0, ..self.refiner }
                .refined(&spectra, 0.4 * self.refiner.target);
        }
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
                && let Some(merged) = self.merged(state, scales, &spectra, pieces[index], pieces[index + 1])
            {
                pieces.splice(index..index + 2, [merged]);
            }
            index += 1;
        }
        Basis { pieces }
    }

    /// The degree that data need around a place, if they act at all times.
    fn lasting_degree(&self, piece: &Piece) -> Option<usize> {
        let lasts = |row: &Row| {
            row.role == Role::Always && row.patch.data.as_ref().is_some_and(|(axes, _)| axes.contains(&self.axis))
        };
        let surveyed = &self.system.statement.survey.bases[self.axis];
        let around = &surveyed.pieces[surveyed.locate(piece.global(0.0))];
        let degree = (around.degree as f64 * (piece.width() / around.width()).min(1.0)).ceil() as usize;
        self.system.rows.iter().any(lasts).then_some(degree)
    }

    fn lowered(&self, spectrum: &Spectrum) -> Piece {
        let (piece, needed) = (spectrum.piece, spectrum.degree_for(SLACK * self.refiner.target));
        let needed = if piece.is_periodic() { (2 * needed).min(needed + 6) } else { needed };
        piece.with_degree(
            needed.max(self.refiner.least()).max(self.lasting_degree(&piece).unwrap_or(0)).min(piece.degree),
        )
    }

    fn merged(&self, state: &Arrays, scales: &[f64], spectra: &[Spectrum], low: Piece, high: Piece) -> Option<Piece> {
        let survey = &self.system.statement.survey;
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
            (on(&merged, pieces.clone()), (whole.width() / state.bases[self.axis].length()).sqrt());
        linalg::add_scaled(&mut error.values, -1.0, &on(state, pieces).values);
        let is_close =
            (0..state.fields()).all(|field| share * error.size(field) <= SLACK * self.refiner.target * scales[field]);
        let tail = share * merged.spectra(scales, self.axis)[0].tail();
        (is_close && tail <= SLACK * self.refiner.target).then_some(whole)
    }
}
