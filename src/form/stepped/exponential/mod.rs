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
use crate::expr::{Expr, Graph, Node};
use crate::policy::Control;
use crate::program::Routine;
use crate::project::peaks::{Aim, Feature, Zone, features};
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
    /// `None` if the evolution does not split. Nor if a step could miss a narrow feature; nor, in one axis, on a sharp
    /// function of a field or a lone field between walls, where pieces do better.
    pub fn new(statement: &'a Statement, evolution: &'a Evolution, control: &'a Control) -> Option<Self> {
        let axes = &statement.problem.axes;
        let (graph, fields) = (&statement.graph, &statement.problem.fields);
        let parts = graph.reachable(&Vec::from_iter(statement.interior().map(|block| block.residual)));
        let mut sharp = features(graph, statement.problem, &parts);
        sharp.retain(|feature| graph.has_field(feature.argument));
        let is_series = axes.iter().any(|axis| axis.periodic) || fields.len() > 1;
        let suits = match axes.len() {
            2 => is_series && sharp.is_empty(),
            _ => !sharp.iter().any(|feature| may_hide(graph, feature)),
        };
        suits.then_some(())?;
        let split = Split::of(statement, evolution)?;
        let (kernels, seeds) = (Kernels::new(&split)?, seeds::degrees(&split, &statement.survey.bases));
        Some(Self { statement, evolution, control, clusters: split.clusters(), kernels, seeds, split })
    }
}

/// Whether a function of a field may be flat on both sides of a narrow band, which a step could pass unawares. A pole
/// or a monotone exponential shows itself from afar.
fn may_hide(graph: &Graph, feature: &Feature) -> bool {
    let turns = |part: &Expr| match &graph[*part] {
        Node::Power([base, exponent]) => {
            graph.has_field(*base) && graph.as_number(*exponent).is_none_or(|power| power > 1.0)
        }
        Node::Product(factors) => factors.iter().filter(|&&factor| graph.has_field(factor)).count() > 1,
        _ => false,
    };
    let is_step = matches!(feature.aim, Aim::Near(_)) && !matches!(feature.zone, Zone::Share(_));
    is_step || graph.reachable(&[feature.argument]).iter().any(turns)
}

impl Method for Exponential<'_> {
    fn start(&self, goal: &Goal) -> Result<Box<dyn Stepper + '_>, Halt> {
        (self.split.mismatch <= goal.accuracy.max(ROUNDING)).then_some(()).ok_or(Halt::Unsuited)?;
        Ok(Box::new(stepper::Steps::new(self, goal)?))
    }

    fn name(&self) -> &'static str {
        "adams"
    }

    fn is_noisy(&self) -> bool {
        true
    }

    fn account(&self) -> String {
        account::account(self)
    }

    fn routine(&self) -> Routine {
        account::routine(self)
    }
}
