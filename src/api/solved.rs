//! A model together with the problem that it solves.

use super::{Error, Faults, checked};
use crate::diagnostic::Diagnostic;
use crate::expr::{Expr, FieldId, Graph, Jet};
use crate::model::{Model, ModelError, Sites, Solution};
use crate::output::Region;
use crate::problem::{FieldKind, Problem, Source, Spec};
use crate::query::{Quantity, solved_range};
use crate::rewrite;
use std::path::Path;

#[derive(Clone, Debug)]
pub struct Solved {
    pub spec: Spec,
    pub model: Model,
    /// What kept the solve from its tolerance.
    pub obstacle: Option<Diagnostic>,
}

/// The solution, or one of the eigenmodes.
#[derive(Clone, Copy)]
pub struct Mode<'a> {
    pub spec: &'a Spec,
    pub solution: &'a Solution,
}

impl Solved {
    /// Checks a model's spec again, and that its solution fits it.
    pub fn from_model(model: Model) -> Result<Self, Error> {
        let spec = checked(model.source.clone())?;
        let (axes, fields) = (&spec.problem.axes, &spec.problem.fields);
        let fits = |solution: &Solution| {
            let covers = |id: usize| {
                let ((low, high), solved) = (solution.range(id), solved_range(&spec.problem, solution, id));
                low < axes[id].high && high > axes[id].low && solved.0 < solved.1
            };
            solution.windows.iter().all(|state| state.bases.len() == axes.len() && state.fields.len() == fields.len())
                && !solution.windows.is_empty()
                && (0..axes.len()).all(covers)
        };
        if model.modes.is_empty() || !model.modes.iter().all(fits) {
            let cause = ModelError::Damaged("its solution does not fit its spec");
            return Err(Error::Load { path: model.source.name.into(), cause });
        }
        Ok(Self { spec, obstacle: model.summary.obstacle.clone().map(Diagnostic::new), model })
    }

    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let failed = |cause| Error::Load { path: path.as_ref().into(), cause };
        Self::from_model(Model::load(path.as_ref()).map_err(failed)?).map_err(|error| match error {
            Error::Load { cause, .. } => failed(cause),
            error => error,
        })
    }

    /// Replaces the file atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        self.model.save(path.as_ref()).map_err(|cause| Error::Write { path: path.as_ref().into(), cause })
    }

    /// Whether the error estimate is within the tolerance.
    pub fn converged(&self) -> bool {
        self.obstacle.is_none()
    }

    /// The solution, or each eigenmode from the lowest.
    pub fn modes(&self) -> impl Iterator<Item = Mode<'_>> {
        self.model.modes.iter().map(|solution| Mode { spec: &self.spec, solution })
    }

    /// Modes are counted from 1. A problem that is no eigenproblem has one.
    pub fn mode(&self, number: usize) -> Result<Mode<'_>, Error> {
        let missing = || Error::Usage(format!("there is no mode {number}: the model has {}", self.model.modes.len()));
        self.modes().nth(number.wrapping_sub(1)).ok_or_else(missing)
    }

    /// A real expression such as `"u_x"` at some sites. [`Mode::quantity`] compiles one for many calls.
    pub fn evaluate(&self, expression: &str, sites: &Sites) -> Result<Vec<f64>, Error> {
        let (quantity, axes) = (self.mode(1)?.quantity(expression)?, self.spec.problem.axes.len());
        if quantity.imaginary.is_some() {
            return Err(Error::Usage(format!("`{expression}` is complex; take `real`, `imag` or `abs` of it")));
        }
        if !sites.fit(axes) {
            return Err(Error::Usage(format!("the sites need coordinates on {axes} axes, and points as many on each")));
        }
        Ok(quantity.real.at(sites)?)
    }
}

impl<'a> Mode<'a> {
    pub fn problem(&self) -> &'a Problem {
        &self.spec.problem
    }

    pub fn region(&self) -> Region<'a> {
        Region::whole(self.problem(), self.solution)
    }

    /// Compiles any expression in the spec's names.
    pub fn quantity(&self, expression: &str) -> Result<Quantity<'a>, Error> {
        let mut spec = self.spec.clone();
        let faults = |diagnostics| Faults::new(&Source::from_text("expression", expression), diagnostics);
        let parts = spec.expression(expression).map_err(faults)?;
        self.compiled(expression.trim(), &spec.problem.graph, &parts)
    }

    /// Each field that is a function; or, if none is, each unknown number.
    pub fn fields(&self) -> Result<Vec<Quantity<'a>>, Error> {
        let (fields, mut graph) = (&self.problem().fields, Graph::default());
        let mut declared = self.declared();
        if fields.iter().any(|field| !field.axes.is_empty()) {
            declared.retain(|parts| !fields[parts[0]].axes.is_empty());
        }
        let quantity = |parts: Vec<FieldId>| {
            let jets: Vec<Expr> = parts.iter().map(|&part| graph.jet(Jet::of(part))).collect();
            self.compiled(&fields[parts[0]].name, &graph, &jets)
        };
        declared.into_iter().map(quantity).collect()
    }

    /// Left side minus right side of each equation that holds inside the box.
    pub fn residuals(&self) -> Result<Vec<Quantity<'a>>, Error> {
        let (problem, mut graph) = (self.problem(), self.problem().graph.clone());
        let inside = problem.equations.iter().filter(|equation| equation.at.is_empty());
        let quantities = inside.map(|equation| {
            let smooth = rewrite::without_deltas(&mut graph, equation.residual);
            let masked = graph.product(equation.mask.into_iter().chain([smooth]));
            self.compiled(
                &format!("residual of line {}", equation.span.line(&self.spec.source.text)),
                &graph,
                &[masked],
            )
        });
        quantities.collect()
    }

    /// Each field that has an `exact`, minus it.
    pub fn errors(&self) -> Result<Vec<Quantity<'a>>, Error> {
        let mut graph = self.problem().graph.clone();
        let quantities = self.exacts().into_iter().map(|(name, parts)| {
            let mut error = |&(field, exact): &(FieldId, Expr)| {
                let field = graph.jet(Jet::of(field));
                graph.difference(field, exact)
            };
            let errors: Vec<Expr> = parts.iter().map(&mut error).collect();
            self.compiled(&format!("{name} − exact"), &graph, &errors)
        });
        quantities.collect()
    }

    /// The name of each field that has an `exact`, with its real parts and theirs.
    pub(super) fn exacts(&self) -> Vec<(&'a str, Vec<(FieldId, Expr)>)> {
        let exact = |part: &FieldId| self.spec.exact.iter().find(|(field, _)| field == part).copied();
        let named = |parts: Vec<FieldId>| {
            Some((&*self.problem().fields[parts[0]].name, parts.iter().map(exact).collect::<Option<_>>()?))
        };
        self.declared().into_iter().filter_map(named).collect()
    }

    /// The one or two real fields of each declared one.
    fn declared(&self) -> Vec<Vec<FieldId>> {
        let all: Vec<FieldId> = (0..self.problem().fields.len()).collect();
        all.chunk_by(|_, &next| self.problem().fields[next].kind == FieldKind::ImaginaryPart)
            .map(<[_]>::to_vec)
            .collect()
    }

    pub(super) fn compiled(&self, name: &str, graph: &Graph, parts: &[Expr]) -> Result<Quantity<'a>, Error> {
        let named = |fault: Diagnostic| Diagnostic { message: format!("cannot compute `{name}`: {fault}"), ..fault };
        Ok(Quantity::new(name, self.problem(), graph, self.solution, parts).map_err(named)?)
    }
}
