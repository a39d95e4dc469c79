//! Takes Adams steps, and between them looks at the mesh and at the stiff coefficients.

use super::Exponential;
use super::resolution::{self, MOST_NODES, Resolution};
use super::sizes::Sizes;
use super::system::{Fields, System};
use crate::basis::Spectrum;
use crate::diagnostic::Diagnostic;
use crate::form::stepped::method::{Goal, Halt, Sample, Stepper};
use crate::integrate::adams::{self, Adams, Diagonal, Squares};
use crate::policy::diagnose;
use crate::statement::Leg;
use num_complex::Complex64;
use std::rc::Rc;

/// The error of a step, as a share of the accuracy; and the least that rounding allows.
const STEP_ERROR: f64 = 0.07;
const ROUNDING: f64 = 3e-16;
/// A start's layer is excused for this share of the span, up to this error.
const LAYER: f64 = 0.1;
const LOOSEST: f64 = 1e-2;
/// The most steps between two looks at the tails.
const UNSEEN_STEPS: usize = 8;
/// A step longer than this share of the span may outrun its mesh, so it can be taken again.
const LONG: f64 = 2e-3;
/// About the share of a window that lies before its first node.
const FIRST_NODE: f64 = 3e-3;
/// An aliased field's error is this many times its tail: the pressure of the Taylor-Green vortex showed 2.7.
const ALIASED: f64 = 3.0;
/// A stiff coefficient is renewed once it has moved by this share.
const STALE: f64 = 0.1;
/// Noise is weaker in modes that decay this many times within the span: they cannot grow, and their transient would
/// only have to be recorded.
const FLEETING: f64 = 1e3;
/// The pace is judged after so many steps. At a low order it is stability that holds them back, and an implicit method
/// is better once the span would take more steps than the second number in one axis, or the third in several.
const PACE: (usize, [f64; 2]) = (1000, [1e5, 3e6]);

/// All that a step changes.
#[derive(Clone)]
struct Point<'a> {
    system: Rc<System<'a>>,
    adams: Adams,
    sizes: Sizes,
    /// The stiff coefficients in the linear part, and what they add to each eigenvalue.
    coefficients: Vec<f64>,
    shift: Rc<Vec<f64>>,
    /// The last look: its age and its tail, and the steps until the next.
    look: (f64, f64, usize),
    steps: usize,
    /// The age at which the pace was last judged, and the attempts since with the sum of their orders.
    pace: (f64, usize, usize),
}

pub struct Steps<'a> {
    method: &'a Exponential<'a>,
    goal: Goal,
    resolution: Resolution,
    leg: Leg,
    now: Point<'a>,
    committed: Point<'a>,
    /// Where the last step began, if it was long.
    before: Option<Point<'a>>,
    /// The sample at the start of the leg, until the march has left it.
    first: Option<Sample>,
    /// The age whose rate the system found last, if that was at an accepted state.
    evaluated: Option<f64>,
    random: Option<fastrand::Rng>,
    evaluations: usize,
}

/// The system as Adams sees it.
struct Shifted<'s, 'a> {
    system: &'s System<'a>,
    shift: &'s [f64],
    sizes: &'s Sizes,
    time: &'s dyn Fn(f64) -> f64,
    allowed: f64,
    evaluations: &'s mut usize,
}

impl adams::System for Shifted<'_, '_> {
    fn rate(&mut self, age: f64, state: &[Complex64], out: &mut [Complex64]) {
        *self.evaluations += 1;
        self.system.rate((self.time)(age), state, out);
        subtract(self.shift, state, out);
    }

    fn judge(&mut self, rows: &[Squares]) -> [f64; 3] {
        self.sizes.relative(rows).map(|error| error / self.allowed)
    }

    fn clean(&mut self, state: &mut [Complex64]) {
        self.system.clean(state);
    }
}

fn subtract(shift: &[f64], state: &[Complex64], rate: &mut [Complex64]) {
    rate.iter_mut().zip(shift.iter().zip(state)).for_each(|(rate, (shift, state))| *rate -= shift * state);
}

fn diagonal(system: &System, shift: &[f64]) -> Diagonal {
    Diagonal::new(
        system
            .eigenvalues()
            .into_iter()
            .zip(shift.iter().chain(std::iter::repeat(&0.0)))
            .map(|(own, shift)| own + shift),
        system.feeds_back(),
    )
}

/// Takes the sizes of the fields, and gives the relative amplitude of each coefficient along each line.
fn measure(system: &System, state: &[Complex64], fields: &Fields, sizes: &mut Sizes) -> Vec<Vec<f64>> {
    let mesh = &system.mesh;
    let squares: Vec<Vec<Vec<f64>>> = fields.series.iter().map(|series| mesh.squares(series)).collect();
    sizes.measure(
        squares.iter().map(|lines| lines[0].iter().sum()),
        state.chunks(mesh.size).map(|row| mesh.mean_square(row)),
    );
    let mut amplitudes: Vec<Vec<f64>> = mesh.lines.iter().map(|line| vec![0.0; line.piece.size()]).collect();
    for (field, lines) in squares.iter().enumerate().filter(|(field, _)| sizes.scale(*field) != 0.0) {
        let scale = sizes.scale(field) / if system.is_aliased(field) { ALIASED } else { 1.0 };
        let both = amplitudes.iter_mut().flatten().zip(lines.iter().flatten());
        both.for_each(|(amplitude, square)| *amplitude = (square.sqrt() / scale).max(*amplitude));
    }
    amplitudes
}

impl<'a> Steps<'a> {
    pub fn new(method: &'a Exponential<'a>, goal: &Goal) -> Result<Self, Halt> {
        let (mut resolution, mut degrees) = Resolution::new(method, goal);
        let (evolution, leg) = (method.evolution, method.evolution.legs[0]);
        let time = evolution.time_within(&leg, 0.0);
        let (system, state, sizes) = loop {
            let system = method.system(&degrees, 0.0)?;
            let (state, mut sizes) =
                (system.initial(), Sizes::new(&method.split, &method.clusters, goal.follows_decay));
            let mut rate = state.clone();
            system.rate(time, &state, &mut rate);
            rate.iter().chain(&state).all(|entry| entry.is_finite()).then_some(()).ok_or(Halt::Unsuited)?;
            let fields = system.fields(time, &state);
            measure(&system, &state, &fields, &mut sizes);
            sizes.start(method.statement.problem, &method.split, evolution.span());
            let amplitudes = measure(&system, &state, &fields, &mut sizes);
            match resolution
                .revised(&system.mesh, &amplitudes, 1.0, false)
                .or_else(|| resolution.pumped(method, &system))
            {
                Some(finer) => degrees = finer,
                None => break (system, state, sizes),
            }
        };
        let coefficients: Vec<f64> =
            system.coefficients(time, &state).iter().map(|[low, high]| low.midpoint(*high)).collect();
        let (shift, mut evaluations) = (system.shift(&coefficients), 1);
        let mut shifted = Shifted {
            system: &system,
            shift: &shift,
            sizes: &sizes,
            time: &|_| time,
            allowed: 1.0,
            evaluations: &mut evaluations,
        };
        let adams = method.adams(&mut shifted, diagonal(&system, &shift), leg, state, system.is_quasilinear());
        let now = Point {
            system: system.into(),
            adams,
            sizes,
            coefficients,
            shift: shift.into(),
            look: (0.0, 0.0, 1),
            steps: 0,
            pace: (0.0, 0, 0),
        };
        let (goal, committed) = (goal.clone(), now.clone());
        Ok(Self {
            method,
            goal,
            resolution,
            leg,
            now,
            committed,
            before: None,
            first: None,
            evaluated: Some(0.0),
            random: None,
            evaluations,
        })
    }

    fn allowed(&self) -> f64 {
        (STEP_ERROR * self.goal.accuracy).max(ROUNDING)
    }

    /// Data that do not quite suit the walls start a layer that no mesh holds. If diffusion wipes it out, its error
    /// counts by the root of how briefly it lasts.
    fn leniency(&self, age: f64) -> f64 {
        let brevity = LAYER * self.method.evolution.span() / (age - self.leg.from);
        if self.now.system.diffuses_at_walls() {
            brevity.sqrt().min(LOOSEST / self.goal.accuracy).max(1.0)
        } else {
            1.0
        }
    }

    fn time(&self, age: f64) -> f64 {
        self.method.evolution.time_within(&self.leg, age)
    }

    fn with_adams<T>(&mut self, work: impl FnOnce(&mut Adams, &mut Shifted) -> T) -> T {
        let (allowed, leg, evolution) = (self.allowed(), self.leg, self.method.evolution);
        let (Point { system, adams, sizes, shift, .. }, evaluations) = (&mut self.now, &mut self.evaluations);
        work(
            adams,
            &mut Shifted { system, shift, sizes, time: &|age| evolution.time_within(&leg, age), allowed, evaluations },
        )
    }

    fn step(&mut self) -> Result<(), Halt> {
        self.now.look.2 = self.now.look.2.saturating_sub(1);
        if self.now.look.2 == 0 {
            self.look()?;
        }
        let (age, end) = (self.now.adams.time(), self.leg.to);
        self.before = (self.now.adams.step() > LONG * self.method.evolution.span()).then(|| self.now.clone());
        let longest = self.method.evolution.longest_step(age);
        loop {
            self.check_pace()?;
            if self.with_adams(|adams, system| adams.attempt(system, longest, end)) {
                break;
            }
        }
        self.evaluated = Some(self.now.adams.time());
        self.now.sizes.spend((self.now.adams.time() - age) / self.method.evolution.span());
        self.now.steps += 1;
        Ok(())
    }

    fn check_pace(&mut self) -> Result<(), Halt> {
        let (adams, span) = (&self.now.adams, self.method.evolution.span());
        let (since, attempts, orders) = &mut self.now.pace;
        (*attempts, *orders) = (*attempts + 1, *orders + adams.order());
        let mut is_stuck = adams.step() < 1e-13 * adams.time() + 1e-30 * span;
        if *attempts == PACE.0 {
            let steps = PACE.0 as f64 * (span - adams.time()) / (adams.time() - *since).abs();
            let is_stiff = (*orders as f64) < 3.5 * PACE.0 as f64 && self.now.system.mesh.lines.len() == 1;
            is_stuck |= steps > PACE.1[usize::from(!is_stiff)];
            self.now.pace = (adams.time(), 0, 0);
        }
        match is_stuck {
            _ if self.method.control.stopped() => Err(Halt::Stopped),
            true => Err(Halt::Unsuited),
            false => Ok(()),
        }
    }

    /// The fields at a state, and their amplitudes along each line.
    fn fields(&mut self, age: f64, state: &[Complex64]) -> Result<(Fields, Vec<Vec<f64>>), Halt> {
        let (time, system) = (self.time(age), self.now.system.clone());
        if system.needs_rate() && self.evaluated != Some(age) {
            system.rate(time, state, &mut state.to_vec());
            (self.evaluated, self.evaluations) = (Some(age), self.evaluations + 1);
        }
        let fields = system.fields(time, state);
        // Noise does not keep the balances, and the result's run checks them.
        if self.random.is_none() && fields.imbalance > self.goal.accuracy.max(1e3 * ROUNDING) {
            return Err(if age == 0.0 { Halt::Unsuited } else { Halt::Breakdown(0.0, self.method.imbalance(time)) });
        }
        self.now.sizes.horizon = LAYER * self.method.evolution.span() / age;
        let amplitudes = measure(&system, state, &fields, &mut self.now.sizes);
        Ok((fields, amplitudes))
    }

    fn look(&mut self) -> Result<(), Halt> {
        let (age, state) = (self.now.adams.time(), self.now.adams.shared_state());
        let (_, amplitudes) = self.fields(age, &state)?;
        let tail = Spectrum::worst(&resolution::spectra(&self.now.system.mesh, &amplitudes));
        // Look again well before the tail, if it goes on rising as it has, passes the target.
        let (before, earlier, _) = self.now.look;
        let target = self.resolution.target * self.leniency(age);
        let left = (target / tail).ln() / (tail / earlier).ln() * (age - before) / self.now.adams.step();
        let steps = if tail > earlier { (left / 2.0) as usize } else { UNSEEN_STEPS };
        self.now.look = (age, tail, steps.clamp(2, UNSEEN_STEPS).min(1 + self.now.steps / 4));

        let ranges = self.now.system.coefficients(self.time(age), &state);
        let is_stale = |(used, [low, high]): (&f64, &[f64; 2])| {
            (low.midpoint(*high) - used).abs() > STALE * used.abs().max((high - low) / 2.0)
        };
        if self.now.coefficients.iter().zip(&ranges).any(is_stale) {
            let Point { system, adams, coefficients, shift, .. } = &mut self.now;
            *coefficients = ranges.iter().map(|[low, high]| low.midpoint(*high)).collect();
            let renewed = system.shift(coefficients);
            let change: Vec<f64> = renewed.iter().zip(shift.iter()).map(|(new, old)| new - old).collect();
            adams.rebase(diagonal(system, &renewed), |state, rate| subtract(&change, state, rate));
            *shift = renewed.into();
        }
        // In the first steps the cascade to short waves has not begun.
        let may_lower = tail <= earlier.max(1e-3 * self.resolution.target) && age > 0.02 * self.method.evolution.span();
        match self.resolution.revised(&self.now.system.mesh, &amplitudes, self.leniency(age), may_lower) {
            Some(degrees) => self.remesh(&degrees),
            None => Ok(()),
        }
    }

    fn remesh(&mut self, degrees: &[usize]) -> Result<(), Halt> {
        let (age, old) = (self.now.adams.time(), self.now.system.clone());
        old.release();
        let new = Rc::new(self.method.system(degrees, age)?);
        (self.now.shift, self.now.system) = (new.shift(&self.now.coefficients).into(), new.clone());
        self.with_adams(|adams, system| adams.transfer(system, diagonal(&new, system.shift), old.transfer(&new)));
        (self.evaluated, self.now.look) = (Some(age), (age, 0.0, 3));
        Ok(())
    }

    fn disturb(&mut self, share: f64) {
        let (Point { system, adams, sizes, .. }, split) = (&mut self.now, &self.method.split);
        let (mesh, random) = (&system.mesh, self.random.get_or_insert_with(|| fastrand::Rng::with_seed(0)));
        let (mut noise, span) = (system.eigenvalues(), self.method.evolution.span());
        for (row, (entries, variable)) in noise.chunks_mut(mesh.size).zip(&split.variables).enumerate() {
            let (axes, size) = (
                &split.problem.fields[variable.field].axes,
                share * sizes.of_row(row) * (3.0 / mesh.size as f64).sqrt(),
            );
            for (entry, index) in entries.iter_mut().zip(mesh.indices()) {
                let is_held = mesh.holds(index, &variable.ends)
                    && mesh.lines.iter().zip(index).all(|(line, it)| it == 0 || axes.contains(&line.axis));
                let weight = f64::from(is_held) * size / (1.0 - entry.re.min(0.0) * span / FLEETING);
                *entry = weight * Complex64::new(random.f64() - 0.5, random.f64() - 0.5);
            }
        }
        system.clean(&mut noise);
        adams.disturb(&noise);
        self.evaluated = None;
    }
}

impl Stepper for Steps<'_> {
    fn restart(&mut self, leg: Leg) -> Result<(), Halt> {
        if std::mem::replace(&mut self.leg, leg) != leg {
            let (method, state) = (self.method, self.now.adams.state().to_vec());
            self.with_adams(|adams, it| {
                *adams = method.adams(it, diagonal(it.system, it.shift), leg, state, it.system.is_quasilinear())
            });
            (self.evaluated, self.before, self.now.steps) = (Some(leg.from), None, 0);
        }
        Ok(())
    }

    fn sample(&mut self, age: f64) -> Result<Sample, Halt> {
        if let Some(first) = self.first.as_ref().filter(|_| age == self.leg.from) {
            return Ok(first.clone());
        }
        if age < self.now.adams.previous_time() {
            (self.now, self.before, self.evaluated) = (self.committed.clone(), None, None);
        }
        let (system, fields, amplitudes) = loop {
            while self.now.adams.time() < age {
                self.step()?;
            }
            self.method.control.stopped().then_some(Halt::Stopped).map_or(Ok(()), Err)?;
            let (state, system) = (self.now.adams.state_at(age), self.now.system.clone());
            let (fields, amplitudes) = self.fields(age, &state)?;
            let finer = self.resolution.revised(&system.mesh, &amplitudes, self.leniency(age), false);
            let Some((degrees, before)) = finer.and_then(|degrees| Some((degrees, self.before.take()?))) else {
                break (system, fields, amplitudes);
            };
            self.now = before;
            self.remesh(&degrees)?;
        };
        let sample = Sample {
            arrays: system.arrays(self.time(age), &fields),
            scales: (0..fields.series.len()).map(|field| self.now.sizes.scale(field)).collect(),
            tail: Spectrum::worst(&resolution::spectra(&system.mesh, &amplitudes)),
            leniency: self.leniency(age),
            defect: self.now.adams.error() * self.allowed(),
        };
        if age == self.leg.from {
            self.first = Some(sample.clone());
        }
        Ok(sample)
    }

    /// Stiff terms may wipe out a part of the data before a window's first node, and steps would not show it.
    fn crowded(&self, from: f64, to: f64) -> Vec<(f64, f64)> {
        Vec::from_iter((from == self.leg.from).then_some((from, FIRST_NODE * (to - from))))
    }

    fn commit(&mut self, age: f64, noise: f64) {
        self.first.take_if(|_| age > self.leg.from);
        if noise > 0.0 {
            self.disturb(noise);
            // It lacks the noise.
            self.before = None;
            self.resolution.is_noisy = true;
        }
        self.now.sizes.balance(self.method.statement.problem);
        self.committed = self.now.clone();
    }

    fn evaluations(&self) -> usize {
        self.evaluations
    }
}

impl<'a> Exponential<'a> {
    fn system(&'a self, degrees: &[usize], age: f64) -> Result<System<'a>, Halt> {
        resolution::is_suited(self, degrees).then_some(()).ok_or(Halt::Unsuited)?;
        let in_space = degrees.iter().enumerate().filter(|(axis, _)| *axis != self.split.time);
        if in_space.fold(self.split.moving, |nodes, (_, degree)| nodes.saturating_mul(2 * degree + 2)) > MOST_NODES {
            let cause = diagnose::too_large(self.statement, self.split.variables[0].field, &[]);
            return Err(if age > 0.0 { Halt::Breakdown(age, cause) } else { Halt::Unsuited });
        }
        System::new(self, degrees).ok_or_else(|| if self.control.stopped() { Halt::Stopped } else { Halt::Unsuited })
    }

    /// For an equation that leaves a constant free, and whose other terms have a mean.
    fn imbalance(&self, time: f64) -> Diagnostic {
        let (field, when) = (
            self.split.gauges.first().map_or(0, |it| it.field),
            diagnose::near(self.statement.problem, [(self.split.time, time)]),
        );
        diagnose::about(self.statement, field, |name| {
            format!("no solution was found for {name}{when}: its sources no longer add up to zero")
        })
        .hint("with no value on any wall, what flows in must equal what flows out")
    }

    fn adams(
        &self,
        system: &mut Shifted,
        linear: Diagonal,
        leg: Leg,
        state: Vec<Complex64>,
        keeps_states: bool,
    ) -> Adams {
        // A first step that is too long costs one evaluation.
        Adams::new(system, linear, (leg.from, state), self.split.moving, 1e-3 * (leg.to - leg.from), keeps_states)
    }
}
