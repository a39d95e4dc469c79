//! The statement as forms: conditions that one axis's frame can hold, and equations, an energy or a pencil.

mod task;
mod weak;

pub use task::{Derivatives, Energy, Equation, Pencil, Task};

use crate::basis::Basis;
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::{AxisId, Expr, FieldId};
use crate::loss::train::{Form, Formulation, Monomial, Role};
use crate::rewrite::{Letter, Place};
use crate::statement::{Block, Statement};
use std::borrow::Cow;

pub struct Forms<'a> {
    pub shared: &'a Statement<'a>,
    /// Its fields are the problem's without the eigenvalue.
    pub formulation: Formulation,
    pub conditions: Vec<Condition>,
    pub guesses: Vec<Option<Form>>,
    pub task: Task,
    /// The equations as the gradient of an energy, if they look like one.
    pub elliptic: Option<Energy>,
    /// It is one equation of diffusion's kind, with a condition on each face.
    pub is_parabolic: bool,
}

/// A block, with the fields renumbered so that any eigenvalue is the last.
pub struct Relation<'a> {
    pub block: &'a Block,
    pub residual: Expr,
    /// In an eigenproblem, the residual is this times the eigenvalue instead.
    pub mass: Option<Expr>,
}

/// `operator·field + data = 0`, where the operator is a functional of one axis.
pub struct Condition {
    pub field: FieldId,
    pub axis: AxisId,
    pub operator: Form,
    pub data: Form,
    pub span: Span,
}

impl<'a> Forms<'a> {
    pub fn new(shared: &'a Statement<'a>) -> Result<Self, Diagnostic> {
        let (problem, mut graph) = (shared.problem, shared.graph.clone());
        let mut relations: Vec<Relation> =
            shared.blocks.iter().map(|block| Relation { block, residual: block.residual, mass: None }).collect();
        let (has_eigenvalue, mut ordered) = (problem.eigenvalue().is_some(), Cow::Borrowed(problem));
        if let Some(place) = problem.eigenvalue() {
            ordered.to_mut().fields[place..].rotate_left(1);
            relations.iter_mut().for_each(|relation| weak::split(&mut graph, place, relation));
        }
        let fields = problem.fields.len() - usize::from(has_eigenvalue);
        let mut formulation = Formulation::new(graph, &ordered, fields);
        let (mut conditions, mut rest, mut forms) = (Vec::new(), Vec::new(), Vec::new());
        for relation in &relations {
            let span = relation.block.span;
            let form = formulation.form(relation.residual).map_err(|fault| fault.at(span))?;
            if let Some(condition) = as_condition(&formulation, &form, span).filter(|_| relation.mass.is_none()) {
                conditions.push(condition);
            } else {
                rest.push(relation);
                forms.push(form);
            }
        }
        let (stated, mut elliptic, mut is_parabolic) = (rest.iter().copied().zip(forms), None, false);
        let task = match problem.objective {
            Some((objective, span)) => {
                Task::Energy(task::energy(&mut formulation, objective, span, stated).map_err(|fault| fault.at(span))?)
            }
            None if has_eigenvalue => Task::Modes(weak::pencil(&mut formulation, &rest, shared)?),
            None => {
                let equations = stated.map(|(relation, form)| task::equation(&mut formulation, relation, form));
                let equations: Vec<Equation> = equations.collect::<Result<_, _>>()?;
                if weak::is_classical(shared) {
                    match problem.time() {
                        Some(_) => is_parabolic = true,
                        None if equations.iter().all(|each| each.is_linear) => {
                            elliptic = weak::energy(&mut formulation, &rest, &equations)?
                        }
                        None => {}
                    }
                }
                Task::Equations(equations)
            }
        };
        let mut guess = |field: FieldId| {
            let Some(guess) = ordered.fields[field].guess else { return Ok(None) };
            let expanded = formulation.expand(&[guess])?[0];
            formulation.form(expanded).map(|form| Some(Form { axes: (0..problem.axes.len()).collect(), ..form }))
        };
        let guesses = (0..fields).map(&mut guess).collect::<Result<_, _>>()?;
        Ok(Self { shared, formulation, conditions, guesses, task, elliptic, is_parabolic })
    }

    /// The highest derivative of any field along an axis.
    pub fn order(&self, axis: AxisId) -> usize {
        self.formulation.orders.iter().map(|orders| orders[axis]).max().unwrap_or(0)
    }

    /// How many derivatives of a field agree at the high end of each piece.
    pub fn continuity(&self, field: FieldId, axis: AxisId, basis: &Basis) -> Vec<usize> {
        let declared = field + usize::from(self.shared.problem.eigenvalue().is_some_and(|place| place <= field));
        self.shared.continuity(declared, axis, basis, self.formulation.orders[field][axis])
    }

    pub fn undetermined(&self, field: FieldId) -> Diagnostic {
        let problem = &self.formulation.problem;
        let name = &problem.fields[field].name;
        let message = format!("the problem has no unique solution: it does not determine `{name}`");
        let hint = "a condition may be missing, a constant may be free, or the equation may be at a resonance";
        Diagnostic::new(message).at(problem.fields[field].span).hint(hint)
    }
}

fn as_condition(formulation: &Formulation, form: &Form, span: Span) -> Option<Condition> {
    let mut operator = task::linear_part(formulation, form)?;
    let [Monomial { slots, automaton }] = &mut operator.terms[..] else { return None };
    let [Role::Trial(field)] = slots[..] else { return None };
    let is_identity = |letter: &Letter| {
        letter.data.is_none() && letter.integrals.is_empty() && letter.actions == [Default::default()]
    };
    let steps = automaton.steps.iter().enumerate();
    let active: Vec<AxisId> = steps
        .filter(|(_, step)| !matches!(&step.edges[..], [only] if is_identity(&only.letter)))
        .map(|(axis, _)| axis)
        .collect();
    let [axis] = active[..] else { return None };
    let is_functional = automaton.steps[axis]
        .edges
        .iter()
        .all(|edge| edge.letter.data.is_none() && edge.letter.actions[0].place != Place::Free);
    let own_axes = formulation.axes(Role::Current(field));
    if !is_functional || form.axes.contains(&axis) || form.axes.iter().any(|axis| own_axes.binary_search(axis).is_err())
    {
        return None;
    }
    let others = automaton.steps.iter().enumerate().filter(|(other, _)| *other != axis);
    let weight: f64 = others.map(|(_, step)| step.edges[0].weight).product();
    automaton.steps[axis].edges.iter_mut().for_each(|edge| edge.weight *= weight);
    let terms =
        form.terms.iter().filter(|term| term.slots.iter().all(|&slot| formulation.is_data(slot))).cloned().collect();
    let axes = (0..automaton.steps.len()).filter(|&other| other != axis).collect();
    Some(Condition { field, axis, operator, data: Form { terms, axes, per_volume: false }, span })
}
