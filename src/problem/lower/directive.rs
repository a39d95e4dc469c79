//! Statements that are neither declarations nor equations.

use super::expression::{as_real, as_scalar};
use super::value::{entry_names, kind};
use super::{Complex, Indices, Lowered, Lowering, Meaning, Normal, Value, fault, fault_with, limits};
use crate::diagnostic::Span;
use crate::expr::{Expr, FieldId, Node};
use crate::problem::{AxisKind, FieldKind, Report};
use crate::syntax::{Assignment, Binding, Definition, Member, Statement, StatementKind, Tree};

impl Lowering<'_> {
    /// Adds what a statement says to the problem, or to `exact`, once every name is declared.
    pub(super) fn state(&mut self, statement: &Statement, exact: &mut Vec<(FieldId, Expr)>) -> Lowered<()> {
        let span = statement.span;
        self.normal = None;
        match &statement.kind {
            StatementKind::Equation(equation) => self.equation(equation, span),
            StatementKind::Let(definition) if definition.parameters.is_empty() => self.check_let(definition),
            StatementKind::Observe { fields, path, sigma } => self.observe(fields, path, sigma.as_ref(), span),
            StatementKind::Guess(all) => self.assign(all, "guess", "a guess", &mut |this, field, data| {
                this.problem.fields[field].guess.replace(data).is_none()
            }),
            StatementKind::Exact(all) => self.assign(all, "exact", "an exact value", &mut |_, field, data| {
                exact.push((field, data));
                exact.iter().filter(|(known, _)| *known == field).count() == 1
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

    /// The shape of what a name stands for, and each member's real fields: one, or the parts of a complex field.
    pub(super) fn fields_named(
        &mut self,
        Member { name, indices }: &Member,
    ) -> Lowered<(Vec<Indices>, Vec<Vec<FieldId>>)> {
        let whole = match self.meaning(&name.text, name.span).cloned() {
            Some(Meaning::Field(id)) if indices.is_empty() => {
                let is_complex = self.problem.fields[id].kind == FieldKind::RealPart;
                return Ok((Vec::new(), vec![(id..=id + usize::from(is_complex)).collect()]));
            }
            Some(Meaning::Field(id)) => Value::Scalar(self.field(id)),
            Some(Meaning::Fields(_, members)) => members,
            Some(Meaning::Faulty(error)) => return Err(error),
            Some(_) => return fault(name.span, format!("`{}` is not a field or an unknown", name.text)),
            None => return Err(self.unknown_name(name)),
        };
        let members = self.pick(&whole, name.span, indices)?;
        let field = |part: Expr| if let Node::Jet(jet) = &self.problem.graph[part] { Some(jet.field) } else { None };
        let fields = members.components().iter().map(|z| z.parts().filter_map(field).collect()).collect();
        Ok((members.shape().to_vec(), fields))
    }

    /// Hands each real field and its data to `keep`, which says whether they are its first. A scalar serves every
    /// member of a family.
    fn assign(
        &mut self,
        all: &[Assignment],
        keyword: &str,
        noun: &str,
        keep: &mut dyn FnMut(&mut Self, FieldId, Expr) -> bool,
    ) -> Lowered<()> {
        all.iter().try_for_each(|Assignment { target, value: tree, loops }| {
            self.for_each(loops, &mut |this| {
                let ((shape, fields), value) = (this.fields_named(target)?, this.value(tree)?);
                if shape.is_empty() {
                    as_scalar(&value, tree.span)?;
                } else if !value.shape().is_empty() && !value.fits(&shape) {
                    let message = format!("this is {}, but `{}` is {}", value.kind(), target.name.text, kind(&shape));
                    return fault(tree.span, message);
                }
                for (parts, &z) in fields.iter().zip(value.components().iter().cycle()) {
                    for (&field, data) in parts.iter().zip(this.data_for_field(parts, z, keyword, tree.span)?) {
                        if !keep(this, field, data) {
                            let name = &this.problem.fields[field].name;
                            return fault(target.name.span, format!("`{name}` already has {noun}"));
                        }
                    }
                }
                Ok(())
            })
        })
    }

    fn data_for_field(&mut self, fields: &[FieldId], z: Complex, keyword: &str, span: Span) -> Lowered<Vec<Expr>> {
        let parts = if fields.len() == 1 { vec![as_real(z, span)?] } else { vec![z.re, z.imaginary(self.graph())] };
        for &part in &parts {
            self.refuse_maximum(part, span)?;
            if self.problem.graph.has_field(part) {
                return fault(span, format!("`{keyword}` cannot use a field or an unknown"));
            }
            let (mut foreign, field) = (self.free_axes(part, span)?, &self.problem.fields[fields[0]]);
            foreign.retain(|axis| field.axes.binary_search(axis).is_err());
            if !foreign.is_empty() {
                let axes = self.problem.axis_list(&foreign);
                return fault(span, format!("this depends on {axes}, but `{}` does not", field.name));
            }
        }
        Ok(parts)
    }

    fn report(&mut self, Binding { name, value: tree }: &Binding) -> Lowered<()> {
        let (value, span) = (self.value(tree)?, name.span.to(tree.span));
        let count = self.problem.reports.len() + value.parts().count();
        limits::check(count, limits::REPORTS, "reports").map_err(|error| error.at(span))?;
        value.parts().try_for_each(|part| self.require_number(part, tree.span, "a report"))?;
        let is_unknown = matches!(
            self.scope.symbols.get(&name.text).map(|symbol| &symbol.meaning),
            Some(&(Meaning::Field(id) | Meaning::Fields(id, _))) if self.problem.fields[id].axes.is_empty()
        );
        if is_unknown || self.scope.reports.insert(name.text.clone(), value.clone()).is_some() {
            return fault_with(name.span, format!("`{}` is reported already", name.text), "choose another name");
        }
        for (name, z) in entry_names(&name.text, value.shape()).iter().zip(value.components()) {
            let suffixes: &[&str] = if z.im.is_some() { &[".re", ".im"] } else { &[""] };
            let report = |(value, suffix)| Report { name: format!("{name}{suffix}"), value, span };
            self.problem.reports.extend(z.parts().zip(suffixes).map(report));
        }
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
