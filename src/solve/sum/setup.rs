//! What is decided once for a problem: its pieces, joins, weights and first mesh.

use super::balance::balance;
use super::crossed::Crosser;
use super::formulate::{Formulation, refuse_other_kinds, unsupported};
use super::mesh::{Mesh, Mesher};
use super::seeds;
use crate::basis::{Basis, Piece};
use crate::diagnostic::Diagnostic;
use crate::expr::AxisId;
use crate::loss::sum::{Contraction, System, norm};
use crate::problem::{Axis, Problem};
use crate::project;
use crate::rewrite;
use crate::solve::{Control, Ends, Options};
use std::rc::Rc;

/// The least degrees. Fewer functions leave no tail to judge them by, and could miss a null vector.
const LEAST_PERIODIC_DEGREE: usize = 4;
const LEAST_ARC_DEGREE: usize = 6;
/// The paper's choice.
const WINDOW_STRETCH: f64 = 2.0;
/// A narrower margin makes a window of a degree above 350.
const LEAST_WINDOW_STRETCH: f64 = 1.25;
/// On one axis. Rotating this many takes seconds.
const MOST_FUNCTIONS: usize = 1201;
/// The arithmetic in one loss at a fixed rank: a second or two, and about a gigabyte.
const MOST_FIXED_COST: f64 = 1e10;

pub struct Setup<'a> {
    pub problem: &'a Problem,
    pub options: &'a Options,
    pub tolerance: f64,
    pub formulation: Formulation,
    /// Weighted so that fields of their natural `sizes` give terms of size 1.
    pub system: System,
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
    ) -> Result<(Setup<'a>, Rc<Mesh>), Diagnostic> {
        let tolerance = options.tolerance(problem);
        refuse_other_kinds(problem)?;
        if options.ends == Some(Ends::Window) && options.stretch.is_some_and(|it| it < LEAST_WINDOW_STRETCH) {
            return Err(Diagnostic::new(format!(
                "a window needs room to fall: a `--stretch` of at least {LEAST_WINDOW_STRETCH}"
            )));
        }
        let survey = project::survey(&mut problem.graph.clone(), problem, tolerance)?;
        let pieces: Vec<Basis> =
            survey.bases.iter().enumerate().map(|(axis, it)| pieces(problem, options, axis, it)).collect();
        // Data under a window are not periodic, although the fields are.
        let arcs = |(axis, basis): (&Axis, &Basis)| match basis.pieces[..] {
            [piece] if !axis.periodic => Piece::arc(piece.low, piece.high, piece.degree).into(),
            _ => basis.clone(),
        };
        let bases: Vec<Basis> = problem.axes.iter().zip(&pieces).map(arcs).collect();
        let mut formulation = Formulation::new(&Crosser { problem, options, control, bases: &bases })?;
        let mut bases = Vec::new();
        for (axis, (pieces, breaks)) in pieces.iter().zip(&survey.breaks).enumerate() {
            let order = (0..problem.fields.len()).map(|field| formulation.order(field, axis)).max().unwrap_or(0);
            let least = |piece: &Piece| {
                if piece.is_periodic() { LEAST_PERIODIC_DEGREE } else { LEAST_ARC_DEGREE.max(order + 2) }
            };
            let degree = |piece: &Piece| options.degree.unwrap_or(piece.degree.max(least(piece)));
            let basis =
                Basis { pieces: pieces.pieces.iter().map(|piece| at_degree(piece, degree(piece), options)).collect() };
            if basis.size() > MOST_FUNCTIONS {
                let message = format!(
                    "`{}` would need {} functions, and a plain sum may have {MOST_FUNCTIONS}",
                    problem.axes[axis].name,
                    basis.size()
                );
                return Err(Diagnostic::new(message).at(problem.axes[axis].span));
            }
            join(&mut formulation, problem, axis, &basis, breaks)?;
            bases.push(basis);
        }
        let system = System::new(formulation.equations.iter().map(|it| it.monomials.clone()).collect());
        let mesh = Mesher { problem, options, formulation: &formulation, system: &system }.mesh(bases, None)?;
        if let Some(line) = mesh.lines.iter().position(|line| line.spaces.iter().any(|space| space.ncols() == 0)) {
            let message =
                format!("the conditions leave no function along `{}` at this degree", problem.axes[line].name);
            return Err(Diagnostic::new(message).at(problem.axes[line].span).hint("raise `--degree`"));
        }
        if let Some(rank) = options.rank
            && Contraction::cheapest(&system, &mesh.lines, &vec![rank; problem.fields.len()]).1 > MOST_FIXED_COST
        {
            return Err(Diagnostic::new(format!(
                "at rank {rank}, one loss would take more than {MOST_FIXED_COST:.0e} operations"
            ))
            .hint("lower `--rank`"));
        }
        let (system, sizes) = balance(problem, options, &system, &mesh);
        let lead = problem.time().unwrap_or(problem.axes.len() - 1);
        let mut setup = Setup { problem, options, tolerance, formulation, system, sizes, reference: 1.0, lead };
        let guess = || norm::of_residual(&setup.system, &mesh.lines, &seeds::guessed(&setup, &mesh), 0.0, &|| false);
        let reference =
            Some(norm::of_data(&setup.system, &mesh.lines)).filter(|norm| *norm > 0.0).unwrap_or_else(guess);
        setup.reference = if reference.is_normal() { reference } else { 1.0 };
        Ok((setup, Rc::new(mesh)))
    }

    /// The mesh with these axes at higher degrees.
    pub fn refined(&self, mesh: &Mesh, axes: &[AxisId]) -> Result<Rc<Mesh>, Diagnostic> {
        self.with_degrees(mesh, axes, |degree| degree + 1 + degree / 3)
    }

    pub fn with_degrees(
        &self,
        mesh: &Mesh,
        axes: &[AxisId],
        degree: fn(usize) -> usize,
    ) -> Result<Rc<Mesh>, Diagnostic> {
        let mut bases: Vec<Basis> = mesh.lines.iter().map(|line| line.basis.clone()).collect();
        for &axis in axes {
            for piece in &mut bases[axis].pieces {
                *piece = at_degree(piece, degree(piece.degree), self.options);
            }
        }
        let Setup { problem, options, formulation, system, .. } = self;
        Mesher { problem, options, formulation, system }.mesh(bases, Some(mesh)).map(Rc::new)
    }
}

fn at_degree(piece: &Piece, degree: usize, options: &Options) -> Piece {
    match options.stretch {
        Some(stretch) if !piece.is_periodic() => Piece { degree, stretch, ..*piece },
        _ => piece.with_degree(degree),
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
    } else if surveyed.pieces.len() > 1 && (options.rank.is_some() || options.degree.is_some()) {
        vec![Piece::arc(axis.low, axis.high, total)]
    } else {
        surveyed.pieces.clone()
    };
    Basis { pieces }
}

/// Joins the pieces of an axis, and the two ends of a periodic axis whose basis is not.
fn join(
    formulation: &mut Formulation,
    problem: &Problem,
    axis: AxisId,
    basis: &Basis,
    breaks: &[f64],
) -> Result<(), Diagnostic> {
    let orders: Vec<usize> = (0..problem.fields.len()).map(|field| formulation.order(field, axis)).collect();
    let cuts = basis.pieces[1..].iter().map(|piece| (piece.low.next_down(), piece.low));
    let wrap = (problem.axes[axis].periodic && !basis.pieces[0].is_periodic()).then(|| (basis.high(), basis.low()));
    for (below, above) in cuts.chain(wrap) {
        let is_break = above == basis.low() || breaks.contains(&above);
        let joins = is_break.then(|| rewrite::joins(&mut formulation.graph, problem, axis, above)).transpose()?;
        for (field, &order) in joins.as_ref().map_or(&orders, |joins| &joins.continuity).iter().enumerate() {
            formulation.constraints[axis][field]
                .extend((0..order).map(|order| vec![(above, order, 1.0), (below, order, -1.0)]));
        }
        for flux in joins.iter().flat_map(|joins| &joins.fluxes) {
            let span = problem.equations[flux.equation].span;
            if formulation.graph.as_number(flux.strength) != Some(0.0) {
                return Err(unsupported("a concentrated load", span));
            }
            let terms = formulation.separate(problem, flux.flux, span)?;
            let inset = 1e-13 * basis.length();
            let sides = [above + inset, below - inset].map(|x| formulation.constraint(problem, &terms, axis, x));
            let [Some((field, upper)), Some((_, lower))] = sides else {
                return Err(unsupported("a flux across a jump that depends on other axes or fields", span));
            };
            let upper = upper.into_iter().map(|(_, order, weight)| (above, order, weight));
            let lower = lower.into_iter().map(|(_, order, weight)| (below, order, -weight));
            formulation.constraints[axis][field].push(upper.chain(lower).collect());
        }
    }
    // One series across a jump in a coefficient would solve the equation without its flux condition.
    for &cut in breaks.iter().filter(|&&cut| basis.pieces.iter().all(|piece| piece.low != cut)) {
        if let Some(flux) = rewrite::joins(&mut formulation.graph, problem, axis, cut)?.fluxes.first() {
            return Err(unsupported("a jump in a coefficient inside one piece", problem.equations[flux.equation].span));
        }
    }
    Ok(())
}
