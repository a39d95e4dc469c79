//! The statement's blocks as compiled patches, and what a march carries on.

mod direction;
mod pairing;
mod start;
mod structure;

pub use direction::March;
pub use pairing::Square;
pub use start::Guess;

use crate::basis::{Basis, Refiner};
use crate::diagnostic::{Diagnostic, Span, Stopped, proceed};
use crate::expr::{AxisId, Expr, FieldId};
use crate::form::{Optimizer, Options};
use crate::loss::grid::{Arrays, Patch, Spaces};
use crate::problem::Problem;
use crate::statement::{Block, Statement};

pub struct Row {
    pub patch: Patch,
    /// The residual that the patch computes.
    pub expr: Expr,
    pub role: Role,
    /// The user's factor on the squared residual.
    pub weight: f64,
    pub is_masked: bool,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Always,
    /// Holds in the first time window.
    Initial,
    /// In each later window, this derivative in time starts where the last window left it.
    Carried {
        field: FieldId,
        order: usize,
    },
}

/// The fields that are not solved for, because [`Context::impose`](super::local::Context::impose) sets them.
#[derive(Clone, Debug, Default)]
pub struct Given {
    pub fields: Vec<FieldId>,
    /// The degree that they need on each axis.
    pub degrees: Vec<usize>,
}

/// How the grid's solver takes its steps under `--optimizer anagram`.
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    pub samples: Option<usize>,
}

impl Sampling {
    pub fn of(options: &Options) -> Option<Self> {
        (options.optimizer == Some(Optimizer::Anagram)).then_some(Self { samples: options.samples })
    }
}

pub struct System<'a> {
    pub problem: &'a Problem,
    pub statement: Statement<'a>,
    pub rows: Vec<Row>,
    pub march: Option<March>,
    /// Whether it is linear once the given fields count as data.
    pub is_linear: bool,
    /// Whether some function of a field may have a narrow feature, which few nodes would step over.
    pub is_sharp: bool,
    pub given: Given,
    /// Set if the steps are empirical natural gradients.
    pub sampling: Option<Sampling>,
    /// Set if the steps may be those of the tau method.
    pub square: Option<Square>,
    /// Each field's highest order, and the field that each row is the equation for.
    pub tops: Vec<usize>,
    pub owners: Vec<Option<FieldId>>,
}

impl<'a> System<'a> {
    pub fn new(problem: &'a Problem, tolerance: f64) -> Result<Self, Diagnostic> {
        Self::with_given(problem, tolerance, Given::default())
    }

    pub fn with_given(problem: &'a Problem, tolerance: f64, given: Given) -> Result<Self, Diagnostic> {
        Self::until(problem, tolerance, given, &|| false)
    }

    /// As [`System::with_given`], or [`Diagnostic::stopped`].
    pub fn until(problem: &'a Problem, tolerance: f64, given: Given, stopped: Stopped) -> Result<Self, Diagnostic> {
        Self::of(Statement::until(problem, tolerance, stopped)?, given, stopped)
    }

    pub fn of(mut statement: Statement<'a>, given: Given, stopped: Stopped) -> Result<Self, Diagnostic> {
        let (problem, mut rows) = (statement.problem, Vec::new());
        let Statement { graph, blocks, .. } = &mut statement;
        for &Block { residual: expr, weight, is_masked, span, .. } in blocks.iter() {
            proceed(stopped)?;
            if graph.as_number(expr) != Some(0.0) {
                let patch = Patch::new(problem, graph, expr).map_err(|fault| fault.at(span))?;
                rows.push(Row { patch, expr, role: Role::Always, weight, is_masked, span });
            }
        }
        let nodes = graph.reachable(&rows.iter().map(|row| row.expr).collect::<Vec<_>>());
        let is_sharp = nodes.iter().any(|&node| structure::is_sharp(graph, node));
        let is_linear = rows.iter().all(|row| row.patch.is_linear(&given.fields))
            && !nodes.iter().any(|&node| structure::switches_on_field(graph, node));
        let mut system = Self {
            problem,
            statement,
            rows,
            march: None,
            is_linear,
            is_sharp,
            given,
            sampling: None,
            square: None,
            tops: Vec::new(),
            owners: Vec::new(),
        };
        system.prepare_march()?;
        system.pair();
        Ok(system)
    }

    /// The statement's least degree, or that which the given fields need.
    pub fn least_degree(&self, axis: AxisId) -> usize {
        self.statement.least_degree(axis).max(self.given.degrees.get(axis).copied().unwrap_or(0))
    }

    pub fn first_bases(&self) -> Vec<Basis> {
        let bases = self.statement.first_bases().into_iter().enumerate();
        bases.map(|(axis, basis)| basis.at_least(|_| self.least_degree(axis))).collect()
    }

    pub fn spaces(&self, arrays: &Arrays) -> Spaces {
        Spaces::new(arrays, |field, axis| self.statement.space(field, axis, &arrays.bases[axis]))
    }

    /// What refines an axis that now has so many pieces.
    pub fn refiner(&self, axis: AxisId, pieces: usize, target: f64) -> Refiner<'_> {
        // A cut axis is factored piece by piece, at a cost that grows with the cube of their sizes.
        // With no derivative along the axis, the pieces do not even couple.
        let most = match (self.problem.axes.len(), pieces) {
            (2, _) if self.statement.order(axis) == 0 => 10,
            (2.., 2..) => 16,
            _ => 40,
        };
        Refiner { least: self.least_degree(axis), ..self.statement.refiner(axis, target, (0, most)) }
    }
}
