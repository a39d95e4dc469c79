//! Which row gives which variable, what is solved together, and in what order the outputs can be computed.

use super::{Operand, Split, Term};
use crate::expr::Node;
use crate::problem::FieldKind;
use std::collections::{BTreeMap, BTreeSet};

/// Rows that linear terms couple. Its variables are their owners.
pub struct Cluster {
    /// Ascending by owner, so the moving variables come first.
    pub rows: Vec<usize>,
    /// Moving variables that may turn into each other, as the two halves of a wave do. They are diagonalised together.
    pub pairs: Vec<[usize; 2]>,
}

impl Term {
    /// The variable whose rate or algebraic value this term has: what a row can be solved for.
    pub fn unknown(&self, moving: usize) -> Option<usize> {
        match self.operand {
            Operand::Rate(variable) => Some(variable),
            Operand::Value(variable) if variable >= moving => Some(variable),
            _ => None,
        }
    }
}

/// For each equation its owner, and whether it lacks that: a maximum matching by augmenting paths.
pub fn owners(split: &Split, equations: &[Vec<Term>]) -> Option<Vec<(usize, bool)>> {
    fn assign(row: usize, options: &[Vec<usize>], rows: &mut [Option<usize>], seen: &mut BTreeSet<usize>) -> bool {
        let free = options[row].iter().copied().find(|&variable| rows[variable].is_none());
        let found = free.or_else(|| {
            options[row]
                .iter()
                .copied()
                .find(|&it| seen.insert(it) && rows[it].is_some_and(|other| assign(other, options, rows, seen)))
        });
        found.inspect(|&variable| rows[variable] = Some(row)).is_some()
    }

    let options = |terms: &Vec<Term>| {
        let mut all: Vec<_> =
            terms.iter().filter_map(|term| Some((term.unknown(split.moving)?, term.action.order()))).collect();
        all.sort_by_key(|&(variable, order)| (variable >= split.moving, std::cmp::Reverse(order)));
        all.into_iter().map(|(variable, _)| variable).collect()
    };
    let options: Vec<Vec<usize>> = equations.iter().map(options).collect();
    let mut rows = vec![None; split.variables.len()];
    (0..options.len()).for_each(|row| _ = assign(row, &options, &mut rows, &mut BTreeSet::new()));
    let is_left = |&variable: &usize| rows[variable].is_none() && split.rows.iter().all(|row| row.owner != variable);
    let mut left = (0..rows.len()).filter(is_left);
    let owner = |row: usize| match rows.iter().position(|&own| own == Some(row)) {
        Some(variable) => Some((variable, false)),
        None => {
            left.next().filter(|&variable| variable >= split.moving && options[row].is_empty()).map(|it| (it, true))
        }
    };
    let owners = (0..options.len()).map(owner).collect();
    if left.next().is_some() { None } else { owners }
}

impl Split {
    pub fn clusters(&self) -> Vec<Cluster> {
        let mut labels: Vec<usize> = (0..self.variables.len()).collect();
        for (row, term) in self.rows.iter().flat_map(|row| row.terms.iter().map(move |term| (row, term))) {
            if let Operand::Value(other) | Operand::Rate(other) = term.operand
                && labels[other] != labels[row.owner]
            {
                let (old, new) = (labels[other], labels[row.owner]);
                labels.iter_mut().filter(|label| **label == old).for_each(|label| *label = new);
            }
        }
        let (mut order, mut groups) = (Vec::from_iter(0..self.rows.len()), BTreeMap::<usize, Vec<usize>>::new());
        order.sort_by_key(|&row| self.rows[row].owner);
        order.into_iter().for_each(|row| groups.entry(labels[self.rows[row].owner]).or_default().push(row));
        groups.into_values().map(|rows| Cluster { pairs: self.pairs(&rows), rows }).collect()
    }

    fn pairs(&self, rows: &[usize]) -> Vec<[usize; 2]> {
        let all = || rows.iter().map(|&row| &self.rows[row]);
        let moving: Vec<usize> = all().map(|row| row.owner).filter(|&owner| owner < self.moving).collect();
        let differentiates_another = |row: &super::Row| {
            row.terms
                .iter()
                .any(|term| term.action.order() > 0 && matches!(term.operand, Operand::Value(it) if it != row.owner))
        };
        let is_natural = |&[first, second]: &[usize; 2]| {
            let [a, b] = [first, second].map(|variable| &self.variables[variable]);
            let is_last = self.variables[..self.moving].get(second + 1).is_none_or(|next| next.order == 0);
            let is_complex = self.problem.fields[a.field].kind == FieldKind::RealPart && b.field == a.field + 1;
            a.order == 0 && is_last && (b.order == 1 || is_complex)
        };
        match moving[..] {
            _ if all().any(|row| row.is_constraint) => Vec::new(),
            [first, second]
                if all().any(differentiates_another) && !self.is_velocity(first) && !self.is_velocity(second) =>
            {
                vec![[first, second]]
            }
            _ => moving.windows(2).map(|pair| [pair[0], pair[1]]).filter(is_natural).collect(),
        }
    }

    pub fn is_velocity(&self, variable: usize) -> bool {
        self.flow.iter().flat_map(|flow| &flow.velocity).any(|it| it.1 == variable)
    }

    /// The outputs that a variable's rate, or its value if it is algebraic, depends on.
    pub fn sources(&self, variable: usize) -> BTreeSet<usize> {
        let (mut outputs, mut seen, mut pending) = (BTreeSet::new(), BTreeSet::new(), vec![variable]);
        while let Some(variable) = pending.pop() {
            let Some(row) = self.rows.iter().find(|row| row.owner == variable).filter(|_| seen.insert(variable)) else {
                continue;
            };
            for term in &row.terms {
                match term.operand {
                    Operand::Output(output) => _ = outputs.insert(output),
                    Operand::Value(constrained) if row.is_constraint => pending.push(constrained),
                    _ => pending.extend(term.unknown(self.moving)),
                }
            }
        }
        outputs
    }

    /// The rows' outputs in groups, each of which needs only those before it. `None` if one needs itself: then an
    /// algebraic equation is nonlinear.
    pub fn stages(&self) -> Option<Vec<Vec<usize>>> {
        let needs = |output: usize| {
            let variable = |expr| if let Node::Jet(jet) = &self.graph[expr] { Some(self.operand(jet)) } else { None };
            let inputs = self.graph.reachable(&[self.outputs[output].expr]).into_iter().filter_map(variable);
            let algebraic = |operand| {
                if let Operand::Value(it) = operand
                    && it >= self.moving
                {
                    Some(it)
                } else {
                    None
                }
            };
            inputs.filter_map(algebraic).flat_map(|variable| self.sources(variable)).collect()
        };
        let output = |term: &Term| if let Operand::Output(output) = term.operand { Some(output) } else { None };
        let used = self.rows.iter().flat_map(|row| &row.terms).filter_map(output);
        let mut pending: BTreeMap<usize, BTreeSet<usize>> = used.map(|output| (output, needs(output))).collect();
        let mut stages = Vec::new();
        while !pending.is_empty() {
            let is_ready = |(_, needs): &(&usize, &BTreeSet<usize>)| needs.iter().all(|it| !pending.contains_key(it));
            let ready: Vec<usize> = pending.iter().filter(is_ready).map(|(output, _)| *output).collect();
            pending.retain(|output, _| !ready.contains(output));
            (!ready.is_empty()).then(|| stages.push(ready))?;
        }
        Some(stages)
    }
}
