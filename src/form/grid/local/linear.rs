//! The linearised problem: solving it, and finding what it barely sees.

use super::{Context, Local, SINGULAR};
use crate::basis::{Basis, Piece};
use crate::linalg::{self, Extremes};
use crate::loss::grid::{Preconditioner, outer_product};
use crate::optimize::cg::{ConjugateGradients, Normal};
use crate::policy::Weakest;

const MOST_ITERATIONS: usize = 1500;
/// The tau method's factors measure an amplification up to this. Rounding left those of resonances above 1e14.
const TAU_SINGULAR: f64 = 1e13;
/// One draw of noise in ten has under an eighth of its usual share of the weakest function.
const DRAWS: usize = 4;

impl Local<'_, '_> {
    /// The function that the linearised problem sees least. It is what noise causes, to this relative accuracy.
    pub fn weakest(&mut self, accuracy: f64) -> Option<Weakest> {
        self.loss.linearize(&self.arrays.values);
        let mut random = fastrand::Rng::with_seed(0);
        if self.tau.is_some() {
            self.factor()?;
            let (tau, symbols) = (self.tau.as_ref()?, self.symbols());
            let draw = |_| {
                let noise = tau.noise(&self.loss, &self.scales, |row| symbols.size(row, &self.scales), &mut random);
                tau.correction(&self.loss, &noise, None)
            };
            let largest =
                (0..DRAWS).map(draw).max_by(|a, b| self.measure(a).abs().total_cmp(&self.measure(b).abs()))?;
            return Some(self.judged(self.measure(&largest), largest, TAU_SINGULAR));
        }
        let noise = self.metric.iter().map(|factor| factor * (random.f64() - 0.5)).collect();
        let (mut weakest, mut first) = (self.arrays.clone(), None);
        let is_done = |remaining: f64, _| remaining <= accuracy * *first.get_or_insert(remaining);
        let (_, null) = self.invert(noise, &mut weakest.values, is_done)?;
        weakest.values = null.unwrap_or(weakest.values);
        self.spaces.join(&self.arrays, &mut weakest.values);
        let residual = linalg::norm(self.loss.tangent(&weakest.values));
        Some(self.judged(self.measure(&weakest.values) / residual, weakest.values, SINGULAR / 10.0))
    }

    fn judged(&self, amplification: f64, values: Vec<f64>, singular: f64) -> Weakest {
        let mut weakest = self.arrays.clone();
        weakest.values = values;
        let field = (0..weakest.fields()).argmax(|&field| weakest.size(field) / self.scales[field]).unwrap_or(0);
        Weakest { share: None, amplification, is_null: amplification.is_nan() || amplification > singular, field }
    }

    /// Brings the tau method's factors up to date, if it has any; `None` if the solve must stop.
    pub(super) fn factor(&mut self) -> Option<()> {
        let Context { system, control, .. } = *self.context;
        if let Some(tau) = self.tau.as_mut().filter(|tau| !(system.is_linear && tau.is_factored())) {
            tau.factor(&mut self.loss, &self.scales, &|| control.stopped());
        }
        (!control.stopped()).then_some(())
    }

    /// The change that cancels a weighted residual, to a few digits, by the Jacobian of the last step.
    pub(super) fn cancel(&mut self, residual: &[f64], change: &mut [f64]) -> Option<()> {
        if let Some(tau) = &self.tau {
            change.copy_from_slice(&tau.correction(&self.loss, residual, None));
            return Some(());
        }
        let descent = self.loss.transposed(residual).iter().map(|slope| -slope).collect();
        self.invert(descent, change, |error, size| error <= 1e-2 * size).map(drop)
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
        let (mut amplification, mut seen) =
            (self.context.amplification.max(self.growth).max(self.amplification), 0.0f64);
        let error = |local: &Self, iteration: &ConjugateGradients, amplification: f64| {
            // Only a direct preconditioner knows that a growing mode costs little residual.
            let blindness = if local.context.strategy.is_direct() { 0.0 } else { local.growth.powi(2) };
            amplification * iteration.remaining(local.context.strategy.overrating().max(blindness))
        };
        for _ in 0..MOST_ITERATIONS {
            if is_done(error(self, &iteration, amplification), self.measure(solution)) {
                break;
            }
            let length = self.measure(iteration.direction());
            let mut null = None;
            let accept = |direction: &[f64], residual: f64| {
                seen = seen.max(length / residual);
                amplification = amplification.max(seen);
                null = (length > SINGULAR * residual).then(|| direction.to_vec());
                null.is_none()
            };
            if !iteration.advance(self, solution, accept) {
                return Some((if null.is_some() { 0.0 } else { error(self, &iteration, amplification) }, null));
            }
            self.amplification = seen;
            self.context.strategy.count();
            if self.prepare()? {
                iteration.restart(self);
            }
        }
        Some((error(self, &iteration, amplification), None))
    }

    /// Builds the preconditioner if there is none, and says whether it did; `None` if the solve must stop.
    fn prepare(&mut self) -> Option<bool> {
        let Context { strategy, control, .. } = &mut *self.context;
        let build = |kept: &[usize]| {
            (!control.stopped()).then_some(())?;
            Preconditioner::new(&self.loss, &self.arrays, &self.spaces, &self.scales, kept, &|| control.stopped())
        };
        let is_new = !strategy.is_built();
        if control.stopped() || (is_new && !strategy.build(build)) {
            return None;
        }
        if is_new && strategy.is_direct() {
            self.context.strategy.overrating = self.overrating();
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
}

impl Normal for Local<'_, '_> {
    fn curvature(&mut self, vector: &[f64], out: &mut [f64]) -> f64 {
        self.context.evaluations += 2;
        self.loss.curvature(vector, out)
    }

    fn precondition(&mut self, gradient: &[f64], out: &mut [f64]) {
        self.context.strategy.apply(gradient, out);
        self.loss.given.iter().for_each(|&field| out[self.arrays.range(field)].fill(0.0));
    }
}
