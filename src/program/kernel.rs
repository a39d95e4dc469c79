//! A scalar function of several inputs, as a list of operations in single assignment form.

use crate::data::Table;
use crate::expr::{Function, Real, TableId};
use std::sync::Arc;

/// The result of one operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub(super) u32);

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Input(usize),
    Constant(Real),
    Add([Value; 2]),
    Subtract([Value; 2]),
    Multiply([Value; 2]),
    Divide([Value; 2]),
    Power([Value; 2]),
    Negate(Value),
    Root(Value),
    Call(Function, Value),
    /// `[test, below, at, above]`: picks by the sign of `test`, whatever the other two hold.
    Select([Value; 4]),
    /// A table's interpolant, differentiated `orders[i]` times in argument `i`.
    Lookup {
        table: TableId,
        orders: Vec<usize>,
        arguments: Vec<Value>,
    },
}

impl Op {
    pub fn operands(&self) -> &[Value] {
        match self {
            Op::Input(_) | Op::Constant(_) => &[],
            Op::Add(two) | Op::Subtract(two) | Op::Multiply(two) | Op::Divide(two) | Op::Power(two) => two,
            Op::Negate(one) | Op::Root(one) | Op::Call(_, one) => std::slice::from_ref(one),
            Op::Select(all) => all,
            Op::Lookup { arguments, .. } => arguments,
        }
    }

    /// The same operation on other operands.
    pub(super) fn map(&self, replace: impl Fn(Value) -> Value) -> Op {
        let mut op = self.clone();
        let operands: &mut [Value] = match &mut op {
            Op::Input(_) | Op::Constant(_) => &mut [],
            Op::Add(two) | Op::Subtract(two) | Op::Multiply(two) | Op::Divide(two) | Op::Power(two) => two,
            Op::Negate(one) | Op::Root(one) | Op::Call(_, one) => std::slice::from_mut(one),
            Op::Select(all) => all,
            Op::Lookup { arguments, .. } => arguments,
        };
        operands.iter_mut().for_each(|operand| *operand = replace(*operand));
        op
    }

    /// The result, if `known` gives every operand and no input or table is needed.
    pub(super) fn fold(&self, known: impl Fn(Value) -> Option<f64>) -> Option<f64> {
        Some(match *self {
            Op::Input(_) | Op::Lookup { .. } => return None,
            Op::Constant(Real(value)) => value,
            Op::Add([a, b]) => known(a)? + known(b)?,
            Op::Subtract([a, b]) => known(a)? - known(b)?,
            Op::Multiply([a, b]) => known(a)? * known(b)?,
            Op::Divide([a, b]) => known(a)? / known(b)?,
            Op::Power([a, b]) => known(a)?.powf(known(b)?),
            Op::Negate(a) => -known(a)?,
            Op::Root(a) => known(a)?.sqrt(),
            Op::Call(function, a) => function.apply(known(a)?),
            Op::Select(arms) => known(chosen(known(arms[0])?, arms))?,
        })
    }
}

/// The operand that a select yields. A test that is not a number yields itself.
pub(super) fn chosen(sign: f64, [test, below, at, above]: [Value; 4]) -> Value {
    sign.partial_cmp(&0.0).map_or(test, |order| [below, at, above][(order as i8 + 1) as usize])
}

/// Operands come before their uses, no operation is repeated, and each one leads to an output.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub(super) inputs: usize,
    pub(super) ops: Vec<Op>,
    pub(super) outputs: Vec<Value>,
    pub(super) tables: Vec<Arc<Table>>,
}

impl Kernel {
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    pub fn ops(&self) -> &[Op] {
        &self.ops
    }

    pub fn outputs(&self) -> &[Value] {
        &self.outputs
    }

    pub fn tables(&self) -> &[Arc<Table>] {
        &self.tables
    }

    /// The value of an output that depends on no input.
    pub fn constant_output(&self, output: usize) -> Option<f64> {
        self.ops[self.outputs[output].index()].fold(|_| None)
    }

    /// The inputs that some output depends on, ascending.
    pub fn used_inputs(&self) -> Vec<usize> {
        let input = |op: &Op| if let Op::Input(index) = op { Some(*index) } else { None };
        let mut used: Vec<usize> = self.ops.iter().filter_map(input).collect();
        used.sort_unstable();
        used
    }

    /// The number of arithmetic operations at one point.
    pub fn cost(&self) -> usize {
        self.ops.iter().filter(|op| !op.operands().is_empty()).count()
    }

    /// The kernel of these outputs alone, over the same inputs.
    pub fn keeping(&self, outputs: &[usize]) -> Kernel {
        Kernel { outputs: outputs.iter().map(|&output| self.outputs[output]).collect(), ..self.clone() }.swept()
    }

    /// Drops the operations that lead to no output.
    pub(super) fn swept(mut self) -> Kernel {
        let mut live = vec![false; self.ops.len()];
        self.outputs.iter().for_each(|output| live[output.index()] = true);
        for (index, op) in self.ops.iter().enumerate().rev() {
            if live[index] {
                op.operands().iter().for_each(|operand| live[operand.index()] = true);
            }
        }
        let (mut ops, mut moved) = (Vec::new(), Vec::<Value>::new());
        for (op, live) in self.ops.iter().zip(live) {
            moved.push(Value(ops.len() as u32));
            if live {
                ops.push(op.map(|operand| moved[operand.index()]));
            }
        }
        self.outputs.iter_mut().for_each(|output| *output = moved[output.index()]);
        Kernel { ops, ..self }
    }

    /// Drops the unused inputs, and says which are left.
    pub(super) fn compacted(mut self) -> (Kernel, Vec<usize>) {
        let used = self.used_inputs();
        for op in &mut self.ops {
            if let Op::Input(index) = op {
                *index = used.partition_point(|other| other < index);
            }
        }
        (Kernel { inputs: used.len(), ..self }, used)
    }
}
