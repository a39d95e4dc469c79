//! Splits an evolution into its stiff terms, which are linear with constant coefficients, and the rest.
//!
//! The result is a system of first order in time. Each [`Row`] is a sum of constant operators on the variables, on
//! their rates, and on *outputs*: pointwise functions that a kernel computes at the nodes.

mod conditions;
mod rows;
mod structure;

pub use conditions::{Ends, Gauge};
pub use structure::Cluster;

use crate::expr::{AxisId, Expr, FieldId, Graph, Jet, Node};
use crate::problem::{Field, FieldKind, Problem};
use crate::rewrite;
use crate::statement::{Evolution, Statement, Support};
use conditions::Conditions;

/// Three axes of space, and time.
pub const AXES: usize = 4;

/// Derivatives along each axis, after integrals over some periodic ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Action {
    pub orders: [usize; AXES],
    pub integrated: [bool; AXES],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    Value(usize),
    Rate(usize),
    Output(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub factor: f64,
    pub action: Action,
    pub operand: Operand,
}

/// A sum of terms that is zero.
pub struct Row {
    pub terms: Vec<Term>,
    /// The variable whose rate it gives, or whose value if that is algebraic.
    pub owner: usize,
    /// Whether it lacks its owner, as a divergence lacks the pressure.
    pub is_constraint: bool,
    /// The problem's equation that it comes from.
    pub equation: Option<usize>,
}

/// A field or one of its derivatives in time, less its lift.
#[derive(Clone, Debug)]
pub struct Variable {
    pub field: FieldId,
    pub order: usize,
    pub ends: [Ends; AXES],
}

/// A pointwise function, tested against the functions that have these ends.
#[derive(Clone, Copy, PartialEq)]
pub struct Output {
    pub expr: Expr,
    pub ends: [Ends; AXES],
}

/// Incompressible flow between walls. Its pressure and constraint are in no row.
pub struct Flow {
    /// For each axis of space, the component along it and its factor in the divergence.
    pub velocity: Vec<(AxisId, usize, f64)>,
    pub pressure: usize,
    /// What the pressure's gradient adds to each component's rate, over that component's factor.
    pub push: f64,
    /// The outputs that hold the divergence of the lifts and its rate, if there is any.
    pub inflow: Option<[usize; 2]>,
}

pub struct Split {
    /// With one more field for each integral of the fields.
    pub problem: Problem,
    pub graph: Graph,
    pub time: AxisId,
    /// Rates are by age, which runs against time if this is -1.
    pub direction: f64,
    /// The `moving` ones, which have a rate, come first.
    pub variables: Vec<Variable>,
    pub moving: usize,
    pub rows: Vec<Row>,
    pub outputs: Vec<Output>,
    pub flow: Option<Flow>,
    /// For each moving variable, the output of its initial value.
    pub initial: Vec<usize>,
    /// For each declared field, the output of the data that meet its conditions.
    pub lifts: Vec<Option<usize>>,
    pub gauges: Vec<Gauge>,
    /// How far the data are from meeting the conditions and constraints at the start and in corners, relatively.
    pub mismatch: f64,
}

impl Split {
    /// `None` if the evolution has no such form.
    pub fn of(statement: &Statement, evolution: &Evolution) -> Option<Self> {
        let (time, mut graph, mut problem) = (evolution.axis, evolution.graph.clone(), statement.problem.clone());
        let (declared, space) = (problem.fields.len(), Vec::from_iter((0..problem.axes.len()).filter(|&a| a != time)));
        // A condition at a point is at most a gauge, which leaves no kink.
        let points =
            || statement.blocks.iter().filter(|it| it.support == Support::Other).flat_map(|it| &it.derivatives);
        let is_smooth = |&axis: &AxisId| {
            statement.survey.breaks[axis].iter().all(|&cut| points().any(|it| it.place(axis) == Some(cut)))
        };
        // Where data do not repeat, pieces do better on a lone axis, unless the fields vanish at the seam.
        let is_open =
            |axis: AxisId| problem.axes[axis].periodic && !statement.survey.bases[axis].pieces[0].is_periodic();
        let seams = std::array::from_fn(|axis| Ends {
            conditions: [(space == [axis] && is_open(axis)).then_some([1.0, 0.0]); 2],
            is_short: false,
        });
        let has_walls = |field: &Field| space.iter().all(|a| problem.axes[*a].periodic || field.axes.contains(a));
        let is_plain =
            (1..AXES).contains(&space.len()) && space.iter().all(is_smooth) && statement.survey.uncut.is_empty();
        (is_plain && problem.fields.iter().all(has_walls)).then_some(())?;

        let Conditions { ends, lifts, gauges, interior, mut mismatch } =
            Conditions::of(&mut graph, statement, evolution)?;
        let mut equations = Vec::new();
        for block in interior {
            let written = rows::explicit(&mut graph, statement, &statement.blocks[block], time)?;
            let lifted = conditions::lifted(&mut graph, written, &lifts);
            let local = without_integrals(&mut graph, &mut problem, lifted, time, &mut equations)?;
            equations.push((local, Some(statement.blocks[block].equation)));
        }

        let order = |field: FieldId| if field < declared { statement.orders[field][time] } else { 0 };
        let variable =
            |field: FieldId, order| Variable { field, order, ends: ends.get(field).copied().unwrap_or_default() };
        let fields = 0..problem.fields.len();
        let mut variables: Vec<Variable> =
            fields.clone().flat_map(|field| (0..order(field)).map(move |k| variable(field, k))).collect();
        let moving = variables.len();
        variables.extend(fields.filter(|&field| order(field) == 0).map(|field| variable(field, 0)));
        let (rows, outputs, initial) = (Vec::new(), Vec::new(), Vec::new());
        let mut split = Self {
            problem,
            graph,
            time,
            direction: evolution.direction(),
            variables,
            moving,
            rows,
            outputs,
            flow: None,
            initial,
            lifts: Vec::new(),
            gauges,
            mismatch,
        };

        for (variable, given) in evolution.initial.iter().enumerate() {
            let Self { graph, problem, variables, .. } = &mut split;
            let lift = lifts[given.jet.field].map_or(graph.number(0.0), |lift| differentiate(graph, lift, &given.jet));
            let difference = graph.difference(given.value, lift);
            let difference = rewrite::expand(graph, problem, &[difference]).ok()?[0];
            let (value, ends) =
                (rewrite::hold(graph, problem, difference, &[(time, evolution.start)]), variables[variable].ends);
            for ends in [&ends, &seams] {
                mismatch = mismatch.max(conditions::violation(graph, problem, value, ends, given.value)?);
            }
            let output = split.output(value, ends);
            split.initial.push(output);
        }
        for lift in lifts {
            let expanded =
                lift.map(|lift| rewrite::expand(&mut split.graph, &split.problem, &[lift])).transpose().ok()?;
            let output = expanded.map(|expanded| split.output(expanded[0], Default::default()));
            split.lifts.push(output);
        }
        split.mismatch = mismatch.max(split.add_rows(&equations, evolution.start)?);
        Some(split)
    }

    /// The variable that a jet is a derivative in space of; or its rate.
    pub fn operand(&self, jet: &Jet) -> Operand {
        let (moving, order) = (&self.variables[..self.moving], jet.order(self.time));
        let (first, end) =
            (moving.partition_point(|it| it.field < jet.field), moving.partition_point(|it| it.field <= jet.field));
        match end - first {
            0 => Operand::Value(self.moving + self.variables[self.moving..].partition_point(|it| it.field < jet.field)),
            count if order < count => Operand::Value(first + order),
            _ => Operand::Rate(end - 1),
        }
    }

    /// The axes of space that have ends.
    pub fn walls(&self) -> impl Iterator<Item = AxisId> + Clone {
        (0..self.problem.axes.len()).filter(|&axis| axis != self.time && !self.problem.axes[axis].periodic)
    }

    /// The jet that a variable is, differentiated in space.
    pub fn jet(&self, variable: usize, orders: [usize; AXES]) -> Jet {
        let Variable { field, order, .. } = self.variables[variable];
        let in_space =
            (0..self.problem.axes.len()).fold(Jet::of(field), |jet, axis| jet.with_order(axis, orders[axis]));
        in_space.with_order(self.time, order + orders[self.time])
    }

    fn output(&mut self, expr: Expr, ends: [Ends; AXES]) -> usize {
        let output = Output { expr, ends };
        self.outputs.iter().position(|known| *known == output).unwrap_or_else(|| {
            self.outputs.push(output);
            self.outputs.len() - 1
        })
    }
}

impl Action {
    /// A jet's derivatives in space.
    pub fn of(jet: &Jet, time: AxisId) -> Self {
        Self { orders: std::array::from_fn(|axis| if axis == time { 0 } else { jet.order(axis) }), ..Self::default() }
    }

    pub fn order(&self) -> usize {
        self.orders.iter().sum()
    }
}

/// The derivative of an expression that a jet takes of its field.
fn differentiate(graph: &mut Graph, expr: Expr, jet: &Jet) -> Expr {
    let axes = jet.orders.iter().flat_map(|&(axis, order)| std::iter::repeat_n(axis, order));
    axes.fold(expr, |inner, axis| graph.add(Node::Diff(inner, axis)))
}

/// The expression with a new field for each integral of the fields, whose equation joins the others.
fn without_integrals(
    graph: &mut Graph,
    problem: &mut Problem,
    root: Expr,
    time: AxisId,
    equations: &mut Vec<(Expr, Option<usize>)>,
) -> Option<Expr> {
    let mut is_periodic = true;
    let local = graph.rebuild(root, |graph, node| {
        let expr = graph.add(node);
        let (Node::Integral(_, over), true) = (&graph[expr], graph.has_field(expr)) else { return expr };
        is_periodic &= over.iter().all(|&axis| problem.axes[axis].periodic);
        let axes = (0..problem.axes.len()).filter(|axis| !over.contains(axis)).collect();
        let (name, span) = (format!("integral{}", equations.len() + 1), problem.axes[time].span);
        problem.fields.push(Field { name, kind: FieldKind::Real, axes, guess: None, span });
        let value = graph.jet(Jet::of(problem.fields.len() - 1));
        equations.push((graph.difference(value, expr), None));
        value
    });
    is_periodic.then_some(local)
}
