//! Linear operators on trains, and the blocks of a linear problem.

use crate::expr::FieldId;
use crate::linalg::{self, Matrix, View};
use crate::tensor::{Core, Train};
use std::sync::Arc;

/// One step of an automaton with numbers for letters: in each row, a combination of a few *jets*.
#[derive(Clone)]
pub struct Link {
    pub rows: usize,
    /// From state to state, for row `i` and jet `j` at `i + rows * j`.
    pub coefficients: Core,
    /// Takes a core's coefficients to each jet in each row, in the same order.
    pub jets: Arc<Matrix>,
    /// In a weak form, takes the rows to the coefficients of the test function.
    pub test: Option<Arc<Matrix>>,
}

impl Link {
    pub fn jet_count(&self) -> usize {
        self.coefficients.size / self.rows
    }

    /// The size of the middle index of a result.
    pub fn outputs(&self) -> usize {
        self.test.as_ref().map_or(self.rows, |test| test.nrows())
    }

    pub fn jet(&self, jet: usize) -> View<'_> {
        self.jets.subrows(jet * self.rows, self.rows)
    }

    /// The link that only evaluates the columns of `values`.
    pub fn plain(values: Matrix) -> Self {
        let rows = values.nrows();
        Self { rows, coefficients: Core::from_fn(1, rows, 1, |_, _, _| 1.0), jets: Arc::new(values), test: None }
    }

    /// Rows by `(coefficient, left state, right state)`.
    pub fn dense(&self) -> Matrix {
        let (&Core { left, right, .. }, size) = (&self.coefficients, self.jets.ncols());
        let mut dense = Matrix::zeros(self.rows, size * left * right);
        for (pair, jet) in (0..left * right).flat_map(|pair| (0..self.jet_count()).map(move |jet| (pair, jet))) {
            let rows = jet * self.rows..(jet + 1) * self.rows;
            let factors: Vec<f64> = rows.clone().map(|i| self.coefficients.at(pair % left, i, pair / left)).collect();
            for k in (0..size).filter(|_| factors.iter().any(|&factor| factor != 0.0)) {
                let terms = factors.iter().zip(&self.jets.col_as_slice(k)[rows.clone()]);
                dense.col_as_slice_mut(k + size * pair).iter_mut().zip(terms).for_each(|(sum, (a, b))| *sum += a * b);
            }
        }
        dense
    }

    fn apply(&self, core: &Core) -> Core {
        let terms = core.map(self.jets.as_ref().as_ref()).hadamard(&self.coefficients);
        let mut sum = Core::zeros(terms.left, self.rows, terms.right);
        for (index, term) in terms.values.chunks(terms.left * self.rows).enumerate() {
            let start = index / self.jet_count() * term.len();
            linalg::add_scaled(&mut sum.values[start..start + term.len()], 1.0, term);
        }
        match &self.test {
            Some(test) => sum.map(test.as_ref().as_ref()),
            None => sum,
        }
    }
}

#[derive(Clone)]
pub struct Operator {
    pub links: Vec<Link>,
}

impl Operator {
    /// The weak form of the identity on orthonormal bases of these sizes.
    pub fn identity(sizes: &[usize]) -> Self {
        let link = |&size: &usize| {
            let link = Link::plain(Matrix::identity(size, size));
            Link { test: Some(link.jets.clone()), ..link }
        };
        Self { links: sizes.iter().map(link).collect() }
    }

    pub fn scale(&mut self, factor: f64) {
        self.links[0].coefficients.values.iter_mut().for_each(|value| *value *= factor);
    }

    /// The same operator for trial and test functions that are combinations, by columns, of its own.
    pub fn restricted<'a>(mut self, trial: impl Fn(usize) -> View<'a>, test: impl Fn(usize) -> View<'a>) -> Self {
        for (axis, link) in self.links.iter_mut().enumerate() {
            link.jets = Arc::new(linalg::multiply(link.jets.as_ref().as_ref(), trial(axis)));
            link.test =
                link.test.take().map(|all| Arc::new(linalg::multiply(test(axis).transpose(), all.as_ref().as_ref())));
        }
        self
    }

    /// The exact result, whose ranks are the products of both.
    pub fn apply(&self, train: &Train) -> Train {
        Train { cores: self.links.iter().zip(&train.cores).map(|(link, core)| link.apply(core)).collect() }
    }

    fn reversed(&self) -> Self {
        let reversed = |link: &Link| Link { coefficients: link.coefficients.reversed(), ..link.clone() };
        Self { links: self.links.iter().rev().map(reversed).collect() }
    }
}

#[derive(Clone)]
pub struct Part {
    pub field: FieldId,
    pub operator: Operator,
    /// In an eigenproblem, it is on the side of the eigenvalue.
    pub is_mass: bool,
}

/// The residual `Σ operator·field + known`.
#[derive(Clone)]
pub struct Block {
    pub parts: Vec<Part>,
    pub known: Option<Train>,
    /// The field whose test functions it is orthogonal to. With none, its square is least.
    pub test: Option<FieldId>,
}

impl Block {
    pub fn reversed(&self) -> Self {
        let parts = self.parts.iter().map(|part| Part { operator: part.operator.reversed(), ..*part }).collect();
        Self { parts, known: self.known.as_ref().map(Train::reversed), test: self.test }
    }

    /// The sum of the operators' results, without `known`.
    pub fn apply(&self, fields: &[Train]) -> Option<Train> {
        self.parts.iter().map(|part| part.operator.apply(&fields[part.field])).reduce(|sum, term| sum.plus(&term))
    }
}
