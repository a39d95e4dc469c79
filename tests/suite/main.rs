//! The whole test suite, as one binary so that it links once.

mod basis;
mod commands;
mod cross;
mod data;
mod diagnoses;
mod errors;
mod fit;
mod generated;
mod generator;
mod handmade;
mod jit;
mod joins;
mod kinds;
mod language;
mod manual;
mod model_file;
mod project;
mod query;
mod readings;
mod rewrite;
mod solve_command;
mod sum_loss;
mod support;
mod tensor;
mod train;
mod variational;
