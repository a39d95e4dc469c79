//! One resolution. Each field is a *lift*, which meets its conditions, plus a *free* train in its frames.

mod found;
mod frame;
mod lift;

pub use found::{Found, between, change, largest};

use super::forms::{Condition, Forms, Task};
use super::sweep::Tolerances;
use crate::basis::Basis;
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, FieldId};
use crate::linalg::{self, Matrix, multiply};
use crate::loss::train::{Assembly, Block, Form, Line, Part, Role};
use crate::policy::Control;
use crate::tensor::Train;
use frame::Frame;
use std::rc::Rc;

/// Data and products are this much more accurate than the fields, to leave room for the problem's conditioning.
const DATA_MARGIN: f64 = 30.0;
const ROUNDING: f64 = 1e-15;

pub struct Ansatz<'a> {
    pub statement: &'a Forms<'a>,
    pub assembly: Assembly<'a>,
    pub accuracy: f64,
    /// How much more than usual the problem is known to magnify the errors of its data. At least 1.
    pub magnification: f64,
    pub largest_rank: usize,
    pub control: &'a Control,
    /// Calls of the compiled routines.
    pub evaluations: usize,
    pub spaces: Vec<Subspace>,
    /// The share by which data disagree where two faces meet.
    pub disagreement: f64,
}

/// The functions that one field may be.
#[derive(Clone)]
pub struct Subspace {
    frames: Vec<Rc<Frame>>,
    lift: Option<Train>,
}

impl Subspace {
    pub fn whole(&self, free: &Train) -> Train {
        let train = free.map_axes(self.frames.iter().map(|frame| &frame.columns));
        self.lift.iter().fold(train, |sum, lift| sum.plus(lift))
    }

    fn project(&self, train: &Train) -> Train {
        Train {
            cores: train
                .cores
                .iter()
                .zip(&self.frames)
                .map(|(core, frame)| core.map(frame.columns.transpose()))
                .collect(),
        }
    }
}

/// A line for each axis. Equal axes share one.
fn lines(statement: &Forms, bases: &[Basis], nodes: usize) -> Vec<Rc<Line>> {
    let mut made: Vec<(_, Rc<Line>)> = Vec::new();
    let line = |(axis, basis): (AxisId, &Basis)| {
        let order = statement.order(axis);
        let key = (basis.clone(), if order > 0 && statement.formulation.is_variable[axis] { 3 } else { 2 }, order);
        let found = made.iter().find(|(other, _)| *other == key).map(|(_, line)| line.clone());
        found.unwrap_or_else(|| {
            let line = Rc::new(Line::new(basis.clone(), key.1, nodes, order));
            made.push_mut((key, line)).1.clone()
        })
    };
    bases.iter().enumerate().map(line).collect()
}

impl<'a> Ansatz<'a> {
    pub fn new(
        statement: &'a Forms<'a>,
        bases: &[Basis],
        accuracy: f64,
        largest_rank: usize,
        control: &'a Control,
    ) -> Result<Self, Diagnostic> {
        Self::magnifying(statement, bases, [accuracy, 1.0], 0, largest_rank, control)
    }

    /// For a problem that is known to magnify the errors of its data, or to need so many `nodes` on each axis.
    pub fn magnifying(
        statement: &'a Forms<'a>,
        bases: &[Basis],
        [accuracy, magnification]: [f64; 2],
        nodes: usize,
        largest_rank: usize,
        control: &'a Control,
    ) -> Result<Self, Diagnostic> {
        // An eigenvalue's error is the square of its mode's, but follows that of the data.
        let share = if matches!(statement.task, Task::Modes(_)) { accuracy.max(1e-13 / accuracy) } else { 1.0 };
        let data_accuracy = (accuracy * share.min(1.0 / DATA_MARGIN) / magnification).max(ROUNDING);
        let assembly = Assembly::new(
            &statement.formulation,
            lines(statement, bases, nodes),
            data_accuracy,
            Box::new(|| control.stopped()),
        )?;
        let mut this = Self {
            statement,
            assembly,
            accuracy,
            magnification,
            largest_rank,
            control,
            evaluations: 0,
            spaces: Vec::new(),
            disagreement: 0.0,
        };
        for field in 0..statement.formulation.orders.len() {
            let frames = this.frames_of(field)?;
            let lift = this.lift(field, &frames)?;
            this.spaces.push(Subspace { frames, lift });
        }
        Ok(this)
    }

    pub fn fields(&self) -> usize {
        self.spaces.len()
    }

    fn conditions(&self, field: FieldId, axis: AxisId) -> Vec<&'a Condition> {
        self.statement.conditions.iter().filter(|each| (each.field, each.axis) == (field, axis)).collect()
    }

    fn frames_of(&self, field: FieldId) -> Result<Vec<Rc<Frame>>, Diagnostic> {
        let formulation = &self.statement.formulation;
        let mut made: Vec<(_, Rc<Frame>)> = Vec::new();
        let frame = |(axis, line): (AxisId, &Rc<Line>)| {
            if !formulation.axes(Role::Current(field)).contains(&axis) {
                return Ok(Rc::new(Frame::constant(line)));
            }
            let conditions = self.conditions(field, axis);
            let rows: Vec<Matrix> =
                conditions.iter().map(|each| self.assembly.functional(&each.operator, axis)).collect();
            let functionals = Matrix::from_fn(line.size(), rows.len(), |k, i| rows[i][(0, k)]);
            let continuity = self.statement.continuity(field, axis, &line.basis);
            let key = (Rc::as_ptr(line), formulation.orders[field][axis], continuity, functionals.shape(), functionals);
            if let Some((_, frame)) = made.iter().find(|(other, _)| *other == key) {
                return Ok(frame.clone());
            }
            let frame = Rc::new(Frame::new(line, key.1, key.2.clone(), key.4.clone()));
            Ok(made.push_mut((key, frame)).1.clone())
        };
        self.assembly.lines.iter().enumerate().map(frame).collect()
    }

    /// A form's projection on the lines. Along an axis that it lacks, it keeps one entry.
    fn coefficients(&mut self, form: &Form) -> Result<Option<Train>, Diagnostic> {
        let values = self.assembly.values(form)?;
        let project =
            |train: Train, &axis: &AxisId| train.map_axis(axis, self.assembly.lines[axis].weighted(0).transpose());
        Ok(values.map(|values| form.axes.iter().fold(values, project)))
    }

    pub fn zero(&self) -> Train {
        Train::product(self.assembly.lines.iter().map(|line| line.one())).scaled(0.0)
    }

    /// The fields' guesses, or their lifts.
    pub fn guesses(&mut self) -> Result<Vec<Train>, Diagnostic> {
        let mut guesses = self.lifted();
        for (field, form) in self.statement.guesses.iter().enumerate() {
            if let Some(guess) = form.as_ref().map(|form| self.coefficients(form)).transpose()?.flatten() {
                guesses[field] = guess;
            }
        }
        Ok(guesses)
    }

    /// The fields whose free parts are zero.
    pub fn lifted(&self) -> Vec<Train> {
        self.spaces.iter().map(|space| space.lift.clone().unwrap_or_else(|| self.zero())).collect()
    }

    /// Fields of other lines in the coefficients of these. Beyond their range they stay constant.
    pub fn transferred(&self, lines: &[Rc<Line>], fields: &[Train]) -> Vec<Train> {
        let transfer = |(old, new): (&Rc<Line>, &Rc<Line>)| {
            let nodes: Vec<f64> = new.rule.nodes.iter().map(|x| x.clamp(old.basis.low(), old.basis.high())).collect();
            let values = old.values(&nodes, 0);
            let weighted = Matrix::from_fn(values.nrows(), values.ncols(), |i, k| new.roots[i] * values[(i, k)]);
            multiply(new.weighted(0).transpose(), weighted.as_ref())
        };
        let pairs: Vec<_> = lines.iter().zip(&self.assembly.lines).collect();
        let runs = pairs.chunk_by(|a, b| Rc::ptr_eq(a.0, b.0) && Rc::ptr_eq(a.1, b.1));
        let matrices: Vec<Matrix> = runs.flat_map(|run| vec![transfer(run[0]); run.len()]).collect();
        fields.iter().map(|train| train.map_axes(&matrices)).collect()
    }

    /// The nearest free parts.
    pub fn free(&self, fields: &[Train]) -> Vec<Train> {
        let free = |(train, space): (&Train, &Subspace)| match &space.lift {
            Some(lift) => space.project(&train.minus(lift)).rounded_to(self.accuracy * train.norm()),
            None => space.project(train),
        };
        fields.iter().zip(&self.spaces).map(free).collect()
    }

    pub fn whole(&self, free: &[Train]) -> Vec<Train> {
        let whole = |(space, free): (&Subspace, &Train)| match space.lift {
            Some(_) => space.whole(free).rounded(self.assembly.accuracy),
            None => space.whole(free),
        };
        self.spaces.iter().zip(free).map(whole).collect()
    }

    /// Free parts without the new directions that a sweep left unused, which would only make products costly.
    pub fn trimmed(&self, free: Vec<Train>) -> Vec<Train> {
        free.iter().map(|train| train.rounded(self.assembly.accuracy)).collect()
    }

    /// A smooth free part of unit size for each field.
    pub fn probes(&self) -> Vec<Train> {
        self.spaces.iter().map(|space| Train::product(space.frames.iter().map(|frame| frame.probe.clone()))).collect()
    }

    /// The probes with this shape along one axis.
    pub fn shaped_probes(&self, axis: AxisId, shape: impl Fn(f64) -> f64) -> Vec<Train> {
        let line = &self.assembly.lines[axis];
        let values: Vec<f64> = line.rule.nodes.iter().zip(&line.roots).map(|(&x, root)| root * shape(x)).collect();
        let coefficients = multiply(line.weighted(0).transpose(), linalg::column(&values));
        let shaped = |space: &Subspace| {
            let own = multiply(space.frames[axis].columns.transpose(), coefficients.as_ref());
            let factor = |(other, frame): (AxisId, &Rc<Frame>)| {
                if other == axis { own.col_as_slice(0).to_vec() } else { frame.probe.clone() }
            };
            Train::product(space.frames.iter().enumerate().map(factor))
        };
        self.spaces.iter().map(shaped).collect()
    }

    /// A form's operators on the free parts. Those of high rank are rounded to `tolerance`.
    pub fn parts(&mut self, form: &Form, test: Option<FieldId>, tolerance: f64) -> Result<Vec<Part>, Diagnostic> {
        let mut parts = Vec::new();
        for field in 0..self.fields() {
            if let Some(operator) = self.assembly.operator(form, field, test, tolerance)? {
                let frames = |field: FieldId| &self.spaces[field].frames;
                let operator = operator.restricted(
                    |a| frames(field)[a].columns.as_ref(),
                    |a| frames(test.unwrap_or(0))[a].columns.as_ref(),
                );
                parts.push(Part { field, operator, is_mass: false });
            }
        }
        Ok(parts)
    }

    /// A weak form's values for each function of a field's frames.
    pub fn tested(&mut self, form: &Form, field: FieldId) -> Result<Option<Train>, Diagnostic> {
        Ok(self.assembly.tested(form, Some(field))?.map(|all| self.spaces[field].project(&all)))
    }

    /// Sets a block's known part so that its residual at `free` is `residual`. With no `free`, that is at zero.
    pub fn complete(&self, block: &mut Block, residual: Option<Train>, free: Option<&[Train]>) {
        let applied = free.and_then(|free| block.apply(free)).map(|applied| applied.scaled(-1.0));
        block.known = residual
            .into_iter()
            .chain(applied)
            .reduce(|a, b| a.plus(&b))
            .map(|sum| sum.rounded(self.assembly.accuracy));
    }

    /// The goal for sweeps from these whole fields. No field's size is taken to be under its floor.
    pub fn goal(&self, fields: &[Train], floors: &[f64]) -> Tolerances<'a> {
        let sizes = fields.iter().zip(&self.spaces).zip(floors).map(|((field, space), &floor)| match space.lift {
            // A free part may be far larger or smaller than the field.
            Some(_) => [field.norm().max(floor); 2],
            None => [floor, f64::INFINITY],
        });
        // Fields are not resolved far beyond data that fell short.
        let accuracy = self.accuracy.max(self.assembly.shortfall / 3.0);
        Tolerances {
            sizes: sizes.collect(),
            ..Tolerances::new(fields.len(), accuracy, self.largest_rank, self.control)
        }
    }
}
