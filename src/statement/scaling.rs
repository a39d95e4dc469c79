//! The sizes of the fields and the weights of the blocks, so that units do not matter.
//!
//! A form measures how strongly each block answers a smooth wave in each field. Divided by the size of its terms
//! for waves as large as the fields, a residual is about the relative error that it causes.

use crate::expr::FieldId;
use crate::problem::{FieldKind, Problem};
use std::collections::BTreeSet;

/// A field under this share of the size that would balance the others is solved to that share's accuracy. It stays
/// above the noise that the others' errors put into it at the accuracy of a first mesh.
const NEGLIGIBLE: f64 = 1e-3;

/// For each block, the size of each of its terms for a wave of size 1 in that term's field.
pub struct Gains(pub Vec<Vec<(FieldId, f64)>>);

/// Blocks, each with the size of one field's terms in it.
type Column = Vec<(usize, f64)>;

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

    /// For each field, the blocks that it moves, and the size of its terms in each for a wave of size 1.
    fn by_field(&self, fields: usize) -> Vec<Column> {
        let mut columns = vec![Column::new(); fields];
        for (block, terms) in self.0.iter().enumerate() {
            for &(field, gain) in terms {
                match columns[field].last_mut() {
                    Some((last, own)) if *last == block => *own += gain,
                    _ => columns[field].push((block, gain)),
                }
            }
        }
        columns
    }

    /// The size of each block's terms.
    fn totals(&self, sizes: &[f64]) -> Vec<f64> {
        (0..self.0.len()).map(|block| self.size(block, |field| sizes[field])).collect()
    }

    /// The least size at which a field balances the others in some block, or else 0.
    fn balancing(&self, field: FieldId, column: &Column, sizes: &[f64], totals: &[f64]) -> f64 {
        // Subtracting would cancel only for a block's one dominant field, so a long block is seldom summed again.
        let others = |block: usize, own: f64| match own * sizes[field] <= totals[block] / 2.0 {
            true => totals[block] - own * sizes[field],
            false => self.size(block, |other| if other == field { 0.0 } else { sizes[other] }),
        };
        matching(column, others).reduce(f64::min).unwrap_or(0.0)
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
        let [own, columns] = [self, overall].map(|gains| gains.by_field(norms.len()));
        let totals = overall.totals(&norms);
        let size = |(field, &norm): (FieldId, &f64)| {
            let size =
                if norm == 0.0 { matching(&own[field], |block, _| residuals(block)).fold(0.0, f64::max) } else { norm };
            if size > 0.0 {
                size.max(NEGLIGIBLE * overall.balancing(field, &columns[field], &norms, &totals))
            } else {
                0.0
            }
        };
        let mut sizes: Vec<f64> = norms.iter().enumerate().map(size).collect();
        let mut unknown: BTreeSet<FieldId> = (0..sizes.len()).filter(|&field| sizes[field] == 0.0).collect();
        // A field that nothing balances is tried again only once another of its blocks has a size.
        let (mut untried, mut totals) = (unknown.clone(), overall.totals(&sizes));
        while let Some(&last) = unknown.last() {
            let balanced = |field| (field, overall.balancing(field, &columns[field], &sizes, &totals));
            let found = std::iter::from_fn(|| untried.pop_first()).map(balanced).find(|it| it.1 > 0.0);
            let (field, size) = found.unwrap_or((last, 1.0));
            sizes[field] = size;
            unknown.remove(&field);
            for &(block, own) in &columns[field] {
                if totals[block] == 0.0 {
                    untried.extend(overall.0[block].iter().map(|term| term.0).filter(|&other| sizes[other] == 0.0));
                }
                totals[block] += own * size;
            }
        }
        sizes
    }
}

/// The sizes at which a field's terms would match `rest` in each block that has both. `rest` is also told their size.
fn matching(column: &Column, rest: impl Fn(usize, f64) -> f64) -> impl Iterator<Item = f64> {
    let moved = column.iter().filter(|(_, own)| *own > 0.0);
    moved.map(move |&(block, own)| rest(block, own) / own).filter(|size| size.is_normal())
}

/// The same sizes, but that the two parts of a complex field share one.
pub fn shared_by_parts(problem: &Problem, mut sizes: Vec<f64>) -> Vec<f64> {
    for field in (0..sizes.len()).filter(|&field| problem.fields[field].kind == FieldKind::RealPart) {
        let both = sizes[field].hypot(sizes[field + 1]);
        sizes[field..field + 2].fill(both);
    }
    sizes
}
