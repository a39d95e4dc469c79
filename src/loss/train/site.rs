//! The blocks of a linear problem as seen from one axis, with the cores of all the others held fixed.

use super::{Block, Coupling, Curvature, Link, Residual};
use crate::linalg::{self, Matrix, View, multiply};
use crate::program::Routine;
use crate::tensor::Core;
use fastrand::Rng;

/// All that the axes on one side of a bond contribute to a block. Columns are the residual's states.
#[derive(Clone)]
pub struct End {
    /// The states in an orthonormal basis of their span.
    root: Matrix,
    /// In a weak form, their products with the test field's frame.
    tested: Option<Matrix>,
}

impl End {
    /// Beyond the first axis, or the last.
    pub fn outermost(block: &Block) -> Self {
        let root = Matrix::full(1, block.parts.len() + usize::from(block.known.is_some()), 1.0);
        Self { tested: block.test.map(|_| root.clone()), root }
    }

    fn view(&self) -> View<'_> {
        self.tested.as_ref().unwrap_or(&self.root).as_ref()
    }

    /// The end one axis further, given each field's orthonormal core there.
    pub fn advanced(&self, block: &Block, axis: usize, cores: &[Core]) -> Self {
        let open = |left: &Matrix| {
            let mut residual = Residual::new(block, axis, &ranks(block, cores), left.as_ref(), None);
            residual.evaluate(block.parts.iter().map(|part| (&cores[part.field], 1.0)))
        };
        let test = |(field, left): (usize, &Matrix)| multiply(cores[field].tall().transpose(), open(left).tall());
        Self { root: linalg::triangle(open(&self.root).tall()), tested: block.test.zip(self.tested.as_ref()).map(test) }
    }

    /// How many numbers the states take on this side.
    pub fn height(&self) -> usize {
        self.root.nrows()
    }
}

fn ranks(block: &Block, cores: &[Core]) -> Vec<[usize; 2]> {
    block.parts.iter().map(|part| [cores[part.field].left, cores[part.field].right]).collect()
}

/// Each part's core, with the factor that it enters the residual by.
fn inputs<'a>(block: &'a Block, cores: &'a [Core], eigenvalue: f64) -> impl Iterator<Item = (&'a Core, f64)> {
    block.parts.iter().map(move |part| (&cores[part.field], if part.is_mass { -eigenvalue } else { 1.0 }))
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
        self.residuals[index]
            .get_or_insert_with(|| Residual::new(block, self.axis, &ranks(block, cores), left, Some(right)))
    }

    fn residual(&mut self, index: usize, cores: &[Core]) -> Core {
        self.evaluations += 1;
        let parts = &self.blocks[index].parts;
        self.compiled(index, cores).evaluate(parts.iter().map(|part| (&cores[part.field], 1.0)))
    }

    /// The root of the sum of squares of all residuals. A weak form's is taken on all its test functions.
    pub fn misfit(&mut self, cores: &[Core], eigenvalue: f64) -> f64 {
        let blocks = self.blocks.iter();
        let norm = |(index, block): (usize, &Block)| {
            let residual = if block.test.is_some() {
                self.evaluations += 1;
                let (left, right) = (self.left[index].root.as_ref(), self.right[index].root.as_ref());
                Residual::new(block, self.axis, &ranks(block, cores), left, Some(right))
                    .evaluate(inputs(block, cores, eigenvalue))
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

    /// The columns of one side's matrix that belong to each part.
    fn split<'b>(&self, block: &Block, cores: &[Core], matrix: View<'b>, side: usize) -> Vec<View<'b>> {
        let widths = block.parts.iter().zip(ranks(block, cores)).map(|(part, ranks)| {
            let states = &part.operator.links[self.axis].coefficients;
            ranks[side] * [states.left, states.right][side]
        });
        widths.scan(0, |first, width| Some(matrix.subcols(std::mem::replace(first, *first + width), width))).collect()
    }

    pub fn curvature(&self, cores: &[Core]) -> Curvature {
        let mut couplings = Vec::new();
        for ((block, left), right) in self.blocks.iter().zip(self.left).zip(self.right) {
            let (lefts, rights) = (self.split(block, cores, left.view(), 0), self.split(block, cores, right.view(), 1));
            let sides = || block.parts.iter().zip(lefts.iter().zip(&rights));
            for (part, (&left, &right)) in sides() {
                let link = &part.operator.links[self.axis];
                if let Some((field, test)) = block.test.zip(link.test.as_ref()) {
                    let links = [Link::plain(test.transpose().to_owned()), link.clone()];
                    couplings.push(Coupling::new([field, part.field], part.is_mass, links, left, right));
                    continue;
                }
                for (other, (other_left, other_right)) in sides() {
                    let (left, right) =
                        (multiply(other_left.transpose(), left), multiply(other_right.transpose(), right));
                    let links = [other.operator.links[self.axis].clone(), link.clone()];
                    couplings.push(Coupling::new(
                        [other.field, part.field],
                        false,
                        links,
                        left.as_ref(),
                        right.as_ref(),
                    ));
                }
            }
        }
        Curvature { shapes: cores.iter().map(|core| [core.left, core.size, core.right]).collect(), couplings }
    }

    /// For each field, `count` random samples of the *whole* gradient's left factors: what its frame lacks.
    pub fn directions(&mut self, cores: &[Core], eigenvalue: f64, count: usize, random: &mut Rng) -> Vec<Core> {
        let mut directions: Vec<Core> = cores.iter().map(|core| Core::zeros(core.left, core.size, count)).collect();
        for (index, block) in self.blocks.iter().enumerate() {
            let (left, root) = (self.left[index].view(), self.right[index].root.as_ref());
            let terms = if let Some(field) = block.test {
                let right = multiply(linalg::random(count, root.nrows(), random).as_ref(), root);
                let mut sampled = Residual::new(block, self.axis, &ranks(block, cores), left, Some(right.as_ref()));

                vec![(field, sampled.evaluate(inputs(block, cores, eigenvalue)))]
            } else {
                // Each of the operator's states on the right acts as a random matrix of the size it has on the frame.
                let mut sizes = Vec::new();
                for (part, columns) in block.parts.iter().zip(self.split(block, cores, root, 1)) {
                    let rank = cores[part.field].right;
                    sizes
                        .extend((0..columns.ncols() / rank).map(|state| columns.subcols(state * rank, rank).norm_l2()));
                }
                let right =
                    Matrix::from_fn(root.nrows(), sizes.len() * count, |_, j| sizes[j / count] * (random.f64() - 0.5));
                let ranks: Vec<[usize; 2]> = block.parts.iter().map(|part| [cores[part.field].left, count]).collect();
                let linear = Block { parts: block.parts.clone(), known: None, test: None };
                let width = self.split(block, cores, left, 0).iter().map(|columns| columns.ncols()).sum();
                let mut sampled =
                    Residual::new(&linear, self.axis, &ranks, left.subcols(0, width), Some(right.as_ref()));
                block.parts.iter().map(|part| part.field).zip(sampled.gradients(&self.residual(index, cores))).collect()
            };
            self.evaluations += 1;
            terms
                .iter()
                .for_each(|(field, term)| linalg::add_scaled(&mut directions[*field].values, 1.0, &term.values));
        }
        directions
    }
}
