//! The user's fields at one state: with their lifts, their pressure and their gauges.

use super::linear::Source;
use super::{System, Work};
use crate::basis::{AxisMap, Basis};
use crate::expr::Jet;
use crate::form::stepped::exponential::split::{Gauge, Operand};
use crate::linalg;
use crate::loss::grid::Arrays;
use num_complex::Complex64;

/// Each declared field, with an arc's coefficients across each wall.
pub struct Fields {
    pub series: Vec<Vec<Complex64>>,
    /// How far the data are from letting a singular equation have a solution, as a share of its terms.
    pub imbalance: f64,
}

impl System<'_> {
    /// If the system [`needs_rate`](System::needs_rate), the last one was found at this state.
    pub fn fields(&self, time: f64, state: &[Complex64]) -> Fields {
        let (split, mesh, work) = (self.split(), &self.mesh, &mut *self.work.borrow_mut());
        self.run(self.lifts.iter(), time, &[], work);
        let Work { outputs, expanded, .. } = &*work;
        let sources = self.given(time, if self.stokes.is_some() { expanded } else { state }, outputs).sources;
        let of_field = |(field, lift): (usize, &Option<usize>)| {
            let Operand::Value(variable) = split.operand(&Jet::of(field)) else { unreachable!("a field is no rate") };
            let (mut modes, map) = (vec![Complex64::ZERO; mesh.size], &self.reduction.variables[variable]);
            let is_pressure = self.write_pressure(variable, work, &mut modes).is_some();
            let (ends, lift) = (&split.variables[variable].ends, lift.map(|lift| &outputs[lift]));
            mesh.in_blocks(&mut modes, |first, block| {
                (!is_pressure).then(|| map.apply(sources, first, block));
                mesh.planes_to_series(block, ends);
                if let Some(lift) = lift {
                    let mut lift = lift[first..][..block.len()].to_vec();
                    mesh.planes_to_series(&mut lift, &Default::default());
                    block.iter_mut().zip(lift).for_each(|(all, part)| *all += part);
                }
            });
            modes
        };
        let imbalance = |mode: usize, terms: &[(Source, Complex64)]| {
            let terms = terms
                .iter()
                .filter(|it| it.1 != Complex64::ZERO)
                .map(|(source, factor)| (sources.get(*source), factor));
            let size: f64 = terms.clone().map(|(modes, factor)| factor.norm() * mesh.mean_square(modes).sqrt()).sum();
            terms.map(|(modes, factor)| factor * modes[mode]).sum::<Complex64>().norm() / size
        };
        let inflow = split
            .flow
            .iter()
            .filter_map(|flow| flow.inflow)
            .map(|[it, _]| imbalance(0, &[(Source::Output(it), Complex64::ONE)]));
        let imbalances = self.reduction.balances.iter().map(|(mode, terms)| imbalance(*mode, terms)).chain(inflow);
        Fields {
            series: split.lifts.iter().enumerate().map(of_field).collect(),
            imbalance: imbalances.fold(0.0, f64::max),
        }
    }

    /// `None` if the variable is not the pressure of a flow between walls.
    fn write_pressure(&self, variable: usize, work: &Work, modes: &mut [Complex64]) -> Option<()> {
        let (stokes, flow) =
            self.stokes.as_ref().zip(self.split().flow.as_ref().filter(|flow| flow.pressure == variable))?;
        let mut accelerations = work.forces.clone();
        self.add_viscous(&work.expanded, &mut accelerations);
        if let Some([_, rate]) = flow.inflow {
            let falling: Vec<Complex64> =
                work.outputs[rate].iter().map(|value| -self.split().direction * value).collect();
            stokes.subtract(&falling, &mut accelerations);
        }
        stokes.pressure(&accelerations, flow.push, modes);
        Some(())
    }

    pub fn arrays(&self, time: f64, fields: &Fields) -> Arrays {
        let problem = self.method.statement.problem;
        let mut arrays = Arrays::zeros(problem, self.mesh.bases.clone());
        let ranges: Vec<_> = arrays.ranges().collect();
        for ((field, series), range) in problem.fields.iter().zip(&fields.series).zip(&ranges) {
            self.mesh.write_real(series, &field.axes, &mut arrays.values[range.clone()]);
        }
        for Gauge { field, at, value } in &self.split().gauges {
            let (mut shape, mut reading, mut of_one) = (arrays.shape(*field), arrays.field(*field).to_vec(), 1.0);
            for &axis in problem.fields[*field].axes.iter().filter(|&&axis| axis != self.split().time) {
                let place = at.iter().find(|held| held.0 == axis).map(|held| held.1);
                let basis = &arrays.bases[axis];
                reading = place
                    .map_or_else(|| mean(basis), |x| AxisMap::at_point(basis, x, 0))
                    .along(axis, &mut shape, &reading);
                of_one *= place.map_or(basis.length(), |_| 1.0);
            }
            let wanted = problem.data_at(&self.split().graph.evaluator(*value), &vec![time; problem.axes.len()]);
            arrays.values[ranges[*field].start] += wanted / of_one - reading[0];
        }
        arrays
    }
}

fn mean(basis: &Basis) -> AxisMap {
    let rule = basis.rule(|piece| if piece.is_periodic() { 0 } else { piece.degree });
    match basis.pieces[0].is_periodic() {
        true => linalg::column(&basis.one()).transpose().to_owned().into(),
        false => {
            linalg::multiply(linalg::column(&rule.weights).transpose(), basis.values(&rule.nodes, 0).as_ref()).into()
        }
    }
}
