//! A field or one of its derivatives, at scattered points or on a grid.

use super::whole::{Slices, Whole};
use super::{Layout, Sites, Solution, State};
use crate::basis::{Basis, Piece};
use crate::expr::Jet;
use crate::linalg::{self, Matrix};
use crate::tensor::{Core, Sum, Tensor, Train};
use std::ops::Range;
use std::sync::OnceLock;

/// Scattered points are taken this many at a time, so that their basis values stay in the cache.
const BATCH: usize = 256;

/// Evaluates one jet. Outside the solution's range it extrapolates.
pub struct Sampler<'a> {
    solution: &'a Solution,
    jet: Jet,
    /// For each window that has been visited, one link for each axis.
    windows: Vec<OnceLock<Vec<Link>>>,
    slices: Slices,
}

/// One axis's factors, differentiated: a row for each factor and a column for each basis function.
struct Link {
    ranks: Ranks,
    coefficients: Matrix,
}

#[derive(Clone, Copy)]
enum Ranks {
    /// Row `r` belongs to term `r` of a plain sum.
    Diagonal(usize),
    /// Row `a + left * b` is entry `(a, b)` of a train's matrix.
    Full { left: usize, right: usize },
}

impl<'a> Sampler<'a> {
    pub fn new(solution: &'a Solution, jet: &Jet) -> Self {
        let windows = solution.windows.iter().map(|_| OnceLock::new()).collect();
        Self { solution, jet: jet.clone(), windows, slices: Slices::default() }
    }

    pub fn at(&self, sites: &Sites) -> Vec<f64> {
        match sites.layout {
            _ if sites.count() == 0 => Vec::new(),
            Layout::Points => self.at_points(sites),
            Layout::Grid => self.on_grid(sites),
        }
    }

    /// The values on a grid that lies within one window, in low-rank form. It is slow for a packed field.
    pub fn train(&self, window: usize, grid: &[Vec<f64>]) -> Train {
        let (links, bases) = (self.links(window), &self.solution.windows[window].bases);
        let values = links.iter().zip(bases).zip(grid).map(|((link, basis), points)| link.values(basis, points));
        if let Ranks::Diagonal(_) = links[0].ranks {
            return Train::from(&Sum { factors: values.map(|values| values.transpose().to_owned()).collect() });
        }
        let core = |(link, values): (&Link, Matrix)| {
            let (left, right) = (values.nrows() / link.ranks.right(), link.ranks.right());
            Core::from_fn(left, values.ncols(), right, |a, k, b| values[(a + left * b, k)])
        };
        Train { cores: links.iter().zip(values).map(core).collect() }
    }

    fn links(&self, window: usize) -> &[Link] {
        self.windows[window].get_or_init(|| links(&self.solution.windows[window], &self.jet))
    }

    fn whole(&self, window: usize) -> Option<Whole<'_>> {
        let Tensor::Packed(packed) = &self.solution.windows[window].fields[self.jet.field] else { return None };
        Some(Whole { solution: self.solution, window, packed, jet: &self.jet, slices: &self.slices })
    }

    fn in_window(&self, window: usize, grid: &[Vec<f64>]) -> Vec<f64> {
        self.whole(window).map_or_else(|| dense(self.train(window, grid)), |whole| whole.at(Layout::Grid, grid))
    }

    fn on_grid(&self, sites: &Sites) -> Vec<f64> {
        let runs = self.solution.by_window(&sites.coordinates);
        let Some(time) = self.solution.window_axis().filter(|_| runs.len() > 1) else {
            return self.in_window(runs[0].0, &sites.coordinates);
        };
        let (mut all, stride, mut start) = (vec![0.0; sites.count()], sites.stride(time), 0);
        for (window, grid) in runs {
            let (values, width) = (self.in_window(window, &grid), grid[time].len() * stride);
            for (row, part) in all.chunks_mut(sites.coordinates[time].len() * stride).zip(values.chunks(width)) {
                row[start..start + width].copy_from_slice(part);
            }
            start += width;
        }
        all
    }

    fn at_points(&self, sites: &Sites) -> Vec<f64> {
        let time = self.solution.window_axis();
        let mut members = vec![Vec::new(); self.windows.len()];
        for point in 0..sites.count() {
            members[time.map_or(0, |time| self.solution.locate(time, sites.coordinates[time][point]))].push(point);
        }
        let mut all = vec![0.0; sites.count()];
        for (window, members) in members.iter().enumerate().filter(|(_, members)| !members.is_empty()) {
            if let Some(whole) = self.whole(window) {
                let own = |all: &Vec<f64>| members.iter().map(|&point| all[point]).collect();
                let values = whole.at(Layout::Points, &Vec::from_iter(sites.coordinates.iter().map(own)));
                members.iter().zip(values).for_each(|(&point, value)| all[point] = value);
                continue;
            }
            for batch in members.chunks(BATCH) {
                let mut product = None;
                for (axis, link) in self.links(window).iter().enumerate() {
                    let mut points: Vec<f64> = batch.iter().map(|&point| sites.coordinates[axis][point]).collect();
                    if points.iter().all(|&x| x == points[0]) {
                        points.truncate(1);
                    }
                    let values = link.values(&self.solution.windows[window].bases[axis], &points);
                    product = Some(match product {
                        Some(product) => link.ranks.extend(&product, &values),
                        None => values,
                    });
                }
                let product = product.expect("a solution has an axis");
                batch.iter().enumerate().for_each(|(i, &point)| all[point] = column(&product, i).iter().sum());
            }
        }
        all
    }
}

fn links(state: &State, jet: &Jet) -> Vec<Link> {
    let of_train = |train: &Train| {
        let link = |core @ &Core { left, size, right, .. }: &Core| Link {
            ranks: Ranks::Full { left, right },
            coefficients: Matrix::from_fn(left * right, size, |row, k| core.at(row % left, k, row / left)),
        };
        train.cores.iter().map(link).collect()
    };
    let mut links: Vec<Link> = match &state.fields[jet.field] {
        Tensor::Sum(sum) => {
            let link = |m: &Matrix| Link { ranks: Ranks::Diagonal(m.ncols()), coefficients: m.transpose().to_owned() };
            sum.factors.iter().map(link).collect()
        }
        Tensor::Train(train) => of_train(train),
        packed @ Tensor::Packed(_) => of_train(&packed.to_train()),
    };
    for &(axis, order) in &jet.orders {
        for (piece, span) in state.bases[axis].spans() {
            let derivative = piece.derivative();
            let mut block = links[axis].coefficients.subcols_mut(span.start, span.len());
            for _ in 0..order {
                let differentiated = linalg::multiply(block.as_ref(), derivative.transpose());
                block.copy_from(differentiated);
            }
        }
    }
    links
}

impl Link {
    /// Every factor (rows) at every point (columns).
    fn values(&self, basis: &Basis, points: &[f64]) -> Matrix {
        let in_piece = |piece: &Piece, span: Range<usize>, local: &[f64]| {
            linalg::multiply(self.coefficients.subcols(span.start, span.len()), piece.values(local, 0).transpose())
        };
        if let ([piece], ..=BATCH) = (&basis.pieces[..], points.len()) {
            return in_piece(piece, 0..piece.size(), &points.iter().map(|&x| piece.local(x)).collect::<Vec<_>>());
        }
        let mut members = vec![Vec::new(); basis.pieces.len()];
        points.iter().enumerate().for_each(|(point, &x)| members[basis.locate(x)].push(point));
        let mut all = Matrix::zeros(self.coefficients.nrows(), points.len());
        for ((piece, span), members) in basis.spans().zip(&members) {
            for batch in members.chunks(BATCH) {
                let local: Vec<f64> = batch.iter().map(|&point| piece.local(points[point])).collect();
                let values = in_piece(piece, span.clone(), &local);
                for (i, &point) in batch.iter().enumerate() {
                    all.col_as_slice_mut(point).copy_from_slice(values.col_as_slice(i));
                }
            }
        }
        all
    }
}

impl Ranks {
    fn right(self) -> usize {
        let (Ranks::Diagonal(right) | Ranks::Full { right, .. }) = self;
        right
    }

    /// Takes the product over the earlier axes through one more, with a column for each point.
    fn extend(self, product: &Matrix, values: &Matrix) -> Matrix {
        let mut next = Matrix::zeros(self.right(), values.ncols().max(product.ncols()));
        for point in 0..next.ncols() {
            let (product, values) = (column(product, point), column(values, point));
            let next = next.col_as_slice_mut(point).iter_mut();
            match self {
                Ranks::Diagonal(_) => next.zip(product.iter().zip(values)).for_each(|(next, (a, b))| *next = a * b),
                Ranks::Full { left, .. } => next
                    .zip(values.chunks_exact(left))
                    .for_each(|(next, values)| *next = product.iter().zip(values).map(|(a, b)| a * b).sum()),
            }
        }
        next
    }
}

/// A point's column. A single one serves all points.
fn column(matrix: &Matrix, point: usize) -> &[f64] {
    matrix.col_as_slice(point.min(matrix.ncols() - 1))
}

/// Every entry, with the last axis fastest. Axes of one entry go first, while the arrays are small.
fn dense(train: Train) -> Vec<f64> {
    let mut cores: Vec<Core> = Vec::new();
    for core in train.cores {
        match cores.last_mut() {
            Some(last) if core.size == 1 => *last = last.before(core.slice(0)),
            Some(last) if last.size == 1 => *last = core.after(last.slice(0)),
            _ => cores.push(core),
        }
    }
    Train { cores }.reversed().to_dense()
}
