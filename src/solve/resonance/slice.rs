//! The problem at one value of its parameters, on the grid.

use crate::basis::{Basis, Piece};
use crate::expr::{AxisId, FieldId, Jet, Node};
use crate::form::grid::local::{Context, Experience, Local};
use crate::form::grid::system::System;
use crate::linalg::{self, Extremes};
use crate::loss::grid::Arrays;
use crate::model::Solution;
use crate::policy::Control;
use crate::problem::{AxisKind, Problem};
use crate::statement::shared_by_parts;

/// A share of a range at which nothing is likely to vanish by symmetry: the golden section.
pub const GENERIC: f64 = 0.618_033_988_749_895;
/// The step of a difference quotient, as a share of a line.
const STEP: f64 = 1e-6;
/// The accuracy of the data's first mesh, of a mode far from any pole, and of a distance.
const ROUGH: f64 = 1e-3;
/// The least tail of a mode, and the accuracy of a solve.
const FINE: f64 = 1e-12;
/// A pole this near cannot be told from the line. Its reciprocal is the amplification at which the grid gives up.
const NEAREST: f64 = 1e-9;
/// A mesh is refined for a mode up to so many coefficients on an axis, and in all: some tenths of a second.
const LARGEST: (usize, usize) = (400, 3000);

/// A segment in the parameters' box, by the shares of each axis's range at its ends.
#[derive(Clone)]
pub struct Line {
    /// The parameter that tells most along it.
    pub axis: AxisId,
    pub from: Vec<f64>,
    pub to: Vec<f64>,
}

impl Line {
    pub fn along(axis: AxisId, through: &[f64]) -> Self {
        let [mut from, mut to] = [through.to_vec(), through.to_vec()];
        (from[axis], to[axis]) = (0.0, 1.0);
        Self { axis, from, to }
    }

    pub fn shares(&self, share: f64) -> Vec<f64> {
        self.from.iter().zip(&self.to).map(|(from, to)| from + share * (to - from)).collect()
    }

    pub fn at(&self, problem: &Problem, share: f64) -> Vec<f64> {
        problem.axes.iter().zip(self.shares(share)).map(|(axis, share)| axis.low + share * axis.length()).collect()
    }
}

/// The nearest pole of the inverse operator, in the complex plane of a line's share.
#[derive(Clone, Copy)]
pub struct Pole {
    /// Zero if the equations are singular here.
    pub distance: f64,
    /// The real part of the way to it.
    pub offset: f64,
    /// The size of the weakest function over that of its residual, and the field that has most of it.
    pub amplification: f64,
    pub field: FieldId,
}

impl Pole {
    /// Whether it shows no damping.
    pub fn is_real(&self) -> bool {
        self.offset.abs() > 0.99 * self.distance
    }
}

#[derive(Clone)]
pub struct Slices<'a> {
    pub problem: &'a Problem,
    /// Where the equations are linearised, if not at zero.
    solution: Option<&'a Solution>,
    control: &'a Control,
    /// The axes of a slice. If all are parameters, one stays for the grid's sake, and nothing depends on it.
    kept: Vec<AxisId>,
    /// It holds every weakest function so far.
    mesh: Option<Vec<Basis>>,
    experience: Experience,
}

impl<'a> Slices<'a> {
    pub fn new(problem: &'a Problem, solution: Option<&'a Solution>, control: &'a Control) -> Self {
        let mut kept: Vec<AxisId> =
            (0..problem.axes.len()).filter(|&axis| problem.axes[axis].kind != AxisKind::Parameter).collect();
        let mesh = solution.filter(|_| !kept.is_empty()).map(|solution| &solution.windows[0].bases);
        let mesh = mesh.map(|bases| kept.iter().map(|&axis| bases[axis].clone()).collect());
        kept.resize(kept.len().max(1), 0);
        Self { problem, solution, control, kept, mesh, experience: Experience::default() }
    }

    /// The same with twice the degrees.
    pub fn finer(&self) -> Self {
        let doubled = |mesh: &Vec<Basis>| mesh.iter().map(|basis| basis.at_least(|piece| 2 * piece.degree)).collect();
        Self { mesh: self.mesh.as_ref().map(doubled), ..self.clone() }
    }

    /// With `J` the Jacobian and `J'` its derivative along the line, the pole is at `-1/μ` for the largest eigenvalue
    /// `μ` of `J⁺J'`. The power method finds it from the weakest function. Unlike the least singular value, this does
    /// not depend on how the rows are scaled. `None` for a march, or if the grid cannot tell.
    pub fn pole(&mut self, line: &Line, share: f64) -> Option<Pole> {
        let step = STEP.copysign(0.5 - share);
        let points = [share, share + step].map(|share| line.at(self.problem, share));
        let problems = points.each_ref().map(|point| self.fixed(point));
        let system = System::new(&problems[0], ROUGH).ok().filter(|system| system.march.is_none())?;
        let next = System::new(&problems[1], ROUGH).ok()?;
        (system.statement.survey.breaks == next.statement.survey.breaks && system.rows.len() == next.rows.len())
            .then_some(())?;
        self.mesh.get_or_insert_with(|| system.first_bases());
        let [mut context, mut beside] = [&system, &next].map(|system| Context::new(system, self.control, false));
        context.strategy.learn(&self.experience);
        let (mut local, mut mode, mut pole) = loop {
            let mut local = linearized(&mut context, self.start(&problems[0], &points[0])?)?;
            let (mode, pole) = weakest(&mut local)?;
            let finer = refined(&local, &mode, pole.amplification);
            let sizes = || finer.iter().map(Basis::size);
            if finer == mode.bases || sizes().any(|size| size > LARGEST.0) || sizes().product::<usize>() > LARGEST.1 {
                break (local, mode.values, pole);
            }
            self.mesh = Some(finer);
        };
        if pole.amplification * NEAREST >= 1.0 {
            return Some(pole);
        }
        let mut beside = Local::new(&mut beside, self.start(&problems[1], &points[1])?, None)?;
        (beside.loss.residual().len() == local.loss.residual().len()).then_some(())?;
        (0..local.rows.len()).for_each(|row| beside.loss.set_weight(row, local.loss.weight(row)));
        beside.loss.linearize(&beside.arrays.values);
        local.context.amplification = pole.amplification;
        for _ in 0..2 {
            let mut change = beside.loss.tangent(&mode).to_vec();
            linalg::add_scaled(&mut change, -1.0, local.loss.tangent(&mode));
            let right = local.loss.transposed(&change).iter().map(|value| value / step).collect();
            let mut image = vec![0.0; mode.len()];
            local.invert(right, &mut image, |error, size| error <= ROUGH * size)?;
            local.join(&mut image);
            let (size, overlap) = (local.measure(&image), linalg::dot(&lowered(&local, &mode), &image));
            if !size.is_normal() {
                return Some(Pole { distance: f64::INFINITY, ..pole });
            }
            (pole.distance, pole.offset) =
                (if size * NEAREST < 1.0 { 1.0 / size } else { 0.0 }, -overlap / size / size);
            mode = image.iter().map(|value| value / size).collect();
        }
        self.experience = local.context.strategy.experience();
        Some(pole)
    }

    /// The relative change that a solve at this place makes to the solution.
    pub fn error(&mut self, line: &Line, share: f64) -> Option<f64> {
        let (amplification, point) = (self.pole(line, share)?.amplification, line.at(self.problem, share));
        let (mut change, scales) = self.solved(line, share, amplification)?;
        linalg::add_scaled(&mut change.values, -1.0, &self.start(&self.fixed(&point), &point)?.values);
        Some(relative(&change, &scales))
    }

    /// The relative second difference of solves at one, two and three steps from a pole: its part in the solution.
    pub fn bend(&mut self, line: &Line, share: f64, step: f64) -> Option<f64> {
        let amplification = self.pole(line, share + step)?.amplification;
        let (mut sum, scales) = self.solved(line, share + step, amplification)?;
        for (steps, factor) in [(2.0, -2.0), (3.0, 1.0)] {
            linalg::add_scaled(
                &mut sum.values,
                factor,
                &self.solved(line, share + steps * step, amplification)?.0.values,
            );
        }
        Some(relative(&sum, &scales))
    }

    /// The solution on the present mesh, and the fields' sizes: here, or at a generic place if they are larger there.
    fn solved(&self, line: &Line, share: f64, amplification: f64) -> Option<(Arrays, Vec<f64>)> {
        let (point, generic) = (line.at(self.problem, share), vec![GENERIC; line.from.len()]);
        let problem = self.fixed(&point);
        let system = System::new(&problem, ROUGH).ok()?;
        let usual = self.start(&problem, &Line::along(line.axis, &generic).at(self.problem, GENERIC))?;
        let mut context = Context::new(&system, self.control, true);
        context.floors = (0..usual.fields()).map(|field| usual.size(field)).collect();
        context.amplification = amplification;
        context.strategy.learn(&self.experience);
        let mut local = linearized(&mut context, self.start(&problem, &point)?)?;
        local.solve(FINE.max(f64::EPSILON * amplification), 5);
        (!self.control.stopped()).then_some((local.arrays, local.scales))
    }

    /// The problem with a number in place of each parameter.
    fn fixed(&self, point: &[f64]) -> Problem {
        let (whole, mut graph) = (self.problem, self.problem.graph.clone());
        let new = |axis: AxisId| self.kept.partition_point(|&kept| kept < axis);
        let mut fix = |root| {
            graph.rebuild(root, |graph, node| match node {
                Node::Axis(axis) if whole.axes[axis].kind == AxisKind::Parameter => graph.number(point[axis]),
                Node::Axis(axis) => graph.axis(new(axis)),
                Node::Jet(Jet { field, orders }) => graph
                    .jet(Jet { field, orders: orders.into_iter().map(|(axis, order)| (new(axis), order)).collect() }),
                Node::Diff(inner, axis) => graph.add(Node::Diff(inner, new(axis))),
                Node::At(inner, axis, place) => graph.add(Node::At(inner, new(axis), place)),
                Node::Integral(inner, over) => graph.add(Node::Integral(inner, over.into_iter().map(new).collect())),
                node => graph.add(node),
            })
        };
        let (mut equations, mut fields) = (whole.equations.clone(), whole.fields.clone());
        for equation in &mut equations {
            (equation.residual, equation.mask) = (fix(equation.residual), equation.mask.map(&mut fix));
            equation.at.iter_mut().for_each(|(axis, _)| *axis = new(*axis));
        }
        for field in &mut fields {
            field.axes = field.axes.iter().filter(|axis| self.kept.contains(axis)).map(|&axis| new(axis)).collect();
            field.guess = None;
        }
        let axes = self.kept.iter().map(|&axis| whole.axes[axis].clone()).collect();
        Problem { graph, axes, fields, equations, tables: whole.tables.clone(), ..Problem::default() }
    }

    /// The solution at these parameters, or zero, on the present mesh. `None` if it came in windows of time.
    fn start(&self, slice: &Problem, point: &[f64]) -> Option<Arrays> {
        let mesh = self.mesh.as_ref()?;
        let Some(solution) = self.solution else { return Some(Arrays::zeros(slice, mesh.clone())) };
        let [state] = &solution.windows[..] else { return None };
        let is_parameter = |axis: AxisId| self.problem.axes[axis].kind == AxisKind::Parameter;
        let basis = |&axis: &AxisId| match &state.bases[axis] {
            basis if is_parameter(axis) => Piece::arc(basis.low(), basis.high(), 0).into(),
            basis => basis.clone(),
        };
        let values = state.fields.iter().zip(&self.problem.fields).flat_map(|(tensor, field)| {
            let held = (0..point.len()).filter(|&axis| is_parameter(axis) || !field.axes.contains(&axis));
            let hold = |axis: AxisId| state.bases[axis].values(&[point[axis]], 0);
            held.fold(tensor.clone(), |tensor, axis| tensor.map_axis(axis, hold(axis).as_ref())).to_dense()
        });
        let mut arrays = Arrays::zeros(slice, self.kept.iter().map(basis).collect());
        arrays.values = values.collect();
        Some(arrays.transferred(mesh))
    }
}

/// A resonance mixes the parts of a complex field. On scales of their own, a simple pole would pass for a double one.
fn linearized<'a, 'c>(context: &'c mut Context<'a>, start: Arrays) -> Option<Local<'a, 'c>> {
    let mut local = Local::new(context, start.clone(), None)?;
    local.context.floors = shared_by_parts(local.context.system.problem, local.scales.clone());
    local.restart(start);
    Some(local)
}

/// The weakest function, of size 1, by two steps of inverse iteration from noise; and a pole at no distance.
fn weakest(local: &mut Local) -> Option<(Arrays, Pole)> {
    let (mut mode, mut random) = (local.arrays.clone(), fastrand::Rng::with_seed(0));
    mode.values.fill_with(|| random.f64() - 0.5);
    for _ in 0..2 {
        let (right, mut first) = (lowered(local, &mode.values), None);
        let (_, null) =
            local.invert(right, &mut mode.values, |error, _| error <= 1e-5 * *first.get_or_insert(error))?;
        mode.values = null.unwrap_or(mode.values);
        local.join(&mut mode.values);
        let size = Some(local.measure(&mode.values)).filter(|size| size.is_normal())?;
        mode.values.iter_mut().for_each(|value| *value /= size);
    }
    let amplification = 1.0 / linalg::norm(local.loss.tangent(&mode.values));
    let field = (0..mode.fields()).argmax(|&field| mode.size(field) / local.scales[field])?;
    Some((mode, Pole { distance: 0.0, offset: 0.0, amplification, field }))
}

/// Bases on which the mode's tails leave far less residual than it has, or they would pass for damping.
fn refined(local: &Local, mode: &Arrays, amplification: f64) -> Vec<Basis> {
    let (system, target) = (local.context.system, (0.1 / amplification.powi(2)).clamp(FINE, ROUGH));
    let refine = |(axis, basis): (AxisId, &Basis)| match system.statement.order(axis) {
        0 => basis.clone(),
        _ => system.refiner(axis, basis.pieces.len(), target).refined(&mode.spectra(&local.scales, axis), target),
    };
    mode.bases.iter().enumerate().map(refine).collect()
}

/// The vector whose dot product with other coefficients is their inner product with these.
fn lowered(local: &Local, coefficients: &[f64]) -> Vec<f64> {
    let scales = local.scales.iter().enumerate();
    let metric = scales.flat_map(|(field, scale)| local.arrays.metric(field).into_iter().map(move |it| it / scale));
    metric.zip(coefficients).map(|(factor, value)| factor * factor * value).collect()
}

fn relative(change: &Arrays, scales: &[f64]) -> f64 {
    scales.iter().enumerate().map(|(field, scale)| change.size(field) / scale).fold(0.0, f64::hypot)
}
