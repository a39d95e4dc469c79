//! The blocks of a linear problem as seen from one axis, with the cores of all the others held fixed.

use super::{Block, Coupling, Curvature, End, Residual};
use crate::linalg::{self, Matrix, View, multiply};
use crate::program::Routine;
use crate::tensor::Core;
use fastrand::Rng;

/// Random samples of left factors, at one axis.
pub struct Samples {
    /// For each field, those of the *whole* gradient: what its frame lacks.
    pub directions: Vec<Core>,
    /// For each weak form, those of its residual.
    pub residuals: Vec<Option<Core>>,
}

pub struct Site<'a> {
    blocks: &'a [Block],
    axis: usize,
    left: &'a [End],
    right: &'a [End],
    /// Compiled when first needed.
    residuals: Vec<Option<Residual>>,
    /// Calls of the compiled routines.
    pub evaluations: usize,
}

impl<'a> Site<'a> {
    pub fn new(blocks: &'a [Block], axis: usize, left: &'a [End], right: &'a [End]) -> Self {
        Self { blocks, axis, left, right, residuals: blocks.iter().map(|_| None).collect(), evaluations: 0 }
    }

    /// Every block's compiled steps, one block after another.
    pub fn routine(&mut self, cores: &[Core]) -> Routine {
        (0..self.blocks.len()).fold(Routine::default(), |all, index| all.then(self.compiled(index, cores).routine()))
    }

    fn compiled(&mut self, index: usize, cores: &[Core]) -> &mut Residual {
        let (block, left, right) = (&self.blocks[index], self.left[index].view(), self.right[index].view());
        self.residuals[index].get_or_insert_with(|| Residual::new(block, self.axis, &block.ranks(cores), left, right))
    }

    fn residual(&mut self, index: usize, cores: &[Core]) -> Core {
        self.evaluations += 1;
        let block = &self.blocks[index];
        self.compiled(index, cores).evaluate(block, cores, 0.0)
    }

    /// A block's residual between other matrices than those of the loss.
    fn residual_between(&mut self, index: usize, [left, right]: [View; 2], cores: &[Core], eigenvalue: f64) -> Core {
        self.evaluations += 1;
        let block = &self.blocks[index];
        Residual::new(block, self.axis, &block.ranks(cores), left, right).evaluate(block, cores, eigenvalue)
    }

    /// The root of the sum of squares of all residuals. A weak form's is taken on the roots of its ends.
    pub fn misfit(&mut self, cores: &[Core], eigenvalue: f64) -> f64 {
        let blocks = self.blocks.iter();
        let norm = |(index, block): (usize, &Block)| {
            let residual = if block.test.is_some() {
                let roots = [self.left, self.right].map(|ends| ends[index].root.as_ref());
                self.residual_between(index, roots, cores, eigenvalue)
            } else {
                self.residual(index, cores)
            };
            linalg::norm(&residual.values)
        };
        blocks.enumerate().map(norm).fold(0.0, f64::hypot)
    }

    /// The loss's gradient by every field's core, end to end.
    pub fn gradient(&mut self, cores: &[Core]) -> Vec<f64> {
        let mut gradients: Vec<Vec<f64>> = cores.iter().map(|core| vec![0.0; core.values.len()]).collect();
        for (index, block) in self.blocks.iter().enumerate() {
            let residual = self.residual(index, cores);
            let terms = match block.test {
                Some(field) => vec![(field, residual)],
                None => block
                    .parts
                    .iter()
                    .map(|part| part.field)
                    .zip(self.compiled(index, cores).gradients(&residual))
                    .collect(),
            };
            terms.iter().for_each(|(field, term)| linalg::add_scaled(&mut gradients[*field], 1.0, &term.values));
        }
        gradients.concat()
    }

    pub fn curvature(&self, cores: &[Core]) -> Curvature {
        let (mut couplings, axis) = (Vec::new(), self.axis);
        for ((block, left), right) in self.blocks.iter().zip(self.left).zip(self.right) {
            let ranks = block.ranks(cores);
            let (lefts, rights) =
                (block.split(axis, &ranks, 0, left.view()), block.split(axis, &ranks, 1, right.view()));
            let parts = || block.parts.iter().zip(lefts.iter().zip(&rights));
            for (part, (&left, &right)) in parts() {
                if let Some((field, test)) = block.test.zip(part.operator.links[axis].test.clone()) {
                    couplings.push(Coupling::weak(field, test, part, axis, [left, right]));
                    continue;
                }
                for (other, (other_left, other_right)) in parts() {
                    let sides = [multiply(other_left.transpose(), left), multiply(other_right.transpose(), right)];
                    couplings.push(Coupling::squared([other, part], axis, sides.each_ref().map(Matrix::as_ref)));
                }
            }
        }
        Curvature { shapes: cores.iter().map(|core| [core.left, core.size, core.right]).collect(), couplings }
    }

    /// `count` samples of each kind.
    pub fn sample(&mut self, cores: &[Core], eigenvalue: f64, count: usize, random: &mut Rng) -> Samples {
        let mut directions: Vec<Core> = cores.iter().map(|core| Core::zeros(core.left, core.size, count)).collect();
        let mut residuals = vec![None; self.blocks.len()];
        for (index, block) in self.blocks.iter().enumerate().filter(|_| count > 0) {
            let terms = match block.test {
                Some(field) => {
                    let (left, root) = (&self.left[index], self.right[index].root.as_ref());
                    let right = multiply(linalg::random(count, root.nrows(), random).as_ref(), root);
                    let (tested, others) = (left.view(), left.root.as_ref());
                    let sides = [faer::concat![[tested], [others]], right];
                    let both = self.residual_between(index, sides.each_ref().map(Matrix::as_ref), cores, eigenvalue);
                    let rows = |first, count| {
                        Core::from_matrix(count, both.size, both.right, both.wide().subrows(first, count))
                    };
                    residuals[index] = Some(rows(tested.nrows(), others.nrows()));
                    vec![(field, rows(0, tested.nrows()))]
                }
                None => self.squared_directions(index, cores, count, random),
            };
            for (field, term) in terms {
                linalg::add_scaled(&mut directions[field].values, 1.0, &term.values);
            }
        }
        Samples { directions, residuals }
    }

    /// Each of the operator's states on the right acts as a random matrix of the size it has on the frame.
    fn squared_directions(
        &mut self,
        index: usize,
        cores: &[Core],
        count: usize,
        random: &mut Rng,
    ) -> Vec<(usize, Core)> {
        let (block, left, root) = (&self.blocks[index], self.left[index].view(), self.right[index].view());
        let mut sizes = Vec::new();
        for (part, columns) in block.parts.iter().zip(block.split(self.axis, &block.ranks(cores), 1, root)) {
            let rank = cores[part.field].right;
            sizes.extend((0..columns.ncols() / rank).map(|state| columns.subcols(state * rank, rank).norm_l2()));
        }
        let right = Matrix::from_fn(root.nrows(), sizes.len() * count, |_, j| sizes[j / count] * (random.f64() - 0.5));
        let ranks: Vec<[usize; 2]> = block.parts.iter().map(|part| [cores[part.field].left, count]).collect();
        let linear = Block { parts: block.parts.clone(), known: None, test: None };
        let mut sampled = Residual::new(&linear, self.axis, &ranks, left, right.as_ref());
        self.evaluations += 1;
        block.parts.iter().map(|part| part.field).zip(sampled.gradients(&self.residual(index, cores))).collect()
    }
}

impl Samples {
    /// The samples of both.
    pub fn joined(self, other: Self) -> Self {
        let residuals = self.residuals.into_iter().zip(other.residuals);
        Self {
            directions: self.directions.into_iter().zip(other.directions).map(|(a, b)| a.joined(b)).collect(),
            residuals: residuals.map(|(a, b)| Some(a?.joined(b?))).collect(),
        }
    }
}
