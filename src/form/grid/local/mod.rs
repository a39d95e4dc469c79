//! The problem on one mesh. Its steps are those of least squares, or of `tau` or `sampling`.

mod arc;
mod context;
mod growth;
mod linear;
mod nodes;
mod residual;
mod sampling;
mod step;
mod strategy;
mod tau;
mod weights;
mod window;

pub use arc::Path;
pub use context::Context;
pub use growth::Growth;
pub use strategy::Experience;
pub use window::{ROUGH, SAFE_SHARE, Window};

use super::system::{Role, Row};
use crate::loss::grid::{Arrays, Block, GridLoss, Spaces};
use crate::optimize::newton::{Stop, newton};
use growth::MOST_GROWTH_TIMES;
use std::iter::once;
use tau::Tau;
use weights::{MISJUDGED, Symbols};

/// Beyond this ratio of a direction to its residual, the direction is a null vector.
pub const SINGULAR: f64 = 1e10;

pub struct Local<'a, 'c> {
    pub context: &'c mut Context<'a>,
    pub rows: Vec<&'a Row>,
    pub loss: GridLoss<'a>,
    /// The same on more nodes, if `loss` has too few to be exact. Then Newton's method takes only its
    /// curvature from `loss`.
    pub exact: Option<GridLoss<'a>>,
    pub arrays: Arrays,
    /// The size of each field.
    pub scales: Vec<f64>,
    spaces: Spaces,
    /// What each coefficient is multiplied by in a relative root mean square.
    metric: Vec<f64>,
    tau: Option<Tau<'a>>,
    /// The step that its factors would take from the last linearisation.
    correction: Option<Vec<f64>>,
    /// How many times a time window magnifies an error at its start, as far as is known.
    growth: f64,
    /// The largest ratio of a direction to its residual in the last linear solve, or else what the weights suggest.
    amplification: f64,
    /// The relative size of Newton's last step.
    last_step: f64,
    /// Whether the next step gains some accuracy even if none is asked for.
    pub must_move: bool,
}

impl<'a, 'c> Local<'a, 'c> {
    /// `before` is the time window that this one goes on from. Returns `None` if the mesh is too large.
    pub fn new(context: &'c mut Context<'a>, arrays: Arrays, before: Option<&Arrays>) -> Option<Self> {
        let system = context.system;
        let applies = |row: &&Row| match row.role {
            Role::Always => true,
            Role::Initial => before.is_none(),
            Role::Carried { .. } => before.is_some(),
        };
        let rows: Vec<&Row> = system.rows.iter().filter(applies).collect();
        let has_target = |row: &Row| matches!(row.role, Role::Carried { .. });
        let leading = |row| if context.path.is_some() { system.leading(row) } else { Vec::new() };
        let scaled: Vec<Vec<usize>> = (0..rows.len()).map(leading).collect();
        let blocks = rows.iter().zip(&scaled);
        let blocks: Vec<Block> =
            blocks.map(|(row, scaled)| Block { patch: &row.patch, has_target: has_target(row), scaled }).collect();
        let tau = context.square.map_or(Some(None), |square| Tau::new(system, square, &arrays).map(Some))?;
        let (nodes, exact) = match (system.sampling, context.square) {
            (Some(sampling), _) => (sampling.nodes(&rows, &arrays, context.is_exact)?, None),
            (_, Some(square)) => (nodes::square(system, square, &rows, &arrays, context.is_exact)?, None),
            _ => nodes::grids(system, &rows, &arrays, context.is_exact)?,
        };
        let on = |nodes| {
            let mut loss = GridLoss::new(system.problem, &blocks, &arrays, nodes);
            loss.given.clone_from(&system.given.fields);
            context.path.iter().for_each(|path| loss.set_factor(path.log.exp()));
            loss
        };
        let (loss, exact) = (on(nodes), exact.map(on));
        let spaces = system.spaces(&arrays);
        let fits = tau.is_some() || context.strategy.begin(system, &loss, &arrays, &spaces);
        context.strategy.outdate();
        let mut local = Self {
            context,
            rows,
            loss,
            exact,
            arrays,
            spaces,
            scales: Vec::new(),
            metric: Vec::new(),
            tau,
            correction: None,
            growth: 1.0,
            amplification: 1.0,
            last_step: f64::INFINITY,
            must_move: false,
        };
        before.into_iter().for_each(|before| local.carry(before));
        local.restart(local.arrays.clone());
        fits.then_some(local)
    }

    /// Makes this time window start where `before` ends.
    pub fn carry(&mut self, before: &Arrays) {
        for (block, row) in self.rows.iter().enumerate() {
            if let (Role::Carried { field, order }, Some(march)) = (row.role, self.context.system.march) {
                let window = &self.arrays.bases[march.axis];
                let start = march.start.clamp(window.low(), window.high());
                let trace = before.trace(march.axis, start, order);
                once(&mut self.loss).chain(&mut self.exact).for_each(|loss| loss.set_target(block, &trace, field));
            }
        }
    }

    /// Starts again from other coefficients on the same mesh.
    pub fn restart(&mut self, arrays: Arrays) {
        self.arrays = arrays;
        (self.context.impose)(&mut self.arrays);
        self.spaces.join(&self.arrays.clone(), &mut self.arrays.values);
        self.loss.linearize(&self.arrays.values);
        self.weigh(self.measured_scales());
        self.growth = self.measured_growth();
    }

    /// Closes the gaps at the cuts in any coefficients on this mesh.
    pub fn join(&self, coefficients: &mut [f64]) {
        self.spaces.join(&self.arrays, coefficients);
    }

    pub fn into_context(self) -> &'c mut Context<'a> {
        self.context
    }

    pub fn symbols(&self) -> Symbols<'_> {
        Symbols::new(self.context.system, &self.rows, &self.loss)
    }

    fn mean_residual(&self, row: usize) -> f64 {
        self.loss.magnitude(&self.rows[row].patch.axes, &self.loss.plain_residual(row))
    }

    fn measured_scales(&self) -> Vec<f64> {
        let sizes = (0..self.arrays.fields()).map(|field| self.arrays.size(field)).collect();
        let scales = self.symbols().scales(sizes, |row| self.mean_residual(row));
        scales.iter().zip(&self.context.floors).map(|(scale, floor)| scale.max(*floor)).collect()
    }

    /// Exponential growth over a window is the square of that over its second half, which is finite even for a
    /// field that starts from zero.
    fn measured_growth(&self) -> f64 {
        let Some(march) = self.context.system.march else { return 1.0 };
        let window = &self.arrays.bases[march.axis];
        let end = march.end.clamp(window.low(), window.high());
        let [middle, end] = [window.pieces[0].global(0.0), end].map(|time| {
            let trace = self.arrays.trace(march.axis, time, 0);
            self.scales.iter().enumerate().map(|(field, scale)| trace.size(field) / scale).fold(1e-4, f64::max)
        });
        let possible = (Growth::of(self).rate * window.length()).min(MOST_GROWTH_TIMES).exp();
        (0.1 * (end / middle).powi(2).max(possible)).clamp(1.0, 1e8)
    }

    fn weigh(&mut self, scales: Vec<f64>) {
        self.context.strategy.rescale(&scales);
        self.tau.iter_mut().for_each(Tau::discard);
        let symbols = self.symbols();
        let weight = |row: usize| symbols.weight(row, &scales, &self.loss, || self.mean_residual(row));
        let weights: Vec<f64> = (0..self.rows.len()).map(weight).collect();
        self.amplification = symbols.amplification(&scales);
        for loss in once(&mut self.loss).chain(&mut self.exact) {
            weights.iter().enumerate().for_each(|(row, &weight)| loss.set_weight(row, weight));
        }
        let of_field = |(field, scale): (usize, &f64)| {
            self.arrays.metric(field).into_iter().map(|factor| factor / scale).collect::<Vec<_>>()
        };
        self.metric = scales.iter().enumerate().flat_map(of_field).collect();
        // A field that dies away to nothing is judged against what it once was.
        let least = if self.context.follows_decay { 1e-100 } else { 1e-14 };
        self.context.floors.iter_mut().zip(&scales).for_each(|(floor, scale)| *floor = floor.max(least * scale));
        self.context.first_scales.get_or_insert_with(|| scales.clone());
        self.scales = scales;
    }

    /// Solves to about the relative error `target`, with Newton's `patience`.
    pub fn solve(&mut self, target: f64, patience: usize) -> Stop {
        let mut stop = self.newton(target, patience);
        for _ in 0..4 {
            let (scales, growth) = (self.measured_scales(), self.measured_growth());
            let is_misjudged = weights::is_misjudged(&scales, &self.scales);
            if matches!(stop, Stop::Interrupted | Stop::NotFinite)
                || !(is_misjudged || growth > MISJUDGED * self.growth)
            {
                break;
            }
            self.growth = growth;
            if is_misjudged {
                self.weigh(scales);
            }
            stop = self.newton(target, patience);
        }
        stop
    }

    fn newton(&mut self, target: f64, patience: usize) -> Stop {
        let mut values = std::mem::take(&mut self.arrays.values);
        self.arrays.values = values.clone();
        let mut path = self.context.path.take();
        let stop = match (&mut path, self.context.system.sampling) {
            (Some(Path { log, secant: Some(secant) }), _) => {
                arc::correct(self, &mut values, log, secant, target, patience)
            }
            (_, Some(sampling)) => sampling.minimize(self, &mut values, target, patience),
            _ => newton(self, &mut values, target, patience),
        };
        (self.arrays.values, self.context.path) = (values, path);
        stop
    }

    /// The root mean square of a change in the coefficients, relative to the fields.
    pub fn measure(&self, change: &[f64]) -> f64 {
        change.iter().zip(&self.metric).map(|(value, factor)| (value * factor).powi(2)).sum::<f64>().sqrt()
    }
}
