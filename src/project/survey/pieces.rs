//! The pieces and degrees of one axis.

use crate::basis::{Basis, Piece};
use crate::diagnostic::{Diagnostic, Span, Stopped, proceed};
use crate::linalg::Extremes;
use crate::problem::Axis;
use crate::project::fit::Probed;
use std::f64::consts::PI;

const ARC_DEGREES: [usize; 6] = [4, 8, 12, 16, 20, 24];
const PERIODIC_DEGREES: [usize; 11] = [4, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192];
const MODEST_DEGREE: usize = 32;
/// No piece is narrower than this share of the axis.
const NARROWEST: f64 = 1e-9;
/// Past this many pieces the data need only be seen, to `SEEN`: a solution is smoother than a noisy table,
/// and the solver refines where it is not.
const MANY_PIECES: usize = 64;
const SEEN: f64 = 1e-4;
const PIECE_LIMIT: usize = 512;
/// A source with a peak narrower than this share of the axis is resolved to this share of the tolerance. Its skirt
/// would hide between a wide neighbour's end and first node, and it can be far larger than the solution that it makes.
const PEAK: (f64, f64) = (0.1, 1e-3);

/// A curve that the basis must resolve.
pub(super) struct Goal<'a> {
    pub data: Probed<'a>,
    pub accuracy: f64,
    /// Whether it is smooth data of an equation of at most second order, held to the plain tolerance.
    pub is_source: bool,
    pub span: Span,
    pub stopped: Stopped<'a>,
}

/// A piece at the least degree that resolves every goal, or else at the highest with the first goal that fails.
struct Trial<'a> {
    piece: Piece,
    failure: Option<(&'a Goal<'a>, f64)>,
}

pub(super) fn choose(axis: &Axis, breaks: &[f64], goals: &mut [Goal]) -> Result<Basis, Diagnostic> {
    let basis = resolve(axis, breaks, goals)?;
    // Grading towards a face or a break ends there, so its pieces are never narrower than all beside them.
    let is_free = |piece: &Piece| {
        [piece.low, piece.high].iter().all(|end| ![axis.low, axis.high].contains(end) && !breaks.contains(end))
    };
    let holds_peak = |row: &[Piece]| {
        let width = row[1].width();
        let is_wider = |other: &Piece| other.width() > width * if is_free(other) { 0.9 } else { 1.1 };
        width < PEAK.0 * axis.length() && is_free(&row[1]) && is_wider(&row[0]) && is_wider(&row[2])
    };
    if !basis.pieces.windows(3).any(holds_peak) || basis.pieces.len() >= MANY_PIECES {
        return Ok(basis);
    }
    goals.iter_mut().filter(|goal| goal.is_source).for_each(|goal| goal.accuracy = (PEAK.1 * goal.accuracy).max(1e-14));
    resolve(axis, breaks, goals)
}

/// Whether a series of degree 1 holds the data, which shows as an empty tail at degree 2.
pub(super) fn is_quadratic(axis: &Axis, goals: &[Goal]) -> Result<bool, Diagnostic> {
    Ok(try_degrees(axis, Piece::arc(axis.low, axis.high, 2), &[2], goals)?.failure.is_none())
}

fn resolve(axis: &Axis, breaks: &[f64], goals: &[Goal]) -> Result<Basis, Diagnostic> {
    if !(axis.periodic && breaks.is_empty() && goals.iter().all(meets_itself)) {
        return arcs(axis, breaks, goals);
    }
    let Trial { piece, failure } =
        try_degrees(axis, Piece::periodic(axis.low, axis.high, 0), &PERIODIC_DEGREES, goals)?;
    if failure.is_none() && piece.degree <= MODEST_DEGREE {
        return Ok(piece.into());
    }
    // A kink in a high derivative across the ends is resolved in the end, but at a far higher cost than by arcs.
    let arcs = arcs(axis, breaks, goals)?;
    Ok(if failure.is_none() && piece.size() <= 4 * arcs.size() { piece.into() } else { arcs })
}

fn arcs(axis: &Axis, breaks: &[f64], goals: &[Goal]) -> Result<Basis, Diagnostic> {
    let try_arc = |low, high| try_degrees(axis, Piece::arc(low, high, ARC_DEGREES[0]), &ARC_DEGREES, goals);
    let edges = [&[axis.low], breaks, &[axis.high]].concat();
    let mut trials: Vec<Trial> = edges.windows(2).map(|ends| try_arc(ends[0], ends[1])).collect::<Result<_, _>>()?;
    let narrowest = (NARROWEST * axis.length()).max(1e3 * axis.resolution());
    while trials.len() < breaks.len() + PIECE_LIMIT {
        let failing = trials.iter().enumerate().filter(|(_, trial)| trial.piece.width() > 4.0 * narrowest);
        let worst = failing.filter_map(|(index, trial)| Some((index, trial.failure?))).argmax(|(_, failure)| failure.1);
        let Some((index, (goal, error))) = worst else { break };
        if trials.len() >= breaks.len() + MANY_PIECES && error < SEEN {
            break;
        }
        let piece = trials[index].piece;
        let cut = place_to_cut(axis, piece, goal)?;
        trials.splice(index..=index, [try_arc(piece.low, cut)?, try_arc(cut, piece.high)?]);
    }
    Ok(Basis { pieces: trials.into_iter().map(|trial| trial.piece).collect() })
}

fn try_degrees<'a>(axis: &Axis, shape: Piece, degrees: &[usize], goals: &'a [Goal]) -> Result<Trial<'a>, Diagnostic> {
    let mut rung = 0;
    for goal in goals {
        while let Some(error) = shortfall(axis, shape.with_degree(degrees[rung]), goal)? {
            if rung + 1 == degrees.len() {
                return Ok(Trial { piece: shape.with_degree(degrees[rung]), failure: Some((goal, error)) });
            }
            rung += 1;
        }
    }
    Ok(Trial { piece: shape.with_degree(degrees[rung]), failure: None })
}

/// The piece's share of the relative L2 error over the axis, unless that is small enough.
fn shortfall(axis: &Axis, piece: Piece, goal: &Goal) -> Result<Option<f64>, Diagnostic> {
    proceed(goal.stopped)?;
    let fit = goal.data.fit(piece).map_err(|fault| fault.at(goal.span))?;
    let share = (piece.width() / axis.length()).sqrt();
    Ok((!fit.resolves(goal.accuracy / share)).then_some(fit.error * share))
}

/// A quarter from an end if all the trouble is within it, or else the middle; and on a knot if one is near.
fn place_to_cut(axis: &Axis, piece: Piece, goal: &Goal) -> Result<f64, Diagnostic> {
    let is_fine = |low, high| Ok::<_, Diagnostic>(shortfall(axis, Piece { low, high, ..piece }, goal)?.is_none());
    let (first, last) = (piece.global(-0.5), piece.global(0.5));
    let cut = match (is_fine(first, piece.high)?, is_fine(piece.low, last)?) {
        (true, false) => first,
        (false, true) => last,
        _ => piece.global(0.0),
    };
    let knots = goal.data.curve.datum.knots(goal.data.curve.axis).into_iter();
    let inside = knots.filter(|&knot| piece.local(knot).abs() < 0.99);
    Ok(inside.argmin(|x| (x - cut).abs()).unwrap_or(cut))
}

/// Whether the jump and the kink across the ends leave a periodic series of modest degree accurate enough.
fn meets_itself(goal: &Goal) -> bool {
    const DEGREE: f64 = MODEST_DEGREE as f64;
    const STEP: f64 = 1e-6;
    let curve = &goal.data.curve;
    let end = |end: f64, inwards: f64| {
        let [a, b, c] = [1.0, 2.0, 3.0].map(|steps| curve.value(end + inwards * steps * STEP * curve.range.width()));
        (3.0 * (a - b) + c, inwards * (4.0 * b - 2.5 * a - 1.5 * c) / STEP)
    };
    let (low, high) = (end(curve.range.low, 1.0), end(curve.range.high, -1.0));
    // The tails of the series of a sawtooth and of a parabola.
    let jump = (low.0 - high.0) / (PI * (2.0 * DEGREE).sqrt());
    let kink = (low.1 - high.1) / (2.0 * PI * PI * (6.0 * DEGREE.powi(3)).sqrt());
    // The differences' own rounding hides anything smaller, which the fit then decides.
    jump.hypot(kink) <= goal.accuracy.max(1e-9) * goal.data.scale.max(low.0.abs()).max(low.1.abs() / DEGREE)
}
