//! The part of the box that a command asks about, and uniform grids on it.

use super::{OutputError, Result};
use crate::expr::AxisId;
use crate::model::{Sites, Solution};
use crate::problem::Problem;
use crate::query::{Quantity, admit, solved_range};

/// A grid of more points is a slip: its CSV would pass 50 GB.
const MOST_POINTS: usize = 1 << 30;
const MOST_POINTS_AN_AXIS: usize = 1 << 24;

/// The solved part of the box, with some axes held at a value.
#[derive(Clone)]
pub struct Region<'a> {
    pub problem: &'a Problem,
    pub ranges: Vec<(f64, f64)>,
    pub held: Vec<Option<f64>>,
}

/// Equally spaced points along the free axes, both ends included.
pub struct Grid<'a> {
    pub region: Region<'a>,
    pub free: Vec<AxisId>,
    pub sites: Sites,
}

impl<'a> Region<'a> {
    pub fn whole(problem: &'a Problem, solution: &Solution) -> Self {
        let ranges = (0..problem.axes.len()).map(|axis| solved_range(problem, solution, axis)).collect();
        Self { problem, ranges, held: vec![None; problem.axes.len()] }
    }

    /// The coordinate, moved onto an end that it passes by rounding only; or why it is outside.
    pub fn admit(&self, axis: AxisId, x: f64) -> std::result::Result<f64, String> {
        admit(self.problem, self.ranges[axis], axis, x)
    }

    /// The axes that some quantity varies along, and that are not held.
    pub fn free_axes<'q>(&self, quantities: impl IntoIterator<Item = &'q Quantity<'q>>) -> Vec<AxisId> {
        let varying: Vec<AxisId> = quantities.into_iter().flat_map(Quantity::axes).collect();
        (0..self.held.len()).filter(|axis| varying.contains(axis) && self.held[*axis].is_none()).collect()
    }

    /// These axes and the held ones, in declared order.
    pub fn with_held(&self, axes: &[AxisId]) -> Vec<AxisId> {
        (0..self.held.len()).filter(|axis| axes.contains(axis) || self.held[*axis].is_some()).collect()
    }

    /// The coordinate that an axis takes when it is not free.
    pub fn fixed(&self, axis: AxisId) -> f64 {
        self.held[axis].unwrap_or(self.ranges[axis].0)
    }

    pub fn name(&self, axis: AxisId) -> &'a str {
        &self.problem.axes[axis].name
    }

    pub fn names(&self, axes: &[AxisId]) -> String {
        self.problem.axis_list(axes)
    }

    /// `counts` has one number for all of the `free` axes, or one for each.
    pub fn grid(&self, free: &[AxisId], counts: &[usize]) -> Result<Grid<'a>> {
        let refuse = |message: String| Err(OutputError::Request(message));
        if counts.len() != 1 && counts.len() != free.len() {
            return refuse(format!("the grid has {} sizes, but the free axes are {}", counts.len(), self.names(free)));
        }
        let counts = || counts.iter().copied().cycle().take(free.len());
        if counts().fold(1, usize::saturating_mul) > MOST_POINTS || counts().any(|n| n > MOST_POINTS_AN_AXIS) {
            let names = self.names(free);
            return refuse(format!(
                "the grid over {names} is too large (the limit is {MOST_POINTS} points, and {MOST_POINTS_AN_AXIS} an \
                 axis); take fewer points, or hold some axes with --at"
            ));
        }
        let mut coordinates: Vec<Vec<f64>> = (0..self.held.len()).map(|axis| vec![self.fixed(axis)]).collect();
        for (&axis, count) in free.iter().zip(counts()) {
            let (low, high) = self.ranges[axis];
            let point =
                |i: usize| if i + 1 == count { high } else { low + (high - low) * i as f64 / (count - 1) as f64 };
            coordinates[axis] = (0..count).map(point).collect();
        }
        Ok(Grid { region: self.clone(), free: free.to_vec(), sites: Sites::grid(coordinates) })
    }
}

impl Grid<'_> {
    pub fn shape(&self) -> Vec<usize> {
        self.free.iter().map(|&axis| self.sites.coordinates[axis].len()).collect()
    }
}
