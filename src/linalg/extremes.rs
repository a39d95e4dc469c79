//! The largest and the least item of an iterator.

/// The item of an iterator with the largest or the least score. Each score is computed once.
pub trait Extremes: Iterator + Sized {
    /// Of equals, the last.
    fn argmax(self, mut score: impl FnMut(&Self::Item) -> f64) -> Option<Self::Item> {
        self.map(|item| (score(&item), item)).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, item)| item)
    }

    /// Of equals, the first.
    fn argmin(self, mut score: impl FnMut(&Self::Item) -> f64) -> Option<Self::Item> {
        self.map(|item| (score(&item), item)).min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, item)| item)
    }
}

impl<I: Iterator> Extremes for I {}
