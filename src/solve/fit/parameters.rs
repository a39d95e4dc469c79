//! The numbers that a fit moves: the coefficients of the sought fields, coarsest first.
//!
//! A sought function is a Chebyshev series, or a Fourier series on a periodic axis. Unlike the arcs' bases, these
//! are nested, so one Jacobian gives the best fit at every lower resolution too.

use super::plan::Plan;
use crate::basis::{Basis, Piece};
use crate::expr::{AxisId, FieldId};
use crate::linalg::{self, Matrix};
use crate::loss::grid::{Arrays, outer_product};
use crate::problem::Axis;
use std::f64::consts::FRAC_PI_2;

/// One product of one-axis functions.
#[derive(Clone)]
pub struct Mode {
    pub field: FieldId,
    /// The function's number on each of the field's axes.
    indices: Vec<(AxisId, usize)>,
    /// Its total degree. A whole wave counts 2, as a polynomial needs about that.
    pub level: usize,
}

/// What the sought functions are made of.
#[derive(Clone, PartialEq)]
pub enum Family {
    /// Polynomials.
    Free,
    /// Polynomials, of which those on a face keep the conditions on the faces that meet it.
    Kept,
    /// The same, but on each axis that has [`ends`](super::faces::ends), a straight line and the standing waves
    /// between them. Diffusion leaves little else to see.
    Standing(Vec<Option<[bool; 2]>>),
}

#[derive(Clone)]
pub struct Parameters {
    pub family: Family,
    axes: Vec<Axis>,
    sought: Vec<(FieldId, Vec<AxisId>)>,
    /// By ascending level. Those above `level` are zero, and are there to be tried.
    pub modes: Vec<Mode>,
    pub values: Vec<f64>,
    pub level: usize,
    /// The highest level of `modes`.
    pub reach: usize,
    /// For each field, the size that it counts as if it is smaller.
    pub floors: Vec<f64>,
}

impl Parameters {
    /// Every sought field is zero.
    pub fn new(plan: &Plan, floors: Vec<f64>) -> Self {
        let sought: Vec<_> =
            plan.sought.iter().map(|&field| (field, plan.problem.fields[field].axes.clone())).collect();
        let (axes, values) = (plan.problem.axes.clone(), vec![0.0; sought.len()]);
        let mut parameters =
            Self { family: Family::Kept, axes, sought, modes: Vec::new(), values, level: 0, reach: 0, floors };
        parameters.modes = parameters.modes_of(0);
        parameters
    }

    /// The same constants, and the functions' constant terms, in another family.
    pub fn restarted(&self, family: Family) -> Self {
        let mut restarted = Self { family, level: 0, ..self.clone() };
        restarted.reach_to(0, 0);
        restarted
    }

    /// The sought fields that have axes.
    pub fn functions(&self) -> impl Iterator<Item = FieldId> {
        self.sought.iter().filter(|(_, axes)| !axes.is_empty()).map(|(field, _)| *field)
    }

    /// How many modes there are up to a level.
    pub fn count(&self, level: usize) -> usize {
        self.modes.partition_point(|mode| mode.level <= level)
    }

    /// Makes the modes end at `reach`, or lower where there would be more than `most`.
    pub fn reach_to(&mut self, reach: usize, most: usize) {
        self.reach = self.reach.min(reach).max(self.level);
        self.modes.truncate(self.count(self.reach));
        while self.reach < reach && self.functions().next().is_some() {
            let more = self.modes_of(self.reach + 1);
            if self.modes.len() + more.len() > most {
                break;
            }
            self.modes.extend(more);
            self.reach += 1;
        }
        self.values.resize(self.modes.len(), 0.0);
    }

    fn level_of(&self, (axis, index): (AxisId, usize)) -> usize {
        if self.axes[axis].periodic { index.next_multiple_of(2) } else { index }
    }

    fn modes_of(&self, level: usize) -> Vec<Mode> {
        let along = |modes: Vec<Mode>, &axis: &AxisId| {
            let longer = |mode: &Mode, index: usize| Mode {
                field: mode.field,
                indices: [&mode.indices[..], &[(axis, index)]].concat(),
                level: mode.level + self.level_of((axis, index)),
            };
            let all = modes.iter().flat_map(|mode| (0..=level - mode.level).map(move |index| longer(mode, index)));
            all.filter(|mode| mode.level <= level).collect()
        };
        let of_field = |(field, axes): &(FieldId, Vec<AxisId>)| {
            axes.iter().fold(vec![Mode { field: *field, indices: Vec::new(), level: 0 }], along)
        };
        self.sought.iter().flat_map(of_field).filter(|mode| mode.level == level).collect()
    }

    /// The highest function's number on each axis.
    pub fn highest(&self) -> Vec<usize> {
        let mut highest = vec![0; self.axes.len()];
        for &(axis, index) in self.modes.iter().flat_map(|mode| &mode.indices) {
            highest[axis] = index.max(highest[axis]);
        }
        highest
    }

    /// The root of the sum of the squares of those entries that belong to a field.
    pub fn norm_in(&self, field: FieldId, entries: &[f64]) -> f64 {
        self.modes.iter().zip(entries).filter(|(mode, _)| mode.field == field).fold(0.0, |sum, (_, e)| sum.hypot(*e))
    }

    /// What a step of 1 adds to each value.
    pub fn scales(&self) -> Vec<f64> {
        let scale = |mode: &Mode| self.norm_in(mode.field, &self.values).max(self.floors[mode.field]);
        self.modes.iter().map(scale).collect()
    }

    /// Each mode's coefficients on a mesh.
    pub fn shapes(&self, bases: &[Basis]) -> impl Iterator<Item = Vec<f64>> {
        let project = |(axis, highest): (AxisId, usize)| {
            let mut columns = bases[axis].project(|points| self.sampled(axis, highest, points));
            columns.col_as_slice_mut(0).copy_from_slice(&bases[axis].one());
            columns
        };
        let columns: Vec<Matrix> = self.highest().into_iter().enumerate().map(project).collect();
        self.modes.iter().map(move |mode| {
            outer_product(mode.indices.iter().map(|&(axis, index)| columns[axis].col_as_slice(index).to_vec()))
        })
    }

    fn sampled(&self, axis: AxisId, highest: usize, points: &[f64]) -> Matrix {
        let whole = Piece::periodic(self.axes[axis].low, self.axes[axis].high, highest.div_ceil(2));
        let local: Vec<f64> = points.iter().map(|&x| whole.local(x)).collect();
        if self.axes[axis].periodic {
            return whole.values(&local, 0);
        }
        let mut values = Matrix::ones(points.len(), highest + 1);
        for (k, (row, x)) in (1..=highest).flat_map(|k| local.iter().enumerate().map(move |point| (k, point))) {
            values[(row, k)] = if k == 1 { *x } else { 2.0 * x * values[(row, k - 1)] - values[(row, k - 2)] };
        }
        if let Family::Standing(ends) = &self.family
            && let Some([low, high]) = ends[axis]
        {
            for (k, (row, x)) in (2..=highest).flat_map(|k| local.iter().enumerate().map(move |point| (k, point))) {
                let angle = FRAC_PI_2 * (x + 1.0) * (k as f64 - if low == high { 1.0 } else { 1.5 });
                values[(row, k)] = if low { angle.cos() } else { angle.sin() };
            }
        }
        values
    }

    /// Writes the sought fields.
    pub fn impose(&self, arrays: &mut Arrays) {
        for (field, _) in &self.sought {
            let range = arrays.range(*field);
            arrays.values[range].fill(0.0);
        }
        let (bases, count) = (arrays.bases.clone(), self.count(self.level));
        for ((mode, value), shape) in self.modes.iter().zip(&self.values).zip(self.shapes(&bases)).take(count) {
            let range = arrays.range(mode.field);
            linalg::add_scaled(&mut arrays.values[range], *value, &shape);
        }
    }

    /// For each mode, arrays that are zero but for a step of 1 in it.
    pub fn drives<'a>(&'a self, like: &'a Arrays) -> impl Iterator<Item = Vec<f64>> {
        self.modes.iter().zip(self.scales()).zip(self.shapes(&like.bases)).map(|((mode, scale), shape)| {
            let mut drive = vec![0.0; like.values.len()];
            linalg::add_scaled(&mut drive[like.range(mode.field)], scale, &shape);
            drive
        })
    }
}
