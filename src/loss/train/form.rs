//! Expressions as sums of multilinear terms, with trial and test functions for their derivatives.
//!
//! Whatever is not a polynomial of low degree is given a name, as a *helper* field that is computed first.

use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Expr, FieldId, Graph, Jet, Node};
use crate::problem::{Field, FieldKind, Problem};
use crate::project::cross::{self, Pointwise};
use crate::rewrite::{self, Automaton, Letter, Slot, Term};
use std::collections::HashMap;

/// The most known fields in one term. The cost of a term is the product of their ranks.
const DEGREE: usize = 2;
/// Higher powers are sampled instead of multiplied out.
const LARGEST_POWER: f64 = 16.0;

/// What a slot of a term holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Current(FieldId),
    Trial(FieldId),
    Test(FieldId),
    Helper(usize),
}

#[derive(Clone)]
pub struct Monomial {
    pub slots: Vec<Role>,
    pub automaton: Automaton<Letter>,
}

impl Monomial {
    pub fn trial(&self) -> Option<FieldId> {
        self.slots.iter().find_map(|slot| if let Role::Trial(field) = slot { Some(*field) } else { None })
    }

    pub fn test(&self) -> Option<FieldId> {
        self.slots.iter().find_map(|slot| if let Role::Test(field) = slot { Some(*field) } else { None })
    }
}

#[derive(Clone)]
pub struct Form {
    pub terms: Vec<Monomial>,
    /// The axes along which it varies.
    pub axes: Vec<AxisId>,
    /// It is taken per unit volume, which keeps an integral over many axes in range.
    pub per_volume: bool,
}

impl Form {
    /// Adds a multiple of another form of the same kind.
    pub fn add(&mut self, factor: f64, other: &Form) {
        let scaled = |term: &Monomial| Monomial { automaton: term.automaton.clone().scaled(factor), ..term.clone() };
        self.terms.extend(other.terms.iter().map(scaled));
    }
}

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

    /// Whether it has a trial or a test function.
    fn is_varied(&self, expr: Expr) -> bool {
        let parts = self.graph.reachable_through(&[expr], |part| self.graph.has_field(part));
        let varied = |jet: &Jet| matches!(self.role(jet.field), Role::Trial(_) | Role::Test(_));
        parts.iter().any(|&part| matches!(&self.graph[part], Node::Jet(jet) if varied(jet)))
    }

    /// The exponent, if it is a power that is multiplied out.
    fn whole_power(&self, exponent: Expr) -> Option<f64> {
        self.graph.as_number(exponent).filter(|power| power.fract() == 0.0 && (2.0..=LARGEST_POWER).contains(power))
    }

    /// Whether this node is a polynomial in its operands' fields.
    fn is_algebraic(&self, expr: Expr) -> bool {
        match self.graph[expr] {
            _ if !self.graph.has_field(expr) => true,
            Node::Power([_, exponent]) => self.whole_power(exponent).is_some(),
            Node::Branch([test, ..]) => !self.graph.has_field(test),
            Node::Call(..) | Node::Table { .. } => false,
            _ => true,
        }
    }

    /// An equal polynomial in fields and helpers, and its degree in those that are known.
    fn polynomial(&mut self, expr: Expr) -> Result<(Expr, usize), Diagnostic> {
        if let Some(&done) = self.polynomials.get(&expr) {
            return Ok(done);
        }
        let result = match self.graph[expr].clone() {
            _ if !self.graph.has_field(expr) => (expr, 0),
            Node::Jet(_) | Node::At(..) => (expr, usize::from(!self.is_varied(expr))),
            Node::Branch([test, branches @ ..]) if self.graph.has_field(test) && self.is_varied(expr) => {
                let terms = [0, 1, 2].map(|taken| {
                    let [below, at, above] = [0, 1, 2].map(|arm| self.graph.number(f64::from(arm == taken)));
                    let indicator = self.graph.add(Node::Branch([test, below, at, above]));
                    self.graph.product([indicator, branches[taken]])
                });
                let sum = self.graph.sum(terms);
                self.polynomial(sum)?
            }
            _ if !self.is_algebraic(expr) => {
                let helper = self.sampled(expr)?;
                (self.value(Role::Helper(helper)), 1)
            }
            Node::Power([base, exponent]) => {
                let power = self.whole_power(exponent).unwrap_or(2.0);
                let halves = [(power / 2.0).floor(), (power / 2.0).ceil()].map(|half| self.graph.power(base, half));
                self.product(&halves)?
            }
            Node::Product(factors) => self.product(&factors)?,
            node => {
                let mut children = HashMap::new();
                for &child in node.children() {
                    children.insert(child, self.polynomial(child)?);
                }
                let degree = children.values().map(|(_, degree)| *degree).max().unwrap_or(0);
                (self.graph.add(node.map(|child| children[&child].0)), degree)
            }
        };
        self.polynomials.insert(expr, result);
        Ok(result)
    }

    /// Multiplies from the left, and names a known factor whenever the degree would pass the limit.
    fn product(&mut self, factors: &[Expr]) -> Result<(Expr, usize), Diagnostic> {
        let (mut known, mut others, mut varied_degree) = ((self.graph.number(1.0), 0), Vec::new(), 0);
        for &factor in factors {
            let mut next = self.polynomial(factor)?;
            if next.1 == 0 || self.is_varied(factor) {
                others.push(next.0);
                varied_degree += next.1;
                continue;
            }
            let total = known.1 + next.1;
            for part in [&mut known, &mut next].into_iter().filter(|part| total > DEGREE && part.1 > 1) {
                let helper = self.stored(part.0)?;
                *part = (self.value(Role::Helper(helper)), 1);
            }
            known = (self.graph.product([known.0, next.0]), known.1 + next.1);
        }
        Ok((self.graph.product(others.into_iter().chain([known.0])), known.1 + varied_degree))
    }

    /// The helper that holds the values of an expression.
    fn stored(&mut self, expr: Expr) -> Result<usize, Diagnostic> {
        if let Some(&helper) = self.named.get(&expr) {
            return Ok(helper);
        }
        let form = self.form(expr)?;
        let axes = form.axes.clone();
        let helper = self.declare(Helper::Polynomial(form), axes);
        self.named.insert(expr, helper);
        Ok(helper)
    }

    /// The helper that samples an expression, from the values of its largest polynomial parts.
    fn sampled(&mut self, expr: Expr) -> Result<usize, Diagnostic> {
        if let Some(&helper) = self.named.get(&expr) {
            return Ok(helper);
        }
        let is_leaf = |part: Expr| {
            let inside = || self.graph.reachable_through(&[part], |inner| self.graph.has_field(inner));
            matches!(self.graph[part], Node::Integral(..))
                || (self.graph.has_field(part) && inside().into_iter().all(|inner| self.is_algebraic(inner)))
        };
        let mut leaves = self.graph.reachable_through(&[expr], |part| !is_leaf(part));
        leaves.retain(|&part| is_leaf(part));
        let inputs = leaves.iter().map(|&leaf| self.stored(leaf)).collect::<Result<_, _>>()?;
        let function = Pointwise::new(&self.graph, &self.problem, expr, &leaves)?;
        let landmarks =
            if leaves.is_empty() { cross::landmarks(&self.graph, &self.problem, expr)? } else { Vec::new() };
        let axes = self.problem.free_axes(&self.graph, expr);
        let helper = self.declare(Helper::Sampled { expr, function, inputs, landmarks }, axes);
        self.named.insert(expr, helper);
        Ok(helper)
    }
}
