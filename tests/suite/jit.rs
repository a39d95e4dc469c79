//! Compiled code against the interpreter, and derived code against differences.

use crate::support::random_vector;
use fastrand::Rng;
use lorfsc::expr::{Function, Graph, Node};
use lorfsc::jit::{self, Compiled, Evaluator};
use lorfsc::linalg::dot;
use lorfsc::program::{Buffer, Kernel, Layout, Map, Memory, Mode, Op, Operator, Routine, Step};
use std::sync::Arc;

/// Smooth and of moderate size on [-1, 1], apart from the selects that `kinds` above 6 allow.
fn random_kernel(rng: &mut Rng, inputs: usize, outputs: usize, kinds: usize) -> Kernel {
    Kernel::build(inputs, |builder, inputs| {
        let mut values = [inputs, &[builder.constant(rng.f64())]].concat();
        for _ in 0..rng.usize(1..12) {
            let [a, b, c, d] = [(); 4].map(|()| values[rng.usize(..values.len())]);
            let two = builder.constant(2.0);
            let positive = builder.dot([(two, two), (a, a)]);
            values.push(match rng.usize(..kinds) {
                0 => builder.dot([(a, b), (c, d)]),
                1 => builder.subtract(a, b),
                2 => builder.multiply(a, b),
                3 => builder.scaled(-1.0, a),
                4 => builder.divide(b, positive),
                5 => builder.power(positive, [-2.0, -0.5, 0.5, -1.5][rng.usize(..4)]),
                6 => builder.push(Op::Select([inputs[0], b, c, d])),
                7 => {
                    let exponent = builder.call(Function::Sin, b);
                    builder.push(Op::Power([positive, exponent]))
                }
                _ => {
                    let small = builder.power(positive, -1.0);
                    builder.call(Function::ALL[rng.usize(..Function::ALL.len())], small)
                }
            });
        }
        (0..outputs).map(|_| values[rng.usize(values.len() / 2..values.len())]).collect()
    })
}

struct RunningSum;

impl Operator for RunningSum {
    fn name(&self) -> String {
        "running_sum".to_owned()
    }

    fn apply(&self, source: &[f64], target: &mut [f64], transposed: bool, accumulate: bool) {
        for (i, target) in target.iter_mut().enumerate() {
            let sum: f64 = if transposed { &source[i..] } else { &source[..=i] }.iter().sum();
            *target = 0.1 * sum + if accumulate { *target } else { 0.0 };
        }
    }
}

/// Every kind of step and operand, on overlapping parts of buffers. Returns the input and the result.
fn random_routine(rng: &mut Rng, layout: &mut Layout) -> (Routine, Buffer, Buffer) {
    let (rows, columns) = (rng.usize(1..12), rng.usize(1..4));
    let size = rows * columns;
    let mut routine = Routine::default();
    let mut buffers = vec![layout.buffer(size)];
    for _ in 0..3 {
        let target = layout.buffer(size);
        let pick = |rng: &mut Rng| buffers[rng.usize(..buffers.len())];
        let operand = |rng: &mut Rng, buffer: Buffer| match rng.usize(..5) {
            0 => buffer.part(size - 1..size).uniform(),
            1 => buffer.part(size - rows..size).per_row(),
            2 => buffer.part(0..columns).per_column(),
            _ => buffer.each(),
        };
        routine.apply(target, Mode::Write, Arc::new(RunningSum), pick(rng));
        let inputs = [pick(rng), pick(rng), pick(rng)].map(|buffer| operand(rng, buffer)).to_vec();
        let outputs =
            (0..2).map(|_| (operand(rng, target), if rng.bool() { Mode::Add } else { Mode::Write })).collect();
        let kinds = [4, 6, 7, 12][rng.usize(..4)];
        routine.push(Step::Map(Map { kernel: random_kernel(rng, 3, 2, kinds), rows, columns, inputs, outputs }));
        let [left, right] = [pick(rng), pick(rng)];
        let left = left.part(0..rows).matrix(1, rows);
        let right = if rng.bool() { right.matrix(rows, columns) } else { right.matrix(columns, rows).transpose() };
        routine.product(target.part(0..columns), Mode::Add, left, right);
        let squashed = layout.buffer(size);
        let squash = Kernel::build(1, |builder, x| vec![builder.call(Function::Atan, x[0])]);
        routine.map(squash, size, &[target], &[(squashed, Mode::Write)]);
        buffers.push(squashed);
    }
    (routine, buffers[0], buffers[3])
}

#[test]
fn random_routines_and_their_gradients_match_the_interpreter_and_differences() {
    for seed in 0..150 {
        let (mut rng, mut layout) = (Rng::with_seed(seed), Layout::default());
        let (forward, input, result) = random_routine(&mut rng, &mut layout);
        let [weights, gradient] = [(); 2].map(|()| layout.buffer(input.size()));
        let backward = forward.reverse(&mut layout, &[(result, weights)], &[(input, gradient)]);
        let compiled = Compiled::new(forward.clone().then(backward));
        let mut memory = Memory::new(&layout);
        let [x, w, direction] = [(); 3].map(|()| random_vector(&mut rng, input.size()));
        memory[input].copy_from_slice(&x);
        memory[weights].copy_from_slice(&w);
        let mut oracle = memory.clone();
        compiled.routine().interpret(&mut oracle);
        // A second run shows anything that the first left behind.
        (0..2).for_each(|_| compiled.run(&mut memory));
        assert_eq!(memory.runs(), 2);
        for (a, b) in [result, gradient].iter().flat_map(|&buffer| memory[buffer].iter().zip(&oracle[buffer])) {
            assert!((a - b).abs() < 1e-10 * (1.0 + b.abs()), "seed {seed}: {a} against {b}");
        }
        let [below, above] = [-1e-6, 1e-6].map(|step| {
            oracle[input].iter_mut().enumerate().for_each(|(i, value)| *value = x[i] + step * direction[i]);
            forward.interpret(&mut oracle);
            dot(&oracle[result], &w)
        });
        let (slope, difference) = (dot(&memory[gradient], &direction), (above - below) / 2e-6);
        assert!((slope - difference).abs() < 1e-5 * (1.0 + slope.abs()), "seed {seed}: {slope} against {difference}");
    }
}

#[test]
fn every_function_has_the_right_slope() {
    for function in Function::ALL {
        let kernel = Kernel::build(1, |builder, x| vec![builder.call(function, x[0])]).with_partials(&[0]);
        let slope = Evaluator::new(&kernel).evaluate(&[[0.4]])[1][0];
        let difference = (function.apply(0.4 + 1e-6) - function.apply(0.4 - 1e-6)) / 2e-6;
        assert!((slope - difference).abs() < 1e-8, "{function:?}");
    }
}

#[test]
fn an_arm_that_is_not_taken_leaks_into_no_derivative() {
    let mut graph = Graph::default();
    let x = graph.axis(0);
    let (root, cube) = (graph.power(x, 2.5), graph.power(x, 3.0));
    let either = graph.add(Node::Branch([x, cube, cube, root]));
    let kernel = Kernel::lower(&graph, &[], &[x], &[either]).unwrap().with_partials(&[0]).with_partials(&[0]);
    let points = [-2.0, 0.0, 4.0, -2.0, 0.0];
    let values = Evaluator::new(&kernel).evaluate(&[points]);
    assert_eq!(values[0], [-8.0, 0.0, 32.0, -8.0, 0.0]);
    assert_eq!(values[1], [12.0, 0.0, 20.0, 12.0, 0.0]);
    assert_eq!(values[3], [-12.0, 0.0, 7.5, -12.0, 0.0]);
    assert!(jit::evaluate(&graph, &[], &[(x, &[f64::NAN; 3])], &[either]).unwrap()[0].iter().all(|it| it.is_nan()));
    assert!(jit::evaluate(&graph, &[], &[], &[either]).is_err());
}

#[test]
fn reversing_a_linear_routine_gives_its_transpose() {
    let mut layout = Layout::default();
    let [x, y, z, scale, z_bar, x_bar] = [(); 6].map(|()| layout.buffer(6));
    let mut routine = Routine::default();
    routine.apply(y, Mode::Write, Arc::new(RunningSum), x);
    routine.map(Kernel::build(2, |builder, x| vec![builder.multiply(x[0], x[1])]), 6, &[scale, y], &[(z, Mode::Write)]);
    let transpose = routine.reverse(&mut layout, &[(z, z_bar)], &[(x, x_bar)]);
    let expected = "b6 = map 6x1 k0(b3, b4)\nb5 = transpose running_sum(b6)\n\nk0:\n    v2 = x0 * x1\n    return v2\n";
    assert_eq!(transpose.to_string(), expected);
    let in_place = routine.transpose(&[(z, z_bar)], &[(x, x_bar)]);
    assert_eq!(in_place.to_string(), expected.replace("b6", "b1"));
    assert!(jit::clif(&transpose).contains("f64x2"));
    assert!(jit::assembly(&transpose).contains("%map0:"));
}
