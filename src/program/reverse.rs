//! Reverse-mode differentiation of a whole routine.

use super::ranges::Ranges;
use super::{Apply, Buffer, Kernel, Layout, Map, Mode, Operand, Product, Routine, Shaped, Step};
use std::collections::HashMap;

impl Routine {
    /// The routine that takes weights on results to gradients by inputs. `seeds` pairs each result with the
    /// buffer that holds its weights, and `wanted` each input with the buffer that receives its gradient.
    ///
    /// It has the backward steps only, and reads what a run of `self` left in memory. The weights on a
    /// result survive, unless `self` reads or overwrites that result.
    ///
    /// # Panics
    /// If `self` overwrites a value that the derivative needs.
    pub fn reverse(&self, layout: &mut Layout, seeds: &[(Buffer, Buffer)], wanted: &[(Buffer, Buffer)]) -> Routine {
        self.sweep_back(Some(layout), seeds, wanted)
    }

    /// As [`Routine::reverse`] for a routine that is linear in the wanted inputs. That needs none of its
    /// intermediate values, so their adjoints take their places.
    pub fn transpose(&self, seeds: &[(Buffer, Buffer)], wanted: &[(Buffer, Buffer)]) -> Routine {
        self.sweep_back(None, seeds, wanted)
    }

    fn sweep_back(
        &self,
        layout: Option<&mut Layout>,
        seeds: &[(Buffer, Buffer)],
        wanted: &[(Buffer, Buffer)],
    ) -> Routine {
        let keeps_values = layout.is_some();
        let mut active: Ranges = wanted.iter().map(|(input, _)| *input).collect();
        let mut varying = Vec::new();
        for step in self.steps() {
            let reads: Vec<bool> = step.reads().into_iter().map(|source| active.touches(source)).collect();
            if reads.contains(&true) {
                step.writes().into_iter().for_each(|(target, _)| active.insert(target));
            }
            varying.push(reads);
        }
        let mut sweep = Sweep {
            layout,
            given: [seeds, wanted].concat(),
            made: HashMap::new(),
            filled: seeds.iter().map(|(_, weights)| *weights).collect(),
            routine: Routine::default(),
        };
        let mut overwritten = Ranges::default();
        for (step, varying) in self.steps().iter().zip(varying).rev() {
            let before = sweep.routine.steps().len();
            sweep.step(step, &varying);
            for source in sweep.routine.steps()[before..].iter().flat_map(Step::reads) {
                assert!(
                    !(keeps_values && overwritten.touches(source)),
                    "the derivative needs {source}, which is overwritten"
                );
            }
            step.writes().into_iter().for_each(|(target, _)| overwritten.insert(target));
        }
        wanted.iter().for_each(|(_, gradient)| sweep.complete(*gradient));
        sweep.routine.pruned(&wanted.iter().map(|(_, gradient)| *gradient).collect::<Vec<_>>())
    }
}

struct Sweep<'a> {
    /// Where adjoints come from, unless each buffer is its own.
    layout: Option<&'a mut Layout>,
    /// Buffers whose adjoints the caller named.
    given: Vec<(Buffer, Buffer)>,
    /// The adjoints of other whole buffers.
    made: HashMap<usize, Buffer>,
    /// The parts of adjoints that hold something. The rest stands for zero.
    filled: Ranges,
    routine: Routine,
}

impl Sweep<'_> {
    fn step(&mut self, step: &Step, varying: &[bool]) {
        let writes = step.writes();
        let weights: Vec<Option<Buffer>> = writes.iter().map(|&(target, _)| self.weights(target)).collect();
        match (step, &weights[..]) {
            _ if !varying.contains(&true) => {}
            (Step::Map(map), _) if weights.iter().any(Option::is_some) => self.map(map, &weights, varying),
            (Step::Product(Product { target, left, right, .. }), &[Some(buffer)]) => {
                let weights = Shaped { buffer, ..*target };
                if varying[0] {
                    self.product(*left, weights, right.transpose());
                }
                if varying[1] {
                    self.product(*right, left.transpose(), weights);
                }
            }
            (Step::Apply(apply), &[Some(source)]) => {
                let (target, mode) = self.receiver(apply.source);
                let operator = apply.operator.clone();
                self.routine.push(Step::Apply(Apply { target, mode, operator, transposed: !apply.transposed, source }));
            }
            _ => {}
        }
        for ((_, mode), weights) in writes.into_iter().zip(weights) {
            if let (Mode::Write, Some(weights)) = (mode, weights) {
                self.filled.remove(weights);
            }
        }
    }

    fn product(&mut self, factor: Shaped, left: Shaped, right: Shaped) {
        let (target, mode) = self.receiver(factor.buffer);
        let (left, right) = if factor.transposed { (right.transpose(), left.transpose()) } else { (left, right) };
        self.routine.product(target, mode, left, right);
    }

    fn map(&mut self, map: &Map, weights: &[Option<Buffer>], varying: &[bool]) {
        let weighted: Vec<usize> = (0..weights.len()).filter(|&output| weights[output].is_some()).collect();
        let by: Vec<usize> = (0..varying.len()).filter(|&input| varying[input]).collect();
        let pullback: Kernel = map.kernel.keeping(&weighted).pullback(&by);
        let is_linear = || pullback.used_inputs().iter().all(|input| !by.contains(input));
        assert!(self.layout.is_some() || is_linear(), "only a linear routine has a transpose");
        let nonzero: Vec<usize> = (0..by.len()).filter(|&i| pullback.constant_output(i) != Some(0.0)).collect();
        let weights = map.outputs.iter().zip(weights);
        let weights = weights.filter_map(|(&(output, _), weights)| weights.map(|buffer| Operand { buffer, ..output }));
        let receiver = |&i: &usize| {
            let input = map.inputs[by[i]];
            let (buffer, mode) = self.receiver(input.buffer);
            (Operand { buffer, ..input }, mode)
        };
        let outputs = nonzero.iter().map(receiver).collect();
        let inputs = map.inputs.iter().copied().chain(weights).collect();
        self.routine.push(Step::Map(Map { kernel: pullback.keeping(&nonzero), inputs, outputs, ..*map }));
    }

    /// The adjoint of `buffer`, unless it is zero.
    fn weights(&mut self, buffer: Buffer) -> Option<Buffer> {
        let adjoint = self.adjoint(buffer);
        self.filled.touches(adjoint).then(|| self.complete(adjoint))?;
        Some(adjoint)
    }

    /// Where and how to deliver a contribution to the adjoint of `buffer`.
    fn receiver(&mut self, buffer: Buffer) -> (Buffer, Mode) {
        match self.weights(buffer) {
            Some(adjoint) => (adjoint, Mode::Add),
            None => {
                let adjoint = self.adjoint(buffer);
                self.filled.insert(adjoint);
                (adjoint, Mode::Write)
            }
        }
    }

    /// Writes out the zeros that an adjoint only stands for.
    fn complete(&mut self, adjoint: Buffer) {
        self.filled.gaps(adjoint).into_iter().for_each(|gap| self.routine.fill(gap, 0.0));
        self.filled.insert(adjoint);
    }

    fn adjoint(&mut self, buffer: Buffer) -> Buffer {
        let (start, adjoint) = match self.given.iter().find(|(primal, _)| primal.overlaps(buffer)) {
            Some((primal, adjoint)) => (primal.range().start, *adjoint),
            None => {
                let ((start, end), Some(layout)) = (buffer.whole, &mut self.layout) else { return buffer };
                (start, *self.made.entry(buffer.id).or_insert_with(|| layout.buffer(end - start)))
            }
        };
        adjoint.part(buffer.range().start - start..buffer.range().end - start)
    }
}
