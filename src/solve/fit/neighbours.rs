//! The nearest other point, by a sweep along one sorted axis (Friedman, Baskett and Shustek).

use crate::expr::Real;

pub struct Neighbours<'a> {
    columns: &'a [Vec<f64>],
    lengths: &'a [f64],
    /// The axis of the sweep, and the points in its order.
    axis: usize,
    order: Vec<usize>,
}

impl<'a> Neighbours<'a> {
    /// A column of coordinates for each axis. Distances are in units of the axes' `lengths`.
    pub fn new(columns: &'a [Vec<f64>], lengths: &'a [f64]) -> Self {
        let merit = |&axis: &usize| (columns[axis].iter().any(|x| *x != columns[axis][0]), columns[axis].is_sorted());
        let axis = (0..columns.len()).max_by_key(merit).expect("a problem has an axis");
        let mut order: Vec<usize> = (0..columns[axis].len()).collect();
        order.sort_by_cached_key(|&point| Real(columns[axis][point]));
        Self { columns, lengths, axis, order }
    }

    /// Of equals, the first.
    pub fn nearest(&self, one: usize) -> usize {
        let Self { columns, lengths, axis, ref order } = *self;
        let square =
            |axis: usize, other: usize| ((columns[axis][other] - columns[axis][one]) * lengths[axis].recip()).powi(2);
        let (below, above) = order.split_at(order.partition_point(|&other| columns[axis][other] < columns[axis][one]));
        let mut best = (Real(f64::INFINITY), one);
        for side in [&mut above.iter() as &mut dyn Iterator<Item = &usize>, &mut below.iter().rev()] {
            for &other in side.filter(|&&other| other != one) {
                if Real(square(axis, other)) > best.0 {
                    break;
                }
                best = best.min((Real((0..columns.len()).map(|axis| square(axis, other)).sum()), other));
            }
        }
        best.1
    }
}
