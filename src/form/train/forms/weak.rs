//! Equations as weak forms, whose test functions meet the same conditions as the fields (Galerkin's method).
//!
//! Eigenproblems need them. Elliptic equations gain by them: nothing is squared, and a condition on a flux is
//! part of the form instead of a penalty.

use super::{Derivatives, Energy, Equation, Pencil, Relation};
use crate::diagnostic::Diagnostic;
use crate::expr::{Expr, FieldId, Graph, Jet, Node, Real};
use crate::loss::train::{Form, Formulation, Role};
use crate::problem::AxisKind;
use crate::statement::{Statement, Support, symmetrizing_weight};
use std::collections::HashMap;

fn replace_jets(graph: &mut Graph, expr: Expr, replace: impl Fn(&mut Graph, Jet) -> Expr) -> Expr {
    graph.rebuild(expr, |graph, node| if let Node::Jet(jet) = node { replace(graph, jet) } else { graph.add(node) })
}

/// What multiplies `part` in an expression that is linear in it. `None` if it does not occur.
fn coefficient(graph: &mut Graph, expr: Expr, part: Expr) -> Option<Expr> {
    let (zero, mut slopes) = (graph.number(0.0), HashMap::from([(part, graph.number(1.0))]));
    for inner in graph.reachable(&[expr]) {
        let slope = |child: Expr| slopes.get(&child).copied();
        let node = match &graph[inner] {
            node if node.children().iter().all(|&child| slope(child).is_none()) => continue,
            node @ Node::Product(_) => node.map(|child| slope(child).unwrap_or(child)),
            &Node::Branch([test, below, at, above]) => {
                let [below, at, above] = [below, at, above].map(|arm| slope(arm).unwrap_or(zero));
                Node::Branch([test, below, at, above])
            }
            node => node.map(|child| slope(child).unwrap_or(zero)),
        };
        slopes.insert(inner, graph.add(node));
    }
    slopes.get(&expr).copied()
}

/// Moves what the eigenvalue multiplies to the other side of a relation, and closes its gap among the fields.
pub fn split(graph: &mut Graph, eigenvalue: FieldId, relation: &mut Relation) {
    let variable = graph.jet(Jet::of(eigenvalue));
    let without = |graph: &mut Graph, jet: Jet| match jet.field == eigenvalue {
        true => graph.number(0.0),
        false => graph.jet(Jet { field: jet.field - usize::from(jet.field > eigenvalue), ..jet }),
    };
    let mass = coefficient(graph, relation.residual, variable).map(|mass| graph.scaled(-1.0, mass));
    relation.mass = mass.map(|mass| replace_jets(graph, mass, without));
    relation.residual = replace_jets(graph, relation.residual, without);
}

/// An equation in the whole box, with the field that it is tested by and the weighted test function.
struct Tested {
    equation: usize,
    residual: Expr,
    field: FieldId,
    test: Expr,
}

/// The integral of a relation against a test function, or `None` if it has no natural place in the weak form.
fn boundary_term(formulation: &mut Formulation, tested: &[Tested], relation: &Relation) -> Option<Expr> {
    let Formulation { graph, problem, orders, .. } = formulation;
    let (axis, place, factor) = match (relation.block.support, tested) {
        (Support::Cut { axis, place: cut }, _) => {
            let equation = relation.block.equation;
            let host = tested.iter().find(|host| host.equation == equation && orders[host.field][axis] <= 2)?;
            (axis, cut, host.test)
        }
        // Integrating `a·u″` by parts leaves `a·u′` on the face, which the condition `α·u′ + … = 0` replaces.
        (Support::Face { axis, place }, [host]) if orders[host.field][axis] == 2 && relation.mass.is_none() => {
            let [first, second] = [1, 2].map(|order| graph.jet(Jet { field: host.field, orders: vec![(axis, order)] }));
            let slope = graph.add(Node::At(first, axis, Real(place + 0.0)));
            let (a, alpha) =
                (coefficient(graph, host.residual, second)?, coefficient(graph, relation.residual, slope)?);
            let factors =
                [graph.number(if place == problem.axes[axis].low { 1.0 } else { -1.0 }), graph.power(alpha, -1.0)];
            (axis, place, graph.product(factors.into_iter().chain([a, host.test])))
        }
        _ => return None,
    };
    let factor = graph.add(Node::At(factor, axis, Real(place)));
    let integrand = graph.product([factor, relation.residual]);
    Some(graph.add(Node::Integral(integrand, (0..problem.axes.len()).filter(|&other| other != axis).collect())))
}

fn integral(formulation: &mut Formulation, test: Expr, expr: Expr) -> Expr {
    let integrand = formulation.graph.product([test, expr]);
    formulation.graph.add(Node::Integral(integrand, (0..formulation.problem.axes.len()).collect()))
}

/// The expanded sum of linear terms, and the same with trial functions for the fields.
fn with_trials(formulation: &mut Formulation, terms: Vec<Expr>) -> Result<[Expr; 2], Diagnostic> {
    let sum = formulation.graph.sum(terms);
    let sum = formulation.expand(&[sum])?[0];
    let fields = formulation.orders.len();
    let trial = |graph: &mut Graph, jet: Jet| {
        graph.jet(Jet { field: jet.field + if jet.field < fields { fields } else { 0 }, ..jet })
    };
    Ok([sum, replace_jets(&mut formulation.graph, sum, trial)])
}

/// Refuses an eigenproblem that has too few or too many conditions along an axis. Its weak form would not notice.
fn count_conditions(statement: &Statement) -> Result<(), Diagnostic> {
    for (axis, range) in statement.problem.axes.iter().enumerate().filter(|(_, range)| !range.periodic) {
        let (count, most) = (statement.count(axis), statement.orders.iter().map(|orders| orders[axis]).sum());
        let is_excused =
            count.may_lack() && [range.low, range.high].iter().any(|&end| statement.is_singular(axis, end));
        let needed = count.given.clamp(if is_excused { statement.fewest_conditions(axis) } else { most }, most);
        if needed != count.given {
            let message =
                format!("the modes need {needed} conditions along `{}`, but there are {}", range.name, count.given);
            return Err(Diagnostic::new(message).at(range.span));
        }
    }
    Ok(())
}

/// Tests each equation with the field that its eigenvalue multiplies.
pub fn pencil(
    formulation: &mut Formulation,
    relations: &[&Relation],
    statement: &Statement,
) -> Result<Pencil, Diagnostic> {
    let (mut stiffness, mut masses, mut tested) = (Vec::new(), Vec::new(), Vec::<Tested>::new());
    for relation in relations {
        let (Support::Box, Some(mass)) = (relation.block.support, relation.mass) else { continue };
        let graph = &formulation.graph;
        let field = |part: Expr| if let Node::Jet(jet) = &graph[part] { Some(jet.field) } else { None };
        let fields = graph.reachable(&[mass]).into_iter().filter_map(field);
        let field = fields.min_by_key(|&field| (tested.iter().any(|other| other.field == field), field)).unwrap_or(0);
        let Formulation { problem, graph, orders, .. } = formulation;
        let axes = (0..problem.axes.len()).filter(|&axis| orders[field][axis] == 2 && !problem.axes[axis].periodic);
        let weight = symmetrizing_weight(problem, graph, relation.residual, field, axes);
        let factors = [formulation.value(Role::Test(field)), weight];
        let test = formulation.graph.product(factors);
        stiffness.push(integral(formulation, test, relation.residual));
        masses.push(integral(formulation, test, mass));
        tested.push(Tested { equation: relation.block.equation, residual: relation.residual, field, test });
    }
    for relation in relations.iter().filter(|each| each.block.support != Support::Box || each.mass.is_none()) {
        let hint = "each equation must have the eigenvalue times a field, and each condition must hold on a whole face, \
                    without the eigenvalue";
        let fault = || {
            Diagnostic::new("an eigenproblem with this statement is not supported").at(relation.block.span).hint(hint)
        };
        stiffness.push(boundary_term(formulation, &tested, relation).ok_or_else(fault)?);
    }
    if let Some(field) = (0..formulation.orders.len()).find(|&field| tested.iter().all(|each| each.field != field)) {
        let field = &formulation.problem.fields[field];
        return Err(Diagnostic::new(format!("no equation has the eigenvalue times `{}`", field.name)).at(field.span));
    }
    count_conditions(statement)?;
    let [stiffness, mass] = [with_trials(formulation, stiffness)?[1], with_trials(formulation, masses)?[1]];
    Ok(Pencil {
        stiffness: formulation.weak_form(stiffness)?,
        mass: formulation.weak_form(mass)?,
        span: relations[0].block.span,
    })
}

/// Whether there is one field and one equation, of second order in space and of first in time if there is any,
/// with one condition on each face in space and one at an end of time.
pub fn is_classical(Statement { problem, blocks, orders, .. }: &Statement) -> bool {
    let on_face = |axis, place| blocks.iter().filter(|each| each.support == Support::Face { axis, place }).count();
    let mut conditions = 0;
    for (axis, range) in problem.axes.iter().enumerate() {
        let faces = [range.low, range.high].map(|place| on_face(axis, place));
        let (order, is_met) = match range.kind {
            AxisKind::Space => (2, faces == [usize::from(!range.periodic); 2]),
            AxisKind::Time => (1, faces[0] + faces[1] == 1 && !range.periodic),
            AxisKind::Parameter => (0, faces == [0; 2]),
        };
        if !is_met || orders.len() != 1 || orders[0][axis] != order {
            return false;
        }
        conditions += faces[0] + faces[1];
    }
    blocks.iter().filter(|block| !matches!(block.support, Support::Cut { .. })).count() == conditions + 1
}

/// A linear, steady and classical problem as the gradient of an energy. Whether it is one, symmetric and definite,
/// only its numbers can tell. `rest` are the relations that no frame holds.
pub fn energy(
    formulation: &mut Formulation,
    rest: &[&Relation],
    equations: &[Equation],
) -> Result<Option<Energy>, Diagnostic> {
    let interior = rest.iter().zip(equations).find(|(relation, _)| relation.block.support == Support::Box);
    let Some((interior, forms)) = interior else { return Ok(None) };
    let test = formulation.value(Role::Test(0));
    let tested = [Tested { equation: interior.block.equation, residual: interior.residual, field: 0, test }];
    let others = rest.iter().filter(|relation| relation.block.support != Support::Box);
    let Some(mut terms) =
        others.map(|relation| boundary_term(formulation, &tested, relation)).collect::<Option<Vec<_>>>()
    else {
        return Ok(None);
    };
    // Terms on faces share states with the interior's only if they are separated together.
    let [gradient, hessian] = if terms.is_empty() {
        [&forms.residual, &forms.jacobian].map(|form| form.tested(0))
    } else {
        terms.push(integral(formulation, test, interior.residual));
        let [gradient, hessian] = with_trials(formulation, terms)?;
        [formulation.weak_form(gradient)?, formulation.weak_form(hessian)?]
    };
    let value = Form { terms: Vec::new(), axes: Vec::new(), per_volume: true };
    let lagrangian = Derivatives { value, gradient, hessian };
    Ok(Some(Energy { lagrangian, expr: None, constraints: Vec::new(), is_quadratic: true, span: interior.block.span }))
}
