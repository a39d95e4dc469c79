//! One resolution. Each field is a *lift*, which meets its conditions, plus a *free* train in its frames.

use super::frame::Frame;
use super::statement::{Condition, Statement};
use super::sweep::Goal;
use crate::basis::Basis;
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, FieldId};
use crate::linalg::{Matrix, multiply};
use crate::loss::train::{Assembly, Block, Form, Line, Part, Role};
use crate::solve::Control;
use crate::tensor::Train;
use std::rc::Rc;

/// Data and products are this much more accurate than the fields, to leave room for the problem's conditioning.
const DATA_MARGIN: f64 = 30.0;
const ROUNDING: f64 = 1e-15;
/// Two conditions on the same thing conflict if they differ by this share of their size.
const CONFLICT: f64 = 1e-9;

pub struct Level<'a> {
    pub statement: &'a Statement,
    pub assembly: Assembly<'a>,
    pub accuracy: f64,
    pub largest_rank: usize,
    pub control: &'a Control,
    /// Calls of the compiled routines.
    pub evaluations: usize,
    /// By field, then by axis.
    frames: Vec<Vec<Rc<Frame>>>,
    lifts: Vec<Option<Train>>,
}

/// A line for each axis. Equal axes share one.
pub fn lines(statement: &Statement, bases: &[Basis]) -> Vec<Rc<Line>> {
    let mut made: Vec<((&Basis, usize, usize), Rc<Line>)> = Vec::new();
    let line = |(axis, basis): (AxisId, _)| {
        let order = statement.formulation.orders.iter().map(|orders| orders[axis]).max().unwrap_or(0);
        let key = (basis, if order > 0 && statement.formulation.is_variable[axis] { 3 } else { 2 }, order);
        let found = made.iter().find(|(other, _)| *other == key).map(|(_, line)| line.clone());
        found.unwrap_or_else(|| made.push_mut((key, Rc::new(Line::new(basis.clone(), key.1, order)))).1.clone())
    };
    bases.iter().enumerate().map(line).collect()
}

impl<'a> Level<'a> {
    pub fn new(
        statement: &'a Statement,
        bases: &[Basis],
        accuracy: f64,
        largest_rank: usize,
        control: &'a Control,
    ) -> Result<Self, Diagnostic> {
        let data_accuracy = (accuracy / DATA_MARGIN).max(ROUNDING);
        let assembly = Assembly::new(
            &statement.formulation,
            lines(statement, bases),
            data_accuracy,
            Box::new(|| control.stopped()),
        )?;
        let mut this = Self {
            statement,
            assembly,
            accuracy,
            largest_rank,
            control,
            evaluations: 0,
            frames: Vec::new(),
            lifts: Vec::new(),
        };
        for field in 0..statement.formulation.orders.len() {
            this.frames.push(this.frames_of(field)?);
            let lift = this.lift(field)?;
            this.lifts.push(lift);
        }
        Ok(this)
    }

    pub fn fields(&self) -> usize {
        self.frames.len()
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
            let key = (Rc::as_ptr(line), formulation.orders[field][axis], continuity, functionals);
            if let Some((_, frame)) = made.iter().find(|(other, _)| *other == key) {
                return Ok(frame.clone());
            }
            let frame = Rc::new(Frame::new(line, key.1, key.2.clone(), key.3.clone()));
            Ok(made.push_mut((key, frame)).1.clone())
        };
        self.assembly.lines.iter().enumerate().map(frame).collect()
    }

    /// Takes each axis's conditions in turn. Smooth lifts come first; they settle data that agree where faces meet.
    /// The least lifts then change as little as they can, which projects data that disagree.
    fn lift(&mut self, field: FieldId) -> Result<Option<Train>, Diagnostic> {
        let (frames, accuracy) = (self.frames[field].clone(), self.assembly.accuracy);
        let mut targets: Vec<Vec<Option<Train>>> = Vec::new();
        for axis in 0..frames.len() {
            let conditions = self.conditions(field, axis).into_iter();
            let target = |each: &Condition| {
                let values = self.coefficients(&each.data).map_err(|fault| fault.at(each.span))?;
                Ok(values.map(|values| values.scaled(-1.0)))
            };
            targets.push(conditions.map(target).collect::<Result<_, Diagnostic>>()?);
        }
        let has_data = |axis: &AxisId| targets[*axis].iter().any(Option::is_some);
        let (driven, idle): (Vec<AxisId>, Vec<AxisId>) = (0..frames.len()).partition(has_data);
        if driven.is_empty() {
            return Ok(None);
        }
        let impose = |lift: Train, axis: AxisId, lifts: &Matrix| {
            let size = lifts.nrows();
            let clearing = Matrix::identity(size, size) - multiply(lifts.as_ref(), frames[axis].conditions.transpose());
            let terms = targets[axis]
                .iter()
                .enumerate()
                .filter_map(|(i, target)| Some(target.clone()?.map_axis(axis, lifts.subcols(i, 1))));
            terms.fold(lift.map_axis(axis, clearing.as_ref()), |sum, term| sum.plus(&term))
        };
        // What is left of each condition on an axis, as a share of what a function of the lift's size could leave.
        let violations = |lift: &Train, axis: AxisId| -> Vec<f64> {
            let violation = |(i, target): (usize, &Option<Train>)| {
                let functional = frames[axis].conditions.subcols(i, 1);
                let value = lift.clone().map_axis(axis, functional.transpose());
                target.as_ref().map_or_else(|| value.norm(), |target| value.minus(target).norm()) / functional.norm_l2()
            };
            targets[axis].iter().enumerate().map(violation).collect()
        };
        let mut lift = self.zero();
        for &axis in &driven {
            lift = impose(lift, axis, &frames[axis].smooth_lift).rounded(accuracy);
        }
        let size = lift.norm();
        for &axis in &driven {
            if self.control.stopped() || violations(&lift, axis).iter().all(|&left| left <= 10.0 * accuracy * size) {
                continue;
            }
            lift = impose(lift, axis, &frames[axis].least_lift).rounded(accuracy);
            if let Some(which) =
                violations(&lift, axis).iter().position(|&left| left > CONFLICT.max(1e3 * accuracy) * size)
            {
                let fault = Diagnostic::new("the problem has no solution: this condition conflicts with another");
                return Err(fault.at(self.conditions(field, axis)[which].span));
            }
        }
        Ok(Some(idle.iter().fold(lift, |lift, &axis| impose(lift, axis, &frames[axis].least_lift))))
    }

    /// A form's projection on the lines. Along an axis that it lacks, it keeps one entry.
    fn coefficients(&mut self, form: &Form) -> Result<Option<Train>, Diagnostic> {
        let values = self.assembly.values(form)?;
        let project =
            |train: Train, &axis: &AxisId| train.map_axis(axis, self.assembly.lines[axis].weighted(0).transpose());
        Ok(values.map(|values| form.axes.iter().fold(values, project)))
    }

    fn zero(&self) -> Train {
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
        self.lifts.iter().map(|lift| lift.clone().unwrap_or_else(|| self.zero())).collect()
    }

    /// The nearest free parts.
    pub fn free(&self, fields: &[Train]) -> Vec<Train> {
        let free = |((train, lift), frames): ((&Train, &Option<Train>), &Vec<Rc<Frame>>)| {
            let rest = lift.as_ref().map_or_else(|| train.clone(), |lift| train.minus(lift));
            let cores = rest.cores.iter().zip(frames).map(|(core, frame)| core.map(frame.columns.transpose()));
            let free = Train { cores: cores.collect() };
            if lift.is_some() { free.rounded_to(self.accuracy * train.norm()) } else { free }
        };
        fields.iter().zip(&self.lifts).zip(&self.frames).map(free).collect()
    }

    pub fn whole(&self, free: &[Train]) -> Vec<Train> {
        let whole = |((train, lift), frames): ((&Train, &Option<Train>), &Vec<Rc<Frame>>)| {
            let train = train.map_axes(frames.iter().map(|frame| &frame.columns));
            lift.iter().fold(train, |sum, lift| sum.plus(lift)).rounded(self.assembly.accuracy)
        };
        free.iter().zip(&self.lifts).zip(&self.frames).map(whole).collect()
    }

    /// A smooth free part of unit size for each field.
    pub fn probes(&self) -> Vec<Train> {
        self.frames.iter().map(|frames| Train::product(frames.iter().map(|frame| frame.probe.clone()))).collect()
    }

    /// A form's operators on the free parts. Those of high rank are rounded to `tolerance`.
    pub fn parts(&mut self, form: &Form, test: Option<FieldId>, tolerance: f64) -> Result<Vec<Part>, Diagnostic> {
        let mut parts = Vec::new();
        for field in 0..self.fields() {
            if let Some(operator) = self.assembly.operator(form, field, test, tolerance)? {
                let frames = |field: FieldId| &self.frames[field];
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
        let restrict =
            |train: Train, (axis, frame): (AxisId, &Rc<Frame>)| train.map_axis(axis, frame.columns.transpose());
        Ok(self
            .assembly
            .tested(form, Some(field))?
            .map(|all| self.frames[field].iter().enumerate().fold(all, restrict)))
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
    pub fn goal(&self, fields: &[Train], floors: &[f64]) -> Goal<'a> {
        let sizes = fields.iter().zip(&self.lifts).zip(floors).map(|((field, lift), &floor)| match lift {
            // A free part may be far larger or smaller than the field.
            Some(_) => [field.norm().max(floor); 2],
            None => [floor, f64::INFINITY],
        });
        Goal { accuracy: self.accuracy, sizes: sizes.collect(), largest_rank: self.largest_rank, control: self.control }
    }
}

/// What a level's solver found.
#[derive(Default)]
pub struct Found {
    /// For each mode, the whole fields in the lines' orthonormal coefficients.
    pub modes: Vec<Vec<Train>>,
    pub eigenvalues: Vec<f64>,
    /// The size against which an eigenvalue near zero is judged.
    pub eigenvalue_scale: f64,
    /// The residual of equations or constraints, relative to their terms, and how much of it rounding explains.
    pub residual: f64,
    pub noise: f64,
    /// For each field, the least size that its errors are judged against.
    pub floors: Vec<f64>,
    /// The last relative step of the iteration.
    pub change: f64,
    /// The relative size of what a limit on rank cut off.
    pub discarded: f64,
}

/// `from + length * (to − from)`, for each field.
pub fn between(from: &[Train], to: &[Train], length: f64, accuracy: f64) -> Vec<Train> {
    let mix = |(from, to): (&Train, &Train)| {
        from.clone().scaled(1.0 - length).plus(&to.clone().scaled(length)).rounded(accuracy)
    };
    if length == 1.0 { to.to_vec() } else { from.iter().zip(to).map(mix).collect() }
}

/// The largest relative difference of any field.
pub fn change(old: &[Train], new: &[Train], floors: &[f64]) -> f64 {
    let relative = |((old, new), floor): ((&Train, &Train), &f64)| {
        new.minus(old).norm() / new.norm().max(*floor).max(f64::MIN_POSITIVE)
    };
    old.iter().zip(new).zip(floors).map(relative).fold(0.0, f64::max)
}
