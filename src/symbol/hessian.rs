//! The waves along which an energy may fall: where the symbol of its Hessian is negative, and least.

use super::frozen;
use super::unstable::{Unstable, Wave};
use super::waves;
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Expr, Graph, Jet, Node};
use crate::linalg::{self, Extremes, Matrix};
use crate::model::Solution;
use crate::problem::Problem;
use crate::query::Query;
use crate::rewrite::{self, Interval};
use num_complex::Complex64;
use std::collections::BTreeMap;
use std::f64::consts::TAU;

/// Wavenumbers rise by this factor in this many steps, from one radian along the box to 20,000 waves.
const WAVENUMBERS: (f64, i32) = (1.25, 53);
/// A search by thirds then finds a band of a thousandth of a step.
const THIRDS: usize = 18;
/// Curvature under this share of its terms is rounding.
const ROUNDING: f64 = 1e-10;
/// If ever shorter waves fall ever faster, constraints may yet forbid them. So only so many along the box are tried.
const ROUGH_WAVES: f64 = 30.0;
/// Terms evaluated at one wavenumber, over all points and directions: some milliseconds for a whole search.
const WORK: usize = 1 << 13;

/// The second derivatives of an energy.
#[derive(Default)]
struct Hessian {
    /// Those of its integrands, by two jets.
    terms: BTreeMap<[Jet; 2], Vec<Expr>>,
    /// The places where a term in a held value may be concave.
    traps: Vec<(AxisId, f64)>,
}

/// One term of the symbol along a direction: its row and column, its power of the wavenumber, and its factor.
type Entry = ([usize; 2], i32, Complex64);

/// The waves that a mesh must hold to show whether `solution` is a minimum of `energy` over the first `fields` fields.
pub fn unstable_waves(
    mut graph: Graph,
    problem: &Problem,
    energy: Expr,
    fields: usize,
    solution: &Solution,
) -> Result<Unstable, Diagnostic> {
    let (mut hessian, one) = (Hessian::default(), graph.number(1.0));
    let energy = rewrite::differentiated(&mut graph, problem, &[energy])?[0];
    hessian.include(&mut graph, problem, solution, fields, [energy, one]);
    let coefficients: Vec<Expr> = hessian.terms.values().map(|parts| graph.sum(parts.iter().copied())).collect();
    let pairs: Vec<&[Jet; 2]> = hessian.terms.keys().collect();
    let is_along = |axis: &AxisId| pairs.iter().any(|pair| pair[0].order(*axis) > 0);
    let axes: Vec<AxisId> = (0..problem.axes.len()).filter(is_along).collect();
    let (mut unstable, mut random) = (Unstable::default(), fastrand::Rng::with_seed(0));
    let is_constant = coefficients.iter().all(|&each| graph.as_number(each).is_some());
    let most = if is_constant { 1 } else { WORK / (pairs.len() * (axes.len() + 1)) };
    let points = frozen::nodes(solution, most.max(1), &mut random);
    let frozen = frozen::freeze(&mut graph, problem, &coefficients, &points, |_, jet| {
        frozen::sampled(solution, jet, &points).into_iter().map(Interval::point).collect()
    });
    for (point, frozen) in points.iter().zip(frozen) {
        let terms: Vec<_> = pairs.iter().zip(&frozen.values).map(|(&pair, value)| (pair, value.middle())).collect();
        let may_fall = !is_convex(&terms);
        if (!may_fall && hessian.traps.is_empty()) || terms.iter().any(|(_, value)| !value.is_finite()) {
            continue;
        }
        let joined: Vec<Jet> = terms.iter().map(|([left, right], _)| joined(left, right)).collect();
        let seconds = terms.iter().zip(&joined).map(|(([left, right], value), jet)| {
            (
                [left.field, right.field],
                jet,
                if left.orders.is_empty() || right.orders.is_empty() { -value } else { *value },
            )
        });
        for (index, direction) in waves::directions(problem, &axes, seconds, &mut random).into_iter().enumerate() {
            let entries = along(&terms, &direction);
            if may_fall && let Some(size) = least(&entries, fields) {
                let vector = direction.iter().map(|share| (size * share).abs()).collect();
                unstable.inside.push(Wave { point: Some(point.clone()).filter(|_| !is_constant), vector });
            }
            // A wave that is stable inside may be unstable at a free face or a trap, from which it dies away.
            if let Some(&axis) = axes.get(index) {
                let range = &problem.axes[axis];
                let faces = [range.low, range.high].into_iter().filter(|_| may_fall && !range.periodic);
                let traps = hessian.traps.iter().filter(|trap| trap.0 == axis).map(|trap| trap.1);
                faces.chain(traps).for_each(|place| unstable.bind(axis, place, balance(&entries) * direction[axis]));
            }
        }
    }
    Ok(unstable)
}

impl Hessian {
    /// Adds the second derivatives of `weight*expr`, for a fixed weight.
    fn include(
        &mut self,
        graph: &mut Graph,
        problem: &Problem,
        solution: &Solution,
        fields: usize,
        [expr, weight]: [Expr; 2],
    ) {
        let is_sought = |jet: &Jet| jet.field < fields && !problem.fields[jet.field].axes.is_empty();
        for (leaf, slope) in rewrite::slopes(graph, problem, expr) {
            if let Node::Integral(inner, _) = graph[leaf] {
                let factors = [weight, with_numbers(graph, problem, solution, slope)];
                let weight = graph.product(factors);
                self.include(graph, problem, solution, fields, [inner, weight]);
                continue;
            }
            for (other, second) in rewrite::slopes(graph, problem, slope) {
                let factors = [weight, with_numbers(graph, problem, solution, second)];
                let second = graph.product(factors);
                match (&graph[leaf], &graph[other]) {
                    (Node::Jet(left), Node::Jet(right)) if is_sought(left) && is_sought(right) => {
                        self.terms.entry([left.clone(), right.clone()]).or_default().push(second);
                    }
                    (&Node::At(_, axis, place), Node::At(..))
                        if other != leaf || Interval::of(graph, problem, second).low < 0.0 =>
                    {
                        self.traps.push((axis, place.0));
                    }
                    _ => {}
                }
            }
        }
    }
}

/// With its value for each integral or held value that is a number.
fn with_numbers(graph: &mut Graph, problem: &Problem, solution: &Solution, expr: Expr) -> Expr {
    let is_nonlocal = |graph: &Graph, part: Expr| matches!(graph[part], Node::Integral(..) | Node::At(..));
    let parts = graph.reachable_through(&[expr], |part| !is_nonlocal(graph, part));
    let numbers =
        parts.into_iter().filter(|&part| is_nonlocal(graph, part) && problem.free_axes(graph, part).is_empty());
    let value = |part: Expr| Some((part, Query::new(problem, graph, solution, part).ok()?.number()?));
    let values: BTreeMap<Expr, f64> = numbers.filter_map(value).collect();
    if values.is_empty() {
        return expr;
    }
    graph.rebuild(expr, |graph, node| {
        let part = graph.add(node);
        values.get(&part).map_or(part, |&value| graph.number(value))
    })
}

/// Whether the integrand is convex but for terms in one field's value alone. Then the longest wave is the least.
fn is_convex(terms: &[(&[Jet; 2], f64)]) -> bool {
    let mut jets: Vec<&Jet> = terms.iter().map(|(pair, _)| &pair[0]).collect();
    jets.dedup();
    let mut matrix = Matrix::from_fn(jets.len(), jets.len(), |i, j| if i == j { f64::MIN_POSITIVE } else { 0.0 });
    for &([left, right], value) in terms {
        let (Ok(row), Ok(column)) = (jets.binary_search(&left), jets.binary_search(&right)) else { continue };
        matrix[(row, column)] += match row == column {
            true if left.orders.is_empty() => value.max(0.0) * (1.0 + ROUNDING),
            true => value * (1.0 + ROUNDING),
            false => value,
        };
    }
    linalg::eliminate(matrix.as_mut(), jets.len())
}

/// The derivative that integration by parts makes of two.
fn joined(left: &Jet, right: &Jet) -> Jet {
    left.orders.iter().fold(right.clone(), |jet, &(axis, order)| jet.with_order(axis, jet.order(axis) + order))
}

fn along(terms: &[(&[Jet; 2], f64)], direction: &[f64]) -> Vec<Entry> {
    let factor = |jet: &Jet| -> Complex64 {
        jet.orders.iter().map(|&(axis, order)| (Complex64::I * direction[axis]).powu(order as u32)).product()
    };
    let entry = |&([left, right], value): &(&[Jet; 2], f64)| {
        let power = (left.total_order() + right.total_order()) as i32;
        ([left.field, right.field], power, value * factor(left).conj() * factor(right))
    };
    terms.iter().map(entry).filter(|entry: &Entry| entry.2 != Complex64::ZERO).collect()
}

/// The wavenumber at which the symbol is most negative, if it is.
fn least(entries: &[Entry], fields: usize) -> Option<f64> {
    let (factor, steps) = WAVENUMBERS;
    let at = |step: f64| curvature(entries, fields, factor.powf(step));
    let best = (0..=steps).argmin(|&step| at(step.into()))?;
    if best == steps && at(best.into()) < 0.0 {
        let first = (0..=steps).find(|&step| at(step.into()) < 0.0)?;
        return Some(2.0 * factor.powi(first)).filter(|&size| size < TAU * ROUGH_WAVES);
    }
    let (mut low, mut high) = (f64::from(best - 1), f64::from(best + 1));
    for _ in 0..THIRDS {
        let [left, right] = [1.0, 2.0].map(|thirds| low + thirds * (high - low) / 3.0);
        (low, high) = if at(left) <= at(right) { (low, right) } else { (left, high) };
    }
    [low, best.into()].into_iter().find(|&step| at(step) < 0.0).map(|step| factor.powf(step))
}

/// The symbol's first negative pivot. If it has none, its least as a share of that pivot's terms.
fn curvature(entries: &[Entry], fields: usize, size: f64) -> f64 {
    let (mut matrix, mut scales) = (vec![Complex64::ZERO; fields * fields], vec![0.0; fields]);
    for &([row, column], power, factor) in entries {
        let term = factor * size.powi(power);
        matrix[row * fields + column] += term;
        scales[row] += if row == column { term.re.abs() } else { 0.0 };
    }
    let mut least = 1.0f64;
    for (step, scale) in scales.into_iter().enumerate() {
        let pivot = matrix[step * fields + step].re + ROUNDING * scale;
        if pivot < 0.0 {
            return pivot;
        }
        for row in (step + 1..fields).filter(|_| pivot > 0.0) {
            let share = matrix[row * fields + step] / pivot;
            for column in step + 1..fields {
                let above = matrix[step * fields + column];
                matrix[row * fields + column] -= share * above;
            }
        }
        least = least.min(pivot / scale);
    }
    least
}

/// The wavenumber beyond which each field's highest derivative outweighs its others.
fn balance(entries: &[Entry]) -> f64 {
    let own = || entries.iter().filter(|([row, column], _, factor)| row == column && factor.re != 0.0);
    let crossing = |&(place, power, factor): &Entry| {
        let &(_, top, leading) = own().filter(|other| other.0 == place).max_by_key(|other| other.1)?;
        (top > power).then(|| (factor.re / leading.re).abs().powf(f64::from(top - power).recip()))
    };
    own().filter_map(crossing).fold(0.0, f64::max)
}
