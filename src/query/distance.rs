//! How far apart two solutions of one problem are, whatever their pieces, degrees, forms and windows.

use super::scale::Scales;
use super::{Measured, Patience, Result, Stopped, anchor, mesh, report, solved_range, whole};
use crate::basis::{Basis, Piece, Rule};
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Jet};
use crate::linalg::{self, Matrix};
use crate::model::{Sampler, Solution, State};
use crate::problem::{FieldKind, Problem};
use crate::tensor::{Core, Tensor, Train};

/// A field under this share of its natural size counts as zero, if it is also not clear of its own error.
const NEARLY_ZERO: f64 = 1e-6;
const CLEAR_OF_ERROR: f64 = 10.0;
/// No error under this share of the natural size is held against a field: rounding alone causes it.
const ROUNDING: f64 = 1e-13;
/// The most that derivatives are taken to magnify rounding errors, which leaves them within that of a long march.
const ROUGHEST: f64 = 300.0;

/// One field or number in two solutions.
#[derive(Clone, Debug, Default)]
pub struct Gap {
    pub name: String,
    /// A field's larger root mean square, or a number's absolute value in the second solution.
    pub size: f64,
    /// The root mean square of the difference.
    pub difference: f64,
    /// The size that the problem's own terms suggest for it. It is 0 for a field that is clearly not zero.
    pub natural: f64,
    /// How far a report may move when its fields change by their own size.
    pub sensitivity: f64,
    /// The error of a number's own evaluation.
    pub noise: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Distance {
    /// The functions in declared order; a family, or the parts of a complex one, are one entry. Eigenmodes are left out, since
    /// equal eigenvalues leave them free to turn into each other.
    pub fields: Vec<Gap>,
    /// The unknown numbers, each mode's eigenvalue, and the reports. A report that neither solution gives a value,
    /// as when they stop short in time, is left out: that is a fault for [`report`] to name, and no measure of error.
    pub numbers: Vec<Gap>,
}

impl Gap {
    /// Whether it is so small that it may be nothing but its error.
    pub fn may_be_zero(&self) -> bool {
        self.size <= CLEAR_OF_ERROR * self.difference
    }

    /// The difference as a share of some size. Never NaN.
    pub fn over(&self, size: f64) -> f64 {
        if self.difference == 0.0 { 0.0 } else { (self.difference / size).min(f64::INFINITY) }
    }

    /// A field's difference over its size; or over its natural size, if it is zero or nearly.
    pub fn relative(&self, tolerance: f64) -> f64 {
        let is_zero = self.may_be_zero() && self.size <= NEARLY_ZERO * self.natural;
        let floor = self.natural * if is_zero { 1.0 } else { (ROUNDING / tolerance).min(NEARLY_ZERO.sqrt()) };
        self.over(self.size.max(floor))
    }
}

impl Distance {
    pub fn gaps(&self) -> impl Iterator<Item = &Gap> {
        self.fields.iter().chain(&self.numbers)
    }

    /// The largest difference, relative as a field's is.
    pub fn largest(&self, tolerance: f64) -> f64 {
        self.gaps().map(|gap| gap.relative(tolerance)).fold(0.0, f64::max)
    }

    pub fn gaps_mut(&mut self) -> impl Iterator<Item = &mut Gap> {
        self.fields.iter_mut().chain(&mut self.numbers)
    }
}

/// The reports of the last solution that was compared, which is often the next one's rival.
#[derive(Default)]
pub struct Reported(Option<(Solution, Vec<Measured>)>);

impl Reported {
    /// NaN for one that has no value.
    fn of(&self, problem: &Problem, solution: &Solution, patience: Patience) -> Vec<Measured> {
        let measured =
            |each| report(problem, solution, each, patience).unwrap_or(Measured { value: f64::NAN, error: 0.0 });
        match &self.0 {
            Some((known, reports)) if known == solution => reports.clone(),
            _ => problem.reports.iter().map(measured).collect(),
        }
    }
}

/// Compares two solutions, or two lists of eigenmodes, over the time that both cover. Reports are taken on the first
/// mode, and those that were `stopped` are infinitely far apart.
pub fn distance(problem: &Problem, first: &[Solution], second: &[Solution], stopped: Stopped) -> Result<Distance> {
    distance_after(&mut Reported::default(), problem, [first, second], stopped)
}

/// As [`distance`], for one of a series of comparisons.
pub fn distance_after(
    known: &mut Reported,
    problem: &Problem,
    [first, second]: [&[Solution]; 2],
    stopped: Stopped,
) -> Result<Distance> {
    let (a, b) = (&first[0], &second[0]);
    let (mut gaps, mut owners, mut own, mut last) = (Vec::<Gap>::new(), Vec::new(), Vec::new(), None);
    for (field, [first, second, difference]) in problem.fields.iter().zip(norms(problem, a, b)?) {
        let size: f64 = *own.push_mut(first.max(second));
        // A mode's sign is chance.
        let difference = if problem.eigenvalue().is_some() { 0.0 } else { difference };
        let is_member = last.replace(field.family()) == Some(field.family()) && !field.axes.is_empty();
        match gaps.last_mut() {
            Some(gap) if is_member || field.kind == FieldKind::ImaginaryPart => {
                (gap.size, gap.difference) = (gap.size.hypot(size), gap.difference.hypot(difference));
            }
            _ => gaps.push(Gap { name: field.name.clone(), size, difference, ..Gap::default() }),
        }
        owners.push(gaps.len() - 1);
    }
    let parts = |index: usize| owners.partition_point(|&it| it < index)..owners.partition_point(|&it| it <= index);
    let is_number = |index: usize| problem.fields[parts(index).start].axes.is_empty();
    let sure = |gap: &Gap| if gap.may_be_zero() { 0.0 } else { gap.size };
    let mut scales = Scales::new(problem, &problem.graph, owners.iter().map(|&owner| sure(&gaps[owner])).collect());
    for (index, gap) in gaps.iter_mut().enumerate().filter(|(index, gap)| gap.may_be_zero() || is_number(*index)) {
        gap.natural = scales.balancing(&Vec::from_iter(parts(index)));
    }
    // A member of a family is solved to its own size, or to that of an average member.
    let size = |(field, &owner): (usize, &usize)| match &gaps[owner] {
        gap if gap.may_be_zero() => gap.natural,
        gap if problem.fields[field].kind == FieldKind::Real => {
            own[field].max(gap.size / (parts(owner).len() as f64).sqrt())
        }
        gap => gap.size,
    };
    scales.fields = owners.iter().enumerate().map(size).collect();

    let mut distance = Distance::default();
    for (index, gap) in gaps.iter().enumerate() {
        let of_mode = |modes: (&Solution, &Solution)| {
            let [old, new] = [modes.0, modes.1].map(|mode| mode.number(parts(index).start));
            Gap { size: new.abs(), difference: (new - old).abs(), noise: f64::EPSILON * gap.natural, ..gap.clone() }
        };
        match is_number(index) {
            true => distance.numbers.extend(first.iter().zip(second).map(of_mode)),
            false => distance.fields.extend(problem.eigenvalue().is_none().then(|| gap.clone())),
        }
    }
    if problem.reports.is_empty() || gaps.iter().any(|gap| !gap.difference.is_finite()) {
        return Ok(distance);
    }
    let patience = Patience::new(stopped);
    // Rounding errors have all the degrees alike, so a derivative magnifies them more than it does the field.
    let mut rough = Scales::new(problem, &problem.graph, scales.fields.clone());
    let sizes = b.windows[0].bases.iter().map(|basis| basis.size() as f64);
    rough.wavenumbers.iter_mut().zip(sizes).for_each(|(wavenumber, size)| *wavenumber *= size);
    let [before, after] = [a, b].map(|solution| known.of(problem, solution, patience));
    for ((each, old), &Measured { value: new, error: noise }) in problem.reports.iter().zip(before).zip(&after) {
        let old = old.value;
        if !(old.is_nan() && new.is_nan()) || patience.is_over() {
            let (name, size, natural) = (each.name.clone(), new.abs(), scales.of(each.value));
            let (sensitivity, noise) = (
                scales.sensitivity(each.value, size),
                noise.max(f64::EPSILON * rough.of(each.value).min(ROUGHEST * natural).max(natural)),
            );
            let slowness = if new == old { 1.0 } else { anchor::slowness(problem, each.value, [a, b], patience) };
            distance.numbers.push(Gap {
                name,
                size,
                difference: slowness * (new - old).abs(),
                natural,
                sensitivity,
                noise,
            });
        }
    }
    known.0 = Some((b.clone(), after));
    Ok(distance)
}

/// The root mean square of each real field.
pub(super) fn sizes(problem: &Problem, solution: &Solution) -> Result<Vec<f64>> {
    Ok(norms(problem, solution, solution)?.into_iter().map(|[size, ..]| size).collect())
}

/// The least share of its size by which a field differs from its value at the start of the box. An offset makes it
/// small.
pub fn variation(problem: &Problem, solution: &Solution) -> Result<f64> {
    let starts: Vec<f64> = (0..problem.fields.len()).map(|field| solution.number(field)).collect();
    let flat = |state: &State| {
        let least = |basis: &Basis| Basis::from(Piece { high: basis.high(), degree: 0, ..basis.pieces[0] });
        let constant = |&start: &f64| Tensor::constant(start, state.bases.iter().map(|_| vec![1.0]));
        State { bases: state.bases.iter().map(least).collect(), fields: starts.iter().map(constant).collect() }
    };
    let norms = norms(problem, solution, &Solution { windows: solution.windows.iter().map(flat).collect() })?;
    let functions = norms.iter().zip(&problem.fields).filter(|(_, field)| !field.axes.is_empty());
    Ok(functions.map(|([size, _, difference], _)| difference / size).fold(1.0, f64::min))
}

/// For each real field, the root mean squares of `a`, `b` and their difference.
fn norms(problem: &Problem, a: &Solution, b: &Solution) -> Result<Vec<[f64; 3]>> {
    let common = |axis: AxisId| {
        let [first, second] = [a, b].map(|solution| solved_range(problem, solution, axis));
        (first.0.max(second.0), first.1.min(second.1))
    };
    let mut ranges: Vec<(f64, f64)> = (0..problem.axes.len()).map(common).collect();
    let time = problem.time().or(a.window_axis()).unwrap_or(0);
    let (start, end) = ranges[time];
    if start >= end {
        return Err(Diagnostic::new("the two solutions share no time"));
    }
    let mut cuts: Vec<f64> = a.windows.iter().chain(&b.windows).map(|state| state.bases[time].high()).collect();
    cuts.retain(|&cut| start < cut && cut < end);
    cuts.extend([start, end]);
    cuts.sort_by(f64::total_cmp);
    cuts.dedup();

    let mut norms = vec![[0.0_f64; 3]; problem.fields.len()];
    for span in cuts.windows(2) {
        ranges[time] = (span[0], span[1]);
        let sides = [a, b].map(|solution| (solution, solution.locate(time, span[0])));
        let bases = |axis: AxisId| sides.map(|(solution, window)| &solution.windows[window].bases[axis]);
        let rules: Vec<Rule> = (0..ranges.len()).map(|axis| common_rule(bases(axis), ranges[axis])).collect();
        let grid: Vec<Vec<f64>> = rules.iter().map(|rule| rule.nodes.clone()).collect();
        let share = ((span[1] - span[0]) / (end - start)).sqrt();
        for (field, norms) in norms.iter_mut().enumerate() {
            let states = sides.map(|(solution, window)| &solution.windows[window]);
            let here = if states.iter().any(|state| matches!(state.fields[field], Tensor::Packed(_))) {
                whole::pair_norms(states, field, &ranges, &rules)
            } else {
                let [first, second] = sides.map(|(solution, window)| {
                    mesh::weighted(&Sampler::new(solution, &Jet::of(field)).train(window, &grid), &rules, 0.5)
                });
                pair_norms(&first, &second)
            };
            norms.iter_mut().zip(here).for_each(|(norm, here)| *norm = norm.hypot(share * here));
        }
    }
    Ok(norms)
}

/// A rule for the mean that is good for the square of a difference of series in the two bases.
fn common_rule(bases: [&Basis; 2], range: (f64, f64)) -> Rule {
    if whole::are_waves(bases, range) {
        return bases[0].rule(|first| 2 * first.degree.max(bases[1].pieces[0].degree));
    }
    mesh::composite_rule(&mesh::panels(bases.iter().flat_map(|basis| &basis.pieces), range), |panel| panel.degree + 3)
}

/// The norms of two trains and of their difference, from one QR sweep over both, in which nothing cancels.
fn pair_norms(first: &Train, second: &Train) -> [f64; 3] {
    let ending = |entries: [f64; 3]| Core { left: 1, size: 3, right: 1, values: entries.to_vec() };
    let ended =
        |train: &Train, entries| Train { cores: train.cores.iter().cloned().chain([ending(entries)]).collect() };
    let mut both = ended(first, [1.0, 0.0, 1.0]).plus(&ended(second, [0.0, 1.0, -1.0]));
    let last = both.cores.pop().expect("an ending was added");
    let step = |carried: Matrix, core: &Core| linalg::triangle(core.after(carried.as_ref()).tall());
    let ends = last.after(both.cores.iter().fold(Matrix::identity(1, 1), step).as_ref());
    [0, 1, 2].map(|k| ends.slice(k).norm_l2())
}
