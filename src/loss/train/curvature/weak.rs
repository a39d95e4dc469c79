//! The curvature of a weak form, which is its operator between test and trial functions.

use super::coupling::{Middle, START, strips};
use crate::linalg::{self, Matrix, View, multiply};
use crate::loss::train::Link;
use crate::tensor::Core;
use crate::threads;
use std::sync::Arc;

pub struct Weak {
    pub link: Link,
    /// The link's matrix from rows to test functions.
    pub test: Arc<Matrix>,
}

impl Middle for Weak {
    /// In strips of `b`, which stay in cache and share the threads.
    fn apply(&self, sides: &[Core; 2], values: &[f64], out: &mut [f64]) {
        let ([left, right], cost) = (sides, 2.0 * self.costs(sides)[0] as f64);
        let (size, width) = (self.link.jets.ncols(), right.size.div_ceil(strips(cost)));
        let strip = |(index, values): (usize, &[f64])| {
            let core =
                Core { left: left.size, size, right: values.len() / (left.size * size), values: values.to_vec() };
            let (open, mut rows) =
                (self.link.open(left.wide(), &core), Core::zeros(left.left, self.link.rows, right.left));
            for state in 0..right.right {
                let open = open.tall().subcols(state * core.right, core.right);
                let right = right.wide().subcols(state * right.size + index * width, core.right);
                linalg::multiply_into(rows.tall_mut(), true, open, right.transpose(), 1.0);
            }
            rows
        };
        let strips = threads::map(values.chunks(left.size * size * width).enumerate(), cost, strip);
        let rows = strips.into_iter().reduce(Core::plus).expect("a core has a column");
        linalg::add_scaled(out, 1.0, &self.link.tested(rows).values);
    }

    fn entries(&self) -> Core {
        let ([from, to], test) = (self.link.states(), Matrix::as_ref(&self.test));
        let entries = multiply(test, self.link.dense().as_ref());
        Core::from_matrix(test.nrows() * self.link.jets.ncols(), from, to, entries.as_ref())
    }

    fn diagonals(&self, rotation: Option<&Matrix>) -> Core {
        let turned = |matrix: View| rotation.map_or_else(|| matrix.to_owned(), |turn| multiply(matrix, turn.as_ref()));
        let (test, mut products) = (turned(self.test.transpose()), turned(Matrix::as_ref(&self.link.jets)));
        for jet in 0..self.link.jet_count() {
            faer::zip!(products.subrows_mut(jet * self.link.rows, self.link.rows), &test)
                .for_each(|faer::unzip!(product, test)| *product *= *test);
        }
        self.link.coefficients.map(products.transpose())
    }

    fn weighted(&self, left: &[f64], right: &[f64]) -> Matrix {
        let Link { rows, coefficients, jets, .. } = &self.link;
        let factors = coefficients.before(linalg::column(right)).after(linalg::column(left).transpose()).values;
        let mut sum = Matrix::zeros(*rows, jets.ncols());
        for k in 0..jets.ncols() {
            for (jet, factors) in jets.col_as_slice(k).chunks(*rows).zip(factors.chunks(*rows)) {
                linalg::add_product(sum.col_as_slice_mut(k), jet, factors);
            }
        }
        multiply(Matrix::as_ref(&self.test), sum.as_ref())
    }

    fn costs(&self, [left, right]: &[Core; 2]) -> [usize; 2] {
        let (a, n, b, [from, to]) = (left.size, self.link.jets.ncols(), right.size, self.link.states());
        [
            a * b * self.link.cost([a, b]) + START * (2 * b + 2 * from + 4),
            n * n * (self.link.rows + 20) * from * to + 40 * START,
        ]
    }
}
