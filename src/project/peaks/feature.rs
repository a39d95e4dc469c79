//! Which functions can be sharp, and for which values of their arguments.

use crate::data::Table;
use crate::expr::{Expr, Function, Graph, Node};
use crate::problem::Problem;
use crate::rewrite::Interval;

/// An exponential is flat to rounding error once its argument passes this.
pub const FLAT_BEYOND: f64 = 36.0;
/// Unless an argument's range is this many times as wide as its zone, the first nodes already see the function.
const STEEP: f64 = 5.5;
/// The tail of a low negative power is in plain sight, so its zone ends at a base of about 100 times the least.
const WIDEST_SHARE: f64 = 99.0;
/// A spike of a table is measured over this share of the table's range.
const SPIKE_REACH: f64 = 1.0 / 128.0;
/// A table with more is rough all over, and so in plain sight.
const MOST_SPIKES: usize = 16;

/// A function is not flat in the `zone` where its `argument` comes nearest to its `aim`.
#[derive(Clone, Copy, PartialEq)]
pub struct Feature {
    pub argument: Expr,
    pub aim: Aim,
    pub zone: Zone,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    Highest,
    Lowest,
    Near(f64),
}

/// A range of heights up to the greatest.
#[derive(Clone, Copy, PartialEq)]
pub enum Zone {
    Within(f64),
    /// As `Within`, for a share of the greatest height's size.
    Share(f64),
    Above(f64),
}

impl Aim {
    /// How well a value meets it.
    pub fn height(self, value: f64) -> f64 {
        match self {
            Aim::Highest => value,
            Aim::Lowest => -value,
            Aim::Near(goal) => -(value - goal).abs(),
        }
    }

    /// The greatest height of any value in a range.
    pub fn bound(self, range: Interval) -> f64 {
        match self {
            Aim::Near(goal) => self.height(goal.clamp(range.low, range.high)),
            _ => self.height(range.low).max(self.height(range.high)),
        }
    }
}

impl Zone {
    /// Its lowest height, if the greatest is `top`.
    pub fn level(self, top: f64) -> f64 {
        match self {
            Zone::Within(depth) => top - depth,
            Zone::Share(share) => top - share * top.abs(),
            Zone::Above(level) => level,
        }
    }
}

impl Feature {
    /// Whether its zone may be a small part of the box, if this is the range of its argument.
    pub fn is_steep(&self, range: Interval) -> bool {
        let top = self.aim.bound(range);
        match self.zone {
            Zone::Within(depth) => range.width() > STEEP * depth,
            Zone::Share(share) => range.width() > STEEP * share * top.abs(),
            Zone::Above(level) => top > level && range.contains(level),
        }
    }
}

/// The features of these parts of a formula, in their order.
pub fn features(graph: &Graph, problem: &Problem, parts: &[Expr]) -> Vec<Feature> {
    let squashed = parts.iter().filter_map(|&part| match graph[part] {
        Node::Power([base, exponent]) if graph.as_number(exponent).is_some_and(|power| power < 0.0) => Some(base),
        Node::Call(Function::Log, argument) => Some(argument),
        _ => None,
    });
    // There a growing function makes a step or a peak where it is about 1, as in `1/(1 + exp(s))` and `1/cosh(s)`.
    let squashed = graph.reachable(&squashed.collect::<Vec<_>>());
    let (flat, zero, mut all) = (Zone::Within(FLAT_BEYOND), Aim::Near(0.0), Vec::new());
    for part in parts {
        use Function::{Cosh, Erf, Erfc, Exp, Sech, Sinh, Tanh};
        let is_squashed = squashed.binary_search(part).is_ok();
        let own = match &graph[*part] {
            Node::Call(Exp, _) if is_squashed => vec![(Aim::Highest, flat), (zero, flat)],
            Node::Call(Exp, _) => vec![(Aim::Highest, flat)],
            Node::Call(Cosh | Sinh, _) if is_squashed => vec![(zero, flat)],
            Node::Call(Sech | Tanh | Erf | Erfc, _) => vec![(zero, flat)],
            Node::Branch(_) => vec![(Aim::Highest, Zone::Above(0.0)), (Aim::Lowest, Zone::Above(0.0))],
            Node::Power([_, exponent]) => graph.as_number(*exponent).map_or(Vec::new(), |power| {
                let zone = Zone::Share((-FLAT_BEYOND / power).exp_m1().abs().min(WIDEST_SHARE));
                match power {
                    ..0.0 => vec![(zero, zone)],
                    FLAT_BEYOND.. => vec![(Aim::Highest, zone), (Aim::Lowest, zone)],
                    _ => Vec::new(),
                }
            }),
            Node::Table { table, arguments, .. } if arguments.len() == 1 => spikes(&problem.tables[*table]),
            _ => Vec::new(),
        };
        for (aim, zone) in own {
            let feature = Feature { argument: graph[*part].children()[0], aim, zone };
            all.extend((!all.contains(&feature)).then_some(feature));
        }
    }
    all
}

/// The most prominent narrow extremes among a table's knots.
fn spikes(table: &Table) -> Vec<(Aim, Zone)> {
    let (knots, value) = (table.knots(0), |x: f64| table.value(&[0], &[x]));
    let &[low, .., high] = knots else { return Vec::new() };
    let (values, mut spikes): (Vec<f64>, _) = (knots.iter().map(|&knot| value(knot)).collect(), Vec::new());
    for (three, &knot) in values.windows(3).zip(&knots[1..]).filter(|(v, _)| (v[1] - v[0]) * (v[1] - v[2]) > 0.0) {
        let side = |reach: f64| (three[1] - value((knot + reach).clamp(low, high))) * (three[1] - three[0]).signum();
        let (fall, widest) = (|reach: f64| side(reach).min(side(-reach)), SPIKE_REACH * (high - low));
        let reaches = (0..40).map(|halvings| widest / 2_f64.powi(halvings));
        let width = reaches.take_while(|&reach| fall(reach) > fall(widest) / 2.0).last();
        spikes.extend(width.filter(|&width| width < widest / 2.0).map(|width| (fall(widest), knot, width)));
    }
    spikes.sort_by(|a, b| b.0.total_cmp(&a.0));
    spikes.iter().take(MOST_SPIKES).map(|&(_, knot, width)| (Aim::Near(knot), Zone::Within(4.0 * width))).collect()
}
