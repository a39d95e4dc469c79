//! The expressions of one solution: its fields, residuals and errors, or any that a caller writes.

use super::{Error, Faults};
use crate::diagnostic::Diagnostic;
use crate::expr::{Expr, FieldId, Graph, Jet};
use crate::model::Solution;
use crate::output::Region;
use crate::problem::{FieldKind, Problem, Source, Spec};
use crate::query::Quantity;
use crate::rewrite;

/// The solution, or one of the eigenmodes.
#[derive(Clone, Copy)]
pub struct Mode<'a> {
    pub spec: &'a Spec,
    pub solution: &'a Solution,
}

impl<'a> Mode<'a> {
    pub fn problem(&self) -> &'a Problem {
        &self.spec.problem
    }

    pub fn region(&self) -> Region<'a> {
        Region::whole(self.problem(), self.solution)
    }

    /// Compiles any expression in the spec's names.
    pub fn quantity(&self, expression: &str) -> Result<Quantity<'a>, Error> {
        let mut spec = self.spec.clone();
        let parts = spec.expression(expression).map_err(|diagnostics| faults(expression, diagnostics))?;
        self.compiled(expression.trim(), &spec.problem.graph, &parts)
    }

    /// As [`Mode::quantity`], but a family, a vector or a matrix gives one for each entry.
    pub fn quantities(&self, expression: &str) -> Result<Vec<Quantity<'a>>, Error> {
        let (mut spec, name) = (self.spec.clone(), expression.trim());
        let entries = spec.entries(expression).map_err(|diagnostics| faults(expression, diagnostics))?;
        spec.problem.graph.freeze();
        let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
        let quantity = |(indices, parts): (String, Vec<Expr>)| {
            let name =
                if is_plain || indices.is_empty() { format!("{name}{indices}") } else { format!("({name}){indices}") };
            self.compiled(&name, &spec.problem.graph, &parts)
        };
        entries.into_iter().map(quantity).collect()
    }

    /// Each field that is a function; or, if none is, each unknown number.
    pub fn fields(&self) -> Result<Vec<Quantity<'a>>, Error> {
        let fields = &self.problem().fields;
        let mut declared = self.declared();
        if fields.iter().any(|field| !field.axes.is_empty()) {
            declared.retain(|parts| !fields[parts[0]].axes.is_empty());
        }
        let quantity = |parts: Vec<FieldId>| {
            let mut graph = Graph::default();
            let jets: Vec<Expr> = parts.iter().map(|&part| graph.jet(Jet::of(part))).collect();
            self.compiled(&fields[parts[0]].name, &graph, &jets)
        };
        declared.into_iter().map(quantity).collect()
    }

    /// Left side minus right side of each equation that holds inside the box.
    pub fn residuals(&self) -> Result<Vec<Quantity<'a>>, Error> {
        let problem = self.problem();
        let inside = problem.equations.iter().filter(|equation| equation.at.is_empty());
        let quantities = inside.map(|equation| {
            let mut graph = problem.graph.clone();
            let smooth = rewrite::without_deltas(&mut graph, equation.residual);
            let masked = graph.product(equation.mask.into_iter().chain([smooth]));
            self.compiled(
                &format!("residual of line {}", equation.span.line(&self.spec.source.text)),
                &graph,
                &[masked],
            )
        });
        quantities.collect()
    }

    /// Each field that has an `exact`, minus it.
    pub fn errors(&self) -> Result<Vec<Quantity<'a>>, Error> {
        let quantities = self.exacts().into_iter().map(|(name, parts)| {
            let mut graph = self.problem().graph.clone();
            let mut error = |&(field, exact): &(FieldId, Expr)| {
                let field = graph.jet(Jet::of(field));
                graph.difference(field, exact)
            };
            let errors: Vec<Expr> = parts.iter().map(&mut error).collect();
            self.compiled(&format!("{name} − exact"), &graph, &errors)
        });
        quantities.collect()
    }

    /// The name of each field that has an `exact`, with its real parts and theirs.
    pub(super) fn exacts(&self) -> Vec<(&'a str, Vec<(FieldId, Expr)>)> {
        let exact = |part: &FieldId| self.spec.exact.iter().find(|(field, _)| field == part).copied();
        let named = |parts: Vec<FieldId>| {
            Some((&*self.problem().fields[parts[0]].name, parts.iter().map(exact).collect::<Option<_>>()?))
        };
        self.declared().into_iter().filter_map(named).collect()
    }

    /// The one or two real fields of each declared one.
    fn declared(&self) -> Vec<Vec<FieldId>> {
        let all: Vec<FieldId> = (0..self.problem().fields.len()).collect();
        all.chunk_by(|_, &next| self.problem().fields[next].kind == FieldKind::ImaginaryPart)
            .map(<[_]>::to_vec)
            .collect()
    }

    pub(super) fn compiled(&self, name: &str, graph: &Graph, parts: &[Expr]) -> Result<Quantity<'a>, Error> {
        let named = |fault: Diagnostic| Diagnostic { message: format!("cannot compute `{name}`: {fault}"), ..fault };
        Ok(Quantity::new(name, self.problem(), graph, self.solution, parts).map_err(named)?)
    }
}

fn faults(expression: &str, diagnostics: Vec<Diagnostic>) -> Faults {
    Faults::new(&Source::from_text("expression", expression), diagnostics)
}
