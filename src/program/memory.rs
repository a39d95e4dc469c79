//! Numbered buffers in one block of memory, which any number of routines may share.

use std::ops::{Index, IndexMut, Range};

/// Buffers start at multiples of this many numbers: one vector register of faer's.
const ALIGNMENT: usize = 4;

/// One of a [`Layout`]'s buffers, or a part of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Buffer {
    pub(super) id: usize,
    /// Where the whole buffer starts and ends in memory.
    pub(super) whole: (usize, usize),
    start: usize,
    end: usize,
}

impl Buffer {
    pub fn size(self) -> usize {
        self.end - self.start
    }

    pub fn part(self, range: Range<usize>) -> Buffer {
        assert!(range.start <= range.end && range.end <= self.size(), "{range:?} is not within {self}");
        Buffer { start: self.start + range.start, end: self.start + range.end, ..self }
    }

    /// Its place in memory.
    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }

    pub fn overlaps(self, other: Buffer) -> bool {
        self.start.max(other.start) < self.end.min(other.end)
    }

    /// The part of the same whole buffer that lies at `range` in memory.
    pub(super) fn at(self, range: Range<usize>) -> Buffer {
        Buffer { start: range.start, end: range.end, ..self }
    }
}

/// Hands out buffers. Make the [`Memory`] after the last one.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    count: usize,
    size: usize,
}

impl Layout {
    pub fn buffer(&mut self, size: usize) -> Buffer {
        // Long buffers a whole number of pages apart would compete for the same few cache lines.
        let start = self.size.next_multiple_of(ALIGNMENT) + if size >= 512 { 3 * ALIGNMENT } else { 0 };
        (self.count, self.size) = (self.count + 1, start + size);
        Buffer { id: self.count - 1, whole: (start, self.size), start, end: self.size }
    }

    /// How many numbers the buffers hold in all.
    pub fn size(&self) -> usize {
        self.size
    }
}

/// The contents of a layout's buffers, zero at first. Index it with a [`Buffer`].
#[derive(Clone, Debug, Default)]
pub struct Memory {
    pub(crate) values: Vec<f64>,
    pub(crate) runs: usize,
}

impl Memory {
    pub fn new(layout: &Layout) -> Memory {
        Memory { values: vec![0.0; layout.size], runs: 0 }
    }

    pub fn copy(&mut self, source: Buffer, target: Buffer) {
        self.values.copy_within(source.range(), target.start);
    }

    /// How many compiled routines have run on it.
    pub fn runs(&self) -> usize {
        self.runs
    }
}

impl Index<Buffer> for Memory {
    type Output = [f64];

    fn index(&self, buffer: Buffer) -> &[f64] {
        &self.values[buffer.range()]
    }
}

impl IndexMut<Buffer> for Memory {
    fn index_mut(&mut self, buffer: Buffer) -> &mut [f64] {
        &mut self.values[buffer.range()]
    }
}
