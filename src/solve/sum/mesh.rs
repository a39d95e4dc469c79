//! Every axis at one resolution, with the data projected to match.

use super::formulate::Formulation;
use super::space::Recipe;
use crate::basis::{Basis, Piece};
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, FieldId, Real};
use crate::linalg::{self, Matrix};
use crate::loss::sum::{Line, Series, System, Where, Window, scale_rows};
use crate::problem::Problem;
use crate::project::{self, Resolution};
use crate::solve::{Ends, Options};

/// The window falls from 1 to 0 as an error function. With this many of its widths between the box and the
/// middle of the margin, it is within 1e-8 of both.
const WINDOW_WIDTHS: f64 = 4.0;

#[derive(Default)]
pub struct Mesh {
    pub lines: Vec<Line>,
    /// By axis and then by datum.
    pub data: Vec<Vec<Series>>,
    /// The relative error of each of those.
    pub errors: Vec<Vec<f64>>,
    windows: Vec<Option<Window>>,
}

/// Makes meshes for one problem.
pub struct Mesher<'a> {
    pub problem: &'a Problem,
    pub options: &'a Options,
    pub formulation: &'a Formulation,
    pub system: &'a System,
}

impl Mesher<'_> {
    /// Axes whose basis is as in `previous` are taken from there.
    pub fn mesh(&self, bases: Vec<Basis>, previous: Option<&Mesh>) -> Result<Mesh, Diagnostic> {
        let (mut mesh, mut known) = (Mesh::default(), Vec::new());
        for (axis, basis) in bases.into_iter().enumerate() {
            if let Some(old) = previous.filter(|old| old.lines[axis].basis == basis) {
                mesh.lines.push(old.lines[axis].clone());
                mesh.data.push(old.data[axis].clone());
                mesh.errors.push(old.errors[axis].clone());
                mesh.windows.push(old.windows[axis].clone());
                continue;
            }
            let window = self.window(axis, &basis);
            let (data, errors) = self.project(axis, &basis, window.is_some())?;
            let spaces =
                (0..self.problem.fields.len()).map(|field| self.space(field, axis, &basis, &mut known)).collect();
            mesh.lines.push(Line::new(self.system, axis, basis, spaces, &data, window.as_ref()));
            mesh.data.push(data);
            mesh.errors.push(errors);
            mesh.windows.push(window);
        }
        Ok(mesh)
    }

    fn space(&self, field: FieldId, axis: AxisId, basis: &Basis, known: &mut Vec<(Recipe, Matrix)>) -> Matrix {
        if !self.problem.fields[field].axes.contains(&axis) {
            return faer::ColRef::from_slice(&basis.one()).as_mat().to_owned();
        }
        let mut penalised: Vec<(Real, usize)> = Vec::new();
        for (factor, fields) in self.system.factors(axis) {
            let own = fields
                .iter()
                .zip(&factor.readings)
                .filter(|(other, reading)| **other == field && reading.place == Where::Here);
            penalised.extend(own.filter_map(|(_, reading)| Some((factor.site.at?, reading.order))));
        }
        penalised.sort();
        penalised.dedup();
        let recipe = Recipe {
            basis: basis.clone(),
            constraints: self.formulation.constraints[axis][field].clone(),
            order: self.formulation.order(field, axis),
            penalised: penalised.into_iter().map(|(Real(x), order)| (x, order)).collect(),
        };
        if let Some((_, functions)) = known.iter().find(|(other, _)| *other == recipe) {
            return functions.clone();
        }
        let functions = recipe.functions();
        known.push((recipe, functions.clone()));
        functions
    }

    /// With a window, the data go on beyond the box by their formulas, which need not be periodic.
    fn project(&self, axis: AxisId, basis: &Basis, is_windowed: bool) -> Result<(Vec<Series>, Vec<f64>), Diagnostic> {
        let own = |piece: &Piece| if is_windowed { Piece::arc(piece.low, piece.high, piece.degree) } else { *piece };
        let data = self.formulation.data[axis].iter();
        let factors: Vec<_> = data.flat_map(|&expr| basis.pieces.iter().map(move |piece| (expr, own(piece)))).collect();
        let resolution = self.options.projection_degree.map_or_else(Resolution::default, Resolution::Degree);
        let projections =
            project::one_axis(&self.formulation.graph, self.problem, &factors, resolution).map_err(|fault| {
                if is_windowed {
                    fault.hint("a window needs the data beyond the box too; `--ends torus` does not")
                } else {
                    fault
                }
            })?;
        let joined = projections.chunks(basis.pieces.len()).map(|parts| {
            let basis = Basis { pieces: parts.iter().map(|part| part.piece).collect() };
            let coefficients = parts.iter().flat_map(|part| part.coefficients.iter().copied()).collect();
            (Series { basis, coefficients }, parts.iter().map(|part| part.error).fold(0.0, f64::max))
        });
        Ok(joined.unzip())
    }

    fn window(&self, axis: AxisId, basis: &Basis) -> Option<Window> {
        let axis = &self.problem.axes[axis];
        let margin = axis.low - basis.low();
        (self.options.ends == Some(Ends::Window) && margin > 0.0).then(|| {
            let width = margin / (2.0 * WINDOW_WIDTHS);
            let fall = |distance: f64| 0.5 * libm::erfc(distance / width - WINDOW_WIDTHS);
            // The spectrum is exp(-(k·width)²/4), which is 1e-9 at k·width = 9.
            let degree = (9.0 * basis.length() / (std::f64::consts::TAU * width)) as usize;
            let basis = Basis::from(Piece::periodic(basis.low(), basis.high(), degree));
            let values = |x: &[f64]| Matrix::from_fn(x.len(), 1, |i, _| fall(axis.low - x[i]) * fall(x[i] - axis.high));
            let coefficients = basis.project(values).col_as_slice(0).to_vec();
            Window { root: Series { basis, coefficients }, inside: (axis.low, axis.high) }
        })
    }
}

impl Mesh {
    /// The coefficients of the field's functions that are nearest to those which `sample` evaluates.
    pub fn project(&self, field: FieldId, axis: AxisId, sample: impl FnOnce(&[f64]) -> Matrix) -> Matrix {
        let line = &self.lines[axis];
        let rule = line.basis.rule(|piece| 2 * piece.degree);
        let functions = line.basis.values(&rule.nodes, 0) * &line.spaces[field];
        linalg::multiply(functions.transpose(), scale_rows(&rule.weights, &sample(&rule.nodes)).as_ref())
    }

    /// An axis's basis over the box alone, and the matrix that leads to it from a windowed one.
    pub fn on_the_box(&self, axis: AxisId) -> (Basis, Option<Matrix>) {
        let whole = &self.lines[axis].basis;
        let Some(window) = &self.windows[axis] else { return (whole.clone(), None) };
        let basis = window.restricted(whole);
        let transfer = basis.transfer_from(whole);
        (basis, Some(transfer))
    }

    /// The largest relative error of any projected datum.
    pub fn data_error(&self) -> f64 {
        self.errors.iter().flatten().copied().fold(0.0, f64::max)
    }
}
