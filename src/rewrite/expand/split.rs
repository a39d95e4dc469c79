//! Functions of several axes that are exactly sums of products of functions of one.

use super::rules::common_factors;
use crate::expr::{Expr, Extent, Function, Node};
use crate::rewrite::Interval;
use crate::rewrite::algebra::Algebra;
use std::collections::BTreeMap;

/// The largest logarithm that factors may reach together. Doubles end at 709, and a loss squares them.
const LARGEST_LOGARITHM: f64 = 300.0;

/// `exp(a + b)` to `exp(a)*exp(b)`.
pub(super) fn exponential(algebra: &mut Algebra, expr: Expr) -> Option<Expr> {
    let parts = addends(algebra, algebra.graph[expr].children()[0])?;
    exponential_of(algebra, &parts)
}

fn exponential_of(algebra: &mut Algebra, parts: &[Expr]) -> Option<Expr> {
    let highest: Vec<f64> = parts.iter().map(|&part| bounds(algebra, part).high).collect();
    let total: f64 = highest.iter().sum();
    // Parts with large offsets that cancel, as in `exp(x - t)` near 1000, are each levelled.
    let level = highest.iter().map(|high| high.abs()).sum::<f64>() > LARGEST_LOGARITHM;
    let factor = |(&part, high): (&Expr, &f64)| {
        let part = algebra.shifted(part, if level { total / parts.len() as f64 - high } else { 0.0 });
        algebra.graph.call(Function::Exp, part)
    };
    let factors: Vec<Expr> = parts.iter().zip(&highest).map(factor).collect();
    (total.abs() <= LARGEST_LOGARITHM).then(|| algebra.product(factors))
}

/// `sin(a + b)` to `sin(a)*cos(b) + cos(a)*sin(b)`, and likewise `cos`, `sinh` and `cosh`.
pub(super) fn wave(algebra: &mut Algebra, expr: Expr) -> Option<Expr> {
    use Function::*;
    let Node::Call(function, argument) = algebra.graph[expr] else { return None };
    let parts = addends(algebra, argument)?;
    let (hyperbolic, odd) = (matches!(function, Sinh | Cosh), matches!(function, Sin | Sinh));
    // The hyperbolic addition formulas cancel for large arguments, and the exponentials for small ones.
    if hyperbolic && parts.iter().map(|&part| bounds(algebra, part).magnitude()).sum::<f64>() > 1.0 {
        let negated: Vec<Expr> = parts.iter().map(|&part| algebra.scaled(-1.0, part)).collect();
        let (rising, falling) = (exponential_of(algebra, &parts)?, exponential_of(algebra, &negated)?);
        let halves = [algebra.scaled(0.5, rising), algebra.scaled(if odd { -0.5 } else { 0.5 }, falling)];
        return (bounds(algebra, argument).magnitude() > 0.1 || !odd).then(|| algebra.sum(halves));
    }
    let [sine, cosine] = sine_and_cosine(algebra, &parts, hyperbolic);
    Some(if odd { sine } else { cosine })
}

/// Both of a sum, from both of each half of it: four products for each part, not `2^parts` in all.
fn sine_and_cosine(algebra: &mut Algebra, parts: &[Expr], hyperbolic: bool) -> [Expr; 2] {
    use Function::*;
    if let [only] = *parts {
        return if hyperbolic { [Sinh, Cosh] } else { [Sin, Cos] }.map(|function| algebra.graph.call(function, only));
    }
    let (first, second) = parts.split_at(parts.len() / 2);
    let [[s, c], [t, d]] = [first, second].map(|half| sine_and_cosine(algebra, half, hyperbolic));
    let [sd, ct, cd, st] = [[s, d], [c, t], [c, d], [s, t]].map(|pair| algebra.product(pair));
    let st = algebra.scaled(if hyperbolic { 1.0 } else { -1.0 }, st);
    [algebra.sum([sd, ct]), algebra.sum([cd, st])]
}

/// `log(a*b)` to `log(a) + log(b)`.
pub(super) fn logarithm(algebra: &mut Algebra, expr: Expr) -> Option<Expr> {
    let factors = one_axis_factors(algebra, algebra.graph[expr].children()[0])?;
    let terms: Vec<Expr> =
        positive(algebra, factors)?.into_iter().map(|factor| algebra.graph.call(Function::Log, factor)).collect();
    Some(algebra.sum(terms))
}

/// `(a*b)^p` to `a^p * b^p`, and `2^(a + b)` to `2^a * 2^b`.
pub(super) fn power(algebra: &mut Algebra, expr: Expr) -> Option<Expr> {
    let Node::Power([base, exponent]) = algebra.graph[expr] else { return None };
    if let Some(base) = algebra.graph.as_number(base).filter(|&base| base > 0.0) {
        let argument = algebra.scaled(base.ln(), exponent);
        let parts = addends(algebra, argument)?;
        return exponential_of(algebra, &parts);
    }
    let exponent = algebra.graph.as_number(exponent)?;
    let mut factors = one_axis_factors(algebra, base)?;
    if exponent.fract() != 0.0 {
        factors = positive(algebra, factors)?;
    }
    let reach: f64 = factors.iter().map(|&factor| (exponent * bounds(algebra, factor).magnitude().ln()).abs()).sum();
    let powers: Vec<Expr> = factors.into_iter().map(|factor| algebra.graph.power(factor, exponent)).collect();
    (reach <= LARGEST_LOGARITHM).then(|| algebra.graph.product(powers))
}

fn bounds(algebra: &Algebra, expr: Expr) -> Interval {
    Interval::of(algebra.graph, algebra.problem, expr)
}

/// One function of each axis, whose sum is the expression.
fn addends(algebra: &mut Algebra, expr: Expr) -> Option<Vec<Expr>> {
    // Each part is scaled once, after all the sums above it, so that a shared sum is opened only once.
    let (mut scales, mut parts) = (BTreeMap::from([(expr, 1.0)]), Vec::new());
    while let Some((part, scale)) = scales.pop_last() {
        match (algebra.coefficient(part), &algebra.graph[part]) {
            _ if algebra.graph.extent(part) != Extent::Many => parts.push(algebra.scaled(scale, part)),
            (_, Node::Sum(terms)) => terms.iter().for_each(|&term| *scales.entry(term).or_default() += scale),
            ((number, rest), _) if rest != part => *scales.entry(rest).or_default() += scale * number,
            _ => return None,
        }
    }
    Some(by_axis(algebra, parts)?.into_iter().map(|group| algebra.sum(group)).collect())
}

/// One function of each axis, whose product is the expression.
fn one_axis_factors(algebra: &mut Algebra, mut expr: Expr) -> Option<Vec<Expr>> {
    if matches!(algebra.graph[expr], Node::Sum(_)) {
        expr = common_factors(algebra, expr)?;
    }
    let factors = algebra.factors(expr);
    Some(by_axis(algebra, factors)?.into_iter().map(|group| algebra.graph.product(group)).collect())
}

/// Groups one-axis data by their axis. Numbers go with the first group.
fn by_axis(algebra: &Algebra, parts: Vec<Expr>) -> Option<Vec<Vec<Expr>>> {
    let mut groups = BTreeMap::<Extent, Vec<Expr>>::new();
    parts.into_iter().for_each(|part| groups.entry(algebra.graph.extent(part)).or_default().push(part));
    let numbers = groups.remove(&Extent::Constant).unwrap_or_default();
    groups.first_entry()?.get_mut().extend(numbers);
    (!groups.contains_key(&Extent::Many)).then(|| groups.into_values().collect())
}

/// The same product from factors that are never negative, if each keeps one sign.
fn positive(algebra: &mut Algebra, mut factors: Vec<Expr>) -> Option<Vec<Expr>> {
    let mut flipped = false;
    for factor in &mut factors {
        match bounds(algebra, *factor) {
            range if range.low >= 0.0 => {}
            range if range.high <= 0.0 => (*factor, flipped) = (algebra.scaled(-1.0, *factor), !flipped),
            _ => return None,
        }
    }
    (!flipped).then_some(factors)
}
