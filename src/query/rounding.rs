//! How large the rounding errors of the equations' data are beside the terms that must balance them.

use super::Result;
use super::distance::sizes;
use super::scale::Scales;
use crate::expr::{AxisId, Expr, Graph};
use crate::model::Solution;
use crate::problem::Problem;

/// The error of a formula for data, in units of the last place. A generated problem has shown 2.4.
const DATA_ROUNDINGS: f64 = 4.0;

/// How many times the rounding errors of the data in expanded residuals exceed those of their terms in the longest waves.
pub fn forcing(
    problem: &Problem,
    graph: &Graph,
    inside: impl Iterator<Item = Expr>,
    solution: &Solution,
) -> Result<f64> {
    let mut scales = Scales::new(problem, graph, sizes(problem, solution)?);
    scales.wavenumbers.iter_mut().for_each(|wavenumber| *wavenumber *= std::f64::consts::PI);
    let ratios = inside.map(|residual| scales.data_over_terms(residual)).filter(|it| it.is_finite());
    // What exceeds the terms must cancel, and a formula rounds several times.
    Ok(1.0 + DATA_ROUNDINGS * (ratios.fold(1.0, f64::max) - 1.0))
}

/// The size of the data in expanded residuals over that of their terms with a derivative in `time`. Where nothing
/// restores a field, those alone take up an error in the data's mean.
pub fn drift(
    problem: &Problem,
    graph: &Graph,
    inside: impl Iterator<Item = Expr>,
    solution: &Solution,
    time: AxisId,
) -> Result<f64> {
    let sizes = sizes(problem, solution)?;
    let [data, all, mut steady] =
        [vec![0.0; sizes.len()], sizes.clone(), sizes].map(|sizes| Scales::new(problem, graph, sizes));
    steady.wavenumbers[time] = 0.0;
    let ratios = inside.map(|residual| data.of(residual) / (all.of(residual) - steady.of(residual)));
    Ok(ratios.filter(|ratio| ratio.is_finite()).fold(0.0, f64::max))
}
