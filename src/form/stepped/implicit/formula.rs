//! An expression of the variables, compiled for the nodes of its free directions.

use crate::expr::Real;
use crate::program::Kernel;

/// Space has two *directions*. One that is no axis of the problem, or of a variable, has a single node.
pub type Directions = [bool; 2];

/// A variable or its rate, differentiated and perhaps held along each direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Probe {
    pub variable: usize,
    pub is_rate: bool,
    pub orders: [usize; 2],
    pub at: [Option<Real>; 2],
}

#[derive(Clone, Copy)]
pub enum Given {
    Coordinate(usize),
    Time,
    /// One of the two numbers that say how a switch stands.
    Setting(usize),
}

/// The kernel reads the probes, and then what is given.
pub struct Formula {
    pub kernel: Kernel,
    pub probes: Vec<Probe>,
    pub given: Vec<Given>,
    pub free: Directions,
}

impl Probe {
    pub fn of(variable: usize) -> Self {
        Self { variable, ..Self::default() }
    }
}

impl Formula {
    pub fn of(probe: Probe, free: Directions) -> Self {
        Self { kernel: Kernel::build(1, |_, inputs| inputs.to_vec()), probes: vec![probe], given: Vec::new(), free }
    }

    /// So many times itself, less a variable.
    pub fn less(mut self, factor: f64, variable: usize) -> Self {
        self.kernel = Kernel::build(self.kernel.inputs() + 1, |builder, inputs| {
            let own = builder.inline(&self.kernel, &inputs[1..])[0];
            let scaled = builder.scaled(factor, own);
            vec![builder.subtract(scaled, inputs[0])]
        });
        self.probes.insert(0, Probe::of(variable));
        self
    }

    /// The kernel of its derivatives by the probes.
    pub fn slopes(&self) -> Kernel {
        let count = self.probes.len();
        self.kernel.with_partials(&Vec::from_iter(0..count)).keeping(&Vec::from_iter(1..=count))
    }
}
