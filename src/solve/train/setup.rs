//! What every level shares: the statement, the first bases, and the way back to a solution.

use super::energy;
use super::level::Level;
use super::statement::{Energy, Statement};
use crate::basis::Basis;
use crate::diagnostic::Diagnostic;
use crate::expr::FieldId;
use crate::linalg::Matrix;
use crate::loss::train::Line;
use crate::model::{Solution, State};
use crate::problem::{FieldKind, Problem};
use crate::project::{self, Survey};
use crate::solve::{Control, Optimizer, Options};
use crate::tensor::{Tensor, Train};
use std::rc::Rc;

/// The first level's accuracy.
pub const FIRST_ACCURACY: f64 = 1e-3;
/// The most coefficients along an axis: of a problem with one axis, and of any other.
const LARGEST_SIZES: [usize; 2] = [1500, 450];
const LARGEST_MODES: usize = 200;

pub struct Setup {
    pub statement: Statement,
    pub bases: Vec<Basis>,
    /// The energy whose gradient the equations are, if they are symmetric.
    pub energy: Option<Energy>,
    /// Some data jump or kink where no cut can follow.
    pub is_rough: bool,
    pub eigenvalue: Option<FieldId>,
}

impl Setup {
    pub fn new(problem: &Problem, options: &Options, control: &Control) -> Result<Self, Diagnostic> {
        let count = options.modes.unwrap_or(1);
        if !(1..=LARGEST_MODES).contains(&count) {
            return Err(Diagnostic::new(format!("the number of modes must be from 1 to {LARGEST_MODES}")));
        }
        if options.optimizer.is_some_and(|optimizer| optimizer != Optimizer::Newton) {
            let hint = "`minimize`, `eigenvalue` and `--form train` use `--optimizer newton`";
            return Err(Diagnostic::new("this optimizer is not supported with shared factors").hint(hint));
        }
        let Survey { mut bases, breaks, uncut } =
            project::survey(&mut problem.graph.clone(), problem, options.tolerance(problem))?;
        let mut statement = Statement::new(problem, &breaks)?;
        let for_modes = (count as f64).powf((bases.len() as f64).recip()) as usize;
        for (axis, basis) in bases.iter_mut().enumerate() {
            let (order, pieces) = (statement.order(axis), basis.pieces.len());
            let conditions = statement.conditions.iter().filter(|condition| condition.axis == axis).count();
            let least = order.max((conditions + for_modes).div_ceil(pieces));
            for piece in &mut basis.pieces {
                let usual = if piece.is_periodic() || order == 0 { 1 } else { 4 + order } + for_modes / pieces;
                *piece = piece.with_degree(options.degree.unwrap_or(piece.degree.max(usual)).max(least));
            }
        }
        if let Some(axis) = too_fine(&bases, 2) {
            let message = format!("the data need more coefficients along `{}` than the limit", problem.axes[axis].name);
            return Err(Diagnostic::new(message).at(problem.axes[axis].span));
        }
        let mut energy = statement.elliptic.take();
        if let Some(candidate) = &mut energy {
            match energy::orientation(&mut Level::new(&statement, &bases, FIRST_ACCURACY, 1, control)?, candidate)? {
                Some(sign) if sign < 0.0 => candidate.lagrangian.negate(),
                Some(_) => {}
                None => energy = None,
            }
        }
        let eigenvalue = problem.fields.iter().position(|field| field.kind == FieldKind::Eigenvalue);
        Ok(Self { statement, bases, energy, is_rough: !uncut.is_empty(), eigenvalue })
    }
}

/// The first axis with more than `multiple` times the most coefficients that refinement goes to.
pub fn too_fine(bases: &[Basis], multiple: usize) -> Option<usize> {
    bases.iter().position(|basis| basis.size() > multiple * LARGEST_SIZES[usize::from(bases.len() > 1)])
}

/// The solution with these fields, in orthonormal coefficients, and perhaps an eigenvalue in its declared place.
pub fn solution(lines: &[Rc<Line>], fields: &[Train], eigenvalue: Option<(FieldId, f64)>) -> Solution {
    // A mode's square has the integral 1, so each axis takes its share of the volume.
    let scale = |line: &Line| if eigenvalue.is_some() { line.basis.length().sqrt().recip() } else { 1.0 };
    let matrices: Vec<Matrix> = lines.iter().map(|line| scale(line) * &line.to_basis).collect();
    let mut fields: Vec<Tensor> = fields.iter().map(|train| train.map_axes(&matrices).into()).collect();
    if let Some((place, value)) = eigenvalue {
        fields.insert(place, Tensor::constant(value, lines.iter().map(|line| line.basis.one())));
    }
    Solution { windows: vec![State { bases: lines.iter().map(|line| line.basis.clone()).collect(), fields }] }
}
