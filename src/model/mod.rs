//! The solution as plain data: evaluate it, save it, load it.

mod file;
mod migration;
mod replace;
mod sample;
mod sites;
mod version1;
mod version2;
mod whole;

pub use file::ModelError;
pub use replace::{abandon_files, check_replaceable, replace_file, resolved};
pub use sample::Sampler;
pub use sites::{Layout, Sites};

use crate::basis::Basis;
use crate::expr::{AxisId, FieldId, Jet};
use crate::problem::Source;
use crate::tensor::Tensor;

/// Every field on one time window, or on the whole box.
#[derive(Clone, Debug, PartialEq)]
pub struct State {
    /// One for each axis.
    pub bases: Vec<Basis>,
    /// One for each real field, unknown numbers and eigenvalues included.
    pub fields: Vec<Tensor>,
}

/// One solution, or one eigenmode.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Solution {
    /// Adjoining and ascending in time. They may stop short of the time axis's range.
    pub windows: Vec<State>,
}

/// All that a model file holds.
#[derive(Clone, Debug)]
pub struct Model {
    pub source: Source,
    /// The solver's options as a JSON object, so that a new option needs no new file format.
    pub options: String,
    /// One solution, or the eigenmodes in ascending order. None if the solve was stopped before it had any.
    pub modes: Vec<Solution>,
    pub summary: Summary,
    pub history: Vec<Checkpoint>,
}

/// How the solve ended.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Summary {
    /// What kept the solve from its tolerance. `None` if it converged.
    pub obstacle: Option<String>,
    pub tolerance: f64,
    /// The largest relative error of a field, an unknown or a report. Infinite if nothing is known.
    pub estimate: f64,
    pub residual: f64,
    pub form: String,
    pub optimizer: String,
    /// Calls of the compiled routines.
    pub evaluations: usize,
    pub seconds: f64,
    /// The root mean square distance from the observations.
    pub misfit: Option<f64>,
    /// By the name of the unknown.
    pub standard_errors: Vec<(String, f64)>,
    /// The absolute error of each unknown and report, and of each mode's eigenvalue, by name.
    pub errors: Vec<(String, Vec<f64>)>,
}

/// One step of the convergence history.
#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    pub seconds: f64,
    pub stage: String,
    pub estimate: f64,
}

impl Solution {
    /// The value of an unknown number; or of a function, where every axis begins.
    pub fn number(&self, field: FieldId) -> f64 {
        let corner: Vec<f64> = self.windows[0].bases.iter().map(Basis::low).collect();
        Sampler::new(self, &Jet::of(field)).at(&Sites::point(&corner))[0]
    }

    /// The part of an axis that the windows cover.
    pub fn range(&self, axis: AxisId) -> (f64, f64) {
        (self.windows[0].bases[axis].low(), self.windows[self.windows.len() - 1].bases[axis].high())
    }

    /// The axis along which the windows follow each other, if there are several.
    pub fn window_axis(&self) -> Option<AxisId> {
        let [first, second, ..] = &self.windows[..] else { return None };
        first.bases.iter().zip(&second.bases).position(|(first, second)| first.high() == second.low())
    }

    /// The window that holds this coordinate of the window axis. A cut belongs to the later window.
    pub fn locate(&self, axis: AxisId, coordinate: f64) -> usize {
        self.windows.partition_point(|state| state.bases[axis].high() <= coordinate).min(self.windows.len() - 1)
    }

    /// A grid as consecutive runs along the window axis, each with the window that holds it.
    pub fn by_window(&self, grid: &[Vec<f64>]) -> Vec<(usize, Vec<Vec<f64>>)> {
        let Some(time) = self.window_axis() else { return vec![(0, grid.to_vec())] };
        let part = |run: &[f64]| {
            let line = |(axis, all): (AxisId, &Vec<f64>)| if axis == time { run.to_vec() } else { all.clone() };
            (self.locate(time, run[0]), grid.iter().enumerate().map(line).collect())
        };
        grid[time].chunk_by(|&a, &b| self.locate(time, a) == self.locate(time, b)).map(part).collect()
    }

    /// Whether any field is packed in any window.
    pub fn is_packed(&self) -> bool {
        self.windows.iter().flat_map(|state| &state.fields).any(|field| matches!(field, Tensor::Packed(_)))
    }

    /// The largest rank of any field in any window.
    pub fn rank(&self) -> usize {
        self.windows.iter().flat_map(|state| &state.fields).map(Tensor::rank).max().unwrap_or(0)
    }
}
