//! A map in two halves: what its code depends on, and the frame that the code reads when it runs.

use super::host::Lookup;
use crate::program::{Kernel, Map, Mode, Op, Value};

/// Everything that a map's machine code depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Loop {
    pub ops: Vec<Op>,
    pub results: Vec<Value>,
    /// For each input and then each output, whether it varies down a column.
    pub down: Vec<bool>,
    pub modes: Vec<Mode>,
}

impl Loop {
    pub fn new(kernel: &Kernel, down: Vec<bool>, modes: Vec<Mode>) -> Loop {
        Loop { ops: kernel.ops().to_vec(), results: kernel.outputs().to_vec(), down, modes }
    }

    pub fn of(map: &Map) -> Loop {
        let operands = map.inputs.iter().chain(map.outputs.iter().map(|(output, _)| output));
        let modes = map.outputs.iter().map(|(_, mode)| *mode).collect();
        Loop::new(&map.kernel, operands.map(|operand| operand.down).collect(), modes)
    }
}

pub const ROWS: usize = 0;
pub const COLUMNS: usize = 1;
/// The address of the kernel's [`Lookup`]s.
pub const LOOKUPS: usize = 2;
/// From here on, each operand has two words: its offset from the memory's address and its stride, in bytes.
pub const OPERANDS: usize = 3;

/// The words that a map's code reads. `lookups` must outlive them.
pub fn words(
    rows: usize,
    columns: usize,
    lookups: &[Lookup],
    operands: impl Iterator<Item = [usize; 2]>,
) -> Vec<usize> {
    [rows, columns, lookups.as_ptr().expose_provenance()].into_iter().chain(operands.flatten()).collect()
}
