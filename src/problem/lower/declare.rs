//! Statements that introduce names.

use super::{Lowered, Lowering, Meaning, Symbol, fault, fault_with, limits};
use crate::diagnostic::{Diagnostic, Span, closest};
use crate::expr::format_number;
use crate::problem::{Axis, AxisKind, Field, FieldKind};
use crate::syntax::{Axes, Binding, Definition, Name, Statement, StatementKind, Tree};
use std::sync::Arc;

impl Lowering<'_> {
    /// One result for each name that the statement declares.
    pub(super) fn declare(&mut self, statement: &Statement) -> Vec<Lowered<()>> {
        let end = statement.span.end;
        match &statement.kind {
            StatementKind::Constants(bindings) => (bindings.iter())
                .map(|binding| self.bind(&binding.name, binding.value.span.end, |this| this.new_constant(binding)))
                .collect(),
            StatementKind::Axes(axes) => (axes.names.iter())
                .map(|(name, indices)| self.bind(name, end, |this| this.new_axes(name, indices.as_ref(), axes)))
                .collect(),
            StatementKind::Fields { complex, fields } => {
                let kinds: &[_] =
                    if *complex { &[FieldKind::RealPart, FieldKind::ImaginaryPart] } else { &[FieldKind::Real] };
                fields
                    .iter()
                    .map(|(name, axes)| self.bind(name, end, |this| this.new_field(name, kinds, axes)))
                    .collect()
            }
            StatementKind::Unknowns(names) => (names.iter())
                .map(|name| self.bind(name, end, |this| this.new_field(name, &[FieldKind::Unknown], &[])))
                .collect(),
            StatementKind::Eigenvalue(name) => {
                vec![self.bind(name, end, |this| this.new_field(name, &[FieldKind::Eigenvalue], &[]))]
            }
            StatementKind::Let(definition) => vec![self.bind(&definition.name, end, |_| new_let(definition))],
            StatementKind::Table { name, arguments, path } => {
                vec![self.bind(name, end, |this| this.new_table(name, arguments, path))]
            }
            _ => Vec::new(),
        }
    }

    /// Gives every axis to the fields that named none, and checks that each setting found its constant.
    pub(super) fn finish_declarations(&mut self) -> Lowered<()> {
        for field in &mut self.problem.fields {
            if field.axes.is_empty() && !matches!(field.kind, FieldKind::Unknown | FieldKind::Eigenvalue) {
                field.axes = (0..self.problem.axes.len()).collect();
            }
        }
        self.expansions.clear();
        let is_constant = |symbol: &Symbol| matches!(symbol.meaning, Meaning::Constant(_) | Meaning::Faulty(_));
        let constants: Vec<&str> = self
            .scope
            .symbols
            .iter()
            .filter(|(_, symbol)| is_constant(symbol))
            .map(|(name, _)| name.as_str())
            .collect();
        let Some((name, _)) = self.source.settings.iter().find(|(name, _)| !constants.contains(&name.as_str())) else {
            return Ok(());
        };
        let hint = match closest(name, constants.iter().copied()) {
            Some(similar) => format!("did you mean `{similar}`?"),
            None if constants.is_empty() => "the spec has no `const`".into(),
            None => format!("its constants are {}", constants.join(", ")),
        };
        Err(Diagnostic::new(format!("cannot set `{name}`: it is not a constant of the spec")).hint(hint))
    }

    fn bind(&mut self, name: &Name, visible: usize, make: impl FnOnce(&mut Self) -> Lowered<Meaning>) -> Lowered<()> {
        self.spend(1, name.span)?;
        if let Some(earlier) = self.scope.symbols.get(&name.text) {
            let line = earlier.declared.line(&self.source.text);
            self.spend_on_fault();
            return fault(name.span, format!("`{}` is already declared, on line {line}", name.text));
        }
        let made = make(self).inspect_err(|_| self.spend_on_fault());
        let meaning = made.clone().unwrap_or_else(Meaning::Faulty);
        self.scope.symbols.insert(name.text.clone(), Symbol { meaning, declared: name.span, visible });
        made.map(drop)
    }

    fn new_constant(&mut self, Binding { name, value: tree }: &Binding) -> Lowered<Meaning> {
        match self.source.settings.iter().rfind(|(set, _)| *set == name.text) {
            Some(&(_, value)) if value.is_finite() => return Ok(Meaning::Constant(self.graph().number(value).into())),
            Some((_, value)) => {
                return fault(name.span, format!("`{}` is set to {value}, which is not finite", name.text));
            }
            None => {}
        }
        let value = self.scalar(tree)?;
        if value.parts().any(|part| self.problem.graph.as_number(part).is_none()) {
            return fault_with(
                tree.span,
                "a `const` must be a plain number",
                format!("write `let {} = ...`", name.text),
            );
        }
        Ok(Meaning::Constant(value))
    }

    fn new_axes(&mut self, name: &Name, indices: Option<&[Tree; 2]>, axes: &Axes) -> Lowered<Meaning> {
        let (low, high) = self.interval(&axes.ends)?;
        if axes.kind == AxisKind::Time && (indices.is_some() || self.problem.time().is_some()) {
            return fault_with(name.span, "there can be only one time axis", "declare the others with `axis`");
        }
        let start = self.problem.axes.len();
        let room_for =
            |count: usize, span: Span| limits::check(start + count, limits::AXES, "axes").map_err(|e| e.at(span));
        let axis = |text| Axis { name: text, kind: axes.kind, low, high, periodic: axes.periodic, span: name.span };
        let Some([first, last]) = indices else {
            room_for(1, name.span)?;
            self.problem.axes.push(axis(name.text.clone()));
            return Ok(Meaning::Axis(start));
        };
        let span = first.span.to(last.span);
        let (first, last) = (self.integer(first)?, self.integer(last)?);
        if last < first {
            return fault(span, format!("the family `{}[{first}..{last}]` has no members", name.text));
        }
        room_for((last - first + 1) as usize, span)?;
        self.problem.axes.extend((first..=last).map(|index| axis(format!("{}[{index}]", name.text))));
        Ok(Meaning::Family { first_index: first, axes: start..self.problem.axes.len() })
    }

    fn interval(&mut self, [low, high]: &[Tree; 2]) -> Lowered<(f64, f64)> {
        let span = low.span.to(high.span);
        let (low, high) = (self.constant(low)?, self.constant(high)?);
        let range = format!("[{}, {}]", format_number(low), format_number(high));
        if low >= high {
            return fault_with(span, format!("the range {range} is empty"), "the lower end comes first");
        }
        // Narrower than this, fewer than four digits of a coordinate tell points apart.
        if !(high - low).is_normal() || high - low < 1e-12 * low.abs().max(high.abs()) {
            return fault_with(
                span,
                format!("the range {range} is beyond the precision of numbers"),
                "shift or rescale the axis",
            );
        }
        Ok((low, high))
    }

    fn new_field(&mut self, name: &Name, kinds: &[FieldKind], axes: &[Tree]) -> Lowered<Meaning> {
        let axes = self.axes(axes)?;
        let fields = &mut self.problem.fields;
        let id = fields.len();
        limits::check(id + kinds.len(), limits::FIELDS, "fields and unknowns").map_err(|error| error.at(name.span))?;
        if kinds == [FieldKind::Eigenvalue] && fields.iter().any(|field| field.kind == FieldKind::Eigenvalue) {
            return fault(name.span, "there can be only one eigenvalue");
        }
        let field = |&kind| Field { name: name.text.clone(), kind, axes: axes.clone(), guess: None, span: name.span };
        fields.extend(kinds.iter().map(field));
        Ok(Meaning::Field(id))
    }
}

fn new_let(definition: &Definition) -> Lowered<Meaning> {
    let mut seen = std::collections::HashSet::new();
    match definition.parameters.iter().find(|parameter| !seen.insert(&parameter.text)) {
        Some(twice) => fault(twice.span, format!("`{}` is named twice", twice.text)),
        None => Ok(Meaning::Let(Arc::new(definition.clone()))),
    }
}
