//! pest's pairs to a statement.

use super::Rule;
use super::build::{Builder, Built, Pair, all, one, optional};
use super::tree::*;
use crate::diagnostic::{Diagnostic, Span};

impl Builder {
    pub fn statement(&self, pair: Pair) -> Built<Statement> {
        let sum = || self.tree(one(&pair, Rule::sum), 0);
        let name = || self.name(&one(&pair, Rule::name));
        let kind = match pair.as_rule() {
            Rule::constants => StatementKind::Constants(self.bindings(&pair)?),
            Rule::axes => StatementKind::Axes(self.axes(&pair)?),
            Rule::fields => {
                let field = |field| Ok((self.family(one(&field, Rule::family))?, self.dependence(&field)?));
                let fields = all(&pair, Rule::field).map(field).collect::<Built<_>>()?;
                let [complex, vector] = [Rule::complex, Rule::vector_word].map(|word| optional(&pair, word).is_some());
                StatementKind::Fields { complex, vector, fields }
            }
            Rule::unknowns => StatementKind::Unknowns(self.families(&pair)?),
            Rule::eigenvalue => StatementKind::Eigenvalue(name()),
            Rule::definition => {
                let Binding { name, value: body } = self.binding(&pair)?;
                let parameters = all(&pair, Rule::parameters).flat_map(|list| all(&list, Rule::name));
                StatementKind::Let(Definition {
                    name,
                    parameters: parameters.map(|each| self.name(&each)).collect(),
                    body,
                })
            }
            Rule::table => {
                StatementKind::Table { name: name(), arguments: self.dependence(&pair)?, path: self.path(&pair) }
            }
            Rule::observe => StatementKind::Observe {
                fields: all(&pair, Rule::member).map(|each| self.member(&each)).collect::<Built<_>>()?,
                path: self.path(&pair),
                sigma: self.trees(&pair, Rule::sum, 0)?.pop(),
            },
            Rule::guess => StatementKind::Guess(self.assignments(&pair)?),
            Rule::exact => StatementKind::Exact(self.assignments(&pair)?),
            Rule::report => StatementKind::Report(self.bindings(&pair)?),
            Rule::tolerance => StatementKind::Tolerance(sum()?),
            Rule::minimize => StatementKind::Minimize(sum()?),
            _ => StatementKind::Equation(Box::new(self.equation(&pair)?)),
        };
        Ok(Statement { kind, span: self.span(&pair) })
    }

    fn axes(&self, pair: &Pair) -> Built<Axes> {
        let kind = match (optional(pair, Rule::time_word), optional(pair, Rule::parameter_word)) {
            (Some(_), _) => AxisKind::Time,
            (_, Some(_)) => AxisKind::Parameter,
            _ => AxisKind::Space,
        };
        let names = self.families(pair)?;
        Ok(Axes { kind, names, ends: self.two_sums(pair, 0)?, periodic: optional(pair, Rule::periodic).is_some() })
    }

    fn equation(&self, pair: &Pair) -> Built<Equation> {
        let coordinate = |pair| {
            Ok(Coordinate {
                axis: self.tree(one(&pair, Rule::postfix), 0)?,
                value: self.tree(one(&pair, Rule::sum), 0)?,
            })
        };
        let place = |place| all(&place, Rule::coordinate).map(coordinate).collect();
        let location = match (optional(pair, Rule::places), optional(pair, Rule::boundary)) {
            (Some(places), _) => Location::Places(all(&places, Rule::place).map(place).collect::<Built<_>>()?),
            (_, Some(boundary)) => Location::Boundary(self.span(&boundary)),
            _ => Location::Everywhere,
        };
        let clause = |clause, rule| optional(pair, clause).map(|clause| self.tree(one(&clause, rule), 0)).transpose();
        Ok(Equation {
            sides: self.two_sums(pair, 0)?,
            location,
            region: clause(Rule::region, Rule::expression)?,
            loops: self.loops(pair, 0)?,
            weight: clause(Rule::weight, Rule::sum)?,
        })
    }

    fn family(&self, pair: Pair) -> Built<Family> {
        let range = optional(&pair, Rule::range).map(|range| self.two_sums(&range, 0)).transpose()?;
        Ok(Family { name: self.name(&one(&pair, Rule::name)), range })
    }

    fn families(&self, pair: &Pair) -> Built<Vec<Family>> {
        all(pair, Rule::family).map(|each| self.family(each)).collect()
    }

    fn member(&self, pair: &Pair) -> Built<Member> {
        let indices = all(pair, Rule::index).flat_map(|index| all(&index, Rule::sum)).map(|sum| self.tree(sum, 1));
        Ok(Member { name: self.name(&one(pair, Rule::name)), indices: indices.collect::<Built<_>>()? })
    }

    fn assignment(&self, pair: &Pair) -> Built<Assignment> {
        let value = self.tree(one(pair, Rule::expression), 0)?;
        Ok(Assignment { target: self.member(pair)?, value, loops: self.loops(pair, 0)? })
    }

    fn assignments(&self, pair: &Pair) -> Built<Vec<Assignment>> {
        all(pair, Rule::binding).map(|each| self.assignment(&each)).collect()
    }

    /// A new name. Any indices on it are the counters of its `for`.
    fn binding(&self, pair: &Pair) -> Built<Binding> {
        let Assignment { target: Member { name, indices }, value, loops } = self.assignment(pair)?;
        let is_counter = |(index, counter): (&Tree, &Counter)| matches!(&index.kind, TreeKind::Name(index) if index.text == counter.name.text);
        if indices.len() != loops.len() || !indices.iter().zip(&loops).all(is_counter) {
            return Err(Diagnostic::new(format!("the indices of `{}` must be the counters of its `for`", name.text))
                .at(name.span)
                .hint(format!("write `{0}[i] = ... for i in 1..n`, or list the entries: `{0} = [1, 2]`", name.text)));
        }
        if loops.is_empty() {
            return Ok(Binding { name, value });
        }
        let span = Span { end: self.span(pair).end, ..value.span };
        Ok(Binding { name, value: Tree { kind: TreeKind::Tabulation(Box::new(value), loops), span } })
    }

    fn bindings(&self, pair: &Pair) -> Built<Vec<Binding>> {
        all(pair, Rule::binding).map(|each| self.binding(&each)).collect()
    }

    fn dependence(&self, pair: &Pair) -> Built<Vec<Tree>> {
        optional(pair, Rule::dependence).map_or(Ok(Vec::new()), |list| self.trees(&list, Rule::sum, 0))
    }

    fn path(&self, pair: &Pair) -> Name {
        let path = one(pair, Rule::path);
        Name { text: path.as_str().trim_matches('"').into(), span: self.span(&path) }
    }
}
