//! The unknowns on one mesh: each variable's traces and bubbles, with the first direction fastest.

use super::system::System;
use crate::basis::{AxisMap, Basis, Cells, Piece, Space};
use crate::expr::Expr;
use crate::linalg::{self, Matrix};
use crate::loss::grid::{Arrays, outer_product};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub struct Mesh {
    /// By axis. Time has one coefficient.
    pub bases: Vec<Basis>,
    /// The first is a point.
    lines: Vec<Line>,
    /// Each variable's line in each direction, and its unknowns.
    pub kinds: Vec<[usize; 2]>,
    pub ranges: Vec<Range<usize>>,
}

/// A space along one direction.
pub struct Line {
    pub space: Option<Space>,
    expansion: Cells,
    restriction: OnceLock<[Cells; 2]>,
    metric: Vec<f64>,
}

/// Each variable's coefficients in the bases.
pub type Series = Vec<Vec<f64>>;

/// Two maps, or their transposes, along the two directions of an array.
pub fn along_both([first, second]: [&Cells; 2], source: &[f64], transposed: bool) -> Vec<f64> {
    let once = first.along(1, source, transposed);
    second.along(if transposed { first.columns } else { first.rows() }, &once, transposed)
}

impl Line {
    fn new(space: Option<Space>) -> Self {
        let expansion = space.as_ref().map_or(Cells::unit(1, 0), Space::expansion);
        let metric = space.as_ref().map_or(vec![1.0], |space| space.basis.metric());
        Self { space, expansion, restriction: OnceLock::new(), metric }
    }

    pub fn size(&self) -> usize {
        self.expansion.columns
    }

    fn restricted(&self, inner: usize, mut coefficients: Vec<f64>) -> Vec<f64> {
        let Some(space) = &self.space else { return coefficients };
        let [to_traces, to_bubbles] = self.restriction.get_or_init(|| space.restriction());
        let mut unknowns = to_traces.along(inner, &coefficients, true);
        linalg::add_scaled(&mut coefficients, -1.0, &self.expansion.along(inner, &unknowns, false));
        linalg::add_scaled(&mut unknowns, 1.0, &to_bubbles.along(inner, &coefficients, true));
        unknowns
    }
}

impl Mesh {
    pub fn new(system: &System, bases: Vec<Basis>) -> Self {
        let (mut lines, mut kinds, mut ranges) = (vec![Line::new(None)], Vec::new(), Vec::<Range<usize>>::new());
        for variable in &system.variables {
            let kind = [0, 1].map(|direction| {
                let space = variable.has[direction].then(|| match (variable.field, system.axes[direction]) {
                    (Some(field), axis) => system.statement.space(field, axis, &bases[axis]),
                    (None, axis) => Space::new(bases[axis].clone(), 0, vec![0; bases[axis].pieces.len()]),
                });
                lines.iter().position(|line| line.space == space).unwrap_or_else(|| {
                    lines.push(Line::new(space));
                    lines.len() - 1
                })
            });
            let start = ranges.last().map_or(0, |last| last.end);
            ranges.push(start..start + lines[kind[0]].size() * lines[kind[1]].size());
            kinds.push(kind);
        }
        Self { bases, lines, kinds, ranges }
    }

    pub fn unknowns(&self) -> usize {
        self.ranges.last().map_or(0, |last| last.end)
    }

    pub fn lines(&self, variable: usize) -> [&Line; 2] {
        self.kinds[variable].map(|kind| &self.lines[kind])
    }

    pub fn is_number(&self, variable: usize) -> bool {
        self.kinds[variable] == [0; 2]
    }

    fn coefficients(&self, variable: usize, unknowns: &[f64]) -> Vec<f64> {
        let ([first, second], own) = (self.lines(variable), &unknowns[self.ranges[variable].clone()]);
        match (&first.space, &second.space) {
            (None, None) => own.to_vec(),
            (_, None) => first.expansion.along(1, own, false),
            _ => along_both([&first.expansion, &second.expansion], own, false),
        }
    }

    pub fn series(&self, unknowns: &[f64]) -> Series {
        (0..self.ranges.len()).map(|variable| self.coefficients(variable, unknowns)).collect()
    }

    /// The unknowns that come nearest to a series.
    pub fn restricted(&self, series: Series) -> Vec<f64> {
        let restrict = |(variable, coefficients): (usize, Vec<f64>)| {
            let [first, second] = self.lines(variable);
            second.restricted(first.size(), first.restricted(1, coefficients))
        };
        series.into_iter().enumerate().flat_map(restrict).collect()
    }

    /// The factors on a variable's coefficients that make their norm about its root mean square.
    pub fn metric(&self, variable: usize) -> impl Iterator<Item = f64> {
        let [first, second] = self.lines(variable);
        second.metric.iter().flat_map(|outer| first.metric.iter().map(move |inner| inner * outer))
    }

    /// About the root mean square of a variable.
    #[inline]
    pub fn size(&self, variable: usize, unknowns: &[f64]) -> f64 {
        if self.is_number(variable) {
            return unknowns[self.ranges[variable].start].abs();
        }
        let mut coefficients = self.coefficients(variable, unknowns);
        let ([first, second], mut square) = (self.lines(variable), 0.0);
        for (line, outer) in coefficients.chunks_exact_mut(first.metric.len()).zip(&second.metric) {
            line.iter_mut().zip(&first.metric).for_each(|(value, inner)| *value *= inner * outer);
            square += linalg::dot(line, line);
        }
        square.sqrt()
    }

    /// The fields of a series.
    pub fn arrays(&self, system: &System, series: &Series) -> Arrays {
        let mut arrays = Arrays::zeros(system.problem, self.bases.clone());
        arrays.values = series[..system.problem.fields.len()].concat();
        arrays
    }

    /// What takes a series on another mesh to one on this.
    pub fn transfer(&self, system: &System, from: &Mesh) -> impl Fn(Series) -> Series {
        let map = |&axis: &usize| {
            (from.bases[axis] != self.bases[axis]).then(|| AxisMap::transfer(&from.bases[axis], &self.bases[axis]))
        };
        let maps: Vec<Option<AxisMap>> = system.axes.iter().map(map).collect();
        move |series| {
            let transfer = |(variable, mut values): (usize, Vec<f64>)| {
                let mut shape = from.lines(variable).map(|line| line.metric.len());
                for (direction, map) in maps.iter().enumerate().filter(|it| from.kinds[variable][it.0] > 0) {
                    values = map.as_ref().map(|map| map.along(direction, &mut shape, &values)).unwrap_or(values);
                }
                values
            };
            series.into_iter().enumerate().map(transfer).collect()
        }
    }

    pub fn constant(&self, variable: usize, value: f64) -> Vec<f64> {
        let ones = self.lines(variable).map(|line| line.space.as_ref().map_or(vec![1.0], |space| space.basis.one()));
        outer_product([vec![value]].into_iter().chain(ones))
    }

    /// The series through each variable's starting values at the nodes.
    pub fn initial(&self, system: &System) -> Series {
        let inverse = |it: &Piece| (Arc::new(it.interpolate(Matrix::identity(it.size(), it.size()).as_ref())), 1.0);
        let mut point = vec![system.evolution.start; self.bases.len()];
        let mut interpolate = |variable: usize, start: Expr| {
            let (data, lines) = (system.evolution.graph.evaluator(start), self.lines(variable));
            let nodes = lines.map(|line| line.space.as_ref().map_or(vec![0.0], |it| it.basis.nodes().nodes));
            let value = |place: [f64; 2]| {
                system.axes.iter().zip(place).for_each(|(&axis, coordinate)| point[axis] = coordinate);
                system.problem.data_at(&data, &point)
            };
            let places = nodes[1].iter().flat_map(|&y| nodes[0].iter().map(move |&x| [x, y]));
            let (mut values, mut shape) = (places.map(value).collect::<Vec<_>>(), nodes.each_ref().map(Vec::len));
            for (direction, space) in lines.iter().enumerate().filter_map(|(it, line)| Some((it, line.space.as_ref()?)))
            {
                values =
                    AxisMap::diagonal(space.basis.pieces.iter().map(inverse)).along(direction, &mut shape, &values);
            }
            values
        };
        let series = |variable: usize| match system.variables[variable].start {
            Some(start) => interpolate(variable, start),
            None => self.constant(variable, 0.0),
        };
        (0..self.ranges.len()).map(series).collect()
    }
}
