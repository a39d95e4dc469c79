//! An evolution as a first-order system, on no mesh yet.
//!
//! Its *variables* are the fields, then their lower derivatives in time, and then the integrals in the equations.

use super::formula::{Directions, Formula, Given, Probe};
use super::pairing::{self, Owner, Trace};
use crate::diagnostic::Span;
use crate::expr::{AxisId, Expr, FieldId, Graph, Node};
use crate::policy::Control;
use crate::problem::Problem;
use crate::program::Kernel;
use crate::project::peaks::{self, Feature, Zone};
use crate::rewrite::{self, Interval};
use crate::statement::{Evolution, Statement};
use std::collections::HashMap;

pub struct System<'a> {
    pub problem: &'a Problem,
    pub statement: &'a Statement<'a>,
    pub evolution: &'a Evolution,
    pub control: &'a Control,
    /// The axis of each direction that has one.
    pub axes: Vec<AxisId>,
    pub variables: Vec<Variable>,
    pub equations: Vec<Equation>,
    /// The tests of the choices that depend on fields and on no place. A step holds each choice as it was.
    pub switches: Vec<(Formula, Span)>,
    /// The other functions of fields that may be sharp.
    pub features: Vec<Sharp>,
    /// Whether a singular face stands in for a condition.
    pub has_open_face: bool,
    /// The variable that each field, or derivative in time of it, is.
    levels: HashMap<(FieldId, usize), usize>,
    /// Extends the evolution's.
    pub graph: Graph,
    /// The switch of each test, and the variable of each integral.
    pub known: HashMap<Expr, usize>,
}

pub struct Sharp {
    pub argument: Formula,
    pub feature: Feature,
    /// Whether the argument may reach zero, so that a negative power of it has a pole and no peak.
    pub may_vanish: bool,
    /// Whether the nodes must resolve it. In a capacity they need not: each takes its share of heat as it passes.
    pub needs_nodes: bool,
}

pub struct Variable {
    /// An integral has none.
    pub field: Option<FieldId>,
    pub has: Directions,
    pub is_algebraic: bool,
    /// Its value at the start, or a guess if it is algebraic.
    pub start: Option<Expr>,
}

pub struct Equation {
    pub formula: Formula,
    pub slopes: Kernel,
    /// The variable whose shapes test it.
    pub owner: usize,
    pub trace: Option<Trace>,
    pub span: Span,
}

impl<'a> System<'a> {
    /// `None` if the method cannot take it.
    pub fn new(statement: &'a Statement, evolution: &'a Evolution, control: &'a Control) -> Option<Self> {
        let problem = statement.problem;
        let axes: Vec<AxisId> = (0..problem.axes.len()).filter(|&axis| axis != evolution.axis).collect();
        let owners = pairing::owners(statement, evolution).filter(|_| axes.len() <= 2)?;
        let (variables, equations, switches, features, has_open_face, levels, known) = Default::default();
        let graph = evolution.graph.clone();
        let mut system = Self {
            problem,
            statement,
            evolution,
            control,
            axes,
            variables,
            equations,
            switches,
            features,
            has_open_face,
            levels,
            graph,
            known,
        };
        system.declare();
        let mut is_weighted = vec![false; problem.axes.len()];
        for (&index, &Owner { field, trace }) in evolution.lasting.iter().zip(&owners) {
            (!control.stopped()).then_some(())?;
            let block = &statement.blocks[index];
            let residual = if trace.is_none() { system.parabolic(block.residual, field) } else { block.residual };
            let mut factors = vec![system.frozen(residual, block.span)?];
            let watched =
                if residual == block.residual { factors[0] } else { system.frozen(block.residual, block.span)? };
            system.watch(watched)?;
            for axis in system.axes.clone().into_iter().filter(|_| trace.is_none()) {
                let weight = system.weight(block.residual, field, axis);
                is_weighted[axis] |= weight.is_some();
                factors.extend(weight);
            }
            let weighted = system.graph.product(factors);
            let (formula, top) = (system.formula(weighted, block.span)?, system.order(field).max(1) - 1);
            system.add(formula, system.levels[&(field, top)], trace, block.span);
        }
        let sides = system.axes.iter().filter(|&&axis| !problem.axes[axis].periodic);
        let faces = sides.flat_map(|&axis| [problem.axes[axis].low, problem.axes[axis].high].map(|face| (axis, face)));
        let open = Vec::from_iter(
            faces.filter(|&(axis, face)| pairing::lacks_condition(statement, evolution, &owners, axis, face)),
        );
        system.has_open_face = !open.is_empty();
        // A coefficient that depends on the fields passes for singular, so there the weight must vouch for it.
        let is_excused = |(axis, face)| statement.is_singular(axis, face) && (statement.is_linear || is_weighted[axis]);
        open.into_iter().all(is_excused).then_some(system)
    }

    /// Whether the Jacobian never changes.
    pub fn is_constant(&self) -> bool {
        self.equations.iter().all(|Equation { formula, slopes, .. }| {
            let given = |input: usize| formula.given.get(input.checked_sub(formula.probes.len())?);
            slopes.used_inputs().into_iter().all(|input| matches!(given(input), Some(Given::Coordinate(_))))
        })
    }

    pub fn order(&self, field: FieldId) -> usize {
        self.statement.orders[field][self.evolution.axis]
    }

    fn directions(&self, axes: &[AxisId]) -> Directions {
        [0, 1].map(|direction| self.axes.get(direction).is_some_and(|axis| axes.contains(axis)))
    }

    pub fn free(&self, expr: Expr) -> Directions {
        self.directions(&self.problem.free_axes(&self.graph, expr))
    }

    fn add(&mut self, formula: Formula, owner: usize, trace: Option<Trace>, span: Span) {
        self.equations.push(Equation { slopes: formula.slopes(), formula, owner, trace, span });
    }

    fn declare(&mut self) {
        let (problem, evolution) = (self.problem, self.evolution);
        let lowest = (0..problem.fields.len()).map(|field| (field, 0));
        let higher = evolution.initial.iter().map(|it| (it.jet.field, it.jet.order(evolution.axis)));
        for (field, level) in lowest.chain(higher.filter(|it| it.1 > 0)) {
            let (declared, variable) = (&problem.fields[field], self.variables.len());
            let (has, is_algebraic) = (self.directions(&declared.axes), self.order(field) == 0);
            self.variables.push(Variable { field: Some(field), has, is_algebraic, start: declared.guess });
            self.levels.insert((field, level), variable);
            if level > 0 {
                let lower = self.levels[&(field, level - 1)];
                let rate = Formula::of(Probe { is_rate: true, ..Probe::of(lower) }, has);
                self.add(rate.less(1.0, variable), lower, None, declared.span);
            }
        }
        for initial in evolution.initial.iter().chain(&evolution.surplus) {
            self.variables[self.levels[&(initial.jet.field, initial.jet.order(evolution.axis))]].start =
                Some(initial.value);
        }
    }

    fn watch(&mut self, root: Expr) -> Option<()> {
        let found = peaks::features(&self.graph, self.problem, &self.graph.reachable(&[root]));
        let slopes = if found.is_empty() { Vec::new() } else { rewrite::slopes(&mut self.graph, self.problem, root) };
        let [capacities, diffusions] = [true, false].map(|in_time| {
            let is_wanted =
                |&(axis, order): &(AxisId, usize)| (axis == self.evolution.axis) == in_time && (in_time || order > 1);
            let wanted = slopes
                .iter()
                .filter(|it| matches!(&self.graph[it.0], Node::Jet(jet) if jet.orders.iter().any(is_wanted)));
            self.graph.reachable(&Vec::from_iter(wanted.map(|it| it.1)))
        });
        for feature @ Feature { argument, zone, .. } in found {
            if self.has_slope(argument) && self.features.iter().all(|known| known.feature != feature) {
                let may_vanish = Interval::of(&self.graph, self.problem, argument).contains(0.0);
                let is_peak = matches!((zone, may_vanish), (Zone::Within(_), _) | (Zone::Share(_), false));
                let needs_nodes = is_peak && (diffusions.contains(&argument) || !capacities.contains(&argument));
                let argument = self.formula(argument, Span::default())?;
                self.features.push(Sharp { argument, feature, may_vanish, needs_nodes });
            }
        }
        Some(())
    }

    pub fn formula(&mut self, root: Expr, span: Span) -> Option<Formula> {
        let is_leaf = |node: &Node| matches!(node, Node::Jet(_) | Node::At(..) | Node::Integral(..) | Node::Axis(_));
        let mut leaves = self.graph.reachable_through(&[root], |expr| !is_leaf(&self.graph[expr]));
        leaves.retain(|&expr| is_leaf(&self.graph[expr]));
        leaves.sort_by_key(|&expr| matches!(self.graph[expr], Node::Axis(_)));
        let (mut probes, mut given) = (Vec::new(), Vec::new());
        for &leaf in &leaves {
            match self.graph[leaf] {
                Node::Axis(axis) if axis == self.evolution.axis => given.push(Given::Time),
                Node::Axis(axis) => given.push(match self.axes.iter().position(|&it| it == axis) {
                    Some(direction) => Given::Coordinate(direction),
                    None => Given::Setting(axis - self.problem.axes.len()),
                }),
                _ => probes.push(self.probe(leaf, span)?),
            }
        }
        let kernel = Kernel::lower(&self.graph, &self.problem.tables, &leaves, &[root]).ok()?;
        Some(Formula { kernel, probes, given, free: self.free(root) })
    }

    fn probe(&mut self, leaf: Expr, span: Span) -> Option<Probe> {
        match self.graph[leaf].clone() {
            Node::Jet(jet) => {
                let level = jet.order(self.evolution.axis);
                let is_rate = level > 0 && level == self.order(jet.field);
                let variable = *self.levels.get(&(jet.field, level - usize::from(is_rate)))?;
                let orders = [0, 1].map(|direction| self.axes.get(direction).map_or(0, |&axis| jet.order(axis)));
                Some(Probe { variable, is_rate, orders, at: [None; 2] })
            }
            Node::At(inner, axis, place) => {
                let mut probe = self.probe(inner, span)?;
                probe.at[self.axes.iter().position(|&it| it == axis)?] = Some(place);
                Some(probe)
            }
            Node::Integral(inner, over) => {
                // A test may be an integral too, so the variable goes by another key.
                let key = self.graph.add(Node::Diff(leaf, self.evolution.axis));
                if !self.known.contains_key(&key) {
                    let (formula, variable) = (self.formula(inner, span)?, self.variables.len());
                    self.variables.push(Variable {
                        field: None,
                        has: self.free(leaf),
                        is_algebraic: true,
                        start: None,
                    });
                    let volume = over.iter().map(|&axis| self.problem.axes[axis].length()).product();
                    self.add(formula.less(volume, variable), variable, None, span);
                    self.known.insert(key, variable);
                }
                Some(Probe::of(self.known[&key]))
            }
            _ => None,
        }
    }
}
