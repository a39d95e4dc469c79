//! Narrow peaks of a formula, which nodes that suit the solution would step over.
//!
//! Such a peak is flat almost everywhere, so no search of its values finds it. But the argument of the function that
//! makes it is not flat, and has an extreme there.

use super::mesh::{self, Panel};
use super::plan::Planner;
use super::{Query, Result, maximum};
use crate::expr::{AxisId, Expr, Extent, Function, Node};
use crate::model::Sites;
use crate::rewrite::Interval;

/// Over a smaller range of its argument, the first nodes already see an exponential.
const STEEP_RANGE: f64 = 200.0;
/// An argument's range is measured at this many points.
const SAMPLES: usize = 64;
/// A peak is narrow along an axis if its half width is at most the length halved so many times.
const NARROW: std::ops::Range<i32> = 7..44;
/// Each panel around a peak is this many times as wide as the one inside it.
const GRADING: f64 = 4.0;

pub struct Peak {
    pub point: Vec<f64>,
    /// Its half width along each axis on which it is narrow.
    pub widths: Vec<(AxisId, f64)>,
}

/// The argument of a part that is flat wherever that is large, if its range is great enough to hide a peak.
pub fn steep_argument(planner: &mut Planner, part: Expr) -> Result<Option<Expr>> {
    use Function::{Cosh, Erf, Erfc, Exp, Sech, Sinh, Tanh};
    let Node::Call(Exp | Sech | Sinh | Cosh | Tanh | Erf | Erfc, argument) = planner.graph[part] else {
        return Ok(None);
    };
    let bounds = match planner.graph.extent(argument) {
        Extent::Many => sampled_range(planner, argument)?,
        _ => Interval::of(&planner.graph, planner.problem, argument),
    };
    Ok((bounds.width() > STEEP_RANGE).then_some(argument))
}

/// The top of each part of a formula that `may_hide` one among its axes.
pub fn find(planner: &mut Planner, formula: Expr, may_hide: impl Fn(&[AxisId]) -> bool) -> Result<Vec<Peak>> {
    let mut peaks = Vec::new();
    for part in planner.pointwise_parts(formula) {
        if matches!(planner.graph[part], Node::Call(..) | Node::Power(_) | Node::Branch(_))
            && may_hide(&planner.problem.free_axes(&planner.graph, part))
            && let Some((height, shape)) = height_and_shape(planner, part)?
            // An argument with no largest value, such as `1/x`, makes no peak.
            && let Ok(top) = maximum::highest(planner, height)
        {
            peaks.push(Peak { widths: widths(&planner.plan(shape)?, &top.point)?, point: top.point });
        }
    }
    Ok(peaks)
}

/// The panels of one axis, graded towards each peak that is narrow along it.
pub fn graded(panels: &[Panel], axis: AxisId, peaks: &[Peak]) -> Vec<Panel> {
    let (mut cuts, length) = (Vec::new(), panels[panels.len() - 1].high - panels[0].low);
    for peak in peaks {
        let width = peak.widths.iter().find(|(along, _)| *along == axis).map(|(_, width)| *width);
        let reaches =
            std::iter::successors(width, |reach| Some(reach * GRADING).filter(|next| next * GRADING < length));
        cuts.extend(reaches.flat_map(|reach| [peak.point[axis] - reach, peak.point[axis] + reach]));
    }
    cuts.sort_by(f64::total_cmp);
    mesh::cut_at(panels, &cuts)
}

/// For a part that may have a peak, something that is highest there and not flat, and something of the peak's shape.
fn height_and_shape(planner: &mut Planner, part: Expr) -> Result<Option<(Expr, Expr)>> {
    let (argument, shape) = match (steep_argument(planner, part)?, planner.graph[part].clone()) {
        (Some(argument), Node::Call(Function::Exp, _)) => return Ok(Some((argument, part))),
        (Some(argument), Node::Call(Function::Sech | Function::Cosh, _)) => {
            let square = planner.graph.power(argument, 2.0);
            return Ok(Some((planner.graph.scaled(-1.0, square), planner.graph.call(Function::Sech, argument))));
        }
        (Some(argument), _) => (argument, part),
        (None, Node::Branch([test, ..])) if !planner.graph.has_field(test) => {
            let [below, above] = [0.0, 1.0].map(|value| planner.graph.number(value));
            (test, planner.graph.add(Node::Branch([test, below, above, above])))
        }
        (None, Node::Power([base, exponent])) if is_steep_reciprocal(planner, base, exponent) => (base, part),
        _ => return Ok(None),
    };
    // A step is in plain sight unless one of its sides is a small island.
    let Interval { low, high } = sampled_range(planner, argument)?;
    Ok((low * high > 0.0).then(|| (planner.graph.scaled(-high.signum(), argument), shape)))
}

/// Whether it is a negative power of data that come near zero.
fn is_steep_reciprocal(planner: &Planner, base: Expr, exponent: Expr) -> bool {
    planner.graph.as_number(exponent).is_some_and(|power| power < 0.0) && !planner.graph.has_field(base) && {
        let bounds = Interval::of(&planner.graph, planner.problem, base);
        bounds.low * STEEP_RANGE < bounds.high
    }
}

/// Of what is not pointwise, and so too dear to sample, it is the point 0.
fn sampled_range(planner: &mut Planner, expr: Expr) -> Result<Interval> {
    let query = planner.plan(expr)?;
    if !query.is_pointwise() {
        return Ok(Interval::point(0.0));
    }
    let values = query.at(&mesh::scattered(planner.problem, planner.solution, SAMPLES))?;
    let finite = values.into_iter().filter(|value| value.is_finite());
    Ok(finite.map(Interval::point).reduce(Interval::hull).unwrap_or(Interval::point(0.0)))
}

fn widths(shape: &Query, top: &[f64]) -> Result<Vec<(AxisId, f64)>> {
    let (mut widths, height) = (Vec::new(), shape.at(&Sites::point(top))?[0]);
    for &axis in &shape.axes {
        let (range, mut line) = (&shape.problem.axes[axis], Sites::point(top));
        let reach = |halvings: i32| range.length() / 2_f64.powi(halvings);
        let sides = (1..NARROW.end).flat_map(|halvings| [-1.0, 1.0].map(|side| top[axis] + side * reach(halvings)));
        line.coordinates[axis] = sides.map(|x| x.clamp(range.low, range.high)).collect();
        let fall = |sides: &[f64]| (sides[0] - height).abs().max((sides[1] - height).abs());
        let falls: Vec<f64> = shape.at(&line)?.chunks(2).map(fall).collect();
        let whole = falls.iter().copied().fold(0.0, f64::max);
        let halvings = falls.iter().rposition(|fall| *fall > 0.5 * whole).map(|place| place as i32 + 2);
        widths.extend(halvings.filter(|halvings| NARROW.contains(halvings)).map(|halvings| (axis, reach(halvings))));
    }
    Ok(widths)
}
