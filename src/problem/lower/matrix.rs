//! The algebra of vectors and matrices, written out entry by entry.

use super::{Complex, Indices, Lowered, Lowering, Value, fault, fault_with};
use crate::diagnostic::Span;
use crate::expr::Graph;
use crate::linalg::Matrix;
use crate::syntax::Tree;
use faer::linalg::solvers::DenseSolveCore;

/// Determinants up to this size are expanded by minors, which cost its factorial. Larger ones need numbers.
const LARGEST_EXPANDED: usize = 4;
/// Beyond this condition number an inverse has under two right digits.
const SINGULAR: f64 = 0.01 / f64::EPSILON;
/// Multiplications of numbers that take as long as one operation on the graph.
const FLOPS_PER_OPERATION: usize = 256;

impl Lowering<'_> {
    pub(super) fn array(&mut self, tree: &Tree) -> Lowered<Value> {
        match self.value(tree)? {
            Value::Scalar(_) => {
                fault_with(tree.span, "expected a vector, found a scalar", "`grad(e)` and `[a, b]` are vectors")
            }
            array => Ok(array),
        }
    }

    /// With its size.
    fn square(&mut self, tree: &Tree) -> Lowered<(Value, usize)> {
        let value = self.value(tree)?;
        match *value.shape() {
            [rows, columns] if rows.count == columns.count => Ok((value, rows.count)),
            _ => fault(tree.span, format!("expected a square matrix, found {}", value.kind())),
        }
    }

    /// Sums over the last index of `left` and the first of `right`.
    pub(super) fn dot(&mut self, left: &Tree, right: &Tree) -> Lowered<Value> {
        let (a, b) = (self.array(left)?, self.array(right)?);
        let ((rows, shared), columns) = (a.shape().split_at(a.shape().len() - 1), &b.shape()[1..]);
        let length = shared[0].count;
        if length != b.shape()[0].count {
            return fault(right.span, format!("this is {}, but it is multiplied with {}", b.kind(), a.kind()));
        }
        let [height, width] = [rows, columns].map(|shape| shape.iter().map(|each| each.count).product::<usize>());
        self.spend(height.saturating_mul(width).saturating_mul(length.max(1)), right.span)?;
        let entry = |place: usize| {
            let row = &a.components()[place / width * length..][..length];
            sum_of_products(self.graph(), row, b.components().iter().skip(place % width).step_by(width))
        };
        Ok(Value::new(&[rows, columns].concat(), (0..height * width).map(entry).collect()))
    }

    /// Sums over every index.
    pub(super) fn inner(&mut self, left: &Tree, right: &Tree) -> Lowered<Value> {
        let pair = [(self.value(left)?, left.span), (self.value(right)?, right.span)];
        let products = self.componentwise(&pair, |this, pair| Complex::product(this.graph(), pair))?;
        Ok(Value::Scalar(Complex::sum(self.graph(), products.components())))
    }

    pub(super) fn transpose(&mut self, tree: &Tree) -> Lowered<Value> {
        let value = self.value(tree)?;
        match *value.shape() {
            [rows, columns] => Ok(matrix([columns, rows], |i, j| value.components()[j * columns.count + i])),
            _ => fault(tree.span, format!("expected a matrix, found {}", value.kind())),
        }
    }

    pub(super) fn symmetric_part(&mut self, tree: &Tree) -> Lowered<Value> {
        let ((value, size), graph) = (self.square(tree)?, self.graph());
        let at = |i: usize, j: usize| value.components()[i * size + j];
        Ok(matrix([value.shape()[0], value.shape()[1]], |i, j| match i == j {
            true => at(i, i),
            false => Complex::sum(graph, &[at(i, j), at(j, i)]).scaled(graph, 0.5),
        }))
    }

    pub(super) fn trace(&mut self, tree: &Tree) -> Lowered<Value> {
        let (value, size) = self.square(tree)?;
        let diagonal: Vec<Complex> = value.components().iter().step_by(size + 1).copied().collect();
        Ok(Value::Scalar(Complex::sum(self.graph(), &diagonal)))
    }

    pub(super) fn identity(&mut self, size: i64, span: Span) -> Lowered<Value> {
        let Ok(size @ 1..) = usize::try_from(size) else {
            return fault_with(span, "this identity matrix has no rows", "give their number, as in `identity(3)`");
        };
        self.spend(size.saturating_mul(size), span)?;
        Ok(matrix([Indices::from_one(size); 2], |i, j| self.graph().number(f64::from(i == j)).into()))
    }

    /// A vector in three dimensions, and its one component in two.
    pub(super) fn cross(&mut self, left: &Tree, right: &Tree) -> Lowered<Value> {
        let (a, b) = (self.array(left)?, self.array(right)?);
        if !a.fits(b.shape()) || !matches!(a.shape(), [Indices { count: 2 | 3, .. }]) {
            let message = format!("`cross` takes two vectors of 3 or of 2, not {} and {}", a.kind(), b.kind());
            return fault(left.span.to(right.span), message);
        }
        let (a, b) = (a.components(), b.components());
        Ok(self.wedge(a.len(), |this, i, j| Complex::product(this.graph(), &[a[i], b[j]])))
    }

    /// `term(i, j) - term(j, i)` for the pairs that make a cross product in two or three dimensions.
    pub(super) fn wedge(&mut self, size: usize, term: impl Fn(&mut Self, usize, usize) -> Complex) -> Value {
        let mut component = |[i, j]: [usize; 2]| {
            let (forward, backward) = (term(self, i, j), term(self, j, i));
            forward.minus(self.graph(), backward)
        };
        match size {
            2 => Value::Scalar(component([0, 1])),
            _ => Value::vector([[1, 2], [2, 0], [0, 1]].map(component).into()),
        }
    }

    pub(super) fn determinant(&mut self, tree: &Tree) -> Lowered<Value> {
        let (value, size) = self.square(tree)?;
        if size <= LARGEST_EXPANDED {
            return Ok(Value::Scalar(determinant(self.graph(), value.components(), size)));
        }
        let number = self.large_constant(&value, size, tree.span)?.determinant();
        // Elimination divides by zero only where a whole column has vanished.
        Ok(self.graph().number(if number.is_nan() { 0.0 } else { number }).into())
    }

    pub(super) fn inverse(&mut self, tree: &Tree) -> Lowered<Value> {
        let (value, size) = self.square(tree)?;
        let shape = [value.shape()[1], value.shape()[0]];
        let inverse = if size <= LARGEST_EXPANDED {
            let (graph, entries) = (self.graph(), value.components());
            let scale = determinant(graph, entries, size).reciprocal(graph);
            matrix(shape, |i, j| {
                let cofactor = cofactor(graph, entries, size, [j, i]);
                Complex::product(graph, &[cofactor, scale])
            })
        } else {
            let numbers = self.large_constant(&value, size, tree.span)?.partial_piv_lu().inverse();
            matrix(shape, |i, j| self.graph().number(numbers[(i, j)]).into())
        };
        if let (Some(own), Some(other)) = (self.numbers(&value, size), self.numbers(&inverse, size)) {
            // The diagonal of |A⁻¹||A|, unlike a norm, does not depend on the units of the rows and columns.
            let growth = |i: usize| (0..size).map(|k| (other[(i, k)] * own[(k, i)]).abs()).sum::<f64>();
            if !(0..size).map(growth).all(|growth| growth > 0.0 && growth < SINGULAR) {
                return fault(tree.span, "this matrix is singular, or too nearly so to invert");
            }
        }
        Ok(inverse)
    }

    fn numbers(&self, value: &Value, size: usize) -> Option<Matrix> {
        let all: Vec<f64> = value.components().iter().map(|&z| self.as_number(z)).collect::<Option<_>>()?;
        Some(Matrix::from_fn(size, size, |i, j| all[i * size + j]))
    }

    fn large_constant(&mut self, value: &Value, size: usize, span: Span) -> Lowered<Matrix> {
        self.spend(size.pow(3) / FLOPS_PER_OPERATION, span)?;
        let message = format!("beyond {LARGEST_EXPANDED} rows, `det` and `inverse` take only real constants");
        self.numbers(value, size).map_or_else(|| fault(span, message), Ok)
    }
}

fn matrix(shape: [Indices; 2], mut entry: impl FnMut(usize, usize) -> Complex) -> Value {
    let [rows, columns] = shape.map(|indices| indices.count);
    Value::new(&shape, (0..rows * columns).map(|place| entry(place / columns, place % columns)).collect())
}

fn sum_of_products<'a>(graph: &mut Graph, left: &[Complex], right: impl Iterator<Item = &'a Complex>) -> Complex {
    let products: Vec<Complex> = left.iter().zip(right).map(|(&a, &b)| Complex::product(graph, &[a, b])).collect();
    Complex::sum(graph, &products)
}

/// Laplace's expansion along the first row.
fn determinant(graph: &mut Graph, entries: &[Complex], size: usize) -> Complex {
    if size == 0 {
        return graph.number(1.0).into();
    }
    let cofactors: Vec<Complex> = (0..size).map(|column| cofactor(graph, entries, size, [0, column])).collect();
    sum_of_products(graph, &entries[..size], cofactors.iter())
}

fn cofactor(graph: &mut Graph, entries: &[Complex], size: usize, [row, column]: [usize; 2]) -> Complex {
    let kept = (0..size * size).filter(|place| place / size != row && place % size != column);
    let minor: Vec<Complex> = kept.map(|place| entries[place]).collect();
    determinant(graph, &minor, size - 1).scaled(graph, if (row + column) % 2 == 0 { 1.0 } else { -1.0 })
}
