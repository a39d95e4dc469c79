//! The plain sum of products.

use crate::linalg::{self, Matrix};

/// `Σ_r Π_j factors[j][(k_j, r)]`: one column for each term.
#[derive(Clone, Debug)]
pub struct Sum {
    pub factors: Vec<Matrix>,
}

/// faer panics on comparing matrices of unlike shapes.
impl PartialEq for Sum {
    fn eq(&self, other: &Self) -> bool {
        self.factors.iter().map(Matrix::shape).eq(other.factors.iter().map(Matrix::shape))
            && self.factors == other.factors
    }
}

impl Sum {
    /// The sum of no terms, over axes of these sizes.
    pub fn empty(sizes: impl IntoIterator<Item = usize>) -> Self {
        Self { factors: sizes.into_iter().map(|size| Matrix::zeros(size, 0)).collect() }
    }

    pub fn rank(&self) -> usize {
        self.factors[0].ncols()
    }

    /// Adds a term, given as one vector for each axis.
    pub fn push(&mut self, term: &[Vec<f64>]) {
        for (factor, vector) in self.factors.iter_mut().zip(term) {
            factor.resize_with(vector.len(), factor.ncols() + 1, |k, _| vector[k]);
        }
    }

    /// These terms alone.
    pub fn select(&self, terms: &[usize]) -> Self {
        let select = |factor: &Matrix| Matrix::from_fn(factor.nrows(), terms.len(), |k, r| factor[(k, terms[r])]);
        Self { factors: self.factors.iter().map(select).collect() }
    }

    /// At most this many terms: the largest.
    pub fn largest(&self, count: usize) -> Self {
        let (amplitudes, mut terms) = (self.amplitudes(), (0..self.rank()).collect::<Vec<_>>());
        terms.sort_by(|&a, &b| amplitudes[b].total_cmp(&amplitudes[a]));
        self.select(&terms[..count.min(terms.len())])
    }

    /// The norm of each term.
    pub fn amplitudes(&self) -> Vec<f64> {
        (0..self.rank()).map(|r| self.factors.iter().map(|factor| factor.col(r).norm_l2()).product()).collect()
    }

    /// The inner products of the terms, over every axis but `skipped`.
    pub fn overlaps(&self, skipped: Option<usize>) -> Matrix {
        let mut overlaps = Matrix::ones(self.rank(), self.rank());
        for (_, factor) in self.factors.iter().enumerate().filter(|(axis, _)| Some(*axis) != skipped) {
            let gram = linalg::multiply(factor.transpose(), factor.as_ref());
            faer::zip!(&mut overlaps, &gram).for_each(|faer::unzip!(total, entry)| *total *= *entry);
        }
        overlaps
    }

    /// The root of the sum of squares. Terms that cancel to less than 1e-8 of their size read as noise.
    pub fn norm(&self) -> f64 {
        self.overlaps(None).sum().max(0.0).sqrt()
    }

    /// Moves each term's amplitude onto one axis, leaving unit vectors on the others.
    pub fn normalize(&mut self, onto: usize) {
        for (r, axis) in
            (0..self.rank()).flat_map(|r| (0..self.factors.len()).map(move |axis| (r, axis))).collect::<Vec<_>>()
        {
            let norm = self.factors[axis].col(r).norm_l2();
            if axis != onto && norm > 0.0 {
                self.factors[axis].col_as_slice_mut(r).iter_mut().for_each(|value| *value /= norm);
                self.factors[onto].col_as_slice_mut(r).iter_mut().for_each(|value| *value *= norm);
            }
        }
    }

    /// Every factor's entries, column by column and axis by axis.
    pub fn values(&self) -> impl Iterator<Item = &f64> {
        self.factors.iter().flat_map(|factor| factor.col_iter().flat_map(|column| column.iter()))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut f64> {
        self.factors.iter_mut().flat_map(|factor| factor.col_iter_mut().flat_map(|column| column.iter_mut()))
    }
}
