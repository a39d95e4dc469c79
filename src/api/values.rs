//! The numbers of a solution: unknowns, eigenvalues, reports and true errors.

use super::{Error, Solved};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::{Expr, Jet};
use crate::linalg;
use crate::model::Sites;
use crate::problem::FieldKind;
use crate::query::{self, Patience, Stopped};
use num_complex::Complex64;

/// The number of seeded uniform points at which a field is compared with its `exact`, as in the paper.
const TEST_POINTS: usize = 10_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// An unknown or a report. Of an eigenproblem, a report is taken on the lowest mode.
    Number(f64),
    /// Ascending.
    Eigenvalues(Vec<f64>),
    /// A number that could not be computed, and why.
    Missing(Diagnostic),
}

/// A field's distance from its `exact`. Where that is zero the figures are absolute.
#[derive(Clone, Debug, PartialEq)]
pub struct TrueError {
    pub field: String,
    /// The root of the sum of squared errors over that of squared values.
    pub rrmse: f64,
    /// The sum of absolute errors over that of absolute values.
    pub rmae: f64,
}

impl Solved {
    /// Each unknown, eigenvalue and report, by name.
    pub fn values(&self) -> Vec<(String, Value)> {
        self.values_until(&|| false)
    }

    /// As [`Solved::values`], but a report that is still unfinished a moment after `stopped` is missing.
    pub fn values_until(&self, stopped: Stopped) -> Vec<(String, Value)> {
        self.unknowns().into_iter().chain(self.reports_until(stopped)).collect()
    }

    /// The unknown numbers and eigenvalues alone, which take no work.
    pub fn unknowns(&self) -> Vec<(String, Value)> {
        let (fields, modes) = (self.spec.problem.fields.iter().enumerate(), &self.model.modes);
        let numbers = fields.filter(|(_, field)| field.axes.is_empty() && !modes.is_empty()).map(|(id, field)| {
            let all: Vec<f64> = modes.iter().map(|mode| mode.number(id)).collect();
            let value =
                if field.kind == FieldKind::Eigenvalue { Value::Eigenvalues(all) } else { Value::Number(all[0]) };
            self.if_known(&field.name, field.span, value)
        });
        numbers.collect()
    }

    /// The reports alone, each computed when it is asked for.
    pub fn reports_until<'a>(&'a self, stopped: Stopped<'a>) -> impl Iterator<Item = (String, Value)> + 'a {
        let (problem, patience) = (&self.spec.problem, Patience::new(stopped));
        problem.reports.iter().filter_map(move |report| {
            let value = query::report(problem, self.model.modes.first()?, report, patience);
            Some(self.if_known(
                &report.name,
                report.span,
                value.map_or_else(Value::Missing, |it| Value::Number(it.value)),
            ))
        })
    }

    fn if_known(&self, name: &str, span: Span, value: Value) -> (String, Value) {
        let is_computed = !matches!(value, Value::Missing(_));
        if is_computed && self.model.summary.estimate.is_infinite() && self.error(name).is_none() {
            let why = Diagnostic::new(format!("cannot compute `{name}`: the solve ended before any digit was known"));
            return (name.into(), Value::Missing(why.at(span)));
        }
        (name.into(), value)
    }

    /// The absolute error of an unknown or a report, or of each mode's eigenvalue, if it is known.
    pub fn error(&self, name: &str) -> Option<&[f64]> {
        self.model.summary.errors.iter().find(|(own, _)| own == name).map(|(_, errors)| &errors[..])
    }

    /// Compares each field that has an `exact` with it, over the part of the box that was solved.
    pub fn true_errors(&self) -> Result<Vec<TrueError>, Error> {
        let Some(mode) = self.modes().next().filter(|_| !self.spec.exact.is_empty()) else { return Ok(Vec::new()) };
        let (exacts, mut random) = (mode.exacts(), fastrand::Rng::with_seed(0));
        let column = |&(low, high): &(f64, f64)| (0..TEST_POINTS).map(|_| low + random.f64() * (high - low)).collect();
        let sites = Sites::points(mode.region().ranges.iter().map(column).collect());
        let is_eigenproblem = self.spec.problem.eigenvalue().is_some();
        let compared = exacts.into_iter().map(|(name, parts)| {
            let mut graph = self.spec.problem.graph.clone();
            let (fields, exact): (Vec<Expr>, Vec<Expr>) =
                parts.into_iter().map(|(field, exact)| (graph.jet(Jet::of(field)), exact)).unzip();
            let found = mode.compiled(name, &graph, &fields)?.at(&sites)?;
            let exact = mode.compiled(name, &graph, &exact)?.at(&sites)?;
            // A mode is determined only up to its sign, or its phase.
            let overlap: Complex64 = found.iter().zip(&exact).map(|(f, e)| f.conj() * e).sum();
            let is_mode = is_eigenproblem && !self.spec.problem.free_axes(&graph, fields[0]).is_empty();
            let phase = if is_mode && overlap.norm() > 0.0 { overlap / overlap.norm() } else { 1.0.into() };
            let errors: Vec<f64> =
                found.iter().zip(&exact).map(|(found, exact)| (found * phase - exact).norm()).collect();
            let sizes: Vec<f64> = exact.iter().map(|exact| exact.norm()).collect();
            let sizes = if sizes.iter().all(|&size| size == 0.0) { vec![1.0; TEST_POINTS] } else { sizes };
            let rrmse = linalg::norm(&errors) / linalg::norm(&sizes);
            Ok(TrueError { field: name.into(), rrmse, rmae: errors.iter().sum::<f64>() / sizes.iter().sum::<f64>() })
        });
        compared.collect()
    }
}
