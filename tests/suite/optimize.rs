//! The linear solvers and the eigensolver, against dense factorisations and closed forms.

use crate::support::{distance, random_vector, times};
use fastrand::Rng;
use lorfsc::linalg::{self, Matrix, column, dot, multiply, norm};
use lorfsc::optimize::cg::{ConjugateGradients, Normal};
use lorfsc::optimize::eigen::{self, Eigenpairs, Pencil};
use lorfsc::optimize::frontal::{Dissection, Element, LANES};
use std::f64::consts::PI;

fn solved(matrix: &Matrix, right: &[f64]) -> Vec<f64> {
    linalg::least_squares(matrix.as_ref(), column(right)).col_as_slice(0).to_vec()
}

fn inverse(matrix: &Matrix) -> Matrix {
    linalg::least_squares(matrix.as_ref(), Matrix::identity(matrix.nrows(), matrix.nrows()).as_ref())
}

fn gram(matrix: &Matrix) -> Matrix {
    multiply(matrix.transpose(), matrix.as_ref())
}

/// Cells on a cylinder, with a variable at each corner and `bubbles` of their own, and how many variables there are.
/// With one cell around, each has its corners twice.
fn cells([around, along]: [usize; 2], bubbles: usize) -> (Vec<Element>, usize) {
    let corners = around * (along + 1);
    let cell = |index: usize| {
        let (i, j) = (index % around, index / around);
        let shared = (0..4).map(|corner| (i + corner % 2) % around + around * (j + corner / 2));
        let own = (0..bubbles).map(|bubble| corners + bubbles * index + bubble);
        Element { variables: shared.chain(own).collect(), place: vec![i, j] }
    };
    ((0..around * along).map(cell).collect(), corners + bubbles * around * along)
}

fn frontal_solves_match_dense_ones<const L: usize>(shape: [usize; 2], bubbles: usize, shift: f64) {
    let (random, (elements, size)) = (&mut Rng::with_seed(1), cells(shape, bubbles));
    // The skew part must cancel in `B + Bᵀ`.
    let mut part = || {
        let [root, skew] = [(); 2].map(|()| linalg::random(4 + bubbles, 4 + bubbles, random));
        gram(&root) + Matrix::identity(4 + bubbles, 4 + bubbles) * 0.1 + &skew - skew.transpose()
    };
    let parts: Vec<[Matrix; L]> = elements.iter().map(|_| std::array::from_fn(|_| part())).collect();
    let entries = || (0..4 + bubbles).flat_map(|i| (0..4 + bubbles).map(move |j| (i, j)));
    let assemble = |element: usize, places: &[usize], front: &mut [[f64; L]]| {
        let width = front.len().isqrt();
        for ((i, j), lane) in entries().flat_map(|entry| (0..L).map(move |lane| (entry, lane))) {
            front[places[i] + width * places[j]][lane] += parts[element][lane][(i, j)];
        }
        true
    };
    let dissection = Dissection::new(&elements, size);
    let mut factor = vec![[f64::NAN; L]; dissection.storage()];
    assert!(dissection.factor(&assemble, shift, &mut factor));
    let rights: [Vec<f64>; L] = std::array::from_fn(|_| random_vector(random, size));
    let mut x: Vec<[f64; L]> = (0..size).map(|i| std::array::from_fn(|lane| rights[lane][i])).collect();
    dissection.solve(&factor, &mut x, &mut vec![[f64::NAN; L]; dissection.room()]);

    for (lane, right) in rights.iter().enumerate() {
        let mut dense = Matrix::zeros(size, size);
        for (Element { variables, .. }, part) in elements.iter().zip(&parts) {
            entries().for_each(|(i, j)| dense[(variables[i], variables[j])] += part[lane][(i, j)] + part[lane][(j, i)]);
        }
        (0..size).for_each(|i| dense[(i, i)] *= 1.0 + shift);
        let found: Vec<f64> = x.iter().map(|lanes| lanes[lane]).collect();
        assert!(distance(&found, &solved(&dense, right)) < 1e-12, "{shape:?} cells, lane {lane} of {L}");
    }
}

#[test]
fn the_frontal_solver_matches_a_dense_one() {
    for (shape, bubbles, shift) in [([1, 1], 0, 0.0), ([1, 5], 2, 0.0), ([7, 4], 0, 0.3), ([3, 3], 21, 0.0)] {
        frontal_solves_match_dense_ones::<1>(shape, bubbles, shift);
        frontal_solves_match_dense_ones::<LANES>(shape, bubbles, shift);
    }
}

fn factors_with_last_diagonal<const L: usize>(last: f64, goes_on: bool) -> bool {
    let (elements, size) = cells([3, 3], 1);
    let assemble = |element: usize, places: &[usize], front: &mut [[f64; L]]| {
        let width = front.len().isqrt();
        places.iter().for_each(|place| front[place * (width + 1)] = [1.0; L]);
        front[places[4] * (width + 1)][L - 1] = if element == 8 { last } else { 1.0 };
        goes_on || element != 4
    };
    let dissection = Dissection::new(&elements, size);
    dissection.factor(&assemble, 0.0, &mut vec![[0.0; L]; dissection.storage()])
}

#[test]
fn a_frontal_factor_fails_if_it_is_indefinite_or_stopped_but_not_for_an_idle_variable() {
    for factors in [factors_with_last_diagonal::<1>, factors_with_last_diagonal::<LANES>] {
        assert!(factors(1.0, true) && factors(0.0, true));
        assert!(!factors(-1.0, true) && !factors(f64::NAN, true) && !factors(1.0, false));
    }
}

#[test]
fn dissection_fills_less_than_a_band() {
    // On a side of `n`, George's bounds are `n² log n` numbers and `n³` operations. A band has `n³` and `n⁴`.
    let [small, large] = [32, 64].map(|side| {
        let (elements, size) = cells([side, side], 0);
        Dissection::new(&elements, size)
    });
    assert!(large.storage() < 6 * small.storage() && large.cost() < 10.0 * small.cost());
}

struct Dense {
    jacobian: Matrix,
    preconditioner: Matrix,
}

impl Dense {
    /// `JᵀJ` has these eigenvalues, and there is no preconditioner.
    fn with_spectrum(spectrum: &[f64]) -> Self {
        let (random, size) = (&mut Rng::with_seed(2), spectrum.len());
        let [mut left, right] = [size + 5, size].map(|rows| linalg::qr(linalg::random(rows, size, random).as_ref()).0);
        linalg::scale_columns(&mut left, &spectrum.iter().map(|value| value.sqrt()).collect::<Vec<_>>());
        Self { jacobian: multiply(left.as_ref(), right.transpose()), preconditioner: Matrix::identity(size, size) }
    }

    /// An iteration from zero towards a random least-squares solution, and that solution.
    fn start(&mut self) -> (ConjugateGradients, Vec<f64>, Vec<f64>) {
        let rows = random_vector(&mut Rng::with_seed(3), self.jacobian.nrows());
        let (right, truth) = (times(&self.jacobian.transpose().to_owned(), &rows), solved(&self.jacobian, &rows));
        (ConjugateGradients::new(self, right), vec![0.0; truth.len()], truth)
    }

    /// `‖J·error‖` over `‖J·truth‖`.
    fn error(&self, x: &[f64], truth: &[f64]) -> f64 {
        distance(&times(&self.jacobian, x), &times(&self.jacobian, truth))
    }
}

impl Normal for Dense {
    fn curvature(&mut self, vector: &[f64], out: &mut [f64]) -> f64 {
        out.copy_from_slice(&times(&gram(&self.jacobian), vector));
        dot(out, vector)
    }

    fn precondition(&mut self, gradient: &[f64], out: &mut [f64]) {
        out.copy_from_slice(&times(&self.preconditioner, gradient));
    }
}

#[test]
fn conjugate_gradients_keep_chebyshevs_bound() {
    let mut system = Dense::with_spectrum(&(0..100).map(|i| 1.0 + f64::from(i)).collect::<Vec<_>>());
    let (mut iteration, mut x, truth) = system.start();
    for step in 1..=80 {
        assert!(iteration.advance(&mut system, &mut x, |_, _| true));
        // The root of the condition number is 10.
        assert!(system.error(&x, &truth) <= 2.0 * (9.0f64 / 11.0).powi(step), "step {step}");
    }
    assert!(distance(&x, &truth) < 1e-12);
}

#[test]
fn conjugate_gradients_take_a_step_for_each_distinct_eigenvalue() {
    let mut system = Dense::with_spectrum(&[1.0, 7.0, 30.0].repeat(6));
    let (mut iteration, mut x, truth) = system.start();
    for is_solved in [false, false, true] {
        iteration.advance(&mut system, &mut x, |_, _| true);
        assert_eq!(distance(&x, &truth) < 1e-12, is_solved);
    }
}

#[test]
fn a_restart_with_the_inverse_knows_the_error_and_ends_in_one_step() {
    let mut system = Dense::with_spectrum(&[1.0, 2.0, 5.0, 40.0, 300.0, 1e3]);
    let (mut iteration, mut x, truth) = system.start();
    iteration.advance(&mut system, &mut x, |_, _| true);
    // It takes the curvature for a hundred times what it is.
    system.preconditioner = inverse(&gram(&system.jacobian)) / 100.0;
    iteration.restart(&mut system);
    let error = system.error(&x, &truth) * norm(&times(&system.jacobian, &truth));
    assert!((iteration.remaining(100.0) / error - 1.0).abs() < 1e-10);

    let (before, image) = (x.clone(), norm(&times(&system.jacobian, iteration.direction())));
    let refuse = |_: &[f64], length: f64| {
        assert!((length / image - 1.0).abs() < 1e-10);
        false
    };
    assert!(!iteration.advance(&mut system, &mut x, refuse) && x == before);
    assert!(iteration.advance(&mut system, &mut x, |_, _| true));
    assert!(distance(&x, &truth) < 1e-11 && (iteration.longest() - 100.0).abs() < 1e-8);
    assert!(!ConjugateGradients::new(&mut system, vec![0.0; 6]).advance(&mut system, &mut x, |_, _| true));
}

struct Matrices {
    stiffness: Matrix,
    mass: Matrix,
    preconditioner: Matrix,
}

impl Pencil for Matrices {
    fn apply(&self, vector: &[f64]) -> [Vec<f64>; 2] {
        [times(&self.stiffness, vector), times(&self.mass, vector)]
    }

    fn precondition(&self, residual: &[f64]) -> Vec<f64> {
        times(&self.preconditioner, residual)
    }
}

impl Matrices {
    fn new(stiffness: Matrix, mass: Matrix) -> Self {
        Self { preconditioner: inverse(&stiffness), stiffness, mass }
    }

    fn noise(&self, count: usize) -> Vec<Vec<f64>> {
        (0..count).map(|seed| random_vector(&mut Rng::with_seed(seed as u64), self.mass.nrows())).collect()
    }

    /// Each call gains two digits, so eight must do.
    fn check(&self, truths: &[f64]) -> Eigenpairs {
        let improve = |start| eigen::lowest(self, start, [truths.len(), 2], 1e-12, || false).unwrap();
        let pairs = (1..8).fold(improve(self.noise(truths.len() + 2)), |pairs, _| improve(pairs.vectors));
        assert!(distance(&pairs.values, truths) < 1e-10, "{:?} against {truths:?}", pairs.values);
        assert!(pairs.imaginary < 1e-10 && pairs.first_error < 1e-10);
        for (vector, value) in pairs.vectors.iter().zip(truths) {
            let [stiff, mass] = self.apply(vector);
            assert!(distance(&stiff, &mass.iter().map(|entry| value * entry).collect::<Vec<_>>()) < 1e-8);
            assert!((dot(vector, &mass) - 1.0).abs() < 1e-10);
        }
        pairs
    }
}

fn tridiagonal(size: usize, bands: [f64; 3]) -> Matrix {
    Matrix::from_fn(size, size, |i, j| bands.get((j + 1).wrapping_sub(i)).copied().unwrap_or(0.0))
}

/// Of mode `k` of a tridiagonal Toeplitz matrix.
fn cosine(size: usize, k: usize) -> f64 {
    (PI * k as f64 / (size + 1) as f64).cos()
}

#[test]
fn davidson_finds_the_lowest_modes_of_linear_elements_in_any_units() {
    for unit in [1.0, 1e-20, 1e20] {
        let pencil = Matrices::new(tridiagonal(60, [-1.0, 2.0, -1.0]) * unit, tridiagonal(60, [1.0, 4.0, 1.0]));
        pencil.check(&[1, 2, 3, 4].map(|k| unit * (1.0 - cosine(60, k)) / (2.0 + cosine(60, k))));
    }
}

#[test]
fn davidson_gives_a_repeated_eigenvalue_orthogonal_vectors() {
    // Differences on a square, without and with a drift along its diagonal.
    for drift in [0.0f64, 0.1] {
        let (line, identity) = (tridiagonal(9, [-1.0 - drift, 2.0, drift - 1.0]), Matrix::identity(9, 9));
        let pencil = Matrices::new(line.kron(&identity) + identity.kron(&line), Matrix::identity(81, 81));
        let value = |(j, k)| 4.0 - 2.0 * (1.0 - drift * drift).sqrt() * (cosine(9, j) + cosine(9, k));
        let pairs = pencil.check(&[(1, 1), (1, 2), (2, 1), (2, 2)].map(value));
        assert!(dot(&pairs.vectors[1], &pairs.vectors[2]).abs() < 1e-8, "drift {drift}");
    }
}

#[test]
fn davidson_tells_of_complex_values_and_of_too_poor_a_start() {
    let mut stiffness = Matrix::from_fn(12, 12, |i, j| if i == j { i.max(1) as f64 } else { 0.0 });
    (stiffness[(0, 1)], stiffness[(1, 0)]) = (0.25, -0.25);
    let pencil = Matrices::new(stiffness, Matrix::identity(12, 12));
    let pairs = eigen::lowest(&pencil, pencil.noise(4), [2, 2], 1e-10, || false).unwrap();
    assert!(distance(&pairs.values, &[1.0, 1.0]) < 1e-8 && (pairs.imaginary - 0.25).abs() < 1e-8);

    let start = pencil.noise(1);
    assert!(eigen::lowest(&pencil, [start.clone(), start.clone()].concat(), [2, 0], 1e-10, || false).is_none());
    // Stopped at once, it gives the start's Rayleigh quotient.
    let quotient = dot(&start[0], &times(&pencil.stiffness, &start[0])) / dot(&start[0], &start[0]);
    assert!(distance(&eigen::lowest(&pencil, start, [1, 0], 1e-10, || true).unwrap().values, &[quotient]) < 1e-14);
}
