//! What a method of lines does for the march.

use crate::basis::Basis;
use crate::diagnostic::Diagnostic;
use crate::loss::grid::Arrays;
use crate::program::Routine;
use crate::statement::Leg;

/// An evolution, compiled for one way of stepping.
pub trait Method: Sync {
    /// A stepper at the initial values.
    fn start(&self, goal: &Goal) -> Result<Box<dyn Stepper + '_>, Halt>;

    /// As the summary prints it.
    fn name(&self) -> &'static str;

    /// Whether stiff terms in its explicit part may magnify rounding errors, which then shorten its steps.
    fn is_noisy(&self) -> bool {
        false
    }

    /// How the equations were split and how they are stepped, for a person to read.
    fn account(&self) -> String;

    /// The kernels that every step runs, on the first mesh.
    fn routine(&self) -> Routine;
}

/// Chooses its own steps and its own mesh in space.
pub trait Stepper {
    /// Starts afresh on the next leg. The last one has been sampled to its end.
    fn restart(&mut self, leg: Leg) -> Result<(), Halt>;

    /// The fields at an age of this leg, from the last commit on. Ages mostly ascend; an earlier one may cost the
    /// steps since that commit again.
    fn sample(&mut self, age: f64) -> Result<Sample, Halt>;

    /// Ages between two that have been sampled, each with the time that it stands for, where the steps lie so close that
    /// something brief may have happened. None if sampling them again would be dear.
    fn crowded(&self, _from: f64, _to: f64) -> Vec<(f64, f64)> {
        Vec::new()
    }

    /// No earlier age will be asked for. From about here on, each field is disturbed by white noise of this share
    /// of its size.
    fn commit(&mut self, age: f64, noise: f64);

    /// Calls of the compiled routines so far.
    fn evaluations(&self) -> usize;
}

/// What one run is to reach.
#[derive(Clone, Debug)]
pub struct Goal {
    /// The relative error of each field over the whole span, if the dynamics magnify nothing.
    pub accuracy: f64,
    /// Whether a field that has decayed is still held to its own size, and not to its size over the span.
    pub follows_decay: bool,
    /// By axis, or empty: bases whose waves every mesh must hold, since they may grow from nothing.
    pub held: Vec<Basis>,
}

#[derive(Clone)]
pub struct Sample {
    /// With one coefficient along time.
    pub arrays: Arrays,
    /// The size that each field's errors are measured against.
    pub scales: Vec<f64>,
    /// The relative error that the mesh in space leaves. It may exceed the goal just after a jump in the data.
    pub tail: f64,
    /// How many times the goal an error may be at this age: the layer that a start leaves counts only while it lasts.
    pub leniency: f64,
    /// The relative error of the last step.
    pub defect: f64,
}

/// Why a stepper gives no sample.
#[derive(Clone, Debug)]
pub enum Halt {
    /// The solution has a kink at this age, which lies after the last commit and before the age that was asked for.
    /// Once the march has committed there, the stepper goes on.
    Event(f64),
    /// The solution ends soon after this age, for this cause. Earlier ages can still be sampled.
    Breakdown(f64, Diagnostic),
    /// Another method should take the problem.
    Unsuited,
    /// The time limit or an interrupt.
    Stopped,
}
