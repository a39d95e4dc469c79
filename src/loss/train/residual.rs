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
    backward: Option<Compiled>,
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
    /// `ranks` are those on both sides of each part's core. With no `right`, the states there are left open.
    pub fn new(block: &Block, axis: usize, ranks: &[[usize; 2]], left: View, right: Option<View>) -> Self {
        let mut draft = Draft::default();
        let links: Vec<&Link> = block.parts.iter().map(|part| &part.operator.links[axis]).collect();
        let known = block.known.as_ref().map(|known| &known.cores[axis]);
        let size = links.first().map_or_else(|| known.map_or(1, |known| known.size), |link| link.outputs());
        let states = links.iter().zip(ranks).map(|(link, [_, rank])| rank * link.coefficients.right).sum::<usize>()
            + known.map_or(0, |known| known.right);
        let (height, rows) = (left.nrows(), left.nrows() * size);
        let (left, open) = (draft.matrix(left), draft.layout.buffer(rows * states));
        let (mut cores, mut from, mut to) = (Vec::new(), 0, 0);
        for (link, &[before, after]) in links.into_iter().zip(ranks) {
            let shape = [before, link.jets.ncols(), after];
            let core = draft.layout.buffer(shape.iter().product());
            let (width, count) = (height * before * link.coefficients.left, rows * after * link.coefficients.right);
            draft.apply_link(link, core, shape, left.part(from..from + width), open.part(to..to + count));
            cores.push((core, draft.layout.buffer(core.size()), shape));
            (from, to) = (from + width, to + count);
        }
        if let Some(known) = known {
            let core = draft.constant(known.values.clone()).matrix(known.left, size * known.right);
            let left = left.part(from..left.size()).matrix(height, known.left);
            draft.routine.product(open.part(to..open.size()), Mode::Write, left, core);
        }
        let (mut value, mut backward) = (open, None);
        if let Some(right) = right {
            value = draft.layout.buffer(rows * right.nrows());
            let right = draft.matrix(right).matrix(right.nrows(), states).transpose();
            draft.routine.product(value, Mode::Write, open.matrix(rows, states), right);
            if block.test.is_none() {
                let wanted: Vec<_> = cores.iter().map(|&(core, gradient, _)| (core, gradient)).collect();
                backward = Some(Compiled::new(draft.routine.reverse(&mut draft.layout, &[(value, value)], &wanted)));
            }
        }
        let mut memory = Memory::new(&draft.layout);
        draft.constants.iter().for_each(|(buffer, values)| memory[*buffer].copy_from_slice(values));
        let shape = [height, size, value.size() / rows];
        Self { memory, forward: Compiled::new(draft.routine), backward, cores, value, shape }
    }

    /// The residual when each part's core has these values, times a factor.
    pub fn evaluate<'a>(&mut self, cores: impl Iterator<Item = (&'a Core, f64)>) -> Core {
        for (&(buffer, ..), (core, factor)) in self.cores.iter().zip(cores) {
            self.memory[buffer].iter_mut().zip(&core.values).for_each(|(target, value)| *target = factor * value);
        }
        self.forward.run(&mut self.memory);
        self.read(self.value, self.shape)
    }

    /// For least squares: the gradient of half the square of this residual, by each part's core.
    pub fn gradients(&mut self, residual: &Core) -> Vec<Core> {
        self.memory[self.value].copy_from_slice(&residual.values);
        self.backward.iter().for_each(|backward| backward.run(&mut self.memory));
        self.cores.iter().map(|&(_, gradient, shape)| self.read(gradient, shape)).collect()
    }

    /// The steps for the residual and then the gradient.
    pub fn routine(&self) -> Routine {
        let backward = self.backward.as_ref().map(|backward| backward.routine().clone());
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

    /// One step of the automaton: the core's jets, joined to each state on the left, and mixed into each on the right.
    fn apply_link(&mut self, link: &Link, core: Buffer, [before, _, after]: [usize; 3], left: Buffer, out: Buffer) {
        let (coefficients, rows) = (&link.coefficients, link.rows);
        let height = left.size() / (before * coefficients.left);
        let mut incoming: Vec<Vec<_>> = vec![Vec::new(); coefficients.right];
        for jet in 0..link.jet_count() {
            let values = self.layout.buffer(before * rows * after);
            let matrix = AlongAxis { matrix: link.jets.clone(), first: jet * rows, rows, rank: before };
            self.routine.apply(values, Mode::Write, Arc::new(matrix), core);
            for from in 0..coefficients.left {
                let mut joined = None;
                for (to, incoming) in incoming.iter_mut().enumerate() {
                    let factors: Vec<f64> = (0..rows).map(|row| coefficients.at(from, row + rows * jet, to)).collect();
                    if factors.iter().all(|&factor| factor == 0.0) {
                        continue;
                    }
                    let joined = *joined.get_or_insert_with(|| {
                        let joined = self.layout.buffer(height * rows * after);
                        let state = left.part(from * height * before..(from + 1) * height * before);
                        let values = values.matrix(before, rows * after);
                        self.routine.product(joined, Mode::Write, state.matrix(height, before), values);
                        joined
                    });
                    incoming.extend([joined.each(), self.constant(factors.repeat(after)).per_column()]);
                }
            }
        }
        let count = out.size() / coefficients.right;
        for (to, inputs) in incoming.into_iter().enumerate().filter(|(_, inputs)| !inputs.is_empty()) {
            let target = out.part(to * count..(to + 1) * count);
            let mixed = if link.test.is_some() { self.layout.buffer(height * rows * after) } else { target };
            let kernel = Kernel::build(inputs.len(), |b, x| vec![b.dot(x.chunks(2).map(|pair| (pair[0], pair[1])))]);
            let outputs = vec![(mixed.each(), Mode::Write)];
            self.routine.push(Step::Map(Map { kernel, rows: height, columns: rows * after, inputs, outputs }));
            if let Some(test) = &link.test {
                let matrix = AlongAxis { matrix: test.clone(), first: 0, rows: test.nrows(), rank: height };
                self.routine.apply(target, Mode::Write, Arc::new(matrix), mixed);
            }
        }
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
