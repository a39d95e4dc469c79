//! The loss of whole coefficient arrays, contracted on a grid of exact rules: few axes, any nonlinearity.

mod arrays;
mod emit;
mod nodes;
mod patch;
mod precondition;

pub use arrays::{Arrays, outer_product, spread};
pub use nodes::{Easing, Nodes};
pub use patch::{Action, Patch, Probe, evaluator};
pub use precondition::{Cost, Preconditioner, Spaces};

use crate::expr::{AxisId, FieldId};
use crate::jit::Compiled;
use crate::linalg::dot;
use crate::problem::Problem;
use crate::program::{Buffer, Kernel, Memory, Mode, Routine};
use emit::{Emitter, Partial, Placed, Rows};
use std::ops::Range;

/// A residual to be squared and integrated.
#[derive(Clone, Copy)]
pub struct Block<'a, 's> {
    pub patch: &'a Patch,
    /// Whether the caller gives values for it to match, in place of zero.
    pub has_target: bool,
    /// The probes that [`GridLoss::set_factor`] multiplies.
    pub scaled: &'s [usize],
}

impl<'a> From<&'a Patch> for Block<'a, '_> {
    fn from(patch: &'a Patch) -> Self {
        Self { patch, has_target: false, scaled: &[] }
    }
}

/// The blocks' compiled routines, bound to one mesh.
pub struct GridLoss<'a> {
    pub nodes: Vec<Nodes>,
    /// The fields that are not solved for. [`GridLoss::linearized`] gives them no slopes.
    pub given: Vec<FieldId>,
    blocks: Vec<Bound<'a>>,
    memory: Memory,
    /// The coefficients and a direction; the weighted residual and its derivative along the direction.
    inputs: [Buffer; 2],
    results: [Buffer; 2],
    gradient: Buffer,
    /// The residual with its linearisation, then `J`, then `Jᵀ`.
    routines: [Routine; 3],
    compiled: [Compiled; 3],
    cost: usize,
}

struct Bound<'a> {
    patch: &'a Patch,
    placed: Placed,
    rows: Rows,
    range: Range<usize>,
    weight: f64,
}

/// A block or one of its integrands, linearised: the sum of its probes times their slopes.
pub struct Linearized<'a> {
    pub block: usize,
    pub patch: &'a Patch,
    pub shape: &'a [usize],
    /// For each probe, one value for each node or a single one for all.
    pub slopes: Vec<&'a [f64]>,
    /// 1 for a block. For an integrand, about how much the block changes with its mean.
    pub influence: f64,
}

/// A [`GridLoss`] cut down to its value and gradient.
pub struct Gradient {
    pub routine: Routine,
    compiled: Compiled,
    memory: Memory,
    /// The coefficients, the residual and the gradient.
    buffers: [Buffer; 3],
}

impl Gradient {
    pub fn at(&mut self, coefficients: &[f64]) -> (f64, &[f64]) {
        let [input, residual, gradient] = self.buffers;
        self.memory[input].copy_from_slice(coefficients);
        self.compiled.run(&mut self.memory);
        (dot(&self.memory[residual], &self.memory[residual]), &self.memory[gradient])
    }
}

impl<'a> GridLoss<'a> {
    /// Every block starts with weight 1. Only the shapes of `arrays` matter.
    pub fn new(problem: &Problem, blocks: &[Block<'a, '_>], arrays: &Arrays, nodes: Vec<Nodes>) -> Self {
        let mut emitter = Emitter::new(arrays, &nodes, problem.axes.iter().map(|axis| axis.name.as_str()).collect());
        let counts: Vec<usize> = blocks.iter().map(|block| emitter.shape(&block.patch.axes).iter().product()).collect();
        let results = [(); 2].map(|()| emitter.layout.buffer(counts.iter().sum()));
        let mut end = 0;
        let mut bind = |(block, &count): (&Block<'a, '_>, &usize)| {
            end += count;
            let rows = Rows {
                results: results.map(|all| all.part(end - count..end)),
                weights: emitter.layout.buffer(count),
                target: block.has_target.then(|| emitter.layout.buffer(count)),
                factor: (!block.scaled.is_empty()).then(|| emitter.layout.buffer(count)),
            };
            let placed = emitter.block(block.patch, rows, block.scaled);
            Bound { patch: block.patch, placed, rows, range: end - count..end, weight: 1.0 }
        };
        let blocks: Vec<Bound> = blocks.iter().zip(&counts).map(&mut bind).collect();

        let Emitter { mut layout, routines: [residual, tangent], data, cost, inputs, .. } = emitter;
        let gradient = layout.buffer(arrays.values.len());
        let adjoint = tangent.transpose(&[(results[1], results[1])], &[(inputs[1], gradient)]);
        let mut memory = Memory::new(&layout);
        data.into_iter().for_each(|(buffer, values)| memory[buffer].copy_from_slice(&values));
        // Pointwise steps wait for memory, so they run at about a tenth of a product's rate.
        let cost = 2 * (cost + 10 * tangent.cost()) + 500 * tangent.steps().len();
        let routines = [residual, tangent, adjoint];
        let compiled = routines.clone().map(Compiled::new);
        let mut loss =
            Self { nodes, given: Vec::new(), blocks, memory, inputs, results, gradient, routines, compiled, cost };
        (0..loss.blocks.len()).for_each(|block| loss.set_weight(block, 1.0));
        loss.set_factor(1.0);
        loss
    }

    /// The loss and its gradient as one routine, at the present weights.
    pub fn into_gradient(self) -> Gradient {
        let ([mut routine, _, adjoint], [residual, seed]) = (self.routines, self.results);
        let double = Kernel::build(1, |builder, inputs| vec![builder.scaled(2.0, inputs[0])]);
        routine.map(double, seed.size(), &[residual], &[(seed, Mode::Write)]);
        let routine = routine.then(adjoint);
        let compiled = Compiled::new(routine.clone());
        Gradient { routine, compiled, memory: self.memory, buffers: [self.inputs[0], residual, self.gradient] }
    }

    /// The work of [`GridLoss::curvature`], in the arithmetic operations of a matrix product.
    pub fn cost(&self) -> f64 {
        self.cost as f64
    }

    fn block_patch(&self, block: usize) -> &Patch {
        self.blocks[block].patch
    }

    pub fn weight(&self, block: usize) -> f64 {
        self.blocks[block].weight
    }

    /// Sets the factor on a block's residual. The residual is out of date until the next linearisation.
    pub fn set_weight(&mut self, block: usize, weight: f64) {
        let bound = &mut self.blocks[block];
        bound.weight = weight;
        let roots = bound.patch.axes.iter().map(|&axis| self.nodes[axis].roots.clone());
        self.memory[bound.rows.weights].copy_from_slice(&outer_product([vec![weight]].into_iter().chain(roots)));
    }

    /// The factor on each entry of [`GridLoss::residual`].
    pub fn weights(&self) -> Vec<f64> {
        self.blocks.iter().flat_map(|bound| &self.memory[bound.rows.weights]).copied().collect()
    }

    /// A block's place in [`GridLoss::residual`].
    pub fn range(&self, block: usize) -> Range<usize> {
        self.blocks[block].range.clone()
    }

    /// Sets the factor on the blocks' scaled probes. The residual is out of date until the next linearisation.
    pub fn set_factor(&mut self, factor: f64) {
        self.blocks.iter().filter_map(|bound| bound.rows.factor).for_each(|buffer| self.memory[buffer].fill(factor));
    }

    /// The coefficients of the last linearisation.
    pub fn point(&self) -> &[f64] {
        &self.memory[self.inputs[0]]
    }

    /// Makes a block that has a target match a field of `trace`, which may have other bases.
    pub fn set_target(&mut self, block: usize, trace: &Arrays, field: usize) {
        let Bound { patch, rows: Rows { target: Some(target), .. }, .. } = &self.blocks[block] else { return };
        let mut shape = trace.shape(field);
        let values = patch.axes.iter().fold(trace.field(field).to_vec(), |values, &axis| {
            let (nodes, basis) = (&self.nodes[axis], &trace.bases[axis]);
            let map = if *basis == nodes.basis {
                nodes.map(Action::default())
            } else {
                basis.values(&nodes.rule.nodes, 0).into()
            };
            map.along(axis, &mut shape, &values)
        });
        self.memory[*target].copy_from_slice(&values);
    }

    /// The weighted targets, laid out like [`GridLoss::residual`].
    pub fn targets(&self) -> Vec<f64> {
        let of_block = |Bound { rows, .. }: &Bound| match rows.target {
            Some(target) => self.memory[target].iter().zip(&self.memory[rows.weights]).map(|(t, w)| t * w).collect(),
            None => vec![0.0; rows.weights.size()],
        };
        self.blocks.iter().flat_map(of_block).collect()
    }

    /// Linearises about `coefficients`, and returns the root of the loss.
    pub fn linearize(&mut self, coefficients: &[f64]) -> f64 {
        self.memory[self.inputs[0]].copy_from_slice(coefficients);
        self.compiled[0].run(&mut self.memory);
        let residual = &self.memory[self.results[0]];
        dot(residual, residual).sqrt()
    }

    /// The weighted residual `r` of every block in turn.
    pub fn residual(&self) -> &[f64] {
        &self.memory[self.results[0]]
    }

    /// `Jᵀ·r`.
    pub fn half_gradient(&mut self) -> &[f64] {
        self.memory.copy(self.results[0], self.results[1]);
        self.compiled[2].run(&mut self.memory);
        &self.memory[self.gradient]
    }

    /// `Jᵀ·rows`, for an array like [`GridLoss::residual`].
    pub fn transposed(&mut self, rows: &[f64]) -> &[f64] {
        self.memory[self.results[1]].copy_from_slice(rows);
        self.compiled[2].run(&mut self.memory);
        &self.memory[self.gradient]
    }

    /// `J·direction`.
    pub fn tangent(&mut self, direction: &[f64]) -> &[f64] {
        self.memory[self.inputs[1]].copy_from_slice(direction);
        self.compiled[1].run(&mut self.memory);
        &self.memory[self.results[1]]
    }

    /// Writes `JᵀJ·direction` and returns `‖J·direction‖²`.
    pub fn curvature(&mut self, direction: &[f64], out: &mut [f64]) -> f64 {
        let tangent = self.tangent(direction);
        let square = dot(tangent, tangent);
        self.compiled[2].run(&mut self.memory);
        out.copy_from_slice(&self.memory[self.gradient]);
        square
    }

    /// One block's part of [`GridLoss::residual`].
    pub fn block_residual(&self, block: usize) -> &[f64] {
        &self.memory[self.blocks[block].rows.results[0]]
    }

    /// A block's residual at its nodes, with no weight.
    pub fn plain_residual(&self, block: usize) -> Vec<f64> {
        let rows = self.blocks[block].rows;
        self.memory[rows.results[0]]
            .iter()
            .zip(&self.memory[rows.weights])
            .map(|(value, weight)| value / weight)
            .collect()
    }

    /// The mean absolute value over the nodes of these axes. Unlike the mean square, it stays small for `1/r`.
    pub fn magnitude(&self, axes: &[AxisId], values: &[f64]) -> f64 {
        match (values, axes.split_last()) {
            ([only], _) | ([only, ..], None) => only.abs(),
            (_, Some((&last, []))) => {
                values.iter().zip(&self.nodes[last].rule.weights).map(|(value, weight)| weight * value.abs()).sum()
            }
            (_, Some((&last, others))) => {
                let weights = &self.nodes[last].rule.weights;
                let slices = values.chunks_exact(values.len() / weights.len());
                slices.zip(weights).map(|(slice, weight)| weight * self.magnitude(others, slice)).sum()
            }
            ([], None) => 0.0,
        }
    }

    /// Every block and integrand, as last linearised.
    pub fn linearized(&self) -> Vec<Linearized<'_>> {
        let mut pending: Vec<_> =
            self.blocks.iter().enumerate().map(|(id, b)| (id, b.patch, &b.placed, 1.0)).rev().collect();
        let mut all = Vec::new();
        while let Some((block, patch, placed, influence)) = pending.pop() {
            let mut slopes: Vec<&[f64]> = (placed.partials.iter())
                .map(|partial| match partial {
                    Partial::Constant(value) => std::slice::from_ref(value),
                    Partial::Stored(buffer) => &self.memory[*buffer],
                })
                .collect();
            let by_integrals = slopes.split_off(patch.probes.len());
            for (slope, _) in slopes.iter_mut().zip(&patch.probes).filter(|(_, p)| self.given.contains(&p.field)) {
                *slope = &[0.0];
            }
            for (((integrand, over), inner), slope) in patch.integrals.iter().zip(&placed.integrals).zip(by_integrals) {
                let volume: f64 = over.iter().map(|&axis| self.nodes[axis].basis.length()).product();
                pending.push((block, integrand, inner, influence * volume * self.magnitude(&patch.axes, slope)));
            }
            all.push(Linearized { block, patch, shape: &placed.shape, slopes, influence });
        }
        all
    }
}
