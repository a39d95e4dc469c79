//! Expressions of a solution: reports, derivatives, integrals, extremes, and the distance between two.

mod distance;
mod integral;
mod maximum;
mod mesh;
mod plan;
mod quantity;
mod scale;

pub use distance::{Distance, Gap, distance};
pub use mesh::solved_range;
pub use quantity::Quantity;
pub(crate) use scale::Scales;

use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Expr, Graph, format_number};
use crate::jit::Evaluator;
use crate::model::{Sampler, Sites, Solution};
use crate::problem::{Problem, Report};
use integral::Integral;
use plan::Planner;

type Result<T> = std::result::Result<T, Diagnostic>;

/// A formula's inputs are computed for this many values in all at a time.
const PART_VALUES: usize = 1 << 20;

/// A real expression of one solution, compiled and ready to be evaluated anywhere in the box.
pub struct Query<'a> {
    problem: &'a Problem,
    solution: &'a Solution,
    axes: Vec<AxisId>,
    plan: Plan<'a>,
}

enum Plan<'a> {
    Number(f64),
    Axis(AxisId),
    Jet(Sampler<'a>),
    Held(Box<Query<'a>>, Vec<(AxisId, f64)>),
    Integral(Box<Integral<'a>>),
    /// Machine code for a function of the inputs' values at each point.
    Formula(Evaluator, Vec<Query<'a>>),
}

impl<'a> Query<'a> {
    /// `graph` is the problem's, or one that extends it. Whatever depends on no axis is computed here.
    pub fn new(problem: &'a Problem, graph: &Graph, solution: &'a Solution, expr: Expr) -> Result<Self> {
        Planner::new(problem, graph, solution).query(expr)
    }

    /// The axes along which it can vary. Coordinates on the others are ignored.
    pub fn axes(&self) -> &[AxisId] {
        &self.axes
    }

    /// Its value, if it depends on no axis.
    pub fn number(&self) -> Option<f64> {
        if let Plan::Number(value) = self.plan { Some(value) } else { None }
    }

    /// Whether a value costs no quadrature.
    pub fn is_pointwise(&self) -> bool {
        match &self.plan {
            Plan::Number(_) | Plan::Axis(_) | Plan::Jet(_) => true,
            Plan::Held(inner, _) => inner.is_pointwise(),
            Plan::Integral(_) => false,
            Plan::Formula(_, inputs) => inputs.iter().all(Query::is_pointwise),
        }
    }

    /// The value at each site. It is an error to need a field outside the box or the solved time.
    pub fn at(&self, sites: &Sites) -> Result<Vec<f64>> {
        if sites.count() == 0 {
            return Ok(Vec::new());
        }
        sites.spread(&self.axes, |sites| match &self.plan {
            Plan::Number(value) => Ok(vec![*value; sites.count()]),
            Plan::Axis(axis) => Ok(sites.column(*axis)),
            Plan::Jet(sampler) => Ok(sampler.at(&self.admitted(sites)?)),
            Plan::Held(inner, held) => {
                let mut sites = sites.clone();
                held.iter().for_each(|&(axis, value)| sites.coordinates[axis].fill(value));
                inner.at(&sites)
            }
            // Points along one axis are a grid, whose sites share their quadrature.
            Plan::Integral(integral) if self.axes.len() == 1 => {
                let mut line = Sites::point(&sites.site(0));
                line.coordinates[self.axes[0]] = sites.column(self.axes[0]);
                integral.at(&line)
            }
            Plan::Integral(integral) => integral.at(sites),
            Plan::Formula(code, inputs) => {
                let mut all = Vec::with_capacity(sites.count());
                for part in sites.parts((PART_VALUES / inputs.len().max(1)).max(1024)) {
                    let inputs = inputs.iter().map(|input| input.at(&part)).collect::<Result<Vec<_>>>()?;
                    all.append(&mut code.evaluate(&inputs)[0]);
                }
                Ok(all)
            }
        })
    }

    /// As [`Query::at`], but a value that is not finite is an error.
    fn finite_at(&self, sites: &Sites) -> Result<Vec<f64>> {
        let values = self.at(sites)?;
        match values.iter().position(|value| !value.is_finite()) {
            Some(index) => {
                Err(Diagnostic::new(format!("the expression is not finite{}", self.place(&sites.site(index)))))
            }
            None => Ok(values),
        }
    }

    /// A point for the end of a message.
    fn place(&self, point: &[f64]) -> String {
        let coordinate = |&axis: &AxisId| format!("{} = {}", self.problem.axes[axis].name, format_number(point[axis]));
        let coordinates: Vec<String> = self.axes.iter().take(8).map(coordinate).collect();
        if coordinates.is_empty() { String::new() } else { format!(" at {}", coordinates.join(", ")) }
    }

    /// The sites moved into the solved range: by rounding error, or along an axis that does not matter.
    fn admitted(&self, sites: &Sites) -> Result<Sites> {
        let mut sites = sites.clone();
        for (axis, coordinates) in sites.coordinates.iter_mut().enumerate() {
            let (low, high) = solved_range(self.problem, self.solution, axis);
            for x in coordinates.iter_mut().filter(|x| !(low..=high).contains(*x)) {
                let admitted = || admit(self.problem, (low, high), axis, *x).map_err(Diagnostic::new);
                *x = if self.axes.contains(&axis) { admitted()? } else { low };
            }
        }
        Ok(sites)
    }
}

/// The coordinate, moved onto an end that only rounding parts it from; or why it is not in the solved range.
pub fn admit(problem: &Problem, solved: (f64, f64), axis: AxisId, x: f64) -> std::result::Result<f64, String> {
    let axis = &problem.axes[axis];
    let x = axis.locate(x).ok_or_else(|| axis.outside(x))?;
    if (solved.0..=solved.1).contains(&x) {
        return Ok(x);
    }
    let ([x, low, high], name) = ([x, solved.0, solved.1].map(format_number), &axis.name);
    Err(format!("{name} = {x} is beyond what was solved: the model covers only {name} in [{low}, {high}]"))
}

/// The value of one of the problem's reports. Its faults point to its line.
pub fn report(problem: &Problem, solution: &Solution, report: &Report) -> Result<f64> {
    let value = Query::new(problem, &problem.graph, solution, report.value).map(|query| query.number());
    let value = value.and_then(|value| value.filter(|v| v.is_finite()).ok_or(Diagnostic::new("it is not finite")));
    value.map_err(|fault| {
        Diagnostic { message: format!("cannot compute `{}`: {}", report.name, fault.message), ..fault }.at(report.span)
    })
}
