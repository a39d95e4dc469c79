//! What a name stands for: alone, subscripted, indexed or called.

use super::{Complex, Lowered, Lowering, Meaning, Value, builtin, fault, fault_with, limits};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::{AxisId, Expr, FieldId, Jet, Node, TableId};
use crate::problem::{AxisKind, FieldKind};
use crate::syntax::{Definition, Name, Tree};
use std::f64::consts::PI;

impl Lowering<'_> {
    /// The meaning of a declared name where it is used.
    pub(super) fn meaning(&self, name: &str, used: Span) -> Option<&Meaning> {
        self.scope.symbols.get(name).filter(|symbol| symbol.visible <= used.start).map(|symbol| &symbol.meaning)
    }

    pub(super) fn local(&self, name: &str) -> Option<&Value> {
        self.locals.iter().rev().find(|(local, _)| local == name).map(|(_, value)| value)
    }

    pub(super) fn is_declared(&self, name: &str, used: Span) -> bool {
        self.local(name).is_some() || self.meaning(name, used).is_some()
    }

    pub(super) fn is_function(&self, name: &Name) -> bool {
        self.local(&name.text).is_none()
            && match self.meaning(&name.text, name.span) {
                Some(Meaning::Let(definition)) => !definition.parameters.is_empty(),
                Some(Meaning::Table { axes, .. }) => axes.is_none(),
                Some(_) => false,
                None => builtin::usage(&name.text).is_some(),
            }
    }

    pub(super) fn named(&mut self, name: &Name) -> Lowered<Value> {
        if let Some(place) = self.locals.iter().rposition(|(local, _)| *local == name.text) {
            self.outermost_read = self.outermost_read.min(place);
            return Ok(self.locals[place].1.clone());
        }
        let Some(meaning) = self.meaning(&name.text, name.span).cloned() else { return self.undeclared(name) };
        match meaning {
            Meaning::Constant(value) | Meaning::Fields(_, value) => Ok(value),
            Meaning::Axis(axis) => Ok(self.graph().axis(axis).into()),
            Meaning::Family { axes, .. } => {
                Ok(Value::vector(axes.map(|axis| self.graph().axis(axis).into()).collect()))
            }
            Meaning::Field(field) => Ok(Value::Scalar(self.field(field))),
            Meaning::Let(definition) if definition.parameters.is_empty() => self.expand(&definition, Vec::new()),
            Meaning::Table { table, axes: Some(axes), .. } => {
                let arguments = axes.into_iter().map(|axis| self.graph().axis(axis)).collect();
                Ok(self.table(table, arguments))
            }
            Meaning::Let(_) | Meaning::Table { .. } => Err(self.uncalled(name)),
            Meaning::Faulty(error) => Err(error),
        }
    }

    fn undeclared(&mut self, name: &Name) -> Lowered<Value> {
        match name.text.as_str() {
            "pi" | "π" => Ok(self.graph().number(PI).into()),
            "im" => Ok(Value::Scalar(Complex { re: self.graph().number(0.0), im: Some(self.graph().number(1.0)) })),
            text => match (self.subscripted(name)?, self.scope.reports.get(text), text) {
                (Some((base, axes)), ..) => self.named(&base).map(|value| self.differentiated(&value, &axes)),
                (_, Some(report), _) => Ok(report.clone()),
                (.., "identity") => self.identity(self.problem.axes_of_kind(AxisKind::Space).len() as i64, name.span),
                (.., "normal") if !self.scope.symbols.contains_key(text) => self.normal_vector(name.span),
                _ => Err(self.unknown_name(name)),
            },
        }
    }

    pub(super) fn field(&mut self, field: FieldId) -> Complex {
        let is_complex = self.problem.fields[field].kind == FieldKind::RealPart;
        Complex { re: self.graph().jet(Jet::of(field)), im: is_complex.then(|| self.graph().jet(Jet::of(field + 1))) }
    }

    fn table(&mut self, table: TableId, arguments: Vec<Expr>) -> Value {
        self.graph().add(Node::Table { table, orders: vec![0; arguments.len()], arguments }).into()
    }

    /// Whether a subscript on this name is a derivative.
    pub(super) fn takes_subscript(&self, name: &str, used: Span) -> bool {
        match (self.local(name), self.meaning(name, used)) {
            (Some(_), _) | (_, Some(Meaning::Let(_) | Meaning::Table { .. } | Meaning::Faulty(_))) => true,
            (_, Some(Meaning::Field(field) | Meaning::Fields(field, _))) => {
                !matches!(self.problem.fields[*field].kind, FieldKind::Unknown | FieldKind::Eigenvalue)
            }
            _ => false,
        }
    }

    /// Reads `u_xt` as a name and the axes of its derivative, if there is exactly one way to.
    pub(super) fn subscripted(&mut self, name: &Name) -> Lowered<Option<(Name, Vec<AxisId>)>> {
        let mut readings = Vec::new();
        for (place, _) in name.text.match_indices('_') {
            let (base, subscript) = (&name.text[..place], &name.text[place + 1..]);
            if self.takes_subscript(base, name.span) && !subscript.is_empty() {
                readings.extend(self.spellings(subscript, name.span)?.into_iter().map(|axes| (base, axes)));
            }
        }
        self.only_reading(&readings, name.span)?;
        Ok(readings.pop().map(|(base, axes)| (Name { text: base.into(), span: name.span }, axes)))
    }

    /// `c[i]_xt`, or `(u*v)_x`.
    pub(super) fn with_subscript(&mut self, base: &Tree, subscript: &Name) -> Lowered<Value> {
        let (value, text) = (self.value(base)?, self.text(base.span));
        let readings: Vec<_> =
            self.spellings(&subscript.text, subscript.span)?.into_iter().map(|axes| (text, axes)).collect();
        self.only_reading(&readings, base.span.to(subscript.span))?;
        match readings.first() {
            Some((_, axes)) => Ok(self.differentiated(&value, axes)),
            None => Err(Diagnostic::new(format!("`_{}` is no derivative", subscript.text))
                .at(subscript.span)
                .hint(self.subscript_hint(text, &subscript.text, subscript.span))),
        }
    }

    fn only_reading(&self, readings: &[(&str, Vec<AxisId>)], span: Span) -> Lowered<()> {
        let [first, second, ..] = readings else { return Ok(()) };
        let [first, second] = [first, second].map(|(base, axes)| {
            let axes: Vec<&str> = axes.iter().map(|&axis| self.problem.axes[axis].name.as_str()).collect();
            format!("`diff({base}, {})`", axes.join(", "))
        });
        fault_with(span, format!("`{}` is ambiguous", self.text(span)), format!("write {first} or {second}"))
    }

    /// Up to two ways to read a subscript as a run of axis names.
    fn spellings(&mut self, subscript: &str, span: Span) -> Lowered<Vec<Vec<AxisId>>> {
        let mut ways: Vec<Vec<Vec<AxisId>>> = vec![Vec::new(); subscript.len() + 1];
        ways[0].push(Vec::new());
        for start in 0..subscript.len() {
            let so_far = std::mem::take(&mut ways[start]);
            let Some(first) = so_far.first() else { continue };
            limits::check(first.len() + 1, limits::ORDER, "derivatives of one expression").map_err(|e| e.at(span))?;
            self.spend(subscript.len() - start, span)?;
            for end in (start + 1..=subscript.len()).filter(|&end| subscript.is_char_boundary(end)) {
                match self.meaning(&subscript[start..end], span) {
                    Some(&Meaning::Axis(axis)) => {
                        ways[end].extend(so_far.iter().map(|way| [way, &[axis][..]].concat()))
                    }
                    Some(Meaning::Faulty(error)) => return Err(error.clone()),
                    _ => {}
                }
                ways[end].truncate(2);
            }
        }
        Ok(ways.pop().unwrap_or_default())
    }

    pub(super) fn call(&mut self, name: &Name, arguments: &[Tree], span: Span) -> Lowered<Value> {
        let expect = |count: usize| match arguments.len() {
            given if given == count => Ok(()),
            given => {
                let plural = if count == 1 { "" } else { "s" };
                fault(span, format!("`{}` takes {count} argument{plural}, not {given}", name.text))
            }
        };
        if self.local(&name.text).is_some() {
            return Err(self.not_callable(name, arguments));
        }
        match self.meaning(&name.text, name.span).cloned() {
            Some(Meaning::Let(definition)) if !definition.parameters.is_empty() => {
                expect(definition.parameters.len())?;
                let arguments = arguments.iter().map(|argument| self.value(argument)).collect::<Lowered<_>>()?;
                self.expand(&definition, arguments)
            }
            Some(Meaning::Table { table, arity, .. }) => {
                expect(arity)?;
                let arguments = arguments.iter().map(|argument| self.real(argument)).collect::<Lowered<_>>()?;
                Ok(self.table(table, arguments))
            }
            Some(Meaning::Faulty(error)) => Err(error),
            Some(_) => Err(self.not_callable(name, arguments)),
            None => self.builtin(name, arguments, span),
        }
    }

    /// A `let`'s body. It is lowered once for each list of arguments, so shared uses cost nothing.
    pub(super) fn expand(&mut self, definition: &Definition, arguments: Vec<Value>) -> Lowered<Value> {
        let mut key = (definition.name.span.start, arguments, None);
        for normal in [None, self.normal] {
            key.2 = normal;
            if let Some(value) = self.expansions.get(&key) {
                self.normal_uses += usize::from(normal.is_some());
                return Ok(value.clone());
            }
        }
        let names = definition.parameters.iter().map(|parameter| parameter.text.clone());
        let outer = std::mem::replace(&mut self.locals, names.zip(key.1.iter().cloned()).collect());
        let (uses, read) = (self.normal_uses, self.outermost_read);
        let value = self.value(&definition.body);
        (self.locals, self.outermost_read) = (outer, read);
        key.2 = self.normal.filter(|_| self.normal_uses > uses);
        value.inspect(|value| drop(self.expansions.insert(key, value.clone())))
    }
}
