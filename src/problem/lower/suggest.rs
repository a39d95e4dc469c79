//! Errors for names that mean nothing here, with the spelling that was probably meant.

use super::{Lowering, Meaning, Value, builtin};
use crate::diagnostic::{Diagnostic, Span, closest};
use crate::syntax::{Name, Tree, leibniz_spelling};

/// Our spelling of what other tools call `name`.
fn our_spelling(name: &str) -> Option<&'static str> {
    Some(match name.to_lowercase().as_str() {
        "e" => "exp(1)",
        "i" | "j" => "im",
        "ln" => "log(e)",
        "log10" => "log(e)/log(10)",
        "pow" | "power" => "a^b",
        "arcsin" => "asin(e)",
        "arccos" => "acos(e)",
        "arctan" => "atan(e)",
        "cot" => "1/tan(e)",
        "sec" => "1/cos(e)",
        "ceil" => "-floor(-e)",
        "sgn" => "sign(e)",
        "norm" => "abs(e)",
        "re" => "real(e)",
        "laplace" | "laplacian" | "del2" | "δ" => "lap(e)",
        "gradient" | "nabla" => "grad(e)",
        "divergence" => "div(v)",
        "matmul" => "dot(M, v)",
        "inv" => "inverse(M)",
        "tr" => "trace(M)",
        "eye" => "identity(n)",
        "len" | "length" => "size(v)",
        "rot" => "curl(v)",
        "d" | "derivative" | "differential" => "diff(e, x)",
        "int" | "integ" | "integrate" => "integral(e, x)",
        "dirac" | "diracdelta" => "delta(x - a)",
        "heaviside" | "step" => "if(x > 0, 1, 0)",
        "ifelse" | "where" | "piecewise" | "conditional" => "if(condition, a, b)",
        _ => return None,
    })
}

impl Lowering<'_> {
    pub(super) fn unknown_name(&self, name: &Name) -> Diagnostic {
        let text = name.text.as_str();
        if builtin::usage(text).is_some() && !self.scope.symbols.contains_key(text) {
            return self.uncalled(name);
        }
        let hint = (self.declared_later(name))
            .or_else(|| self.foreign_derivative(name))
            .or_else(|| self.wrong_subscript(name))
            .or_else(|| self.similar(name))
            .or_else(|| self.run_together(name))
            .or_else(|| {
                ["e", "i", "j"]
                    .contains(&text)
                    .then(|| our_spelling(text))?
                    .map(|ours| format!("write `{ours}`, or declare `{text}`"))
            })
            .unwrap_or_else(|| "declare it above, with `const`, `let`, `axis`, `time`, `field` or `unknown`".into());
        Diagnostic::new(format!("unknown name `{text}`")).at(name.span).hint(hint)
    }

    pub(super) fn unknown_function(&self, name: &Name, arguments: &[Tree]) -> Diagnostic {
        let text = name.text.as_str();
        let is_derivative = text.rsplit_once('_').is_some_and(|(base, _)| self.takes_subscript(base, name.span));
        if is_derivative || ["pi", "π", "im"].contains(&text) {
            return self.not_callable(name, arguments);
        }
        let operand = self.text(arguments[0].span);
        let axis = text.strip_prefix(['d', 'D']).map(|rest| rest.trim_start_matches('_')).filter(|axis| {
            let is_axis = |axis: &str| matches!(self.meaning(axis, name.span), Some(Meaning::Axis(_)));
            is_axis(axis) || !axis.is_empty() && axis.chars().all(|letter| is_axis(&letter.to_string()))
        });
        let derivative = axis.map(|axis| match self.takes_subscript(operand, name.span) {
            true => format!("write this derivative as `{operand}_{axis}`"),
            false => format!("write this derivative as `diff({operand}, {axis})`"),
        });
        let hint = (self.declared_later(name))
            .or(derivative)
            .or_else(|| our_spelling(text).map(|ours| format!("write `{ours}`")))
            .or_else(|| self.similar(name))
            .unwrap_or_else(|| format!("define it above, as in `let {text}(s) = ...`"));
        Diagnostic::new(format!("unknown function `{text}`")).at(name.span).hint(hint)
    }

    pub(super) fn uncalled(&self, name: &Name) -> Diagnostic {
        let usage = builtin::usage(&name.text).unwrap_or_else(|| format!("{}(...)", name.text));
        Diagnostic::new(format!("`{}` is a function", name.text))
            .at(name.span)
            .hint(format!("give its arguments in round brackets: `{usage}`"))
    }

    /// `u(0, t)` or `k(1 - x)`.
    pub(super) fn not_callable(&self, name: &Name, arguments: &[Tree]) -> Diagnostic {
        let text = name.text.as_str();
        let mut error = Diagnostic::new(format!("`{text}` is not a function to call")).at(name.span);
        let base = text.rsplit_once('_').filter(|_| !self.is_declared(text, name.span)).map_or(text, |(base, _)| base);
        if let ([index], true) = (arguments, self.is_array(base, name.span)) {
            error = error.hint(format!("an index has square brackets: `{text}[{}]`", self.text(index.span)));
        } else if self.takes_subscript(base, name.span) {
            let given: Vec<&str> = arguments.iter().map(|argument| self.text(argument.span)).collect();
            let axes = self.problem.axes.iter().map(|axis| axis.name.as_str());
            let is_axis = |text: &&str| axes.clone().any(|axis| axis == *text);
            let others = axes.clone().filter(|axis| !given.contains(axis));
            let values = given.iter().take(self.problem.axes.len()).filter(|text| !is_axis(text));
            let held: Vec<String> = others.zip(values).map(|(axis, value)| format!("{axis} = {value}")).collect();
            error = error.hint(match held.join(", ") {
                held if held.is_empty() => format!("write plain `{text}`: its axes are understood"),
                held => {
                    format!("for a condition, write `{text} = ...  at {held}`; for the value there, `{text}({held})`")
                }
            });
        }
        if let [only] = arguments {
            error = error.hint(format!("for a product, write `{text}*({})`", self.text(only.span)));
        }
        error
    }

    fn declared_later(&self, name: &Name) -> Option<String> {
        let base = name.text.rsplit_once('_').map(|(base, _)| base).filter(|base| !self.is_declared(base, name.span));
        let symbol = self.scope.symbols.get(&name.text).or_else(|| self.scope.symbols.get(base?))?;
        let line = symbol.declared.line(&self.source.text);
        Some(format!("it can be used only after its declaration, on line {line}"))
    }

    fn foreign_derivative(&self, name: &Name) -> Option<String> {
        let laplacian = name.text.strip_prefix('Δ').filter(|field| self.takes_subscript(field, name.span));
        let spelling = laplacian.map(|field| format!("lap({field})"));
        let spelling = spelling.or_else(|| leibniz_spelling(self.text_from(name.span.start)))?;
        Some(format!("write this derivative as `{spelling}`"))
    }

    fn wrong_subscript(&self, name: &Name) -> Option<String> {
        let (base, subscript) = name.text.rsplit_once('_').filter(|(base, _)| self.takes_subscript(base, name.span))?;
        (!subscript.is_empty()).then(|| self.subscript_hint(base, subscript, name.span))
    }

    pub(super) fn subscript_hint(&self, base: &str, subscript: &str, span: Span) -> String {
        let first: String = subscript.chars().take(1).collect();
        match self.meaning(&first, span) {
            Some(Meaning::Family { .. }) => format!("along a member of a family, write `diff({base}, {first}[1])`"),
            _ if matches!(self.meaning(base, span), Some(Meaning::Fields(..)))
                && (self.is_declared(subscript, span) || subscript.parse::<u32>().is_ok()) =>
            {
                format!("for a member of the family, write `{base}[{subscript}]`")
            }
            _ if subscript == "n" => format!("for the outward normal derivative, write `dn({base})`"),
            _ => {
                let declared = |&axis: &usize| self.problem.axes[axis].span.start < span.start;
                let axes: Vec<usize> = (0..self.problem.axes.len()).filter(declared).collect();
                format!("a subscript is made of the axes declared above: {}", self.problem.axis_list(&axes))
            }
        }
    }

    fn similar(&self, name: &Name) -> Option<String> {
        let declared = self.scope.symbols.keys().map(String::as_str).filter(|known| self.is_declared(known, name.span));
        let locals = self.locals.iter().map(|(local, _)| local.as_str());
        let builtin = || closest(&name.text, builtin::names().chain(["pi", "im"]));
        closest(&name.text, declared.chain(locals)).or_else(builtin).map(|known| format!("did you mean `{known}`?"))
    }

    fn is_array(&self, name: &str, used: Span) -> bool {
        use Meaning::*;
        matches!(self.meaning(name, used), Some(Family { .. } | Fields(..) | Constant(Value::Array(..))))
    }

    /// `xy` for `x*y`, `ux` for `u_x`, or `x1` for `x[1]`.
    fn run_together(&self, name: &Name) -> Option<String> {
        let is_known = |part: &str| part == "pi" || part == "π" || self.is_declared(part, name.span);
        name.text.char_indices().skip(1).take(64).find_map(|(place, _)| {
            let (left, right) = name.text.split_at(place);
            let is_axis = |letter: char| matches!(self.meaning(&letter.to_string(), name.span), Some(Meaning::Axis(_)));
            let index = right.trim_start_matches('_');
            if self.takes_subscript(left, name.span) && right.chars().all(is_axis) {
                Some(format!("for a derivative, write `{left}_{right}`"))
            } else if self.is_array(left, name.span) && index.parse::<u32>().is_ok() {
                Some(format!("did you mean `{left}[{index}]`?"))
            } else {
                (is_known(left) && is_known(right)).then(|| format!("a product needs its `*`: `{left}*{right}`"))
            }
        })
    }
}
