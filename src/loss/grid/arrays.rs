//! The whole coefficient array of every field.

use crate::basis::{AxisMap, Basis, Piece, Spectrum};
use crate::expr::{AxisId, FieldId};
use crate::linalg::{Extremes, Matrix};
use crate::model::State;
use crate::problem::Problem;
use crate::tensor::Tensor;
use std::ops::Range;
use std::sync::Arc;

/// Field after field, each with its first axis fastest and one entry along an axis that it lacks.
#[derive(Clone, Debug)]
pub struct Arrays {
    pub bases: Vec<Basis>,
    pub values: Vec<f64>,
    /// The axes of each field.
    axes: Arc<[Vec<AxisId>]>,
}

impl Arrays {
    pub fn zeros(problem: &Problem, bases: Vec<Basis>) -> Self {
        let axes = problem.fields.iter().map(|field| field.axes.clone()).collect();
        let mut arrays = Self { bases, values: Vec::new(), axes };
        arrays.values = vec![0.0; arrays.range(arrays.fields() - 1).end];
        arrays
    }

    pub fn fields(&self) -> usize {
        self.axes.len()
    }

    pub fn has(&self, field: FieldId, axis: AxisId) -> bool {
        self.axes[field].contains(&axis)
    }

    pub fn shape(&self, field: FieldId) -> Vec<usize> {
        self.bases
            .iter()
            .enumerate()
            .map(|(axis, basis)| if self.has(field, axis) { basis.size() } else { 1 })
            .collect()
    }

    /// Where each field's coefficients are.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.axes.iter().scan(0, |end, axes| {
            let start = *end;
            *end += axes.iter().map(|&axis| self.bases[axis].size()).product::<usize>();
            Some(start..*end)
        })
    }

    pub fn range(&self, field: FieldId) -> Range<usize> {
        self.ranges().nth(field).expect("it is a field")
    }

    pub fn field(&self, field: FieldId) -> &[f64] {
        &self.values[self.range(field)]
    }

    /// The same functions, as nearly as other bases hold them.
    pub fn transferred(&self, bases: &[Basis]) -> Self {
        let changed = (0..bases.len()).filter(|&axis| bases[axis] != self.bases[axis]);
        changed.fold(self.clone(), |arrays, axis| {
            arrays.mapped(axis, &AxisMap::transfer(&self.bases[axis], &bases[axis]), bases[axis].clone())
        })
    }

    /// One derivative along `axis` at the point `x`, as functions that are constant along that axis.
    pub fn trace(&self, axis: AxisId, x: f64, order: usize) -> Self {
        let basis = &self.bases[axis];
        self.mapped(axis, &AxisMap::at_point(basis, x, order), Piece::arc(basis.low(), basis.high(), 0).into())
    }

    /// Extends a trace, unchanged, along the given basis.
    pub fn extended(&self, axis: AxisId, basis: Basis) -> Self {
        let one = basis.one();
        self.mapped(axis, &Matrix::from_fn(one.len(), 1, |k, _| one[k]).into(), basis)
    }

    /// Carries the first `trusted` functions of an axis's one piece on into the next, from their shared end `x`.
    /// The others stay as they are there.
    pub fn continued(&self, axis: AxisId, next: Piece, x: f64, trusted: usize) -> Self {
        let last = self.bases[axis].pieces[0];
        let nodes: Vec<f64> = next.rule(2 * next.degree).nodes.iter().map(|&z| last.local(next.global(z))).collect();
        let (values, end) = (last.values(&nodes, 0), last.values(&[last.local(x)], 0));
        let change = |i: usize, k: usize| if k < trusted { values[(i, k)] - end[(0, k)] } else { 0.0 };
        let mut matrix = next.interpolate(Matrix::from_fn(next.size(), last.size(), change).as_ref());
        (0..last.size()).for_each(|k| matrix[(0, k)] += end[(0, k)]);
        self.mapped(axis, &matrix.into(), next.into())
    }

    fn mapped(&self, axis: AxisId, map: &AxisMap, basis: Basis) -> Self {
        let mut values = Vec::new();
        for (field, range) in self.ranges().enumerate() {
            match self.has(field, axis) {
                true => values.extend(map.along(axis, &mut self.shape(field), &self.values[range])),
                false => values.extend(&self.values[range]),
            }
        }
        let mut bases = self.bases.clone();
        bases[axis] = basis;
        Self { bases, values, axes: self.axes.clone() }
    }

    /// The factors on one field's coefficients that make their norm about its root mean square.
    pub fn metric(&self, field: FieldId) -> Vec<f64> {
        outer_product(self.axes[field].iter().map(|&axis| self.bases[axis].metric()))
    }

    /// About the root mean square of a field.
    pub fn size(&self, field: FieldId) -> f64 {
        let weighted: Vec<f64> = self.metric(field).iter().zip(self.field(field)).map(|(m, c)| m * c).collect();
        crate::linalg::norm(&weighted)
    }

    /// The spectrum of each piece of an axis, for fields of these sizes.
    pub fn spectra(&self, scales: &[f64], axis: AxisId) -> Vec<Spectrum> {
        let of_field = |field: FieldId| {
            let weighted = |(factor, value): (f64, &f64)| factor * value / scales[field];
            let values: Vec<f64> = self.metric(field).into_iter().zip(self.field(field)).map(weighted).collect();
            (self.shape(field)[..axis].iter().product(), values)
        };
        Spectrum::of(&self.bases[axis], (0..self.fields()).filter(|&field| self.has(field, axis)).map(of_field))
    }

    /// A field's largest absolute value at its own nodes, and where on its axes that is.
    pub fn peak(&self, field: FieldId) -> (f64, Vec<(AxisId, f64)>) {
        let (mut shape, degree) = (self.shape(field), |piece: &Piece| 2 * piece.degree);
        let values = self.axes[field].iter().fold(self.field(field).to_vec(), |values, &axis| {
            AxisMap::at_nodes(&self.bases[axis], degree, 0).along(axis, &mut shape, &values)
        });
        let node = (0..values.len()).argmax(|&node| values[node].abs()).unwrap_or(0);
        let coordinate = |&axis: &AxisId| {
            (axis, self.bases[axis].rule(degree).nodes[node / shape[..axis].iter().product::<usize>() % shape[axis]])
        };
        (values[node].abs(), self.axes[field].iter().map(coordinate).collect())
    }

    /// The low-rank form, to a relative tolerance.
    pub fn compressed(&self, tolerance: f64) -> State {
        let compress = |field: FieldId| {
            let tensor = Tensor::from_dense(self.field(field), &self.shape(field), tolerance);
            (0..self.bases.len()).filter(|&axis| !self.has(field, axis)).fold(tensor, |tensor, axis| {
                let one = self.bases[axis].one();
                tensor.map_axis(axis, Matrix::from_fn(one.len(), 1, |k, _| one[k]).as_ref())
            })
        };
        State { bases: self.bases.clone(), fields: (0..self.fields()).map(compress).collect() }
    }
}

/// The array of all products of one entry from each vector, with the first vector's index fastest.
pub fn outer_product(vectors: impl IntoIterator<Item = Vec<f64>>) -> Vec<f64> {
    vectors.into_iter().fold(vec![1.0], |inner, vector| {
        let mut all = Vec::with_capacity(inner.len() * vector.len());
        vector.iter().for_each(|factor| all.extend(inner.iter().map(|value| factor * value)));
        all
    })
}

/// Repeats an array along the axes where its shape is 1 and the wanted one is not.
pub fn spread(mut values: Vec<f64>, shape: &[usize], wanted: &[usize]) -> Vec<f64> {
    for axis in (0..shape.len()).filter(|&axis| shape[axis] != wanted[axis]) {
        let mut all = Vec::with_capacity(values.len() * wanted[axis]);
        for line in values.chunks_exact(wanted[..axis].iter().product()) {
            (0..wanted[axis]).for_each(|_| all.extend_from_slice(line));
        }
        values = all;
    }
    values
}
