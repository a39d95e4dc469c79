use lorfsc::basis::{AxisMap, Basis, Piece, Space};
use lorfsc::linalg::{Matrix, multiply};
use std::f64::consts::PI;

#[test]
fn rules_integrate_every_mode_up_to_their_degree() {
    for stretch in [1.0, 1.01, 1.2, 2.0, 40.0, 1e7] {
        for degree in [0, 1, 2, 7, 60, 301] {
            let rule = Piece { low: -1.0, high: 1.0, degree, stretch }.rule(degree);
            for n in 0..=degree {
                let k = PI * n as f64 / stretch;
                let mean: f64 = rule.nodes.iter().zip(&rule.weights).map(|(x, w)| w * (k * x + 0.3).cos()).sum();
                let closed_form = 0.3f64.cos() * if n == 0 { 1.0 } else { k.sin() / k };
                assert!((mean - closed_form).abs() < 1e-13, "stretch {stretch}, degree {degree}, mode {n}");
            }
        }
    }
}

#[test]
fn a_projected_function_has_the_right_derivatives() {
    let cut = Basis { pieces: vec![Piece::arc(0.0, 1.0, 12), Piece::arc(1.0, 2.0 * PI, 40)] };
    for basis in [cut, Piece::periodic(0.0, 2.0 * PI, 20).into()] {
        let coefficients = basis.project(|x| Matrix::from_fn(x.len(), 1, |i, _| x[i].sin().exp()));
        for x in [0.1f64, 0.97, 2.5, 6.0] {
            let truths = [1.0, x.cos(), x.cos().powi(2) - x.sin()].map(|factor| factor * x.sin().exp());
            for (order, truth) in truths.into_iter().enumerate() {
                let value = multiply(basis.values(&[x], order).as_ref(), coefficients.as_ref())[(0, 0)];
                assert!((value - truth).abs() < 1e-13 * 100f64.powi(order as i32), "order {order} at {x}");
            }
        }
    }
}

#[test]
fn a_space_is_smooth_across_cuts_and_ends() {
    let basis = Basis { pieces: vec![Piece::arc(0.0, 0.01, 3), Piece::arc(0.01, 1.0, 5)] };
    let space = Space::new(basis.clone(), 2, vec![2, 1]);
    assert_eq!(space.size(), basis.size() - 3);
    let mut random = fastrand::Rng::with_seed(1);
    let free = Matrix::from_fn(space.size(), 1, |_, _| random.f64());
    let mut mended = Matrix::from_fn(basis.size(), 1, |_, _| random.f64());
    space.join(1, mended.col_as_slice_mut(0));
    for coefficients in [multiply(space.matrix().as_ref(), free.as_ref()), mended] {
        for (below, above, order) in [(0.01f64.next_down(), 0.01, 0), (0.01f64.next_down(), 0.01, 1), (1.0, 0.0, 0)] {
            let values = multiply(basis.values(&[below, above], order).as_ref(), coefficients.as_ref());
            assert!((values[(0, 0)] - values[(1, 0)]).abs() < 1e-9, "order {order} at {above}");
        }
    }
}

#[test]
fn maps_and_their_transposes_agree_with_plain_values() {
    let cut = Basis { pieces: vec![Piece::arc(0.0, 0.3, 3), Piece::arc(0.3, 1.0, 5)] };
    let mut random = fastrand::Rng::with_seed(2);
    for basis in [cut, Piece::periodic(-1.0, 2.0, 50).into()] {
        for (inner, order, transposed) in [(1, 0, false), (3, 1, false), (1, 3, true), (3, 0, true), (200, 2, true)] {
            let degree = |piece: &Piece| 3 * piece.degree;
            let plain = basis.values(&basis.rule(degree).nodes, order);
            let plain = if transposed { plain.transpose() } else { plain.as_ref() };
            let source: Vec<f64> = (0..inner * plain.ncols() * 3).map(|_| random.f64()).collect();
            let mut target = vec![f64::NAN; inner * plain.nrows() * 3];
            AxisMap::at_nodes(&basis, degree, order).apply(inner, &source, &mut target, transposed, false);
            for (index, got) in target.iter().enumerate() {
                let (i, row, outer) = (index % inner, index / inner % plain.nrows(), index / inner / plain.nrows());
                let entry = |k: usize| plain[(row, k)] * source[i + inner * (k + plain.ncols() * outer)];
                assert!((got - (0..plain.ncols()).map(entry).sum::<f64>()).abs() < 1e-12 * plain.norm_max());
            }
        }
    }
}

#[test]
fn differentiating_coefficients_differentiates_values() {
    let cut = Basis { pieces: vec![Piece::arc(0.0, 0.3, 3), Piece::arc(0.3, 1.0, 5)] };
    for basis in [cut, Piece::periodic(-1.0, 2.0, 7).into()] {
        let (points, identity) = ([0.1, 0.45, 0.8], Matrix::identity(basis.size(), basis.size()));
        for order in 1..=4 {
            let (map, truth) = (AxisMap::derivative(&basis, order), basis.values(&points, order));
            let found = multiply(basis.values(&points, 0).as_ref(), map.times(&identity).as_ref());
            assert!((found - &truth).norm_max() < 1e-12 * truth.norm_max());
        }
    }
}
