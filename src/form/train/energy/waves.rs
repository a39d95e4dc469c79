//! A mesh that lacks the Hessian's unstable waves takes a saddle for a minimum.

use super::Newton;
use crate::basis::Basis;
use crate::diagnostic::Diagnostic;
use crate::form::train::setup;
use crate::loss::train::Role;
use crate::symbol::{self, Unstable};

impl Newton<'_, '_> {
    /// The waves along which the Lagrangian may fall from the present fields.
    pub(super) fn unstable_waves(&self) -> Result<Unstable, Diagnostic> {
        let Some(lagrangian) = self.energy.expr else { return Ok(Unstable::default()) };
        let (formulation, mut trains) = (&self.ansatz.statement.formulation, self.fields.clone());
        for (constraint, multiplier) in self.energy.constraints.iter().zip(self.multiplier_series()) {
            trains.resize(formulation.field(Role::Helper(constraint.multiplier)), self.ansatz.zero());
            trains.push(multiplier);
        }
        let (problem, solution) = (&formulation.problem, setup::solution(&self.ansatz.assembly.lines, &trains, None));
        symbol::unstable_waves(formulation.graph.clone(), problem, lagrangian, self.fields.len(), &solution)
    }

    /// Whether this level holds the waves. It is a fault if no level can.
    pub(super) fn holds(&self, waves: &Unstable) -> Result<bool, Diagnostic> {
        let bases: Vec<Basis> = self.ansatz.assembly.lines.iter().map(|line| line.basis.clone()).collect();
        let needed = waves.held(&bases);
        if let Some(axis) = setup::too_fine(&needed, 1).filter(|&axis| needed[axis] != bases[axis]) {
            let name = &self.ansatz.statement.formulation.problem.axes[axis].name;
            let message = format!("the objective may fall along more waves in `{name}` than a mesh can hold");
            return Err(Diagnostic::new(message).at(self.energy.span).hint("solve on a shorter range"));
        }
        Ok(needed == bases)
    }
}
