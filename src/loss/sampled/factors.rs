//! The parameters of a low-rank model: one-axis factors, of a plain sum or of a train alike.

use crate::basis::Basis;
use crate::expr::{AxisId, FieldId};
use crate::linalg::Matrix;
use crate::model::State;
use crate::tensor::Tensor;

/// The functions that factors are made of.
#[derive(Clone)]
pub struct Functions {
    pub bases: Vec<Basis>,
    /// By field and then by axis, the basis's coefficients (rows) of each function (columns).
    pub spaces: Vec<Vec<Matrix>>,
}

impl Functions {
    /// The model whose factors are these combinations of the functions.
    pub fn state(&self, fields: &[Tensor]) -> State {
        let in_bases = |(field, spaces): (&Tensor, &Vec<Matrix>)| {
            spaces.iter().enumerate().fold(field.clone(), |field, (axis, space)| field.map_axis(axis, space.as_ref()))
        };
        State { bases: self.bases.clone(), fields: fields.iter().zip(&self.spaces).map(in_bases).collect() }
    }
}

/// One field's factors on one axis. Each leads from a state before the axis to a state after it, and the field
/// is the sum, over all paths, of their products.
pub struct Link {
    pub ends: Vec<(usize, usize)>,
    /// A column for each factor.
    pub coefficients: Matrix,
}

impl Link {
    pub fn of(field: &Tensor, axis: AxisId) -> Link {
        match field {
            Tensor::Sum(sum) => {
                let state = |bond: usize, term: usize| if bond == 0 || bond == sum.factors.len() { 0 } else { term };
                let ends = (0..sum.rank()).map(|term| (state(axis, term), state(axis + 1, term))).collect();
                Link { ends, coefficients: sum.factors[axis].clone() }
            }
            Tensor::Train(train) => {
                let core = &train.cores[axis];
                let ends: Vec<_> = (0..core.left * core.right).map(|it| (it % core.left, it / core.left)).collect();
                let coefficients = Matrix::from_fn(core.size, ends.len(), |k, it| core.at(ends[it].0, k, ends[it].1));
                Link { ends, coefficients }
            }
            Tensor::Packed(_) => unreachable!("parameters are factors"),
        }
    }
}

/// A run of parameters: the coefficients of one field's factors on one axis, factor after factor.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub field: FieldId,
    pub axis: AxisId,
    /// The factors before this one are held fixed.
    pub first: usize,
    pub factors: usize,
    pub functions: usize,
}

impl Run {
    /// The parameters on these axes, from each field's factor `first(field)` on.
    pub fn all(fields: &[Tensor], axes: &[AxisId], first: impl Fn(FieldId) -> usize) -> Vec<Run> {
        let run = |field: FieldId, axis: AxisId| {
            let (functions, all) = Link::of(&fields[field], axis).coefficients.shape();
            Run { field, axis, first: first(field), factors: all - first(field), functions }
        };
        let runs = (0..fields.len()).flat_map(|field| axes.iter().map(move |&axis| (field, axis)));
        runs.map(|(field, axis)| run(field, axis)).filter(|run| run.factors > 0).collect()
    }

    pub fn parameters(runs: &[Run]) -> usize {
        runs.iter().map(|run| run.factors * run.functions).sum()
    }

    /// The fields with `scale * step` added to the runs' parameters.
    pub fn moved(runs: &[Run], fields: &[Tensor], scale: f64, step: &[f64]) -> Vec<Tensor> {
        let (mut fields, mut step) = (fields.to_vec(), step.iter());
        for run in runs {
            let places = (run.first..run.first + run.factors).flat_map(|it| (0..run.functions).map(move |k| (k, it)));
            for ((k, factor), change) in places.zip(&mut step) {
                *match &mut fields[run.field] {
                    Tensor::Sum(sum) => &mut sum.factors[run.axis][(k, factor)],
                    Tensor::Train(train) => {
                        let core = &mut train.cores[run.axis];
                        core.at_mut(factor % core.left, k, factor / core.left)
                    }
                    Tensor::Packed(_) => unreachable!("parameters are factors"),
                } += scale * change;
            }
        }
        fields
    }
}
