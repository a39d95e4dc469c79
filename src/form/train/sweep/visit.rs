//! One axis of a sweep: solve, sample what the frames lack, truncate, and move on.

use super::enrich::fresh_directions;
use super::local::Local;
use super::{Pass, Sweeper, Tolerances, enrich};
use crate::linalg::{self, multiply};
use crate::loss::train::{Block, Samples, Site};
use crate::tensor::Core;
use crate::threads;

/// The most numbers in one core of a residual, and in all ends. A solve then peaks below 1 GB.
const CORE_BUDGET: usize = 5_000_000;
const END_BUDGET: usize = 15_000_000;
/// While steps are above this multiple of the accuracy, a weak form's frames take every direction that was sampled.
const FAR: f64 = 5.0;

impl Sweeper {
    /// Solves at the present axis and moves to the next. On reaching the last it solves there too.
    pub(super) fn visit(&mut self, goal: &Tolerances, pass: &mut Pass) {
        if let Some(samples) = self.solve(goal, pass) {
            self.shift(&samples, goal, pass);
            if self.axis + 1 == self.frames.len() {
                self.solve(goal, pass);
            }
        }
    }

    /// Improves the active cores. Unless this is the last axis, returns new directions for each field's frame.
    fn solve(&mut self, goal: &Tolerances, pass: &mut Pass) -> Option<Samples> {
        let axis = self.axis;
        let mut site = Site::new(&self.blocks[0], axis, &self.ends[axis], &self.ends[axis + 1]);
        let curvature = site.curvature(&self.active[0]);
        let (mut local, gradient) = threads::both(
            2.0 * curvature.product_cost(),
            || Local::new(&curvature, self.diagonal.as_ref(), self.frames.len() == 1 && self.eigenvalues.is_empty()),
            || self.eigenvalues.is_empty().then(|| site.gradient(&self.active[0])),
        );
        if let Some(gradient) = gradient {
            let least =
                (0..curvature.shapes.len()).map(|field| self.size_of(goal, field)).fold(f64::INFINITY, f64::min);
            // Solving squares loosely leaves noise that costs rank, so it pays only where they are too large to factor.
            let is_loose = self.is_weak() || curvature.products_per_factoring().is_none();
            let unseen = if is_loose { goal.accuracy * least / 10.0 } else { 0.0 };
            let step = local.step(gradient, unseen, &mut self.is_hard[axis], goal.control);
            pass.indefinite |= local.indefinite && self.is_weak();
            for field in 0..curvature.shapes.len() {
                let step = &step[curvature.span(field)];
                linalg::add_scaled(&mut self.active[0][field].values, 1.0, step);
                pass.change = pass.change.max(linalg::norm(step) / self.size_of(goal, field));
            }
        } else {
            let start = self.active.iter().map(|cores| cores.iter().flat_map(|core| core.values.clone()).collect());
            match local.modes(start.collect(), goal.accuracy / 10.0, &mut self.random, goal.control) {
                Some(pairs) => {
                    for (cores, vector) in self.active.iter_mut().zip(&pairs.vectors) {
                        let fields = cores.iter_mut().enumerate();
                        fields.for_each(|(field, core)| core.values.copy_from_slice(&vector[curvature.span(field)]));
                    }
                    (pass.change, pass.imaginary) = (pass.change.max(pairs.first_error), pairs.imaginary);
                    self.eigenvalues = pairs.values;
                }
                None => pass.indefinite = true,
            }
        }
        let is_last = axis + 1 == self.frames.len();
        if is_last {
            pass.misfit = site.misfit(&self.active[0], self.eigenvalues.first().copied().unwrap_or(0.0));
        }
        let rank = curvature.shapes.iter().map(|shape| shape[2]).max().unwrap_or(1);
        // The strongest are chosen from more samples. Those of a square are cruder, so it takes more.
        let fresh = if goal.enriches { fresh_directions(rank) } else { 0 };
        let count = (if self.is_weak() { 3 * fresh / 2 } else { 2 * fresh }).div_ceil(self.active.len());
        let sample = |(mode, cores): (usize, &Vec<Core>)| {
            site.sample(cores, self.eigenvalues.get(mode).copied().unwrap_or(0.0), count, &mut self.random)
        };
        let mut samples = self.active.iter().enumerate().filter(|_| !is_last).map(sample).reduce(Samples::joined);
        for (field, directions) in
            samples.iter_mut().flat_map(|samples| &mut samples.directions).enumerate().filter(|_| count > 0)
        {
            *directions = local.diagonal.smooth(field, &local.divisors[curvature.span(field)], directions);
        }
        self.evaluations += site.evaluations;
        self.diagonal = Some(local.diagonal);
        samples
    }

    /// Makes the present cores orthonormal frames, and passes their weights on to the next axis.
    fn shift(&mut self, samples: &Samples, goal: &Tolerances, pass: &mut Pass) {
        let (axis, most) = (self.axis, goal.largest_rank.min(self.affordable_rank()));
        let is_far = self.is_weak() && self.eigenvalues.is_empty() && pass.change > FAR * goal.accuracy;
        let sizes: Vec<f64> = (0..samples.directions.len()).map(|field| self.size_of(goal, field)).collect();
        for (field, (directions, scale)) in samples.directions.iter().zip(sizes).enumerate() {
            let all =
                self.active.iter().map(|cores| cores[field].clone()).reduce(Core::joined).expect("there is a mode");
            let allowed = goal.accuracy * scale / (2.0 * (self.frames.len() as f64).sqrt());
            let (frame, lost) = enrich::frame(&all, allowed, most, directions, is_far);
            pass.discarded = pass.discarded.max(if lost > allowed { lost / scale } else { 0.0 });
            for cores in &mut self.active {
                let weights = multiply(frame.tall().transpose(), cores[field].tall());
                cores[field] = self.frames[axis + 1][field].after(weights.as_ref());
            }
            self.frames[axis][field] = frame;
        }
        self.advance(axis, &samples.residuals);
        self.axis += 1;
    }

    /// The rank after the present axis at which the residual's cores on both sides still fit their budget.
    fn affordable_rank(&self) -> usize {
        let (axis, axes) = (self.axis, self.frames.len());
        let limit = |(index, block): (usize, &Block)| {
            let links = |axis: usize| block.parts.iter().map(move |part| &part.operator.links[axis]);
            let rows = |axis: usize| links(axis).map(|link| link.rows).max().unwrap_or(1);
            let beside = (self.ends[axis][index].view().nrows() * rows(axis))
                .max(self.ends[axis + 2][index].view().nrows() * rows(axis + 1));
            let states = (CORE_BUDGET / beside).min((END_BUDGET / axes / self.blocks[0].len()).isqrt());
            let known = block.known.as_ref().map_or(0, |known| known.cores[axis].right);
            // A quarter is left for the new directions.
            states.saturating_sub(known).max(states / 2)
                / links(axis).map(|link| link.coefficients.right).sum::<usize>()
                * 3
                / 4
        };
        self.blocks[0].iter().enumerate().map(limit).min().unwrap_or(1).max(self.active.len() + 3)
    }
}
