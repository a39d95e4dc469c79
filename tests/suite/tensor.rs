use lorfsc::linalg::{self, Matrix};
use lorfsc::tensor::{Core, Sum, Tensor, Train};

const SIZES: [usize; 4] = [3, 5, 2, 4];

fn random_train(seed: u64, rank: usize) -> Train {
    let mut random = fastrand::Rng::with_seed(seed);
    let ranks = [1, rank, rank, rank, 1];
    let core = |axis: usize| Core::from_fn(ranks[axis], SIZES[axis], ranks[axis + 1], |_, _, _| random.f64() - 0.5);
    Train { cores: (0..4).map(core).collect() }
}

fn assert_entries(train: &Train, truth: impl Fn(usize) -> f64) {
    for (index, value) in train.to_dense().iter().enumerate() {
        assert!((value - truth(index)).abs() < 1e-14, "entry {index}");
    }
}

#[test]
fn train_algebra_agrees_with_whole_arrays() {
    let (a, b) = (random_train(1, 2), random_train(2, 3));
    let (x, y) = (a.to_dense(), b.to_dense());
    assert!((a.entry(&[2, 1, 1, 3]) - x[2 + 3 * (1 + 5 * (1 + 2 * 3))]).abs() < 1e-15);
    assert_entries(&a.minus(&b), |i| x[i] - y[i]);
    assert_entries(&a.hadamard(&b).rounded(1e-15), |i| x[i] * y[i]);
    assert_entries(&Train::from_dense(&y, &SIZES, 1e-14), |i| y[i]);
    assert!((a.dot(&b) - linalg::dot(&x, &y)).abs() < 1e-14);
    assert!((b.norm() - linalg::norm(&y)).abs() < 1e-14);
    assert_eq!(a.plus(&a).rounded(1e-13).rank(), 2);
    let swap = Matrix::from_fn(2, 2, |i, j| f64::from(i != j));
    assert_entries(&a.clone().map_axis(2, swap.as_ref()), |i| x[if i / 15 % 2 == 0 { i + 15 } else { i - 15 }]);
}

#[test]
fn sums_and_dense_arrays_convert_in_any_number_of_axes() {
    for axes in 1..=3 {
        let factors: Vec<_> =
            (0..axes).map(|j| Matrix::from_fn(4, 2, |k, r| ((j + k * (r + 1)) as f64).cos())).collect();
        let term = |i: usize, r| (0..axes).map(|j| factors[j][(i >> (2 * j) & 3, r)]).product::<f64>();
        let sum = Tensor::Sum(Sum { factors: factors.clone() });
        let compressed = Tensor::from_dense(&sum.to_dense(), &sum.sizes(), 1e-13);
        assert_entries(&compressed.to_train(), |i| term(i, 0) + term(i, 1));
        assert_eq!(compressed.rank(), axes.min(2));
    }
}

#[test]
fn the_norm_of_a_tiny_difference_neither_cancels_nor_underflows() {
    let train = Train::product(vec![vec![0.06, 0.08]; 200]);
    let difference = train.clone().scaled(1.0 + 1e-10).minus(&train);
    assert!((difference.norm() / 1e-210 - 1.0).abs() < 1e-3);
    assert!((train.plus(&train).rounded(1e-12).norm() / 2e-200 - 1.0).abs() < 1e-12);
}
