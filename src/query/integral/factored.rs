//! Integrals over many axes. Values at the nodes of a product rule are kept as tensor trains, so that the
//! cost is linear in the number of axes. What is no polynomial in fields and separable data is interpolated.

use super::adaptive::{self, Line};
use super::term::{Shape, Term, one_axis_data};
use super::values::{Values, along, data_train, interpolated, product, sum};
use super::{box_panels, cut_at_roots, tests};
use crate::basis::Rule;
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Expr};
use crate::model::{Sites, Solution};
use crate::query::Result;
use crate::query::mesh::{self, Panel, weighted};
use crate::query::plan::Planner;
use crate::tensor::Train;

/// Two rules in a row must agree to this share of the integrand's size.
const TOLERANCE: f64 = 1e-11;
/// Each rule has half as many nodes again as the one before.
const RULES: i32 = 5;
/// Nodes on a panel for the data, beyond those that integrate the square of the solution.
const DATA_NODES: usize = 14;

pub struct Factored<'a> {
    solution: &'a Solution,
    axes: Vec<AxisId>,
    integrand: Term<'a>,
    /// For every axis: smooth for the solution, and fine enough for the data.
    panels: Vec<Vec<Panel>>,
}

impl<'a> Factored<'a> {
    pub fn new(planner: &mut Planner<'a>, integrand: Expr, axes: &[AxisId]) -> Result<Self> {
        let mut panels: Vec<_> = (0..planner.problem.axes.len()).map(|axis| box_panels(planner, axis)).collect();
        let corner: Vec<f64> = planner.problem.axes.iter().map(|axis| axis.low).collect();
        for (axis, factor) in one_axis_data(planner, integrand) {
            panels[axis] = cut_at_roots(&panels[axis], axis, &tests(planner, factor)?, &corner)?;
            // A factor such as 1/r may have no integral by itself. Comparing two rules then judges the whole.
            let mut line = [Line::new(axis, panels[axis].clone())];
            if adaptive::mean(&planner.plan(factor)?, &mut line, &Sites::point(&corner)).is_ok() {
                panels[axis] = std::mem::take(&mut line[0].panels);
            }
        }
        Ok(Self { solution: planner.solution, axes: axes.to_vec(), integrand: Term::new(planner, integrand)?, panels })
    }

    pub fn is_exact(&self) -> bool {
        self.integrand.all(&|shape| !matches!(shape, Shape::Opaque))
    }

    /// A mean of fields is as cheap on a whole grid of free axes as at one point; a product is not.
    pub fn shared_sites(&self) -> usize {
        let linear = self.integrand.all(&|shape| !matches!(shape, Shape::Opaque | Shape::Product(_)));
        if linear && self.solution.window_axis().is_none() { usize::MAX } else { 1 }
    }

    pub fn mean(&self, sites: &Sites) -> Result<Vec<f64>> {
        let equally =
            |nodes: &Vec<f64>| Rule { nodes: nodes.clone(), weights: vec![1.0 / nodes.len() as f64; nodes.len()] };
        let free: Vec<Rule> = sites.coordinates.iter().map(equally).collect();
        let mut last: Vec<f64> = Vec::new();
        for level in 0..RULES {
            let Values { train, size } = self.mean_over(&self.integrand, &self.axes, &free, 1.5_f64.powi(level))?;
            let means = train.reversed().to_dense();
            let size = means.iter().fold(size, |size, mean| size.max(mean.abs()));
            if level > 0 && means.iter().zip(&last).all(|(mean, last)| (mean - last).abs() <= TOLERANCE * size) {
                return Ok(means);
            }
            last = means;
        }
        Err(Diagnostic::new(format!("the integral over {} axes does not converge", self.axes.len())))
    }

    /// `free` has one node on each of `axes`, and so has the result.
    fn mean_over(&self, term: &Term, axes: &[AxisId], free: &[Rule], density: f64) -> Result<Values> {
        let rule =
            |panels: &[Panel]| mesh::composite_rule(panels, |p| (density * (p.degree + DATA_NODES) as f64) as usize);
        let mut rules = free.to_vec();
        axes.iter().for_each(|&axis| rules[axis] = rule(&self.panels[axis]));
        let Some(time) = self.solution.window_axis().filter(|time| axes.contains(time)) else {
            return self.contracted(term, axes, &rules, density);
        };
        let window = |panel: &Panel| self.solution.locate(time, panel.low);
        let length: f64 = self.panels[time].iter().map(Panel::width).sum();
        let parts = self.panels[time].chunk_by(|a, b| window(a) == window(b)).map(|panels| {
            rules[time] = rule(panels);
            let share = panels.iter().map(Panel::width).sum::<f64>() / length;
            Ok(self.contracted(term, axes, &rules, density)?.scaled(share))
        });
        sum(parts, free)
    }

    fn contracted(&self, term: &Term, axes: &[AxisId], rules: &[Rule], density: f64) -> Result<Values> {
        let at_one_site = rules.iter().enumerate().all(|(axis, rule)| rule.nodes.len() == 1 || axes.contains(&axis));
        match &term.shape {
            Shape::Sum(terms) if at_one_site => {
                let means = terms.iter().map(|term| self.contracted(term, axes, rules, density));
                let means = means.collect::<Result<Vec<_>>>()?;
                let total = means.iter().map(|mean| mean.train.to_dense()[0]).sum();
                Ok(Values::constant(total, means.iter().map(|mean| mean.size).sum(), rules.len()))
            }
            // An inner product of two halves never forms their product's train.
            Shape::Product(factors) if at_one_site => {
                let mut factors = self.each(factors, rules, density)?;
                factors.sort_by_key(|factor| factor.train.rank());
                let (mut first, mut second) = (Vec::new(), Vec::new());
                for factor in factors {
                    first.push(factor);
                    std::mem::swap(&mut first, &mut second);
                }
                if let (Some(first), Some(second)) = (product(first, rules), product(second, rules)) {
                    let mean = weighted(&first.train, rules, 0.5).dot(&weighted(&second.train, rules, 0.5));
                    return Ok(Values::constant(mean, first.size * second.size, rules.len()));
                }
                Ok(interpolated(&term.query, rules)?.averaged(axes, rules))
            }
            _ => Ok(self.values(term, rules, density)?.averaged(axes, rules)),
        }
    }

    fn each(&self, terms: &[Term], rules: &[Rule], density: f64) -> Result<Vec<Values>> {
        terms.iter().map(|term| self.values(term, rules, density)).collect()
    }

    fn values(&self, term: &Term, rules: &[Rule], density: f64) -> Result<Values> {
        let held = |axes: &[AxisId], value: Option<f64>| {
            let mut fewer = rules.to_vec();
            for &axis in axes {
                fewer[axis] = Rule { nodes: vec![value.unwrap_or(rules[axis].nodes[0])], weights: vec![1.0] };
            }
            fewer
        };
        let train = match &term.shape {
            Shape::Line => {
                let mut factors: Vec<Vec<f64>> = rules.iter().map(|rule| vec![1.0; rule.nodes.len()]).collect();
                let axis = term.query.axes.first().copied().unwrap_or(0);
                factors[axis] = along(&term.query, axis, rules)?;
                Train::product(factors)
            }
            Shape::Jet(sampler) => {
                let grid = term.query.admitted(&Sites::grid(rules.iter().map(|rule| rule.nodes.clone()).collect()))?;
                let window = |time: AxisId| self.solution.locate(time, grid.coordinates[time][0]);
                sampler.train(self.solution.window_axis().map_or(0, window), &grid.coordinates)
            }
            Shape::Data(automaton, letters) => data_train(automaton, letters, rules)?,
            Shape::Held(inner, axis, value) => {
                return Ok(self.values(inner, &held(&[*axis], Some(*value)), density)?.repeated(rules));
            }
            Shape::Integral(inner, axes) => {
                let volume = axes.iter().map(|&axis| term.query.problem.axes[axis].length()).product();
                return Ok(self.mean_over(inner, axes, &held(axes, None), density)?.scaled(volume).repeated(rules));
            }
            Shape::Sum(terms) => return sum(terms.iter().map(|term| self.values(term, rules, density)), rules),
            Shape::Product(factors) => match product(self.each(factors, rules, density)?, rules) {
                Some(values) => return Ok(values),
                None => return interpolated(&term.query, rules),
            },
            Shape::Opaque => return interpolated(&term.query, rules),
        };
        Ok(Values::new(train, rules))
    }
}
