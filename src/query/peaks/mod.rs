//! The narrow peaks of a formula in a solution, and meshes that are graded towards them.
//!
//! Those of data are found by [`Search`]. An argument that holds a field has no bounds, but a grid can resolve it.

mod shape;

pub use shape::{NARROW, Peak, graded};

use super::integral::roots;
use super::plan::Planner;
use super::{Query, Result, maximum, mesh};
use crate::expr::{AxisId, Expr, Graph, Node};
use crate::model::Sites;
use crate::project::cross::Pointwise;
use crate::project::peaks::{Aim, Feature, Search, Top, Zone, features};
use crate::rewrite::Interval;

/// The range of an argument that holds a field is measured at this many points, or a quarter if they are integrals.
const SAMPLES: usize = 64;
/// A linear test on a field that passes zero by less than this share of its range may be the solution's own error.
const FAINT: f64 = 1e-7;
/// The last of so many halved depths is where an exponential has fallen by about `e`.
const CONTOURS: i32 = 6;

/// What searches a formula along some axes, wherever the others are held.
pub struct Finder<'a> {
    graph: Graph,
    sources: Vec<Source<'a>>,
}

/// A feature, and where it stands in the formula.
pub struct Place {
    pub feature: Feature,
    /// The axes to search that it varies along, with those of the integrals around it.
    pub axes: Vec<AxisId>,
    /// Whether it varies along any other.
    pub moves: bool,
    /// Whether it is under an integral.
    pub is_inner: bool,
}

struct Source<'a> {
    place: Place,
    height: Query<'a>,
    /// The argument, if it is data.
    code: Option<Pointwise>,
}

#[derive(Default)]
pub struct Found {
    /// Those that a mesh must be graded towards.
    pub peaks: Vec<Peak>,
    /// Every top, narrow or not.
    pub tops: Vec<Vec<f64>>,
    /// Whether something narrow runs oblique to the axes, or may be elsewhere too.
    pub has_ridge: bool,
}

impl<'a> Finder<'a> {
    pub fn new(
        planner: &mut Planner<'a>,
        formula: Expr,
        over: &[AxisId],
        is_wanted: impl Fn(&Place) -> bool,
    ) -> Result<Self> {
        Self::including(planner, formula, over, is_wanted, false)
    }

    /// With `gentle`, also the exponential features that are wide beside their argument's range.
    pub fn including(
        planner: &mut Planner<'a>,
        formula: Expr,
        over: &[AxisId],
        is_wanted: impl Fn(&Place) -> bool,
        gentle: bool,
    ) -> Result<Self> {
        let mut sources = Vec::new();
        for mut place in places(planner, formula, over, false) {
            let Feature { argument, aim, zone } = place.feature;
            let is_data = is_data(planner, argument);
            let is_island = !is_data && matches!(zone, Zone::Above(_));
            if !is_wanted(&place) || (is_island && place.axes.len() > 3) {
                continue;
            }
            let range = range(planner, &place.feature)?;
            if is_island {
                let bends = |part: Expr| matches!(planner.graph[part], Node::Power(_) | Node::Call(..));
                let is_linear = !planner.pointwise_parts(argument).into_iter().any(bends);
                place.feature.zone = Zone::Above(if is_linear { FAINT * range.magnitude() } else { 0.0 });
            } else if !(place.feature.is_steep(range) || (gentle && matches!(zone, Zone::Within(_)))) {
                continue;
            }
            let height = height(&mut planner.graph, argument, aim);
            let code = is_data.then(|| Pointwise::new(&planner.graph, planner.problem, argument, &[])).transpose()?;
            sources.push(Source { place, height: planner.plan(height)?, code });
        }
        Ok(Self { graph: if sources.is_empty() { Graph::default() } else { planner.graph.clone() }, sources })
    }

    /// Whether the formula has an exponential feature, or a spike of a table.
    pub fn has_smooth_feature(&self) -> bool {
        self.sources.iter().any(|source| matches!(source.place.feature.zone, Zone::Within(_)))
    }

    /// Whether the peaks depend on the axes that are not searched.
    pub fn moves(&self) -> bool {
        self.sources.iter().any(|source| source.place.moves)
    }

    /// `site` holds the axes that are not searched.
    pub fn find(&self, site: &[f64]) -> Result<Found> {
        let mut found = Found::default();
        for Source { place, height, code } in &self.sources {
            let (mut cell, axes): (Vec<_>, _) =
                (site.iter().map(|&x| Interval::point(x)).collect(), &height.problem.axes);
            place.axes.iter().for_each(|&axis| cell[axis] = Interval::new(axes[axis].low, axes[axis].high));
            let (mut tops, is_complete): (Vec<Top>, bool) = match code {
                Some(code) => Search::new(&self.graph, place.feature, code, &cell).tops(&|| height.patience.is_over()),
                // An argument with no largest value, such as `1/u`, makes no peak.
                None => maximum::tops(height, &cell, place.feature.zone, &found.peaks).unwrap_or_default(),
            };
            height.patience.check()?;
            let (mut peaks, has_ridge) = shape::distinct(height, place, &tops)?;
            // Two peaks may share one node of the grid, but not of a grid that is graded towards one of them.
            if code.is_none() && is_complete && !has_ridge && peaks.iter().any(|peak| peak.narrow_axes() > 0) {
                let (closer, is_complete) = maximum::tops(height, &cell, place.feature.zone, &peaks)?;
                if is_complete {
                    tops.extend(closer);
                    peaks = shape::distinct(height, place, &tops)?.0;
                }
            }
            found.has_ridge |=
                !place.is_inner && (has_ridge || (!is_complete && peaks.iter().any(|peak| peak.narrow_axes() > 0)));
            found.peaks.extend(peaks);
            found.tops.extend(tops.into_iter().map(|top| top.point));
        }
        Ok(found)
    }

    /// Where the line through `site` passes depths of each smooth feature's zone that halve. Between two of them its
    /// function is as plain as `exp` is over a few units. `nodes` resolve the fields.
    pub fn contours(&self, site: &[f64], axis: AxisId, nodes: &[f64]) -> Result<Vec<f64>> {
        let mut line = Sites::point(site);
        line.coordinates[axis] =
            nodes.iter().copied().chain(self.find(site)?.tops.iter().map(|top| top[axis])).collect();
        line.coordinates[axis].sort_by(f64::total_cmp);
        let mut all = Vec::new();
        for Source { place, height, .. } in
            self.sources.iter().filter(|it| !matches!(it.place.feature.zone, Zone::Above(_)))
        {
            let top = height.at(&line)?.into_iter().fold(f64::NEG_INFINITY, f64::max);
            for halvings in 0..CONTOURS {
                let level = top - (top - place.feature.zone.level(top)) / 2f64.powi(halvings);
                all.extend(roots(height, level, site, axis, &line.coordinates[axis])?);
            }
        }
        Ok(all)
    }
}

/// The features of a formula and of the integrals in it, innermost first.
fn places(planner: &Planner, formula: Expr, over: &[AxisId], is_inner: bool) -> Vec<Place> {
    let (parts, mut all) = (planner.pointwise_parts(formula), Vec::new());
    for &part in &parts {
        if let Node::Integral(inner, axes) = &planner.graph[part] {
            all.extend(places(planner, *inner, &[over, axes].concat(), true));
        }
    }
    for feature in features(&planner.graph, planner.problem, &parts) {
        let own = planner.problem.free_axes(&planner.graph, feature.argument);
        let (axes, others): (Vec<AxisId>, Vec<AxisId>) = own.into_iter().partition(|axis| over.contains(axis));
        all.extend((!axes.is_empty()).then_some(Place { feature, axes, moves: !others.is_empty(), is_inner }));
    }
    all
}

fn is_data(planner: &Planner, expr: Expr) -> bool {
    let is_opaque = |part: Expr| {
        matches!(planner.graph[part], Node::Jet(_) | Node::At(..) | Node::Integral(..) | Node::Table { .. })
    };
    !planner.pointwise_parts(expr).into_iter().any(is_opaque)
}

/// Bounds on a feature's argument; or, if it holds a field, a generous guess from samples.
pub fn range(planner: &mut Planner, feature: &Feature) -> Result<Interval> {
    if is_data(planner, feature.argument) {
        return Ok(Interval::of(&planner.graph, planner.problem, feature.argument));
    }
    let query = planner.plan(feature.argument)?;
    let count = if query.is_pointwise() { SAMPLES } else { SAMPLES / 4 };
    let values = query.at(&mesh::scattered(planner.problem, planner.solution, count))?;
    let seen = values.into_iter().filter(|value| value.is_finite()).map(Interval::point).reduce(Interval::hull);
    let seen = seen.unwrap_or(Interval::point(0.0));
    // Samples miss the extremes, and may miss all of a small region in which the field reaches the aim.
    Ok(match (feature.zone, feature.aim) {
        (Zone::Within(_), Aim::Near(goal)) => seen.hull(Interval::point(goal)),
        (Zone::Within(_), _) => seen.hull(Interval::point(0.0)),
        _ => seen + Interval::new(-0.1 * seen.width(), 0.1 * seen.width()),
    })
}

fn height(graph: &mut Graph, argument: Expr, aim: Aim) -> Expr {
    match aim {
        Aim::Highest => argument,
        Aim::Lowest => graph.scaled(-1.0, argument),
        Aim::Near(goal) => {
            let goal = graph.number(goal);
            let [excess, lack] = [graph.difference(argument, goal), graph.difference(goal, argument)];
            graph.add(Node::Branch([excess, excess, excess, lack]))
        }
    }
}
