//! The entries of the Gauss-Newton matrix: all of them for some axes, or the blocks that precondition L-BFGS.

use super::{Coupling, Gram, Pair, environments};
use crate::linalg::{self, Matrix, View, ViewMut};
use crate::threads;
use std::collections::BTreeMap;

/// Which unknowns a matrix is for: some axes, each with a basis for each field if it is not the whole space.
/// They are ordered by field, axis, term and function.
pub struct Unknowns {
    pub axes: Vec<usize>,
    /// By field and then by place in `axes`.
    pub bases: Option<Vec<Vec<Matrix>>>,
}

impl Gram {
    /// The pairs of edges on one axis, gathered by what they read.
    fn bundles(&self, Coupling { fields, links }: &Coupling, axis: usize) -> Vec<Bundle<'_>> {
        let ([a, b], pairs) = (fields.map(|field| &self.operators[field][axis]), &links[axis].pairs);
        let mut like = BTreeMap::<_, Vec<usize>>::new();
        for (p, Pair { edges: [i, k], .. }) in pairs.iter().enumerate() {
            like.entry([a.edges[*i], b.edges[*k]].map(|edge| (edge.site, edge.reading))).or_default().push(p);
        }
        let bundle = |(keys, members): ([_; 2], Vec<usize>)| {
            let functions = [&a.functions[&keys[0]], &b.functions[&keys[1]]];
            let mut weights = Matrix::zeros(functions[0].nrows(), members.len());
            for (column, [i, k]) in members.iter().map(|&p| pairs[p].edges).enumerate() {
                weights
                    .col_as_slice_mut(column)
                    .iter_mut()
                    .zip(a.own(i))
                    .zip(b.own(k))
                    .for_each(|((entry, x), y)| *entry = x * y);
            }
            Bundle { functions, members, weights }
        };
        like.into_iter().map(bundle).collect()
    }

    /// The entries between different terms' coefficients of one function: by field and then by axis, a row for
    /// each function and a column for each pair of terms.
    pub fn term_blocks(&self) -> Vec<Vec<Matrix>> {
        let zeros =
            |(sizes, rank): (&Vec<usize>, _)| sizes.iter().map(|&size| Matrix::zeros(size, rank * rank)).collect();
        let mut all: Vec<Vec<Matrix>> = self.sizes.iter().zip(&self.ranks).map(zeros).collect();
        for coupling in self.couplings.iter().filter(|it| it.fields[0] == it.fields[1]) {
            let [before, after] = environments(&coupling.links);
            for (axis, blocks) in all[coupling.fields[0]].iter_mut().enumerate() {
                let rest = coupling.links[axis].surroundings(&before[axis], &after[axis + 1]);
                for bundle in self.bundles(coupling, axis) {
                    let [a, b] = bundle.functions;
                    let squares = Matrix::from_fn(a.ncols(), a.nrows(), |k, node| a[(node, k)] * b[(node, k)]);
                    *blocks += squares * &bundle.weights * bundle.own(&rest);
                }
            }
        }
        all
    }

    /// The symmetric matrix. Between different axes it has only the lower triangle.
    pub fn matrix(&self, Unknowns { axes, bases }: &Unknowns) -> Matrix {
        let mut size = 0;
        let mut place = |field: usize, index: usize| {
            let (axis, basis) = (axes[index], bases.as_ref().map(|bases| &bases[field][index]));
            let (start, width) = (size, basis.map_or(self.sizes[field][axis], Matrix::ncols));
            size += width * self.ranks[field];
            Place { axis, start, width, basis }
        };
        let places: Vec<Vec<Place>> =
            (0..self.ranks.len()).map(|field| (0..axes.len()).map(|index| place(field, index)).collect()).collect();
        let mut matrix = Matrix::zeros(size, size);
        for coupling in &self.couplings {
            let (sides, ranks) = (coupling.fields.map(|it| &places[it][..]), coupling.fields.map(|it| self.ranks[it]));
            let assembly = Assembly { gram: self, coupling, sides, ranks, environments: environments(&coupling.links) };
            assembly.fill_same_axis(&mut matrix);
            if axes.len() > 1 {
                assembly.fill_across_axes(&mut matrix);
            }
        }
        matrix
    }
}

/// One coupling's part of a matrix.
struct Assembly<'a> {
    gram: &'a Gram,
    coupling: &'a Coupling,
    /// For each of its two fields, the unknowns on each free axis and the number of terms.
    sides: [&'a [Place<'a>]; 2],
    ranks: [usize; 2],
    environments: [Vec<Matrix>; 2],
}

impl Assembly<'_> {
    fn fill_same_axis(&self, matrix: &mut Matrix) {
        let places = self.sides[0].iter().zip(self.sides[1]);
        let all = threads::map(places.clone(), cost_of(matrix), |(a, b)| self.same_axis(a, b));
        for ((a, b), blocks) in places.zip(all) {
            for pair in 0..blocks.ncols() {
                let (block, terms) =
                    (View::from_column_major_slice(blocks.col_as_slice(pair), a.width, b.width), self.terms(pair));
                matrix.submatrix_mut(a.at(terms[0]), b.at(terms[1]), a.width, b.width).copy_from(block);
            }
        }
    }

    /// A column for each pair of terms, which holds their block.
    fn same_axis(&self, a: &Place, b: &Place) -> Matrix {
        let [before, after] = &self.environments;
        let rest = self.coupling.links[a.axis].surroundings(&before[a.axis], &after[a.axis + 1]);
        let mut blocks = Matrix::zeros(a.width * b.width, rest.nrows());
        for bundle in self.gram.bundles(self.coupling, a.axis) {
            let (functions, rest) =
                ([a.restrict(bundle.functions[0]), b.restrict(bundle.functions[1])], bundle.own(&rest));
            // One weighted product for each pair of edges or for each pair of terms, whichever are fewer.
            if rest.nrows() < rest.ncols() {
                let mut products = Matrix::zeros(blocks.nrows(), rest.nrows());
                add_weighted_products(&mut products, &functions, &bundle.weights);
                linalg::multiply_in_parallel(blocks.as_mut(), true, products.as_ref(), rest.as_ref(), 1.0);
            } else {
                add_weighted_products(&mut blocks, &functions, &(bundle.weights * rest));
            }
        }
        blocks
    }

    fn fill_across_axes(&self, matrix: &mut Matrix) {
        let (Gram { operators, images, .. }, fields, cost) = (self.gram, self.coupling.fields, cost_of(matrix));
        let mixed = [0, 1].map(|side| {
            threads::map(self.sides[side], cost, |place| {
                let whole = Matrix::identity(place.width, place.width);
                let functions = operators[fields[side]][place.axis].applied(place.basis.unwrap_or(&whole));
                linalg::multiply(functions.transpose(), images[fields[1 - side]][place.axis].as_ref())
            })
        });
        let all = threads::map(0..self.ranks[0] * self.ranks[1], cost, |pair| self.across_axes(&mixed, pair));
        for (pair, later) in all.into_iter().enumerate() {
            let terms = self.terms(pair);
            for (index, (b, blocks)) in self.sides[1].iter().zip(later).enumerate() {
                let mut left = 0;
                for a in &self.sides[0][..index] {
                    let (block, row, column) = (blocks.subcols(left, a.width), b.at(terms[1]), a.at(terms[0]));
                    let block = if row > column { block } else { block.transpose() };
                    matrix
                        .submatrix_mut(row.max(column), row.min(column), block.nrows(), block.ncols())
                        .copy_from(block);
                    left += a.width;
                }
            }
        }
    }

    /// For one pair of terms and each free axis, the second term's directions there (rows) against the first's on
    /// all earlier axes (columns). `mixed` has each side's functions against the other side's images.
    fn across_axes(&self, mixed: &[Vec<Matrix>; 2], pair: usize) -> Vec<Matrix> {
        let ([before, after], links, terms) = (&self.environments, &self.coupling.links, self.terms(pair));
        let opened = |side: usize, index: usize| {
            let (Place { axis, width, .. }, other) = (self.sides[side][index], 1 - side);
            let mut states = Matrix::zeros(width, links[axis].states[other]);
            for &Pair { edges, from, to } in &links[axis].pairs {
                let (weight, state) =
                    if side == 0 { (before[axis][(pair, from)], to) } else { (after[axis + 1][(pair, to)], from) };
                let column = mixed[side][index].col_as_slice(edges[other] * self.ranks[other] + terms[other]);
                linalg::add_scaled(states.col_as_slice_mut(state), weight, &column[edges[side] * width..][..width]);
            }
            states
        };
        // The directions on all earlier axes travel through the states together, as the rows of one matrix.
        let (places, mut blocks) = (self.sides[0], Vec::new());
        let mut carried = Matrix::zeros(0, links[places[0].axis].states[0]);
        for (axis, link) in links.iter().enumerate().take(places[places.len() - 1].axis + 1).skip(places[0].axis) {
            let (index, height) = (places.iter().position(|place| place.axis == axis), carried.nrows());
            let mut next = Matrix::zeros(height + index.map_or(0, |index| places[index].width), link.states[1]);
            for (p, Pair { from, to, .. }) in link.pairs.iter().enumerate() {
                linalg::add_scaled(next.col_as_slice_mut(*to), link.table[(pair, p)], carried.col_as_slice(*from));
            }
            if let Some(index) = index {
                blocks.push(linalg::multiply(opened(1, index).as_ref(), carried.transpose()));
                next.get_mut(height.., ..).copy_from(opened(0, index));
            }
            carried = next;
        }
        blocks
    }

    fn terms(&self, pair: usize) -> [usize; 2] {
        [pair % self.ranks[0], pair / self.ranks[0]]
    }
}

/// An entry takes at least some tens of operations.
fn cost_of(matrix: &Matrix) -> f64 {
    (30 * matrix.nrows() * matrix.ncols()) as f64
}

/// The unknowns of one field on one axis.
#[derive(Clone, Copy)]
struct Place<'a> {
    axis: usize,
    start: usize,
    width: usize,
    basis: Option<&'a Matrix>,
}

impl Place<'_> {
    fn restrict(&self, functions: &Matrix) -> Matrix {
        self.basis.map_or_else(|| functions.clone(), |basis| functions * basis)
    }

    fn at(&self, term: usize) -> usize {
        self.start + term * self.width
    }
}

/// Pairs of edges that read the same two things at one site.
struct Bundle<'a> {
    functions: [&'a Matrix; 2],
    members: Vec<usize>,
    /// For each member, the product of its two edges' values.
    weights: Matrix,
}

impl Bundle<'_> {
    /// Its members' columns, as rows.
    fn own(&self, all: &Matrix) -> Matrix {
        linalg::select_rows(all.transpose(), &self.members)
    }
}

/// For each column of weights, adds the weighted inner products of two sets of functions to a column of `out`.
fn add_weighted_products(out: &mut Matrix, [a, b]: &[Matrix; 2], weights: &Matrix) {
    let cost = (2 * a.nrows() * out.nrows() * out.ncols()) as f64;
    threads::map(out.col_iter_mut().enumerate(), cost, |(index, column)| {
        let block = ViewMut::from_column_major_slice_mut(linalg::entries(column), a.ncols(), b.ncols());
        linalg::multiply_into(
            block,
            true,
            a.transpose(),
            linalg::scale_rows(weights.col_as_slice(index), b).as_ref(),
            1.0,
        );
    });
}
