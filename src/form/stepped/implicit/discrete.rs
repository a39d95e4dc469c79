//! The system on one mesh, compiled: its residual, its Jacobian, and the values that a step watches.

use super::emit::{Emitter, Inputs};
use super::jacobian::{Jacobian, unknowns};
use super::mesh::Mesh;
use super::system::System;
use crate::integrate::Point;
use crate::jit::Compiled;
use crate::program::{Buffer, Memory, Routine};
use std::sync::Arc;

pub struct Discrete {
    pub mesh: Arc<Mesh>,
    /// The equation of each row. A condition takes the rows of its trace.
    pub claims: Vec<usize>,
    pub jacobian: Jacobian,
    memory: Memory,
    inputs: Inputs,
    residual: (Compiled, Buffer),
    slopes: Compiled,
    /// The switches' tests, and then the features' arguments.
    watched: (Compiled, Vec<Buffer>),
}

impl Discrete {
    pub fn new(system: &System, mesh: Mesh) -> Self {
        let (mut emitter, mut claims) = (Emitter::new(system, &mesh), vec![0; mesh.unknowns()]);
        let equations = || system.equations.iter().enumerate();
        for (index, equation) in equations().filter(|it| it.1.trace.is_none()) {
            claims[mesh.ranges[equation.owner].clone()].fill(index);
        }
        for (index, equation) in equations().filter(|it| it.1.trace.is_some()) {
            let [first, second] = emitter.tests(equation);
            for cells in first.cells.iter().flat_map(|first| second.cells.iter().map(move |second| [first, second])) {
                unknowns(&mesh, equation.owner, cells).into_iter().for_each(|row| claims[row] = index);
            }
        }

        let out = emitter.layout.buffer(mesh.unknowns());
        for (index, equation) in equations() {
            let range = mesh.ranges[equation.owner].clone();
            let rows = (0..range.len()).filter(|row| claims[range.start + row] == index).collect();
            emitter.test(equation, rows, out.part(range));
        }
        let residual = (Compiled::new(emitter.finish()), out);
        let (jacobian, slopes) = (Jacobian::new(system, &mesh, &mut emitter, &claims), Compiled::new(emitter.finish()));
        let mut outputs = Vec::new();
        for formula in system.switches.iter().map(|it| &it.0).chain(system.features.iter().map(|it| &it.argument)) {
            let output = *outputs.push_mut(emitter.buffer(formula.free));
            emitter.map(formula, &formula.kernel, &[output]);
        }
        let watched = (Compiled::new(emitter.finish()), outputs);

        let (mut memory, inputs) = (Memory::new(&emitter.layout), emitter.inputs);
        emitter.nodes.iter().for_each(|(rule, buffer)| memory[*buffer].copy_from_slice(&rule.nodes));
        Self { mesh: Arc::new(mesh), claims, jacobian, memory, inputs, residual, slopes, watched }
    }

    /// The point's time is that of the data, and its rates run in this `direction` of time.
    pub fn load(&mut self, at: Point, direction: f64, settings: &[f64]) {
        self.memory[self.inputs.values].copy_from_slice(at.values);
        self.memory[self.inputs.rates].iter_mut().zip(at.rates).for_each(|(out, rate)| *out = direction * rate);
        self.memory[self.inputs.time][0] = at.time;
        self.memory[self.inputs.settings].copy_from_slice(settings);
    }

    pub fn residual(&mut self) -> &[f64] {
        self.residual.0.run(&mut self.memory);
        &self.memory[self.residual.1]
    }

    pub fn linearize(&mut self) {
        self.slopes.run(&mut self.memory);
        self.jacobian.assemble(&self.memory);
    }

    /// Each switch's test, and each feature's argument at its nodes.
    pub fn watched(&mut self) -> Vec<Vec<f64>> {
        self.watched.0.run(&mut self.memory);
        self.watched.1.iter().map(|&buffer| self.memory[buffer].to_vec()).collect()
    }

    pub fn routine(&self) -> Routine {
        self.residual.0.routine().clone().then(self.slopes.routine().clone())
    }
}
