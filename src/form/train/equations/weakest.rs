//! The function that the linearised equations shrink most, by sweeps of low rank.

use super::{JACOBIAN_ACCURACY, Linearization};
use crate::form::train::forms::Equation;
use crate::form::train::level::{self, Level};
use crate::form::train::sweep::{Goal, Sweeper};
use crate::policy::Weakest;
use crate::tensor::Train;

/// The sweeps square the operator, so they cannot tell a singular value under this from zero.
const NULL: f64 = 1e-8;
const SWEEPS: usize = 30;
const LARGEST_RANK: usize = 12;

pub fn weakest(
    level: &mut Level,
    equations: &[Equation],
    fields: &[Train],
    evaluations: &mut usize,
) -> Option<Weakest> {
    let Linearization { mut blocks, sizes, .. } =
        Linearization::new(level, equations, fields, JACOBIAN_ACCURACY / 10.0).ok()?;
    blocks.iter_mut().flat_map(|block| &mut block.parts).for_each(|part| part.operator.scale(sizes[part.field]));
    let mut sweeper = Sweeper::new(blocks, &[level.probes()], true, level.control);
    let mut goal = Goal::new(sizes.len(), 1e-2, 1, level.control);
    let mut least = f64::INFINITY;
    for sweep in 0..SWEEPS {
        let last = std::mem::replace(&mut least, sweeper.sweep(&goal).misfit);
        if level.control.stopped() {
            return None;
        }
        if least < 1e-4 * NULL || (least > 0.7 * last && (sweep > 2 || least > 1e-2)) {
            break;
        }
        (goal.accuracy, goal.largest_rank) = ((least * 1e-3).min(1e-2), (goal.largest_rank + 1).min(LARGEST_RANK));
    }
    *evaluations += sweeper.evaluations;
    Some(Weakest { amplification: least.recip(), is_null: least < NULL, field: level::largest(&sweeper.fields(0)) })
}
