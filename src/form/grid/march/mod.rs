//! Goes through time in windows of adaptive length.

mod disturbance;
mod pace;

use super::adapt::{Setback, adapt};
use super::breakdown;
use super::local::{Context, SAFE_SHARE, Window};
use super::system::{March, Role, Row, System};
use crate::basis::{Basis, Piece};
use crate::diagnostic::Diagnostic;
use crate::expr::AxisId;
use crate::form::follow::Follower;
use crate::loss::grid::Arrays;
use crate::policy::Progress;
use disturbance::disturbed;
use pace::Pace;

/// A nonlinear march first tries this share of its span: a window that is far too long is slow to fail.
const FIRST_SHARE: f64 = 1.0 / 16.0;
/// That first try is dropped if one this many times as long would do.
const WORTH_RETRYING: f64 = 2.5;
/// A window is at most this many times as long as the last.
const MOST_GROWTH: f64 = 4.0;
/// A window keeps the last one's length, and so its preconditioner, unless this much more or less would do.
const STEADY: std::ops::Range<f64> = 0.95..1.2;
/// A stretch at which a series is as good as a polynomial.
const ENDLESS: f64 = 1e4;
/// However short a window is, it must resolve this much.
const LOOSEST: f64 = 0.01;

/// Hands each window to `accept` in turn, whose tails are about `target` over the whole span. `accept` never
/// feeds back, so it works beside the search for the next window, and the result is the same on any threads.
pub fn march(
    context: &mut Context,
    march: March,
    target: f64,
    accept: &mut (dyn FnMut(Window) + Send),
) -> Result<(), Setback> {
    let mut marcher = Marcher::new(context, march, target);
    let mut found = marcher.advance()?;
    while marcher.now != march.end {
        found = rayon::join(|| marcher.advance(), || accept(found)).0?;
    }
    accept(found);
    Ok(())
}

struct Marcher<'a, 'c> {
    context: &'c mut Context<'a>,
    march: March,
    target: f64,
    now: f64,
    /// When the data last jumped, or else the start.
    fresh_since: f64,
    /// The length and the mesh to try next.
    length: f64,
    bases: Vec<Basis>,
    before: Option<Window>,
    /// The sizes of the fields in the first window, against which a blow-up shows.
    initial_sizes: Option<Vec<f64>>,
    /// Each field's root mean square over the whole span, counting it as zero from now on.
    mean_sizes: Vec<f64>,
    pace: Pace,
}

impl<'a, 'c> Marcher<'a, 'c> {
    fn new(context: &'c mut Context<'a>, march: March, target: f64) -> Self {
        Self {
            march,
            target,
            now: march.start,
            fresh_since: march.start,
            length: march.span() * if context.system.is_linear { 1.0 } else { FIRST_SHARE },
            bases: context.system.first_bases(),
            before: None,
            initial_sizes: None,
            mean_sizes: vec![0.0; context.system.problem.fields.len()],
            pace: Pace::new(march.start),
            context,
        }
    }

    fn advance(&mut self) -> Result<Window, Setback> {
        let (system, march) = (self.context.system, self.march);
        let (window, end) = self.search()?;
        self.now = end;
        if system.statement.survey.breaks[march.axis].contains(&end) {
            self.fresh_since = end;
        }
        self.raise_floors(&window);
        let initial = self.initial_sizes.get_or_insert_with(|| window.scales.clone());
        let is_blowing_up =
            self.length < 1e-7 * (end - self.fresh_since).abs() && breakdown::growth(&window, initial) > 1e6;
        if is_blowing_up || self.pace.is_stuck(march, end, &window) {
            return Err(Setback::Stuck(None, breakdown::breakdown(system, Some(&window), Some(initial), end, None)));
        }

        let factor = window.stretch(march, window.target.max(window.unsolved)).clamp(0.5, MOST_GROWTH);
        self.length *= if STEADY.contains(&factor) { 1.0 } else { factor };
        self.length = self.length.min(SAFE_SHARE * window.growth.longest_window(march));
        self.bases = followed(system, &window.arrays.trace(march.axis, end, 0), &window);
        window.growth.resolve(&mut self.bases, march.span());
        self.context.control.report(Progress { stage: "marching", time: Some(end), estimate: Some(window.tail()) });
        let before = self.before.insert(window.clone());
        if window.growth.matters((march.end - end).abs()) {
            before.arrays = disturbed(&window, march, self.target);
        }
        Ok(window)
    }

    /// Shortens the next window until it is resolved. Returns it with the time that it reaches.
    fn search(&mut self) -> Result<(Window, f64), Setback> {
        let (system, march, now) = (self.context.system, self.march, self.now);
        let (degree, mut longer) = (time_degree(system, march, self.target), None::<Window>);
        let mut is_probing = self.before.is_none() && !system.is_linear;
        loop {
            self.context.control.report(Progress { stage: "marching", time: Some(now), estimate: None });
            let end = window_end(system, march, now, self.length, degree);
            self.length = (end - now).abs();
            self.bases[march.axis] = Piece::arc(now.min(end), now.max(end), degree).into();
            let (guess, allowed, mut latest) = (self.guess(longer.as_ref())?, self.allowed(end), None);
            match adapt(self.context, guess, self.before.as_ref().map(|last| &last.arrays), allowed, &mut latest) {
                Ok(window) if std::mem::take(&mut is_probing) && self.could_lengthen(&window, end) => {
                    self.length *= window.stretch(march, self.target).min(1.0 / FIRST_SHARE);
                    self.learn(&window);
                    continue;
                }
                Ok(window) => return Ok((window, end)),
                Err(Setback::Shorten(factor, fault)) => {
                    let slow = longer.as_ref().zip(latest.as_ref()).and_then(|both| self.measured_stretch(both.into()));
                    self.shorten(slow.map_or(factor, |slow| slow.min(factor)), fault)?;
                }
                Err(Setback::Stuck(_, cause)) => {
                    return Err(Setback::Stuck(None, breakdown::at_time(system, cause, now)));
                }
                Err(other) => return Err(other),
            }
            latest.iter().for_each(|tried| self.learn(tried));
            (longer, is_probing) = (latest.filter(|tried| tried.tail() < LOOSEST), false);
        }
    }

    fn could_lengthen(&self, window: &Window, end: f64) -> bool {
        let (system, degree) = (self.context.system, window.spectra[self.march.axis][0].piece.degree);
        let length = self.length * window.stretch(self.march, self.target);
        (window_end(system, self.march, self.now, length, degree) - self.now) / (end - self.now) > WORTH_RETRYING
    }

    /// From a `longer` attempt at this window, or else from the last window's trend.
    fn guess(&self, longer: Option<&Window>) -> Result<Arrays, Diagnostic> {
        let (axis, bases) = (self.march.axis, &self.bases);
        Ok(match (longer, &self.before) {
            (Some(longer), _) => longer.arrays.transferred(bases),
            (None, Some(last)) => {
                // A series repeats itself soon after its window, unless its period is made far longer.
                let mut endless = last.arrays.bases.clone();
                endless[axis].pieces[0].stretch = ENDLESS;
                let series = last.arrays.transferred(&endless);
                let spectrum = series.spectra(&last.scales, axis).swap_remove(0);
                let trusted = spectrum.trusted_beyond(self.length / spectrum.piece.width());
                series.continued(axis, bases[axis].pieces[0], self.now, trusted).transferred(bases)
            }
            (None, None) => self.context.system.first_guess(bases.clone())?,
        })
    }

    /// The tail for a window that reaches to `end`. Where data conflict or jump, the first instants cannot be
    /// resolved. If the equations smooth, what goes wrong there counts only for as long as it lasts.
    fn allowed(&self, end: f64) -> f64 {
        let brevity = 0.25 * self.march.span() / (end - self.fresh_since).abs();
        if self.march.smooths { (self.target * brevity.sqrt()).min(LOOSEST).max(self.target) } else { self.target }
    }

    /// Towards a singular start the error falls far more slowly than the degree promises. Two attempts on one
    /// mesh show its true order, and so how much shorter the window must be.
    fn measured_stretch(&self, attempts: [&Window; 2]) -> Option<f64> {
        let [longer, shorter] = attempts.map(|each| each.time_error(self.march) / each.target);
        let lengths = attempts.map(|each| each.arrays.bases[self.march.axis].length());
        let order = (longer / shorter).ln() / (lengths[0] / lengths[1]).ln();
        let is_same_mesh = attempts[0].arrays.values.len() == attempts[1].arrays.values.len();
        (is_same_mesh && order > 0.0).then(|| shorter.powf(-1.0 / order).max(0.1))
    }

    fn shorten(&mut self, factor: f64, fault: Option<Diagnostic>) -> Result<(), Setback> {
        self.length *= factor;
        if factor < 0.5 {
            // Preconditioners that failed over a long time may do well over a short one.
            self.context.strategy = Default::default();
        }
        let (now, age) = (self.now, (self.now - self.fresh_since).abs());
        if self.length >= (1e-13 * now.abs()).max(1e-12 * age).max(1e-20 * self.march.span()) {
            return Ok(());
        }
        let (before, initial) = (self.before.as_ref(), self.initial_sizes.as_deref());
        Err(Setback::Stuck(None, breakdown::breakdown(self.context.system, before, initial, now, fault)))
    }

    /// Keeps the mesh of an attempt that was too long.
    fn learn(&mut self, tried: &Window) {
        self.bases.clone_from(&tried.arrays.bases);
        if self.before.is_none() && !self.context.follows_decay {
            // A field that grows from nothing is judged by what the data are about to make of it.
            let expected = self.context.first_scales.iter().flatten().zip(&tried.scales);
            for (floor, (first, tried)) in self.context.floors.iter_mut().zip(expected) {
                *floor = floor.max(0.1 * first.min(*tried));
            }
        }
    }

    /// A field that has decayed needs no more digits than its share of the whole solution.
    fn raise_floors(&mut self, window: &Window) {
        let share = (self.length / self.march.span()).sqrt();
        for (field, (mean, floor)) in self.mean_sizes.iter_mut().zip(&mut self.context.floors).enumerate() {
            *mean = mean.hypot(share * window.arrays.size(field));
            *floor = floor.max(if self.context.follows_decay { 0.0 } else { *mean });
        }
    }
}

/// Long windows of high degree pay where each costs one linear solve, or has no space to resolve.
fn time_degree(system: &System, march: March, target: f64) -> usize {
    let digits = -target.log10();
    let degree =
        if system.is_linear || system.problem.axes.len() == 1 { 0.75 * digits + 2.0 } else { 0.45 * digits + 0.5 };
    (degree.round() as usize).clamp(3, 12).max(system.least_degree(march.axis) + 1)
}

/// Divides evenly what is left of the piece of time on which the data are resolved.
fn window_end(system: &System, march: March, now: f64, length: f64, degree: usize) -> f64 {
    let (surveyed, is_forward) = (&system.statement.survey.bases[march.axis], march.start < march.end);
    let piece = &surveyed.pieces[surveyed.locate(if is_forward { now } else { now.next_down() })];
    let limit = if is_forward { piece.high } else { piece.low };
    let longest = piece.width() * (2.0 * degree as f64 / piece.degree as f64).min(1.0);
    let count = ((limit - now).abs() / length.min(longest) - 1e-6).ceil();
    if count <= 1.0 { limit } else { now + (limit - now) / count }
}

/// The mesh for the next time window, from the `state` at this one's end.
fn followed(system: &System, state: &Arrays, window: &Window) -> Vec<Basis> {
    let next = |(axis, basis): (AxisId, &Basis)| {
        let lasts = |row: &Row| {
            row.role == Role::Always && row.patch.data.as_ref().is_some_and(|(axes, _)| axes.contains(&axis))
        };
        let (statement, has_lasting_data) = (&system.statement, system.rows.iter().any(lasts));
        let refiner = system.refiner(axis, basis.pieces.len(), window.target.max(window.unsolved));
        let follower = Follower { statement, axis, refiner, has_lasting_data, least_share: 0.0, leniency: 1.0 };
        if system.is_marched(axis) { basis.clone() } else { follower.followed(state, &window.scales) }
    };
    state.bases.iter().enumerate().map(next).collect()
}
