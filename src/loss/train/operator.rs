//! Linear operators on trains, and the blocks of a linear problem.

use super::Link;
use crate::expr::FieldId;
use crate::linalg::{self, Matrix, View};
use crate::tensor::{Core, Train};
use std::sync::Arc;

#[derive(Clone)]
pub struct Operator {
    pub links: Vec<Link>,
}

impl Operator {
    /// The weak form of the identity on orthonormal bases of these sizes.
    pub fn identity(sizes: &[usize]) -> Self {
        let link = |&size: &usize| {
            let jets = Arc::new(Matrix::identity(size, size));
            Link { rows: size, coefficients: Core::from_fn(1, size, 1, |_, _, _| 1.0), test: Some(jets.clone()), jets }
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

    /// The ranks on both sides of each part's core.
    pub fn ranks(&self, cores: &[Core]) -> Vec<[usize; 2]> {
        self.parts.iter().map(|part| [cores[part.field].left, cores[part.field].right]).collect()
    }

    /// The columns of one side's matrix that belong to each part, and then those of the known train.
    pub fn split<'a>(&self, axis: usize, ranks: &[[usize; 2]], side: usize, mut matrix: View<'a>) -> Vec<View<'a>> {
        let mut columns = Vec::with_capacity(self.parts.len() + 1);
        for (part, ranks) in self.parts.iter().zip(ranks) {
            let own;
            (own, matrix) = matrix.split_at_col(ranks[side] * part.operator.links[axis].states()[side]);
            columns.push(own);
        }
        columns.push(matrix);
        columns
    }

    /// The sum of the operators' results, without `known`.
    pub fn apply(&self, fields: &[Train]) -> Option<Train> {
        self.parts.iter().map(|part| part.operator.apply(&fields[part.field])).reduce(|sum, term| sum.plus(&term))
    }
}
