//! The whole test suite, as one binary so that it links once.

mod basis;
mod data;
mod errors;
mod jit;
mod language;
mod support;
mod tensor;
