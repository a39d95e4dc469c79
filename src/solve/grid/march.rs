//! Goes through time in windows of adaptive length.

use super::adapt::{Setback, Window, adapt, stretch};
use super::diagnose;
use super::instability::{AIMED_GROWTH_TIMES, MOST_GROWTH_TIMES, SHORTEST_SHARE, disturbed};
use super::local::Context;
use super::refine::Refiner;
use super::system::{March, System};
use crate::basis::{Basis, Piece};
use crate::loss::grid::Arrays;
use crate::solve::Progress;

/// A window is at most this many times as long as the last.
const MOST_GROWTH: f64 = 4.0;
/// A window keeps the last one's length, and so its preconditioner, unless this much more or less would do.
const STEADY: std::ops::Range<f64> = 0.95..1.2;
/// However short a window is, it must resolve this much.
const LOOSEST: f64 = 0.01;

/// Without diffusion, a front that needs pieces this narrow is a shock.
const SHOCK: f64 = 1e-6;
/// A march is stuck if so many windows add only this share to the time covered.
const CRAWL: (usize, f64) = (100, 1e-4);

/// Hands each window to `accept` in turn, whose tails are about `target` over the whole span.
pub fn march(context: &mut Context, march: March, target: f64, accept: &mut dyn FnMut(Window)) -> Result<(), Setback> {
    let (system, March { axis, start, end, .. }) = (context.system, march);
    let (span, degree) = ((end - start).abs(), time_degree(system, march, target));
    let mut bases = system.first_bases();
    let (mut now, mut length, mut fresh_since) = (start, span, start);
    let (mut before, mut first_scales): (Option<Window>, _) = (None, None);
    let mut squares = vec![0.0; system.problem.fields.len()];
    let (mut attempt, mut pace) = (None, Pace::new(start));
    while now != end {
        context.control.report(Progress { stage: "marching", time: Some(now), estimate: None });
        let next = window_end(system, march, now, length, degree);
        length = (next - now).abs();
        bases[axis] = Piece::arc(now.min(next), now.max(next), degree).into();
        let guess = match &before {
            _ if let Some(longer) = attempt.take() => Arrays::transferred(&longer, &bases),
            Some(last) => last.arrays.trace(axis, now, 0).extended(axis, bases[axis].clone()).transferred(&bases),
            None => system.first_guess(bases.clone())?,
        };
        // Where data conflict or jump, the first instants cannot be resolved. If the equations smooth, what
        // goes wrong there counts only for as long as it lasts.
        let age = (next - fresh_since).abs();
        let allowed =
            if march.smooths { (target * (0.25 * span / age).sqrt()).min(LOOSEST).max(target) } else { target };
        let mut latest = None;
        let mut window = match adapt(context, guess, before.as_ref().map(|last| &last.arrays), allowed, &mut latest) {
            Ok(window) => window,
            Err(Setback::Shorten(factor, fault)) => {
                length *= factor;
                if length < (1e-13 * now.abs()).max(1e-12 * (now - fresh_since).abs()).max(1e-20 * span) {
                    let cause = diagnose::breakdown(system, before.as_ref(), first_scales.as_deref(), now, fault);
                    return Err(Setback::Stuck(None, cause));
                }
                if let Some(tried) = latest {
                    // A field that grows from nothing is judged by what the data are about to make of it.
                    let expected = context.first_scales.iter().flatten().zip(&tried.scales);
                    for (floor, (first, tried)) in
                        context.floors.iter_mut().zip(expected).filter(|_| before.is_none() && !context.follows_decay)
                    {
                        *floor = floor.max(0.1 * first.min(*tried));
                    }
                    bases.clone_from(&tried.arrays.bases);
                    attempt = (tried.tail() < LOOSEST).then_some(tried.arrays);
                }
                continue;
            }
            Err(Setback::Stuck(_, cause)) => return Err(Setback::Stuck(None, diagnose::at_time(system, cause, now))),
            Err(other) => return Err(other),
        };

        now = next;
        if system.survey.breaks[axis].contains(&now) {
            fresh_since = now;
        }
        let factor = stretch(&window, march, allowed.max(window.unsolved)).clamp(0.5, MOST_GROWTH);
        for (field, (square, floor)) in squares.iter_mut().zip(&mut context.floors).enumerate() {
            *square = f64::hypot(*square, window.arrays.size(field) * (length / span).sqrt());
            *floor = floor.max(if context.follows_decay { 0.0 } else { *square });
        }
        let first: &Vec<f64> = first_scales.get_or_insert_with(|| window.scales.clone());
        let is_blowing_up = length < 1e-7 * (now - fresh_since).abs() && diagnose::growth(&window, first) > 1e6;
        if is_blowing_up || pace.is_stuck(march, now, &window) {
            return Err(Setback::Stuck(None, diagnose::breakdown(system, Some(&window), Some(first), now, None)));
        }
        length *= if STEADY.contains(&factor) { 1.0 } else { factor };
        length = length.min((AIMED_GROWTH_TIMES / window.growth_rate).max(SHORTEST_SHARE * span));
        bases = followed(system, &window.arrays.trace(axis, now, 0), &window);
        context.control.report(Progress { stage: "marching", time: Some(now), estimate: Some(window.tail()) });
        accept(window.clone());
        if window.growth_rate * (end - now).abs() > MOST_GROWTH_TIMES / 2.0 {
            window.arrays = disturbed(&window.arrays, march, &window.scales, target);
        }
        before = Some(window);
    }
    Ok(())
}

/// Watches the lengths of the windows.
struct Pace {
    /// The windows since the last milestone, and its time.
    count: usize,
    milestone: f64,
}

impl Pace {
    fn new(start: f64) -> Self {
        Self { count: 0, milestone: start }
    }

    /// Whether the windows crawl, as they do where a solution chatters or steepens into a shock.
    fn is_stuck(&mut self, march: March, now: f64, window: &Window) -> bool {
        let share =
            |basis: &Basis| basis.pieces.iter().map(Piece::width).fold(f64::INFINITY, f64::min) / basis.length();
        let is_brief = window.arrays.bases[march.axis].length() < 1e-3 * (now - march.start).abs();
        let is_shock = !march.smooths && is_brief && window.arrays.bases.iter().any(|basis| share(basis) < SHOCK);
        self.count = (self.count + 1) % CRAWL.0;
        let covered = (self.count == 0).then(|| (now - std::mem::replace(&mut self.milestone, now)).abs());
        is_shock || covered.is_some_and(|covered| covered < CRAWL.1 * (now - march.start).abs())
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
    let (surveyed, is_forward) = (&system.survey.bases[march.axis], march.start < march.end);
    let piece = &surveyed.pieces[surveyed.locate(if is_forward { now } else { now.next_down() })];
    let limit = if is_forward { piece.high } else { piece.low };
    let longest = piece.width() * (2.0 * degree as f64 / piece.degree as f64).min(1.0);
    let count = ((limit - now).abs() / length.min(longest) - 1e-6).ceil();
    if count <= 1.0 { limit } else { now + (limit - now) / count }
}

fn followed(system: &System, state: &Arrays, window: &Window) -> Vec<Basis> {
    let next = |axis: usize| match system.is_marched(axis) {
        true => state.bases[axis].clone(),
        false => Refiner { system, axis, target: window.target.max(window.unsolved) }.followed(state, &window.scales),
    };
    (0..state.bases.len()).map(next).collect()
}
