//! Smooth evolutions whose stiff part has constant coefficients: a pseudo-spectral method in space, and exponential
//! Adams steps in time.
//!
//! `split` finds the stiff terms, `kernels` compiles the rest, `system` puts both on a `mesh`, and `stepper` goes
//! through time with the `resolution` and the `sizes` that the goal calls for.

mod account;
mod kernels;
mod mesh;
mod resolution;
mod seeds;
mod sizes;
mod split;
mod stepper;
mod system;

use super::method::{Goal, Halt, Method, Stepper};
use crate::policy::Control;
use crate::program::Routine;
use crate::project::peaks::features;
use crate::statement::{Evolution, Statement};
use kernels::Kernels;
use split::{Cluster, Split};

/// Data that miss their conditions by less than this share are taken to meet them, whatever the goal.
const ROUNDING: f64 = 1e-13;

pub struct Exponential<'a> {
    statement: &'a Statement<'a>,
    evolution: &'a Evolution,
    control: &'a Control,
    split: Split,
    clusters: Vec<Cluster>,
    kernels: Kernels,
    /// By axis, the degree that holds the faint waves in the data.
    seeds: Vec<usize>,
}

impl<'a> Exponential<'a> {
    /// `None` if the evolution does not split. In one axis, pieces do better on a sharp function of a field, and on
    /// a lone field between walls.
    pub fn new(statement: &'a Statement, evolution: &'a Evolution, control: &'a Control) -> Option<Self> {
        let axes = &statement.problem.axes;
        let (graph, fields) = (&statement.graph, &statement.problem.fields);
        let parts = graph.reachable(&Vec::from_iter(statement.interior().map(|block| block.residual)));
        let is_sharp = || features(graph, statement.problem, &parts).iter().any(|it| graph.has_field(it.argument));
        let is_series = axes.iter().any(|axis| axis.periodic) || fields.len() > 1;
        (axes.len() > 2 || (is_series && !is_sharp())).then_some(())?;
        let split = Split::of(statement, evolution)?;
        let (kernels, seeds) = (Kernels::new(&split)?, seeds::degrees(&split, &statement.survey.bases));
        Some(Self { statement, evolution, control, clusters: split.clusters(), kernels, seeds, split })
    }
}

impl Method for Exponential<'_> {
    fn start(&self, goal: &Goal) -> Result<Box<dyn Stepper + '_>, Halt> {
        (self.split.mismatch <= goal.accuracy.max(ROUNDING)).then_some(()).ok_or(Halt::Unsuited)?;
        Ok(Box::new(stepper::Steps::new(self, goal)?))
    }

    fn name(&self) -> &'static str {
        "adams"
    }

    fn account(&self) -> String {
        account::account(self)
    }

    fn routine(&self) -> Routine {
        account::routine(self)
    }
}
