//! Narrow peaks and fronts of a formula, which nodes and random points step over.
//!
//! Such a peak is flat almost everywhere, so no search of its values finds it. But the argument of the function that
//! makes it is not flat, and has an extreme or a zero there.

mod feature;
mod search;

pub use feature::{Aim, FLAT_BEYOND, Feature, Zone, features};
pub use search::{Search, Top};

use super::cross::Pointwise;
use crate::diagnostic::Diagnostic;
use crate::expr::{Expr, Extent, Graph, Node};
use crate::problem::Problem;
use crate::rewrite::Interval;

/// A ridge has no end of tops, and each landmark costs a column at every bond: it gets this many.
const RIDGE_LANDMARKS: usize = 4;

/// Points where data of several axes may do something that random points would miss: every peak of each sharp
/// function, and one highest point, lowest point and zero of every other argument.
pub fn landmarks(graph: &Graph, problem: &Problem, expr: Expr) -> Result<Vec<Vec<f64>>, Diagnostic> {
    let argument = |part: Expr| match graph[part] {
        Node::Call(_, argument) | Node::Power([argument, _]) | Node::Branch([argument, ..]) => Some(argument),
        _ => None,
    };
    let parts = graph.reachable(&[expr]);
    let mut arguments: Vec<Expr> = parts.iter().copied().filter_map(argument).chain([expr]).collect();
    arguments.retain(|&part| graph.extent(part) == Extent::Many && !graph.has_field(part));
    arguments.sort();
    arguments.dedup();
    let whole: Vec<Interval> = problem.axes.iter().map(|axis| Interval::new(axis.low, axis.high)).collect();
    let (sharp, mut found) = (features(graph, problem, &parts), Vec::new());
    for argument in arguments {
        let (code, range) = (Pointwise::new(graph, problem, argument, &[])?, Interval::of(graph, problem, argument));
        for aim in [Aim::Highest, Aim::Lowest, Aim::Near(0.0)] {
            let own = sharp.iter().find(|it| (it.argument, it.aim) == (argument, aim) && it.is_steep(range));
            let feature = own.copied().unwrap_or(Feature { argument, aim, zone: Zone::Within(f64::INFINITY) });
            let search = Search::new(graph, feature, &code, &whole);
            let (tops, is_complete) =
                if own.is_some() { search.tops(&|| false) } else { (vec![search.climb(&whole, None)], true) };
            let stride = if is_complete { 1 } else { tops.len().div_ceil(RIDGE_LANDMARKS).max(1) };
            for top in tops.into_iter().step_by(stride) {
                if !found.contains(&top.point) {
                    found.push(top.point);
                }
            }
        }
    }
    Ok(found)
}
