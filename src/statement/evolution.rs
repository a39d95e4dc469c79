//! A statement as an initial-value problem: what is given at the start, what holds ever after, and where the data jump.
//!
//! A march counts *age*, the time since its start, so that one from final values runs forwards too.

use super::{Block, Statement};
use crate::basis::{Basis, Piece};
use crate::diagnostic::Span;
use crate::expr::{AxisId, Expr, Graph, Jet};
use crate::rewrite;

pub struct Evolution {
    /// Extends the statement's.
    pub graph: Graph,
    pub axis: AxisId,
    pub start: f64,
    pub end: f64,
    /// One for each derivative in time of each field, below the highest in the equations.
    pub initial: Vec<Initial>,
    /// Those given for fields with no derivative in time. The equations fix these, so a method must check them.
    pub surplus: Vec<Initial>,
    /// The statement's blocks that hold at all times.
    pub lasting: Vec<usize>,
    /// Adjoining, from age 0 to the span.
    pub legs: Vec<Leg>,
    /// Resolves the data in time.
    data: Basis,
}

/// A field or a derivative of it in time, and the data that it starts from.
pub struct Initial {
    pub jet: Jet,
    pub value: Expr,
    pub span: Span,
}

/// The ages between two jumps or kinks of the data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Leg {
    pub from: f64,
    pub to: f64,
    /// The lowest and highest time at which the data are this leg's.
    times: (f64, f64),
}

impl Evolution {
    /// `None` unless every field moves with time, never jumps, and has its initial values given outright.
    pub fn of(statement: &Statement) -> Option<Self> {
        let problem = statement.problem;
        let (axis, start) = statement.origin().filter(|(axis, _)| problem.time() == Some(*axis))?;
        let (range, orders) = (&problem.axes[axis], &statement.orders);
        let is_whole = |(_, kept): &(f64, Vec<usize>)| kept.iter().zip(orders).all(|(kept, all)| *kept >= all[axis]);
        let moves = problem.fields.iter().all(|field| field.axes.contains(&axis));
        (moves && statement.joins[axis].iter().all(is_whole)).then_some(())?;

        let (mut graph, mut initial, mut lasting) = (statement.graph.clone(), Vec::new(), Vec::new());
        for (index, block) in statement.blocks.iter().enumerate() {
            match block.derivatives.first().map(|first| first.holds(axis)) {
                Some(true) => initial.push(solved(&mut graph, statement, block, axis)?),
                Some(false) => lasting.push(index),
                None => (graph.as_number(block.residual) == Some(0.0)).then_some(())?,
            }
        }
        initial.sort_by(|a, b| a.jet.cmp(&b.jet));
        let is_surplus = |it: &mut Initial| it.jet.orders.is_empty() && orders[it.jet.field][axis] == 0;
        let surplus = initial.extract_if(.., is_surplus).collect();
        let needed = |(field, orders): (usize, &Vec<usize>)| {
            (0..orders[axis]).map(move |order| Jet::of(field).with_order(axis, order))
        };
        let is_complete = orders.iter().enumerate().flat_map(needed).eq(initial.iter().map(|it| it.jet.clone()));
        (is_complete && !initial.is_empty()).then_some(())?;

        let ends = [&[range.low], &statement.survey.breaks[axis][..], &[range.high]].concat();
        let leg = |ends: &[f64]| {
            let [first, second] = [0, 1].map(|end| (ends[end] - start).abs());
            let times = (ends[0] + range.resolution(), ends[1] - range.resolution());
            // The start may be the one instant of a very fast transient.
            let times = if ends[0] == range.low { (ends[0].next_up(), times.1) } else { times };
            Leg { from: first.min(second), to: first.max(second), times }
        };
        let mut legs: Vec<Leg> = ends.windows(2).map(leg).filter(|leg| leg.times.0 < leg.times.1).collect();
        legs.sort_by(|a, b| a.from.total_cmp(&b.from));
        let end = if start == range.low { range.high } else { range.low };
        Some(Self {
            graph,
            axis,
            start,
            end,
            initial,
            surplus,
            lasting,
            legs,
            data: statement.survey.bases[axis].clone(),
        })
    }

    pub fn span(&self) -> f64 {
        (self.end - self.start).abs()
    }

    /// 1, or -1 if the march runs from final values.
    pub fn direction(&self) -> f64 {
        (self.end - self.start).signum()
    }

    pub fn time(&self, age: f64) -> f64 {
        if age == self.span() { self.end } else { self.start + self.direction() * age }
    }

    /// The time at which to read the data: at the end of a leg, just inside it.
    pub fn time_within(&self, leg: &Leg, age: f64) -> f64 {
        self.time(age).clamp(leg.times.0, leg.times.1)
    }

    /// A step from this age that is no longer passes over nothing in the data, however brief.
    pub fn longest_step(&self, age: f64) -> f64 {
        self.reach(age, |piece| piece.width() / piece.size() as f64)
    }

    /// A window from this age that is no longer has a node in everything that the data do.
    pub fn longest_window(&self, age: f64) -> f64 {
        self.reach(age, |piece| 4.0 * piece.width())
    }

    /// The least distance from an age to so far `into` a piece of the data that lies ahead.
    fn reach(&self, age: f64, into: impl Fn(&Piece) -> f64) -> f64 {
        let reach = |piece: &Piece| {
            let [first, second] = [piece.low, piece.high].map(|end| (end - self.start).abs());
            (first.max(second) > age).then(|| (first.min(second) - age).max(0.0) + into(piece))
        };
        self.data.pieces.iter().filter_map(reach).fold(self.span(), f64::min)
    }
}

/// The initial value that a block gives, if it is linear in one derivative in time and has no other field.
fn solved(graph: &mut Graph, statement: &Statement, block: &Block, axis: AxisId) -> Option<Initial> {
    let [only] = &block.derivatives[..] else { return None };
    let is_plain = only.at.len() == 1 && only.over.is_empty() && only.jet.orders.iter().all(|it| it.0 == axis);
    let [(leaf, slope)] = rewrite::slopes(graph, statement.problem, block.residual)[..] else { return None };
    (is_plain && !block.is_masked && !graph.has_field(slope)).then_some(())?;
    let factors = [graph.number(-1.0), graph.without(block.residual, &[leaf]), graph.power(slope, -1.0)];
    Some(Initial { jet: only.jet.clone(), value: graph.product(factors), span: block.span })
}
