//! Alternating minimisation with enrichment by the gradient (AMEn; Dolgov and Savostyanov, 2014).
//!
//! A sweep solves for one axis's cores at a time. Before it moves on, it drops what the accuracy does not need
//! and adds a few directions of the gradient, so ranks find their own level. Then the trains are turned round.

use super::local::Local;
use crate::linalg::{self, Matrix, multiply};
use crate::loss::train::{Block, End, Site};
use crate::solve::Control;
use crate::tensor::{Core, Train, compress};
use fastrand::Rng;

/// The most numbers in one core of a residual, and in all ends. A solve then peaks below 1 GB.
const CORE_BUDGET: usize = 5_000_000;
const END_BUDGET: usize = 15_000_000;

pub struct Goal<'a> {
    /// The relative error that truncation may make.
    pub accuracy: f64,
    /// For each field, the least and the most that its size is taken to be.
    pub sizes: Vec<[f64; 2]>,
    pub largest_rank: usize,
    pub control: &'a Control,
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
            random: Rng::with_seed(0),
            eigenvalues: vec![0.0; if seeks_modes { count } else { 0 }],
            evaluations: 0,
        };
        (0..axes - 1).take_while(|_| !control.stopped()).for_each(|axis| this.advance(axis));
        this
    }

    pub fn fields(&self, mode: usize) -> Vec<Train> {
        self.fields_with(&self.active[mode])
    }

    /// Goes to the middle axis, and changes no field.
    pub fn centre(&mut self) {
        self.turn();
        for axis in 0..self.frames.len() / 2 {
            for (field, core) in self.active[0].iter_mut().enumerate() {
                let weights;
                (self.frames[axis][field], weights) = core.orthogonalized();
                *core = self.frames[axis + 1][field].after(weights.as_ref());
            }
            self.advance(axis);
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
    pub fn converge(&mut self, goal: &Goal, limit: usize) -> Pass {
        let parameters = |this: &Self| this.frames.iter().flatten().map(|core| core.values.len()).sum::<usize>() as f64;
        let is_squared = self.blocks[0].iter().all(|block| block.test.is_none());
        let mut pass = self.sweep(goal);
        let (mut least, mut misfit, mut most, mut idle) = (f64::INFINITY, pass.misfit, parameters(self), 0);
        for _ in 1..limit {
            if goal.control.stopped() || pass.indefinite {
                break;
            }
            pass = self.sweep(goal);
            let gains = pass.change < 0.7 * least
                || (is_squared && pass.misfit < 0.9 * misfit)
                || parameters(self) > 1.1 * most;
            idle = if gains { 0 } else { idle + 1 };
            if pass.change <= goal.accuracy.max(pass.discarded) || idle == 3 {
                break;
            }
            (least, misfit, most) = (least.min(pass.change), misfit.min(pass.misfit), most.max(parameters(self)));
        }
        pass
    }

    pub fn sweep(&mut self, goal: &Goal) -> Pass {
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

    fn turn(&mut self) {
        self.frames.iter_mut().chain(&mut self.active).flatten().for_each(|core| *core = core.reversed());
        self.blocks.reverse();
        self.frames.reverse();
        self.ends.reverse();
        self.is_hard.reverse();
        (self.axis, self.is_reversed) = (0, !self.is_reversed);
    }

    fn advance(&mut self, axis: usize) {
        let advanced = |(end, block): (&End, &Block)| end.advanced(block, axis, &self.frames[axis]);
        self.ends[axis + 1] = self.ends[axis].iter().zip(&self.blocks[0]).map(advanced).collect();
        self.evaluations += self.blocks[0].len();
    }

    fn size(&self, goal: &Goal, field: usize) -> f64 {
        let norms = self
            .active
            .iter()
            .flat_map(|cores| if self.eigenvalues.is_empty() { &cores[field..=field] } else { cores });
        let size = norms.map(|core| linalg::norm(&core.values)).fold(0.0, f64::max);
        size.clamp(goal.sizes[field][0], goal.sizes[field][1]).max(f64::MIN_POSITIVE)
    }

    /// Solves at the present axis and moves to the next. On reaching the last it solves there too.
    fn visit(&mut self, goal: &Goal, pass: &mut Pass) {
        let directions = self.solve(goal, pass);
        if let Some(directions) = directions {
            self.shift(&directions, goal, pass);
            if self.axis + 1 == self.frames.len() {
                self.solve(goal, pass);
            }
        }
    }

    /// Improves the active cores. Unless this is the last axis, returns new directions for each field's frame.
    fn solve(&mut self, goal: &Goal, pass: &mut Pass) -> Option<Vec<Core>> {
        let axis = self.axis;
        let mut site = Site::new(&self.blocks[0], axis, &self.ends[axis], &self.ends[axis + 1]);
        let curvature = site.curvature(&self.active[0]);
        let mut local = Local::new(&curvature);
        if self.eigenvalues.is_empty() {
            let step = local.step(site.gradient(&self.active[0]), &mut self.is_hard[axis], goal.control);
            pass.indefinite |= local.indefinite && self.blocks[0].iter().any(|block| block.test.is_some());
            for field in 0..curvature.shapes.len() {
                let step = &step[curvature.span(field)];
                linalg::add_scaled(&mut self.active[0][field].values, 1.0, step);
                pass.change = pass.change.max(linalg::norm(step) / self.size(goal, field));
            }
        } else {
            let start = self.active.iter().map(|cores| cores.iter().flat_map(|core| core.values.clone()).collect());
            match local.modes(start.collect(), goal.accuracy / 10.0, &mut self.random, goal.control) {
                Some(pairs) => {
                    for (cores, vector) in self.active.iter_mut().zip(&pairs.vectors) {
                        let fields = cores.iter_mut().enumerate();
                        fields.for_each(|(field, core)| core.values.copy_from_slice(&vector[curvature.span(field)]));
                    }
                    (pass.change, pass.imaginary) = (pass.change.max(pairs.first_error), pairs.imaginary);
                    self.eigenvalues = pairs.values;
                }
                None => pass.indefinite = true,
            }
        }
        let mut directions: Vec<Vec<f64>> = vec![Vec::new(); curvature.shapes.len()];
        let is_last = axis + 1 == self.frames.len();
        if is_last {
            pass.misfit = site.misfit(&self.active[0], self.eigenvalues.first().copied().unwrap_or(0.0));
        }
        let rank = curvature.shapes.iter().map(|shape| shape[2]).max().unwrap_or(1);
        let count = (2 * fresh_directions(rank)).div_ceil(self.active.len());
        for (mode, cores) in self.active.iter().enumerate().filter(|_| !is_last) {
            let sampled =
                site.directions(cores, self.eigenvalues.get(mode).copied().unwrap_or(0.0), count, &mut self.random);
            directions.iter_mut().zip(sampled).for_each(|(all, new)| all.extend(new.values));
        }
        self.evaluations += site.evaluations;
        let smoothed = |(field, values): (usize, Vec<f64>)| {
            let [left, size, _] = curvature.shapes[field];
            let core = Core { left, size, right: values.len() / (left * size), values };
            local.diagonal.smooth(field, &local.divisors[curvature.span(field)], &core)
        };
        (!is_last).then(|| directions.into_iter().enumerate().map(smoothed).collect())
    }

    /// Makes the present cores orthonormal frames, and passes their weights on to the next axis.
    fn shift(&mut self, directions: &[Core], goal: &Goal, pass: &mut Pass) {
        let (axis, most) = (self.axis, goal.largest_rank.min(self.affordable_rank()));
        let sizes: Vec<f64> = (0..directions.len()).map(|field| self.size(goal, field)).collect();
        for (field, (directions, scale)) in directions.iter().zip(sizes).enumerate() {
            let Core { left, size, right, .. } = self.active[0][field];
            let values = self.active.iter().map(|cores| &cores[field].values[..]).collect::<Vec<_>>().concat();
            let all = Core { left, size, right: right * self.active.len(), values };
            let allowed = goal.accuracy * scale / (2.0 * (self.frames.len() as f64).sqrt());
            let (kept, weights) = compress(all.tall(), allowed / linalg::norm(&all.values), most);
            if kept.ncols() == most {
                let lost = (all.tall() - multiply(kept.as_ref(), weights.as_ref())).norm_l2();
                pass.discarded = pass.discarded.max(if lost > allowed { lost / scale } else { 0.0 });
            }
            let frame = enriched(&kept, directions);
            for cores in &mut self.active {
                let weights = multiply(frame.transpose(), cores[field].tall());
                cores[field] = self.frames[axis + 1][field].after(weights.as_ref());
            }
            self.frames[axis][field] = Core::from_matrix(left, size, frame.ncols(), frame.as_ref());
        }
        self.advance(axis);
        self.axis += 1;
    }

    /// The rank after the present axis at which the residual's cores on both sides still fit their budget.
    fn affordable_rank(&self) -> usize {
        let (axis, axes) = (self.axis, self.frames.len());
        let limit = |(index, block): (usize, &Block)| {
            let links = |axis: usize| block.parts.iter().map(move |part| &part.operator.links[axis]);
            let rows = |axis: usize| links(axis).map(|link| link.rows).max().unwrap_or(1);
            let beside = (self.ends[axis][index].height() * rows(axis))
                .max(self.ends[axis + 2][index].height() * rows(axis + 1));
            let states = (CORE_BUDGET / beside).min((END_BUDGET / axes / self.blocks[0].len()).isqrt());
            let known = block.known.as_ref().map_or(0, |known| known.cores[axis].right);
            // A quarter is left for the new directions.
            states.saturating_sub(known).max(states / 2)
                / links(axis).map(|link| link.coefficients.right).sum::<usize>()
                * 3
                / 4
        };
        self.blocks[0].iter().enumerate().map(limit).min().unwrap_or(1).max(self.active.len() + 3)
    }
}

/// How many directions a frame of this rank gains at each visit.
fn fresh_directions(rank: usize) -> usize {
    2 + rank / 4
}

/// The orthonormal columns `kept`, and the strongest of `directions` outside their span.
fn enriched(kept: &Matrix, directions: &Core) -> Matrix {
    let mut outside = directions.tall().to_owned();
    linalg::multiply_into(
        outside.as_mut(),
        true,
        kept.as_ref(),
        multiply(kept.transpose(), directions.tall()).as_ref(),
        -1.0,
    );
    let (fresh, _) = compress(outside.as_ref(), 1e-8, fresh_directions(kept.ncols()));
    linalg::qr(faer::concat![[kept, fresh]].as_ref()).0
}
