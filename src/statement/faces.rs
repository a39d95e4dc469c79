//! How an operator behaves near the faces of the box, where its coefficients may vanish or be singular.

use super::Statement;
use crate::expr::{AxisId, Expr, Extent, FieldId, Graph, Jet, Node};
use crate::problem::Problem;
use crate::rewrite;

/// How close to a face, as a share of the axis, the coefficients are read.
const NEAR: f64 = 1e-7;
/// Where the other axes are held, as a share of them: off the middle, where symmetric coefficients vanish.
const ELSEWHERE: f64 = 0.43;
/// A power of the distance under this is no power: a smooth coefficient has one of about `NEAR`.
const LEAST_POWER: f64 = 0.1;

/// What multiplies one derivative of a field in a residual.
struct Coefficient<'a> {
    problem: &'a Problem,
    graph: &'a Graph,
    expr: Expr,
    axis: AxisId,
}

impl<'a> Coefficient<'a> {
    fn of(
        problem: &'a Problem,
        graph: &'a mut Graph,
        residual: Expr,
        field: FieldId,
        [axis, order]: [usize; 2],
    ) -> Self {
        let jet = graph.jet(Jet::of(field).with_order(axis, order));
        let slope = rewrite::slopes(graph, problem, residual).into_iter().find(|(leaf, _)| *leaf == jet);
        Self { expr: slope.map_or(graph.number(0.0), |(_, slope)| slope), problem, graph, axis }
    }

    /// Its value just inside a face, and the power of the distance that it follows. Fields count as 1.
    fn near(&self, face: f64) -> (f64, f64) {
        let (axes, data) = (&self.problem.axes, self.graph.evaluator(self.expr));
        let mut point: Vec<f64> = axes.iter().map(|axis| axis.low + ELSEWHERE * axis.length()).collect();
        let [near, far] = [1.0, 2.0].map(|steps| {
            point[self.axis] = face + steps * inward(self.problem, self.axis, face);
            data.value(|node, operands| match node {
                Node::Axis(axis) => point[*axis],
                Node::Table { table, orders, .. } => self.problem.tables[*table].value(orders, operands),
                _ => 1.0,
            })
        });
        (near, (far / near).log2())
    }
}

/// A short step from a face into the box.
fn inward(problem: &Problem, axis: AxisId, face: f64) -> f64 {
    problem.axes[axis].length() * if face == problem.axes[axis].low { NEAR } else { -NEAR }
}

impl Statement<'_> {
    /// Each equation inside the box with each field whose highest derivative along an axis is in it.
    fn leading(&self, axis: AxisId) -> impl Iterator<Item = (Expr, FieldId)> {
        self.interior().flat_map(move |block| {
            let is_highest = move |jet: &&Jet| jet.order(axis) == self.orders[jet.field][axis].max(1);
            block.derivatives.iter().map(|each| &each.jet).filter(is_highest).map(|jet| (block.residual, jet.field))
        })
    }

    /// Whether a highest derivative may fade on a face, so that a bounded solution may need no condition there.
    pub fn is_singular(&self, axis: AxisId, face: f64) -> bool {
        let mut graph = self.graph.clone();
        self.leading(axis).any(|(residual, field)| {
            let top = self.orders[field][axis];
            let mut is_singular = |order: usize| {
                let coefficient = Coefficient::of(self.problem, &mut graph, residual, field, [axis, order]);
                let (value, power) = coefficient.near(face);
                match top - order {
                    0 => !value.is_normal() || power > LEAST_POWER || coefficient.graph.has_field(coefficient.expr),
                    lower => power < LEAST_POWER - lower as f64,
                }
            };
            (0..=top).any(&mut is_singular)
        })
    }

    /// Whether a first derivative's coefficient may have both signs, so that a flow can leave through both faces.
    pub(super) fn may_flow_out(&self, axis: AxisId) -> bool {
        let (mut graph, range) = (self.graph.clone(), &self.problem.axes[axis]);
        self.leading(axis).any(|(residual, field)| {
            let speed = Coefficient::of(self.problem, &mut graph, residual, field, [axis, 1]);
            match speed.graph.extent(speed.expr) {
                Extent::Constant => false,
                Extent::One(only) if only == axis => speed.near(range.low).0 * speed.near(range.high).0 <= 0.0,
                _ => true,
            }
        })
    }
}

/// Powers of the distances to the faces of these axes that make a singular second-order operator symmetric there.
///
/// Near a face at distance `s`, `a·u″ + b·u′` with `a ~ sᵐ` and `b/a ~ c/s` needs the weight `s^(c − m)`: `r` for
/// `u″ + u′/r`. Without it, spurious modes appear below the true ones.
pub fn symmetrizing_weight(
    problem: &Problem,
    graph: &mut Graph,
    residual: Expr,
    field: FieldId,
    axes: impl Iterator<Item = AxisId>,
) -> Expr {
    let mut factors = Vec::new();
    for (axis, face) in axes.flat_map(|axis| [problem.axes[axis].low, problem.axes[axis].high].map(|end| (axis, end))) {
        let [(b, _), (a, m)] = [1, 2].map(|k| Coefficient::of(problem, graph, residual, field, [axis, k]).near(face));
        let step = inward(problem, axis, face);
        let power = ((step * b / a - m) * 1e3).round() / 1e3;
        if power.is_normal() {
            let parts = [graph.axis(axis), graph.number(-face)];
            let offset = graph.add(Node::Sum(parts.into()));
            let distance = graph.scaled(NEAR / step, offset);
            factors.push(graph.power(distance, power));
        }
    }
    graph.product(factors)
}
