//! The parts of the implicit method that know no PDE: sparse LU, BDF and consistent starting values.

use crate::support;
use lorfsc::integrate::{Bdf, Dae, Point, make_consistent};
use lorfsc::linalg::Matrix;
use lorfsc::optimize::lu::{Element, Lu, NO_ROW};

/// Factors the elements, and checks a solution and the determinant's sign against the dense matrix.
fn check_lu(groups: &[usize], elements: Vec<Element>, values: &[f64]) {
    let (size, mut entries) = (groups.len(), values.iter());
    let mut dense = Matrix::zeros(size, size);
    for Element { rows, columns } in &elements {
        for (&row, &column) in columns.iter().flat_map(|column| rows.iter().map(move |row| (row, column))) {
            let entry = entries.next().unwrap();
            (row != NO_ROW).then(|| dense[(row, column)] += entry);
        }
    }
    let truth = support::random_vector(&mut fastrand::Rng::with_seed(1), size);
    let (mut lu, mut found) = (Lu::new(groups, elements), support::times(&dense, &truth));
    let sign = lu.factor(values, &vec![1.0; size], &|| false).unwrap();
    lu.solve(&mut found);
    assert!(support::distance(&found, &truth) < 1e-8, "{}", support::distance(&found, &truth));
    assert_eq!(sign, dense.determinant().signum());
}

#[test]
fn lu_solves_overlapping_elements_of_any_size() {
    let mut random = fastrand::Rng::with_seed(0);
    for (count, width) in [(1, 1), (40, 1), (12, 5), (5, 23), (2, 70)] {
        let groups: Vec<usize> = (0..count * width).map(|unknown| unknown % count).collect();
        let members = |group: usize| (0..width).map(move |k| group % count + k * count);
        let element = |group: usize| {
            let rows = members(group).chain([NO_ROW]).chain(members(group + 1)).collect();
            Element { rows, columns: members(group).chain(members(random.usize(..count))).collect() }
        };
        let elements: Vec<Element> = (0..count).map(element).collect();
        let values = support::random_vector(&mut random, count * (2 * width + 1) * 2 * width);
        check_lu(&groups, elements, &values);
    }
}

#[test]
fn lu_delays_pivots_that_are_zero() {
    // A chain with nothing on its diagonal.
    let (size, pair) = (30, |row, column| Element { rows: vec![row], columns: vec![column] });
    let elements: Vec<Element> = (1..size).flat_map(|k| [pair(k, k - 1), pair(k - 1, k)]).collect();
    let values: Vec<f64> = (0..elements.len()).map(|k| 1.0 + (k % 3) as f64 / 4.0).collect();
    check_lu(&Vec::from_iter(0..size), elements, &values);
}

#[test]
fn lu_refuses_what_is_singular_or_not_finite() {
    let mut lu = Lu::new(&[0, 1], vec![Element { rows: vec![0, 1], columns: vec![0, 1] }]);
    assert_eq!(lu.factor(&[1.0, 2.0, 2.0, 4.0], &[1.0; 2], &|| false), None);
    assert_eq!(lu.factor(&[1.0, f64::NAN, 2.0, 3.0], &[1.0; 2], &|| false), None);
    assert_eq!(lu.factor(&[1.0, 2.0, 2.0, 3.0], &[1.0; 2], &|| false), Some(-1.0));
}

/// Two residuals, and their Jacobians by the values and by the rates, row by row.
type Equations = fn(Point) -> ([f64; 2], [[f64; 4]; 2]);

struct Pair {
    equations: Equations,
    tolerance: f64,
    matrix: [f64; 4],
}

impl Dae for Pair {
    fn residual(&mut self, at: Point, out: &mut [f64]) {
        out.copy_from_slice(&(self.equations)(at).0);
    }

    fn factor(&mut self, at: Point, mix: &dyn Fn(usize) -> [f64; 2]) -> Option<f64> {
        let [values, rates] = (self.equations)(at).1;
        self.matrix = std::array::from_fn(|k| mix(k % 2)[0] * values[k] + mix(k % 2)[1] * rates[k]);
        let [a, b, c, d] = self.matrix;
        Some(a * d - b * c).filter(|it| it.is_normal()).map(f64::signum)
    }

    fn solve(&mut self, vector: &mut [f64]) {
        let ([a, b, c, d], [x, y]) = (self.matrix, [vector[0], vector[1]]);
        vector.copy_from_slice(&[d * x - b * y, a * y - c * x].map(|it| it / (a * d - b * c)));
    }

    fn norm(&mut self, change: &[f64]) -> f64 {
        change[0].hypot(change[1]) / self.tolerance
    }
}

/// The steps to `end`, and the largest error at their ends and middles.
fn run(mut pair: Pair, start: [f64; 2], is_algebraic: [bool; 2], end: f64, truth: fn(f64) -> [f64; 2]) -> (usize, f64) {
    let (mut values, mut rates) = (start.to_vec(), vec![0.0; 2]);
    assert!(make_consistent(&mut pair, 0.0, [&mut values, &mut rates], &is_algebraic));
    let mut bdf = Bdf::new(&mut pair, Point { time: 0.0, values: &values, rates: &rates }, 1e-3);
    let (mut steps, mut error) = (0, 0.0_f64);
    while bdf.history().time < end {
        assert!(bdf.step(&mut pair, f64::INFINITY, end));
        for (history, back) in [(bdf.history(), 0.0), (bdf.history(), -0.5)] {
            let ([found, _], wanted) = (history.at(back), truth(history.time + back * history.step));
            error = error.max((found[0] - wanted[0]).hypot(found[1] - wanted[1]));
        }
        steps += 1;
    }
    assert_eq!(bdf.history().time, end);
    (steps, error)
}

#[test]
fn bdf_reaches_fifth_order_on_a_stiff_problem() {
    // Prothero and Robinson's equation drives a slow one.
    let equations = |Point { time, values, rates }: Point| {
        let residual = [rates[0] + 1e8 * (values[0] - time.cos()) + time.sin(), rates[1] - values[0]];
        (residual, [[1e8, 0.0, -1.0, 0.0], [1.0, 0.0, 0.0, 1.0]])
    };
    let [(few, loose), (many, tight)] = [1e-6, 1e-12].map(|tolerance| {
        run(Pair { equations, tolerance, matrix: [0.0; 4] }, [1.0, 0.0], [false; 2], 10.0, |t| [t.cos(), t.sin()])
    });
    assert!(loose < 1e-4 && tight < 1e-9, "{loose:e} {tight:e}");
    // Six digits cost a fifth-order method ten times the steps.
    assert!(few < 200 && many < 12 * few, "{few} {many}");
}

#[test]
fn bdf_follows_an_algebraic_unknown_from_a_far_guess() {
    let equations = |Point { values, rates, .. }: Point| {
        let (drive, slope) = (20.0 * (values[1] - 4.0), 20.0 * (20.0 * (values[1] - 4.0)).cosh());
        ([rates[0] + drive.sinh(), drive.sinh() - values[0]], [[0.0, slope, -1.0, slope], [1.0, 0.0, 0.0, 0.0]])
    };
    let truth = |t: f64| [(-t).exp(), 4.0 + (-t).exp().asinh() / 20.0];
    let (_, error) = run(Pair { equations, tolerance: 1e-10, matrix: [0.0; 4] }, [1.0, 0.0], [false, true], 5.0, truth);
    assert!(error < 1e-8, "{error:e}");
}

#[test]
fn bdf_does_not_damp_a_mode_that_starts_to_grow_below_its_tolerance() {
    // After a long calm, the steps would be thousands of times of growth long.
    let equations = |Point { time, values, rates }: Point| {
        let growth = 1e3 * (time - 90.0).tanh();
        ([rates[0] - growth * values[0] - 1e-20, rates[1] - 1.0], [[-growth, 0.0, 0.0, 0.0], [1.0, 0.0, 0.0, 1.0]])
    };
    let mut pair = Pair { equations, tolerance: 1e-6, matrix: [0.0; 4] };
    let mut bdf = Bdf::new(&mut pair, Point { time: 0.0, values: &[0.0; 2], rates: &[1e-20, 1.0] }, 1e-3);
    while bdf.history().time < 100.0 && bdf.history().at(0.0)[0][0].abs() < 1e-3 {
        assert!(bdf.step(&mut pair, f64::INFINITY, 100.0));
    }
    assert!((90.0..91.0).contains(&bdf.history().time), "{}", bdf.history().time);
}

#[test]
fn no_start_is_claimed_where_an_algebraic_equation_has_no_root() {
    let equations = |Point { values, rates, .. }: Point| {
        ([rates[0] - 1.0, values[1].powi(2) + values[0]], [[0.0, 0.0, 1.0, 2.0 * values[1]], [1.0, 0.0, 0.0, 0.0]])
    };
    let mut pair = Pair { equations, tolerance: 1e-8, matrix: [0.0; 4] };
    assert!(!make_consistent(&mut pair, 0.0, [&mut vec![1.0, 0.3], &mut vec![0.0; 2]], &[false, true]));
}
