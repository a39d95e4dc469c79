//! The objective along a ray: the way off a saddle, and the proof that it has no lower bound.

use super::Newton;
use super::minimum::FLAT;
use crate::diagnostic::Diagnostic;
use crate::tensor::Train;

/// Lengths double this often, which covers any units when there is no size to go by.
const DOUBLINGS: i32 = 200;
/// An objective this low is no physical quantity, and the next doubling may overflow.
const ABYSS: f64 = -1e100;

/// How the objective goes along a ray.
enum Ray {
    /// It falls to this value at this length, and then rises or stays level.
    Dips(f64, f64),
    Falls,
    Rises,
}

impl Newton<'_, '_> {
    /// Goes to the nearest minimum on either side along `direction`, if that is lower. A side with a minimum goes
    /// before one without.
    pub(super) fn descend_along(&mut self, direction: &[Train]) -> Result<bool, Diagnostic> {
        let size = self.fields.iter().map(Train::norm).fold(0.0, f64::max);
        let shortest = if size > 0.0 { size / 64.0 } else { 1e-30 };
        match [shortest, -shortest].map(|first| self.follow(direction, first)) {
            [Ray::Dips(value, _), Ray::Dips(other, length)] if other < value => self.advance(direction, length),
            [Ray::Dips(_, length), _] | [_, Ray::Dips(_, length)] => self.advance(direction, length),
            [Ray::Rises, Ray::Rises] => return Ok(false),
            _ => return Err(self.no_minimum("it falls without bound")),
        }
        Ok(true)
    }

    /// Fails if the objective falls for ever as the fields grow in their present shape.
    pub(super) fn refuse_runaway(&mut self) -> Result<(), Diagnostic> {
        let size = self.free.iter().map(Train::norm).fold(f64::MIN_POSITIVE, f64::max);
        let shape: Vec<Train> = self.free.iter().map(|free| free.clone().scaled(size.recip())).collect();
        match self.follow(&shape, size / 64.0) {
            Ray::Falls => Err(self.no_minimum("it falls without bound")),
            _ => Ok(()),
        }
    }

    pub(super) fn no_minimum(&self, cause: &str) -> Diagnostic {
        Diagnostic::new(format!("descent finds no minimum of the objective: {cause}"))
            .at(self.energy.span)
            .hint("a load may be past its limit, or a sign wrong; if a local minimum lies elsewhere, start near it with `guess`")
    }

    fn along(&self, direction: &[Train], length: f64) -> Vec<Train> {
        self.free.iter().zip(direction).map(|(from, way)| from.plus(&way.clone().scaled(length))).collect()
    }

    fn advance(&mut self, direction: &[Train], length: f64) {
        self.move_to(self.along(direction, length));
    }

    /// `direction` has about the size 1, and `first` is the first length to try.
    fn follow(&mut self, direction: &[Train], first: f64) -> Ray {
        let (start, control) = (self.value(&self.free.clone()), self.ansatz.control);
        let rounding = 1e3 * self.ansatz.assembly.accuracy.min(1e-9) * start.abs();
        let (mut last, mut least, mut ray) = (start, start, Ray::Rises);
        for doublings in (0..=DOUBLINGS).take_while(|_| !control.stopped()) {
            let length = first * 2f64.powi(doublings);
            let value = self.value(&self.along(direction, length));
            // The direction's own error has a curvature.
            let unseen = rounding + FLAT * self.curvature * length * length;
            if value > std::mem::replace(&mut last, value) + unseen {
                break;
            }
            if value < least - rounding
                && (value < ABYSS || (doublings == DOUBLINGS && value < 1.5 * least.min(-start.abs())))
            {
                return Ray::Falls;
            }
            if value < least - rounding && (value < start - unseen || least < start) {
                (least, ray) = (value, Ray::Dips(value, length));
            }
        }
        ray
    }
}
