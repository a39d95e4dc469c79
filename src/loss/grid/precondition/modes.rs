//! The modes of the diagonalised axes, and how strongly each pair of probes couples them.
//!
//! On a periodic axis the modes are the sines and cosines. Elsewhere they diagonalise both a field's mass and
//! its highest derivative together with its conditions on that axis.

use super::{Averaged, Spaces};
use crate::expr::{AxisId, FieldId};
use crate::linalg::{self, Matrix, lanes};
use crate::loss::grid::{Action, Arrays, GridLoss, Nodes};
use std::collections::BTreeMap;

pub struct Modes {
    axes: Vec<Diagonal>,
    /// For each signature, its band on each axis.
    signatures: Vec<Vec<usize>>,
}

/// A probe along one axis, and how its patch reads that axis.
type Key = (FieldId, Action, Reading);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reading {
    Point,
    Nodes,
    Mean,
}

struct Diagonal {
    axis: AxisId,
    /// 2 where an odd derivative couples each sine to its cosine. Then the constant is the second of group 0.
    width: usize,
    groups: usize,
    is_periodic: bool,
    /// For each field, the coefficients of its modes, unless they are the basis's own or it lacks the axis.
    rotations: Vec<Option<Matrix>>,
    /// The weighted values (rows) of the modes (columns).
    values: BTreeMap<Key, Matrix>,
    /// For a pair of probes, the inner products within each group.
    bands: Vec<([Key; 2], Vec<f64>)>,
}

impl Modes {
    pub fn new(loss: &GridLoss, arrays: &Arrays, spaces: &Spaces, patches: &[Averaged], kept: &[AxisId]) -> Self {
        let diagonal = |axis: AxisId| {
            let nodes = &loss.nodes[axis];
            let is_periodic = nodes.basis.pieces[0].is_periodic();
            let rotates = |field: FieldId| !is_periodic && arrays.has(field, axis);
            let rotations: Vec<Option<Matrix>> =
                (0..arrays.fields()).map(|f| rotates(f).then(|| rotation(nodes, spaces, patches, f, axis))).collect();
            let mut values = BTreeMap::new();
            for (patch, probe) in patches.iter().flat_map(|patch| (0..patch.probes.len()).map(move |p| (patch, p))) {
                let key @ (field, action, reading) = patch.key(probe, axis);
                values.entry(key).or_insert_with(|| {
                    let plain = match &rotations[field] {
                        Some(rotation) => nodes.map(action).times(rotation),
                        None if arrays.has(field, axis) => {
                            nodes.map(action).times(&Matrix::identity(nodes.basis.size(), nodes.basis.size()))
                        }
                        None => Matrix::ones(1, 1),
                    };
                    match reading {
                        Reading::Nodes => weighted(nodes, &plain, 1.0),
                        Reading::Mean if plain.nrows() > 1 => nodes.mean(1.0).times(&plain),
                        Reading::Mean | Reading::Point => plain,
                    }
                });
            }
            let couples = |patch: &Averaged| {
                let parities =
                    || (0..patch.probes.len()).filter(|&p| patch.has_mean(p)).map(|p| patch.key(p, axis).1.order % 2);
                parities().min() != parities().max()
            };
            let width = if is_periodic && patches.iter().any(couples) { 2 } else { 1 };
            let groups = values.values().map(Matrix::ncols).max().unwrap_or(1).div_ceil(width);
            Diagonal { axis, width, groups, is_periodic, rotations, values, bands: Vec::new() }
        };
        Self {
            axes: (0..loss.nodes.len()).filter(|axis| !kept.contains(axis)).map(diagonal).collect(),
            signatures: Vec::new(),
        }
    }

    /// The number of separate matrices.
    pub fn groups(&self) -> usize {
        self.axes.iter().map(|diagonal| diagonal.groups).product()
    }

    /// The number of modes in each.
    pub fn components(&self) -> usize {
        self.axes.iter().map(|diagonal| diagonal.width).product()
    }

    pub fn rotation(&self, field: FieldId, axis: AxisId) -> Option<&Matrix> {
        self.axes.iter().find(|diagonal| diagonal.axis == axis)?.rotations[field].as_ref()
    }

    /// Names the coupling of two probes of a patch, unless there is none.
    pub fn signature(&mut self, patch: &Averaged, pair: [usize; 2]) -> Option<usize> {
        if pair[0] != pair[1] && !self.axes.is_empty() && !pair.iter().all(|&probe| patch.has_mean(probe)) {
            return None;
        }
        let band = |diagonal: &mut Diagonal| diagonal.band(pair.map(|probe| patch.key(probe, diagonal.axis)));
        let bands: Vec<usize> = self.axes.iter_mut().map(band).collect::<Option<_>>()?;
        Some(self.signatures.iter().position(|known| *known == bands).unwrap_or_else(|| {
            self.signatures.push(bands);
            self.signatures.len() - 1
        }))
    }

    /// For each signature, the square matrix between the components of a group, for a batch of `L` groups.
    /// Past the last group they are zero.
    pub fn couplings<const L: usize>(&self, batch: usize) -> Vec<[f64; L]> {
        let (components, groups) = (self.components(), self.groups());
        let present: [f64; L] = lanes(|lane| f64::from(batch * L + lane < groups));
        let mut all = vec![present; self.signatures.len() * components * components];
        let (mut groups_before, mut components_before) = (1, 1);
        for (index, Diagonal { width, groups, bands, .. }) in self.axes.iter().enumerate() {
            let starts: [usize; L] = lanes(|lane| (batch * L + lane) / groups_before % groups * width * width);
            for pair in 0..components * components {
                let [row, column] = [pair % components, pair / components].map(|c| c / components_before % width);
                for (signature, couplings) in self.signatures.iter().zip(all.chunks_exact_mut(components * components))
                {
                    let band = &bands[signature[index]].1[row + width * column..];
                    couplings[pair] = lanes(|lane| couplings[pair][lane] * band[starts[lane]]);
                }
            }
            (groups_before, components_before) = (groups_before * groups, components_before * width);
        }
        all
    }

    /// Where a component of a group lies in a field's array of modes, if the field has it.
    pub fn offset(&self, mut group: usize, mut component: usize, shape: &[usize]) -> Option<usize> {
        let mut offset = 0;
        for diagonal in &self.axes {
            let mode = diagonal.mode(group % diagonal.groups, component % diagonal.width, shape[diagonal.axis])?;
            offset += mode * shape[..diagonal.axis].iter().product::<usize>();
            (group, component) = (group / diagonal.groups, component / diagonal.width);
        }
        Some(offset)
    }
}

impl Diagonal {
    fn mode(&self, group: usize, component: usize, count: usize) -> Option<usize> {
        (group * self.width + component + 1).checked_sub(self.width).filter(|&mode| mode < count)
    }

    fn band(&mut self, keys: [Key; 2]) -> Option<usize> {
        let is_odd = keys.iter().all(|key| key.1.at.is_none()) && (keys[0].1.order + keys[1].1.order) % 2 == 1;
        if self.is_periodic && self.width == 1 && is_odd {
            return None;
        }
        Some(self.bands.iter().position(|(known, _)| *known == keys).unwrap_or_else(|| {
            let entry = |index: usize| {
                let (group, components) =
                    (index / self.width.pow(2), [index % self.width, index / self.width % self.width]);
                let column = |side: usize| {
                    let values = &self.values[&keys[side]];
                    self.mode(group, components[side], values.ncols()).map(|mode| values.col_as_slice(mode))
                };
                column(0).zip(column(1)).map_or(0.0, |(first, second)| linalg::dot(first, second))
            };
            self.bands.push((keys, (0..self.groups * self.width.pow(2)).map(entry).collect()));
            self.bands.len() - 1
        }))
    }
}

impl Averaged {
    fn key(&self, probe: usize, axis: AxisId) -> Key {
        let reading = match self.axes.contains(&axis) {
            true if self.integrated.contains(&axis) => Reading::Mean,
            true => Reading::Nodes,
            false => Reading::Point,
        };
        (self.probes[probe].field, self.probes[probe].actions[axis], reading)
    }
}

/// Values at the nodes, or one row for all of them, times the nodes' weights.
fn weighted(nodes: &Nodes, values: &Matrix, scale: f64) -> Matrix {
    Matrix::from_fn(nodes.count(), values.ncols(), |i, k| {
        scale * nodes.roots[i] * values[(i.min(values.nrows() - 1), k)]
    })
}

fn rotation(nodes: &Nodes, spaces: &Spaces, patches: &[Averaged], field: FieldId, axis: AxisId) -> Matrix {
    let space = spaces.of(field, axis);
    let free = space.matrix();
    let derivative = |order: usize| nodes.map(Action { order, at: None }).times(&free);
    let (mut steepest, mut conditions) = (0.0f64, Vec::new());
    for patch in patches {
        let mut row = Matrix::zeros(1, free.ncols());
        for (index, probe) in patch.probes.iter().enumerate().filter(|(_, probe)| probe.field == field) {
            let action = probe.actions[axis];
            let is_plain =
                probe.actions.iter().enumerate().all(|(other, act)| other == axis || *act == Action::default());
            if action.at.is_none() && action.order == space.order() {
                steepest = steepest.max(patch.typical(index).abs());
            } else if is_plain && action.at.is_some() && !patch.axes.contains(&axis) {
                row += faer::Scale(patch.typical(index)) * nodes.map(action).times(&free);
            }
        }
        conditions.extend((row.norm_max() > 0.0).then_some(row));
    }
    let top = weighted(nodes, &derivative(space.order()), steepest);
    let stiffness = Matrix::from_fn(top.nrows() + conditions.len(), free.ncols(), |i, k| match conditions.get(i) {
        Some(row) => row[(0, k)],
        None => top[(i - conditions.len(), k)],
    });
    let rotation = linalg::diagonalize_both(weighted(nodes, &derivative(0), 1.0).as_ref(), stiffness.as_ref());
    linalg::multiply(free.as_ref(), rotation.as_ref())
}
