//! The second derivative of the loss by one core of each field: as products, as a matrix, and nearly diagonal.
//!
//! In this folder `a, k, b` index a core, `α, β` are an operator's states, and a prime marks the test side.

mod coupling;
mod diagonal;
mod squared;
mod weak;

pub use coupling::Coupling;
pub use diagonal::Diagonal;

use crate::expr::FieldId;
use crate::linalg::Matrix;
use std::ops::Range;

/// The sum of couplings, on every field's core end to end. With no coupling for it, the mass is the identity.
pub struct Curvature {
    pub shapes: Vec<[usize; 3]>,
    pub couplings: Vec<Coupling>,
}

impl Curvature {
    pub fn span(&self, field: FieldId) -> Range<usize> {
        let end = |fields: usize| self.shapes[..fields].iter().map(|shape| shape.iter().product::<usize>()).sum();
        end(field)..end(field + 1)
    }

    pub fn size(&self) -> usize {
        self.span(self.shapes.len() - 1).end
    }

    fn has_mass(&self) -> bool {
        self.couplings.iter().any(|coupling| coupling.is_mass)
    }

    /// The couplings of the stiffness, or of the mass.
    fn of(&self, mass: bool) -> impl Iterator<Item = &Coupling> {
        self.couplings.iter().filter(move |coupling| coupling.is_mass == mass)
    }

    /// Writes the stiffness, or the mass, times `vector`.
    pub fn apply(&self, mass: bool, vector: &[f64], out: &mut [f64]) {
        if mass && !self.has_mass() {
            return out.copy_from_slice(vector);
        }
        out.fill(0.0);
        for coupling in self.of(mass) {
            coupling.apply(&vector[self.span(coupling.column)], &mut out[self.span(coupling.row)]);
        }
    }

    pub fn dense(&self, mass: bool) -> Matrix {
        let size = self.size();
        let mut dense = if mass && !self.has_mass() { Matrix::identity(size, size) } else { Matrix::zeros(size, size) };
        for coupling in self.of(mass) {
            let (rows, columns) = (self.span(coupling.row), self.span(coupling.column));
            coupling.add_to(dense.submatrix_mut(rows.start, columns.start, rows.len(), columns.len()));
        }
        dense
    }

    /// The multiply-adds of one product with a vector.
    pub fn product_cost(&self) -> f64 {
        self.couplings.iter().map(|each| each.costs(self.shapes[each.column][1])[0]).sum::<f64>().max(1.0)
    }

    /// How many products with a vector take as long as forming and factoring the dense matrix, unless that is too long.
    pub fn products_per_factoring(&self) -> Option<f64> {
        /// Multiply-adds in about half a second.
        const LONGEST: f64 = 5e9;
        let forming: f64 = self.couplings.iter().map(|each| each.costs(self.shapes[each.column][1])[1]).sum();
        let factoring = forming + (self.size() as f64).powi(3) / 6.0;
        // At rank 1, the preconditioner of the products has already cost more than factoring.
        let is_vector = self.shapes.iter().all(|[left, _, right]| left * right == 1);
        (factoring <= LONGEST).then_some(if is_vector { 0.0 } else { factoring / self.product_cost() })
    }
}
