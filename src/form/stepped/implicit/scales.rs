//! The size that each variable's errors are measured against.

use super::mesh::Mesh;
use super::system::System;
use std::collections::HashMap;

/// Stands for the size of a variable that has always been zero.
pub const NOTHING: f64 = 1e-100;
/// What is left after each step of the memory of a size. It bridges a swing through zero.
const MEMORY: f64 = 0.9;
/// A lone number is held to its own size down to this share of its size over the span. That costs few steps, and
/// kinetics turn on trace amounts.
const LONE_NUMBER: f64 = 1e-8;
/// A run that follows decay goes down this much further.
const DECAYED: f64 = 1e-12;

pub struct Scales {
    pub current: Vec<f64>,
    /// No scale is less.
    pub least: f64,
    /// For a variable that starts from zero: a size to be judged by, until it gets there.
    expected: Vec<f64>,
    recent: Vec<f64>,
    /// The root mean square over the span, counting it as zero from now on.
    means: Vec<f64>,
    /// The members of a family and the parts of a complex field are *kin*. Each variable's, and the count of each.
    kin: Vec<usize>,
    counts: Vec<usize>,
    /// The share of its kin's size that each variable is held to at least.
    shares: Vec<f64>,
    follows_decay: bool,
}

impl Scales {
    pub fn new(system: &System, follows_decay: bool) -> Self {
        let (mut known, count, fields) = (HashMap::new(), system.variables.len(), &system.problem.fields);
        let mut kin_of = |variable: usize| *known.entry(fields[variable].family()).or_insert(variable);
        let kin: Vec<usize> = (0..count).map(|it| if it < fields.len() { kin_of(it) } else { it }).collect();
        let mut counts = vec![0; count];
        kin.iter().for_each(|&own| counts[own] += 1);
        let share = |variable: usize| {
            let is_lone = system.variables[variable].has == [false; 2] && counts[kin[variable]] == 1;
            (if is_lone { LONE_NUMBER } else { 1.0 }) * if follows_decay { DECAYED } else { 1.0 }
        };
        let (shares, [expected, recent, means]) = ((0..count).map(share).collect(), [(); 3].map(|()| vec![0.0; count]));
        Self {
            current: vec![NOTHING; count],
            least: NOTHING,
            expected,
            recent,
            means,
            kin,
            counts,
            shares,
            follows_decay,
        }
    }

    pub fn kin_count(&self, variable: usize) -> usize {
        self.counts[self.kin[variable]]
    }

    /// Takes in the state after a step of this share of the span. With none, it replaces the last one.
    pub fn observe(&mut self, mesh: &Mesh, values: &[f64], share: f64) {
        let mut squares = vec![0.0; self.kin.len()];
        for (variable, &kin) in self.kin.iter().enumerate() {
            let (size, mean) = (mesh.size(variable, values), &mut self.means[variable]);
            *mean = (*mean * *mean + share * size * size).sqrt();
            self.recent[variable] = size.max(if share > 0.0 { MEMORY * self.recent[variable] } else { 0.0 });
            self.expected[variable] *= f64::from(size < self.expected[variable] || share == 0.0);
            squares[kin] += self.recent[variable].max(*mean).powi(2) / self.counts[kin] as f64;
        }
        for (variable, &kin) in self.kin.iter().enumerate() {
            let floor = (self.shares[variable] * squares[kin].sqrt()).max(self.expected[variable]);
            self.current[variable] = self.recent[variable].max(floor).max(self.least);
        }
    }

    /// Says what the data are about to make of a variable.
    pub fn expect(&mut self, variable: usize, size: f64) {
        /// The guess is crude, and one that is too small only costs steps.
        const CAUTION: f64 = 0.01;
        let size = CAUTION * size * if self.follows_decay { DECAYED.sqrt() } else { 1.0 };
        self.expected[variable] = self.expected[variable].max(size);
    }
}
