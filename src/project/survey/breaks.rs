//! The places on each axis where the data or the conditions call for a cut.

use super::gather::{Switch, SwitchKind};
use super::uncut::{Straddle, straddle};
use crate::diagnostic::Diagnostic;
use crate::expr::AxisId;
use crate::problem::Problem;
use crate::project::curve::{Curve, Datum};
use crate::project::probe::Anchors;
use crate::rewrite::Interval;

/// The most jumps and kinks on one axis.
const BREAK_LIMIT: usize = 2000;

pub(super) struct Breaks<'a> {
    problem: &'a Problem,
    /// For each axis, ascending and inside the box.
    pub places: Vec<Vec<f64>>,
}

impl<'a> Breaks<'a> {
    /// Starts with the conditions inside the box.
    pub fn new(problem: &'a Problem) -> Self {
        let mut breaks = Self { problem, places: vec![Vec::new(); problem.axes.len()] };
        for at in problem.equations.iter().map(|equation| &equation.at) {
            // A value pinned at one point only fixes a constant, which is not worth losing a periodic basis for.
            let held = at.iter().filter(|held| at.len() == 1 || !problem.axes[held.0].periodic);
            held.for_each(|&(axis, place)| breaks.add(axis, place));
        }
        breaks
    }

    pub fn add(&mut self, axis: AxisId, place: f64) {
        let (range, places) = (&self.problem.axes[axis], &mut self.places[axis]);
        let index = places.partition_point(|&other| other < place);
        let below = index.checked_sub(1).map_or(range.low, |index| places[index]);
        let above = places.get(index).copied().unwrap_or(range.high);
        if (place - below).min(above - place) > 0.5 * range.resolution() {
            places.insert(index, place);
        }
    }

    /// Cuts where a test switches. Returns the crossings that no cut can follow.
    pub fn add_switch(&mut self, test: &Datum, switch: &Switch) -> Result<Vec<Straddle>, Diagnostic> {
        if switch.kind == SwitchKind::Delta {
            self.refuse_delta_on_face(test)?;
        }
        let level = |value: f64| switch.kind.level(value);
        let crossings = |axis: AxisId, point: &[f64]| {
            let curve = Curve::new(test, axis, point.to_vec());
            let differs = |cell: Interval| level(curve.value(cell.low)) != level(curve.value(cell.high));
            let may_differ = |bounds: Interval| level(bounds.low) != level(bounds.high);
            curve
                .locate(|cell| may_differ(curve.bound(cell)) || differs(cell), differs)
                .ok_or_else(|| too_many(test, axis))
        };
        let mut oblique = Vec::new();
        for point in Anchors::of(test, Some(&level)).points {
            // A crossing is aligned if it stays put when the line moves a little.
            let moved = point.iter().zip(&self.problem.axes).enumerate();
            let moved =
                moved.map(|(k, (x, axis))| x + 1e-6 * (axis.low.midpoint(axis.high) - x) * (1.0 + k as f64).sqrt());
            let moved: Vec<f64> = moved.collect();
            for &axis in &test.axes {
                let places = crossings(axis, &point)?;
                let beside = if test.axes.len() > 1 { crossings(axis, &moved)? } else { places.clone() };
                let near = self.problem.axes[axis].resolution();
                for place in places {
                    if beside.iter().any(|other| (other - place).abs() <= near) {
                        self.add(axis, place);
                    } else {
                        oblique.push(straddle(self.problem, &point, axis, place));
                    }
                }
                if self.places[axis].len() > BREAK_LIMIT {
                    return Err(too_many(test, axis));
                }
            }
        }
        Ok(oblique)
    }

    fn refuse_delta_on_face(&self, test: &Datum) -> Result<(), Diagnostic> {
        for (&id, axis) in test.axes.iter().map(|id| (id, &self.problem.axes[*id])) {
            let curve = Curve::new(test, id, vec![0.0; self.problem.axes.len()]);
            let sits_at =
                |end: f64| curve.bound(Interval::new(end - axis.resolution(), end + axis.resolution())).contains(0.0);
            if sits_at(axis.low) || sits_at(axis.high) {
                let fault = Diagnostic::new(format!("this `delta` sits on an end of `{}`", axis.name));
                return Err(fault.hint(match axis.periodic {
                    true => "shift the range of the periodic axis, so that the load lies inside it",
                    false => "give a load on a face as a condition there",
                }));
            }
        }
        Ok(())
    }
}

fn too_many(test: &Datum, axis: AxisId) -> Diagnostic {
    let name = &test.problem.axes[axis].name;
    Diagnostic::new(format!("the data jump or kink at more than {BREAK_LIMIT} places along `{name}`"))
}
