//! Expressions to forms, with trial and test functions for their derivatives.
//!
//! Whatever is not a polynomial of low degree is given a name, as a *helper* field that is computed first.

mod polynomial;

use super::{Form, Monomial, Role};
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Expr, FieldId, Graph, Jet, Node};
use crate::problem::{Field, FieldKind, Problem};
use crate::project::cross::Pointwise;
use crate::rewrite::{self, Letter, Slot, Term};
use std::collections::HashMap;

pub enum Helper {
    Polynomial(Form),
    /// A compiled function of the coordinates and of earlier helpers.
    Sampled {
        expr: Expr,
        function: Pointwise,
        inputs: Vec<usize>,
        landmarks: Vec<Vec<f64>>,
    },
    /// The solver sets its values.
    Given,
}

pub struct Formulation {
    pub graph: Graph,
    /// Its fields are the problem's, as many trial functions, as many test functions, and then the helpers.
    pub problem: Problem,
    pub helpers: Vec<Helper>,
    /// Each distinct factor of one axis in any form, and the highest derivative of each field along each axis.
    pub data: Vec<Vec<Expr>>,
    pub orders: Vec<Vec<usize>>,
    /// For each axis, whether an operator's coefficients may vary along it.
    pub is_variable: Vec<bool>,
    pub coordinates: Vec<Expr>,
    fields: usize,
    named: HashMap<Expr, usize>,
    polynomials: HashMap<Expr, (Expr, usize)>,
}

impl Formulation {
    /// For the first `fields` of the problem's fields. `graph` extends the problem's.
    pub fn new(mut graph: Graph, problem: &Problem, fields: usize) -> Self {
        let axes = problem.axes.len();
        let mut problem = Problem {
            axes: problem.axes.clone(),
            tables: problem.tables.clone(),
            fields: problem.fields.clone(),
            ..Problem::default()
        };
        problem.fields = problem.fields[..fields].iter().cycle().take(3 * fields).cloned().collect();
        let (data, orders) = (vec![Vec::new(); axes], vec![vec![0; axes]; fields]);
        let (named, polynomials) = (HashMap::new(), HashMap::new());
        for (index, field) in problem.fields.iter_mut().enumerate().skip(fields) {
            field.name.insert(0, if index < 2 * fields { 'δ' } else { 'φ' });
        }
        let coordinates = (0..axes).map(|axis| graph.axis(axis)).collect();
        Self {
            graph,
            problem,
            helpers: Vec::new(),
            data,
            orders,
            is_variable: vec![false; axes],
            coordinates,
            fields,
            named,
            polynomials,
        }
    }

    pub fn role(&self, field: FieldId) -> Role {
        match field / self.fields {
            0 => Role::Current(field),
            1 => Role::Trial(field - self.fields),
            2 => Role::Test(field - 2 * self.fields),
            _ => Role::Helper(field - 3 * self.fields),
        }
    }

    pub fn field(&self, role: Role) -> FieldId {
        match role {
            Role::Current(field) => field,
            Role::Trial(field) => self.fields + field,
            Role::Test(field) => 2 * self.fields + field,
            Role::Helper(helper) => 3 * self.fields + helper,
        }
    }

    pub fn axes(&self, role: Role) -> &[AxisId] {
        &self.problem.fields[self.field(role)].axes
    }

    pub fn value(&mut self, role: Role) -> Expr {
        self.graph.jet(Jet::of(self.field(role)))
    }

    pub fn expand(&mut self, roots: &[Expr]) -> Result<Vec<Expr>, Diagnostic> {
        rewrite::expand(&mut self.graph, &self.problem, roots)
    }

    /// The derivative of an expanded expression by the fields, towards the functions in `direction`.
    pub fn vary(&mut self, expr: Expr, direction: fn(FieldId) -> Role) -> Result<Expr, Diagnostic> {
        // It is the derivative along one more axis, on which the fields alone depend.
        let (mut wider, extra) = (self.problem.clone(), self.problem.axes.len());
        wider.axes.push(wider.axes[0].clone());
        wider.fields[..self.fields].iter_mut().for_each(|field| field.axes.push(extra));
        let derivative = self.graph.add(Node::Diff(expr, extra));
        let derivative = rewrite::expand(&mut self.graph, &wider, &[derivative])?[0];
        let first = self.field(direction(0));
        Ok(self.graph.rebuild(derivative, |graph, mut node| {
            if let Node::Jet(jet) = &mut node
                && jet.orders.pop_if(|(axis, _)| *axis == extra).is_some()
            {
                jet.field += first;
            }
            graph.add(node)
        }))
    }

    /// A new helper on these axes.
    pub fn declare(&mut self, helper: Helper, axes: Vec<AxisId>) -> usize {
        let name = format!("w{}", self.helpers.len() + 1);
        self.problem.fields.push(Field { name, kind: FieldKind::Real, axes, guess: None, span: Default::default() });
        self.helpers.push(helper);
        self.helpers.len() - 1
    }

    /// The terms of an expanded expression.
    pub fn form(&mut self, expr: Expr) -> Result<Form, Diagnostic> {
        let (polynomial, _) = self.polynomial(expr)?;
        let separated = rewrite::separate(&mut self.graph, &self.problem, polynomial)
            .map_err(|_| Diagnostic::new("this has too many terms when it is multiplied out"))?;
        let mut terms = Vec::new();
        for term in separated {
            let role = |slot: &Slot| match *slot {
                Slot::Field(field) => Ok(self.role(field)),
                Slot::Data(data) => self.sampled(data).map(Role::Helper),
            };
            let slots: Vec<Role> = term.slots.iter().map(role).collect::<Result<_, _>>()?;
            self.note(terms.push_mut(Monomial { slots, automaton: term.automaton }));
        }
        Ok(Form { terms, axes: self.problem.free_axes(&self.graph, expr), per_volume: false })
    }

    /// The terms of an expanded integral.
    pub fn weak_form(&mut self, expr: Expr) -> Result<Form, Diagnostic> {
        Ok(Form { per_volume: true, ..self.form(expr)? })
    }

    /// A form's terms as text. A trial function is marked `δ` and a test function `φ`.
    pub fn describe(&self, form: &Form) -> String {
        let term = |term: &Monomial| Term {
            slots: term.slots.iter().map(|&role| Slot::Field(self.field(role))).collect(),
            automaton: term.automaton.clone(),
        };
        rewrite::describe(&self.graph, &self.problem, &form.terms.iter().map(term).collect::<Vec<_>>())
    }

    /// Whether a slot holds the same values whatever the fields are.
    pub fn is_data(&self, role: Role) -> bool {
        matches!(role, Role::Helper(helper) if matches!(&self.helpers[helper], Helper::Sampled { inputs, .. } if inputs.is_empty()))
    }

    fn note(&mut self, term: &Monomial) {
        let acts = term.slots.iter().any(|&slot| !self.is_data(slot) && !matches!(slot, Role::Test(_)));
        let is_product = term.slots.iter().filter(|slot| !matches!(slot, Role::Test(_))).count() > 1;
        for (axis, step) in term.automaton.steps.iter().enumerate() {
            for Letter { data, actions, integrals } in step.edges.iter().map(|edge| &edge.letter) {
                self.is_variable[axis] |= acts && is_product;
                for data in integrals.iter().chain([data]).flatten() {
                    self.is_variable[axis] |= acts;
                    if !self.data[axis].contains(data) {
                        self.data[axis].push(*data);
                    }
                }
                for (slot, action) in term.slots.iter().zip(actions) {
                    if let Role::Current(field) | Role::Trial(field) | Role::Test(field) = *slot {
                        self.orders[field][axis] = self.orders[field][axis].max(action.order);
                    }
                }
            }
        }
    }
}
