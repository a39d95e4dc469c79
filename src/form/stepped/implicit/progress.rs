//! Whether the steps get anywhere, and if not, why.

use super::dynamics::Dynamics;
use super::scales::NOTHING;
use crate::diagnostic::Diagnostic;
use crate::form::stepped::method::Halt;
use crate::linalg::Extremes;
use crate::policy::{breakdown, diagnose};

/// So many steps in a row that gain under this share of the age are a breakdown. An ignition may be that sudden for a
/// few hundred.
const STILL: (usize, f64) = (3000, 1e-9);
/// The same for a mesh that chases a front too sharp to follow: at that pace it would take an hour to double the age.
const CRAWL: (usize, f64) = (10_000, 1e-3);
/// The same for events.
const CHATTER: (usize, f64) = (200, 1e-7);
/// An equation that was not finite within so many evaluations of the end is the cause.
const RECENT: usize = 100;

#[derive(Default)]
pub struct Progress {
    /// The steps and the events since the age last grew by their share, each with that age.
    still: (usize, f64),
    crawl: (usize, f64),
    chatter: (usize, f64),
    /// The fields' first scales, and their sizes when they last changed slowly.
    first: Vec<f64>,
    calm: Vec<f64>,
    age: f64,
}

/// Counts one more, and says whether that is too many.
fn is_stuck((count, since): &mut (usize, f64), age: f64, (most, share): (usize, f64)) -> bool {
    (*count, *since) = if age - *since > share * age { (0, age) } else { (*count + 1, *since) };
    *count > most
}

impl Progress {
    /// Takes in a step to this age, which may have ended at a switch.
    pub fn note(&mut self, dynamics: &Dynamics, age: f64, values: &[f64], switch: Option<usize>) -> Result<(), Halt> {
        let system = dynamics.system;
        self.first.resize(system.problem.fields.len(), NOTHING);
        self.first
            .iter_mut()
            .enumerate()
            .filter(|it| *it.1 <= NOTHING)
            .for_each(|(it, size)| *size = dynamics.scale(it));
        if age - std::mem::replace(&mut self.age, age) > 1e-4 * age {
            self.calm = dynamics.field_scales();
        }
        if let Some(switch) = switch.filter(|_| is_stuck(&mut self.chatter, age, CHATTER)) {
            let cause = Diagnostic::new("a choice switches back and forth without end").at(system.switches[switch].1);
            return Err(halt(dynamics, age, cause.hint("smooth the jump, as `tanh` does")));
        }
        if dynamics.is_too_large() {
            return Err(halt(dynamics, age, diagnose::too_large(system.statement, 0, &dynamics.mesh().bases)));
        }
        let crawls = is_stuck(&mut self.crawl, age, CRAWL) && !system.axes.is_empty();
        if is_stuck(&mut self.still, age, STILL) || crawls {
            Err(self.breakdown(dynamics, age, values))
        } else {
            Ok(())
        }
    }

    /// For steps that have shrunk to nothing at these values.
    pub fn breakdown(&self, dynamics: &Dynamics, age: f64, values: &[f64]) -> Halt {
        let (system, mesh) = (dynamics.system, dynamics.mesh());
        if self.calm.is_empty() && !system.control.stopped() {
            return Halt::Unsuited;
        }
        let arrays = mesh.arrays(system, &mesh.series(values));
        let peaks: Vec<_> = (0..self.calm.len()).map(|field| arrays.peak(field)).collect();
        let growth = |field: &usize| peaks[*field].0 / self.calm[*field];
        let fastest = (0..peaks.len()).argmax(growth).unwrap_or(0);
        let has_blown_up = |it: &usize| peaks[*it].0 > breakdown::BLOWN_UP * self.first[*it] && growth(it) > 3.0;
        let cause = match (0..peaks.len()).filter(has_blown_up).argmax(growth) {
            Some(field) => {
                let place = peaks[field].1.iter().copied().filter(|(axis, _)| *axis != system.evolution.axis);
                breakdown::blows_up(system.problem, field, place)
            }
            None => not_finite(dynamics).unwrap_or_else(|| breakdown::roughens(system.statement, fastest, &mesh.bases)),
        };
        halt(dynamics, age, cause)
    }

    /// For algebraic equations that could not be solved at the dynamics' origin.
    pub fn no_start(&self, dynamics: &Dynamics) -> Halt {
        let (system, variables) = (dynamics.system, &dynamics.system.variables);
        if self.calm.is_empty() && !system.control.stopped() {
            return Halt::Unsuited;
        }
        let field = variables.iter().filter(|it| it.is_algebraic).find_map(|it| it.field).unwrap_or(0);
        let unsolved =
            || diagnose::about(system.statement, field, |name| format!("no value of {name} was found to go on from"));
        halt(dynamics, dynamics.origin, not_finite(dynamics).unwrap_or_else(unsolved))
    }
}

fn not_finite(dynamics: &Dynamics) -> Option<Diagnostic> {
    let (equation, _) = dynamics.fault.filter(|(_, when)| dynamics.evaluations - when < RECENT)?;
    Some(breakdown::leaves_domain(Some(dynamics.system.equations[equation].span)).hint(breakdown::DOMAIN_HINT))
}

fn halt(dynamics: &Dynamics, age: f64, cause: Diagnostic) -> Halt {
    let (system, evolution) = (dynamics.system, dynamics.system.evolution);
    let cause = breakdown::at_time(system.problem, cause, Some((evolution.axis, evolution.time(age))));
    if system.control.stopped() { Halt::Stopped } else { Halt::Breakdown(age, cause) }
}
