//! One search for a mesh with its check, and the error estimate that they give.

use super::LEAST_CONFLICT;
use super::adapt::{Setback, adapt};
use super::local::{Context, Experience, Window};
use super::march::march;
use super::oblique::counting_error;
use super::system::System;
use super::verify::Verifier;
use crate::diagnostic::{Diagnostic, Span};
use crate::loss::grid::Arrays;
use crate::model::Solution;
use crate::query;
use crate::solve::{Control, Progress};

/// Tails under this share of a distance cannot be its cause.
const NOISE: f64 = 1e-4;

pub struct Plan {
    /// The tail to reach.
    pub target: f64,
    /// Where a steady problem goes on from.
    pub start: Option<Arrays>,
    pub experience: Experience,
    pub follows_decay: bool,
    /// The last pass's distance between its two solutions.
    pub distance: f64,
}

pub struct Pass {
    /// As far as it got.
    pub solution: Solution,
    pub estimate: f64,
    pub residual: f64,
    pub tail: f64,
    /// The rows whose residual a finer mesh did not lower.
    pub persistent: Vec<(Span, f64)>,
    pub evaluations: usize,
    /// The last windows of the search and of the check.
    pub end: Result<[Window; 2], Setback>,
}

impl Pass {
    pub fn run(system: &System, control: &Control, plan: &mut Plan, tolerance: f64) -> Result<Self, Diagnostic> {
        let (mut context, mut verifier) = (Context::new(system, control, false), Verifier::new(system, control));
        (context.follows_decay, verifier.context.follows_decay) = (plan.follows_decay, plan.follows_decay);
        context.ladder.learn(&plan.experience);
        let setback = search(&mut context, &mut verifier, plan);
        plan.experience = context.ladder.experience();

        let is_checked = setback.is_none() && !verifier.has_failed;
        let persistent = if is_checked { verifier.persistent(tolerance.max(LEAST_CONFLICT)) } else { Vec::new() };
        let mut estimate = f64::INFINITY;
        if system.march.is_some_and(|march| march.start > march.end) {
            verifier.solutions.iter_mut().for_each(|solution| solution.windows.reverse());
        }
        if is_checked {
            let counted = verifier.last.as_ref().map_or(Ok(0.0), |last| counting_error(system, &last.arrays.bases))?;
            let rounding = f64::EPSILON * context.amplification;
            let terms = [distance(&verifier, plan, tolerance)?, counted, verifier.tail, rounding];
            let terms = terms.into_iter().chain(persistent.iter().map(|(_, imbalance)| *imbalance));
            estimate = terms.map(|term| if term.is_nan() { f64::INFINITY } else { term }).fold(0.0, f64::max);
            control.report(Progress { stage: "checking", time: None, estimate: Some(estimate) });
        }
        let (residual, evaluations) = (verifier.residual(), context.evaluations + verifier.context.evaluations);
        let Verifier { solutions: [_, solution], coarse, last, tail, .. } = verifier;
        let end = setback.map_or_else(|| coarse.zip(last).map(Into::into).ok_or(Setback::Stopped), Err);
        Ok(Self { solution, estimate, residual, tail, persistent, evaluations, end })
    }
}

/// The error that the distance between the two solutions points to.
fn distance(verifier: &Verifier, plan: &mut Plan, tolerance: f64) -> Result<f64, Diagnostic> {
    let (Context { system, control, .. }, [coarse, fine]) = (&verifier.context, &verifier.solutions);
    let gaps = query::distance(system.problem, coarse, fine, &|| control.stopped())?;
    let distance = verifier.caution() * gaps.largest(tolerance);
    let before = std::mem::replace(&mut plan.distance, distance);
    // Far above the tails and no longer falling, a distance is one draw of the rounding in the data. Drawing until
    // one is small would be cheating.
    let is_noise =
        verifier.coarse.as_ref().is_some_and(|found| found.tail() < NOISE * distance) && distance > before / 10.0;
    Ok(if is_noise && system.march.is_none() { 2.0 * distance.max(before) } else { distance })
}

/// Hands the verifier every window that it finds.
fn search(context: &mut Context, verifier: &mut Verifier, plan: &mut Plan) -> Option<Setback> {
    let (system, target) = (context.system, plan.target);
    let Some(course) = system.march else {
        let mut latest = None;
        context.is_checked = plan.start.is_some();
        let start = plan.start.take().map_or_else(|| system.first_guess(system.first_bases()), Ok);
        let (window, setback) =
            match start.map_err(Setback::from).and_then(|start| adapt(context, start, None, target, &mut latest)) {
                Ok(window) => (Some(window), None),
                Err(Setback::Stuck(reached, cause)) => {
                    (latest.or(reached.map(|window| *window)), Some(Setback::Stuck(None, cause)))
                }
                Err(setback) => (latest, Some(setback)),
            };
        context.ladder.discard();
        verifier.has_failed = setback.is_some();
        window.into_iter().for_each(|window| verifier.accept(window));
        return setback;
    };
    march(context, course, target, &mut |window| verifier.accept(window)).err()
}
