//! What is left to solve once the frames hold their conditions: equations, an energy or a pencil.

use super::Relation;
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::{Expr, Node};
use crate::loss::train::{Form, Formulation, Helper, Role};
use crate::statement::Support;

pub enum Task {
    Equations(Vec<Equation>),
    Energy(Energy),
    Modes(Pencil),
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
    /// The same as written. Equations have none: a saddle of their energy solves them too.
    pub expr: Option<Expr>,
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

/// The terms that have a field, with a trial function in its place. `None` unless the form is linear.
pub fn linear_part(formulation: &Formulation, form: &Form) -> Option<Form> {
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

pub fn equation(formulation: &mut Formulation, relation: &Relation, residual: Form) -> Result<Equation, Diagnostic> {
    let linear = linear_part(formulation, &residual);
    let is_linear = linear.is_some();
    let jacobian = match linear {
        Some(jacobian) => jacobian,
        None => {
            let varied = formulation.vary(relation.residual, Role::Trial).and_then(|varied| formulation.form(varied));
            Form { axes: residual.axes.clone(), ..varied.map_err(|fault| fault.at(relation.block.span))? }
        }
    };
    Ok(Equation {
        residual,
        jacobian,
        is_linear,
        is_condition: relation.block.support != Support::Box,
        weight: relation.block.weight,
        span: relation.block.span,
    })
}

pub fn energy<'a>(
    formulation: &mut Formulation,
    objective: Expr,
    span: Span,
    rest: impl Iterator<Item = (&'a Relation<'a>, Form)>,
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
    Ok(Energy { lagrangian, expr: Some(sum), constraints, is_quadratic, span })
}
