//! Narrow features in a function of a field that lie between the nodes of a solution's mesh.
//!
//! Every mesh steps over them alike, so no comparison shows them. But the function's argument is smooth: along a line
//! through the solution its peaks can be found, and an integral that follows them set against the nodes' own.

use super::mesh::{self, Panel};
use super::peaks::{Finder, Place};
use super::scale::Scales;
use super::{Patience, Planner, Result, Stopped, distance};
use crate::basis::Rule;
use crate::expr::{AxisId, Expr, Graph, Node};
use crate::linalg::{self, Extremes};
use crate::model::{Sites, Solution};
use crate::problem::Problem;
use crate::project::peaks::features;

/// A feature in several axes is a curve or a surface, which a few lines along a few axes meet.
const LINES: usize = 4;
const MOST_AXES: usize = 4;
/// An energy's integral is checked even if no feature looks narrow. This share of the axis then stands for its width.
const SUSPECTED: f64 = 0.002;

/// What the nodes along one axis miss.
#[derive(Clone, Copy, Debug)]
pub struct Unseen {
    pub axis: AxisId,
    /// The half width of the narrowest feature.
    pub width: f64,
    /// The error of the nodes' mean of a residual or an energy, relative to its terms.
    pub error: f64,
}

/// The residuals inside the box, and the objective's integrands, that have a function of a field which can be sharp.
pub struct Functions<'a> {
    problem: &'a Problem,
    graph: &'a Graph,
    formulas: Vec<Expr>,
}

impl<'a> Functions<'a> {
    /// `graph` extends the problem's.
    pub fn new(problem: &'a Problem, graph: &'a Graph, inside: impl Iterator<Item = Expr>) -> Self {
        let energies = graph.reachable(&Vec::from_iter(problem.objective.map(|(objective, _)| objective)));
        let integrands = energies
            .into_iter()
            .filter_map(|part| if let Node::Integral(inner, _) = graph[part] { Some(inner) } else { None });
        let is_sharp = |&formula: &Expr| {
            features(graph, problem, &graph.reachable(&[formula]))
                .iter()
                .any(|feature| graph.has_field(feature.argument))
        };
        Self { problem, graph, formulas: inside.chain(integrands).filter(is_sharp).collect() }
    }

    /// The worst that any has.
    pub fn unseen(&self, solution: &Solution, stopped: Stopped) -> Option<Unseen> {
        let of_formula = |&formula: &Expr| {
            let axes = self.problem.free_axes(self.graph, formula).into_iter().take(MOST_AXES);
            // What cannot be integrated is singular, and shows in the tails.
            axes.filter_map(move |axis| along(&mut self.planner(solution, stopped), formula, axis).ok().flatten())
        };
        self.formulas.iter().flat_map(of_formula).argmax(|unseen| unseen.error)
    }

    /// For a problem of one axis, the ascending cuts between which all of them are plain.
    pub fn contours(&self, solution: &Solution, stopped: Stopped) -> Result<Vec<f64>> {
        let (mut planner, mut all) = (self.planner(solution, stopped), Vec::new());
        let (nodes, site) = (solver_rule(&planner.panels(0)).nodes, planner.corner());
        for &formula in &self.formulas {
            all.extend(finder(&mut planner, formula, 0)?.1.contours(&site, 0, &nodes)?);
        }
        all.sort_by(f64::total_cmp);
        Ok(all)
    }

    fn planner<'b>(&'b self, solution: &'b Solution, stopped: Stopped<'b>) -> Planner<'b> {
        Planner::new(self.problem, self.graph, solution, Patience::new(stopped))
    }
}

/// The formula as it is evaluated, and what finds the features of its fields' functions.
fn finder<'a>(planner: &mut Planner<'a>, formula: Expr, axis: AxisId) -> Result<(Expr, Finder<'a>)> {
    let smooth = crate::rewrite::without_deltas(&mut planner.graph, formula);
    let (expanded, graph) = (planner.expanded(smooth)?, planner.graph.clone());
    let is_wanted = |place: &Place| graph.has_field(place.feature.argument) && !place.is_inner;
    // A descent steepens the field until even a wide feature lies between two nodes.
    let is_descent = planner.problem.objective.is_some();
    Ok((expanded, Finder::including(planner, expanded, &[axis], is_wanted, is_descent)?))
}

/// As many nodes as a solver takes for a function that is no polynomial.
fn solver_rule(panels: &[Panel]) -> Rule {
    mesh::composite_rule(panels, |panel| 3 * panel.degree + 2)
}

fn along(planner: &mut Planner, formula: Expr, axis: AxisId) -> Result<Option<Unseen>> {
    let (problem, solution, panels) = (planner.problem, planner.solution, planner.panels(axis));
    let ((expanded, finder), length) = (finder(planner, formula, axis)?, problem.axes[axis].length());
    let sites = mesh::scattered(problem, solution, if problem.axes.len() > 1 { LINES } else { 1 });
    let suspected = (problem.objective.is_some() && finder.has_smooth_feature()).then_some(SUSPECTED * length);
    let (mut width, mut missed) = (f64::INFINITY, Vec::new());
    for site in (0..sites.count()).map(|index| sites.site(index)) {
        let spacing = |x: f64| {
            panels.iter().find(|panel| x <= panel.high).map_or(0.0, |it| it.width() / it.degree.max(1) as f64 / 2.0)
        };
        let peaks = finder.find(&site)?.peaks;
        let narrow = peaks
            .iter()
            .filter_map(|peak| Some(peak.width(axis)? * length).filter(|it| *it < spacing(peak.point[axis])));
        if let Some(least) = narrow.chain(suspected).reduce(f64::min) {
            width = width.min(least);
            missed.push(site);
        }
    }
    if missed.is_empty() {
        return Ok(None);
    }
    let integral = planner.graph.add(Node::Integral(expanded, vec![axis]));
    let (values, integral) = (planner.piecewise(expanded)?, planner.piecewise(integral)?);
    let (rule, mut errors) = (solver_rule(&panels), Vec::new());
    for site in missed {
        let mut line = Sites::point(&site);
        line.coordinates[axis].clone_from(&rule.nodes);
        errors.push(integral.at(&Sites::point(&site))?[0] / length - linalg::dot(&rule.weights, &values.at(&line)?));
    }
    let terms = Scales::new(problem, &planner.graph, distance::sizes(problem, solution)?).of(formula);
    let error = errors.iter().map(|error| error.abs()).sum::<f64>() / sites.count() as f64 / terms;
    Ok(Some(Unseen { axis, width, error: error.min(1.0) }))
}
