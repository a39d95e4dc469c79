//! How an operator behaves near the faces of the box, where its coefficients may vanish or be singular.

use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Expr, FieldId, Node};
use crate::loss::train::Formulation;

/// How close to a face, as a share of the axis, the coefficients are read.
const NEAR: f64 = 1e-7;

struct Face {
    axis: AxisId,
    place: f64,
    /// A short step into the box.
    step: f64,
}

impl Face {
    fn both(formulation: &Formulation, axis: AxisId) -> [Face; 2] {
        let range = &formulation.problem.axes[axis];
        [(range.low, NEAR), (range.high, -NEAR)].map(|(place, share)| Face {
            axis,
            place,
            step: share * range.length(),
        })
    }

    /// The coefficient of a derivative across the face, one step inside, and the power of the distance that it follows.
    fn coefficient(&self, formulation: &Formulation, residual: Expr, field: FieldId, order: usize) -> (f64, f64) {
        let (operator, problem) = (formulation.graph.evaluator(residual), &formulation.problem);
        let [near, far] = [1.0, 2.0].map(|steps| {
            operator.value(|node, operands| match node {
                Node::Jet(jet) => {
                    f64::from(jet.field == field && jet.order(self.axis) == order && jet.orders.len() == order.min(1))
                }
                Node::Axis(axis) if *axis == self.axis => self.place + steps * self.step,
                Node::Axis(axis) => problem.axes[*axis].low + 0.43 * problem.axes[*axis].length(),
                Node::Table { table, orders, .. } => problem.tables[*table].value(orders, operands),
                _ => 0.0,
            })
        });
        (near, (far / near).log2())
    }

    /// Whether the highest derivative fades here, so that a bounded solution may need no condition.
    fn is_singular(&self, formulation: &Formulation, residual: Expr, field: FieldId) -> bool {
        let top = formulation.orders[field][self.axis];
        let power = |order: usize| self.coefficient(formulation, residual, field, order).1;
        power(top) > 0.1 || (0..top).any(|order| power(order) < 0.1 - (top - order) as f64)
    }
}

/// Powers of the distances to the faces that make a singular second-order operator symmetric there.
///
/// Near a face at distance `s`, `a·u″ + b·u′` with `a ~ sᵐ` and `b/a ~ c/s` needs the weight `s^(c − m)`: `r` for
/// `u″ + u′/r`. Without it, spurious modes appear below the true ones.
pub fn weight(formulation: &mut Formulation, residual: Expr, field: FieldId) -> Expr {
    let axes = (0..formulation.problem.axes.len())
        .filter(|&axis| formulation.orders[field][axis] == 2 && !formulation.problem.axes[axis].periodic);
    let faces: Vec<Face> = axes.flat_map(|axis| Face::both(formulation, axis)).collect();
    let mut factors = Vec::new();
    for face in faces {
        let [(b, _), (a, m)] = [1, 2].map(|order| face.coefficient(formulation, residual, field, order));
        let power = ((face.step * b / a - m) * 1e3).round() / 1e3;
        if power.is_normal() {
            let graph = &mut formulation.graph;
            let parts = [graph.axis(face.axis), graph.number(-face.place)];
            let offset = graph.sum(parts);
            let distance = graph.scaled(NEAR / face.step, offset);
            factors.push(graph.power(distance, power));
        }
    }
    formulation.graph.product(factors)
}

/// Refuses an eigenproblem that has too few or too many conditions along an axis. Its weak form would not notice.
///
/// `equations` are each field's residual, and `conditions` the axis of each condition.
pub fn count_conditions(
    formulation: &Formulation,
    equations: &[(FieldId, Expr)],
    conditions: &[AxisId],
) -> Result<(), Diagnostic> {
    for (axis, range) in formulation.problem.axes.iter().enumerate() {
        let (mut least, mut most) = (0, 0);
        for (field, orders) in formulation.orders.iter().enumerate().filter(|_| !range.periodic) {
            let is_singular = |face: &Face| {
                equations.iter().any(|&(own, residual)| own == field && face.is_singular(formulation, residual, field))
            };
            let excused = Face::both(formulation, axis).iter().filter(|face| is_singular(face)).count()
                * orders[axis].div_ceil(2);
            (least, most) = (least + orders[axis].saturating_sub(excused), most + orders[axis]);
        }
        let count = conditions.iter().filter(|&&along| along == axis).count();
        if count < least || (count > most && !range.periodic) {
            let needed = count.clamp(least, most);
            let message = format!("the modes need {needed} conditions along `{}`, but there are {count}", range.name);
            return Err(Diagnostic::new(message).at(range.span));
        }
    }
    Ok(())
}
