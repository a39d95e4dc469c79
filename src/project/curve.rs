//! Data along a line through the box: values, bounds, and where they are not finite.

use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Evaluator, Expr, Graph, Node};
use crate::problem::Problem;
use crate::rewrite::{Bounds, Interval};
use std::cell::RefCell;

/// An expression without fields, ready to be evaluated and bounded.
pub(super) struct Datum<'a> {
    pub graph: &'a Graph,
    pub problem: &'a Problem,
    pub expr: Expr,
    pub axes: Vec<AxisId>,
    pub bounds: Bounds<'a>,
    values: Evaluator<'a>,
}

impl<'a> Datum<'a> {
    pub fn new(graph: &'a Graph, problem: &'a Problem, expr: Expr) -> Self {
        let axes = problem.free_axes(graph, expr);
        Self { graph, problem, expr, axes, bounds: Bounds::new(graph, expr), values: graph.evaluator(expr) }
    }

    pub fn value(&self, point: &[f64]) -> f64 {
        self.problem.data_at(&self.values, point)
    }

    /// Bounds on every node over a box. A table is only sampled, so the box should not span many knots.
    pub fn enclose(&self, range: impl Fn(AxisId) -> Interval) -> Vec<Interval> {
        self.bounds.of_each_node(|node, operands| match node {
            Node::Axis(axis) => range(*axis),
            Node::Table { table, orders, .. } => {
                let at = |pick: fn(&Interval) -> f64| {
                    self.problem.tables[*table].value(orders, &operands.iter().map(pick).collect::<Vec<_>>())
                };
                Interval::new(at(|range| range.low), at(|range| range.high))
            }
            _ => Interval::ENTIRE,
        })
    }

    /// The knots of the splines that it reads along an axis, ascending.
    pub fn knots(&self, axis: AxisId) -> Vec<f64> {
        let mut knots = Vec::new();
        for node in self.bounds.nodes() {
            if let Node::Table { table, arguments, .. } = node {
                let along = (0..arguments.len()).filter(|&k| self.graph[arguments[k]] == Node::Axis(axis));
                along.for_each(|k| knots.extend(self.problem.tables[*table].knots(k)));
            }
        }
        knots.sort_by(f64::total_cmp);
        knots.dedup();
        knots
    }

    pub fn has_table(&self) -> bool {
        self.bounds.nodes().any(|node| matches!(node, Node::Table { .. }))
    }
}

/// A datum as a function of one axis, with the others held.
pub(super) struct Curve<'a> {
    pub datum: &'a Datum<'a>,
    pub axis: AxisId,
    pub range: Interval,
    point: RefCell<Vec<f64>>,
    /// The values are multiplied by these powers of the distances to the two ends, to cancel poles there.
    damping: [i32; 2],
}

impl<'a> Curve<'a> {
    /// The line along `axis` through a point, which has a coordinate for every axis.
    pub fn new(datum: &'a Datum<'a>, axis: AxisId, point: Vec<f64>) -> Self {
        let range = Interval::new(datum.problem.axes[axis].low, datum.problem.axes[axis].high);
        Self { datum, axis, range, point: RefCell::new(point), damping: [0; 2] }
    }

    pub fn resolution(&self) -> f64 {
        self.datum.problem.axes[self.axis].resolution()
    }

    pub fn value(&self, x: f64) -> f64 {
        let mut point = self.point.borrow_mut();
        point[self.axis] = x;
        let damped = |distance: f64, power: i32| (distance / self.range.width()).powi(power);
        self.datum.value(&point)
            * damped(x - self.range.low, self.damping[0])
            * damped(self.range.high - x, self.damping[1])
    }

    pub fn enclose(&self, cell: Interval) -> Vec<Interval> {
        let point = self.point.borrow();
        self.datum.enclose(|axis| if axis == self.axis { cell } else { Interval::point(point[axis]) })
    }

    pub fn bound(&self, cell: Interval) -> Interval {
        self.enclose(cell).pop().unwrap_or(Interval::ENTIRE)
    }

    /// At least `count` equal cells, cut further at a table's knots.
    pub fn cells(&self, count: usize) -> Vec<Interval> {
        // A table that is read at some other expression has its knots at unknown places.
        const TABLE_CELLS: usize = 64;
        let count = if self.datum.has_table() { count.max(TABLE_CELLS) } else { count };
        let mut edges = self.datum.knots(self.axis);
        edges.retain(|&knot| self.range.contains(knot));
        edges.extend((0..count).map(|k| self.range.low + self.range.width() * k as f64 / count as f64));
        edges.push(self.range.high);
        edges.sort_by(f64::total_cmp);
        edges.dedup();
        edges.windows(2).map(|pair| Interval::new(pair[0], pair[1])).collect()
    }

    /// The places, to the last bit, that stay suspect however far they are narrowed down.
    ///
    /// Bounds that are too wide can keep many cells suspect. Then only the `certain` ones go on, and if even
    /// those are too many the result is `None`.
    pub fn locate(&self, suspect: impl Fn(Interval) -> bool, certain: impl Fn(Interval) -> bool) -> Option<Vec<f64>> {
        const CELL_LIMIT: usize = 4096;
        let least = 1e-3 * f64::EPSILON * self.range.width();
        let (mut live, mut ends) = (self.cells(1), Vec::new());
        while !live.is_empty() {
            live.retain(|&cell| suspect(cell));
            if live.len() > CELL_LIMIT {
                live.retain(|&cell| certain(cell));
            }
            if live.len() > CELL_LIMIT {
                return None;
            }
            let is_done = |cell: &mut Interval| cell.width() <= least || [cell.low, cell.high].contains(&cell.middle());
            ends.extend(
                live.extract_if(.., is_done).filter(|&cell| certain(cell)).flat_map(|cell| [cell.low, cell.high]),
            );
            live = live.into_iter().flat_map(Interval::halves).collect();
        }
        ends.sort_by(f64::total_cmp);
        let middles = ends.chunk_by(|a, b| b - a <= self.resolution()).map(|cluster| cluster[cluster.len() / 2]);
        Some(middles.map(|x| if x.abs() <= least { 0.0 } else { x }).collect())
    }

    /// Refuses a pole inside the range. Returns the places where only the formula fails, as `sin(x)/x` does at 0.
    pub fn holes(&self) -> Result<Vec<f64>, Diagnostic> {
        // A quotient counts even where its numerator has rounded to zero.
        let unbounded = |cell: Interval| {
            let bounds = self.enclose(cell);
            let powers = self.datum.bounds.nodes().zip(&bounds).filter(|(node, _)| matches!(node, Node::Power(_)));
            powers.map(|power| power.1).chain(bounds.last()).any(|bound| !bound.width().is_finite())
        };
        let narrow = |cell: Interval| cell.width() <= self.resolution();
        let mut places = self.locate(unbounded, narrow).unwrap_or_default();
        places.retain(|x| (x - self.range.low).min(self.range.high - x) > self.resolution());
        for &x in &places {
            if self.pole(x, -1.0)? + self.pole(x, 1.0)? > 0 {
                return Err(self.not_finite(x));
            }
        }
        places.retain(|&x| !self.value(x).is_finite());
        Ok(places)
    }

    /// The same curve with any pole on a face cancelled. A smooth solution can have such a coefficient.
    pub fn without_poles_at_ends(mut self) -> Result<Self, Diagnostic> {
        let order = |end: f64, inwards: f64| {
            let cell = Interval::new(end - self.resolution(), end + self.resolution());
            if self.bound(cell).width().is_finite() && self.value(end).is_finite() {
                Ok(0)
            } else {
                self.pole(end, inwards)
            }
        };
        self.damping = [order(self.range.low, 1.0)?, order(self.range.high, -1.0)?];
        Ok(self)
    }

    /// The order of growth towards a place from one side, rounded up: 0 if it is bounded, 1 for a logarithm.
    fn pole(&self, place: f64, side: f64) -> Result<i32, Diagnostic> {
        // Any closer, and the rounding in a quotient such as `(1 - cos(x))/x^2` looks like growth.
        let [far, mid, near] = [1e-5, 1e-6, 1e-7].map(|share| self.finite(place + side * share * self.range.width()));
        let (far, mid, near) = (far?, mid?, near?);
        let (first, second) = ((mid - far).abs(), (near - mid).abs());
        let grows = second >= 0.9 * first && second > 0.05 * far.abs();
        Ok(if grows { ((second / first).log10() - 0.1).ceil().clamp(1.0, 16.0) as i32 } else { 0 })
    }

    /// The value, or that just beside it if the formula fails at this very point.
    pub fn finite(&self, x: f64) -> Result<f64, Diagnostic> {
        let values = [0.0, self.resolution()].into_iter().map(|step| self.value(x + step));
        values.into_iter().find(|value| value.is_finite()).ok_or_else(|| self.not_finite(x))
    }

    fn not_finite(&self, x: f64) -> Diagnostic {
        let Datum { graph, problem, expr, axes, .. } = self.datum;
        let coordinate = |axis: AxisId| if axis == self.axis { x } else { self.point.borrow()[axis] };
        let rounded = |x: f64| format!("{x:.9e}").parse().unwrap_or(x);
        let place: Vec<_> = axes.iter().map(|&axis| (axis, rounded(coordinate(axis)))).collect();
        Diagnostic::new(format!(
            "`{}` is not finite at {}",
            problem.display(graph, *expr),
            problem.display_place(&place)
        ))
        .hint("data may be singular on a face of the box, but not inside it")
    }
}
