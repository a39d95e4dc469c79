//! The grid's loss and its preconditioners, against closed forms, differences and dense algebra.

use crate::support::{self, distance, random_vector, times};
use fastrand::Rng;
use lorfsc::basis::{Basis, Piece, Space};
use lorfsc::expr::{Node, Real};
use lorfsc::linalg::{self, Matrix, add_scaled, dot, multiply};
use lorfsc::loss::grid::{Arrays, Block, GridLoss, Nodes, Patch, Preconditioner, Spaces, outer_product};
use lorfsc::optimize::cg::{ConjugateGradients, Normal};
use lorfsc::problem::{Axis, Equation, Problem};
use lorfsc::rewrite;

/// A problem of second order on a mesh, with a block for each equation.
struct Mesh {
    problem: Problem,
    patches: Vec<Patch>,
    arrays: Arrays,
}

impl Mesh {
    /// The first axis is cut in two, unless it is periodic.
    fn new(text: &str, degree: usize) -> Self {
        let problem = support::problem(text);
        let mut graph = problem.graph.clone();
        let held = |Equation { residual, at, .. }: &Equation| {
            at.iter().fold(*residual, |inner, &(axis, x)| graph.add(Node::At(inner, axis, Real(x))))
        };
        let held: Vec<_> = problem.equations.iter().map(held).collect();
        let expanded = rewrite::expand(&mut graph, &problem, &held).unwrap();
        let patches = expanded.into_iter().map(|expr| Patch::new(&problem, &mut graph, expr).unwrap()).collect();
        let basis = |(index, &Axis { low, high, periodic, .. }): (usize, &Axis)| match index {
            _ if periodic => Piece::periodic(low, high, degree).into(),
            0 => {
                let cut = 0.7 * low + 0.3 * high;
                Basis { pieces: vec![Piece::arc(low, cut, degree), Piece::arc(cut, high, degree + 1)] }
            }
            _ => Piece::arc(low, high, degree).into(),
        };
        let arrays = Arrays::zeros(&problem, problem.axes.iter().enumerate().map(basis).collect());
        Self { problem, patches, arrays }
    }

    fn loss(&self) -> GridLoss<'_> {
        let blocks: Vec<Block> = self.patches.iter().map(Block::from).collect();
        let nodes = self.arrays.bases.iter().map(|basis| Nodes::new(basis.clone(), 2.0)).collect();
        GridLoss::new(&self.problem, &blocks, &self.arrays, nodes)
    }

    /// Random coefficients that fall like a smooth function's.
    fn smooth(&self, random: &mut Rng) -> Vec<f64> {
        let falling = |axis: &usize| {
            let pieces = self.arrays.bases[*axis].pieces.iter();
            pieces.flat_map(|piece| (1..=piece.size()).map(|k| (k as f64).powi(-4))).collect()
        };
        let sizes = self.problem.fields.iter().flat_map(|field| outer_product(field.axes.iter().map(falling)));
        sizes.map(|size| size * (random.f64() - 0.5)).collect()
    }

    /// Values and slopes are continuous at the cut.
    fn spaces(&self) -> Spaces {
        Spaces::new(&self.arrays, |_, axis| {
            let basis = &self.arrays.bases[axis];
            let order = if self.problem.time() == Some(axis) { 1 } else { 2 };
            let continuity = basis.pieces.iter().map(|piece| if piece.high < basis.high() { order } else { 0 });
            Space::new(basis.clone(), order, continuity.collect())
        })
    }

    /// Its columns span the coefficients of those continuous fields.
    fn continuous(&self) -> Matrix {
        let (spaces, mut all) = (self.spaces(), Matrix::zeros(self.arrays.values.len(), 0));
        for (id, field) in self.problem.fields.iter().enumerate() {
            let own =
                field.axes.iter().fold(Matrix::ones(1, 1), |inner, &axis| spaces.of(id, axis).matrix().kron(inner));
            let first = all.ncols();
            all.resize_with(all.nrows(), first + own.ncols(), |_, _| 0.0);
            all.submatrix_mut(self.arrays.range(id).start, first, own.nrows(), own.ncols()).copy_from(own);
        }
        all
    }

    /// Linearised about a smooth state. A condition outweighs the equation in the thinnest layer of the mesh, or
    /// else harmonic layers would cost next to nothing, which no preconditioner of modes knows.
    fn preconditioned(&self, kept: &[usize]) -> Preconditioned<'_> {
        let (mut loss, spaces) = (self.loss(), self.spaces());
        for (block, equation) in self.problem.equations.iter().enumerate() {
            let Some(&(axis, _)) = equation.at.first() else { continue };
            let order = self.patches[block].probes.iter().map(|probe| probe.order()).max().unwrap();
            let wavenumber = (self.arrays.bases[axis].pieces[0].size() as f64).powi(2);
            loss.set_weight(block, 30.0 * wavenumber.powf(1.5 - order as f64));
        }
        loss.linearize(&self.smooth(&mut Rng::with_seed(0)));
        let cost = Preconditioner::cost(&loss, &self.arrays, &spaces, kept).unwrap();
        assert_eq!(cost.is_approximate, kept.len() < self.problem.axes.len());
        let scales = vec![1.0; self.arrays.fields()];
        let inverse = Preconditioner::new(&loss, &self.arrays, &spaces, &scales, kept, &|| false).unwrap();
        Preconditioned { loss, inverse }
    }
}

/// The matrix whose columns are a map's images of these.
fn images(columns: &Matrix, mut map: impl FnMut(&[f64]) -> Vec<f64>) -> Matrix {
    let all: Vec<Vec<f64>> = (0..columns.ncols()).map(|j| map(columns.col_as_slice(j))).collect();
    Matrix::from_fn(all[0].len(), all.len(), |i, j| all[j][i])
}

#[test]
fn the_loss_is_the_weighted_mean_square_of_each_residual() {
    let text = "axis x in [0, 2]\naxis y in [0, 2*pi] periodic\nfield u\n\
        u*u_x + u_yy = x\nu_x = 0 at x = 2\nintegral(u^2) = 0";
    let mesh = Mesh::new(text, 8);
    let factor = |axis: usize, function: fn(f64) -> f64| {
        let sample = |x: &[f64]| Matrix::from_fn(x.len(), 1, |i, _| function(x[i]));
        mesh.arrays.bases[axis].project(sample).col_as_slice(0).to_vec()
    };
    let mut loss = mesh.loss();
    loss.set_weight(1, 3.0);
    let total = loss.linearize(&outer_product([factor(0, |x| x), factor(1, f64::sin)])).powi(2);
    // For `u = x sin y` the residuals are `-x (cos² y + sin y)`, `sin y` and `8π/3`.
    let truths = [4.0 / 3.0 * (3.0 / 8.0 + 0.5), 9.0 * 0.5, (8.0 * std::f64::consts::PI / 3.0).powi(2)];
    let squares = [0, 1, 2].map(|block| dot(loss.block_residual(block), loss.block_residual(block)));
    assert!(distance(&squares, &truths) < 1e-12 && distance(&[total], &[truths.iter().sum()]) < 1e-12);
}

/// Pieces, FFTs, fields of fewer axes, faces, branches, nested integrals, and terms summed as coefficients.
const NONLINEAR: [(&str, usize); 4] = [
    (
        "axis x in [0, 2]\nfield u, v\nunknown c\n-diff((1 + u^2)*u_x, x) + c*v = exp(x*v)\n\
         v_xx + if(x < 1, u, sin(u))*integral(u*v*integral(v^2)) = u(x = 0.3)\nu = v^2 at x = 0\nu_x = c at x = 2\n\
         v = 0 on boundary\nintegral(u) = 1",
        5,
    ),
    ("axis x in [0, 3] periodic\nfield u\nu_xxx + u*u_x + u = cos(2*pi*x/3)", 150),
    (
        "axis x in [-1, 1]\naxis y in [0, 5] periodic\nfield u\nfield q(x)\nlap(u) + q*u_y + x*y*u_xy = tanh(u)\n\
         q_x = integral(u^2, y) + u(y = 1)\ndn(u) = u^3 on boundary\nq = u_y at x = 0, y = 2",
        4,
    ),
    (
        "axis x, y in [0, 1]\naxis z in [0, 2] periodic\nfield u, v\n2*u_xx + 3*u_yy - u_zz + 5*v_z + u^2 = x*y\n\
         lap(v) - 7*u = u_x*v_y\nu = 0 on boundary\nv = u_z on boundary",
        2,
    ),
];

#[test]
fn the_jacobian_matches_differences_and_its_transpose_curvature_and_gradient_follow() {
    for (text, degree) in NONLINEAR {
        let (mesh, random) = (Mesh::new(text, degree), &mut Rng::with_seed(1));
        let (mut loss, x) = (mesh.loss(), mesh.smooth(random));
        (0..mesh.patches.len()).for_each(|block| loss.set_weight(block, 0.5 + block as f64));
        let direction = mesh.smooth(random);
        let [below, mut above] = [-1e-5, 1e-5].map(|step| {
            let mut moved = x.clone();
            add_scaled(&mut moved, step, &direction);
            loss.linearize(&moved);
            loss.residual().iter().map(|value| value / 2e-5).collect::<Vec<f64>>()
        });
        add_scaled(&mut above, -1.0, &below);
        loss.linearize(&x);
        let (residual, tangent) = (loss.residual().to_vec(), loss.tangent(&direction).to_vec());
        // Block by block, since a condition is small beside its equation.
        (0..mesh.patches.len()).fold(0, |start, block| {
            let rows = start..start + loss.block_residual(block).len();
            assert!(distance(&tangent[rows.clone()], &above[rows.clone()]) < 1e-7, "block {block} of\n{text}");
            rows.end
        });

        let jacobian = images(&Matrix::identity(x.len(), x.len()), |column| loss.tangent(column).to_vec());
        let (transpose, rows) = (jacobian.transpose().to_owned(), random_vector(random, residual.len()));
        assert!(distance(loss.transposed(&rows), &times(&transpose, &rows)) < 1e-13, "{text}");
        let mut curvature = vec![f64::NAN; x.len()];
        assert!(distance(&[loss.curvature(&direction, &mut curvature)], &[dot(&tangent, &tangent)]) < 1e-13);
        assert!(distance(&curvature, &times(&transpose, &tangent)) < 1e-10, "{text}");
        assert!(distance(loss.half_gradient(), &times(&transpose, &residual)) < 1e-10, "{text}");
        let mut gradient = loss.into_gradient();
        let (value, gradient) = gradient.at(&x);
        assert!(distance(&[value], &[dot(&residual, &residual)]) < 1e-13);
        assert!(distance(gradient, &times(&(transpose * 2.0), &residual)) < 1e-10, "{text}");
    }
}

struct Preconditioned<'a> {
    loss: GridLoss<'a>,
    inverse: Preconditioner,
}

impl Normal for Preconditioned<'_> {
    fn curvature(&mut self, vector: &[f64], out: &mut [f64]) -> f64 {
        self.loss.curvature(vector, out)
    }

    fn precondition(&mut self, gradient: &[f64], out: &mut [f64]) {
        self.inverse.apply(gradient, out);
    }
}

impl Preconditioned<'_> {
    /// Orthonormal columns that span what `J` makes of the continuous fields.
    fn range(&mut self, mesh: &Mesh) -> Matrix {
        linalg::qr(images(&mesh.continuous(), |column| self.loss.tangent(column).to_vec()).as_ref()).0
    }

    /// The least and the largest eigenvalue of the preconditioner times `JᵀJ`, after a check that it is symmetric.
    fn extremes(&mut self, range: &Matrix) -> [f64; 2] {
        let mapped = images(range, |rows| {
            let gradient = self.loss.transposed(rows);
            let mut step = vec![f64::NAN; gradient.len()];
            self.inverse.apply(gradient, &mut step);
            self.loss.tangent(&step).to_vec()
        });
        let small = multiply(range.transpose(), mapped.as_ref());
        assert!((&small - small.transpose()).norm_max() < 1e-6 * small.norm_max());
        assert!((&mapped - range * &small).norm_max() < 1e-6 * small.norm_max(), "a step is not continuous");
        let values = linalg::symmetric_eigen(small.as_ref()).unwrap().0;
        [values[0], values[values.len() - 1]]
    }

    /// How many steps of conjugate gradients fit noise as a dense projection does, to five digits.
    fn iterations(&mut self, range: &Matrix) -> usize {
        let rows = random_vector(&mut Rng::with_seed(2), range.nrows());
        let truth = times(range, &times(&range.transpose().to_owned(), &rows));
        let right = self.loss.transposed(&rows).to_vec();
        let (mut x, mut iteration) = (vec![0.0; right.len()], ConjugateGradients::new(self, right));
        let is_done = |_: &usize| {
            assert!(iteration.advance(self, &mut x, |_, _| true));
            distance(self.loss.tangent(&x), &truth) < 1e-5
        };
        (1..1000).find(is_done).unwrap()
    }
}

const SYSTEM: &str = "axis x, y in [0, 1]\nfield u\nfield q(x)\n-lap(u) + x*u_y + u^3 + q = 1\n-q_xx + q = u(y = 0.5)\n\
    dn(u) + 2*u = 0 on boundary\nq = 0 at x = 0\nq = q(x = 0.1) at x = 1";
const CHANNEL: &str = "axis x in [0, 1]\naxis y in [0, 2] periodic\nfield u, v\n-lap(u) + (1 + x)*u_y + v = 1\n\
    -lap(v) + x*v_x - u_y = 0\nu = 0 on boundary\ndn(v) + v = 0 on boundary";
const TORUS: &str = "axis x, y in [0, 2] periodic\nfield u\n-lap(u) + 3*u_x - u_y + u_xy + u = 1";
const HEAT: &str =
    "axis x in [0, 1]\ntime t in [0, 0.2]\nfield u\nu_t = (1 + x*t)*u_xx\nu = 0 on boundary\nu = 1 at t = 0";
const PLATE: &str = "axis x, y in [0, 1]\nfield u\n-div((1 + x*y)*grad(u)) + u_x + u^3 = 1\nu = 0 on boundary";

#[test]
fn a_preconditioner_is_the_inverse_if_it_keeps_every_axis_along_which_waves_couple() {
    let all: [(&str, &[usize]); 6] =
        [(SYSTEM, &[0, 1]), (HEAT, &[0, 1]), (CHANNEL, &[0, 1]), (CHANNEL, &[0]), (TORUS, &[1]), (TORUS, &[])];
    for (text, kept) in all {
        let mesh = Mesh::new(text, 3);
        let mut system = mesh.preconditioned(kept);
        let range = system.range(&mesh);
        let ends = system.extremes(&range);
        assert!(distance(&ends, &[1.0, 1.0]) < 1e-6, "{ends:?} keeping {kept:?} of\n{text}");
    }
}

#[test]
fn the_other_preconditioners_are_symmetric_and_positive_and_bound_the_iterations_at_any_degree() {
    let all: [(&str, &[usize]); 8] = [
        (PLATE, &[]),
        (PLATE, &[0]),
        (PLATE, &[1]),
        (HEAT, &[]),
        (HEAT, &[1]),
        (CHANNEL, &[]),
        (SYSTEM, &[0]),
        (SYSTEM, &[]),
    ];
    for ((text, kept), degree) in all.into_iter().flat_map(|case| [(case, 3), (case, 6)]) {
        let mesh = Mesh::new(text, degree);
        let mut system = mesh.preconditioned(kept);
        let range = system.range(&mesh);
        let ([least, largest], steps) = (system.extremes(&range), system.iterations(&range));
        let case = format!("{steps} steps for {least} to {largest} at degree {degree}, keeping {kept:?} of\n{text}");
        assert!(0.0 < largest && largest < 5.0 * least, "{case}");
        // Chebyshev's bound.
        assert!(steps as f64 <= 0.5 * (largest / least).sqrt() * 2e5f64.ln() + 1.0, "{case}");
    }
}

#[test]
fn a_preconditioner_is_not_built_once_the_solve_is_stopped() {
    let mesh = Mesh::new(PLATE, 4);
    let loss = mesh.preconditioned(&[]).loss;
    for kept in [&[][..], &[0, 1]] {
        assert!(Preconditioner::new(&loss, &mesh.arrays, &mesh.spaces(), &[1.0], kept, &|| true).is_none());
    }
}
