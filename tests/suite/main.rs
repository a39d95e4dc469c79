//! The whole test suite, as one binary so that it links once.

mod basis;
mod tensor;
mod jit;
