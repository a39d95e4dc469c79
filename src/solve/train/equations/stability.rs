//! Whether equations determine their fields: the function that their linearisation shrinks most.

use super::{JACOBIAN_ACCURACY, Linearization};
use crate::basis::{Basis, Piece};
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, FieldId};
use crate::problem::Problem;
use crate::solve::train::level::{self, Found, Level};
use crate::solve::train::statement::Equation;
use crate::solve::train::sweep::{Goal, Sweeper};
use crate::tensor::Train;

/// Operators shrink a function of their null space to below this share of a smooth one.
const SINGULAR: f64 = 1e-8;
/// Nearly singular ones go below this. Hard but well-posed problems stay above 7e-4.
const NEARLY_SINGULAR: f64 = 1e-4;
const SWEEPS: usize = 30;
const LARGEST_RANK: usize = 12;
/// The degree along an axis that may lack a condition, and for a first derivative the cuts towards each end.
const FINE_DEGREE: usize = 32;
const GRADED_DEGREE: usize = 14;
const GRADING: [f64; 3] = [1.0 / 512.0, 1.0 / 64.0, 1.0 / 8.0];

/// The factor by which the relative residual must be multiplied to bound the error, or 0 if the equations are far
/// from singular. It is an error if they do not determine a field.
pub fn sensitivity(
    level: &mut Level,
    problem: &Problem,
    equations: &[Equation],
    found: &Found,
) -> Result<f64, Diagnostic> {
    // What a missing condition leaves free may be a thin layer, which the solution itself does not need resolved.
    let lacking: Vec<AxisId> =
        (0..problem.axes.len()).filter(|&axis| may_lack_conditions(level, problem, axis)).collect();
    let (factor, field) = if lacking.is_empty() {
        least_factor(level, equations, &found.modes[0])?
    } else {
        let mut bases: Vec<Basis> = level.assembly.lines.iter().map(|line| line.basis.clone()).collect();
        lacking.iter().for_each(|&axis| bases[axis] = for_layers(&bases[axis], level.statement.order(axis)));
        let mut fine = Level::new(level.statement, &bases, level.accuracy.max(1e-6), LARGEST_RANK, level.control)?;
        let fields = fine.transferred(&level.assembly.lines, &found.modes[0]);
        least_factor(&mut fine, equations, &fields)?
    };
    // Fast growth from complete conditions looks singular too.
    let grows =
        lacking.is_empty() && problem.time().is_some_and(|time| level.statement.formulation.orders[field][time] > 0);
    let is_unsettled = found.change > 1e-2 && !level.statement.is_linear();
    match factor {
        _ if level.control.stopped() => Ok(f64::INFINITY),
        SINGULAR.. => Ok(if factor < NEARLY_SINGULAR { factor.recip() } else { 0.0 }),
        _ if grows || is_unsettled => Ok(f64::INFINITY),
        _ => Err(level.statement.undetermined(field)),
    }
}

/// Whether an axis has fewer conditions than derivatives. A system or a singular coefficient may need fewer.
fn may_lack_conditions(level: &Level, problem: &Problem, axis: AxisId) -> bool {
    let conditions = problem.equations.iter().filter(|equation| matches!(equation.at[..], [(held, _)] if held == axis));
    let derivatives: usize = level.statement.formulation.orders.iter().map(|orders| orders[axis]).sum();
    !problem.axes[axis].periodic && conditions.count() < derivatives
}

fn for_layers(basis: &Basis, order: usize) -> Basis {
    let mut cuts: Vec<f64> = basis.pieces.iter().map(|piece| piece.low).chain([basis.high()]).collect();
    if order == 1 {
        let (first, last) = (basis.pieces[0], basis.pieces[basis.pieces.len() - 1]);
        cuts.extend(GRADING.iter().flat_map(|share| [first.global(2.0 * share - 1.0), last.global(1.0 - 2.0 * share)]));
        cuts.sort_by(f64::total_cmp);
    }
    let degree = if cuts.len() > 3 { GRADED_DEGREE } else { FINE_DEGREE };
    Basis { pieces: cuts.windows(2).map(|ends| Piece::arc(ends[0], ends[1], degree)).collect() }
}

/// The least singular value of the scaled Jacobian, and the field that has most of its vector.
fn least_factor(level: &mut Level, equations: &[Equation], fields: &[Train]) -> Result<(f64, FieldId), Diagnostic> {
    level.assembly.set_fields(fields.to_vec());
    let Linearization { mut blocks, units, .. } = Linearization::new(level, equations, JACOBIAN_ACCURACY / 10.0)?;
    blocks.iter_mut().flat_map(|block| &mut block.parts).for_each(|part| part.operator.scale(units[part.field]));
    let mut sweeper = Sweeper::new(blocks, &[level.probes()], true, level.control);
    let mut goal = Goal::new(units.len(), 1e-2, 1, level.control);
    let mut factor = f64::INFINITY;
    for sweep in (0..SWEEPS).take_while(|_| !level.control.stopped()) {
        let last = std::mem::replace(&mut factor, sweeper.sweep(&goal).misfit);
        if factor < SINGULAR || (factor > 0.7 * last && (sweep > 2 || factor > 1e-2)) {
            break;
        }
        (goal.accuracy, goal.largest_rank) = ((factor * 1e-3).min(1e-2), (goal.largest_rank + 1).min(LARGEST_RANK));
    }
    level.evaluations += sweeper.evaluations;
    Ok((factor, level::largest(&sweeper.fields(0))))
}
