//! Derivatives of kernels, in reverse mode.

use super::{Builder, Kernel, Op, Value};
use crate::expr::Function;
use std::f64::consts::FRAC_2_SQRT_PI;

impl Kernel {
    /// The outputs, and then for each output in turn its derivatives by the inputs `by`.
    pub fn with_partials(&self, by: &[usize]) -> Kernel {
        Kernel::build(self.inputs, |builder, inputs| {
            let values = builder.inline(self, inputs);
            let by: Vec<Value> = by.iter().map(|&input| inputs[input]).collect();
            let partials: Vec<Value> = values.iter().flat_map(|&value| builder.gradient(value, &by)).collect();
            [values, partials].concat()
        })
    }

    /// The vector-Jacobian product for the inputs `by`. It takes the inputs, and then a weight for each output.
    pub fn pullback(&self, by: &[usize]) -> Kernel {
        Kernel::build(self.inputs + self.outputs.len(), |builder, all| {
            let (inputs, weights) = all.split_at(self.inputs);
            let seeds: Vec<_> = builder.inline(self, inputs).into_iter().zip(weights.iter().copied()).collect();
            builder.pull_back(&seeds, &by.iter().map(|&input| inputs[input]).collect::<Vec<_>>())
        })
    }
}

/// What flows back to one value. `taken` is zero where only arms that were not selected lead to it, and
/// there its own derivative, which may be infinite, must not be multiplied in.
#[derive(Clone, Copy)]
struct Flow {
    adjoint: Value,
    taken: Value,
}

impl Builder {
    /// The derivatives of `value` by the inputs `by`.
    pub fn gradient(&mut self, value: Value, by: &[Value]) -> Vec<Value> {
        let one = self.constant(1.0);
        self.pull_back(&[(value, one)], by)
    }

    /// `Σ weight · ∂value/∂input` over the `(value, weight)` pairs, for each input of `by`.
    fn pull_back(&mut self, seeds: &[(Value, Value)], by: &[Value]) -> Vec<Value> {
        let (zero, one) = (self.constant(0.0), self.constant(1.0));
        let count = self.ops.len();
        let mut active = vec![false; count];
        by.iter().for_each(|input| active[input.index()] = true);
        for (index, op) in self.ops.iter().enumerate() {
            active[index] |= op.operands().iter().any(|operand| active[operand.index()]);
        }
        let mut flows = vec![Flow { adjoint: zero, taken: zero }; count];
        for &(value, adjoint) in seeds {
            self.merge(&mut flows[value.index()], Flow { adjoint, taken: one });
        }
        for index in (0..count).rev().filter(|&index| active[index]) {
            let (op, Flow { adjoint, taken }) = (self.ops[index].clone(), flows[index]);
            let places = op.operands().iter().enumerate();
            for (place, operand) in places.filter(|(_, operand)| adjoint != zero && active[operand.index()]) {
                let flow = if let Op::Select([test, ..]) = op {
                    let arm = |value| {
                        [0, 1, 2, 3].map(|i| {
                            if i == 0 {
                                test
                            } else if i == place {
                                value
                            } else {
                                zero
                            }
                        })
                    };
                    Flow { adjoint: self.push(Op::Select(arm(adjoint))), taken: self.push(Op::Select(arm(taken))) }
                } else {
                    let slope = self.slope(&op, Value(index as u32), place);
                    let passed = self.multiply(adjoint, slope);
                    let guard = if self.as_constant(slope).is_some_and(f64::is_finite) { one } else { taken };
                    Flow { adjoint: self.push(Op::Select([guard, passed, zero, passed])), taken }
                };
                self.merge(&mut flows[operand.index()], flow);
            }
        }
        by.iter().map(|input| flows[input.index()].adjoint).collect()
    }

    fn merge(&mut self, total: &mut Flow, more: Flow) {
        let one = self.constant(1.0);
        total.adjoint = self.add(total.adjoint, more.adjoint);
        total.taken = if total.taken == one || more.taken == one { one } else { self.add(total.taken, more.taken) };
    }

    /// The derivative of `result`, which `op` computes, by its operand at `place`.
    fn slope(&mut self, op: &Op, result: Value, place: usize) -> Value {
        match (op, place) {
            (Op::Add(_), _) | (Op::Subtract(_), 0) => self.constant(1.0),
            (Op::Subtract(_) | Op::Negate(_), _) => self.constant(-1.0),
            (Op::Multiply(pair), _) => pair[1 - place],
            (&Op::Divide([_, b]), 0) => self.power(b, -1.0),
            (&Op::Divide([_, b]), _) => {
                let quotient = self.divide(result, b);
                self.scaled(-1.0, quotient)
            }
            (&Op::Power([base, exponent]), 0) => {
                let one = self.constant(1.0);
                let lower = self.subtract(exponent, one);
                let power = self.push(Op::Power([base, lower]));
                self.multiply(exponent, power)
            }
            (&Op::Power([base, _]), _) => {
                let logarithm = self.call(Function::Log, base);
                self.multiply(result, logarithm)
            }
            (Op::Root(_), _) => {
                let half = self.constant(0.5);
                self.divide(half, result)
            }
            (&Op::Call(function, argument), _) => self.call_slope(function, argument, result),
            (Op::Lookup { table, orders, arguments }, _) => {
                let mut orders = orders.clone();
                orders[place] += 1;
                self.push(Op::Lookup { table: *table, orders, arguments: arguments.clone() })
            }
            (Op::Input(_) | Op::Constant(_) | Op::Select(_), _) => unreachable!("it has no slope of its own"),
        }
    }

    fn call_slope(&mut self, function: Function, x: Value, result: Value) -> Value {
        let one = self.constant(1.0);
        let square = self.multiply(x, x);
        let (factor, base, exponent) = match function {
            Function::Sin => (1.0, self.call(Function::Cos, x), 1.0),
            Function::Cos => (-1.0, self.call(Function::Sin, x), 1.0),
            Function::Tan => (1.0, self.dot([(one, one), (result, result)]), 1.0),
            Function::Asin => (1.0, self.subtract(one, square), -0.5),
            Function::Acos => (-1.0, self.subtract(one, square), -0.5),
            Function::Atan => (1.0, self.add(one, square), -1.0),
            Function::Sinh => (1.0, self.call(Function::Cosh, x), 1.0),
            Function::Cosh => (1.0, self.call(Function::Sinh, x), 1.0),
            Function::Tanh => (1.0, self.call(Function::Sech, x), 2.0),
            Function::Sech => {
                let tanh = self.call(Function::Tanh, x);
                (-1.0, self.multiply(result, tanh), 1.0)
            }
            Function::Exp => (1.0, result, 1.0),
            Function::Log => (1.0, x, -1.0),
            Function::Erf | Function::Erfc => {
                let exponent = self.scaled(-1.0, square);
                let sign = if function == Function::Erf { 1.0 } else { -1.0 };
                (sign * FRAC_2_SQRT_PI, self.call(Function::Exp, exponent), 1.0)
            }
            Function::Floor => (0.0, one, 1.0),
        };
        let power = self.power(base, exponent);
        self.scaled(factor, power)
    }
}
