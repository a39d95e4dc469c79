//! One-axis data as Fourier series on given pieces.

use super::curve::{Curve, Datum};
use super::fit::{Fit, Probed};
use crate::basis::Piece;
use crate::diagnostic::Diagnostic;
use crate::expr::{Expr, Graph, Node, Real};
use crate::linalg;
use crate::problem::Problem;
use crate::rewrite::Interval;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

/// A dense fit of this degree takes about a tenth of a second.
const DEGREE_LIMIT: usize = 512;
/// From this degree on, a slow decay is taken for a kink or a jump, which no degree resolves.
const PATIENCE: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resolution {
    /// The least degree with this relative error, or with the data's own rounding error if that is more.
    Accuracy(f64),
    Degree(usize),
}

impl Default for Resolution {
    fn default() -> Self {
        Self::Accuracy(f64::EPSILON)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Projection {
    /// The interval and stretch that were asked for, at the degree found.
    pub piece: Piece,
    pub coefficients: Vec<f64>,
    /// The relative L2 error. It exceeds the accuracy asked for if the data are rough on the piece.
    pub error: f64,
}

/// Projects each factor on its piece. Factors that differ only in the name of their axis are done once.
pub fn one_axis(
    graph: &Graph,
    problem: &Problem,
    factors: &[(Expr, Piece)],
    resolution: Resolution,
) -> Result<Vec<Projection>, Diagnostic> {
    let (mut nameless, mut done) = (Graph::default(), HashMap::<_, Projection>::new());
    let project = |&(expr, piece): &(Expr, Piece)| {
        let key = (without_axis_name(graph, expr, &mut nameless), [piece.low, piece.high, piece.stretch].map(Real));
        Ok(match done.entry(key) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(project(&Datum::new(graph, problem, expr), piece, resolution)?).clone(),
        })
    };
    factors.iter().map(project).collect()
}

fn without_axis_name(graph: &Graph, root: Expr, nameless: &mut Graph) -> Expr {
    let mut copies = HashMap::new();
    for expr in graph.reachable(&[root]) {
        let node =
            if let Node::Axis(_) = graph[expr] { Node::Axis(0) } else { graph[expr].map(|child| copies[&child]) };
        copies.insert(expr, nameless.add(node));
    }
    copies[&root]
}

fn project(datum: &Datum, piece: Piece, resolution: Resolution) -> Result<Projection, Diagnostic> {
    let mut curve = Curve::new(datum, datum.axes.first().copied().unwrap_or(0), vec![0.0; datum.problem.axes.len()]);
    curve.range = Interval::new(piece.low, piece.high);
    let holes = curve.holes()?;
    let probed = Probed::new(curve, 0.0, &holes)?;
    let (accuracy, least) = match resolution {
        Resolution::Accuracy(accuracy) => (accuracy, 8),
        Resolution::Degree(degree) => (0.0, 2 * degree.max(4)),
    };
    let mut fit = probed.fit(Piece { degree: least, ..piece })?;
    while !fit.resolves(accuracy) && fit.piece.degree < DEGREE_LIMIT {
        let last = fit.error;
        fit = probed.fit(Piece { degree: 2 * fit.piece.degree, ..piece })?;
        // Doubling the degree divides the error of a kink in the third derivative by 11.
        if fit.piece.degree >= PATIENCE && (last / 16.0..0.1).contains(&fit.error) {
            break;
        }
    }
    Ok(truncated(fit, resolution))
}

fn truncated(Fit { piece, mut coefficients, error, noise }: Fit, resolution: Resolution) -> Projection {
    let size = linalg::norm(&coefficients).max(f64::MIN_POSITIVE);
    let dropped = |degree: usize| linalg::norm(&coefficients[2 * degree + 1..]) / size;
    let degree = match resolution {
        Resolution::Degree(degree) => degree,
        Resolution::Accuracy(accuracy) => {
            (0..piece.degree).find(|&degree| dropped(degree) <= accuracy.max(noise)).unwrap_or(piece.degree)
        }
    };
    let error = error.max(dropped(degree));
    coefficients.truncate(2 * degree + 1);
    Projection { piece: Piece { degree, ..piece }, coefficients, error }
}
