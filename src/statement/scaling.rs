//! The sizes of the fields and the weights of the blocks, so that units do not matter.
//!
//! A form measures how strongly each block answers a smooth wave in each field. Divided by the size of its terms
//! for waves as large as the fields, a residual is about the relative error that it causes.

use crate::expr::FieldId;
use crate::problem::{FieldKind, Problem};

/// A field under this share of the size that would balance the others is solved to that share's accuracy. It stays
/// above the noise that the others' errors put into it at the accuracy of a first mesh.
const NEGLIGIBLE: f64 = 1e-3;

/// For each block, the size of each of its terms for a wave of size 1 in that term's field.
pub struct Gains(pub Vec<Vec<(FieldId, f64)>>);

impl Gains {
    /// The size of a block's terms for fields of these sizes.
    pub fn size(&self, block: usize, size: impl Fn(FieldId) -> f64) -> f64 {
        self.0[block].iter().map(|&(field, gain)| gain * size(field)).sum()
    }

    /// The factor that makes a block's terms 1; or its `residual`, if no field moves it.
    pub fn weight(&self, block: usize, sizes: &[f64], residual: impl FnOnce() -> f64) -> f64 {
        let size = Some(self.size(block, |field| sizes[field])).filter(|size| size.is_normal());
        size.or_else(|| Some(residual()).filter(|size| size.is_normal())).map_or(1.0, f64::recip)
    }

    /// The sizes at which a field's terms would match `rest` in each block that has both.
    fn matching(&self, field: FieldId, rest: impl Fn(usize) -> f64) -> impl Iterator<Item = f64> {
        let own = (0..self.0.len()).map(move |block| (block, self.size(block, |other| f64::from(other == field))));
        own.filter(|(_, own)| *own > 0.0).map(move |(block, own)| rest(block) / own).filter(|size| size.is_normal())
    }

    /// The least size at which a field balances the others in some block, or else 0.
    fn balancing(&self, field: FieldId, sizes: &[f64]) -> f64 {
        let others = |block| self.size(block, |other| if other == field { 0.0 } else { sizes[other] });
        self.matching(field, others).reduce(f64::min).unwrap_or(0.0)
    }

    /// Positive sizes for all fields: their own `norms`; or where those are zero, what the blocks' `residuals` would
    /// make of them; or else what balances the others. `overall` are the gains for waves as long as the whole box.
    pub fn sizes(
        &self,
        problem: &Problem,
        norms: Vec<f64>,
        residuals: impl Fn(usize) -> f64,
        overall: &Self,
    ) -> Vec<f64> {
        let norms = shared_by_parts(problem, norms);
        let size = |(field, &norm): (FieldId, &f64)| {
            let size = if norm == 0.0 { self.matching(field, &residuals).fold(0.0, f64::max) } else { norm };
            if size > 0.0 { size.max(NEGLIGIBLE * overall.balancing(field, &norms)) } else { 0.0 }
        };
        let mut sizes: Vec<f64> = norms.iter().enumerate().map(size).collect();
        while let Some(last) = sizes.iter().rposition(|size| *size == 0.0) {
            let mut unknown = (0..sizes.len()).filter(|&field| sizes[field] == 0.0);
            let found =
                unknown.find_map(|field| Some((field, overall.balancing(field, &sizes))).filter(|it| it.1 > 0.0));
            let (field, size) = found.unwrap_or((last, 1.0));
            sizes[field] = size;
        }
        sizes
    }
}

/// The same sizes, but that the two parts of a complex field share one.
pub fn shared_by_parts(problem: &Problem, mut sizes: Vec<f64>) -> Vec<f64> {
    for field in (0..sizes.len()).filter(|&field| problem.fields[field].kind == FieldKind::RealPart) {
        let both = sizes[field].hypot(sizes[field + 1]);
        sizes[field..field + 2].fill(both);
    }
    sizes
}
