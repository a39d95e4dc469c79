//! What errors are measured against.

use super::split::{Operand, Split};
use crate::expr::Jet;
use crate::integrate::adams::Squares;
use crate::problem::{FieldKind, Problem};
use crate::query::Scales;

/// A field under this share of the size that would balance the others is held to that share.
const NEGLIGIBLE: f64 = 1e-3;
/// Data that drive a field from nothing are expected to make this share of what they would if nothing opposed them.
const UNOPPOSED: f64 = 0.1;
/// A field that is followed as it decays is held to no less than this share of what it was.
const FAINT: f64 = 1e-24;
/// Natural sizes cost the square of the number of groups. Among more, each is held against the largest.
const MOST_BALANCED: usize = 16;

/// Variables that turn into each other share a size: the parts of a complex field, the halves of a wave, the components
/// of a flow and the members of a family.
#[derive(Clone)]
pub struct Sizes {
    /// The group of each variable, and of each declared field.
    variables: Vec<usize>,
    pub fields: Vec<usize>,
    groups: Vec<Group>,
    follows_decay: bool,
    /// A field that has grown from zero is expected to grow with the square of time, for this many times as long.
    pub horizon: f64,
}

#[derive(Clone, Copy, Default)]
struct Group {
    /// As last measured, and the part of its square that is not in the state.
    size: f64,
    lift: f64,
    /// Its root mean square over the whole span, counting it as zero from now on.
    mean: f64,
    /// The size that the data and the other groups suggest for it.
    natural: f64,
    /// Whether its own size may be nothing but the errors of others.
    is_derived: bool,
    was_zero: bool,
}

impl Sizes {
    pub fn new(split: &Split, clusters: &[super::split::Cluster], follows_decay: bool) -> Self {
        let mut labels: Vec<usize> = (0..split.variables.len()).collect();
        let mut join = |first: usize, second: usize| {
            let (old, new) = (labels[first].max(labels[second]), labels[first].min(labels[second]));
            labels.iter_mut().filter(|label| **label == old).for_each(|label| *label = new);
        };
        let value =
            |field: usize| if let Operand::Value(variable) = split.operand(&Jet::of(field)) { variable } else { 0 };
        let family = |field: usize| split.problem.fields[field].family();
        for field in (1..split.lifts.len()).filter(|&field| family(field) == family(field - 1)) {
            let is_alike = (value(field) < split.moving) == (value(field - 1) < split.moving);
            (is_alike || split.problem.fields[field].kind == FieldKind::ImaginaryPart)
                .then(|| join(value(field - 1), value(field)));
        }
        clusters.iter().flat_map(|cluster| &cluster.pairs).for_each(|&[first, second]| join(first, second));
        let velocity =
            split.flow.iter().map(|flow| flow.velocity.iter().map(|it| Operand::Value(it.1)).collect::<Vec<_>>());
        let constrained = split
            .rows
            .iter()
            .filter(|row| row.is_constraint)
            .map(|row| row.terms.iter().map(|it| it.operand).collect());
        for pair in velocity
            .chain(constrained)
            .flat_map(|all| all.windows(2).map(|pair| [pair[0], pair[1]]).collect::<Vec<_>>())
        {
            if let [Operand::Value(first), Operand::Value(second)] = pair {
                join(first, second);
            }
        }
        let fields = (0..split.lifts.len()).map(|field| labels[value(field)]).collect();
        let groups =
            (0..labels.len()).map(|label| Group { is_derived: label >= split.moving, ..Group::default() }).collect();
        Self { variables: labels, fields, groups, follows_decay, horizon: 1.0 }
    }

    fn scale_of(&self, group: usize, size: f64) -> f64 {
        let Group { mean, natural, .. } = self.groups[group];
        size.max(NEGLIGIBLE * natural).max(mean * if self.follows_decay { FAINT } else { 1.0 })
    }

    pub fn scale(&self, field: usize) -> f64 {
        let Group { size, natural, was_zero, .. } = self.groups[self.fields[field]];
        let expected = if was_zero { (size * self.horizon.powi(2)).min(natural) } else { 0.0 };
        self.scale_of(self.fields[field], size.max(expected))
    }

    /// The size of a row of the state's own group, however small.
    pub fn of_row(&self, row: usize) -> f64 {
        self.groups[self.variables[row]].size
    }

    /// Takes the mean squares of the declared fields, and those of the rows of their state.
    pub fn measure(&mut self, fields: impl Iterator<Item = f64>, rows: impl Iterator<Item = f64>) {
        let (mut whole, mut own) = (vec![0.0; self.groups.len()], vec![0.0; self.groups.len()]);
        fields.zip(&self.fields).for_each(|(square, group)| whole[*group] += square);
        rows.zip(&self.variables).for_each(|(square, group)| own[*group] += square);
        for ((group, whole), own) in self.groups.iter_mut().zip(whole).zip(own) {
            (group.size, group.lift) = (whole.max(own).sqrt(), (whole - own).max(0.0));
        }
    }

    /// The largest relative error at each of three orders.
    pub fn relative(&self, rows: &[Squares]) -> [f64; 3] {
        let mut sums = vec![Squares::default(); self.groups.len()];
        rows.iter().zip(&self.variables).for_each(|(row, group)| sums[*group].add(row));
        let relative = |(group, sum): (usize, &Squares), order: usize| {
            let error = sum.errors[order].sqrt();
            if error == 0.0 {
                0.0
            } else {
                (error / self.scale_of(group, (sum.size + self.groups[group].lift).sqrt())).min(f64::INFINITY)
            }
        };
        [0, 1, 2].map(|order| sums.iter().enumerate().map(|sum| relative(sum, order)).fold(0.0, f64::max))
    }

    /// Counts the last sizes for this share of the span.
    pub fn spend(&mut self, share: f64) {
        self.groups.iter_mut().for_each(|group| group.mean = group.mean.hypot(share.sqrt() * group.size));
    }

    /// Gives a natural size to each group that starts from zero.
    pub fn start(&mut self, problem: &Problem, split: &Split, span: f64) {
        self.groups.iter_mut().for_each(|group| group.was_zero = group.size == 0.0);
        let data = Scales::new(problem, &problem.graph, vec![0.0; self.fields.len()]);
        for row in split.rows.iter().filter(|row| row.owner < split.moving) {
            let (group, order) = (&mut self.groups[self.variables[row.owner]], split.variables[row.owner].order);
            let mass = row
                .terms
                .iter()
                .find(|term| term.operand == Operand::Rate(row.owner))
                .map_or(1.0, |term| term.factor.abs());
            if group.size == 0.0 {
                let push = row.equation.map_or(0.0, |equation| data.of(problem.equations[equation].residual) / mass);
                (group.is_derived, group.natural) =
                    (true, group.natural.max(UNOPPOSED * push * span.powi(order as i32 + 1)));
            }
        }
        let lifts = Scales::new(&split.problem, &split.graph, Vec::new());
        for (lift, &group) in split.lifts.iter().zip(&self.fields) {
            if let (Some(lift), group @ Group { was_zero: true, .. }) = (lift, &mut self.groups[group]) {
                group.natural = group.natural.max(lifts.of(split.outputs[*lift].expr));
            }
        }
        self.balance(problem);
    }

    /// Raises the natural sizes of derived groups to what the sizes of the others suggest.
    pub fn balance(&mut self, problem: &Problem) {
        let mut groups = self.fields.clone();
        groups.sort_unstable();
        groups.dedup();
        let size = |group: &Group| if group.size == 0.0 { group.natural } else { group.size.max(group.mean) };
        let scales =
            Scales::new(problem, &problem.graph, self.fields.iter().map(|&group| size(&self.groups[group])).collect());
        for &group in &groups {
            if self.groups[group].is_derived {
                let natural = match groups.len() <= MOST_BALANCED {
                    true => {
                        scales.balancing(&Vec::from_iter((0..self.fields.len()).filter(|&it| self.fields[it] == group)))
                    }
                    false => NEGLIGIBLE * scales.fields.iter().copied().fold(0.0, f64::max),
                };
                self.groups[group].natural = self.groups[group].natural.max(natural);
            }
        }
    }
}
