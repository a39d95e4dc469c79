//! The Gauss-Newton matrix of a plain sum, exactly integrated.
//!
//! A direction changes one factor of one term. The linearised residual is an automaton, so the inner product
//! of two directions' images is a sweep over pairs of its states. All pairs of terms are swept at once.

use super::strands::{Crossing, Strands};
use super::{Line, System, scale_rows};
use crate::linalg::{self, Matrix};
use crate::tensor::Sum;
use std::collections::BTreeMap;

/// The equations linearised at some fields, and applied to the terms of `directions`: those same fields, a few
/// of their terms, or any other sums.
pub struct Gram {
    /// By field and then by axis.
    operators: Vec<Vec<Crossing>>,
    /// Each edge's image of each term: column `edge * rank + term`.
    images: Vec<Vec<Matrix>>,
    ranks: Vec<usize>,
    /// The number of functions, by field and then by axis.
    sizes: Vec<Vec<usize>>,
    couplings: Vec<Coupling>,
    /// The ranks of the fields that it was linearised at.
    at: Vec<usize>,
}

/// Two fields' operators side by side. In all its matrices, row `r + rank * r′` is a pair of terms.
struct Coupling {
    fields: [usize; 2],
    links: Vec<Link>,
}

/// One axis of a [`Coupling`].
struct Link {
    /// The pairs of edges at the same site.
    pairs: Vec<Pair>,
    /// The numbers of pairs of states before and after.
    states: [usize; 2],
    /// A column for each pair of edges: the inner products of their images.
    table: Matrix,
}

#[derive(Clone, Copy)]
struct Pair {
    edges: [usize; 2],
    from: usize,
    to: usize,
}

/// Which unknowns a matrix is for: some axes, each with a basis for each field if it is not the whole space.
/// They are ordered by field, axis, term and function.
pub struct Unknowns {
    pub axes: Vec<usize>,
    /// By field and then by place in `axes`.
    pub bases: Option<Vec<Vec<Matrix>>>,
}

impl Gram {
    pub fn new(system: &System, lines: &[Line], at: &[Sum], directions: &[Sum]) -> Gram {
        let operator = |field| {
            let strands = Strands::new(&system.monomials, at, Some(field));
            (0..lines.len()).map(|axis| strands.crossing(system, lines, at, axis)).collect::<Vec<_>>()
        };
        let operators: Vec<_> = (0..at.len()).map(operator).collect();
        let images = operators.iter().zip(directions);
        let images =
            images.map(|(all, sum)| all.iter().zip(&sum.factors).map(|(a, b)| a.applied(b)).collect()).collect();
        let sizes = directions.iter().map(|sum| sum.factors.iter().map(Matrix::nrows).collect()).collect();
        let mut gram = Gram {
            operators,
            images,
            ranks: directions.iter().map(Sum::rank).collect(),
            sizes,
            couplings: Vec::new(),
            at: at.iter().map(Sum::rank).collect(),
        };
        for fields in (0..at.len()).flat_map(|first| (0..at.len()).map(move |second| [first, second])) {
            let links: Vec<Link> = (0..lines.len()).map(|axis| gram.link(fields, axis)).collect();
            if links.iter().all(|link| !link.pairs.is_empty() && link.table.nrows() > 0) {
                gram.couplings.push(Coupling { fields, links });
            }
        }
        gram
    }

    /// Roughly the arithmetic in making one for directions of these ranks, at fields of `kept` terms.
    pub fn cost(system: &System, lines: &[Line], ranks: &[usize], kept: usize) -> f64 {
        let of_line = |(axis, line): (usize, &Line)| {
            let images = system.monomials.iter().filter(|it| !it.fields.is_empty()).map(|monomial| {
                // The other slots of a repeated field take only sorted tuples.
                let repeats = monomial.fields.chunk_by(|a, b| a == b).map(|run| (1..run.len()).product::<usize>());
                let terms = ranks[monomial.fields[0]] as f64 * (kept as f64).powi(monomial.fields.len() as i32 - 1);
                monomial.automaton.steps[axis].edges.len() as f64 * terms / repeats.product::<usize>() as f64
            });
            2.0 * images.sum::<f64>().powi(2) * line.rule.nodes.len() as f64
        };
        lines.iter().enumerate().map(of_line).sum()
    }

    /// Follows a change of the directions on one axis, and of the fields too if `at` has the terms it was made at.
    pub fn update(&mut self, system: &System, lines: &[Line], at: Option<&[Sum]>, directions: &[Sum], axis: usize) {
        for (field, sum) in directions.iter().enumerate() {
            if let Some(at) =
                at.filter(|at| !system.is_linear() && at.iter().map(Sum::rank).eq(self.at.iter().copied()))
            {
                self.operators[field][axis] =
                    Strands::new(&system.monomials, at, Some(field)).crossing(system, lines, at, axis);
            }
            self.images[field][axis] = self.operators[field][axis].applied(&sum.factors[axis]);
        }
        for index in 0..self.couplings.len() {
            self.couplings[index].links[axis] = self.link(self.couplings[index].fields, axis);
        }
    }

    fn link(&self, fields: [usize; 2], axis: usize) -> Link {
        let [a, b] = fields.map(|field| &self.operators[field][axis]);
        let all = a.edges.iter().enumerate().flat_map(|x| b.edges.iter().enumerate().map(move |y| (x, y)));
        let pairs = all.filter(|((_, x), (_, y))| x.site == y.site);
        let pairs: Vec<Pair> = pairs
            .map(|((i, x), (k, y))| Pair { edges: [i, k], from: x.from * b.left + y.from, to: x.to * b.right + y.to })
            .collect();
        let table = products(&pairs, fields.map(|field| (&self.images[field][axis], self.ranks[field])));
        Link { pairs, states: [a.left * b.left, a.right * b.right], table }
    }

    /// The squared norm of the image of the directions' sum, with the factors on one axis replaced: for each axis.
    pub fn replaced(&self, replacements: &[Sum]) -> Vec<f64> {
        let mut squares = vec![0.0; replacements[0].factors.len()];
        for Coupling { fields, links } in &self.couplings {
            let [before, after] = environments(links);
            for (axis, link) in links.iter().enumerate() {
                let [a, b] =
                    fields.map(|field| self.operators[field][axis].applied(&replacements[field].factors[axis]));
                let table = products(&link.pairs, [(&a, self.ranks[fields[0]]), (&b, self.ranks[fields[1]])]);
                let rest = link.surroundings(&before[axis], &after[axis + 1]);
                squares[axis] +=
                    (0..table.ncols()).map(|p| linalg::dot(table.col_as_slice(p), rest.col_as_slice(p))).sum::<f64>();
            }
        }
        squares
    }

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

    /// The diagonal of the matrix for all axes.
    pub fn diagonal(&self) -> Vec<Sum> {
        let zeros = |(sizes, &rank): (&Vec<usize>, _)| Sum {
            factors: sizes.iter().map(|&size| Matrix::zeros(size, rank)).collect(),
        };
        let mut diagonal: Vec<Sum> = self.sizes.iter().zip(&self.ranks).map(zeros).collect();
        for coupling in self.couplings.iter().filter(|it| it.fields[0] == it.fields[1]) {
            let ([before, after], rank) = (environments(&coupling.links), self.ranks[coupling.fields[0]]);
            for (axis, factor) in diagonal[coupling.fields[0]].factors.iter_mut().enumerate() {
                let rest = coupling.links[axis].surroundings(&before[axis], &after[axis + 1]);
                for Bundle { functions: [a, b], members, weights } in self.bundles(coupling, axis) {
                    let own = Matrix::from_fn(members.len(), rank, |p, r| rest[(r + rank * r, members[p])]);
                    let squares = Matrix::from_fn(a.ncols(), a.nrows(), |k, node| a[(node, k)] * b[(node, k)]);
                    *factor += squares * (weights * own);
                }
            }
        }
        diagonal
    }

    /// The symmetric matrix.
    pub fn matrix(&self, Unknowns { axes, bases }: &Unknowns) -> Matrix {
        let mut size = 0;
        let mut place = |field: usize, index: usize| {
            let whole = || Matrix::identity(self.sizes[field][axes[index]], self.sizes[field][axes[index]]);
            let basis = bases.as_ref().map_or_else(whole, |bases| bases[field][index].clone());
            let (start, width) = (size, basis.ncols());
            size += width * self.ranks[field];
            Place { start, width, basis, is_whole: bases.is_none() }
        };
        let places: Vec<Vec<Place>> =
            (0..self.ranks.len()).map(|field| (0..axes.len()).map(|index| place(field, index)).collect()).collect();
        let mut matrix = Matrix::zeros(size, size);
        for coupling in &self.couplings {
            let sides = coupling.fields.map(|field| &places[field][..]);
            let environments = environments(&coupling.links);
            self.fill_same_axis(&mut matrix, coupling, axes, sides, &environments);
            if axes.len() > 1 {
                self.fill_across_axes(&mut matrix, coupling, axes, sides, &environments);
            }
        }
        matrix
    }

    fn fill_same_axis(
        &self,
        matrix: &mut Matrix,
        coupling: &Coupling,
        axes: &[usize],
        sides: [&[Place]; 2],
        [before, after]: &[Vec<Matrix>; 2],
    ) {
        let rank = self.ranks[coupling.fields[0]];
        for (index, &axis) in axes.iter().enumerate() {
            let (link, [a, b]) = (&coupling.links[axis], sides.map(|side| &side[index]));
            let rest = link.surroundings(&before[axis], &after[axis + 1]);
            let mut blocks = Matrix::zeros(a.width * b.width, rest.nrows());
            for Bundle { functions, members, weights } in self.bundles(coupling, axis) {
                let functions = [a.restrict(functions[0]), b.restrict(functions[1])];
                let rest = Matrix::from_fn(members.len(), rest.nrows(), |p, terms| rest[(terms, members[p])]);
                // One weighted product for each pair of edges or for each pair of terms, whichever are fewer.
                if members.len() < rest.ncols() {
                    linalg::multiply_into(
                        blocks.as_mut(),
                        true,
                        weighted_products(&functions, &weights).as_ref(),
                        rest.as_ref(),
                        1.0,
                    );
                } else {
                    blocks += weighted_products(&functions, &(weights * rest));
                }
            }
            for terms in 0..blocks.ncols() {
                let block = linalg::View::from_column_major_slice(blocks.col_as_slice(terms), a.width, b.width);
                matrix.submatrix_mut(a.at(terms % rank), b.at(terms / rank), a.width, b.width).copy_from(block);
            }
        }
    }

    /// The first field's direction is on the earlier axis. It is carried to each later axis through the states.
    fn fill_across_axes(
        &self,
        matrix: &mut Matrix,
        coupling: &Coupling,
        axes: &[usize],
        sides: [&[Place]; 2],
        [before, after]: &[Vec<Matrix>; 2],
    ) {
        let Coupling { fields, links } = coupling;
        let ranks = fields.map(|field| self.ranks[field]);
        // One side's functions against the other side's images.
        let mixed = [0, 1].map(|side| {
            let against = |(place, &axis): (&Place, &usize)| {
                let functions = self.operators[fields[side]][axis].applied(&place.basis);
                linalg::multiply(functions.transpose(), self.images[fields[1 - side]][axis].as_ref())
            };
            sides[side].iter().zip(axes).map(against).collect::<Vec<_>>()
        });
        for row in 0..ranks[0] * ranks[1] {
            let terms = [row % ranks[0], row / ranks[0]];
            let opened = |side: usize, index: usize| {
                let (axis, width) = (axes[index], sides[side][index].width);
                let mut states = Matrix::zeros(width, links[axis].states[1 - side]);
                for pair in &links[axis].pairs {
                    let (weight, state) = if side == 0 {
                        (before[axis][(row, pair.from)], pair.to)
                    } else {
                        (after[axis + 1][(row, pair.to)], pair.from)
                    };
                    let column =
                        mixed[side][index].col_as_slice(pair.edges[1 - side] * ranks[1 - side] + terms[1 - side]);
                    linalg::add_scaled(
                        states.col_as_slice_mut(state),
                        weight,
                        &column[pair.edges[side] * width..][..width],
                    );
                }
                states
            };
            // The directions on all earlier axes travel together, as the rows of one matrix.
            let mut carried = Matrix::zeros(0, links[axes[0]].states[0]);
            for (axis, link) in links.iter().enumerate().take(axes[axes.len() - 1] + 1).skip(axes[0]) {
                let index = axes.iter().position(|&free| free == axis);
                if let Some(index) = index {
                    let blocks = linalg::multiply(carried.as_ref(), opened(1, index).transpose());
                    let (b, mut top) = (&sides[1][index], 0);
                    for a in &sides[0][..index] {
                        let block = blocks.subrows(top, a.width);
                        matrix.submatrix_mut(a.at(terms[0]), b.at(terms[1]), a.width, b.width).copy_from(block);
                        matrix
                            .submatrix_mut(b.at(terms[1]), a.at(terms[0]), b.width, a.width)
                            .copy_from(block.transpose());
                        top += a.width;
                    }
                }
                let height = carried.nrows();
                let mut next = Matrix::zeros(height + index.map_or(0, |index| sides[0][index].width), link.states[1]);
                for (p, pair) in link.pairs.iter().enumerate() {
                    linalg::add_scaled(
                        next.col_as_slice_mut(pair.to),
                        link.table[(row, p)],
                        carried.col_as_slice(pair.from),
                    );
                }
                if let Some(index) = index {
                    next.subrows_mut(height, sides[0][index].width).copy_from(opened(0, index));
                }
                carried = next;
            }
        }
    }
}

/// The unknowns of one field on one axis.
struct Place {
    start: usize,
    width: usize,
    basis: Matrix,
    is_whole: bool,
}

/// Pairs of edges that read the same two things at one site.
struct Bundle<'a> {
    functions: [&'a Matrix; 2],
    members: Vec<usize>,
    /// For each member, the product of its two edges' values.
    weights: Matrix,
}

impl Place {
    fn restrict(&self, functions: &Matrix) -> Matrix {
        if self.is_whole { functions.clone() } else { functions * &self.basis }
    }

    fn at(&self, term: usize) -> usize {
        self.start + term * self.width
    }
}

impl Link {
    /// For each pair of edges, the product over all the other axes.
    fn surroundings(&self, before: &Matrix, after: &Matrix) -> Matrix {
        Matrix::from_fn(before.nrows(), self.pairs.len(), |row, p| {
            before[(row, self.pairs[p].from)] * after[(row, self.pairs[p].to)]
        })
    }
}

/// For each column of weights, the weighted inner products of two sets of functions.
fn weighted_products([a, b]: &[Matrix; 2], weights: &Matrix) -> Matrix {
    let mut all = Matrix::zeros(a.ncols() * b.ncols(), weights.ncols());
    for column in 0..weights.ncols() {
        let block = linalg::ViewMut::from_column_major_slice_mut(all.col_as_slice_mut(column), a.ncols(), b.ncols());
        linalg::multiply_into(block, false, a.transpose(), scale_rows(weights.col_as_slice(column), b).as_ref(), 1.0);
    }
    all
}

/// For each pair of edges (columns), the inner products of the first's columns with the second's.
fn products(pairs: &[Pair], [(a, first), (b, second)]: [(&Matrix, usize); 2]) -> Matrix {
    let mut table = Matrix::zeros(first * second, pairs.len());
    for (p, Pair { edges: [i, k], .. }) in pairs.iter().enumerate() {
        let block = linalg::ViewMut::from_column_major_slice_mut(table.col_as_slice_mut(p), first, second);
        linalg::multiply_into(
            block,
            false,
            a.subcols(i * first, first).transpose(),
            b.subcols(k * second, second),
            1.0,
        );
    }
    table
}

/// For each cut between axes, the sweep up to it from the first axis, and the sweep back to it from the last.
fn environments(links: &[Link]) -> [Vec<Matrix>; 2] {
    [1, 0].map(|ahead| {
        let mut all = vec![Matrix::ones(links[0].table.nrows(), 1)];
        for step in 0..links.len() {
            let link = &links[if ahead == 1 { step } else { links.len() - 1 - step }];
            let mut next = Matrix::zeros(link.table.nrows(), link.states[ahead]);
            for (p, pair) in link.pairs.iter().enumerate() {
                let ends = [pair.from, pair.to];
                let terms = all[step].col_as_slice(ends[1 - ahead]).iter().zip(link.table.col_as_slice(p));
                next.col_as_slice_mut(ends[ahead]).iter_mut().zip(terms).for_each(|(sum, (a, b))| *sum += a * b);
            }
            all.push(next);
        }
        if ahead == 0 {
            all.reverse();
        }
        all
    })
}
