//! A compiled loss, for callers who bring their own optimiser or want to read it.

use crate::model::Solution;
use crate::program::Routine;

pub trait Program {
    /// The separated terms of every equation.
    fn terms(&self) -> String;

    /// What was built, for a person to read.
    fn account(&self) -> String;

    /// The steps that give the loss and its gradient.
    fn routine(&self) -> &Routine;

    fn parameters(&self) -> usize;

    /// Random smooth parameters, by the options' seed.
    fn start(&self) -> Vec<f64>;

    /// The loss. Both slices have [`Program::parameters`] entries.
    fn value_and_gradient(&mut self, parameters: &[f64], gradient: &mut [f64]) -> f64;

    /// The fields that the parameters stand for.
    fn solution(&self, parameters: &[f64]) -> Solution;
}
