//! One run through time: samples a stepper window by window, and shortens a window until its series converges.

use super::method::{Goal, Halt, Method, Sample, Stepper};
use super::window::Window;
use crate::basis::Piece;
use crate::model::{Solution, State};
use crate::statement::{Evolution, Leg};

/// The tail of a window in time, and what storing it may drop, as shares of the accuracy.
const TAIL: f64 = 0.25;
const DROPPED: f64 = 0.02;
/// A tail within this factor of what is allowed, which falls by less than the second from degree to degree, is noise.
const NOISE: (f64, f64) = (3.0, 0.5);
/// Samples carry rounding errors of about this share.
const ROUNDING: f64 = 2e-15;
/// The first window's share of its leg. One that is too long may cost its steps again.
const FIRST_SHARE: f64 = 0.1;
/// The least and the most that a window's length is multiplied by.
const STRETCHES: (f64, f64) = (0.2, 3.0);
/// The next window aims this far below the tail allowed.
const MARGIN: f64 = 0.05;
/// Towards a breakdown windows shrink without end, so only this many follow it.
const LAST_WINDOWS: usize = 12;
/// Above so many coefficients in a sample, memory asks for a low degree in time.
const LARGE: usize = 1 << 20;

/// A solution as far as it got.
#[derive(Default)]
pub struct Run {
    pub solution: Solution,
    /// The root mean square over time of the tails in space and in time.
    pub tail: f64,
    /// The largest error of a step.
    pub defect: f64,
    /// The relative error of storing the windows.
    pub dropped: f64,
    pub unknowns: usize,
    pub evaluations: usize,
    pub halt: Option<Halt>,
}

/// `noise` is the share of each field by which the run is disturbed. `watch` sees each window, with the age at its end.
pub fn march(
    method: &dyn Method,
    evolution: &Evolution,
    goal: &Goal,
    noise: f64,
    watch: &dyn Fn(&State, f64),
    is_wanted: &dyn Fn() -> bool,
) -> Run {
    let run = Run { dropped: (DROPPED * goal.accuracy).max(f64::EPSILON), ..Run::default() };
    let mut stepper = match if is_wanted() { method.start(goal) } else { Err(Halt::Stopped) } {
        Ok(stepper) => stepper,
        Err(halt) => return Run { halt: Some(halt), ..run },
    };
    let mut march = March { stepper: stepper.as_mut(), evolution, goal, noise, watch, is_wanted, run, size: 0 };
    let halt = evolution.legs.iter().try_for_each(|&leg| march.leg(leg)).err();
    let mut run = march.run;
    if evolution.direction() < 0.0 {
        run.solution.windows.reverse();
    }
    Run { halt, evaluations: stepper.evaluations(), ..run }
}

struct March<'a> {
    stepper: &'a mut dyn Stepper,
    evolution: &'a Evolution,
    goal: &'a Goal,
    noise: f64,
    watch: &'a dyn Fn(&State, f64),
    is_wanted: &'a dyn Fn() -> bool,
    run: Run,
    /// The coefficients in the last sample.
    size: usize,
}

impl March<'_> {
    fn leg(&mut self, leg: Leg) -> Result<(), Halt> {
        self.stepper.restart(leg)?;
        let (mut age, mut length) = (leg.from, FIRST_SHARE * (leg.to - leg.from));
        let (mut event, mut breakdown) = (leg.to, None::<(Halt, usize)>);
        self.size = self.size.max(self.stepper.sample(age)?.arrays.values.len());
        let mut was_kept = true;
        self.stepper.commit(age, self.noise);
        while age < leg.to {
            (self.is_wanted)().then_some(()).ok_or(Halt::Stopped)?;
            length = length.min(self.evolution.longest_window(age));
            let end = age + (event - age) / ((event - age) / length - 0.01).ceil().max(1.0);
            let end = if event - end < 0.1 * length { event } else { end };
            match self.window(age, end, age == leg.from) {
                Ok((stretch, is_kept)) => {
                    // Where a shorter try has failed too, the cause is at the start, and yields slowly.
                    length = (end - age) * if is_kept || was_kept { stretch } else { stretch.min(STRETCHES.0) };
                    was_kept = is_kept;
                    if is_kept {
                        self.stepper.commit(end, self.noise * ((end - age) / self.evolution.span()).sqrt());
                        age = end;
                    }
                }
                Err(Halt::Event(at)) => event = at,
                Err(halt @ Halt::Breakdown(at, _)) if at > age && at < event => {
                    (event, breakdown) = (at, Some((halt, self.run.solution.windows.len() + LAST_WINDOWS)));
                }
                Err(halt) => return Err(halt),
            }
            match breakdown.take() {
                Some((halt, most)) if age >= event || self.run.solution.windows.len() >= most => return Err(halt),
                pending => breakdown = pending,
            }
            if age >= event {
                (event, length) = (leg.to, length.max(1e-3 * (age - leg.from)));
            }
        }
        Ok(())
    }

    /// Tries a window between two ages. Gives the factor on its length for the next try, and whether it was kept.
    fn window(&mut self, from: f64, to: f64, is_first: bool) -> Result<(f64, bool), Halt> {
        let (evolution, digits) = (self.evolution, -self.goal.accuracy.log10());
        let degree = ((4.0 + digits) as usize).clamp(6, if self.size > LARGE { 7 } else { 14 });
        let [first, last] = [from, to].map(|age| evolution.time(age));
        let piece = Piece::arc(first.min(last), first.max(last), degree);
        // The nodes are symmetric, so they serve for ages as well as for times.
        let (ages, rule) = (Piece { low: from, high: to, ..piece }, piece.rule(2 * degree));
        let mut work = Vec::new();
        let samples = rule.nodes.iter().map(|&node| {
            let sample = self.stepper.sample(ages.global(node));
            work.push(self.stepper.evaluations() as f64);
            sample
        });
        let mut samples = samples.collect::<Result<Vec<Sample>, Halt>>()?;
        // Past the last node there may still be an event.
        let Sample { arrays, leniency, .. } = self.stepper.sample(to)?;
        self.size = arrays.values.len();
        drop(arrays);
        if evolution.direction() < 0.0 {
            samples.reverse();
        }
        let in_space =
            samples.iter().zip(&rule.weights).map(|(it, weight)| weight * it.tail * it.tail).sum::<f64>().sqrt();
        let defect = samples.iter().map(|sample| sample.defect).fold(0.0, f64::max);
        let window = Window::new(evolution.axis, piece, samples);

        let (tail, share) = (window.spectrum.tail(), (to - from) / evolution.span());
        // Next to a singular instant no window converges, and a brief one counts for little.
        let brief = self.goal.accuracy / (1e3 * share.sqrt());
        let allowed = (TAIL * self.goal.accuracy * leniency).max(0.3 * in_space).max(ROUNDING);
        // The samples' times are rounded too, which shows where the fields change fast.
        let allowed =
            allowed.max(ROUNDING * window.spectrum.variation() * to.max(first.abs()).max(last.abs()) / (to - from));
        // Steps leave fast free waves of their own error's size, which are not worth following.
        let is_noise = tail <= NOISE.0 * allowed && window.spectrum.decay() > NOISE.1;
        let allowed = if is_noise { allowed.max(2.0 * tail) } else { allowed };
        let is_briefest = piece.width() < 1e-11 * first.abs().max(last.abs());
        let allowed = if is_first { allowed.max(1e-3 * brief) } else { allowed };
        let missed = if tail <= allowed { self.missed(&window, from, to)? } else { 0.0 };
        let is_kept = (tail <= allowed && missed <= NOISE.0 * allowed) || is_briefest || !tail.is_finite();
        if !is_kept && tail <= allowed {
            return Ok((STRETCHES.0, false));
        }
        // Where the steps grew shorter within the window, the next will have more detail still.
        let [early, late] =
            [work[degree] - work[0], work[2 * degree] - work[degree]].map(|count| count + piece.size() as f64);
        let stretch = stretch(&window, allowed) * if is_kept { (early / late).min(1.0) } else { 1.0 };
        // Slow decay in a first window is a singular start.
        let stretch =
            if is_first && !is_kept && window.spectrum.decay() > NOISE.1 { STRETCHES.0.powi(2) } else { stretch };
        if is_kept {
            let run = &mut self.run;
            (run.tail, run.defect) =
                (run.tail.hypot(share.sqrt() * window.spectrum.remainder().max(in_space)), run.defect.max(defect));
            run.unknowns += self.size * piece.size();
            let state = run.solution.windows.push_mut(window.stored(run.dropped));
            (self.watch)(state, to);
        }
        Ok((if is_kept { stretch.max(0.5) } else { stretch.min(0.7) }, is_kept))
    }

    /// The root mean square over a window of what it misses between its nodes, such as a very fast transient.
    fn missed(&mut self, window: &Window, from: f64, to: f64) -> Result<f64, Halt> {
        self.stepper.crowded(from, to).into_iter().try_fold(0.0, |all: f64, (age, duration)| {
            let local = self.evolution.direction() * ((age - from) - (to - age)) / (to - from);
            let Sample { arrays, tail, .. } = self.stepper.sample(age)?;
            Ok(all.hypot((window.distance(local, arrays) - tail).max(0.0) * (duration / (to - from)).sqrt()))
        })
    }
}

/// The factor on a window's length at which its tail would be well under `allowed`, if its nearest singularity is
/// beside it: the coefficients fall by the radius of the Bernstein ellipse.
fn stretch(window: &Window, allowed: f64) -> f64 {
    let spectrum = &window.spectrum;
    let (degree, variation) = (spectrum.piece.degree, spectrum.variation());
    if variation <= allowed {
        return STRETCHES.1;
    }
    // Below the tail that is allowed, the steps' own errors hide the trend.
    let (reached, size) = match spectrum.degree_for(allowed) {
        needed if needed < degree => (needed, allowed),
        _ => (degree, spectrum.tail()),
    };
    let distance = |fall: f64, degree: usize| (fall.ln().max(1e-3) / (2 * degree.max(2) - 2) as f64).sinh();
    let near = distance(variation / size, reached) / distance(variation / (MARGIN * allowed), degree);
    // A wave has no singularity, and needs degrees in proportion to the length.
    near.min((degree - 1) as f64 / (reached.max(2) - 1) as f64).clamp(STRETCHES.0, STRETCHES.1)
}
