//! The problem as blocks of residuals: its equations, the joins at its breaks, and what a march carries on.

use super::sampling::Sampling;
use crate::basis::{Basis, Space};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::{AxisId, Expr, FieldId, Function, Graph, Jet, Node, Real};
use crate::loss::grid::{Action, Arrays, Patch, Probe, Spaces};
use crate::problem::{Axis, Equation, Problem};
use crate::project::{self, Survey};
use crate::rewrite;

pub struct Row {
    pub patch: Patch,
    /// The residual that the patch computes.
    pub expr: Expr,
    pub role: Role,
    /// The user's factor on the squared residual.
    pub weight: f64,
    pub is_masked: bool,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Always,
    /// Holds in the first time window.
    Initial,
    /// In each later window, this derivative in time starts where the last window left it.
    Carried {
        field: FieldId,
        order: usize,
    },
}

/// How to go through time, if all that is known of it sits at one end.
#[derive(Clone, Copy, Debug)]
pub struct March {
    pub axis: AxisId,
    pub start: f64,
    pub end: f64,
    /// Whether the equations damp fine detail, so that what a window gets wrong there does not last.
    pub smooths: bool,
    /// Whether anything can oscillate. Pure diffusion of one field cannot.
    pub has_waves: bool,
}

impl March {
    pub fn span(&self) -> f64 {
        (self.end - self.start).abs()
    }
}

/// The fields that are not solved for, because [`Context::impose`](super::local::Context::impose) sets them.
#[derive(Clone, Debug, Default)]
pub struct Given {
    pub fields: Vec<FieldId>,
    /// The degree that they need on each axis.
    pub degrees: Vec<usize>,
}

pub struct System<'a> {
    pub problem: &'a Problem,
    pub graph: Graph,
    pub rows: Vec<Row>,
    pub survey: Survey,
    pub march: Option<March>,
    pub is_linear: bool,
    /// Whether some function of a field may have a narrow feature, which few nodes would step over.
    pub is_sharp: bool,
    pub given: Given,
    /// Set if the steps are empirical natural gradients.
    pub sampling: Option<Sampling>,
    /// The highest derivative of each field along each axis.
    pub orders: Vec<Vec<usize>>,
    /// For each axis and each of its breaks, how many derivatives of each field are continuous.
    continuities: Vec<Vec<(f64, Vec<usize>)>>,
}

impl<'a> System<'a> {
    pub fn new(problem: &'a Problem, tolerance: f64) -> Result<Self, Diagnostic> {
        Self::with_given(problem, tolerance, Given::default())
    }

    pub fn with_given(problem: &'a Problem, tolerance: f64, given: Given) -> Result<Self, Diagnostic> {
        let mut graph = problem.graph.clone();
        let survey = project::survey(&mut graph, problem, tolerance)?;
        let mut residuals: Vec<(Expr, &Equation)> =
            problem.equations.iter().map(|each| (each.residual, each)).collect();
        let mut continuities = Vec::new();
        for (axis, breaks) in survey.breaks.iter().enumerate() {
            continuities.push(Vec::new());
            let is_cut_open = problem.axes[axis].periodic && !survey.bases[axis].pieces[0].is_periodic();
            for cut in breaks.iter().copied().chain(is_cut_open.then_some(problem.axes[axis].high)) {
                let joins = rewrite::joins(&mut graph, problem, axis, cut)?;
                for flux in joins.fluxes {
                    let jump = jump(&mut graph, problem, flux.flux, axis, cut);
                    let strength = graph.add(Node::At(flux.strength, axis, Real(cut)));
                    residuals.push((graph.sum([jump, strength]), &problem.equations[flux.equation]));
                }
                continuities[axis].push((cut, joins.continuity));
            }
        }
        let held: Vec<Expr> =
            residuals.iter().map(|&(residual, equation)| restricted(&mut graph, residual, equation)).collect();
        let mut rows = Vec::new();
        for (expr, (_, equation)) in rewrite::expand(&mut graph, problem, &held)?.into_iter().zip(residuals) {
            let expr = rewrite::without_deltas(&mut graph, expr);
            let patch = Patch::new(problem, &mut graph, expr).map_err(|fault| fault.at(equation.span))?;
            rows.push(Row {
                patch,
                expr,
                role: Role::Always,
                weight: equation.weight,
                is_masked: equation.mask.is_some(),
                span: equation.span,
            });
        }
        rows.retain(|row| graph.as_number(row.expr) != Some(0.0));

        let mut orders = vec![vec![0; problem.axes.len()]; problem.fields.len()];
        for probe in rows.iter().flat_map(|row| row.patch.all_probes()) {
            for (order, action) in orders[probe.field].iter_mut().zip(&probe.actions) {
                *order = if action.at.is_none() { action.order.max(*order) } else { *order };
            }
        }
        let switches_on_field = |expr: &Expr| match graph[*expr] {
            Node::Branch([test, ..]) | Node::Call(Function::Floor, test) => graph.has_field(test),
            _ => false,
        };
        let is_sharp_at = |expr: &Expr| match &graph[*expr] {
            Node::Call(Function::Sin | Function::Cos | Function::Sinh | Function::Cosh | Function::Log, _) => false,
            Node::Power([base, exponent]) => {
                graph.has_field(*base) && graph.as_number(*exponent).is_none_or(|n| n < 0.0)
            }
            Node::Call(..) | Node::Table { .. } => graph.has_field(*expr),
            _ => switches_on_field(expr),
        };
        let is_sharp = rows.iter().any(|row| graph.reachable(&[row.expr]).iter().any(is_sharp_at));
        let is_linear = rows.iter().all(|row| {
            row.patch.is_linear(&given.fields) && !graph.reachable(&[row.expr]).iter().any(switches_on_field)
        });
        let mut system = Self {
            problem,
            graph,
            rows,
            survey,
            march: None,
            is_linear,
            is_sharp,
            given,
            sampling: None,
            orders,
            continuities,
        };
        system.prepare_march()?;
        Ok(system)
    }

    fn prepare_march(&mut self) -> Result<(), Diagnostic> {
        let Some(march @ March { axis, start, .. }) = self.direction() else { return Ok(()) };
        self.rows.iter_mut().filter(|row| !row.patch.axes.contains(&axis)).for_each(|row| row.role = Role::Initial);
        for (field, declared) in self.problem.fields.iter().enumerate().filter(|(f, _)| !self.given.fields.contains(f))
        {
            let mut jet = Jet::of(field);
            for order in 0..self.orders[field][axis] {
                let derivative = self.graph.jet(jet.clone());
                let expr = self.graph.add(Node::At(derivative, axis, Real(start)));
                let patch = Patch::new(self.problem, &mut self.graph, expr)?;
                self.rows.push(Row {
                    patch,
                    expr,
                    role: Role::Carried { field, order },
                    weight: 1.0,
                    is_masked: false,
                    span: declared.span,
                });
                jet = jet.differentiated(axis);
            }
        }
        self.march = Some(march);
        Ok(())
    }

    /// Windows need every field to move with time, and nothing to tie one time to another.
    fn direction(&self) -> Option<March> {
        // An initial-value problem in one axis is one in time, whatever the axis is called.
        let axis = self
            .problem
            .time()
            .or((self.problem.axes.len() == 1 && self.orders.iter().any(|orders| orders[0] > 0)).then_some(0))?;
        let (low, high) = (self.problem.axes[axis].low, self.problem.axes[axis].high);
        let has_time = |field: FieldId| self.problem.fields[field].axes.contains(&axis);
        let moves = (0..self.problem.fields.len()).all(|field| has_time(field) || self.given.fields.contains(&field))
            && !self.problem.axes[axis].periodic;
        let whole = |(_, continuity): &(f64, Vec<usize>)| {
            continuity.iter().zip(&self.orders).all(|(own, orders)| *own >= orders[axis])
        };
        let integrates = |expr: &Expr| matches!(&self.graph[*expr], Node::Integral(_, over) if over.contains(&axis));
        let is_local = |row: &Row, start: f64| {
            let expected = (!row.patch.axes.contains(&axis)).then_some(Real(start));
            row.patch.all_probes().iter().all(|probe| probe.actions[axis].at == expected || !has_time(probe.field))
                && !self.graph.reachable(&[row.expr]).iter().any(integrates)
        };
        let (start, end) =
            [(low, high), (high, low)].into_iter().find(|ends| self.rows.iter().all(|row| is_local(row, ends.0)))?;
        let is_odd =
            |probe: &Probe| probe.actions.iter().enumerate().any(|(other, act)| other != axis && act.order % 2 == 1);
        let transports =
            self.rows.iter().filter(|row| self.is_interior(row)).flat_map(|row| &row.patch.probes).any(is_odd);
        let smooths = self.smooths(axis);
        let has_waves = !smooths || transports || self.problem.fields.len() > 1 + self.given.fields.len();
        (moves && self.continuities[axis].iter().all(whole)).then_some(March { axis, start, end, smooths, has_waves })
    }

    /// Every equation that evolves a field is of first order in time, and that field's highest derivative
    /// in it is even.
    fn smooths(&self, time: AxisId) -> bool {
        let mut evolving = Vec::new();
        for row in self.rows.iter().filter(|row| self.is_interior(row)) {
            for moving in row.patch.probes.iter().filter(|probe| probe.actions[time].order > 0) {
                let own = row
                    .patch
                    .probes
                    .iter()
                    .filter(|probe| probe.field == moving.field && probe.actions[time].order == 0);
                let highest =
                    own.map(|probe| probe.actions.iter().map(|action| action.order).sum()).max().unwrap_or(0usize);
                let is_plain = moving.actions.iter().map(|action| action.order).sum::<usize>() == 1;
                evolving.push(is_plain && highest > 0 && highest.is_multiple_of(2));
            }
        }
        !evolving.is_empty() && !evolving.contains(&false)
    }

    /// Whether the kind of condition, or the material, changes at a point. The solution there may be so singular
    /// that its residual has no finite square integral, and a plain least-squares fit finds another function.
    pub fn has_cracks(&self) -> bool {
        let prescribes =
            |row: &Row| row.patch.probes.iter().all(|probe| probe.actions.iter().all(|act| act.order == 0));
        let is_mixed =
            |row: &Row| row.is_masked && row.role == Role::Always && !self.is_interior(row) && prescribes(row);
        let is_rough = |axis: &AxisId| {
            let lowered = |(_, continuity): &(f64, Vec<usize>)| {
                continuity.iter().zip(&self.orders).any(|(own, orders)| *own < orders[*axis])
            };
            self.continuities[*axis].iter().any(lowered)
        };
        let space = || (0..self.problem.axes.len()).filter(|&axis| !self.is_marched(axis));
        space().count() > 1 && (self.rows.iter().any(is_mixed) || space().filter(is_rough).count() > 1)
    }

    /// Whether it is steady and of high order, with its fields prescribed on every face, like a clamped plate.
    pub fn is_held_plate(&self) -> bool {
        let holds = |axis: AxisId, end: f64| {
            let is_value = |probe: &Probe| probe.actions[axis] == Action { order: 0, at: Some(Real(end)) };
            self.rows.iter().any(|row| !row.is_masked && matches!(&row.patch.probes[..], [only] if is_value(only)))
        };
        let is_held = |(axis, range): (AxisId, &Axis)| {
            self.orders.iter().all(|orders| orders[axis] > 3)
                && self.survey.breaks[axis].is_empty()
                && holds(axis, range.low)
                && holds(axis, range.high)
        };
        self.problem.axes.len() > 1 && self.problem.axes.iter().enumerate().all(is_held)
    }

    /// Whether some axis has fewer conditions than the order of the equations along it. A coefficient that
    /// vanishes on a face may make up for that.
    pub fn may_lack_conditions(&self) -> bool {
        let lacks = |axis: AxisId| {
            let orders = self.orders.iter().map(|orders| orders[axis]);
            // Beside a field of higher order, one of first order is a pressure, and needs none.
            let least = orders.clone().max().unwrap_or(0).min(2);
            let counts = |row: &&Row| !matches!(row.role, Role::Carried { .. }) && self.held(row) == [axis];
            self.rows.iter().filter(counts).count() < orders.filter(|&order| order >= least).sum()
        };
        (0..self.problem.axes.len()).any(|axis| !self.problem.axes[axis].periodic && lacks(axis))
    }

    /// Whether a row holds all over the axes of some field in it.
    pub fn is_interior(&self, row: &Row) -> bool {
        row.patch.probes.iter().any(|probe| probe.actions.iter().all(|action| action.at.is_none()))
            && self.held(row).is_empty()
    }

    /// Whether a row gives a field's rate of change all over the box.
    pub fn evolves(&self, row: &Row) -> bool {
        let moves = |probe: &Probe| self.march.is_some_and(|march| probe.actions[march.axis].order > 0);
        self.is_interior(row) && row.patch.probes.iter().any(moves)
    }

    /// The axes on which a row sits at one place.
    pub fn held(&self, row: &Row) -> Vec<AxisId> {
        let is_held = |axis: &AxisId| row.patch.probes.iter().any(|probe| probe.actions[*axis].at.is_some());
        (0..self.problem.axes.len()).filter(|axis| !row.patch.axes.contains(axis)).filter(is_held).collect()
    }

    pub fn is_marched(&self, axis: AxisId) -> bool {
        self.march.is_some_and(|march| march.axis == axis)
    }

    /// The least degree that leaves each piece some freedom beside its joins.
    pub fn least_degree(&self, axis: AxisId) -> usize {
        let given = self.given.degrees.get(axis).copied();
        self.orders.iter().map(|orders| orders[axis] + 1).chain(given).max().unwrap_or(0).max(2)
    }

    pub fn spaces(&self, arrays: &Arrays) -> Spaces {
        Spaces::new(arrays, |field, axis| self.space(field, axis, &arrays.bases[axis]))
    }

    /// The functions of a basis that are as smooth across its cuts as a field is.
    pub fn space(&self, field: FieldId, axis: AxisId, basis: &Basis) -> Space {
        let order = self.orders[field][axis];
        let at_cut = |cut: f64| match self.continuities[axis].iter().find(|(known, _)| *known == cut) {
            _ if cut == basis.high() && !self.problem.axes[axis].periodic => 0,
            Some((_, continuity)) => continuity[field],
            None => order,
        };
        Space::new(basis.clone(), order, basis.pieces.iter().map(|piece| at_cut(piece.high)).collect())
    }
}

/// A residual on its equation's face, and zero outside its mask.
fn restricted(graph: &mut Graph, residual: Expr, equation: &Equation) -> Expr {
    let held = equation.at.iter().fold(residual, |inner, &(axis, value)| graph.add(Node::At(inner, axis, Real(value))));
    let zero = graph.number(0.0);
    equation.mask.map_or(held, |mask| graph.add(Node::Branch([mask, zero, zero, held])))
}

/// An expression just above a cut, less the same just below.
fn jump(graph: &mut Graph, problem: &Problem, expr: Expr, axis: AxisId, cut: f64) -> Expr {
    let range = &problem.axes[axis];
    let sides = [if cut == range.high { range.low } else { cut } + range.resolution(), cut - range.resolution()];
    let [above, below] = sides.map(|side| graph.add(Node::At(expr, axis, Real(side))));
    graph.difference(above, below)
}
