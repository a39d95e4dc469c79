//! Few axes: by the method of lines where one suits the problem, and else by least squares on the grid.

use crate::diagnostic::Diagnostic;
use crate::form::{Options, grid, stepped};
use crate::policy::{Control, Obstacle, Outcome};
use crate::problem::{Axis, Problem};
use crate::query;

/// Steps that end with a larger error than this say too little to check another solution by.
const TELLING: f64 = 1e-3;
/// An estimate is trusted to within this factor.
const TRUST: f64 = 10.0;

pub fn solve(problem: &Problem, options: &Options, control: &Control) -> Result<Outcome, Diagnostic> {
    let statement = grid::statement(problem, options, control)?;
    let Some(steps) = stepped::solve(&statement, options, control).transpose()? else {
        return grid::solve(statement, options, control);
    };
    let falls_short = matches!(steps.obstacle, Some(Obstacle::Cause(_))) && steps.estimate < TELLING;
    let has_walls = |axis: &Axis| !axis.periodic;
    if !falls_short
        || problem.axes.len() > 3
        || !problem.axes.iter().all(has_walls)
        || !statement.survey.uncut.is_empty()
    {
        return Ok(steps);
    }
    // On a long orbit, windows of high degree gather less rounding error than many steps do, and in a corner their
    // pieces are graded. But they can miss growth that the steps saw, so they count only if the two agree.
    let agrees = |windows: &Outcome| {
        let distance = query::distance(problem, &steps.modes, &windows.modes, &|| control.stopped());
        distance.is_ok_and(|distance| distance.largest(options.tolerance(problem)) <= TRUST * steps.estimate)
    };
    let windows = grid::solve(statement, options, control).ok().filter(|it| it.obstacle.is_none() && agrees(it));
    Ok(windows.unwrap_or(steps))
}
