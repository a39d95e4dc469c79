//! The implicit method of lines: Galerkin's method on adaptive pieces in up to two space axes, stepped by BDF.
//!
//! From the bottom up: `pairing` and `system` make an evolution a first-order system, `mesh` and `discrete` compile that on
//! one mesh, `dynamics` adds the norm, and `stepper` runs it with `start`, `adapt`, `watch` and `progress`.

mod adapt;
mod discrete;
mod dynamics;
mod emit;
mod formula;
mod growth;
mod jacobian;
mod layer;
mod mesh;
mod pairing;
mod progress;
mod recast;
mod scales;
mod start;
mod stepper;
mod suits;
mod system;
mod watch;

use super::method::{Goal, Halt, Method, Stepper};
use crate::policy::Control;
use crate::program::Routine;
use crate::statement::{Evolution, Statement};
use discrete::Discrete;
use dynamics::Dynamics;
use mesh::Mesh;
use system::System;

pub struct Implicit<'a> {
    system: System<'a>,
    reason: &'static str,
}

impl<'a> Implicit<'a> {
    /// `None` if it cannot take the evolution, or if least squares is the faster at this tolerance.
    pub fn new(
        statement: &'a Statement,
        evolution: &'a Evolution,
        tolerance: f64,
        control: &'a Control,
    ) -> Option<Self> {
        let system = suits::is_damped(statement, evolution).then(|| System::new(statement, evolution, control))??;
        Some(Self { reason: suits::reason(&system, tolerance)?, system })
    }
}

impl Method for Implicit<'_> {
    fn start(&self, goal: &Goal) -> Result<Box<dyn Stepper + '_>, Halt> {
        let dynamics = Dynamics::new(&self.system, goal, adapt::first_bases(&self.system, &goal.held));
        Ok(Box::new(stepper::Steps::new(dynamics)))
    }

    fn name(&self) -> &'static str {
        "bdf"
    }

    fn account(&self) -> String {
        let System { problem, axes, variables, equations, switches, .. } = &self.system;
        let algebraic = variables.iter().filter(|variable| variable.is_algebraic).count();
        let conditions = equations.iter().filter(|equation| equation.trace.is_some()).count();
        let mut lines = vec![
            format!("implicit steps, by BDF of orders 1 to 5, because {}", self.reason),
            format!("variables: {} differential, {algebraic} algebraic", variables.len() - algebraic),
        ];
        let names: Vec<&str> = axes.iter().map(|&axis| problem.axes[axis].name.as_str()).collect();
        let in_space =
            format!("space: Galerkin on adaptive pieces in {}, with {conditions} conditions", names.join(" and "));
        lines.extend((!axes.is_empty()).then_some(in_space));
        lines.extend((!switches.is_empty()).then(|| format!("switches whose times are located: {}", switches.len())));
        lines.join("\n")
    }

    fn routine(&self) -> Routine {
        Discrete::new(&self.system, Mesh::new(&self.system, adapt::first_bases(&self.system, &[]))).routine()
    }
}
