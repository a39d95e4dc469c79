//! The order of elimination: minimum degree on the graph of the groups, with mass elimination.

use std::collections::BTreeSet;

/// Groups that are eliminated together, and the later ones that they then couple.
pub struct Clique {
    pub pivots: Vec<usize>,
    pub rest: Vec<usize>,
}

/// `neighbours` is symmetric, and `sizes` are the numbers of unknowns in the groups.
pub fn cliques(mut neighbours: Vec<BTreeSet<usize>>, sizes: &[usize]) -> Vec<Clique> {
    let degree = |around: &BTreeSet<usize>| around.iter().map(|&group| sizes[group]).sum::<usize>();
    let mut degrees: Vec<usize> = neighbours.iter().map(degree).collect();
    let mut queue: BTreeSet<(usize, usize)> = degrees.iter().copied().zip(0..).filter(|it| sizes[it.1] > 0).collect();
    let mut cliques = Vec::new();
    while let Some((_, pivot)) = queue.pop_first() {
        let around = std::mem::take(&mut neighbours[pivot]);
        let is_inside = |group: &usize| neighbours[*group].iter().all(|it| *it == pivot || around.contains(it));
        let (mut pivots, rest): (Vec<usize>, Vec<usize>) = around.iter().copied().partition(is_inside);
        for &group in &around {
            queue.remove(&(degrees[group], group));
        }
        pivots.push(pivot);
        for &group in &rest {
            let own = &mut neighbours[group];
            degrees[group] -= pivots.iter().filter(|it| own.remove(it)).map(|&it| sizes[it]).sum::<usize>();
            degrees[group] +=
                rest.iter().filter(|&&it| it != group && own.insert(it)).map(|&it| sizes[it]).sum::<usize>();
            queue.insert((degrees[group], group));
        }
        cliques.push(Clique { pivots, rest });
    }
    cliques
}
