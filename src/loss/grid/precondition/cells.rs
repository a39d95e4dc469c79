//! The variables over the kept axes, and the elements that couple them.

use super::Spaces;
use crate::expr::{AxisId, FieldId};
use crate::loss::grid::Arrays;
use crate::optimize::frontal::Element;

/// One field on one cell: a piece of each kept axis, and 0 for an axis that the field lacks.
pub type Part = (FieldId, Vec<usize>);

pub struct Cells<'a> {
    pub arrays: &'a Arrays,
    pub spaces: &'a Spaces,
    pub kept: &'a [AxisId],
    /// How many modes share each variable of the kept axes.
    components: usize,
    /// Each field's first variable, and the end of the last field's.
    starts: Vec<usize>,
    /// The place and the parts of each element: first every cell, then those that link cells.
    elements: Vec<(Vec<usize>, Vec<Part>)>,
}

/// Every combination of one index below each count, the first fastest.
pub fn combinations(counts: impl IntoIterator<Item = usize>) -> Vec<Vec<usize>> {
    counts.into_iter().fold(vec![Vec::new()], |inner, count| {
        (0..count).flat_map(|index| inner.iter().map(move |start| [start, &[index][..]].concat())).collect()
    })
}

impl<'a> Cells<'a> {
    pub fn new(arrays: &'a Arrays, spaces: &'a Spaces, kept: &'a [AxisId], components: usize) -> Self {
        let mut starts = vec![0];
        for field in 0..arrays.fields() {
            let sizes = kept.iter().filter(|&&axis| arrays.has(field, axis)).map(|&axis| spaces.of(field, axis).size());
            starts.push(starts[field] + components * sizes.product::<usize>());
        }
        let element = |cell: Vec<usize>| {
            let own =
                |field| kept.iter().zip(&cell).map(|(&axis, &p)| if arrays.has(field, axis) { p } else { 0 }).collect();
            let parts = (0..arrays.fields()).map(|field| (field, own(field))).collect();
            (cell, parts)
        };
        let cells = combinations(kept.iter().map(|&axis| arrays.bases[axis].pieces.len()));
        Self { arrays, spaces, kept, components, starts, elements: cells.into_iter().map(element).collect() }
    }

    pub fn size(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    /// An element that has all these parts, and where each one's variables start in it.
    pub fn holding(&mut self, parts: &[Part]) -> (usize, Vec<usize>) {
        let highest = |direction: usize| parts.iter().map(|(_, cell)| cell[direction]).max().unwrap_or(0);
        let place: Vec<usize> = (0..self.kept.len()).map(highest).collect();
        let counts = self.kept.iter().map(|&axis| self.arrays.bases[axis].pieces.len());
        let mut element = place.iter().zip(counts).rev().fold(0, |index, (piece, count)| index * count + piece);
        if !parts.iter().all(|part| self.elements[element].1.contains(part)) {
            let mut distinct = parts.to_vec();
            distinct.sort();
            distinct.dedup();
            element = self.elements.len();
            self.elements.push((place, distinct));
        }
        let own = &self.elements[element].1;
        let size = |(field, cell): &Part| {
            let axes = self.kept.iter().zip(cell).filter(|(axis, _)| self.arrays.has(*field, **axis));
            self.components
                * axes.map(|(&axis, &piece)| self.arrays.bases[axis].pieces[piece].size()).product::<usize>()
        };
        (element, parts.iter().map(|part| own.iter().take_while(|other| *other != part).map(size).sum()).collect())
    }

    /// Within a part, one component's shapes follow another's.
    pub fn elements(&self) -> Vec<Element> {
        let of_part = |(field, cell): &Part| {
            let firsts = self.walk(*field, |direction, axis| {
                self.spaces.of(*field, axis).variables(cell[direction]).iter().map(|&variable| (0, variable)).collect()
            });
            let of_component = |component| firsts.iter().map(move |(_, first)| first + component);
            (0..self.components).flat_map(of_component).collect::<Vec<usize>>()
        };
        let element = |(place, parts): &(Vec<usize>, Vec<Part>)| Element {
            variables: parts.iter().flat_map(of_part).collect(),
            place: place.clone(),
        };
        self.elements.iter().map(element).collect()
    }

    /// For every shape of the kept axes, its offset in the field's array of this shape, and its first variable.
    pub fn places(&self, field: FieldId, shape: &[usize]) -> Vec<(usize, usize)> {
        self.walk(field, |_, axis| {
            let (space, stride) = (self.spaces.of(field, axis), shape[..axis].iter().product::<usize>());
            let variables = (0..space.basis.pieces.len()).flat_map(|piece| space.variables(piece));
            variables.enumerate().map(|(index, &variable)| (index * stride, variable)).collect()
        })
    }

    /// Combines each kept axis's pairs of an offset and a variable of its space.
    fn walk(&self, field: FieldId, along: impl Fn(usize, AxisId) -> Vec<(usize, usize)>) -> Vec<(usize, usize)> {
        let (mut all, mut stride) = (vec![(0, self.starts[field])], self.components);
        for (direction, &axis) in self.kept.iter().enumerate().filter(|(_, axis)| self.arrays.has(field, **axis)) {
            let moved =
                |(offset, variable): (usize, usize)| all.iter().map(move |(o, v)| (o + offset, v + stride * variable));
            all = along(direction, axis).into_iter().flat_map(moved).collect();
            stride *= self.spaces.of(field, axis).size();
        }
        all
    }
}
