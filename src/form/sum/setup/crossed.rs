//! Data of several axes that do not separate, approximated by an automaton whose letters are series.

use crate::basis::{Basis, Rule};
use crate::diagnostic::Diagnostic;
use crate::expr::{Expr, Graph, format_number};
use crate::form::Options;
use crate::linalg::{self, Matrix};
use crate::loss::sum::Series;
use crate::policy::Control;
use crate::problem::Problem;
use crate::project::cross::{self, Fibers, Goal, Pointwise};
use crate::rewrite::{Automaton, Edge, Step};

/// A step has the square of the rank in edges, and the loss's code grows with them.
const LARGEST_RANK: usize = 20;
/// The data are approximated this far below the tolerance, since the equations may magnify their error.
const MARGIN: f64 = 1e-3;
const MOST_DEGREE: usize = 150;

pub struct Crossed {
    pub expr: Expr,
    /// An axis that the data do not depend on has no letter.
    pub automaton: Automaton<Option<Series>>,
    /// Relative, in the mean square.
    pub error: f64,
}

pub struct Crosser<'a> {
    pub problem: &'a Problem,
    pub options: &'a Options,
    pub control: &'a Control,
    /// The pieces of each axis, at the degrees that a survey of the data suggests.
    pub bases: &'a [Basis],
}

impl Crosser<'_> {
    pub fn approximate(&self, graph: &Graph, expr: Expr) -> Result<Crossed, Diagnostic> {
        let Crosser { problem, options, control, .. } = self;
        let (function, landmarks) =
            (Pointwise::new(graph, problem, expr, &[])?, cross::landmarks(graph, problem, expr)?);
        let tolerance = (MARGIN * options.tolerance(problem)).max(1e-14);
        let goal =
            Goal { tolerance, largest_rank: LARGEST_RANK, landmarks: &landmarks, stopped: &|| control.stopped() };
        let axes = problem.free_axes(graph, expr);
        let mut bases = self.bases.to_vec();
        let mut coarse = axes.clone();
        loop {
            for axis in coarse {
                for piece in &mut bases[axis].pieces {
                    *piece = piece.with_degree(options.projection_degree.unwrap_or(piece.degree * 3 / 2 + 4));
                }
            }
            let rule = |(axis, basis): (usize, &Basis)| match axes.contains(&axis) {
                true => basis.rule(|piece| 2 * piece.degree),
                false => Rule { nodes: vec![basis.low()], weights: vec![1.0] },
            };
            let rules: Vec<Rule> = bases.iter().enumerate().map(rule).collect();
            let found = cross::interpolate(&rules, |fibers: &Fibers| function.on(&rules, &[], fibers), &goal).map_err(
                |point| {
                    let place = axes
                        .iter()
                        .map(|&axis| format!("{} = {}", problem.axes[axis].name, format_number(point[axis])));
                    Diagnostic::new(format!("the data are not finite at {}", place.collect::<Vec<_>>().join(", ")))
                },
            )?;
            let fits: Vec<Option<Matrix>> = (0..bases.len())
                .map(|axis| axes.contains(&axis).then(|| fitting(&bases[axis], &rules[axis])))
                .collect();
            let tail = |(axis, fit): (usize, &Option<Matrix>)| {
                let Some(mut top) = fit.clone() else { return 0.0 };
                bases[axis]
                    .spans()
                    .for_each(|(_, span)| top.subrows_mut(span.start, span.len().saturating_sub(4)).fill(0.0));
                found.train.clone().map_axis(axis, top.as_ref()).norm() / found.train.norm().max(f64::MIN_POSITIVE)
            };
            let tails: Vec<f64> = fits.iter().enumerate().map(tail).collect();
            let has_room = |axis: usize| bases[axis].pieces.iter().all(|piece| piece.degree < MOST_DEGREE);
            coarse =
                (0..bases.len()).filter(|&axis| tails[axis] > tolerance.max(found.error) && has_room(axis)).collect();
            if coarse.is_empty() || options.projection_degree.is_some() || control.stopped() {
                let steps = found.train.cores.iter().zip(&fits).zip(&bases).map(|((core, fit), basis)| {
                    let core = fit.as_ref().map_or_else(|| core.clone(), |fit| core.map(fit.as_ref()));
                    let edge = |(from, to): (usize, usize)| {
                        let coefficients: Vec<f64> = (0..core.size).map(|k| core.at(from, k, to)).collect();
                        let weight = if fit.is_some() { 1.0 } else { coefficients[0] };
                        Edge {
                            from,
                            to,
                            weight,
                            letter: fit.is_some().then(|| Series { basis: basis.clone(), coefficients }),
                        }
                    };
                    let edges =
                        (0..core.left).flat_map(|from| (0..core.right).map(move |to| (from, to))).map(edge).collect();
                    Step { left: core.left, right: core.right, edges }
                });
                let error = tails.into_iter().fold(found.error.max(tolerance), f64::max);
                return Ok(Crossed { expr, automaton: Automaton { steps: steps.collect() }, error });
            }
        }
    }
}

/// The matrix that takes values at the nodes, times the roots of the weights, to coefficients.
fn fitting(basis: &Basis, rule: &Rule) -> Matrix {
    let inverses: Vec<f64> = rule.weights.iter().map(|weight| 1.0 / weight.sqrt()).collect();
    basis.project(|nodes| linalg::scale_rows(&inverses, &Matrix::identity(nodes.len(), nodes.len())))
}
