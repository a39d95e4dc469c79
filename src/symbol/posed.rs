//! One rule for every ill-posed problem: a short wave that grows without bound towards a face needs a condition there.
//!
//! Along time this is Petrovskii's condition, and along space the count that precedes Lopatinskii's and Hersh's.
//! A problem that only lacks a condition is left to the solvers: this refuses those whose conditions are misplaced.

use super::ball::Ball;
use super::cause::Fault;
use super::conditions::{self, Condition, Conditions};
use super::frozen::{self, Frozen};
use super::system::{self, Block, System, Term};
use super::{mean, state, waves};
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Expr, Graph};
use crate::model::Solution;
use crate::problem::Problem;
use crate::rewrite::Interval;
use num_complex::Complex64;
use std::f64::consts::PI;

/// Varying coefficients are frozen at from the first to the second of these many points, as far as [`WORK`] allows.
const POINTS: [usize; 2] = [2, 16];
/// Products of coefficients for one face: about a millisecond.
const WORK: usize = 1 << 17;

/// Refuses a problem that is proved to be ill-posed. Without a solution it goes by the data and the initial values.
/// With one, and its estimate of the relative error, it judges the coefficients that depend on the fields.
pub fn check(problem: &Problem, solved: Option<(&Solution, f64)>) -> Result<(), Diagnostic> {
    // An objective stands in for conditions.
    if problem.axes.len() < 2 || problem.objective.is_some() {
        return Ok(());
    }
    let mut graph = problem.graph.clone();
    let mut systems = system::systems(&mut graph, problem, 2);
    let is_due = |block: &Block| solved.is_none() || block.terms.iter().any(|term| graph.has_field(term.coefficient));
    systems.retain(|system| system.parts.iter().any(is_due));
    if systems.is_empty() {
        return Ok(());
    }
    let all = &Conditions::new(problem);
    for block in systems.iter().flat_map(|system| &system.parts).filter(|_| solved.is_none()) {
        mean::check(&mut graph, problem, all, block)?;
    }
    let mut run = |block: &Block| {
        let (conditions, orders) = (all.of_block(problem, block), block.orders(problem.axes.len()));
        Trial { problem, graph: &mut graph, solved, all, block, conditions, orders }.run()
    };
    for System { parts, whole } in &systems {
        // However weak their coupling is, one part's surplus condition may stand in for another's.
        if let Err(fault) = parts.iter().try_for_each(&mut run)
            && whole.as_ref().is_none_or(|whole| run(whole).is_err())
        {
            return Err(fault);
        }
    }
    Ok(())
}

/// One block under test.
struct Trial<'a> {
    problem: &'a Problem,
    graph: &'a mut Graph,
    solved: Option<(&'a Solution, f64)>,
    all: &'a Conditions,
    block: &'a Block,
    /// By axis.
    conditions: Vec<Vec<Condition>>,
    orders: Vec<usize>,
}

/// Waves that grow along an axis towards one of its ends.
#[derive(Clone, Copy)]
pub struct Test {
    pub axis: AxisId,
    /// 1 for the high end and -1 for the low.
    pub sign: f64,
    pub end: f64,
    /// The axis of time and its sense, if the waves grow in time instead of oscillating. These are what flows in.
    pub time: Option<(AxisId, f64)>,
}

impl Trial<'_> {
    fn run(&mut self) -> Result<(), Diagnostic> {
        let (problem, clock) = (self.problem, self.problem.time());
        let bounded = |axis: &AxisId| self.orders[*axis] > 0 && !problem.axes[*axis].periodic;
        let mut axes: Vec<AxisId> = (0..problem.axes.len()).filter(bounded).collect();
        axes.sort_by_key(|&axis| Some(axis) != clock);
        // Along another axis than time, a varying flow may turn back.
        let is_constant = self.block.terms.iter().all(|term| term.jet.orders.is_empty() || self.number(term).is_some());
        let time = axes.iter().filter(|&&axis| is_constant || Some(axis) == clock).find_map(|&axis| {
            let start = conditions::start(problem, &self.conditions[axis])?;
            Some((axis, if start == problem.axes[axis].low { 1.0 } else { -1.0 }))
        });
        // What flows in means nothing until time itself has passed.
        axes.sort_by_key(|&axis| Some(axis) != time.map(|(time, _)| time).or(clock));
        // Readings may stand in for the values on a bare face.
        axes.retain(|&axis| problem.observations.is_empty() || Some(axis) == clock);
        for axis in axes {
            for (sign, end) in [(1.0, problem.axes[axis].high), (-1.0, problem.axes[axis].low)] {
                let test = Test { axis, sign, end, time: time.filter(|(time, _)| *time != axis) };
                let plain = self.conditions[axis].iter().filter(|each| self.mask(each.equation).is_none());
                let ahead = plain.filter(|each| each.places.contains(end)).count();
                let is_coupled = self.block.fields.len() > 1;
                let is_even = 2 * ahead >= self.conditions[axis].len();
                if ahead >= self.orders[axis] || self.conditions[axis].is_empty() {
                    continue;
                }
                // One field's roots part evenly between the ends, unless a mixed derivative sweeps them one way.
                let is_swept = |&(time, _): &(AxisId, f64)| {
                    self.block.terms.iter().any(|term| term.jet.order(time) > 0 && term.jet.order(axis) > 0)
                };
                if test.time.is_some_and(|time| !is_even || is_coupled || is_swept(&time)) {
                    self.try_face(test)?;
                }
                if Some(axis) == clock || (!is_even && (test.time.is_none() || is_coupled)) {
                    self.try_face(Test { time: None, ..test })?;
                }
            }
        }
        Ok(())
    }

    fn try_face(&mut self, test: Test) -> Result<(), Diagnostic> {
        let (problem, block) = (self.problem, self.block);
        let mut random = fastrand::Rng::with_seed(0);
        let equations = self.conditions[test.axis].iter().map(|each| &each.equation).chain(&block.equations);
        if equations.copied().all(|equation| self.mask(equation).is_none()) {
            // The constant coefficients alone settle most problems.
            let bounds = |term| Ball::around(self.number(term).map_or(Interval::ENTIRE, Interval::point));
            let values: Vec<Ball> = block.terms.iter().map(bounds).collect();
            match self.judge(test, None, &values, &mut random) {
                Ok(false) => return Ok(()),
                Err(fault) if Some(test.axis) == problem.time() || values.iter().all(|value| value.is_known()) => {
                    return Err(fault);
                }
                _ => {}
            }
        }
        let points = self.points(test, &mut random);
        let coefficients: Vec<Expr> = block.terms.iter().map(|term| term.coefficient).collect();
        let (solved, all) = (self.solved, self.all);
        let frozen = frozen::freeze(self.graph, problem, &coefficients, &points, |graph, jet| match solved {
            Some((solution, estimate)) => state::of_solution(problem, solution, estimate, jet, &points),
            None => state::of_start(graph, problem, all, jet, &points),
        });
        // A singular face rules a wave out as a condition does.
        if points.iter().zip(&frozen).any(|(point, frozen)| point[test.axis] == test.end && frozen.is_singular) {
            return Ok(());
        }
        for (point, Frozen { values, .. }) in points.iter().zip(frozen) {
            self.judge(test, Some(point), &values.into_iter().map(Ball::around).collect::<Vec<_>>(), &mut random)?;
        }
        Ok(())
    }

    /// Points on the face, at the start of time, and inside the box. They crowd towards the faces as Chebyshev's do.
    fn points(&self, test: Test, random: &mut fastrand::Rng) -> Vec<Vec<f64>> {
        let (problem, terms) = (self.problem, &self.block.terms);
        let cost = (terms.len() << self.block.fields.len()) * (problem.axes.len() + waves::OBLIQUE);
        let count = (WORK / cost).clamp(POINTS[0], POINTS[1]);
        let mut points = vec![Vec::new(); count];
        for axis in &problem.axes {
            // A Latin hypercube, whose first and last points are close to corners.
            let mut cells: Vec<usize> = (0..count).collect();
            random.shuffle(&mut cells[1..count - 1]);
            for (point, cell) in points.iter_mut().zip(cells) {
                let angle = PI * (cell as f64 + 0.1 + 0.8 * random.f64()) / count as f64;
                point.push(axis.low + axis.length() * (1.0 - angle.cos()) / 2.0);
            }
        }
        let moved = |points: &[Vec<f64>], axis: AxisId, place: f64| -> Vec<Vec<f64>> {
            points.iter().map(|point| [&point[..axis], &[place], &point[axis + 1..]].concat()).collect()
        };
        let mut all = moved(&points, test.axis, test.end);
        let clock = problem.time().and_then(|time| Some((time, conditions::start(problem, &self.conditions[time])?)));
        if let Some((time, start)) = clock.filter(|&(time, _)| self.solved.is_none() || time == test.axis) {
            all.extend(moved(&all, time, start));
        }
        // Where the leading coefficient passes through zero, a wave turns back and needs no condition.
        let top = terms.iter().map(|term| term.jet.order(test.axis)).max();
        let keeps_sign = |term: &Term| !Interval::of(self.graph, problem, term.coefficient).contains(0.0);
        if test.time.is_none() && terms.iter().filter(|term| Some(term.jet.order(test.axis)) == top).all(keeps_sign) {
            all.extend(points);
        }
        all
    }

    /// Counts roots against conditions, at a point or else anywhere on the face. Returns whether an unknown
    /// coefficient leaves the matter open.
    fn judge(
        &self,
        test: Test,
        point: Option<&[f64]>,
        values: &[Ball],
        random: &mut fastrand::Rng,
    ) -> Result<bool, Diagnostic> {
        let (problem, block, Test { axis, sign, end, time }) = (self.problem, self.block, test);
        let holds = |equation: &usize| system::holds(problem, *equation, point);
        let Some(rows) = block.rows(problem, point) else { return Ok(false) };
        let place = point.map_or(end, |point| point[axis]);
        let is_ahead = |each: &&Condition| {
            each.places.contains(end) || [each.places.low, each.places.high].iter().any(|at| sign * (at - place) > 0.0)
        };
        let counts =
            |each: &&Condition| each.places.width() > 0.0 || holds(&each.equation) || (place != end && is_ahead(each));
        let (ahead, behind): (Vec<&Condition>, Vec<&Condition>) =
            self.conditions[axis].iter().filter(counts).partition(is_ahead);
        let Some(&&surplus) = behind.last() else { return Ok(false) };
        let across: Vec<AxisId> =
            (0..self.orders.len()).filter(|&other| other != axis && self.orders[other] > 0).collect();
        let (directions, unit) = match time {
            Some((time, sense)) => {
                let share = |other: AxisId| f64::from(other == time) / problem.axes[time].length();
                (vec![(0..self.orders.len()).map(share).collect()], Complex64::from(sense))
            }
            None => {
                let terms = block.terms.iter().zip(values).filter(|(term, _)| rows.contains(&term.equation));
                let terms = terms.map(|(term, value)| ([term.equation, term.jet.field], &term.jet, value.centre.re));
                (waves::directions(problem, &across, terms, random), Complex64::I)
            }
        };
        // A wall or a varying coefficient can undo what lower orders do to a dispersive wave.
        let looks_deeper = point.is_none() && across.iter().all(|&other| problem.axes[other].periodic);
        let mut is_open = false;
        for direction in directions {
            let wave: Vec<Complex64> = direction.iter().map(|share| unit * share).collect();
            let symbol = block.symbol(&rows, values, axis, problem.axes[axis].length(), &wave);
            let growth = symbol.growth(sign, looks_deeper);
            if growth.count > ahead.len() && ahead.len() + behind.len() >= symbol.degree() {
                let point = point.filter(|_| block.terms.iter().any(|term| self.number(term).is_none()));
                let fault = Fault { problem, block, test, point, direction, growth, given: ahead.len(), surplus };
                return Err(fault.diagnostic(&rows));
            }
            is_open |= growth.is_open;
        }
        Ok(is_open)
    }

    fn number(&self, term: &Term) -> Option<f64> {
        self.graph.as_number(term.coefficient)
    }

    fn mask(&self, equation: usize) -> Option<Expr> {
        self.problem.equations[equation].mask
    }
}
