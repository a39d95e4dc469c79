//! The step for a square system along one axis: Lanczos's tau method, at each node of the parameters.
//!
//! On each piece, an equation's residual is made orthogonal to the first functions: all but as many as its order.
//! The joins and the conditions fill the rows that this leaves. Unlike least squares, it does not square the
//! condition number, and it conserves fluxes.

mod joins;
mod lines;

use crate::expr::FieldId;
use crate::form::grid::system::{Square, System};
use crate::linalg::{self, Matrix};
use crate::loss::grid::{Arrays, GridLoss, Linearized};
use crate::optimize::staircase::{Staircase, Strip};
use crate::threads;
use joins::joins;
use lines::Lines;
use std::f64::consts::PI;
use std::ops::Range;

/// The most numbers that the factors may hold: 400 MB.
const MOST_STORAGE: usize = 50_000_000;
/// A block of this width takes about half a second, during which nothing can stop it.
const WIDEST_BLOCK: usize = 2500;
/// The Péclet number at which a piece stops resolving a layer at its end, over the square of its size.
const RESOLVED_PECLET: f64 = 0.25;

pub struct Tau<'a> {
    system: &'a System<'a>,
    square: Square,
    lines: Lines,
    /// Each equation's row and its own field.
    equations: Vec<(usize, FieldId)>,
    conditions: Vec<usize>,
    joins: Vec<Strip>,
    /// For each line, piece and equation in turn. They stay as the first linearisation had them.
    tilts: Vec<f64>,
    /// For each line, unless it is singular.
    factors: Vec<Option<Staircase>>,
}

/// One equation on one piece of one line.
struct Test<'a> {
    /// The test functions at the nodes.
    functions: linalg::View<'a>,
    weights: Vec<f64>,
    nodes: Range<usize>,
}

impl<'a> Tau<'a> {
    /// `None` if the factors would not fit in memory.
    pub fn new(system: &'a System, square: Square, arrays: &Arrays) -> Option<Self> {
        let (lines, owners) = (Lines::new(arrays, square.axis), system.owners.iter().enumerate());
        let widths = lines.blocks.iter().map(Range::len);
        let storage = 2 * lines.count * widths.clone().map(|width| width * width).sum::<usize>();
        (storage <= MOST_STORAGE && widths.max()? <= WIDEST_BLOCK).then_some(())?;
        let equations: Vec<_> = owners.clone().filter_map(|(row, owner)| Some((row, (*owner)?))).collect();
        let conditions = owners.filter(|(_, owner)| owner.is_none()).map(|(row, _)| row).collect();
        let joins = joins(system, square, &arrays.bases[square.axis], &lines, &equations);
        Some(Self { system, square, lines, equations, conditions, joins, tilts: Vec::new(), factors: Vec::new() })
    }

    pub fn is_factored(&self) -> bool {
        !self.factors.is_empty()
    }

    pub fn discard(&mut self) {
        self.factors.clear();
    }

    /// Where a drift has a layer that a piece cannot hold, the tests are weighted by `1 + tilt·z`, which fades
    /// towards the layer. That is upwinding: without it, what the piece misses spreads undamped through all others.
    fn tilts(&self, loss: &GridLoss, linearized: &[&Linearized]) -> Vec<f64> {
        let (axis, mut tilts) = (&loss.nodes[self.square.axis], Vec::new());
        for (line, (piece, nodes)) in (0..self.lines.count).flat_map(|line| axis.spans().map(move |it| (line, it))) {
            tilts.extend(self.equations.iter().zip(linearized).map(|(&(_, field), each)| {
                let slope = |below: usize| {
                    let mut probes = each.patch.probes.iter();
                    let probe =
                        probes.position(|it| it.field == field && it.order() + below == self.system.tops[field]);
                    Some(self.lines.part(each.slopes[probe?], line, nodes.clone()))
                };
                let (Some(top), Some(next), false) = (slope(0), slope(1), piece.is_periodic()) else { return 0.0 };
                let terms = axis.rule.weights[nodes.clone()].iter().zip(top).zip(next);
                let (diffusion, drift) = terms.fold((0.0, 0.0), |(diffusion, drift), ((weight, top), next)| {
                    (diffusion + weight * top.abs(), drift + weight * next * top.signum())
                });
                let resolved = RESOLVED_PECLET * (piece.size() as f64).powi(2) * diffusion / piece.width();
                (1.0 - resolved / drift.abs()).max(0.0).copysign(drift)
            }));
        }
        tilts
    }

    /// What `each` makes of every equation's tests on one piece of one line.
    fn tested<T>(
        &self,
        loss: &GridLoss,
        line: usize,
        index: usize,
        nodes: Range<usize>,
        each: impl Fn(usize, Test) -> T,
    ) -> Vec<T> {
        let axis = &loss.nodes[self.square.axis];
        let (pieces, piece) = (axis.basis.pieces.len(), &axis.basis.pieces[index]);
        let (rule, (values, _)) = (piece.rule(axis.degree(piece)), piece.at_nodes(axis.degree(piece), 0));
        let [low, high] = self.square.singular;
        let singular = usize::from(low && index == 0) + usize::from(high && index + 1 == pieces);
        let test = |(equation, &(_, field)): (usize, &(usize, FieldId))| {
            let order = if piece.is_periodic() { 0 } else { self.system.tops[field] };
            let tilt = self.tilts[(line * pieces + index) * self.equations.len() + equation];
            let weights = rule.nodes.iter().zip(&rule.weights).map(|(z, weight)| weight * (1.0 + tilt * z)).collect();
            let functions = values.subcols(0, piece.size() - order + singular * order.div_ceil(2));
            each(equation, Test { functions, weights, nodes: nodes.clone() })
        };
        self.equations.iter().enumerate().map(test).collect()
    }

    /// Factors the Jacobian of the last linearisation, for fields of these sizes.
    pub fn factor(&mut self, loss: &mut GridLoss, scales: &[f64], stopped: &(dyn Fn() -> bool + Sync)) {
        // A condition may read anything anywhere, so its row comes from the compiled transpose.
        let weights = loss.weights();
        let gradient = |&row: &usize| {
            let mut unit = vec![0.0; weights.len()];
            loss.range(row).for_each(|entry| unit[entry] = weights[entry].recip());
            self.lines.split(loss.transposed(&unit), true)
        };
        let gradients: Vec<Vec<Vec<f64>>> = self.conditions.iter().map(gradient).collect();
        let (loss, all) = (&*loss, loss.linearized());
        let linearized = self.of_equations(&all);
        if self.tilts.is_empty() {
            self.tilts = self.tilts(loss, &linearized);
        }
        let Lines { blocks, unknowns, count, .. } = &self.lines;
        let sizes: Vec<f64> = unknowns.iter().map(|&(field, _)| scales[field]).collect();
        let condition = |gradient: &[f64]| -> Strip {
            let parts = blocks.iter().map(|block| &gradient[block.clone()]).enumerate();
            let touched = parts.filter(|(_, part)| part.iter().any(|entry| *entry != 0.0));
            touched.map(|(block, part)| (block, linalg::column(part).transpose().to_owned())).collect()
        };
        let factor = |line: usize| {
            let mut strips = Vec::new();
            for (index, (_, nodes)) in loss.nodes[self.square.axis].spans().enumerate() {
                (!stopped()).then_some(())?;
                let strip = |equation: usize, test: Test| self.strip(loss, linearized[equation], line, index, &test);
                strips.extend(self.tested(loss, line, index, nodes, strip));
            }
            strips.extend(self.joins.iter().cloned().chain(gradients.iter().map(|lines| condition(&lines[line]))));
            Staircase::new(strips, blocks, &sizes, stopped)
        };
        let cost = 4 * count * blocks.iter().map(|block| block.len().pow(3)).sum::<usize>();
        self.factors = threads::map(0..*count, cost as f64, factor);
    }

    fn of_equations<'l>(&self, all: &'l [Linearized<'l>]) -> Vec<&'l Linearized<'l>> {
        all.iter().filter(|each| self.system.owners[each.block].is_some()).collect()
    }

    /// The rows of one equation on one piece of one line.
    fn strip(&self, loss: &GridLoss, equation: &Linearized, line: usize, index: usize, test: &Test) -> Strip {
        let (axis, Lines { blocks, ranks, .. }) = (&loss.nodes[self.square.axis], &self.lines);
        let (piece, count) = (&axis.basis.pieces[index], test.nodes.len());
        let mut parts = vec![(index, Matrix::zeros(count, blocks[index].len()))];
        for (probe, slopes) in equation.patch.probes.iter().zip(&equation.slopes) {
            let (mut slopes, rank) = (self.lines.part(slopes, line, test.nodes.clone()), ranks[probe.field]);
            let (values, scale) = piece.at_nodes(axis.degree(piece), probe.order());
            slopes.iter_mut().zip(&test.weights).for_each(|(slope, weight)| *slope *= weight * scale);
            if self.system.problem.fields[probe.field].axes.contains(&self.square.axis) {
                for k in 0..piece.size() {
                    let column = parts[0].1.col_as_slice_mut(rank * piece.size() + k);
                    linalg::add_product(column, &slopes, values.col_as_slice(k));
                }
            } else {
                let entry = |node: usize, number: usize| if number == rank { slopes[node] } else { 0.0 };
                parts.push((blocks.len() - 1, Matrix::from_fn(count, blocks[blocks.len() - 1].len(), entry)));
            }
        }
        let tested =
            |(block, part): (usize, Matrix)| (block, linalg::multiply(test.functions.transpose(), part.as_ref()));
        parts.into_iter().map(tested).collect()
    }

    /// The change that cancels a weighted residual, and the gaps that any `coefficients` have at the cuts.
    pub fn correction(&self, loss: &GridLoss, residual: &[f64], coefficients: Option<&[f64]>) -> Vec<f64> {
        let plain: Vec<f64> = residual.iter().zip(loss.weights()).map(|(value, weight)| -value / weight).collect();
        let (lines, blocks) = (coefficients.map(|values| self.lines.split(values, false)), &self.lines.blocks);
        let solve = |(line, factor): (usize, &Option<Staircase>)| {
            let Some(factor) = factor else { return vec![f64::NAN; self.lines.unknowns.len()] };
            let mut right = Vec::new();
            let project = |equation: usize, Test { functions, weights, nodes }: Test| {
                let mut values = self.lines.part(&plain[loss.range(self.equations[equation].0)], line, nodes);
                values.iter_mut().zip(weights).for_each(|(value, weight)| *value *= weight);
                linalg::multiply(functions.transpose(), linalg::column(&values))
            };
            for (index, (_, nodes)) in loss.nodes[self.square.axis].spans().enumerate() {
                self.tested(loss, line, index, nodes, project).iter().for_each(|it| right.extend(it.col_as_slice(0)));
            }
            for join in &self.joins {
                let mut gaps = Matrix::zeros(join[0].1.nrows(), 1);
                for (lines, (block, part)) in lines.iter().flat_map(|lines| join.iter().map(move |it| (lines, it))) {
                    let own = linalg::column(&lines[line][blocks[*block].clone()]);
                    linalg::multiply_into(gaps.as_mut(), true, part.as_ref(), own, -1.0);
                }
                right.extend(gaps.col_as_slice(0));
            }
            right.extend(self.conditions.iter().map(|&row| plain[loss.range(row)][line]));
            factor.solve(right)
        };
        self.lines.merge(&self.factors.iter().enumerate().map(solve).collect::<Vec<_>>())
    }

    /// A weighted residual of random signs. On each piece it is as large as the equation's terms are there, for the
    /// longest waves of these `scales`; in a condition, as the row's `size`.
    pub fn noise(
        &self,
        loss: &GridLoss,
        scales: &[f64],
        size: impl Fn(usize) -> f64,
        random: &mut fastrand::Rng,
    ) -> Vec<f64> {
        let (axis, all) = (&loss.nodes[self.square.axis], loss.linearized());
        let mut noise: Vec<f64> = loss.weights().iter().map(|weight| weight.copysign(random.f64() - 0.5)).collect();
        self.conditions.iter().for_each(|&row| noise[loss.range(row)].iter_mut().for_each(|it| *it *= size(row)));
        // Testing averages over a piece's nodes, which shrinks noise by the root of their number.
        let roots: Vec<f64> =
            axis.spans().flat_map(|(_, nodes)| vec![(nodes.len() as f64).sqrt(); nodes.len()]).collect();
        for each in self.of_equations(&all) {
            let inner: usize = each.shape[..self.square.axis].iter().product();
            for (node, noise) in noise[loss.range(each.block)].iter_mut().enumerate() {
                let terms = each.patch.probes.iter().zip(&each.slopes).map(|(probe, slopes)| {
                    let wave = scales[probe.field] * (PI / axis.basis.length()).powi(probe.order() as i32);
                    slopes[node % slopes.len()].abs() * wave
                });
                *noise *= terms.sum::<f64>() * roots[node / inner % roots.len()];
            }
        }
        noise
    }
}
