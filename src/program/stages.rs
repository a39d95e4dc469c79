//! Which steps of a routine may run side by side.

use super::{Buffer, Routine, Step};
use std::collections::HashMap;

/// A map waits for memory, so each of its operations takes about as long as this many in a matrix product.
const MAP_SLOWNESS: usize = 16;

/// Steps of which none writes what another reads or writes.
#[derive(Default)]
pub struct Stage {
    pub steps: Vec<usize>,
    /// In operations of a matrix product.
    pub cost: usize,
}

impl Routine {
    /// Each step in the earliest stage that follows all it depends on. Running the stages in turn gives the same
    /// bits as running the steps in turn.
    pub fn stages(&self) -> Vec<Stage> {
        let mut stages: Vec<Stage> = Vec::new();
        // By whole buffer: each part that was used, whether it was written, and in which stage.
        let mut uses = HashMap::<usize, Vec<(Buffer, bool, usize)>>::new();
        for (index, step) in self.steps().iter().enumerate() {
            let writes = step.writes().into_iter().map(|(target, _)| (target, true));
            let own: Vec<(Buffer, bool)> = writes.chain(step.reads().into_iter().map(|it| (it, false))).collect();
            let conflicts = own.iter().flat_map(|&(buffer, writes)| {
                let earlier = uses.get(&buffer.id).into_iter().flatten();
                earlier.filter(move |(other, wrote, _)| (writes || *wrote) && other.overlaps(buffer))
            });
            let stage = conflicts.map(|(.., stage)| stage + 1).max().unwrap_or(0);
            own.into_iter()
                .for_each(|(buffer, writes)| uses.entry(buffer.id).or_default().push((buffer, writes, stage)));
            stages.resize_with(stages.len().max(stage + 1), Stage::default);
            stages[stage].steps.push(index);
            stages[stage].cost += step.cost() * if let Step::Map(_) = step { MAP_SLOWNESS } else { 1 };
        }
        let mut wholes: Vec<(usize, usize)> = uses.values().map(|parts| parts[0].0.whole).collect();
        wholes.sort_unstable();
        assert!(wholes.windows(2).all(|pair| pair[0].1 <= pair[1].0), "the buffers are from more than one layout");
        stages
    }
}
