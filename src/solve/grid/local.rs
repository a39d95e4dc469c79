//! The least-squares problem on one mesh.

use super::instability::{MOST_GROWTH_TIMES, growth_rate};
use super::ladder::Ladder;
use super::system::{Role, Row, System};
use super::weights::Symbols;
use crate::basis::{Basis, Piece};
use crate::linalg::{self, dot};
use crate::loss::grid::{Arrays, Block, Easing, GridLoss, Nodes, Preconditioner, Spaces, outer_product};
use crate::optimize::cg::{ConjugateGradients, Normal};
use crate::optimize::newton::{LeastSquares, Step, Stop, newton};
use crate::solve::Control;

/// The most nodes of a grid. With a few dozen arrays over it, that is about 1 GB.
const MOST_NODES: f64 = 4e6;
/// An exact rule is used up to this many nodes. Beyond, the residual is projected onto a lower degree.
const MOST_EXACT_NODES: f64 = 1e6;
/// While the mesh is still being found, a nonlinear residual is projected onto this many times its degree.
const SEARCH_OVERSAMPLING: f64 = 1.25;
/// Beyond this ratio of a direction to its residual, the direction is a null vector.
pub const SINGULAR: f64 = 1e10;
/// A field is solved again if its size turns out to differ by this factor from the one assumed.
const MISJUDGED: f64 = 5.0;
/// The nodes on a lone axis, in the search and in the check, if a function of a field may have a narrow feature.
const SHARP_NODES: [usize; 2] = [400, 1000];
/// A place is hot if this share of the loss sits next to it.
const HOT: f64 = 0.03;
const MOST_ITERATIONS: usize = 1500;

/// What one solve learns for the next.
pub struct Context<'a> {
    pub system: &'a System<'a>,
    pub control: &'a Control,
    /// No field counts as smaller than this.
    pub floors: Vec<f64>,
    /// Whether a march stays accurate relative to a field that has decayed, in case it grows again.
    pub follows_decay: bool,
    /// The largest known ratio of an error to its residual.
    pub amplification: f64,
    pub evaluations: usize,
    /// The sizes that the data, or the first guess, suggest for the fields.
    pub first_scales: Option<Vec<f64>>,
    /// Writes the system's given fields on any mesh.
    pub impose: &'a (dyn Fn(&mut Arrays) + Sync),
    /// Whether the loss is integrated exactly.
    is_exact: bool,
    /// Whether a window was shortened because growth over it looked like a null vector.
    pub has_doubted: bool,
    /// Whether a march has been checked for missing conditions.
    pub is_checked: bool,
    pub ladder: Ladder,
}

impl<'a> Context<'a> {
    pub fn new(system: &'a System, control: &'a Control, is_exact: bool) -> Self {
        let floors = vec![0.0; system.problem.fields.len()];
        Self {
            system,
            control,
            floors,
            follows_decay: false,
            amplification: 1.0,
            evaluations: 0,
            first_scales: None,
            impose: &|_| (),
            is_exact,
            has_doubted: false,
            is_checked: false,
            ladder: Ladder::default(),
        }
    }
}

pub struct Local<'a, 'c> {
    pub context: &'c mut Context<'a>,
    pub rows: Vec<&'a Row>,
    pub loss: GridLoss<'a>,
    pub arrays: Arrays,
    /// The size of each field.
    pub scales: Vec<f64>,
    spaces: Spaces,
    /// What each coefficient is multiplied by in a relative root mean square.
    metric: Vec<f64>,
    /// Subtracted from the residual, during a continuation.
    pub offset: Option<Vec<f64>>,
    /// How many times a time window magnifies an error at its start, as far as is known.
    growth: f64,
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
        let blocks: Vec<Block> =
            rows.iter().map(|row| Block { patch: &row.patch, has_target: has_target(row) }).collect();
        let nodes = match system.sampling {
            Some(sampling) => sampling.nodes(&rows, &arrays, context.is_exact),
            None => nodes(system, &rows, &arrays, context.is_exact),
        };
        let mut loss = GridLoss::new(system.problem, &blocks, &arrays, nodes?);
        loss.given.clone_from(&system.given.fields);
        let spaces = system.spaces(&arrays);
        let fits = context.ladder.begin(system, &loss, &arrays, &spaces);
        context.ladder.outdate();
        let mut local = Self {
            context,
            rows,
            loss,
            arrays,
            spaces,
            scales: Vec::new(),
            metric: Vec::new(),
            offset: None,
            growth: 1.0,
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
                self.loss.set_target(block, &before.trace(march.axis, start, order), field);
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
        let possible = (growth_rate(self, march) * window.length()).min(MOST_GROWTH_TIMES).exp();
        (0.1 * (end / middle).powi(2).max(possible)).clamp(1.0, 1e8)
    }

    fn weigh(&mut self, scales: Vec<f64>) {
        let symbols = self.symbols();
        let weight = |row: usize| symbols.weight(row, &scales, &self.loss, || self.mean_residual(row));
        let weights: Vec<f64> = (0..self.rows.len()).map(weight).collect();
        weights.into_iter().enumerate().for_each(|(row, weight)| self.loss.set_weight(row, weight));
        let of_field = |(field, scale): (usize, &f64)| {
            self.arrays.masses(field).into_iter().map(|mass| mass.sqrt() / scale).collect::<Vec<_>>()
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
            let misjudged = |(new, old): (&f64, &f64)| *new > MISJUDGED * old || *old > MISJUDGED * new;
            let is_misjudged = scales.iter().zip(&self.scales).any(misjudged);
            if matches!(stop, Stop::Interrupted | Stop::NotFinite)
                || !(is_misjudged || growth > MISJUDGED * self.growth)
            {
                break;
            }
            self.growth = growth;
            if is_misjudged {
                self.weigh(scales);
                self.context.ladder.discard();
            }
            stop = self.newton(target, patience);
        }
        stop
    }

    pub fn newton(&mut self, target: f64, patience: usize) -> Stop {
        let mut values = std::mem::take(&mut self.arrays.values);
        self.arrays.values = values.clone();
        let stop = match self.context.system.sampling {
            Some(sampling) => sampling.minimize(self, &mut values, target, patience),
            None => newton(self, &mut values, target, patience),
        };
        self.arrays.values = values;
        stop
    }

    /// Each row's residual over the size of its terms, by the square of the mean of its root. That mean sees
    /// a small residual everywhere, and not a huge one at a corner.
    pub fn imbalances(&self) -> Vec<f64> {
        let symbols = self.symbols();
        let of_row = |row: usize| {
            let roots: Vec<f64> = self.loss.plain_residual(row).iter().map(|value| value.abs().sqrt()).collect();
            let size = Some(symbols.size(row, &self.scales)).filter(|size| size.is_normal()).unwrap_or(1.0);
            self.loss.magnitude(&self.rows[row].patch.axes, &roots).powi(2) / size
        };
        (0..self.rows.len()).map(of_row).collect()
    }

    /// For each axis, the ends of pieces next to which a good part of the equations' loss sits.
    pub fn hot_spots(&self, target: f64) -> Vec<Vec<f64>> {
        let system = self.context.system;
        let mut losses: Vec<Vec<f64>> = self.loss.nodes.iter().map(|nodes| vec![0.0; nodes.count()]).collect();
        for (index, row) in self.rows.iter().enumerate().filter(|(_, row)| system.is_interior(row)) {
            let mut inner = 1;
            for &axis in &row.patch.axes {
                let count = losses[axis].len();
                let lines = self.loss.block_residual(index).chunks_exact(inner);
                lines.enumerate().for_each(|(line, values)| losses[axis][line % count] += dot(values, values));
                inner *= count;
            }
        }
        let spots = |(nodes, losses): (&Nodes, &Vec<f64>)| {
            let ends = nodes.spans().flat_map(|(piece, rows)| {
                let near = rows.len().div_ceil(4);
                [(piece.low, rows.start..rows.start + near), (piece.high, rows.end - near..rows.end)]
            });
            // The error that a residual spreads is some tens of times its square, and at a crack far more.
            let least = (HOT * losses.iter().sum::<f64>()).max(if system.has_cracks() { 0.0 } else { 1e-3 * target });
            ends.filter(|(_, rows)| losses[rows.clone()].iter().sum::<f64>() > least).map(|(end, _)| end).collect()
        };
        self.loss.nodes.iter().zip(&losses).map(spots).collect()
    }

    /// The root mean square of a change in the coefficients, relative to the fields.
    pub fn measure(&self, change: &[f64]) -> f64 {
        change.iter().zip(&self.metric).map(|(value, factor)| (value * factor).powi(2)).sum::<f64>().sqrt()
    }

    /// The function that the linearised problem sees least, and its size over that of its residual.
    /// It is one step of inverse iteration from noise, solved to this relative accuracy.
    pub fn weakest(&mut self, accuracy: f64) -> Option<(Arrays, f64)> {
        self.loss.linearize(&self.arrays.values);
        let mut random = fastrand::Rng::with_seed(0);
        let noise = self.metric.iter().map(|factor| factor * (random.f64() - 0.5)).collect();
        let (mut weakest, mut first) = (self.arrays.clone(), None);
        let is_done = |remaining: f64, _| remaining <= accuracy * *first.get_or_insert(remaining);
        let (_, null) = self.invert(noise, &mut weakest.values, is_done)?;
        weakest.values = null.unwrap_or(weakest.values);
        self.spaces.join(&self.arrays, &mut weakest.values);
        let residual = linalg::norm(self.loss.tangent(&weakest.values));
        let ratio = self.measure(&weakest.values) / residual;
        Some((weakest, ratio))
    }

    /// Solves `JᵀJ·solution = right` until `is_done(error, size)`. Returns the error, and a null vector if one
    /// cut it short.
    pub fn invert(
        &mut self,
        right: Vec<f64>,
        solution: &mut [f64],
        mut is_done: impl FnMut(f64, f64) -> bool,
    ) -> Option<(f64, Option<Vec<f64>>)> {
        solution.fill(0.0);
        self.prepare()?;
        let mut iteration = ConjugateGradients::new(self, right);
        let mut amplification = self.context.amplification.max(self.growth);
        let error = |local: &Self, iteration: &ConjugateGradients, amplification: f64| {
            amplification * iteration.remaining(local.context.ladder.overrating())
        };
        for _ in 0..MOST_ITERATIONS {
            if is_done(error(self, &iteration, amplification), self.measure(solution)) {
                break;
            }
            let length = self.measure(iteration.direction());
            let mut null = None;
            let accept = |direction: &[f64], residual: f64| {
                amplification = amplification.max(length / residual);
                null = (length > SINGULAR * residual).then(|| direction.to_vec());
                null.is_none()
            };
            if !iteration.advance(self, solution, accept) {
                return Some((if null.is_some() { 0.0 } else { error(self, &iteration, amplification) }, null));
            }
            self.context.ladder.count();
            if self.prepare()? {
                iteration.restart(self);
            }
        }
        Some((error(self, &iteration, amplification), None))
    }

    /// Builds the preconditioner if there is none, and says whether it did; `None` if the solve must stop.
    fn prepare(&mut self) -> Option<bool> {
        let Context { ladder, control, .. } = &mut *self.context;
        let build = |kept: &[usize]| {
            Preconditioner::new(&self.loss, &self.arrays, &self.spaces, &self.scales, kept, &|| control.stopped())
        };
        let is_new = !ladder.is_built();
        if control.stopped() || (is_new && !ladder.build(build)) {
            return None;
        }
        if is_new && ladder.is_direct() {
            self.context.ladder.overrating = self.overrating();
            crate::trace!("        overrating {:.0e}", self.context.ladder.overrating);
        }
        Some(is_new)
    }

    /// Rounding may leave a factor far too stiff for smooth functions, whose errors a few iterations then miss.
    fn overrating(&mut self) -> f64 {
        let mut smooth = vec![0.0; self.metric.len()];
        for (field, scale) in self.scales.iter().enumerate() {
            let ramp = |basis: &Basis| {
                let constant = |piece: &Piece| 1.0 + (piece.low - basis.low()) / basis.length();
                basis
                    .pieces
                    .iter()
                    .flat_map(|piece| (0..piece.size()).map(move |k| constant(piece) * 0.1f64.powi(k.min(99) as i32)))
                    .collect()
            };
            let axes = self.arrays.bases.iter().enumerate().filter(|(axis, _)| self.arrays.has(field, *axis));
            let range = self.arrays.range(field);
            let ramps = outer_product(axes.map(|(_, basis)| ramp(basis)));
            for ((out, ramp), metric) in smooth[range.clone()].iter_mut().zip(ramps).zip(&self.metric[range]) {
                *out = scale * ramp * metric * metric;
            }
        }
        let (mut solution, mut iteration) = (vec![0.0; smooth.len()], ConjugateGradients::new(self, smooth));
        for _ in 0..2 {
            iteration.advance(self, &mut solution, |_, _| true);
        }
        iteration.longest().min(SINGULAR)
    }

    pub fn offset_residual(&self) -> Vec<f64> {
        let mut residual = self.loss.residual().to_vec();
        self.offset.iter().for_each(|offset| linalg::add_scaled(&mut residual, -1.0, offset));
        residual
    }
}

impl Normal for Local<'_, '_> {
    fn curvature(&mut self, vector: &[f64], out: &mut [f64]) -> f64 {
        self.context.evaluations += 2;
        self.loss.curvature(vector, out)
    }

    fn precondition(&mut self, gradient: &[f64], out: &mut [f64]) {
        self.context.ladder.apply(gradient, out);
        self.loss.given.iter().for_each(|&field| out[self.arrays.range(field)].fill(0.0));
    }
}

impl LeastSquares for Local<'_, '_> {
    fn is_linear(&self) -> bool {
        self.context.system.is_linear
    }

    fn linearize(&mut self, x: &mut [f64]) -> f64 {
        self.spaces.join(&self.arrays, x);
        if !self.is_linear() {
            self.context.ladder.outdate();
        }
        self.context.evaluations += 1;
        let norm = self.loss.linearize(x);
        let slopes_are_finite =
            || self.loss.linearized().iter().flat_map(|each| &each.slopes).all(|s| dot(s, s) >= 0.0);
        match self.offset {
            _ if !self.is_linear() && !slopes_are_finite() => f64::NAN,
            Some(_) => linalg::norm(&self.offset_residual()),
            None => norm,
        }
    }

    fn step(&mut self, accuracy: &dyn Fn(f64) -> f64, step: &mut [f64]) -> Option<Step> {
        let residual = self.offset_residual();
        self.context.evaluations += 1;
        let descent = self.loss.transposed(&residual).iter().map(|slope| -slope).collect();
        // However good it looks, a check must not just copy what it checks, nor a window the last one's end.
        let (reduction, mut first) = (if std::mem::take(&mut self.must_move) { 0.03 } else { 1.0 }, None);
        let is_done = |error: f64, size: f64| error <= accuracy(size).min(reduction * *first.get_or_insert(error));
        let (error, _) = self.invert(descent, step, is_done)?;
        crate::trace!(
            "        step {:.0e} err {error:.0e} res {:.2e} ev {}",
            self.measure(step),
            linalg::norm(&residual),
            self.context.evaluations
        );
        Some(Step { size: self.measure(step), error })
    }
}

/// The grid for these rows, unless it is too large.
fn nodes(system: &System, rows: &[&Row], arrays: &Arrays, is_exact: bool) -> Option<Vec<Nodes>> {
    let axes = 0..arrays.bases.len();
    let oversampling = |axis: usize, most: f64| {
        (rows.iter().map(|row| row.patch.degrees[axis]).max().unwrap_or(1).max(1) as f64).min(most)
    };
    let count = |most: f64| {
        axes.clone().map(|axis| arrays.bases[axis].size() as f64 * oversampling(axis, most)).product::<f64>()
    };
    let exact = [8.0, 4.0, 3.0, 2.0, 1.5].into_iter().find(|&most| is_exact && count(most) <= MOST_EXACT_NODES);
    let most = exact.unwrap_or(SEARCH_OVERSAMPLING);
    let easing = match system.has_cracks() {
        true => Easing::CRACK,
        false if system.is_held_plate() => Easing::PLATE,
        false => Easing::LATE,
    };
    // In more axes a field takes thousands of values at the nodes anyway.
    let is_sparse = system.is_sharp && !system.is_linear && arrays.bases.len() == 1;
    let least = if is_sparse { (SHARP_NODES[usize::from(is_exact)] / arrays.bases[0].size()) as f64 } else { 1.0 };
    let of_axis =
        |axis: usize| Nodes::new(arrays.bases[axis].clone(), oversampling(axis, most).max(least)).eased(easing);
    (count(most) <= MOST_NODES).then(|| axes.clone().map(of_axis).collect())
}
