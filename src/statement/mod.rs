//! The problem as every form reads it: blocks that must vanish, the joins at its cuts, and its count of conditions.

mod block;
mod conditions;
mod evolution;
mod faces;
mod scaling;

pub use block::{Block, Derivative, Support};
pub use conditions::Count;
pub use evolution::{Evolution, Initial, Leg};
pub use faces::symmetrizing_weight;
pub use scaling::{Gains, shared_by_parts};

use crate::basis::{Basis, Refiner, Space};
use crate::diagnostic::{Diagnostic, Stopped, proceed};
use crate::expr::{AxisId, Expr, FieldId, Graph, Node, Real};
use crate::problem::{self, Equation, Problem};
use crate::project::{self, Survey};
use crate::query::Functions;
use crate::rewrite;

/// A whole axis starts with at least this degree: less saves no time, and shows no trend in its coefficients.
const FIRST_DEGREE: usize = 6;

pub struct Statement<'a> {
    pub problem: &'a Problem,
    /// Extends the problem's.
    pub graph: Graph,
    /// The problem's equations in order, and then the balances of their fluxes.
    pub blocks: Vec<Block>,
    pub survey: Survey,
    /// The highest derivative of each field along each axis.
    pub orders: Vec<Vec<usize>>,
    /// For each axis and each of its breaks, ascending, how many derivatives of each field are continuous.
    pub joins: Vec<Vec<(f64, Vec<usize>)>>,
    /// Whether the blocks are linear in the fields.
    pub is_linear: bool,
    /// By axis.
    counts: Vec<Count>,
    origin: Option<(AxisId, f64)>,
}

impl<'a> Statement<'a> {
    /// The first bases resolve the data to `accuracy`.
    pub fn new(problem: &'a Problem, accuracy: f64) -> Result<Self, Diagnostic> {
        Self::until(problem, accuracy, &|| false)
    }

    /// As [`Statement::new`], or [`Diagnostic::stopped`].
    pub fn until(problem: &'a Problem, accuracy: f64, stopped: Stopped) -> Result<Self, Diagnostic> {
        proceed(stopped)?;
        let mut graph = problem.graph.clone();
        let survey = project::survey(&mut graph, problem, accuracy, stopped)?;
        let stated = problem.equations.iter().enumerate();
        let mut written: Vec<(usize, Support, Expr)> = stated
            .map(|(index, each)| (index, Support::of(problem, each), restricted(&mut graph, each.residual, each, None)))
            .collect();
        let mut joins = vec![Vec::new(); problem.axes.len()];
        // An objective needs no balances: they are its natural conditions.
        for (axis, breaks) in survey.breaks.iter().enumerate().filter(|_| problem.objective.is_none()) {
            let (range, mut crossing) = (&problem.axes[axis], None);
            let is_cut_open = range.periodic && !survey.bases[axis].pieces[0].is_periodic();
            for cut in breaks.iter().copied().chain(is_cut_open.then_some(range.high)) {
                proceed(stopped)?;
                let crossing = crossing.get_or_insert_with(|| rewrite::crossing(problem, axis));
                let found = rewrite::joins(&mut graph, problem, crossing, axis, cut)?;
                let above = if cut == range.high { range.low } else { cut } + range.resolution();
                for flux in found.fluxes {
                    let parts = [(flux.flux, above), (flux.flux, cut - range.resolution()), (flux.strength, cut)];
                    let [upper, lower, strength] = parts.map(|(expr, x)| graph.add(Node::At(expr, axis, Real(x))));
                    let jump = graph.difference(upper, lower);
                    let (balance, equation) = (graph.sum([jump, strength]), &problem.equations[flux.equation]);
                    let balance = restricted(&mut graph, balance, equation, Some((axis, above)));
                    written.push((flux.equation, Support::Cut { axis, place: cut }, balance));
                }
                joins[axis].push((cut, found.continuity));
            }
        }

        proceed(stopped)?;
        // The survey has expanded what holds in the whole box.
        let known = |&(index, _, expr): &(usize, Support, Expr)| {
            (expr == problem.equations[index].residual).then(|| survey.expanded[index])
        };
        let roots: Vec<Expr> = written.iter().filter(|each| known(each).is_none()).map(|each| each.2).collect();
        let mut others = rewrite::expand(&mut graph, problem, &roots)?.into_iter();
        let block = |each: &(usize, Support, Expr)| {
            let expanded = known(each).or_else(|| others.next()).expect("each root was expanded");
            let residual = rewrite::without_deltas(&mut graph, expanded);
            Block::new(problem, &graph, each.0, each.1, residual)
        };
        let blocks: Vec<Block> = written.iter().map(block).collect();

        let mut orders = vec![vec![0; problem.axes.len()]; problem.fields.len()];
        for derivative in blocks.iter().flat_map(|block| &block.derivatives) {
            for &(axis, order) in derivative.jet.orders.iter().filter(|(axis, _)| !derivative.holds(*axis)) {
                orders[derivative.jet.field][axis] = order.max(orders[derivative.jet.field][axis]);
            }
        }
        let is_linear = problem::is_linear(&graph, &blocks.iter().map(|block| block.residual).collect::<Vec<_>>());
        let mut statement =
            Self { problem, graph, blocks, survey, orders, joins, is_linear, counts: Vec::new(), origin: None };
        statement.counts = statement.counted();
        statement.origin = statement.find_origin();
        proceed(stopped).map(|()| statement)
    }

    /// Whether there are reports, unknowns or eigenvalues.
    pub fn has_numbers(&self) -> bool {
        !self.problem.reports.is_empty() || self.problem.fields.iter().any(|field| field.axes.is_empty())
    }

    /// The functions of the fields that can be sharp.
    pub fn functions(&self) -> Functions<'_> {
        Functions::new(self.problem, &self.graph, self.interior().map(|block| block.residual))
    }

    /// The highest derivative of any field along an axis.
    pub fn order(&self, axis: AxisId) -> usize {
        self.orders.iter().map(|orders| orders[axis]).max().unwrap_or(0)
    }

    /// The least degree that leaves each piece some freedom beside its joins.
    pub fn least_degree(&self, axis: AxisId) -> usize {
        (self.order(axis) + 1).max(2)
    }

    /// The surveyed bases, with enough degrees to read their spectra.
    pub fn first_bases(&self) -> Vec<Basis> {
        let raised = |(axis, basis): (AxisId, &Basis)| {
            let least = match &basis.pieces[..] {
                // A series that ends at the data's last mode would look unresolved.
                [only] if only.is_periodic() => (2 * only.degree).min(only.degree + FIRST_DEGREE).max(3),
                [_] => FIRST_DEGREE,
                _ => FIRST_DEGREE / 2 + 1,
            };
            basis.at_least(|_| least.max(self.least_degree(axis)))
        };
        self.survey.bases.iter().enumerate().map(raised).collect()
    }

    /// How many derivatives of a field agree at the high end of each piece. The last joins the axis's two ends.
    pub fn continuity(&self, field: FieldId, axis: AxisId, basis: &Basis, order: usize) -> Vec<usize> {
        let joins = &self.joins[axis];
        let at_cut = |cut: f64| match joins.get(joins.partition_point(|(known, _)| *known < cut)) {
            _ if cut == basis.high() && !self.problem.axes[axis].periodic => 0,
            Some((known, continuity)) if *known == cut => continuity[field],
            _ => order,
        };
        basis.pieces.iter().map(|piece| at_cut(piece.high)).collect()
    }

    /// The functions of a basis that are as smooth across its cuts as a field is.
    pub fn space(&self, field: FieldId, axis: AxisId, basis: &Basis) -> Space {
        let order = self.orders[field][axis];
        Space::new(basis.clone(), order, self.continuity(field, axis, basis, order))
    }

    /// What refines an axis until its tails are under `target`.
    pub fn refiner(&self, axis: AxisId, target: f64, cut_degrees: (usize, usize)) -> Refiner<'_> {
        let (range, breaks) = (&self.problem.axes[axis], &self.survey.breaks[axis][..]);
        let cuts_periodic = self.problem.axes.len() <= 2;
        let least = self.least_degree(axis);
        Refiner { ends: [range.low, range.high], breaks, target, least, cut_degrees, cuts_periodic, narrowest: 0.0 }
    }

    /// The axis of an initial-value problem and the end that it starts from: all that is known along it sits there,
    /// and nothing ties one place on it to another. In one axis that need not be time.
    pub fn origin(&self) -> Option<(AxisId, f64)> {
        self.origin
    }

    fn find_origin(&self) -> Option<(AxisId, f64)> {
        let axis = self.problem.time().or((self.problem.axes.len() == 1 && self.order(0) > 0).then_some(0))?;
        let range = &self.problem.axes[axis];
        let has_axis = |field: FieldId| self.problem.fields[field].axes.contains(&axis);
        let integrates = |expr: &Expr| matches!(&self.graph[*expr], Node::Integral(_, over) if over.contains(&axis));
        let is_local = |block: &Block, start: f64| {
            let places = block.derivatives.iter().filter(|each| has_axis(each.jet.field)).map(|each| each.place(axis));
            (places.clone().all(|place| place.is_none()) || places.clone().all(|place| place == Some(start)))
                && !self.graph.reachable(&[block.residual]).iter().any(integrates)
        };
        let [start, end] = [[range.low, range.high], [range.high, range.low]]
            .into_iter()
            .find(|ends| !range.periodic && self.blocks.iter().all(|block| is_local(block, ends[0])))?;
        // A singular face at the far end stands in for a condition there.
        let is_two_sided = self.count(axis).may_lack() && self.is_singular(axis, end) && !self.is_singular(axis, start);
        (!is_two_sided).then_some((axis, start))
    }
}

/// A residual on its equation's face, and zero outside its mask, which is read on this `side` of a cut. A branch
/// keeps out data that are undefined there.
fn restricted(graph: &mut Graph, residual: Expr, equation: &Equation, side: Option<(AxisId, f64)>) -> Expr {
    let mut at = |inner, &(axis, value): &(AxisId, f64)| graph.add(Node::At(inner, axis, Real(value)));
    let held = equation.at.iter().fold(residual, &mut at);
    let Some(mask) = equation.mask.map(|mask| side.iter().fold(mask, &mut at)) else { return held };
    let zero = graph.number(0.0);
    graph.add(Node::Branch([mask, zero, zero, held]))
}
