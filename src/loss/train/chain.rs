//! A term with its data and known fields filled in: a train whose rank is the product of theirs and the
//! automaton's, and which is therefore compressed without being written out.

use crate::linalg::{self, Matrix};
use crate::tensor::{Core, Train};
use fastrand::Rng;
use std::borrow::Cow;

/// Up to this rank, writing a chain out costs no more than sketching it.
const EXACT_RANK: usize = 48;
/// Spare columns in a sketch. With 6, the error was within twice the best for its rank.
const OVERSAMPLING: usize = 6;

/// Known slots that are read at the same points. A core of size 1 holds at all of them.
#[derive(Clone, Default)]
pub struct Group {
    pub factors: Vec<f64>,
    pub slots: Vec<(usize, Core)>,
}

#[derive(Clone)]
pub struct Passage {
    pub from: usize,
    pub to: usize,
    /// Groups that are summed over their points.
    pub closed: Vec<Group>,
    /// One more, which is summed against each column of a matrix. The results lie `stride` apart in the output.
    pub spread: Option<(Group, Matrix)>,
    /// The group whose points are entries of the output, from `offset` on.
    pub open: Group,
    pub offset: usize,
}

/// One axis. Its rank indices are those of each known slot in turn, and then the automaton's state.
#[derive(Clone)]
pub struct Stage {
    pub ranks: Vec<[usize; 2]>,
    pub states: [usize; 2],
    pub size: usize,
    pub stride: usize,
    pub passages: Vec<Passage>,
}

impl Group {
    /// Passes the indices of its slots in `values`, an array of the shape `sizes`, through their cores at one point.
    fn apply<'a>(&self, point: usize, values: &'a [f64], sizes: &[usize]) -> Cow<'a, [f64]> {
        let (mut values, mut sizes) = (Cow::Borrowed(values), Cow::Borrowed(sizes));
        for (slot, core) in &self.slots {
            let left: usize = sizes[..=*slot].iter().product();
            let right = values.len() / (left * core.left);
            let array = Core { left, size: core.left, right, values: values.into_owned() };
            values = Cow::Owned(array.map(core.slice(point % core.size).transpose()).values);
            sizes.to_mut()[slot + 1] = core.right;
        }
        values
    }

    /// The sums over its points against each column of `weights`, one after another.
    fn close(&self, values: &[f64], sizes: &mut [usize], weights: &Matrix) -> Vec<f64> {
        let all: Vec<f64> =
            (0..self.factors.len()).flat_map(|point| self.apply(point, values, sizes).into_owned()).collect();
        self.slots.iter().for_each(|(slot, core)| sizes[slot + 1] = core.right);
        let weights =
            Matrix::from_fn(weights.nrows(), weights.ncols(), |point, k| self.factors[point] * weights[(point, k)]);
        Core { left: all.len() / self.factors.len(), size: 1, right: self.factors.len(), values: all }
            .before(weights.as_ref())
            .values
    }
}

impl Stage {
    fn rank(&self, side: usize) -> usize {
        self.ranks.iter().map(|ranks| ranks[side]).product::<usize>() * self.states[side]
    }

    /// `matrix` times this stage's core.
    fn after(&self, matrix: &Matrix) -> Core {
        let height = matrix.nrows();
        let [before, after] = [0, 1].map(|side| self.rank(side) / self.states[side]);
        let mut out = Core::zeros(height, self.size, self.rank(1));
        for Passage { from, to, closed, spread, open, offset } in &self.passages {
            let mut values = Core::from_matrix(height, 1, before, matrix.subcols(from * before, before)).values;
            let mut sizes: Vec<usize> = [height].into_iter().chain(self.ranks.iter().map(|ranks| ranks[0])).collect();
            for group in closed {
                values = group.close(&values, &mut sizes, &Matrix::full(group.factors.len(), 1, 1.0));
            }
            if let Some((group, weights)) = spread {
                values = group.close(&values, &mut sizes, weights);
            }
            for (point, &factor) in open.factors.iter().enumerate() {
                for (index, column) in open.apply(point, &values, &sizes).chunks(height).enumerate() {
                    let entry = offset + point + self.stride * (index / after);
                    let start = height * (entry + self.size * (to * after + index % after));
                    linalg::add_scaled(&mut out.values[start..start + height], factor, column);
                }
            }
        }
        out
    }

    fn reversed(&self) -> Self {
        let mut stage = self.clone();
        stage.ranks.iter_mut().chain([&mut stage.states]).for_each(|pair| pair.reverse());
        for passage in &mut stage.passages {
            std::mem::swap(&mut passage.from, &mut passage.to);
            let groups =
                passage.closed.iter_mut().chain(passage.spread.iter_mut().map(|s| &mut s.0)).chain([&mut passage.open]);
            groups.flat_map(|group| &mut group.slots).for_each(|(_, core)| *core = core.reversed());
        }
        stage
    }
}

pub struct Chain {
    pub stages: Vec<Stage>,
}

impl Chain {
    pub fn rank(&self) -> usize {
        self.stages.iter().map(|stage| stage.rank(1)).max().unwrap_or(1)
    }

    pub fn exact(&self) -> Train {
        let core = |stage: &Stage| stage.after(&Matrix::identity(stage.rank(0), stage.rank(0)));
        Train { cores: self.stages.iter().map(core).collect() }
    }

    /// The train to a relative tolerance, unless that needs a rank above `most`.
    pub fn compressed(&self, tolerance: f64, most: usize, stopped: &dyn Fn() -> bool) -> Train {
        if self.rank() <= EXACT_RANK || self.stages[0].ranks.len() < 2 && self.rank() <= 2 * EXACT_RANK {
            return self.exact().truncated(tolerance, most);
        }
        let backward: Vec<Stage> = self.stages.iter().skip(1).rev().map(Stage::reversed).collect();
        let largest = self.stages.iter().flat_map(|stage| &stage.ranks).map(|ranks| ranks[1]).max().unwrap_or(1);
        let mut width = (3 * largest / 2 + 2).min(most);
        loop {
            let train = self.sketched(&backward, width + OVERSAMPLING, stopped).truncated(tolerance, most);
            if train.rank() <= width || stopped() {
                return train;
            }
            width = (2 * width).min(most);
        }
    }

    /// Projects each bond onto the range of its product with a random train (Al Daas and others, 2023).
    fn sketched(&self, backward: &[Stage], width: usize, stopped: &dyn Fn() -> bool) -> Train {
        // Once stopped, the rest is done at rank 1 so as to end soon.
        let width = || if stopped() { 1 } else { width };
        let mut random = Rng::with_seed(0);
        let mut sketches = vec![Matrix::identity(1, 1)];
        for stage in backward {
            let core = stage.after(&sketches[sketches.len() - 1]);
            let rows = core.left * core.size;
            let mixing = linalg::qr(linalg::random(rows, width().min(rows), &mut random).as_ref()).0;
            let sketch = linalg::multiply(mixing.transpose(), core.tall());
            sketches.push(&sketch / sketch.norm_max().max(f64::MIN_POSITIVE));
        }
        let mut carried = Matrix::identity(1, 1);
        let project = |(axis, (stage, sketch)): (usize, (&Stage, &Matrix))| {
            let core = stage.after(&carried);
            if axis + 1 == self.stages.len() {
                return core;
            }
            let (frame, _) = core.before(sketch.subrows(0, width().min(sketch.nrows())).transpose()).orthogonalized();
            carried = linalg::multiply(frame.tall().transpose(), core.tall());
            frame
        };
        Train { cores: self.stages.iter().zip(sketches.iter().rev()).enumerate().map(project).collect() }
    }
}
