//! The layer that a start leaves where the conditions disagree with the values.

use super::dynamics::Dynamics;
use crate::linalg;

pub struct Layer {
    /// The age of the start.
    since: f64,
    /// The values then, until the layer has outgrown the narrowest piece.
    start: Option<Vec<f64>>,
    /// The relative change that the conditions made in that piece.
    misfit: f64,
}

impl Layer {
    pub fn new(since: f64, values: &[f64], misfit: f64) -> Self {
        Self { since, start: Some(values.to_vec()), misfit }
    }

    /// How many times the goal an error may be, so long after the dynamics' origin. What goes wrong in a layer that
    /// diffuses counts only for as long as the layer lasts.
    pub fn leniency(&self, dynamics: &Dynamics, time: f64) -> f64 {
        (dynamics.system.evolution.span() / 4.0 / (dynamics.origin - self.since + time)).powf(0.25)
    }

    /// Whether the mesh should stay as it is. While the layer is thinner than every piece it rings through all of them.
    /// That passes by itself, but a change of mesh would make it last.
    pub fn is_young(&mut self, dynamics: &Dynamics, values: &[f64]) -> bool {
        self.start.take_if(|start| {
            let mut change = values.to_vec();
            linalg::add_scaled(&mut change, -1.0, start);
            let moving = dynamics.system.variables.iter().enumerate().filter(|(_, variable)| !variable.is_algebraic);
            let has_moved =
                |variable| dynamics.mesh().size(variable, &change) > 2.0 * self.misfit * dynamics.scale(variable);
            // A nonlinear equation cannot wait: it needs its values about right everywhere.
            !dynamics.system.statement.is_linear || moving.map(|it| it.0).any(has_moved)
        });
        self.start.is_some()
    }
}
