//! What one operator on one field adds to the equations of another: a sum, over states `α` and `β` on the two
//! sides, of the Kronecker products of three matrices.

use super::squared::Squared;
use super::weak::Weak;
use crate::expr::FieldId;
use crate::linalg::{self, Matrix, View, ViewMut, multiply};
use crate::loss::train::{Link, Part};
use crate::tensor::Core;
use crate::threads;
use std::sync::Arc;

/// Multiply-adds that a small matrix product could have done in the time it takes to start.
pub const START: usize = 1000;

/// Into how many strips a product of so many operations is cut: 1, 2 or 4, each worth a thread.
pub fn strips(cost: f64) -> usize {
    [4, 2].into_iter().find(|&count| threads::is_worthwhile(2.0 * cost / count as f64)).unwrap_or(1)
}

/// The matrices along the axis, `k′` by `k`, for each `α` and `β`.
pub trait Middle: Send + Sync {
    /// Adds the whole coupling times `values` to `out`.
    fn apply(&self, sides: &[Core; 2], values: &[f64], out: &mut [f64]);
    /// Entry `((k′, k), α, β)`.
    fn entries(&self) -> Core;
    /// Entry `(α, k, β)` is on the diagonal, after `rotation`.
    fn diagonals(&self, rotation: Option<&Matrix>) -> Core;
    /// Their sum with a weight for each state.
    fn weighted(&self, left: &[f64], right: &[f64]) -> Matrix;
    /// The multiply-adds of `apply` and of `entries`.
    fn costs(&self, sides: &[Core; 2]) -> [usize; 2];
}

pub struct Coupling {
    pub row: FieldId,
    pub column: FieldId,
    pub is_mass: bool,
    /// Entries `(a′, a, α)` and `(b′, b, β)`.
    sides: [Core; 2],
    middle: Box<dyn Middle>,
}

impl Coupling {
    /// `sides` hold the products of the test field's frames (rows) and the part's states.
    pub fn weak(row: FieldId, test: Arc<Matrix>, part: &Part, axis: usize, sides: [View; 2]) -> Self {
        let link = part.operator.links[axis].clone();
        let sides = [0, 1].map(|side| {
            let (products, states) = (sides[side], link.states()[side]);
            Core::from_matrix(products.nrows(), products.ncols() / states, states, products)
        });
        Self { row, column: part.field, is_mass: part.is_mass, sides, middle: Box::new(Weak { link, test }) }
    }

    /// `sides` hold the products of the first part's states (rows) and the second's.
    pub fn squared(parts: [&Part; 2], axis: usize, [left, right]: [View; 2]) -> Self {
        let links: [Link; 2] = parts.map(|part| part.operator.links[axis].clone());
        let (middle, sides) = Squared::new(links, left, right);
        Self { row: parts[0].field, column: parts[1].field, is_mass: false, sides, middle: Box::new(middle) }
    }

    /// `out += self * values`.
    pub fn apply(&self, values: &[f64], out: &mut [f64]) {
        self.middle.apply(&self.sides, values, out);
    }

    pub fn add_to(&self, mut out: ViewMut) {
        let [left, right] = &self.sides;
        let (test_size, size) = (out.nrows() / (left.left * right.left), out.ncols() / (left.size * right.size));
        let whole = self.middle.entries().before(right.tall().transpose()).map(left.tall());
        for (index, block) in whole.values.chunks(test_size * size).enumerate() {
            let (lefts, rights) = (index % whole.size, index / whole.size);
            let row = lefts % left.left + left.left * test_size * (rights % right.left);
            let column = lefts / left.left + left.size * size * (rights / right.left);
            for (k, values) in block.chunks(test_size).enumerate() {
                let mut target = out.as_mut().col_mut(column + left.size * k);
                values.iter().enumerate().for_each(|(i, value)| target[row + left.left * i] += value);
            }
        }
    }

    /// The multiply-adds of a product, and of forming the matrix.
    pub fn costs(&self, size: usize) -> [f64; 2] {
        let ([product, entries], [left, right]) = (self.middle.costs(&self.sides), &self.sides);
        let forming = ((left.size * size * right.size) as f64).powi(2) * (left.right + 20) as f64;
        [product as f64, entries as f64 + forming]
    }

    /// For each of a core's three indices, the trace over the other two.
    pub fn partial_traces(&self) -> [Matrix; 3] {
        let traces = |side: &Core| -> Vec<f64> {
            (0..side.right).map(|state| (0..side.left).map(|i| side.at(i, i, state)).sum()).collect()
        };
        let ([left, right], middle) = (self.sides.each_ref().map(traces), self.middle.diagonals(None));
        let middle =
            Matrix::from_fn(left.len(), right.len(), |p, q| (0..middle.size).map(|k| middle.at(p, k, q)).sum());
        let weighted = |side: &Core, middle: View, other: &[f64]| {
            let sum = side.before(multiply(middle, linalg::column(other)).as_ref());
            sum.wide().to_owned()
        };
        [
            weighted(&self.sides[0], middle.as_ref(), &right),
            self.middle.weighted(&left, &right),
            weighted(&self.sides[1], middle.transpose(), &left),
        ]
    }

    /// The diagonal after a rotation of each index.
    pub fn diagonal(&self, [before, along, after]: &[Matrix; 3]) -> Core {
        let diagonals = |side: &Core, rotation: &Matrix| {
            let (turned, rank) = (side.after(rotation.transpose()), side.left);
            let entry = |i: usize, state: usize| (0..rank).map(|j| turned.at(i, j, state) * rotation[(j, i)]).sum();
            Matrix::from_fn(rank, side.right, entry)
        };
        let (left, right) = (diagonals(&self.sides[0], before), diagonals(&self.sides[1], after));
        self.middle.diagonals(Some(along)).after(left.as_ref()).before(right.transpose())
    }
}
