//! The conditions on walls, as spaces of functions that meet them with no data, and a *lift* that carries the data.

use super::{AXES, differentiate};
use crate::expr::{AxisId, Expr, FieldId, Graph, Node, Real};
use crate::problem::Problem;
use crate::rewrite;
use crate::statement::{Block, Evolution, Statement, Support};

/// Data are compared at this many seeded points.
const SAMPLES: usize = 32;

/// What the functions along one axis do at its two ends.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ends {
    /// `[a, b]` in `a·u + b·u′ = 0`.
    pub conditions: [Option<[f64; 2]>; 2],
    /// Whether the two highest functions are left out, as a pressure's are.
    pub is_short: bool,
}

/// Fixes the constant in a field that the equations leave free.
pub struct Gauge {
    pub field: FieldId,
    /// Where it is read. It is integrated over its other axes of space.
    pub at: Vec<(AxisId, f64)>,
    /// Data in time.
    pub value: Expr,
}

/// The lasting blocks, by what they do.
pub struct Conditions {
    /// By field.
    pub ends: Vec<[Ends; AXES]>,
    pub lifts: Vec<Option<Expr>>,
    pub gauges: Vec<Gauge>,
    /// The blocks that hold inside the box.
    pub interior: Vec<usize>,
    /// How far the lifts miss their data where walls meet.
    pub mismatch: f64,
}

/// `Σ factors[k]·(derivative k) = value` on a wall.
#[derive(Clone, Copy)]
struct Condition {
    factors: [f64; 4],
    value: Expr,
}

impl Conditions {
    pub fn of(graph: &mut Graph, statement: &Statement, evolution: &Evolution) -> Option<Self> {
        let (problem, count) = (statement.problem, statement.problem.fields.len());
        let mut all =
            Self { ends: Vec::new(), lifts: Vec::new(), gauges: Vec::new(), interior: Vec::new(), mismatch: 0.0 };
        let mut walls: Vec<[[Vec<Condition>; 2]; AXES]> = vec![Default::default(); count];
        for &index in &evolution.lasting {
            let block = &statement.blocks[index];
            (!block.is_masked).then_some(())?;
            if block.is_interior() {
                all.interior.push(index);
                continue;
            }
            let (first, (slopes, value)) = (&block.derivatives[0], linear(graph, problem, block)?);
            let (field, fixed) = (first.jet.field, first.at.len() + first.over.len());
            let is_alike =
                |it: &crate::statement::Derivative| (it.jet.field, &it.at, &it.over) == (field, &first.at, &first.over);
            block.derivatives.iter().all(is_alike).then_some(())?;
            match block.support {
                Support::Face { axis, place } if fixed == 1 && !problem.axes[axis].periodic => {
                    let mut factors = [0.0; 4];
                    for (jet, slope) in slopes {
                        *factors.get_mut(jet.order(axis)).filter(|_| jet.orders.iter().all(|it| it.0 == axis))? +=
                            slope;
                    }
                    walls[field][axis][usize::from(place == problem.axes[axis].high)]
                        .push(Condition { factors, value });
                }
                _ => {
                    let [(jet, slope)] = &slopes[..] else { return None };
                    let is_number = problem.free_axes(graph, block.residual) == [evolution.axis];
                    let is_free =
                        statement.orders[field][evolution.axis] == 0 && all.gauges.iter().all(|it| it.field != field);
                    (is_number && is_free && jet.orders.is_empty() && fixed + 1 == problem.fields[field].axes.len())
                        .then_some(())?;
                    all.gauges.push(Gauge { field, at: first.at.clone(), value: graph.scaled(slope.recip(), value) });
                }
            }
        }
        for (field, walls) in walls.iter().enumerate() {
            all.add_field(graph, statement, field, walls, evolution.axis)?;
        }
        Some(all)
    }

    /// The lift is the Boolean sum of one polynomial interpolant across each axis (Gordon).
    fn add_field(
        &mut self,
        graph: &mut Graph,
        statement: &Statement,
        field: FieldId,
        walls: &[[Vec<Condition>; 2]; AXES],
        time: AxisId,
    ) -> Option<()> {
        let (problem, zero) = (statement.problem, graph.number(0.0));
        let (mut ends, mut lift, mut met) = ([Ends::default(); AXES], zero, Vec::new());
        for (axis, range) in problem.axes.iter().enumerate().filter(|(axis, range)| *axis != time && !range.periodic) {
            let order = statement.orders[field][axis];
            let [low, high] = [0, 1].map(|end| essential(&walls[axis][end], order, zero));
            let own = [low?, high?];
            let pair = |it: &Condition| [0, 1].map(|k| it.factors[k] / it.factors[usize::from(it.factors[1] != 0.0)]);
            ends[axis].conditions = own.map(|own| own.as_ref().map(pair));
            let (mut terms, shapes) = (vec![lift], shapes(own.map(|own| own.map(|it| it.factors)), range.length())?);
            for ((condition, place), shape) in own.into_iter().zip([range.low, range.high]).zip(shapes) {
                let Some(condition) = condition else { continue };
                let reached = trace(graph, problem, lift, (axis, place), [condition.factors[0], condition.factors[1]])?;
                let offset = [graph.axis(axis), graph.number(-range.low)];
                let (offset, mut powers) = (graph.sum(offset), Vec::new());
                for (power, factor) in shape.into_iter().enumerate() {
                    let monomial = graph.power(offset, power as f64);
                    powers.push(graph.scaled(factor / range.length().powi(power as i32), monomial));
                }
                let factors = [graph.difference(condition.value, reached), graph.sum(powers)];
                terms.push(graph.product(factors));
                met.push((axis, place, condition));
            }
            let sum = graph.sum(terms);
            lift = rewrite::differentiated(graph, problem, &[sum]).ok()?[0];
        }
        // Fourth order takes its second conditions weakly, which leaves no room for data.
        (lift == zero
            || statement.orders[field]
                .iter()
                .enumerate()
                .all(|(axis, order)| ends[axis] == Ends::default() || *order <= 2))
        .then_some(())?;
        for (axis, place, Condition { factors: [a, b, ..], value }) in met {
            let reached = trace(graph, problem, lift, (axis, place), [a, b])?;
            let gap = graph.difference(reached, value);
            self.mismatch =
                self.mismatch.max(share(graph, problem, gap, lift) / (a.abs() + b.abs() / problem.axes[axis].length()));
        }
        self.ends.push(ends);
        self.lifts.push((lift != zero).then_some(lift));
        Some(())
    }
}

/// The one condition at an end that the functions themselves must meet. The outer `None` says that there are too few,
/// too many, or others than the square of a second derivative implies.
fn essential(conditions: &[Condition], order: usize, zero: Expr) -> Option<Option<Condition>> {
    let is_low = |it: &Condition| it.factors[2..] == [0.0; 2] && it.factors[..2] != [0.0; 2];
    match (order, conditions) {
        (0 | 1, []) => Some(None),
        (1 | 2, [only]) => (is_low(only) && (order == 2 || only.factors[1] == 0.0)).then_some(Some(*only)),
        (4, [first, second]) => {
            let (low, high) = if is_low(first) { (first, second) } else { (second, first) };
            let is_parallel = low.factors[0] * high.factors[3] == low.factors[1] * high.factors[2];
            (is_low(low) && high.factors[..2] == [0.0; 2] && is_parallel && high.value == zero).then_some(Some(*low))
        }
        _ => None,
    }
}

/// For each end, a quadratic in the share of the axis that gives 1 in its condition and 0 in the other's.
fn shapes(conditions: [Option<[f64; 4]>; 2], length: f64) -> Option<[[f64; 3]; 2]> {
    let on_powers = |end: usize| {
        conditions[end]
            .map(|[a, b, ..]| if end == 0 { [a, b / length, 0.0] } else { [a, a + b / length, a + 2.0 * b / length] })
    };
    let mut shapes = [[0.0; 3]; 2];
    match [0, 1].map(on_powers) {
        [Some(low), Some(high)] => {
            let determinant = |[i, j]: [usize; 2]| low[i] * high[j] - low[j] * high[i];
            let size = |all: [f64; 3]| all[0].abs().max(all[1].abs());
            let is_firm = |powers: &[usize; 2]| determinant(*powers).abs() > 0.1 * size(low) * size(high);
            let powers @ [i, j] = [[0, 1], [1, 2], [0, 2]].into_iter().find(is_firm)?;
            [shapes[0][i], shapes[0][j], shapes[1][i], shapes[1][j]] =
                [high[j], -high[i], -low[j], low[i]].map(|minor| minor / determinant(powers));
        }
        // A lone condition is on the value.
        both => (0..2).for_each(|end| shapes[end][0] = both[end].map_or(0.0, |powers| powers[0].recip())),
    }
    Some(shapes)
}

/// The constant factor of each jet in a block, and the data that their sum equals.
fn linear(graph: &mut Graph, problem: &Problem, block: &Block) -> Option<(Vec<(crate::expr::Jet, f64)>, Expr)> {
    let (leaves, mut slopes) = (rewrite::slopes(graph, problem, block.residual), Vec::new());
    for &(mut leaf, slope) in &leaves {
        while let Node::At(inner, ..) | Node::Integral(inner, _) = graph[leaf] {
            leaf = inner;
        }
        let Node::Jet(jet) = &graph[leaf] else { return None };
        slopes.push((jet.clone(), graph.as_number(slope)?));
    }
    let without = |graph: &mut Graph, node: Node| match node {
        Node::Jet(_) => graph.number(0.0),
        Node::Integral(inner, _) if graph.as_number(inner) == Some(0.0) => inner,
        node => graph.add(node),
    };
    let data = graph.rebuild(block.residual, without);
    (!slopes.is_empty() && crate::problem::is_linear(graph, &[block.residual]))
        .then(|| (slopes, graph.scaled(-1.0, data)))
}

/// `a·data + b·data′` on a wall.
fn trace(
    graph: &mut Graph,
    problem: &Problem,
    data: Expr,
    (axis, place): (AxisId, f64),
    [a, b]: [f64; 2],
) -> Option<Expr> {
    let slope = graph.add(Node::Diff(data, axis));
    let terms = [graph.scaled(a, data), graph.scaled(b, slope)];
    let sum = graph.sum(terms);
    let held = graph.add(Node::At(sum, axis, Real(place)));
    Some(rewrite::differentiated(graph, problem, &[held]).ok()?[0])
}

/// How far data are from having these ends, as a share of the size of `whole`.
pub fn violation(graph: &mut Graph, problem: &Problem, data: Expr, ends: &[Ends; AXES], whole: Expr) -> Option<f64> {
    let mut worst: f64 = 0.0;
    for (axis, range) in problem.axes.iter().enumerate() {
        for (place, condition) in [range.low, range.high].into_iter().zip(ends[axis].conditions) {
            // Data that only break a condition on the slope leave a layer that the mesh can show.
            let Some([a, 0.0]) = condition else { continue };
            let value = trace(graph, problem, data, (axis, place), [a, 0.0])?;
            worst = worst.max(share(graph, problem, value, whole));
        }
    }
    Some(worst)
}

/// The size of some data over that of others, or 1 if it is more or unknown.
pub fn share(graph: &Graph, problem: &Problem, part: Expr, whole: Expr) -> f64 {
    let size = |data: Expr| {
        let (evaluator, mut random) = (graph.evaluator(data), fastrand::Rng::with_seed(0));
        let mut sample = || {
            let point: Vec<f64> = problem.axes.iter().map(|axis| axis.low + random.f64() * axis.length()).collect();
            problem.data_at(&evaluator, &point).abs()
        };
        (0..SAMPLES).map(|_| sample()).sum::<f64>()
    };
    let own = size(part);
    if own == 0.0 { 0.0 } else { (own / size(whole)).min(1.0) }
}

/// An expression with each field standing for itself less its lift.
pub fn lifted(graph: &mut Graph, root: Expr, lifts: &[Option<Expr>]) -> Expr {
    graph.rebuild(root, |graph, node| match &node {
        Node::Jet(jet) if let Some(lift) = lifts[jet.field] => {
            let terms = [differentiate(graph, lift, jet), graph.add(node)];
            graph.sum(terms)
        }
        _ => graph.add(node),
    })
}
