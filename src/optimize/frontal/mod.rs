//! Cholesky factors of a sum of small dense matrices, by nested dissection. This file finds the order of elimination.

mod factor;
mod solve;

pub use solve::READING;

use crate::linalg::lanes;

/// How many small systems fill a vector register, if they are solved side by side.
pub const LANES: usize = 4;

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
    /// Of this front and all below it: the size of the factor, the variables, and the operations of eliminating.
    storage: usize,
    room: usize,
    cost: f64,
}

impl Front {
    /// Its factor is the pivots' columns from the diagonal down, with the diagonal inverted.
    fn own_storage(&self) -> usize {
        self.pivots * (2 * self.variables.len() + 1 - self.pivots) / 2
    }
}

/// What a front is summed from, with the place in it of each of their open variables.
enum Parts {
    Element(usize, Vec<usize>),
    Halves([(usize, Vec<usize>); 2]),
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
        let mut children = Vec::new();
        let lists: Vec<Open> = if let [only] = part {
            vec![elements[*only].variables.iter().map(|&variable| (variable, 1)).collect()]
        } else {
            let middle = halve(elements, part);
            let child = |half: &mut [usize]| {
                let open = self.dissect(elements, half, total, scratch);
                children.push(self.fronts.len() - 1);
                open
            };
            <[_; 2]>::from(part.split_at_mut(middle)).map(child).into()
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
        let parts = match children[..] {
            [low, high] => Parts::Halves([(low, places(0)), (high, places(1))]),
            _ => Parts::Element(part[0], places(0)),
        };
        variables.iter().for_each(|&variable| scratch[variable] = 0);
        let cube = |count: usize| (count as f64).powi(3) / 3.0;
        let below = || children.iter().map(|&child| &self.fronts[child]);
        let cost = cube(variables.len()) - cube(variables.len() - pivots) + below().map(|f| f.cost).sum::<f64>();
        let room = variables.len() + below().map(|front| front.room).sum::<usize>();
        let mut front = Front { parts, variables, pivots, storage: below().map(|f| f.storage).sum(), room, cost };
        front.storage += front.own_storage();
        self.fronts.push(front);
        open
    }

    fn root(&self) -> &Front {
        &self.fronts[self.fronts.len() - 1]
    }

    /// How many numbers a factor holds.
    pub fn storage(&self) -> usize {
        self.root().storage
    }

    /// The arithmetic operations of one factorisation.
    pub fn cost(&self) -> f64 {
        self.root().cost
    }

    pub fn fronts(&self) -> usize {
        self.fronts.len()
    }

    pub fn widest(&self) -> usize {
        self.fronts.iter().map(|front| front.variables.len()).max().unwrap_or(0)
    }

    /// The entries of the work array that a solve needs.
    pub fn room(&self) -> usize {
        self.root().room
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

#[inline(always)]
fn add<const L: usize>(value: [f64; L], sum: &mut [f64; L]) {
    *sum = lanes(|lane| sum[lane] + value[lane]);
}

#[inline(always)]
fn subtract_scaled<const L: usize>(out: &mut [[f64; L]], scale: [f64; L], column: &[[f64; L]]) {
    for (out, entry) in out.iter_mut().zip(column) {
        *out = lanes(|lane| out[lane] - scale[lane] * entry[lane]);
    }
}
