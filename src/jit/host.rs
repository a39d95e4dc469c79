//! The Rust functions that compiled code calls.

use crate::data::Table;
use crate::expr::Function;
use crate::linalg::{self, View, ViewMut};
use crate::program::{Apply, Buffer, Kernel, Mode, Op, Product, Shaped};
use std::slice;
use std::sync::Arc;

pub fn symbols() -> [(&'static str, *const u8); 5] {
    [
        ("host_function", function as *const u8),
        ("host_power", power as *const u8),
        ("host_lookup", lookup as *const u8),
        ("host_product", product as *const u8),
        ("host_apply", apply as *const u8),
    ]
}

/// What one [`Op::Lookup`] needs besides its arguments.
pub struct Lookup {
    table: Arc<Table>,
    orders: Vec<usize>,
    arguments: usize,
}

/// One for each of the kernel's lookups, in order.
pub fn lookups(kernel: &Kernel) -> Vec<Lookup> {
    let lookup = |op: &Op| {
        let Op::Lookup { table, orders, arguments } = op else { return None };
        Some(Lookup { table: kernel.tables()[*table].clone(), orders: orders.clone(), arguments: arguments.len() })
    };
    kernel.ops().iter().filter_map(lookup).collect()
}

extern "C" fn function(index: usize, x: f64) -> f64 {
    Function::ALL[index].apply(x)
}

extern "C" fn power(base: f64, exponent: f64) -> f64 {
    base.powf(exponent)
}

unsafe extern "C" fn lookup(all: *const Lookup, index: usize, arguments: *const f64) -> f64 {
    // SAFETY: the code passes its frame's lookups, the index of one, and a stack slot with its arguments.
    unsafe {
        let lookup = &*all.add(index);
        lookup.table.value(&lookup.orders, slice::from_raw_parts(arguments, lookup.arguments))
    }
}

/// # Safety
/// `memory` holds both buffers, and the routine has checked that they do not overlap.
unsafe fn borrow<'a, const N: usize>(
    memory: *mut f64,
    target: Buffer,
    sources: [Buffer; N],
) -> (&'a mut [f64], [&'a [f64]; N]) {
    // SAFETY: as above.
    unsafe {
        let sources = sources.map(|source| slice::from_raw_parts(memory.add(source.range().start), source.size()));
        (slice::from_raw_parts_mut(memory.add(target.range().start), target.size()), sources)
    }
}

unsafe extern "C" fn product(step: &Product, memory: *mut f64) {
    fn view<'a>(values: &'a [f64], Shaped { rows, columns, transposed, .. }: Shaped) -> View<'a> {
        let view = if transposed { View::from_row_major_slice } else { View::from_column_major_slice };
        view(values, rows, columns)
    }
    // SAFETY: `Compiled::run` has checked the memory's length.
    let (target, [left, right]) = unsafe { borrow(memory, step.target.buffer, [step.left.buffer, step.right.buffer]) };
    let view_mut =
        if step.target.transposed { ViewMut::from_row_major_slice_mut } else { ViewMut::from_column_major_slice_mut };
    let target = view_mut(target, step.target.rows, step.target.columns);
    linalg::multiply_into(target, step.mode == Mode::Add, view(left, step.left), view(right, step.right), 1.0);
    clear_wide_registers();
}

unsafe extern "C" fn apply(step: &Apply, memory: *mut f64) {
    // SAFETY: `Compiled::run` has checked the memory's length.
    let (target, [source]) = unsafe { borrow(memory, step.target, [step.source]) };
    step.operator.apply(source, target, step.transposed, step.mode == Mode::Add);
    clear_wide_registers();
}

/// faer's products leave the upper halves of the vector registers in use, and Cranelift mixes old and new
/// encodings of vector moves. Together they made kernels some thirty times slower on an AMD EPYC.
pub fn clear_wide_registers() {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx") {
        // SAFETY: the processor has the instruction.
        unsafe { std::arch::x86_64::_mm256_zeroupper() }
    }
}
