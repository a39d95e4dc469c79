//! Says what the readings cannot determine, and when a converged fit is not to be believed.

use super::descent::Descent;
use super::linear::Reduced;
use super::plan::Plan;
use super::{resolution, search};
use crate::diagnostic::Diagnostic;
use crate::expr::FieldId;

/// A field takes part in an unseen direction if it moves by this share of the one that moves most.
const INVOLVED: f64 = 1e-3;
/// A parameter that moves the fields by less than this share has no effect.
const IDLE: f64 = 1e-10;
/// A function whose standard error is above this share of its size is mostly noise.
const VAGUE: f64 = 0.2;
/// With fewer readings to spare, a residual is too short to be told from noise.
const TELLING: usize = 20;
const IF_ROUGH: &str = "if it has a jump or a kink, write it as a formula in unknown numbers";

/// For a fit with a direction that changes no reading.
pub fn undetermined(descent: &Descent, reduced: &Reduced) -> Diagnostic {
    let (plan, parameters) = (descent.course.plan, &descent.point.parameters);
    let unseen = || reduced.directions.iter().filter(|each| !each.is_seen).chain(reduced.faintest());
    let is_involved = |field: &FieldId| {
        unseen().any(|each| parameters.norm_in(*field, &each.step) > INVOLVED * descent.size(&each.step))
    };
    let fields: Vec<FieldId> = plan.sought.iter().copied().filter(is_involved).collect();
    let (count, needed) = (descent.course.readings.count(), reduced.directions.len());
    let mut strengths = parameters.modes.iter().zip(&descent.point.sweep.strengths);
    let is_idle = strengths.all(|(mode, strength)| !fields.contains(&mode.field) || *strength < IDLE);
    let hint = match fields.len() {
        _ if count < needed => format!("there are too few readings: {count}, for {needed} numbers"),
        1 if is_idle => "at the best fit it has no effect: check its sign, and the terms that it is in".to_owned(),
        1 => "a change in it alters no reading: measure at other places or times, or observe another field".to_owned(),
        _ => {
            "a change in one can be offset by the rest: fix one, or measure something that tells them apart".to_owned()
        }
    };
    let fault = cannot_determine(plan, &fields);
    match descent.course.system.statement.survey.uncut.first() {
        Some(&jump) => fault.at(jump).hint("a fit cannot move a jump: smooth it, for example with `tanh`"),
        None => fault.hint(hint),
    }
}

/// What speaks against a converged fit. It is an error if the readings are too few to choose a resolution.
pub fn doubt(descent: &Descent) -> Result<Option<Diagnostic>, Diagnostic> {
    let (plan, point, readings) = (descent.course.plan, &descent.point, &descent.course.readings);
    let (parameters, span) = (&point.parameters, descent.course.job.problem.observations[0].span);
    let functions: Vec<FieldId> = parameters.functions().collect();
    let (_, spare) = resolution::best_at(point, parameters.level, readings);
    let is_exact = resolution::is_exact(point, readings) && spare > 0;
    let is_spanned = readings.count() >= 2 * (readings.count() - spare) + 4 || (readings.has_sigma && spare > 2);
    if !functions.is_empty() && !is_exact && !is_spanned {
        let hint = format!("there are too few readings, {}, to tell how finely it varies", readings.count());
        return Err(cannot_determine(plan, &functions).hint(hint));
    }
    if !functions.is_empty() && !resolution::is_explained(point, readings) {
        let message =
            format!("no smooth {} of degree up to {} fits the readings", names(plan, &functions), parameters.reach);
        let hint = "if neighbouring readings err together, state their `sigma`";
        return Ok(Some(plan.about(functions[0], message).hint(IF_ROUGH).hint(hint)));
    }
    let reduced = point.reduced(parameters.level);
    let noise = readings.noise(reduced.misfit, reduced.seen().count());
    let scatter = |field: FieldId| {
        noise * reduced.seen().map(|each| parameters.norm_in(field, &each.step) / each.slope).fold(0.0, f64::hypot)
    };
    if let Some(&field) = functions.iter().find(|&&field| scatter(field) > VAGUE) {
        let hint = format!("the misfit leaves it uncertain by {:.0}% of its size", 100.0 * scatter(field));
        return Ok(Some(cannot_determine(plan, &[field]).hint(hint).hint(IF_ROUGH)));
    }
    let is_noise = spare >= TELLING && search::leaves_noise(point, readings);
    if let Some(excess) = search::excess(point, readings).filter(|_| !is_noise && !parameters.modes.is_empty()) {
        let worst = readings.worst(&point.linear.residual);
        let message = format!("the best fit found misses the readings by {excess:.1} times their `sigma`");
        let fault = Diagnostic::new(message).at(descent.course.job.problem.observations[worst].span);
        let hint = match descent.course.is_linear() {
            true => "no fit is better: check the equations",
            false => "check the equations, or start nearer with a `guess` for each unknown",
        };
        return Ok(Some(fault.hint(hint).hint("to accept this misfit, raise `sigma` to it")));
    }
    let is_poor = !descent.course.is_linear() && !parameters.modes.is_empty() && search::is_poor(point, readings);
    Ok(is_poor.then(|| {
        Diagnostic::new("the fit explains little of the readings, so it may be a false minimum")
            .at(span)
            .hint("start nearer with a `guess` for each unknown, or check the equations")
            .hint("if the readings are that noisy, state their `sigma`")
    }))
}

/// For an estimate that stopped falling though the solution is resolved.
pub fn sensitive(name: &str, estimate: f64, is_unsettled: bool) -> Diagnostic {
    match is_unsettled {
        true => Diagnostic::new(format!("the fit of `{name}` does not settle")).hint("start nearer with a `guess`"),
        false => Diagnostic::new(format!("the readings determine `{name}` only to about {estimate:.0e}"))
            .hint("they depend on it so weakly that rounding decides the rest; ask for a looser tolerance"),
    }
}

fn cannot_determine(plan: &Plan, fields: &[FieldId]) -> Diagnostic {
    let apart = if fields.len() > 1 { " separately" } else { "" };
    let message = format!("the readings cannot determine {}{apart}", names(plan, fields));
    plan.about(fields.first().copied().unwrap_or(0), message)
}

fn names(plan: &Plan, fields: &[FieldId]) -> String {
    let mut names: Vec<String> = fields.iter().map(|&field| format!("`{}`", plan.problem.field_name(field))).collect();
    let last = names.pop().unwrap_or_default();
    if names.is_empty() { last } else { format!("{} and {last}", names.join(", ")) }
}
