//! The function that the linearised equations shrink most, by sweeps of low rank.

use super::{JACOBIAN_ACCURACY, Linearization};
use crate::form::train::forms::Equation;
use crate::form::train::level::{self, Level};
use crate::form::train::sweep::{Goal, Sweeper};
use crate::loss::train::Block;
use crate::policy::Weakest;
use crate::policy::uniqueness::SUSPICIOUS;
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
    let mut linear = Linearization::new(level, equations, fields, JACOBIAN_ACCURACY / 10.0).ok()?;
    linear
        .blocks
        .iter_mut()
        .flat_map(|block| &mut block.parts)
        .for_each(|part| part.operator.scale(linear.sizes[part.field]));
    let mut sweeper = Sweeper::new(linear.blocks.clone(), &[level.probes()], true, level.control);
    let mut goal = Goal::new(fields.len(), 1e-2, 1, level.control);
    let (mut least, mut is_settled) = (f64::INFINITY, false);
    for sweep in 0..SWEEPS {
        let pass = sweeper.sweep(&goal);
        let last = std::mem::replace(&mut least, pass.misfit);
        if level.control.stopped() {
            return None;
        }
        if least < 1e-4 * NULL || (least > 0.7 * last && (sweep > 2 || least > 1e-2)) {
            is_settled = pass.discarded == 0.0 && level.assembly.exact;
            break;
        }
        // What truncation drops is rough, so it must be far below the singular value.
        goal.accuracy = (1e-3 * least * least.min(1.0)).clamp(1e-14, 1e-2);
        goal.largest_rank = (goal.largest_rank + 1).min(LARGEST_RANK);
    }
    *evaluations += sweeper.evaluations;
    let (function, mut share) = (sweeper.fields(0), 1.0);
    if is_settled && least * SUSPICIOUS < 1.0 {
        let residuals = super::residuals(level, equations, fields).ok()?;
        linear.complete(level, &residuals, None);
        let overlap = |block: &Block| Some(block.known.as_ref()?.dot(&block.apply(&function)?));
        share = linear.blocks.iter().filter_map(overlap).sum::<f64>().abs()
            / least
            / linear.misfit(&super::norms(&residuals));
    }
    Some(Weakest {
        amplification: least.recip(),
        is_null: least < NULL,
        share: share.min(1.0),
        field: level::largest(&function),
    })
}
