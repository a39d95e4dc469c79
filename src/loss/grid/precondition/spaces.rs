//! How smooth each field is across the cuts of each axis.

use crate::basis::Space;
use crate::expr::{AxisId, FieldId};
use crate::loss::grid::Arrays;

pub struct Spaces(Vec<Vec<Space>>);

impl Spaces {
    pub fn new(arrays: &Arrays, space: impl Fn(FieldId, AxisId) -> Space) -> Self {
        Self(
            (0..arrays.fields())
                .map(|field| (0..arrays.bases.len()).map(|axis| space(field, axis)).collect())
                .collect(),
        )
    }

    /// It means nothing along an axis that the field lacks.
    pub fn of(&self, field: FieldId, axis: AxisId) -> &Space {
        &self.0[field][axis]
    }

    /// Closes the gaps at all cuts, in coefficients laid out like `arrays`.
    pub fn join(&self, arrays: &Arrays, coefficients: &mut [f64]) {
        for (field, spaces) in self.0.iter().enumerate() {
            let shape = arrays.shape(field);
            for (axis, space) in spaces.iter().enumerate().filter(|(axis, _)| arrays.has(field, *axis)) {
                space.join(shape[..axis].iter().product(), &mut coefficients[arrays.range(field)]);
            }
        }
    }
}
