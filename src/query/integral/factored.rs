//! Integrals over many axes. Values at the nodes of a product rule are kept as tensor trains, so that the
//! cost is linear in the number of axes. What is no polynomial in fields and separable data is interpolated.

use super::adaptive::{self, Line};
use super::cuts::{cut_at_roots, has_edges, one_axis_data, peak_edges, tests};
use super::oblique;
use super::streamed::Streamed;
use super::term::Term;
use super::values::{Values, data_train, inner_products, interpolated, leaf_train, product, sum};
use crate::basis::Rule;
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Expr};
use crate::model::{Sites, Solution};
use crate::project::peaks::{Zone, landmarks};
use crate::query::mesh::{self, Panel};
use crate::query::peaks::{self, Finder, NARROW, Place};
use crate::query::plan::Planner;
use crate::query::{Measured, Patience, Result};
use crate::tensor::Train;
use std::collections::HashMap;
use std::ops::Range;

/// Two rules in a row must agree to this share of the integral. Where it cancels, of the integrand's size will do
/// once a finer rule no longer cuts their difference by [`GAIN`].
const TOLERANCE: f64 = 1e-11;
const GAIN: f64 = 4.0;
/// Each rule has half as many nodes again as the one before.
const RULES: i32 = 5;
/// Nodes on a panel for the data, beyond those that integrate the square of the solution.
const DATA_NODES: usize = 14;
/// The rules resolve a peak of more than this share of an axis with no grading.
const WIDEST_GRADED: f64 = 1.0 / 32.0;
/// Free sites that share one contraction of the integrated axes.
const SHARED_SITES: usize = 1 << 15;

pub struct Factored<'a> {
    solution: &'a Solution,
    axes: Vec<AxisId>,
    integrand: Term<'a>,
    /// Takes the place of the trains if the fields are packed.
    streamed: Option<Streamed<'a>>,
    /// For every axis: smooth for the solution, and fine enough for the data.
    panels: Vec<Vec<Panel>>,
    /// For the expression of each opaque term.
    landmarks: HashMap<Expr, Vec<Vec<f64>>>,
    patience: Patience<'a>,
}

impl<'a> Factored<'a> {
    pub fn new(planner: &mut Planner<'a>, integrand: Expr, axes: &[AxisId]) -> Result<Self> {
        let mut panels: Vec<_> = (0..planner.problem.axes.len()).map(|axis| planner.panels(axis)).collect();
        let corner = planner.corner();
        for (axis, factor) in one_axis_data(planner, integrand)? {
            let edges = [tests(planner, factor), peak_edges(planner, &[factor], |_| true)?].concat();
            let edges = edges.into_iter().map(|edge| planner.plan(edge)).collect::<Result<Vec<_>>>()?;
            panels[axis] = cut_at_roots(&panels[axis], axis, &edges, &corner)?;
            let is_uncut = |place: &Place| !has_edges(&place.feature) && !matches!(place.feature.zone, Zone::Above(_));
            let found = Finder::new(planner, factor, &[axis], is_uncut)?.find(&corner)?;
            panels[axis] = peaks::graded(&panels[axis], axis, &found.peaks, NARROW);
            // A factor such as 1/r may have no integral by itself. Comparing two rules then judges the whole.
            let mut line = [Line::new(axis, panels[axis].clone())];
            if adaptive::mean(&planner.plan(factor)?, &mut line, &Sites::point(&corner), 0.0).is_ok() {
                panels[axis] = std::mem::take(&mut line[0].panels);
            }
        }
        let is_packed = planner.solution.is_packed() && planner.graph.has_field(integrand);
        let streamed = is_packed.then(|| Streamed::new(planner, integrand)).transpose()?;
        let (integrand, landmarks) = (Term::new(planner, integrand)?, HashMap::new());
        let Planner { solution, patience, .. } = *planner;
        Ok(Self { solution, axes: axes.to_vec(), integrand, streamed, panels, landmarks, patience })
    }

    /// Grades the panels towards the peaks of what is interpolated, and starts the interpolation there.
    pub fn with_peaks(mut self, planner: &mut Planner<'a>) -> Result<Self> {
        let (all, mut peaks): (Vec<AxisId>, _) = ((0..self.panels.len()).collect(), Vec::new());
        for term in self.integrand.terms() {
            let &Term::Opaque { expr, .. } = term else { continue };
            let found = Finder::new(planner, expr, &all, |place| !place.is_inner)?.find(&planner.corner())?;
            if found.has_ridge {
                return Err(oblique(self.axes.len()));
            }
            let mut own = landmarks(&planner.graph, planner.problem, expr)?;
            own.extend(found.peaks.iter().map(|peak| peak.point.clone()));
            self.landmarks.insert(expr, own);
            peaks.extend(found.peaks);
        }
        all.iter().for_each(|&axis| self.panels[axis] = peaks::graded(&self.panels[axis], axis, &peaks, WIDEST_GRADED));
        Ok(self)
    }

    pub fn is_exact(&self) -> bool {
        !self.integrand.terms().iter().any(|term| matches!(term, Term::Opaque { .. }))
    }

    pub fn is_streamed(&self) -> bool {
        self.streamed.is_some()
    }

    /// How many sites of a grid can be done at once. They must lie in one time window.
    pub fn shared_sites(&self, sites: &Sites) -> usize {
        let sizes: Vec<usize> = sites.coordinates.iter().map(Vec::len).collect();
        let windowed = self.solution.window_axis().filter(|&time| sizes[time] > 1);
        let most = windowed.map_or(SHARED_SITES, |time| sites.stride(time).min(SHARED_SITES));
        if free_run(&sizes, &self.axes).is_some() && !self.is_streamed() { most } else { 1 }
    }

    pub fn mean(&self, sites: &Sites) -> Result<Vec<Measured>> {
        let equally =
            |nodes: &Vec<f64>| Rule { nodes: nodes.clone(), weights: vec![1.0 / nodes.len() as f64; nodes.len()] };
        let free: Vec<Rule> = sites.coordinates.iter().map(equally).collect();
        let (mut last, mut last_gap) = (Vec::new(), f64::INFINITY);
        for level in 0..RULES {
            let density = 1.5_f64.powi(level);
            let (means, size) = match &self.streamed {
                Some(streamed) => streamed.mean(sites, &self.axes, |axis| {
                    let panels = &self.panels[axis];
                    streamed
                        .midpoints(axis, density)
                        .filter(|_| panels.len() == 1)
                        .unwrap_or_else(|| gauss(panels, density))
                })?,
                None => {
                    let Values { train, size } = self.mean_over(&self.integrand, &self.axes, &free, density)?;
                    (train.reversed().to_dense(), size)
                }
            };
            let largest = means.iter().fold(0.0, |largest, mean| mean.abs().max(largest));
            let gap = means.iter().zip(&last).map(|(mean, last)| f64::abs(mean - last)).max_by(f64::total_cmp);
            let gap = gap.unwrap_or(f64::INFINITY);
            let is_noise = gap <= TOLERANCE * size && (gap * GAIN > last_gap || level + 1 == RULES);
            if gap <= TOLERANCE * largest || is_noise {
                let error = gap.max(if gap * GAIN > last_gap { last_gap } else { 0.0 })
                    + self.axes.len() as f64 * f64::EPSILON * largest;
                return Ok(means.into_iter().map(|value| Measured { value, error }).collect());
            }
            (last, last_gap) = (means, gap);
        }
        Err(Diagnostic::new(format!("the integral over {} axes does not converge", self.axes.len())))
    }

    /// `free` has one node on each of `axes`, and so has the result.
    fn mean_over(&self, term: &Term, axes: &[AxisId], free: &[Rule], density: f64) -> Result<Values> {
        let mut rules = free.to_vec();
        axes.iter().for_each(|&axis| rules[axis] = gauss(&self.panels[axis], density));
        let Some(time) = self.solution.window_axis().filter(|time| axes.contains(time)) else {
            return self.contracted(term, axes, &rules, density);
        };
        let window = |panel: &Panel| self.solution.locate(time, panel.low);
        let length: f64 = self.panels[time].iter().map(Panel::width).sum();
        let parts = self.panels[time].chunk_by(|a, b| window(a) == window(b)).map(|panels| {
            rules[time] = gauss(panels, density);
            let share = panels.iter().map(Panel::width).sum::<f64>() / length;
            Ok(self.contracted(term, axes, &rules, density)?.scaled(share))
        });
        sum(parts, free)
    }

    fn contracted(&self, term: &Term, axes: &[AxisId], rules: &[Rule], density: f64) -> Result<Values> {
        let size = |(axis, rule): (AxisId, &Rule)| if axes.contains(&axis) { 1 } else { rule.nodes.len() };
        let sizes: Vec<usize> = rules.iter().enumerate().map(size).collect();
        let few_sites = sizes.iter().copied().fold(1, usize::saturating_mul) <= SHARED_SITES;
        match (term, free_run(&sizes, axes).filter(|_| few_sites)) {
            (Term::Sum(terms), Some(_)) => {
                let mut free = rules.to_vec();
                axes.iter().for_each(|&axis| free[axis] = Rule { nodes: vec![0.0], weights: vec![1.0] });
                sum(terms.iter().map(|term| self.contracted(term, axes, rules, density)), &free)
            }
            // An inner product of two halves never forms their product's train.
            (Term::Product(factors), Some(run)) => {
                let mut factors = self.factors(factors, rules, density)?;
                factors.sort_by_key(|factor| factor.train.rank());
                let (mut first, mut second) = (Vec::new(), Vec::new());
                for factor in factors {
                    first.push(factor);
                    std::mem::swap(&mut first, &mut second);
                }
                let (first, second) = (product(first, rules, self.patience)?, product(second, rules, self.patience)?);
                let means = inner_products(&first.train, &second.train, rules, run);
                Ok(Values { train: Train::from_dense(&means, &sizes, 0.0), size: first.size * second.size })
            }
            _ => Ok(self.values(term, rules, density)?.averaged(axes, rules)),
        }
    }

    fn factors(&self, factors: &[(Term, usize)], rules: &[Rule], density: f64) -> Result<Vec<Values>> {
        let mut all = Vec::new();
        for (factor, power) in factors {
            all.extend(std::iter::repeat_n(self.values(factor, rules, density)?, *power));
        }
        Ok(all)
    }

    fn values(&self, term: &Term, rules: &[Rule], density: f64) -> Result<Values> {
        self.patience.check()?;
        let held = |axes: &[AxisId], value: Option<f64>| {
            let mut fewer = rules.to_vec();
            for &axis in axes {
                fewer[axis] = Rule { nodes: vec![value.unwrap_or(rules[axis].nodes[0])], weights: vec![1.0] };
            }
            fewer
        };
        match term {
            Term::Leaf(query) => Ok(Values::new(leaf_train(query, rules)?, rules)),
            Term::Data(automaton, factors) => Ok(Values::new(data_train(automaton, factors, rules)?, rules)),
            Term::Held(inner, axis, value) => {
                Ok(self.values(inner, &held(&[*axis], Some(*value)), density)?.repeated(rules))
            }
            Term::Integral(inner, axes) => {
                let volume = axes.iter().map(|&axis| self.panels[axis].iter().map(Panel::width).sum::<f64>()).product();
                Ok(self.mean_over(inner, axes, &held(axes, None), density)?.scaled(volume).repeated(rules))
            }
            Term::Sum(terms) => sum(terms.iter().map(|term| self.values(term, rules, density)), rules),
            Term::Product(factors) => product(self.factors(factors, rules, density)?, rules, self.patience),
            Term::Opaque { code, inputs, expr } => {
                let inputs = inputs.iter().map(|input| Ok(self.values(input, rules, density)?.train));
                let inputs = inputs.collect::<Result<Vec<Train>>>()?;
                interpolated(|fibers| code.on(rules, &inputs, fibers), &self.landmarks[expr], rules, self.patience)
            }
        }
    }
}

fn gauss(panels: &[Panel], density: f64) -> Rule {
    mesh::composite_rule(panels, |panel| (density * (panel.degree + DATA_NODES) as f64) as usize)
}

/// The run of axes from the first to the last that has several sites, unless an integrated axis is among them.
fn free_run(sizes: &[usize], integrated: &[AxisId]) -> Option<Range<usize>> {
    let varies = |&size: &usize| size > 1;
    let run = sizes.iter().position(varies).unwrap_or(0)..sizes.iter().rposition(varies).map_or(0, |last| last + 1);
    integrated.iter().all(|axis| !run.contains(axis)).then_some(run)
}
