//! What the axes on one side of a bond contribute to a block.

use super::{Block, Link};
use crate::linalg::{self, Matrix, View};
use crate::tensor::Core;
use crate::threads;
use fastrand::Rng;

/// Up to this many states, a weak form's residual is kept whole. Beyond it, its QR would cost more than the solve.
const WHOLE_STATES: usize = 10;

/// Columns are the residual's states.
#[derive(Clone)]
pub struct End {
    /// Their products with orthonormal functions that span them all, or in a weak form most of the residual.
    pub root: Matrix,
    /// In a weak form, their products with the test field's frame.
    tested: Option<Matrix>,
}

impl End {
    /// Beyond the first axis, or the last.
    pub fn outermost(block: &Block) -> Self {
        let root = Matrix::full(1, block.parts.len() + usize::from(block.known.is_some()), 1.0);
        Self { tested: block.test.map(|_| root.clone()), root }
    }

    /// The products that the loss is made of.
    pub fn view(&self) -> View<'_> {
        self.tested.as_ref().unwrap_or(&self.root).as_ref()
    }

    /// The end one axis further, given each field's orthonormal core there. `samples` are of the residual's left
    /// factors, beside this end's root.
    pub fn advanced(&self, block: &Block, axis: usize, cores: &[Core], samples: Option<&Core>) -> Self {
        let root = || self.advanced_root(block, axis, cores, samples);
        let (Some(field), Some(tested)) = (block.test, &self.tested) else {
            return Self { root: root(), tested: None };
        };
        let work = 4 * tested.ncols() * cores[field].values.len();
        let tested = || Some(Open::new(block, axis, tested.as_ref(), cores).projected(&cores[field]));
        let (root, tested) = threads::both(work as f64, root, tested);
        Self { root, tested }
    }

    fn advanced_root(&self, block: &Block, axis: usize, cores: &[Core], samples: Option<&Core>) -> Matrix {
        let open = Open::new(block, axis, self.root.as_ref(), cores);
        let Some(field) = block.test.filter(|_| open.states() > WHOLE_STATES) else {
            return linalg::triangle(open.whole().tall());
        };
        // Before the first sweep nothing is known of the residual, and random functions stand for it.
        let samples = samples.cloned().unwrap_or_else(|| {
            let (mut random, Core { size, right, .. }) = (Rng::with_seed(axis as u64), &cores[field]);
            Core::from_fn(self.root.nrows(), *size, 4 + right / 2, |_, _, _| random.f64() - 0.5)
        });
        open.projected(&samples.orthogonalized().0)
    }
}

/// A matrix times the residual's core, with the states on the right left open: each part's in the rows of its link,
/// and then the known train's.
struct Open<'a> {
    terms: Vec<(Core, Option<&'a Link>)>,
}

impl<'a> Open<'a> {
    fn new(block: &'a Block, axis: usize, left: View, cores: &[Core]) -> Self {
        let lefts = block.split(axis, &block.ranks(cores), 0, left);
        let parts = block.parts.iter().zip(&lefts).map(|(part, &left)| {
            let link = &part.operator.links[axis];
            (link.open(left, &cores[part.field]), Some(link))
        });
        let known = block.known.iter().map(|known| (known.cores[axis].after(lefts[block.parts.len()]), None));
        Self { terms: parts.chain(known).collect() }
    }

    fn states(&self) -> usize {
        self.terms.iter().map(|(term, _)| term.right).sum()
    }

    fn whole(self) -> Core {
        let terms = self.terms.into_iter().map(|(term, link)| link.iter().fold(term, |term, link| link.tested(term)));
        terms.reduce(Core::joined).expect("a block has a part")
    }

    /// The products of a frame with the states.
    fn projected(&self, frame: &Core) -> Matrix {
        let (mut products, mut first) = (Matrix::zeros(frame.right, self.states()), 0);
        for (term, link) in &self.terms {
            let in_rows = link.and_then(|link| link.test.as_ref()).map(|test| frame.map(test.transpose()));
            let frame = in_rows.as_ref().unwrap_or(frame).tall().transpose();
            linalg::multiply_into(products.subcols_mut(first, term.right), false, frame, term.tall(), 1.0);
            first += term.right;
        }
        products
    }
}
