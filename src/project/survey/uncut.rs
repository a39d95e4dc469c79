//! Jumps that no cut follows. Their derivatives are deltas that no join accounts for, so they are refused.

use super::gather::Switch;
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::{AxisId, Evaluator, Expr, Graph, Node};
use crate::problem::Problem;
use crate::rewrite;
use std::collections::hash_map::{Entry, HashMap};

/// Two points of the box, on either side of a switch.
pub(super) type Straddle = [Vec<f64>; 2];

/// Either side of `place`, on the line through `point` along `axis`.
pub(super) fn straddle(problem: &Problem, point: &[f64], axis: AxisId, place: f64) -> Straddle {
    let step = 1e-5 * problem.axes[axis].length();
    [-step, 0.7 * step].map(|step| [&point[..axis], &[place + step], &point[axis + 1..]].concat())
}

/// What the statements differentiate along each set of axes. Every switch on those axes is tried against it.
#[derive(Default)]
pub(super) struct Operands(HashMap<Vec<AxisId>, Vec<Operand>>);

struct Operand {
    expr: Expr,
    axis: AxisId,
    /// Sorted.
    jets: Vec<Expr>,
    span: Span,
}

impl Operands {
    /// Fails if a statement differentiates something that jumps, and does not merely kink, at this switch.
    ///
    /// A test of the data alone comes with `straddles`. For one of the fields, values are tried at random.
    pub fn refuse_jumps(
        &mut self,
        graph: &mut Graph,
        problem: &Problem,
        switch: &Switch,
        straddles: &[Straddle],
    ) -> Result<(), Diagnostic> {
        let operands = match self.0.entry(problem.free_axes(graph, switch.test)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let all = operands(graph, problem, new.key())?;
                new.insert(all)
            }
        };
        let (tested, mut around) = (jets(graph, switch.test), None);
        let may_jump =
            |operand: &&Operand| tested.is_empty() || tested.iter().any(|jet| operand.jets.binary_search(jet).is_ok());
        for operand in operands.iter().filter(may_jump) {
            let around = around.get_or_insert_with(|| brackets(graph, problem, switch, straddles));
            if jumps(graph, problem, operand.expr, operand.axis, around) {
                let cause = if tested.is_empty() { "is oblique to the axes" } else { "moves with the solution" };
                let message = format!("the derivative of a jump that {cause} is not supported");
                return Err(Diagnostic::new(message)
                    .at(operand.span)
                    .hint(format!("the jump is set by `{}`", problem.display(graph, switch.test)))
                    .hint("smooth it over a small width, as in `tanh(s/0.01)`, or use coordinates that follow it"));
            }
        }
        Ok(())
    }
}

fn operands(graph: &mut Graph, problem: &Problem, axes: &[AxisId]) -> Result<Vec<Operand>, Diagnostic> {
    let inside = problem.equations.iter().filter(|equation| equation.at.is_empty());
    let mut all = Vec::new();
    for (statement, span) in inside.map(|equation| (equation.residual, equation.span)).chain(problem.objective) {
        let found = differentiated(graph, problem, statement, axes)?;
        all.extend(found.into_iter().map(|(expr, axis)| Operand { expr, axis, jets: jets(graph, expr), span }));
    }
    Ok(all)
}

fn jets(graph: &Graph, root: Expr) -> Vec<Expr> {
    graph.reachable(&[root]).into_iter().filter(|&expr| matches!(graph[expr], Node::Jet(_))).collect()
}

/// What `root` differentiates along one of `axes`, expanded, each with its axis.
pub(super) fn differentiated(
    graph: &mut Graph,
    problem: &Problem,
    root: Expr,
    axes: &[AxisId],
) -> Result<Vec<(Expr, AxisId)>, Diagnostic> {
    let operand = |expr: Expr| match graph[expr] {
        Node::Diff(inner, axis) if axes.contains(&axis) => Some((inner, axis)),
        _ => None,
    };
    let (operands, along): (Vec<Expr>, Vec<AxisId>) = graph.reachable(&[root]).into_iter().filter_map(operand).unzip();
    Ok(rewrite::expand(graph, problem, &operands)?.into_iter().zip(along).collect())
}

/// Whether `operand` varies along `axis`, and jumps inside one of the brackets.
pub(super) fn jumps(graph: &Graph, problem: &Problem, operand: Expr, axis: AxisId, brackets: &[Bracket]) -> bool {
    let values = graph.evaluator(operand);
    let jumps = |[wide, narrow]: &Bracket| {
        let [wide, narrow] = [wide, narrow].map(|ends| ends.each_ref().map(|end| end.value(problem, &values)));
        // Across a kink the gap is less than the change on either side.
        let explained = (wide[0] - narrow[0]).abs() + (wide[1] - narrow[1]).abs() + 1e-12 * narrow[0].abs();
        (narrow[1] - narrow[0]).abs() > explained
    };
    problem.free_axes(graph, operand).contains(&axis) && brackets.iter().any(jumps)
}

/// Two pairs of states around a switch: a wide one, then one that is a thousand times narrower.
type Bracket = [[State; 2]; 2];

/// A point of the box, and values for some of the jets. The other jets are 0.7.
#[derive(Clone)]
pub(super) struct State {
    jets: Vec<Node>,
    /// The coordinates, then the jets' values.
    numbers: Vec<f64>,
}

impl State {
    fn value(&self, problem: &Problem, expr: &Evaluator) -> f64 {
        expr.value(|node, operands| match node {
            Node::Axis(axis) => self.numbers[*axis],
            Node::Table { table, orders, .. } => problem.tables[*table].value(orders, operands),
            Node::Jet(_) => {
                self.jets.iter().position(|jet| jet == node).map_or(0.7, |k| self.numbers[problem.axes.len() + k])
            }
            Node::Delta(_) => 0.0,
            _ => operands[0],
        })
    }
}

pub(super) fn brackets(graph: &Graph, problem: &Problem, switch: &Switch, straddles: &[Straddle]) -> Vec<Bracket> {
    const TRIES: usize = 256;
    const WANTED: usize = 16;
    /// Enough to get from 1e30 to within 1e-40 of a switch at zero.
    const HALVINGS: usize = 240;
    let jets: Vec<Node> = jets(graph, switch.test).into_iter().map(|jet| graph[jet].clone()).collect();
    let mut random = fastrand::Rng::with_seed(0);
    let mut draw = |decades: f64| {
        let mut numbers: Vec<f64> = problem.axes.iter().map(|axis| axis.low + axis.length() * random.f64()).collect();
        numbers.extend(jets.iter().map(|_| (random.f64() - 0.5) * 10f64.powf(decades * (2.0 * random.f64() - 1.0))));
        numbers
    };
    let drawn = (0..if jets.is_empty() { 0 } else { TRIES }).map(|k| [0, 1].map(|_| draw([1.0, 4.0, 30.0][k % 3])));

    let test = graph.evaluator(switch.test);
    let level = |state: &State| switch.kind.level(state.value(problem, &test));
    let narrowed = |mut ends: [State; 2]| {
        let is_narrow =
            |[a, b]: &[State; 2]| a.numbers.iter().zip(&b.numbers).all(|(a, b)| (a - b).abs() <= 1e-10 * a.abs());
        for _ in 0..HALVINGS {
            if is_narrow(&ends) {
                break;
            }
            let numbers = ends[0].numbers.iter().zip(&ends[1].numbers).map(|(a, b)| a.midpoint(*b)).collect();
            let middle = State { numbers, jets: jets.clone() };

            let side = usize::from(level(&middle) != level(&ends[0]));
            ends[side] = middle;
        }
        let beyond = |widths: f64| {
            let numbers = ends[0].numbers.iter().zip(&ends[1].numbers).map(|(a, b)| a + widths * (b - a));
            State { numbers: numbers.collect(), jets: jets.clone() }
        };
        [2000.0, 2.0].map(|widths| [beyond(-widths), beyond(widths)])
    };
    let pairs =
        straddles.iter().cloned().chain(drawn).map(|ends| ends.map(|numbers| State { numbers, jets: jets.clone() }));
    pairs.filter(|ends| level(&ends[0]) != level(&ends[1])).take(WANTED).map(narrowed).collect()
}
