//! Every axis at one resolution, with the data projected to match.

use super::formulate::{Datum, Formulation};
use super::space::Recipe;
use crate::basis::{Basis, Piece, Rule};
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, FieldId, Real};
use crate::form::{Ends, Options};
use crate::linalg::{self, Matrix};
use crate::loss::sum::{Line, Series, System, Where, Window};
use crate::problem::Problem;
use crate::project::{self, Resolution};

/// The window falls from 1 to 0 as an error function, centred this many of its widths outside the box, so that it
/// is within 1e-8 of 1 on the box.
const WINDOW_CENTRE: f64 = 4.0;
/// The margin in widths. Where the window is all but 0, the fields are free to turn and meet their periodic images.
const WINDOW_MARGIN: f64 = 20.0;
/// The window's least value. Were it 0, nothing would fix the functions that live only out there.
const WINDOW_FLOOR: f64 = 3e-8;
/// A series keeps all its digits at another stretch, down to 2, with this degree.
const LEAST_RESTRETCHED_DEGREE: usize = 20;

#[derive(Default)]
pub struct Mesh {
    pub lines: Vec<Line>,
    /// With nodes for the nonlinear equations alone, if there are linear ones too. Rough initial data need many more.
    pub nonlinear_lines: Vec<Line>,
    /// By axis and then by datum.
    pub data: Vec<Vec<Series>>,
    /// The relative error of each of those.
    pub errors: Vec<Vec<f64>>,
    windows: Vec<Option<Window>>,
}

/// Makes meshes for one problem.
pub struct Mesher<'a> {
    pub problem: &'a Problem,
    /// The highest derivative of each field along each axis.
    pub orders: &'a [Vec<usize>],
    pub options: &'a Options,
    pub formulation: &'a Formulation,
    pub system: &'a System,
}

impl Mesher<'_> {
    /// Axes whose basis is as in `previous` are taken from there.
    pub fn mesh(&self, bases: Vec<Basis>, previous: Option<&Mesh>) -> Result<Mesh, Diagnostic> {
        let (mut mesh, mut known) = (Mesh::default(), Vec::new());
        let [nonlinear, linear] = self.system.halves();
        let is_mixed = !nonlinear.monomials.is_empty() && !linear.monomials.is_empty();
        for (axis, basis) in bases.into_iter().enumerate() {
            if let Some(old) = previous.filter(|old| old.lines[axis].basis == basis) {
                mesh.lines.push(old.lines[axis].clone());
                mesh.nonlinear_lines.extend(old.nonlinear_lines.get(axis).cloned());
                mesh.data.push(old.data[axis].clone());
                mesh.errors.push(old.errors[axis].clone());
                mesh.windows.push(old.windows[axis].clone());
                continue;
            }
            let window = self.window(axis, &basis);
            let (data, errors) = self.project(axis, &basis, window.is_some())?;
            let spaces: Vec<Matrix> = (0..self.problem.fields.len())
                .map(|field| self.space(field, axis, &basis, window.as_ref(), &mut known))
                .collect();
            let line = |system| Line::new(system, axis, basis.clone(), spaces.clone(), &data, window.as_ref());
            mesh.lines.push(line(self.system));
            mesh.nonlinear_lines.extend(is_mixed.then(|| line(&nonlinear)));
            mesh.data.push(data);
            mesh.errors.push(errors);
            mesh.windows.push(window);
        }
        Ok(mesh)
    }

    fn space(
        &self,
        field: FieldId,
        axis: AxisId,
        basis: &Basis,
        window: Option<&Window>,
        known: &mut Vec<(Recipe, Matrix)>,
    ) -> Matrix {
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
            rule: inner_product(basis, window),
            constraints: self.formulation.constraints[axis][field].clone(),
            order: self.orders[field][axis],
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
        let data = self.formulation.data[axis].iter().filter_map(|datum| datum.expr);
        let factors: Vec<_> = data.flat_map(|expr| basis.pieces.iter().map(move |piece| (expr, own(piece)))).collect();
        let resolution = self.options.projection_degree.map_or_else(Resolution::default, Resolution::Degree);
        let projections =
            project::one_axis(&self.formulation.graph, self.problem, &factors, resolution).map_err(|fault| {
                if is_windowed {
                    fault.hint("a window needs the data beyond the box too; `--ends torus` does not")
                } else {
                    fault
                }
            })?;
        let mut joined = projections.chunks(basis.pieces.len()).map(|parts| {
            let basis = Basis { pieces: parts.iter().map(|part| part.piece).collect() };
            let coefficients = parts.iter().flat_map(|part| part.coefficients.iter().copied()).collect();
            (Series { basis, coefficients }, parts.iter().map(|part| part.error).fold(0.0, f64::max))
        });
        let one = || (Series { basis: basis.clone(), coefficients: basis.one() }, 0.0);
        let of_expr = |datum: &Datum| datum.expr.and_then(|_| joined.next()).unwrap_or_else(one);
        let (mut data, mut errors): (Vec<Series>, Vec<f64>) = self.formulation.data[axis].iter().map(of_expr).unzip();
        self.multiply_by_crossed(
            axis,
            &Basis { pieces: basis.pieces.iter().map(own).collect() },
            &mut data,
            &mut errors,
        );
        Ok((data, errors))
    }

    /// Multiplies data by their letters of crossed data, as series with the stretch of `basis`.
    fn multiply_by_crossed(&self, axis: AxisId, basis: &Basis, data: &mut [Series], errors: &mut [f64]) {
        let Formulation { data: all, crossed, .. } = self.formulation;
        let ids: Vec<usize> = (0..data.len()).filter(|&id| !all[axis][id].letters.is_empty()).collect();
        if ids.is_empty() {
            return;
        }
        let letter = |&(index, edge): &(usize, usize)| &crossed[index].automaton.steps[axis].edges[edge].letter;
        let factors = |id: usize| all[axis][id].letters.iter().flat_map(letter).chain([&data[id]]);
        let piece = |(index, piece): (usize, &Piece)| {
            let total = |&id: &usize| factors(id).map(|series| series.basis.pieces[index].degree).sum();
            Piece { degree: ids.iter().map(total).fold(LEAST_RESTRETCHED_DEGREE, usize::max), ..*piece }
        };
        let basis = Basis { pieces: basis.pieces.iter().enumerate().map(piece).collect() };
        let products = basis.project(|points| {
            let mut values = Matrix::ones(points.len(), ids.len());
            for (column, series) in
                ids.iter().enumerate().flat_map(|(column, &id)| factors(id).map(move |it| (column, it)))
            {
                values
                    .col_as_slice_mut(column)
                    .iter_mut()
                    .zip(series.at(points))
                    .for_each(|(value, factor)| *value *= factor);
            }
            values
        });
        for (column, &id) in ids.iter().enumerate() {
            data[id] = Series { basis: basis.clone(), coefficients: products.col_as_slice(column).to_vec() };
            errors[id] =
                all[axis][id].letters.iter().map(|&(index, _)| crossed[index].error).fold(errors[id], f64::max);
        }
    }

    fn window(&self, axis: AxisId, basis: &Basis) -> Option<Window> {
        let axis = &self.problem.axes[axis];
        let margin = axis.low - basis.low();
        (self.options.ends == Some(Ends::Window) && margin > 0.0).then(|| {
            let width = margin / WINDOW_MARGIN;
            let fall = |distance: f64| 0.5 * libm::erfc(distance / width - WINDOW_CENTRE);
            // The spectrum is exp(-(k·width)²/4), which is 1e-13 at k·width = 11.
            let degree = (11.0 * basis.length() / (std::f64::consts::TAU * width)) as usize;
            let basis = Basis::from(Piece::periodic(basis.low(), basis.high(), degree));
            let values = |x: &[f64]| {
                Matrix::from_fn(x.len(), 1, |i, _| fall(axis.low - x[i]) * fall(x[i] - axis.high) + WINDOW_FLOOR)
            };
            let coefficients = basis.project(values).col_as_slice(0).to_vec();
            Window { root: Series { basis, coefficients }, inside: (axis.low, axis.high) }
        })
    }
}

/// The rule in which an axis's functions are orthonormal.
fn inner_product(basis: &Basis, window: Option<&Window>) -> Rule {
    let Some(window) = window else { return basis.rule(|piece| 2 * piece.degree) };
    let mut rule = basis.rule(|piece| 2 * (piece.degree + window.root.basis.pieces[0].degree));
    let (stretch, roots) = (window.restricted(basis).pieces[0].stretch, window.root.at(&rule.nodes));
    rule.weights.iter_mut().zip(roots).for_each(|(weight, root)| *weight *= stretch * root * root);
    rule
}

impl Mesh {
    /// The coefficients of the field's functions that are nearest to those which `sample` evaluates.
    pub fn project(&self, field: FieldId, axis: AxisId, sample: impl FnOnce(&[f64]) -> Matrix) -> Matrix {
        let line = &self.lines[axis];
        let rule = inner_product(&line.basis, self.windows[axis].as_ref());
        let functions = line.basis.values(&rule.nodes, 0) * &line.spaces[field];
        linalg::multiply(functions.transpose(), linalg::scale_rows(&rule.weights, &sample(&rule.nodes)).as_ref())
    }

    /// The part of each factor that lies in the two highest degrees.
    pub fn tail(&self, field: FieldId, axis: AxisId, factors: &Matrix) -> Matrix {
        let Line { basis, spaces, .. } = &self.lines[axis];
        let mut coefficients = &spaces[field] * factors;
        if let Some(window) = &self.windows[axis] {
            // Under a window the plain modes are far from orthogonal, so what counts is what the others cannot do.
            let rule = inner_product(basis, Some(window));
            let roots: Vec<f64> = rule.weights.iter().map(|weight| weight.sqrt()).collect();
            let values = linalg::scale_rows(&roots, &basis.values(&rule.nodes, 0));
            let lower = values.subcols(0, basis.size() - 4);
            let nearest = linalg::least_squares(lower, (&values * &coefficients).as_ref());
            let mut low = coefficients.subrows_mut(0, lower.ncols());
            low -= nearest;
        } else {
            basis.spans().for_each(|(_, span)| coefficients.subrows_mut(span.start, span.len() - 4).fill(0.0));
        }
        self.project(field, axis, |points| basis.values(points, 0) * coefficients)
    }

    /// An axis's basis over the box alone, and the matrix that leads to it from a windowed one.
    pub fn on_the_box(&self, axis: AxisId) -> (Basis, Option<Matrix>) {
        let whole = &self.lines[axis].basis;
        let Some(window) = &self.windows[axis] else { return (whole.clone(), None) };
        let basis = window.restricted(whole);
        let transfer = basis.transfer_from(whole);
        (basis, Some(transfer))
    }

    /// The matrix that takes a field's coefficients on one axis to vectors with the inner products of the box.
    /// Only under a window is that not the identity.
    pub fn box_root(&self, field: FieldId, axis: AxisId) -> Option<Matrix> {
        let (line, window) = (&self.lines[axis], self.windows[axis].as_ref()?);
        let rule = window.restricted(&line.basis).rule(|piece| 2 * piece.degree);
        let roots: Vec<f64> = rule.weights.iter().map(|weight| weight.sqrt()).collect();
        Some(linalg::scale_rows(&roots, &(line.basis.values(&rule.nodes, 0) * &line.spaces[field])))
    }

    /// The largest relative error of any projected datum.
    pub fn data_error(&self) -> f64 {
        self.errors.iter().flatten().copied().fold(0.0, f64::max)
    }
}
