//! Statements that are neither declarations nor equations.

use super::{Lowered, Lowering, Meaning, Normal, fault, fault_with};
use crate::diagnostic::Span;
use crate::expr::{Expr, FieldId};
use crate::problem::{AxisKind, FieldKind, Report};
use crate::syntax::{Binding, Definition, Name, Statement, StatementKind, Tree};

impl Lowering<'_> {
    /// Adds what a statement says to the problem, or to `exact`, once every name is declared.
    pub(super) fn state(&mut self, statement: &Statement, exact: &mut Vec<(FieldId, Expr)>) -> Lowered<()> {
        let span = statement.span;
        self.normal = None;
        match &statement.kind {
            StatementKind::Equation(equation) => self.equation(equation, span),
            StatementKind::Let(definition) if definition.parameters.is_empty() => self.check_let(definition),
            StatementKind::Observe { fields, path, sigma } => self.observe(fields, path, sigma.as_ref(), span),
            StatementKind::Guess(bindings) => bindings.iter().try_for_each(|binding| {
                for (field, data) in self.data_for_field(binding, "guess")? {
                    if self.problem.fields[field].guess.replace(data).is_some() {
                        return fault(binding.name.span, format!("`{}` already has a guess", binding.name.text));
                    }
                }
                Ok(())
            }),
            StatementKind::Exact(bindings) => bindings.iter().try_for_each(|binding| {
                let parts = self.data_for_field(binding, "exact")?;
                if exact.iter().any(|(field, _)| *field == parts[0].0) {
                    return fault(binding.name.span, format!("`{}` already has an exact value", binding.name.text));
                }
                exact.extend(parts);
                Ok(())
            }),
            StatementKind::Report(bindings) => bindings.iter().try_for_each(|binding| self.report(binding)),
            StatementKind::Tolerance(tree) => {
                let tolerance = self.positive(tree, "the tolerance")?;
                if tolerance >= 1.0 {
                    return fault(tree.span, "the tolerance is a relative error, so it must be below 1");
                }
                self.problem
                    .tolerance
                    .replace(tolerance)
                    .map_or(Ok(()), |_| fault(span, "the tolerance is given twice"))
            }
            StatementKind::Minimize(tree) => self.minimize(tree, span),
            _ => Ok(()),
        }
    }

    /// Finds the faults of a `let` even if nothing uses it. Any face will do for its `dn`.
    fn check_let(&mut self, definition: &Definition) -> Lowered<()> {
        let space = self.problem.axes.iter().position(|axis| axis.kind == AxisKind::Space);
        self.normal = space.map(|axis| Normal { axis, is_upper: true });
        self.expand(definition, Vec::new()).map(drop)
    }

    /// The real fields that a name stands for: one, or the parts of a complex field.
    pub(super) fn fields_named(&self, name: &Name) -> Lowered<Vec<FieldId>> {
        match self.meaning(&name.text, name.span) {
            Some(&Meaning::Field(id)) if self.problem.fields[id].kind == FieldKind::RealPart => Ok(vec![id, id + 1]),
            Some(&Meaning::Field(id)) => Ok(vec![id]),
            Some(Meaning::Faulty(error)) => Err(error.clone()),
            Some(_) => fault(name.span, format!("`{}` is not a field or an unknown", name.text)),
            None => Err(self.unknown_name(name)),
        }
    }

    fn data_for_field(
        &mut self,
        Binding { name, value: tree }: &Binding,
        keyword: &str,
    ) -> Lowered<Vec<(FieldId, Expr)>> {
        let fields = self.fields_named(name)?;
        let parts = match fields[..] {
            [_] => vec![self.real(tree)?],
            _ => self.scalar(tree).map(|z| vec![z.re, z.imaginary(self.graph())])?,
        };
        for &part in &parts {
            self.refuse_maximum(part, tree.span)?;
            if self.problem.graph.has_field(part) {
                return fault(tree.span, format!("`{keyword}` cannot use a field or an unknown"));
            }
            let mut foreign = self.free_axes(part, tree.span)?;
            foreign.retain(|axis| self.problem.fields[fields[0]].axes.binary_search(axis).is_err());
            if !foreign.is_empty() {
                let axes = self.problem.axis_list(&foreign);
                return fault(tree.span, format!("this depends on {axes}, but `{}` does not", name.text));
            }
        }
        Ok(fields.into_iter().zip(parts).collect())
    }

    fn report(&mut self, Binding { name, value: tree }: &Binding) -> Lowered<()> {
        let value = self.scalar(tree)?;
        value.parts().try_for_each(|part| self.require_number(part, tree.span, "a report"))?;
        let is_unknown = self.problem.fields.iter().any(|field| field.axes.is_empty() && field.name == name.text);
        if is_unknown || self.scope.reports.insert(name.text.clone(), value).is_some() {
            return fault_with(name.span, format!("`{}` is reported already", name.text), "choose another name");
        }
        let suffixes: &[&str] = if value.im.is_some() { &[".re", ".im"] } else { &[""] };
        let span = name.span.to(tree.span);
        let report = |(value, suffix)| Report { name: format!("{}{suffix}", name.text), value, span };
        self.problem.reports.extend(value.parts().zip(suffixes).map(report));
        Ok(())
    }

    fn minimize(&mut self, tree: &Tree, span: Span) -> Lowered<()> {
        let objective = self.real(tree)?;
        self.refuse_maximum(objective, tree.span)?;
        self.require_number(objective, tree.span, "the objective")?;
        if !self.problem.graph.has_field(objective) {
            return fault(tree.span, "the objective has no field or unknown in it");
        }
        match self.problem.objective.replace((objective, span)) {
            Some(_) => fault_with(span, "there can be only one `minimize`", "add the objectives together"),
            None => Ok(()),
        }
    }

    fn require_number(&mut self, expr: Expr, span: Span, what: &str) -> Lowered<()> {
        let free = self.free_axes(expr, span)?;
        let Some(&first) = free.first() else { return Ok(()) };
        let (name, high) = (&self.problem.axes[first].name, crate::expr::format_number(self.problem.axes[first].high));
        fault_with(
            span,
            format!("{what} must be one number, but this still depends on {}", self.problem.axis_list(&free)),
            format!("hold the axis, as in `u({name} = {high})`, or integrate over it: `integral(e, {name})`"),
        )
    }

    pub(super) fn refuse_maximum(&mut self, expr: Expr, span: Span) -> Lowered<()> {
        match self.facts(expr).has_maximum {
            true => {
                fault_with(span, "`maximum` and `minimum` are for reports only", "`max(a, b)` compares point by point")
            }
            false => Ok(()),
        }
    }
}
