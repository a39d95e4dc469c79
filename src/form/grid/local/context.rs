//! What one solve learns for the next.

use super::Path;
use super::strategy::Strategy;
use crate::form::grid::system::{Square, System};
use crate::loss::grid::Arrays;
use crate::policy::Control;

pub struct Context<'a> {
    pub system: &'a System<'a>,
    pub control: &'a Control,
    /// No field counts as smaller than this.
    pub floors: Vec<f64>,
    /// Whether a march stays accurate relative to a field that has decayed, in case it grows again.
    pub follows_decay: bool,
    /// The largest known ratio of an error to its residual.
    pub amplification: f64,
    pub evaluations: usize,
    /// The sizes that the data, or the first guess, suggest for the fields.
    pub first_scales: Option<Vec<f64>>,
    /// Writes the system's given fields on any mesh.
    pub impose: &'a (dyn Fn(&mut Arrays) + Sync),
    /// Whether the loss is integrated exactly.
    pub(super) is_exact: bool,
    /// Whether a window was shortened because growth over it looked like a null vector.
    pub has_doubted: bool,
    /// Whether an earlier window or pass has looked for missing conditions.
    pub is_checked: bool,
    pub strategy: Strategy,
    /// Set while the steps are those of the tau method.
    pub square: Option<Square>,
    /// Set during a continuation.
    pub path: Option<Path>,
}

impl<'a> Context<'a> {
    pub fn new(system: &'a System, control: &'a Control, is_exact: bool) -> Self {
        let floors = vec![0.0; system.problem.fields.len()];
        Self {
            system,
            control,
            floors,
            follows_decay: false,
            amplification: 1.0,
            evaluations: 0,
            first_scales: None,
            impose: &|_| (),
            is_exact,
            has_doubted: false,
            is_checked: false,
            strategy: Strategy::default(),
            square: system.square,
            path: None,
        }
    }
}
