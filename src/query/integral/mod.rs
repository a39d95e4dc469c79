//! Integrals over some axes, with the others free: on a full grid in few axes, in low-rank form in many.

mod adaptive;
mod cuts;
mod factored;
mod jumps;
mod roots;
mod term;
mod values;

pub use jumps::with_deltas;

use super::mesh::Panel;
use super::plan::Planner;
use super::{Measured, Query, Result, admit, in_parts, peaks, solved_range};
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Expr, Node};
use crate::model::{Layout, Sites};
use adaptive::Line;
use cuts::{cut_at_roots, one_axis_data, peak_edges, tests};
use factored::Factored;

/// Panels along an axis to start from, by the number of axes: data may be finer than the solution.
const LEAST_PANELS: [usize; 4] = [0, 8, 4, 2];
/// Free sites share a quadrature up to this many nodes in all.
const SHARED_NODES: usize = 1 << 19;

pub struct Integral<'a> {
    volume: f64,
    method: Method<'a>,
}

enum Method<'a> {
    Grid(OnGrid<'a>),
    Factored(Factored<'a>),
}

struct OnGrid<'a> {
    integrand: Query<'a>,
    /// The integrated axes along which it varies, with the solution's panels.
    axes: Vec<(AxisId, Vec<Panel>)>,
    /// It jumps or kinks only where one of these changes sign. Each varies along one of those axes.
    tests: Vec<Query<'a>>,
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
        if axes.len() >= 3 {
            let factored = Factored::new(planner, integrand, &axes)?;
            if axes.len() > 3 || factored.is_exact() {
                return Ok(Self { volume, method: Method::Factored(factored) });
            }
        }
        let panels = axes.iter().map(|&axis| (axis, planner.panels(axis))).collect();
        Ok(Self { volume, method: Method::Grid(OnGrid::new(planner, integrand, panels)?) })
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
                Method::Grid(method) => method.mean(&grid),
                Method::Factored(method) => method.mean(&grid),
            }
        })?;
        Ok(all
            .into_iter()
            .map(|mean| Measured { value: self.volume * mean.value, error: self.volume * mean.error })
            .collect())
    }
}

impl<'a> OnGrid<'a> {
    fn new(planner: &mut Planner<'a>, integrand: Expr, mut panels: Vec<(AxisId, Vec<Panel>)>) -> Result<Self> {
        let axes: Vec<AxisId> = panels.iter().map(|(axis, _)| *axis).collect();
        let crossed = |own: &[AxisId]| axes.iter().filter(|axis| own.contains(axis)).count();
        let peaks = peaks::find(planner, integrand, |own| crossed(own) > 1)?;
        panels.iter_mut().for_each(|(axis, panels)| *panels = peaks::graded(panels, *axis, &peaks));
        // A narrow peak may be a ridge, whose edges can be followed in two axes.
        let follows = axes.len() == 2 && peaks.iter().any(|peak| !peak.widths.is_empty());
        let factors = one_axis_data(planner, integrand)?.into_iter().map(|(_, factor)| factor);
        let formulas: Vec<Expr> = factors.chain([integrand]).collect();
        let edges = peak_edges(planner, &formulas, |own| follows || crossed(own) == 1)?;
        let mut method = Self { integrand: planner.plan(integrand)?, axes: panels, tests: Vec::new() };
        for test in tests(planner, integrand).into_iter().chain(edges) {
            let test = planner.plan(test)?;
            match crossed(&test.axes) {
                0 => {}
                1 => method.tests.push(test),
                _ if !method.changes_sign(&test)? => {}
                // Along a line, a curved edge is only a few points: so one axis is integrated by itself.
                _ if axes.len() == 2 => {
                    let inner = planner.graph.add(Node::Integral(integrand, vec![axes[1]]));
                    let mean = planner.graph.scaled(1.0 / planner.problem.axes[axes[1]].length(), inner);
                    return Self::new(planner, mean, vec![method.axes.swap_remove(0)]);
                }
                _ => return Err(Diagnostic::new("an integral over three axes cannot follow a curved jump or kink")),
            }
        }
        Ok(method)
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
        if test.axes.iter().any(|&axis| grid.coordinates[axis].len() == 1) {
            return Ok(true);
        }
        let (low, high) = test.at(&grid)?.iter().fold((0.0, 0.0), |(low, high), v| (v.min(low), v.max(high)));
        Ok(high.min(-low) > roots::NOISE * high.max(-low))
    }

    fn shared_sites(&self) -> usize {
        if self.tests.iter().any(|test| test.axes.len() > 1) {
            return 1;
        }
        self.first_lines().iter().fold(SHARED_NODES, |sites, line| sites / line.nodes().len()).max(1)
    }

    fn mean(&self, sites: &Sites) -> Result<Vec<Measured>> {
        let cut = |(axis, panels): &(AxisId, Vec<Panel>)| cut_at_roots(panels, *axis, &self.tests, &sites.site(0));
        let panels = self.axes.iter().map(cut).collect::<Result<Vec<_>>>()?;
        adaptive::mean(&self.integrand, &mut self.lines(panels), sites)
    }
}
