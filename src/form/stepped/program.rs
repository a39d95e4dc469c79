//! What `compile` gives for a problem that is stepped.

use crate::form::Program;
use crate::model::Solution;
use crate::program::Routine;

/// Shows the stepper's split and kernels. A stepper has no loss, so callers with their own optimiser get that of
/// least squares over space and time.
pub struct Stepping {
    pub account: String,
    pub routine: Routine,
    pub loss: Box<dyn Program>,
}

impl Program for Stepping {
    fn terms(&self) -> String {
        self.account.clone()
    }

    fn account(&self) -> String {
        let parameters = self.loss.parameters();
        format!(
            "{}\n`--optimizer newton` shows the loss over space and time, with {parameters} parameters\n",
            self.account
        )
    }

    fn routine(&self) -> &Routine {
        &self.routine
    }

    fn parameters(&self) -> usize {
        self.loss.parameters()
    }

    fn start(&self) -> Vec<f64> {
        self.loss.start()
    }

    fn value_and_gradient(&mut self, parameters: &[f64], gradient: &mut [f64]) -> f64 {
        self.loss.value_and_gradient(parameters, gradient)
    }

    fn solution(&self, parameters: &[f64]) -> Solution {
        self.loss.solution(parameters)
    }
}
