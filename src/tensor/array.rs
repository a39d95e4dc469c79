//! A whole array of plain numbers.

use super::{Core, Lines, Train};
use crate::linalg::View;

/// The first axis runs fastest.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub sizes: Vec<usize>,
    pub values: Vec<f64>,
}

impl Array {
    pub fn zeros(sizes: Vec<usize>) -> Self {
        Self { values: vec![0.0; sizes.iter().product()], sizes }
    }

    pub fn lines(&self) -> Lines<'_> {
        Lines::plain(&self.sizes, &self.values)
    }

    /// How many entries in a row share an index on this axis.
    pub fn stride(&self, axis: usize) -> usize {
        self.sizes[..axis].iter().product()
    }

    /// The same entries, with this axis as the middle index.
    pub fn around(self, axis: usize) -> Core {
        let (left, right) = (self.stride(axis), self.sizes[axis + 1..].iter().product());
        Core { left, size: self.sizes[axis], right, values: self.values }
    }

    /// `matrix` applied along one axis.
    pub fn map_axis(self, axis: usize, matrix: View) -> Self {
        let mut sizes = self.sizes.clone();
        sizes[axis] = matrix.nrows();
        Self { sizes, values: self.around(axis).map(matrix).values }
    }

    /// The same array with its axes in the opposite order.
    pub fn reversed(self) -> Self {
        let sizes: Vec<usize> = self.sizes.iter().rev().copied().collect();
        let long: Vec<usize> = (0..sizes.len()).filter(|&axis| self.sizes[axis] > 1).collect();
        let [first, ref between @ .., last] = long[..] else { return Self { sizes, values: self.values } };
        // Each plane of the first axis and the last is transposed. These are its starts in the source and the target.
        let new_stride = |axis: usize| self.sizes[axis + 1..].iter().product::<usize>();
        let planes = between.iter().fold(vec![(0, 0)], |planes, &axis| {
            let (old, new) = (self.stride(axis), new_stride(axis));
            let moved = |k: usize| planes.iter().map(move |&(from, to)| (from + k * old, to + k * new));
            (0..self.sizes[axis]).flat_map(moved).collect()
        });
        let (mut all, old, new) = (Self::zeros(sizes), self.stride(last), new_stride(first));
        for (from, to) in planes {
            for k in 0..self.sizes[first] {
                let sources = self.values[from + k..].iter().step_by(old);
                all.values[to + k * new..][..self.sizes[last]].iter_mut().zip(sources).for_each(|(a, b)| *a = *b);
            }
        }
        all
    }
}

impl From<Array> for Train {
    /// With no SVD: one core holds the entries, and the others only pass their indices on to it.
    fn from(array: Array) -> Self {
        let sizes = array.sizes.clone();
        let before = |axis: usize| sizes[..axis].iter().product::<usize>();
        let after = |axis: usize| sizes[axis + 1..].iter().product::<usize>();
        // The ranks on both sides of this axis are then the least that a full array can have.
        let full =
            (0..sizes.len()).find(|&axis| before(axis + 1) >= after(axis)).expect("nothing follows the last axis");
        let earlier = |axis: usize| {
            let left = before(axis);
            Core::from_fn(left, sizes[axis], before(axis + 1), |a, k, b| f64::from(b == a + left * k))
        };
        let later = |axis: usize| {
            Core::from_fn(after(axis - 1), sizes[axis], after(axis), |a, k, b| f64::from(a == k + sizes[axis] * b))
        };
        Self {
            cores: (0..full)
                .map(earlier)
                .chain([array.around(full)])
                .chain((full + 1..sizes.len()).map(later))
                .collect(),
        }
    }
}
