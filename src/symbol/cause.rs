//! An ill-posed problem in the user's terms: the kind of fault, its line, and the slip that usually makes it.

use super::conditions::Condition;
use super::polynomial::Growth;
use super::posed::Test;
use super::system::Block;
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, format_number};
use crate::linalg::Extremes;
use crate::problem::Problem;

/// A list in a message stops after this many names.
const LISTED: usize = 4;

/// Waves that grow towards a face with too few conditions.
pub struct Fault<'a> {
    pub problem: &'a Problem,
    pub block: &'a Block,
    pub test: Test,
    /// Where the coefficients were frozen, if they vary.
    pub point: Option<&'a [f64]>,
    pub direction: Vec<f64>,
    pub growth: Growth,
    /// The conditions that the waves meet, and one of those that they do not.
    pub given: usize,
    pub surplus: Condition,
}

impl Fault<'_> {
    /// `rows` are the equations that hold at the point.
    pub fn diagnostic(&self, rows: &[usize]) -> Diagnostic {
        let Self { problem, block, test, growth, given, .. } = *self;
        let mut names: Vec<&str> = block.fields.iter().map(|&field| &problem.fields[field].name[..]).collect();
        names.dedup();
        let (fields, axis) = (list(names.iter().map(|name| format!("`{name}`"))), &problem.axes[test.axis].name);
        let mut across: Vec<AxisId> = (0..self.direction.len()).filter(|&other| self.direction[other] != 0.0).collect();
        across.sort_by_key(|&other| self.direction[other].abs() * problem.axes[other].length() < 0.1);
        let along = list(across.iter().map(|&other| format!("`{}`", problem.axes[other].name)));
        let waves = format!("ever shorter waves along {along} grow without bound");
        let [face, other] = [test.end, self.surplus.places.low].map(|end| format!("{axis} = {}", format_number(end)));
        let terms = || block.terms.iter().filter(|term| rows.contains(&term.equation));
        let order = terms().map(|term| term.jet.order(test.axis)).max().unwrap_or(0);
        let highest = terms().argmax(|term| across.iter().map(|&other| term.jet.order(other) as f64).sum());
        let (equation, surplus) = (highest.map_or(rows[0], |term| term.equation), self.surplus.equation);
        let fit = "give what is known as readings: `observe` recovers it";
        let (cause, line, hints) = if test.time.is_some() {
            let cause = match (order, given) {
                (1, 0) => format!(
                    "the flow of {fields} enters at {face}, which has no condition, and the one at {other} cannot stand in for it"
                ),
                _ => {
                    let needed =
                        if growth.count == 1 { "a condition".into() } else { format!("{} conditions", growth.count) };
                    format!("what enters at {face} needs {needed} on {fields} there, but has {given}")
                }
            };
            let hint = match order {
                1 => format!(
                    "a condition belongs on the inflow side, not the outflow side: move it to {face}, or check the sign of the velocity"
                ),
                _ => format!("move a condition from {other} to {face}"),
            };
            (cause, surplus, vec![hint])
        } else if growth.power == 1.0 {
            let cause = format!("the equations for {fields} are elliptic, so with Cauchy data at {other}, {waves}");
            let hint = format!("move a condition to {face}; or if this is meant to be a wave, check its signs");
            (cause, surplus, vec![hint, format!("if the value at {face} is sought, {fit}")])
        } else if order == 1 && growth.power > 1.0 {
            let hints = match across.len() {
                1 => vec![
                    format!("check the sign of the highest derivative, and whether the condition at {other} belongs at {face}"),
                    format!("if the state at {face} is sought, {fit}"),
                ],
                _ => vec!["the matrix of diffusion is not definite: check that each correlation is within [-1, 1], and that they agree".into()],
            };
            (format!("the diffusion of {fields} runs backward from {other}, so {waves}"), equation, hints)
        } else {
            let hint = format!("check the signs of the highest derivatives, or move a condition to {face}");
            (format!("from the conditions on {fields} at {other}, {waves}"), equation, vec![hint])
        };
        let message = format!("the problem is ill-posed{}: {cause}", self.place());
        hints.into_iter().fold(Diagnostic::new(message).at(problem.equations[line].span), Diagnostic::hint)
    }

    fn place(&self) -> String {
        let Some(point) = self.point else { return String::new() };
        let coordinate = |&axis: &AxisId| {
            let rounded = format!("{:.3e}", point[axis]).parse().unwrap_or(point[axis]);
            format!("{} = {}", self.problem.axes[axis].name, format_number(rounded))
        };
        format!(" near {}", list(self.problem.fields[self.block.fields[0]].axes.iter().map(coordinate)))
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    let items: Vec<String> = items.collect();
    match &items[..] {
        _ if items.len() > LISTED => format!("{} and {} more", items[..LISTED].join(", "), items.len() - LISTED),
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => items.concat(),
    }
}
