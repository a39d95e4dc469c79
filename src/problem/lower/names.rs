//! What a name stands for: alone, subscripted, indexed or called.

use super::{Complex, Lowered, Lowering, Meaning, Value, builtin, fault, fault_with, limits};
use crate::diagnostic::Span;
use crate::expr::{AxisId, Expr, FieldId, Jet, Node, TableId};
use crate::problem::FieldKind;
use crate::syntax::{Definition, Name, Tree, TreeKind};
use std::f64::consts::PI;

impl Lowering<'_> {
    /// The meaning of a declared name where it is used.
    pub(super) fn meaning(&self, name: &str, used: Span) -> Option<&Meaning> {
        self.scope.symbols.get(name).filter(|symbol| symbol.visible <= used.start).map(|symbol| &symbol.meaning)
    }

    fn local(&self, name: &str) -> Option<&Value> {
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
        if let Some(value) = self.local(&name.text) {
            return Ok(value.clone());
        }
        let Some(meaning) = self.meaning(&name.text, name.span).cloned() else { return self.undeclared(name) };
        match meaning {
            Meaning::Constant(value) => Ok(Value::Scalar(value)),
            Meaning::Axis(axis) => Ok(self.graph().axis(axis).into()),
            Meaning::Family { axes, .. } => {
                Ok(Value::Vector(axes.map(|axis| self.graph().axis(axis).into()).collect()))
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
            _ => match (self.subscripted(name)?, self.scope.reports.get(&name.text)) {
                (Some(value), _) => Ok(value),
                (None, Some(&report)) => Ok(Value::Scalar(report)),
                (None, None) => Err(self.unknown_name(name)),
            },
        }
    }

    fn field(&mut self, field: FieldId) -> Complex {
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
            (_, Some(Meaning::Field(field))) => {
                !matches!(self.problem.fields[*field].kind, FieldKind::Unknown | FieldKind::Eigenvalue)
            }
            _ => false,
        }
    }

    /// Reads `u_xt` as a derivative, if there is exactly one way to.
    fn subscripted(&mut self, name: &Name) -> Lowered<Option<Value>> {
        let mut readings = Vec::new();
        for (place, _) in name.text.match_indices('_') {
            let (base, subscript) = (&name.text[..place], &name.text[place + 1..]);
            if self.takes_subscript(base, name.span) && !subscript.is_empty() {
                readings.extend(self.spellings(subscript, name.span)?.into_iter().map(|axes| (base, axes)));
            }
        }
        match &readings[..] {
            [] => Ok(None),
            [(base, axes)] => {
                let value = self.named(&Name { text: base.to_string(), span: name.span })?;
                Ok(Some(value.map(|z| axes.iter().fold(z, |z, &axis| self.derivative(z, axis)))))
            }
            [first, second, ..] => {
                let [first, second] = [first, second].map(|(base, axes)| {
                    let axes: Vec<&str> = axes.iter().map(|&axis| self.problem.axes[axis].name.as_str()).collect();
                    format!("`diff({base}, {})`", axes.join(", "))
                });
                fault_with(name.span, format!("`{}` is ambiguous", name.text), format!("write {first} or {second}"))
            }
        }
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

    /// A member of a family, or a component of a vector counted from 1.
    pub(super) fn indexed(&mut self, base: &Tree, index: &Tree) -> Lowered<Value> {
        let name = self.text(base.span);
        let position = |this: &mut Self, first: i64, count: usize| {
            let (wanted, last) = (this.integer(index)?, first + count as i64 - 1);
            if !(first..=last).contains(&wanted) {
                return fault(index.span, format!("the index {wanted} is outside `{name}[{first}..{last}]`"));
            }
            Ok((wanted - first) as usize)
        };
        if let TreeKind::Name(name) = &base.kind
            && self.local(&name.text).is_none()
        {
            if let Some(Meaning::Family { first_index, axes }) = self.meaning(&name.text, name.span).cloned() {
                let axis = axes.start + position(self, first_index, axes.len())?;
                return Ok(self.graph().axis(axis).into());
            }
            if self.is_function(name) {
                return Err(self.uncalled(name));
            }
        }
        match self.value(base)? {
            Value::Vector(components) => Ok(Value::Scalar(components[position(self, 1, components.len())?])),
            Value::Scalar(_) => fault(base.span, format!("`{name}` is not a family or a vector, so it takes no index")),
        }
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
        let uses = self.normal_uses;
        let value = self.value(&definition.body);
        self.locals = outer;
        key.2 = self.normal.filter(|_| self.normal_uses > uses);
        value.inspect(|value| drop(self.expansions.insert(key, value.clone())))
    }
}
