//! Incompressible flow between walls, in the eigenfunctions of the Galerkin Stokes operator.
//!
//! The pressure has two functions fewer than the velocity across each wall (Maday and Patera's `P_N`–`P_(N−2)`). The
//! divergence couples the modes of one periodic frequency and one parity; each such block is diagonalised densely.

use super::reduce::Reduction;
use crate::form::stepped::exponential::mesh::{Line, Mesh};
use crate::form::stepped::exponential::split::{Flow, Split};
use crate::linalg::{self, Matrix, View, ViewMut};
use crate::threads;
use num_complex::Complex64;
use std::collections::BTreeMap;
use std::sync::Arc;

/// A larger block would take minutes to diagonalise.
const LARGEST_BLOCK: usize = 4000;
/// An entry under this share of its matrix's largest is a zero of parity.
const VANISHING: f64 = 1e-9;

/// The dense matrices of a block. Frequencies that differ only in sign share them.
struct Factors {
    /// Orthonormal velocities (columns) with no divergence, and their eigenvalues.
    modes: Matrix,
    eigenvalues: Vec<f64>,
    /// The pseudoinverse of the divergence, transposed: by pressure (rows) and velocity.
    inverse: Matrix,
}

struct Block {
    /// The entries of the state, each with the factor that makes its divergence real. The first hold the modes.
    velocity: Vec<(usize, Complex64)>,
    pressure: Vec<usize>,
    factors: Arc<Factors>,
}

pub struct Stokes {
    blocks: Vec<Block>,
    /// Whether the modes are complex.
    parts: usize,
    cost: f64,
}

/// Modes across the walls, as offsets in an array, that the divergence couples.
#[derive(Default)]
struct Class {
    /// Each with its component.
    velocity: Vec<(usize, [usize; 3])>,
    pressure: Vec<[usize; 3]>,
}

impl Stokes {
    /// `None` if a block is too large, or the viscous terms are not real and stable.
    pub fn new(
        split: &Split,
        flow: &Flow,
        mesh: &Mesh,
        reduction: &Reduction,
        stopped: &(dyn Fn() -> bool + Sync),
    ) -> Option<Self> {
        let ends = |variable: usize| &split.variables[variable].ends;
        let across = |line: &Line, &(axis, variable, _): &(usize, usize, f64)| {
            let (tests, own) = (line.modes(ends(flow.pressure)), line.modes(ends(variable)));
            tests.projection(&line.piece, own, &line.piece, usize::from(axis == line.axis))
        };
        let walls = || mesh.lines.iter().enumerate().filter(|(_, line)| !line.is_periodic());
        let matrices: Vec<Vec<(usize, Matrix)>> =
            flow.velocity.iter().map(|it| walls().map(|(place, line)| (place, across(line, it))).collect()).collect();
        let classes = classes(split, flow, mesh, &matrices);
        classes.iter().all(|class| class.velocity.len() <= LARGEST_BLOCK).then_some(())?;

        let offset =
            |index: [usize; 3]| (0..mesh.lines.len()).map(|line| index[line] * mesh.stride(line)).sum::<usize>();
        let is_frequency =
            |index: &[usize; 3]| walls().all(|(place, _)| index[place] == 0) && mesh.holds(*index, ends(flow.pressure));
        let mut waves = BTreeMap::<Vec<usize>, Vec<[usize; 3]>>::new();
        for index in mesh.indices().filter(is_frequency) {
            waves
                .entry(mesh.lines.iter().zip(index).map(|(line, it)| line.frequency(it).unsigned_abs()).collect())
                .or_default()
                .push(index);
        }
        let place = |component: usize| {
            mesh.lines.iter().position(|line| line.axis == flow.velocity[component].0).expect("it is an axis")
        };
        let blocks_of = |((sizes, indices), class): ((&Vec<usize>, &Vec<[usize; 3]>), &Class)| {
            (!stopped()).then_some(())?;
            // The constant pressure has no gradient.
            let is_kept = |it: &&[usize; 3]| **it != [0; 3] || sizes.iter().any(|&size| size > 0);
            let pressure: Vec<[usize; 3]> = class.pressure.iter().filter(is_kept).copied().collect();
            let entry = |row: usize, column: usize| {
                let (component, own) = class.velocity[row];
                let line = &mesh.lines[place(component)];
                let wave = if line.is_periodic() { line.piece.symbol(sizes[place(component)], 1).im } else { 1.0 };
                let factors =
                    matrices[component].iter().map(|(place, matrix)| matrix[(pressure[column][*place], own[*place])]);
                wave * flow.velocity[component].2 * factors.product::<f64>()
            };
            let eigenvalue = |&(component, own): &(usize, [usize; 3])| {
                let value = reduction.eigenvalues[flow.velocity[component].1].at(offset(indices[0]) + offset(own));
                (value.im == 0.0 && value.re <= 0.0).then_some(value.re)
            };
            let viscous: Vec<f64> = class.velocity.iter().map(eigenvalue).collect::<Option<_>>()?;
            let factors = Arc::new(Factors::new(Matrix::from_fn(viscous.len(), pressure.len(), entry), &viscous)?);
            let block = |&index: &[usize; 3]| {
                let entry = |&(component, own): &(usize, [usize; 3])| {
                    let (line, variable) = (&mesh.lines[place(component)], flow.velocity[component].1);
                    let sign = if line.is_periodic() { line.frequency(index[place(component)]).signum() } else { 0 };
                    let phase = if sign == 0 { Complex64::ONE } else { Complex64::I * sign as f64 };
                    (variable * mesh.size + offset(index) + offset(own), phase)
                };
                let pressure = pressure.iter().map(|&own| offset(index) + offset(own)).collect();
                Block { velocity: class.velocity.iter().map(entry).collect(), pressure, factors: factors.clone() }
            };
            Some(indices.iter().map(block).collect::<Vec<_>>())
        };
        let squares = |power: i32| {
            classes.iter().map(|class| (class.velocity.len() as f64).powi(power)).sum::<f64>() * waves.len() as f64
        };
        let tasks = waves.iter().flat_map(|wave| classes.iter().map(move |class| (wave, class)));
        let blocks: Vec<Vec<Block>> =
            threads::map(tasks, 10.0 * squares(3), blocks_of).into_iter().collect::<Option<_>>()?;
        let parts = 1 + usize::from(mesh.lines[0].is_periodic());
        Some(Self { blocks: blocks.into_iter().flatten().collect(), parts, cost: 10.0 * squares(2) })
    }

    /// Puts each mode's eigenvalue in its place in a state.
    pub fn write_eigenvalues(&self, all: &mut [Complex64]) {
        for Block { velocity, factors, .. } in &self.blocks {
            let padded = factors.eigenvalues.iter().chain(std::iter::repeat(&0.0));
            velocity.iter().zip(padded).for_each(|((entry, _), value)| all[*entry] = value.into());
        }
    }

    /// Replaces the modes in a state by the velocities that they add up to.
    pub fn expand(&self, state: &mut [Complex64]) {
        let found = self.times(|it| it.modes.as_ref(), |block, place| state[block.velocity[place].0]);
        for (block, values) in self.blocks.iter().zip(found) {
            block.velocity.iter().zip(values).for_each(|((entry, phase), value)| state[*entry] = phase.conj() * value);
        }
    }

    /// Replaces the velocities in a state by the modes of their part that has no divergence.
    pub fn project(&self, state: &mut [Complex64]) {
        let found = self.times(|it| it.modes.transpose(), |block, place| block.turned(state, place));
        for (block, values) in self.blocks.iter().zip(found) {
            let padded = values.into_iter().chain(std::iter::repeat(Complex64::ZERO));
            block.velocity.iter().zip(padded).for_each(|((entry, _), value)| state[*entry] = value);
        }
    }

    /// Takes away from the velocities the least ones that have this divergence.
    pub fn subtract(&self, divergence: &[Complex64], state: &mut [Complex64]) {
        let found = self.times(|it| it.inverse.transpose(), |block, place| divergence[block.pressure[place]]);
        for (block, values) in self.blocks.iter().zip(found) {
            block.velocity.iter().zip(values).for_each(|((entry, phase), value)| state[*entry] -= phase.conj() * value);
        }
    }

    /// Writes the function whose gradient, times `push`, takes the divergence out of these accelerations.
    pub fn pressure(&self, accelerations: &[Complex64], push: f64, pressure: &mut [Complex64]) {
        let found = self.times(|it| it.inverse.as_ref(), |block, place| block.turned(accelerations, place));
        for (block, values) in self.blocks.iter().zip(found) {
            block.pressure.iter().zip(values).for_each(|(entry, value)| pressure[*entry] = value / push);
        }
    }

    /// For each block, one of its matrices times a vector.
    fn times(
        &self,
        matrix: impl Fn(&Factors) -> View + Sync,
        entry: impl Fn(&Block, usize) -> Complex64 + Sync,
    ) -> Vec<Vec<Complex64>> {
        threads::map(&self.blocks, self.cost, |block| {
            let matrix = matrix(&block.factors);
            let given: Vec<Complex64> = (0..matrix.ncols()).map(|place| entry(block, place)).collect();
            let mut found = vec![Complex64::ZERO; matrix.nrows()];
            for part in 0..self.parts {
                let (given, mut own) =
                    (Vec::from_iter(given.iter().map(|it| [it.re, it.im][part])), vec![0.0; found.len()]);
                let out = ViewMut::from_column_major_slice_mut(&mut own, matrix.nrows(), 1);
                linalg::multiply_into(out, false, matrix, linalg::column(&given), 1.0);
                found.iter_mut().zip(own).for_each(|(found, value)| *[&mut found.re, &mut found.im][part] = value);
            }
            found
        })
    }
}

impl Block {
    fn turned(&self, state: &[Complex64], place: usize) -> Complex64 {
        self.velocity[place].1 * state[self.velocity[place].0]
    }
}

impl Factors {
    /// From the transpose of the divergence, and the diagonal of the viscous terms.
    fn new(gradients: Matrix, viscous: &[f64]) -> Option<Self> {
        let (range, kernel, triangle) = linalg::complement(gradients.as_ref());
        let stiffness = linalg::multiply(kernel.transpose(), linalg::scale_rows(viscous, &kernel).as_ref());
        let (eigenvalues, rotation) = linalg::symmetric_eigen(stiffness.as_ref())?;
        let mut inverse = range.transpose().to_owned();
        triangle.solve_upper_triangular_in_place(inverse.as_mut());
        inverse.is_all_finite().then(|| Self {
            modes: linalg::multiply(kernel.as_ref(), rotation.as_ref()),
            eigenvalues,
            inverse,
        })
    }
}

/// Sorts the modes by their parity across each wall whose conditions are symmetric. `matrices` are, for each component
/// and wall, its factor of the divergence.
fn classes(split: &Split, flow: &Flow, mesh: &Mesh, matrices: &[Vec<(usize, Matrix)>]) -> Vec<Class> {
    // The parity of the pressures that a mode meets, if they have only one.
    let parity = |matrix: &Matrix, mode: usize| {
        let size = |parity: usize| {
            (parity..matrix.nrows()).step_by(2).map(|row| matrix[(row, mode)].abs()).fold(0.0, f64::max)
        };
        let [even, odd] = [0, 1].map(size);
        (even.min(odd) <= VANISHING * even.max(odd)).then_some(usize::from(odd > even))
    };
    let parities = |(_, matrix): &(usize, Matrix)| {
        (0..matrix.ncols()).map(|mode| parity(matrix, mode)).collect::<Option<Vec<_>>>()
    };
    let parities: Vec<Vec<Option<Vec<usize>>>> =
        matrices.iter().map(|own| own.iter().map(parities).collect()).collect();
    let walls: Vec<(usize, usize)> = matrices[0].iter().map(|it| it.0).enumerate().collect();
    let symmetric: Vec<_> = walls.iter().filter(|(wall, _)| parities.iter().all(|own| own[*wall].is_some())).collect();
    let mut classes = BTreeMap::<Vec<usize>, Class>::new();
    for index in
        mesh.indices().filter(|index| mesh.lines.iter().zip(index).all(|(line, &it)| it == 0 || !line.is_periodic()))
    {
        let holds = |variable: usize| mesh.holds(index, &split.variables[variable].ends);
        if holds(flow.pressure) {
            classes
                .entry(symmetric.iter().map(|(_, place)| index[*place] % 2).collect())
                .or_default()
                .pressure
                .push(index);
        }
        for (component, own) in parities.iter().enumerate().filter(|(component, _)| holds(flow.velocity[*component].1))
        {
            let key = symmetric.iter().filter_map(|(wall, place)| Some(own[*wall].as_ref()?[index[*place]])).collect();
            classes.entry(key).or_default().velocity.push((component, index));
        }
    }
    classes.into_values().collect()
}
