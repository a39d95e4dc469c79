//! The compiled residual of a block as a function of one core of each field, and its gradient.
//!
//! The residual is itself a train. Its *states* at a bond are, for each part, the pairs of a field's rank index
//! (fastest) and an operator's state, and then the rank indices of the known train. A matrix on each side takes
//! those to orthonormal functions, so the residual is explicit and nothing cancels in its square.

use super::{Block, Link};
use crate::jit::Compiled;
use crate::linalg::{Matrix, View, ViewMut};
use crate::program::{Buffer, Kernel, Layout, Map, Memory, Mode, Operator, Routine, Step};
use crate::tensor::Core;
use std::sync::Arc;

pub struct Residual {
    memory: Memory,
    forward: Compiled,
    /// With the buffer that it reads a residual from.
    backward: Option<(Compiled, Buffer)>,
    /// For each part: its core, the gradient by it, and their ranks and size.
    cores: Vec<(Buffer, Buffer, [usize; 3])>,
    value: Buffer,
    shape: [usize; 3],
}

/// A routine under construction, with what its constant buffers will hold.
#[derive(Default)]
struct Draft {
    layout: Layout,
    routine: Routine,
    constants: Vec<(Buffer, Vec<f64>)>,
}

impl Residual {
    /// `ranks` are those on both sides of each part's core.
    pub fn new(block: &Block, axis: usize, ranks: &[[usize; 2]], left: View, right: View) -> Self {
        let mut draft = Draft::default();
        let (lefts, rights) = (block.split(axis, ranks, 0, left), block.split(axis, ranks, 1, right));
        let shape = [left.nrows(), block.parts[0].operator.links[axis].outputs(), right.nrows()];
        let (value, mut cores) = (draft.layout.buffer(shape.iter().product()), Vec::new());
        for (index, (part, &[before, after])) in block.parts.iter().zip(ranks).enumerate() {
            let link = &part.operator.links[axis];
            let shape = [before, link.jets.ncols(), after];
            let core = draft.layout.buffer(shape.iter().product());
            let open = draft.open(link, core, shape, lefts[index]);
            let mode = if index == 0 { Mode::Write } else { Mode::Add };
            if let Some(test) = &link.test {
                let rows = draft.layout.buffer(left.nrows() * link.rows * right.nrows());
                draft.close(rows, Mode::Write, open, rights[index]);
                let matrix = AlongAxis { matrix: test.clone(), first: 0, rows: test.nrows(), rank: left.nrows() };
                draft.routine.apply(value, mode, Arc::new(matrix), rows);
            } else {
                draft.close(value, mode, open, rights[index]);
            }
            cores.push((core, draft.layout.buffer(core.size()), shape));
        }
        if let Some(known) = &block.known {
            let open = draft.constant(known.cores[axis].after(lefts[ranks.len()]).values);
            draft.close(value, Mode::Add, open, rights[ranks.len()]);
        }
        let backward = block.test.is_none().then(|| {
            let weights = draft.layout.buffer(value.size());
            let wanted: Vec<_> = cores.iter().map(|&(core, gradient, _)| (core, gradient)).collect();
            (Compiled::new(draft.routine.reverse(&mut draft.layout, &[(value, weights)], &wanted)), weights)
        });
        let mut memory = Memory::new(&draft.layout);
        draft.constants.iter().for_each(|(buffer, values)| memory[*buffer].copy_from_slice(values));
        Self { memory, forward: Compiled::new(draft.routine), backward, cores, value, shape }
    }

    /// The residual when each field's core has these values.
    pub fn evaluate(&mut self, block: &Block, cores: &[Core], eigenvalue: f64) -> Core {
        for (&(buffer, ..), part) in self.cores.iter().zip(&block.parts) {
            let (factor, values) = (if part.is_mass { -eigenvalue } else { 1.0 }, &cores[part.field].values);
            self.memory[buffer].iter_mut().zip(values).for_each(|(target, value)| *target = factor * value);
        }
        self.forward.run(&mut self.memory);
        self.read(self.value, self.shape)
    }

    /// For least squares: the gradient of half the square of this residual, by each part's core.
    pub fn gradients(&mut self, residual: &Core) -> Vec<Core> {
        if let Some((backward, weights)) = &self.backward {
            self.memory[*weights].copy_from_slice(&residual.values);
            backward.run(&mut self.memory);
        }
        self.cores.iter().map(|&(_, gradient, shape)| self.read(gradient, shape)).collect()
    }

    /// The steps for the residual and then the gradient.
    pub fn routine(&self) -> Routine {
        let backward = self.backward.as_ref().map(|(backward, _)| backward.routine().clone());
        self.forward.routine().clone().then(backward.unwrap_or_default())
    }

    fn read(&self, buffer: Buffer, [left, size, right]: [usize; 3]) -> Core {
        Core { left, size, right, values: self.memory[buffer].to_vec() }
    }
}

impl Draft {
    fn constant(&mut self, values: Vec<f64>) -> Buffer {
        self.constants.push_mut((self.layout.buffer(values.len()), values)).0
    }

    fn matrix(&mut self, matrix: View) -> Buffer {
        self.constant(Core::from_matrix(matrix.nrows(), 1, matrix.ncols(), matrix).values)
    }

    /// Contracts the open states with the columns of `right`.
    fn close(&mut self, target: Buffer, mode: Mode, open: Buffer, right: View) {
        let (open, (count, states)) = (open.matrix(open.size() / right.ncols(), right.ncols()), right.shape());
        let right = self.matrix(right).matrix(count, states).transpose();
        self.routine.product(target, mode, open, right);
    }

    /// One step of the automaton: the core's jets, joined to each state on the left, and mixed into each on the right.
    fn open(&mut self, link: &Link, core: Buffer, [before, _, after]: [usize; 3], left: View) -> Buffer {
        let (coefficients, rows, height) = (&link.coefficients, link.rows, left.nrows());
        let (left, count) = (self.matrix(left), height * rows * after);
        let open = self.layout.buffer(count * coefficients.right);
        let mut incoming: Vec<Vec<_>> = vec![Vec::new(); coefficients.right];
        for jet in 0..link.jet_count() {
            let values = self.layout.buffer(before * rows * after);
            let matrix = AlongAxis { matrix: link.jets.clone(), first: jet * rows, rows, rank: before };
            self.routine.apply(values, Mode::Write, Arc::new(matrix), core);
            for from in 0..coefficients.left {
                let mut joined = None;
                for (to, incoming) in incoming.iter_mut().enumerate() {
                    let factors: Vec<f64> = link.factors([from, jet, to]).collect();
                    if factors.iter().all(|&factor| factor == 0.0) {
                        continue;
                    }
                    let joined = *joined.get_or_insert_with(|| {
                        let joined = self.layout.buffer(count);
                        let state = left.part(from * height * before..(from + 1) * height * before);
                        let values = values.matrix(before, rows * after);
                        self.routine.product(joined, Mode::Write, state.matrix(height, before), values);
                        joined
                    });
                    incoming.extend([joined.each(), self.constant(factors.repeat(after)).per_column()]);
                }
            }
        }
        for (to, inputs) in incoming.into_iter().enumerate().filter(|(_, inputs)| !inputs.is_empty()) {
            let kernel = Kernel::build(inputs.len(), |b, x| vec![b.dot(x.chunks(2).map(|pair| (pair[0], pair[1])))]);
            let outputs = vec![(open.part(to * count..(to + 1) * count).each(), Mode::Write)];
            self.routine.push(Step::Map(Map { kernel, rows: height, columns: rows * after, inputs, outputs }));
        }
        open
    }
}

/// Some rows of a matrix, applied to the middle index of a core whose left rank is `rank`.
struct AlongAxis {
    matrix: Arc<Matrix>,
    first: usize,
    rows: usize,
    rank: usize,
}

impl Operator for AlongAxis {
    fn name(&self) -> String {
        format!("{} by {} along the axis", self.rows, self.matrix.ncols())
    }

    fn apply(&self, source: &[f64], target: &mut [f64], transposed: bool, accumulate: bool) {
        let matrix = self.matrix.subrows(self.first, self.rows);
        let matrix = if transposed { matrix } else { matrix.transpose() };
        let (inputs, outputs) = matrix.shape();
        for (target, source) in target.chunks_mut(self.rank * outputs).zip(source.chunks(self.rank * inputs)) {
            let target = ViewMut::from_column_major_slice_mut(target, self.rank, outputs);
            let source = View::from_column_major_slice(source, self.rank, inputs);
            crate::linalg::multiply_into(target, accumulate, source, matrix, 1.0);
        }
    }
}
