//! Steps ahead of the march, and keeps the polynomial of each step since the last commit for it to sample.

use super::dynamics::Dynamics;
use super::layer::Layer;
use super::mesh::Mesh;
use super::progress::Progress;
use super::start::{State, point};
use super::watch::Switch;
use crate::form::stepped::method::{Halt, Sample, Stepper};
use crate::integrate::{Bdf, Dae, History};
use crate::statement::Leg;
use std::collections::VecDeque;
use std::sync::Arc;

/// No step is longer than this share of the span.
const LONGEST_STEP: f64 = 1.0 / 16.0;
/// Over a step above this share of the span, an instability may set in that an old matrix does not show.
const LONG_STEP: f64 = 1e-3;
/// The steps between two attempts at a coarser mesh.
const COARSENING_PAUSE: usize = 24;
/// The most that a change of mesh adds to the error allowed, and what is left of that after each step.
const MOST_SLACK: f64 = 30.0;
const SLACK_KEPT: f64 = 0.7;
/// Past so many unknowns in the kept steps, about 50 MB, the march is asked to commit.
const MOST_KEPT: usize = 1 << 20;
/// The march checks a window at up to so many ages, with at least so many steps between two.
const CHECKS: (usize, usize) = (32, 12);
/// A disturbance costs a fresh start, so they gather over this share of the span.
const NOISE_PAUSE: f64 = 1.0 / 8.0;
/// A step is not taken back more often than this in a row: what it hides is then noise.
const MOST_RETREATS: usize = 30;
/// Events closer than this share of their age are one to the march.
const SAME_AGE: f64 = 1e-11;

pub struct Steps<'a> {
    dynamics: Dynamics<'a>,
    /// `None` before the first leg.
    bdf: Option<Bdf>,
    switches: Vec<Switch>,
    records: VecDeque<Record>,
    /// The age of the last commit, and the later ones at which a window must end.
    committed: f64,
    events: VecDeque<f64>,
    halt: Option<Halt>,
    progress: Progress,
    layer: Option<Layer>,
    /// The largest error that a wide piece has had, relative to the scales now.
    lasting: f64,
    steps: usize,
    /// The variance that is owed, and the age from which it may be added.
    noise: (f64, f64),
}

/// One step, up to the age at its `end`.
struct Record {
    end: f64,
    origin: f64,
    history: History,
    mesh: Arc<Mesh>,
    scales: Vec<f64>,
    tail: f64,
    leniency: f64,
    defect: f64,
}

impl<'a> Steps<'a> {
    pub fn new(dynamics: Dynamics<'a>) -> Self {
        Self {
            bdf: None,
            switches: vec![Switch::NEW; dynamics.system.switches.len()],
            records: VecDeque::new(),
            committed: 0.0,
            events: VecDeque::new(),
            halt: None,
            progress: Progress::default(),
            layer: None,
            lasting: 0.0,
            steps: 0,
            noise: (0.0, 0.0),
            dynamics,
        }
    }

    fn age(&self) -> f64 {
        self.records.back().map_or(self.dynamics.origin, |last| last.end)
    }

    /// Starts the steps at the dynamics' origin, if a state was found.
    fn launch(&mut self, state: Option<State>) -> Result<(), Halt> {
        let dynamics = &mut self.dynamics;
        let Some(state) = state else { return Err(self.progress.no_start(dynamics)) };
        dynamics.arm(&mut self.switches, &state);
        let longest = 1e-3 * dynamics.system.evolution.longest_step(dynamics.origin);
        self.bdf = Some(Bdf::new(dynamics, point(0.0, &state), longest));
        Ok(())
    }

    fn step(&mut self) -> Result<(), Halt> {
        let mut bdf = self.bdf.take().ok_or(Halt::Unsuited)?;
        let (turned, back) = self.advance(&mut bdf)?.unzip();
        let (history, back, dynamics) = (bdf.history().clone(), back.unwrap_or(0.0), &mut self.dynamics);
        let (system, mesh, leg) = (dynamics.system, dynamics.discrete.mesh.clone(), dynamics.leg);
        let (time, state) = (history.time + back * history.step, history.at(back));
        let end = if time == leg.to - dynamics.origin { leg.to } else { (dynamics.origin + time).min(leg.to) };
        dynamics.observe(&state[0], ((1.0 + back) * history.step).max(f64::MIN_POSITIVE));
        self.steps += 1;
        let follow = || dynamics.followed(point(time, &state), self.steps.is_multiple_of(COARSENING_PAUSE));
        let (tails, bases) = (!system.axes.is_empty()).then(follow).unzip();
        let is_young = self.layer.as_mut().is_some_and(|layer| layer.is_young(dynamics, &state[0]));
        let verdict = self.progress.note(dynamics, end, &state[0], turned);

        let (origin, scales, tolerance) = (dynamics.origin, dynamics.field_scales(), dynamics.tolerance());
        let (tails, earlier) = (tails.unwrap_or_default(), self.records.back().map_or(&scales, |last| &last.scales));
        self.lasting *= earlier.iter().zip(&scales).fold(1.0, |least, (earlier, now)| (earlier / now).min(least));
        self.lasting = self.lasting.max(if is_young { 0.0 } else { tails.lasting });
        // No window should try to follow the steps' own errors.
        let (tail, defect) = (tails.largest.max(self.lasting).max(2.0 * tolerance), bdf.error() * tolerance);
        let leniency = dynamics.leniency();
        self.records.push_back(Record { end, origin, history, mesh: mesh.clone(), scales, tail, leniency, defect });
        dynamics.slack *= SLACK_KEPT;
        verdict?;
        if let Some(switch) = turned {
            return self.restart_at_event(switch, state);
        }
        if let Some(bases) = bases.filter(|bases| *bases != mesh.bases && !is_young) {
            dynamics.remesh(bases);
            let new = dynamics.discrete.mesh.clone();
            let transfer = new.transfer(system, &mesh);
            let change = bdf.remap(dynamics, |unknowns| new.restricted(transfer(mesh.series(unknowns))));
            dynamics.slack = (change * (1.0 + dynamics.slack)).clamp(dynamics.slack, MOST_SLACK);
        }
        if self.events.is_empty() && self.records.len() * mesh.unknowns() > MOST_KEPT {
            self.events.push_back(end);
        }
        self.bdf = Some(bdf);
        Ok(())
    }

    /// Takes a step that hides nothing. Gives the first switch that turns in it, and when, in steps before its end.
    fn advance(&mut self, bdf: &mut Bdf) -> Result<Option<(usize, f64)>, Halt> {
        let (age, evolution, dynamics) = (self.age(), self.dynamics.system.evolution, &mut self.dynamics);
        dynamics.relax(self.layer.as_ref().map_or(1.0, |layer| layer.leniency(dynamics, bdf.history().time)));
        let longest = evolution.longest_step(age).min(LONGEST_STEP * evolution.span());
        if dynamics.is_small() && bdf.history().step > LONG_STEP * evolution.span() {
            bdf.discard_matrix();
        }
        for retreats in 0.. {
            let (before, end) = (dynamics.is_watching().then(|| bdf.clone()), dynamics.leg.to - dynamics.origin);
            if !bdf.step(dynamics, longest, end) {
                return Err(self.progress.breakdown(dynamics, age, &bdf.history().differences[0]));
            }
            let Some(before) = before else { break };
            let course = dynamics.course(bdf.history());
            if retreats == MOST_RETREATS || !(dynamics.has_skipped(&course) || dynamics.wavers(bdf.history(), &course))
            {
                return Ok(dynamics.event(&mut self.switches, bdf.history(), &course));
            }
            bdf.retreat(before, 0.4);
        }
        Ok(None)
    }

    fn restart_at_event(&mut self, switch: usize, state: State) -> Result<(), Halt> {
        self.dynamics.origin = self.age();
        self.events.push_back(self.age());
        self.dynamics.turn(&mut self.switches[switch], switch, &state);
        let state = self.dynamics.settle(state, Some(switch));
        state.iter().for_each(|state| self.dynamics.foresee(&state[0]));
        self.launch(state)
    }
}

impl Stepper for Steps<'_> {
    fn restart(&mut self, leg: Leg) -> Result<(), Halt> {
        let (system, old) = (self.dynamics.system, self.dynamics.discrete.mesh.clone());
        let last = self.bdf.take().map(|bdf| old.series(&bdf.history().differences[0]));
        if let Some(halt) = self.halt.clone() {
            return Err(halt);
        }
        (self.dynamics.leg, self.dynamics.origin, self.dynamics.slack) = (leg, leg.from, 0.0);
        self.records.clear();
        self.events.clear();
        self.dynamics.relax(1.0);
        let wanted = |mesh: &Mesh| last.clone().map_or_else(|| mesh.initial(system), mesh.transfer(system, &old));
        let (state, misfit) = self.dynamics.start(wanted).unzip();
        if let Some((state, misfit)) = state.as_ref().zip(misfit.flatten()) {
            self.layer = Some(Layer::new(leg.from, &state[0], misfit));
        }
        self.launch(state)
    }

    fn sample(&mut self, age: f64) -> Result<Sample, Halt> {
        loop {
            while self.events.pop_front_if(|event| *event - self.committed <= SAME_AGE * *event).is_some() {}
            if let Some(&event) = self.events.front().filter(|&&event| age - event > SAME_AGE * event) {
                return Err(Halt::Event(event));
            }
            if self.records.back().is_some_and(|last| last.end >= age) {
                break;
            }
            self.halt.clone().map_or(Ok(()), Err)?;
            self.halt = if self.dynamics.system.control.stopped() { Some(Halt::Stopped) } else { self.step().err() };
        }
        let Record { origin, history, mesh, scales, tail, leniency, defect, .. } =
            &self.records[self.records.partition_point(|record| record.end < age)];
        let [values, _] = history.at(((age - origin - history.time) / history.step).clamp(-1.0, 0.0));
        let arrays = mesh.arrays(self.dynamics.system, &mesh.series(&values));
        Ok(Sample { arrays, scales: scales.clone(), tail: *tail, leniency: *leniency, defect: *defect })
    }

    fn crowded(&self, from: f64, to: f64) -> Vec<(f64, f64)> {
        let ages: Vec<f64> =
            self.records.iter().map(|record| record.end).filter(|&age| from < age && age < to).collect();
        let runs = ages.chunks((ages.len() / CHECKS.0).max(CHECKS.1));
        let checks = runs.map(|run| (run[run.len() / 2], run[run.len() - 1] - run[0]));
        // The window's own nodes see what lasts longer.
        checks.filter(|&(_, duration)| duration > 0.0 && duration < (to - from) / CHECKS.0 as f64).collect()
    }

    fn commit(&mut self, age: f64, noise: f64) {
        self.committed = age;
        while self.records.pop_front_if(|record| record.end < age).is_some() {}
        self.noise.0 += noise * noise;
        let (now, dynamics) = (self.age(), &mut self.dynamics);
        let is_due = noise > 0.0 && now >= self.noise.1 && now < dynamics.leg.to;
        if let Some(bdf) = self.bdf.as_ref().filter(|_| is_due) {
            // Equations that never change make nothing of later noise that they did not of the first.
            let pause = if dynamics.is_constant() { 1.0 } else { NOISE_PAUSE } * dynamics.system.evolution.span();
            let [values, rates] = bdf.history().at(0.0);
            let share = std::mem::replace(&mut self.noise, (0.0, now + pause)).0.sqrt();
            dynamics.origin = now;
            dynamics.blur_rounding();
            // At the edge of a function's domain, some draws leave it.
            let state = [share, share, share, 0.0].into_iter().find_map(|share| {
                let disturbed = dynamics.disturbed(values.clone(), share);
                dynamics.settle([disturbed, rates.clone()], None)
            });
            self.halt = self.launch(state).err();
        }
    }

    fn evaluations(&self) -> usize {
        self.dynamics.evaluations
    }
}
