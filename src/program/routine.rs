//! A list of steps over buffers. Adding a step checks its sizes, so that running it needs no checks.

use super::ranges::Ranges;
use super::{Buffer, Kernel};
use std::sync::Arc;

/// Whether a step replaces its output's contents or adds to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    Write,
    Add,
}

/// How a buffer lies over a map's column-major array of points. Along a direction in which it does not vary,
/// an input is repeated and an output is summed.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub buffer: Buffer,
    /// It varies down a column.
    pub down: bool,
    /// It varies from column to column.
    pub across: bool,
}

/// A buffer as a column-major matrix, perhaps transposed. `rows` and `columns` count after transposing.
#[derive(Clone, Copy, Debug)]
pub struct Shaped {
    pub buffer: Buffer,
    pub rows: usize,
    pub columns: usize,
    pub transposed: bool,
}

impl Buffer {
    /// A number for each point.
    pub fn each(self) -> Operand {
        Operand { buffer: self, down: true, across: true }
    }

    /// One number for all points.
    pub fn uniform(self) -> Operand {
        Operand { buffer: self, down: false, across: false }
    }

    /// A number for each row, the same in every column.
    pub fn per_row(self) -> Operand {
        Operand { buffer: self, down: true, across: false }
    }

    /// A number for each column.
    pub fn per_column(self) -> Operand {
        Operand { buffer: self, down: false, across: true }
    }

    pub fn matrix(self, rows: usize, columns: usize) -> Shaped {
        assert_eq!(rows.checked_mul(columns), Some(self.size()), "{self} is not {rows} by {columns}");
        Shaped { buffer: self, rows, columns, transposed: false }
    }
}

impl Operand {
    /// How far apart its columns are.
    pub fn stride(&self, rows: usize) -> usize {
        usize::from(self.across) * if self.down { rows } else { 1 }
    }
}

impl Shaped {
    pub fn transpose(self) -> Shaped {
        Shaped { rows: self.columns, columns: self.rows, transposed: !self.transposed, ..self }
    }
}

/// A linear map that the host applies. It must not panic: compiled code cannot unwind.
pub trait Operator: Send + Sync {
    /// A few words for the routine's text.
    fn name(&self) -> String;

    /// `target = A·source`, with `Aᵀ` if `transposed`, and `+=` if `accumulate`.
    fn apply(&self, source: &[f64], target: &mut [f64], transposed: bool, accumulate: bool);
}

/// A kernel at every point of an array.
#[derive(Clone)]
pub struct Map {
    pub kernel: Kernel,
    pub rows: usize,
    pub columns: usize,
    pub inputs: Vec<Operand>,
    pub outputs: Vec<(Operand, Mode)>,
}

#[derive(Clone, Copy)]
pub struct Product {
    pub target: Shaped,
    pub mode: Mode,
    pub left: Shaped,
    pub right: Shaped,
}

#[derive(Clone)]
pub struct Apply {
    pub target: Buffer,
    pub mode: Mode,
    pub operator: Arc<dyn Operator>,
    pub transposed: bool,
    pub source: Buffer,
}

#[derive(Clone)]
pub enum Step {
    Map(Map),
    Product(Product),
    Apply(Apply),
}

impl Step {
    pub fn reads(&self) -> Vec<Buffer> {
        match self {
            Step::Map(map) => map.inputs.iter().map(|input| input.buffer).collect(),
            Step::Product(product) => vec![product.left.buffer, product.right.buffer],
            Step::Apply(apply) => vec![apply.source],
        }
    }

    pub(super) fn cost(&self) -> usize {
        match self {
            Step::Map(map) => map.kernel.cost() * map.rows * map.columns,
            Step::Product(product) => 2 * product.left.columns * product.target.buffer.size(),
            Step::Apply(_) => 0,
        }
    }

    pub fn writes(&self) -> Vec<(Buffer, Mode)> {
        match self {
            Step::Map(map) => map.outputs.iter().map(|(output, mode)| (output.buffer, *mode)).collect(),
            Step::Product(product) => vec![(product.target.buffer, product.mode)],
            Step::Apply(apply) => vec![(apply.target, apply.mode)],
        }
    }
}

/// Every operand fits its buffer, and no step writes what it reads.
#[derive(Clone, Default)]
pub struct Routine {
    steps: Vec<Step>,
}

impl Routine {
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// `kernel` at `count` points. A buffer of one number is repeated if it is an input, and summed into if it
    /// is an output.
    pub fn map(&mut self, kernel: Kernel, count: usize, inputs: &[Buffer], outputs: &[(Buffer, Mode)]) {
        let operand = |buffer: Buffer| if buffer.size() == count { buffer.each() } else { buffer.uniform() };
        let inputs = inputs.iter().map(|&input| operand(input)).collect();
        let outputs = outputs.iter().map(|&(output, mode)| (operand(output), mode)).collect();
        self.push(Step::Map(Map { kernel, rows: count, columns: 1, inputs, outputs }));
    }

    pub fn product(&mut self, target: Buffer, mode: Mode, left: Shaped, right: Shaped) {
        self.push(Step::Product(Product { target: target.matrix(left.rows, right.columns), mode, left, right }));
    }

    pub fn apply(&mut self, target: Buffer, mode: Mode, operator: Arc<dyn Operator>, source: Buffer) {
        self.push(Step::Apply(Apply { target, mode, operator, transposed: false, source }));
    }

    pub fn fill(&mut self, target: Buffer, value: f64) {
        let kernel = Kernel::build(0, |builder, _| vec![builder.constant(value)]);
        self.map(kernel, target.size(), &[], &[(target, Mode::Write)]);
    }

    /// These steps and then those of `next`.
    pub fn then(mut self, next: Routine) -> Routine {
        self.steps.extend(next.steps);
        self
    }

    /// # Panics
    /// If an operand does not fit its buffer, or the step writes what it reads.
    pub fn push(&mut self, step: Step) {
        let step = match step {
            Step::Map(map) => Step::Map(self.prepared(map)),
            Step::Product(Product { target, left, right, .. }) => {
                assert_eq!((target.rows, left.columns, target.columns), (left.rows, right.rows, right.columns));
                for shaped in [target, left, right] {
                    shaped.buffer.matrix(shaped.rows, shaped.columns);
                }
                step
            }
            Step::Apply(_) => step,
        };
        let reads: Ranges = step.reads().into_iter().collect();
        for (target, _) in step.writes() {
            assert!(!reads.touches(target), "a step both reads and writes {target}");
        }
        self.steps.push(step);
    }

    /// Checks a map and drops its unused inputs. An output that is written more than once is cleared first.
    fn prepared(&mut self, mut map: Map) -> Map {
        assert_eq!((map.inputs.len(), map.outputs.len()), (map.kernel.inputs(), map.kernel.outputs().len()));
        let (kernel, used) = map.kernel.compacted();
        let inputs: Vec<Operand> = used.iter().map(|&input| map.inputs[input]).collect();
        for operand in inputs.iter().chain(map.outputs.iter().map(|(output, _)| output)) {
            let extent = |varies, count| if varies { count } else { 1 };
            operand.buffer.matrix(extent(operand.down, map.rows), extent(operand.across, map.columns));
        }
        let targets: Vec<Buffer> = map.outputs.iter().map(|(output, _)| output.buffer).collect();
        for (output, mode) in map.outputs.iter_mut().filter(|(_, mode)| *mode == Mode::Write) {
            let shared = targets.iter().filter(|target| target.overlaps(output.buffer)).count() > 1;
            if shared || (!output.across && map.columns != 1) {
                self.fill(output.buffer, 0.0);
                *mode = Mode::Add;
            }
        }
        Map { kernel, inputs, ..map }
    }

    /// Only the steps, and the outputs of maps, that lead to `results`.
    pub fn pruned(&self, results: &[Buffer]) -> Routine {
        let mut live: Ranges = results.iter().copied().collect();
        let mut kept = Routine::default();
        for step in self.steps.iter().rev() {
            let writes = step.writes();
            let needed: Vec<usize> = (0..writes.len()).filter(|&output| live.touches(writes[output].0)).collect();
            if needed.is_empty() {
                continue;
            }
            kept.push(match step {
                Step::Map(map) => Step::Map(Map {
                    kernel: map.kernel.keeping(&needed),
                    inputs: map.inputs.clone(),
                    outputs: needed.iter().map(|&output| map.outputs[output]).collect(),
                    ..*map
                }),
                other => other.clone(),
            });
            writes.iter().filter(|(_, mode)| *mode == Mode::Write).for_each(|(target, _)| live.remove(*target));
            kept.steps[kept.steps.len() - 1].reads().into_iter().for_each(|source| live.insert(source));
        }
        kept.steps.reverse();
        kept
    }

    /// The least memory that holds every buffer.
    pub fn extent(&self) -> usize {
        let buffers = |step: &Step| step.writes().into_iter().map(|(target, _)| target).chain(step.reads());
        self.steps.iter().flat_map(buffers).map(|buffer| buffer.range().end).max().unwrap_or(0)
    }

    /// The arithmetic operations of one run, leaving out those of operators.
    pub fn cost(&self) -> usize {
        self.steps.iter().map(Step::cost).sum()
    }
}
