//! The problem as blocks of residuals: its equations, the joins at its breaks, and what a march carries on.

mod direction;
mod start;
mod structure;

pub use direction::March;
pub use start::Guess;

use crate::basis::{Basis, Space};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::{AxisId, Expr, FieldId, Graph, Node, Real};
use crate::loss::grid::{Arrays, Patch, Spaces};
use crate::problem::{Equation, Problem};
use crate::project::{self, Survey};
use crate::rewrite;
use crate::solve::{Optimizer, Options};

pub struct Row {
    pub patch: Patch,
    /// The residual that the patch computes.
    pub expr: Expr,
    pub role: Role,
    /// The user's factor on the squared residual.
    pub weight: f64,
    pub is_masked: bool,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Always,
    /// Holds in the first time window.
    Initial,
    /// In each later window, this derivative in time starts where the last window left it.
    Carried {
        field: FieldId,
        order: usize,
    },
}

/// The fields that are not solved for, because [`Context::impose`](super::local::Context::impose) sets them.
#[derive(Clone, Debug, Default)]
pub struct Given {
    pub fields: Vec<FieldId>,
    /// The degree that they need on each axis.
    pub degrees: Vec<usize>,
}

/// How the grid's solver takes its steps under `--optimizer anagram`.
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    pub samples: Option<usize>,
}

impl Sampling {
    pub fn of(options: &Options) -> Option<Self> {
        (options.optimizer == Some(Optimizer::Anagram)).then_some(Self { samples: options.samples })
    }
}

pub struct System<'a> {
    pub problem: &'a Problem,
    pub graph: Graph,
    pub rows: Vec<Row>,
    pub survey: Survey,
    pub march: Option<March>,
    pub is_linear: bool,
    /// Whether some function of a field may have a narrow feature, which few nodes would step over.
    pub is_sharp: bool,
    pub given: Given,
    /// Set if the steps are empirical natural gradients.
    pub sampling: Option<Sampling>,
    /// The highest derivative of each field along each axis.
    pub orders: Vec<Vec<usize>>,
    /// For each axis and each of its breaks, how many derivatives of each field are continuous.
    continuities: Vec<Vec<(f64, Vec<usize>)>>,
}

impl<'a> System<'a> {
    pub fn new(problem: &'a Problem, tolerance: f64) -> Result<Self, Diagnostic> {
        Self::with_given(problem, tolerance, Given::default())
    }

    pub fn with_given(problem: &'a Problem, tolerance: f64, given: Given) -> Result<Self, Diagnostic> {
        let mut graph = problem.graph.clone();
        let survey = project::survey(&mut graph, problem, tolerance)?;
        let mut residuals: Vec<(Expr, &Equation)> =
            problem.equations.iter().map(|each| (each.residual, each)).collect();
        let mut continuities = Vec::new();
        for (axis, breaks) in survey.breaks.iter().enumerate() {
            continuities.push(Vec::new());
            let is_cut_open = problem.axes[axis].periodic && !survey.bases[axis].pieces[0].is_periodic();
            for cut in breaks.iter().copied().chain(is_cut_open.then_some(problem.axes[axis].high)) {
                let joins = rewrite::joins(&mut graph, problem, axis, cut)?;
                for flux in joins.fluxes {
                    let jump = jump(&mut graph, problem, flux.flux, axis, cut);
                    let strength = graph.add(Node::At(flux.strength, axis, Real(cut)));
                    residuals.push((graph.sum([jump, strength]), &problem.equations[flux.equation]));
                }
                continuities[axis].push((cut, joins.continuity));
            }
        }
        let held: Vec<Expr> =
            residuals.iter().map(|&(residual, equation)| restricted(&mut graph, residual, equation)).collect();
        let mut rows = Vec::new();
        for (expr, (_, equation)) in rewrite::expand(&mut graph, problem, &held)?.into_iter().zip(residuals) {
            let expr = rewrite::without_deltas(&mut graph, expr);
            let patch = Patch::new(problem, &mut graph, expr).map_err(|fault| fault.at(equation.span))?;
            rows.push(Row {
                patch,
                expr,
                role: Role::Always,
                weight: equation.weight,
                is_masked: equation.mask.is_some(),
                span: equation.span,
            });
        }
        rows.retain(|row| graph.as_number(row.expr) != Some(0.0));

        let mut orders = vec![vec![0; problem.axes.len()]; problem.fields.len()];
        for probe in rows.iter().flat_map(|row| row.patch.all_probes()) {
            for (order, action) in orders[probe.field].iter_mut().zip(&probe.actions) {
                *order = if action.at.is_none() { action.order.max(*order) } else { *order };
            }
        }
        let nodes = graph.reachable(&rows.iter().map(|row| row.expr).collect::<Vec<_>>());
        let is_sharp = nodes.iter().any(|&node| structure::is_sharp(&graph, node));
        let is_linear = rows.iter().all(|row| row.patch.is_linear(&given.fields))
            && !nodes.iter().any(|&node| structure::switches_on_field(&graph, node));
        let mut system = Self {
            problem,
            graph,
            rows,
            survey,
            march: None,
            is_linear,
            is_sharp,
            given,
            sampling: None,
            orders,
            continuities,
        };
        system.prepare_march()?;
        Ok(system)
    }

    /// The least degree that leaves each piece some freedom beside its joins.
    pub fn least_degree(&self, axis: AxisId) -> usize {
        let given = self.given.degrees.get(axis).copied();
        self.orders.iter().map(|orders| orders[axis] + 1).chain(given).max().unwrap_or(0).max(2)
    }

    pub fn spaces(&self, arrays: &Arrays) -> Spaces {
        Spaces::new(arrays, |field, axis| self.space(field, axis, &arrays.bases[axis]))
    }

    /// The functions of a basis that are as smooth across its cuts as a field is.
    pub fn space(&self, field: FieldId, axis: AxisId, basis: &Basis) -> Space {
        let order = self.orders[field][axis];
        let at_cut = |cut: f64| match self.continuities[axis].iter().find(|(known, _)| *known == cut) {
            _ if cut == basis.high() && !self.problem.axes[axis].periodic => 0,
            Some((_, continuity)) => continuity[field],
            None => order,
        };
        Space::new(basis.clone(), order, basis.pieces.iter().map(|piece| at_cut(piece.high)).collect())
    }
}

/// A residual on its equation's face, and zero outside its mask.
fn restricted(graph: &mut Graph, residual: Expr, equation: &Equation) -> Expr {
    let held = equation.at.iter().fold(residual, |inner, &(axis, value)| graph.add(Node::At(inner, axis, Real(value))));
    let zero = graph.number(0.0);
    equation.mask.map_or(held, |mask| graph.add(Node::Branch([mask, zero, zero, held])))
}

/// An expression just above a cut, less the same just below.
fn jump(graph: &mut Graph, problem: &Problem, expr: Expr, axis: AxisId, cut: f64) -> Expr {
    let range = &problem.axes[axis];
    let sides = [if cut == range.high { range.low } else { cut } + range.resolution(), cut - range.resolution()];
    let [above, below] = sides.map(|side| graph.add(Node::At(expr, axis, Real(side))));
    graph.difference(above, below)
}
