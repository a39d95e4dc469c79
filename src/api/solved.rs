//! A model together with the problem that it solves.

use super::{Error, Mode, checked};
use crate::diagnostic::Diagnostic;
use crate::model::{Model, ModelError, Sites, Solution};
use crate::problem::Spec;
use crate::query::solved_range;
use std::path::Path;

#[derive(Clone, Debug)]
pub struct Solved {
    pub spec: Spec,
    pub model: Model,
    /// What kept the solve from its tolerance.
    pub obstacle: Option<Diagnostic>,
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
        if (model.modes.is_empty() && model.summary.obstacle.is_none()) || !model.modes.iter().all(fits) {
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
        let missing = || match (self.model.modes.len(), &self.obstacle) {
            (0, Some(why)) => {
                Diagnostic::new(format!("the model is empty, since nothing was solved: {}", why.message)).into()
            }
            (count, _) => Error::Usage(format!("there is no mode {number}: the model has {count}")),
        };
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
