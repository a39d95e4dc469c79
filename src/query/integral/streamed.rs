//! Integrals of packed fields. They have no low rank, so a product rule's nodes are all visited, a part at a time.

use crate::basis::Rule;
use crate::expr::{AxisId, Expr, Node};
use crate::linalg;
use crate::model::Sites;
use crate::query::plan::Planner;
use crate::query::{Query, Result};
use rayon::prelude::*;

pub struct Streamed<'a> {
    integrand: Query<'a>,
    /// For each axis along which the integrand is periodic and smooth, its fields' highest frequency.
    frequencies: Vec<Option<usize>>,
}

impl<'a> Streamed<'a> {
    pub fn new(planner: &mut Planner<'a>, integrand: Expr) -> Result<Self> {
        let parts = planner.graph.reachable(&[integrand]);
        let frequency = |axis: AxisId| {
            let has_data = parts.iter().any(|&part| planner.graph[part] == Node::Axis(axis));
            let mut bases = planner.solution.windows.iter().map(|state| &state.bases[axis].pieces[..]);
            bases.try_fold(0, |highest, pieces| match pieces {
                [piece] if piece.is_periodic() && !has_data => Some(piece.degree.max(highest)),
                _ => None,
            })
        };
        let frequencies = (0..planner.problem.axes.len()).map(frequency).collect();
        Ok(Self { frequencies, integrand: planner.plan(integrand)? })
    }

    /// The midpoint rule, if it suits the axis: for a wave it needs a third as many nodes as Gauss's. It is `density`
    /// times finer than the square of a field needs.
    pub fn midpoints(&self, axis: AxisId, density: f64) -> Option<Rule> {
        let degree = density * (2 * self.frequencies[axis]? + 2) as f64;
        Some(self.integrand.solution.windows[0].bases[axis].rule(|_| degree as usize))
    }

    /// At each site, the mean over `axes`; and the largest mean of the absolute value.
    pub fn mean(&self, sites: &Sites, axes: &[AxisId], rule: impl Fn(AxisId) -> Rule) -> Result<(Vec<f64>, f64)> {
        let rules: Vec<Option<Rule>> =
            (0..self.frequencies.len()).map(|axis| axes.contains(&axis).then(|| rule(axis))).collect();
        let (mut means, mut size) = (Vec::new(), 0.0_f64);
        for site in (0..sites.count()).map(|index| sites.site(index)) {
            let or_held =
                |(rule, &x): (&Option<Rule>, &f64)| rule.clone().unwrap_or(Rule { nodes: vec![x], weights: vec![1.0] });
            let [mean, absolute] = self.on(rules.iter().zip(&site).map(or_held).collect())?;
            means.push(mean);
            size = size.max(absolute);
        }
        Ok((means, size))
    }

    /// The means of the integrand and of its absolute value. One time is taken after the other, so each is unpacked once.
    fn on(&self, rules: Vec<Rule>) -> Result<[f64; 2]> {
        let mut grid = Sites::grid(rules.iter().map(|rule| rule.nodes.clone()).collect());
        let time = self.integrand.solution.window_axis().unwrap_or(rules.len() - 1);
        let mut totals = [0.0; 2];
        for &instant in &rules[time].nodes {
            grid.coordinates[time] = vec![instant];
            let parts: Vec<Sites> = grid.parts(grid.part_size()).collect();
            let of_part = |part: Sites| {
                let values = self.integrand.finite_at(&part)?;
                let absolute = values.iter().map(|value| value.abs()).collect();
                Ok([values, absolute].map(|values| weighted_sum(values, &part, &rules)))
            };
            for sums in parts.into_par_iter().map(of_part).collect::<Vec<Result<[f64; 2]>>>() {
                linalg::add_scaled(&mut totals, 1.0, &sums?);
            }
        }
        Ok(totals)
    }
}

/// The part has a run of each rule's nodes.
fn weighted_sum(values: Vec<f64>, part: &Sites, rules: &[Rule]) -> f64 {
    part.coordinates.iter().zip(rules).rev().fold(values, |mut values, (nodes, rule)| {
        match &rule.weights[rule.nodes.partition_point(|&node| node < nodes[0])..][..nodes.len()] {
            [only] => values.iter_mut().for_each(|value| *value *= only),
            weights => values = values.chunks(weights.len()).map(|line| linalg::dot(line, weights)).collect(),
        }
        values
    })[0]
}
