//! Faults that show only in the problem as a whole.

use super::analysis::{degrees, fields_in};
use super::{Equation, Problem};
use crate::diagnostic::Diagnostic;
use crate::expr::{Expr, Node, format_number};
use std::collections::BTreeSet;

pub fn whole_problem(problem: &Problem) -> Vec<Diagnostic> {
    if problem.axes.is_empty() {
        return vec![Diagnostic::new("the spec declares no axis").hint("start with a line such as `axis x in [0, 1]`")];
    }
    if problem.fields.iter().all(|field| field.axes.is_empty()) {
        return vec![Diagnostic::new("the spec declares no field").hint("name the unknown function: `field u`")];
    }
    let mut errors = unused_fields(problem);
    errors.extend(eigenproblem(problem));
    errors.extend(uncovered_part(problem));
    errors.dedup();
    errors
}

fn unused_fields(problem: &Problem) -> Vec<Diagnostic> {
    let residuals = problem.equations.iter().map(|equation| equation.residual);
    let roots: Vec<Expr> = residuals.chain(problem.objective.map(|(objective, _)| objective)).collect();
    let mut used = fields_in(&problem.graph, &roots);
    used.extend(problem.observations.iter().map(|observations| observations.field));
    let unused = (0..problem.fields.len()).filter(|field| !used.contains(field));
    let fault = |field| {
        let message = format!("`{}` is in no equation, so nothing determines it", problem.field_name(field));
        Diagnostic::new(message).at(problem.fields[field].span)
    };
    unused.map(fault).collect()
}

fn eigenproblem(problem: &Problem) -> Vec<Diagnostic> {
    let Some(eigenvalue) = problem.eigenvalue() else {
        return Vec::new();
    };
    let name = &problem.fields[eigenvalue].name;
    let residuals: Vec<Expr> = problem.equations.iter().map(|equation| equation.residual).collect();
    let degrees_in = |wanted: bool| {
        degrees(
            &problem.graph,
            &residuals,
            |node| matches!(node, Node::Jet(jet) if (jet.field == eigenvalue) == wanted),
        )
    };
    let mut errors = Vec::new();
    for ((equation, fields), own) in problem.equations.iter().zip(degrees_in(false)).zip(degrees_in(true)) {
        let error = match (fields, own) {
            (Some((1, 1)), Some((_, 0..=1))) => continue,
            (Some((1, 1)), _) => Diagnostic::new(format!("an eigenproblem must be linear in its eigenvalue `{name}`"))
                .hint(format!("if only `{name}^2` occurs, make that the eigenvalue")),
            (Some((0, 0..=1)), _) => {
                Diagnostic::new("an eigenproblem must be homogeneous, but a term here has no field")
                    .hint("modes are normalised for you, so that `integral(abs(u)^2) = 1`")
            }
            _ => Diagnostic::new("an eigenproblem must be linear in its fields, but this equation is not")
                .hint(format!("declare `unknown {name}` instead, with a normalising equation and a `guess`")),
        };
        errors.push(error.at(equation.span));
    }
    let others = problem.observations.iter().map(|observations| ("observe", observations.span));
    for (keyword, span) in others.chain(problem.objective.map(|(_, span)| ("minimize", span))) {
        errors.push(Diagnostic::new(format!("`{keyword}` cannot be combined with `eigenvalue`")).at(span));
    }
    errors
}

/// Looks for a point where `where` clauses leave a field with no equation.
fn uncovered_part(problem: &Problem) -> Option<Diagnostic> {
    let graph = &problem.graph;
    let inside = problem.equations.iter().filter(|equation| equation.at.is_empty());
    let (masked, whole): (Vec<&Equation>, Vec<&Equation>) = inside.partition(|equation| equation.mask.is_some());
    if masked.is_empty() || problem.objective.is_some() {
        return None;
    }
    // An integral condition holds nowhere in particular, so it covers nothing.
    let pointwise_fields = |equation: &Equation| -> BTreeSet<_> {
        let open = |expr| graph.has_field(expr) && !matches!(graph[expr], Node::Integral(..) | Node::At(..));
        let nodes = graph.reachable_through(&[equation.residual], open).into_iter();
        let fields = nodes.filter_map(|expr| if let Node::Jet(jet) = &graph[expr] { Some(jet.field) } else { None });
        fields.filter(|&field| !problem.fields[field].axes.is_empty()).collect()
    };
    let covered: BTreeSet<_> = whole.into_iter().flat_map(pointwise_fields).collect();
    let masks: Vec<Expr> = masked.iter().filter_map(|equation| equation.mask).collect();
    let parts: Vec<_> = masked
        .iter()
        .zip(&masks)
        .map(|(equation, &mask)| (pointwise_fields(equation), graph.evaluator(mask)))
        .collect();
    let needed: BTreeSet<_> = parts.iter().flat_map(|(fields, _)| fields - &covered).collect();
    probes(problem, &masks).find_map(|point| {
        let holding = parts.iter().filter(|(_, mask)| problem.data_at(mask, &point) == 1.0);
        let held: BTreeSet<_> = holding.flat_map(|(fields, _)| fields.iter().copied()).collect();
        let field = *needed.difference(&held).next()?;
        let place = parts.iter().position(|(fields, _)| fields.contains(&field))?;
        let coordinate = |&axis: &usize| {
            let rounded = format!("{:.5e}", point[axis]).parse().unwrap_or(point[axis]);
            format!("{} = {}", problem.axes[axis].name, format_number(rounded))
        };
        let example: Vec<String> = problem.free_axes(graph, masks[place]).iter().take(6).map(coordinate).collect();
        let message = format!(
            "part of the box has no equation for `{}`, as at {}",
            problem.fields[field].name,
            example.join(", ")
        );
        let hint = "the domain is always the whole box: give the rest an equation, or map the shape onto a box";
        Some(Diagnostic::new(message).at(masked[place].span).hint(hint))
    })
}

/// Seeded points that favour no cell between the straight edges of `masks`, however thin it is.
fn probes(problem: &Problem, masks: &[Expr]) -> impl Iterator<Item = Vec<f64>> {
    // Enough to find a hole of a thousandth of the box nearly always, at a cost of milliseconds.
    const POINTS: usize = 4096;
    const WORK: usize = 1 << 22;
    let graph = &problem.graph;
    let mut edges: Vec<Vec<f64>> = problem.axes.iter().map(|axis| vec![axis.low, axis.high]).collect();
    let nodes = graph.reachable(masks);
    for &expr in &nodes {
        if let Node::Branch([test, ..]) = graph[expr]
            && let [axis] = problem.free_axes(graph, test)[..]
        {
            let (test, range) = (graph.evaluator(test), &problem.axes[axis]);
            let [low, high] = [range.low, range.high].map(|end| problem.data_at(&test, &vec![end; axis + 1]));
            edges[axis].extend(range.locate(range.low + range.length() * low / (low - high)));
        }
    }
    for (edges, axis) in edges.iter_mut().zip(&problem.axes) {
        edges.sort_by(f64::total_cmp);
        edges.dedup_by(|next, kept| *next - *kept < 1e-12 * axis.length());
    }
    let mut random = fastrand::Rng::with_seed(0);
    (0..POINTS.min(WORK / (nodes.len() + edges.len() + masks.len()))).map(move |count| {
        let coordinate = |edges: &Vec<f64>| {
            let cell = random.usize(1..edges.len());
            let share = if count == 0 { 0.4 } else { 0.001 + 0.998 * random.f64() };
            edges[cell - 1] + share * (edges[cell] - edges[cell - 1])
        };
        edges.iter().map(coordinate).collect()
    })
}
