//! Statements that introduce names.

use super::value::entry_names;
use super::{Indices, Lowered, Lowering, Meaning, Symbol, Value, fault, fault_with, limits};
use crate::diagnostic::Span;
use crate::expr::format_number;
use crate::problem::{Axis, AxisKind, Field, FieldKind};
use crate::syntax::{Axes, Definition, Family, Name, Statement, StatementKind, Tree};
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
                .map(|family| self.bind(&family.name, end, |this| this.new_axes(family, axes)))
                .collect(),
            StatementKind::Fields { complex, vector, fields } => {
                let kinds: &[_] =
                    if *complex { &[FieldKind::RealPart, FieldKind::ImaginaryPart] } else { &[FieldKind::Real] };
                fields
                    .iter()
                    .map(|(family, axes)| {
                        self.bind(&family.name, end, |this| this.new_fields(family, *vector, kinds, axes))
                    })
                    .collect()
            }
            StatementKind::Unknowns(names) => (names.iter())
                .map(|family| {
                    self.bind(&family.name, end, |this| this.new_fields(family, false, &[FieldKind::Unknown], &[]))
                })
                .collect(),
            StatementKind::Eigenvalue(name) => {
                let family = Family { name: name.clone(), range: None };
                vec![self.bind(name, end, |this| this.new_fields(&family, false, &[FieldKind::Eigenvalue], &[]))]
            }
            StatementKind::Let(definition) => vec![self.bind(&definition.name, end, |_| new_let(definition))],
            StatementKind::Table { name, arguments, path } => {
                vec![self.bind(name, end, |this| this.new_table(name, arguments, path))]
            }
            _ => Vec::new(),
        }
    }

    /// Gives every axis to the fields that named none, and checks what had to wait for the last declaration.
    pub(super) fn finish_declarations(&mut self, statements: &[Statement]) -> Lowered<()> {
        for field in &mut self.problem.fields {
            if field.axes.is_empty() && !matches!(field.kind, FieldKind::Unknown | FieldKind::Eigenvalue) {
                field.axes = (0..self.problem.axes.len()).collect();
            }
        }
        self.expansions.clear();
        self.invariants.clear();
        let vector = statements.iter().find(|each| matches!(each.kind, StatementKind::Fields { vector: true, .. }));
        let is_late =
            |axis: &&Axis| axis.kind == AxisKind::Space && vector.is_some_and(|it| it.span.end < axis.span.start);
        match self.problem.axes.iter().find(is_late) {
            Some(axis) => fault(axis.span, "every space axis must be declared above the first `vector field`"),
            None => self.check_settings(),
        }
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

    fn new_axes(&mut self, Family { name, range }: &Family, axes: &Axes) -> Lowered<Meaning> {
        let (low, high) = self.interval(&axes.ends)?;
        if axes.kind == AxisKind::Time && (range.is_some() || self.problem.time().is_some()) {
            return fault_with(name.span, "there can be only one time axis", "declare the others with `axis`");
        }
        let start = self.problem.axes.len();
        let room_for =
            |count: usize, span: Span| limits::check(start + count, limits::AXES, "axes").map_err(|e| e.at(span));
        let axis = |text| Axis { name: text, kind: axes.kind, low, high, periodic: axes.periodic, span: name.span };
        let Some(range) = range else {
            room_for(1, name.span)?;
            self.problem.axes.push(axis(name.text.clone()));
            return Ok(Meaning::Axis(start));
        };
        let (indices, span) = self.members(name, range)?;
        room_for(indices.count, span)?;
        self.problem.axes.extend(entry_names(&name.text, &[indices]).into_iter().map(axis));
        Ok(Meaning::Family { first_index: indices.first, axes: start..self.problem.axes.len() })
    }

    /// The indices of a family, and where they are written.
    fn members(&mut self, name: &Name, [first, last]: &[Tree; 2]) -> Lowered<(Indices, Span)> {
        let span = first.span.to(last.span);
        let (first, last) = (self.integer(first)?, self.integer(last)?);
        if last < first {
            return fault(span, format!("the family `{}[{first}..{last}]` has no members", name.text));
        }
        Ok((Indices { first, count: (last - first + 1) as usize }, span))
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

    /// `kinds` has one for each real part.
    fn new_fields(&mut self, family: &Family, is_vector: bool, kinds: &[FieldKind], axes: &[Tree]) -> Lowered<Meaning> {
        let (name, axes) = (&family.name, self.axes(axes)?);
        let members = family.range.as_ref().map(|range| self.members(name, range)).transpose()?;
        let mut shape: Vec<Indices> = members.iter().map(|(indices, _)| *indices).collect();
        if is_vector {
            match self.problem.axes_of_kind(AxisKind::Space).len() {
                0 => return fault(name.span, "a `vector field` needs a space axis declared above it"),
                count => shape.push(Indices::from_one(count)),
            }
        }
        let (fields, span) = (&mut self.problem.fields, members.map_or(name.span, |(_, span)| span));
        let (first, count) = (fields.len(), shape.iter().map(|indices| indices.count).product::<usize>());
        limits::check(first + count * kinds.len(), limits::FIELDS, "fields and unknowns").map_err(|e| e.at(span))?;
        if kinds == [FieldKind::Eigenvalue] && fields.iter().any(|field| field.kind == FieldKind::Eigenvalue) {
            return fault(name.span, "there can be only one eigenvalue");
        }
        for text in entry_names(&name.text, &shape) {
            let field = |&kind| Field { name: text.clone(), kind, axes: axes.clone(), guess: None, span: name.span };
            fields.extend(kinds.iter().map(field));
        }
        if shape.is_empty() {
            return Ok(Meaning::Field(first));
        }
        let members = (0..count).map(|member| self.field(first + member * kinds.len())).collect();
        Ok(Meaning::Fields(first, Value::new(&shape, members)))
    }
}

fn new_let(definition: &Definition) -> Lowered<Meaning> {
    let mut seen = std::collections::HashSet::new();
    match definition.parameters.iter().find(|parameter| !seen.insert(&parameter.text)) {
        Some(twice) => fault(twice.span, format!("`{}` is named twice", twice.text)),
        None => Ok(Meaning::Let(Arc::new(definition.clone()))),
    }
}
