//! The least singular value of the linearised equations.
//!
//! It is the least `‖Jv‖` over sums `v` of a few terms with `Σ ‖v_f / sizes[f]‖² = 1`, found by inverse iteration
//! on one axis at a time. That can settle on the wrong mode, so it starts several times.

use crate::basis::Basis;
use crate::diagnostic::Diagnostic;
use crate::form::sum::fit::{Fit, smooth_random};
use crate::form::sum::meter::Meter;
use crate::form::sum::setup::{Mesh, Setup};
use crate::linalg::{self, Extremes, Matrix};
use crate::loss::sum::{Gram, Unknowns};
use crate::optimize::damped::Damped;
use crate::policy::Weakest;
use crate::statement;
use crate::tensor::Sum;
use crate::threads;
use fastrand::Rng;
use std::sync::Arc;

/// Two terms hold a travelling wave.
const TERMS: usize = 2;
/// How many of the solution's own terms make one of the starts.
const OWN_TERMS: usize = 4;
const MOST_SWEEPS: usize = 40;
const INVERSE_ITERATIONS: usize = 4;
/// A sweep that leaves this share of the squared value ends the search.
const SETTLED: f64 = 0.7;
/// The Gram matrix resolves singular values down to about 1e-7.
const NULL: f64 = 3e-7;
/// A field this far below its natural size, and within the residual of zero, is zero.
const NEARLY_ZERO: f64 = 1e-6;
/// Beyond growth by this factor the equations count as singular. This degree resolves it.
const MOST_GROWTH: f64 = 1e8;
const TIME_DEGREE: usize = 16;
/// An axis with this many functions resolves any mode whose singular value can be told from zero.
const AMPLE_FUNCTIONS: usize = 60;

/// How one field is measured over the box, on each axis.
struct OnBox(Vec<Option<Matrix>>);

impl OnBox {
    fn new(mesh: &Mesh, field: usize) -> OnBox {
        OnBox((0..mesh.lines.len()).map(|axis| mesh.box_root(field, axis)).collect())
    }

    /// The sum with the norm that `sum` has over the box.
    fn of(&self, sum: &Sum) -> Sum {
        let factors = self
            .0
            .iter()
            .zip(&sum.factors)
            .map(|(root, it)| root.as_ref().map_or_else(|| it.clone(), |root| root * it));
        Sum { factors: factors.collect() }
    }

    /// The mass matrix of one axis times `vectors`.
    fn weigh(&self, axis: usize, vectors: Matrix) -> Matrix {
        self.0[axis].as_ref().map(|root| root.transpose() * (root * &vectors)).unwrap_or(vectors)
    }
}

/// Goes on from `probe` on finer bases, if there is one. `None` if the solve is stopped first.
pub fn weakest(meter: &Meter, fit: &Fit, bases: &[Basis], probe: &mut Option<Fit>) -> Option<Weakest> {
    let (setup, sizes) = (meter.setup, sizes(meter.setup, fit));
    let (square, found) = match probe.take() {
        None => from_several_starts(meter, &fit.moved_to(first_mesh(setup, &fit.mesh, bases).ok()?), &sizes),
        Some(last) => {
            let is_coarse = |axis: &usize| last.mesh.lines[*axis].basis.size() < AMPLE_FUNCTIONS;
            let axes: Vec<usize> =
                Some((0..bases.len()).filter(is_coarse).collect()).filter(|it: &Vec<_>| !it.is_empty())?;
            let mut finer = last.moved_to(setup.refined(&last.mesh, &axes).ok()?);
            (descend(meter, &fit.moved_to(finer.mesh.clone()), &mut finer.fields, &sizes, setup.lead), finer)
        }
    };
    let field = (0..sizes.len()).argmax(|&field| found.fields[field].norm() / sizes[field]).unwrap_or(0);
    let least_size = sizes.iter().zip(&setup.sizes).map(|(size, natural)| size / natural).fold(f64::INFINITY, f64::min);
    *probe = Some(found);
    let is_null = square.sqrt() < NULL * least_size;
    let amplification = setup.reference / square.sqrt().max(NULL * least_size);
    (!meter.control.stopped()).then_some(Weakest { share: None, amplification, is_null, field })
}

/// The size that each field's error is relative to.
fn sizes(setup: &Setup, fit: &Fit) -> Vec<f64> {
    let norms = fit.fields.iter().enumerate().map(|(field, sum)| OnBox::new(&fit.mesh, field).of(sum).norm());
    let zero = NEARLY_ZERO.min(100.0 * fit.residual.max(f64::EPSILON));
    let sizes = statement::shared_by_parts(setup.problem, norms.collect()).into_iter().zip(&setup.sizes);
    sizes.map(|(norm, &natural)| if norm <= zero * natural { natural } else { norm }).collect()
}

/// The least Rayleigh quotient, and its function.
fn from_several_starts(meter: &Meter, fit: &Fit, sizes: &[f64]) -> (f64, Fit) {
    let mut rng = Rng::with_seed(0);
    let mut random = |sum: &Sum, spread: f64| {
        let mut start = sum.select(&[]);
        for _ in 0..TERMS {
            let mut vector = |factor: &Matrix| {
                let random = smooth_random(factor.nrows(), &mut rng).into_iter().enumerate();
                random.map(|(k, value)| f64::from(k == 0) + spread * value).collect()
            };
            start.push(&sum.factors.iter().map(&mut vector).collect::<Vec<_>>());
        }
        start
    };
    // The smoothest functions, rougher ones, and the solution's own.
    let spreads = [0.01 / (fit.mesh.lines.len() as f64).sqrt(), 3.0];
    let [smooth, rough] = spreads.map(|spread| fit.fields.iter().map(|sum| random(sum, spread)).collect());
    let own = fit.fields.iter().map(|sum| sum.largest(OWN_TERMS)).collect();
    let cost = Gram::cost(&meter.setup.system, &fit.mesh.lines, &vec![OWN_TERMS; sizes.len()], fit.terms());
    let lead = meter.setup.lead;
    let mut starts: Vec<(Vec<Sum>, usize)> = vec![(own, lead), (smooth, lead), (rough, lead)];
    // Sweeps that begin in time follow the waves that they are given. These begin in space, and so pick the fastest.
    starts.extend(meter.setup.problem.time().map(|time| (growing(&fit.mesh, &starts[2].0, time), time + 1)));
    let probes = threads::map(starts, cost, |(fields, first)| {
        let mut probe = Fit { fields, ..fit.clone() };
        (descend(meter, fit, &mut probe.fields, sizes, first), probe)
    });
    probes.into_iter().argmin(|probe| probe.0).expect("there are starts")
}

/// The mesh with the degrees of `bases`; and in an evolution with room for fast growth and for the faintest waves in
/// the data.
fn first_mesh(setup: &Setup, mesh: &Arc<Mesh>, bases: &[Basis]) -> Result<Arc<Mesh>, Diagnostic> {
    let mesh = setup.holding(mesh, bases)?;
    let Some(time) = setup.problem.time() else { return Ok(mesh) };
    let highest = |axis: usize| mesh.data[axis].iter().flat_map(|it| &it.basis.pieces).map(|piece| piece.degree).max();
    let others: Vec<usize> = (0..mesh.lines.len()).filter(|&axis| axis != time && highest(axis).is_some()).collect();
    let least = others.iter().filter_map(|&axis| highest(axis)).max().unwrap_or(0).min(AMPLE_FUNCTIONS / 2);
    let mesh = setup.with_degrees(&mesh, &others, |degree| degree.max(least))?;
    // On too coarse a time axis, the sweeps would settle on the fastest growth that it can resolve.
    setup.with_degrees(&mesh, &[time], |degree| degree.max(TIME_DEGREE))
}

/// The same terms with the fastest growth in time that does not count as singular.
fn growing(mesh: &Mesh, fields: &[Sum], time: usize) -> Vec<Sum> {
    let (basis, mut fields) = (&mesh.lines[time].basis, fields.to_vec());
    for (field, sum) in fields.iter_mut().enumerate() {
        let growth = |t: f64| MOST_GROWTH.powf((t - basis.high()) / basis.length());
        sum.factors[time] = mesh.project(field, time, |at| Matrix::from_fn(at.len(), TERMS, |i, _| growth(at[i])));
    }
    fields
}

/// Improves `probe` by sweeps from the `first` axis on, and returns the least Rayleigh quotient seen.
fn descend(meter: &Meter, fit: &Fit, probe: &mut [Sum], sizes: &[f64], first: usize) -> f64 {
    let lines = &fit.mesh.lines;
    probe.iter_mut().flat_map(|sum| &mut sum.factors).for_each(make_unit);
    let on_box: Vec<OnBox> = (0..sizes.len()).map(|field| OnBox::new(&fit.mesh, field)).collect();
    let mut gram = meter.gram(fit, probe);
    let (mut least, mut before) = (f64::INFINITY, f64::INFINITY);
    for _ in 0..MOST_SWEEPS {
        for axis in (first..lines.len()).chain(0..first) {
            if meter.control.stopped() {
                return least;
            }
            let overlaps = |field: usize| on_box[field].of(&probe[field]).overlaps(Some(axis)) / sizes[field].powi(2);
            let overlaps: Vec<Matrix> = (0..sizes.len()).map(overlaps).collect();
            let mass = |mut x: &[f64]| {
                let weighted = overlaps.iter().enumerate().flat_map(|(field, overlaps)| {
                    let (size, rank) = (lines[axis].size(field), overlaps.nrows());
                    let own = x.split_off(..size * rank).expect("the vector holds every field");
                    flat(&on_box[field].weigh(axis, linalg::View::from_column_major_slice(own, size, rank) * overlaps))
                });
                weighted.collect::<Vec<f64>>()
            };
            let mut x: Vec<f64> = probe.iter().flat_map(|sum| flat(&sum.factors[axis])).collect();
            least =
                least.min(inverse_iteration(gram.matrix(&Unknowns { axes: vec![axis], bases: None }), mass, &mut x));
            if least == 0.0 {
                return least;
            }
            let mut values = x.into_iter();
            for factor in probe.iter_mut().map(|sum| &mut sum.factors[axis]) {
                factor
                    .col_iter_mut()
                    .flat_map(|it| it.iter_mut())
                    .zip(&mut values)
                    .for_each(|(entry, value)| *entry = value);
                make_unit(factor);
            }
            gram.update(&meter.setup.system, lines, None, probe, axis);
        }
        if least > SETTLED * std::mem::replace(&mut before, least) {
            break;
        }
    }
    least
}

/// Moves `x` towards the lowest eigenvector of a pencil, and returns its quotient: zero if that is lost in noise.
fn inverse_iteration(matrix: Matrix, mass: impl Fn(&[f64]) -> Vec<f64>, x: &mut Vec<f64>) -> f64 {
    // A function that no equation sees at all has no diagonal entry to be scaled by.
    let is_unseen = |(k, &weight): (usize, &f64)| weight != 0.0 && matrix[(k, k)] <= 0.0;
    let normal = Damped::new(matrix.clone());
    let factors = normal.factor(&mut 0.0).filter(|_| !mass(&vec![1.0; x.len()]).iter().enumerate().any(is_unseen));
    let Some(factors) = factors else { return 0.0 };
    // Every function gets a share, since the start may be an exact eigenvector, but not the lowest.
    x.iter_mut().enumerate().for_each(|(k, value)| *value += 1e-2 * (1.0 + k as f64).sin());
    for _ in 0..INVERSE_ITERATIONS {
        *x = factors.solve(&mass(x));
        let norm = linalg::norm(x);
        x.iter_mut().for_each(|value| *value /= norm);
    }
    let column = faer::ColRef::from_slice(x);
    (column.transpose() * (&matrix * column) / linalg::dot(x, &mass(x))).max(0.0)
}

/// A term that has died out starts again, since it may be needed on another axis.
fn make_unit(factor: &mut Matrix) {
    for term in 0..factor.ncols() {
        let column = factor.col_as_slice_mut(term);
        match linalg::norm(column) {
            ..1e-100 => column[0] = 1.0,
            norm => column.iter_mut().for_each(|entry| *entry /= norm),
        }
    }
}

fn flat(matrix: &Matrix) -> Vec<f64> {
    matrix.col_iter().flat_map(|column| column.iter().copied()).collect()
}
