//! The residual of a low-rank model and its Jacobian at scattered points: any nonlinearity, in any number of axes.

mod cloud;
mod factors;
mod paths;

pub use cloud::Density;
pub use factors::{Functions, Link, Run};

use super::grid::{Action, Patch};
use crate::expr::{AxisId, FieldId};
use crate::jit::Evaluator;
use crate::linalg::{self, Matrix, ViewMut};
use crate::tensor::Tensor;
use crate::threads;
use paths::Paths;
use std::collections::BTreeMap;

/// The tables of so many points stay in a core's cache, and threads share the blocks.
const BLOCK_POINTS: usize = 512;
/// A residual at one point takes at least as long as this much arithmetic.
const POINT_COST: f64 = 2000.0;

/// A patch with no integral in it, compiled.
pub struct Residual<'a> {
    pub patch: &'a Patch,
    evaluator: Evaluator,
}

impl<'a> Residual<'a> {
    pub fn new(patch: &'a Patch) -> Option<Self> {
        patch.integrals.is_empty().then(|| Self { patch, evaluator: Evaluator::new(&patch.kernel) })
    }

    /// How many times the compiled code has run.
    pub fn runs(&self) -> usize {
        self.evaluator.runs()
    }
}

#[derive(Clone, Default)]
pub struct Points {
    /// One list for each axis.
    pub coordinates: Vec<Vec<f64>>,
    /// What the residual is multiplied by at each point.
    pub roots: Vec<f64>,
}

impl Points {
    /// Points of weight 1.
    pub fn plain(coordinates: Vec<Vec<f64>>) -> Self {
        Self { roots: vec![1.0; coordinates[0].len()], coordinates }
    }

    pub fn count(&self) -> usize {
        self.roots.len()
    }

    fn subset(&self, kept: &[usize]) -> Self {
        let pick = |values: &Vec<f64>| kept.iter().map(|&point| values[point]).collect();
        Self { coordinates: self.coordinates.iter().map(pick).collect(), roots: pick(&self.roots) }
    }

    pub fn point(&self, index: usize) -> Vec<f64> {
        self.coordinates.iter().map(|axis| axis[index]).collect()
    }
}

/// What a probe reads on one axis.
type Reading = (FieldId, AxisId, Action);

/// One residual at some points, with all that does not depend on the parameters.
pub struct Sampled<'a> {
    pub residual: &'a Residual<'a>,
    pub points: Points,
    data: Vec<Vec<f64>>,
    /// Each function (columns) at each point (rows).
    tables: BTreeMap<Reading, Matrix>,
}

/// A residual at its points, with no weights.
pub struct Linearized {
    pub values: Vec<f64>,
    /// Each probe's values, and the residual's derivatives by them.
    pub probes: Vec<Vec<f64>>,
    pub slopes: Vec<Vec<f64>>,
}

impl<'a> Sampled<'a> {
    pub fn new(residual: &'a Residual<'a>, functions: &Functions, points: Points) -> Self {
        let data = residual.patch.data.iter().flat_map(|(axes, evaluator)| {
            let values = evaluator.evaluate(&axes.iter().map(|&axis| &points.coordinates[axis]).collect::<Vec<_>>());
            values.into_iter().map(|values| values.into_iter().cycle().take(points.count()).collect())
        });
        let mut tables = BTreeMap::new();
        for probe in &residual.patch.probes {
            for (axis, (&action, basis)) in probe.actions.iter().zip(&functions.bases).enumerate() {
                tables.entry((probe.field, axis, action)).or_insert_with(|| {
                    let held = action.at.map(|at| vec![at.0.clamp(basis.low(), basis.high()); points.count()]);
                    let values = basis.values(held.as_ref().unwrap_or(&points.coordinates[axis]), action.order);
                    linalg::multiply(values.as_ref(), functions.spaces[probe.field][axis].as_ref())
                });
            }
        }
        Self { residual, data: data.collect(), points, tables }
    }

    /// The same at some of its points.
    fn subset(&self, kept: &[usize]) -> Self {
        let pick = |values: &Vec<f64>| kept.iter().map(|&point| values[point]).collect();
        Self {
            residual: self.residual,
            points: self.points.subset(kept),
            data: self.data.iter().map(pick).collect(),
            tables: self.tables.iter().map(|(key, table)| (*key, linalg::select_rows(table.as_ref(), kept))).collect(),
        }
    }

    pub fn linearize(&self, fields: &[Tensor]) -> Linearized {
        let paths = Paths::new(&self.tables, fields, self.points.count());
        let probes: Vec<Vec<f64>> = self.residual.patch.probes.iter().map(|probe| paths.value(probe)).collect();
        let mut slopes = vec![vec![0.0; self.points.count()]; 1 + probes.len()];
        self.residual.evaluator.evaluate_into(&probes.iter().chain(&self.data).collect::<Vec<_>>(), &mut slopes);
        Linearized { values: slopes.remove(0), probes, slopes }
    }

    /// Adds the weighted derivatives, by the runs' parameters, of the sum of the probes of `fields` times `slopes`.
    fn add_jacobian(&self, slopes: &[Vec<f64>], fields: &[Tensor], runs: &[Run], mut out: ViewMut) {
        let paths = Paths::new(&self.tables, fields, self.points.count());
        // Probes that read an axis alike share one pass over its parameters.
        let mut by_factor: BTreeMap<Reading, Matrix> = BTreeMap::new();
        for (probe, slope) in self.residual.patch.probes.iter().zip(slopes) {
            let weighted: Vec<f64> = slope.iter().zip(&self.points.roots).map(|(slope, root)| slope * root).collect();
            paths.add_derivatives(probe, &weighted, &mut by_factor);
        }
        let mut start = 0;
        for run in runs {
            let reads = |(key, _): &(&Reading, _)| (key.0, key.1) == (run.field, run.axis);
            for (key, derivatives) in by_factor.iter().filter(reads) {
                for index in 0..run.factors * run.functions {
                    let (k, factor) = (index % run.functions, run.first + index / run.functions);
                    faer::zip!(out.as_mut().col_mut(start + index), derivatives.col(factor), self.tables[key].col(k))
                        .for_each(|faer::unzip!(entry, derivative, value)| *entry += *derivative * *value);
                }
            }
            start += run.factors * run.functions;
        }
    }
}

/// Several residuals, each at its own points. Their weighted values follow each other.
pub struct SampledLoss<'a> {
    pub blocks: Vec<Sampled<'a>>,
}

impl<'a> SampledLoss<'a> {
    /// Cuts each residual's points into blocks.
    pub fn new(functions: &Functions, all: impl IntoIterator<Item = (&'a Residual<'a>, Points)>) -> Self {
        let mut parts = Vec::new();
        for (residual, points) in all {
            let indices: Vec<usize> = (0..points.count()).collect();
            parts.extend(indices.chunks(BLOCK_POINTS).map(|kept| (residual, points.subset(kept))));
        }
        let cost = POINT_COST * parts.iter().map(|(_, points)| points.count()).sum::<usize>() as f64;
        Self { blocks: threads::map(parts, cost, |(residual, points)| Sampled::new(residual, functions, points)) }
    }

    fn cost(&self) -> f64 {
        POINT_COST * self.count() as f64
    }

    pub fn count(&self) -> usize {
        self.blocks.iter().map(|block| block.points.count()).sum()
    }

    pub fn residual(&self, fields: &[Tensor]) -> Vec<f64> {
        let weighted = |block: &Sampled| -> Vec<f64> {
            block
                .linearize(fields)
                .values
                .into_iter()
                .zip(&block.points.roots)
                .map(|(value, root)| value * root)
                .collect()
        };
        threads::map(&self.blocks, self.cost(), weighted).concat()
    }

    /// A row for each point and a column for each parameter of the runs.
    pub fn jacobian(&self, fields: &[Tensor], runs: &[Run]) -> Matrix {
        self.jacobian_along(fields, fields, runs)
    }

    /// The equations linearised `about` one model, and applied to the derivatives of another.
    pub fn jacobian_along(&self, about: &[Tensor], fields: &[Tensor], runs: &[Run]) -> Matrix {
        let mut jacobian = Matrix::zeros(self.count(), Run::parameters(runs));
        let (mut rest, mut parts) = (jacobian.as_mut(), Vec::new());
        for block in &self.blocks {
            let (rows, later) = rest.split_at_row_mut(block.points.count());
            parts.push((block, rows));
            rest = later;
        }
        threads::map(parts, self.cost(), |(block, rows)| {
            block.add_jacobian(&block.linearize(about).slopes, fields, runs, rows);
        });
        jacobian
    }

    /// The same at some of its points, which ascend.
    pub fn subset(&self, kept: &[usize]) -> Self {
        let (mut blocks, mut start) = (Vec::new(), 0);
        for block in &self.blocks {
            let own = start..start + block.points.count();
            let own: Vec<usize> = kept.iter().filter(|&point| own.contains(point)).map(|point| point - start).collect();
            blocks.extend((!own.is_empty()).then(|| block.subset(&own)));
            start += block.points.count();
        }
        Self { blocks }
    }
}
