//! The norms of two fields and of their difference where one is packed, block by block.
//!
//! Along an axis on which both are periodic series, Parseval's identity needs only the coefficients. Along the others
//! a block is whole, and is taken to the nodes of a rule.

use crate::basis::{AxisMap, Basis, Rule};
use crate::expr::FieldId;
use crate::linalg;
use crate::model::State;
use crate::tensor::{Array, Lines, Tensor};
use crate::threads;
use std::f64::consts::SQRT_2;
use std::ops::Range;
use std::sync::Arc;

/// A block has at least so many entries, so that a matrix product on it runs at full speed.
const LEAST_BLOCK: usize = 1024;

/// Whether both are one periodic series over this range.
pub fn are_waves(bases: [&Basis; 2], range: (f64, f64)) -> bool {
    bases.iter().all(|it| matches!(it.pieces[..], [piece] if piece.is_periodic() && (piece.low, piece.high) == range))
}

struct Side<'a> {
    lines: Lines<'a>,
    /// To the values at the nodes times the roots of their weights. `None` for waves.
    maps: Vec<Option<AxisMap>>,
}

/// The root mean squares over `ranges`. The rules are for the mean over those.
pub fn pair_norms(states: [&State; 2], field: FieldId, ranges: &[(f64, f64)], rules: &[Rule]) -> [f64; 3] {
    let bases = |axis: usize| states.map(|state| &state.bases[axis]);
    let is_wave: Vec<bool> = (0..ranges.len()).map(|axis| are_waves(bases(axis), ranges[axis])).collect();
    let states = &states[..if std::ptr::eq(states[0], states[1]) { 1 } else { 2 }];
    let plain = |tensor: &Tensor| match tensor {
        Tensor::Packed(_) => Array::zeros(Vec::new()),
        _ => Array { sizes: tensor.sizes(), values: tensor.to_dense() },
    };
    let plain: Vec<Array> = states.iter().map(|state| plain(&state.fields[field])).collect();
    let sides = states.iter().zip(&plain).map(|(state, plain)| Side {
        lines: if let Tensor::Packed(packed) = &state.fields[field] { packed.lines() } else { plain.lines() },
        maps: (0..rules.len())
            .map(|axis| (!is_wave[axis]).then(|| weighted(&state.bases[axis], &rules[axis])))
            .collect(),
    });
    let sides: Vec<Side> = sides.collect();

    let sizes: Vec<usize> = (0..rules.len()).map(|axis| bases(axis).map(Basis::size)).map(|[a, b]| a.max(b)).collect();
    let cost = 100.0 * sizes.iter().product::<usize>() as f64;
    let norms = threads::map(blocks(&sizes, &is_wave), cost, |mut block| {
        if is_wave[0] {
            block[0].end = sides.iter().map(|side| side.lines.reach(&block)).max().unwrap_or(0);
        }
        if block[0].is_empty() {
            return [0.0; 3];
        }
        let mut first = sides[0].orthonormal(&block);
        let size = linalg::norm(&first);
        let Some(second) = sides.get(1).map(|side| side.orthonormal(&block)) else { return [size, size, 0.0] };
        linalg::add_scaled(&mut first, -1.0, &second);
        [size, linalg::norm(&second), linalg::norm(&first)]
    });
    let waves = is_wave.iter().filter(|&&is_wave| is_wave).count();
    [0, 1, 2].map(|which| norms.iter().fold(0.0_f64, |all, it| all.hypot(it[which])) / SQRT_2.powi(waves as i32))
}

/// Ranges that tile an array. Only the waves after the first axis are cut.
fn blocks(sizes: &[usize], is_wave: &[bool]) -> Vec<Vec<Range<usize>>> {
    let is_cut = |axis: usize| axis > 0 && is_wave[axis];
    let mut entries: usize = (0..sizes.len()).filter(|&axis| !is_cut(axis)).map(|axis| sizes[axis]).product();
    sizes.iter().enumerate().fold(vec![Vec::new()], |blocks, (axis, &size)| {
        let step = if is_cut(axis) { LEAST_BLOCK.div_ceil(entries).min(size) } else { size };
        entries *= if is_cut(axis) { step } else { 1 };
        let runs = (0..size).step_by(step).map(|start| start..size.min(start + step));
        runs.flat_map(|run| blocks.iter().map(move |block| [&block[..], std::slice::from_ref(&run)].concat())).collect()
    })
}

fn weighted(basis: &Basis, rule: &Rule) -> AxisMap {
    AxisMap::diagonal(basis.pieces.iter().enumerate().map(|(index, piece)| {
        let [first, end] = [index, index + 1].map(|index| rule.nodes.partition_point(|&x| basis.locate(x) < index));
        let local: Vec<f64> = rule.nodes[first..end].iter().map(|&x| piece.local(x)).collect();
        let roots: Vec<f64> = rule.weights[first..end].iter().map(|weight| weight.sqrt()).collect();
        (Arc::new(linalg::scale_rows(&roots, &piece.values(&local, 0))), 1.0)
    }))
}

impl Side<'_> {
    /// A block in functions that are orthonormal for the mean, times `√2` for each axis of waves.
    fn orthonormal(&self, block: &[Range<usize>]) -> Vec<f64> {
        let own = |axis: usize| self.maps[axis].as_ref().map_or(block[axis].clone(), |map| 0..map.columns());
        let mut part = self.lines.part(&Vec::from_iter((0..block.len()).map(own)));
        for axis in (0..block.len()).filter(|&axis| self.maps[axis].is_none() && block[axis].start == 0) {
            let stride = part.stride(axis);
            let constants = part.values.chunks_mut(stride * part.sizes[axis]).flat_map(|run| &mut run[..stride]);
            constants.for_each(|constant| *constant *= SQRT_2);
        }
        let Array { mut sizes, values } = part;
        let maps = self.maps.iter().enumerate().filter_map(|(axis, map)| Some((axis, map.as_ref()?)));
        maps.fold(values, |values, (axis, map)| map.along(axis, &mut sizes, &values))
    }
}
