//! Which field each block is for: as its equation, or as a condition that takes the place of one trace's test.

use crate::expr::{AxisId, FieldId};
use crate::optimize::matching;
use crate::statement::{Block, Derivative, Evolution, Statement, Support};
use std::cmp::Reverse;

#[derive(Clone, Copy)]
pub struct Owner {
    pub field: FieldId,
    pub trace: Option<Trace>,
}

/// A derivative of a field on a face, or just below a cut.
#[derive(Clone, Copy, PartialEq)]
pub struct Trace {
    pub axis: AxisId,
    pub place: f64,
    pub order: usize,
}

/// One for each lasting block. `None` unless, by their structure, the blocks are a square system of index one.
pub fn owners(statement: &Statement, evolution: &Evolution) -> Option<Vec<Owner>> {
    let (problem, time) = (statement.problem, evolution.axis);
    let blocks: Vec<&Block> = evolution.lasting.iter().map(|&index| &statement.blocks[index]).collect();
    let free: Vec<Vec<AxisId>> = blocks.iter().map(|it| problem.free_axes(&statement.graph, it.residual)).collect();
    blocks.iter().all(|block| !block.is_masked).then_some(())?;

    let mut ranked = vec![Vec::new(); problem.fields.len()];
    for (index, block) in blocks.iter().enumerate() {
        let moves = block.derivatives.iter().any(|it| it.jet.order(time) > 0);
        for Derivative { jet, .. } in block.derivatives.iter().filter(|it| it.is_local()) {
            if jet.order(time) == statement.orders[jet.field][time] && free[index] == problem.fields[jet.field].axes {
                let order: usize = jet.orders.iter().map(|it| it.1).sum();
                ranked[jet.field].push((block.support != Support::Box, moves, Reverse(order), index));
            }
        }
    }
    ranked.iter_mut().for_each(|own| own.sort());
    let candidates: Vec<Vec<usize>> = ranked.iter().map(|own| own.iter().map(|it| it.3).collect()).collect();
    let (mut fields, mut holders) = (Vec::from_iter(0..problem.fields.len()), vec![None; blocks.len()]);
    fields.sort_by_key(|&it| Reverse((statement.orders[it][time], statement.orders[it].iter().sum::<usize>())));
    fields.into_iter().all(|field| matching::assign(field, &candidates, &mut holders)).then_some(())?;

    // Each remaining block needs a vacancy: a field, and a place where it may have one more condition.
    let (mut vacancies, mut wanted) = (Vec::new(), vec![Vec::new(); blocks.len()]);
    for index in (0..blocks.len()).filter(|&index| holders[index].is_none()) {
        let (Support::Face { axis, place } | Support::Cut { axis, place }) = blocks[index].support else { return None };
        let mut held: Vec<&Derivative> = blocks[index].derivatives.iter().filter(|it| it.holds(axis)).collect();
        held.sort_by_key(|it| Reverse(it.jet.order(axis)));
        for field in held.iter().map(|it| it.jet.field) {
            let others = problem.fields[field].axes.iter().filter(|&&other| other != axis);
            let (order, kept) = (statement.orders[field][axis], continuous(statement, field, axis, place));
            let room =
                if blocks[index].support == (Support::Face { axis, place }) { order.div_ceil(2) } else { order - kept };
            let fits = others.eq(&free[index]) && statement.orders[field][time] <= 1;
            for vacancy in (0..room).filter(|_| fits).map(|count| (field, axis, place, count)) {
                let known = vacancies.iter().position(|other| *other == vacancy);
                wanted[index].push(known.unwrap_or(vacancies.len()));
                vacancies.extend(known.is_none().then_some(vacancy));
            }
        }
    }
    let mut takers = vec![None; vacancies.len()];
    (0..blocks.len()).all(|it| holders[it].is_some() || matching::assign(it, &wanted, &mut takers)).then_some(())?;

    let mut owners: Vec<Option<Owner>> = holders.iter().map(|it| Some(Owner { field: (*it)?, trace: None })).collect();
    for (&(field, axis, place, _), index) in vacancies.iter().zip(takers).filter_map(|(it, taker)| Some((it, taker?))) {
        let own = blocks[index].derivatives.iter().filter(|it| it.jet.field == field && it.holds(axis));
        let highest = own.map(|it| it.jet.order(axis)).max()?;
        let is_free = |order: &usize| {
            let trace = Some(Trace { axis, place, order: *order });
            !owners.iter().flatten().any(|owner| owner.field == field && owner.trace == trace)
        };
        let orders = continuous(statement, field, axis, place)..statement.orders[field][axis];
        let order = orders.filter(is_free).min_by_key(|order| order.abs_diff(highest))?;
        owners[index] = Some(Owner { field, trace: Some(Trace { axis, place, order }) });
    }
    owners.into_iter().collect()
}

/// How many derivatives of a field agree across a place: none on a face.
fn continuous(statement: &Statement, field: FieldId, axis: AxisId, place: f64) -> usize {
    let cut = statement.joins[axis].iter().find(|(cut, _)| *cut == place);
    cut.map_or(0, |(_, kept)| kept[field].min(statement.orders[field][axis]))
}

/// Whether a face has fewer conditions than the equations' order calls for. Galerkin's method would not notice.
pub fn lacks_condition(
    statement: &Statement,
    evolution: &Evolution,
    owners: &[Owner],
    axis: AxisId,
    face: f64,
) -> bool {
    let order = |(&index, _): (&usize, &Owner)| {
        let local = statement.blocks[index].derivatives.iter().filter(|it| !it.holds(axis) && !it.over.contains(&axis));
        local.map(|it| it.jet.order(axis) / 2).max().unwrap_or(0)
    };
    let by_equations: usize = evolution.lasting.iter().zip(owners).filter(|it| it.1.trace.is_none()).map(order).sum();
    let by_fields: usize = statement.orders.iter().map(|orders| orders[axis] / 2).sum();
    let given = owners.iter().filter_map(|owner| owner.trace).filter(|it| (it.axis, it.place) == (axis, face)).count();
    given < by_equations.min(by_fields)
}
