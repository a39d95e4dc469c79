//! Integrals over some axes, with the others free: on a full grid in few axes, in low-rank form in many.

mod adaptive;
mod cuts;
mod factored;
mod jumps;
mod roots;
mod streamed;
mod term;
mod values;

pub use jumps::with_deltas;
pub use roots::roots;

use super::mesh::Panel;
use super::peaks::{self, Finder, Found, NARROW, Place};
use super::plan::Planner;
use super::{Measured, Query, Result, admit, in_parts, solved_range};
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Expr, Node};
use crate::model::{Layout, Sites};
use crate::project::peaks::Zone;
use adaptive::Line;
use cuts::{cut_at_roots, has_edges, one_axis_data, peak_edges, tests};
use factored::Factored;

/// Panels along an axis to start from, by the number of axes: data may be finer than the solution.
const LEAST_PANELS: [usize; 4] = [0, 8, 4, 2];
/// Free sites share a quadrature up to this many nodes in all.
const SHARED_NODES: usize = 1 << 19;

pub struct Integral<'a> {
    volume: f64,
    /// The rounding error of the integrand's values, under which no quadrature can get.
    noise: f64,
    method: Method<'a>,
}

enum Method<'a> {
    Grid(Box<OnGrid<'a>>),
    Factored(Box<Factored<'a>>),
}

struct OnGrid<'a> {
    integrand: Query<'a>,
    /// The integrated axes along which it varies, with the solution's panels.
    axes: Vec<(AxisId, Vec<Panel>)>,
    /// It jumps or kinks only where one of these changes sign. Each varies along one of those axes.
    tests: Vec<Query<'a>>,
    /// For peaks that move with the free axes. The panels are graded towards the others.
    moving: Option<Finder<'a>>,
    /// For the sites at which those make a ridge in two axes.
    nested: Option<Box<OnGrid<'a>>>,
    /// Whether some peak is narrow along several axes.
    has_point_peak: bool,
}

impl<'a> Integral<'a> {
    pub fn new(planner: &mut Planner<'a>, integrand: Expr, over: &[AxisId]) -> Result<Self> {
        let problem = planner.problem;
        let volume = over.iter().map(|&axis| problem.axes[axis].length()).product();
        let mut axes = problem.free_axes(&planner.graph, integrand);
        axes.retain(|axis| over.contains(axis));
        if planner.graph.has_field(integrand) {
            for &axis in &axes {
                let solved = solved_range(problem, planner.solution, axis);
                for end in [problem.axes[axis].low, problem.axes[axis].high] {
                    admit(problem, solved, axis, end).map_err(Diagnostic::new)?;
                }
            }
        }
        let factored = (axes.len() >= 3).then(|| Factored::new(planner, integrand, &axes)).transpose()?;
        let panels = |planner: &Planner| axes.iter().map(|&axis| (axis, planner.panels(axis))).collect();
        let grid = match &factored {
            Some(factored) if axes.len() > 3 || factored.is_exact() => None,
            _ => Some(OnGrid::new(planner, integrand, panels(planner))?),
        };
        let method = match (grid, factored) {
            (Some(grid), factored) if factored.as_ref().is_none_or(|other| !grid.yields_to(other)) => {
                Method::Grid(Box::new(grid))
            }
            (_, factored) => {
                Method::Factored(Box::new(factored.expect("it has three axes or more").with_peaks(planner)?))
            }
        };
        Ok(Self { volume, noise: planner.noise, method })
    }

    pub fn at(&self, sites: &Sites) -> Result<Vec<Measured>> {
        let shared = match &self.method {
            _ if sites.layout == Layout::Points => 1,
            Method::Grid(grid) => grid.shared_sites(),
            Method::Factored(factored) => factored.shared_sites(sites),
        };
        let all = in_parts(sites, shared, |part| {
            let grid = Sites::grid(part.coordinates.clone());
            match &self.method {
                Method::Grid(method) => method.mean(&grid, self.noise),
                Method::Factored(method) => method.mean(&grid),
            }
        })?;
        Ok(all
            .into_iter()
            .map(|mean| Measured { value: self.volume * mean.value, error: self.volume * (mean.error + self.noise) })
            .collect())
    }
}

impl<'a> OnGrid<'a> {
    fn new(planner: &mut Planner<'a>, integrand: Expr, mut panels: Vec<(AxisId, Vec<Panel>)>) -> Result<Self> {
        let axes: Vec<AxisId> = panels.iter().map(|(axis, _)| *axis).collect();
        let crossed = |own: &[AxisId]| axes.iter().filter(|axis| own.contains(axis)).count();
        // Along one axis, the cuts at tests and edges cost less than a search.
        let is_cut = |place: &Place| {
            let is_known = matches!(place.feature.zone, Zone::Above(_)) || (place.moves && has_edges(&place.feature));
            is_known && place.axes.len() == 1 && !place.is_inner
        };
        let finder = Finder::new(planner, integrand, &axes, |place| crossed(&place.axes) > 0 && !is_cut(place))?;
        let moving = finder.moves();
        let found = if moving { Found::default() } else { finder.find(&planner.corner())? };
        if axes.len() == 2 && found.has_ridge {
            return Self::nested(planner, integrand, &axes);
        }
        panels = graded(&panels, &found)?;
        // A narrow peak may be a short ridge, whose edges can be followed in two axes.
        let has_point_peak = found.peaks.iter().any(|peak| peak.narrow_axes() > 1);
        let follows = axes.len() == 2 && has_point_peak;
        let factors = one_axis_data(planner, integrand)?.into_iter().map(|(_, factor)| factor);
        let formulas: Vec<Expr> = factors.chain([integrand]).collect();
        let edges = peak_edges(planner, &formulas, |own| follows || crossed(own) == 1)?;
        let mut method = Self {
            integrand: planner.plan(integrand)?,
            axes: panels,
            tests: Vec::new(),
            moving: moving.then_some(finder),
            nested: None,
            has_point_peak,
        };
        for test in tests(planner, integrand).into_iter().chain(edges) {
            let test = planner.plan(test)?;
            match crossed(&test.axes) {
                0 => {}
                1 => method.tests.push(test),
                _ if !method.changes_sign(&test)? => {}
                _ if axes.len() == 2 => return Self::nested(planner, integrand, &axes),
                _ => return Err(Diagnostic::new("an integral over three axes cannot follow a curved jump or kink")),
            }
        }
        if moving && axes.len() == 2 {
            method.nested = Some(Box::new(Self::nested(planner, integrand, &axes)?));
        }
        Ok(method)
    }

    /// Along a line, a curved edge or ridge is only a few points: so the second of two axes is integrated by itself.
    fn nested(planner: &mut Planner<'a>, integrand: Expr, axes: &[AxisId]) -> Result<Self> {
        let inner = planner.graph.add(Node::Integral(integrand, vec![axes[1]]));
        let mean = planner.graph.scaled(1.0 / planner.problem.axes[axes[1]].length(), inner);
        Self::new(planner, mean, vec![(axes[0], planner.panels(axes[0]))])
    }

    /// A full grid is too large if it is graded along three axes, or is halved until it resolves packed fields.
    fn yields_to(&self, factored: &Factored) -> bool {
        self.has_point_peak || (factored.is_streamed() && self.tests.is_empty() && self.moving.is_none())
    }

    fn lines(&self, panels: impl IntoIterator<Item = Vec<Panel>>) -> Vec<Line> {
        let line = |((axis, _), panels): (&(AxisId, _), Vec<Panel>)| {
            Line::new(*axis, panels).divided(LEAST_PANELS[self.axes.len()])
        };
        self.axes.iter().zip(panels).map(line).collect()
    }

    fn first_lines(&self) -> Vec<Line> {
        self.lines(self.axes.iter().map(|(_, panels)| panels.clone()))
    }

    /// Whether a test is seen to take both signs. One that has free axes is assumed to.
    fn changes_sign(&self, test: &Query) -> Result<bool> {
        let mut grid = Sites::point(&test.problem.axes.iter().map(|axis| axis.low).collect::<Vec<_>>());
        self.first_lines().iter().for_each(|line| grid.coordinates[line.axis] = line.nodes());
        let is_too_dear = self.axes.len() == 2 && grid.count() > 8 * SHARED_NODES;
        if is_too_dear || test.axes.iter().any(|&axis| grid.coordinates[axis].len() == 1) {
            return Ok(true);
        }
        let (low, high) = test.at(&grid)?.iter().fold((0.0, 0.0), |(low, high), v| (v.min(low), v.max(high)));
        Ok(high.min(-low) > roots::NOISE * high.max(-low))
    }

    fn shared_sites(&self) -> usize {
        if self.moving.is_some() || self.tests.iter().any(|test| test.axes.len() > 1) {
            return 1;
        }
        self.first_lines().iter().fold(SHARED_NODES, |sites, line| sites / line.nodes().len()).max(1)
    }

    fn mean(&self, sites: &Sites, noise: f64) -> Result<Vec<Measured>> {
        let site = sites.site(0);
        let found = self.moving.as_ref().map(|finder| finder.find(&site)).transpose()?;
        if let Some(nested) = self.nested.as_ref().filter(|_| found.as_ref().is_some_and(|found| found.has_ridge)) {
            return nested.mean(sites, noise);
        }
        let moved = found.map(|found| graded(&self.axes, &found)).transpose()?;
        let cut = |(axis, panels): &(AxisId, Vec<Panel>)| cut_at_roots(panels, *axis, &self.tests, &site);
        let panels = moved.as_ref().unwrap_or(&self.axes).iter().map(cut).collect::<Result<Vec<_>>>()?;
        adaptive::mean(&self.integrand, &mut self.lines(panels), sites, noise)
    }
}

fn graded(axes: &[(AxisId, Vec<Panel>)], found: &Found) -> Result<Vec<(AxisId, Vec<Panel>)>> {
    if found.has_ridge && axes.len() > 1 {
        return Err(oblique(axes.len()));
    }
    Ok(axes.iter().map(|(axis, panels)| (*axis, peaks::graded(panels, *axis, &found.peaks, NARROW))).collect())
}

fn oblique(axes: usize) -> Diagnostic {
    Diagnostic::new(format!("an integral over {axes} axes cannot follow this narrow ridge or peak"))
        .hint("it is oblique to the axes, moves with a free one, or is in a function of a field of many axes")
        .hint("widen it, or hold the free axes as in `integral(e)(t = 1)`")
}
