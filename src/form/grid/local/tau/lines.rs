//! The coefficient arrays as one vector for each node of the parameters: a *line* along the differentiated axis.

use crate::basis::{AxisMap, Piece};
use crate::expr::{AxisId, FieldId};
use crate::linalg::Matrix;
use crate::loss::grid::Arrays;
use std::ops::Range;
use std::sync::Arc;

pub struct Lines {
    pub count: usize,
    /// A line's unknowns in each piece, field after field; and last, any fields that lack the axis.
    pub blocks: Vec<Range<usize>>,
    /// Each unknown's field, and its place among that field's coefficients along the axis.
    pub unknowns: Vec<(FieldId, usize)>,
    /// Each field's place among those that have the axis, or among those that lack it.
    pub ranks: Vec<usize>,
    axis: AxisId,
    /// The number of nodes of the axes before that one.
    inner: usize,
    /// Each field's place in the arrays, and its shape.
    fields: Vec<(Range<usize>, Vec<usize>)>,
    /// For each parameter, from coefficients to nodes and back.
    maps: Vec<(AxisId, [AxisMap; 2])>,
}

impl Lines {
    pub fn new(arrays: &Arrays, axis: AxisId) -> Self {
        let (functions, numbers): (Vec<FieldId>, Vec<FieldId>) =
            (0..arrays.fields()).partition(|&field| arrays.has(field, axis));
        let mut ranks = vec![0; arrays.fields()];
        functions.iter().enumerate().chain(numbers.iter().enumerate()).for_each(|(rank, &field)| ranks[field] = rank);
        let (mut blocks, mut unknowns) = (Vec::new(), Vec::new());
        let pieces = arrays.bases[axis].spans().map(|(_, span)| (&functions, span));
        for (fields, span) in pieces.chain([(&numbers, 0..1)]).filter(|(fields, _)| !fields.is_empty()) {
            blocks.push(unknowns.len()..unknowns.len() + fields.len() * span.len());
            unknowns.extend(fields.iter().flat_map(|&field| span.clone().map(move |k| (field, k))));
        }
        let maps = |other: AxisId| {
            let inverse = |piece: &Piece| {
                (Arc::new(piece.interpolate(Matrix::identity(piece.size(), piece.size()).as_ref())), 1.0)
            };
            let basis = &arrays.bases[other];
            let to_nodes = AxisMap::at_nodes(basis, |piece| 2 * piece.degree, 0);
            (other, [to_nodes, AxisMap::diagonal(basis.pieces.iter().map(inverse))])
        };
        let nodes = |axes: Range<usize>| axes.map(|other| arrays.bases[other].size()).product::<usize>();
        Self {
            count: nodes(0..axis) * nodes(axis + 1..arrays.bases.len()),
            blocks,
            unknowns,
            ranks,
            axis,
            inner: nodes(0..axis),
            fields: (0..arrays.fields()).map(|field| (arrays.range(field), arrays.shape(field))).collect(),
            maps: (0..arrays.bases.len()).filter(|&other| other != axis).map(maps).collect(),
        }
    }

    /// Where entry `k` of a line is, in an array with this length along the axis.
    fn index(&self, line: usize, k: usize, length: usize) -> usize {
        line % self.inner + self.inner * (k + length * (line / self.inner))
    }

    /// Some entries of one line of an array over the nodes. A single value stands for all.
    pub fn part(&self, values: &[f64], line: usize, entries: Range<usize>) -> Vec<f64> {
        let entry =
            |k| if let [only] = values { *only } else { values[self.index(line, k, values.len() / self.count)] };
        entries.map(entry).collect()
    }

    /// Where each unknown of a line is in the arrays.
    fn places(&self, line: usize) -> impl Iterator<Item = usize> {
        self.unknowns.iter().map(move |&(field, k)| {
            let (range, shape) = &self.fields[field];
            range.start + self.index(line, k, shape[self.axis])
        })
    }

    fn mapped(&self, mut values: Vec<f64>, is_inverse: bool, is_transposed: bool) -> Vec<f64> {
        for (other, maps) in &self.maps {
            let source = values.clone();
            for (range, shape) in &self.fields {
                let (inner, out) = (shape[..*other].iter().product(), &mut values[range.clone()]);
                maps[usize::from(is_inverse)].apply(inner, &source[range.clone()], out, is_transposed, false);
            }
        }
        values
    }

    /// The lines of some coefficients; or of a gradient by them, which maps as their inverse's transpose.
    pub fn split(&self, values: &[f64], is_gradient: bool) -> Vec<Vec<f64>> {
        let values = self.mapped(values.to_vec(), is_gradient, is_gradient);
        (0..self.count).map(|line| self.places(line).map(|place| values[place]).collect()).collect()
    }

    /// The coefficients that have these lines.
    pub fn merge(&self, lines: &[Vec<f64>]) -> Vec<f64> {
        let mut values = vec![0.0; self.count * self.unknowns.len()];
        for (line, entries) in lines.iter().enumerate() {
            self.places(line).zip(entries).for_each(|(place, entry)| values[place] = *entry);
        }
        self.mapped(values, true, false)
    }
}
