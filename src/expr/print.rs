//! Expressions as text in the spec's own notation.

use super::{AxisId, Expr, FieldId, Graph, Jet, Node, TableId};

/// Shared nodes make the written form exponentially long, so it is cut after about this many bytes.
const BUDGET: usize = 600;

/// What the ids in a graph are called.
pub trait Names {
    fn axis(&self, axis: AxisId) -> String;
    fn field(&self, field: FieldId) -> String;
    fn table(&self, table: TableId) -> String;
}

/// The shortest text that reads back as the same number, with an exponent if it is very large or small.
pub fn format_number(value: f64) -> String {
    if value == 0.0 || (1e-4..1e7).contains(&value.abs()) { format!("{value}") } else { format!("{value:e}") }
}

/// `value ± error`, down to the last decimal place that the error leaves right. The error that is shown also covers
/// that rounding, and is rounded up to one digit.
pub fn with_error(value: f64, error: f64) -> String {
    if value == 0.0 && error == 0.0 {
        return "0 ± 0".into();
    } else if !(value.is_finite() && error.is_finite()) {
        return "0 ± inf".into();
    }
    let error = error.max(f64::EPSILON * value.abs()).max(f64::MIN_POSITIVE);
    let (place, leading) = (error.log10().ceil(), value.abs().log10().floor());
    let text = match leading - place {
        digits if digits < 0.0 => "0".to_owned(),
        _ if (-4.0..7.0).contains(&leading) && place <= 0.0 => format!("{value:.*}", -place as usize),
        digits => format!("{value:.*e}", digits as usize),
    };
    let whole = error + (text.parse().unwrap_or(value) - value).abs();
    // A double that is a hair above a decimal, as 0.001 is, counts as that decimal.
    let unit = 10f64.powf(whole.min(f64::MAX).log10().floor());
    format!("{text} ± {:.0e}", (whole / unit * (1.0 - 1e-9)).ceil() * unit)
}

impl Graph {
    pub fn display(&self, expr: Expr, names: &dyn Names) -> String {
        let mut printer = Printer { graph: self, names, text: String::new(), depth: 0 };
        printer.write(expr, Binding::Sum);
        printer.text
    }
}

/// How tightly a form holds together.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Sum,
    Product,
    Power,
    Atom,
}

struct Printer<'a> {
    graph: &'a Graph,
    names: &'a dyn Names,
    text: String,
    depth: usize,
}

impl Printer<'_> {
    fn write(&mut self, expr: Expr, needed: Binding) {
        if self.is_full() {
            return self.text.push('…');
        }
        let binding = match self.graph[expr] {
            _ if self.coefficient(expr) < 0.0 => Binding::Sum,
            Node::Sum(_) => Binding::Sum,
            Node::Product(_) => Binding::Product,
            Node::Power(_) => Binding::Power,
            _ => Binding::Atom,
        };
        self.text += if binding < needed { "(" } else { "" };
        self.depth += 1;
        self.node(expr);
        self.depth -= 1;
        self.text += if binding < needed { ")" } else { "" };
    }

    fn is_full(&self) -> bool {
        self.text.len() + 4 * self.depth > BUDGET
    }

    fn node(&mut self, expr: Expr) {
        let (graph, names) = (self.graph, self.names);
        match &graph[expr] {
            Node::Number(number) => self.text += &format_number(number.0),
            Node::Axis(axis) => self.text += &names.axis(*axis),
            Node::Jet(jet) => self.jet(jet),
            Node::Sum(terms) => self.sum(terms),
            Node::Product(_) => {
                self.text += if self.coefficient(expr) < 0.0 { "-" } else { "" };
                self.magnitude(expr);
            }
            Node::Power([base, exponent]) => {
                self.write(*base, Binding::Atom);
                self.text.push('^');
                self.write(*exponent, if graph.as_number(*exponent).is_some() { Binding::Sum } else { Binding::Atom });
            }
            Node::Call(function, argument) => self.call(function.name(), &[*argument], ""),
            Node::Branch([test, below, at, above]) => self.branch(*test, [*below, *at, *above]),
            Node::Table { table, orders, arguments } => {
                let marks = if orders.iter().any(|&order| order > 0) { format!("'{orders:?}") } else { String::new() };
                self.call(&(names.table(*table) + &marks), arguments, "");
            }
            Node::Delta(argument) => self.call("delta", &[*argument], ""),
            Node::Diff(inner, axis) => self.call("diff", &[*inner], &format!(", {}", names.axis(*axis))),
            Node::At(inner, axis, value) => {
                self.write(*inner, Binding::Atom);
                self.text += &format!("({} = {})", names.axis(*axis), format_number(value.0));
            }
            Node::Integral(inner, axes) => {
                let axes: Vec<String> = axes.iter().map(|&axis| names.axis(axis)).collect();
                let list = match &axes[..] {
                    [first, _, _, _, .., last] => format!(", {first}, …, {last}"),
                    few => format!(", {}", few.join(", ")),
                };
                self.call("integral", &[*inner], &list);
            }
            Node::Maximum(inner) => self.call("maximum", &[*inner], ""),
        }
    }

    fn jet(&mut self, jet: &Jet) {
        let mut text = self.names.field(jet.field);
        let axes: Vec<_> = jet.orders.iter().map(|&(axis, order)| (self.names.axis(axis), order)).collect();
        if axes.iter().any(|(name, _)| name.chars().count() > 1) {
            for (name, order) in axes {
                text =
                    if order == 1 { format!("diff({text}, {name})") } else { format!("diff({text}, {name}, {order})") };
            }
        } else if !axes.is_empty() {
            text.push('_');
            text.extend(axes.iter().map(|(name, order)| name.repeat(*order)));
        }
        self.text += &text;
    }

    fn sum(&mut self, terms: &[Expr]) {
        let mut terms = terms.to_vec();
        terms.sort_by_key(|&term| self.graph.as_number(term).is_some());
        if let Some(positive) = terms.iter().position(|&term| self.coefficient(term) > 0.0) {
            terms[..=positive].rotate_right(1);
        }
        for (place, &term) in terms.iter().enumerate() {
            self.text += match (place, self.coefficient(term) < 0.0) {
                (0, false) => "",
                (0, true) => "-",
                (_, false) => " + ",
                (_, true) => " - ",
            };
            if self.is_full() {
                return self.text.push('…');
            }
            self.magnitude(term);
        }
    }

    /// The number that multiplies an expression.
    fn coefficient(&self, expr: Expr) -> f64 {
        match &self.graph[expr] {
            Node::Product(factors) => factors.iter().find_map(|&factor| self.graph.as_number(factor)),
            _ => self.graph.as_number(expr),
        }
        .unwrap_or(1.0)
    }

    /// Writes an expression without the sign of its coefficient.
    fn magnitude(&mut self, expr: Expr) {
        let graph = self.graph;
        let size = self.coefficient(expr).abs();
        let factors = match &graph[expr] {
            Node::Product(factors) => &factors[..],
            Node::Number(_) => &[],
            _ => return self.write(expr, Binding::Sum),
        };
        let mut factors: Vec<(&str, Expr)> = (factors.iter().filter(|&&factor| graph.as_number(factor).is_none()))
            .map(|&factor| match graph[factor] {
                Node::Power([base, exponent]) if graph.as_number(exponent) == Some(-1.0) => ("/", base),
                _ => ("*", factor),
            })
            .collect();
        factors.sort_by_key(|&(operator, factor)| (operator, graph.has_field(factor)));
        let leads_with_number = size != 1.0 || !matches!(factors.first(), Some(("*", _)));
        if leads_with_number {
            self.text += &format_number(size);
        }
        for (place, (operator, factor)) in factors.into_iter().enumerate() {
            self.text += if place > 0 || leads_with_number { operator } else { "" };
            if self.is_full() {
                return self.text.push('…');
            }
            self.write(factor, if operator == "/" { Binding::Power } else { Binding::Product });
        }
    }

    fn branch(&mut self, test: Expr, [below, at, above]: [Expr; 3]) {
        self.text += "if(";
        self.write(test, Binding::Sum);
        let (relation, yes, no) = match (at == above, at == below, below == above) {
            (_, true, _) => (" > 0, ", above, below),
            (_, _, true) => (" == 0, ", at, above),
            _ => (" < 0, ", below, above),
        };
        self.text += relation;
        self.write(yes, Binding::Sum);
        self.text += ", ";
        if at == yes || at == no {
            self.write(no, Binding::Sum);
        } else {
            self.branch(test, [at, at, above]);
        }
        self.text.push(')');
    }

    fn call(&mut self, name: &str, arguments: &[Expr], rest: &str) {
        self.text += name;
        for (place, &argument) in arguments.iter().enumerate() {
            self.text += if place == 0 { "(" } else { ", " };
            self.write(argument, Binding::Sum);
        }
        self.text += rest;
        self.text.push(')');
    }
}
