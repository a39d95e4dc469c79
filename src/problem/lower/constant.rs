//! Constants, and the settings that replace them.

use super::list::stacked;
use super::value::entry_names;
use super::{Lowered, Lowering, Meaning, Symbol, Value, fault, fault_with};
use crate::diagnostic::{Diagnostic, closest};
use crate::problem::Setting;
use crate::syntax::{Binding, Counter, Name, TreeKind};

impl Lowering<'_> {
    pub(super) fn new_constant(&mut self, Binding { name, value: tree }: &Binding) -> Lowered<Meaning> {
        let source = self.source;
        let number = source.settings.iter().rfind(|(set, _)| *set == name.text).map(|set| Setting::Number(set.1));
        let value = match number.as_ref().or(source.lists.get(&name.text)) {
            Some(setting) => {
                let counters = if let TreeKind::Tabulation(_, counters) = &tree.kind { &counters[..] } else { &[] };
                self.set_value(name, setting, counters)?
            }
            None => self.value(tree)?,
        };
        if value.parts().any(|part| self.problem.graph.as_number(part).is_none()) {
            let message = match value {
                Value::Scalar(_) => "a `const` must be a plain number",
                Value::Array(..) => "each entry of a `const` must be a plain number",
            };
            return fault_with(tree.span, message, format!("write `let {} = ...`", name.text));
        }
        self.with_set_entries(name, value).map(Meaning::Constant)
    }

    /// Its indices start where `counters` do, and otherwise at 1.
    fn set_value(&mut self, name: &Name, setting: &Setting, counters: &[Counter]) -> Lowered<Value> {
        self.spend(1, name.span)?;
        match setting {
            Setting::Number(number) if number.is_finite() => Ok(self.graph().number(*number).into()),
            Setting::Number(number) => {
                fault(name.span, format!("`{}` is set to {number}, which is not finite", name.text))
            }
            Setting::List(items) if items.is_empty() => {
                fault(name.span, format!("`{}` is set to an empty list", name.text))
            }
            Setting::List(items) => {
                let first = counters.first().map_or(Ok(1), |counter| self.integer(&counter.range[0]))?;
                let item = |item| Ok((self.set_value(name, item, counters.get(1..).unwrap_or_default())?, name.span));
                let items = items.iter().map(item).collect::<Lowered<Vec<_>>>()?;
                stacked(first, &items).map_err(|error| Diagnostic {
                    message: format!("`{}` is set to a list whose entries differ in shape", name.text),
                    ..error
                })
            }
        }
    }

    /// Applies the settings of single entries, such as that of `k[2]`.
    fn with_set_entries(&mut self, name: &Name, value: Value) -> Lowered<Value> {
        let is_entry = |set: &str| set.split_once('[').is_some_and(|(whole, _)| whole == name.text);
        let settings: Vec<_> = self.source.settings.iter().filter(|(set, _)| is_entry(set)).collect();
        if let Some(set) = self.source.lists.keys().find(|set| is_entry(set)) {
            return fault(name.span, format!("cannot set `{set}` to a list: set all of `{}`, or one entry", name.text));
        }
        if settings.is_empty() {
            return Ok(value);
        }
        let (names, mut entries) = (entry_names(&name.text, value.shape()), value.components().to_vec());
        for (set, number) in settings {
            let Some(place) = names.iter().position(|entry| entry == set) else {
                return fault(name.span, format!("cannot set `{set}`: `{}` is {}", name.text, value.kind()));
            };
            entries[place] = self.set_value(name, &Setting::Number(*number), &[])?.components()[0];
        }
        Ok(Value::new(value.shape(), entries))
    }

    /// Checks that each setting found its constant.
    pub(super) fn check_settings(&self) -> Lowered<()> {
        let is_constant = |symbol: &Symbol| matches!(symbol.meaning, Meaning::Constant(_) | Meaning::Faulty(_));
        let symbols = self.scope.symbols.iter();
        let constants: Vec<&str> = symbols.filter(|each| is_constant(each.1)).map(|each| each.0.as_str()).collect();
        let set = self.source.settings.iter().map(|(name, _)| name).chain(self.source.lists.keys());
        let mut set = set.map(|name| name.split_once('[').map_or(name.as_str(), |(whole, _)| whole));
        let Some(name) = set.find(|name| !constants.contains(name)) else { return Ok(()) };
        let hint = match closest(name, constants.iter().copied()) {
            Some(similar) => format!("did you mean `{similar}`?"),
            None if constants.is_empty() => "the spec has no `const`".into(),
            None => format!("its constants are {}", constants.join(", ")),
        };
        Err(Diagnostic::new(format!("cannot set `{name}`: it is not a constant of the spec")).hint(hint))
    }
}
