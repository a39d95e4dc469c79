//! From parameters to a point: the mesh to start on, the solve, and the linearised fit.

use super::forward::{self, Request};
use super::linear::{self, Linear};
use super::parameters::{Family, Parameters};
use super::plan::{Parts, Plan};
use super::point::Point;
use super::readings::Readings;
use super::sweep::Sweep;
use super::{Job, binding, resolution};
use crate::basis::Basis;
use crate::diagnostic::Diagnostic;
use crate::form::grid::adapt::Setback;
use crate::form::grid::system::{Given, System};
use crate::linalg;
use crate::loss::grid::Arrays;
use crate::model::Solution;

/// The relative accuracy of the solutions while the fit is still far away, as a share of the readings' spread.
const ROUGH: f64 = 1e-4;

/// What evaluates points.
pub struct Course<'a> {
    pub job: &'a Job<'a>,
    pub plan: &'a Plan,
    pub system: System<'a>,
    /// Of [`Parts::binding`] and [`Parts::faces`].
    binding: [System<'a>; 2],
    pub readings: Readings,
    /// The degrees that meshes have beyond what the sought functions need.
    pub margin: usize,
}

impl<'a> Course<'a> {
    pub fn new(job: &'a Job, plan: &'a Plan, parts: &'a Parts) -> Result<Self, Diagnostic> {
        let given = Given { fields: plan.sought.clone(), degrees: Vec::new() };
        let system = System::with_given(&parts.forward, job.first_target(), given)?;
        let binding =
            [System::new(&parts.binding, job.first_target())?, System::new(&parts.faces, job.first_target())?];
        Ok(Self { job, plan, system, binding, readings: Readings::new(job.problem, &plan.problem.axes), margin: 0 })
    }

    /// Whether the solution is linear in the parameters, so that one step finds the best fit.
    pub fn is_linear(&self) -> bool {
        self.system.is_linear
            && self.system.rows.iter().chain(&self.binding[0].rows).all(|row| row.patch.is_linear(&[]))
    }

    fn rough_target(&self) -> f64 {
        let spread = self.readings.spread() / linalg::norm(&self.readings.values());
        (ROUGH * Some(spread).filter(|spread| spread.is_normal()).unwrap_or(1.0)).max(1e-9)
    }

    /// A rough point to start from. It already keeps the conditions along the edges.
    pub fn first_point(&mut self, mut parameters: Parameters, check: Option<f64>) -> Result<Point, Setback> {
        if parameters.family != Family::Free {
            resolution::look_ahead(&mut parameters, &self.readings);
            linear::bind(&binding::linearized(&self.binding[1..], &parameters), &mut parameters);
        }
        self.point(parameters, self.rough_target(), check, None)
    }

    /// `check` is the least imbalance that counts as a conflict, if the point is to be checked.
    pub fn point(
        &mut self,
        mut parameters: Parameters,
        target: f64,
        check: Option<f64>,
        near: Option<&Point>,
    ) -> Result<Point, Setback> {
        resolution::look_ahead(&mut parameters, &self.readings);
        let degree = |highest: usize| if highest > 0 { highest / 2 + 3 + self.margin } else { 0 };
        self.system.given.degrees = parameters.highest().into_iter().map(degree).collect();
        let start = near.filter(|_| self.system.march.is_none()).map(|near| {
            // A check's finer mesh is only wanted once the first has proved too coarse.
            let sweep = near.checked.as_ref().filter(|_| target >= near.target).map_or(&near.sweep, |first| &first.1);
            let raised = |(axis, basis): (usize, &Basis)| basis.at_least(|_| self.system.least_degree(axis));
            let arrays = &sweep.windows[0][0];
            arrays.transferred(&arrays.bases.iter().enumerate().map(raised).collect::<Vec<_>>())
        });
        let request = Request { parameters: &parameters, target, check, start };
        let (first, finer) = forward::solve(&self.system, self.job, &self.readings, request)?;
        let binding =
            binding::linearized(&self.binding[..1 + usize::from(parameters.family != Family::Free)], &parameters);
        let linearize = |sweep: &Sweep| Linear::new(sweep, &binding, &parameters, &self.readings, target);
        let (linear, sweep, checked) = match finer {
            None => (linearize(&first), first, None),
            Some((sweep, check)) => {
                let linear = linearize(&first);
                (linearize(&sweep), sweep, Some((check, first, linear)))
            }
        };
        Ok(Point { parameters, target, sweep, linear, checked })
    }

    /// The user's fields after a step, to first order.
    pub fn solution(&self, sweep: &Sweep, step: &[f64], target: f64) -> Solution {
        let state = |all: &Vec<Arrays>| {
            let mut arrays = all[0].clone();
            for (response, length) in all[1..].iter().zip(step) {
                linalg::add_scaled(&mut arrays.values, *length, &response.values);
            }
            let mut state = arrays.compressed((1e-3 * target).clamp(f64::EPSILON, 1e-10));
            state.fields.truncate(self.plan.declared());
            state
        };
        let mut windows: Vec<_> = sweep.windows.iter().map(state).collect();
        if self.system.march.is_some_and(|march| march.start > march.end) {
            windows.reverse();
        }
        Solution { windows }
    }
}
