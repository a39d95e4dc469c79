//! The way from one field's coefficients to the variables of the preconditioner's matrices, and back.

use super::{Cells, Modes};
use crate::basis::AxisMap;
use crate::expr::FieldId;
use std::ops::Range;
use std::sync::Arc;

pub struct Transform {
    /// The field's place among all coefficients.
    range: Range<usize>,
    /// Each map takes shapes or modes to coefficients. With it are its stride and the array that it reads.
    maps: Vec<(AxisMap, usize, Vec<f64>)>,
    /// For each entry of the array of shapes and modes, its variable. Neighbouring pieces share some.
    variables: Vec<u32>,
}

impl Transform {
    /// The variables of `lanes` groups of modes are interleaved.
    pub fn new(field: FieldId, cells: &Cells, modes: &Modes, lanes: usize) -> Self {
        let (mut shape, mut maps) = (cells.arrays.shape(field), Vec::new());
        for axis in (0..shape.len()).filter(|&axis| cells.arrays.has(field, axis)) {
            let space = cells.spaces.of(field, axis);
            let map = match modes.rotation(field, axis) {
                _ if space.basis.pieces[0].is_periodic() => continue,
                Some(rotation) => rotation.clone().into(),
                None => AxisMap::diagonal((0..space.basis.pieces.len()).map(|p| (Arc::new(space.shapes(p)), 1.0))),
            };
            shape[axis] = map.columns();
            maps.push((map, shape[..axis].iter().product(), vec![0.0; shape.iter().product()]));
        }
        let (places, mut variables) = (cells.places(field, &shape), vec![0; shape.iter().product()]);
        for (group, component) in (0..modes.groups()).flat_map(|g| (0..modes.components()).map(move |c| (g, c))) {
            let Some(offset) = modes.offset(group, component, &shape) else { continue };
            let start = (group / lanes * cells.size() + component) * lanes + group % lanes;
            places.iter().for_each(|(place, first)| variables[offset + place] = (start + first * lanes) as u32);
        }
        Self { range: cells.arrays.range(field), maps, variables }
    }

    /// Adds the field's part of a gradient by coefficients to one by variables.
    pub fn gather(&mut self, gradient: &[f64], variables: &mut [f64]) {
        let mut source = &gradient[self.range.clone()];
        for (map, inner, target) in &mut self.maps {
            map.apply(*inner, source, target, true, false);
            source = target;
        }
        self.variables.iter().zip(source).for_each(|(&variable, value)| variables[variable as usize] += value);
    }

    /// Writes the field's coefficients.
    pub fn scatter(&mut self, variables: &[f64], coefficients: &mut [f64]) {
        let (mut maps, target) = (&mut self.maps[..], &mut coefficients[self.range.clone()]);
        let first = maps.last_mut().map_or(&mut *target, |last| &mut last.2);
        first.iter_mut().zip(&self.variables).for_each(|(value, &variable)| *value = variables[variable as usize]);
        while let Some(((map, inner, source), rest)) = maps.split_last_mut() {
            map.apply(*inner, source, rest.last_mut().map_or(&mut *target, |next| &mut next.2), false, false);
            maps = rest;
        }
    }
}
