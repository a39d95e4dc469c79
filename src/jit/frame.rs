//! A map in two halves: what its code depends on, and the frame that the code reads when it runs.

use super::host::{self, Lookup};
use crate::expr::Real;
use crate::program::{Kernel, Map, Mode, Op, Value};

/// Everything that a map's machine code depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Loop {
    /// A constant here holds not its value, but its place among the frame's constants.
    pub ops: Vec<Op>,
    pub results: Vec<Value>,
    /// For each input and then each output, whether it varies down a column.
    pub down: Vec<bool>,
    pub modes: Vec<Mode>,
}

impl Loop {
    pub fn new(kernel: &Kernel, down: Vec<bool>, modes: Vec<Mode>) -> Loop {
        let mut ops = kernel.ops().to_vec();
        let constants = ops.iter_mut().filter(|op| matches!(op, Op::Constant(_)));
        constants.enumerate().for_each(|(place, op)| *op = Op::Constant(Real(place as f64)));
        Loop { ops, results: kernel.outputs().to_vec(), down, modes }
    }

    pub fn of(map: &Map) -> Loop {
        let operands = map.inputs.iter().chain(map.outputs.iter().map(|(output, _)| output));
        let modes = map.outputs.iter().map(|(_, mode)| *mode).collect();
        Loop::new(&map.kernel, operands.map(|operand| operand.down).collect(), modes)
    }

    /// The frame's word that holds the value of an operation, if that is a constant.
    pub fn constant_word(&self, op: &Op) -> Option<usize> {
        let Op::Constant(Real(place)) = op else { return None };
        Some(OPERANDS + 2 * self.down.len() + *place as usize)
    }
}

pub const ROWS: usize = 0;
pub const COLUMNS: usize = 1;
/// The address of the kernel's [`Lookup`]s.
pub const LOOKUPS: usize = 2;
/// From here on, each operand has two words: its offset from the memory's address and its stride, in bytes.
/// The constants follow.
pub const OPERANDS: usize = 3;

/// What a kernel's code reads besides its operands.
pub struct Data {
    lookups: Vec<Lookup>,
    constants: Vec<usize>,
}

impl Data {
    pub fn of(kernel: &Kernel) -> Data {
        let bits = |op: &Op| if let Op::Constant(Real(value)) = op { Some(value.to_bits() as usize) } else { None };
        Data { lookups: host::lookups(kernel), constants: kernel.ops().iter().filter_map(bits).collect() }
    }

    /// The words that a map's code reads. They point into the data, which must outlive them.
    pub fn words(&self, rows: usize, columns: usize, operands: impl Iterator<Item = [usize; 2]>) -> Vec<usize> {
        let head = [rows, columns, self.lookups.as_ptr().expose_provenance()];
        head.into_iter().chain(operands.flatten()).chain(self.constants.iter().copied()).collect()
    }
}
