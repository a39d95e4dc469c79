//! Narrow features in a function of a field that lie between the nodes of a solution's mesh.
//!
//! Every mesh steps over them alike, so no comparison shows them. But the function's argument is smooth: along a line
//! through the solution its peaks can be found, and an integral that follows them set against the nodes' own.

use super::peaks::Finder;
use super::scale::Scales;
use super::{Patience, Planner, Result, Stopped, distance, mesh};
use crate::expr::{AxisId, Expr, Node};
use crate::linalg;
use crate::model::{Sites, Solution};
use crate::problem::Problem;
use crate::project::peaks::features;

/// A feature in several axes is a curve or a surface, which a few lines along a few axes meet.
const LINES: usize = 4;
const MOST_AXES: usize = 4;

/// What the nodes along one axis miss.
#[derive(Clone, Copy, Debug)]
pub struct Unseen {
    pub axis: AxisId,
    /// The half width of the narrowest feature.
    pub width: f64,
    /// The error of the nodes' mean of a residual or an energy, relative to its terms.
    pub error: f64,
}

/// The worst that the equations inside the box, or the objective, have.
pub fn unseen(problem: &Problem, solution: &Solution, stopped: Stopped) -> Option<Unseen> {
    let graph = &problem.graph;
    let inside = problem.equations.iter().filter(|equation| equation.at.is_empty()).map(|equation| equation.residual);
    let energies = graph.reachable(&Vec::from_iter(problem.objective.map(|(objective, _)| objective)));
    let integrands = energies
        .into_iter()
        .filter_map(|part| if let Node::Integral(inner, _) = graph[part] { Some(inner) } else { None });
    let is_sharp = |&formula: &Expr| {
        features(graph, problem, &graph.reachable(&[formula])).iter().any(|feature| graph.has_field(feature.argument))
    };
    let mut worst: Option<Unseen> = None;
    for formula in inside.chain(integrands).filter(is_sharp) {
        for axis in problem.free_axes(graph, formula).into_iter().take(MOST_AXES) {
            let mut planner = Planner::new(problem, graph, solution, Patience::new(stopped));
            // What cannot be integrated is singular, and shows in the tails.
            let found = along(&mut planner, formula, axis).ok().flatten();
            worst = worst.into_iter().chain(found).max_by(|a, b| a.error.total_cmp(&b.error));
        }
    }
    worst
}

fn along(planner: &mut Planner, formula: Expr, axis: AxisId) -> Result<Option<Unseen>> {
    let (problem, solution, panels) = (planner.problem, planner.solution, planner.panels(axis));
    let smooth = crate::rewrite::without_deltas(&mut planner.graph, formula);
    let (expanded, length) = (planner.expanded(smooth)?, problem.axes[axis].length());
    let of_fields = planner.graph.clone();
    let finder = Finder::new(planner, expanded, &[axis], |place| {
        of_fields.has_field(place.feature.argument) && !place.is_inner
    })?;
    let sites = mesh::scattered(problem, solution, if problem.axes.len() > 1 { LINES } else { 1 });
    let (mut width, mut missed) = (f64::INFINITY, Vec::new());
    for site in (0..sites.count()).map(|index| sites.site(index)) {
        let spacing = |x: f64| {
            panels.iter().find(|panel| x <= panel.high).map_or(0.0, |it| it.width() / it.degree.max(1) as f64 / 2.0)
        };
        let peaks = finder.find(&site)?.peaks;
        let narrow = peaks
            .iter()
            .filter_map(|peak| Some(peak.width(axis)? * length).filter(|it| *it < spacing(peak.point[axis])));
        if let Some(least) = narrow.reduce(f64::min) {
            width = width.min(least);
            missed.push(site);
        }
    }
    if missed.is_empty() {
        return Ok(None);
    }
    let integral = planner.graph.add(Node::Integral(expanded, vec![axis]));
    let (values, integral) = (planner.piecewise(expanded)?, planner.piecewise(integral)?);
    // As many nodes as a solver takes for a function that is no polynomial.
    let rule = mesh::composite_rule(&panels, |panel| 3 * panel.degree + 2);
    let mut errors = Vec::new();
    for site in missed {
        let mut line = Sites::point(&site);
        line.coordinates[axis].clone_from(&rule.nodes);
        errors.push(integral.at(&Sites::point(&site))?[0] / length - linalg::dot(&rule.weights, &values.at(&line)?));
    }
    let terms = Scales::new(problem, distance::sizes(problem, solution)?).of(formula);
    let error = errors.iter().map(|error| error.abs()).sum::<f64>() / sites.count() as f64 / terms;
    Ok(Some(Unseen { axis, width, error: error.min(1.0) }))
}
