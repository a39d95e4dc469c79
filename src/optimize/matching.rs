//! Bipartite matching by augmenting paths: which equation is for which unknown.

/// Finds one of its `candidates` for a seeker, if need be by moving the seekers that hold them. `holders` has an entry
/// for each candidate, and one that is held stays held.
pub fn assign(seeker: usize, candidates: &[Vec<usize>], holders: &mut [Option<usize>]) -> bool {
    augment(seeker, candidates, holders, &mut vec![false; holders.len()])
}

fn augment(seeker: usize, candidates: &[Vec<usize>], holders: &mut [Option<usize>], seen: &mut [bool]) -> bool {
    let free = candidates[seeker].iter().copied().find(|&place| holders[place].is_none());
    let place = free.or_else(|| {
        candidates[seeker].iter().copied().find(|&place| {
            !std::mem::replace(&mut seen[place], true)
                && holders[place].is_some_and(|other| augment(other, candidates, holders, seen))
        })
    });
    place.inspect(|&place| holders[place] = Some(seeker)).is_some()
}
