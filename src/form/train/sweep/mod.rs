//! Alternating minimisation with enrichment by the gradient (AMEn; Dolgov and Savostyanov, 2014).
//!
//! A sweep solves for one axis's cores at a time. Before it moves on, it drops what the accuracy does not need
//! and adds a few directions of the gradient, so ranks find their own level. Then the trains are turned round.

mod enrich;
mod local;
mod visit;

use crate::linalg::{self};
use crate::loss::train::{Block, Diagonal, End, Site};
use crate::policy::Control;
use crate::tensor::{Core, Train};
use fastrand::Rng;

/// Sweeps that shrink the step by this factor are taken to go on so, to within a factor of two.
const FAST: f64 = 0.3;
/// The error may exceed the relative misfit: the lowest mode is softer than a probe, and the misfit may be sampled.
const MISFIT_MARGIN: f64 = 100.0;

pub struct Tolerances<'a> {
    /// The relative error that truncation may make.
    pub accuracy: f64,
    /// For each field, the least and the most that its size is taken to be.
    pub sizes: Vec<[f64; 2]>,
    pub largest_rank: usize,
    /// Whether frames gain new directions.
    pub enriches: bool,
    /// What the operator multiplies a smooth function by, if a small misfit may end the sweeps. Otherwise 0.
    pub stiffness: f64,
    pub control: &'a Control,
}

impl<'a> Tolerances<'a> {
    /// For fields of any size.
    pub fn new(fields: usize, accuracy: f64, largest_rank: usize, control: &'a Control) -> Self {
        let sizes = vec![[0.0, f64::INFINITY]; fields];
        Self { accuracy, sizes, largest_rank, enriches: true, stiffness: 0.0, control }
    }
}

/// What one sweep did. All but the misfit are relative.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pass {
    /// The largest step at any axis.
    pub change: f64,
    /// The most that a limit on rank cut off.
    pub discarded: f64,
    /// The norm of the first mode's residuals, at the end.
    pub misfit: f64,
    /// The loss is not convex, or the mass not positive.
    pub indefinite: bool,
    /// The largest imaginary part of an eigenvalue.
    pub imaginary: f64,
}

pub struct Sweeper {
    /// In the present order of the axes, and in the opposite.
    blocks: [Vec<Block>; 2],
    is_reversed: bool,
    /// For each axis, every field's core. Those before `axis` are orthonormal from the left, the later from the right.
    frames: Vec<Vec<Core>>,
    axis: usize,
    /// For each mode, every field's core at `axis`.
    active: Vec<Vec<Core>>,
    /// For each bond, every block's end on the side away from `axis`.
    ends: Vec<Vec<End>>,
    is_hard: Vec<bool>,
    /// That of the last visit.
    diagonal: Option<Diagonal>,
    random: Rng,
    /// Empty unless it seeks the lowest modes.
    pub eigenvalues: Vec<f64>,
    pub evaluations: usize,
}

impl Sweeper {
    /// Starts from each mode's fields.
    pub fn new(mut blocks: Vec<Block>, start: &[Vec<Train>], seeks_modes: bool, control: &Control) -> Self {
        blocks.retain(|block| !block.parts.is_empty());
        let (count, axes) = (start.len(), start[0][0].cores.len());
        // The modes share their frames: they are one train, with one more index that picks the mode.
        let shared = |field: usize| {
            let tagged = start.iter().enumerate().map(|(mode, fields)| {
                let tag = Core::from_fn(1, count, 1, |_, k, _| f64::from(k == mode));
                Train { cores: fields[field].cores.iter().cloned().chain([tag]).collect() }
            });
            tagged.reduce(|all, next| all.plus(&next).rounded(1e-14)).expect("there is a mode").orthogonalized()
        };
        let trains: Vec<Train> = (0..start[0].len()).map(shared).collect();
        let last = |mode: usize| trains.iter().map(|t| t.cores[axes - 1].before(t.cores[axes].slice(mode))).collect();
        let mut this = Self {
            ends: vec![blocks.iter().map(End::outermost).collect(); axes + 1],
            blocks: [blocks.clone(), blocks.iter().map(Block::reversed).collect()],
            is_reversed: false,
            frames: (0..axes).map(|axis| trains.iter().map(|train| train.cores[axis].clone()).collect()).collect(),
            axis: axes - 1,
            active: (0..count).map(last).collect(),
            is_hard: vec![false; axes],
            diagonal: None,
            random: Rng::with_seed(0),
            eigenvalues: vec![0.0; if seeks_modes { count } else { 0 }],
            evaluations: 0,
        };
        (0..axes - 1).take_while(|_| !control.stopped()).for_each(|axis| this.advance(axis, &[]));
        this
    }

    pub fn fields(&self, mode: usize) -> Vec<Train> {
        self.fields_with(&self.active[mode])
    }

    /// Goes to the middle axis, and changes no field.
    pub fn centre(&mut self) {
        self.walk(self.frames.len() / 2);
    }

    /// Turns, and passes so many axes without changing any field.
    pub fn walk(&mut self, count: usize) {
        self.turn();
        for axis in 0..count {
            for (field, core) in self.active[0].iter_mut().enumerate() {
                let weights;
                (self.frames[axis][field], weights) = core.orthogonalized();
                *core = self.frames[axis + 1][field].after(weights.as_ref());
            }
            self.advance(axis, &[]);
            self.axis += 1;
        }
    }

    /// The fields if the cores at the present axis were these.
    pub fn fields_with(&self, cores: &[Core]) -> Vec<Train> {
        let field = |(field, active): (usize, &Core)| {
            let mut train = Train { cores: self.frames.iter().map(|cores| cores[field].clone()).collect() };
            train.cores[self.axis] = active.clone();
            if self.is_reversed { train.reversed() } else { train }
        };
        cores.iter().enumerate().map(field).collect()
    }

    /// The axis where the sweep stands, and the first mode's cores there.
    pub fn site(&self) -> (Site<'_>, &[Core]) {
        (Site::new(&self.blocks[0], self.axis, &self.ends[self.axis], &self.ends[self.axis + 1]), &self.active[0])
    }

    /// Sweeps until the steps are within the accuracy or stop shrinking, at most `limit` times.
    pub fn converge(&mut self, goal: &Tolerances, limit: usize) -> Pass {
        let parameters = |this: &Self| this.frames.iter().flatten().map(|core| core.values.len()).sum::<usize>() as f64;
        let mut pass = self.sweep(goal);
        let (mut least, mut misfit, mut most, mut idle) = (f64::INFINITY, pass.misfit, parameters(self), 0);
        for count in 1..limit {
            if goal.control.stopped() || pass.indefinite || pass.change <= goal.accuracy {
                break;
            }
            let error = MISFIT_MARGIN * pass.misfit / (goal.stiffness * self.size(goal));
            if error <= goal.accuracy {
                return Pass { change: error, ..pass };
            }
            let last = std::mem::replace(&mut pass, self.sweep(goal)).change;
            // When steps shrink fast, the next is known without taking it. A warm start's first step is mostly in
            // the new degrees, so it tells no rate.
            let (ratio, tells_rate) = (pass.change / last, self.is_weak() && (count > 1 || last > 0.5));
            if tells_rate && ratio < FAST && 2.0 * ratio * pass.change <= goal.accuracy {
                return Pass { change: 2.0 * ratio * pass.change, ..pass };
            }
            let gains = pass.change < 0.7 * least
                || (!self.is_weak() && pass.misfit < 0.9 * misfit)
                || parameters(self) > 1.1 * most;
            idle = if gains { 0 } else { idle + 1 };
            if pass.change <= goal.accuracy.max(pass.discarded) || idle == 3 {
                break;
            }
            (least, misfit, most) = (least.min(pass.change), misfit.min(pass.misfit), most.max(parameters(self)));
        }
        pass
    }

    pub fn sweep(&mut self, goal: &Tolerances) -> Pass {
        let mut pass = Pass::default();
        loop {
            if goal.control.stopped() {
                return Pass { change: f64::INFINITY, ..pass };
            }
            if self.axis + 1 == self.frames.len() {
                self.turn();
            }
            self.visit(goal, &mut pass);
            if self.axis + 1 == self.frames.len() {
                return pass;
            }
        }
    }

    /// Whether the blocks are weak forms. Their local problems are far better conditioned than squares, and their
    /// ranks cheaper.
    fn is_weak(&self) -> bool {
        self.blocks[0].iter().any(|block| block.test.is_some())
    }

    fn turn(&mut self) {
        self.frames.iter_mut().chain(&mut self.active).flatten().for_each(|core| *core = core.reversed());
        self.blocks.reverse();
        self.frames.reverse();
        self.ends.reverse();
        self.is_hard.reverse();
        (self.axis, self.is_reversed) = (0, !self.is_reversed);
    }

    fn advance(&mut self, axis: usize, samples: &[Option<Core>]) {
        let advanced = |(index, (end, block)): (usize, (&End, &Block))| {
            end.advanced(block, axis, &self.frames[axis], samples.get(index).and_then(Option::as_ref))
        };
        self.ends[axis + 1] = self.ends[axis].iter().zip(&self.blocks[0]).enumerate().map(advanced).collect();
    }

    /// The size of the largest field.
    pub fn size(&self, goal: &Tolerances) -> f64 {
        (0..goal.sizes.len()).map(|field| self.size_of(goal, field)).fold(0.0, f64::max)
    }

    fn size_of(&self, goal: &Tolerances, field: usize) -> f64 {
        let norms = self
            .active
            .iter()
            .flat_map(|cores| if self.eigenvalues.is_empty() { &cores[field..=field] } else { cores });
        let size = norms.map(|core| linalg::norm(&core.values)).fold(0.0, f64::max);
        size.clamp(goal.sizes[field][0], goal.sizes[field][1]).max(f64::MIN_POSITIVE)
    }
}
