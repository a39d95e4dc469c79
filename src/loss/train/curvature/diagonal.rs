//! A curvature with each index of each core rotated by the eigenvectors of its partial trace. That diagonalises a
//! sum of one-axis operators, and comes close for most others.

use super::Curvature;
use crate::expr::FieldId;
use crate::linalg::{self, Matrix, multiply};
use crate::tensor::Core;

/// An entry under this share of its two diagonal entries is rounding error.
const OFF_DIAGONAL: f64 = 1e-10;

/// The diagonals of a curvature in rotated coordinates. Along each rank index, the least stiff come first.
pub struct Diagonal {
    rotations: Vec<[Matrix; 3]>,
    pub stiffness: Vec<f64>,
    pub mass: Vec<f64>,
}

impl Diagonal {
    /// `last` is that of a like curvature, whose rotations along the axis may serve again. One that `is_spare`, since
    /// the matrix will be factored, is not worth rotating.
    pub fn new(curvature: &Curvature, last: Option<&Diagonal>, is_spare: bool) -> Self {
        let mut this = Self { rotations: Vec::new(), stiffness: Vec::new(), mass: Vec::new() };
        for (field, shape) in curvature.shapes.iter().enumerate() {
            let own = |mass: bool| curvature.of(mass).filter(move |each| (each.row, each.column) == (field, field));
            let mut traces = shape.map(|size| Matrix::zeros(size, size));
            for coupling in own(false).filter(|_| !is_spare) {
                for (sum, part) in traces.iter_mut().zip(coupling.partial_traces()) {
                    *sum += &part;
                    *sum += part.transpose();
                }
            }
            let along = rotation_along(&traces[1], last.map(|last| &last.rotations[field][1]));
            let rotations = [eigenvectors(&traces[0]), along, eigenvectors(&traces[2])];
            for (mass, all) in [(false, &mut this.stiffness), (true, &mut this.mass)] {
                let mut sum = vec![f64::from(mass && !curvature.has_mass()); shape.iter().product()];
                own(mass).for_each(|coupling| linalg::add_scaled(&mut sum, 1.0, &coupling.diagonal(&rotations).values));
                all.extend(sum);
            }
            this.rotations.push(rotations);
        }
        this
    }

    /// `vector` divided by `divisors` in the rotated coordinates.
    pub fn divide(&self, divisors: &[f64], vector: &[f64]) -> Vec<f64> {
        let mut out = Vec::with_capacity(vector.len());
        for [before, along, after] in &self.rotations {
            let (left, size, right) = (before.nrows(), along.nrows(), after.nrows());
            let span = out.len()..out.len() + left * size * right;
            let core = Core { left, size, right, values: vector[span.clone()].to_vec() }.before(after.as_ref());
            let divided = divide_columns(&core, before, along, &divisors[span]);
            out.extend(divided.before(after.transpose()).values);
        }
        out
    }

    /// Divides new directions for a field's left frame as if each were paired with the least stiff on the right.
    pub fn smooth(&self, field: FieldId, divisors: &[f64], directions: &Core) -> Core {
        let [before, along, _] = &self.rotations[field];
        divide_columns(directions, before, along, &divisors[..directions.left * directions.size])
    }
}

fn divide_columns(core: &Core, before: &Matrix, along: &Matrix, divisors: &[f64]) -> Core {
    let mut turned = core.after(before.transpose()).map(along.transpose());
    for chunk in turned.values.chunks_mut(divisors.len()) {
        chunk.iter_mut().zip(divisors).for_each(|(value, divisor)| *value /= divisor);
    }
    turned.map(along.as_ref()).after(before.as_ref())
}

fn eigenvectors(symmetric: &Matrix) -> Matrix {
    let unit = linalg::symmetric_eigen((symmetric / symmetric.norm_max()).as_ref());
    unit.map_or_else(|| Matrix::identity(symmetric.nrows(), symmetric.nrows()), |(_, vectors)| vectors)
}

/// Eigenvectors in any order. They are the costliest, and often there is no need to find them.
fn rotation_along(symmetric: &Matrix, known: Option<&Matrix>) -> Matrix {
    let turned = |turn: &Matrix| multiply(turn.transpose(), multiply(symmetric.as_ref(), turn.as_ref()).as_ref());
    match known {
        _ if is_diagonal(symmetric) => Matrix::identity(symmetric.nrows(), symmetric.nrows()),
        Some(known) if known.shape() == symmetric.shape() && is_diagonal(&turned(known)) => known.clone(),
        _ => eigenvectors(symmetric),
    }
}

fn is_diagonal(symmetric: &Matrix) -> bool {
    let roots: Vec<f64> = (0..symmetric.nrows()).map(|i| symmetric[(i, i)].abs().sqrt()).collect();
    (0..roots.len()).all(|j| (0..j).all(|i| symmetric[(i, j)].abs() <= OFF_DIAGONAL * roots[i] * roots[j]))
}
