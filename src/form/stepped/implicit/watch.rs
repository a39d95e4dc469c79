//! What happens inside a step and may not show at its ends: a switch that turns, or a narrow peak in a function of a field.

use super::dynamics::Dynamics;
use super::start::{State, point};
use super::system::Sharp;
use crate::expr::Function;
use crate::integrate::{History, Point};
use crate::program::Op;
use crate::project::peaks::{Aim, FLAT_BEYOND, Feature, Zone};
use crate::rewrite::Interval;

/// Halving a step this often finds a time to rounding error.
const HALVINGS: usize = 52;
/// An exponential of less is zero.
const UNDERFLOW: f64 = -745.0;
/// The change in a blend over which its interpolant is good to about a millionth.
const BLEND_STEP: f64 = 1e-3;
/// Two nodes from its top, a parabola has fallen on one side by at least a third of what it has on the other.
const PROMINENCE: f64 = 0.1;
/// A sine strays from its parabola by this share over about a fifth of its period.
const STRAY: f64 = 0.02;
/// Two choices at one node that turn within this share of a step are the same one.
const TOGETHER: f64 = 1e-3;

/// The tests and arguments at the start, the middle and the end of a step.
pub type Course = [Vec<Vec<f64>>; 3];

/// How each switch has fared since it last turned.
#[derive(Clone)]
pub struct Switch {
    /// The largest size of its test.
    reach: f64,
    /// Rounding may leave a test this far on the wrong side at a start.
    overlap: f64,
}

impl Switch {
    pub const NEW: Self = Self { reach: f64::INFINITY, overlap: 0.0 };
}

/// The parabola through three values: where it turns, in steps before the end, and its value there.
fn vertex([first, middle, last]: [f64; 3]) -> Option<(f64, f64)> {
    let (slope, bend) = ((last - first) / 2.0, first - 2.0 * middle + last);
    let place = -slope / bend;
    (place.abs() < 1.0).then_some(((place - 1.0) / 2.0, middle + slope * place / 2.0))
}

/// Whether a function is sharp between the outer two of three values of its argument, and flat at both.
fn is_hidden(&Sharp { feature: Feature { aim, zone, .. }, may_vanish, .. }: &Sharp, values: [f64; 3]) -> bool {
    // Most values only rise or fall, well away from their aim.
    let (rise, next) = (values[1] - values[0], values[2] - values[1]);
    let crosses = matches!(aim, Aim::Near(goal) if (values[0] - goal) * (values[2] - goal) < 0.0);
    if !crosses && (3.0 * rise - next) * (3.0 * next - rise) >= 0.0 {
        return false;
    }
    let inner = vertex(values).map_or(values[1], |(_, value)| value);
    let [low, high] = [f64::min, f64::max].map(|pick| values.into_iter().fold(inner, pick));
    let (top, ends) = (aim.bound(Interval::new(low, high)), aim.height(values[0]).max(aim.height(values[2])));
    match zone {
        // A pole shows by itself.
        Zone::Share(_) if top == 0.0 => !may_vanish,
        // From afar the parabola only roughly finds the top.
        Zone::Within(_) if top < UNDERFLOW.min(ends / 2.0) => false,
        // It is no mere graze.
        Zone::Above(level) => ends < level && top - level > 0.1 * (level - ends),
        _ => top - ends > (top - zone.level(top)) / FLAT_BEYOND,
    }
}

/// The same for nodes, which may be far from evenly spaced: a parabola through a steep front has a false top.
fn is_peak(sharp: &Sharp, values: [f64; 3]) -> bool {
    let [first, middle, last] = values.map(|value| sharp.feature.aim.height(value));
    middle - first.max(last) > PROMINENCE * (middle - first.min(last)) && is_hidden(sharp, values)
}

impl Dynamics<'_> {
    pub fn is_watching(&self) -> bool {
        self.system.switches.len() + self.system.features.len() > 0
    }

    fn watched_at(&mut self, history: &History, steps: f64) -> Vec<Vec<f64>> {
        self.watched(point(history.time + steps * history.step, &history.at(steps)))
    }

    pub fn course(&mut self, history: &History) -> Course {
        [-1.0, -0.5, 0.0].map(|steps| self.watched_at(history, steps))
    }

    /// Whether the step passed over a peak, or over the whole band between two choices, at some node.
    pub fn has_skipped(&self, course: &Course) -> bool {
        // No error estimate sees the blend of a switch that slides, so a step that ends a slide must be short.
        let is_coarse = |(index, settings): (usize, &[f64])| {
            let [first, middle, last] = course.each_ref().map(|tests| settings[1] * tests[index][0]);
            middle.abs().max(last.abs()) > 0.5 && (last - first).abs().max((middle - first).abs()) > BLEND_STEP
        };
        if self.settings.chunks_exact(2).enumerate().any(is_coarse) {
            return true;
        }
        let (first, mut turns) = (self.system.switches.len(), Vec::<(usize, usize, f64)>::new());
        for (index, sharp @ Sharp { feature, .. }) in self.system.features.iter().enumerate() {
            let count = course[0][first + index].len();
            for (node, values) in (0..count).map(|node| (node, course.each_ref().map(|it| it[first + index][node]))) {
                if is_hidden(sharp, values) {
                    return true;
                }
                let turn =
                    (feature.aim == Aim::Highest && feature.zone == Zone::Above(0.0) && values[0] * values[2] < 0.0)
                        .then(|| (count, node, values[0] / (values[0] - values[2])));
                turns.extend(turn);
            }
        }
        turns.sort_by_key(|&(count, node, _)| (count, node));
        turns
            .windows(2)
            .any(|pair| (pair[0].0, pair[0].1) == (pair[1].0, pair[1].1) && (pair[0].2 - pair[1].2).abs() > TOGETHER)
    }

    /// Whether the test of a switch has a wave or a table in it, and strays from its parabola within the step.
    pub fn wavers(&mut self, history: &History, course: &Course) -> bool {
        let is_wavy =
            |op: &Op| matches!(op, Op::Call(Function::Sin | Function::Cos | Function::Tan, _) | Op::Lookup { .. });
        let switches = self.system.switches.iter().enumerate().filter(|(index, _)| self.settings[2 * index + 1] == 0.0);
        let wavy =
            Vec::from_iter(switches.filter(|(_, (test, _))| test.kernel.ops().iter().any(is_wavy)).map(|it| it.0));
        // At two places that no period shares with the ends.
        [-0.618, 0.447].into_iter().filter(|_| !wavy.is_empty()).any(|place: f64| {
            let tests = self.watched_at(history, (place - 1.0) / 2.0);
            wavy.iter().any(|&index| {
                let [first, middle, last] = course.each_ref().map(|tests| tests[index][0]);
                let parabola = middle + place * (last - first + place * (first - 2.0 * middle + last)) / 2.0;
                (tests[index][0] - parabola).abs() > STRAY * first.abs().max(middle.abs()).max(last.abs())
            })
        })
    }

    /// Along each direction, the nodes at a peak that has fallen off within one of these numbers of nodes on both sides.
    pub fn peaks(&mut self, at: Point, reaches: &[usize]) -> [Vec<usize>; 2] {
        let (system, mut nodes) = (self.system, [Vec::new(), Vec::new()]);
        let watched = if system.features.iter().any(|sharp| sharp.needs_nodes) { self.watched(at) } else { Vec::new() };
        for (sharp, values) in
            system.features.iter().zip(watched.iter().skip(system.switches.len())).filter(|it| it.0.needs_nodes)
        {
            let mut stride = 1;
            for direction in (0..2).filter(|&direction| sharp.argument.free[direction]) {
                let count = self.mesh().bases[system.axes[direction]].size();
                for (line, &reach) in (0..values.len())
                    .filter(|node| node / stride % count == 0)
                    .flat_map(|it| reaches.iter().map(move |reach| (it, reach)))
                {
                    let around = |node: usize| [node - reach, node, node + reach].map(|it| values[line + it * stride]);
                    nodes[direction]
                        .extend((reach..count.saturating_sub(reach)).filter(|&node| is_peak(sharp, around(node))));
                }
                stride *= count;
            }
        }
        nodes
    }

    /// The first switch whose test is not on its side.
    fn turned(&self, switches: &[Switch], tests: &[Vec<f64>]) -> Option<usize> {
        (0..switches.len()).find(|&index| {
            match (self.settings[2 * index], self.settings[2 * index + 1], tests[index][0]) {
                (0.0, 0.0, test) => test.abs() > 0.0,
                (0.0, gain, test) => (gain * test).abs() > 0.5 + switches[index].overlap * gain,
                (side, _, test) => side * test < -switches[index].overlap,
            }
        })
    }

    /// The first switch that turns in the last step, and just after when, in steps before its end.
    pub fn event(&mut self, switches: &mut [Switch], history: &History, course: &Course) -> Option<(usize, f64)> {
        let of = |index: usize| course.each_ref().map(|tests| tests[index][0]);
        let mut found =
            [(-0.5, 1), (0.0, 2)].into_iter().find_map(|(at, k)| Some((self.turned(switches, &course[k])?, at)));
        for (at, _) in (0..switches.len()).filter_map(|index| vertex(of(index))).collect::<Vec<_>>() {
            if found.is_none_or(|known| at < known.1) {
                let tests = self.watched_at(history, at);
                found = self.turned(switches, &tests).map(|index| (index, at)).or(found);
            }
        }
        let Some((mut index, mut after)) = found else {
            switches.iter_mut().enumerate().for_each(|(index, it)| it.reach = it.reach.max(of(index)[2].abs()));
            return None;
        };
        let mut before = -1.0;
        for _ in 0..HALVINGS {
            let middle = f64::midpoint(before, after);
            let tests = self.watched_at(history, middle);
            match self.turned(switches, &tests) {
                Some(earlier) => (index, after) = (earlier, middle),
                None => before = middle,
            }
        }
        Some((index, after))
    }

    /// Puts a switch on the side of its test. One that comes straight back is pushed from both sides, and so slides
    /// along its threshold, as in Filippov's solution.
    pub fn turn(&mut self, switch: &mut Switch, index: usize, state: &State) {
        let test = self.watched(point(0.0, state))[index][0];
        let mut blur = f64::MIN_POSITIVE;
        for _ in 0..4 {
            let mut moved = state.clone();
            for (variable, range) in self.discrete.mesh.ranges.iter().enumerate() {
                let change = self.allowed(variable).max(1e4 * f64::EPSILON * self.scale(variable));
                let change = if self.random.bool() { change } else { -change };
                moved[0][range.clone()].iter_mut().for_each(|value| *value += change);
            }
            blur = blur.max((self.watched(point(0.0, &moved))[index][0] - test).abs());
        }
        let slides = self.settings[2 * index] != 0.0 && switch.reach <= blur && blur > f64::MIN_POSITIVE;
        let settings = if slides { [0.0, blur.recip()] } else { [test.signum(), 0.0] };
        self.settings[2 * index..][..2].copy_from_slice(&settings);
        switch.reach = 0.0;
    }

    /// Notes how far each test is on the wrong side at a start.
    pub fn arm(&mut self, switches: &mut [Switch], state: &State) {
        let tests = if switches.is_empty() { Vec::new() } else { self.watched(point(0.0, state)) };
        for ((switch, test), settings) in switches.iter_mut().zip(tests).zip(self.settings.chunks_exact(2)) {
            switch.overlap = (-settings[0] * test[0]).max(0.0);
        }
    }
}
