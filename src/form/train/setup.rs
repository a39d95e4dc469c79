//! What every level shares: the forms, the first bases, and the way back to a solution.

use super::ansatz::Ansatz;
use super::energy;
use super::forms::{Energy, Forms};
use crate::basis::{Basis, Piece};
use crate::diagnostic::Diagnostic;
use crate::expr::{Expr, FieldId, Node};
use crate::form::{Optimizer, Options};
use crate::linalg::Matrix;
use crate::loss::train::Line;
use crate::model::{Solution, State};
use crate::policy::Control;
use crate::project::Survey;
use crate::statement::Statement;
use crate::tensor::{Tensor, Train};
use std::rc::Rc;

/// The first level's accuracy.
pub const FIRST_ACCURACY: f64 = 1e-3;
/// The most coefficients along an axis: of a problem with one axis, and of any other.
const LARGEST_SIZES: [usize; 2] = [1500, 450];
const LARGEST_MODES: usize = 200;
/// Data that disagree by less than this share start smoothly enough.
const DISAGREEMENT: f64 = 1e-3;
/// Pieces shrink by this factor towards a rough start, and begin at this degree.
const GRADING: (f64, usize) = (8.0, 5);

pub struct Setup<'a> {
    pub statement: Forms<'a>,
    pub bases: Vec<Basis>,
    /// The energy whose gradient the equations are, if they are symmetric.
    pub energy: Option<Energy>,
    /// Some data jump or kink where no cut can follow.
    pub is_rough: bool,
    /// Diffusion starts from data that kink or disagree with the faces, so no resolution has a small residual.
    pub has_rough_start: bool,
    pub eigenvalue: Option<FieldId>,
}

impl<'a> Setup<'a> {
    pub fn new(shared: &'a Statement<'a>, options: &Options, control: &Control) -> Result<Self, Diagnostic> {
        let count = options.modes.unwrap_or(1);
        if !(1..=LARGEST_MODES).contains(&count) {
            return Err(Diagnostic::new(format!("the number of modes must be from 1 to {LARGEST_MODES}")));
        }
        if options.optimizer.is_some_and(|optimizer| optimizer != Optimizer::Newton) {
            let hint = "`minimize`, `eigenvalue` and `--form train` use `--optimizer newton`";
            return Err(Diagnostic::new("this optimizer is not supported with shared factors").hint(hint));
        }
        let (problem, Survey { bases, breaks, uncut, quadratic, .. }) = (shared.problem, &shared.survey);
        let mut bases = bases.clone();
        quadratic.iter().for_each(|&axis| bases[axis] = bases[axis].pieces[0].with_degree(1).into());
        if let Some((objective, _)) = problem.objective {
            // A value inside the box acts as a force there, which makes a kink.
            let roots: Vec<Expr> =
                problem.equations.iter().map(|equation| equation.residual).chain([objective]).collect();
            for part in problem.graph.reachable(&roots) {
                if let Node::At(_, axis, place) = problem.graph[part] {
                    cut(&mut bases[axis], place.0, problem.axes[axis].resolution());
                }
            }
        }
        let mut statement = Forms::new(shared)?;
        let for_modes = (count as f64).powf((bases.len() as f64).recip()) as usize;
        for (axis, basis) in bases.iter_mut().enumerate() {
            let (order, pieces) = (statement.order(axis), basis.pieces.len());
            let conditions = statement.conditions.iter().filter(|condition| condition.axis == axis).count();
            let least = order.max((conditions + for_modes).div_ceil(pieces));
            for piece in &mut basis.pieces {
                let usual = if order == 0 {
                    0
                } else if piece.is_periodic() {
                    1
                } else {
                    4 + order
                } + for_modes / pieces;
                *piece = piece.with_degree(options.degree.unwrap_or(piece.degree.max(usual)).max(least));
            }
        }
        if let Some(axis) = too_fine(&bases, 2) {
            let message = format!("the data need more coefficients along `{}` than the limit", problem.axes[axis].name);
            return Err(Diagnostic::new(message).at(problem.axes[axis].span));
        }
        let mut has_rough_start = false;
        if let Some((time, origin)) = shared.origin().filter(|_| statement.is_parabolic && options.degree.is_none()) {
            let kinks = (0..breaks.len()).any(|axis| axis != time && !breaks[axis].is_empty());
            has_rough_start =
                kinks || Ansatz::new(&statement, &bases, FIRST_ACCURACY, 1, control)?.disagreement > DISAGREEMENT;
            if has_rough_start {
                grade(&mut bases[time], origin, options.tolerance(problem));
            }
        }
        let mut energy = statement.elliptic.take();
        if let Some(candidate) = &mut energy {
            match energy::orientation(&mut Ansatz::new(&statement, &bases, FIRST_ACCURACY, 1, control)?, candidate)? {
                Some(sign) if sign < 0.0 => candidate.lagrangian.negate(),
                Some(_) => {}
                None => energy = None,
            }
        }
        Ok(Self {
            statement,
            bases,
            energy,
            is_rough: !uncut.is_empty(),
            has_rough_start,
            eigenvalue: problem.eigenvalue(),
        })
    }
}

/// Cuts a basis at a place, unless it has a cut or an end within `gap` of it.
pub fn cut(basis: &mut Basis, place: f64, gap: f64) {
    let index = basis.locate(place);
    let Piece { low, high, degree, .. } = basis.pieces[index];
    if low + gap < place && place < high - gap {
        basis.pieces.splice(index..=index, [Piece::arc(low, place, degree), Piece::arc(place, high, degree)]);
    }
}

/// Cuts ever shorter pieces towards an end. What is unresolved in the last is about the 3/4 power of its share.
fn grade(basis: &mut Basis, end: f64, tolerance: f64) {
    let (factor, degree) = GRADING;
    let first = basis.pieces[basis.locate(end)];
    let far = first.low + first.high - end;
    for ansatz in 1..=(1.0 - tolerance.log(factor) * 4.0 / 3.0).min(8.0) as i32 {
        cut(basis, end + (far - end) / factor.powi(ansatz), 0.0);
        let index = basis.locate(end);
        basis.pieces[index] = basis.pieces[index].with_degree(degree);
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
