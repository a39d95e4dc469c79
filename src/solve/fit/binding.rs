//! The equations that involve only sought fields, such as `k = 1 at x = 0`.

use super::parameters::Parameters;
use crate::basis::Basis;
use crate::form::grid::system::{Role, System};
use crate::linalg::{self, Matrix};
use crate::loss::grid::{Arrays, Block, GridLoss, Nodes};

/// A column for a step in each parameter, then the change that the equations ask for. Each equation's columns
/// have norm 1 together.
pub fn linearized(systems: &[System], parameters: &Parameters) -> Matrix {
    let mut columns = vec![Vec::new(); parameters.modes.len() + 1];
    for system in systems.iter().filter(|system| !system.problem.equations.is_empty()) {
        // An arc of this degree holds the polynomials to rounding error.
        let raised = |(basis, highest): (Basis, usize)| basis.at_least(|_| highest + 8);
        let bases: Vec<Basis> = system.first_bases().into_iter().zip(parameters.highest()).map(raised).collect();
        let mut arrays = Arrays::zeros(system.problem, bases);
        parameters.impose(&mut arrays);
        for row in system.rows.iter().filter(|row| !matches!(row.role, Role::Carried { .. })) {
            let nodes = arrays.bases.iter().map(|basis| Nodes::new(basis.clone(), 1.0)).collect();
            let mut loss = GridLoss::new(system.problem, &[Block::from(&row.patch)], &arrays, nodes);
            loss.linearize(&arrays.values);
            let wanted = loss.residual().iter().map(|value| -value).collect();
            let mut own: Vec<Vec<f64>> =
                parameters.drives(&arrays).map(|drive| loss.tangent(&drive).to_vec()).collect();
            let size = Some(linalg::norm(&own.concat())).filter(|size| size.is_normal()).unwrap_or(1.0);
            own.push(wanted);
            columns.iter_mut().zip(own).for_each(|(column, own)| column.extend(own.iter().map(|value| value / size)));
        }
    }
    Matrix::from_fn(columns[0].len(), columns.len(), |row, column| columns[column][row])
}
