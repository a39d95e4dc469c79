//! Expressions of a solution: reports, derivatives, integrals, extremes, and the distance between two.

mod anchor;
mod distance;
mod integral;
mod maximum;
mod measure;
mod mesh;
mod patience;
mod peaks;
mod plan;
mod quantity;
mod range;
mod rounding;
mod scale;
mod unseen;
mod whole;

pub use distance::{Distance, Gap, Reported, distance, distance_after, variation};
pub use measure::Measured;
pub use patience::{Patience, Stopped};
pub use quantity::Quantity;
pub use range::{admit, solved_range};
pub use rounding::{drift, forcing};
pub(crate) use scale::Scales;
pub use unseen::{Functions, Unseen};

use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Expr, Graph, format_number};
use crate::jit::Evaluator;
use crate::model::{Sampler, Sites, Solution};
use crate::problem::{Problem, Report};
use integral::Integral;
use plan::Planner;
use rayon::prelude::*;
use std::sync::atomic::{AtomicUsize, Ordering};

type Result<T> = std::result::Result<T, Diagnostic>;

/// A formula's inputs are computed for this many values in all at a time.
const PART_VALUES: usize = 1 << 20;

/// A real expression of one solution, compiled and ready to be evaluated anywhere in the box.
pub struct Query<'a> {
    problem: &'a Problem,
    solution: &'a Solution,
    axes: Vec<AxisId>,
    plan: Plan<'a>,
    patience: Patience<'a>,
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
        Planner::new(problem, graph, solution, Patience::new(&|| false)).query(expr)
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
        self.patience.check()?;
        sites.spread(&self.axes, |sites| match &self.plan {
            Plan::Number(value) => Ok(vec![*value; sites.count()]),
            Plan::Axis(axis) => Ok(sites.column(*axis)),
            Plan::Jet(sampler) => in_parts(sites, sites.part_size(), |part| Ok(sampler.at(&self.admitted(part)?))),
            Plan::Held(inner, held) => {
                let mut sites = sites.clone();
                held.iter().for_each(|&(axis, value)| sites.coordinates[axis].fill(value));
                inner.at(&sites)
            }
            // Points along one axis are a grid, whose sites share their quadrature.
            Plan::Integral(integral) if self.axes.len() == 1 => {
                let mut line = Sites::point(&sites.site(0));
                line.coordinates[self.axes[0]] = sites.column(self.axes[0]);
                Ok(integral.at(&line)?.iter().map(|each| each.value).collect())
            }
            Plan::Integral(integral) => Ok(integral.at(sites)?.iter().map(|each| each.value).collect()),
            Plan::Formula(code, inputs) => {
                in_parts(sites, (PART_VALUES / inputs.len().max(1)).clamp(1024, sites.part_size()), |part| {
                    let inputs = inputs.iter().map(|input| input.at(part)).collect::<Result<Vec<_>>>()?;
                    Ok(code.evaluate(&inputs).swap_remove(0))
                })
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

/// The values at the sites, from parts of at most `limit` on all threads. A fault is the earliest part's.
fn in_parts<T: Clone + Send>(
    sites: &Sites,
    limit: usize,
    evaluate: impl Fn(&Sites) -> Result<Vec<T>> + Sync,
) -> Result<Vec<T>> {
    if sites.count() <= limit {
        return evaluate(sites);
    }
    let failed = AtomicUsize::new(usize::MAX);
    let of_part = |(index, part): (usize, Sites)| match failed.load(Ordering::Relaxed) < index {
        true => Ok(Vec::new()),
        false => evaluate(&part).inspect_err(|_| _ = failed.fetch_min(index, Ordering::Relaxed)),
    };
    let parts: Vec<Sites> = sites.parts(limit).collect();
    let values: Vec<Result<Vec<T>>> = parts.into_par_iter().enumerate().map(of_part).collect();
    Ok(values.into_iter().collect::<Result<Vec<_>>>()?.concat())
}

/// One of the problem's reports. Its faults point to its line.
pub fn report(problem: &Problem, solution: &Solution, report: &Report, patience: Patience) -> Result<Measured> {
    let number =
        patience.check().and_then(|()| Planner::new(problem, &problem.graph, solution, patience).number(report.value));
    // A search that was cut short may have hidden the cause.
    let value = patience.check().and(number);
    let value =
        value.and_then(|it| if it.value.is_finite() { Ok(it) } else { Err(Diagnostic::new("it is not finite")) });
    value.map_err(|fault| {
        Diagnostic { message: format!("cannot compute `{}`: {}", report.name, fault.message), ..fault }.at(report.span)
    })
}
