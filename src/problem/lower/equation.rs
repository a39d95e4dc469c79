//! One written equation to a real equation for each face, index, component and complex part.

use super::{Lowered, Lowering, Normal, fault, fault_with, limits};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::{AxisId, Expr, Node};
use crate::problem::{AxisKind, Equation};
use crate::syntax::{self, Location, Tree, TreeKind};

type Place = Vec<(AxisId, f64)>;

impl Lowering<'_> {
    pub(super) fn equation(&mut self, equation: &syntax::Equation, span: Span) -> Lowered<()> {
        let before = self.problem.equations.len();
        self.for_each(&equation.loops, &mut |this| this.one_of_family(equation, span))?;
        match &equation.region {
            _ if self.problem.equations.len() > before || !equation.loops.is_empty() => Ok(()),
            Some(region) => fault(region.span, "this holds nowhere"),
            None => fault(span, "this equation says nothing: both sides are the same constant"),
        }
    }

    fn one_of_family(&mut self, equation: &syntax::Equation, span: Span) -> Lowered<()> {
        let weight = equation.weight.as_ref().map_or(Ok(1.0), |tree| self.positive(tree, "a weight"))?;
        let region = equation.region.as_ref().map(|tree| self.region(tree)).transpose()?;
        // Without a `dn`, every face has the same residuals.
        let mut shared: Option<Vec<Expr>> = None;
        for at in self.places(&equation.location)? {
            let mask = region.map(|region| self.restrict(region, &at, span)).transpose()?;
            let mask = match mask.and_then(|mask| self.problem.graph.as_number(mask)) {
                Some(0.0) => continue,
                Some(_) => None,
                None => mask,
            };
            self.normal = self.normal_at(&at);
            let uses = self.normal_uses;
            let residuals = shared.take().map_or_else(|| self.residuals(&equation.sides, span), Ok)?;
            let equations = &mut self.problem.equations;
            equations.extend(residuals.iter().map(|&residual| Equation {
                residual,
                at: at.clone(),
                mask,
                weight,
                span,
            }));
            limits::check(equations.len(), limits::EQUATIONS, "equations").map_err(|error| error.at(span))?;
            shared = Some(residuals).filter(|_| self.normal_uses == uses);
        }
        self.normal = None;
        Ok(())
    }

    fn residuals(&mut self, [left, right]: &[Tree; 2], span: Span) -> Lowered<Vec<Expr>> {
        let is_definition = matches!(&left.kind, TreeKind::Name(name) if !name.text.contains(['_', 'Δ']));
        let suggest_let = |error: Diagnostic, name: &str| match is_definition {
            true => error.hint(format!("to define a name, write `const {name} = ...` or `let {name} = ...`")),
            false => error,
        };
        let name = self.text(left.span);
        let is_new = !self.is_declared(name, left.span);
        let first = self.value(left).map_err(|error| if is_new { suggest_let(error, name) } else { error })?;
        let sides = [(first, left.span), (self.value(right)?, right.span)];
        let difference = self.componentwise(&sides, |this, sides| sides[0].minus(this.graph(), sides[1]))?;
        let residuals: Vec<Expr> =
            difference.parts().filter(|&part| self.problem.graph.as_number(part) != Some(0.0)).collect();
        for &residual in &residuals {
            self.refuse_maximum(residual, span)?;
            if self.problem.graph.has_field(residual) {
                continue;
            }
            return match difference.components().iter().any(|z| z.im.is_some()) {
                true => fault_with(
                    span,
                    "one part of this complex equation has no field in it",
                    "declare a `complex field`",
                ),
                false => fault(span, "this equation has no field or unknown in it"),
            };
        }
        Ok(residuals)
    }

    fn places(&mut self, location: &Location) -> Lowered<Vec<Place>> {
        match location {
            Location::Everywhere => Ok(vec![Vec::new()]),
            Location::Places(places) => places.iter().map(|coordinates| self.place(coordinates)).collect(),
            Location::Boundary(span) => {
                let axes = self.problem.axes.iter().enumerate();
                let walled = axes.filter(|(_, axis)| axis.kind == AxisKind::Space && !axis.periodic);
                let faces: Vec<Place> =
                    walled.flat_map(|(id, axis)| [vec![(id, axis.low)], vec![(id, axis.high)]]).collect();
                if faces.is_empty() {
                    let hint = "only space axes that are not periodic have one; elsewhere use `at`";
                    return fault_with(*span, "the box has no boundary", hint);
                }
                self.spend(faces.len(), *span)?;
                Ok(faces)
            }
        }
    }

    /// The outward normal, if the place lies on exactly one face in space.
    fn normal_at(&self, place: &Place) -> Option<Normal> {
        let mut normals = place.iter().filter_map(|&(id, value)| {
            let axis = &self.problem.axes[id];
            let on_face = axis.kind == AxisKind::Space && (value == axis.low || value == axis.high);
            on_face.then_some(Normal { axis: id, is_upper: value == axis.high })
        });
        normals.next().filter(|_| normals.next().is_none())
    }

    fn region(&mut self, tree: &Tree) -> Lowered<Expr> {
        let indicator = self.condition(tree)?.indicator(self.graph());
        let depth = self.facts(indicator).depth;
        limits::check(depth, limits::DEPTH, "comparisons in a row").map_err(|error| error.at(tree.span))?;
        let graph = &self.problem.graph;
        if graph.has_field(indicator) {
            let hint = "switch terms on and off with `if(condition, a, b)` instead";
            return fault_with(tree.span, "`where` cannot depend on a field or an unknown", hint);
        }
        let is_operator = |expr| {
            matches!(
                graph[expr],
                Node::Diff(..) | Node::At(..) | Node::Integral(..) | Node::Maximum(_) | Node::Delta(_)
            )
        };
        if graph.reachable(&[indicator]).into_iter().any(is_operator) {
            return fault(tree.span, "`where` can compare only plain functions of the axes");
        }
        Ok(indicator)
    }

    /// The region with the held axes put in, so that a face wholly inside or outside it is seen to be.
    fn restrict(&mut self, region: Expr, place: &Place, span: Span) -> Lowered<Expr> {
        let mut nodes = 0;
        let restricted = self.graph().rebuild(region, |graph, node| {
            nodes += 1;
            match place.iter().find(|(held, _)| node == Node::Axis(*held)) {
                Some(&(_, value)) => graph.number(value),
                None => graph.add(node),
            }
        });
        self.spend(nodes, span)?;
        match self.graph().as_number(restricted) {
            Some(value) if value.is_nan() => fault(span, "the `where` clause is not defined at this place"),
            _ => Ok(restricted),
        }
    }
}
