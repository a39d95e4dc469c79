//! The split equations on one mesh, as `state′ = Λ·state + N(state, t)` with a diagonal `Λ`.

mod fields;
mod linear;
mod quasilinear;
mod reduce;
mod stokes;
mod sweep;

pub use fields::Fields;

use super::Exponential;
use super::kernels::Stage;
use super::mesh::Mesh;
use super::split::{Operand, Split};
use crate::expr::{FieldId, Jet};
use linear::{Map, Source, Sources};
use num_complex::Complex64;
use quasilinear::Quasilinear;
use reduce::Reduction;
use std::cell::RefCell;
use stokes::Stokes;
use sweep::{Given, Scratch, Sweep};

pub struct System<'a> {
    method: &'a Exponential<'a>,
    pub mesh: Mesh,
    reduction: Reduction,
    stokes: Option<Stokes>,
    quasilinear: Option<Quasilinear>,
    inflow: Option<(&'a Stage, Sweep)>,
    lifts: Option<(&'a Stage, Sweep)>,
    stages: Vec<(&'a Stage, Sweep)>,
    work: RefCell<Work>,
}

/// What the last evaluation left.
#[derive(Default)]
struct Work {
    outputs: Vec<Vec<Complex64>>,
    scratch: Scratch,
    /// In a flow between walls: the state with velocities for its modes, and their rates but for viscosity and pressure.
    expanded: Vec<Complex64>,
    forces: Vec<Complex64>,
}

impl<'a> System<'a> {
    /// `None` if the equations do not determine the fields on this mesh, or the solve is stopped.
    pub fn new(method: &'a Exponential<'a>, degrees: &[usize]) -> Option<Self> {
        let Exponential { split, kernels, clusters, control, .. } = method;
        let mesh = Mesh::new(split, degrees);
        let reduction = Reduction::new(split, clusters, &mesh).filter(|it| is_gauged(method, &it.free))?;
        let stokes = match &split.flow {
            Some(flow) => Some(Stokes::new(split, flow, &mesh, &reduction, &|| control.stopped())?),
            None => None,
        };
        let bind = |stage: &'a Stage| (stage, Sweep::new(&stage.pointwise, split, &mesh));
        let (inflow, lifts, steady) =
            (kernels.inflow.as_ref().map(bind), kernels.lifts.as_ref().map(bind), kernels.steady.as_ref().map(bind));
        let (stages, quasilinear) =
            (kernels.stages.iter().map(bind).collect(), Quasilinear::new(split, kernels, &mesh, &reduction));
        let work = Work { outputs: vec![Vec::new(); split.outputs.len()], ..Work::default() };
        let system = Self { method, mesh, reduction, stokes, quasilinear, inflow, lifts, stages, work: work.into() };
        system.run(steady.iter(), 0.0, &[], &mut system.work.borrow_mut());
        Some(system)
    }

    fn split(&self) -> &'a Split {
        &self.method.split
    }

    /// The entries of a state.
    pub fn length(&self) -> usize {
        self.split().moving * self.mesh.size
    }

    pub fn eigenvalues(&self) -> Vec<Complex64> {
        let rows = self.reduction.eigenvalues.iter();
        let mut all: Vec<Complex64> = rows.flat_map(|row| (0..self.mesh.size).map(|mode| row.at(mode))).collect();
        self.stokes.iter().for_each(|stokes| stokes.write_eigenvalues(&mut all));
        all
    }

    pub fn initial(&self) -> Vec<Complex64> {
        let (stage, mut work) = (&self.method.kernels.initial, Work::default());
        work.outputs.resize(self.split().outputs.len(), Vec::new());
        self.run([&(stage, Sweep::new(&stage.pointwise, self.split(), &self.mesh))].into_iter(), 0.0, &[], &mut work);
        self.state_of(self.split().initial.iter().flat_map(|&output| &work.outputs[output]).copied().collect())
    }

    /// The state of these moving variables.
    fn state_of(&self, mut variables: Vec<Complex64>) -> Vec<Complex64> {
        self.stokes.iter().for_each(|stokes| stokes.project(&mut variables));
        let mut state = self.mapped(&self.reduction.states, &variables);
        self.clean(&mut state);
        state
    }

    /// Takes states and rates to another mesh.
    pub fn transfer(&self, onto: &System) -> impl Fn(&[Complex64]) -> Vec<Complex64> {
        let moving = &self.split().variables[..self.split().moving];
        let projections: Vec<_> =
            moving.iter().map(|variable| self.mesh.projections(&onto.mesh, &variable.ends)).collect();
        move |state| {
            let mut variables = self.mapped(&self.reduction.variables[..moving.len()], state);
            self.stokes.iter().for_each(|stokes| stokes.expand(&mut variables));
            let rows = variables.chunks(self.mesh.size).zip(&projections);
            onto.state_of(
                rows.map(|(row, projections)| self.mesh.transferred(row, &onto.mesh, projections))
                    .collect::<Vec<_>>()
                    .concat(),
            )
        }
    }

    fn mapped(&self, maps: &[Map], state: &[Complex64]) -> Vec<Complex64> {
        let mut rows = vec![Complex64::ZERO; self.length()];
        self.apply(maps, Sources { state, size: self.mesh.size, outputs: &[] }, &mut rows);
        rows
    }

    fn apply(&self, maps: &[Map], sources: Sources, out: &mut [Complex64]) {
        for (map, row) in maps.iter().zip(out.chunks_mut(self.mesh.size)) {
            self.mesh.in_blocks(row, |first, block| map.apply(sources, first, block));
        }
    }

    /// Makes the fields real. What is not would go unseen by the kernels, and grow unchecked if `Λ` lets it.
    pub fn clean(&self, state: &mut [Complex64]) {
        for &[first, second] in &self.reduction.mirrors {
            let mean = (state[first as usize] + state[second as usize].conj()) / 2.0;
            (state[first as usize], state[second as usize]) = (mean, mean.conj());
        }
    }

    /// Writes `N`.
    pub fn rate(&self, time: f64, state: &[Complex64], out: &mut [Complex64]) {
        let work = &mut *self.work.borrow_mut();
        let (Some(stokes), Some(flow)) = (&self.stokes, &self.split().flow) else {
            self.run(self.stages.iter(), time, state, work);
            return self.apply(
                &self.reduction.rates,
                Sources { state, size: self.mesh.size, outputs: &work.outputs },
                out,
            );
        };
        let mut expanded = std::mem::take(&mut work.expanded);
        state.clone_into(&mut expanded);
        stokes.expand(&mut expanded);
        self.run(self.inflow.iter(), time, &[], work);
        let mut inflow = flow.inflow.map_or(Vec::new(), |_| vec![Complex64::ZERO; state.len()]);
        flow.inflow.iter().for_each(|[divergence, _]| stokes.subtract(&work.outputs[*divergence], &mut inflow));
        expanded.iter_mut().zip(&inflow).for_each(|(all, part)| *all += part);

        self.run(self.stages.iter(), time, &expanded, work);
        self.apply(
            &self.reduction.rates,
            Sources { state: &expanded, size: self.mesh.size, outputs: &work.outputs },
            out,
        );
        out.clone_into(&mut work.forces);
        self.add_viscous(&inflow, out);
        stokes.project(out);
        work.expanded = expanded;
    }

    fn add_viscous(&self, velocities: &[Complex64], out: &mut [Complex64]) {
        let rows =
            velocities.chunks(self.mesh.size).zip(out.chunks_mut(self.mesh.size)).zip(&self.reduction.eigenvalues);
        for ((velocities, out), eigenvalues) in rows {
            out.iter_mut()
                .zip(velocities)
                .enumerate()
                .for_each(|(mode, (out, velocity))| *out += eigenvalues.at(mode) * velocity);
        }
    }

    fn run<'s>(
        &self,
        stages: impl Iterator<Item = &'s (&'s Stage, Sweep)>,
        time: f64,
        state: &[Complex64],
        work: &mut Work,
    ) {
        for (Stage { outputs, pointwise }, sweep) in stages {
            let given = self.given(time, state, &work.outputs);
            sweep.run(pointwise, given, &mut work.scratch, outputs.len(), |inputs, found| {
                pointwise.code.evaluate_into(inputs, found)
            });
            for (place, &output) in outputs.iter().enumerate() {
                let modes = &mut work.outputs[output];
                modes.resize(self.mesh.size, Complex64::ZERO);
                self.mesh.to_modes(&work.scratch.slabs, place, &self.split().outputs[output].ends, modes);
            }
        }
    }

    fn given<'s>(&'s self, time: f64, state: &'s [Complex64], outputs: &'s [Vec<Complex64>]) -> Given<'s> {
        let sources = Sources { state, size: self.mesh.size, outputs };
        Given { split: self.split(), mesh: &self.mesh, variables: &self.reduction.variables, sources, time }
    }

    /// Whether there are walls, and the linear terms or the varying ones damp the finest modes across them.
    pub fn diffuses_at_walls(&self) -> bool {
        let is_damped = |row: &linear::Multiplier| row.at(self.mesh.plane - 1).re < 10.0 * row.at(0).re.min(0.0);
        self.split().walls().next().is_some()
            && (self.quasilinear.is_some() || self.reduction.eigenvalues.iter().any(is_damped))
    }

    pub fn is_quasilinear(&self) -> bool {
        self.quasilinear.is_some()
    }

    /// The range of each varying coefficient of a stiff term, at the state whose rate was the last to be found.
    pub fn coefficients(&self, time: f64, state: &[Complex64]) -> Vec<[f64; 2]> {
        let Work { outputs, scratch, expanded, .. } = &mut *self.work.borrow_mut();
        let given = self.given(time, if self.stokes.is_some() { expanded } else { state }, outputs);
        self.quasilinear.as_ref().map_or(Vec::new(), |terms| terms.ranges(given, scratch))
    }

    /// What those coefficients add to each eigenvalue. Empty if there are none.
    pub fn shift(&self, coefficients: &[f64]) -> Vec<f64> {
        self.quasilinear.as_ref().map_or(Vec::new(), |terms| terms.shift(coefficients, self.length()))
    }

    /// Whether `N` depends on the state.
    pub fn feeds_back(&self) -> bool {
        self.stages.iter().any(|(stage, _)| !stage.pointwise.inputs.is_empty())
            || self.reduction.rates.iter().flat_map(|map| &map.0).any(|(source, _)| matches!(source, Source::State(_)))
    }

    /// Frees the memory that the next evaluation can do without.
    pub fn release(&self) {
        self.work.borrow_mut().scratch = Scratch::default();
    }

    /// Whether a field is made of a kernel's outputs, whose aliasing no step has damped.
    pub fn is_aliased(&self, field: FieldId) -> bool {
        let Operand::Value(variable) = self.split().operand(&Jet::of(field)) else { return false };
        self.reduction.variables[variable].0.iter().any(|(source, _)| matches!(source, Source::Output(_)))
    }

    /// Whether an algebraic variable needs more than the state.
    pub fn needs_rate(&self) -> bool {
        let changes = |(source, _): &(Source, _)| {
            self.stages.iter().flat_map(|it| &it.0.outputs).any(|&it| *source == Source::Output(it))
        };
        self.stokes.is_some() || self.reduction.variables.iter().flat_map(|map| &map.0).any(changes)
    }
}

/// Whether the gauges fix just the constants that are free. They are applied to the result, so unless one asks for the
/// mean of zero that the steps keep, its field must occur only under derivatives.
fn is_gauged(Exponential { split, kernels, .. }: &Exponential, free: &[usize]) -> bool {
    let free: Vec<usize> = free.iter().copied().chain(split.flow.as_ref().map(|flow| flow.pressure)).collect();
    let is_fixed = |&variable: &usize| {
        let field = split.variables[variable].field;
        let inputs = kernels
            .stages
            .iter()
            .flat_map(|stage| &stage.pointwise.inputs)
            .map(|(own, action)| (Operand::Value(*own), action));
        let terms = split.rows.iter().flat_map(|row| &row.terms).map(|term| (term.operand, &term.action));
        let is_read =
            inputs.chain(terms).any(|(operand, action)| operand == Operand::Value(variable) && action.order() == 0);
        let is_kept = |gauge: &super::split::Gauge| {
            gauge.at.is_empty() && split.graph.as_number(gauge.value) == Some(0.0) && split.lifts[field].is_none()
        };
        split.gauges.iter().any(|gauge| gauge.field == field && (!is_read || is_kept(gauge)))
    };
    free.len() == split.gauges.len() && free.iter().all(is_fixed)
}
