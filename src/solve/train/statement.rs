//! A problem as forms: conditions that one axis's frame can hold, and equations, an energy or a pencil.

use super::weak;
use crate::basis::Basis;
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::{AxisId, Expr, FieldId, Graph, Node, Real};
use crate::loss::train::{Form, Formulation, Helper, Monomial, Role};
use crate::problem::{FieldKind, Problem};
use crate::rewrite::{self, Flux, Letter, Place};
use std::collections::BTreeMap;

pub struct Statement {
    /// Its fields are the problem's without the eigenvalue.
    pub formulation: Formulation,
    pub conditions: Vec<Condition>,
    pub guesses: Vec<Option<Form>>,
    pub task: Task,
    /// The equations as the gradient of an energy, if they look like one.
    pub elliptic: Option<Energy>,
    /// It is one equation of diffusion's kind, with a condition on each face.
    pub is_parabolic: bool,
    joins: Vec<Join>,
}

pub enum Task {
    Equations(Vec<Equation>),
    Energy(Energy),
    Modes(Pencil),
}

/// `operator·field + data = 0`, where the operator is a functional of one axis.
pub struct Condition {
    pub field: FieldId,
    pub axis: AxisId,
    pub operator: Form,
    pub data: Form,
    pub span: Span,
}

pub struct Equation {
    pub residual: Form,
    pub jacobian: Form,
    pub is_linear: bool,
    /// It holds on less than the whole box.
    pub is_condition: bool,
    pub weight: f64,
    pub span: Span,
}

#[derive(Clone)]
pub struct Derivatives {
    pub value: Form,
    pub gradient: Form,
    pub hessian: Form,
}

pub struct Energy {
    /// The objective plus each constraint times its multiplier.
    pub lagrangian: Derivatives,
    pub constraints: Vec<Constraint>,
    pub is_quadratic: bool,
    pub span: Span,
}

pub struct Constraint {
    pub residual: Form,
    /// The helper that holds it.
    pub multiplier: usize,
    /// Half the integral of the residual's square.
    pub penalty: Derivatives,
    /// Its Hessian without the residual's own curvature, which misleads far from the constraint.
    pub convex: Form,
}

/// `stiffness = eigenvalue * mass`, as weak forms.
pub struct Pencil {
    pub stiffness: Form,
    pub mass: Form,
    pub span: Span,
}

/// An expanded expression that must vanish, with the places where it holds written into it.
pub struct Relation {
    pub residual: Expr,
    /// In an eigenproblem, the residual is this times the eigenvalue instead.
    pub mass: Option<Expr>,
    pub source: Source,
    pub weight: f64,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// One of the problem's equations, in the whole box.
    Interior(usize),
    /// A condition on the whole of a face.
    Face {
        axis: AxisId,
        place: f64,
    },
    /// The balance of an equation's flux across a cut.
    Flux {
        equation: usize,
        axis: AxisId,
        cut: f64,
    },
    Other,
}

/// At a cut where data jump, how many derivatives of each field agree.
type Join = (AxisId, f64, Vec<usize>);

impl Derivatives {
    fn new(formulation: &mut Formulation, objective: Expr) -> Result<Self, Diagnostic> {
        let value = formulation.expand(&[objective])?[0];
        let gradient = formulation.vary(value, Role::Test)?;
        let hessian = formulation.vary(gradient, Role::Trial)?;
        let [value, gradient, hessian] = [value, gradient, hessian].map(|expr| formulation.weak_form(expr));
        Ok(Self { value: value?, gradient: gradient?, hessian: hessian? })
    }

    pub fn negate(&mut self) {
        let terms =
            [&mut self.value, &mut self.gradient, &mut self.hessian].into_iter().flat_map(|form| &mut form.terms);
        terms.for_each(|term| term.automaton = term.automaton.clone().scaled(-1.0));
    }

    pub fn add(&mut self, factor: f64, other: &Self) {
        self.value.add(factor, &other.value);
        self.gradient.add(factor, &other.gradient);
        self.hessian.add(factor, &other.hessian);
    }
}

/// The problem's equations, and the balances of their fluxes at the `breaks` where data jump.
fn relations(
    graph: &mut Graph,
    problem: &Problem,
    breaks: &[Vec<f64>],
) -> Result<(Vec<Relation>, Vec<Join>), Diagnostic> {
    let (mut relations, mut joins) = (Vec::new(), Vec::new());
    for (index, equation) in problem.equations.iter().enumerate() {
        let held = equation
            .at
            .iter()
            .fold(equation.residual, |expr, &(axis, value)| graph.add(Node::At(expr, axis, Real(value))));
        let is_face = |axis: AxisId, place: f64| [problem.axes[axis].low, problem.axes[axis].high].contains(&place);
        let source = match equation.at[..] {
            [] => Source::Interior(index),
            [(axis, place)] if is_face(axis, place) && equation.mask.is_none() => Source::Face { axis, place },
            _ => Source::Other,
        };
        let residual = graph.product([held].into_iter().chain(equation.mask));
        relations.push(Relation { residual, mass: None, source, weight: equation.weight, span: equation.span });
    }
    // An objective needs no balances: they are its natural conditions.
    for (axis, cuts) in breaks.iter().enumerate().filter(|(_, cuts)| !cuts.is_empty() && problem.objective.is_none()) {
        let (range, step) = (&problem.axes[axis], problem.axes[axis].resolution());
        for cut in cuts.iter().copied().chain(range.periodic.then_some(range.high)) {
            let found = rewrite::joins(graph, problem, axis, cut)?;
            let sides = [if cut == range.high { range.low } else { cut } + step, cut - step];
            for Flux { equation, flux, strength } in found.fluxes {
                let mut at = |expr: Expr, side: usize| graph.add(Node::At(expr, axis, Real(sides[side])));
                let (above, below, strength) = (at(flux, 0), at(flux, 1), at(strength, 0));
                let mask = problem.equations[equation].mask.map(|mask| at(mask, 0));
                let difference = graph.difference(above, below);
                let balance = graph.sum([difference, strength]);
                let (residual, span) =
                    (graph.product([balance].into_iter().chain(mask)), problem.equations[equation].span);
                relations.push(Relation {
                    residual,
                    mass: None,
                    source: Source::Flux { equation, axis, cut },
                    weight: 1.0,
                    span,
                });
            }
            joins.push((axis, cut, found.continuity));
        }
    }
    let roots: Vec<Expr> = relations.iter().map(|relation| relation.residual).collect();
    for (relation, expanded) in relations.iter_mut().zip(rewrite::expand(graph, problem, &roots)?) {
        relation.residual = rewrite::without_deltas(graph, expanded);
    }
    Ok((relations, joins))
}

impl Statement {
    /// `breaks` are the places on each axis where data jump.
    pub fn new(problem: &Problem, breaks: &[Vec<f64>]) -> Result<Self, Diagnostic> {
        let problem = &weak::with_eigenvalue_last(problem);
        let has_eigenvalue = problem.fields.iter().any(|field| field.kind == FieldKind::Eigenvalue);
        let fields = problem.fields.len() - usize::from(has_eigenvalue);
        let mut graph = problem.graph.clone();
        let (mut relations, joins) = relations(&mut graph, problem, breaks)?;
        relations.iter_mut().filter(|_| has_eigenvalue).for_each(|relation| weak::split(&mut graph, fields, relation));

        let mut formulation = Formulation::new(graph, problem, fields);
        let (mut conditions, mut rest, mut forms) = (Vec::new(), Vec::new(), Vec::new());
        let mut held = BTreeMap::new();
        for relation in &relations {
            let form = formulation.form(relation.residual).map_err(|fault| fault.at(relation.span))?;
            if let Some(condition) =
                as_condition(&formulation, &form, relation.span).filter(|_| relation.mass.is_none())
            {
                if !matches!(relation.source, Source::Flux { .. }) {
                    held.insert(relation.residual, condition.axis);
                }
                conditions.push(condition);
            } else {
                rest.push(relation);
                forms.push(form);
            }
        }
        let (stated, mut elliptic, mut is_parabolic) = (rest.iter().copied().zip(forms), None, false);
        let task = match problem.objective {
            Some((objective, span)) => {
                Task::Energy(energy(&mut formulation, objective, span, stated).map_err(|fault| fault.at(span))?)
            }
            None if has_eigenvalue => Task::Modes(weak::pencil(&mut formulation, &rest, held.into_values().collect())?),
            None => {
                let equations = stated.map(|(relation, form)| equation(&mut formulation, relation, form));
                let equations: Vec<Equation> = equations.collect::<Result<_, _>>()?;
                if weak::is_classical(&formulation, &relations) {
                    match problem.time() {
                        Some(_) => is_parabolic = true,
                        None if equations.iter().all(|each| each.is_linear) => {
                            elliptic = weak::energy(&mut formulation, &rest)?
                        }
                        None => {}
                    }
                }
                Task::Equations(equations)
            }
        };
        let mut guess = |field: FieldId| {
            let Some(guess) = problem.fields[field].guess else { return Ok(None) };
            let expanded = formulation.expand(&[guess])?[0];
            formulation.form(expanded).map(|form| Some(Form { axes: (0..problem.axes.len()).collect(), ..form }))
        };
        let guesses = (0..fields).map(&mut guess).collect::<Result<_, _>>()?;
        Ok(Self { formulation, conditions, guesses, task, elliptic, is_parabolic, joins })
    }

    pub fn has_breaks(&self, axis: AxisId) -> bool {
        self.joins.iter().any(|join| join.0 == axis)
    }

    /// The highest derivative of any field along an axis.
    pub fn order(&self, axis: AxisId) -> usize {
        self.formulation.orders.iter().map(|orders| orders[axis]).max().unwrap_or(0)
    }

    /// How many derivatives of a field agree at the high end of each piece.
    pub fn continuity(&self, field: FieldId, axis: AxisId, basis: &Basis) -> Vec<usize> {
        let range = &self.formulation.problem.axes[axis];
        let shared = |cut: f64| match self.joins.iter().find(|join| (join.0, join.1) == (axis, cut)) {
            _ if cut == basis.high() && !range.periodic => 0,
            Some((.., continuity)) => continuity[field],
            None => self.formulation.orders[field][axis],
        };
        basis.pieces.iter().map(|piece| shared(piece.high)).collect()
    }

    pub fn undetermined(&self, field: FieldId) -> Diagnostic {
        let problem = &self.formulation.problem;
        let name = &problem.fields[field].name;
        let message = format!("the problem has no unique solution: it does not determine `{name}`");
        let hint = "a condition may be missing, a constant may be free, or the equation may be at a resonance";
        Diagnostic::new(message).at(problem.fields[field].span).hint(hint)
    }
}

/// The terms that have a field, with a trial function in its place. `None` unless the form is linear.
fn linear_part(formulation: &Formulation, form: &Form) -> Option<Form> {
    let mut terms = Vec::new();
    for term in &form.terms {
        match (0..term.slots.len()).filter(|&slot| !formulation.is_data(term.slots[slot])).collect::<Vec<_>>()[..] {
            [] => {}
            [slot] if let Role::Current(field) = term.slots[slot] => {
                terms.push_mut(term.clone()).slots[slot] = Role::Trial(field)
            }
            _ => return None,
        }
    }
    Some(Form { terms, axes: form.axes.clone(), per_volume: false })
}

fn as_condition(formulation: &Formulation, form: &Form, span: Span) -> Option<Condition> {
    let mut operator = linear_part(formulation, form)?;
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

fn equation(formulation: &mut Formulation, relation: &Relation, residual: Form) -> Result<Equation, Diagnostic> {
    let linear = linear_part(formulation, &residual);
    let is_linear = linear.is_some();
    let jacobian = match linear {
        Some(jacobian) => jacobian,
        None => {
            let varied = formulation.vary(relation.residual, Role::Trial).and_then(|varied| formulation.form(varied));
            Form { axes: residual.axes.clone(), ..varied.map_err(|fault| fault.at(relation.span))? }
        }
    };
    Ok(Equation {
        residual,
        jacobian,
        is_linear,
        is_condition: !matches!(relation.source, Source::Interior(_)),
        weight: relation.weight,
        span: relation.span,
    })
}

fn energy<'a>(
    formulation: &mut Formulation,
    objective: Expr,
    span: Span,
    rest: impl Iterator<Item = (&'a Relation, Form)>,
) -> Result<Energy, Diagnostic> {
    let (mut terms, mut constraints, mut is_quadratic) = (vec![objective], Vec::new(), true);
    for (relation, residual) in rest {
        let multiplier = formulation.declare(Helper::Given, residual.axes.clone());
        let factor = formulation.value(Role::Helper(multiplier));
        let graph = &mut formulation.graph;
        let square = graph.power(relation.residual, 2.0);
        let integrands = [graph.product([factor, relation.residual]), graph.scaled(0.5, square)];
        let [force, penalty] = integrands.map(|integrand| graph.add(Node::Integral(integrand, residual.axes.clone())));
        terms.push(force);
        is_quadratic &= linear_part(formulation, &residual).is_some();
        let slopes =
            [formulation.vary(relation.residual, Role::Test)?, formulation.vary(relation.residual, Role::Trial)?];
        let product = formulation.graph.product(slopes);
        let convex = formulation.graph.add(Node::Integral(product, residual.axes.clone()));
        let convex = formulation.expand(&[convex])?[0];
        let (penalty, convex) = (Derivatives::new(formulation, penalty)?, formulation.weak_form(convex)?);
        constraints.push(Constraint { residual, multiplier, penalty, convex });
    }
    let sum = formulation.graph.sum(terms);
    let lagrangian = Derivatives::new(formulation, sum)?;
    let is_fixed = |&slot: &Role| matches!(slot, Role::Trial(_) | Role::Test(_)) || formulation.is_data(slot);
    is_quadratic &= lagrangian.hessian.terms.iter().flat_map(|term| &term.slots).all(is_fixed);
    Ok(Energy { lagrangian, constraints, is_quadratic, span })
}
