//! The plainest reading of the IR, against which the tests check compiled code. No solve uses it.

use super::{Kernel, Map, Memory, Mode, Op, Operand, Product, Routine, Shaped, Step};

impl Kernel {
    pub fn interpret(&self, inputs: &[f64]) -> Vec<f64> {
        let mut values: Vec<f64> = Vec::new();
        for op in &self.ops {
            values.push(match op {
                Op::Input(index) => inputs[*index],
                Op::Lookup { table, orders, arguments } => {
                    let arguments: Vec<f64> = arguments.iter().map(|argument| values[argument.index()]).collect();
                    self.tables[*table].value(orders, &arguments)
                }
                op => op.fold(|operand| Some(values[operand.index()])).expect("every operand is known"),
            });
        }
        self.outputs.iter().map(|output| values[output.index()]).collect()
    }
}

impl Routine {
    pub fn interpret(&self, memory: &mut Memory) {
        for step in self.steps() {
            for (target, _) in step.writes().into_iter().filter(|(_, mode)| *mode == Mode::Write) {
                memory[target].fill(0.0);
            }
            match step {
                Step::Map(map) => add_map(map, memory),
                Step::Product(product) => add_product(product, memory),
                Step::Apply(apply) => {
                    let source = memory[apply.source].to_vec();
                    apply.operator.apply(&source, &mut memory[apply.target], apply.transposed, true);
                }
            }
        }
    }
}

fn add_map(map: &Map, memory: &mut Memory) {
    for (column, row) in (0..map.columns).flat_map(|column| (0..map.rows).map(move |row| (column, row))) {
        let place = |operand: &Operand| column * operand.stride(map.rows) + row * usize::from(operand.down);
        let inputs: Vec<f64> = map.inputs.iter().map(|input| memory[input.buffer][place(input)]).collect();
        for ((output, _), value) in map.outputs.iter().zip(map.kernel.interpret(&inputs)) {
            memory[output.buffer][place(output)] += value;
        }
    }
}

fn add_product(Product { target, left, right, .. }: &Product, memory: &mut Memory) {
    let place = |of: &Shaped, i: usize, j: usize| if of.transposed { j + i * of.columns } else { i + j * of.rows };
    for (i, j) in (0..target.rows).flat_map(|i| (0..target.columns).map(move |j| (i, j))) {
        let term = |k| memory[left.buffer][place(left, i, k)] * memory[right.buffer][place(right, k, j)];
        let entry: f64 = (0..left.columns).map(term).sum();
        memory[target.buffer][place(target, i, j)] += entry;
    }
}
