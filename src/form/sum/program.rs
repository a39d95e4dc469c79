//! The compiled loss of a plain sum, for callers who bring their own optimiser or want to read it.

use super::fit::{Fit, smooth_random};
use super::search::add_random;
use super::setup::{Crossed, Mesh, Setup};
use crate::diagnostic::Diagnostic;
use crate::form::Options;
use crate::loss::sum::{Contraction, Loss, Share};
use crate::model::Solution;
use crate::policy::Control;
use crate::problem::Problem;
use crate::program::Routine;
use crate::rewrite;
use crate::tensor::Sum;
use fastrand::Rng;
use std::fmt::Write;

/// The rank when the options fix none.
const DEFAULT_RANK: usize = 4;

/// One routine of machine code that gives the loss and its gradient, at one rank and one mesh.
pub struct Program {
    loss: Loss,
    start: Fit,
    terms: String,
    account: String,
}

/// Compiles the loss by the cheaper contraction, at the rank and degree of `options`, or else at the degrees that
/// the data need.
pub fn compile(problem: &Problem, options: &Options) -> Result<Program, Diagnostic> {
    compile_by(problem, options, None)
}

/// As [`compile`], by a given contraction. The grid suits few axes only.
pub fn compile_by(
    problem: &Problem,
    options: &Options,
    contraction: Option<Contraction>,
) -> Result<Program, Diagnostic> {
    let (setup, mesh) = Setup::new(problem, options, &Control::default())?;
    let (rank, mut rng) = (options.rank.unwrap_or(DEFAULT_RANK), Rng::with_seed(options.seed));
    let ranks = vec![rank; problem.fields.len()];
    let whole = |contraction| vec![Share { contraction, ..Share::cheapest(&setup.system, &mesh.lines, &ranks) }];
    let shares = contraction.map_or_else(|| setup.shares(&mesh, &ranks), whole);
    let loss = Loss::new(&shares, &ranks);
    let mut random = |(field, size): (usize, &f64)| {
        let mut sum = Sum::empty(mesh.lines.iter().map(|line| line.size(field)));
        for term in 0..rank {
            add_random(&mut sum, setup.lead, &mut rng);
            let factor = sum.factors[setup.lead].col_as_slice_mut(term);
            crate::linalg::add_scaled(factor, size / rank as f64, &smooth_random(factor.len(), &mut rng));
        }
        sum
    };
    let fields = setup.sizes.iter().enumerate().map(&mut random).collect();
    let terms = terms(&setup);
    let account = format!("{terms}{}", account(&setup, &mesh, &loss, rank, &shares));
    Ok(Program { loss, start: Fit { mesh, fields, residual: 1.0 }, terms, account })
}

impl crate::form::Program for Program {
    fn terms(&self) -> String {
        self.terms.clone()
    }

    fn account(&self) -> String {
        self.account.clone()
    }

    fn routine(&self) -> &Routine {
        self.loss.routine()
    }

    fn parameters(&self) -> usize {
        self.loss.parameters()
    }

    fn start(&self) -> Vec<f64> {
        self.start.parameters()
    }

    fn value_and_gradient(&mut self, parameters: &[f64], gradient: &mut [f64]) -> f64 {
        self.loss.value_and_gradient(parameters, gradient)
    }

    fn solution(&self, parameters: &[f64]) -> Solution {
        let mut fit = self.start.clone();
        fit.set_parameters(parameters);
        fit.solution()
    }
}

fn terms(Setup { problem, formulation, .. }: &Setup) -> String {
    let mut text = String::new();
    for (equation, separated) in problem.equations.iter().zip(&formulation.equations) {
        let place = if equation.at.is_empty() {
            "in the box".to_owned()
        } else {
            format!("at {}", problem.display_place(&equation.at))
        };
        let absorbed = if separated.monomials.is_empty() { ", built into the basis" } else { "" };
        let _ = writeln!(text, "equation {place}{absorbed}");
        for line in rewrite::describe(&formulation.graph, problem, &separated.terms).lines() {
            let _ = writeln!(text, "  {line}");
        }
    }
    text
}

fn account(
    Setup { problem, formulation, .. }: &Setup,
    mesh: &Mesh,
    loss: &Loss,
    rank: usize,
    shares: &[Share],
) -> String {
    let mut lines = vec![String::new(), "bases".to_owned()];
    for (axis, line) in problem.axes.iter().zip(&mesh.lines) {
        for piece in &line.basis.pieces {
            lines.push(format!("  {} in {piece}", axis.name));
        }
    }
    if formulation.data.iter().any(|data| !data.is_empty()) {
        lines.extend([String::new(), "projected data".to_owned()]);
    }
    for (datum, (series, error)) in
        formulation.data.iter().flatten().zip(mesh.data.iter().flatten().zip(mesh.errors.iter().flatten()))
    {
        let Some(expr) = datum.expr.filter(|_| datum.letters.is_empty()) else { continue };
        let degree = series.basis.pieces.iter().map(|piece| piece.degree).max().unwrap_or(0);
        lines.push(format!("  {}: degree {degree}, error {error:.0e}", problem.display(&formulation.graph, expr)));
    }
    for Crossed { expr, automaton, error } in &formulation.crossed {
        let (shown, rank) = (problem.display(&formulation.graph, *expr), automaton.rank());
        lines.push(format!("  {shown}: does not separate; rank {rank} by cross approximation, error {error:.0e}"));
    }
    let way = |share: &Share| match share.contraction {
        Contraction::Pairs => "over pairs of terms",
        Contraction::Grid => "on a grid of nodes",
    };
    let mut ways: Vec<&str> = shares.iter().map(way).collect();
    ways.dedup();
    let routine = loss.routine();
    lines.extend([
        String::new(),
        format!("model: a plain sum of rank {rank}, with {} parameters", loss.parameters()),
        format!("loss: integrated exactly, {}", ways.join(" and ")),
        format!("one loss and gradient: {} steps, {:.1e} operations\n", routine.steps().len(), routine.cost() as f64),
    ]);
    lines.join("\n")
}
