//! Writes Cranelift IR. Cranelift neither vectorises, unrolls nor fuses, so that is done here.

use super::engine::isa;
use super::frame::{self, Loop};
use crate::expr;
use crate::program::{self, Mode, Op};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, F64X2, I64};
use cranelift_codegen::ir::{
    AbiParam, BlockArg, FuncRef, Function, InstBuilder, MemFlagsData, Signature, StackSlotData, StackSlotKind, Type,
    Value,
};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use std::collections::HashMap;

/// A longer kernel keeps the processor busy without unrolling, and would only take longer to compile.
const LONGEST_UNROLLED: usize = 10;
/// The vector registers of x86-64. More constants than that would be spilled, so each is loaded where it is used.
const MOST_HOISTED: usize = 16;
const WORD: i32 = 8;
const UNALIGNED: MemFlagsData = MemFlagsData::new().with_notrap();

/// Resolves the names that a function calls.
pub trait Linker {
    fn import(&mut self, function: &mut Function, name: &str, signature: Signature) -> FuncRef;
}

/// Calls each callee with its own frame, which is the next word of this function's frame.
pub fn driver(callees: &[String], linker: &mut dyn Linker) -> Function {
    function(linker, |code| {
        for (index, callee) in callees.iter().enumerate() {
            let frame = code.word(index);
            code.call(callee, &[frame, code.memory], &[]);
        }
    })
}

/// For each column: a loop over vectors of rows, and a scalar loop over the rest.
pub fn map(body: &Loop, linker: &mut dyn Linker) -> Function {
    let calls_host = body.ops.iter().any(|op| matches!(op, Op::Power(_) | Op::Call(..) | Op::Lookup { .. }));
    let first_output = body.down.len() - body.results.len();
    let summed: Vec<usize> = (first_output..body.down.len()).filter(|&operand| !body.down[operand]).collect();
    let fused = fused_products(body);
    function(linker, |code| {
        let zero = code.builder.ins().iconst(I64, 0);
        let columns = code.word(frame::COLUMNS);
        let constants = body.ops.iter().filter_map(|op| body.constant_word(op)).count();
        let is_hoisted = !calls_host && constants <= MOST_HOISTED;
        let mut hoist = |op| Some(code.frame_constant(F64X2, body.constant_word(op).filter(|_| is_hoisted)?));
        let hoisted: Vec<Option<Value>> = body.ops.iter().map(&mut hoist).collect();
        code.repeat(zero, columns, 1, &[], |code, column, _| {
            let bases: Vec<Value> = (0..body.down.len()).map(|operand| code.base(operand, column)).collect();
            let point =
                |kind, row, offset| Point { body, fused: &fused, hoisted: &hoisted, bases: &bases, kind, row, offset };
            let rows = code.word(frame::ROWS);
            let end = code.builder.ins().imul_imm_u(rows, i64::from(WORD));
            let (mut start, mut sums) = (zero, vec![code.zero(F64); summed.len()]);
            if !calls_host {
                let copies = if body.ops.len() <= LONGEST_UNROLLED { 2 } else { 1 };
                let step = i64::from(2 * WORD * copies);
                start = code.builder.ins().band_imm_s(end, -step);
                let zeros = vec![code.zero(F64X2); summed.len()];
                let vectors = code.repeat(zero, start, step, &zeros, |code, row, sums| {
                    (0..copies).for_each(|copy| point(F64X2, row, 2 * WORD * copy).emit(code, sums));
                });
                sums = vectors.into_iter().map(|vector| code.add_lanes(vector)).collect();
            }
            let rest = |code: &mut Code, row, sums: &mut [Value]| point(F64, row, 0).emit(code, sums);
            for (&operand, sum) in summed.iter().zip(code.repeat(start, end, i64::from(WORD), &sums, rest)) {
                code.store(sum, bases[operand], 0, body.modes[operand - first_output]);
            }
        });
    })
}

/// Which products are folded into the one sum that uses them. Only polynomials are fused: a root or a branch
/// at `a*x - b` should see the exact zero that its author expects.
fn fused_products(body: &Loop) -> Vec<bool> {
    let mut fused = vec![false; body.ops.len()];
    if body.ops.iter().any(|op| matches!(op, Op::Root(_) | Op::Select(_) | Op::Power(_) | Op::Call(..))) {
        return fused;
    }
    let mut uses = vec![0; body.ops.len()];
    body.ops.iter().flat_map(Op::operands).chain(&body.results).for_each(|value| uses[value.index()] += 1);
    for op in &body.ops {
        if let Op::Add(pair) | Op::Subtract(pair) = op {
            let mut candidates = pair.iter().rev().map(|value| value.index());
            if let Some(product) = candidates.find(|&i| uses[i] == 1 && matches!(body.ops[i], Op::Multiply(_))) {
                fused[product] = true;
            }
        }
    }
    fused
}

fn signature(parameters: impl IntoIterator<Item = Type>, returns: &[Type]) -> Signature {
    let mut signature = Signature::new(isa().default_call_conv());
    signature.params.extend(parameters.into_iter().map(AbiParam::new));
    signature.returns.extend(returns.iter().copied().map(AbiParam::new));
    signature
}

fn function(linker: &mut dyn Linker, body: impl FnOnce(&mut Code)) -> Function {
    let mut function = Function::with_name_signature(Default::default(), signature([I64, I64], &[]));
    let mut context = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut function, &mut context);
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    let (frame, memory) = (builder.block_params(entry)[0], builder.block_params(entry)[1]);
    let mut code = Code { builder, linker, imports: HashMap::new(), frame, memory };
    body(&mut code);
    code.builder.ins().return_(&[]);
    code.builder.seal_all_blocks();
    code.builder.finalize(isa().frontend_config());
    function
}

/// A function being written.
struct Code<'a> {
    builder: FunctionBuilder<'a>,
    linker: &'a mut dyn Linker,
    imports: HashMap<String, FuncRef>,
    frame: Value,
    memory: Value,
}

impl Code<'_> {
    fn word(&mut self, index: usize) -> Value {
        self.builder.ins().load(I64, MemFlagsData::trusted(), self.frame, WORD * index as i32)
    }

    /// The address of an operand's column.
    fn base(&mut self, operand: usize, column: Value) -> Value {
        let stride = self.word(frame::OPERANDS + 2 * operand + 1);
        let skipped = self.builder.ins().imul(column, stride);
        let offset = self.word(frame::OPERANDS + 2 * operand);
        let offset = self.builder.ins().iadd(skipped, offset);
        self.builder.ins().iadd(offset, self.memory)
    }

    /// The number at an address, in every lane.
    fn uniform(&mut self, kind: Type, address: Value, offset: i32) -> Value {
        let number = self.builder.ins().load(F64, UNALIGNED, address, offset);
        if kind == F64 { number } else { self.builder.ins().splat(kind, number) }
    }

    fn frame_constant(&mut self, kind: Type, word: usize) -> Value {
        self.uniform(kind, self.frame, WORD * word as i32)
    }

    fn zero(&mut self, kind: Type) -> Value {
        if kind == F64 {
            return self.builder.ins().f64const(0.0);
        }
        let lanes = self.builder.func.dfg.constants.insert(vec![0; kind.bytes() as usize].into());
        self.builder.ins().vconst(kind, lanes)
    }

    fn add_lanes(&mut self, vector: Value) -> Value {
        let [low, high] = [0, 1].map(|lane| self.builder.ins().extractlane(vector, lane));
        self.builder.ins().fadd(low, high)
    }

    fn store(&mut self, mut value: Value, address: Value, offset: i32, mode: Mode) {
        if mode == Mode::Add {
            let kind = self.builder.func.dfg.value_type(value);
            let old = self.builder.ins().load(kind, UNALIGNED, address, offset);
            value = self.builder.ins().fadd(value, old);
        }
        self.builder.ins().store(UNALIGNED, value, address, offset);
    }

    fn call(&mut self, name: &str, arguments: &[Value], returns: &[Type]) -> Option<Value> {
        let callee = *self.imports.entry(name.to_owned()).or_insert_with(|| {
            let signature = signature(arguments.iter().map(|&value| self.builder.func.dfg.value_type(value)), returns);
            self.linker.import(self.builder.func, name, signature)
        });
        let call = self.builder.ins().call(callee, arguments);
        self.builder.inst_results(call).first().copied()
    }

    /// Runs `body` for each index from `start` to `end`, carrying values from one pass to the next.
    fn repeat(
        &mut self,
        start: Value,
        end: Value,
        step: i64,
        initial: &[Value],
        body: impl FnOnce(&mut Self, Value, &mut [Value]),
    ) -> Vec<Value> {
        let [inside, after] = [(); 2].map(|()| self.builder.create_block());
        let branch = |code: &mut Self, index: Value, carried: &[Value]| {
            let more = code.builder.ins().icmp(IntCC::UnsignedLessThan, index, end);
            let arguments: Vec<BlockArg> = carried.iter().chain([&index]).map(|&value| value.into()).collect();
            code.builder.ins().brif(more, inside, &arguments, after, &arguments[..carried.len()]);
        };
        let kinds: Vec<Type> = initial.iter().map(|&value| self.builder.func.dfg.value_type(value)).collect();
        let [mut carried, last] = [inside, after]
            .map(|block| kinds.iter().map(|&kind| self.builder.append_block_param(block, kind)).collect::<Vec<_>>());
        let index = self.builder.append_block_param(inside, I64);
        branch(self, start, initial);
        self.builder.switch_to_block(inside);
        body(self, index, &mut carried);
        let next = self.builder.ins().iadd_imm_u(index, step);
        branch(self, next, &carried);
        self.builder.switch_to_block(after);
        last
    }
}

/// The kernel at one point, or at one vector of points.
struct Point<'a> {
    body: &'a Loop,
    fused: &'a [bool],
    /// For each operation, its vector if it is a constant that was loaded before the loops.
    hoisted: &'a [Option<Value>],
    bases: &'a [Value],
    kind: Type,
    /// The place in the column is `row + offset` bytes.
    row: Value,
    offset: i32,
}

impl Point<'_> {
    /// Loads come as late and stores as early as they can, which spares registers.
    fn emit(&self, code: &mut Code, sums: &mut [Value]) {
        let Loop { ops, results, down, modes } = self.body;
        let first_output = down.len() - results.len();
        let mut outputs: Vec<usize> = (0..results.len()).collect();
        outputs.sort_by_key(|&output| results[output]);
        let mut outputs = outputs.into_iter().peekable();
        let (mut values, mut lookups) =
            (if self.kind == F64 { vec![None; ops.len()] } else { self.hoisted.to_vec() }, 0);
        for (index, op) in ops.iter().enumerate() {
            if !self.fused[index] && !op.operands().is_empty() {
                values[index] = Some(self.compute(code, op, &mut values, lookups));
                lookups += i64::from(matches!(op, Op::Lookup { .. }));
            }
            while let Some(output) = outputs.next_if(|&output| results[output].index() == index) {
                let (value, operand) = (self.value(code, results[output], &mut values), first_output + output);
                if down[operand] {
                    let address = code.builder.ins().iadd(self.bases[operand], self.row);
                    code.store(value, address, self.offset, modes[output]);
                } else {
                    let sum = &mut sums[down[first_output..operand].iter().filter(|down| !**down).count()];
                    *sum = code.builder.ins().fadd(*sum, value);
                }
            }
        }
    }

    fn value(&self, code: &mut Code, value: program::Value, values: &mut [Option<Value>]) -> Value {
        *values[value.index()].get_or_insert_with(|| match self.body.ops[value.index()] {
            ref op if let Some(word) = self.body.constant_word(op) => code.frame_constant(self.kind, word),
            Op::Input(input) if self.body.down[input] => {
                let address = code.builder.ins().iadd(self.bases[input], self.row);
                code.builder.ins().load(self.kind, UNALIGNED, address, self.offset)
            }
            Op::Input(input) => code.uniform(self.kind, self.bases[input], 0),
            _ => unreachable!("operands are computed before their uses"),
        })
    }

    fn compute(&self, code: &mut Code, op: &Op, values: &mut [Option<Value>], lookup: i64) -> Value {
        if let Some(place) = op.operands().iter().position(|operand| self.fused[operand.index()]) {
            let factors = self.body.ops[op.operands()[place].index()].operands();
            let mut all = [factors[0], factors[1], op.operands()[1 - place]].map(|it| self.value(code, it, values));
            if let Op::Subtract(_) = op {
                let subtracted = if place == 0 { 2 } else { 0 };
                all[subtracted] = code.builder.ins().fneg(all[subtracted]);
            }
            return code.builder.ins().fma(all[0], all[1], all[2]);
        }
        let x: Vec<Value> = op.operands().iter().map(|&operand| self.value(code, operand, values)).collect();
        let (name, arguments) = match op {
            Op::Add(_) => return code.builder.ins().fadd(x[0], x[1]),
            Op::Subtract(_) => return code.builder.ins().fsub(x[0], x[1]),
            Op::Multiply(_) => return code.builder.ins().fmul(x[0], x[1]),
            Op::Divide(_) => return code.builder.ins().fdiv(x[0], x[1]),
            Op::Negate(_) => return code.builder.ins().fneg(x[0]),
            Op::Root(_) => return code.builder.ins().sqrt(x[0]),
            Op::Select(_) => return self.select(code, &x),
            Op::Power(_) => ("host_power", x),
            Op::Call(function, _) => {
                let index = expr::Function::ALL.iter().take_while(|other| *other != function).count();
                ("host_function", vec![code.builder.ins().iconst(I64, index as i64), x[0]])
            }
            Op::Lookup { .. } => {
                let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, (WORD as usize * x.len()) as u32, 3);
                let slot = code.builder.create_sized_stack_slot(slot);
                let address = code.builder.ins().stack_addr(I64, slot, 0);
                (0..).zip(&x).for_each(|(place, &argument)| code.store(argument, address, WORD * place, Mode::Write));
                ("host_lookup", vec![code.word(frame::LOOKUPS), code.builder.ins().iconst(I64, lookup), address])
            }
            Op::Input(_) | Op::Constant(_) => unreachable!("these are loaded where they are used"),
        };
        code.call(name, &arguments, &[F64]).expect("the host function returns a number")
    }

    fn select(&self, code: &mut Code, operands: &[Value]) -> Value {
        let (test, zero) = (operands[0], code.zero(self.kind));
        let signs = [FloatCC::LessThan, FloatCC::Equal, FloatCC::GreaterThan];
        signs.into_iter().zip(&operands[1..]).fold(test, |otherwise, (sign, &arm)| {
            let holds = code.builder.ins().fcmp(sign, test, zero);
            if self.kind == F64 {
                return code.builder.ins().select(holds, arm, otherwise);
            }
            let mask = code.builder.ins().bitcast(self.kind, MemFlagsData::new(), holds);
            code.builder.ins().bitselect(mask, arm, otherwise)
        })
    }
}
