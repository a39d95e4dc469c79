//! How data behave on the two sides of a cut.

use crate::expr::{AxisId, Expr, Function, Node};
use crate::problem::Problem;
use crate::rewrite::algebra::Algebra;
use crate::rewrite::calculus::Variable;
use crate::rewrite::{Bounds, Interval, without_deltas};
use std::collections::HashMap;

/// Data with this many continuous derivatives are as good as smooth for the equations in use.
const SMOOTH_ENOUGH: i32 = 8;

pub(super) struct Cut {
    pub axis: AxisId,
    pub place: f64,
    /// The place as seen from below and from above. They differ at a periodic seam.
    sides: [f64; 2],
    step: f64,
    smoothness: HashMap<Expr, i32>,
}

impl Cut {
    pub fn new(problem: &Problem, axis: AxisId, place: f64) -> Self {
        let range = &problem.axes[axis];
        let step = range.resolution();
        let seam = place <= range.low + step || place >= range.high - step;
        let sides = if seam { [range.high, range.low] } else { [place; 2] };
        Self { axis, place, sides, step, smoothness: HashMap::new() }
    }

    /// Whether an equation with this mask holds anywhere beside the cut.
    pub fn is_inside(&self, algebra: &mut Algebra, mask: Option<Expr>) -> bool {
        mask.is_none_or(|mask| self.bounds(algebra, mask).high > 0.0)
    }

    /// Whether a choice, floor or delta switches here.
    pub fn switches(&self, algebra: &mut Algebra, expr: Expr) -> bool {
        let node = algebra.graph[expr].clone();
        let (Node::Branch([test, ..]) | Node::Call(Function::Floor, test) | Node::Delta(test)) = node else {
            return false;
        };
        if algebra.graph.has_field(test) || !algebra.problem.free_axes(algebra.graph, test).contains(&self.axis) {
            return false;
        }
        match node {
            Node::Delta(_) => self.sides.iter().any(|&side| self.beside(algebra, test, side).contains(0.0)),
            Node::Branch(_) => self.bounds(algebra, test).contains(0.0),
            _ => self.bounds(algebra, expr).width() != 0.0,
        }
    }

    /// How many derivatives of data without deltas are continuous, counting the value: 0 at a jump, 1 at a kink.
    pub fn smoothness(&mut self, algebra: &mut Algebra, data: Expr) -> i32 {
        if let Some(&known) = self.smoothness.get(&data) {
            return known;
        }
        let mut normal = algebra.normalize(data, &mut HashMap::new());
        // Data that switch along other axes too may jump on a stretch of the cut that no sample meets.
        let is_patchy = algebra.graph.reachable(&[normal]).into_iter().any(|part| match algebra.graph[part] {
            Node::Branch([test, ..]) | Node::Call(Function::Floor, test) => {
                algebra.problem.free_axes(algebra.graph, test) != [self.axis]
            }
            _ => false,
        });
        let mut count = 0;
        while !is_patchy && count < SMOOTH_ENOUGH && !self.jumps(algebra, normal) {
            (normal, count) = (algebra.derivative(normal, Variable::Axis(self.axis)), count + 1);
        }
        self.smoothness.insert(data, count);
        count
    }

    /// Whether data differ across the cut by more than their slope and rounding explain, at seeded points.
    pub fn jumps(&self, algebra: &mut Algebra, normal: Expr) -> bool {
        const POINTS: usize = 8;
        let normal = without_deltas(algebra.graph, normal);
        let (problem, data) = (algebra.problem, algebra.graph.evaluator(normal));
        let mut random = fastrand::Rng::with_seed(0);
        (0..POINTS).any(|_| {
            let mut point: Vec<f64> = problem.axes.iter().map(|axis| axis.low + axis.length() * random.f64()).collect();
            let [far_below, below, above, far_above] = [-100.0, -1.0, 1.0, 100.0].map(|steps: f64| {
                point[self.axis] = self.sides[usize::from(steps > 0.0)] + steps * self.step;
                problem.data_at(&data, &point)
            });
            let explained = (far_below - below).abs() + (far_above - above).abs() + 1e-13 * below.abs();
            (above - below).abs().partial_cmp(&explained).is_none_or(|order| order.is_gt())
        })
    }

    fn bounds(&self, algebra: &mut Algebra, data: Expr) -> Interval {
        let [below, above] = self.sides.map(|side| self.beside(algebra, data, side));
        below.hull(above)
    }

    fn beside(&self, algebra: &mut Algebra, data: Expr, side: f64) -> Interval {
        let normal = algebra.normalize(data, &mut HashMap::new());
        let all = Bounds::new(algebra.graph, normal).of_each_node(|node, _| match *node {
            Node::Axis(axis) if axis == self.axis => Interval::new(side - self.step, side + self.step),
            Node::Axis(axis) => Interval::new(algebra.problem.axes[axis].low, algebra.problem.axes[axis].high),
            _ => Interval::ENTIRE,
        });
        all[all.len() - 1]
    }
}
