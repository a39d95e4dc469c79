//! Cholesky factors of a sum of small dense matrices, by nested dissection.

use crate::linalg::{self, ViewMut};

/// A dense matrix over some variables, which may repeat, at a place on a grid.
pub struct Element {
    pub variables: Vec<usize>,
    pub place: Vec<usize>,
}

/// The order of elimination. It serves every matrix with the same elements.
pub struct Dissection {
    /// Children first.
    fronts: Vec<Front>,
}

struct Front {
    parts: Parts,
    /// The first `pivots` occur nowhere outside this front's elements, and are eliminated here.
    variables: Vec<usize>,
    pivots: usize,
}

impl Front {
    /// Its factor is the pivots' columns from the diagonal down, with the diagonal inverted.
    fn storage(&self) -> usize {
        self.pivots * (2 * self.variables.len() + 1 - self.pivots) / 2
    }
}

/// What a front is summed from, with the place in it of each of their variables.
enum Parts {
    Element(usize, Vec<usize>),
    Halves([Vec<usize>; 2]),
}

/// Variables that are not yet eliminated, each with the number of its occurrences so far.
type Open = Vec<(usize, usize)>;

impl Dissection {
    pub fn new(elements: &[Element], size: usize) -> Self {
        let mut occurrences = vec![0; size];
        elements.iter().flat_map(|element| &element.variables).for_each(|&variable| occurrences[variable] += 1);
        let mut dissection = Self { fronts: Vec::new() };
        let mut all: Vec<usize> = (0..elements.len()).collect();
        dissection.dissect(elements, &mut all, &occurrences, &mut vec![0; size]);
        dissection
    }

    fn dissect(&mut self, elements: &[Element], part: &mut [usize], total: &[usize], scratch: &mut [usize]) -> Open {
        let lists: Vec<Open> = if let [only] = part {
            vec![elements[*only].variables.iter().map(|&variable| (variable, 1)).collect()]
        } else {
            let middle = halve(elements, part);
            let (low, high) = part.split_at_mut(middle);
            vec![self.dissect(elements, low, total, scratch), self.dissect(elements, high, total, scratch)]
        };
        let mut variables = Vec::new();
        for &(variable, count) in lists.iter().flatten() {
            if scratch[variable] == 0 {
                variables.push(variable);
            }
            scratch[variable] += count;
        }
        variables.sort_by_key(|&variable| scratch[variable] < total[variable]);
        let pivots = variables.partition_point(|&variable| scratch[variable] == total[variable]);
        let open = variables[pivots..].iter().map(|&variable| (variable, scratch[variable])).collect();
        variables.iter().enumerate().for_each(|(place, &variable)| scratch[variable] = place);
        let places = |list: usize| lists[list].iter().map(|&(variable, _)| scratch[variable]).collect();
        let parts =
            if lists.len() == 1 { Parts::Element(part[0], places(0)) } else { Parts::Halves([0, 1].map(places)) };
        variables.iter().for_each(|&variable| scratch[variable] = 0);
        self.fronts.push(Front { parts, variables, pivots });
        open
    }

    /// How many numbers a factor holds.
    pub fn storage(&self) -> usize {
        self.fronts.iter().map(Front::storage).sum()
    }

    /// The arithmetic operations of one factorisation.
    pub fn cost(&self) -> f64 {
        let cube = |count: usize| (count as f64).powi(3) / 3.0;
        self.fronts.iter().map(|front| cube(front.variables.len()) - cube(front.variables.len() - front.pivots)).sum()
    }

    pub fn fronts(&self) -> usize {
        self.fronts.len()
    }

    pub fn widest(&self) -> usize {
        self.fronts.iter().map(|front| front.variables.len()).max().unwrap_or(0)
    }

    /// Factors `B + Bᵀ`, with its diagonal raised by the share `shift`. `assemble(element, places, front)` adds
    /// an element's part of `B`, its variable `i` at `places[i]`, and returns whether to go on.
    ///
    /// Returns whether the factor is complete; it is not if rounding made the matrix indefinite.
    pub fn factor(
        &self,
        mut assemble: impl FnMut(usize, &[usize], &mut [f64]) -> bool,
        shift: f64,
        mut factor: &mut [f64],
    ) -> bool {
        let mut updates: Vec<(Vec<f64>, &Front)> = Vec::new();
        for front in &self.fronts {
            let n = front.variables.len();
            let mut matrix = vec![0.0; n * n];
            match &front.parts {
                Parts::Element(element, places) => {
                    if !assemble(*element, places, &mut matrix) {
                        return false;
                    }
                    for j in 0..n {
                        (j..n).for_each(|i| matrix[i + n * j] += matrix[j + n * i]);
                        matrix[j + n * j] *= 1.0 + shift;
                    }
                }
                Parts::Halves(halves) => {
                    for (places, (update, child)) in halves.iter().zip(updates.split_off(updates.len() - 2)) {
                        let columns = update.chunks_exact(child.variables.len().max(1)).skip(child.pivots);
                        for (j, column) in columns.enumerate() {
                            for (&place, value) in places[j..].iter().zip(&column[child.pivots + j..]) {
                                matrix[place.max(places[j]) + n * place.min(places[j])] += value;
                            }
                        }
                    }
                }
            }
            // A variable that nothing depends on is left alone.
            matrix
                .iter_mut()
                .step_by(n + 1)
                .take(front.pivots)
                .filter(|entry| **entry == 0.0)
                .for_each(|entry| *entry = 1.0);
            if !linalg::eliminate(ViewMut::from_column_major_slice_mut(&mut matrix, n, n), front.pivots) {
                return false;
            }
            for j in 0..front.pivots {
                let (column, rest) = factor.split_at_mut(n - j);
                column.copy_from_slice(&matrix[j + n * j..n + n * j]);
                (column[0], factor) = (column[0].recip(), rest);
            }
            updates.push((matrix, front));
        }
        true
    }

    /// Solves in place. `work` holds at least [`Dissection::widest`] numbers.
    pub fn solve(&self, factor: &[f64], x: &mut [f64], work: &mut [f64]) {
        let (fronts, mut place) = (self.fronts.iter().filter(|front| front.pivots > 0), 0);
        for front in fronts.clone() {
            let work = &mut work[..front.variables.len()];
            work.iter_mut().zip(&front.variables).for_each(|(work, &variable)| *work = x[variable]);
            for j in 0..front.pivots {
                let (rest, column) = (&mut work[j..], &factor[place..]);
                rest[0] *= column[0];
                let value = rest[0];
                linalg::add_scaled(&mut rest[1..], -value, &column[1..]);
                place += rest.len();
            }
            work.iter().zip(&front.variables).for_each(|(work, &variable)| x[variable] = *work);
        }
        for front in fronts.rev() {
            let work = &mut work[..front.variables.len()];
            work.iter_mut().zip(&front.variables).for_each(|(work, &variable)| *work = x[variable]);
            for j in (0..front.pivots).rev() {
                let rest = &mut work[j..];
                place -= rest.len();
                let column = &factor[place..place + rest.len()];
                rest[0] = (rest[0] - short_dot(&column[1..], &rest[1..])) * column[0];
                x[front.variables[j]] = rest[0];
            }
        }
    }
}

/// Sorts the elements along the direction in which they spread most, and returns where to part them.
fn halve(elements: &[Element], part: &mut [usize]) -> usize {
    let range = |direction: usize| {
        let places = part.iter().map(|&element| elements[element].place[direction]);
        (places.clone().min().unwrap_or(0), places.max().unwrap_or(0))
    };
    let ranges = (0..elements[part[0]].place.len()).map(|direction| (direction, range(direction)));
    match ranges.max_by_key(|(_, (low, high))| high - low) {
        Some((direction, (low, high))) if low < high => {
            part.sort_by_key(|&element| elements[element].place[direction]);
            part.partition_point(|&element| elements[element].place[direction] <= (low + high) / 2)
        }
        _ => part.len() / 2,
    }
}

/// Most columns are so short that a library call would cost more than the sum.
fn short_dot(left: &[f64], right: &[f64]) -> f64 {
    let ((left, left_rest), (right, right_rest)) = (left.as_chunks::<4>(), right.as_chunks::<4>());
    let lanes = left.iter().zip(right).fold([0.0; 4], |sum, (a, b)| std::array::from_fn(|k| sum[k] + a[k] * b[k]));
    left_rest.iter().zip(right_rest).fold((lanes[0] + lanes[2]) + (lanes[1] + lanes[3]), |sum, (a, b)| sum + a * b)
}
