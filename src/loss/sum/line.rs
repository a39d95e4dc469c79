//! One axis at one resolution: each field's functions, and every factor of the system at exact nodes.

use super::{DataId, Factor, Reading, System, Where};
use crate::basis::{Basis, Piece, Rule};
use crate::expr::{FieldId, Real};
use crate::linalg::{self, Matrix};
use std::collections::BTreeMap;

/// A known function of one axis.
#[derive(Clone, Debug)]
pub struct Series {
    pub basis: Basis,
    pub coefficients: Vec<f64>,
}

impl Series {
    pub fn at(&self, points: &[f64]) -> Vec<f64> {
        let values = self.basis.values(points, 0);
        (values * faer::ColRef::from_slice(&self.coefficients)).iter().copied().collect()
    }
}

/// A weight on the squared residual that stands in for the box's ends.
#[derive(Clone, Debug)]
pub struct Window {
    /// Its root, over the whole period.
    pub root: Series,
    /// The part of the period that is the box.
    pub inside: (f64, f64),
}

impl Window {
    /// The basis for the same series on the box alone.
    pub fn restricted(&self, whole: &Basis) -> Basis {
        let (low, high) = self.inside;
        Piece { low, high, stretch: whole.length() / (high - low), ..whole.pieces[0] }.into()
    }
}

#[derive(Clone, Debug)]
pub struct Line {
    pub basis: Basis,
    /// For each field, the coefficients (rows) of its orthonormal functions (columns).
    pub spaces: Vec<Matrix>,
    /// Exact for the squared residual's mean.
    pub rule: Rule,
    readings: BTreeMap<(FieldId, Option<Real>, Reading), Matrix>,
    weights: BTreeMap<(Option<Real>, Option<DataId>), Vec<f64>>,
}

impl Line {
    /// The data have the pieces and the stretch of `basis`, unless there is a window.
    pub fn new(
        system: &System,
        axis: usize,
        basis: Basis,
        spaces: Vec<Matrix>,
        data: &[Series],
        window: Option<&Window>,
    ) -> Line {
        let mut rule = basis.rule(|piece| {
            let index = basis.locate(piece.global(0.0));
            let degree = |series: &Series| series.basis.pieces[index].degree;
            let of =
                |factor: &Factor| factor.readings.len() * piece.degree + factor.data.map_or(0, |id| degree(&data[id]));
            let highest = system.factors(axis).map(|(factor, _)| of(factor)).fold(piece.degree, usize::max);
            2 * (highest + window.map_or(0, |window| degree(&window.root)))
        });
        let inside = window.map_or_else(|| basis.clone(), |window| window.restricted(&basis));
        if let Some(Window { root, .. }) = window {
            let stretch = inside.pieces[0].stretch;
            rule.weights
                .iter_mut()
                .zip(root.at(&rule.nodes))
                .for_each(|(weight, root)| *weight *= stretch * root * root);
        }
        let (mut readings, mut weights) = (BTreeMap::new(), BTreeMap::new());
        for (factor, fields) in system.factors(axis) {
            let at = factor.site.at;
            let site = at.map_or_else(|| rule.clone(), |Real(x)| Rule { nodes: vec![x], weights: vec![1.0] });
            for id in [None, factor.data] {
                weights.entry((at, id)).or_insert_with(|| weighted(&site, f64::sqrt, id.map(|id| &data[id])));
            }
            for (&field, &reading) in fields.iter().zip(&factor.readings) {
                readings.entry((field, at, reading)).or_insert_with(|| {
                    let values = match reading.place {
                        Where::Here => basis.values(&site.nodes, reading.order),
                        Where::Held(Real(x)) => basis.values(&vec![x; site.nodes.len()], reading.order),
                        Where::Integral(id) => {
                            let against = id.map(|id| &data[id]);
                            let highest =
                                against.iter().flat_map(|it| &it.basis.pieces).map(|piece| piece.degree).max();
                            let rule = inside.rule(|piece| piece.degree + 2 * highest.unwrap_or(0));
                            let weights = weighted(&rule, |weight| weight * inside.length(), against);
                            let rows = Matrix::from_fn(site.nodes.len(), weights.len(), |_, node| weights[node]);
                            linalg::multiply(rows.as_ref(), basis.values(&rule.nodes, reading.order).as_ref())
                        }
                    };
                    linalg::multiply(values.as_ref(), spaces[field].as_ref())
                });
            }
        }
        Line { basis, spaces, rule, readings, weights }
    }

    /// The number of a field's functions.
    pub fn size(&self, field: FieldId) -> usize {
        self.spaces[field].ncols()
    }

    /// What a reading makes of each of a field's functions (columns) at each node of a site (rows).
    pub fn reading(&self, field: FieldId, at: Option<Real>, reading: Reading) -> &Matrix {
        &self.readings[&(field, at, reading)]
    }

    /// A factor's data at its site's nodes, times the roots of their weights.
    pub fn weights(&self, factor: &Factor) -> &[f64] {
        &self.weights[&(factor.site.at, factor.data)]
    }
}

fn weighted(rule: &Rule, weight: impl Fn(f64) -> f64, data: Option<&Series>) -> Vec<f64> {
    let values = data.map_or_else(|| vec![1.0; rule.nodes.len()], |data| data.at(&rule.nodes));
    rule.weights.iter().zip(values).map(|(&each, value)| weight(each) * value).collect()
}
