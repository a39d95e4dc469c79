//! Resonances between the values that a sweep samples. A weak load leaves no trace of one in any tail or residual.
//!
//! `parameters` says which can tune one, `scan` finds the poles along them, and `slice` looks at one value at a time.
//! An undamped pole that the load excites ends the solve. At a damped one the solution is checked, and if it has
//! missed the peak it is found again on a mesh graded towards it. Where there are no such slices, `whole` can
//! only tell that there is a pole.

mod parameters;
mod scan;
mod slice;
mod whole;

use crate::basis::GRADING;
use crate::diagnostic::Diagnostic;
use crate::expr::AxisId;
use crate::linalg::Extremes;
use crate::model::Solution;
use crate::policy::{Control, Obstacle, Outcome, diagnose};
use crate::problem::{self, AxisKind, Problem};
use scan::Peak;
use slice::Slices;

/// The error at one value of the parameters may be this many times its root mean square, or its rounding.
const POINTWISE: f64 = 10.0;

/// What `solve` gives, unless a resonance speaks against it.
pub fn guarded(
    problem: &Problem,
    tolerance: f64,
    control: &Control,
    solve: impl Fn(&Problem) -> Result<Outcome, Diagnostic>,
) -> Result<Outcome, Diagnostic> {
    let tuning = parameters::tuning(problem);
    if tuning.is_empty() {
        return solve(problem);
    }
    // A linear problem needs no solution to linearise at, and one with a pole would take long to find none.
    let residuals: Vec<_> = problem.equations.iter().map(|equation| equation.residual).collect();
    let first = match (!problem::is_linear(&problem.graph, &residuals)).then(|| solve(problem)).transpose()? {
        Some(outcome) if outcome.obstacle.is_some() => return Ok(outcome),
        first => first,
    };
    let doubted = |outcome: Outcome, error: f64, cause: Option<Diagnostic>| Outcome {
        estimate: error.max(outcome.estimate),
        errors: Vec::new(),
        obstacle: Some(cause.filter(|_| !control.stopped()).map_or(Obstacle::Stopped, Obstacle::Cause)),
        ..outcome
    };
    let mut slices = Slices::new(problem, first.as_ref().map(|it| &it.modes[0]), control);
    let Some(peaks) = parameters::has_slices(problem).then(|| scan::peaks(&mut slices, &tuning)).flatten() else {
        let outcome = first.map_or_else(|| solve(problem), Ok)?;
        let cause = outcome.obstacle.is_none().then(|| whole::resonance(problem, &tuning, &outcome.modes[0], control));
        return Ok(match cause {
            Some(cause) if cause.is_some() || control.stopped() => doubted(outcome, f64::INFINITY, cause),
            _ => outcome,
        });
    };
    let is_cut_short = control.stopped();
    let named = |peak: &Peak, message: &str| {
        let point = peak.line.at(problem, peak.centre);
        let place = diagnose::near(problem, tuning.iter().map(|&axis| (axis, point[axis])));
        let message = format!("the equations for `{}` {message}{place}", problem.fields[peak.field].name);
        Diagnostic::new(message).at(problem.axes[peak.line.axis].span)
    };
    if let Some(pole) = peaks.iter().find(|peak| peak.width == 0.0) {
        let cause = named(pole, "are singular, or too nearly so to be solved, at a resonance")
            .hint("even a weak load has a huge response there; keep the range clear of it, or add damping");
        return Ok(doubted(first.unwrap_or(Outcome::nothing(Obstacle::Stopped)), f64::INFINITY, Some(cause)));
    }

    let outcome = first.map_or_else(|| solve(problem), Ok)?;
    if outcome.modes.is_empty() {
        return Ok(outcome);
    }
    let missed_by =
        |outcome: &Outcome| missed(problem, &outcome.modes[0], &peaks, tolerance.max(outcome.estimate), control);
    let missed = missed_by(&outcome);
    let Some(&(worst, error)) = missed.iter().argmax(|(_, error)| *error) else {
        // A scan that was cut short may have passed a resonance by.
        let is_unsure = is_cut_short && outcome.obstacle.is_none();
        return Ok(if is_unsure { doubted(outcome, f64::INFINITY, None) } else { outcome });
    };
    // With more parameters a peak is oblique to the cuts, and with more axes a graded mesh took minutes.
    let space = problem.axes.len() - problem.axes_of_kind(AxisKind::Parameter).len();
    if tuning.len() == 1
        && space <= 1
        && !control.stopped()
        && let cuts = graded(problem, &missed.iter().map(|(peak, _)| *peak).collect::<Vec<_>>())
        && let Ok(again) = solve(&Problem { cuts, ..problem.clone() })
        && again.obstacle.is_none()
        && missed_by(&again).is_empty()
    {
        return Ok(Outcome { evaluations: outcome.evaluations + again.evaluations, ..again });
    }
    let cause = named(worst, "are nearly singular, and no mesh within reach holds the peak of their resonance")
        .hint("keep the range clear of it, or add damping");
    Ok(doubted(outcome, error, Some(cause)))
}

/// The peaks at which a solve with the parameters fixed differs from `solution`, each with that relative error.
fn missed<'p>(
    problem: &Problem,
    solution: &Solution,
    peaks: &'p [Peak],
    tolerance: f64,
    control: &Control,
) -> Vec<(&'p Peak, f64)> {
    let mut slices = Slices::new(problem, Some(solution), control);
    let error = |peak: &'p Peak| {
        let error = slices.error(&peak.line, peak.centre);
        let (basis, place) = (&solution.windows[0].bases[peak.line.axis], peak.place(problem));
        let piece = basis.pieces[basis.locate(place)];
        // A peak that the mesh holds is judged like the rest, by its share of the mean square.
        let is_held = piece.width() <= peak.width * basis.length() * piece.degree as f64;
        let allowed =
            (tolerance / if is_held { peak.width.sqrt() } else { 1.0 }).max(f64::EPSILON * peak.amplification);
        (
            peak,
            error.filter(|error| !error.is_nan()).unwrap_or(if is_held { 0.0 } else { f64::INFINITY }),
            POINTWISE * allowed,
        )
    };
    peaks
        .iter()
        .map(error)
        .filter(|(_, error, allowed)| error > allowed)
        .map(|(peak, error, _)| (peak, error))
        .collect()
}

/// Cuts that close in on each peak geometrically.
fn graded(problem: &Problem, peaks: &[&Peak]) -> Vec<(AxisId, f64)> {
    let mut cuts: Vec<(AxisId, f64)> = Vec::new();
    for peak in peaks {
        let (axis, range) = (peak.line.axis, &problem.axes[peak.line.axis]);
        let (centre, width) = (peak.place(problem), peak.width * range.length());
        let distances = std::iter::successors(Some(width), |distance| Some(distance / GRADING));
        for distance in distances.take_while(|distance| *distance < range.length()) {
            for cut in [centre - distance, centre + distance] {
                let mut others = cuts.iter().map(|(_, other)| *other).chain([range.low, range.high]);
                let is_clear = others.all(|other| (other - cut).abs() > distance / 2.0);
                cuts.extend((is_clear && range.low < cut && cut < range.high).then_some((axis, cut)));
            }
        }
    }
    cuts
}
