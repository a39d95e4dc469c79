//! Random points whose weights make the sum of squares an unbiased estimate of the mean square.
//!
//! In many axes, uniform points miss a peak altogether. So they are mixed with points from densities that follow
//! the residual and its terms along the lines through their largest values.

use super::{Functions, Linearized, Points, Residual, Sampled};
use crate::basis::Basis;
use crate::expr::AxisId;
use crate::linalg::Extremes;
use crate::tensor::Tensor;
use fastrand::Rng;

/// The random points from which the search for a peak starts.
const SCOUTS: usize = 128;
/// Cells shrink threefold towards a peak this many times, to 2e-4 of the axis.
const GRADES: i32 = 8;
/// How often the search moves to the best place on every line.
const MOVES: usize = 2;

/// An equal mixture of products of one-axis densities.
pub struct Density {
    /// The axes that the residual spans.
    axes: Vec<AxisId>,
    /// The coordinates on the others.
    held: Vec<f64>,
    products: Vec<Vec<Cells>>,
}

/// A density on one axis that is constant on each cell.
struct Cells {
    edges: Vec<f64>,
    /// The probability up to each cell's upper edge.
    cumulative: Vec<f64>,
}

impl Density {
    /// Half uniform, and half as dense as the bases' nodes, which is what a stable fit needs.
    pub fn even(residual: &Residual, bases: &[Basis]) -> Self {
        let Residual { patch, .. } = residual;
        let held = |(axis, basis): (AxisId, &Basis)| {
            let place = patch.probes.iter().find_map(|probe| probe.actions[axis].at);
            place.map_or(basis.low(), |at| at.0.clamp(basis.low(), basis.high()))
        };
        let product = |mass: fn(&[f64]) -> f64| {
            let cells = |&axis: &AxisId| {
                let edges = edges(&bases[axis], None);
                Cells::new(edges.windows(2).map(mass).collect(), edges)
            };
            patch.axes.iter().map(cells).collect()
        };
        let products = vec![product(|cell| cell[1] - cell[0]), product(|_| 1.0)];
        Self { axes: patch.axes.clone(), held: bases.iter().enumerate().map(held).collect(), products }
    }

    /// Also follows the peaks of the terms and of the residual: those that scouts find, and those at `landmarks`.
    pub fn following(
        residual: &Residual,
        functions: &Functions,
        fields: &[Tensor],
        landmarks: &[Vec<f64>],
        random: &mut Rng,
    ) -> Self {
        let mut density = Self::even(residual, &functions.bases);
        if density.axes.is_empty() {
            return density;
        }
        let scouts = Sampled::new(residual, functions, density.draw(SCOUTS, random));
        let found = scouts.linearize(fields);
        let best = |squares: Squares| scouts.points.point(largest(&squares(&found)));
        let starts = [(best(term_squares), term_squares as Squares), (best(residual_squares), residual_squares)];
        let known = landmarks.iter().map(|point| (point.clone(), residual_squares as Squares));
        for (mut peak, squares) in starts.into_iter().chain(known) {
            let sample = |points| squares(&Sampled::new(residual, functions, points).linearize(fields));
            let products = (0..MOVES).map(|_| density.through(&mut peak, &functions.bases, sample));
            density.products.extend(products.last());
        }
        density
    }

    /// The product of a function's profiles on the lines through `peak`, which moves to their maxima.
    fn through(&self, peak: &mut [f64], bases: &[Basis], sample: impl Fn(Points) -> Vec<f64>) -> Vec<Cells> {
        let lines: Vec<Vec<f64>> = self.axes.iter().map(|&axis| edges(&bases[axis], Some(peak[axis]))).collect();
        let middle = |cell: &[f64]| 0.5 * (cell[0] + cell[1]);
        let coordinate = |axis: AxisId| {
            let cells = self.axes.iter().zip(&lines).flat_map(|(&along, it)| it.windows(2).map(move |it| (along, it)));
            cells.map(|(along, cell)| if along == axis { middle(cell) } else { peak[axis] }).collect()
        };
        let values = sample(Points::plain((0..peak.len()).map(coordinate).collect()));
        let mut values = values.into_iter().map(|value| if value.is_finite() { value } else { 0.0 });
        let profile = |(&axis, edges): (&AxisId, Vec<f64>)| {
            let profile: Vec<f64> = values.by_ref().take(edges.len() - 1).collect();
            peak[axis] = middle(&edges[largest(&profile)..]);
            let masses = edges.windows(2).zip(&profile).map(|(cell, value)| value * (cell[1] - cell[0]));
            // About every other point leaves the profile on one axis, which covers the tangent vectors there.
            let spread = masses.clone().sum::<f64>() / (2 * self.axes.len() * profile.len()) as f64;
            Cells::new(masses.map(|mass| mass + spread.max(f64::MIN_POSITIVE)).collect(), edges)
        };
        self.axes.iter().zip(lines).map(profile).collect()
    }

    /// One point, if the residual spans no axis.
    pub fn draw(&self, count: usize, random: &mut Rng) -> Points {
        let count = if self.axes.is_empty() { 1 } else { count.next_multiple_of(self.products.len()) };
        let mut points = Points::plain(self.held.iter().map(|&x| vec![x; count]).collect());
        for (point, product) in (0..count).zip(self.products.iter().cycle()) {
            let place: Vec<f64> = product.iter().map(|cells| cells.draw(random)).collect();
            let of = |product: &Vec<Cells>| product.iter().zip(&place).map(|(cells, &x)| cells.at(x)).product::<f64>();
            let density = self.products.iter().map(of).sum::<f64>() / self.products.len() as f64;
            points.roots[point] = (count as f64 * density).sqrt().recip();
            self.axes.iter().zip(place).for_each(|(&axis, x)| points.coordinates[axis][point] = x);
        }
        points
    }
}

impl Cells {
    fn new(mut masses: Vec<f64>, edges: Vec<f64>) -> Self {
        (1..masses.len()).for_each(|cell| masses[cell] += masses[cell - 1]);
        Self { edges, cumulative: masses.iter().map(|mass| mass / masses[masses.len() - 1]).collect() }
    }

    fn draw(&self, random: &mut Rng) -> f64 {
        let share = random.f64();
        let cell = self.cumulative.partition_point(|&total| total <= share);
        self.edges[cell] + random.f64() * (self.edges[cell + 1] - self.edges[cell])
    }

    /// Relative to the uniform density.
    fn at(&self, x: f64) -> f64 {
        let Self { edges, cumulative } = self;
        let cell = edges[1..cumulative.len()].partition_point(|&edge| edge <= x);
        let mass = cumulative[cell] - cumulative[..cell].last().unwrap_or(&0.0);
        mass * (edges[cumulative.len()] - edges[0]) / (edges[cell + 1] - edges[cell])
    }
}

/// The basis's nodes and cuts, and edges graded towards a peak.
fn edges(basis: &Basis, peak: Option<f64>) -> Vec<f64> {
    let mut edges = basis.rule(|piece| 2 * piece.degree).nodes;
    edges.extend(basis.pieces.iter().map(|piece| piece.low).chain([basis.high()]));
    let distances = (1..=GRADES).flat_map(|grade| [-1.0, 1.0].map(|side| side * basis.length() / 3f64.powi(grade)));
    edges.extend(distances.filter_map(|distance| Some((peak? + distance).clamp(basis.low(), basis.high()))));
    edges.sort_by(f64::total_cmp);
    edges.dedup();
    edges
}

type Squares = fn(&Linearized) -> Vec<f64>;

fn residual_squares(found: &Linearized) -> Vec<f64> {
    found.values.iter().map(|value| value * value).collect()
}

fn term_squares(Linearized { values, probes, slopes }: &Linearized) -> Vec<f64> {
    let at = |point: usize| probes.iter().zip(slopes).map(|(probe, slope)| (probe[point] * slope[point]).powi(2)).sum();
    (0..values.len()).map(at).collect()
}

fn largest(values: &[f64]) -> usize {
    (0..values.len()).argmax(|&i| values[i]).unwrap_or(0)
}
