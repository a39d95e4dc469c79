//! The routines of one mesh: unknowns to nodes, one kernel for each formula, and Galerkin's tests.

use super::formula::{Directions, Formula, Given, Probe};
use super::mesh::{Mesh, along_both};
use super::system::{Equation, System};
use crate::basis::{Cell, Cells, Rule};
use crate::expr::Real;
use crate::linalg::{self, Matrix};
use crate::program::{Buffer, Kernel, Layout, Map, Mode, Operator, Routine, Step};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// One map for each direction.
pub type Factors = [Arc<Cells>; 2];

/// What the host writes before a routine runs.
#[derive(Clone, Copy)]
pub struct Inputs {
    pub values: Buffer,
    pub rates: Buffer,
    pub time: Buffer,
    pub settings: Buffer,
}

pub struct Emitter<'a> {
    system: &'a System<'a>,
    mesh: &'a Mesh,
    pub layout: Layout,
    pub inputs: Inputs,
    /// The nodes of each direction that is an axis.
    pub nodes: Vec<(Rule, Buffer)>,
    factors: HashMap<Action, Arc<Cells>>,
    read: HashMap<(Probe, Directions), Buffer>,
    /// The routine being written, and the probes that it has read so far.
    routine: Routine,
    is_read: HashSet<(Probe, Directions)>,
}

/// What is done along one direction to a line of the mesh.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Action {
    direction: usize,
    line: usize,
    is_free: bool,
    order: usize,
    at: Option<Real>,
    is_test: bool,
}

/// Unknowns to nodes; or, with the `rows` that it keeps, nodes to tests.
struct Transform {
    factors: Factors,
    rows: Option<Vec<usize>>,
}

impl Operator for Transform {
    fn name(&self) -> String {
        if self.rows.is_some() { "tests" } else { "nodes" }.to_owned()
    }

    fn apply(&self, source: &[f64], target: &mut [f64], _: bool, _: bool) {
        let mapped = match (&self.factors, self.rows.is_some()) {
            ([first, second], is_test) if second.rows() * second.columns == 1 => first.along(1, source, is_test),
            ([first, second], is_test) => along_both([first, second], source, is_test),
        };
        match &self.rows {
            Some(rows) => rows.iter().for_each(|&row| target[row] = mapped[row]),
            None => target.copy_from_slice(&mapped),
        }
    }
}

impl<'a> Emitter<'a> {
    pub fn new(system: &'a System, mesh: &'a Mesh) -> Self {
        let mut layout = Layout::default();
        let sizes = [mesh.unknowns(), mesh.unknowns(), 1, 2 * system.switches.len()];
        let [values, rates, time, settings] = sizes.map(|size| layout.buffer(size));
        let nodes =
            system.axes.iter().map(|&it| (mesh.bases[it].nodes(), layout.buffer(mesh.bases[it].size()))).collect();
        let (inputs, (factors, read, routine, is_read)) =
            (Inputs { values, rates, time, settings }, Default::default());
        Self { system, mesh, layout, inputs, nodes, factors, read, routine, is_read }
    }

    /// The steps since the last call.
    pub fn finish(&mut self) -> Routine {
        self.is_read.clear();
        std::mem::take(&mut self.routine)
    }

    /// The nodes of a formula along each direction.
    pub fn shape(&self, free: Directions) -> [usize; 2] {
        [0, 1].map(|direction| if free[direction] { self.nodes[direction].1.size() } else { 1 })
    }

    pub fn buffer(&mut self, free: Directions) -> Buffer {
        self.layout.buffer(self.shape(free).iter().product())
    }

    /// Runs a kernel that takes a formula's inputs.
    pub fn map(&mut self, formula: &Formula, kernel: &Kernel, outputs: &[Buffer]) {
        let ([rows, columns], used) = (self.shape(formula.free), kernel.used_inputs());
        let mut inputs = Vec::new();
        for (index, &probe) in formula.probes.iter().enumerate() {
            let all = if probe.is_rate { self.inputs.rates } else { self.inputs.values };
            let own = all.part(self.mesh.ranges[probe.variable].clone());
            inputs.push(match self.mesh.is_number(probe.variable) || !used.contains(&index) {
                true => own.part(0..1).uniform(),
                false => self.at_nodes(probe, formula.free, own).each(),
            });
        }
        inputs.extend(formula.given.iter().map(|given| match *given {
            Given::Coordinate(0) => self.nodes[0].1.per_row(),
            Given::Coordinate(_) => self.nodes[1].1.per_column(),
            Given::Time => self.inputs.time.uniform(),
            Given::Setting(index) => self.inputs.settings.part(index..index + 1).uniform(),
        }));
        let outputs = outputs.iter().map(|output| (output.each(), Mode::Write)).collect();
        self.routine.push(Step::Map(Map { kernel: kernel.clone(), rows, columns, inputs, outputs }));
    }

    /// Writes an equation to these `rows` of its owner's part of the residual.
    pub fn test(&mut self, equation: &Equation, rows: Vec<usize>, part: Buffer) {
        let formula = &equation.formula;
        if formula.free == [false; 2] && self.mesh.is_number(equation.owner) {
            return self.map(formula, &formula.kernel, &[part]);
        }
        let (values, factors) = (self.buffer(formula.free), self.tests(equation));
        self.map(formula, &formula.kernel, &[values]);
        self.routine.apply(part, Mode::Write, Arc::new(Transform { factors, rows: Some(rows) }), values);
    }

    fn at_nodes(&mut self, probe: Probe, free: Directions, source: Buffer) -> Buffer {
        let buffer = self.read.get(&(probe, free)).copied().unwrap_or_else(|| self.buffer(free));
        self.read.insert((probe, free), buffer);
        if self.is_read.insert((probe, free)) {
            let factors = self.reading(probe, free);
            self.routine.apply(buffer, Mode::Write, Arc::new(Transform { factors, rows: None }), source);
        }
        buffer
    }

    pub fn reading(&mut self, probe: Probe, free: Directions) -> Factors {
        [0, 1].map(|it| self.factor(probe.variable, it, (free[it], false), probe.orders[it], probe.at[it]))
    }

    /// The owner's shapes times the nodes' weights. Along a direction that a condition holds, just its trace.
    pub fn tests(&mut self, equation: &Equation) -> Factors {
        [0, 1].map(|direction| {
            let trace = equation.trace.filter(|trace| Some(&trace.axis) == self.system.axes.get(direction));
            // Just below a cut, or on a face.
            let below = |axis: usize, place: f64| Real(place - self.system.problem.axes[axis].resolution());
            let (order, at) = trace.map_or((0, None), |trace| (trace.order, Some(below(trace.axis, trace.place))));
            self.factor(equation.owner, direction, (equation.formula.free[direction], true), order, at)
        })
    }

    fn factor(
        &mut self,
        variable: usize,
        direction: usize,
        kind: (bool, bool),
        order: usize,
        at: Option<Real>,
    ) -> Arc<Cells> {
        let (line, (is_free, is_test)) = (self.mesh.kinds[variable][direction], kind);
        let action = Action { direction, line, is_free, order, at, is_test };
        if let Some(known) = self.factors.get(&action) {
            return known.clone();
        }
        let axis = || self.system.axes[direction];
        let spread = |point: Cells| {
            let Cell { variables, matrix, .. } = &point.cells[0];
            let cell = |size: usize| (variables.clone(), Matrix::from_fn(size, variables.len(), |_, k| matrix[(0, k)]));
            let sizes =
                if is_free { self.mesh.bases[axis()].pieces.iter().map(|it| it.size()).collect() } else { vec![1] };
            Cells::new(point.columns, sizes.into_iter().map(cell))
        };
        let mut cells = match (&self.mesh.lines(variable)[direction].space, at) {
            (None, _) => spread(Cells::unit(1, 0)),
            (Some(space), None) => space.at_nodes(order),
            (Some(space), Some(Real(place))) => {
                let (index, near) = (space.basis.locate(place), 2.0 * self.system.problem.axes[axis()].resolution());
                let piece = &space.basis.pieces[index];
                let end = [(piece.low, -1.0), (piece.high, 1.0)].into_iter().find(|end| (place - end.0).abs() <= near);
                spread(space.at_point(index, end.map_or(piece.local(place), |end| end.1), order))
            }
        };
        for Cell { rows, matrix, .. } in cells.cells.iter_mut().filter(|_| is_test && is_free) {
            *matrix = linalg::scale_rows(&self.nodes[direction].0.weights[rows.clone()], matrix);
        }
        self.factors.entry(action).or_insert(Arc::new(cells)).clone()
    }
}
