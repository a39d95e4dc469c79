//! The kernels of a model's tangent space, which is spanned by the derivatives `∂u` by its factors' coefficients.

use super::equations::Equations;
use super::parameters;
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, FieldId, Jet};
use crate::form::grid::system::System;
use crate::linalg::{self, Matrix};
use crate::loss::grid::{Patch, outer_product};
use crate::loss::sampled::{Density, Functions, Points, Residual, Run, SampledLoss};
use crate::model::{Sites, Solution};
use crate::optimize::natural::{self, MOST_ENTRIES, Pseudoinverse, Tangents};
use crate::problem::Problem;
use crate::tensor::Tensor;
use crate::threads;
use fastrand::Rng;

/// Directions that the Gram matrix's root sees less than this are not in the tangent space.
const CUTOFF: f64 = 1e-9;
/// The arithmetic for one integral, about four seconds; and the most points that it may take.
const BUDGET: usize = 100_000_000_000;
const MOST_POINTS: usize = 300_000;
/// The points in one block of the Jacobian.
const BLOCK: usize = 4096;
/// How far the conditions outweigh the equations, so that the Green's function meets them to about 1e-4.
const CONDITIONS: f64 = 100.0;
/// The candidates for each point that is chosen.
const CANDIDATES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    /// The generalised Green's function of the linearised equations
    Green,
    /// The tangent kernel
    Ntk,
    /// The natural tangent kernel, which projects onto the tangent space
    Nntk,
}

pub struct Kernels<'a> {
    system: System<'a>,
    functions: Functions,
    fields: Vec<Tensor>,
    random: Rng,
    /// The ways in which the results so far are approximate.
    pub notes: Vec<String>,
}

impl<'a> Kernels<'a> {
    /// At the model's parameters, or if `is_initial` at random smooth ones of the same shape.
    pub fn new(problem: &'a Problem, solution: &Solution, is_initial: bool, seed: u64) -> Result<Self, Diagnostic> {
        let (system, mut random) = (System::new(problem, 1e-8)?, Rng::with_seed(seed));
        let (functions, mut fields, is_cut) = parameters::of_solution(&system, solution)?;
        if is_initial {
            fields = parameters::randomized(&system, &functions, &fields, &mut random);
        }
        let rank = fields.iter().map(Tensor::rank).max().unwrap_or(0);
        let notes = is_cut.then(|| format!("the model is too large for a kernel, and was rounded to rank {rank}"));
        Ok(Self { system, functions, fields, random, notes: notes.into_iter().collect() })
    }

    /// `kernel(point, ·)` at the sites, by name: one for each field, or for each field and equation.
    pub fn about(&mut self, kind: Kind, point: &[f64], sites: &Sites) -> Result<Vec<(String, Vec<f64>)>, Diagnostic> {
        let (problem, mut graph, mut is_sampled) = (self.system.problem, self.system.statement.graph.clone(), false);
        let mut value_of = |field: FieldId| {
            let value = graph.jet(Jet::of(field));
            Patch::new(problem, &mut graph, value)
        };
        let functions = self.function_fields();
        let patches: Vec<Patch> = functions.iter().map(|&field| value_of(field)).collect::<Result<_, _>>()?;
        let values: Vec<Residual> = patches.iter().filter_map(Residual::new).collect();
        let at_point = |value: &Residual, runs: &[Run]| {
            self.jacobian(value, Points::plain(point.iter().map(|&x| vec![x]).collect()), runs).transpose().to_owned()
        };
        let named = |name: &str, field: FieldId| match functions.len() {
            1 => name.to_owned(),
            _ => format!("{name}.{}", problem.field_name(field)),
        };
        let mut columns = Vec::new();
        if kind == Kind::Green {
            let (equations, runs) = (Equations::new(&self.system)?, self.runs(&functions));
            let is_inside = |index: &usize| self.system.is_interior(equations.rows[*index].0);
            let inside: Vec<usize> = (0..equations.rows.len()).filter(is_inside).collect();
            if inside.is_empty() {
                return Err(Diagnostic::new("a Green's function needs an equation that holds inside the box"));
            }
            let weights = self.weights(&equations);
            let block = |(index, (_, residual)): (usize, &'_ (_, _))| {
                let density = |random: &mut Rng| equations.density(index, &self.functions, &self.fields, random);
                self.quadrature(residual, weights[index], &runs, density, &mut is_sampled)
            };
            let points: Vec<Points> = equations.rows.iter().enumerate().map(block).collect();
            let whitener = self.whitener(equations.rows.iter().map(|(_, residual)| residual).zip(points), &runs)?;
            for (&field, value) in functions.iter().zip(&values) {
                let direction = &whitener * (whitener.transpose() * at_point(value, &runs));
                for (number, &row) in (1..).zip(&inside) {
                    let (name, residual) = (named("green", field), &equations.rows[row].1);
                    let direction = &direction * (weights[row].powi(2) / self.volume(residual));
                    let name = if inside.len() == 1 { name } else { format!("{name}.{number}") };
                    columns.push((name, self.along(residual, &runs, &direction, sites)));
                }
            }
        }
        for (&field, value) in functions.iter().zip(&values).filter(|_| kind != Kind::Green) {
            let runs = self.runs(&[field]);
            let (name, mut direction) = (if kind == Kind::Ntk { "ntk" } else { "nntk" }, at_point(value, &runs));
            if kind == Kind::Nntk {
                let density = |random: &mut Rng| Density::following(value, &self.functions, &self.fields, &[], random);
                let points = self.quadrature(value, 1.0, &runs, density, &mut is_sampled);
                let whitener = self.whitener([(value, points)].into_iter(), &runs)?;
                direction = &whitener * (whitener.transpose() * direction) / self.volume(value);
            }
            columns.push((named(name, field), self.along(value, &runs, &direction, sites)));
        }
        self.notes.extend(is_sampled.then(|| "the Gram matrix was integrated at random points, not exactly".into()));
        Ok(columns)
    }

    /// The points whose natural tangent kernels best span the loss's gradient, best first, by axis.
    pub fn choose(&mut self, count: usize) -> Result<Vec<Vec<f64>>, Diagnostic> {
        let (equations, runs) = (Equations::new(&self.system)?, self.runs(&self.function_fields()));
        let room = MOST_ENTRIES / Run::parameters(&runs).max(100);
        if 2 * count > room {
            return Err(Diagnostic::new(format!("at most {} points can be chosen for this model", room / 2)));
        }
        let candidates = (CANDIDATES * count.max(natural::sample_count(None, Run::parameters(&runs)))).min(room);
        let (weights, random) = (self.weights(&equations), &mut self.random.clone());
        let pool = equations.pool(&self.functions, &self.fields, &weights, candidates, random, &|| false);
        let tangents = Tangents::new(pool.jacobian(&self.fields, &runs).as_ref(), &|| false).ok_or_else(useless)?;
        let chosen = tangents.choose(&tangents.project(&pool.residual(&self.fields)), count, &|| false);
        let on_axis = |axis: AxisId| {
            let all: Vec<f64> = pool.blocks.iter().flat_map(|block| &block.points.coordinates[axis]).copied().collect();
            chosen.iter().map(|&point| all[point]).collect()
        };
        Ok((0..self.functions.bases.len()).map(on_axis).collect())
    }

    /// The fields that are not mere numbers.
    fn function_fields(&self) -> Vec<FieldId> {
        (0..self.fields.len()).filter(|&field| !self.system.problem.fields[field].axes.is_empty()).collect()
    }

    fn runs(&self, fields: &[FieldId]) -> Vec<Run> {
        let mut runs = Run::all(&self.fields, &(0..self.functions.bases.len()).collect::<Vec<_>>(), |_| 0);
        runs.retain(|run| fields.contains(&run.field));
        runs
    }

    fn weights(&self, equations: &Equations) -> Vec<f64> {
        let norm = |field: &Tensor| Some(field.norm()).filter(|norm| norm.is_normal()).unwrap_or(1.0);
        let weights =
            equations.weights(&self.functions, &self.fields, &self.fields.iter().map(norm).collect::<Vec<_>>());
        let factors = equations.rows.iter().map(|(row, _)| if self.system.is_interior(row) { 1.0 } else { CONDITIONS });
        weights.into_iter().zip(factors).map(|(weight, factor)| weight * factor).collect()
    }

    fn volume(&self, residual: &Residual) -> f64 {
        residual.patch.axes.iter().map(|&axis| self.functions.bases[axis].length()).product()
    }

    fn jacobian(&self, residual: &Residual, points: Points, runs: &[Run]) -> Matrix {
        SampledLoss::new(&self.functions, [(residual, points)]).jacobian(&self.fields, runs)
    }

    /// A residual's derivative along a direction of the parameters.
    fn along(&self, residual: &Residual, runs: &[Run], direction: &Matrix, sites: &Sites) -> Vec<f64> {
        let of_part = |part: Sites| {
            let points = Points::plain((0..part.coordinates.len()).map(|axis| part.column(axis)).collect());
            (self.jacobian(residual, points, runs) * direction).col_as_slice(0).to_vec()
        };
        threads::map(sites.parts(BLOCK), (sites.count() * Run::parameters(runs)) as f64, of_part).concat()
    }

    /// Points for a weighted mean square: a grid of exact rules if that is affordable, or else random ones.
    fn quadrature(
        &self,
        residual: &Residual,
        weight: f64,
        runs: &[Run],
        density: impl FnOnce(&mut Rng) -> Density,
        is_sampled: &mut bool,
    ) -> Points {
        let (bases, Patch { axes, degrees, .. }) = (&self.functions.bases, residual.patch);
        let share = if axes.len() == bases.len() { 1 } else { 2 * bases.len() };
        let most = (BUDGET / Run::parameters(runs).pow(2)).min(MOST_POINTS) / share;
        let rules = |cap: usize| -> Vec<_> {
            axes.iter().map(|&axis| bases[axis].rule(|piece| 2 * degrees[axis].clamp(1, cap) * piece.degree)).collect()
        };
        let fits = |rules: &Vec<crate::basis::Rule>| {
            rules.iter().fold(1, |all, it| it.nodes.len().saturating_mul(all)) <= most
        };
        let random = &mut self.random.clone();
        let mut points = match [3, 2, 1].into_iter().map(rules).find(fits) {
            Some(rules) => {
                let mut grid = Density::even(residual, bases)
                    .draw(1, random)
                    .point(0)
                    .into_iter()
                    .map(|x| vec![x])
                    .collect::<Vec<_>>();
                axes.iter().zip(&rules).for_each(|(&axis, rule)| grid[axis].clone_from(&rule.nodes));
                let (grid, weights) = (Sites::grid(grid), outer_product(rules.into_iter().rev().map(|it| it.weights)));
                let coordinates = (0..bases.len()).map(|axis| grid.column(axis)).collect();
                Points { coordinates, roots: weights.into_iter().map(f64::sqrt).collect() }
            }
            None => {
                *is_sampled = true;
                density(random).draw(most, random)
            }
        };
        points.roots.iter_mut().for_each(|root| *root *= weight);
        points
    }

    /// `W` with `W·Wᵀ` a pseudoinverse of the Gram matrix of the residuals' derivatives. The matrix itself is
    /// never formed, which would square its condition.
    fn whitener<'r>(
        &self,
        blocks: impl Iterator<Item = (&'r Residual<'r>, Points)>,
        runs: &[Run],
    ) -> Result<Matrix, Diagnostic> {
        let size = Run::parameters(runs);
        let mut root = Matrix::zeros(size, size);
        for (residual, Points { coordinates, roots }) in blocks {
            for (index, roots) in roots.chunks(BLOCK).enumerate() {
                let coordinates =
                    coordinates.iter().map(|axis| axis[index * BLOCK..][..roots.len()].to_vec()).collect();
                let rows = self.jacobian(residual, Points { coordinates, roots: roots.to_vec() }, runs);
                root = linalg::triangle(faer::concat![[root], [rows]].as_ref());
            }
        }
        let scale =
            |column: faer::ColRef<f64>| Some(column.norm_l2().recip()).filter(|it| it.is_finite()).unwrap_or(0.0);
        let scales: Vec<f64> = root.col_iter().map(scale).collect();
        linalg::scale_columns(&mut root, &scales);
        let whitener = Pseudoinverse::new(root, &|| false).ok_or_else(useless)?.whitener(CUTOFF);
        Ok(linalg::scale_rows(&scales, &whitener))
    }
}

fn useless() -> Diagnostic {
    Diagnostic::new("the derivatives by the model's parameters are zero or not finite")
}
