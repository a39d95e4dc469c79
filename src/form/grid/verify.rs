//! Solves each window again with everything raised and the loss integrated exactly.
//!
//! The finer windows start from each other, so their distance from the first ones includes the error that is
//! carried along, and its growth. They are the result; that distance is the estimate.

use super::adapt::SOLVER_SHARE;
use super::local::{Context, Local, Window};
use super::system::{Role, Row, System};
use crate::basis::{Basis, Spectrum};
use crate::diagnostic::Span;
use crate::loss::grid::Arrays;
use crate::model::Solution;
use crate::policy::{Cause, Control};

/// Compression may lose this share of the tail.
const COMPRESSION: f64 = 1e-3;
/// A residual under this may be rounding in a high derivative, so it is no conflict even if it stays.
const LEAST_CONFLICT: f64 = 1e-9;

pub struct Verifier<'a> {
    pub context: Context<'a>,
    /// The first solution and the finer one.
    pub solutions: [Solution; 2],
    /// The finer solution's last window.
    pub last: Option<Window>,
    /// The first solution's last window.
    pub coarse: Option<Window>,
    /// Whether a finer window could not be solved. Then the rest are copies, and prove nothing.
    pub has_failed: bool,
    /// The finer solution's tails and unsolved errors, as a root mean square over time.
    pub tail: f64,
    /// The first solution's largest tail.
    pub coarse_tail: f64,
    /// The relative error of the solutions' low-rank forms.
    pub compression: f64,
    /// The two solutions' tails in space, over the targets.
    space_tails: [f64; 2],
    /// For each row of the system, its imbalance in the two solutions, as a mean of roots over time.
    imbalances: Vec<[f64; 2]>,
}

impl<'a> Verifier<'a> {
    pub fn new(system: &'a System, control: &'a Control) -> Self {
        let (context, imbalances) = (Context::new(system, control, true), vec![[0.0; 2]; system.rows.len()]);
        Self {
            context,
            solutions: Default::default(),
            last: None,
            coarse: None,
            has_failed: false,
            tail: 0.0,
            coarse_tail: 0.0,
            compression: 0.0,
            space_tails: [0.0; 2],
            imbalances,
        }
    }

    pub fn accept(&mut self, coarse: Window) {
        let fine = if self.has_failed { None } else { self.solve_finer(&coarse) };
        self.has_failed = fine.is_none();
        let fine = fine.unwrap_or_else(|| coarse.clone());
        let system = self.context.system;
        let share = system.march.map_or(1.0, |m| fine.arrays.bases[m.axis].length() / m.span());
        self.tail = self.tail.hypot(share.sqrt() * fine.tail()).max(share.sqrt() * fine.unsolved);
        if let Some(march) = system.march {
            // Unless it is damped, a wave that one window loses is missing from all the rest.
            self.tail = self.tail.max(fine.time_error(march) * if march.smooths { share.sqrt() } else { 1.0 });
        }
        for (tail, window) in self.space_tails.iter_mut().zip([&coarse, &fine]) {
            let spectra = window.spectra.iter().enumerate().filter(|(axis, _)| !system.is_marched(*axis));
            *tail = tail.hypot(
                share.sqrt() * Spectrum::worst(spectra.flat_map(|(_, spectra)| spectra)) / window.target.max(1e-13),
            );
        }
        let applies = |role| role == Role::Always || (role == Role::Initial) == self.last.is_none();
        let rows = self.imbalances.iter_mut().zip(&system.rows).filter(|(_, row)| applies(row.role));
        for (index, (sums, row)) in rows.enumerate().filter(|(_, (_, row))| !matches!(row.role, Role::Carried { .. })) {
            for (sum, window) in sums.iter_mut().zip([&coarse, &fine]) {
                *sum += window.imbalances[index].sqrt() * if row.role == Role::Initial { 1.0 } else { share };
            }
        }
        // A report may be a faint part of its field.
        let tail = if system.problem.reports.is_empty() { coarse.target } else { coarse.target.min(coarse.tail()) };
        let compression = (COMPRESSION * tail).clamp(f64::EPSILON, 1e-10);
        (self.coarse_tail, self.compression) = (self.coarse_tail.max(coarse.tail()), self.compression.max(compression));
        for (solution, window) in self.solutions.iter_mut().zip([&coarse, &fine]) {
            solution.windows.push(window.arrays.compressed(compression));
        }
        (self.last, self.coarse) = (Some(fine), Some(coarse));
    }

    fn solve_finer(&mut self, coarse: &Window) -> Option<Window> {
        let before: Option<&Arrays> = self.last.as_ref().map(|last| &last.arrays);
        let bases = raised(self.context.system, coarse);
        self.context.floors.clone_from(&coarse.scales);
        (self.context.amplification, self.context.square) = (coarse.amplification, coarse.square);
        self.context.strategy.learn(&coarse.experience);
        let mut local = Local::new(&mut self.context, coarse.arrays.transferred(&bases), before)?;
        local.must_move = true;
        let stop = local.solve(0.2 * SOLVER_SHARE * coarse.target, 5);
        Some(Window::of(&local, coarse.target, stop)).filter(|fine| fine.unsolved.is_finite())
    }

    /// What the check multiplied the tails in space by. Far below the target they are the iteration's noise, and
    /// above this ratio they are near a singular point, where they understate the gain.
    pub fn contraction(&self) -> f64 {
        let [coarse, fine] = self.space_tails;
        (fine / coarse.max(SOLVER_SHARE)).min(0.7)
    }

    /// The errors that the two solutions may share.
    pub fn shared(&self, tolerance: f64) -> Vec<(Cause, f64)> {
        let persistent = self.persistent(tolerance.max(LEAST_CONFLICT));
        let residuals = persistent.into_iter().map(|(span, imbalance)| (Cause::Residual(span), imbalance));
        residuals.chain([(Cause::Resolution, self.tail)]).collect()
    }

    /// The finer solution's largest residual, relative to the terms of its row.
    pub fn residual(&self) -> f64 {
        self.imbalances.iter().map(|sums| sums[1].powi(2)).fold(0.0, f64::max)
    }

    /// The rows whose residual is above `least`, and has barely changed with the finer mesh.
    fn persistent(&self, least: f64) -> Vec<(Span, f64)> {
        let system = self.context.system;
        // One equation for each field can always be followed in time.
        let interior = system.rows.iter().filter(|row| system.is_interior(row) && !row.is_masked).count();
        let is_free =
            |row: &Row| system.march.is_some() && interior <= system.problem.fields.len() && system.evolves(row);
        let rows = self.imbalances.iter().map(|sums| sums.map(|sum| sum * sum)).zip(&system.rows);
        let persists = |[coarse, fine]: [f64; 2]| fine > least && (0.8..1.25).contains(&(fine / coarse));
        rows.filter(|(both, row)| persists(*both) && !is_free(row)).map(|(both, row)| (row.span, both[1])).collect()
    }
}

fn raised(system: &System, window: &Window) -> Vec<Basis> {
    let is_point = window.hot_spots.iter().filter(|places| !places.is_empty()).count() > 1;
    let raise = |(axis, spectra): (usize, &Vec<Spectrum>)| {
        // One more frequency is worth a digit in a short window, and in the middle of a graded mesh.
        let gain = |spectrum: &Spectrum| match spectrum.piece.degree {
            degree if system.is_marched(axis) => (degree / 4).max(1),
            degree if spectra.len() > 2 && window.spectra.len() > 1 && spectrum.decay() < 0.25 => (degree / 8).max(1),
            degree => (degree / 4).max(2),
        };
        let hot_spots = if is_point { &window.hot_spots[axis][..] } else { &[] };
        match system.is_marched(axis) {
            true => spectra[0].piece.with_degree(spectra[0].piece.degree + gain(&spectra[0])).into(),
            false => system.refiner(axis, spectra.len(), window.target).raised(spectra, hot_spots, gain),
        }
    };
    window.spectra.iter().enumerate().map(raise).collect()
}

/// The same solution on a mesh graded further towards the singularities where its loss gathers, if it has any.
/// Their residual pollutes the solution everywhere, far above what the tails show.
pub fn deepened(system: &System, window: &Window, excess: f64) -> Option<Arrays> {
    let levels = (excess.ln() / 4f64.ln()).clamp(2.0, 4.0) as usize;
    let deepen = |(axis, places): (usize, &Vec<f64>)| {
        let basis = &window.arrays.bases[axis];
        system.refiner(axis, basis.pieces.len(), window.target).deepened(basis, places, levels)
    };
    let bases: Vec<Basis> = window.hot_spots.iter().enumerate().map(deepen).collect();
    let changed = bases.iter().zip(&window.arrays.bases).filter(|(new, old)| new != old).count();
    (changed > 1).then(|| window.arrays.transferred(&bases))
}
