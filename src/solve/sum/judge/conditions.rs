//! Whether each axis has as many conditions as the equations need.

use crate::diagnostic::Diagnostic;
use crate::loss::sum::{Factor, Monomial, Where};
use crate::problem::Equation;
use crate::solve::conditions;
use crate::solve::sum::setup::{Mesh, Separated, Setup};

/// An integral over an axis counts as a condition on it.
pub fn missing_condition(setup: &Setup, mesh: &Mesh) -> Option<Diagnostic> {
    let Setup { problem, formulation, .. } = setup;
    (0..problem.axes.len()).find_map(|axis| {
        let orders: Vec<usize> = (0..problem.fields.len()).map(|field| formulation.order(field, axis)).collect();
        let is_nonlocal = |monomial: &Monomial| {
            let mut readings = monomial.automaton.steps[axis].edges.iter().flat_map(|edge| &edge.letter.readings);
            readings.all(|reading| reading.place != Where::Here)
        };
        let pins = |(equation, Separated { monomials, .. }): &(&Equation, &Separated)| {
            equation.at.iter().any(|(held, _)| *held == axis)
                || (!monomials.is_empty() && monomials.iter().all(is_nonlocal))
        };
        let given = problem.equations.iter().zip(&formulation.equations).filter(pins).count();
        let highest = orders.iter().copied().max().unwrap_or(0);
        conditions::too_few(&problem.axes[axis], &orders, given).filter(|_| !may_need_fewer(setup, mesh, axis, highest))
    })
}

/// Whether the highest derivatives along an axis vanish at one of its ends, or carry a flow out of both.
fn may_need_fewer(setup: &Setup, mesh: &Mesh, axis: usize, highest: usize) -> bool {
    let own = &setup.problem.axes[axis];
    let is_leading =
        |factor: &&Factor| factor.site.at.is_none() && factor.readings.iter().any(|it| it.order == highest);
    let points = [own.low, own.high, own.low + 0.382 * own.length()];
    let values = |factor: &Factor| factor.data.map_or(vec![1.0; 3], |id| mesh.data[axis][id].at(&points));
    let leading: Vec<Vec<f64>> =
        setup.system.factors(axis).map(|(factor, _)| factor).filter(is_leading).map(values).collect();
    let vanish = |end: usize| leading.iter().all(|at| at[end].abs() <= 1e-10 * at[2].abs());
    vanish(0) || vanish(1) || (highest == 1 && leading.iter().all(|at| at[0] * at[1] < 0.0))
}
