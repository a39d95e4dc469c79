//! The exactly integrated loss of plain sums, as one compiled routine with its gradient.
//!
//! A [`System`] holds the equations as automata, and a [`Line`] for each axis gives their letters numbers.
//! The same integral is then contracted over pairs of terms or on a grid, whichever costs less.

mod emitter;
mod gram;
mod grid;
mod line;
pub mod norm;
mod pairs;
mod summands;
mod system;
mod tuples;

pub use gram::{Gram, Unknowns};
pub use line::{Line, Series, Window};
pub use summands::{Crossing, Passage, Summands};
pub use system::{DataId, Factor, Monomial, Reading, Site, System, Where, words};

use crate::jit::Compiled;
use crate::program::{Buffer, Kernel, Memory, Mode, Routine};
use emitter::Emitter;

/// A grid with more points than this needs too much memory, whatever it costs.
const MOST_GRID_POINTS: f64 = 2e6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contraction {
    Pairs,
    Grid,
}

/// Some of a loss's equations, the nodes that integrate them exactly, and how they are contracted.
pub struct Share<'a> {
    pub system: &'a System,
    pub lines: &'a [Line],
    pub contraction: Contraction,
    /// The arithmetic, roughly.
    pub cost: f64,
}

impl<'a> Share<'a> {
    pub fn cheapest(system: &'a System, lines: &'a [Line], ranks: &[usize]) -> Self {
        let by_pairs = pairs::cost(system, lines, ranks);
        let may_fit = lines.iter().map(|line| line.rule.nodes.len() as f64).product::<f64>() <= MOST_GRID_POINTS;
        let (contraction, cost) = match may_fit.then(|| grid::cost(system, lines, ranks)).flatten() {
            Some(on_grid) if on_grid < by_pairs => (Contraction::Grid, on_grid),
            _ => (Contraction::Pairs, by_pairs),
        };
        Share { system, lines, contraction, cost }
    }
}

/// The parameters are ordered by field, axis, term and function. Every field has at least one term.
pub struct Loss {
    code: Compiled,
    memory: Memory,
    parameters: Buffer,
    value: Buffer,
    gradient: Buffer,
    cancels: bool,
}

impl Loss {
    pub fn new(shares: &[Share], ranks: &[usize]) -> Loss {
        let mut emitter = Emitter::new(shares[0].lines, ranks);
        for &Share { system, lines, contraction, .. } in shares {
            emitter.lines = lines;
            match contraction {
                Contraction::Pairs => pairs::emit(&mut emitter, system),
                Contraction::Grid => grid::emit(&mut emitter, system),
            }
        }
        let cancels = shares.iter().any(|share| share.contraction == Contraction::Pairs);
        let numbers = emitter.constant(vec![2.0, 1.0, emitter.offset]);
        let [two, one, offset] = [0, 1, 2].map(|index| numbers.part(index..index + 1));
        let Emitter { mut layout, parameters, constants, mut forward, mirrored, symmetric, general, .. } = emitter;
        let (value, gradient) = (layout.buffer(1), layout.buffer(parameters.size()));
        let backward = forward.reverse(&mut layout, &[(symmetric, two), (general, one)], &[(parameters, gradient)]);
        let total = Kernel::build(3, |builder, parts| vec![builder.sum(parts.iter().copied())]);
        forward.map(total, 1, &[symmetric, general, offset], &[(value, Mode::Write)]);
        let mut memory = Memory::new(&layout);
        constants.into_iter().for_each(|(buffer, values)| memory[buffer].copy_from_slice(&values));
        Loss {
            code: Compiled::new(mirrored.then(forward).then(backward)),
            memory,
            parameters,
            value,
            gradient,
            cancels,
        }
    }

    pub fn routine(&self) -> &Routine {
        self.code.routine()
    }

    pub fn parameters(&self) -> usize {
        self.parameters.size()
    }

    /// Whether its value is a difference of squares, with half the digits.
    pub fn cancels(&self) -> bool {
        self.cancels
    }

    /// How many times the routine has run.
    pub fn evaluations(&self) -> usize {
        self.memory.runs()
    }

    pub fn value_and_gradient(&mut self, parameters: &[f64], gradient: &mut [f64]) -> f64 {
        self.memory[self.parameters].copy_from_slice(parameters);
        self.code.run_in_parallel(&mut self.memory);
        gradient.copy_from_slice(&self.memory[self.gradient]);
        self.memory[self.value][0]
    }
}
