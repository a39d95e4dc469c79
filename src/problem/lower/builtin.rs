//! The built-in functions.

use super::complex::{angle, by_sign};
use super::{Complex, Lowered, Lowering, Value, fault, fault_with};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::{Expr, Function, Graph, Node};
use crate::syntax::{Name, Tree};

/// How each is called, for those that are not a plain [`Function`].
const USAGES: [&str; 35] = [
    "sqrt(e)",
    "abs(e)",
    "sign(e)",
    "real(e)",
    "imag(e)",
    "conj(e)",
    "mod(a, b)",
    "atan2(y, x)",
    "min(a, b)",
    "max(a, b)",
    "if(condition, a, b)",
    "diff(e, x, 2)",
    "lap(e)",
    "grad(e)",
    "div(v)",
    "dot(v, w)",
    "inner(A, B)",
    "cross(v, w)",
    "curl(v)",
    "transpose(M)",
    "sym(M)",
    "trace(M)",
    "det(M)",
    "inverse(M)",
    "identity(n)",
    "size(v)",
    "dn(e)",
    "integral(e, x)",
    "maximum(e)",
    "minimum(e)",
    "mean(e)",
    "variance(e)",
    "delta(x - a)",
    "sum(e for i in 1..d)",
    "prod(e for i in 1..d)",
];

pub fn names() -> impl Iterator<Item = &'static str> {
    let special = USAGES.iter().filter_map(|usage| usage.split('(').next());
    special.chain(Function::ALL.map(Function::name))
}

/// How a built-in function is called, if `name` is one.
pub fn usage(name: &str) -> Option<String> {
    let special = USAGES.iter().find(|usage| usage.split('(').next() == Some(name));
    special.map(|usage| usage.to_string()).or(Function::named(name).map(|_| format!("{name}(e)")))
}

impl Lowering<'_> {
    pub(super) fn builtin(&mut self, name: &Name, arguments: &[Tree], span: Span) -> Lowered<Value> {
        if let (Some(function), [argument]) = (Function::named(&name.text), arguments) {
            return match self.scalar(argument)?.call(self.graph(), function) {
                Some(value) => Ok(Value::Scalar(value)),
                None => fault(argument.span, format!("`{}` takes a real argument, but this is complex", name.text)),
            };
        }
        Ok(match (name.text.as_str(), arguments) {
            ("sqrt", [e]) => {
                let half = self.graph().number(0.5);
                Value::Scalar(self.scalar(e)?.power(self.graph(), half.into()))
            }
            ("abs", [e]) => self.abs(e)?.into(),
            ("sign", [e]) => {
                let test = self.real(e)?;
                by_sign(self.graph(), test, [-1.0, 0.0, 1.0]).into()
            }
            ("real", [e]) => self.value(e)?.map(|z| z.re.into()),
            ("imag", [e]) => self.value(e)?.map(|z| z.imaginary(self.graph()).into()),
            ("conj", [e]) => self.value(e)?.map(|z| z.conjugate(self.graph())),
            ("mod", [a, b]) => self.remainder(a, b)?.into(),
            ("atan2", [y, x]) => {
                let (y, x) = (self.real(y)?, self.real(x)?);
                angle(self.graph(), y, x).into()
            }
            ("min" | "max", [_, _, ..]) => {
                let items = self.items(arguments)?;
                self.reduce(name, &items)?
            }
            ("min" | "max" | "sum" | "prod", [e]) => self.over_entries(name, e, span)?,
            ("if", [_, _, _]) => self.choose(arguments.try_into().expect("there are three"))?,
            ("dot", [v, w]) => self.dot(v, w)?,
            ("inner", [a, b]) => self.inner(a, b)?,
            ("cross", [v, w]) => self.cross(v, w)?,
            ("transpose", [m]) => self.transpose(m)?,
            ("sym", [m]) => self.symmetric_part(m)?,
            ("trace", [m]) => self.trace(m)?,
            ("det", [m]) => self.determinant(m)?,
            ("inverse", [m]) => self.inverse(m)?,
            ("identity", [n]) => self.integer(n).and_then(|size| self.identity(size, span))?,
            ("size", [v]) => self.array(v).map(|array| self.graph().number(array.shape()[0].count as f64))?.into(),
            ("curl", [v]) => self.curl(v, span)?,
            ("diff", [e, rest @ ..]) if !rest.is_empty() => self.diff(e, rest)?,
            ("lap", [e]) => self.laplacian(e, span)?,
            ("grad", [e]) => self.gradient(e, span)?,
            ("div", [v]) => self.divergence(v, span)?,
            ("dn", [e]) => self.normal_derivative(e, span)?,
            ("integral", [e, axes @ ..]) => self.integral(e, axes, span)?,
            ("maximum", [e]) => self.maximum(e, 1.0)?.into(),
            ("minimum", [e]) => self.maximum(e, -1.0)?.into(),
            ("mean", [e]) => Value::Scalar(self.scalar(e).and_then(|z| self.mean(z, span))?),
            ("variance", [e]) => Value::Scalar(self.variance(e, span)?),
            ("delta", [e]) => self.delta(e)?.into(),
            (other, _) => {
                return match usage(other) {
                    Some(usage) => Err(wrong_arguments(other, &usage, span)),
                    None => Err(self.unknown_function(name, arguments)),
                };
            }
        })
    }

    fn abs(&mut self, tree: &Tree) -> Lowered<Expr> {
        Ok(match self.value(tree)? {
            Value::Scalar(z) => z.abs(self.graph()),
            Value::Array(_, components) => {
                let square = Complex::squared_length(self.graph(), &components);
                self.graph().power(square, 0.5)
            }
        })
    }

    /// It has the sign of the divisor.
    fn remainder(&mut self, dividend: &Tree, divisor: &Tree) -> Lowered<Expr> {
        let (a, b) = (self.real(dividend)?, self.real(divisor)?);
        let graph = self.graph();
        let quotient = match (graph.as_number(a), graph.as_number(b)) {
            (_, Some(0.0)) => return fault(divisor.span, "this divisor is zero, so the result is not finite"),
            (Some(a), Some(b)) => graph.number(a / b),
            _ => {
                let reciprocal = graph.power(b, -1.0);
                graph.product([a, reciprocal])
            }
        };
        let count = graph.call(Function::Floor, quotient);
        let whole = graph.product([b, count]);
        Ok(graph.difference(a, whole))
    }

    /// `sum(v)`, `prod(v)`, `min(v)` or `max(v)`.
    fn over_entries(&mut self, name: &Name, tree: &Tree, span: Span) -> Lowered<Value> {
        match (self.value(tree)?, name.text.as_str()) {
            (Value::Array(_, entries), _) => {
                self.reduce(name, &entries.iter().map(|&z| (Value::Scalar(z), tree.span)).collect::<Vec<_>>())
            }
            (_, name @ ("min" | "max")) => {
                let message = format!("`{name}` compares two or more values");
                fault_with(span, message, format!("over the box, write `{name}imum(e)`"))
            }
            (_, name) => Err(wrong_arguments(name, &format!("{name}(e for i in 1..d)"), span)),
        }
    }
}

fn wrong_arguments(name: &str, usage: &str, span: Span) -> Diagnostic {
    Diagnostic::new(format!("wrong arguments for `{name}`")).at(span).hint(format!("write `{usage}`"))
}

/// The largest or the smallest of some values, by halves, so that many do not nest deeply.
pub(super) fn extreme(graph: &mut Graph, values: &[Expr], largest: bool) -> Expr {
    if let [only] = values {
        return *only;
    }
    let (left, right) = values.split_at(values.len().div_ceil(2));
    let [left, right] = [left, right].map(|half| extreme(graph, half, largest));
    if largest {
        return graph.larger(left, right);
    }
    let test = graph.difference(left, right);
    graph.add(Node::Branch([test, left, left, right]))
}
