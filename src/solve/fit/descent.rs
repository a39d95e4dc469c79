//! Gauss-Newton on the parameters, in a trust region. Every point is a solution of the equations.

use super::course::Course;
use super::parameters::Parameters;
use super::point::Point;
use super::{leading, resolution};
use crate::form::grid::adapt::Setback;
use crate::linalg;
use crate::policy::Progress;

/// The longest step multiplies a constant by four.
const WIDEST: f64 = 2.0 * std::f64::consts::LN_2;
/// A step this short is taken without a look at the misfit, whose change the solution's error may hide.
const TRUSTED: f64 = 1e-4;
pub const MOST_STEPS: usize = 100;
/// A rough fit ends if so many steps leave more than this share of the misfit.
const CRAWL: (usize, f64) = (10, 0.9);
/// So often may a fit go back to a lower resolution.
const MOST_RETREATS: usize = 4;

pub struct Descent<'a> {
    pub course: Course<'a>,
    pub point: Point,
    /// How much longer than Gauss-Newton's the last step was made.
    pub boost: f64,
    /// The highest level that it may take.
    pub ceiling: usize,
    radius: f64,
    /// For each of the first parameters, whether it is a constant that must keep its sign.
    pub keeps_sign: Vec<bool>,
    /// The last whole step of Gauss-Newton and the step taken, if they were short.
    previous: Option<[Vec<f64>; 2]>,
    retreats: usize,
}

impl<'a> Descent<'a> {
    pub fn new(course: Course<'a>, point: Point) -> Self {
        let (parameters, plan) = (&point.parameters, course.plan);
        let coefficients = |parameters: &Parameters| leading::coefficients(&course.system, &point.sweep, parameters);
        let old = coefficients(parameters);
        let keeps_sign = |index: usize| {
            let mut without = parameters.clone();
            without.values[index] = 0.0;
            plan.problem.fields[plan.sought[index]].axes.is_empty() && !leading::are_kept(&old, &coefficients(&without))
        };
        let keeps_sign: Vec<bool> = (0..plan.sought.len()).map(keeps_sign).collect();
        Self { course, point, boost: 1.0, ceiling: usize::MAX, radius: WIDEST, keeps_sign, previous: None, retreats: 0 }
    }

    /// The resolution for the next step. It changes only when the present one has little left to gain.
    pub fn level(&self) -> usize {
        let (point, now) = (&self.point, self.point.parameters.level);
        let reachable = point.linear.merit(&point.reduced(now).step(0.0));
        if point.parameters.reach == 0
            || (!self.course.is_linear() && point.misfit() > 1.5 * reachable + point.linear.floor())
        {
            return now;
        }
        let best = resolution::lowest_that_fits(point, &self.course.readings).min(self.ceiling);
        if self.retreats < MOST_RETREATS { best } else { best.max(now) }
    }

    /// The largest relative change of a sought field in a step.
    pub fn size(&self, step: &[f64]) -> f64 {
        self.course.plan.sought.iter().map(|&field| self.point.parameters.norm_in(field, step)).fold(0.0, f64::max)
    }

    /// Goes on until a step would gain little, at the present accuracy.
    pub fn approach(&mut self) {
        let mut earlier = f64::INFINITY;
        for count in 0..MOST_STEPS {
            if count % CRAWL.0 == 0
                && self.point.misfit() > CRAWL.1 * std::mem::replace(&mut earlier, self.point.misfit())
            {
                break;
            }
            let (level, point) = (self.level(), &self.point);
            let gain = point.linear.gain(&point.reduced(level).step(0.0));
            let has_arrived =
                level == point.parameters.level && gain <= point.linear.floor().max(0.02 * point.misfit());
            let has_moved = if has_arrived { self.look_further() } else { self.step(level, self.point.target, None) };
            if !has_moved {
                break;
            }
        }
    }

    /// Tries finer modes, if what is left is no noise and there are any.
    pub fn look_further(&mut self) -> bool {
        let (point, readings) = (&self.point, &self.course.readings);
        let mut parameters = point.parameters.clone();
        resolution::look_twice_as_far(&mut parameters, readings);
        point.parameters.reach < parameters.reach.min(self.ceiling)
            && !resolution::is_explained(point, readings)
            && self.course.point(parameters, point.target, None, Some(point)).map(|new| self.point = new).is_ok()
    }

    /// Solves again for the same parameters.
    pub fn stay(&mut self, target: f64, check: Option<f64>) -> Result<(), Setback> {
        self.point = self.course.point(self.point.parameters.clone(), target, check, Some(&self.point))?;
        self.previous = None;
        Ok(())
    }

    /// Takes one step that lowers the misfit, if there is one.
    pub fn step(&mut self, level: usize, target: f64, check: Option<f64>) -> bool {
        let (reduced, is_retreat) = (self.point.reduced(level), level < self.point.parameters.level);
        let whole = reduced.step(0.0);
        self.boost = self.secant(&whole);
        let old = leading::coefficients(&self.course.system, &self.point.sweep, &self.point.parameters);
        let mut radius = if self.course.is_linear() { f64::INFINITY } else { self.radius };
        while !self.course.job.control.stopped() {
            let mut step = reduced.step_within(|step| self.size(step) <= radius);
            step.iter_mut().for_each(|length| *length *= self.boost);
            let (size, trial) = (self.size(&step), self.moved(&step, level));
            let new = leading::coefficients(&self.course.system, &self.point.sweep, &trial);
            let is_safe = leading::are_kept(&old, &new);
            if is_safe && let Ok(point) = self.course.point(trial, target, check, Some(&self.point)) {
                let (before, slack) = (self.point.misfit(), 3.0 * self.point.linear.floor());
                if point.misfit() <= before + slack || size < TRUSTED || is_retreat {
                    let promised = before - self.point.linear.merit(&step);
                    let share = if promised > slack { (before - point.misfit()) / promised } else { 1.0 };
                    self.radius = if share < 0.25 { size / 2.0 } else { radius * if share > 0.6 { 2.0 } else { 1.0 } };
                    self.radius = self.radius.clamp(TRUSTED, WIDEST);
                    self.previous = (size < 0.05 && target == self.point.target).then_some([whole, step]);
                    (self.retreats, self.point) = (self.retreats + usize::from(is_retreat), point);
                    self.course.job.control.report(Progress { stage: "fitting", time: None, estimate: None });
                    return true;
                }
            }
            (radius, self.boost) = (radius.min(size) / if is_safe { 4.0 } else { 2.0 }, 1.0);
            if radius < TRUSTED / 4.0 {
                break;
            }
        }
        false
    }

    /// With a large misfit, Gauss-Newton misjudges the curvature by a steady factor, which two steps reveal.
    fn secant(&self, whole: &[f64]) -> f64 {
        let is_clear = self.point.linear.gain(whole) > 30.0 * self.point.linear.floor();
        let Some([before, taken]) =
            self.previous.as_ref().filter(|[before, _]| is_clear && before.len() == whole.len())
        else {
            return 1.0;
        };
        let along = linalg::dot(taken, before) - linalg::dot(taken, whole);
        let is_small = self.point.linear.gain(whole) < 0.1 * self.point.misfit();
        if along > 0.0 && is_small { (linalg::dot(taken, taken) / along).clamp(0.1, 10.0) } else { 1.0 }
    }

    /// A constant moves along its logarithm, unless it may cross zero and is heading there.
    fn moved(&self, step: &[f64], level: usize) -> Parameters {
        let (mut moved, scales) = (self.point.parameters.clone(), self.point.parameters.scales());
        let count = moved.count(level);
        for (index, value) in moved.values.iter_mut().enumerate() {
            let (field, change) = (moved.modes[index].field, step[index] * scales[index]);
            let is_number = self.course.plan.problem.fields[field].axes.is_empty();
            let is_clear =
                value.abs() >= scales[index] && change / *value > -0.5 && field < self.course.plan.declared();
            *value = match is_number && !self.course.is_linear() && (self.keeps_sign[index] || is_clear) {
                _ if index >= count => 0.0,
                true => *value * (change / *value).clamp(-WIDEST, WIDEST).exp(),
                false => *value + change,
            };
            if is_number && self.keeps_sign[index] {
                moved.floors[field] = 0.0;
            }
        }
        moved.level = level;
        moved
    }
}
