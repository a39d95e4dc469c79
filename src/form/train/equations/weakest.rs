//! The function that the linearised equations shrink most, by sweeps of low rank.

use super::{JACOBIAN_ACCURACY, Linearization};
use crate::form::train::ansatz::{self, Ansatz};
use crate::form::train::forms::Equation;
use crate::form::train::setup;
use crate::form::train::sweep::{Sweeper, Tolerances};
use crate::linalg::Extremes;
use crate::loss::train::Block;
use crate::policy::Weakest;
use crate::policy::uniqueness::SUSPICIOUS;
use crate::symbol;
use crate::tensor::Train;

/// The sweeps square the operator, so they cannot tell a singular value under this from zero.
const NULL: f64 = 1e-8;
const SWEEPS: usize = 30;
const LARGEST_RANK: usize = 12;
/// With parameters many functions are nearly as weak as the weakest, and the residual may have a share in each.
const SHARE_SAFETY: f64 = 10.0;
/// The data's margin of accuracy, with that of the aim, covers growth up to this.
const SLIGHT_GROWTH: f64 = 100.0;

/// `residual` is the one that the solver left at these fields. Its share is dear, and not measured if all of it would
/// make an error that is `harmless`.
pub fn weakest(
    ansatz: &mut Ansatz,
    equations: &[Equation],
    (fields, residual): (&[Train], f64),
    harmless: f64,
    evaluations: &mut usize,
) -> Option<Weakest> {
    let mut linear = Linearization::new(ansatz, equations, fields, JACOBIAN_ACCURACY / 10.0).ok()?;
    linear
        .blocks
        .iter_mut()
        .flat_map(|block| &mut block.parts)
        .for_each(|part| part.operator.scale(linear.sizes[part.field]));
    let (mut goal, origin) = (Tolerances::new(fields.len(), 1e-2, 1, ansatz.control), ansatz.statement.shared.origin());
    // One axis has no order of visits, and no rank to round.
    let origin = origin.filter(|_| ansatz.assembly.lines.len() > 1);
    let mut starts = vec![Sweeper::new(linear.blocks.clone(), &[ansatz.probes()], true, ansatz.control)];
    // Sweeps that begin in time follow the waves that they are given. These begin in space, and so pick the fastest.
    if let Some((time, origin)) = origin {
        let span = ansatz.assembly.lines[time].basis.length();
        let growing = ansatz.shaped_probes(time, |t| NULL.powf(1.0 - (t - origin).abs() / span));
        let sweeper = starts.push_mut(Sweeper::new(linear.blocks.clone(), &[growing], true, ansatz.control));
        (time > 0).then(|| sweeper.walk(ansatz.assembly.lines.len() - 1));
    }
    let swept = starts.into_iter().map(|mut sweeper| (sweeper.sweep(&goal), sweeper));
    let (first, mut sweeper) = swept.argmin(|(pass, _)| pass.misfit)?;
    let (mut least, mut is_settled) = (f64::INFINITY, false);
    for sweep in 0..SWEEPS {
        let pass = if sweep == 0 { first } else { sweeper.sweep(&goal) };
        let last = std::mem::replace(&mut least, pass.misfit);
        if ansatz.control.stopped() {
            return None;
        }
        if least < 1e-4 * NULL || (least > 0.7 * last && (sweep > 2 || least > 1e-2)) {
            is_settled = pass.discarded == 0.0 && ansatz.assembly.exact;
            break;
        }
        // What truncation drops is rough, so it must be far below the singular value.
        goal.accuracy = (1e-3 * least * least.min(1.0)).clamp(1e-14, 1e-2);
        goal.largest_rank = (goal.largest_rank + 1).min(LARGEST_RANK);
    }
    *evaluations += sweeper.evaluations;
    let (function, mut share, scale) =
        (sweeper.fields(0), None, linear.scale(fields) * residual.max(f64::MIN_POSITIVE));
    if residual < harmless * least {
        share = Some(1.0);
    // A rounded Jacobian, or a truncated function, blurs a small singular value's share.
    } else if is_settled || least * SUSPICIOUS > 1.0 {
        let residuals = super::residuals(ansatz, equations, fields).ok()?;
        linear.complete(ansatz, &residuals, None);
        let overlap = |block: &Block| Some(block.known.as_ref()?.dot(&block.apply(&function)?));
        share =
            Some((SHARE_SAFETY * linear.blocks.iter().filter_map(overlap).sum::<f64>().abs() / least / scale).min(1.0));
    }
    // A seed that the rounding of the data has dropped is in no residual.
    let solution = || setup::solution(&ansatz.assembly.lines, fields, None);
    let grows = |origin| !symbol::growing_waves(ansatz.statement.shared.problem, origin, &solution()).is_empty();
    if least * SLIGHT_GROWTH < 1.0 && origin.is_some_and(grows) {
        let lifts = ansatz.lifted();
        let data =
            linear.misfit(&super::norms(&super::residuals(ansatz, equations, &lifts).ok()?)).max(linear.scale(&lifts));
        share = Some(share.unwrap_or(1.0).max(ansatz.assembly.accuracy * data.min(linear.scale(fields)) / scale));
    }
    Some(Weakest { amplification: least.recip(), is_null: least < NULL, share, field: ansatz::largest(&function) })
}
