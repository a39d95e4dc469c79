//! Arithmetic, and the shapes that an expression may be asked to have.

use super::builtin::extreme;
use super::list::stacked;
use super::{Complex, Lowered, Lowering, Value, fault, fault_with, limits};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::{AxisId, Expr, Node, format_number};
use crate::syntax::{Counter, Name, Tree, TreeKind};

impl Lowering<'_> {
    pub(super) fn value(&mut self, tree: &Tree) -> Lowered<Value> {
        let within = |count, limit, what| limits::check(count, limit, what).map_err(|error| error.at(tree.span));
        const LEVELS: &str = "levels of nesting once each `let` is written out";
        within(self.depth, limits::DEPTH, LEVELS)?;
        self.depth += 1;
        let value = self.unchecked_value(tree);
        self.depth -= 1;
        let value = value?;
        self.spend(value.components().len(), tree.span)?;
        within(value.shape().len(), limits::INDICES, "indices on one array")?;
        for part in value.parts() {
            let facts = self.facts(part);
            within(facts.depth, limits::DEPTH, LEVELS)?;
            within(facts.order, limits::ORDER, "derivatives of one expression")?;
            let graph = &self.problem.graph;
            let is_named = matches!(tree.kind, TreeKind::Name(_));
            let inner = if is_named { &[] } else { graph[part].children() };
            if inner.iter().chain([&part]).filter_map(|&expr| graph.as_number(expr)).any(|number| !number.is_finite()) {
                let hint = "look for a division by zero, an overflow, or a root or logarithm of a negative number";
                return fault_with(tree.span, "this is not a finite number", hint);
            }
        }
        Ok(value)
    }

    fn unchecked_value(&mut self, tree: &Tree) -> Lowered<Value> {
        match &tree.kind {
            TreeKind::Number(number) => Ok(self.graph().number(*number).into()),
            TreeKind::Name(name) => self.named(name),
            TreeKind::Vector(trees) => stacked(1, &self.items(trees)?),
            TreeKind::Comprehension(body, counters) => stacked(1, &self.generated(body, counters)?),
            TreeKind::Tabulation(body, counters) => self.tabulated(body, counters),
            TreeKind::Index(base, indices) => self.indexed(base, indices),
            TreeKind::Subscript(base, subscript) => self.with_subscript(base, subscript),
            TreeKind::Call(name, arguments) => self.call(name, arguments, tree.span),
            TreeKind::Fold(name, body, counters) => self.fold(name, body, counters),
            TreeKind::ValueAt(inner, coordinates) => self.value_at(inner, coordinates),
            TreeKind::Negate(inner) => Ok(self.value(inner)?.map(|z| z.scaled(self.graph(), -1.0))),
            TreeKind::Sum(terms) => {
                let terms = self.items(terms)?;
                self.add(&terms)
            }
            TreeKind::Product(factors) => self.product(factors),
            TreeKind::Power(parts) => {
                let (base, exponent) = (self.scalar(&parts[0])?, self.scalar(&parts[1])?);
                Ok(Value::Scalar(base.power(self.graph(), exponent)))
            }
            TreeKind::Compare(..) | TreeKind::And(_) | TreeKind::Or(_) => {
                fault_with(tree.span, "a comparison is not a value", "choose between values with `if(condition, 1, 0)`")
            }
        }
    }

    /// Combines values of one shape, component by component. A plain zero fits any shape.
    pub(super) fn componentwise(
        &mut self,
        values: &[(Value, Span)],
        mut combine: impl FnMut(&mut Self, &[Complex]) -> Complex,
    ) -> Lowered<Value> {
        let zero = Value::from(self.graph().number(0.0));
        let arrays = values.iter().map(|(value, _)| value).filter(|value| !value.shape().is_empty());
        // A family lends the result its indices.
        let lead = arrays.min_by_key(|array| array.shape().iter().all(|indices| indices.first == 1)).unwrap_or(&zero);
        if let Some((value, span)) = values.iter().find(|(value, _)| !value.fits(lead.shape()) && *value != zero) {
            let message = format!("this is {}, but it is combined with {}", value.kind(), lead.kind());
            return fault_with(*span, message, "`dot(v, w)` and `div(v)` make scalars of vectors");
        }
        let mut component = |this: &mut Self, place: usize| {
            let pick = |(value, _): &(Value, Span)| value.components()[place.min(value.components().len() - 1)];
            combine(this, &values.iter().map(pick).collect::<Vec<_>>())
        };
        let Value::Array(shape, entries) = lead else { return Ok(Value::Scalar(component(self, 0))) };
        self.spend(values.len() * entries.len(), values[0].1)?;
        Ok(Value::Array(shape.clone(), (0..entries.len()).map(|place| component(self, place)).collect()))
    }

    pub(super) fn add(&mut self, terms: &[(Value, Span)]) -> Lowered<Value> {
        self.componentwise(terms, |this, terms| Complex::sum(this.graph(), terms))
    }

    fn product(&mut self, factors: &[(Tree, bool)]) -> Lowered<Value> {
        // Numbers are divided, not multiplied by reciprocals, so that `49/49` is exactly 1.
        let (mut number, mut scalars, mut vector) = (1.0, Vec::new(), None);
        for (factor, divides) in factors {
            match self.value(factor)? {
                Value::Scalar(z) => match (self.as_number(z), divides) {
                    (Some(0.0), true) => {
                        return fault(factor.span, "this divisor is zero, so the result is not finite");
                    }
                    (Some(divisor), true) => number /= divisor,
                    (Some(multiplier), false) => number *= multiplier,
                    (None, true) => scalars.push(z.reciprocal(self.graph())),
                    (None, false) => scalars.push(z),
                },
                array if *divides => return fault(factor.span, format!("cannot divide by {}", array.kind())),
                array if vector.is_some() => {
                    let is_vector = |value: &Value| value.shape().len() == 1;
                    let what = if is_vector(&array) && vector.iter().all(is_vector) {
                        "two vectors"
                    } else {
                        "a matrix by a vector or a matrix"
                    };
                    return Err(Diagnostic::new(format!("`*` cannot multiply {what}"))
                        .at(factor.span)
                        .hint("write `dot(v, w)`, or entry by entry `[v[i]*w[i] for i in 1..n]`"));
                }
                value => vector = Some(value),
            }
        }
        scalars.push(self.graph().number(number).into());
        let scale = Complex::product(self.graph(), &scalars);
        Ok(vector.map_or(Value::Scalar(scale), |vector| vector.map(|z| Complex::product(self.graph(), &[scale, z]))))
    }

    fn fold(&mut self, name: &Name, body: &Tree, counters: &[Counter]) -> Lowered<Value> {
        if !["sum", "prod", "min", "max"].contains(&name.text.as_str()) {
            let hint = "only `sum`, `prod`, `min` and `max` can; for a list, write `[e for i in 1..n]`";
            return fault_with(name.span, format!("`{}` cannot take a `for`", name.text), hint);
        }
        let items = self.generated(body, counters)?;
        self.reduce(name, &items)
    }

    /// The `sum`, `prod`, `min` or `max` of some values.
    pub(super) fn reduce(&mut self, name: &Name, items: &[(Value, Span)]) -> Lowered<Value> {
        if name.text == "sum" {
            return self.add(items);
        }
        let scalars = items.iter().map(|(value, span)| as_scalar(value, *span));
        if name.text == "prod" {
            return Ok(Value::Scalar(Complex::product(self.graph(), &scalars.collect::<Lowered<Vec<_>>>()?)));
        }
        let reals = scalars.zip(items).map(|(z, (_, span))| as_real(z?, *span)).collect::<Lowered<Vec<_>>>()?;
        if reals.is_empty() {
            return fault(name.span, format!("this `{}` is over an empty range, so it has no value", name.text));
        }
        Ok(extreme(self.graph(), &reals, name.text == "max").into())
    }

    /// Runs `body` once for each combination of the counters' values.
    pub(super) fn for_each(
        &mut self,
        counters: &[Counter],
        body: &mut dyn FnMut(&mut Self) -> Lowered<()>,
    ) -> Lowered<()> {
        let Some((Counter { name, range }, inner)) = counters.split_first() else { return body(self) };
        let (first, last) = (self.integer(&range[0])?, self.integer(&range[1])?);
        self.spend((last - first + 1).max(0) as usize, range[0].span.to(range[1].span))?;
        for count in first..=last {
            let count = self.graph().number(count as f64);
            self.locals.push((name.text.clone(), count.into()));
            let result = self.for_each(inner, body);
            self.locals.pop();
            result?;
        }
        Ok(())
    }

    pub(super) fn scalar(&mut self, tree: &Tree) -> Lowered<Complex> {
        as_scalar(&self.value(tree)?, tree.span)
    }

    pub(super) fn real(&mut self, tree: &Tree) -> Lowered<Expr> {
        as_real(self.scalar(tree)?, tree.span)
    }

    pub(super) fn as_number(&self, z: Complex) -> Option<f64> {
        self.problem.graph.as_number(z.re).filter(|_| z.im.is_none())
    }

    pub(super) fn constant(&mut self, tree: &Tree) -> Lowered<f64> {
        let real = self.real(tree)?;
        match self.graph().as_number(real) {
            Some(number) => Ok(number),
            None => fault_with(tree.span, "expected a constant", "this depends on an axis, a field or an unknown"),
        }
    }

    pub(super) fn positive(&mut self, tree: &Tree, what: &str) -> Lowered<f64> {
        match self.constant(tree)? {
            number if number > 0.0 => Ok(number),
            number => fault(tree.span, format!("{what} must be positive, but it is {}", format_number(number))),
        }
    }

    pub(super) fn integer(&mut self, tree: &Tree) -> Lowered<i64> {
        let number = self.constant(tree)?;
        if (number - number.round()).abs() > 4.0 * f64::EPSILON * number.abs() {
            return fault(tree.span, format!("expected a whole number, found {}", format_number(number)));
        }
        if number.abs() > 1e15 {
            return fault(tree.span, "this is beyond the limit of 1e15 for a whole number");
        }
        Ok(number.round() as i64)
    }

    pub(super) fn axis(&mut self, tree: &Tree) -> Lowered<AxisId> {
        match self.axes(std::slice::from_ref(tree))?[..] {
            [axis] => Ok(axis),
            _ => {
                let name = self.text(tree.span);
                fault_with(tree.span, format!("`{name}` is a family of axes"), format!("pick one, as in `{name}[1]`"))
            }
        }
    }

    /// Distinct axes, sorted. A family stands for all of its members.
    pub(super) fn axes(&mut self, trees: &[Tree]) -> Lowered<Vec<AxisId>> {
        let mut axes = std::collections::BTreeSet::new();
        for tree in trees {
            for part in self.value(tree)?.parts() {
                match self.problem.graph[part] {
                    Node::Axis(axis) if axes.insert(axis) => {}
                    Node::Axis(axis) => {
                        return fault(tree.span, format!("`{}` is named twice", self.problem.axes[axis].name));
                    }
                    _ => return fault(tree.span, format!("expected an axis, found `{}`", self.text(tree.span))),
                }
            }
        }
        Ok(axes.into_iter().collect())
    }
}

pub(super) fn as_scalar(value: &Value, span: Span) -> Lowered<Complex> {
    let hint = match value.shape() {
        [] => return Ok(value.components()[0]),
        [_] => "pick a component, as in `x[1]`, or use `dot(v, w)`, `div(v)` or `abs(v)`",
        _ => "pick an entry, as in `M[1][2]`, or use `inner(A, B)`, `trace(M)` or `det(M)`",
    };
    fault_with(span, format!("expected a scalar, found {}", value.kind()), hint)
}

pub(super) fn as_real(z: Complex, span: Span) -> Lowered<Expr> {
    match z.im {
        None => Ok(z.re),
        Some(_) => fault_with(span, "expected a real value, found a complex one", "take `real`, `imag` or `abs` of it"),
    }
}
