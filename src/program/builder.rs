//! Builds a kernel, sharing equal operations and folding constants.

use super::kernel::chosen;
use super::{Kernel, Op, Value};
use crate::data::Table;
use crate::expr::{Function, Real};
use std::collections::HashMap;
use std::sync::Arc;

/// Above this, repeated squaring loses more digits than `pow`.
const LARGEST_MULTIPLIED_POWER: f64 = 64.0;

#[derive(Default)]
pub struct Builder {
    inputs: usize,
    pub(super) ops: Vec<Op>,
    known: HashMap<Op, Value>,
    tables: Vec<Arc<Table>>,
}

impl Kernel {
    /// The kernel whose outputs `body` builds from this many inputs.
    pub fn build(inputs: usize, body: impl FnOnce(&mut Builder, &[Value]) -> Vec<Value>) -> Kernel {
        let mut builder = Builder::default();
        let inputs = builder.inputs(inputs);
        let outputs = body(&mut builder, &inputs);
        builder.finish(&outputs)
    }
}

impl Builder {
    /// The next input.
    pub fn input(&mut self) -> Value {
        self.inputs += 1;
        self.intern(Op::Input(self.inputs - 1))
    }

    pub fn inputs(&mut self, count: usize) -> Vec<Value> {
        (0..count).map(|_| self.input()).collect()
    }

    pub fn constant(&mut self, value: f64) -> Value {
        self.intern(Op::Constant(Real(value + 0.0)))
    }

    pub fn as_constant(&self, value: Value) -> Option<f64> {
        self.ops[value.index()].fold(|_| None)
    }

    pub fn add(&mut self, a: Value, b: Value) -> Value {
        self.push(Op::Add([a, b]))
    }

    pub fn subtract(&mut self, a: Value, b: Value) -> Value {
        self.push(Op::Subtract([a, b]))
    }

    pub fn multiply(&mut self, a: Value, b: Value) -> Value {
        self.push(Op::Multiply([a, b]))
    }

    pub fn divide(&mut self, a: Value, b: Value) -> Value {
        self.push(Op::Divide([a, b]))
    }

    pub fn scaled(&mut self, factor: f64, a: Value) -> Value {
        let factor = self.constant(factor);
        self.multiply(factor, a)
    }

    pub fn call(&mut self, function: Function, a: Value) -> Value {
        self.push(Op::Call(function, a))
    }

    pub fn sum(&mut self, terms: impl IntoIterator<Item = Value>) -> Value {
        let zero = self.constant(0.0);
        terms.into_iter().fold(zero, |total, term| self.add(total, term))
    }

    pub fn product(&mut self, factors: impl IntoIterator<Item = Value>) -> Value {
        let one = self.constant(1.0);
        factors.into_iter().fold(one, |total, factor| self.multiply(total, factor))
    }

    /// The sum of the pairs' products.
    pub fn dot(&mut self, pairs: impl IntoIterator<Item = (Value, Value)>) -> Value {
        let zero = self.constant(0.0);
        pairs.into_iter().fold(zero, |total, (a, b)| {
            let term = self.multiply(a, b);
            self.add(total, term)
        })
    }

    /// Whole and half powers become multiplications and a square root.
    pub fn power(&mut self, base: Value, exponent: f64) -> Value {
        if (2.0 * exponent).fract() != 0.0 || exponent.abs() > LARGEST_MULTIPLIED_POWER {
            let exponent = self.constant(exponent);
            return self.intern_or_fold(Op::Power([base, exponent]));
        }
        let one = self.constant(1.0);
        let mut result = if exponent.fract() == 0.0 { one } else { self.push(Op::Root(base)) };
        let (mut square, mut left) = (base, exponent.abs() as u32);
        while left > 0 {
            if left % 2 == 1 {
                result = self.multiply(result, square);
            }
            (square, left) = (self.multiply(square, square), left / 2);
        }
        if exponent < 0.0 { self.divide(one, result) } else { result }
    }

    pub fn lookup(&mut self, table: &Arc<Table>, orders: Vec<usize>, arguments: Vec<Value>) -> Value {
        let index = self.tables.iter().position(|other| Arc::ptr_eq(table, other)).unwrap_or_else(|| {
            self.tables.push(table.clone());
            self.tables.len() - 1
        });
        self.intern(Op::Lookup { table: index, orders, arguments })
    }

    /// The outputs of `kernel` at these inputs.
    pub fn inline(&mut self, kernel: &Kernel, inputs: &[Value]) -> Vec<Value> {
        let mut values: Vec<Value> = Vec::with_capacity(kernel.ops.len());
        for op in &kernel.ops {
            values.push(match op.map(|operand| values[operand.index()]) {
                Op::Input(index) => inputs[index],
                Op::Lookup { table, orders, arguments } => self.lookup(&kernel.tables[table], orders, arguments),
                op => self.push(op),
            });
        }
        kernel.outputs.iter().map(|output| values[output.index()]).collect()
    }

    /// Adds any operation on values of this builder, in its simplest form.
    pub fn push(&mut self, op: Op) -> Value {
        let number = |value: Value| self.as_constant(value);
        let negated = |value: Value| if let Op::Negate(inner) = self.ops[value.index()] { Some(inner) } else { None };
        match op {
            Op::Add([a, b]) => match (number(a), number(b), negated(a), negated(b)) {
                (Some(0.0), ..) => b,
                (_, Some(0.0), ..) => a,
                (.., Some(b)) => self.subtract(a, b),
                (.., Some(a), _) => self.subtract(b, a),
                _ => self.intern_or_fold(Op::Add([a.min(b), a.max(b)])),
            },
            Op::Multiply([a, b]) => match (number(a), number(b)) {
                (Some(0.0), _) | (_, Some(1.0)) => a,
                (_, Some(0.0)) | (Some(1.0), _) => b,
                (Some(-1.0), _) => self.push(Op::Negate(b)),
                (_, Some(-1.0)) => self.push(Op::Negate(a)),
                _ => self.intern_or_fold(Op::Multiply([a.min(b), a.max(b)])),
            },
            Op::Subtract([a, b]) if number(b) == Some(0.0) => a,
            Op::Divide([a, b]) if number(b) == Some(1.0) => a,
            Op::Negate(a) if let Some(inner) = negated(a) => inner,
            Op::Power([base, exponent]) if let Some(exponent) = number(exponent) => self.power(base, exponent),
            Op::Select(arms) if let Some(sign) = number(arms[0]) => chosen(sign, arms),
            Op::Select([_, below, at, above]) if below == at && at == above => at,
            op => self.intern_or_fold(op),
        }
    }

    pub fn finish(self, outputs: &[Value]) -> Kernel {
        Kernel { inputs: self.inputs, ops: self.ops, outputs: outputs.to_vec(), tables: self.tables }.swept()
    }

    fn intern_or_fold(&mut self, op: Op) -> Value {
        match op.fold(|operand| self.as_constant(operand)) {
            Some(value) => self.constant(value),
            None => self.intern(op),
        }
    }

    fn intern(&mut self, op: Op) -> Value {
        *self.known.entry(op).or_insert_with_key(|op| {
            self.ops.push(op.clone());
            Value(self.ops.len() as u32 - 1)
        })
    }
}
