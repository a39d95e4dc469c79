//! A whole array, packed or plain, read in parts that fit the cache. No work is spent on the zeros that end its lines.

use super::{Array, packed};
use crate::linalg::{self, Matrix, View, ViewMut};
use std::ops::Range;

/// The lines run along the first axis. A *sheet* is the matrix of the first two.
pub struct Lines<'a> {
    sizes: &'a [usize],
    store: Store<'a>,
}

enum Store<'a> {
    Packed { lines: Vec<&'a [u8]>, quantum: f64 },
    Plain(&'a [f64]),
}

impl<'a> Lines<'a> {
    pub(super) fn packed(sizes: &'a [usize], lines: Vec<&'a [u8]>, quantum: f64) -> Self {
        Self { sizes, store: Store::Packed { lines, quantum } }
    }

    pub(super) fn plain(sizes: &'a [usize], values: &'a [f64]) -> Self {
        Self { sizes, store: Store::Plain(values) }
    }

    pub fn sizes(&self) -> &[usize] {
        self.sizes
    }

    /// The entries with an index in each axis's range. Beyond the array they are zero.
    pub fn part(&self, ranges: &[Range<usize>]) -> Array {
        let mut part = Array::zeros(ranges.iter().map(Range::len).collect());
        for (line, target) in self.within(ranges).into_iter().zip(part.values.chunks_mut(ranges[0].len())) {
            line.inspect(|&line| self.write(line, target));
        }
        part
    }

    /// How many entries of a part along the first axis are not followed by zeros alone.
    pub fn reach(&self, ranges: &[Range<usize>]) -> usize {
        self.within(ranges).into_iter().flatten().map(|line| self.length(line)).max().unwrap_or(0)
    }

    /// The array with a matrix applied along some axes. Beyond the first two, each has one row.
    pub fn reduced(&self, matrices: &[Option<Matrix>]) -> Array {
        let matrix = |axis: usize| matrices.get(axis).and_then(Option::as_ref);
        let size = |axis: usize| matrix(axis).map_or(self.size(axis), Matrix::nrows);
        let mut all = Array::zeros((0..self.sizes.len()).map(size).collect());
        let (rows, columns, mut buffer) = (size(0), size(1), Vec::new());
        for index in 0..self.sheets() {
            let (mut factor, mut start, mut stride) = (1.0, 0, rows * columns);
            for (axis, k) in self.place(index) {
                match matrix(axis) {
                    Some(row) => factor *= row[(0, k)],
                    None => (start, stride) = (start + k * stride, stride * self.sizes[axis]),
                }
            }
            let Some(sheet) = (factor != 0.0).then(|| self.sheet(index, &mut buffer)).flatten() else { continue };
            let target =
                ViewMut::from_column_major_slice_mut(&mut all.values[start..][..rows * columns], rows, columns);
            let left = matrix(0).map(|it| it.subcols(0, sheet.nrows()));
            add_mapped(target, factor, left, sheet, matrix(1).map(|it| it.subcols(0, sheet.ncols()).transpose()));
        }
        all
    }

    /// For each row, the sum of the entries times that row of each axis's matrix.
    pub fn contracted(&self, matrices: &[Matrix]) -> Vec<f64> {
        let count = matrices[0].nrows();
        let (mut all, mut buffer) = (vec![0.0; count], Vec::new());
        let (mut along_first, ones) = (Matrix::zeros(count, self.size(1)), Matrix::ones(count, 1));
        for index in 0..self.sheets() {
            let Some(sheet) = self.sheet(index, &mut buffer) else { continue };
            let first = matrices[0].subcols(0, sheet.nrows());
            linalg::multiply_into(along_first.subcols_mut(0, sheet.ncols()), false, first, sheet, 1.0);
            let (mut sums, second) = (vec![0.0; count], matrices.get(1).unwrap_or(&ones));
            (0..sheet.ncols())
                .for_each(|k| linalg::add_product(&mut sums, along_first.col_as_slice(k), second.col_as_slice(k)));
            for (axis, k) in self.place(index) {
                sums.iter_mut().zip(matrices[axis].col_as_slice(k)).for_each(|(sum, factor)| *sum *= factor);
            }
            linalg::add_scaled(&mut all, 1.0, &sums);
        }
        all
    }

    fn size(&self, axis: usize) -> usize {
        self.sizes.get(axis).copied().unwrap_or(1)
    }

    fn sheets(&self) -> usize {
        self.sizes.iter().skip(2).product()
    }

    /// A sheet's index on each further axis.
    fn place(&self, sheet: usize) -> impl Iterator<Item = (usize, usize)> {
        let split = |rest: &mut usize, (axis, size): (usize, &usize)| {
            Some((axis, std::mem::replace(rest, *rest / size) % size))
        };
        self.sizes.iter().enumerate().skip(2).scan(sheet, split)
    }

    /// A sheet without its last rows and columns of zeros, unless that leaves nothing.
    fn sheet<'b>(&'b self, index: usize, buffer: &'b mut Vec<f64>) -> Option<View<'b>> {
        let (first, mut rows, mut columns) = (index * self.size(1), 0, 0);
        for (column, length) in (0..self.size(1)).map(|column| (column, self.length(first + column))) {
            (rows, columns) = (rows.max(length), if length > 0 { column + 1 } else { columns });
        }
        (rows > 0).then_some(())?;
        if let Store::Plain(values) = self.store {
            let values = &values[first * self.size(0)..];
            return Some(View::from_column_major_slice_with_stride(values, rows, columns, self.size(0)));
        }
        buffer.clear();
        buffer.resize(rows * columns, 0.0);
        buffer.chunks_exact_mut(rows).enumerate().for_each(|(column, target)| self.write(first + column, target));
        Some(View::from_column_major_slice(buffer, rows, columns))
    }

    /// The lines of a part in order, with `None` for those beyond the array. They start at the first entry.
    fn within(&self, ranges: &[Range<usize>]) -> Vec<Option<usize>> {
        debug_assert_eq!(ranges[0].start, 0);
        ranges.iter().zip(self.sizes).skip(1).rev().fold(vec![Some(0)], |outer, (range, &size)| {
            let mut lines = Vec::with_capacity(outer.len() * range.len());
            for line in outer {
                lines.extend(range.clone().map(|k| line.filter(|_| k < size).map(|line| line * size + k)));
            }
            lines
        })
    }

    fn length(&self, line: usize) -> usize {
        match &self.store {
            Store::Packed { lines, .. } if lines[line].is_empty() => 0,
            Store::Packed { lines, .. } => packed::entries(lines[line]),
            Store::Plain(values) => {
                let line = &values[line * self.size(0)..][..self.size(0)];
                line.iter().rposition(|&value| value != 0.0).map_or(0, |last| last + 1)
            }
        }
    }

    /// Into zeros.
    fn write(&self, line: usize, target: &mut [f64]) {
        match &self.store {
            Store::Packed { lines, quantum } => packed::unpack(lines[line], *quantum, target),
            Store::Plain(values) => {
                let count = target.len().min(self.size(0));
                target[..count].copy_from_slice(&values[line * self.size(0)..][..count]);
            }
        }
    }
}

/// Adds `factor * left * sheet * right` to the corner of `target`.
fn add_mapped(mut target: ViewMut, factor: f64, left: Option<View>, sheet: View, right: Option<View>) {
    let mut add = |first: View, second: View| {
        linalg::multiply_into(
            target.as_mut().submatrix_mut(0, 0, first.nrows(), second.ncols()),
            true,
            first,
            second,
            factor,
        );
    };
    match (left, right) {
        (Some(left), Some(right)) if left.nrows() <= right.ncols() => {
            add(linalg::multiply(left, sheet).as_ref(), right)
        }
        (Some(left), Some(right)) => add(left, linalg::multiply(sheet, right).as_ref()),
        (Some(left), None) => add(left, sheet),
        (None, Some(right)) => add(sheet, right),
        (None, None) => {
            for (target, column) in target.col_iter_mut().zip(sheet.col_iter()) {
                let column = column.try_as_col_major().expect("a sheet's columns are contiguous").as_slice();
                linalg::add_scaled(linalg::entries(target), factor, column);
            }
        }
    }
}
