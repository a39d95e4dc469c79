//! pest's pairs to the tree of an expression.

use super::tree::*;
use super::{MAX_NESTING, Rule, too_deep};
use crate::diagnostic::{Diagnostic, Span};

pub type Pair<'a> = pest::iterators::Pair<'a, Rule>;
pub type Built<T> = Result<T, Diagnostic>;

pub struct Builder {
    /// Where the parsed text starts in the spec.
    pub offset: usize,
}

pub fn all<'a>(pair: &Pair<'a>, rule: Rule) -> impl Iterator<Item = Pair<'a>> + use<'a> {
    pair.clone().into_inner().filter(move |inner| inner.as_rule() == rule)
}

pub fn optional<'a>(pair: &Pair<'a>, rule: Rule) -> Option<Pair<'a>> {
    all(pair, rule).next()
}

pub fn one<'a>(pair: &Pair<'a>, rule: Rule) -> Pair<'a> {
    optional(pair, rule).expect("the grammar requires this part")
}

impl Builder {
    pub fn tree(&self, pair: Pair, depth: usize) -> Built<Tree> {
        let span = self.span(&pair);
        if depth > MAX_NESTING {
            return Err(too_deep(span));
        }
        let mut inner = pair.clone().into_inner();
        if inner.len() == 1 {
            return self.tree(inner.next().expect("it has one part"), depth);
        }
        let kind = match pair.as_rule() {
            Rule::number => TreeKind::Number(pair.as_str().replace('−', "-").parse().expect("the grammar checked it")),
            Rule::name => TreeKind::Name(self.name(&pair)),
            Rule::group => self.tree(one(&pair, Rule::expression), depth + 1)?.kind,
            Rule::vector => match (self.trees(&pair, Rule::expression, depth + 1)?, self.loops(&pair, depth + 1)?) {
                (entries, loops) if loops.is_empty() => TreeKind::Vector(entries),
                (mut body, loops) => TreeKind::Comprehension(Box::new(body.remove(0)), loops),
            },
            Rule::expression => TreeKind::Or(self.trees(&pair, Rule::conjunction, depth)?),
            Rule::conjunction => TreeKind::And(self.trees(&pair, Rule::comparison, depth)?),
            Rule::comparison => {
                let relations = all(&pair, Rule::relation).map(|pair| relation(pair.as_str())).collect();
                TreeKind::Compare(self.trees(&pair, Rule::sum, depth)?, relations)
            }
            Rule::sum => {
                let terms = self.operands(pair, Rule::product, Rule::minus, depth)?;
                TreeKind::Sum(terms.into_iter().map(|(term, negative)| negated_if(negative, term)).collect())
            }
            Rule::product => TreeKind::Product(self.operands(pair, Rule::power, Rule::over, depth)?),
            Rule::power => return self.tower(all(&pair, Rule::signed).collect(), depth),
            Rule::signed => return self.tower(vec![pair], depth),
            _ => return self.postfix(pair, depth),
        };
        Ok(Tree { kind, span })
    }

    /// Each operand, and whether `marked` is the operator before it.
    fn operands(&self, pair: Pair, operand: Rule, marked: Rule, depth: usize) -> Built<Vec<(Tree, bool)>> {
        let (mut operands, mut is_marked) = (Vec::new(), false);
        for part in pair.into_inner() {
            match part.as_rule() {
                rule if rule == operand => operands.push((self.tree(part, depth)?, is_marked)),
                rule => is_marked = rule == marked,
            }
        }
        Ok(operands)
    }

    /// `-a^-b^c` is `-(a^(-(b^c)))`.
    fn tower(&self, levels: Vec<Pair>, depth: usize) -> Built<Tree> {
        let mut exponent: Option<Tree> = None;
        for (height, level) in levels.iter().enumerate().rev() {
            let mut tree = self.tree(one(level, Rule::postfix), depth + height)?;
            if let Some(exponent) = exponent {
                tree = Tree { span: tree.span.to(exponent.span), kind: TreeKind::Power(Box::new([tree, exponent])) };
            }
            let span = self.span(level).to(tree.span);
            exponent = Some(Tree { span, ..negated_if(all(level, Rule::minus).count() % 2 == 1, tree) });
        }
        Ok(exponent.expect("a power has a base"))
    }

    fn postfix(&self, pair: Pair, depth: usize) -> Built<Tree> {
        let mut parts = pair.into_inner();
        let depth = depth + parts.len() - 1;
        let mut tree = self.tree(parts.next().expect("a suffix follows something"), depth)?;
        for suffix in parts {
            let span = tree.span.to(self.span(&suffix));
            let kind = match suffix.as_rule() {
                Rule::index => match (tree.kind, self.trees(&suffix, Rule::sum, depth)?) {
                    (TreeKind::Index(base, earlier), indices) => {
                        TreeKind::Index(base, earlier.into_iter().chain(indices).collect())
                    }
                    (kind, indices) => TreeKind::Index(Box::new(Tree { kind, span: tree.span }), indices),
                },
                Rule::subscript => TreeKind::Subscript(
                    Box::new(tree),
                    Name { text: suffix.as_str()[1..].into(), span: self.span(&suffix) },
                ),
                _ => self.call(tree, &suffix, depth)?,
            };
            tree = Tree { kind, span };
        }
        Ok(tree)
    }

    fn call(&self, callee: Tree, list: &Pair, depth: usize) -> Built<TreeKind> {
        let (mut plain, mut coordinates) = (Vec::new(), Vec::new());
        for argument in all(list, Rule::argument) {
            let first = self.tree(one(&argument, Rule::expression), depth)?;
            match optional(&argument, Rule::sum) {
                Some(value) => coordinates.push(Coordinate { axis: first, value: self.tree(value, depth)? }),
                None => plain.push(first),
            }
        }
        let loops = self.loops(list, depth)?;
        match (coordinates.first(), callee.kind) {
            (Some(_), kind) if plain.is_empty() && loops.is_empty() => {
                Ok(TreeKind::ValueAt(Box::new(Tree { kind, span: callee.span }), coordinates))
            }
            (Some(first), _) => Err(Diagnostic::new("`=` cannot stand among plain arguments")
                .at(first.axis.span.to(first.value.span))
                .hint("to compare two values, write `==`")
                .hint("for a value somewhere, name only the axes that are held: `u(x = 0)`")),
            (None, TreeKind::Name(name)) if loops.is_empty() => Ok(TreeKind::Call(name, plain)),
            (None, TreeKind::Name(name)) => Ok(TreeKind::Fold(name, Box::new(plain.remove(0)), loops)),
            (None, _) => Err(Diagnostic::new("an operator is missing before this bracket")
                .at(self.span(&one(list, Rule::open)))
                .hint("a product needs its `*`, as in `2*(x + 1)`")),
        }
    }

    pub fn loops(&self, pair: &Pair, depth: usize) -> Built<Vec<Counter>> {
        let counter = |(level, pair)| {
            let range = self.two_sums(&one(&pair, Rule::range), depth + level)?;
            Ok(Counter { name: self.name(&one(&pair, Rule::name)), range })
        };
        all(pair, Rule::loops).flat_map(|loops| all(&loops, Rule::counter)).enumerate().map(counter).collect()
    }

    pub fn trees(&self, pair: &Pair, rule: Rule, depth: usize) -> Built<Vec<Tree>> {
        all(pair, rule).map(|inner| self.tree(inner, depth)).collect()
    }

    pub fn two_sums(&self, pair: &Pair, depth: usize) -> Built<[Tree; 2]> {
        Ok(self.trees(pair, Rule::sum, depth)?.try_into().expect("the grammar requires two"))
    }

    pub fn name(&self, pair: &Pair) -> Name {
        Name { text: pair.as_str().into(), span: self.span(pair) }
    }

    pub fn span(&self, pair: &Pair) -> Span {
        let start = self.offset + pair.as_span().start();
        Span { start, end: start + pair.as_str().trim_end().len() }
    }
}

fn negated_if(negative: bool, tree: Tree) -> Tree {
    if negative { Tree { span: tree.span, kind: TreeKind::Negate(Box::new(tree)) } } else { tree }
}

fn relation(symbol: &str) -> Relation {
    match symbol {
        "<" => [true, false, false],
        "<=" | "≤" => [true, true, false],
        "==" => [false, true, false],
        ">=" | "≥" => [false, true, true],
        ">" => [false, false, true],
        _ => [true, false, true],
    }
}
