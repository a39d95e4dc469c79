//! Where something is evaluated: at scattered points or on a grid.

use crate::expr::AxisId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Point `i` takes entry `i` of every axis's coordinates.
    Points,
    /// Every combination of the axes' coordinates, with the last axis running fastest.
    Grid,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sites {
    pub layout: Layout,
    /// One list for each axis of the problem.
    pub coordinates: Vec<Vec<f64>>,
}

impl Sites {
    /// Scattered points, from one column for each axis. The columns have one length.
    pub fn points(columns: Vec<Vec<f64>>) -> Self {
        Self { layout: Layout::Points, coordinates: columns }
    }

    pub fn grid(axes: Vec<Vec<f64>>) -> Self {
        Self { layout: Layout::Grid, coordinates: axes }
    }

    /// One point, as a grid.
    pub fn point(point: &[f64]) -> Self {
        Self::grid(point.iter().map(|&x| vec![x]).collect())
    }

    /// Whether it has coordinates for this many axes, and as many on each if they are points.
    pub fn fit(&self, axes: usize) -> bool {
        let even = self.coordinates.windows(2).all(|pair| pair[0].len() == pair[1].len());
        self.coordinates.len() == axes && (even || self.layout == Layout::Grid)
    }

    pub fn count(&self) -> usize {
        match self.layout {
            Layout::Points => self.coordinates.first().map_or(1, Vec::len),
            Layout::Grid => self.coordinates.iter().fold(1, |count, axis| count.saturating_mul(axis.len())),
        }
    }

    /// How many sites in a row share one coordinate of this axis.
    pub fn stride(&self, axis: AxisId) -> usize {
        match self.layout {
            Layout::Points => 1,
            Layout::Grid => self.coordinates[axis + 1..].iter().map(Vec::len).product(),
        }
    }

    /// Every site's coordinate on one axis.
    pub fn column(&self, axis: AxisId) -> Vec<f64> {
        let stride = self.stride(axis);
        self.coordinates[axis].iter().flat_map(|&x| std::iter::repeat_n(x, stride)).cycle().take(self.count()).collect()
    }

    /// The coordinates of one site.
    pub fn site(&self, mut index: usize) -> Vec<f64> {
        let mut site = vec![0.0; self.coordinates.len()];
        for (x, axis) in site.iter_mut().zip(&self.coordinates).rev() {
            *x = axis[index % axis.len()];
            if self.layout == Layout::Grid {
                index /= axis.len();
            }
        }
        site
    }

    /// Values at these sites of something that varies along `axes` only. `evaluate` is spared the repeats.
    pub fn spread<E>(
        &self,
        axes: &[AxisId],
        evaluate: impl FnOnce(&Sites) -> Result<Vec<f64>, E>,
    ) -> Result<Vec<f64>, E> {
        let repeats = |axis: &AxisId| !axes.contains(axis) && self.coordinates[*axis].len() > 1;
        let repeated: Vec<AxisId> = (0..self.coordinates.len()).filter(repeats).collect();
        if repeated.is_empty() || self.count() == 0 || (self.layout == Layout::Points && !axes.is_empty()) {
            return evaluate(self);
        }
        let mut fewer = self.clone();
        repeated.iter().for_each(|&axis| fewer.coordinates[axis].truncate(1));
        let mut values = evaluate(&fewer)?;
        if self.layout == Layout::Points {
            return Ok(vec![values[0]; self.count()]);
        }
        for &axis in repeated.iter().rev() {
            let copies = self.coordinates[axis].len();
            values = values.chunks(self.stride(axis)).flat_map(|block| block.repeat(copies)).collect();
        }
        Ok(values)
    }

    /// How many of them to evaluate together: at least a millisecond's work. Each part of a grid computes the
    /// factors along whole axes again, so it is to use each of those many times, as far as memory allows.
    pub fn part_size(&self) -> usize {
        const USES: usize = 64;
        match self.layout {
            Layout::Points => 1 << 12,
            Layout::Grid => (USES * self.coordinates.iter().map(Vec::len).max().unwrap_or(1)).clamp(1 << 18, 1 << 21),
        }
    }

    /// The same sites in order, as parts of at most `limit` sites each.
    pub fn parts(&self, limit: usize) -> impl Iterator<Item = Sites> + '_ {
        // A part of a grid holds the axes before `split` at one value, and takes a run of `split` itself.
        let split = (0..self.coordinates.len()).find(|&axis| self.stride(axis) <= limit).unwrap_or(0);
        let (stride, length, count) = (self.stride(split), self.coordinates[split].len(), self.count());
        let mut start = 0;
        std::iter::from_fn(move || {
            (start < count).then(|| {
                let first = start / stride % length;
                let run = first..length.min(first + limit / stride);
                let site = self.site(start);
                start += run.len() * stride;
                let part = |(axis, all): (AxisId, &Vec<f64>)| match self.layout {
                    Layout::Grid if axis < split => vec![site[axis]],
                    Layout::Grid if axis > split => all.clone(),
                    _ => all[run.clone()].to_vec(),
                };
                Sites { layout: self.layout, coordinates: self.coordinates.iter().enumerate().map(part).collect() }
            })
        })
    }
}
