//! What is decided once for a problem: its pieces, joins, weights and first mesh.

mod balance;
mod crossed;
mod formulate;
mod guess;
mod mesh;
mod space;

pub use crossed::Crossed;
pub use guess::guessed;
pub use mesh::Mesh;

use crate::basis::{Basis, Piece};
use crate::diagnostic::Diagnostic;
use crate::expr::AxisId;
use crate::form::{Ends, Options};
use crate::loss::sum::{Share, System, norm};
use crate::policy::Control;
use crate::problem::{Axis, Problem};
use crate::statement::{Statement, Support};
use balance::balance;
use crossed::Crosser;
use formulate::{Formulation, refuse_other_kinds, unsupported};
use mesh::Mesher;
use std::sync::Arc;

/// The least degrees. Fewer functions leave no tail to judge them by, and could miss a null vector.
const LEAST_PERIODIC_DEGREE: usize = 4;
pub const LEAST_ARC_DEGREE: usize = 6;
/// The default tolerance.
const FAINTEST_AT_A_FIXED_DEGREE: f64 = 1e-8;
/// The paper's choice.
const WINDOW_STRETCH: f64 = 2.0;
/// A narrower margin makes a window of a degree above 350.
const LEAST_WINDOW_STRETCH: f64 = 1.25;
/// On one axis. Rotating this many takes seconds.
const MOST_FUNCTIONS: usize = 1201;
/// The arithmetic in one loss at a fixed rank: a second or two, and about a gigabyte.
const MOST_FIXED_COST: f64 = 1e10;
/// Halves repeat some products and may lose digits that a whole grid keeps, so they must cost under this share.
const SPLIT_WORTH: f64 = 0.7;

pub struct Setup<'a> {
    pub problem: &'a Problem,
    pub statement: Statement<'a>,
    pub options: &'a Options,
    pub tolerance: f64,
    pub formulation: Formulation,
    /// Weighted so that fields of their natural `sizes` give terms of size 1.
    pub system: System,
    /// Its nonlinear equations, and the others.
    halves: [System; 2],
    pub sizes: Vec<f64>,
    /// The norm that residuals are relative to: that of the data, or else of the guess's residual.
    pub reference: f64,
    /// The axis that holds the terms' amplitudes, and is solved for first: time, or else the last.
    pub lead: AxisId,
}

impl<'a> Setup<'a> {
    pub fn new(
        problem: &'a Problem,
        options: &'a Options,
        control: &Control,
    ) -> Result<(Setup<'a>, Arc<Mesh>), Diagnostic> {
        let tolerance = options.tolerance(problem);
        refuse_other_kinds(problem)?;
        if options.ends == Some(Ends::Window) && options.stretch.is_some_and(|it| it < LEAST_WINDOW_STRETCH) {
            return Err(Diagnostic::new(format!(
                "a window needs room to fall: a `--stretch` of at least {LEAST_WINDOW_STRETCH}"
            )));
        }
        // A fixed degree cannot rise to make up for a faint kink that the equations magnify.
        let faintest = if options.degree.is_some() { tolerance.min(FAINTEST_AT_A_FIXED_DEGREE) } else { tolerance };
        let statement = Statement::until(problem, faintest, &|| control.stopped())?;
        let pieces: Vec<Basis> =
            statement.survey.bases.iter().enumerate().map(|(axis, it)| pieces(problem, options, axis, it)).collect();
        // Data under a window are not periodic, although the fields are.
        let arcs = |(axis, basis): (&Axis, &Basis)| match basis.pieces[..] {
            [piece] if !axis.periodic => Piece::arc(piece.low, piece.high, piece.degree).into(),
            _ => basis.clone(),
        };
        let bases: Vec<Basis> = problem.axes.iter().zip(&pieces).map(arcs).collect();
        let mut formulation = Formulation::new(&statement, &Crosser { problem, options, control, bases: &bases })?;
        let mut bases = Vec::new();
        for (axis, pieces) in pieces.iter().enumerate() {
            let order = statement.order(axis);
            let least = |piece: &Piece| {
                if piece.is_periodic() { LEAST_PERIODIC_DEGREE } else { LEAST_ARC_DEGREE.max(order + 2) }
            };
            let degree = |piece: &Piece| options.degree.unwrap_or(piece.degree.max(least(piece)));
            let basis =
                Basis { pieces: pieces.pieces.iter().map(|piece| options.at_degree(piece, degree(piece))).collect() };
            if basis.size() > MOST_FUNCTIONS {
                let message = format!(
                    "`{}` would need {} functions, and a plain sum may have {MOST_FUNCTIONS}",
                    problem.axes[axis].name,
                    basis.size()
                );
                return Err(Diagnostic::new(message).at(problem.axes[axis].span));
            }
            join(&mut formulation, &statement, axis, &basis)?;
            bases.push(basis);
        }
        let system = System::new(formulation.equations.iter().map(|it| it.monomials.clone()).collect());
        let mesh = Mesher { problem, orders: &statement.orders, options, formulation: &formulation, system: &system }
            .mesh(bases, None)?;
        if let Some(line) = mesh.lines.iter().position(|line| line.spaces.iter().any(|space| space.ncols() == 0)) {
            let message =
                format!("the conditions leave no function along `{}` at this degree", problem.axes[line].name);
            return Err(Diagnostic::new(message).at(problem.axes[line].span).hint("raise `--degree`"));
        }
        let (system, sizes) = balance(problem, options, &system, &mesh);
        let lead = problem.time().unwrap_or(problem.axes.len() - 1);
        let halves = system.halves();
        let mut setup =
            Setup { problem, statement, options, tolerance, formulation, system, halves, sizes, reference: 1.0, lead };
        if let Some(rank) = options.rank
            && setup.loss_cost(&mesh, &vec![rank; problem.fields.len()]) > MOST_FIXED_COST
        {
            return Err(Diagnostic::new(format!(
                "at rank {rank}, one loss would take more than {MOST_FIXED_COST:.0e} operations"
            ))
            .hint("lower `--rank`"));
        }
        let guess = || norm::of_residual(&setup.system, &mesh.lines, &guessed(&setup, &mesh), 0.0, &|| false);
        let reference =
            Some(norm::of_data(&setup.system, &mesh.lines)).filter(|norm| *norm > 0.0).unwrap_or_else(guess);
        setup.reference = if reference.is_normal() { reference } else { 1.0 };
        Ok((setup, Arc::new(mesh)))
    }

    /// The cheapest way to contract the loss: as a whole, or with the nonlinear equations on their own nodes.
    pub fn shares<'s>(&'s self, mesh: &'s Mesh, ranks: &[usize]) -> Vec<Share<'s>> {
        let (whole, [nonlinear, linear]) = (Share::cheapest(&self.system, &mesh.lines, ranks), &self.halves);
        if mesh.nonlinear_lines.is_empty() {
            return vec![whole];
        }
        let halves =
            [Share::cheapest(nonlinear, &mesh.nonlinear_lines, ranks), Share::cheapest(linear, &mesh.lines, ranks)];
        if halves[0].cost + halves[1].cost < SPLIT_WORTH * whole.cost { halves.into() } else { vec![whole] }
    }

    /// The arithmetic in one loss, roughly.
    pub fn loss_cost(&self, mesh: &Mesh, ranks: &[usize]) -> f64 {
        self.shares(mesh, ranks).iter().map(|share| share.cost).sum()
    }

    /// The mesh with these axes at higher degrees.
    pub fn refined(&self, mesh: &Mesh, axes: &[AxisId]) -> Result<Arc<Mesh>, Diagnostic> {
        self.with_degrees(mesh, axes, |degree| degree + 1 + degree / 3)
    }

    pub fn with_degrees(
        &self,
        mesh: &Mesh,
        axes: &[AxisId],
        degree: impl Fn(usize) -> usize,
    ) -> Result<Arc<Mesh>, Diagnostic> {
        let mut bases: Vec<Basis> = mesh.lines.iter().map(|line| line.basis.clone()).collect();
        for &axis in axes {
            for piece in &mut bases[axis].pieces {
                *piece = self.options.at_degree(piece, degree(piece.degree));
            }
        }
        let Setup { problem, statement, options, formulation, system, .. } = self;
        Mesher { problem, orders: &statement.orders, options, formulation, system }
            .mesh(bases, Some(mesh))
            .map(Arc::new)
    }

    /// The mesh with as many functions on each axis as `bases` have, on its own pieces.
    pub fn holding(&self, mesh: &Arc<Mesh>, bases: &[Basis]) -> Result<Arc<Mesh>, Diagnostic> {
        bases.iter().enumerate().try_fold(mesh.clone(), |mesh, (axis, basis)| {
            let own = &mesh.lines[axis].basis;
            match basis.size() > own.size() {
                true => self.with_degrees(&mesh, &[axis], |degree| degree.max(basis.size() / own.pieces.len() / 2)),
                false => Ok(mesh),
            }
        })
    }
}

/// The surveyed pieces, unless the options call for a window or for a single piece.
fn pieces(problem: &Problem, options: &Options, axis: AxisId, surveyed: &Basis) -> Basis {
    let axis = &problem.axes[axis];
    let total = surveyed.pieces.iter().map(|piece| piece.degree).sum::<usize>();
    let pieces = if options.ends == Some(Ends::Window) && !axis.periodic {
        let stretch = options.stretch.unwrap_or(WINDOW_STRETCH);
        let margin = 0.5 * (stretch - 1.0) * axis.length();
        vec![Piece::periodic(axis.low - margin, axis.high + margin, total)]
    } else if axis.periodic && options.projection_degree.is_some() {
        // Data that are cut off at a degree have no kink left.
        vec![Piece::periodic(axis.low, axis.high, total)]
    } else if surveyed.pieces.len() > 1 && (options.rank.is_some() || options.degree.is_some()) {
        vec![Piece::arc(axis.low, axis.high, total)]
    } else {
        surveyed.pieces.clone()
    };
    Basis { pieces }
}

/// Joins the pieces of an axis, and the two ends of a periodic axis whose basis is not.
fn join(formulation: &mut Formulation, statement: &Statement, axis: AxisId, basis: &Basis) -> Result<(), Diagnostic> {
    let joints = basis.pieces.iter().zip(basis.pieces.iter().cycle().skip(1)).filter(|(piece, _)| !piece.is_periodic());
    let sides: Vec<[f64; 2]> = joints.map(|(below, above)| [below.high.next_down(), above.low]).collect();
    for (field, orders) in statement.orders.iter().enumerate() {
        for (&[below, above], shared) in sides.iter().zip(statement.continuity(field, axis, basis, orders[axis])) {
            let jump = |order: usize| vec![(above, order, 1.0), (below, order, -1.0)];
            formulation.constraints[axis][field].extend((0..shared).map(jump));
        }
    }
    for block in &statement.blocks {
        let Support::Cut { axis: across, place } = block.support else { continue };
        if across != axis {
            continue;
        }
        // One series across a jump in a coefficient would solve the equation without its flux condition.
        if basis.pieces.iter().all(|piece| piece.high != place || piece.is_periodic()) {
            return Err(unsupported("a jump in a coefficient inside one piece", block.span));
        }
        let terms = formulation.separate(statement.problem, block.residual, block.span)?;
        let Some((field, constraint)) = formulation.constraint(&terms, axis) else {
            return Err(unsupported("a flux across a jump that depends on other axes or fields", block.span));
        };
        formulation.constraints[axis][field].push(constraint);
    }
    Ok(())
}
