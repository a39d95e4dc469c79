//! Routines and kernels to machine code, through Cranelift. All of the crate's `unsafe` is here.
//!
//! Sizes, addresses and constants reach the code through *frames* at run time, and code is cached by its content.
//! So compiling the same steps again, at another resolution or with other constants, costs almost nothing.

mod compiled;
mod emit;
mod engine;
mod evaluator;
mod frame;
mod host;
mod listing;

pub use compiled::Compiled;
pub use engine::functions_compiled;
pub use evaluator::{Evaluator, evaluate};
pub use listing::{assembly, clif};
