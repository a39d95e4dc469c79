//! The rules, as egg rewrites. Their sums and products have any length, which egg's patterns cannot match.

use super::language::{self, EGraph, Form, Forms, Head};
use super::split;
use crate::expr::{Expr, Extent, Function, Node};
use crate::rewrite::algebra::Algebra;
use egg::{Applier, Id, PatternAst, Rewrite, SearchMatches, Searcher, Subst, Symbol, Var};
use std::collections::BTreeMap;

pub(super) fn all<'a>() -> Vec<Rewrite<Form, Forms<'a>>> {
    use Function::*;
    use Node::{Call, Power, Sum};
    let directed = |matches, rewrite| Rule::Directed { matches, rewrite };
    let rules = [
        ("calculus", Rule::Calculus),
        ("common factors", directed(|node| matches!(node, Sum(_)), common_factors)),
        ("exp(a + b)", directed(|node| matches!(node, Call(Exp, _)), split::exponential)),
        ("sin(a + b)", directed(|node| matches!(node, Call(Sin | Cos | Sinh | Cosh, _)), split::wave)),
        ("log(a*b)", directed(|node| matches!(node, Call(Log, _)), split::logarithm)),
        ("(a*b)^p", directed(|node| matches!(node, Power(_)), split::power)),
    ];
    rules.map(|(name, rule)| Rewrite::new(name, rule, rule).expect("the rules bind no variables")).into()
}

#[derive(Clone, Copy)]
enum Rule {
    /// From what was written to its normal form, with derivatives and held values carried out.
    Calculus,
    /// From a normal form of several axes to an equal one, unless that would cost accuracy.
    Directed { matches: fn(&Node) -> bool, rewrite: fn(&mut Algebra, Expr) -> Option<Expr> },
}

impl Rule {
    /// What the rule would rewrite in a class.
    fn subject(self, egraph: &EGraph, class: Id) -> Option<Expr> {
        let Forms { algebra: Algebra { graph, fault, .. }, tried, .. } = &egraph.analysis;
        match (self, egraph[class].data, egraph[class].nodes[0].head) {
            _ if fault.is_some() => None,
            (Rule::Calculus, None, Head::Written(expr)) => Some(expr),
            (Rule::Directed { matches, .. }, Some(expr), _) if matches(&graph[expr]) => {
                (graph.extent(expr) == Extent::Many && !tried.contains(&expr)).then_some(expr)
            }
            _ => None,
        }
    }
}

impl<'a> Searcher<Form, Forms<'a>> for Rule {
    fn search_eclass_with_limit(&self, egraph: &EGraph<'a>, eclass: Id, _: usize) -> Option<SearchMatches<'_, Form>> {
        self.subject(egraph, eclass).map(|_| SearchMatches { eclass, substs: vec![Subst::default()], ast: None })
    }

    fn vars(&self) -> Vec<Var> {
        Vec::new()
    }
}

impl<'a> Applier<Form, Forms<'a>> for Rule {
    fn apply_one(
        &self,
        egraph: &mut EGraph<'a>,
        class: Id,
        _: &Subst,
        _: Option<&PatternAst<Form>>,
        _: Symbol,
    ) -> Vec<Id> {
        let Some(expr) = self.subject(egraph, class) else { return Vec::new() };
        let Forms { algebra, normal, tried, .. } = &mut egraph.analysis;
        let equal = match self {
            Rule::Calculus => Some(algebra.normalize(expr, normal)),
            Rule::Directed { rewrite, .. } => {
                tried.insert(expr);
                rewrite(algebra, expr)
            }
        };
        let equal = equal.map(|equal| language::insert(egraph, equal));
        equal.filter(|&equal| egraph.union(class, equal)).into_iter().collect()
    }
}

/// `a*b + a*c + d` to `a*(b + c) + d`: each term joins those that share its most frequent factor.
pub(super) fn common_factors(algebra: &mut Algebra, sum: Expr) -> Option<Expr> {
    let terms: Vec<Vec<Expr>> = algebra.graph[sum].children().iter().map(|&term| algebra.factors(term)).collect();
    let mut counts = BTreeMap::<Expr, usize>::new();
    for &factor in terms.iter().flatten().filter(|&&factor| algebra.graph.as_number(factor).is_none()) {
        *counts.entry(factor).or_default() += 1;
    }
    if counts.values().all(|&count| count == 1) {
        return None;
    }
    let mut groups = BTreeMap::<Option<Expr>, Vec<Vec<Expr>>>::new();
    for term in terms {
        groups.entry(term.iter().copied().max_by_key(|factor| counts.get(factor))).or_default().push(term);
    }
    let factored = |group: Vec<Vec<Expr>>| {
        let mut common = group[0].clone();
        common.retain(|factor| group.iter().all(|term| term.binary_search(factor).is_ok()));
        let rest =
            |term: Vec<Expr>| algebra.graph.product(term.into_iter().filter(|f| common.binary_search(f).is_err()));
        let rests: Vec<Expr> = group.into_iter().map(rest).collect();
        common.push(algebra.sum(rests));
        algebra.product(common)
    };
    let terms: Vec<Expr> = groups.into_values().map(factored).collect();
    Some(algebra.sum(terms))
}
