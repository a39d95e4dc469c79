//! The part of a field that meets its conditions.

use super::Ansatz;
use super::frame::Frame;
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, FieldId};
use crate::form::train::forms::Condition;
use crate::linalg::{Matrix, multiply};
use crate::tensor::Train;
use std::rc::Rc;

/// Two conditions on the same thing conflict if they differ by this share of their size.
const CONFLICT: f64 = 1e-9;

impl Ansatz<'_> {
    /// Takes each axis's conditions in turn. Smooth lifts come first; they settle data that agree where faces meet.
    /// The least lifts then change as little as they can, which projects data that disagree.
    pub(super) fn lift(&mut self, field: FieldId, frames: &[Rc<Frame>]) -> Result<Option<Train>, Diagnostic> {
        let accuracy = self.assembly.accuracy;
        let mut targets: Vec<Vec<Option<Train>>> = Vec::new();
        for axis in 0..frames.len() {
            let conditions = self.conditions(field, axis).into_iter();
            let target = |each: &Condition| {
                let values = self.coefficients(&each.data).map_err(|fault| fault.at(each.span))?;
                // Data may kink or jump where the field does not.
                let spans = frames.iter().enumerate().filter(|(other, _)| *other != axis);
                let spans = spans.filter_map(|(other, frame)| Some((other, frame.conforming.as_ref()?)));
                let conform = |train: Train, (other, span): (AxisId, &Matrix)| {
                    train.map_axis(other, span.transpose()).map_axis(other, span.as_ref())
                };
                Ok(values.map(|values| spans.fold(values.scaled(-1.0), conform)))
            };
            targets.push(conditions.map(target).collect::<Result<_, Diagnostic>>()?);
        }
        let has_data = |axis: &AxisId| targets[*axis].iter().any(Option::is_some);
        let (driven, idle): (Vec<AxisId>, Vec<AxisId>) = (0..frames.len()).partition(has_data);
        if driven.is_empty() {
            return Ok(None);
        }
        // A faint flux beside a large offset may decide the solution, so each condition is kept to its own accuracy.
        let parts = driven.iter().flat_map(|&axis| {
            let size = move |(i, target): (usize, &Option<Train>)| {
                Some(target.as_ref()?.norm() * frames[axis].smooth_lift.col(i).norm_l2())
            };
            targets[axis].iter().enumerate().filter_map(size)
        });
        let (least, most) =
            parts.filter(|size| size.is_normal()).fold((f64::INFINITY, 0.0), |(a, b), size| (size.min(a), size.max(b)));
        let (loosest, accuracy) = (accuracy, (accuracy * (least / most).min(1.0)).max(super::ROUNDING));
        let impose = |lift: Train, axis: AxisId, lifts: &Matrix| {
            let size = lifts.nrows();
            let clearing = Matrix::identity(size, size) - multiply(lifts.as_ref(), frames[axis].conditions.transpose());
            let terms = targets[axis]
                .iter()
                .enumerate()
                .filter_map(|(i, target)| Some(target.clone()?.map_axis(axis, lifts.subcols(i, 1))));
            terms.fold(lift.map_axis(axis, clearing.as_ref()), |sum, term| sum.plus(&term))
        };
        // What is left of each condition on an axis, as a share of what a function of the lift's size could leave.
        let violations = |lift: &Train, axis: AxisId| -> Vec<f64> {
            let violation = |(i, target): (usize, &Option<Train>)| {
                let functional = frames[axis].conditions.subcols(i, 1);
                let value = lift.clone().map_axis(axis, functional.transpose());
                target.as_ref().map_or_else(|| value.norm(), |target| value.minus(target).norm()) / functional.norm_l2()
            };
            targets[axis].iter().enumerate().map(violation).collect()
        };
        let mut lift = self.zero();
        for &axis in &driven {
            lift = impose(lift, axis, &frames[axis].smooth_lift).rounded(accuracy);
        }
        let (smooth, size) = (lift.clone(), lift.norm());
        for &axis in &driven {
            if self.control.stopped() || violations(&lift, axis).iter().all(|&left| left <= 10.0 * accuracy * size) {
                continue;
            }
            lift = impose(lift, axis, &frames[axis].least_lift).rounded(accuracy);
            if let Some(which) =
                violations(&lift, axis).iter().position(|&left| left > CONFLICT.max(1e3 * loosest) * size)
            {
                let fault = Diagnostic::new("the problem has no solution: this condition conflicts with another");
                return Err(fault.at(self.conditions(field, axis)[which].span));
            }
        }
        let lift = idle.iter().fold(lift, |lift, &axis| impose(lift, axis, &frames[axis].least_lift));
        self.disagreement = self.disagreement.max(lift.minus(&smooth).norm() / size.min(least));
        Ok(Some(lift))
    }
}
