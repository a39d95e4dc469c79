//! Values with the error of their own evaluation, by running error analysis (Wilkinson).

use super::plan::{Planner, is_input};
use super::{Integral, Result, maximum};
use crate::expr::{AxisId, Expr, Function, Node, Real};
use crate::model::Sites;
use std::collections::HashMap;

/// The relative rounding error of a field's value, which is a sum of some tens of terms.
const JET_ROUNDING: f64 = 4.0 * f64::EPSILON;
/// The rounding error of an integrand is averaged over this many points.
const SAMPLES: usize = 16;

/// A number, and the absolute error that quadrature, search and rounding leave in it. The error of the solution
/// itself is no part of that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measured {
    pub value: f64,
    pub error: f64,
}

impl Planner<'_> {
    /// An expanded expression at scattered points. Its parts that depend on no axis are among `numbers`.
    pub fn measure(&mut self, root: Expr, sites: &Sites) -> Result<Vec<Measured>> {
        let mut all: HashMap<Expr, Vec<Measured>> = HashMap::new();
        for part in self.pointwise_parts(root) {
            let node = self.graph[part].clone();
            let own = match self.numbers.get(&part) {
                Some(&number) => vec![number; sites.count()],
                None if is_input(&node) || matches!(node, Node::Delta(_)) => self.input(part, sites)?,
                None => {
                    let operands = |site: usize| node.children().iter().map(|child| all[child][site]).collect();
                    (0..sites.count()).map(|site| self.propagated(&node, operands(site))).collect()
                }
            };
            all.insert(part, own);
        }
        Ok(all.remove(&root).expect("the root is a part"))
    }

    fn input(&mut self, input: Expr, sites: &Sites) -> Result<Vec<Measured>> {
        match self.graph[input].clone() {
            Node::At(inner, axis, Real(value)) => {
                let mut sites = sites.clone();
                sites.coordinates[axis].fill(value);
                self.measure(inner, &sites)
            }
            Node::Integral(inner, over) => {
                let integrand = self.folded(inner);
                self.noise = self.mean_error(inner, &over, &sites.site(0))?;
                let integral = Integral::new(self, integrand, &over);
                self.noise = 0.0;
                integral?.at(sites)
            }
            Node::Maximum(inner) => {
                let formula = self.folded(inner);
                let top = maximum::highest(self, formula)?;
                let there = self.measure(inner, &Sites::point(&top.point))?[0];
                Ok(vec![Measured { value: top.value, error: top.error + there.error }; sites.count()])
            }
            node => {
                let share = if matches!(node, Node::Axis(_)) { 0.0 } else { JET_ROUNDING };
                let values = self.plan(input)?.at(sites)?;
                Ok(values.into_iter().map(|value| Measured { value, error: share * value.abs() }).collect())
            }
        }
    }

    /// The mean of an integrand's error. That of an inner integral is too dear, and shows as noise in the outer.
    fn mean_error(&mut self, integrand: Expr, over: &[AxisId], site: &[f64]) -> Result<f64> {
        let parts = self.graph.reachable_through(&[integrand], |part| !self.numbers.contains_key(&part));
        if parts.iter().any(|part| matches!(self.graph[*part], Node::Integral(..)) && !self.numbers.contains_key(part))
        {
            return Ok(0.0);
        }
        let mut random = fastrand::Rng::with_seed(0);
        let mut sites = Sites::points(site.iter().map(|&x| vec![x; SAMPLES]).collect());
        for &id in over {
            let axis = &self.problem.axes[id];
            sites.coordinates[id].fill_with(|| axis.low + random.f64() * axis.length());
        }
        let errors = self.measure(integrand, &sites)?.into_iter().map(|each| each.error);
        Ok(errors.filter(|error| error.is_finite()).sum::<f64>() / SAMPLES as f64)
    }

    /// One operation: its own rounding, and what each operand's error changes.
    fn propagated(&self, node: &Node, operands: Vec<Measured>) -> Measured {
        let mut values: Vec<f64> = operands.iter().map(|operand| operand.value).collect();
        let apply = |values: &[f64]| match node {
            Node::Table { table, orders, .. } => self.problem.tables[*table].value(orders, values),
            _ => node.apply(values).unwrap_or(f64::NAN),
        };
        let value = apply(&values);
        let error = match node {
            Node::Number(_) => 0.0,
            Node::Sum(_) => operands.iter().map(|term| term.error + f64::EPSILON / 2.0 * term.value.abs()).sum(),
            Node::Call(Function::Floor, test) if !self.graph.has_field(*test) => 0.0,
            _ => {
                // Data may switch exactly at the place that is asked for.
                let is_exact = matches!(node, Node::Branch([test, ..]) if !self.graph.has_field(*test));
                let mut error = f64::EPSILON / 2.0 * value.abs();
                for (index, operand) in operands.iter().enumerate().skip(usize::from(is_exact)) {
                    let changes = [operand.error, -operand.error, 0.0].map(|shift| {
                        values[index] = operand.value + shift;
                        (apply(&values) - value).abs()
                    });
                    error += changes.into_iter().fold(0.0, f64::max);
                }
                error
            }
        };
        Measured { value, error }
    }
}
