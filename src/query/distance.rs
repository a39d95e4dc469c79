//! How far apart two solutions of one problem are, whatever their pieces, degrees, forms and windows.

use super::scale::Scales;
use super::{Patience, Result, Stopped, mesh, report, solved_range};
use crate::basis::{Basis, Rule};
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, FieldId, Jet};
use crate::linalg::{self, Matrix};
use crate::model::{Sampler, Solution};
use crate::problem::{FieldKind, Problem};
use crate::tensor::{Core, Train};

/// A value under this share of its natural size counts as zero, if it is also not clear of its own error.
const NEARLY_ZERO: f64 = 1e-6;
const CLEAR_OF_ERROR: f64 = 10.0;
/// No error under this share of the natural size is held against a value: rounding alone causes it.
const ROUNDING: f64 = 1e-13;

/// One field or report in two solutions.
#[derive(Clone, Debug)]
pub struct Gap {
    pub name: String,
    /// The larger of its two root mean squares, or absolute values.
    pub size: f64,
    /// The root mean square of the difference.
    pub difference: f64,
    /// The size that the problem's own terms suggest for it. It is 0 for a field that is clearly not zero.
    pub natural: f64,
}

#[derive(Clone, Debug)]
pub struct Distance {
    /// In declared order, unknown numbers included. The two parts of a complex field are one entry.
    pub fields: Vec<Gap>,
    /// With their two values, of which one may be NaN. A report that neither solution gives a value, as when one
    /// stops short in time, is left out: that is a fault for [`report`] to name, and no measure of error.
    pub reports: Vec<(Gap, [f64; 2])>,
}

impl Gap {
    /// Whether it is so small that it may be nothing but its error.
    fn may_be_zero(&self) -> bool {
        self.size <= CLEAR_OF_ERROR * self.difference
    }

    /// The difference over the size; or over the natural size, if it is zero or nearly. Never NaN.
    pub fn relative(&self, tolerance: f64) -> f64 {
        let is_zero = self.may_be_zero() && self.size <= NEARLY_ZERO * self.natural;
        let floor = self.natural * if is_zero { 1.0 } else { (ROUNDING / tolerance).min(NEARLY_ZERO.sqrt()) };
        if self.difference == 0.0 { 0.0 } else { (self.difference / self.size.max(floor)).min(f64::INFINITY) }
    }
}

impl Distance {
    pub fn gaps(&self) -> impl Iterator<Item = &Gap> {
        self.fields.iter().chain(self.reports.iter().map(|(gap, _)| gap))
    }

    /// The largest relative difference of any field or report.
    pub fn largest(&self, tolerance: f64) -> f64 {
        self.gaps().map(|gap| gap.relative(tolerance)).fold(0.0, f64::max)
    }
}

/// Compares two solutions over the time that both cover. Reports that were `stopped` are infinitely far apart.
pub fn distance(problem: &Problem, a: &Solution, b: &Solution, stopped: Stopped) -> Result<Distance> {
    let norms = norms(problem, a, b)?;
    let mut fields: Vec<Gap> = Vec::new();
    let mut owners = Vec::new();
    for (field, [first, second, difference]) in problem.fields.iter().zip(norms) {
        let size = first.max(second);
        match fields.last_mut() {
            Some(gap) if field.kind == FieldKind::ImaginaryPart => {
                (gap.size, gap.difference) = (gap.size.hypot(size), gap.difference.hypot(difference));
            }
            _ => fields.push(Gap { name: field.name.clone(), size, difference, natural: 0.0 }),
        }
        owners.push(fields.len() - 1);
    }
    let sure = |gap: &Gap| if gap.may_be_zero() { 0.0 } else { gap.size };
    let mut scales = Scales::new(problem, owners.iter().map(|&owner| sure(&fields[owner])).collect());
    for (index, gap) in fields.iter_mut().enumerate().filter(|(_, gap)| gap.may_be_zero()) {
        let parts: Vec<FieldId> = (0..owners.len()).filter(|&field| owners[field] == index).collect();
        gap.natural = scales.balancing(&parts);
    }
    scales.fields =
        owners.iter().map(|&owner| &fields[owner]).map(|g| if g.may_be_zero() { g.natural } else { g.size }).collect();

    let covers = |solution: &Solution| {
        problem.axes.iter().enumerate().all(|(id, axis)| solved_range(problem, solution, id) == (axis.low, axis.high))
    };
    let (mut reports, patience) = (Vec::new(), Patience::new(stopped));
    let finite = fields.iter().all(|gap| gap.difference.is_finite());
    for each in problem.reports.iter().filter(|_| covers(a) && covers(b) && finite) {
        let values = [a, b].map(|solution| report(problem, solution, each, patience).map_or(f64::NAN, |it| it.value));
        if values.iter().all(|value| value.is_nan()) && !patience.is_over() {
            continue;
        }
        let (size, difference) = (values[0].abs().max(values[1].abs()), (values[0] - values[1]).abs());
        reports.push((Gap { name: each.name.clone(), size, difference, natural: scales.of(each.value) }, values));
    }
    Ok(Distance { fields, reports })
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
            let [first, second] = sides.map(|(solution, window)| {
                mesh::weighted(&Sampler::new(solution, &Jet::of(field)).train(window, &grid), &rules, 0.5)
            });
            let here = pair_norms(&first, &second);
            norms.iter_mut().zip(here).for_each(|(norm, here)| *norm = norm.hypot(share * here));
        }
    }
    Ok(norms)
}

/// A rule for the mean that is good for the square of a difference of series in the two bases.
fn common_rule(bases: [&Basis; 2], range: (f64, f64)) -> Rule {
    if let [[first], [second]] = bases.map(|basis| &basis.pieces[..])
        && [first, second].iter().all(|piece| piece.is_periodic() && (piece.low, piece.high) == range)
    {
        return bases[0].rule(|_| 2 * first.degree.max(second.degree));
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
