//! Mends the first plan by trial solves: it may leave something free, or state a condition too many.

use super::course::Course;
use super::plan::Plan;
use super::{Job, start};
use crate::form::grid::adapt::Setback;
use crate::form::grid::system::System;
use crate::linalg::Extremes;
use crate::policy::Cause;

/// An imbalance above this that a finer mesh does not lower shows a condition too many.
const SURPLUS: f64 = 1e-3;

/// A plan under which the equations have exactly one solution. `system` is that of the user's problem.
pub fn plan(job: &Job, system: &System) -> Result<Plan, Setback> {
    let mut plan = Plan::new(system);
    if plan.sought.len() == plan.problem.fields.len() {
        return Err(plan.about(0, "no equation governs any field, so there is nothing to fit".into()).into());
    }
    // A march has all that it needs, and a surplus there can only be an equation for a function of time.
    let conflict = |plan: &Plan| {
        let parts = plan.split()?;
        let mut course = Course::new(job, plan, &parts)?;
        let is_constant =
            |&field: &usize| plan.problem.time().is_none_or(|t| !plan.problem.fields[field].axes.contains(&t));
        let has_faces =
            plan.problem.axes.iter().enumerate().any(|(a, axis)| !axis.periodic && Some(a) != plan.problem.time());
        if course.system.march.is_some() && !has_faces && plan.sought.iter().all(is_constant) {
            return Ok(0.0);
        }
        let point = course.first_point(start::parameters(system, plan, plan)?, Some(SURPLUS))?;
        let imbalances = point.checked.iter().flat_map(|(check, ..)| &check.shared);
        let imbalances = imbalances.filter(|(cause, _)| matches!(cause, Cause::Residual(_)));
        Ok(imbalances.map(|(_, imbalance)| *imbalance).sum::<f64>())
    };
    let mut worst = match conflict(&plan) {
        Err(Setback::Refused(_) | Setback::Singular(_)) => {
            let completed = plan.with_faces(system);
            return Ok(if conflict(&completed).is_ok_and(|worst| worst == 0.0) { completed } else { plan });
        }
        Err(Setback::Stopped) => return Err(Setback::Stopped),
        other => other.unwrap_or(0.0),
    };
    while worst > 0.0 {
        let start = start::parameters(system, &plan, &plan)?;
        let declared = plan.sought.iter().zip(&start.values).filter(|(field, _)| **field < plan.declared());
        let released = declared.map(|(&field, &value)| plan.released(field, value));
        let tried = released.filter_map(|plan| Some((conflict(&plan).ok()?, plan)));
        let Some(best) = tried.argmin(|trial| trial.0).filter(|best| best.0 < worst) else { break };
        (worst, plan) = best;
    }
    Ok(plan)
}
