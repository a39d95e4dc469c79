//! The solution as plain Fourier coefficients, `Σ c_n exp(2πi n (x − centre) / period)` on each piece.
//!
//! The exact change of basis from a stretched piece gives coefficients too large to sum. So each such piece
//! is fitted again with a period of twice its width, at a degree that is raised until the fit is good.

use super::numpy::Archive;
use crate::basis::{Basis, Piece};
use crate::diagnostic::Diagnostic;
use crate::linalg::{self, Matrix};
use crate::model::{Solution, State, replace_file};
use crate::output::{Result, format_of};
use crate::problem::Problem;
use crate::tensor::{Core, Packed, Tensor};
use num_complex::Complex64;
use std::collections::HashMap;
use std::io::{Seek, Write};
use std::ops::Range;
use std::path::Path;

const STRETCH: f64 = 2.0;
/// Singular values below this share of the largest are dropped from a fit.
const CUTOFF: f64 = 2e-15;
/// The multiples of a piece's degree that are tried in turn.
const GROWTHS: [usize; 6] = [1, 2, 3, 5, 8, 12];
/// The fit's SVD takes seconds beyond this degree.
const MOST_DEGREE: usize = 700;
/// A fit reaches no smaller relative error than this.
const LEAST_ERROR: f64 = 1e-12;

/// One piece's plain series.
struct Fit {
    /// Takes the piece's coefficients to those of `1, sin θ, cos θ, sin 2θ, …`.
    matrix: Matrix,
    /// The old and the new functions at nodes that the fit never saw, times the roots of their weights.
    probes: [Matrix; 2],
}

/// By the piece's degree, the bits of its stretch, and the growth.
type Fits = HashMap<(usize, u64, usize), Fit>;

/// Writes an `.npz` of coefficients that reproduce each field to a tenth of `tolerance`.
pub fn write_coefficients(path: &Path, problem: &Problem, solution: &Solution, tolerance: f64) -> Result<()> {
    format_of(path, &[("npz", ())])?;
    replace_file(path, |file| {
        let (mut archive, mut fits) = (Archive::new(file), Fits::new());
        let ends = solution.windows.iter().flat_map(|state| state.bases.iter().map(Basis::high)).collect();
        archive.add("window_ends", &[solution.windows.len(), problem.axes.len()], ends)?;
        for (window, state) in solution.windows.iter().enumerate() {
            let growth = least_growth(state, (tolerance / 10.0).max(LEAST_ERROR), &mut fits)?;
            for (axis, basis) in state.bases.iter().enumerate() {
                let row = |piece: &Piece| [piece.low, piece.high, piece.width() * stretch(piece)];
                let rows = basis.pieces.iter().flat_map(row).collect();
                archive.add(&format!("pieces/{window}/{axis}"), &[basis.pieces.len(), 3], rows)?;
            }
            for (field, tensor) in state.fields.iter().enumerate() {
                let prefix = format!("{}/{window}", problem.field_name(field));
                let plain: Vec<Factors> = match tensor {
                    // The array stays as it is, and its functions are the factors.
                    Tensor::Packed(packed) => {
                        archive.add(&format!("{prefix}/core"), packed.sizes(), packed.unpacked().reversed().values)?;
                        state
                            .bases
                            .iter()
                            .map(|basis| Factors::of_columns(along(basis, growth, &fits, |fit, _| fit.matrix.clone())))
                            .collect()
                    }
                    _ => Factors::all(mapped(tensor.clone(), state, growth, &fits, |fit, _| fit.matrix.clone())),
                };
                add_field(&mut archive, &prefix, &plain, state, growth)?;
            }
        }
        archive.finish()
    })
}

fn stretch(piece: &Piece) -> f64 {
    if piece.is_periodic() { 1.0 } else { STRETCH }
}

fn plain_degree(piece: &Piece, growth: usize) -> usize {
    if piece.is_periodic() { piece.degree } else { (growth * (piece.degree + 8)).min(MOST_DEGREE) }
}

fn least_growth(state: &State, tolerance: f64, fits: &mut Fits) -> Result<usize> {
    let mut least = f64::INFINITY;
    for growth in GROWTHS {
        for piece in state.bases.iter().flat_map(|basis| &basis.pieces) {
            fits.entry((piece.degree, piece.stretch.to_bits(), growth)).or_insert_with(|| fit(piece, growth));
        }
        let error = |field: &Tensor| {
            if let Tensor::Packed(packed) = field {
                return packed_error(packed, state, growth, fits);
            }
            let plain = mapped(field.clone(), state, growth, fits, |fit, _| fit.matrix.clone());
            let [old, new] = [(field.clone(), 0), (plain, 1)].map(|(tensor, which)| {
                mapped(tensor, state, growth, fits, |fit, share| &fit.probes[which] * share.sqrt()).to_train()
            });
            new.minus(&old).norm() / old.norm().max(f64::MIN_POSITIVE)
        };
        least = least.min(state.fields.iter().map(error).fold(0.0, f64::max));
        if least <= tolerance {
            return Ok(growth);
        }
    }
    let message = format!("plain Fourier coefficients reproduce this model only to {least:.1e}, not {tolerance:.1e}");
    Err(Diagnostic::new(message).hint("export values on a grid instead").into())
}

/// The sum of the relative errors along each axis, with the coefficients on the others standing for their values.
fn packed_error(packed: &Packed, state: &State, growth: usize, fits: &Fits) -> f64 {
    let error = |(axis, basis): (usize, &Basis)| {
        let old = along(basis, growth, fits, |fit, share| &fit.probes[0] * share.sqrt());
        let new = along(basis, growth, fits, |fit, share| {
            linalg::multiply(fit.probes[1].as_ref(), fit.matrix.as_ref()) * share.sqrt()
        });
        let core = packed.unpacked().around(axis);
        let norm = |matrix: &Matrix| linalg::norm(&core.map(linalg::triangle(matrix.as_ref()).as_ref()).values);
        norm(&(new - &old)) / norm(&old).max(f64::MIN_POSITIVE)
    };
    state.bases.iter().enumerate().filter(|(_, basis)| !basis.pieces.iter().all(Piece::is_periodic)).map(error).sum()
}

/// Applies [`along`] on each axis.
fn mapped(tensor: Tensor, state: &State, growth: usize, fits: &Fits, block: impl Fn(&Fit, f64) -> Matrix) -> Tensor {
    let map = |tensor: Tensor, (axis, basis)| tensor.map_axis(axis, along(basis, growth, fits, &block).as_ref());
    state.bases.iter().enumerate().fold(tensor, map)
}

/// The block-diagonal matrix of `block(fit, share of the axis)` for each piece.
fn along(basis: &Basis, growth: usize, fits: &Fits, block: impl Fn(&Fit, f64) -> Matrix) -> Matrix {
    let block = |p: &Piece| block(&fits[&(p.degree, p.stretch.to_bits(), growth)], p.width() / basis.length());
    let blocks: Vec<Matrix> = basis.pieces.iter().map(block).collect();
    let mut matrix = Matrix::zeros(blocks.iter().map(Matrix::nrows).sum(), blocks.iter().map(Matrix::ncols).sum());
    blocks.iter().fold((0, 0), |(row, column), block| {
        matrix.submatrix_mut(row, column, block.nrows(), block.ncols()).copy_from(block);
        (row + block.nrows(), column + block.ncols())
    });
    matrix
}

fn fit(piece: &Piece, growth: usize) -> Fit {
    let plain = Piece::periodic(-1.0, 1.0, plain_degree(piece, growth));
    let sampled = |count: usize| {
        let rule = Piece { stretch: stretch(piece), ..plain }.rule(count);
        let angles: Vec<f64> = rule.nodes.iter().map(|local| local / stretch(piece)).collect();
        [piece.values(&rule.nodes, 0), plain.values(&angles, 0)].map(|values| {
            Matrix::from_fn(values.nrows(), values.ncols(), |row, k| values[(row, k)] * rule.weights[row].sqrt())
        })
    };
    let count = 2 * plain.degree.max(piece.degree);
    let matrix = if piece.is_periodic() {
        Matrix::identity(piece.size(), piece.size())
    } else {
        let [old, new] = sampled(count);
        let svd = linalg::svd(new.as_ref()).expect("sines and cosines are finite");
        let rank = svd.values.partition_point(|&value| value > CUTOFF * svd.values[0]);
        let projected = linalg::multiply(svd.left.subcols(0, rank).transpose(), old.as_ref());
        let divided = Matrix::from_fn(rank, piece.size(), |row, k| projected[(row, k)] / svd.values[row]);
        linalg::multiply(svd.right.subcols(0, rank), divided.as_ref())
    };
    Fit { matrix, probes: sampled(count + 7) }
}

/// The functions on one axis: a column for each, and the shape in which they stand.
struct Factors {
    ranks: Vec<usize>,
    rows: Matrix,
}

impl Factors {
    fn of_columns(rows: Matrix) -> Self {
        Self { ranks: vec![rows.ncols()], rows }
    }

    fn all(tensor: Tensor) -> Vec<Self> {
        let of_core = |core: &Core| {
            let entry = |k: usize, pair: usize| core.at(pair / core.right, k, pair % core.right);
            Self { ranks: vec![core.left, core.right], rows: Matrix::from_fn(core.size, core.left * core.right, entry) }
        };
        match tensor {
            Tensor::Sum(sum) => sum.factors.into_iter().map(Self::of_columns).collect(),
            other => other.to_train().cores.iter().map(of_core).collect(),
        }
    }
}

/// An array for each axis and piece: its first index is `n` from `-K` to `K`, and the others are the ranks.
fn add_field(
    archive: &mut Archive<impl Write + Seek>,
    prefix: &str,
    plain: &[Factors],
    state: &State,
    growth: usize,
) -> Result<()> {
    for (axis, basis) in state.bases.iter().enumerate() {
        let Factors { ranks, rows } = &plain[axis];
        let mut start = 0;
        for (index, piece) in basis.pieces.iter().enumerate() {
            let size = 2 * plain_degree(piece, growth) + 1;
            let shape = [&[size], &ranks[..]].concat();
            archive.add(&format!("{prefix}/{axis}/{index}"), &shape, exponentials(rows, start..start + size))?;
            start += size;
        }
    }
    Ok(())
}

/// From rows for `1, sin θ, cos θ, …` to rows for `exp(inθ)`, end to end.
fn exponentials(real: &Matrix, rows: Range<usize>) -> Vec<Complex64> {
    let degree = (rows.len() / 2) as isize;
    let coefficient = |n: isize, column: usize| {
        let cosine = rows.start + 2 * n.unsigned_abs();
        match n {
            0 => Complex64::from(real[(cosine, column)]),
            _ => Complex64::new(real[(cosine, column)], -n.signum() as f64 * real[(cosine - 1, column)]) / 2.0,
        }
    };
    (-degree..=degree)
        .flat_map(|n| (0..real.ncols()).map(move |column| (n, column)))
        .map(|(n, c)| coefficient(n, c))
        .collect()
}
