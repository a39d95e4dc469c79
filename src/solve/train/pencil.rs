//! An eigenproblem's equations as two weak forms, whose test functions meet the same conditions as the modes.

use super::statement::{Pencil, Relation};
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Expr, FieldId, Graph, Jet, Node, Real};
use crate::loss::train::{Form, Formulation, Role};
use crate::problem::{FieldKind, Problem};

/// How close to a face, as a share of the axis, the coefficients' powers are measured.
const NEAR: f64 = 1e-7;

/// The same problem with its eigenvalue, if it has one, as the last field.
pub fn with_eigenvalue_last(problem: &Problem) -> Problem {
    let mut moved = problem.clone();
    if let Some(place) = problem.fields.iter().position(|field| field.kind == FieldKind::Eigenvalue) {
        moved.fields[place..].rotate_left(1);
        let renamed =
            |field: FieldId| if field == place { problem.fields.len() - 1 } else { field - usize::from(field > place) };
        for equation in &mut moved.equations {
            equation.residual = replace_jets(&mut moved.graph, equation.residual, |graph, jet| {
                graph.jet(Jet { field: renamed(jet.field), ..jet })
            });
        }
    }
    moved
}

fn replace_jets(graph: &mut Graph, expr: Expr, replace: impl Fn(&mut Graph, Jet) -> Expr) -> Expr {
    graph.rebuild(expr, |graph, node| if let Node::Jet(jet) = node { replace(graph, jet) } else { graph.add(node) })
}

/// Leaves each relation without the eigenvalue, and returns what that multiplied on the other side.
pub fn split(graph: &mut Graph, eigenvalue: FieldId, relations: &mut [Relation]) -> Vec<Option<Expr>> {
    let variable = graph.jet(Jet::of(eigenvalue));
    let mass = |relation: &mut Relation| {
        let mut slopes = std::collections::HashMap::from([(variable, graph.number(-1.0))]);
        let zero = graph.number(0.0);
        // It is linear in the eigenvalue, so at most one factor of a product has a slope.
        for part in graph.reachable(&[relation.residual]) {
            let node = graph[part].clone();
            if node.children().iter().any(|child| slopes.contains_key(child)) {
                let slope = |child: Expr| slopes.get(&child).copied();
                let slope = match node {
                    Node::Product(_) => node.map(|child| slope(child).unwrap_or(child)),
                    Node::Branch([test, rest @ ..]) => {
                        let [below, at, above] = rest.map(|arm| slope(arm).unwrap_or(zero));
                        Node::Branch([test, below, at, above])
                    }
                    _ => node.map(|child| slope(child).unwrap_or(zero)),
                };
                slopes.insert(part, graph.add(slope));
            }
        }
        let mass = slopes.get(&relation.residual).copied();
        relation.residual =
            replace_jets(
                graph,
                relation.residual,
                |graph, jet| if jet.field == eigenvalue { zero } else { graph.jet(jet) },
            );
        mass
    };
    relations.iter_mut().map(mass).collect()
}

/// Tests each equation with the field that its eigenvalue multiplies. A jump in a flux is tested at its cut.
pub fn weak_forms(
    formulation: &mut Formulation,
    relations: Vec<(Relation, Form, Option<Expr>)>,
) -> Result<Pencil, Diagnostic> {
    let all: Vec<AxisId> = (0..formulation.problem.axes.len()).collect();
    let (mut sides, mut tests) = ([Vec::new(), Vec::new()], Vec::<(usize, FieldId, Expr)>::new());
    let span = relations.first().map(|(relation, ..)| relation.span).unwrap_or_default();
    for (relation, _, mass) in relations {
        let (test, axes) = match (relation.interior, relation.flux, mass) {
            (Some(equation), _, Some(mass)) => {
                let jets = formulation.graph.reachable(&[mass]).into_iter().filter_map(|part| {
                    match &formulation.graph[part] {
                        Node::Jet(jet) => Some(jet.field),
                        _ => None,
                    }
                });
                let fields: Vec<FieldId> = jets.collect();
                let unused = fields.iter().filter(|&&field| tests.iter().all(|test| test.1 != field)).min();
                let field = *unused.or(fields.first()).unwrap_or(&0);
                let factors =
                    [formulation.value(Role::Test(field)), face_weight(formulation, relation.residual, field)];
                (tests.push_mut((equation, field, formulation.graph.product(factors))).2, all.clone())
            }
            (_, Some((equation, axis, cut)), _)
                if let Some(&(_, field, test)) = tests.iter().find(|test| test.0 == equation)
                    && formulation.orders[field][axis] <= 2 =>
            {
                (
                    formulation.graph.add(Node::At(test, axis, Real(cut))),
                    all.iter().copied().filter(|&other| other != axis).collect(),
                )
            }
            _ => {
                let hint = "each equation must have the eigenvalue times one field, and each condition must act on one \
                            field along one axis, with constant coefficients and without the eigenvalue";
                return Err(Diagnostic::new("an eigenproblem with this statement is not supported")
                    .at(relation.span)
                    .hint(hint));
            }
        };
        let first = formulation.field(Role::Trial(0));
        for (side, expr) in
            sides.iter_mut().zip([Some(relation.residual), mass]).filter_map(|(side, expr)| Some((side, expr?)))
        {
            let graph = &mut formulation.graph;
            let trial = replace_jets(graph, expr, |graph, jet| graph.jet(Jet { field: first + jet.field, ..jet }));
            let integrand = graph.product([test, trial]);
            side.push(graph.add(Node::Integral(integrand, axes.clone())));
        }
    }
    if let Some(field) = (0..formulation.orders.len()).find(|&field| tests.iter().all(|test| test.1 != field)) {
        let field = &formulation.problem.fields[field];
        return Err(Diagnostic::new(format!("no equation has the eigenvalue times `{}`", field.name)).at(field.span));
    }
    let sums = sides.map(|terms| formulation.graph.sum(terms));
    let expanded = formulation.expand(&sums)?;
    Ok(Pencil { stiffness: formulation.weak_form(expanded[0])?, mass: formulation.weak_form(expanded[1])?, span })
}

/// Powers of the distances to the faces that make a singular second-order operator symmetric there.
///
/// Near a face at distance `s`, `a·u″ + b·u′` with `a ~ sᵐ` and `b/a ~ c/s` needs the weight `s^(c − m)`: `r` for
/// `u″ + u′/r`. Without it, spurious modes appear below the true ones.
fn face_weight(formulation: &mut Formulation, residual: Expr, field: FieldId) -> Expr {
    let Formulation { graph, problem, orders, .. } = formulation;
    let mut factors = Vec::new();
    for (axis, range) in
        problem.axes.iter().enumerate().filter(|(axis, range)| orders[field][*axis] == 2 && !range.periodic)
    {
        let operator = graph.evaluator(residual);
        let coefficient = |order: usize, x: f64| {
            operator.value(|node, operands| match node {
                Node::Jet(jet) => f64::from(jet.field == field && jet.orders == [(axis, order)]),
                Node::Axis(other) if *other == axis => x,
                Node::Axis(other) => problem.axes[*other].low + 0.43 * problem.axes[*other].length(),
                Node::Table { table, orders, .. } => problem.tables[*table].value(orders, operands),
                _ => 0.0,
            })
        };
        let powers = [(range.low, 1.0), (range.high, -1.0)].map(|(face, inward)| {
            let step = inward * NEAR * range.length();
            let [near, far] = [step, 2.0 * step].map(|step| coefficient(2, face + step));
            let power = step * coefficient(1, face + step) / near - (far / near).log2();
            (face, inward, (power * 1e3).round() / 1e3)
        });
        for (face, inward, power) in powers.into_iter().filter(|(.., power)| power.is_normal()) {
            let parts = [graph.axis(axis), graph.number(-face)];
            let offset = graph.sum(parts);
            let distance = graph.scaled(inward / range.length(), offset);
            factors.push(graph.power(distance, power));
        }
    }
    graph.product(factors)
}
