//! How many nodes a mesh gets, and what they weigh.

use crate::form::grid::system::{Row, Square, System};
use crate::loss::grid::{Arrays, Easing, Nodes};

/// The most nodes of a grid. With a few dozen arrays over it, that is about 1 GB.
const MOST_NODES: f64 = 4e6;
/// An exact rule is used up to this many nodes. Beyond, the residual is projected onto a lower degree.
const MOST_EXACT_NODES: f64 = 1e6;
/// While the mesh is still being found, a nonlinear residual is projected onto this many times its degree.
const SEARCH_OVERSAMPLING: f64 = 1.25;
/// The nodes on a lone axis, in the search and in the check, if a function of a field may have a narrow feature.
const SHARP_NODES: [usize; 2] = [400, 1000];
/// An exact grid with this many nodes more than the search's is too slow for the linear solver.
const TOO_MANY_MORE: usize = 2000;
/// The tau method tests a cubic residual exactly with this many times the fields' degree.
const TAU_OVERSAMPLING: f64 = 2.0;

/// The grid of the tau method. Its parameters have just one node for each function.
pub fn square(system: &System, square: Square, rows: &[&Row], arrays: &Arrays, is_exact: bool) -> Option<Grid> {
    grid(system, rows, arrays, is_exact, Some(square))
}

/// The grid of the linear solver, unless it is too large; and that of the gradient, if it is another.
pub fn grids(system: &System, rows: &[&Row], arrays: &Arrays, is_exact: bool) -> Option<(Grid, Option<Grid>)> {
    let (wanted, count) =
        (grid(system, rows, arrays, is_exact, None)?, |grid: &Grid| grid.iter().map(Nodes::count).product());
    // Newton's method mends a rough curvature as it mends nonlinearity, unless the nodes miss a whole feature.
    let fewer = (is_exact && !system.is_linear && !system.is_sharp).then(|| grid(system, rows, arrays, false, None));
    let is_worthwhile = |fewer: &Grid| usize::max(2 * count(fewer), count(fewer) + TOO_MANY_MORE) < count(&wanted);
    Some(match fewer.flatten().filter(is_worthwhile) {
        Some(fewer) => (fewer, Some(wanted)),
        None => (wanted, None),
    })
}

type Grid = Vec<Nodes>;

fn grid(system: &System, rows: &[&Row], arrays: &Arrays, is_exact: bool, square: Option<Square>) -> Option<Grid> {
    let axes = 0..arrays.bases.len();
    let oversampling = |axis: usize, most: f64| {
        (rows.iter().map(|row| row.patch.degrees[axis]).max().unwrap_or(1).max(1) as f64).min(most)
    };
    let count = |most: f64| {
        axes.clone().map(|axis| arrays.bases[axis].size() as f64 * oversampling(axis, most)).product::<f64>()
    };
    let exact = [8.0, 4.0, 3.0, 2.0, 1.5].into_iter().find(|&most| is_exact && count(most) <= MOST_EXACT_NODES);
    let most = exact.unwrap_or(SEARCH_OVERSAMPLING);
    // A march starts from a resolved state, so what too few nodes in space alias is no larger than its tails.
    let starts_resolved = system.march.is_some() && !is_exact && !system.is_linear && !system.is_sharp;
    let most_on = |axis: usize| match square {
        Some(square) if square.axis == axis => most.min(TAU_OVERSAMPLING),
        None if !starts_resolved || system.is_marched(axis) => most,
        _ => 1.0,
    };
    let easing = match system.has_cracks() {
        true => Easing::CRACK,
        false if system.is_held_plate() => Easing::PLATE,
        false => Easing::LATE,
    };
    // In more axes a field takes thousands of values at the nodes anyway.
    let is_sparse = system.is_sharp && !system.is_linear && arrays.bases.len() == 1;
    let least = if is_sparse { (SHARP_NODES[usize::from(is_exact)] / arrays.bases[0].size()) as f64 } else { 1.0 };
    let of_axis = |axis: usize| {
        Nodes::new(arrays.bases[axis].clone(), oversampling(axis, most_on(axis)).max(least)).eased(easing)
    };
    (count(most) <= MOST_NODES).then(|| axes.clone().map(of_axis).collect())
}
