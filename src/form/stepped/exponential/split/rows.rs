//! Reads each equation as constant operators on variables and on pointwise outputs.

use super::{Action, Flow, Operand, Row, Split, Term, conditions, differentiate, structure};
use crate::expr::{AxisId, Expr, Graph, Jet, Node};
use crate::problem::Problem;
use crate::project::peaks::features;
use crate::rewrite;
use crate::statement::{Block, Statement};
use std::collections::BTreeMap;

/// Among more variables than this, coupling without a derivative is left to the kernel: each mode of what is coupled
/// linearly costs a dense elimination.
const MOST_COUPLED: usize = 12;

/// An operator applied to an expression, and the jets that have a constant factor in that.
struct Part {
    action: Action,
    expr: Expr,
    /// Each with its factor, and whether it occurs nowhere else.
    linear: Vec<(Jet, f64, bool)>,
}

/// An equation as it was written; or, if the factor of its rate varies, divided by that.
pub fn explicit(graph: &mut Graph, statement: &Statement, block: &Block, time: AxisId) -> Option<Expr> {
    let problem = statement.problem;
    let mut rates = rewrite::slopes(graph, problem, block.residual);
    rates.retain(|(leaf, _)| {
        matches!(&graph[*leaf], Node::Jet(jet) if jet.order(time) == statement.orders[jet.field][time].max(1))
    });
    if rates.iter().all(|(_, slope)| graph.as_number(*slope).is_some()) {
        return Some(problem.equations[block.equation].residual);
    }
    let [(rate, mass)] = rates[..] else { return None };
    // Latent heat is no smooth rate.
    let parts = graph.reachable(&[mass]);
    let is_sharp = features(graph, problem, &parts).iter().any(|feature| graph.has_field(feature.argument));
    (!is_sharp && !parts.contains(&rate)).then_some(())?;
    let factors = [graph.without(block.residual, &[rate]), graph.power(mass, -1.0)];
    let terms = [rate, graph.product(factors)];
    Some(graph.sum(terms))
}

/// Gathers terms by the derivatives and integrals along periodic axes that stand outside them. Those are cheaper and
/// more exact on the coefficients than by the chain rule.
fn peel(
    graph: &mut Graph,
    problem: &Problem,
    expr: Expr,
    (factor, mut action): (f64, Action),
    parts: &mut BTreeMap<Action, Vec<Expr>>,
) {
    let inner = match graph[expr].clone() {
        _ if !graph.has_field(expr) => None,
        Node::Sum(terms) => return terms.iter().for_each(|&term| peel(graph, problem, term, (factor, action), parts)),
        Node::Product(factors) if let [a, b] = factors[..] => {
            [(a, b), (b, a)].into_iter().find_map(|(number, other)| Some((other, graph.as_number(number)?)))
        }
        Node::Diff(inner, axis) if problem.axes[axis].periodic && !action.integrated[axis] => {
            action.orders[axis] += 1;
            Some((inner, 1.0))
        }
        Node::Integral(inner, axes) => {
            axes.iter().for_each(|&axis| action.integrated[axis] = true);
            Some((inner, 1.0))
        }
        _ => None,
    };
    match inner {
        Some((inner, number)) => peel(graph, problem, inner, (factor * number, action), parts),
        None => parts.entry(action).or_default().push(graph.scaled(factor, expr)),
    }
}

impl Split {
    /// Returns how far the initial values are from meeting the constraints.
    pub(super) fn add_rows(&mut self, equations: &[(Expr, Option<usize>)], start: f64) -> Option<f64> {
        let mut all: Vec<Vec<Part>> =
            equations.iter().map(|&(residual, _)| self.parts(residual)).collect::<Option<_>>()?;
        for variable in (1..self.moving).filter(|&variable| self.variables[variable].order > 0) {
            let term = |factor, operand| Term { factor, action: Action::default(), operand };
            let terms = vec![term(self.direction, Operand::Rate(variable - 1)), term(-1.0, Operand::Value(variable))];
            self.rows.push(Row { terms, owner: variable - 1, is_constraint: false, equation: None });
        }
        let terms = |parts: &Vec<Part>| {
            parts.iter().flat_map(|part| part.linear.iter().map(|it| self.term(part, it))).collect()
        };
        let owners = structure::owners(self, &all.iter().map(terms).collect::<Vec<_>>())?;
        let mut mismatch: f64 = 0.0;
        for (row, &(owner, _)) in owners.iter().enumerate().filter(|(_, (_, is_constraint))| *is_constraint) {
            mismatch = mismatch.max(self.broken_at_start(equations[row].0, start)?);
            if self.walls().next().is_some() {
                self.flow.is_none().then_some(())?;
                self.flow = Some(self.flow(&mut all, &owners, row, owner)?);
            }
        }
        for ((parts, (owner, is_constraint)), &(residual, equation)) in all.into_iter().zip(owners).zip(equations) {
            let axes = &self.problem.fields[self.variables[owner].field].axes;
            self.problem.free_axes(&self.graph, residual).iter().all(|axis| axes.contains(axis)).then_some(())?;
            if !(is_constraint && self.flow.is_some()) {
                let terms = self.terms(parts, owner)?;
                let is_linear = terms.iter().all(|term| matches!(term.operand, Operand::Value(_)));
                (is_linear || !is_constraint).then(|| self.rows.push(Row { terms, owner, is_constraint, equation }))?;
            }
        }
        Some(mismatch)
    }

    fn parts(&mut self, equation: Expr) -> Option<Vec<Part>> {
        let (Self { graph, problem, .. }, mut peeled) = (self, BTreeMap::new());
        peel(graph, problem, equation, (1.0, Action::default()), &mut peeled);
        let (actions, sums): (Vec<Action>, Vec<Expr>) =
            peeled.into_iter().map(|(action, all)| (action, graph.sum(all))).unzip();
        let mut parts = Vec::new();
        for (action, expr) in actions.into_iter().zip(rewrite::expand(graph, problem, &sums).ok()?) {
            let mut linear = Vec::new();
            for (leaf, slope) in rewrite::slopes(graph, problem, expr) {
                let Node::Jet(jet) = graph[leaf].clone() else { return None };
                let slope = rewrite::differentiated(graph, problem, &[slope]).ok()?[0];
                linear
                    .extend(constant_term(graph, slope).map(|factor| (jet, factor, graph.as_number(slope).is_some())));
            }
            parts.push(Part { action, expr, linear });
        }
        Some(parts)
    }

    fn term(&self, part: &Part, (jet, factor, _): &(Jet, f64, bool)) -> Term {
        let mut action = part.action;
        action.orders.iter_mut().zip(Action::of(jet, self.time).orders).for_each(|(outer, own)| *outer += own);
        let operand = self.operand(jet);
        Term {
            factor: factor * if matches!(operand, Operand::Rate(_)) { self.direction } else { 1.0 },
            action,
            operand,
        }
    }

    /// Whether a term acts on each mode alone, in the equation of `owner`, and should do so.
    fn is_stiff(&self, term: &Term, owner: usize) -> bool {
        let (Operand::Value(variable) | Operand::Rate(variable)) = term.operand else { return false };
        let is_diagonal = |axis: AxisId| {
            let ends = self.variables[variable].ends[axis];
            let has_modes = ends.conditions.iter().all(Option::is_some) && term.action.orders[axis].is_multiple_of(2);
            ends == self.variables[owner].ends[axis] && (term.action.orders[axis] == 0 || has_modes)
        };

        let is_viscous = term.action.order() == 2 && term.action.orders.contains(&2);
        let is_wanted = match term.operand {
            Operand::Value(_) if self.is_velocity(variable) => variable == owner && is_viscous,
            Operand::Value(_) if variable != owner && variable.max(owner) < self.moving && term.action.order() == 0 => {
                self.variables.len() <= MOST_COUPLED || self.variables[variable].field == self.variables[owner].field
            }
            _ => true,
        };
        is_wanted && self.walls().all(is_diagonal)
    }

    fn terms(&mut self, parts: Vec<Part>, owner: usize) -> Option<Vec<Term>> {
        let mut terms = Vec::new();
        for mut part in parts {
            part.linear =
                part.linear.iter().filter(|it| self.is_stiff(&self.term(&part, it), owner)).cloned().collect();
            terms.extend(part.linear.iter().map(|it| self.term(&part, it)));
            let rest = self.rest(&part)?;
            let is_value = |expr: &Expr| !matches!(&self.graph[*expr], Node::Jet(jet) if matches!(self.operand(jet), Operand::Rate(_)));
            self.graph.reachable(&[rest]).iter().all(is_value).then_some(())?;
            if self.graph.as_number(rest) != Some(0.0) {
                let output = self.output(rest, self.variables[owner].ends);
                terms.push(Term { factor: 1.0, action: part.action, operand: Operand::Output(output) });
            }
        }
        Some(terms)
    }

    /// A part less its linear terms.
    fn rest(&mut self, part: &Part) -> Option<Expr> {
        let Self { graph, problem, .. } = self;
        let alone: Vec<Expr> = part.linear.iter().filter(|it| it.2).map(|it| graph.jet(it.0.clone())).collect();
        let mut terms = vec![graph.without(part.expr, &alone)];
        for (jet, factor, _) in part.linear.iter().filter(|it| !it.2) {
            let leaf = graph.jet(jet.clone());
            terms.push(graph.scaled(-factor, leaf));
        }
        let sum = graph.sum(terms);
        Some(rewrite::expand(graph, problem, &[sum]).ok()?[0])
    }

    /// Takes the pressure out of the equations, if its gradient is the adjoint of a divergence with no flow through walls.
    fn flow(
        &mut self,
        all: &mut [Vec<Part>],
        owners: &[(usize, bool)],
        constraint: usize,
        pressure: usize,
    ) -> Option<Flow> {
        let (mut velocity, mut pushes, mut sources) = (Vec::new(), Vec::new(), Vec::new());
        for part in &all[constraint] {
            for linear @ (_, _, is_alone) in &part.linear {
                let Term { factor, action, operand: Operand::Value(component) } = self.term(part, linear) else {
                    return None;
                };
                let axis =
                    action.orders.iter().position(|&order| order == 1).filter(|_| action.order() == 1 && *is_alone)?;
                let is_closed = self.variables[component].ends[axis].conditions == [Some([1.0, 0.0]); 2];
                (is_closed || self.problem.axes[axis].periodic).then(|| velocity.push((axis, component, factor)))?;
            }
            let rest = self.rest(part)?;
            let outer = (0..self.problem.axes.len())
                .fold(Jet::of(0), |jet, axis| jet.with_order(axis, part.action.orders[axis]));
            (!self.graph.has_field(rest)).then(|| sources.push(differentiate(&mut self.graph, rest, &outer)))?;
        }
        for &(axis, component, factor) in &velocity {
            let parts = &mut all[owners.iter().position(|owner| owner.0 == component)?];
            let terms: Vec<Term> =
                parts.iter().flat_map(|part| part.linear.iter().map(|it| self.term(part, it))).collect();
            let only = |is_it: &dyn Fn(Operand) -> bool| {
                Some(Vec::from_iter(terms.iter().filter(|term| is_it(term.operand))))
                    .filter(|all| all.len() == 1)
                    .map(|all| *all[0])
            };
            let (mass, gradient) =
                (only(&|it| matches!(it, Operand::Rate(_)))?, only(&|it| it == Operand::Value(pressure))?);
            (mass.action.order() == 0 && gradient.action.order() == 1 && gradient.action.orders[axis] == 1)
                .then_some(())?;
            pushes.push(-gradient.factor / mass.factor / factor);
            for part in parts {
                let is_pressure = |it: &mut (Jet, f64, bool)| it.2 && self.operand(&it.0) == Operand::Value(pressure);
                let jets: Vec<Jet> = part.linear.extract_if(.., is_pressure).map(|it| it.0).collect();
                let leaves: Vec<Expr> = jets.into_iter().map(|jet| self.graph.jet(jet)).collect();
                part.expr = self.graph.without(part.expr, &leaves);
            }
        }
        let mentions = |part: &Part| {
            let is_pressure = |expr: &Expr| matches!(&self.graph[*expr], Node::Jet(jet) if self.operand(jet) == Operand::Value(pressure));
            self.graph.reachable(&[part.expr]).iter().any(is_pressure)
        };
        velocity.sort_by_key(|it| it.0);
        let is_whole =
            velocity.len() + 1 == self.problem.axes.len() && velocity.windows(2).all(|pair| pair[0].0 != pair[1].0);
        let is_adjoint = pushes.iter().all(|push| (push / pushes[0] - 1.0).abs() < 4.0 * f64::EPSILON);
        let is_free = self.variables[pressure].ends == <[_; super::AXES]>::default();
        (is_whole && is_adjoint && is_free && !all.iter().flatten().any(mentions)).then_some(())?;

        self.walls()
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|axis| self.variables[pressure].ends[axis].is_short = true);
        let source = self.graph.sum(sources);
        let roots = [source, self.graph.add(Node::Diff(source, self.time))];
        let roots = rewrite::expand(&mut self.graph, &self.problem, &roots).ok()?;
        let has_inflow = self.graph.as_number(roots[0]) != Some(0.0);
        let inflow = has_inflow.then(|| [0, 1].map(|root| self.output(roots[root], self.variables[pressure].ends)));
        Some(Flow { velocity, pressure, push: pushes[0], inflow })
    }

    /// A constraint's residual for the initial values, over the sizes of its terms.
    fn broken_at_start(&mut self, constraint: Expr, start: f64) -> Option<f64> {
        let normal = rewrite::differentiated(&mut self.graph, &self.problem, &[constraint]).ok()?[0];
        let (mut graph, mut sizes) = (self.graph.clone(), Vec::new());
        let residual = graph.rebuild(normal, |graph, node| match &node {
            Node::Jet(jet)
                if let Operand::Value(variable) = self.operand(jet)
                    && variable < self.moving =>
            {
                let value = self.outputs[self.initial[variable]].expr;
                let derivative = differentiate(graph, value, &jet.with_order(self.time, 0));
                sizes.push(graph.power(derivative, 2.0));
                derivative
            }
            _ => graph.add(node),
        });
        let squares = graph.sum(sizes);
        let roots = [residual, graph.power(squares, 0.5)]
            .map(|root| graph.add(Node::At(root, self.time, crate::expr::Real(start))));
        let roots = rewrite::differentiated(&mut graph, &self.problem, &roots).ok()?;
        Some(conditions::share(&graph, &self.problem, roots[0], roots[1]))
    }
}

/// The number that an expression is, or has as a term, through any constant factors.
fn constant_term(graph: &Graph, expr: Expr) -> Option<f64> {
    match &graph[expr] {
        Node::Sum(terms) => terms.iter().filter_map(|&term| constant_term(graph, term)).reduce(|a, b| a + b),
        Node::Product(factors) if let [a, b] = factors[..] => [(a, b), (b, a)]
            .into_iter()
            .find_map(|(number, other)| Some(graph.as_number(number)? * constant_term(graph, other)?)),
        _ => graph.as_number(expr),
    }
}
