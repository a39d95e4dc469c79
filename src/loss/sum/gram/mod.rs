//! The Gauss-Newton matrix of a plain sum, exactly integrated.
//!
//! A direction changes one factor of one term. The linearised residual is an automaton, so the inner product
//! of two directions' images is a sweep over pairs of its states. All pairs of terms are swept at once.

mod matrix;

pub use matrix::Unknowns;

use super::summands::{Crossing, Summands};
use super::{Line, System};
use crate::linalg::{self, Matrix};
use crate::tensor::Sum;
use crate::threads;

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

impl Gram {
    pub fn new(system: &System, lines: &[Line], at: &[Sum], directions: &[Sum]) -> Gram {
        let ranks: Vec<usize> = directions.iter().map(Sum::rank).collect();
        let cost = Gram::cost(system, lines, &ranks, at.iter().map(Sum::rank).max().unwrap_or(0));
        let of_field = |(field, sum): (usize, &Sum)| {
            let summands = Summands::new(&system.monomials, at, Some(field));
            let of_axis = |axis: usize| {
                let operator = summands.crossing(system, lines, at, axis);
                (operator.applied(&sum.factors[axis]), operator)
            };
            threads::map(0..lines.len(), cost, of_axis).into_iter().unzip()
        };
        let (images, operators) = directions.iter().enumerate().map(of_field).unzip();
        let sizes = directions.iter().map(|sum| sum.factors.iter().map(Matrix::nrows).collect()).collect();
        let mut gram =
            Gram { operators, images, ranks, sizes, couplings: Vec::new(), at: at.iter().map(Sum::rank).collect() };
        for fields in (0..at.len()).flat_map(|first| (0..at.len()).map(move |second| [first, second])) {
            let links = threads::map(0..lines.len(), cost, |axis| gram.link(fields, axis));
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
                    Summands::new(&system.monomials, at, Some(field)).crossing(system, lines, at, axis);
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
}

impl Link {
    /// For each pair of edges, the product over all the other axes.
    fn surroundings(&self, before: &Matrix, after: &Matrix) -> Matrix {
        Matrix::from_fn(before.nrows(), self.pairs.len(), |row, p| {
            before[(row, self.pairs[p].from)] * after[(row, self.pairs[p].to)]
        })
    }
}

/// For each pair of edges (columns), the inner products of the first's columns with the second's.
fn products(pairs: &[Pair], [(a, first), (b, second)]: [(&Matrix, usize); 2]) -> Matrix {
    let mut table = Matrix::zeros(first * second, pairs.len());
    let cost = (2 * first * second * a.nrows() * pairs.len()) as f64;
    linalg::in_strips(table.as_mut(), cost, |start, strip| {
        for (column, Pair { edges: [i, k], .. }) in strip.col_iter_mut().zip(&pairs[start..]) {
            let block = linalg::ViewMut::from_column_major_slice_mut(linalg::entries(column), first, second);
            let (a, b) = (a.subcols(i * first, first), b.subcols(k * second, second));
            linalg::multiply_into(block, false, a.transpose(), b, 1.0);
        }
    });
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
