//! The system as the time steps see it: equations, a linear solver, and the norm that errors are held to.

use super::discrete::Discrete;
use super::mesh::Mesh;
use super::scales::Scales;
use super::system::System;
use crate::basis::Basis;
use crate::form::stepped::method::Goal;
use crate::integrate::{Dae, Point};
use crate::linalg;
use crate::statement::Leg;

/// A step's share of an accuracy of 1e-3. The share falls as the steps grow in number: by the fifth root, at fifth order.
const STEP_SHARE: f64 = 0.05;
const FINEST_STEP: f64 = 1e-16;
/// A fifth-order error estimate magnifies rounding errors fivefold, and this is three times that.
const ROUNDING: f64 = 15.0;
/// However briefly a layer lasts, it is resolved to this accuracy.
const LOOSEST: f64 = 1e-2;

pub struct Dynamics<'a> {
    pub system: &'a System<'a>,
    pub goal: Goal,
    pub discrete: Discrete,
    pub scales: Scales,
    /// The steps count time from this age of this leg, so that the first ones can be very short.
    pub leg: Leg,
    pub origin: f64,
    /// The side and the gain of each switch.
    pub settings: Vec<f64>,
    /// The accuracy that is asked for now, and the error that it allows a step.
    pub accuracy: f64,
    tolerance: f64,
    /// So many times more is allowed while a change of mesh passes through the history.
    pub slack: f64,
    /// What rounding errors in the equations make of each variable in one step.
    noise: Vec<f64>,
    /// The factor on every limit that rounding sets.
    blur: f64,
    /// The last equation that was not finite, and the evaluation at which it was.
    pub fault: Option<(usize, usize)>,
    pub evaluations: usize,
    pub random: fastrand::Rng,
    is_constant: bool,
    is_linearized: bool,
}

impl<'a> Dynamics<'a> {
    pub fn new(system: &'a System<'a>, goal: &Goal, bases: Vec<Basis>) -> Self {
        let mut dynamics = Self {
            system,
            goal: goal.clone(),
            discrete: Discrete::new(system, Mesh::new(system, bases)),
            scales: Scales::new(system, goal.follows_decay),
            leg: system.evolution.legs[0],
            origin: 0.0,
            settings: vec![0.0; 2 * system.switches.len()],
            accuracy: 0.0,
            tolerance: 0.0,
            slack: 0.0,
            noise: vec![0.0; system.variables.len()],
            blur: 1.0,
            fault: None,
            evaluations: 0,
            random: fastrand::Rng::with_seed(0),
            is_constant: system.is_constant(),
            is_linearized: false,
        };
        dynamics.relax(1.0);
        dynamics
    }

    pub fn mesh(&self) -> &Mesh {
        &self.discrete.mesh
    }

    pub fn remesh(&mut self, bases: Vec<Basis>) {
        (self.discrete, self.is_linearized) = (Discrete::new(self.system, Mesh::new(self.system, bases)), false);
    }

    /// Asks for so many times less than the goal.
    pub fn relax(&mut self, factor: f64) {
        let widths = self.mesh().bases.iter().flat_map(|it| it.pieces.iter().map(|piece| piece.width() / it.length()));
        // However little a narrow piece counts, its values must be about right.
        let narrowest = widths.fold(1.0, f64::min);
        self.accuracy =
            (factor * self.goal.accuracy).min(LOOSEST * (3.0 * narrowest.sqrt()).min(1.0)).max(self.goal.accuracy);
        self.tolerance =
            (STEP_SHARE * self.accuracy * (self.accuracy / 1e-3).min(1.0).powf(0.2)).max(self.blur * FINEST_STEP);
    }

    pub fn leniency(&self) -> f64 {
        self.accuracy / self.goal.accuracy
    }

    /// The relative error that a step may make now.
    pub fn tolerance(&self) -> f64 {
        self.tolerance * (1.0 + self.slack)
    }

    /// The same for one variable, as an absolute error.
    pub fn allowed(&self, variable: usize) -> f64 {
        self.tolerance() * self.scales.current[variable] + self.noise[variable]
    }

    /// The size that a variable is judged by. One that is mostly rounding error gets no more digits than it has.
    pub fn scale(&self, variable: usize) -> f64 {
        self.scales.current[variable].max(self.noise[variable] / self.tolerance)
    }

    pub fn observe(&mut self, values: &[f64], step: f64) {
        self.scales.observe(&self.discrete.mesh, values, step / self.system.evolution.span());
    }

    pub fn watched(&mut self, at: Point) -> Vec<Vec<f64>> {
        self.load(at);
        self.discrete.watched()
    }

    /// Whether each unknown's row leaves out its rate.
    pub fn algebraic(&self) -> Vec<bool> {
        let of_equation = |equation: &super::system::Equation| {
            !equation.formula.probes.iter().any(|probe| probe.is_rate && probe.variable == equation.owner)
        };
        let equations: Vec<bool> = self.system.equations.iter().map(of_equation).collect();
        self.discrete.claims.iter().map(|&equation| equations[equation]).collect()
    }

    fn load(&mut self, at: Point) {
        let evolution = self.system.evolution;
        let time = evolution.time_within(&self.leg, self.origin + at.time);
        self.discrete.load(Point { time, ..at }, evolution.direction(), &self.settings);
        self.evaluations += 1;
    }

    /// Bounds the noise by the sizes of the terms. Rounding errors often cancel, as where a rate of reaction is both
    /// added and taken away, so where the bound would matter the noise is measured, by second differences of the residual.
    fn measure_noise(&mut self, at: Point) {
        /// A change of this share rounds differently, and its square is nothing.
        const NUDGE: f64 = 1e-12;
        let mut errors = self.discrete.jacobian.term_sizes(at.values);
        errors.iter_mut().for_each(|error| *error *= if self.random.bool() { f64::EPSILON } else { -f64::EPSILON });
        let mut sizes = self.effects(errors);
        if sizes.iter().zip(&self.scales.current).any(|(noise, scale)| *noise > 0.1 * self.tolerance * scale) {
            let nudge: Vec<f64> = at.values.iter().map(|value| NUDGE * (self.random.f64() - 0.5) * value).collect();
            let residuals = [0.0, 1.0, 2.0, 3.0].map(|steps| {
                let mut values = at.values.to_vec();
                linalg::add_scaled(&mut values, steps, &nudge);
                self.load(Point { values: &values, ..at });
                self.discrete.residual().to_vec()
            });
            let [first, second] = [0, 1].map(|k| {
                let bend = |row: usize| residuals[k][row] - 2.0 * residuals[k + 1][row] + residuals[k + 2][row];
                self.effects((0..nudge.len()).map(|row| bend(row) / 2.0).collect())
            });
            sizes = first.into_iter().zip(second).map(|(first, second)| first.max(second)).collect();
        }
        // One draw may cancel by chance.
        self.noise.iter_mut().zip(sizes).for_each(|(noise, size)| *noise = size.max(*noise / 2.0));
    }

    /// What a step must allow each variable for these errors in the residual.
    fn effects(&mut self, mut errors: Vec<f64>) -> Vec<f64> {
        self.solve(&mut errors);
        let sizes = (0..self.noise.len()).map(|variable| self.blur * ROUNDING * self.mesh().size(variable, &errors));
        sizes.map(|size| if size.is_finite() { size } else { 0.0 }).collect()
    }

    /// A run that is disturbed is there to show the errors of another. So it must be the worse one even at rounding.
    pub fn blur_rounding(&mut self) {
        self.blur = 100.0;
    }

    /// Forgets the noise of the differential variables, which grows with the step.
    pub fn forget_noise(&mut self) {
        self.noise.iter_mut().zip(&self.system.variables).for_each(|(noise, it)| *noise *= f64::from(it.is_algebraic));
    }
}

impl Dae for Dynamics<'_> {
    fn residual(&mut self, at: Point, out: &mut [f64]) {
        self.load(at);
        out.copy_from_slice(self.discrete.residual());
        if !out.iter().sum::<f64>().is_finite() {
            let row = out.iter().position(|value| !value.is_finite()).unwrap_or(0);
            self.fault = Some((self.discrete.claims[row], self.evaluations));
        }
    }

    fn factor(&mut self, at: Point, mix: &dyn Fn(usize) -> [f64; 2]) -> Option<f64> {
        if !std::mem::replace(&mut self.is_linearized, self.is_constant) {
            self.load(at);
            self.discrete.linearize();
        }
        let (System { evolution, control, .. }, ranges) = (self.system, &self.discrete.mesh.ranges);
        // A variable that is still zero must not hide its column.
        let least = f64::EPSILON * self.scales.current.iter().copied().fold(0.0, f64::max);
        let sizes = ranges
            .iter()
            .zip(&self.scales.current)
            .flat_map(|(range, size)| range.clone().map(move |_| size.max(least)));
        // Where only a rate is sought it may be of any size, and then the algebraic rows are the first pivots.
        let sizes = sizes.enumerate().map(|(unknown, size)| if mix(unknown)[0] == 0.0 { 1e60 * size } else { size });
        let (sizes, direction) = (Vec::from_iter(sizes), evolution.direction());
        let directed = |unknown: usize| {
            let [value, rate] = mix(unknown);
            [value, direction * rate]
        };
        let sign = self.discrete.jacobian.factor(&directed, &sizes, &|| control.stopped())?;
        self.measure_noise(at);
        Some(sign)
    }

    fn solve(&mut self, vector: &mut [f64]) {
        self.discrete.jacobian.lu.solve(vector);
    }

    fn norm(&mut self, change: &[f64]) -> f64 {
        // An integral is as exact as its fields are.
        let count = self.system.variables.partition_point(|variable| variable.field.is_some());
        let shares = (0..count).map(|variable| self.mesh().size(variable, change) / self.allowed(variable));
        shares.fold(0.0, |most, share| if share > most || share.is_nan() { share } else { most })
    }

    fn is_too_long(&mut self, alpha: f64) -> bool {
        self.is_small() && self.damps_growth(alpha)
    }

    fn is_constant(&self) -> bool {
        self.is_constant
    }
}
