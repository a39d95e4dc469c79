//! A set of places in memory, for the analyses of a routine.

use super::Buffer;
use std::ops::Range;

/// Disjoint, ascending and not empty.
#[derive(Clone, Default)]
pub struct Ranges(Vec<Range<usize>>);

impl FromIterator<Buffer> for Ranges {
    fn from_iter<I: IntoIterator<Item = Buffer>>(buffers: I) -> Self {
        let mut ranges = Ranges::default();
        buffers.into_iter().for_each(|buffer| ranges.insert(buffer));
        ranges
    }
}

impl Ranges {
    pub fn touches(&self, buffer: Buffer) -> bool {
        !self.overlapping(buffer).is_empty()
    }

    pub fn insert(&mut self, buffer: Buffer) {
        self.remove(buffer);
        if buffer.size() > 0 {
            self.0.insert(self.overlapping(buffer).start, buffer.range());
        }
    }

    pub fn remove(&mut self, buffer: Buffer) {
        let (found, cut) = (self.overlapping(buffer), buffer.range());
        if !found.is_empty() {
            let ends = [self.0[found.start].start..cut.start, cut.end..self.0[found.end - 1].end];
            self.0.splice(found, ends.into_iter().filter(|end| !end.is_empty()));
        }
    }

    /// The parts of `buffer` that are not in the set.
    pub fn gaps(&self, buffer: Buffer) -> Vec<Buffer> {
        let found = &self.0[self.overlapping(buffer)];
        let starts = [buffer.range().start].into_iter().chain(found.iter().map(|range| range.end));
        let ends = found.iter().map(|range| range.start).chain([buffer.range().end]);
        starts.zip(ends).filter(|(start, end)| start < end).map(|(start, end)| buffer.at(start..end)).collect()
    }

    fn overlapping(&self, buffer: Buffer) -> Range<usize> {
        let Range { start, end } = buffer.range();
        let first = self.0.partition_point(|range| range.end <= start);
        first..if start == end { first } else { self.0.partition_point(|range| range.start < end) }
    }
}
