//! Cross approximation: a tensor train from a function's values on a few lines of a grid.

mod check;
mod pointwise;

pub use super::peaks::landmarks;
pub use pointwise::Pointwise;

use crate::basis::Rule;
use crate::linalg::{self, Extremes, Matrix, View};
use crate::tensor::{Core, Train, compress};
use fastrand::Rng;

/// A grid of up to this many points is sampled whole, which is exact and no slower.
const WHOLE_GRID: f64 = 1e5;
/// Interpolation magnifies what truncation drops by up to about this much.
const MAGNIFICATION: f64 = 30.0;
/// Singular values of sampled matrices are noise below this.
const ROUNDING: f64 = 2e-15;
/// Sweeps in a row that may fail to halve the error.
const PATIENCE: usize = 3;

/// The lines along `axis` that join each of `left` to each of `right`, as node indices of the axes before and
/// after it. A sampler returns their values in the order of a [`Core`].
pub struct Fibers<'a> {
    pub left: &'a [Vec<usize>],
    pub axis: usize,
    pub right: &'a [Vec<usize>],
}

impl Fibers<'_> {
    /// A train's entries on these lines.
    pub fn of(&self, train: &Train) -> Core {
        let (axis, cores) = (self.axis, &train.cores);
        let before = (0..axis).fold(Matrix::ones(1, self.left.len()), |vectors, step| {
            through(&vectors, cores[step].right, |point| self.left[point][step], |k| cores[step].slice(k).transpose())
        });
        let after = (axis + 1..cores.len()).rev().fold(Matrix::ones(1, self.right.len()), |vectors, step| {
            through(&vectors, cores[step].left, |point| self.right[point][step - axis - 1], |k| cores[step].slice(k))
        });
        cores[axis].after(before.transpose()).before(after.as_ref())
    }
}

/// Each point's column of `vectors` times the slice at its node. Points at one node share one product.
fn through<'a>(
    vectors: &Matrix,
    rank: usize,
    node: impl Fn(usize) -> usize,
    slice: impl Fn(usize) -> View<'a>,
) -> Matrix {
    let mut points: Vec<usize> = (0..vectors.ncols()).collect();
    points.sort_by_key(|&point| node(point));
    let mut out = Matrix::zeros(rank, points.len());
    for group in points.chunk_by(|&a, &b| node(a) == node(b)) {
        let gathered = Matrix::from_fn(vectors.nrows(), group.len(), |i, j| vectors[(i, group[j])]);
        let products = linalg::multiply(slice(node(group[0])), gathered.as_ref());
        group.iter().zip(products.col_iter()).for_each(|(&point, product)| out.col_mut(point).copy_from(product));
    }
    out
}

pub struct Goal<'a> {
    /// The relative error in the mean square.
    pub tolerance: f64,
    pub largest_rank: usize,
    /// Points, in coordinates, near which the function may do something that random points would miss.
    pub landmarks: &'a [Vec<f64>],
    pub stopped: &'a dyn Fn() -> bool,
}

pub struct Cross {
    /// The values at the nodes times the roots of the weights, so that its norm is the root mean square.
    pub train: Train,
    /// The relative error, measured on fresh lines.
    pub error: f64,
}

/// Approximates a function on the grid of `rules`. Fails with the coordinates of a value that is not finite.
pub fn interpolate(rules: &[Rule], sample: impl FnMut(&Fibers) -> Vec<f64>, goal: &Goal) -> Result<Cross, Vec<f64>> {
    let sizes: Vec<usize> = rules.iter().map(|rule| rule.nodes.len()).collect();
    let mut function = Weighted::new(rules, sample);
    let (train, error) = if sizes.iter().map(|&size| size as f64).product::<f64>() <= WHOLE_GRID || sizes.len() <= 2 {
        let axis = sizes.len() - 1;
        let extend = |all: Vec<Vec<usize>>, &size: &usize| joined(&all, 0..all.len() * size);
        let left = sizes[..axis].iter().fold(vec![Vec::new()], extend);
        let all = function.on(&Fibers { left: &left, axis, right: &[Vec::new()] })?;
        (Train::from_dense(&all.values, &sizes, goal.tolerance), 0.0)
    } else {
        let (train, error) = sweep_until_met(&mut function, goal)?;
        (train.rounded(goal.tolerance), error)
    };
    let unit = |core: &Core| core.weighted(&vec![(core.size as f64).sqrt().recip(); core.size]);
    Ok(Cross { train: Train { cores: train.cores.iter().map(unit).collect() }, error })
}

/// The function times the roots of the weights, which are scaled to about 1 so that products stay in range.
struct Weighted<'a, F> {
    rules: &'a [Rule],
    roots: Vec<Vec<f64>>,
    sample: F,
}

impl<'a, F: FnMut(&Fibers) -> Vec<f64>> Weighted<'a, F> {
    fn new(rules: &'a [Rule], sample: F) -> Self {
        let roots = |rule: &Rule| rule.weights.iter().map(|w| (w * rule.weights.len() as f64).sqrt()).collect();
        Self { rules, roots: rules.iter().map(roots).collect(), sample }
    }

    fn on(&mut self, fibers: &Fibers) -> Result<Core, Vec<f64>> {
        let Fibers { left, axis, right } = *fibers;
        let size = self.roots[axis].len();
        let values = Core { left: left.len(), size, right: right.len(), values: (self.sample)(fibers) };
        if let Some(bad) = values.values.iter().position(|value| !value.is_finite()) {
            let (a, k, b) = (bad % left.len(), bad / left.len() % size, bad / left.len() / size);
            let index = [&left[a][..], &[k], &right[b][..]].concat();
            return Err(self.rules.iter().zip(index).map(|(rule, k)| rule.nodes[k]).collect());
        }
        let weights = |indices: &[Vec<usize>], first: usize| -> Vec<f64> {
            indices.iter().map(|index| self.roots[first..].iter().zip(index).map(|(r, &k)| r[k]).product()).collect()
        };
        let (before, after) = (weights(left, 0), weights(right, axis + 1));
        let weighted = |a, k, b| before[a] * self.roots[axis][k] * after[b] * values.at(a, k, b);
        Ok(Core::from_fn(left.len(), size, right.len(), weighted))
    }
}

/// The chosen rows of the list of every prefix followed by every node.
fn joined(prefixes: &[Vec<usize>], rows: impl Iterator<Item = usize>) -> Vec<Vec<usize>> {
    rows.map(|row| [&prefixes[row % prefixes.len()][..], &[row / prefixes.len()]].concat()).collect()
}

fn sweep_until_met<F: FnMut(&Fibers) -> Vec<f64>>(
    function: &mut Weighted<F>,
    goal: &Goal,
) -> Result<(Train, f64), Vec<f64>> {
    let rules = function.rules;
    let mut random = Rng::with_seed(0);
    let nearest = |(rule, x): (&Rule, &f64)| (0..rule.nodes.len()).argmin(|&i| (rule.nodes[i] - x).abs()).unwrap_or(0);
    let mut points: Vec<Vec<usize>> =
        goal.landmarks.iter().map(|x| rules.iter().zip(x).map(nearest).collect()).collect();
    points.extend((0..4).map(|_| rules.iter().map(|rule| random.usize(..rule.nodes.len())).collect()));
    let mut pivots = Pivots { sets: vec![Vec::new(); rules.len() + 1], backward: false, random };
    let mut cut = goal.tolerance / (MAGNIFICATION * (rules.len() as f64).sqrt());
    let (mut best, mut failures): (Option<(Train, f64)>, usize) = (None, 0);
    let mut worst = Vec::new();
    loop {
        let train = pivots.sweep(function, &[&points[..], &worst[..]].concat(), cut.max(ROUNDING), goal)?;
        let error;
        (error, worst) = check::error(function, &train, &mut pivots.random)?;
        let growing = best.as_ref().is_none_or(|(best, _)| train.rank() > best.rank() + 1 && cut > ROUNDING);
        // No more sweeps will help a train that is at its limit and still far off.
        failures += usize::from(train.rank() == goal.largest_rank && error > 1e3 * goal.tolerance) * PATIENCE;
        if best.as_ref().is_some_and(|(_, least)| error > least / 2.0) && !growing {
            (failures, cut) = (failures + 1, cut / 10.0);
        }
        let kept = best.take().filter(|(_, least)| *least < error && !growing).unwrap_or((train, error));
        if kept.1 <= goal.tolerance.max(MAGNIFICATION * ROUNDING) || failures >= PATIENCE || (goal.stopped)() {
            return Ok(kept);
        }
        best = Some(kept);
    }
}

/// The points at which the train equals the function.
struct Pivots {
    /// For each bond in the order of the next sweep, node indices of the axes beyond it, farthest first.
    sets: Vec<Vec<Vec<usize>>>,
    backward: bool,
    random: Rng,
}

impl Pivots {
    /// One pass that tries new columns at each bond, among them those through `points`, and picks new rows.
    fn sweep<F: FnMut(&Fibers) -> Vec<f64>>(
        &mut self,
        function: &mut Weighted<F>,
        points: &[Vec<usize>],
        cut: f64,
        goal: &Goal,
    ) -> Result<Train, Vec<f64>> {
        let count = function.rules.len();
        let backward = self.backward;
        let axis_of = |step: usize| if backward { count - 1 - step } else { step };
        let flipped =
            |set: &[Vec<usize>]| -> Vec<Vec<usize>> { set.iter().map(|i| i.iter().rev().copied().collect()).collect() };
        (self.sets[0], self.sets[count]) = (vec![Vec::new()], vec![Vec::new()]);
        let mut cores = Vec::new();
        for step in 0..count {
            let mut columns = self.sets[step + 1].clone();
            if step + 1 < count {
                columns.extend(points.iter().map(|point| (step + 1..count).rev().map(|s| point[axis_of(s)]).collect()));
                let (beyond, size) = (&self.sets[step + 2], function.roots[axis_of(step + 1)].len());
                if !beyond.is_empty() {
                    let fresh = 4 + self.sets[step + 1].len() / 2;
                    columns.extend(joined(beyond, (0..fresh).map(|_| self.random.usize(..beyond.len() * size))));
                }
                columns.sort();
                columns.dedup();
            }
            let (rows, axis) = (&self.sets[step], axis_of(step));
            let values = match backward {
                false => function.on(&Fibers { left: rows, axis, right: &flipped(&columns) })?,
                true => function.on(&Fibers { left: &columns, axis, right: &flipped(rows) })?.reversed(),
            };
            if step + 1 == count {
                cores.push(values);
                break;
            }
            let (basis, _) = compress(values.tall(), cut, if (goal.stopped)() { 1 } else { goal.largest_rank });
            let chosen = linalg::independent_rows(basis.as_ref());
            let square = Matrix::from_fn(chosen.len(), chosen.len(), |j, i| basis[(chosen[i], j)]);
            let cardinal = linalg::least_squares(square.as_ref(), basis.transpose());
            cores.push(Core::from_matrix(values.left, values.size, chosen.len(), cardinal.transpose()));
            self.sets[step + 1] = joined(&self.sets[step], chosen.iter().copied());
        }
        self.sets.reverse();
        self.backward = !backward;
        Ok(if backward { Train { cores }.reversed() } else { Train { cores } })
    }
}
